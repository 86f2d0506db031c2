//! Deep Q-network (Mnih et al., 2015, doi:10.1038/nature14236).
//!
//! y = r + discount * max_b Q_target(s', b)

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, TdLoss, settings};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{Head, Interface, Model};

/// The settings of DQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "DQN")]
#[non_exhaustive]
pub struct Dqn {
    /// Its target and its loss.
    #[serde(flatten)]
    pub td: TdLoss,
    /// What every Q-learner has.
    #[serde(flatten)]
    pub q: QSettings,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// How it explores.
    #[serde(flatten)]
    pub exploration: Exploration,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Dqn {
    fn default() -> Self {
        let (td, q, exploration, run) = Default::default();
        Self { td, q, replay: settings::replay(), exploration, run }
    }
}

impl QRule for Dqn {
    const NAME: &str = "dqn";
    const ABOUT: &str = "Deep Q-network: learns action values from replayed steps";
    const PRESETS: &[&str] = presets!("dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        Networks::one(self.q.network(Head::Values, interface, rng), ())
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        _: &mut (),
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let next_value = sample.best_next(networks, 0, self.td.double);
        let q = sample.now(&networks.online[0]);
        Ok(sample.regress(q, sample.target(next_value), self.td.huber_delta))
    }
}
