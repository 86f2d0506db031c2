//! Where the training loop's steps come from: its own environments, actors on other threads, or a
//! cluster's workers.

use std::time::Instant;

use kestrel_env::{Step, VecEnv};

use super::actors::{Acted, Actor, Crew, Next, Role, Weights};
use super::adapting::actor_count;
use super::agent::{Driver, Ledger};
use super::cluster::{Cluster, Remote};
use super::core::Core;
use super::envs::seeds;
use super::{Agent, Learning, Purpose};
use crate::algo::Run;
use crate::{Error, Result};

impl Agent {
    /// Takes one step of some environments, unless none comes before the next tick.
    pub(super) fn collect(&mut self, learning: &mut Learning, now: Instant) -> Result<()> {
        self.keep_records(now)?;
        if !self.has_actors() {
            return self.step_envs(learning);
        }
        let acted = match self.cluster() {
            Some(_) => self.hear_workers(learning),
            None => self.hear_crew(learning),
        };
        if let Some(Acted { step, first_env, .. }) = acted? {
            self.ledger.follow(&step, first_env, &mut self.core, learning);
        }
        Ok(())
    }

    /// Whether other threads or processes step its environments.
    #[doc(hidden)]
    #[inline]
    pub fn has_actors(&self) -> bool {
        (self.core.free_actors().is_some() && self.factory.is_some()) || self.cluster().is_some()
    }

    #[inline]
    pub(super) fn cluster(&self) -> Option<&dyn Cluster> {
        self.factory.as_ref()?.cluster()
    }

    fn step_envs(&mut self, learning: &mut Learning) -> Result<()> {
        self.make_envs()?;
        self.step.restarts = !self.defers_restart();
        let Self { core, ledger, step, envs: Some(envs), actions, awaits_restart, .. } = self
        else {
            unreachable!()
        };
        let fault = fault(core.steps());
        // Should an environment fail, nobody knows its state.
        let is_started = std::mem::replace(&mut ledger.driver, Driver::Nobody) == Driver::Agent;
        if std::mem::take(awaits_restart) || !is_started {
            let start = Instant::now();
            if is_started {
                envs.restart(step).map_err(fault)?;
            } else {
                core.books.carried.forget();
                ledger.episodes.abandon();
                envs.reset(&seeds(&mut ledger.env_seeds, step.rows()), step).map_err(fault)?;
            }
            ledger.env_seconds += start.elapsed().as_secs_f64();
        }
        step.begin();
        core.act(&step.obs, &mut step.action);
        actions.resize(step.action.len(), 0.0);
        core.policy.layout.action().decode(&step.action, actions);
        let start = Instant::now();
        envs.step(actions, step).map_err(fault)?;
        ledger.env_seconds += start.elapsed().as_secs_f64();
        *awaits_restart = !step.restarts && step.alive[0] && step.ended(0);
        core.check_given_cost(step)?;
        core.record(step);
        ledger.follow(step, 0, core, learning);
        Ok(())
    }

    fn hear_crew(&mut self, learning: &Learning) -> Result<Option<Acted>> {
        self.make_crew()?;
        let Self { core, ledger, crew: Some(crew), .. } = self else { unreachable!() };
        if std::mem::take(&mut core.has_new_weights) {
            crew.publish(Weights::of(&mut core.policy, core.books.clock.updates));
        }
        let (n_steps, actors) = core.free_actors().expect("it has actors");
        let start = Instant::now();
        let acted =
            crew.next(Next { n_steps, queue_size: actors.queue_size, patience: learning.tick });
        ledger.env_seconds += start.elapsed().as_secs_f64();
        let acted = acted.map_err(fault(core.steps()))?;
        Ok(acted.inspect(|acted| core.record_acted(acted, None, true)))
    }

    /// After an error nobody knows what the workers have been asked, so they are let go.
    fn hear_workers(&mut self, learning: &Learning) -> Result<Option<Acted>> {
        self.hire_workers()?;
        let Self { core, ledger, remote: Some(remote), .. } = self else { unreachable!() };
        let (left, start) = (learning.target.saturating_sub(core.steps()), Instant::now());
        let acted = remote.feed(core, &mut ledger.env_seeds, left, learning.tick);
        ledger.env_seconds += start.elapsed().as_secs_f64();
        acted.inspect_err(|_| self.remote = None)
    }

