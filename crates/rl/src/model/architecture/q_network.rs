//! The shape of a Q-network.

use kestrel_env::ActionLayout;
use kestrel_nn::Size;
use serde::{Deserialize, Serialize};

use super::{Activation, Network, StackShape};
use crate::model::Head;

/// Whether the action is a single discrete one, as a Q-network needs.
pub(crate) fn is_one_discrete(action: &ActionLayout) -> bool {
    action.size() == 1 && action.quantities() == 0
}

/// All that decides a Q-network's layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QShape {
    pub(crate) network: Network,
    pub(crate) dueling: bool,
    pub(crate) noisy: bool,
    pub(crate) head: Head,
    /// What the outputs of a frozen random network count for. With 0 there is none.
    pub(crate) prior_scale: f64,
}

/// The stacks of a Q-network.
pub(in crate::model) struct QStacks {
    pub(in crate::model) trunk: Option<StackShape>,
    pub(in crate::model) embedding: Option<StackShape>,
    pub(in crate::model) last: StackShape,
    pub(in crate::model) value: Option<StackShape>,
    pub(in crate::model) prior: Option<StackShape>,
}

impl QShape {
    pub(crate) fn plain(network: &Network) -> Self {
        let (network, head) = (network.clone(), Head::Values);
        Self { network, dueling: false, noisy: false, head, prior_scale: 0.0 }
    }

    pub(in crate::model) fn stacks(&self, features: usize, actions: usize) -> QStacks {
        let Self { network, dueling, head, prior_scale, .. } = self;
        let (depth, outputs) = (network.net_arch.len(), actions * head.width());
        let shared = match head {
            // Fractions scale a layer's outputs, since an observation itself may be 0.
            Head::Implicit { .. } if depth == 1 => 1,
            Head::Implicit { .. } => depth.saturating_sub(1),
            _ if *dueling => depth.saturating_sub(1),
            _ => 0,
        };
        let plain = |arch, activation, inputs, outputs| {
            Network::new(arch, activation).head(0, inputs, outputs)
        };
        QStacks {
            trunk: network.trunk(shared, features),
            embedding: match head {
                Head::Implicit { cosines, embedding_arch, .. } => {
                    let width = network.trunk_outputs(shared, features);
                    Some(plain(embedding_arch, Activation::Relu, *cosines, width))
                }
                _ => None,
            },
            last: network.head(shared, features, outputs),
            value: dueling.then(|| network.head(shared, features, head.width())),
            prior: (*prior_scale > 0.0)
                .then(|| plain(&network.net_arch, network.activation, features, outputs)),
        }
    }

    /// There is none if no such network can be built.
    pub(super) fn size(&self, features: usize, action: &ActionLayout) -> Option<Size> {
        let takes_prior = !matches!(self.head, Head::Implicit { .. });
        let is_possible = is_one_discrete(action)
            && self.head.is_possible()
            && (takes_prior || self.prior_scale <= 0.0);
        let QStacks { trunk, embedding, last, value, prior } =
            is_possible.then(|| self.stacks(features, action.mask_size()))?;
        let size = if self.noisy { StackShape::noisy_size } else { StackShape::size };
        let (learned, others) = ([trunk, Some(last), value], [embedding, prior]);
        let sizes = learned.iter().flatten().map(size);
        sizes
            .chain(others.iter().flatten().map(StackShape::size))
            .try_fold(Size::default(), |sum, own| Some(sum + own?))
    }
}
