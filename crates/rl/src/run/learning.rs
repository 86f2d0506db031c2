//! The one training loop. It hands control back at events and at short intervals, with nothing
//! borrowed, so its caller may save, evaluate or change the agent.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::trial::TICK;
use super::{Agent, Evaluation, Event, EventKind, Poll, StopReason};
use crate::{Error, Result, error::invalid};

/// One call of `learn`, while it lasts.
pub struct Learning {
    /// Whether to report events.
    pub events: bool,
    /// Whether to end with an evaluation, whatever that costs training.
    pub final_evaluation: bool,
    /// Whether a run directory wants one there.
    is_recorded: bool,
    /// The latest evaluation.
    pub evaluation: Option<Evaluation>,
    /// The steps before it.
    evaluated_at: Option<u64>,
    /// How long it trains before it comes back with nothing to tell.
    pub tick: Duration,
    pub(super) target: u64,
    started: Instant,
    ticked: Instant,
    queue: VecDeque<Event>,
    stop: Option<StopReason>,
}

impl Learning {
    /// Queues events, if they are wanted.
    #[inline]
    pub(super) fn tell(&mut self, events: impl Iterator<Item = Event>) {
        if self.events {
            self.queue.extend(events);
        }
    }
}

/// Why [`Agent::advance`] came back.
pub enum Turn {
    /// Something happened.
    Event(Event),
    /// A moment has passed.
    Tick,
    /// There is no more to do.
    Done(StopReason),
}

/// How far a run has come.
#[derive(Clone, Copy)]
pub struct Progress {
    /// Environment steps so far.
    pub steps: u64,
    /// The mean return of the latest training episodes.
    pub recent_return: Option<f64>,
    /// Their mean cost, if they had one.
    pub recent_cost: Option<f64>,
    /// The price of cost, if it is kept within a limit.
    pub multiplier: Option<f64>,
    /// The time spent in training, without set-up, evaluations and callbacks.
    pub train_seconds: f64,
    /// The part of it spent in the environments, or waiting for actors.
    pub env_seconds: f64,
}

impl Agent {
    /// Trains for `steps` more environment steps, unless a rule for stopping applies first.
    pub fn learn(&mut self, steps: u64) -> Result<StopReason> {
        self.drive(steps, None)
    }

    /// As [`Agent::learn`], and calls `callback` at each [`Event`]. Its `false` stops the run.
    pub fn learn_with(
        &mut self,
        steps: u64,
        mut callback: impl FnMut(&mut Self, &Event) -> Result<bool>,
    ) -> Result<StopReason> {
        self.drive(steps, Some(&mut callback))
    }

    fn drive(&mut self, steps: u64, mut callback: Option<Callback>) -> Result<StopReason> {
        let mut learning = self.begin(steps)?;
        learning.events = callback.is_some();
        let mut turns = || loop {
            match (self.advance(&mut learning, &mut || Ok(()))?, &mut callback) {
                (Turn::Done(reason), _) => return Ok(reason),
                (Turn::Event(event), Some(callback)) => match callback(self, &event)? {
                    true => {}
                    false => return Ok(StopReason::Callback),
                },
                _ => {}
            }
        };
        let outcome = turns();
        self.finish(outcome)
    }

    /// Prepares to take `steps` more steps.
    #[doc(hidden)]
    pub fn begin(&mut self, steps: u64) -> Result<Learning> {
        let target = self.steps().saturating_add(steps);
        if target >= 1 << 53 {
            return Err(invalid!("{steps} steps are too many; use fewer, or set max_seconds"));
        }
        self.hire_workers()?;
        self.make_envs()?;
        (self.core.is_suspect, self.passing) = (false, Vec::new());
        self.ledger.is_planned |= self.core.settings.is_chosen("steps");
        let is_planned = self.steps() > 0 || self.ledger.is_planned;
        if steps > 0
            && (target > self.core.run.steps || (target < self.core.run.steps && !is_planned))
        {
            let mut settings = self.core.settings.clone();
            settings.resolve("steps", target);
            self.core.configure(settings)?;
            if self.steps() == 0 {
                self.write_checkpoint()?;
            }
        }
        self.ledger.verdict.take_if(|&mut (_, is_told)| is_told && steps > 0);
        self.prepare_evaluations()?;
        self.warn_before();
        Ok(Learning {
            events: false,
            final_evaluation: false,
            is_recorded: self.recorder.is_some() && self.core.run.eval_every != Some(0),
            evaluation: None,
            evaluated_at: None,
            tick: TICK,
            target,
            started: Instant::now(),
            ticked: Instant::now(),
            queue: VecDeque::new(),
            stop: self.ledger.verdict.map(|(rule, _)| rule),
        })
    }