    /// Starts the workers, if it has a cluster and they are not there.
    pub(super) fn hire_workers(&mut self) -> Result<()> {
        let cluster = self.factory.as_ref().and_then(|factory| factory.cluster());
        if let Some(cluster) = cluster.filter(|_| self.remote.is_none()) {
            // Closed first, since a simulator may not open beside it.
            self.envs = None;
            self.remote = Some(Remote::hire(cluster, &self.core)?);
            self.core.has_new_weights = true;
        }
        Ok(())
    }

    /// Makes the environments that training steps, or with actors the first one's.
    pub(super) fn make_envs(&mut self) -> Result<()> {
        if self.envs.is_none() && self.crew.is_none() && self.remote.is_none() {
            // A simulator that opens only once is training's first.
            self.eval_envs.take_if(|_| self.evaluation_disturbs != Some(false));
            let run = share(&self.core.run, 0, actor_count(&self.core.settings));
            self.envs = Some(self.make(Purpose::Training, &run)?);
        }
        Ok(())
    }

    fn make_crew(&mut self) -> Result<()> {
        self.dismiss_short_crew();
        if self.crew.is_some() {
            return Ok(());
        }
        self.make_envs()?;
        let count = actor_count(&self.core.settings);
        let others = (1..count)
            .map(|actor| self.make(Purpose::Training, &share(&self.core.run, actor, count)));
        let others = others.collect::<Result<Vec<_>>>()?;
        let (Self { core, ledger, envs: own, .. }, mut first_env) = (&mut *self, 0);
        let hire = |envs: Box<dyn VecEnv>| {
            let role = Role { first_env, noting: core.noting(), normalizes: false };
            let seed = ledger.env_seeds.seed();
            first_env += envs.count();
            Actor::new(envs, role, core.policy.blank_copy(), &core.run.log_info, seed)
        };
        let actors = own.take().into_iter().chain(others).map(hire).collect();
        (self.crew, self.core.has_new_weights) = (Some(Crew::new(actors)), true);
        Ok(())
    }

    /// Ends the actors' threads. Their environments and their steps wait for the next `learn`.
    pub(super) fn rest_actors(&mut self, is_failing: bool) -> Result<()> {
        let rested = self.crew.as_mut().map_or(Ok(()), |crew| crew.rest(is_failing));
        self.dismiss_short_crew();
        rested.map_err(fault(self.core.steps()))
    }

    fn dismiss_short_crew(&mut self) {
        if self.crew.take_if(|crew| crew.is_short).is_some() {
            self.warn(
                "an actor is still in an environment's step, and ends when that returns".into(),
            );
        }
    }
}

impl Ledger {
    /// Counts a step of the agent's own environments, and tells of the episodes that end with it.
    #[inline]
    fn follow(&mut self, step: &Step, first_env: usize, core: &mut Core, learning: &mut Learning) {
        let (team, steps) = (core.policy.layout.members(), core.steps());
        self.driver = Driver::Agent;
        let has_lives =
            core.run.terminal_on_life_loss && core.run.atari_preprocessing == Some(true);
        self.episodes.count_games(step, first_env, team, has_lives, &mut core.log);
        learning.tell(self.episodes.events(step, first_env, team, steps));
    }
}

pub(super) fn fault(steps: u64) -> impl Fn(kestrel_env::Error) -> Error + Copy {
    move |error| env_error(error, format_args!("at step {steps}"))
}

/// [`Error::running`]. A host that breaks into a step that hangs makes it fail with [`Error::Interrupted`].
pub(super) fn env_error(error: kestrel_env::Error, when: impl std::fmt::Display) -> Error {
    match Error::running(error, when) {
        Error::Env(own) if matches!(own.downcast_ref(), Some(Error::Interrupted)) => {
            Error::Interrupted
        }
        other => other,
    }
}

/// The environments and workers of one of `count` actors.
pub(super) fn share(run: &Run, actor: usize, count: usize) -> Run {
    let part = |total: usize| total / count + usize::from(actor < total % count);
    Run { n_envs: part(run.n_envs), workers: part(run.workers), ..run.clone() }
}
