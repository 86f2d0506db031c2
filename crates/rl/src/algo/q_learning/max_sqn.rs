//! Maximum soft Q-network, which has no paper.
//!
//! pi = softmax(Q_1 / alpha)
//! y = r + discount (min_j max_b Q_target_j(s', b) + alpha H(softmax(Q_target_1(s', .) / alpha)))
//! L = sum_j (y - Q_j(s, a))^2 / 2, and L_alpha = alpha (mean H(pi(. | s)) - beta ln A)

use kestrel_env::Rng;
use kestrel_nn::{Block, NonFinite, Optimizer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Exploration, Loss, Networks, Parts, QRule, QSettings, Sample, settings};
use crate::algo::{Data, Replay, Run, Temperature, Unused, presets};
use crate::model::{
    Architecture, Head, Interface, Model, Network, Norm, SoftQNetwork, Values, entropy,
    log_ent_coef, max_entropy, soft_policy,
};
use crate::state::{State, Visitor};

/// The settings of MaxSQN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "MaxSQN")]
#[non_exhaustive]
pub struct MaxSqn {
    /// How entropy is weighed against reward.
    #[serde(flatten)]
    pub temperature: Temperature,
    /// The target entropy of a learned entropy coefficient, as a fraction of a uniform
    /// distribution's.
    #[schemars(range(min = 0, max = 1))]
    pub target_entropy_ratio: f64,
    /// The threshold of the Huber loss: the TD error beyond which it is linear. With none, the loss
    /// is half the squared error.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub huber_delta: Option<f64>,
    /// The number of Q-networks. A target takes their minimum.
    #[schemars(range(min = 1, max = 64), extend("fixed" = "by the weights"))]
    pub n_critics: usize,
    /// What every Q-learner has.
    #[serde(flatten)]
    pub q: QSettings,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// Random actions on top of the policy's. There are none by default.
    #[serde(flatten)]
    pub exploration: Exploration,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for MaxSqn {
    fn default() -> Self {
        let (temperature, q, run) = Default::default();
        let (replay, exploration) = (settings::replay(), Exploration::off());
        Self {
            temperature,
            target_entropy_ratio: 0.5,
            huber_delta: None,
            n_critics: 2,
            q,
            replay,
            exploration,
            run,
        }
    }
}

pub struct Alpha {
    log: Block,
    optimizer: Optimizer,
}

impl QRule for MaxSqn {
    const NAME: &str = "maxsqn";
    const ABOUT: &str = "Twin Q-networks with a softmax policy, whose temperature is learned";
    const PRESETS: &[&str] = presets!("soft", "maxsqn");
    type Own = Alpha;

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), Some(&self.exploration))
    }

    fn model(&self) -> Architecture {
        Architecture::SoftQ {
            member: self.q.shape(Head::Values),
            count: self.n_critics,
            value: None,
        }
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, Alpha) {
        let each = (0..self.n_critics).map(|_| self.q.network(Head::Values, interface, rng));
        let log = log_ent_coef(self.temperature.start());
        let model =
            SoftQNetwork { networks: each.collect(), log_ent_coef: log.clone(), value: None };
        let networks = Networks::new(&model.networks);
        (model, networks, Alpha { optimizer: self.q.optimization.optimizer([&log]), log })
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        own: &mut Alpha,
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let alpha = self.temperature.current(&own.log, sample.tape, &sample.clock);
        let (mask, next_mask) = (sample.batch.mask(), sample.batch.next_mask());

        let next_q = Values::of(networks.targets.iter().map(|target| sample.next(target).q()));
        let next_value = next_q.map(|q| q.pick(sample.greedy(q))).min();
        let y = sample
            .target(next_value + alpha * entropy(soft_policy(next_q.first, next_mask, alpha)));
        let mut fitted_q = None;
        let Loss { loss, priority } = Loss::mean(networks.online.iter().map(|network| {
            let outputs = sample.now(network);
            fitted_q.get_or_insert(outputs.q());
            sample.regress(outputs, y, self.huber_delta)
        }));

        // Dropout and batch norm make the fitted values differ from those that act.
        let Network { dropout, norm, .. } = self.q.network;
        let fitted_q = fitted_q.filter(|_| dropout == 0.0 && norm != Norm::Batch);
        let q = fitted_q.unwrap_or_else(|| networks.online[0].q(sample.features));
        let entropy = entropy(soft_policy(q, mask, alpha)).mean().item();
        let target = self.target_entropy_ratio as f32 * max_entropy(q, mask).mean().item();
        let (learned, Sample { tape, clock, log, .. }) =
            ((&own.log, &mut own.optimizer), &mut *sample);
        self.temperature.learn(
            learned,
            entropy - target,
            &self.q.optimization,
            tape,
            clock,
            log,
        )?;
        sample.log.add("train/entropy", entropy);
        sample.log.add("train/ent_coef", alpha);
        Ok(Loss { loss: self.n_critics as f32 * loss, priority })
    }

    fn own_unused(&self) -> Unused {
        self.temperature.unused(&["target_entropy_ratio"])
    }
}

impl State for Alpha {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("ent_coef_optimizer", &mut self.optimizer);
    }
}
