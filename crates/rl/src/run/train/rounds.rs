//! The updates that are due, one at a time, and the end of their round.

use super::clone_warmup::WarmupProgress;
use super::learner::Learner;
use super::training::Training;
use super::updater::Updated;
use crate::algo::{Data, Log, OFFLINE_ALGORITHMS};
use crate::run::resources::{gpu, precision};
use crate::{Error, Policy, Result, error::invalid};

impl Training {
    /// Counts a step of an algorithm that learns from a log alone, which makes one update due.
    pub(crate) fn add_offline_step(&mut self) {
        self.counters.count_steps(1, 1);
        self.counters.updates_due += 1;
    }

    /// With replay, makes a round of updates due on what is stored, unless one is already.
    pub(crate) fn schedule_offline_updates(&mut self) {
        let Data::Replay(replay) = self.learners[0].updater.trainer.data() else { return };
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
        self.follow_schedules()?;
        self.policy.begin_training_passes(1);
        let result = self.gradient_step();
        self.policy.end_training_passes();
        if !std::mem::replace(&mut self.has_updated, true) {
            self.log.warnings.extend(gpu::idle_warning(&self.policy));
            self.log.warnings.extend(precision::idle_warning(&self.run, &self.policy));
        }
        self.check_gpu().and(result)
    }

    /// One for each learner that has an update to take.
    fn gradient_step(&mut self) -> Result<()> {
        let Self { learners, policy, counters, run, log, clone_warmup, .. } = self;
        let share = WarmupProgress::of(counters, run, learners[0].updater.trainer.data())
            .map(WarmupProgress::share);
        share.inspect(|_| clone_warmup.remember(policy));
        let (is_alone, mut has_stepped) = (learners.len() == 1, false);
        for (group, learner) in learners.iter_mut().enumerate() {
            let is_done =
                learner.rollout_updates().is_some_and(|all| counters.rollout_updates >= all);
            if is_done || learner.buffer.store.len() == 0 {
                continue;
            }
            let name = policy.groups().get(group).filter(|_| !is_alone).map(|own| own.agents[0]);
            let (Learner { updater, buffer, .. }, Policy { layout, networks, tape, .. }) =
                (&mut *learner, &mut *policy);
            let mut update = |log: &mut Log| {
                updater.update((&mut networks[group], tape), &mut buffer.store, counters, run, log)
            };
            let result = match name {
                Some(agent) => log.within(&layout.members()[agent].name, update),
                None => update(log),
            };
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
                Updated::StoppedEarly => learner.clear_rollout(),
                Updated::Stepped => has_stepped = true,
            }
        }
        if has_stepped {
            self.count_update();
        }
        if !has_stepped || !self.has_updates_due() {
            self.end_round();
        }
        self.learners[0]
            .updater
            .hindsight
            .as_mut()
            .and_then(|own| own.failure.take())
            .map_or(Ok(()), Err)
    }

    #[inline]
    fn count_update(&mut self) {
        self.counters.clock.updates += 1;
        self.counters.updates_due -= 1;
        self.counters.rollout_updates += usize::from(!self.store().is_replay());
        self.has_new_weights = true;
        self.behavior.lagged.iter_mut().for_each(|lagged| lagged.push(&mut self.policy));
        self.apply_schedules();
    }

    #[inline]
    fn end_round(&mut self) {
        self.counters.updates_due = 0;
        if !self.store().is_replay() {
            self.clear_rollout();
        }
        if !self.is_cooperative()
            && let Some(pool) = &mut self.pool
            && pool.admit(&mut self.policy, &self.run, self.counters.clock.steps)
        {
            self.behavior.opponents.set_weights(&self.policy, &pool.weights, pool.size);
            self.has_new_weights = true;
        }
    }
}
