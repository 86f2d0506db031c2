//! A policy in training: its parts, its settings and its state. Steps go in by `intake.rs`, and `rounds.rs` updates.

use kestrel_env::{Layout, Rng};
use serde::{Deserialize, Serialize};

use super::behavior::{Behavior, BehaviorState};
use super::build::build;
use super::clone_warmup::CloneWarmup;
use super::counters::Counters;
use super::learner::Learner;
use super::opponents::Opponents;
use super::policy_state::{NoteKind, Noted};
use super::pool::Pool;
use crate::algo::{Actors, Data, Log, Planned, Run, Trainer};
use crate::data::{GoalRule, Hindsight, Store};
use crate::run::algorithm::{async_actors, minibatch_change};
use crate::run::resources::{gpu, memory};
use crate::run::warnings::Warnings;
use crate::settings::Settings;
use crate::state::{State, Visitor, walk};
use crate::{Parameter, Policy, Result, error::invalid};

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
    "keep_policy_every",
    "log_every",
    "log_info",
];

pub(crate) struct Training {
    pub(crate) settings: Settings,
    pub(crate) run: Run,
    pub(crate) policy: Policy,
    pub(crate) behavior: Behavior,
    /// One for each of the policy's networks. They take their updates in step.
    pub(super) learners: Vec<Learner>,
    /// What was noted of the latest step in this thread.
    pub(super) noted: Noted,
    /// There for a game that is played against earlier policies.
    pub(super) pool: Option<Pool>,
    pub(super) clone_warmup: CloneWarmup,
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
    pub(super) has_updated: bool,
    /// The part of the run for which `schedules` were last applied.
    schedule_part: Option<u64>,
    /// The thread for rounds that overlap a step, from the first of them on.
    pub(crate) overlap_pool: Option<kestrel_nn::ThreadPool>,
}

