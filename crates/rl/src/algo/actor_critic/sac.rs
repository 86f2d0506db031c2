//! Soft actor-critic (Haarnoja et al., 2018, arXiv:1812.05905).
//!
//! y = r + discount (min_j Q_target_j(s', a') - alpha ln pi(a' | s')), with a' ~ pi(. | s')
//! L_Q = sum_j mean (y - Q_j(s, a))^2 / 2
//! L_pi = mean(alpha ln pi(a~ | s) - min_j Q_j(s, a~)), with a~ ~ pi(. | s) reparameterised
//! L_alpha = alpha (mean -ln pi(a~ | s) - target entropy)

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{NonFinite, Optimizer, Stack, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::algo::{
    Actions, Algorithm, Data, Optimization, Replay, Run, Temperature, Unused, Update, presets,
    unused_if,
};
use crate::maths::losses::td_target;
use crate::model::{Activation, Model, Network, SoftActorCritic};
use crate::state::{State, Visitor};

/// The settings of SAC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "SAC")]
#[non_exhaustive]
pub struct Sac {
    /// How entropy is weighed against reward.
    #[serde(flatten)]
    pub temperature: Temperature,
    /// The entropy that a learned temperature aims for, where the actions' bounds are -1 and 1.
    /// Auto is minus the number of actions.
    #[schemars(extend("null" = "auto"))]
    pub target_entropy: Option<f64>,
    /// How far each move takes the target critics.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The updates between moves of the target critics.
    #[schemars(range(min = 1))]
    pub target_update_interval: u64,
    /// The actor's step size. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub actor_learning_rate: Option<f64>,
    /// The critics' step size. Auto is `learning_rate`.
    #[schemars(range(min = 0, max = 1), extend("null" = "auto"))]
    pub critic_learning_rate: Option<f64>,
    /// What is learned from, and when.
    #[serde(flatten)]
    pub replay: Replay,
    /// The actor's and each critic's.
    #[serde(flatten)]
    pub network: Network,
    /// The actor, the critics and the temperature have an optimiser each.
    #[serde(flatten)]
    pub optimization: Optimization,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

/// The paper's settings, with narrower networks, and a temperature that starts near the size of a
/// normalised reward.
impl Default for Sac {
    fn default() -> Self {
        Self {
            temperature: Temperature::default(),
            target_entropy: None,
            tau: 0.005,
            target_update_interval: 1,
            actor_learning_rate: None,
            critic_learning_rate: None,
            replay: Replay::default(),
            network: Network::new(&[128, 128], Activation::Relu),
            optimization: Optimization { learning_rate: 5e-4, ..Optimization::default() },
            run: Run::default(),
        }
    }
}

pub struct Learner {
    model: SoftActorCritic,
    targets: [Stack; 2],
    actor_optimizer: Optimizer,
    critic_optimizer: Optimizer,
    ent_coef_optimizer: Optimizer,
}

impl Algorithm for Sac {
    const NAME: &str = "sac";
    const ABOUT: &str = "Soft actor-critic: continuous control from few steps";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("sac");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.replay)
    }

    fn build(&self, layout: &Layout, rng: &mut Rng) -> (impl Model, Learner) {
        let model = SoftActorCritic::new(&self.network, layout, self.temperature.start(), rng);
        let learner = Learner {
            targets: model.critics.each_ref().map(Stack::duplicate),
            actor_optimizer: self.optimization.optimizer([model.actor.block()]),
            critic_optimizer: self.optimization.optimizer(model.critics.iter().map(Stack::block)),
            ent_coef_optimizer: self.optimization.optimizer([&model.log_ent_coef]),
            model: model.clone(),
        };
        (model, learner)
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let (model, tape, clip) = (&learner.model, tape.cleared(), self.optimization.clip());
        let batch = experience.sample(self.replay.batch_size, rng);
        let (features, next_features) = (batch.features(tape), batch.next_features(tape));
        let action = batch.action(tape);
        let [rows, actions] = action.shape();
        let mut noise =
            || tape.constant_with(rows, actions, |z| z.fill_with(|| rng.normal() as f32));
        let alpha = self.temperature.current(&model.log_ent_coef, tape, &clock);

        let (next_action, next_log_prob) = model.sample(next_features, noise());
        let next_value =
            min_q(&learner.targets, next_features, next_action) - alpha * next_log_prob;
        let y = td_target(batch.reward(tape), batch.discount(tape), next_value);
        let [q1, q2] = Stack::forward_each(&model.critics, features.concat(action));
        let critic_loss = 0.5 * batch.weighted_mean((y - q1).square() + (y - q2).square());
        let error = 0.5 * ((y - q1).abs() + (y - q2).abs());
        let critic_rate = self.optimization.rate(self.critic_learning_rate, &clock);
        log.stepped(
            "train/critic_",
            learner.critic_optimizer.minimize(critic_loss, critic_rate, clip)?,
        );

        let (new_action, log_prob) = model.sample(features, noise());
        let actor_loss = (alpha * log_prob - min_q(&model.critics, features, new_action)).mean();
        let actor_rate = self.optimization.rate(self.actor_learning_rate, &clock);
        log.stepped(
            "train/actor_",
            learner.actor_optimizer.minimize(actor_loss, actor_rate, clip)?,
        );

        let entropy = -log_prob.mean().item();
        if self.temperature.is_learned() {
            let target_entropy = self.target_entropy.unwrap_or(-(actions as f64)) as f32;
            let loss = tape.parameter(&model.log_ent_coef).exp() * (entropy - target_entropy);
            let rate = self.optimization.rate(None, &clock);
            log.stepped("train/ent_coef_", learner.ent_coef_optimizer.minimize(loss, rate, clip)?);
        }

        experience.reprioritize(error);
        if (clock.updates + 1).is_multiple_of(self.target_update_interval) {
            learner.move_targets(self.tau as f32);
        }
        if log.is_detailed() {
            log.add("train/ent_coef", alpha);
            log.add("train/entropy", entropy);
            log.add("train/actor_learning_rate", actor_rate);
            log.add("train/critic_learning_rate", critic_rate);
            log.add("train/td_error", error.mean().item());
            log.spread("train/q_", q1.min(q2));
        }
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.move_targets(1.0);
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        let has_own_rates = self.actor_learning_rate.and(self.critic_learning_rate).is_some();
        let is_idle = has_own_rates && !self.temperature.is_learned();
        let rate = unused_if(
            is_idle,
            &["learning_rate"],
            "the actor and the critics have rates of their own",
        );
        [self.temperature.unused("target_entropy"), rate].concat()
    }
}

fn min_q<'t>(critics: &[Stack; 2], features: Var<'t>, action: Var<'t>) -> Var<'t> {
    let [q1, q2] = Stack::forward_each(critics, features.concat(action));
    q1.min(q2)
}

impl Learner {
    fn move_targets(&self, tau: f32) {
        for (target, critic) in self.targets.iter().zip(&self.model.critics) {
            target.block().move_toward(critic.block(), tau);
        }
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("targets", &mut self.targets);
        visitor.part("actor_optimizer", &mut self.actor_optimizer);
        visitor.part("critic_optimizer", &mut self.critic_optimizer);
        visitor.part("ent_coef_optimizer", &mut self.ent_coef_optimizer);
    }
}
