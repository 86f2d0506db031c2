//! How a policy's file describes its model.

use kestrel_env::Rng;
use kestrel_nn::Block;
use serde::{Deserialize, Serialize};

use super::{
    Accord, ActorCritic, Deterministic, DeterministicShape, DiscreteForm, Goals, Guided, Hierarchy,
    Interface, Model, Network, OptionNetwork, Players, QEnsemble, QNetwork, QShape, Sizes,
    SoftActorCritic, SoftQNetwork, SoftValue,
};

/// All that is needed to build a [`Model`] for some spaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "model", rename_all = "snake_case")]
pub enum Architecture {
    QNetwork(QShape),
    QEnsemble { member: QShape, count: usize, accord: Accord },
    SoftQ { member: QShape, count: usize, value: Option<SoftValue> },
    ActorCritic(Network),
    Options { network: Network, count: usize },
    Deterministic(DeterministicShape),
    SoftActorCritic { network: Network, form: DiscreteForm },
    Guided { network: Network, twins: bool },
    Hierarchy { level: DeterministicShape, goals: Goals },
    Team(DeterministicShape),
}

impl Architecture {
    /// A model whose weights are about to be replaced, unless it cannot act in `interface`, or has
    /// more weights than the `available` ones.
    pub(crate) fn build(&self, interface: &Interface, available: u64) -> Option<Box<dyn Model>> {
        self.weights(interface).filter(|weights| (1.0..=available as f64).contains(weights))?;
        let rng = &mut Rng::new(0);
        let mut members =
            |shape, count| (0..count).map(|_| QNetwork::shaped(shape, interface, rng)).collect();
        Some(match self {
            Self::QNetwork(shape) => Box::new(QNetwork::shaped(shape, interface, rng)),
            Self::QEnsemble { member, count, accord } => {
                Box::new(QEnsemble { members: members(member, *count), accord: *accord })
            }
            Self::SoftQ { member, count, value } => Box::new(SoftQNetwork {
                networks: members(member, *count),
                log_ent_coef: log_ent_coef(1.0),
                value: *value,
            }),
            Self::ActorCritic(network) => Box::new(ActorCritic::new(network, interface, 0.0, rng)),
            Self::Options { network, count } => {
                Box::new(OptionNetwork::new(network, *count, interface, rng))
            }
            Self::Deterministic(shape) => {
                let sizes = Sizes::of(interface.features(), interface.action());
                Box::new(Deterministic::new(shape, sizes, rng))
            }
            Self::Hierarchy { level, goals } => {
                Box::new(Hierarchy::new(level, goals, interface, rng))
            }
            Self::Team(shape) => Box::new(Players::new(shape, interface, rng)),
            Self::SoftActorCritic { network, form } => {
                Box::new(SoftActorCritic::new(network, *form, interface, 1.0, rng))
            }
            Self::Guided { network, twins } => {
                Box::new(Guided::new(network, *twins, interface, rng))
            }
        })
    }

    /// A lower bound on the model's weights, and a close one, if it can be built.
    pub(crate) fn weights(&self, interface: &Interface) -> Option<f64> {
        let action = interface.action();
        let actor = |network: &Network| {
            network.weights(interface.features(), action.mask_size().max(action.size()))
        };
        let agents = interface.layout().members().len();
        match self {
            Self::Team(DeterministicShape { network, .. }) => {
                let critic = network.weights(interface.features() + action.size(), 1)?;
                Some(agents as f64 * critic).filter(|_| interface.encoder().state_size() == 0)
            }
            _ if agents > 0 => None,
            Self::Hierarchy { level, goals } => {
                let high = level
                    .network
                    .weights(interface.features(), goals.size())
                    .filter(|_| goals.fit(interface));
                Some(high? + Self::Deterministic(level.clone()).weights(interface)?)
            }
            Self::QNetwork(shape) => shape.weights(interface),
            Self::QEnsemble { member, count, .. } | Self::SoftQ { member, count, .. } => {
                Some(member.weights(interface)? * *count as f64)
            }
            Self::ActorCritic(network) => actor(network),
            Self::Options { network, count } => {
                let outputs =
                    count.checked_mul(action.mask_size()).filter(|_| QNetwork::fits(action));
                network.weights(interface.features(), outputs?)
            }
            Self::Deterministic(DeterministicShape { network, .. })
            | Self::SoftActorCritic { network, .. } => {
                actor(network).filter(|_| action.is_continuous() || QNetwork::fits(action))
            }
            Self::Guided { network, .. } => actor(network).filter(|_| action.is_continuous()),
        }
    }
}

/// What stands in for a temperature of 0 where its logarithm is taken.
pub(crate) const COLDEST: f32 = 1e-12;

/// The parameter that holds the logarithm of a temperature.
pub(crate) fn log_ent_coef(ent_coef: f32) -> Block {
    Block::filled("log_ent_coef", 1, 1, ent_coef.ln())
}
