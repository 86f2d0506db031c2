//! A value, or a distribution of returns, for each action: the network of the Q-learning family.

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::{Block, Init, Stack, Var};
use serde::{Deserialize, Serialize};

use super::q_head::{Head, Outputs, cosines, fractions};
use super::{
    Acting, Activation, Architecture, Inspection, Interface, LayerNorm, Model, Network, masked,
};
use crate::state::{State, Visitor};

/// All that decides a [`QNetwork`]'s layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QShape {
    pub(crate) network: Network,
    pub(crate) dueling: bool,
    pub(crate) noisy: bool,
    pub(crate) head: Head,
    /// What the outputs of a frozen random network count for. With 0 there is none.
    pub(crate) prior_scale: f64,
    /// Whether each hidden layer is normalised before its activation. They then all come first.
    #[serde(default)]
    pub(crate) layer_norm: bool,
}

impl QShape {
    pub(crate) fn plain(network: &Network) -> Self {
        let (network, head) = (network.clone(), Head::Values);
        Self { network, dueling: false, noisy: false, head, prior_scale: 0.0, layer_norm: false }
    }

    /// A lower bound on its weights, unless no such network can be built.
    pub(super) fn weights(&self, interface: &Interface) -> Option<f64> {
        let outputs = interface.action().mask_size().checked_mul(self.head.width())?;
        let embedding = match &self.head {
            Head::Implicit { cosines, embedding_arch, .. } => {
                Network::new(embedding_arch, Activation::Relu).weights(*cosines, 1)?
            }
            _ => 0.0,
        };
        let takes_prior = !matches!(self.head, Head::Implicit { .. });
        let is_possible = QNetwork::fits(interface.action())
            && self.head.is_possible()
            && (takes_prior || self.prior_scale <= 0.0);
        Some(embedding + self.network.weights(interface.features(), outputs)?)
            .filter(|_| is_possible)
    }
}

/// Q(s, .) for one discrete choice. It acts greedily.
#[derive(Clone)]
pub struct QNetwork {
    pub(super) shape: QShape,
    /// The hidden layers, if they are normalised.
    normed: Vec<(Stack, LayerNorm)>,
    /// Every hidden layer but the last, where something stands between them and it.
    trunk: Option<Stack>,
    /// From the cosines of a fraction to a factor for each output of the trunk.
    embedding: Option<Stack>,
    /// The other layers. In a dueling network they give the advantages.
    last: Stack,
    /// A dueling network's second stream.
    value: Option<Stack>,
    prior: Option<Stack>,
    /// Whether it is a target, and so takes the features of the encoder's target.
    pub(crate) is_copy: bool,
}

impl QNetwork {
    /// Plain layers with uniform weights, and one value for each action.
    pub fn new(network: &Network, interface: &Interface, rng: &mut Rng) -> Self {
        Self::shaped(&QShape::plain(network), interface, rng)
    }

    /// The same, with layer norm between each hidden layer and its activation.
    pub fn with_layer_norm(network: &Network, interface: &Interface, rng: &mut Rng) -> Self {
        Self::shaped(&QShape { layer_norm: true, ..QShape::plain(network) }, interface, rng)
    }

    pub(crate) fn shaped(shape: &QShape, interface: &Interface, rng: &mut Rng) -> Self {
        let QShape { network, dueling, noisy, head, prior_scale, layer_norm } = shape;
        let (features, outputs) =
            (interface.features(), interface.action().mask_size() * head.width());
        let init = if *noisy { Init::Noisy } else { Init::Uniform };
        let layers = |hidden: &[usize]| Network::new(hidden, network.activation);
        let (normed, hidden) =
            network.net_arch.split_at(if *layer_norm { network.net_arch.len() } else { 0 });
        let mut inputs = features;
        let normed = normed.iter().map(|&width| {
            let dense = layers(&[]).stack(std::mem::replace(&mut inputs, width), width, init, rng);
            (dense, LayerNorm::new(width))
        });
        let normed = normed.collect();
        // Fractions scale a layer's outputs, since an observation itself may be 0.
        let (depth, is_implicit) = (hidden.len(), matches!(head, Head::Implicit { .. }));
        let split = if is_implicit && depth == 1 { 1 } else { depth.saturating_sub(1) };
        let split = if *dueling || is_implicit { split } else { 0 };
        let (shared, own) = hidden.split_at(split);
        let width = shared.last().copied().unwrap_or(inputs);
        Self {
            normed,
            trunk: shared
                .split_last()
                .map(|(_, hidden)| layers(hidden).stack(inputs, width, init, rng)),
            embedding: match head {
                Head::Implicit { cosines, embedding_arch, .. } => {
                    let layers = Network::new(embedding_arch, Activation::Relu);
                    Some(layers.stack(*cosines, width, Init::Uniform, rng))
                }
                _ => None,
            },
            last: layers(own).stack(width, outputs, init, rng),
            value: dueling.then(|| layers(own).stack(width, head.width(), init, rng)),
            prior: (*prior_scale > 0.0)
                .then(|| network.stack(features, outputs, Init::Uniform, rng)),
            shape: shape.clone(),
            is_copy: false,
        }
    }

