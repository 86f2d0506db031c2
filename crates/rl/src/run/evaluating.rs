//! An agent's evaluations: on which environments, and for a run's own also when and for how long.

use kestrel_env::VecEnv;

use super::agent::Driver;
use super::learning::has_passed;
use super::{Agent, Envs, Evaluation, Poll, Purpose, Trial};
use crate::algo::Run;
use crate::{Policy, Result};

/// A run's own evaluation cuts no episode before this many steps.
const MIN_EPISODE_LIMIT: u64 = 1000;

impl Agent {
    /// Scores whole episodes without exploration. The same `seed`, by default 0, gives every agent
    /// the same episodes.
    pub fn evaluate(&mut self, episodes: usize, seed: Option<u64>) -> Result<Evaluation> {
        let trial = self.trial(Some(episodes), seed)?;
        self.evaluate_polling(trial, None, &mut || Ok(()))
    }

    /// [`Agent::evaluate`], with actions that are drawn as in training. The draws follow from `seed`.
    pub fn evaluate_stochastic(
        &mut self,
        episodes: usize,
        seed: Option<u64>,
    ) -> Result<Evaluation> {
        let trial = self.trial(Some(episodes), seed)?.deterministic(false);
        self.evaluate_polling(trial, None, &mut || Ok(()))
    }

    /// So many `episodes`, or else those of the run's own evaluations.
    ///
    /// Where an episode may never end, the run's own are bounded by a tenth of the run: an episode is cut
    /// at its share of that, and none starts once the cut ones have used it up. The limit stays at least
    /// twice the longest training episode, so that episodes that do end are seen whole.
    #[doc(hidden)]
    pub fn trial(&self, episodes: Option<usize>, seed: Option<u64>) -> Result<Trial> {
        let run = &self.core.run;
        let mut trial = Trial::new(run, episodes, seed)?;
        let is_limited = self.time_limit().is_some_and(|limit| limit <= run.eval_max_steps);
        if episodes.is_none() && run.eval_max_steps == Run::EVAL_MAX_STEPS && !is_limited {
            let (budget, longest) = (self.tenth_of_run(), self.ledger.episodes.longest);
            trial.max_steps = MIN_EPISODE_LIMIT.max(budget / run.eval_episodes as u64);
            // By doubling it seldom changes, so most scores compare.
            while trial.max_steps < longest.saturating_mul(2).min(run.eval_max_steps) {
                trial.max_steps = run.eval_max_steps.min(2 * trial.max_steps);
            }
            trial.max_unfinished = (budget / trial.max_steps).max(1) as usize;
        }
        Ok(trial)
    }

    /// Runs a `trial` on its own environments or on `other` ones.
    #[doc(hidden)]
    pub fn evaluate_polling(
        &mut self,
        trial: Trial,
        other: Option<Envs>,
        poll: Poll,
    ) -> Result<Evaluation> {
        self.core.policy.fetch()?;
        match other {
            Some(other) => trial.of_policy(&mut self.core.policy, other, &self.core.run, poll),
            None => self.score(None, trial, poll),
        }
    }

    /// Scores its policy, or an `other` with the same networks, on its own environments.
    pub(super) fn score(
        &mut self,
        other: Option<&mut Policy>,
        trial: Trial,
        poll: Poll,
    ) -> Result<Evaluation> {
        if let Some(remote) = &mut self.remote {
            let result = remote.evaluate(&mut self.core, other, trial, poll);
            return result.inspect_err(|_| self.remote = None);
        }
        if self.eval_envs.is_none() || self.evaluation_disturbs != Some(false) {
            self.rest_actors(false)?;
        }
        self.make_eval_envs()?;
        if self.shares_envs() {
            self.abandon_episodes();
            self.make_envs()?;
        }
        let envs: Option<&mut dyn VecEnv> = match (&mut self.eval_envs, &mut self.crew) {
            (Some(own), _) => Some(&mut **own),
            (None, Some(crew)) => crew.lend(),
            (None, None) => self.envs.as_mut().map(|envs| &mut **envs as _),
        };
        let policy = other.unwrap_or(&mut self.core.policy);
        let result = trial.on(policy, envs.expect("made above"), poll);
        if result.is_err() {
            self.eval_envs = None;
        }
        result
    }

