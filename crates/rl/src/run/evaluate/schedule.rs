//! When a run evaluates, and for how long.
//!
//! Most of it is for simulators that open only once, where an evaluation ends the training episode
//! that is under way.

use serde::{Deserialize, Serialize};

use super::plan::EvalPlan;
use super::scores::Evaluation;
use crate::Result;
use crate::algo::Run;
use crate::run::intervals::has_passed;

/// A run's own evaluation cuts no episode before this many steps.
const MIN_EPISODE_LIMIT: u64 = 1000;

/// How far training has come, and what an evaluation would do to it.
#[derive(Clone, Copy)]
pub(crate) struct TrainingStatus<'a> {
    pub(crate) run: &'a Run,
    pub(crate) steps: u64,
    /// The episodes that have ended, and the steps of the longest.
    pub(crate) episodes: u64,
    pub(crate) longest_episode: u64,
    pub(crate) is_mid_episode: bool,
    pub(crate) has_actors: bool,
    pub(crate) has_envs: bool,
    /// See [`crate::host::Factory::is_shared`].
    pub(crate) shares_envs: bool,
    /// See [`crate::host::Factory::evaluation_interferes`].
    pub(crate) evaluation_interferes: Option<bool>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct LastEvaluation {
    /// The training steps and episodes before it.
    #[serde(rename = "evaluated_at")]
    steps: u64,
    #[serde(rename = "evaluated_after")]
    episodes: u64,
    /// Its own steps, if it had to cut an episode short.
    #[serde(default)]
    endless_steps: u64,
}

impl LastEvaluation {
    pub(super) fn new(evaluation: &Evaluation, training: TrainingStatus) -> Self {
        let endless_steps =
            if evaluation.unfinished > 0 { evaluation.lengths.iter().sum() } else { 0 };
        Self { steps: training.steps, episodes: training.episodes, endless_steps }
    }
}

/// The schedule, as it stands at one step.
#[derive(Clone, Copy)]
pub(crate) struct Schedule<'a> {
    training: TrainingStatus<'a>,
    last: LastEvaluation,
    has_run_dir: bool,
}

impl<'a> Schedule<'a> {
    #[inline]
    pub(super) fn new(
        training: TrainingStatus<'a>,
        last: LastEvaluation,
        has_run_dir: bool,
    ) -> Self {
        Self { training, last, has_run_dir }
    }

    /// So many `episodes`, or else those of the run's own evaluations, in a task with this `time_limit`.
    ///
    /// Where an episode may never end, the run's own are bounded by a tenth of the run: an episode is cut
    /// at its share of that, and none starts once the cut ones have used it up. The limit stays at least
    /// twice the longest training episode, so that episodes that do end are seen whole.
    pub(crate) fn plan(
        &self,
        episodes: Option<usize>,
        seed: Option<u64>,
        time_limit: Option<u64>,
    ) -> Result<EvalPlan> {
        let run = self.training.run;
        let mut plan = EvalPlan::new(run, episodes, seed)?;
        let is_limited = time_limit.is_some_and(|limit| limit <= run.eval_max_steps);
        if episodes.is_none() && run.eval_max_steps == Run::EVAL_MAX_STEPS && !is_limited {
            let (budget, longest) = (self.tenth_of_run(), self.training.longest_episode);
            plan.max_steps = MIN_EPISODE_LIMIT.max(budget / run.eval_episodes as u64);
            // By doubling it seldom changes, so most scores compare.
            while plan.max_steps < longest.saturating_mul(2).min(run.eval_max_steps) {
                plan.max_steps = run.eval_max_steps.min(2 * plan.max_steps);
            }
            plan.max_unfinished = (budget / plan.max_steps).max(1) as usize;
        }
        Ok(plan)
    }

