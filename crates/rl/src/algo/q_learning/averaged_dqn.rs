//! Averaged DQN (Anschel et al., 2017, arXiv:1611.01929).
//!
//! y = r + discount * max_b mean_k Q_target_k(s', b), over the last K target copies. It acts on the
//! mean of the online network and the K - 1 newest copies.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dqn, Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, TdLoss};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{Aggregation, Architecture, Head, Interface, Model, QEnsemble, mean_of};

/// The settings of averaged DQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "AveragedDQN")]
#[non_exhaustive]
pub struct AveragedDqn {
    /// The number of past target networks that are averaged.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "by the weights"))]
    pub n_targets: usize,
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

impl Default for AveragedDqn {
    fn default() -> Self {
        let Dqn { td, q, replay, exploration, run } = Dqn::default();
        Self { n_targets: 4, td, q, replay, exploration, run }
    }
}

impl QRule for AveragedDqn {
    const NAME: &str = "averaged-dqn";
    const ABOUT: &str = "DQN that steadies its targets by averaging past networks";
    const PRESETS: &[&str] = presets!("dqn", "averaged-dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn model(&self) -> Architecture {
        let (member, count) = (self.q.shape(Head::Values), self.n_targets);
        Architecture::QEnsemble { member, count, aggregation: Aggregation::Average }
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        let online = vec![self.q.network(Head::Values, interface, rng)];
        let targets: Vec<_> = (0..self.n_targets).map(|_| online[0].duplicate()).collect();
        let acting_targets = self.n_targets - 1;
        let members = [&online, &targets[..acting_targets]].concat();
        let model = QEnsemble { members, aggregation: Aggregation::Average };
        (model, Networks { online, targets, acting_targets }, ())
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        _: &mut (),
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let next_q = mean_of(networks.targets.iter().map(|copy| sample.next(copy).q()));
        let chooser = if self.td.double { sample.next(&networks.online[0]).q() } else { next_q };
        let y = sample.target(next_q.pick(sample.greedy(chooser)));
        sample.log_disagreement("train/target_spread", &networks.targets);
        let q = sample.now(&networks.online[0]);
        Ok(sample.regress(q, y, self.td.huber_delta))
    }
}
