//! Categorical DQN (Bellemare et al., 2017, arXiv:1707.06887).
//!
//! The return is a distribution p(s, a) over fixed atoms z. The target m is p_target(s', a*), moved
//! to r + discount z and projected back on the atoms. L = -sum_i m_i ln p_i(s, a)

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, settings};
use crate::algo::atoms::{Atoms, Overflow, describe_distribution};
use crate::algo::{Data, Replay, Run, Unused, presets, unused_if};
use crate::model::{Head, Interface, Model};

/// The settings of C51.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "C51")]
#[non_exhaustive]
pub struct C51 {
    /// The number of atoms: the evenly spaced returns that a distribution is over.
    #[schemars(range(min = 2, max = 4096), extend("fixed" = "by the weights"))]
    pub n_atoms: usize,
    /// The lowest atom's return. A number turns `normalize_reward` off. Auto is -10, which suits
    /// normalized rewards.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_min: Option<f64>,
    /// The highest atom's return. A number turns `normalize_reward` off. Auto is 10, which suits
    /// normalized rewards.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_max: Option<f64>,
    /// Normalized rewards are scaled down until every discounted return so far is within this
    /// bound. A bound below the highest atom leaves room for the distribution's tail.
    #[schemars(range(min = 0.01, max = 10), extend("fixed" = "by the weights"))]
    pub return_bound: Option<f64>,
    /// Double Q-learning: the online network chooses the next action, and the target network
    /// evaluates it.
    pub double: bool,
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

impl Default for C51 {
    fn default() -> Self {
        let ((q, exploration, run), replay) = (Default::default(), settings::replay());
        Self {
            n_atoms: 51,
            v_min: None,
            v_max: None,
            return_bound: Some(6.0),
            double: false,
            q,
            replay,
            exploration,
            run,
        }
    }
}

impl C51 {
    fn atoms(&self) -> Atoms {
        Atoms::new(self.n_atoms, [self.v_min, self.v_max], 10.0, &self.run)
    }
}

impl QRule for C51 {
    const NAME: &str = "c51";
    const ABOUT: &str = "Categorical DQN: learns the distribution of returns, over fixed atoms";
    const PRESETS: &[&str] = presets!("dqn", "c51");
    type Own = Overflow;

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn head(&self) -> Head {
        self.atoms().head()
    }

    fn return_bound(&self) -> Option<f64> {
        self.return_bound
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, Overflow) {
        Networks::one(self.q.network(self.head(), interface, rng), Overflow::default())
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        overflow: &mut Overflow,
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let next = sample.next(&networks.targets[0]);
        let chooser = if self.double { sample.next(&networks.online[0]) } else { next };
        let (next_probs, atoms) = (next.of(sample.greedy(chooser.q())).probs(), self.atoms());
        let target =
            overflow.project(atoms, next_probs, [sample.reward, sample.discount], sample.log);
        let outputs = sample.now(&networks.online[0]);
        let logits = outputs.of(sample.action);
        let loss = logits.cross_entropy(target);

        if sample.log.is_detailed() {
            describe_distribution(&self.head(), logits, target, sample.log);
        }
        Ok(Loss { loss, priority: loss })
    }

    fn own_unused(&self) -> Unused {
        unused_if(!self.run.normalize_reward, &["return_bound"], "normalize_reward is false")
    }

    fn conflict(&self) -> Option<String> {
        self.atoms().check().err()
    }
}