impl Training {
    /// `env` is the name of the environment, if it has one.
    pub(crate) fn new(settings: Settings, layout: Layout, env: Option<String>) -> Result<Self> {
        let run = settings.run()?;
        let (mut policy, mut learners) = build(&settings, &run, layout, env)?;
        Learner::lay_out_notes(&mut learners, &policy);
        let (trainer, fraction) = (&learners[0].updater.trainer, run.teams.pool_fraction);
        let (lag, opponents) = (
            trainer.needs().actors.and_then(|own| own.policy_lag),
            Opponents::new(&policy, fraction),
        );
        let mut counters = Counters::default();
        counters.team_steps = (!policy.groups().is_empty()).then_some(0);
        let mut training = Self {
            behavior: Behavior::new(&mut policy, lag, opponents, run.seed),
            pool: (policy.spaces().is_game() && fraction > 0.0).then(|| Pool::new(&mut policy)),
            learners,
            noted: Noted::default(),
            clone_warmup: CloneWarmup::default(),
            counters,
            log: Log::default(),
            warnings: Warnings::default(),
            has_total_steps: settings.is_chosen("steps"),
            may_be_corrupt: false,
            has_new_weights: false,
            has_updated: false,
            schedule_part: None,
            overlap_pool: None,
            settings,
            run,
            policy,
        };
        training.rebase();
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

    /// That of the first group, whose settings all share.
    #[inline]
    pub(crate) fn trainer(&self) -> &dyn Trainer {
        &*self.learners[0].updater.trainer
    }

    /// The first group's, which is of the same kind as the others'.
    #[inline]
    pub(crate) fn store(&self) -> &Store {
        &self.learners[0].buffer.store
    }

    #[inline]
    pub(crate) fn stores(&self) -> impl Iterator<Item = &Store> {
        self.learners.iter().map(|learner| &learner.buffer.store)
    }

    /// The steps that the rollout has so far.
    #[inline]
    pub(crate) fn rollout_steps(&self) -> usize {
        self.counters.rollout_steps(self.store()) as usize
    }

    /// The Elo rating against the pool, if there is one.
    pub(crate) fn rating(&self) -> Option<f64> {
        self.pool.as_ref().filter(|_| !self.is_cooperative()).map(Pool::rating)
    }

    /// Whether it plays a game that all win or lose together, and so has no use for a pool.
    #[inline]
    pub(crate) fn is_cooperative(&self) -> bool {
        self.policy.about.is_cooperative == Some(true)
    }

    /// The policy's weights and then the pool's, for an actor.
    pub(crate) fn export_bytes(&mut self) -> Vec<u8> {
        let mut bytes = self.policy.export_bytes();
        bytes.extend(self.pool.iter().flat_map(|pool| &pool.weights));
        bytes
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
        match self.stores().map(|store| store.note_size).sum::<usize>() {
            0 => NoteKind::Nothing,
            _ if self.trainer().needs().actors.is_some() => NoteKind::LogProb,
            _ => NoteKind::State { with_before: !self.store().is_replay() },
        }
    }

    // Settings and weights from outside.

    /// Takes new settings, whose fixed ones the caller has found unchanged.
    pub(crate) fn configure(&mut self, settings: Settings) -> Result<()> {
        let run = settings.run()?;
        memory::check(&settings, &run, &settings.fit(&self.policy.layout)?)?;
        for Learner { updater, .. } in &mut self.learners {
            updater.curiosity.iter_mut().for_each(|icm| icm.settings = run.curiosity.clone());
            settings.configure(&mut *updater.trainer)?;
        }
        (self.settings, self.run) = (settings, run);
        self.apply_settings();
        self.schedule_part = None;
        Ok(())
    }

    /// Gives the settings that have a schedule their present values.
    #[inline]
    pub(crate) fn follow_schedules(&mut self) -> Result<()> {
        /// So many times in a run, since that takes longer than a small update.
        const PARTS: u64 = 1000;
        if self.run.schedules.is_empty() {
            return Ok(());
        }
        // They restart with the rates, or every later piece of a run would have only their last values.
        let ([mut from, mut until], mut time) = (self.counters.clock.decay_interval(), self.time());
        // Either end of a schedule may be 0, so a rollout takes the values at its middle.
        if let Data::Rollout { n_steps, .. } = self.trainer().data() {
            let start = time.saturating_sub(self.rollout_steps() as u64);
            let end = start + (n_steps * self.run.n_envs) as u64;
            (from, until, time) = (from.min(start), until.max(end), start.midpoint(end));
        }
        let part =
            (time.saturating_sub(from) * PARTS / until.saturating_sub(from).max(1)).min(PARTS);
        if self.schedule_part.replace(part) != Some(part) {
            let settings = self.settings.as_scheduled(&self.run, part as f64 / PARTS as f64)?;
            for Learner { updater, .. } in &mut self.learners {
                settings.configure(&mut *updater.trainer)?;
            }
            self.apply_settings();
        }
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
        self.rebase();
        self.learners.iter_mut().for_each(|learner| learner.updater.trainer.weights_replaced());
        self.has_new_weights = true;
        self.behavior.lagged.iter_mut().for_each(|lagged| lagged.reset_to(&mut self.policy));
        if !self.store().is_replay() {
            self.clear_rollout();
        }
        Ok(())
    }

    fn rebase(&mut self) {
        let each = self.learners.iter_mut().zip(&self.policy.networks);
        each.for_each(|(learner, networks)| learner.buffer.rebase(networks));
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
        self.policy.about.has_hindsight && self.learners[0].updater.hindsight.is_none()
    }

    pub(crate) fn set_goal_rule(&mut self, rule: Option<Box<dyn GoalRule>>) {
        let new = |rule| Hindsight::new(&self.policy.layout, rule, self.run.reward_scale);
        self.learners[0].updater.hindsight = rule.and_then(new);
    }

    fn apply_settings(&mut self) {
        let round = match self.trainer().data() {
            Data::Replay(replay) => replay.train_freq.saturating_mul(self.run.n_envs as u64),
            Data::Offline(_) => 1,
            // A rollout reads the rates at its first step.
            Data::Rollout { .. } => 0,
        };
        let (length, planned) = match self.run.schedule_steps {
            Some(length) => (length, Planned::Schedule),
            None if self.has_total_steps => (self.run.steps, Planned::Run),
            None => (self.run.steps, Planned::Calls),
        };
        let clock = &mut self.counters.clock;
        clock.plan(length, planned, round);
        let mut stored = self.settings.values.clone();
        stored.insert("schedule_steps".into(), clock.schedule_steps.into());
        stored.retain(|key, _| !NOT_LEARNING.contains(&key.as_str()));
        self.policy.about.settings = stored;
        self.apply_schedules();
    }

    /// Sets how the policy explores at this point of the run.
    #[inline]
    pub(super) fn apply_schedules(&mut self) {
        let (trainer, clock) = (&self.learners[0].updater.trainer, &self.counters.clock);
        let is_warming_up = self.counters.is_warming_up(trainer.data());
        let epsilon = trainer.epsilon(clock).unwrap_or(0.0);
        self.policy.about.epsilon = if is_warming_up { 1.0 } else { epsilon };
        self.policy.about.exploration_mode = trainer.exploration_mode(clock);
        self.policy.about.steps = clock.steps;
    }

    pub(super) fn clear_rollout(&mut self) {
        (self.counters.updates_due, self.counters.rollout_updates) = (0, 0);
        self.counters.team_steps.iter_mut().for_each(|steps| *steps = 0);
        self.learners.iter_mut().for_each(Learner::clear_rollout);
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
    pub(super) fn check_gpu(&mut self) -> Result<()> {
        gpu::check(&self.policy).inspect_err(|_| self.may_be_corrupt = true)
    }

    /// Whether what was read from a file can be learned from.
    pub(crate) fn is_valid(&self) -> bool {
        let (updates, is_due) = (self.counters.rollout_updates, self.has_updates_due());
        self.learners
            .iter()
            .zip(&self.policy.networks)
            .all(|(own, networks)| own.is_valid(networks, updates))
            && self.counters.is_valid()
            && self.counters.team_steps.is_none() == self.policy.groups().is_empty()
            && self.pool.as_ref().is_none_or(Pool::is_valid)
            && (!is_due || self.stores().any(|store| store.len() > 0))
            && (updates == 0 || (is_due && !self.store().is_replay()))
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
        let Self { policy, behavior, learners, pool, counters, log, .. } = self;
        policy.visit(visitor);
        visitor.value("predict_rng", &mut policy.rng);
        let update_rng = &mut learners[0].updater.rng;
        let mut values = SavedValues {
            counters: *counters,
            behavior: behavior.state.clone(),
            update_rng: update_rng.clone(),
        };
        visitor.value("books", &mut values);
        SavedValues { counters: *counters, behavior: behavior.state, update_rng: *update_rng } =
            values;

        visitor.value("log", log);
        behavior.lagged.iter_mut().for_each(|lagged| visitor.part("lagging", lagged));
        policy.visit_networks(visitor, |group, networks, visitor| {
            learners[group].visit(networks, visitor)
        });
        if let Some(pool) = pool {
            visitor.part("pool", pool);
            behavior.opponents.set_weights(policy, &pool.weights, pool.size);
        }
    }
}
