//! Deep Q-network (Mnih et al., 2015, doi:10.1038/nature14236).
//!
//! y = r + discount * max_b Q_target(s', b), and L = (y - Q(s, a))^2 / 2
//!
//! With `double`, the online network chooses b, and the target network only scores it.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, TdLoss, settings};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{Head, Interface, Model, masked};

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
        let (online, target) = (&networks.online[0], &networks.targets[0]);
        let next_q = sample.next(target).q();
        let chooser = if self.td.double { sample.next(online).q() } else { next_q };
        let next_action = masked(chooser, sample.batch.next_mask()).argmax();
        let y = (sample.reward + sample.discount * next_q.pick(next_action)).detach();
        let q = sample.now(online);
        Ok(sample.regress(q, y, self.td.huber_delta))
    }
}
