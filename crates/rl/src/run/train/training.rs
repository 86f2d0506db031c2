//! A policy in training: steps go in, and the updates that they make due are taken.

use kestrel_env::{Layout, ObsNormalizer, Rng, Step};
use serde::{Deserialize, Serialize};

use super::actor_step::ActorStep;
use super::behavior::{Behavior, BehaviorState};
use super::buffer::Buffer;
use super::build::{Built, build};
use super::clone_warmup::{CloneWarmup, Progress};
use super::counters::Counters;
use super::policy_state::NoteKind;
use super::updater::{Updated, Updater};
use crate::algo::{Actors, Data, Log, OFFLINE_ALGORITHMS, Run, Trainer};
use crate::data::{GoalRule, Hindsight, Store};
use crate::run::algorithm::{async_actors, minibatch_change};
use crate::run::resources::{gpu, memory, precision};
use crate::run::warnings::Warnings;
use crate::settings::Settings;
use crate::state::{State, Visitor, walk};
use crate::{Error, Parameter, Policy, Result, error::invalid};

/// Settings that leave the weights as they are but for rounding, and so stay out of a policy's file.
const NOT_LEARNING: &[&str] = &[
    "steps",
    "threads",
    "device",
    "precision",
    "workers",
    "eval_every",
    "max_seconds",
    "checkpoint_every",
    "log_every",
    "log_info",
];

pub(crate) struct Training {
    pub(crate) settings: Settings,
    pub(crate) run: Run,
    pub(crate) policy: Policy,
    pub(crate) behavior: Behavior,
    pub(super) updater: Updater,
    buffer: Buffer,
    clone_warmup: CloneWarmup,
    pub(crate) counters: Counters,
    pub(crate) log: Log,
    pub(crate) warnings: Warnings,
    /// Whether the user has said how long the whole run is.
    pub(crate) has_total_steps: bool,
    /// Whether an update or an environment has given bad numbers, so that those before may have been bad too,
    /// and the last checkpoint is worth more than a new one.
    pub(crate) may_be_corrupt: bool,
    /// Whether actors have yet to be sent the weights as they stand.
    pub(crate) has_new_weights: bool,
    /// Whether an update in this process has shown what use the GPU and bf16 are.
    has_updated: bool,
    /// The thread for rounds that overlap a step, from the first of them on.
    pub(crate) overlap_pool: Option<kestrel_nn::ThreadPool>,
}

impl Training {
    /// `env` is the name of the environment, if it has one.
    pub(crate) fn new(settings: Settings, layout: Layout, env: Option<String>) -> Result<Self> {
        let run = settings.run()?;
        let Built { trainer, mut policy, curiosity, store } = build(&settings, &run, layout, env)?;
        let lag = trainer.needs().actors.and_then(|actors| actors.policy_lag);
        let mut training = Self {
            behavior: Behavior::new(&mut policy, lag, run.seed),
            updater: Updater::new(trainer, curiosity, run.seed),
            buffer: Buffer::new(store),
            clone_warmup: CloneWarmup::default(),
            counters: Counters::default(),
            log: Log::default(),
            warnings: Warnings::default(),
            has_total_steps: settings.is_chosen("steps"),
            may_be_corrupt: false,
            has_new_weights: false,
            has_updated: false,
            overlap_pool: None,
            settings,
            run,
            policy,
        };
        training.buffer.rebase(&training.policy);
        training.apply_settings();
        training.warnings.extend(gpu::software_warning(&training.policy));
        Ok(training)
    }

    #[inline]
    pub(crate) fn steps(&self) -> u64 {
        self.counters.clock.steps
    }

    /// The steps, and those that offline updates stand for.
    #[inline]
    pub(crate) fn time(&self) -> u64 {
        self.counters.clock.time()
    }

    #[inline]
    pub(crate) fn has_updates_due(&self) -> bool {
        self.counters.updates_due > 0
    }

    #[inline]
    pub(crate) fn trainer(&self) -> &dyn Trainer {
        &*self.updater.trainer
    }

    #[inline]
    pub(crate) fn store(&self) -> &Store {
        &self.buffer.store
    }

    /// The length of an unroll, and the actors, if they run beside the learner.
    #[inline]
    pub(crate) fn async_actors(&self) -> Option<(usize, Actors)> {
        let actors = async_actors(self.trainer())?;
        let Data::Rollout { n_steps, .. } = self.trainer().data() else { return None };
        Some((n_steps, actors))
    }

    #[inline]
    pub(crate) fn note_kind(&self) -> NoteKind {
        match self.store().note_size {
            0 => NoteKind::Nothing,
            _ if self.trainer().needs().actors.is_some() => NoteKind::LogProb,
            _ => NoteKind::State { with_before: !self.store().is_replay() },
        }
    }