    fn make_eval_envs(&mut self) -> Result<()> {
        if self.eval_envs.is_none() && !self.shares_envs() {
            self.eval_envs = Some(self.make(Purpose::Evaluation, &self.core.run.clone())?);
        }
        self.note_disturbance();
        Ok(())
    }

    fn note_disturbance(&mut self) {
        let said = self.factory.as_ref().map(|factory| factory.evaluation_disturbs());
        self.evaluation_disturbs = said.unwrap_or(Some(false));
    }

    /// Makes what the run's evaluations will need, so that any refusal comes before training.
    pub(super) fn prepare_evaluations(&mut self) -> Result<()> {
        self.note_disturbance();
        if self.eval_interval() > 0 && self.remote.is_none() {
            self.make_eval_envs()?;
        }
        Ok(())
    }

    fn time_limit(&self) -> Option<u64> {
        self.factory.as_ref()?.time_limit(&self.core.run)
    }

    #[inline]
    fn tenth_of_run(&self) -> u64 {
        (self.core.run.steps / 10).clamp(1000, 50_000)
    }

    #[inline]
    pub(super) fn eval_interval(&self) -> u64 {
        let run = &self.core.run;
        let has_rule = run.stop_at_return.is_some() || run.stop_patience.is_some();
        let is_wanted = has_rule || (self.recorder.is_some() && !self.shares_envs());
        run.eval_every.unwrap_or(if is_wanted { self.tenth_of_run() } else { 0 })
    }

    /// Whether the schedule has an evaluation at this step that has yet to be run.
    #[inline]
    pub(super) fn owes_evaluation(&self) -> bool {
        has_passed(self.eval_interval(), self.ledger.evaluated_at, self.steps())
            && !self.evaluation_waits()
            && !self.evaluation_is_ahead()
    }

    /// Whether training has yet to take as many steps as the last evaluation, which had episodes without an end.
    fn evaluation_is_ahead(&self) -> bool {
        let since = self.steps().saturating_sub(self.ledger.evaluated_at);
        self.core.run.eval_every.is_none() && since < self.ledger.endless_steps
    }

    /// Whether evaluations, which may disturb training, can be put between its episodes.
    #[inline]
    fn evaluates_between_episodes(&self) -> bool {
        self.evaluation_disturbs != Some(false) && self.core.run.n_envs == 1 && !self.has_actors()
    }

    /// Whether the reset after an episode's end waits for the next step, so that an evaluation can come
    /// before it. An environment that the user holds is left so only if one is due.
    #[inline]
    pub(super) fn defers_restart(&self) -> bool {
        self.evaluates_between_episodes()
            && (!self.shares_envs()
                || has_passed(self.eval_interval(), self.ledger.evaluated_at, self.steps() + 1))
    }

    /// Whether an evaluation now might break into a training episode.
    pub(super) fn would_disturb(&self) -> bool {
        match self.evaluates_between_episodes() {
            true => self.ledger.driver == Driver::Agent && !self.awaits_restart,
            false => self.would_starve(),
        }
    }

    /// Whether evaluating now would keep training from ever seeing the end of an episode.
    pub(super) fn would_starve(&self) -> bool {
        let finished = self.ledger.episodes.finished - self.ledger.evaluated_after;
        self.evaluation_disturbs == Some(true) && finished < self.core.run.n_envs as u64
    }

    /// Whether an evaluation that is due waits for training to end an episode.
    fn evaluation_waits(&self) -> bool {
        let (interval, last) = (self.eval_interval(), self.ledger.evaluated_at);
        let has_ended_any = self.ledger.episodes.finished > 0;
        self.would_disturb()
            && match (self.evaluation_disturbs, self.core.run.eval_every) {
                (Some(true), None) => true,
                // The task may never end. Each wait is longer, so if it does, training gets there.
                (Some(true), Some(_)) => {
                    self.evaluates_between_episodes()
                        && (has_ended_any || self.steps() < 2 * last.max(interval))
                }
                // As a precaution, and so for no more than one interval.
                (_, None) => {
                    (has_ended_any || last == 0) && self.steps() / interval < last / interval + 2
                }
                (_, Some(_)) => false,
            }
    }
}
