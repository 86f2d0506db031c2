//! n-step Q-learning (Mnih et al., 2016, arXiv:1602.01783), with synchronous environments.
//!
//! R_t = r_t + discount_t R_{t+1}, where max_b Q_target(s'_t, b) stands in for R_{t+1} at the end of
//! an episode or of the rollout. There is no replay.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, TdLoss};
use crate::algo::{Data, Run, presets};
use crate::model::{Head, Interface, Model};

/// The settings of n-step DQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "NStepDQN")]
#[non_exhaustive]
pub struct NStepDqn {
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// Its target and its loss.
    #[serde(flatten)]
    pub td: TdLoss,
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

impl Default for NStepDqn {
    fn default() -> Self {
        let (td, mut q, exploration): (_, QSettings, _) = Default::default();
        (q.target_update_interval, q.optimization.learning_rate) = (1000, 1e-3);
        Self {
            n_steps: 5,
            td,
            q,
            exploration,
            run: Run { steps: 500_000, n_envs: 8, ..Run::default() },
        }
    }
}

impl QRule for NStepDqn {
    const NAME: &str = "n-step-dqn";
    const ABOUT: &str = "Q-learning from short rollouts of many environments, without replay";
    const PRESETS: &[&str] = presets!("n-step-dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::whole_rollout(self.n_steps), Some(&self.exploration))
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
        let returns = sample.batch.returns(next_q.pick(sample.greedy(chooser)), 1.0);
        let q = sample.now(online);
        Ok(sample.regress(q, returns, self.td.huber_delta))
    }
}
