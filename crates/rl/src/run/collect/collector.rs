//! The source of a run's steps: opening it, taking steps from it, and lending it to evaluations.

use std::collections::VecDeque;
use std::mem::{forget, take};
use std::time::{Duration, Instant};

use kestrel_env::{Observation, Snapshot, Step, VecEnv};

use super::actor::{Actor, ActorConfig};
use super::actor_pool::ActorPool;
use super::caller::CallerLoop;
use super::cluster::Coordinator;
use super::local::LocalEnvs;
use super::state::{CollectorState, SteppedBy};
use super::transition::Transition;
use crate::run::algorithm::actor_count;
use crate::run::envs::{EnvProvider, Factory, Purpose, actor_share, error_at_step};
use crate::run::evaluate::{EvalPlan, Evaluation, TrainingStatus};
use crate::run::event::Event;
use crate::run::intervals::Poll;
use crate::run::train::Training;
use crate::state::{State, Visitor};
use crate::{Policy, Result};

/// Where steps come from.
#[derive(Default)]
enum Source {
    /// Only from the caller's own loop, since nothing is open. Any other source is opened when it is
    /// first needed, and the caller may add steps to that too.
    #[default]
    Caller,
    /// Environments in this thread.
    Local(LocalEnvs),
    /// Actors on threads of their own.
    Actors(ActorPool),
    /// Workers in other processes.
    Cluster(Box<Coordinator>),
}

/// How the next step is to be taken.
#[derive(Clone, Copy)]
pub(crate) struct StepOptions {
    /// The steps until the end of this call of `learn`, which a cluster's round is cut to.
    pub(crate) steps_left: u64,
    /// How long to wait for actors.
    pub(crate) timeout: Duration,
    /// Whether the reset after an episode's end waits, so that an evaluation can come before it.
    pub(crate) defers_reset: bool,
}

pub(crate) struct Collector {
    pub(crate) envs: EnvProvider,
    source: Source,
    caller: CallerLoop,
    pub(crate) state: CollectorState,
    /// The latest step of local environments, or of the caller.
    step: Step,
    has_actors: bool,
    /// Whether loading lost the episodes that were under way, and the user has yet to be warned.
    pub(crate) has_lost_episodes: bool,
}

impl Collector {
    /// `envs` are the first actor's, or all of them, if they have been made already.
    pub(crate) fn new(
        factory: Option<Box<dyn Factory>>,
        envs: Option<Box<dyn VecEnv>>,
        training: &Training,
    ) -> Self {
        let provider = EnvProvider::new(factory, &training.run);
        let has_threads = training.async_actors().is_some() && provider.factory.is_some();
        Self {
            has_actors: has_threads || provider.cluster().is_some(),
            envs: provider,
            source: envs.map_or(Source::Caller, |envs| Source::Local(LocalEnvs::new(envs))),
            caller: CallerLoop::new(&training.policy.layout),
            state: CollectorState::new(training.run.seed),
            step: blank_step(training),
            has_lost_episodes: false,
        }
    }

    /// Whether other threads or processes step the environments.
    #[inline]
    pub(crate) fn has_actors(&self) -> bool {
        self.has_actors
    }

    // Steps.

    /// Adds one step of some environments to `training`, unless none comes in time. Episodes that end
    /// go to `events`.
    #[inline]
    pub(crate) fn collect(
        &mut self,
        training: &mut Training,
        StepOptions { steps_left, timeout, defers_reset }: StepOptions,
        events: Option<&mut VecDeque<Event>>,
    ) -> Result<()> {
        self.open(training)?;
        let state = &mut self.state;
        let from_actor = match &mut self.source {
            Source::Caller => unreachable!("a source has been opened"),
            Source::Local(local) => {
                local.step(&mut self.step, state, training, defers_reset)?;
                state.count(&self.step, 0, training, events);
                return Ok(());
            }
            Source::Actors(pool) => pool.step(training, timeout, &mut state.env_seconds)?,
            Source::Cluster(workers) => {
                let start = Instant::now();
                let step = workers.step(training, &mut state.env_seeds, steps_left, timeout);
                state.env_seconds += start.elapsed().as_secs_f64();
                // After an error nobody knows what the workers have been asked, so they are ended.
                step.inspect_err(|_| self.source = Source::Caller)?
            }
        };
        from_actor.inspect(|own| state.count(&own.step, own.first_env, training, events));
        Ok(())
    }

    /// Exploring actions for the caller's own environments, in their units.
    pub(crate) fn act(&mut self, obs: &[Observation], training: &mut Training) -> Result<&[f64]> {
        self.caller.act(obs, &self.state, training)
    }

