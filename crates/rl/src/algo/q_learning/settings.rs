//! The settings that Q-learners share.

use kestrel_env::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{Optimization, Replay};
use crate::model::{Activation, Head, Interface, Network, QNetwork, QShape};

/// The settings of every Q-learner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct QSettings {
    /// The environment steps between updates of the target network.
    #[schemars(range(min = 1))]
    pub target_update_interval: u64,
    /// The Polyak coefficient of each target update. 1 is a copy.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Dueling architecture: split the last hidden layer into a value stream and an advantage
    /// stream.
    #[schemars(extend("fixed" = "by the weights"))]
    pub dueling: bool,
    /// Noisy networks: explore with learned noise on the weights (Fortunato et al., 2018), in
    /// addition to any epsilon.
    #[schemars(extend("fixed" = "by the weights"))]
    pub noisy: bool,
    /// The Q-network's.
    #[serde(flatten)]
    pub network: Network,
    /// How it is stepped.
    #[serde(flatten)]
    pub optimization: Optimization,
}

impl Default for QSettings {
    fn default() -> Self {
        Self {
            target_update_interval: 250,
            tau: 1.0,
            dueling: false,
            noisy: false,
            network: Network::new(&[64, 64], Activation::Relu),
            optimization: Optimization {
                learning_rate: 5e-4,
                max_grad_norm: Some(10.0),
                ..Optimization::default()
            },
        }
    }
}

impl QSettings {
    pub(super) fn shape(&self, head: Head) -> QShape {
        let Self { dueling, noisy, .. } = *self;
        QShape { dueling, noisy, head, ..QShape::plain(&self.network) }
    }

    pub(super) fn network(&self, head: Head, interface: &Interface, rng: &mut Rng) -> QNetwork {
        QNetwork::shaped(&self.shape(head), interface, rng)
    }
}

/// How one value for each action is moved towards the best next one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TdLoss {
    /// Double Q-learning: the online network chooses the next action, and the target network
    /// evaluates it.
    pub double: bool,
    /// The threshold of the Huber loss: the TD error beyond which it is linear. With none, the loss
    /// is half the squared error.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub huber_delta: Option<f64>,
}

/// The family's defaults for replay.
pub(super) fn replay() -> Replay {
    Replay { batch_size: 128, train_freq: 2, ..Replay::default() }
}
