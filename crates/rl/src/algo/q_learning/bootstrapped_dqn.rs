//! Bootstrapped DQN (Osband et al., 2016, arXiv:1602.04621), with randomised priors (Osband et al.,
//! 2018, arXiv:1806.03335).
//!
//! K heads are each a DQN of their own, to which c times a frozen random network is added.
//! L = mean_k m_k (y_k - Q_k(s, a))^2 / 2, where the mask m_k is fixed for each transition.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dqn, Loss, Networks, Parts, QRule, Sample};
use crate::algo::presets;
use crate::algo::variant::extends;
use crate::model::{Accord, Head, Interface, Model, QEnsemble, QNetwork, QShape};

/// The settings of bootstrapped DQN, which include [`Dqn`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "BootstrappedDQN")]
pub struct BootstrappedDqn {
    /// The networks of the ensemble. Each training episode follows one of them.
    #[schemars(range(min = 1, max = 1024), extend("fixed" = "by the weights"))]
    pub n_heads: usize,
    /// The chance that a head ever learns from a given transition.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0, "fixed" = true))]
    pub mask_prob: f64,
    /// The weight of a frozen random network in each head, which keeps the heads apart where they
    /// have seen nothing.
    #[schemars(range(min = 0), extend("fixed" = "by the weights"))]
    pub prior_scale: f64,
    #[serde(flatten)]
    base: Dqn,
}

extends!(BootstrappedDqn, Dqn);

impl Default for BootstrappedDqn {
    fn default() -> Self {
        Self { n_heads: 4, mask_prob: 0.5, prior_scale: 0.0, base: Dqn::default() }
    }
}

impl BootstrappedDqn {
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
        self.base.parts()
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        let shape = QShape { prior_scale: self.prior_scale, ..self.q.shape(Head::Values) };
        let members: Vec<_> =
            (0..self.n_heads).map(|_| QNetwork::shaped(&shape, interface, rng)).collect();
        let networks = Networks::new(&members);
        (QEnsemble { members, accord: Accord::Vote }, networks, ())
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
            let next_value = sample.best_next(networks, k, self.td.double);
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
