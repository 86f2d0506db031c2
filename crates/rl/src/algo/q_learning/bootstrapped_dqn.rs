//! Bootstrapped DQN (Osband et al., 2016, arXiv:1602.04621), with randomised priors (Osband et al.,
//! 2018, arXiv:1806.03335).
//!
//! K heads are each a DQN of their own, to which c times a frozen random network is added.
//! L = mean_k m_k (y_k - Q_k(s, a))^2 / 2, where the mask m_k is fixed for each transition.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dqn, Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, TdLoss};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{
    Aggregation, Architecture, Head, Interface, Model, QEnsemble, QNetwork, QShape,
};

/// The settings of bootstrapped DQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "BootstrappedDQN")]
#[non_exhaustive]
pub struct BootstrappedDqn {
    /// The number of networks in the ensemble. Each training episode follows one of them.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "by the weights"))]
    pub n_heads: usize,
    /// The probability that a given head learns from a given transition.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0, "fixed" = true))]
    pub mask_prob: f64,
    /// The weight of a frozen random network in each head, which keeps the heads apart where they
    /// have seen nothing.
    #[schemars(range(min = 0), extend("fixed" = "by the weights"))]
    pub prior_scale: f64,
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

impl Default for BootstrappedDqn {
    fn default() -> Self {
        let Dqn { td, q, replay, exploration, run } = Dqn::default();
        Self { n_heads: 4, mask_prob: 0.5, prior_scale: 0.0, td, q, replay, exploration, run }
    }
}

impl BootstrappedDqn {
    fn shape(&self) -> QShape {
        QShape { prior_scale: self.prior_scale, ..self.q.shape(Head::Values) }
    }

    /// m_k, drawn from the transition's serial number, so that it never changes and takes no memory.
    fn mask(&self, serial: u64, head: usize) -> f32 {
        let stream = (serial << 10 | head as u64) ^ self.run.seed.rotate_left(44);
        f32::from(Rng::new(stream).uniform(0.0, 1.0) < self.mask_prob)
    }
}

impl QRule for BootstrappedDqn {
    const NAME: &str = "bootstrapped-dqn";
    const ABOUT: &str =
        "An ensemble of DQNs that explores deeply, by following one for a whole episode";
    const PRESETS: &[&str] = presets!("dqn", "bootstrapped-dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn model(&self) -> Architecture {
        let (member, count) = (self.shape(), self.n_heads);
        Architecture::QEnsemble { member, count, aggregation: Aggregation::Vote }
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        let members: Vec<_> =
            (0..self.n_heads).map(|_| QNetwork::shaped(&self.shape(), interface, rng)).collect();
        let networks = Networks::new(&members);
        (QEnsemble { members, aggregation: Aggregation::Vote }, networks, ())
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        _: &mut (),
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        sample.log_disagreement("train/head_disagreement", &networks.online);
        let (batch, tape) = (sample.batch, sample.tape);
        Ok(Loss::mean(networks.online.iter().enumerate().map(|(k, head)| {
            let next_q = sample.next(&networks.targets[k]).q();
            let chooser = if self.td.double { sample.next(head).q() } else { next_q };
            let next_value = next_q.pick(sample.greedy(chooser));
            let q = sample.now(head);
            let Loss { loss, priority } =
                sample.regress(q, sample.target(next_value), self.td.huber_delta);
            Loss { loss: loss * batch.column(tape, |t| self.mask(batch.serial(t), k)), priority }
        })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_have_their_probability_and_are_independent() {
        let config = BootstrappedDqn { mask_prob: 0.3, ..BootstrappedDqn::default() };
        let share = |other: fn(u64) -> (u64, usize)| {
            let both = |t| config.mask(t, 0) * config.mask(other(t).0, other(t).1);
            (0..20_000).map(both).sum::<f32>() / 20_000.0
        };
        assert!((share(|t| (t, 0)) - 0.3).abs() < 0.015);
        assert!((share(|t| (t, 1)) - 0.09).abs() < 0.01);
        assert!((share(|t| (t + 1, 0)) - 0.09).abs() < 0.01);
    }
}
