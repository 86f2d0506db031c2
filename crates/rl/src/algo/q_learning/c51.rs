//! Categorical DQN (Bellemare et al., 2017, arXiv:1707.06887).
//!
//! The return is a distribution p(s, a) over fixed atoms z. The target m is p_target(s', a*), moved
//! to r + discount z and projected back on the atoms. L = -sum_i m_i ln p_i(s, a)

use kestrel_env::Rng;
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, settings};
use crate::algo::{Data, Log, Replay, Run, presets};
use crate::maths::projection::Support;
use crate::model::{Head, Interface, Model};
use crate::state::{State, Visitor};

/// The settings of C51.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "C51")]
#[non_exhaustive]
pub struct C51 {
    /// The returns, evenly spaced, that a distribution is over.
    #[schemars(range(min = 2, max = 4096), extend("fixed" = "by the weights"))]
    pub n_atoms: usize,
    /// The lowest of them. A number turns `normalize_reward` off. Auto is -10, which suits
    /// normalised rewards.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_min: Option<f64>,
    /// The highest, on the same terms. Auto is 10.
    #[schemars(range(min = -1e12, max = 1e12), extend("null" = "auto", "fixed" = "by the weights"))]
    #[schemars(extend("in reward units" = true))]
    pub v_max: Option<f64>,
    /// Let the online network choose the next action, and the target network only score it.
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
        Self { n_atoms: 51, v_min: None, v_max: None, double: false, q, replay, exploration, run }
    }
}

impl C51 {
    fn bounds(&self) -> (f64, f64) {
        (self.v_min.unwrap_or(-10.0), self.v_max.unwrap_or(10.0))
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
        let (min, max) = self.bounds();
        Head::Atoms { count: self.n_atoms, min, max }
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
        let next_probs = next.of(sample.greedy(chooser.q())).log_softmax().exp();
        let ((min, max), [rows, atoms], mut beyond) = (self.bounds(), next_probs.shape(), 0.0);
        let support = Support { min: min as f32, max: max as f32 };
        let inputs = [next_probs, sample.reward, sample.discount];
        let target =
            sample.tape.constant_from(inputs, [rows, atoms], |[probs, reward, discount], out| {
                for (row, (probs, out)) in
                    probs.chunks(atoms).zip(out.chunks_mut(atoms)).enumerate()
                {
                    beyond += support.project(probs, reward[row], discount[row], out);
                }
            });
        let outputs = sample.now(&networks.online[0]);
        let log_probs = outputs.of(sample.action).log_softmax();
        let loss = -(target * log_probs).sum_cols();

        overflow.watch(beyond / rows as f32, &sample.reward.values(), self, sample.log);
        if sample.log.is_detailed() {
            let probs = log_probs.exp();
            let edges = probs.cols(0..1) + probs.cols(atoms - 1..atoms);
            sample.log.add("train/edge_mass", edges.mean().item());
            sample.log.add("train/td_error", outputs.mean_of(target - probs).abs().mean().item());
        }
        Ok(Loss { loss, priority: loss })
    }

    fn conflict(&self) -> Option<String> {
        let (min, max) = self.bounds();
        (min as f32 >= max as f32).then(|| {
            format!("v_min is {min} and v_max is {max}; set them below and above every discounted return")
        })
    }
}

/// Watches for targets that fall outside the atoms, and so pile up on the outermost.
#[derive(Default, Serialize, Deserialize)]
pub struct Overflow {
    /// Their share of the mass, averaged over the last few hundred updates.
    share: f32,
    /// The same average of the rewards' sizes, and of what of them lies beyond the atoms. A rare
    /// large reward loses much of its worth with hardly any mass.
    paid: f32,
    cut: f32,
    updates: u64,
    has_warned: bool,
}

impl Overflow {
    fn watch(&mut self, share: f32, rewards: &[f32], config: &C51, log: &mut Log) {
        const MEMORY: u64 = 300;
        let (min, max) = config.bounds();
        let sum = |beyond: f32| rewards.iter().map(|r| (r.abs() - beyond).max(0.0)).sum::<f32>();
        let reach = max.abs().max(min.abs()) as f32;
        for (mean, new) in
            [(&mut self.share, share), (&mut self.paid, sum(0.0)), (&mut self.cut, sum(reach))]
        {
            *mean += (new - *mean) / MEMORY as f32;
        }
        self.updates += 1;
        // A new network spreads its mass evenly, which puts one atom's worth over the edge.
        let is_piling = self.share > 0.1 + 1.0 / config.n_atoms as f32;
        // The normaliser makes room for any reward that comes again.
        let is_cutting =
            !config.run.normalize_reward && self.updates > MEMORY && self.cut > 0.1 * self.paid;
        if (is_piling || is_cutting) && !std::mem::replace(&mut self.has_warned, true) {
            let units = if config.run.normalize_reward { " normalised rewards" } else { "" };
            log.warnings.push(format!(
                "returns pile up on an edge atom, since they lie outside {min} to {max}{units}; set \
                 v_min and v_max below and above every discounted return"
            ));
        }
    }
}

impl State for Overflow {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.value("overflow", self);
    }
}