    // Settings and weights from outside.

    /// Takes new settings, whose fixed ones the caller has found unchanged.
    pub(crate) fn configure(&mut self, settings: Settings) -> Result<()> {
        let (run, (trainer, shape)) = (settings.run()?, settings.trainer(&self.policy.layout)?);
        memory::check(&settings, &run, &*trainer, &self.policy.layout, &shape)?;
        self.updater.curiosity.iter_mut().for_each(|icm| icm.settings = run.curiosity.clone());
        settings.configure(&mut *self.updater.trainer)?;
        (self.settings, self.run) = (settings, run);
        self.apply_settings();
        Ok(())
    }

    /// Refuses to cut a rollout into other minibatches once its updates are counted out.
    pub(crate) fn check_minibatches(&self, before: &Settings, after: &Settings) -> Result<()> {
        if !self.has_updates_due() || self.store().is_replay() {
            return Ok(());
        }
        match minibatch_change(before, after)? {
            Some(key) => Err(invalid!(
                "{key} cannot change while a rollout's updates are under way; let them finish first"
            )),
            None => Ok(()),
        }
    }

    /// Sets weights from outside. A rollout that other weights collected is dropped.
    pub(crate) fn set_parameters(&mut self, parameters: &[Parameter]) -> Result<()> {
        self.policy.set_parameters(parameters)?;
        self.buffer.rebase(&self.policy);
        self.updater.trainer.weights_replaced();
        self.has_new_weights = true;
        self.behavior.lagged.iter_mut().for_each(|lagged| lagged.reset_to(&mut self.policy));
        if !self.store().is_replay() {
            self.clear_rollout();
        }
        Ok(())
    }

    /// Starts from trained weights, which act from the first step on, without a random warm-up.
    pub(crate) fn set_pretrained(&mut self, parameters: &[Parameter]) -> Result<()> {
        self.set_parameters(parameters)?;
        self.counters.is_pretrained = true;
        self.apply_settings();
        Ok(())
    }

    /// Whether it relabels goals, and has yet to be given the environment's rule for them.
    #[inline]
    pub(crate) fn lacks_goal_rule(&self) -> bool {
        self.policy.about.has_hindsight && self.updater.hindsight.is_none()
    }

    pub(crate) fn set_goal_rule(&mut self, rule: Option<Box<dyn GoalRule>>) {
        let new = |rule| Hindsight::new(&self.policy.layout, rule, self.run.reward_scale);
        self.updater.hindsight = rule.and_then(new);
    }

    fn apply_settings(&mut self) {
        let (clock, given) = (&mut self.counters.clock, self.run.schedule_steps);
        clock.plan(given.unwrap_or(self.run.steps), given.is_some());
        let mut stored = self.settings.values.clone();
        stored.insert("schedule_steps".into(), clock.schedule_steps.into());
        stored.retain(|key, _| !NOT_LEARNING.contains(&key.as_str()));
        self.policy.about.settings = stored;
        self.apply_schedules();
    }

    /// Sets how the policy explores at this point of the run.
    #[inline]
    fn apply_schedules(&mut self) {
        let (trainer, clock) = (&self.updater.trainer, &self.counters.clock);
        let is_warming_up = self.counters.is_warming_up(trainer.data());
        let epsilon = trainer.epsilon(clock).unwrap_or(0.0);
        self.policy.about.epsilon = if is_warming_up { 1.0 } else { epsilon };
        self.policy.about.exploration_mode = trainer.exploration_mode(clock);
        self.policy.about.steps = clock.steps;
    }

    // Steps.

    /// Says what is wrong with a step that has no cost, if the algorithm needs one.
    #[inline]
    pub(crate) fn check_cost(&self, step: &Step) -> std::result::Result<(), String> {
        if self.settings.needs_cost() && step.transitions().any(|row| step.cost[row].is_none()) {
            let name = self.settings.algorithm();
            return Err(format!(
                "{name} needs a cost for every step: one finite number, and 0.0 where there is none"
            ));
        }
        Ok(())
    }

    /// The same, for a step that an environment has given.
    #[inline]
    pub(crate) fn check_env_cost(&self, step: &Step) -> Result<()> {
        self.check_cost(step).map_err(|need| {
            let remedy = "give it as info[\"cost\"], or in Rust by Outcome::with_cost";
            Error::Contract(format!("at step {}: {need}; {remedy}", self.steps()))
        })
    }

