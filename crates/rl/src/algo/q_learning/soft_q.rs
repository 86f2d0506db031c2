//! Soft Q-learning (Haarnoja et al., 2017, arXiv:1702.08165), for discrete actions.
//!
//! y = r + discount * alpha ln sum_b exp(Q_target(s', b) / alpha), and pi = softmax(Q / alpha)

use kestrel_env::Rng;
use kestrel_nn::{Block, NonFinite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Loss, Networks, Parts, QRule, QSettings, Sample, settings};
use crate::algo::{Data, Replay, Run, Temperature, presets};
use crate::model::{
    Architecture, Head, Interface, Model, SoftQNetwork, SoftValue, entropy, log_ent_coef,
    soft_policy,
};

/// The settings of soft Q-learning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "SoftQ")]
#[non_exhaustive]
pub struct SoftQ {
    /// The temperature alpha: actions whose values differ by about this much are both tried.
    #[schemars(range(min = 1e-12))]
    pub ent_coef: f64,
    /// The final value of `ent_coef`, which is annealed linearly over `schedule_steps`.
    #[schemars(range(min = 0))]
    pub ent_coef_final: Option<f64>,
    /// Whether a state's value is the log of a sum over actions, which acts as a survival bonus, or
    /// the log of their mean.
    #[schemars(extend("fixed" = "by the weights"))]
    pub soft_value: SoftValue,
    /// The threshold of the Huber loss: the TD error beyond which it is linear. With none, the loss
    /// is half the squared error.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub huber_delta: Option<f64>,
    /// What every Q-learner has.
    #[serde(flatten)]
    pub q: QSettings,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for SoftQ {
    fn default() -> Self {
        let ((q, run), replay) = (Default::default(), settings::replay());
        let soft_value = SoftValue::Sum;
        Self { ent_coef: 0.01, ent_coef_final: None, soft_value, huber_delta: None, q, replay, run }
    }
}

impl QRule for SoftQ {
    const NAME: &str = "soft-q";
    const ABOUT: &str = "Soft Q-learning: tries each action the more often the better it seems";
    const PRESETS: &[&str] = presets!("soft", "soft-q");
    /// ln alpha, which the model acts by.
    type Own = Block;

    fn parts(&self) -> Parts<'_> {
        Parts(&self.q, Data::Replay(&self.replay), None)
    }

    fn model(&self) -> Architecture {
        Architecture::SoftQ {
            member: self.q.shape(Head::Values),
            count: 1,
            value: Some(self.soft_value),
        }
    }

    fn networks(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Networks, Block) {
        let model = SoftQNetwork {
            networks: vec![self.q.network(Head::Values, interface, rng)],
            log_ent_coef: log_ent_coef(self.ent_coef as f32),
            value: Some(self.soft_value),
        };
        (model.clone(), Networks::new(&model.networks), model.log_ent_coef)
    }

    fn loss<'t>(
        &self,
        networks: &Networks,
        log_alpha: &mut Block,
        sample: &mut Sample<'t, '_>,
    ) -> Result<Loss<'t>, NonFinite> {
        let Self { ent_coef, ent_coef_final, .. } = *self;
        let temperature =
            Temperature { ent_coef: Some(ent_coef), ent_coef_final, ..Temperature::default() };
        let alpha = temperature.current(log_alpha, sample.tape, &sample.clock);

        let next_q = sample.next(&networks.targets[0]).q();
        let y = sample.target(self.soft_value.of(next_q, sample.batch.next_mask(), alpha));
        let outputs = sample.now(&networks.online[0]);
        if sample.log.is_detailed() {
            let log_pi = soft_policy(outputs.q(), sample.batch.mask(), alpha);
            sample.log.add("train/entropy", entropy(log_pi).mean().item());
            sample.log.add("train/ent_coef", alpha);
        }
        Ok(sample.regress(outputs, y, self.huber_delta))
    }
}
