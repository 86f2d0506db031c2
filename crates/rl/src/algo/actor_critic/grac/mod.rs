//! Self-guided and self-regularised actor-critic (Shao et al., 2020, arXiv:2009.08973).
//!
//! There is no target network. The critics take several steps on each batch, on
//! TD = sum_j mean (Q_j(s, a) - y)^2 and REG = sum_j mean (Q_j(s', a*) - y'_j)^2,
//! the second of which holds the next values at the anchors y'_j that the target was made from.
//! L_pi = -mean(Q_1(s, a~) + (coef / D) gain ln pi(a+ | s)), where a search finds a+ from the
//! actor's sample a~, and gain is what it adds to Q_1.

mod bounds;
mod config;

use kestrel_env::{ActionLayout, Layout, Rng, Step};
use kestrel_nn::{Mode, NonFinite, Optimizer, Var};

use self::bounds::{Bounds, Extremes};
pub use self::config::{Grac, GracVariant};
use super::critic::describe;
use super::settings::Rates;
use crate::algo::{Actions, Algorithm, Clock, Data, Log, Needs, Unused, Update, presets};
use crate::data::Batch;
use crate::maths::losses::with_saturation;
use crate::model::{Architecture, ExplorationMode, GracNetworks, Inputs, Interface, Model, Values};
use crate::state::{State, Visitor};

pub struct Learner {
    model: GracNetworks,
    actor_optimizer: Optimizer,
    critic_optimizer: Optimizer,
    extremes: Extremes,
}

/// What stands still while the critics take their steps on a batch.
struct CriticTargets<'t> {
    /// a and a*
    actions: [Var<'t>; 2],
    /// Those of the critics' first step.
    inputs: Inputs<'t>,
    y: Var<'t>,
    anchors: Values<'t>,
    /// The root of REG must be below this for the steps to stop.
    tolerance: f32,
}

impl Algorithm for Grac {
    const NAME: &str = "grac";
    const ABOUT: &str = "Actor-critic without target networks, whose actions a search improves";
    const ACTIONS: Actions = Actions::Continuous;
    const PRESETS: &[&str] = presets!("grac");
    type Learner = Learner;

    fn data(&self) -> Data<'_> {
        Data::Replay(&self.off_policy.replay)
    }

    fn needs(&self) -> Needs {
        // Running statistics would follow the one batch that it takes many steps on.
        Needs { takes_batch_norm: false, ..self.action_noise.needs() }
    }

    fn architecture(&self, _: &Layout) -> Result<Option<Architecture>, String> {
        Ok(Some(Architecture::Grac { networks: self.shape() }))
    }

    fn build(&self, interface: &Interface, rng: &mut Rng) -> (impl Model, Learner) {
        let (settings, model) =
            (&self.off_policy, GracNetworks::new(&self.shape(), interface, rng));
        let actor_optimizer = settings.optimization.optimizer([model.actor.block()]);
        let critic_optimizer = settings
            .optimization
            .optimizer(model.critics.blocks().chain(interface.encoder().blocks()));
        (
            model.clone(),
            Learner { model, actor_optimizer, critic_optimizer, extremes: Extremes::default() },
        )
    }

    fn update(&self, learner: &mut Learner, update: Update) -> Result<(), NonFinite> {
        let Update { mut experience, tape, rng, log, clock, .. } = update;
        let bounds = match self.variant {
            GracVariant::Paper => Bounds::NONE,
            _ => learner.extremes.bounds(self, experience.options.rewards),
        };
        let (batch, tape) =
            (experience.sample(self.off_policy.replay.batch_size, rng), tape.cleared());
        let features = batch.features(tape);

        let frozen =
            self.critic_targets(&learner.model, batch, features, bounds, (&clock, rng, log));
        let q = learner.model.critics.training_outputs(frozen.inputs, rng);
        let error = q.map(|q| (q - frozen.y).abs()).mean();
        if log.is_detailed() {
            describe(q, error, log);
            log.spread("train/target_", frozen.y);
            log.add("train/q_bound_low", bounds.low);
            log.add("train/q_bound_high", bounds.high);
        }
        let first_loss = self.fit_critics(learner, batch, q, &frozen, (&clock, rng, log))?;

        let (model, radius) = (&learner.model, self.radius(&clock));
        let (cap, slowing, limits) = match self.variant {
            GracVariant::SingleCritic => (bounds.margin(), 1.0, bounds),
            _ => (20.0 * self.reach(&clock), 1.0 + first_loss, Bounds::NONE),
        };
        let pi = model.policy(Mode::Training, features);
        let sample = pi.sample(rng);
        let found = model.improve(features, sample, radius, rng);
        let [of_sample, of_found] =
            [sample, found].map(|action| limits.apply(model.critics.first_q(features, action)));
        let gain = (of_found - of_sample).clamp(0.0, cap).detach();
        let weight = self.search_coef as f32 / sample.shape()[1] as f32;
        let loss = -(of_sample + weight * gain * pi.log_prob(found)).mean();
        let loss = with_saturation(loss, pi.unsquashed, self.saturation_penalty);
        let rates = self.off_policy.rates(&clock);
        let rates = Rates { actor: rates.actor / slowing, ..rates };
        rates.update_actor(&mut learner.actor_optimizer, loss, log)?;
        log.add("train/search_gain", gain.mean().item());
        log.add("train/search_radius", radius);
        experience.reprioritize(error);
        Ok(())
    }

    fn exploration_mode(&self, clock: &Clock) -> ExplorationMode {
        let share = (1.0 - 10.0 * self.progress(clock)).max(0.05);
        match self.variant {
            GracVariant::SingleCritic => ExplorationMode::Sampling,
            _ => ExplorationMode::Search { share, radius: self.radius(clock) },
        }
    }

    fn observe(learner: &mut Learner, step: &Step, rewards: &[f64], first_env: usize) {
        learner.extremes.count(step, rewards, first_env);
    }

    fn weights_replaced(learner: &mut Learner) {
        learner.extremes.mark_pretrained();
    }

    fn unused(&self, _: &ActionLayout) -> Unused {
        self.unused_keys()
    }

    fn check(&self, _: &ActionLayout) -> Result<(), String> {
        match self.reward_min.zip(self.reward_max) {
            Some((min, max)) if min > max => {
                Err(format!("reward_min is {min}, which is above reward_max, {max}; swap them"))
            }
            None if self.off_policy.replay.her && self.variant != GracVariant::Paper => Err(
                "grac bounds values by the rewards that it has seen, and her brings others; give reward_min and \
                 reward_max"
                    .into(),
            ),
            _ => Ok(()),
        }
    }
}