    pub(crate) fn fits(action: &ActionLayout) -> bool {
        action.size() == 1 && action.quantities() == 0
    }

    /// Q(s, .), as `[B, A]`.
    pub fn q<'t>(&self, features: Var<'t>) -> Var<'t> {
        self.outputs(features, None).q()
    }

    /// With an `rng`, noisy layers draw their noise, and an implicit head its fractions.
    pub(crate) fn outputs<'t>(&self, features: Var<'t>, rng: Option<&mut Rng>) -> Outputs<'t, '_> {
        let count =
            if let Head::Implicit { fractions, .. } = self.shape.head { fractions } else { 0 };
        self.outputs_at(features, count, rng)
    }

    /// The same, with `count` fractions for each row if the head is implicit.
    pub(crate) fn outputs_at<'t>(
        &self,
        features: Var<'t>,
        count: usize,
        mut rng: Option<&mut Rng>,
    ) -> Outputs<'t, '_> {
        let (mut hidden, mut drawn) = (features, None);
        let activation = self.shape.network.activation;
        for (dense, norm) in &self.normed {
            hidden = activation.apply(norm.apply(dense.forward_noisy(hidden, rng.as_deref_mut())));
        }
        if let Some(trunk) = &self.trunk {
            hidden = activation.apply(trunk.forward_noisy(hidden, rng.as_deref_mut()));
        }
        if let (Some(embedding), &Head::Implicit { cosines: n, .. }) =
            (&self.embedding, &self.shape.head)
        {
            let tau = fractions(features.tape(), [features.shape()[0], count], rng.as_deref_mut());
            hidden = hidden.repeat_each(count) * embedding.forward(cosines(tau, n)).relu();
            drawn = Some(tau);
        }
        let (mut raw, mut streams) = (self.last.forward_noisy(hidden, rng.as_deref_mut()), None);
        if let Some(value) = &self.value {
            let (value, actions) =
                (value.forward_noisy(hidden, rng), raw.shape()[1] / self.shape.head.width());
            streams = Some([value, raw]);
            raw = raw + (value - raw.mean_of_groups(actions)).tile(actions);
        }
        if let Some(prior) = &self.prior {
            raw = raw + self.shape.prior_scale as f32 * prior.forward(features);
        }
        Outputs { raw, head: &self.shape.head, fractions: drawn, streams }
    }

    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        let normed = self.normed.iter().map(|(dense, _)| dense);
        normed.chain(&self.trunk).chain(&self.embedding).chain([&self.last]).chain(&self.value)
    }

    /// The parameters that learn, for an optimiser.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.stacks()
            .map(Stack::block)
            .chain(self.normed.iter().flat_map(|(_, norm)| norm.blocks()))
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        let copy = |stack: &Option<Stack>| stack.as_ref().map(Stack::duplicate);
        Self {
            normed: self.normed.iter().map(|(a, b)| (a.duplicate(), b.duplicate())).collect(),
            trunk: copy(&self.trunk),
            embedding: copy(&self.embedding),
            last: self.last.duplicate(),
            value: copy(&self.value),
            is_copy: true,
            ..self.clone()
        }
    }

    /// `self = (1 - tau) self + tau online`
    pub fn move_toward(&self, online: &Self, tau: f32) {
        super::move_blocks(self.blocks(), online.blocks(), tau);
    }

    /// The mean size of the noise on a weight, which is NaN without noisy layers.
    pub(crate) fn mean_sigma(&self) -> f32 {
        let (mut sum, mut count) = (0.0, 0);
        for stack in self.stacks() {
            stack.visit_sigmas(|sigmas| {
                sum += sigmas.iter().map(|sigma| sigma.abs()).sum::<f32>();
                count += sigmas.len();
            });
        }
        sum / count as f32
    }
}

impl Model for QNetwork {
    fn architecture(&self) -> Architecture {
        Architecture::QNetwork(self.shape.clone())
    }

    fn act(&self, Acting { features, mask, rng, .. }: Acting, actions: &mut [f32]) {
        actions.copy_from_slice(&masked(self.outputs(features, rng).q(), mask).argmax().values());
    }

    fn inspect(&self, features: Var, mask: &[bool]) -> Inspection {
        let outputs = self.outputs(features, None);
        outputs.describe(Inspection::of_q(outputs.q(), mask))
    }
}

impl State for QNetwork {
    fn visit(&mut self, visitor: &mut Visitor) {
        for (i, (dense, norm)) in self.normed.iter_mut().enumerate() {
            visitor.part(&format!("hidden.{i}.dense"), dense);
            visitor.part(&format!("hidden.{i}.norm"), norm);
        }
        let last = if self.shape.dueling { "advantage" } else { "q" };
        let parts = [
            ("trunk", self.trunk.as_mut()),
            ("embedding", self.embedding.as_mut()),
            (last, Some(&mut self.last)),
            ("value", self.value.as_mut()),
            ("prior", self.prior.as_mut()),
        ];
        for (name, stack) in parts {
            stack.into_iter().for_each(|stack| visitor.part(name, stack));
        }
    }
}
