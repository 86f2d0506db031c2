//! IMPALA (Espeholt et al., 2018, arXiv:1802.01561).
//!
//! Actors run stale copies mu of the policy pi, and V-trace corrects for the difference.
//! L = -mean ln pi(a | s) A - c_H mean H + c_V mean (v - V(s))^2
//!
//! Two things are not the paper's, and keep a narrow policy from running away from its own stale steps: A is
//! centred, and the learning rate falls while pi is far from mu.

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::learner::{Learner, PolicyGradient, Terms};
use crate::algo::{
    Actions, Actors, Algorithm, Data, Needs, Run, Unused, Update, presets, unused_if,
};
use crate::maths::losses::approx_kl;
use crate::maths::returns::{VTrace, center};
use crate::model::{Architecture, Interface, Model};
use crate::state::{State, Visitor};

/// The settings of IMPALA.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "IMPALA")]
#[non_exhaustive]
pub struct Impala {
    /// The rollout length: the number of steps of each environment per round of updates.
    #[schemars(range(min = 1))]
    pub n_steps: usize,
    /// Correct for the actors' policy lag with V-trace. Without it, their steps are treated as
    /// on-policy.
    pub vtrace: bool,
    /// V-trace's clip on the importance ratio that weighs a TD error in the value target.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub rho_bar: f64,
    /// V-trace's clip on the importance ratio that weighs the policy gradient.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub rho_pg: f64,
    /// V-trace's clip on the importance ratios that carry later TD errors back.
    #[schemars(range(min = 0))]
    pub c_bar: f64,
    /// V-trace's lambda: the factor on a later TD error for each step that it is carried back.
    #[schemars(range(min = 0, max = 1))]
    pub trace_lambda: f64,
    /// Subtract the importance-weighted mean from each rollout's advantages.
    pub center_advantage: bool,
    /// The KL divergence between the actors' policy and the learner's above which the learning rate is lowered
    /// for a while. Further apart, ratios are near 0, and nothing stops a policy that has overshot.
    #[schemars(extend("exclusiveMinimum" = 0))]
    pub max_lag_kl: Option<f64>,
    /// Who collects the rollouts.
    #[serde(flatten)]
    pub actors: Actors,
    /// Its networks and its loss.
    #[serde(flatten)]
    pub gradient: PolicyGradient,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Impala {
    fn default() -> Self {
        Self {
            n_steps: 20,
            vtrace: true,
            rho_bar: 1.0,
            rho_pg: 1.0,
            c_bar: 1.0,
            trace_lambda: 1.0,
            center_advantage: true,
            max_lag_kl: Some(0.05),
            actors: Actors { n_actors: 2, queue_size: 2, policy_lag: None },
            gradient: PolicyGradient { ent_coef: 0.001, ..PolicyGradient::for_one_step() },
            run: Run { steps: 500_000, n_envs: 8, ..Run::default() },
        }
    }
}

pub struct ImpalaLearner {
    learner: Learner,
    /// The share of the learning rate that keeps to `max_lag_kl`.
    rate_share: f64,
}

impl State for ImpalaLearner {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.learner.visit(visitor);
        visitor.value("rate_share", &mut self.rate_share);
    }
}

impl Algorithm for Impala {
    const NAME: &str = "impala";
    const ABOUT: &str = "Asynchronous actors, whose stale steps V-trace corrects for";
    const ACTIONS: Actions = Actions::Any;
    const PRESETS: &[&str] = presets!("impala");
    type Learner = ImpalaLearner;

    fn data(&self) -> Data<'_> {
        Data::whole_rollout(self.n_steps)
    }

    fn needs(&self) -> Needs {
        Needs { actors: Some(self.actors), ..PolicyGradient::needs() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(self.gradient.architecture()))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, ImpalaLearner) {
        let (model, learner) = self.gradient.build(interface, rng);
        (model, ImpalaLearner { learner, rate_share: 1.0 })
    }

    fn update(&self, own: &mut ImpalaLearner, mut update: Update) -> Result<(), NonFinite> {
        let ImpalaLearner { learner, rate_share } = own;
        learner.targets.evaluate_ends(&learner.model, &mut update);
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (Learner { model, targets, .. }, tape) = (&mut *learner, tape.cleared());
        let batch = experience.all();
        let features = batch.features(tape);
        let (pi, value) = (model.policy(features, batch.mask()), model.value(features));
        let log_prob = pi.log_prob(batch.action(tape));

        // A step that the caller chose has no ln mu, and counts as the learner's own.
        let log_ratio = log_prob - batch.note(tape, 0);
        let ratio = tape.constant_from([log_ratio], log_ratio.shape(), |[log_ratio], ratio| {
            ratio
                .iter_mut()
                .zip(log_ratio)
                .for_each(|(q, x)| *q = if x.is_nan() { 1.0 } else { x.exp() });
        });
        let limits = if self.vtrace { [self.rho_bar, self.rho_pg, self.c_bar] } else { [1.0; 3] };
        let ([rho_bar, rho_pg, c_bar], lambda) =
            (limits.map(|x| x as f32), self.trace_lambda as f32);
        let weight = |q: f32| if self.vtrace { q } else { 1.0 };
        let vtrace = VTrace { rho_bar, rho_pg, c_bar, lambda };
        targets.trace(vtrace, &value.values(), &ratio.values(), weight, batch, log);
        if self.center_advantage {
            center(&mut targets.advantage, ratio.values().iter().map(|&q| weight(q).min(rho_pg)));
        }
        if log.is_detailed() {
            let clipped = ratio.values().iter().filter(|&&q| q > rho_bar + 1e-4).count();
            log.add("train/clip_fraction", clipped as f64 / ratio.shape()[0] as f64);
            log.add("train/ratio", ratio.mean().item());
            pi.probs().inspect(|probs| log.add("train/max_prob", probs.max_cols().mean().item()));
        }

        let policy_loss = -(log_prob * tape.constant(&targets.advantage, 1)).mean();
        let value_target = tape.constant(&targets.value_target, 1);
        // Targets come from values without dropout, so the fit then needs a pass of its own.
        let has_dropout = self.gradient.network.dropout > 0.0;
        let value = if has_dropout { model.training_value(features, rng) } else { value };
        let loss = self.gradient.loss(Terms { policy_loss, pi, value, value_target }, log);

        // The divergence grows with the square of the rate. The share goes a twentieth of the way each time.
        let kl = f64::from(approx_kl(ratio, log_ratio));
        let change =
            self.max_lag_kl.map_or(f64::INFINITY, |max| (max / kl).clamp(1e-3, 4.0).powf(0.025));
        *rate_share = (*rate_share * change).clamp(1e-3, 1.0);
        log.add("train/approx_kl", kl);
        let mut optimization = self.gradient.optimization.clone();
        optimization.learning_rate *= *rate_share;
        optimization.step(&mut learner.optimizer, loss, &clock, log)
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let (is_in_turn, threads) = (self.actors.policy_lag.is_some(), ["n_actors", "queue_size"]);
        [
            self.gradient.unused(action),
            unused_if(
                is_in_turn,
                &threads,
                "with a policy_lag the actors take turns with the learner",
            ),
            unused_if(!self.vtrace, &["rho_bar", "rho_pg", "c_bar"], "vtrace is false"),
            unused_if(self.trace_lambda == 0.0, &["c_bar"], "trace_lambda is 0"),
        ]
        .concat()
    }
}