    /// The steps between evaluations, or 0 for none.
    #[inline]
    pub(crate) fn interval(&self) -> u64 {
        let run = self.training.run;
        let has_rule = run.stop_at_return.is_some() || run.stop_patience.is_some();
        let is_wanted =
            has_rule || run.eval_env.is_some() || (self.has_run_dir && !self.training.shares_envs);
        let interval = run.eval_every.unwrap_or(if is_wanted { self.tenth_of_run() } else { 0 });
        if self.training.has_envs { interval } else { 0 }
    }

    /// Whether there is an evaluation at this step that has yet to be run.
    #[inline]
    pub(crate) fn is_due(&self) -> bool {
        has_passed(self.interval(), self.last.steps, self.training.steps)
            && !self.waits_for_episode()
            && !self.is_ahead_of_training()
    }

    /// Whether the reset after an episode's end waits for the next step, so that an evaluation can come
    /// before it. An environment that the user holds is left so only if one is due.
    #[inline]
    pub(crate) fn defers_reset(&self) -> bool {
        self.fits_between_episodes()
            && (!self.training.shares_envs
                || has_passed(self.interval(), self.last.steps, self.training.steps + 1))
    }

    /// Whether a call of `learn` that stops here may end with an evaluation. A pause interrupts no episode.
    /// Nor do the ends of short calls, one after another, keep training from finishing one.
    pub(crate) fn allows_at_stop(&self) -> bool {
        let TrainingStatus { run, steps, .. } = self.training;
        let is_asked_for = run.eval_every.is_some() || self.last.steps == 0;
        match steps >= run.steps {
            true => is_asked_for || !self.would_starve_training(),
            false => !self.would_interrupt_episode(),
        }
    }

    /// Whether `eval_every` brings evaluations that end training's episodes before those end by themselves.
    pub(crate) fn is_too_frequent(&self) -> bool {
        let TrainingStatus { run, longest_episode, evaluation_interferes, .. } = self.training;
        let is_short = |interval| self.would_starve_training() || interval < longest_episode;
        evaluation_interferes == Some(true) && run.eval_every.is_some_and(is_short)
    }

    #[inline]
    fn tenth_of_run(&self) -> u64 {
        (self.training.run.steps / 10).clamp(1000, 50_000)
    }

    /// Whether training has yet to take as many steps as the last evaluation, which had episodes without an end.
    fn is_ahead_of_training(&self) -> bool {
        let since = self.training.steps.saturating_sub(self.last.steps);
        self.training.run.eval_every.is_none() && since < self.last.endless_steps
    }

    /// Whether evaluations, which may interfere with training, can be put between its episodes.
    #[inline]
    fn fits_between_episodes(&self) -> bool {
        let TrainingStatus { run, has_actors, evaluation_interferes, .. } = self.training;
        evaluation_interferes != Some(false) && run.n_envs == 1 && !has_actors
    }

    fn would_interrupt_episode(&self) -> bool {
        match self.fits_between_episodes() {
            true => self.training.is_mid_episode,
            false => self.would_starve_training(),
        }
    }

    /// Whether evaluating now would keep training from ever seeing the end of an episode.
    fn would_starve_training(&self) -> bool {
        let TrainingStatus { run, episodes, evaluation_interferes, .. } = self.training;
        let finished = episodes - self.last.episodes;
        evaluation_interferes == Some(true) && finished < run.n_envs as u64
    }

    /// Whether an evaluation that is due waits for training to end an episode.
    fn waits_for_episode(&self) -> bool {
        let TrainingStatus { run, steps, episodes, evaluation_interferes, .. } = self.training;
        let (interval, last, has_ended_any) = (self.interval(), self.last.steps, episodes > 0);
        self.would_interrupt_episode()
            && match (evaluation_interferes, run.eval_every) {
                (Some(true), None) => true,
                // The task may never end. Each wait is longer, so if it does, training gets there.
                (Some(true), Some(_)) => {
                    self.fits_between_episodes()
                        && (has_ended_any || steps < 2 * last.max(interval))
                }
                // As a precaution, and so for no more than one interval.
                (_, None) => (has_ended_any || last == 0) && steps / interval < last / interval + 2,
                (_, Some(_)) => false,
            }
    }
}