    /// Adds a step that the caller has taken to `training`.
    pub(crate) fn observe(
        &mut self,
        transitions: &[Transition],
        training: &mut Training,
    ) -> Result<()> {
        self.caller.observe(transitions, &mut self.step, &mut self.state, training)
    }

    /// Whether the caller has observed a step since this was last asked.
    pub(crate) fn take_has_observed(&mut self) -> bool {
        take(&mut self.caller.has_observed)
    }

    // Opening and closing.

    #[inline]
    fn open(&mut self, training: &mut Training) -> Result<()> {
        match self.has_actors {
            false => self.open_envs(training),
            true if self.envs.cluster().is_some() => self.start_workers(training),
            true => self.start_actors(training),
        }
    }

    /// Makes the environments that training steps, or with actors the first one's, if nothing is open.
    #[inline]
    pub(crate) fn open_envs(&mut self, training: &Training) -> Result<()> {
        if let Source::Caller = self.source {
            self.envs.close_interfering_eval_envs();
            self.source = Source::Local(LocalEnvs::new(self.make_share(0, training)?));
        }
        Ok(())
    }

    /// Starts the workers, if there is a cluster and they are not there.
    pub(crate) fn start_workers(&mut self, training: &mut Training) -> Result<()> {
        let is_started = matches!(self.source, Source::Cluster(_));
        if let Some(cluster) = self.envs.cluster().filter(|_| !is_started) {
            // Closed first, since a simulator may not open beside it.
            self.source = Source::Caller;
            self.source = Source::Cluster(Box::new(Coordinator::start(cluster, training)?));
            training.has_new_weights = true;
        }
        Ok(())
    }

    fn start_actors(&mut self, training: &mut Training) -> Result<()> {
        self.drop_stuck_actors(training);
        if let Source::Actors(_) = self.source {
            return Ok(());
        }
        self.open_envs(training)?;
        let others =
            (1..actor_count(training.trainer())).map(|actor| self.make_share(actor, training));
        let others = others.collect::<Result<Vec<_>>>()?;
        let Source::Local(first) = take(&mut self.source) else { unreachable!("opened above") };
        let mut first_env = 0;
        let actor = |envs: Box<dyn VecEnv>| {
            let config = ActorConfig {
                first_env,
                note_kind: training.note_kind(),
                updates_normalizer: false,
                pool_fraction: training.run.teams.pool_fraction,
            };
            let seed = self.state.env_seeds.seed();
            first_env += envs.count();
            Actor::new(envs, config, training.policy.blank_copy(), &training.run.log_info, seed)
        };
        let actors = [first.envs].into_iter().chain(others).map(actor).collect();
        (self.source, training.has_new_weights) = (Source::Actors(ActorPool::new(actors)), true);
        Ok(())
    }

    fn make_share(&mut self, actor: usize, training: &Training) -> Result<Box<dyn VecEnv>> {
        let run = actor_share(&training.run, actor, actor_count(training.trainer()));
        self.envs.make(Purpose::Training, &run, &training.policy)
    }

    /// Ends the actors' threads. Their environments and their steps wait for the next `learn`.
    pub(crate) fn pause(&mut self, training: &mut Training, is_failing: bool) -> Result<()> {
        let Source::Actors(pool) = &mut self.source else { return Ok(()) };
        let paused = pool.pause(is_failing);
        self.drop_stuck_actors(training);
        paused.map_err(error_at_step(training.steps()))
    }

    fn drop_stuck_actors(&mut self, training: &mut Training) {
        if matches!(&self.source, Source::Actors(pool) if pool.has_stuck_actor) {
            self.source = Source::Caller;
            let warning = "an actor is still in an environment's step, and ends when that returns";
            training.warnings.add(warning);
        }
    }

    /// Closes training's environments, unless they can be saved. They are made again if they are needed.
    pub(crate) fn close(&mut self) {
        if !matches!(self.source, Source::Caller) && self.snapshots().is_none() {
            self.source = Source::Caller;
            self.state.abandon_episodes();
        }
    }

    /// In a forked process, lets go of the parent's environments, threads and workers without closing them.
    pub(crate) fn leave_to_parent(&mut self) {
        if self.snapshots().is_none() {
            self.state.abandon_episodes();
            forget(take(&mut self.source));
        }
        forget(self.envs.eval_envs.take());
    }

    // Evaluations.

