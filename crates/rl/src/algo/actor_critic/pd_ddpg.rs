//! Primal-dual DDPG (Liang et al., 2018, arXiv:1802.06480), which keeps a cost within a limit.
//!
//! A second critic C learns the discounted cost as Q does the reward.
//! L_mu = -mean(Q(s, mu(s)) - lambda C(s, mu(s)))
//! lambda <- max(0, lambda + rate (mean C(s, mu(s)) - limit))

use kestrel_env::{ActionLayout, Rng};
use kestrel_nn::NonFinite;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Ddpg;
use super::critic::{CriticLearner, Fitting};
use super::ddpg::{self, Sample};
use crate::algo::variant::extends;
use crate::algo::{Actions, Algorithm, Clock, Data, Unused, Update, presets};
use crate::maths::losses::td_target;
use crate::model::{Constraint, DeterministicShape, Interface, Manner, Model};
use crate::state::{State, Visitor};

/// The settings of primal-dual DDPG, which include [`Ddpg`]'s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "PDDDPG")]
pub struct PdDdpg {
    /// The most that the discounted cost from a state on may be, averaged over the states in
    /// replay. It is no limit on an episode's sum.
    #[schemars(range(min = -1e30, max = 1e30))]
    pub cost_limit: f64,
    /// How fast the price of cost follows its excess over the limit.
    #[schemars(range(min = 0, max = 1))]
    pub multiplier_learning_rate: f64,
    /// What each unit of the present excess adds to that price at once. It stills the swings of cost
    /// around the limit (Stooke et al., 2020).
    #[schemars(range(min = 0, max = 1e12))]
    pub multiplier_damping: f64,
    /// Learn from costs divided by the size that they usually reach. The limit stays in their own units.
    /// Auto is `normalize_reward`.
    #[schemars(extend("null" = "auto", "fixed" = "by the weights"))]
    pub normalize_cost: Option<bool>,
    #[serde(flatten)]
    base: Ddpg,
}

extends!(PdDdpg, Ddpg);

impl Default for PdDdpg {
    fn default() -> Self {
        Self {
            cost_limit: 1.0,
            multiplier_learning_rate: 5e-4,
            multiplier_damping: 0.0,
            normalize_cost: None,
            base: Ddpg::default(),
        }
    }
}

pub struct Learner {
    primal: ddpg::Learner,
    cost_critic: CriticLearner,
    constraint: Constraint,
}

impl Algorithm for PdDdpg {
    const NAME: &str = "pd-ddpg";
    const ABOUT: &str = "Primal-dual DDPG: the most reward, with a cost kept within a limit";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "deterministic", "pd-ddpg");
    const NEEDS_COST: bool = true;
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        self.base.data()
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let shape = DeterministicShape { has_cost: true, ..self.shape() };
        let (model, primal) = self.build_as(&shape, interface, rng);
        let constraint = model.constraint.clone().expect("asked for");
        let cost_critic =
            CriticLearner::new(&constraint.critic, interface.encoder(), &self.off_policy);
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

        let [next_action, _] = primal.target_actor.action(next_features, batch.next_mask(), rng);
        let error = self.fit_critic(primal, sample, next_action, &clock, log)?;
        let next_cost = cost_critic.target.first_q(next_features, next_action);
        let y = td_target(batch.scaled_cost(scaling, tape), sample.discount, next_cost);
        // The first critic's step has moved the encoder, which this one trains too.
        let features = batch.features(tape);
        let c = cost_critic.online.q(features, sample.action);
        let fitting = Fitting { settings: &self.off_policy, batch, clock: &clock, weight: None };
        cost_critic.fit_as("train/cost_critic_", c, y, &fitting, log)?;

        let mut mean_cost = 0.0;
        let loss = self.actor_loss(primal, batch, features, rng, |action| {
            let cost = cost_critic.online.first_q(features, action);
            mean_cost = cost.mean().item();
            let damping = self.multiplier_damping as f32 * (mean_cost - limit);
            primal.critic.online.first_q(features, action)
                - (constraint.multiplier() + damping).max(0.0) * cost
        });
        self.step_actor(primal, loss, &clock, log)?;
        primal.move_targets(self.tau as f32);
        cost_critic.move_target(self.tau as f32);

        let rate = self.off_policy.optimization.rate(Some(self.multiplier_learning_rate), &clock);
        log.add("train/multiplier", constraint.raise(rate * (mean_cost - limit)));
        log.add("train/discounted_cost", scaling.restore(mean_cost.into()));
        experience.reprioritize(error);
        Ok(())
    }

    fn manner(&self, clock: &Clock) -> Manner {
        self.base.manner(clock)
    }

    fn weights_replaced(learner: &mut Learner) {
        Ddpg::weights_replaced(&mut learner.primal);
        learner.cost_critic.move_target(1.0);
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        self.base.unused(action)
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.primal.visit(visitor);
        visitor.part("cost_critic", &mut self.cost_critic);
    }
}