    /// Trains until there is something to tell. `poll` is called during evaluations.
    #[doc(hidden)]
    pub fn advance(&mut self, learning: &mut Learning, poll: Poll) -> Result<Turn> {
        let mut clock = Instant::now();
        let mut has_worked = false;
        loop {
            let is_between_rounds = self.core.books.due == 0 || learning.stop.is_some();
            if is_between_rounds && let Some(event) = learning.queue.pop_front() {
                return Ok(Turn::Event(event));
            }
            if has_worked && clock - learning.ticked >= learning.tick {
                learning.ticked = clock;
                let seconds = (clock - learning.started).as_secs_f64();
                if self.core.run.max_seconds.is_some_and(|limit| seconds >= limit) {
                    learning.stop.get_or_insert(StopReason::MaxSeconds);
                }
                return Ok(Turn::Tick);
            }
            if is_between_rounds && self.steps() >= learning.target {
                learning.stop.get_or_insert(StopReason::Steps);
            }
            if is_between_rounds && self.is_evaluation_due(learning) {
                self.evaluate_on_schedule(learning, poll)?;
                clock = Instant::now();
                continue;
            }
            match learning.stop {
                Some(reason) => return Ok(Turn::Done(reason)),
                None if is_between_rounds => self.collect(learning, clock)?,
                None => self.update_once(learning)?,
            }
            has_worked = true;
            let before = std::mem::replace(&mut clock, Instant::now());
            self.ledger.train_seconds += (clock - before).as_secs_f64();
        }
    }

    /// Ends a call of `learn` with its `outcome`. A run directory gets a checkpoint whatever that
    /// is, unless it was bad numbers, when the one before is worth more.
    #[doc(hidden)]
    pub fn finish(&mut self, outcome: Result<StopReason>) -> Result<StopReason> {
        let rested = self.rest_actors(outcome.is_err());
        let outcome = outcome.and_then(|reason| rested.map(|()| reason));
        if let (Some((rule, is_told)), Ok(reason)) = (&mut self.ledger.verdict, &outcome) {
            *is_told |= rule == reason;
        }
        self.core.is_suspect |= matches!(outcome, Err(Error::Contract(_)));
        let written = match outcome {
            Ok(reason) => self.settle_piece(self.is_end(reason)),
            Err(_) => self.settle_records(false),
        };
        match (&outcome, written) {
            (Ok(_), Ok(())) => self.warn_after(),
            (Ok(_) | Err(Error::Interrupted), Err(error)) => return Err(error),
            (Err(_), Err(error)) => self.warn(error.to_string()),
            (Err(_), Ok(())) => {}
        }
        outcome
    }

    /// Whether a stop for this `reason` is the run's end. Any other is a pause, which leaves no trace in
    /// what the run goes on to learn and to log.
    fn is_end(&self, reason: StopReason) -> bool {
        matches!(reason, StopReason::StopAtReturn | StopReason::StopPatience)
            || (self.steps() >= self.core.run.steps
                && self.core.books.due == 0
                && !self.owes_evaluation())
    }

    /// Whether a rule for stopping has ended the run.
    #[doc(hidden)]
    pub fn has_verdict(&self) -> bool {
        self.ledger.verdict.is_some()
    }

    #[doc(hidden)]
    pub fn progress(&self) -> Progress {
        Progress {
            steps: self.steps(),
            recent_return: self.ledger.episodes.recent_return(),
            recent_cost: self.ledger.episodes.recent_cost(),
            multiplier: self.core.policy.multiplier(),
            train_seconds: self.ledger.train_seconds,
            env_seconds: self.ledger.env_seconds,
        }
    }

    fn update_once(&mut self, learning: &mut Learning) -> Result<()> {
        self.core.update()?;
        if learning.events && self.core.books.due == 0 {
            let (steps, metrics) = (self.steps(), self.core.log.latest("train/"));
            learning.queue.push_back(Event { kind: EventKind::Update, steps, env: None, metrics });
        }
        Ok(())
    }

