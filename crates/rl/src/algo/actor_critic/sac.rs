//! Soft actor-critic (Haarnoja et al., 2018, arXiv:1812.05905; for a discrete action also
//! Christodoulou, 2019, arXiv:1910.07207).
//!
//! V(s) = E(min_j Q_j(s, a) - alpha ln pi(a | s)), over a ~ pi(. | s)
//! y = r + discount V_target(s'), L_Q = sum_j mean (y - Q_j(s, a))^2 / 2, and L_pi = -mean V(s)
//! L_alpha = alpha (mean E -ln pi(a | s) - target entropy)
//!
//! With a value for each discrete action, mean_j may replace min_j (Zhou et al., 2022,
//! arXiv:2209.10081).

use kestrel_env::{ActionLayout, Layout, Rng};
use kestrel_nn::{Mode, NonFinite, Optimizer, Var};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic::{CriticLearner, Fitting};
use super::soft::check_target_entropy;
use super::{OffPolicy, SampleNoise};
use crate::algo::{
    Actions, Algorithm, Clock, Data, Needs, Run, Temperature, Unused, Update, presets, unused_if,
};
use crate::maths::losses::td_target;
use crate::model::{
    Architecture, DiscreteForm, EncoderNetwork, Head, Inputs, Interface, Model, SoftActorCritic,
    Values, entropy, max_entropy,
};
use crate::state::{State, Visitor};

/// The settings of SAC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "SAC")]
#[non_exhaustive]
pub struct Sac {
    /// How entropy is weighed against reward.
    #[serde(flatten)]
    pub temperature: Temperature,
    /// The target entropy of a learned entropy coefficient, where the actions' bounds are -1 and 1.
    /// Auto is minus the number of actions, or for a discrete action follows
    /// `target_entropy_ratio`.
    #[schemars(extend("null" = "auto"))]
    pub target_entropy: Option<f64>,
    /// The target entropy of a learned entropy coefficient, as a fraction of a uniform
    /// distribution's.
    #[schemars(range(min = 0, max = 1))]
    pub target_entropy_ratio: f64,
    /// For a discrete action: whether the critics output a value for each action, or take a
    /// Gumbel-softmax sample as input.
    #[schemars(extend("fixed" = "by the weights"))]
    pub discrete_form: DiscreteForm,
    /// Whether the exact discrete form takes the mean of the critics instead of their minimum,
    /// which underestimates rarely tried actions.
    pub average_critics: bool,
    /// The Polyak coefficient of each target update.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// The gradient steps between updates of the target critics.
    #[schemars(range(min = 1))]
    pub target_update_interval: u64,
    /// The noise in its sampled actions: independent Gaussian, or temporally correlated pink noise.
    #[schemars(extend("fixed" = true))]
    pub action_noise: SampleNoise,
    /// Its replay, networks and optimizers.
    #[serde(flatten)]
    pub off_policy: OffPolicy,
    /// What every algorithm has.
    #[serde(flatten)]
    pub run: Run,
}

impl Default for Sac {
    fn default() -> Self {
        let (temperature, off_policy, run) = Default::default();
        Self {
            target_entropy: None,
            target_entropy_ratio: 0.5,
            discrete_form: DiscreteForm::Exact,
            average_critics: true,
            tau: 0.005,
            target_update_interval: 1,
            action_noise: SampleNoise::Gaussian,
            temperature,
            off_policy,
            run,
        }
    }
}

pub struct Learner {
    model: SoftActorCritic,
    critic: CriticLearner,
    actor_optimizer: Optimizer,
    ent_coef_optimizer: Optimizer,
}

