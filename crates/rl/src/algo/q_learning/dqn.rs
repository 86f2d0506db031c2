//! Deep Q-network (Mnih et al., 2015, doi:10.1038/nature14236).
//!
//! y = r + discount * max_b Q_target(s', b)

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Exploration;
use super::learner::{QLearner, QSettings};
use crate::algo::{Actions, Algorithm, Clock, Data, Run, Update};
use crate::maths::losses::td_target;
use crate::model::{Model, masked};

/// The settings of DQN.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DQN")]
#[non_exhaustive]
pub struct Dqn {
    /// What every Q-learner has.
    #[serde(flatten)]
    pub q: QSettings,
    /// How it explores.
    #[serde(flatten)]
    pub exploration: Exploration,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Algorithm for Dqn {
    const NAME: &str = "dqn";
    const ABOUT: &str = "Deep Q-network: learns action values from replayed steps";
    const ACTIONS: Actions = Actions::Discrete;
    const PRESETS: &str = include_str!("../../../presets/dqn.toml");
    type Learner = QLearner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.q.replay)
    }

    fn build(&self, layout: &Layout, rng: &mut Rng) -> (impl Model, QLearner) {
        let learner = QLearner::new(&self.q, layout, rng);
        (learner.online.clone(), learner)
    }

    fn update(&self, learner: &mut QLearner, update: Update) -> Result<(), NonFinite> {
        learner.update(&self.q, update, |networks, batch, next_features| {
            let tape = next_features.tape();
            let next_q = masked(networks.target.q(next_features), batch.next_mask());
            td_target(batch.reward(tape), batch.discount(tape), next_q.max_cols())
        })
    }

    fn epsilon(&self, clock: &Clock) -> Option<f64> {
        Some(self.exploration.epsilon(clock))
    }

    fn weights_replaced(learner: &mut QLearner) {
        learner.copy_target();
    }

    fn unused(&self, _: &ActionLayout) -> Vec<(&'static str, &'static str)> {
        self.exploration.unused()
    }
}