impl Grac {
    fn critic_targets<'t>(
        &self,
        model: &GracNetworks,
        batch: Batch,
        features: Var<'t>,
        bounds: Bounds,
        (clock, rng, log): (&Clock, &mut Rng, &mut Log),
    ) -> CriticTargets<'t> {
        let tape = features.tape();
        let (action, next_features) = (batch.action(tape), batch.next_features(tape));
        let inputs = |next_action| Inputs::of([features, action], [next_features, next_action]);
        let boxed_q = |next_action, rng: &mut Rng| {
            model.critics.next_outputs(inputs(next_action), rng).map(|q| bounds.apply(q).detach())
        };
        let (next_action, anchors) = if self.variant == GracVariant::SingleCritic {
            // The minimum over two actions stands in for the minimum over two critics.
            let pi = model.policy(Mode::Inference, next_features);
            let (of_mean, of_sample) =
                (boxed_q(pi.mean, rng).first, boxed_q(pi.sample(rng), rng).first);
            let value = bounds.apply((of_mean - bounds.margin()).max(of_sample.min(of_mean)));
            log.add("train/pessimism", (of_mean - value).mean().item());
            (pi.mean.detach(), Values::of([value]))
        } else {
            let picked = model.pick(next_features, self.radius(clock), rng).detach();
            (picked, boxed_q(picked, rng))
        };

        let (reward, discount, value) = (batch.reward(tape), batch.discount(tape), anchors.min());
        let y = bounds.target(reward, discount, value, log);
        let size = |x: Var| x.abs().mean().item();
        let tolerance = match self.variant {
            GracVariant::Bounded => bounds.best_reward.min((0.01 * size(value)).max(size(reward))),
            _ => f32::INFINITY,
        };
        CriticTargets {
            actions: [action, next_action],
            inputs: inputs(next_action),
            y,
            anchors,
            tolerance,
        }
    }

    /// Steps the critics until their loss has fallen far enough. Returns L0, the TD of their
    /// present values `q`. Each loss in a test is the one before the step that is taken on it.
    fn fit_critics<'t>(
        &self,
        Learner { model, critic_optimizer, .. }: &mut Learner,
        batch: Batch,
        q: Values<'t>,
        &CriticTargets { actions, y, anchors, tolerance, .. }: &CriticTargets<'t>,
        (clock, rng, log): (&Clock, &mut Rng, &mut Log),
    ) -> Result<f32, NonFinite> {
        let Rates { critic: rate, max_grad_norm: clip, .. } = self.off_policy.rates(clock);
        let squared = |errors: Values<'t>| batch.weighted_mean(errors.map(Var::square).sum());
        let first = critic_optimizer
            .minimize(squared(q.map(|q| q - y)), rate, clip)
            .map_err(NonFinite::of("critic's "))?;

        let (is_paper, mut omega) = (self.variant == GracVariant::Paper, None);
        let mut step = || {
            y.tape().scope(|| {
                // Each step moves the encoder too.
                let (features, next_features) =
                    (batch.features(y.tape()), batch.next_features(y.tape()));
                let inputs = Inputs::of([features, actions[0]], [next_features, actions[1]]);
                let td = squared(model.critics.training_outputs(inputs, rng).map(|q| q - y));
                let reg = squared(model.critics.next_outputs(inputs, rng) - anchors);
                let balance = || (td.item().sqrt() + 1.0) / (reg.item().sqrt() + 1.0);
                let omega = *omega.get_or_insert_with(|| if is_paper { 1.0 } else { balance() });
                critic_optimizer
                    .minimize(td + omega * reg, rate, clip)
                    .map_err(NonFinite::of("critic's "))
                    .map(|_| [td.item(), reg.item()])
            })
        };
        let [mut td, mut reg] = step()?;
        let goal = self.stop_ratio(clock) * if is_paper { td + reg } else { td.min(first.loss) };
        let (mut steps, mut has_converged) = (2, false);
        while !has_converged && steps < 2 + self.extra_steps() {
            ([td, reg], steps) = (step()?, steps + 1);
            has_converged =
                if is_paper { td + reg < goal } else { td < goal && reg.sqrt() < tolerance };
        }

        log.stepped("train/critic_", first);
        log.add("train/critic_learning_rate", rate);
        log.add("train/critic_steps", steps);
        log.add("train/critic_converged", has_converged);
        log.add("train/td_loss", td);
        log.add("train/reg_loss", reg);
        log.add("train/reg_weight", omega.unwrap_or(1.0));
        Ok(first.loss)
    }
}

impl State for Learner {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("actor_optimizer", &mut self.actor_optimizer);
        visitor.part("critic_optimizer", &mut self.critic_optimizer);
        visitor.value("extremes", &mut self.extremes);
    }
}
