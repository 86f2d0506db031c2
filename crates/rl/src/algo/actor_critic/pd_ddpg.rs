//! Primal-dual DDPG (Liang et al., 2018, arXiv:1802.06480), which keeps a cost within a limit.
//!
//! A second critic C learns the discounted cost as Q does the reward.
//! L_mu = -mean(Q(s, mu(s)) - lambda C(s, mu(s)))
//! lambda <- max(0, lambda + rate (mean C(s, mu(s)) - limit))

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, Fitting};
use super::deterministic::{self, Sample};
use super::{ActionNoise, Ddpg, OffPolicy};
use crate::algo::{Actions, Algorithm, Clock, Data, Needs, Run, Unused, Update, presets};
use crate::maths::losses::{td_target, with_saturation};
use crate::model::{
    Architecture, Constraint, Deterministic, DeterministicShape, ExplorationMode, Interface, Model,
};
use crate::state::{State, Visitor};

/// The settings of primal-dual DDPG.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PDDDPG")]
#[non_exhaustive]
pub struct PdDdpg {
    /// The constraint: the largest allowed discounted cost from a state onwards, averaged over the
    /// states in the replay buffer. It does not limit an episode's total cost.
    #[schemars(range(min = -1e30, max = 1e30))]
    pub cost_limit: f64,
    /// The learning rate of the Lagrange multiplier, which follows the excess of cost over the
    /// limit.
    #[schemars(range(min = 0, max = 1))]
    pub multiplier_learning_rate: f64,
    /// The proportional gain of the Lagrange multiplier: what each unit of cost over the limit adds
    /// to it at once. It damps oscillation around the limit (Stooke et al., 2020).
    #[schemars(range(min = 0, max = 1e12))]
    pub multiplier_damping: f64,
    /// Learn from costs divided by their usual peak. `cost_limit` stays in the environment's units.
    /// Auto is `normalize_reward`.
    #[schemars(extend("null" = "auto", "fixed" = "by the weights"))]
    pub normalize_cost: Option<bool>,
    /// The cost critic's learning rate. Auto is that of the other critics.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub cost_critic_learning_rate: Option<f64>,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The weight of a penalty on the squares of the actor's outputs before tanh or softmax. It
    /// keeps them from saturating.
    #[schemars(range(min = 0))]
    pub saturation_penalty: f64,
    /// How it explores.
    #[serde(flatten)]
    pub noise: ActionNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for PdDdpg {
    fn default() -> Self {
        let Ddpg { tau, saturation_penalty, noise, off_policy, run } = Ddpg::default();
        Self {
            cost_limit: 1.0,
            multiplier_learning_rate: 5e-4,
            multiplier_damping: 0.0,
            normalize_cost: None,
            cost_critic_learning_rate: None,
            tau,
            saturation_penalty,
            noise,
            off_policy,
            run,
        }
    }
}

pub struct Learner {
    primal: deterministic::Learner,
    cost_critic: CriticLearner,
    constraint: Constraint,
}

impl PdDdpg {
    fn shape(&self) -> DeterministicShape {
        DeterministicShape { has_cost: true, ..self.noise.shape(self.off_policy.shape(1)) }
    }
}

impl Algorithm for PdDdpg {
    const NAME: &str = "pd-ddpg";
    const ABOUT: &str = "Primal-dual DDPG: the most reward, with a cost kept within a limit";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "deterministic", "pd-ddpg");
    const NEEDS_COST: bool = true;
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        let normalizes_cost = self.normalize_cost.unwrap_or(self.run.normalize_reward);
        Needs { normalizes_cost, ..self.noise.needs() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Deterministic(self.shape())))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (model, encoder) =
            (Deterministic::new(&self.shape(), interface, rng), interface.encoder());
        let primal = deterministic::Learner::new(&model, encoder, &self.off_policy.optimization);
        let constraint = model.constraint.clone().expect("asked for");
        let cost_critic =
            CriticLearner::new(&constraint.critic, encoder, &self.off_policy.optimization);
        (model, Learner { primal, cost_critic, constraint })
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let Learner { primal, cost_critic, constraint } = learner;
        let scaling = experience.options.costs;
        let limit = ((self.cost_limit - scaling.offset) * scaling.factor).clamp(-1e12, 1e12) as f32;
        let (batch, tape) =
            (experience.sample(self.off_policy.replay.batch_size, rng), tape.cleared());
        let sample @ Sample { next_features, .. } = Sample::of(batch, primal, tape);
        let rates = self.off_policy.rates(&clock);

        let [next_action, _] =
            primal.target_actor.action(Mode::Inference, next_features, batch.next_mask(), rng);
        let inputs = sample.inputs(next_action);
        let next_q = primal.critic.target.next_outputs(inputs, rng).min();
        let y = td_target(sample.reward, sample.discount, next_q);
        let error = primal.update_critics(sample, inputs, y, rates, rng, log)?;

        let next_cost = cost_critic.target.next_outputs(inputs, rng).first;
        let y = td_target(batch.scaled_cost(scaling, tape), sample.discount, next_cost);
        // The first critic's step has moved the encoder, which this one trains too.
        let features = batch.features(tape);
        let c = cost_critic
            .online
            .training_outputs(Sample { features, ..sample }.inputs(next_action), rng);
        let own_rates = self.off_policy.rates_from([None, self.cost_critic_learning_rate], &clock);
        let fitting = Fitting { batch, rates: own_rates, weight: None };
        cost_critic.fit_as("train/cost_critic_", c, y, &fitting, log)?;

        let [action, outputs] = primal.actor.action(Mode::Training, features, batch.mask(), rng);
        let cost = cost_critic.online.first_q(features, action);
        let mean_cost = cost.mean().item();
        let lambda = (constraint.multiplier()
            + self.multiplier_damping as f32 * (mean_cost - limit))
            .max(0.0);
        let q = primal.critic.online.first_q(features, action) - lambda * cost;
        let loss = batch.with_imitation(-q.mean(), action, q);
        let loss = with_saturation(loss, outputs, self.saturation_penalty);
        rates.update_actor(&mut primal.actor_optimizer, loss, log)?;
        primal.update_targets(self.tau);
        cost_critic.update_targets(self.tau as f32);

        let rate = self.off_policy.optimization.rate(Some(self.multiplier_learning_rate), &clock);
        log.add("train/multiplier", constraint.update_multiplier(rate * (mean_cost - limit)));
        log.add("train/discounted_cost", scaling.restore(mean_cost.into()));
        experience.reprioritize(error);
        Ok(())
    }

    fn exploration_mode(&self, _: &Clock) -> ExplorationMode {
        ExplorationMode::Noise(self.noise.noise())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.primal.update_targets(1.0);
        learner.cost_critic.update_targets(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        [self.noise.unused(action), self.off_policy.unused(false)].concat()
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.primal.visit(visitor);
        visitor.part("cost_critic", &mut self.cost_critic);
    }
}
