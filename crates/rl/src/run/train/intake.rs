//! Steps on their way into training: from this thread, from actors, or from a log.

use kestrel_env::{ObsNormalizer, Step};

use super::actor_step::ActorStep;
use super::learner::{Learner, Rows};
use super::opponents::GameResult;
use super::policy_state::Noted;
use super::pool::note_cooperation;
use super::training::Training;
use crate::algo::{Data, Run};
use crate::data::Store;
use crate::run::resources::memory;
use crate::{Error, Result};

impl Training {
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

    /// Takes in the step that followed the behavior policy's action.
    #[inline]
    pub(crate) fn add_step(&mut self, step: &mut Step) {
        let (kind, mut noted) = (self.note_kind(), std::mem::take(&mut self.noted));
        self.behavior.commit(step, &self.policy, kind, &mut noted);
        let games = self.behavior.opponents.follow(step);
        self.rate(&games);
        if let Some(lagged) = &self.behavior.lagged {
            self.log.add("train/policy_lag", lagged.age() as f64);
        }
        self.store_rows((step, 0), &noted, |mut rows, run| {
            rows.buffer.prepare(rows.step, rows.first, rows.networks, run, None);
            rows.push();
        });
        self.noted = noted;
        let transitions = step.transitions().count() as u64;
        self.count(transitions, u64::from(transitions > 0), true);
    }

    /// Takes in an actor's step, which it saw through `normalizers` like these if those are not the
    /// learner's own. Unless it `may_update`, a rollout that is full goes on growing.
    pub(crate) fn add_actor_step(
        &mut self,
        ActorStep { step, first_env, noted, games, version }: &ActorStep,
        normalizers: &mut [Option<ObsNormalizer>],
        may_update: bool,
    ) {
        self.rate(games);
        self.log.add("train/policy_lag", (self.counters.clock.updates - version) as f64);
        let mut normalizers = normalizers.iter_mut();
        self.store_rows((step, *first_env), noted, |mut rows, run| {
            let normalizer = normalizers.next().and_then(Option::as_mut);
            rows.buffer.prepare(rows.step, rows.first, rows.networks, run, normalizer);
            rows.push();
        });
        // It has only some of the environments, so `n_envs` transitions count as a vector step.
        let (transitions, n_envs) = (step.transitions().count() as u64, self.run.n_envs as u64);
        self.count(transitions, (self.steps() % n_envs + transitions) / n_envs, may_update);
    }

    /// Adds one logged transition to the normalizers. Logs are a stream of their own, after the environments.
    pub(crate) fn fit_logged(&mut self, step: &Step) {
        self.store_rows((step, self.run.n_envs), &Noted::default(), |rows, run| {
            rows.buffer.fit_logged(rows.step, rows.first, rows.networks, run)
        });
    }

    /// Stores one that the normalizers have seen.
    pub(crate) fn add_logged(&mut self, step: &Step, is_held_out: bool) {
        self.store_rows((step, self.run.n_envs), &Noted::default(), |mut rows, run| {
            rows.buffer.prepare_logged(rows.step, rows.networks, run);
            rows.push();
            rows.buffer.store.mark_logged(is_held_out);
        });
        self.counters.logged_transitions += 1;
        self.apply_schedules();
    }

    /// Follows the last step of a log.
    pub(crate) fn finish_log(&mut self) {
        self.learners.iter_mut().for_each(|learner| learner.buffer.store.finish_log());
    }

    /// Has each learner `take` its rows of a step of the environments from some place on.
    #[inline]
    fn store_rows(
        &mut self,
        step: (&Step, usize),
        noted: &Noted,
        mut take: impl FnMut(Rows, &Run),
    ) {
        if self.policy.spaces().is_game() {
            note_cooperation(&mut self.policy.about.is_cooperative, step.0);
        }
        for (learner, group) in self.learners.iter_mut().zip(self.policy.each_group()) {
            let (before, rows) = (learner.buffer.store.len(), learner.rows(group, step, noted));
            self.warnings.extend(rows.networks.encoder.unknown_code(rows.step));
            take(rows, &self.run);
            let store = &learner.buffer.store;
            if store.capacity() < Store::LIMIT && (before..store.len()).contains(&memory::SAMPLE) {
                self.log.warnings.extend(memory::outgrown(store));
            }
        }
        self.policy.about.masked |=
            self.learners.iter().any(|learner| learner.buffer.store.is_masked());
    }

    #[inline]
    fn rate(&mut self, games: &[GameResult]) {
        if let Some(pool) = &mut self.pool {
            games.iter().for_each(|&game| self.log.add("episode/elo", pool.rate(game)));
        }
    }

    /// Counts some transitions, which complete one vector step or none, and the updates that are then due.
    fn count(&mut self, transitions: u64, vector_steps: u64, may_update: bool) {
        self.counters.count_steps(transitions, vector_steps);
        match self.learners[0].updater.trainer.data() {
            Data::Replay(replay) if vector_steps > 0 && !self.counters.has_overlapped() => {
                if replay.overlap {
                    self.warnings
                        .add("overlap has no effect in your own loop or on Ray; leave it out");
                }
                self.counters.schedule_replay(replay, self.run.n_envs);
            }
            Data::Rollout { n_steps, .. }
                if may_update && self.rollout_steps() >= n_steps * self.run.n_envs =>
            {
                let each = self.learners.iter().filter_map(Learner::rollout_updates);
                self.counters.updates_due = each.max().unwrap_or(0) as u64
            }
            _ => {}
        }
        self.apply_schedules();
    }
}
