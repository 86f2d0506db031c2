//! How a policy's file describes its model.

use kestrel_env::Layout;
use kestrel_nn::Size;
use serde::{Deserialize, Serialize};

use super::{
    ActorCriticShape, DeterministicShape, DiscreteForm, EmbeddingShape, Goals, Network, Norm,
    QShape, Widths, is_one_discrete, team_widths,
};
use crate::model::{EncoderShape, Head, SoftValue};

/// All that is needed to build a model for some spaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "model", rename_all = "snake_case")]
pub enum Architecture {
    QNetwork(QShape),
    QEnsemble {
        member: QShape,
        count: usize,
        aggregation: Aggregation,
    },
    SoftQ {
        member: QShape,
        count: usize,
        value: Option<SoftValue>,
    },
    ActorCritic {
        networks: ActorCriticShape,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        squashes_mean: bool,
    },
    /// It may have no critics.
    Offline {
        networks: ActorCriticShape,
    },
    Options {
        network: Network,
        count: usize,
    },
    Deterministic(DeterministicShape),
    SoftActorCritic {
        networks: ActorCriticShape,
        form: DiscreteForm,
        /// What each critic gives. Only those of continuous actions give more than a value.
        #[serde(default, skip_serializing_if = "Head::is_values")]
        head: Head,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        embeddings: Option<EmbeddingShape>,
    },
    Grac {
        networks: ActorCriticShape,
    },
    Hierarchy {
        high: ActorCriticShape,
        low: DeterministicShape,
        goals: Goals,
    },
    Team(DeterministicShape),
}

/// How the members of an ensemble come to one action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    /// The best under the mean of their values.
    Average,
    /// The one that most of them think best. Exploring follows one member for a whole episode.
    Vote,
}

impl Architecture {
    /// The hidden layers of each kind of network in it.
    pub(crate) fn networks(&self) -> Vec<&Network> {
        match self {
            Self::QNetwork(member)
            | Self::QEnsemble { member, .. }
            | Self::SoftQ { member, .. } => {
                vec![&member.network]
            }
            Self::Options { network, .. } => vec![network],
            Self::Offline { networks } if networks.n_critics == 0 => vec![&networks.actor],
            Self::ActorCritic { networks, .. }
            | Self::Offline { networks }
            | Self::SoftActorCritic { networks, .. }
            | Self::Grac { networks }
            | Self::Deterministic(DeterministicShape { networks, .. })
            | Self::Team(DeterministicShape { networks, .. }) => {
                vec![&networks.actor, &networks.critic]
            }
            Self::Hierarchy { high, low, .. } => {
                vec![&high.actor, &high.critic, &low.networks.actor, &low.networks.critic]
            }
        }
    }

    pub(crate) fn has_batch_norm(&self) -> bool {
        self.networks().iter().any(|own| own.norm == Norm::Batch && !own.net_arch.is_empty())
    }

    /// Whether it has critics apart from its one actor, which can then see more than that does. GRAC's
    /// take part in acting.
    pub(crate) fn takes_critic_only(&self) -> bool {
        match self {
            Self::Offline { networks } => networks.n_critics > 0,
            Self::ActorCritic { .. } | Self::Deterministic(_) | Self::SoftActorCritic { .. } => {
                true
            }
            _ => false,
        }
    }

    /// The size of all its stacks behind this `encoder`, unless it cannot act in `layout`. Nothing is built.
    pub(crate) fn size(&self, layout: &Layout, encoder: &EncoderShape) -> Option<Size> {
        let (features, action) = (encoder.features(layout), layout.action());
        let has_one_kind = action.is_continuous() || is_one_discrete(action);
        let lacking = encoder.lacking(layout);
        let apart = |widths: Widths| widths.lacking(lacking);
        if !self.networks().into_iter().all(Network::is_valid)
            || (lacking[0] > 0 && !self.takes_critic_only())
        {
            return None;
        }
        match self {
            Self::Team(shape) => {
                let mut agents = team_widths(layout, encoder).into_iter();
                let first = shape.size(agents.next()?)?;
                agents.try_fold(first, |sum, widths| Some(sum + shape.size(widths)?))
            }
            _ if !layout.members().is_empty() => None,
            Self::QNetwork(shape) => shape.size(features, action),
            Self::QEnsemble { member, count, .. } | Self::SoftQ { member, count, .. } => {
                Some(member.size(features, action).filter(|_| *count > 0)?.times(*count))
            }
            Self::ActorCritic { networks, .. } => {
                networks.size(apart(Widths::state_value(features, action)))
            }
            Self::Offline { networks } => {
                let widths = apart(Widths::deterministic(features, action));
                match networks.n_critics {
                    0 => networks.actor.size(features, widths.actor_outputs),
                    _ => Some(
                        networks.size(widths)? + networks.critic.size(features - lacking[1], 1)?,
                    ),
                }
            }
            Self::Options { network, count } => {
                // Its three heads, as one.
                let outputs = count.checked_mul(action.mask_size() + 2);
                network.size(features, outputs.filter(|_| is_one_discrete(action))?)
            }
            Self::Deterministic(shape) => {
                shape.size(apart(Widths::deterministic(features, action))).filter(|_| has_one_kind)
            }
            Self::SoftActorCritic { networks, form, head, embeddings } => {
                let fits = match head {
                    Head::Values => has_one_kind,
                    Head::Implicit { .. } => false,
                    _ => action.is_continuous() && head.is_possible(),
                };
                let widths = apart(Widths::soft(features, action, *form, head));
                let of_embeddings = match embeddings {
                    None => Size::default(),
                    Some(_) if !action.is_continuous() => return None,
                    Some(own) => own.size([widths.actor_inputs, action.size()])?,
                };
                let own = networks.size(widths.embedded(embeddings.as_ref())).filter(|_| fits)?;
                Some(own + of_embeddings)
            }
            Self::Grac { networks } => {
                networks.size(Widths::gaussian(features, action)).filter(|_| action.is_continuous())
            }
            Self::Hierarchy { high, low, goals } => {
                let high = high.size(Widths::action_value(features, goals.size()))?;
                let low = low.size(Widths::deterministic(features + goals.size(), action))?;
                (has_one_kind && goals.fit(layout)).then_some(high + low)
            }
        }
    }
}