    /// Takes in the step that followed [`Behavior::act`].
    #[inline]
    pub(crate) fn add_step(&mut self, step: &Step) {
        let (kind, Buffer { extras, store, .. }) = (self.note_kind(), &mut self.buffer);
        self.behavior.commit(step, &self.policy, kind, extras);
        extras.notes.resize(step.rows() * store.note_size, f32::NAN);
        if let Some(lagged) = &self.behavior.lagged {
            self.log.add("train/policy_lag", lagged.age() as f64);
        }
        self.buffer.prepare(step, 0, &mut self.policy, &self.run, None);
        self.push(step, 0);
        let transitions = step.transitions().count() as u64;
        self.count(transitions, u64::from(transitions > 0), true);
    }

    /// Takes in an actor's step, which it saw through a `normalizer` like this if that is not the
    /// learner's own. Unless it `may_update`, a rollout that is full goes on growing.
    pub(crate) fn add_actor_step(
        &mut self,
        ActorStep { step, first_env, notes, memories, version }: &ActorStep,
        normalizer: Option<&mut ObsNormalizer>,
        may_update: bool,
    ) {
        self.buffer.extras.notes.clone_from(notes);
        self.buffer.extras.memories.clone_from(memories);
        self.log.add("train/policy_lag", (self.counters.clock.updates - version) as f64);
        self.buffer.prepare(step, *first_env, &mut self.policy, &self.run, normalizer);
        self.push(step, *first_env);
        // It has only some of the environments, so `n_envs` transitions count as a vector step.
        let (transitions, n_envs) = (step.transitions().count() as u64, self.run.n_envs as u64);
        self.count(transitions, (self.steps() % n_envs + transitions) / n_envs, may_update);
    }

    /// Adds one logged transition to the normalisers.
    pub(crate) fn fit_logged(&mut self, step: &Step) {
        self.buffer.fit_logged(step, &mut self.policy, &self.run);
    }

    /// Stores one that the normalisers have seen.
    pub(crate) fn add_logged(&mut self, step: &Step, is_held_out: bool) {
        self.buffer.prepare_logged(step, &self.policy, &self.run);
        self.push(step, self.run.n_envs);
        self.buffer.store.mark_logged(is_held_out);
        self.counters.logged_transitions += 1;
        self.apply_schedules();
    }

    #[inline]
    fn push(&mut self, step: &Step, first_env: usize) {
        self.updater.trainer.observe(step, &self.buffer.extras.rewards, first_env);
        let before = self.store().len();
        self.buffer.push(step, first_env);
        let store = &self.buffer.store;
        if store.capacity() < Store::LIMIT && (before..store.len()).contains(&memory::SAMPLE) {
            self.log.warnings.extend(memory::outgrown(store));
        }
        self.policy.about.masked |= store.is_masked();
    }

    /// Counts some transitions, which complete one vector step or none, and the updates that are then due.
    fn count(&mut self, transitions: u64, vector_steps: u64, may_update: bool) {
        self.counters.count_steps(transitions, vector_steps);
        let stored = self.store().len();
        match self.updater.trainer.data() {
            Data::Replay(replay) if vector_steps > 0 && !self.counters.has_overlapped() => {
                if replay.overlap {
                    self.warnings
                        .add("overlap has no effect in your own loop or on Ray; leave it out");
                }
                self.counters.schedule_replay(replay);
            }
            Data::Rollout { n_steps, batch_size, n_epochs, .. }
                if may_update && stored >= n_steps * self.run.n_envs =>
            {
                self.counters.updates_due = (n_epochs * stored.div_ceil(batch_size)) as u64
            }
            _ => {}
        }
        self.apply_schedules();
    }

    // Updates.

    /// Counts a step of an algorithm that learns from a log alone, which makes one update due.
    pub(crate) fn add_offline_step(&mut self) {
        self.counters.count_steps(1, 1);
        self.counters.updates_due += 1;
    }

    /// With replay, makes a round of updates due on what is stored, unless one is already.
    pub(crate) fn schedule_offline_updates(&mut self) {
        let Data::Replay(replay) = self.updater.trainer.data() else { return };
        if self.counters.can_learn(replay) && self.steps() == 0 {
            self.warnings.add(format!(
                "on a log alone, {} exploits actions that were never tried, and may learn a policy that fails; let it \
                 take steps of its own too, or use {OFFLINE_ALGORITHMS}",
                self.settings.algorithm()
            ));
        }
        if !self.counters.can_learn(replay) {
            let needed = replay.learning_starts;
            self.warnings.add(format!(
                "update does nothing until there are over learning_starts ({needed}) transitions"
            ));
        } else if self.counters.updates_due == 0 {
            self.counters.schedule_offline(replay, self.run.n_envs);
        }
    }

