//! From the description in a policy's file to its model.

use kestrel_env::Rng;

use super::{
    ActorCritic, Deterministic, GracNetworks, Hierarchy, OfflineActor, OptionNetwork, QEnsemble,
    QNetwork, SoftActorCritic, SoftQNetwork, TeamNetworks,
};
use crate::model::{Architecture, Interface, Model, log_ent_coef};

impl Architecture {
    /// A model whose weights are about to be replaced, unless it cannot act in `interface`, or has
    /// more weights than the `available` ones.
    pub(crate) fn build(&self, interface: &Interface, available: u64) -> Option<Box<dyn Model>> {
        let size = self.size(interface.layout(), interface.shape());
        size.filter(|size| size.weights <= available as f64)?;
        let rng = &mut Rng::new(0);
        let mut members =
            |shape, count| (0..count).map(|_| QNetwork::shaped(shape, interface, rng)).collect();
        Some(match self {
            Self::QNetwork(shape) => Box::new(QNetwork::shaped(shape, interface, rng)),
            &Self::QEnsemble { ref member, count, aggregation } => {
                Box::new(QEnsemble { members: members(member, count), aggregation })
            }
            Self::SoftQ { member, count, value } => Box::new(SoftQNetwork {
                networks: members(member, *count),
                log_ent_coef: log_ent_coef(1.0),
                value: *value,
            }),
            Self::ActorCritic { networks, squashes_mean } => Box::new(
                ActorCritic::shaped(networks, interface, 0.0, rng).squashing_mean(*squashes_mean),
            ),
            Self::Offline { networks } => Box::new(OfflineActor::new(networks, interface, rng)),
            Self::Options { network, count } => {
                Box::new(OptionNetwork::new(network, *count, interface, rng))
            }
            Self::Deterministic(shape) => Box::new(Deterministic::new(shape, interface, rng)),
            Self::Hierarchy { high, low, goals } => {
                Box::new(Hierarchy::new(high, low, goals, interface, rng))
            }
            Self::Team(shape) => Box::new(TeamNetworks::new(shape, interface, rng)),
            Self::SoftActorCritic { networks, form, head, embeddings } => {
                let shape = (networks, head, embeddings.as_ref());
                Box::new(SoftActorCritic::shaped(shape, *form, interface, 1.0, rng))
            }
            Self::Grac { networks } => Box::new(GracNetworks::new(networks, interface, rng)),
        })
    }
}