    /// What the schedule of evaluations goes by.
    #[inline]
    pub(crate) fn status<'a>(&self, training: &'a Training) -> TrainingStatus<'a> {
        let is_offline = training.trainer().data().is_offline();
        let awaits_reset = matches!(&self.source, Source::Local(local) if local.awaits_reset);
        TrainingStatus {
            run: &training.run,
            steps: training.steps(),
            episodes: self.state.episodes.finished,
            longest_episode: self.state.episodes.longest,
            is_mid_episode: self.state.stepped_by == SteppedBy::Collector && !awaits_reset,
            has_actors: self.has_actors,
            has_envs: self.envs.factory.is_some(),
            shares_envs: self.envs.is_shared() && !is_offline,
            evaluation_interferes: if is_offline {
                Some(false)
            } else {
                self.envs.evaluation_interferes()
            },
        }
    }

    /// Makes the environments that evaluations need, unless workers run those.
    pub(crate) fn open_eval_envs(&mut self, training: &Training) -> Result<()> {
        match self.source {
            Source::Cluster(_) if !self.envs.has_eval_env => Ok(()),
            _ => self.envs.open_eval_envs(&training.run, &training.policy),
        }
    }

    /// Scores the policy in training, or an `other` with the same networks, on the run's own environments.
    pub(crate) fn evaluate(
        &mut self,
        training: &mut Training,
        other: Option<&mut Policy>,
        plan: &EvalPlan,
        poll: Poll,
    ) -> Result<Evaluation> {
        // Only this process has the opponent, and the environment of `eval_env`.
        if let (Source::Cluster(workers), None, false) =
            (&mut self.source, &plan.opponent, self.envs.has_eval_env)
        {
            let result = workers.evaluate(training, other, plan, poll);
            return result.inspect_err(|_| self.source = Source::Caller);
        }
        if !self.envs.has_independent_eval_envs() {
            self.pause(training, false)?;
        }
        self.envs.open_eval_envs(&training.run, &training.policy)?;
        if self.envs.is_shared() {
            self.state.abandon_episodes();
            self.open_envs(training)?;
        }
        let envs: Option<&mut dyn VecEnv> = match (&mut self.envs.eval_envs, &mut self.source) {
            (Some(own), _) => Some(&mut **own),
            (None, Source::Local(local)) => Some(&mut *local.envs),
            (None, Source::Actors(pool)) => pool.lend_envs(),
            (None, Source::Caller | Source::Cluster(_)) => None,
        };
        let result =
            plan.run_on(other.unwrap_or(&mut training.policy), envs.expect("made above"), poll);
        result.inspect_err(|_| self.envs.eval_envs = None)
    }

    // Checkpoints.

    /// The state of each environment, if that can be saved.
    pub(crate) fn snapshots(&self) -> Option<Vec<Snapshot>> {
        match &self.source {
            Source::Local(local) => local.envs.snapshot(),
            Source::Caller | Source::Actors(_) | Source::Cluster(_) => None,
        }
    }

    /// Whether what was read from a file fits together. Its step matters only if it `keeps_step`.
    pub(crate) fn is_valid(&self, training: &Training, keeps_step: bool) -> bool {
        let rows = [self.step.upcoming.rows(), self.step.upcoming_first.len()];
        self.caller.is_valid(&training.policy.layout)
            && (!keeps_step || rows == [training.run.n_envs; 2])
    }

    /// Continues with the episodes of a checkpoint where that is possible, and otherwise begins new ones.
    pub(crate) fn resume_episodes(
        &mut self,
        snapshots: Option<Vec<Snapshot>>,
        keeps_step: bool,
        training: &Training,
    ) -> kestrel_env::Result<()> {
        match (self.state.stepped_by, &mut self.source, snapshots) {
            (SteppedBy::Collector, Source::Local(local), Some(snapshots)) => {
                local.envs.restore(&snapshots)?
            }
            (SteppedBy::Caller, ..) if keeps_step => {}
            (stepped_by, ..) => {
                self.has_lost_episodes = stepped_by == SteppedBy::Collector;
                (self.state.stepped_by, self.step) = (SteppedBy::Nobody, blank_step(training));
            }
        }
        Ok(())
    }
}

fn blank_step(training: &Training) -> Step {
    Step::new(&training.policy.layout, training.run.n_envs, &training.run.log_info)
}

/// The observations that the next step starts from. A checkpoint holds `state` among its small values.
impl State for Collector {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.part("upcoming", &mut self.step.upcoming);
        visitor.column("upcoming.first", &mut self.step.upcoming_first);
        visitor.part("offered", &mut self.caller);
    }
}