impl Algorithm for Sac {
    const NAME: &str = "sac";
    const ABOUT: &str = "Soft actor-critic: continuous control from few steps";
    const ACTIONS: Actions = Actions::DiscreteOrContinuous;
    const PRESETS: &[&str] = presets!("off-policy", "pixels", "sac");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        self.action_noise.needs()
    }

    fn architecture(&self, layout: &Layout) -> Result<Option<Architecture>, String> {
        let is_discrete = layout.action().quantities() == 0;
        let form = if is_discrete { self.discrete_form } else { DiscreteForm::Exact };
        Ok(Some(Architecture::SoftActorCritic {
            networks: self.off_policy.shape(2),
            form,
            head: Head::Values,
            embeddings: None,
        }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (settings, alpha) = (&self.off_policy, self.temperature.start());
        let model = SoftActorCritic::shaped(
            (&settings.shape(2), &Head::Values, None),
            self.discrete_form,
            interface,
            alpha,
            rng,
        );
        let learner = Learner {
            critic: CriticLearner::new(&model.critics, interface.encoder(), &settings.optimization),
            actor_optimizer: settings.optimization.optimizer(
                [model.actor.block()].into_iter().chain(interface.encoder().actor_blocks()),
            ),
            ent_coef_optimizer: settings.optimization.optimizer([&model.log_ent_coef]),
            model: model.clone(),
        };
        (model, learner)
    }

    fn update(&self, learner: &mut Learner, mut update: Update) -> Result<(), NonFinite> {
        self.learn(learner, &mut update)?;
        self.update_targets(learner, &update.clock);
        Ok(())
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.critic.update_targets(1.0);
    }

    fn check(&self, action: &ActionLayout) -> Result<(), String> {
        check_target_entropy(self.target_entropy, action)
    }

    fn unused(&self, action: &ActionLayout) -> Unused {
        let discrete = ["discrete_form", "average_critics", "target_entropy_ratio"];
        let is_gumbel = self.discrete_form == DiscreteForm::Gumbel;
        [
            self.temperature.unused(&["target_entropy", "target_entropy_ratio"]),
            unused_if(action.quantities() > 0, &discrete, "the actions are continuous"),
            unused_if(
                action.quantities() == 0,
                &["action_noise"],
                "a discrete action is drawn from the actor",
            ),
            unused_if(is_gumbel, &["average_critics"], "discrete_form is gumbel"),
            unused_if(
                self.target_entropy.is_some(),
                &["target_entropy_ratio"],
                "target_entropy is set",
            ),
            self.off_policy.unused(self.temperature.is_learned()),
            unused_if(
                self.off_policy.n_critics == Some(1),
                &["average_critics"],
                "there is one critic",
            ),
        ]
        .concat()
    }
}

/// The steps of the update, which CURL takes too.
impl Sac {
    /// Steps the critics, the actor and the temperature.
    pub(super) fn learn(
        &self,
        learner: &mut Learner,
        update: &mut Update,
    ) -> Result<(), NonFinite> {
        let Update { experience, tape, rng, log, clock, .. } = update;
        let Learner { model, critic, actor_optimizer, ent_coef_optimizer } = learner;
        let (settings, rates) = (&self.off_policy, self.off_policy.rates(clock));
        let (batch, tape) = (experience.sample(settings.replay.batch_size, rng), tape.cleared());
        let features = batch.features(tape);
        let [next_features, next_target_features] =
            batch.both_next_features(&critic.target_encoder, tape);
        let alpha = self.temperature.current(&model.log_ent_coef, tape, clock);
        let (action, is_exact) =
            (batch.critic_action(tape), model.form == Some(DiscreteForm::Exact));

        let next = Draw::new(model, Mode::Inference, next_features, batch.next_mask(), rng);
        let now = if is_exact { features } else { features.concat(action) };
        let inputs = Inputs { now, next: next.critic_input(next_target_features) };
        let [next_q, next_entropy] =
            self.expectation(next, critic.target.next_outputs(inputs, rng));
        let y = td_target(batch.reward(tape), batch.discount(tape), next_q + alpha * next_entropy);
        let q = critic.online.training_outputs(inputs, rng);
        let q = if is_exact { q.map(|q| (q * action).sum_cols()) } else { q };
        let error = critic.fit(q, y, &Fitting { batch, rates, weight: None }, log)?;

        let draw = Draw::new(model, Mode::Training, features, batch.mask(), rng);
        let [q, entropy] =
            self.expectation(draw, critic.online.outputs(draw.critic_input(features)));
        let loss = batch.with_imitation(-(q + alpha * entropy).mean(), draw.action(), q);
        rates.update_actor(actor_optimizer, loss, log)?;

        let entropy = entropy.mean().item();
        let target = self.target_entropy.map_or_else(
            || match model.form {
                Some(_) => {
                    self.target_entropy_ratio as f32
                        * max_entropy(action, batch.mask()).mean().item()
                }
                None => -(action.shape()[1] as f32),
            },
            |given| given as f32,
        );
        let learned = (&model.log_ent_coef, ent_coef_optimizer);
        self.temperature.learn(
            learned,
            entropy - target,
            &settings.optimization,
            tape,
            clock,
            log,
        )?;
        log.add("train/ent_coef", alpha);
        log.add("train/entropy", entropy);

        experience.reprioritize(error);
        Ok(())
    }

    /// The critics' expected value under pi, given their outputs `q`, and pi's entropy.
    fn expectation<'t>(&self, draw: Draw<'t>, q: Values<'t>) -> [Var<'t>; 2] {
        match draw {
            Draw::One { log_prob, .. } => [q.min(), -log_prob],
            Draw::All { log_pi } => {
                let q = if self.average_critics { q.mean() } else { q.min() };
                [(log_pi.exp() * q).sum_cols(), entropy(log_pi)]
            }
        }
    }

    /// Updates the targets, if that is due.
    pub(super) fn update_targets(&self, learner: &Learner, clock: &Clock) {
        if (clock.updates + 1).is_multiple_of(self.target_update_interval) {
            learner.critic.update_targets(self.tau as f32);
        }
    }
}

/// What an expectation under pi is taken over.
#[derive(Clone, Copy)]
enum Draw<'t> {
    One {
        action: Var<'t>,
        log_prob: Var<'t>,
    },
    /// Every discrete action, in the exact form.
    All {
        log_pi: Var<'t>,
    },
}

impl<'t> Draw<'t> {
    fn new(
        model: &SoftActorCritic,
        mode: Mode,
        features: Var<'t>,
        mask: &[bool],
        rng: &mut Rng,
    ) -> Self {
        if model.form == Some(DiscreteForm::Exact) {
            return Self::All { log_pi: model.log_probs_in(mode, features, mask) };
        }
        let (action, log_prob) = model.sample_in(mode, features, mask, rng);
        Self::One { action, log_prob }
    }

    /// As a critic would take it, or each action's probability.
    fn action(self) -> Var<'t> {
        match self {
            Self::One { action, .. } => action,
            Self::All { log_pi } => log_pi.exp(),
        }
    }

    fn critic_input(self, features: Var<'t>) -> Var<'t> {
        match self {
            Self::One { action, .. } => features.concat(action),
            Self::All { .. } => features,
        }
    }
}

impl Learner {
    pub(super) fn target_encoder(&self) -> &EncoderNetwork {
        &self.critic.target_encoder
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("critic", &mut self.critic);
        visitor.part("actor_optimizer", &mut self.actor_optimizer);
        visitor.part("ent_coef_optimizer", &mut self.ent_coef_optimizer);
    }
}
