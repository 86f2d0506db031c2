//! Quantile regression DQN (Dabney et al., 2018, arXiv:1710.10044).
//!
//! The return is N quantiles Z_i, at the fractions tau_i = (2i + 1) / 2N, and Q is their mean.
//! u_ij = r + discount Z_target_j(s', a*) - Z_i(s, a)
//! L = sum_i mean_j |tau_i - 1[u_ij < 0]| huber(u_ij) / kappa

use kestrel_env::Rng;
use kestrel_nn::{NonFinite, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, settings};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{Head, Interface, Model, Outputs};

/// The settings of QR-DQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "QRDQN")]
#[non_exhaustive]
pub struct QrDqn {
    /// The number of quantiles of each action's return.
    #[schemars(range(min = 1, max = 4096), extend("fixed" = "by the weights"))]
    pub n_quantiles: usize,
    /// Their loss.
    #[serde(flatten)]
    pub quantiles: QuantileLoss,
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

/// How quantiles are moved towards the best next action's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct QuantileLoss {
    /// Double Q-learning: the online network chooses the next action, and the target network
    /// evaluates it.
    pub double: bool,
    /// The threshold of the quantile Huber loss. A value near the return's spread pulls the
    /// quantiles towards their mean.
    #[schemars(range(min = 1e-12))]
    pub kappa: f64,
}

impl Default for QrDqn {
    fn default() -> Self {
        let ((q, exploration, run), replay) = (Default::default(), settings::replay());
        let quantiles = QuantileLoss { double: false, kappa: 1.0 };
        Self { n_quantiles: 20, quantiles, q, replay, exploration, run }
    }
}

impl QRule for QrDqn {
    const NAME: &str = "qr-dqn";
    const ABOUT: &str =
        "Quantile regression DQN: learns the distribution of returns, as fixed quantiles";
    const PRESETS: &[&str] = presets!("dqn", "qr-dqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn head(&self) -> Head {
        Head::Quantiles { count: self.n_quantiles }
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, ()) {
        Networks::one(self.q.network(self.head(), interface, rng), ())
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        _: &mut (),
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let next = sample.next(&networks.targets[0]);
        let chooser = if self.quantiles.double { sample.next(&networks.online[0]) } else { next };
        let next_quantiles = next.of(sample.greedy(chooser.q()));
        let outputs = sample.now(&networks.online[0]);
        Ok(self.quantiles.of(outputs, sample.target(next_quantiles), sample))
    }
}

impl QuantileLoss {
    pub(super) fn of<'t>(
        &self,
        outputs: Outputs<'t, '_>,
        y: Var<'t>,
        sample: &mut Sample<'t, '_>,
    ) -> Loss<'t> {
        let (z, tau) = (outputs.of(sample.action), outputs.fractions());
        let loss = z.quantile_huber(tau, y, self.kappa as f32);
        if sample.log.is_detailed() {
            let (mean, count) = (|x: Var<'t>| x.sum_cols() / x.shape()[1] as f32, z.shape()[1]);
            sample.log.add("train/td_error", (mean(y) - mean(z)).abs().mean().item());
            let variance = (z - mean(z).tile(count)).square().mean();
            sample.log.add("train/quantile_spread", variance.item().sqrt());
            if count > 1 {
                let rise = |x: Var<'t>| x.cols(1..count) - x.cols(0..count - 1);
                let order = (rise(z) * rise(tau)).values();
                let crossed = order.iter().filter(|&&x| x < 0.0).count();
                sample.log.add("train/crossing_rate", crossed as f64 / order.len() as f64);
            }
        }
        Loss { loss, priority: loss }
    }
}
