//! Implicit quantile network (Dabney et al., 2018, arXiv:1806.06923).
//!
//! Z(s, tau) = f(psi(s) phi(cos(pi i tau))) gives the quantile at any fraction. It has QR-DQN's loss,
//! at fractions that are drawn anew for each transition.

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, QuantileLoss, Sample, settings};
use crate::algo::{Data, Replay, Run, presets};
use crate::model::{End, Head, Interface, Model};

/// The settings of IQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "IQN")]
#[non_exhaustive]
pub struct Iqn {
    /// The number of quantiles that are sampled for each transition.
    #[schemars(range(min = 1, max = 4096))]
    pub n_quantiles: usize,
    /// The number of quantiles that are sampled for each transition's target.
    #[schemars(range(min = 1, max = 4096))]
    pub n_target_quantiles: usize,
    /// The number of quantiles that are averaged to choose an action.
    #[schemars(range(min = 1, max = 4096), extend("fixed" = true))]
    pub n_acting_quantiles: usize,
    /// The number of cosine features in the quantile embedding.
    #[schemars(range(min = 2, max = 4096), extend("fixed" = "by the weights"))]
    pub n_cosines: usize,
    /// The hidden layers of the quantile embedding, whose output multiplies the input of the last
    /// layer of `net_arch`.
    #[schemars(inner(range(min = 1)), extend("fixed" = "by the weights"))]
    pub embedding_arch: Vec<usize>,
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

impl Default for Iqn {
    fn default() -> Self {
        let (q, exploration, run) = Default::default();
        Self {
            n_quantiles: 8,
            n_target_quantiles: 8,
            n_acting_quantiles: 32,
            n_cosines: 64,
            embedding_arch: Vec::new(),
            quantiles: QuantileLoss { double: true, kappa: 1.0 },
            replay: Replay { batch_size: 64, ..settings::replay() },
            q,
            exploration,
            run,
        }
    }
}

impl QRule for Iqn {
    const NAME: &str = "iqn";
    const ABOUT: &str = "Implicit quantile network: learns the return at any quantile";
    const PRESETS: &[&str] = presets!("dqn", "iqn");
    type Own = ();

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn head(&self) -> Head {
        let (cosines, fractions) = (self.n_cosines, self.n_acting_quantiles);
        Head::Implicit { cosines, embedding_arch: self.embedding_arch.clone(), fractions }
    }

    fn rows_per_transition(&self) -> usize {
        self.n_quantiles.max(self.n_target_quantiles).max(self.n_acting_quantiles)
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
        let (online, target) = (&networks.online[0], &networks.targets[0]);
        let next_q = sample.next(if self.quantiles.double { online } else { target }).q();
        let next = sample.outputs(target, End::Next, self.n_target_quantiles);
        let y = sample.target(next.of(sample.greedy(next_q)));
        let outputs = sample.outputs(online, End::Now, self.n_quantiles);
        Ok(self.quantiles.of(outputs, y, sample))
    }

    fn conflict(&self) -> Option<String> {
        let advice = "iqn's fractions act on a hidden layer; give net_arch at least one";
        self.q.network.net_arch.is_empty().then(|| advice.into())
    }
}