    #[inline]
    fn is_evaluation_due(&self, learning: &Learning) -> bool {
        let is_final = learning.stop.is_some()
            && learning.evaluated_at != Some(self.steps())
            && (learning.final_evaluation || (learning.is_recorded && self.may_evaluate_at_stop()));
        is_final || (self.core.books.due == 0 && self.owes_evaluation())
    }

    /// A pause breaks into no episode. Nor do the ends of short calls of `learn`, one after another,
    /// keep training from finishing one.
    fn may_evaluate_at_stop(&self) -> bool {
        let is_asked_for = self.core.run.eval_every.is_some() || self.ledger.evaluated_at == 0;
        match self.steps() >= self.core.run.steps {
            true => is_asked_for || !self.would_starve(),
            false => !self.would_disturb(),
        }
    }

    fn evaluate_on_schedule(&mut self, learning: &mut Learning, poll: Poll) -> Result<()> {
        let is_too_often =
            self.core.run.eval_every.is_some_and(|interval| {
                self.would_starve() || interval < self.ledger.episodes.longest
            });
        if is_too_often && self.evaluation_disturbs == Some(true) && learning.stop.is_none() {
            self.warn(
                "evaluations need the training environment, and fall due before its episodes end; \
                 raise eval_every, or pass a function that makes independent environments"
                    .into(),
            );
        }
        let trial = self.trial(None, None)?;
        let is_last = self.steps() >= self.core.run.steps
            || learning.stop.is_some_and(|reason| self.is_end(reason));
        let counts = self.core.books.due == 0 && (is_last || self.owes_evaluation());
        let evaluation = self.evaluate_polling(trial, None, poll)?;
        // A pause leaves the best policy alone, unless that is not even of this task.
        if counts || self.ledger.best.is_of_other_task(&self.core.policy) {
            self.keep_best(trial, &evaluation, poll)?;
        }
        if counts {
            self.count_evaluation(&evaluation, learning);
        } else {
            self.passing = evaluation.metrics();
        }
        if evaluation.unfinished > 0 {
            self.warn(match trial.max_steps {
                limit if limit < self.core.run.eval_max_steps => format!(
                    "evaluation episodes were cut short at {limit} steps, since the task declares no \
                     time limit; set eval_max_steps to choose the length"
                ),
                _ => "evaluation episodes were cut short at eval_max_steps".into(),
            });
        }
        let (kind, steps, metrics) = (EventKind::Evaluation, self.steps(), evaluation.metrics());
        learning.tell(std::iter::once(Event { kind, steps, env: None, metrics }));
        (learning.evaluation, learning.evaluated_at) = (Some(evaluation), Some(steps));
        Ok(())
    }

    /// Logs an evaluation, and applies the rules for stopping.
    fn count_evaluation(&mut self, evaluation: &Evaluation, learning: &mut Learning) {
        let (mean, Self { core, ledger, .. }) = (evaluation.mean(), self);
        // A run that is resumed at its end has had this evaluation's row already.
        if ledger.logged_at < core.books.clock.time() {
            evaluation.metrics().iter().for_each(|(name, value)| core.log.add(name, *value));
            ledger.has_news = true;
        }
        (ledger.evaluated_at, ledger.evaluated_after) = (core.steps(), ledger.episodes.finished);
        ledger.endless_steps =
            if evaluation.unfinished > 0 { evaluation.lengths.iter().sum() } else { 0 };
        ledger.best.count(mean, &core.policy, core.books.clock.updates);
        let is_stale = core.run.stop_patience.is_some_and(|n| ledger.best.unbeaten >= n);
        let rule = match core.run.stop_at_return {
            Some(enough) if mean >= enough => Some(StopReason::StopAtReturn),
            _ => (is_stale && core.steps() < core.run.steps).then_some(StopReason::StopPatience),
        };
        if let Some(rule) = rule {
            (learning.stop, ledger.verdict) = (Some(rule), Some((rule, false)));
        }
    }
}

type Callback<'a> = &'a mut dyn FnMut(&mut Agent, &Event) -> Result<bool>;

/// Whether a multiple of `interval`, which is 0 for never, lies after `last` and up to `now`.
#[inline]
pub(super) fn has_passed(interval: u64, last: u64, now: u64) -> bool {
    interval > 0 && now / interval > last / interval
}