    /// Takes one of the updates that are due.
    pub(crate) fn update(&mut self) -> Result<()> {
        self.policy.begin_training_passes(1);
        let result = self.gradient_step();
        self.policy.end_training_passes();
        if !std::mem::replace(&mut self.has_updated, true) {
            self.log.warnings.extend(gpu::idle_warning(&self.policy));
            self.log.warnings.extend(precision::idle_warning(&self.run, &self.policy));
        }
        self.check_gpu().and(result)
    }

    fn gradient_step(&mut self) -> Result<()> {
        let Self { updater, policy, buffer, counters, run, log, clone_warmup, .. } = self;
        let share = Progress::of(counters, run, updater.trainer.data()).map(Progress::share);
        share.inspect(|_| clone_warmup.remember(policy));
        let result = updater.update(policy, &mut buffer.store, counters, run, log);
        share.inspect(|&share| clone_warmup.damp(policy, share));
        self.may_be_corrupt = result.is_err();
        let step = counters.clock.steps;
        match result.map_err(|cause| Error::Diverged { step, cause: cause.to_string() })? {
            Updated::WithoutPriorities => {
                let name = self.settings.algorithm();
                return Err(invalid!(
                    "{name} gives replay no priorities; set prioritized to false"
                ));
            }
            Updated::StoppedEarly => self.clear_rollout(),
            Updated::Stepped => self.count_update(),
        }
        self.updater.hindsight.as_mut().and_then(|own| own.failure.take()).map_or(Ok(()), Err)
    }

    #[inline]
    fn count_update(&mut self) {
        self.counters.clock.updates += 1;
        self.counters.updates_due -= 1;
        self.has_new_weights = true;
        self.behavior.lagged.iter_mut().for_each(|lagged| lagged.push(&mut self.policy));
        if !self.store().is_replay() {
            self.counters.rollout_updates += 1;
            if !self.has_updates_due() {
                self.clear_rollout();
            }
        }
        self.apply_schedules();
    }

    fn clear_rollout(&mut self) {
        (self.counters.updates_due, self.counters.rollout_updates) = (0, 0);
        self.buffer.store.clear();
        self.updater.scratch.order.clear();
    }

    // Checkpoints.

    /// Reads everything back from the GPU, so that a failure comes before any file is replaced.
    pub(crate) fn fetch_from_gpu(&mut self) -> Result<()> {
        if self.policy.gpu.is_some() {
            walk(self, |_, _| {});
        }
        self.check_gpu()
    }

    #[inline]
    fn check_gpu(&mut self) -> Result<()> {
        gpu::check(&self.policy).inspect_err(|_| self.may_be_corrupt = true)
    }

    /// Whether what was read from a file can be learned from.
    pub(crate) fn is_valid(&self) -> bool {
        let (store, stored, is_due) = (self.store(), self.store().len(), self.has_updates_due());
        store.is_valid()
            && store.has_actions_of(self.policy.layout.action())
            && self.counters.is_valid()
            && self.updater.scratch.order.fits(stored)
            && (!is_due || stored > 0)
            && (self.counters.rollout_updates == 0
                || (is_due && !store.is_replay() && self.trainer().has_begun(stored)))
    }
}

/// The small values of its parts, which a checkpoint holds as one.
#[derive(Serialize, Deserialize)]
struct SavedValues {
    #[serde(flatten)]
    counters: Counters,
    #[serde(flatten)]
    behavior: BehaviorState,
    #[serde(rename = "learning")]
    update_rng: Rng,
}

impl State for Training {
    fn visit(&mut self, visitor: &mut Visitor) {
        let Self { policy, behavior, updater, buffer, counters, log, .. } = self;
        policy.visit(visitor);
        visitor.value("predict_rng", &mut policy.rng);
        let Policy { encoder, rewards, costs, .. } = policy;
        encoder.normalizer.iter().for_each(|own| buffer.origin.clone_from(&own.origin));
        rewards.iter_mut().for_each(|own| visitor.value("running_rewards", &mut own.running));
        costs.iter_mut().for_each(|own| visitor.value("running_costs", &mut own.running));

        let mut values = SavedValues {
            counters: *counters,
            behavior: behavior.state.clone(),
            update_rng: updater.rng.clone(),
        };
        visitor.value("books", &mut values);
        SavedValues { counters: *counters, behavior: behavior.state, update_rng: updater.rng } =
            values;

        visitor.value("log", log);
        visitor.part("learner", &mut *updater.trainer);
        behavior.lagged.iter_mut().for_each(|lagged| visitor.part("lagging", lagged));
        updater.curiosity.iter_mut().for_each(|icm| visitor.part("curiosity", icm));
        visitor.part("store", &mut buffer.store);
        if !buffer.store.is_replay() {
            visitor.part("minibatches", &mut updater.scratch.order);
        }
    }
}
