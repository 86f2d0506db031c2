//! Averaged DQN (Anschel et al., 2017, arXiv:1611.01929).
//!
//! y = r + discount * max_b mean_k Q_target_k(s', b), over the last K target copies. It acts on the
//! mean of the online network and the K - 1 newest copies.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dqn, Loss, Networks, Parts, QRule, Sample};
use crate::algo::presets;
use crate::algo::variant::extends;
use crate::model::{Accord, Head, Interface, Model, QEnsemble, mean_of};

/// The settings of averaged DQN, which include [`Dqn`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "AveragedDQN")]
pub struct AveragedDqn {
    /// The past copies of the network that are averaged.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "by the weights"))]
    pub n_targets: usize,
    #[serde(flatten)]
    base: Dqn,
}

extends!(AveragedDqn, Dqn);

impl Default for AveragedDqn {
    fn default() -> Self {
        Self { n_targets: 4, base: Dqn::default() }
    }
}

impl QRule for AveragedDqn {
    const NAME: &str = "averaged-dqn";
    const ABOUT: &str = "DQN that steadies its targets by averaging past networks";
    const PRESETS: &[&str] = presets!("dqn", "averaged-dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        self.base.parts()
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        let online = vec![self.q.network(Head::Values, interface, rng)];
        let targets: Vec<_> = (0..self.n_targets).map(|_| online[0].duplicate()).collect();
        let acting_targets = self.n_targets - 1;
        let members = [&online, &targets[..acting_targets]].concat();
        let model = QEnsemble { members, accord: Accord::Average };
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
