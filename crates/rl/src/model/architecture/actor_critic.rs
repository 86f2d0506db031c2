//! The shapes of an actor and its critics.

use kestrel_env::{ActionLayout, Layout};
use kestrel_nn::Size;
use serde::{Deserialize, Serialize};

use super::{BatchNorm, Network};
use crate::model::{EncoderShape, Head};

/// The hidden layers of an actor, and of each of its critics.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActorCriticShape {
    pub(crate) actor: Network,
    pub(crate) critic: Network,
    pub(crate) n_critics: usize,
}

impl ActorCriticShape {
    /// Both are the `network`, with their own widths where those are given. An actor has no dropout.
    pub(crate) fn new(
        network: &Network,
        [actor_arch, critic_arch]: [Option<&Vec<usize>>; 2],
        n_critics: usize,
    ) -> Self {
        let actor = Network { dropout: 0.0, ..network.with_arch(actor_arch) };
        Self { actor, critic: network.with_arch(critic_arch), n_critics }
    }

    pub(crate) fn with_batch_norm(mut self, batch_norm: BatchNorm) -> Self {
        (self.actor.batch_norm, self.critic.batch_norm) = (batch_norm, batch_norm);
        self
    }

    pub(super) fn size(&self, widths: Widths) -> Option<Size> {
        let actor = self.actor.size(widths.actor_inputs, widths.actor_outputs)?;
        let critic = self.critic.size(widths.critic_inputs, widths.critic_outputs)?;
        (self.n_critics > 0).then(|| actor + critic.times(self.n_critics))
    }
}

/// The hidden layers and the outputs of the two networks of [`crate::model::Embeddings`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmbeddingShape {
    pub(crate) network: Network,
    pub(crate) size: usize,
}

impl EmbeddingShape {
    /// Of both networks, where the actor has so many features and continuous actions.
    pub(super) fn size(&self, [features, actions]: [usize; 2]) -> Option<Size> {
        let of = |inputs| self.network.size(inputs, self.size);
        let is_valid = self.network.is_valid() && self.size <= u32::MAX as usize;
        is_valid.then(|| Some(of(features)? + of(self.size + actions)?))?
    }
}

/// The networks of DDPG and its descendants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeterministicShape {
    pub(crate) networks: ActorCriticShape,
    pub(crate) has_cost: bool,
    /// Whether its noise carries over from step to step.
    pub(crate) has_ou_noise: bool,
}

impl DeterministicShape {
    pub(super) fn size(&self, widths: Widths) -> Option<Size> {
        let cost_critic = self.networks.critic.size(widths.critic_inputs, 1)?;
        Some(self.networks.size(widths)? + cost_critic.times(self.has_cost.into()))
    }
}

/// How critics take a discrete action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DiscreteForm {
    /// They give a value for each, so that expectations are sums (Christodoulou, 2019).
    Exact,
    /// As a one-hot input, which is drawn so that a gradient passes through.
    Gumbel,
}

/// What an actor and its critics take and give.
#[derive(Clone, Copy)]
pub(in crate::model) struct Widths {
    pub(in crate::model) actor_inputs: usize,
    pub(in crate::model) actor_outputs: usize,
    pub(in crate::model) critic_inputs: usize,
    pub(in crate::model) critic_outputs: usize,
}

impl Widths {
    /// The same, where the actor and the critics each lack so many features.
    pub(in crate::model) fn lacking(self, [actor, critics]: [usize; 2]) -> Self {
        Self {
            actor_inputs: self.actor_inputs - actor,
            critic_inputs: self.critic_inputs - critics,
            ..self
        }
    }

    /// The same, where the actor takes z_s too, and the critics z_s and z_sa.
    pub(in crate::model) fn embedded(self, embeddings: Option<&EmbeddingShape>) -> Self {
        let size = embeddings.map_or(0, |own| own.size);
        Self {
            actor_inputs: self.actor_inputs + size,
            critic_inputs: self.critic_inputs + 2 * size,
            ..self
        }
    }

    /// Logits and then means, beside V(s).
    pub(in crate::model) fn state_value(inputs: usize, action: &ActionLayout) -> Self {
        Self { critic_inputs: inputs, ..Self::deterministic(inputs, action) }
    }

    /// Continuous actions or logits, beside Q(s, a).
    pub(in crate::model) fn deterministic(inputs: usize, action: &ActionLayout) -> Self {
        Self::action_value(inputs, action.mask_size() + action.quantities())
    }

    /// So many outputs, which the critics take too.
    pub(in crate::model) fn action_value(inputs: usize, outputs: usize) -> Self {
        let critic_inputs = inputs + outputs;
        Self { actor_inputs: inputs, actor_outputs: outputs, critic_inputs, critic_outputs: 1 }
    }

    /// A mean and a deviation of each continuous action, beside Q(s, a).
    pub(in crate::model) fn gaussian(inputs: usize, action: &ActionLayout) -> Self {
        Self { actor_outputs: 2 * action.size(), ..Self::deterministic(inputs, action) }
    }

    /// SAC's. Only a discrete action takes the `form`, and only continuous ones the `head`.
    pub(in crate::model) fn soft(
        inputs: usize,
        action: &ActionLayout,
        form: DiscreteForm,
        head: &Head,
    ) -> Self {
        match form {
            _ if action.quantities() > 0 => {
                Self { critic_outputs: head.width(), ..Self::gaussian(inputs, action) }
            }
            DiscreteForm::Gumbel => Self::deterministic(inputs, action),
            DiscreteForm::Exact => {
                Self { critic_outputs: action.mask_size(), ..Self::state_value(inputs, action) }
            }
        }
    }
}

/// For each agent of a team: its actor takes its own features, and its critics everything.
pub(in crate::model) fn team_widths(layout: &Layout, encoder: &EncoderShape) -> Vec<Widths> {
    let Widths { critic_inputs, .. } =
        Widths::deterministic(encoder.features(layout), layout.action());
    let each = layout.members().iter().zip(encoder.of_agents(layout));
    each.map(|(member, parts)| Widths {
        critic_inputs,
        ..Widths::deterministic(
            parts.iter().map(ExactSizeIterator::len).sum(),
            member.layout.action(),
        )
    })
    .collect()
}
