//! The one training loop. It hands control back at events and at short intervals, with nothing
//! borrowed, so its caller may save, evaluate or change the agent.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::advice;
use super::parts::Agent;
use crate::algo::Offline;
use crate::run::collect::StepOptions;
use crate::run::evaluate::Evaluation;
use crate::run::event::{Event, EventKind, StopReason};
use crate::run::intervals::{Poll, TICK};
use crate::run::record::{Recorder, Row};
use crate::{Error, Result, error::invalid};

type Callback<'a> = &'a mut dyn FnMut(&mut Agent, &Event) -> Result<bool>;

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
    /// How long it trains before it comes back with nothing to report.
    pub tick: Duration,
    target: u64,
    started: Instant,
    ticked: Instant,
    queue: VecDeque<Event>,
    /// The rows of metrics that need no event any more.
    reported_rows: usize,
    stop: Option<StopReason>,
}

impl Learning {
    /// Where events go, if they are wanted.
    #[inline]
    fn event_queue(&mut self) -> Option<&mut VecDeque<Event>> {
        self.events.then_some(&mut self.queue)
    }
}

/// Why [`Agent::advance`] came back.
pub enum Turn {
    /// Something happened.
    Event(Event),
    /// [`Learning::tick`] has passed.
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
    /// In a game, the Elo rating against the pool, which then takes the place of the return.
    pub elo: Option<f64>,
    /// The mean cost of those episodes, if they had one.
    pub recent_cost: Option<f64>,
    /// The share of them that succeeded, if the environment says.
    pub recent_success_rate: Option<f64>,
    /// Whether its steps are updates on a log.
    pub is_offline: bool,
    /// The latest loss on the part of that which is held out.
    pub holdout_loss: Option<f64>,
    /// The Lagrange multiplier of the cost, if that is kept within a limit.
    pub multiplier: Option<f64>,
    /// The time spent in training, without set-up, evaluations and callbacks.
    pub train_seconds: f64,
    /// The part of it spent in the environments, or waiting for actors.
    pub env_seconds: f64,
}

impl Agent {
    /// Trains for `steps` more environment steps, unless a rule for stopping applies first.
    pub fn learn(&mut self, steps: u64) -> Result<StopReason> {
        self.run_loop(steps, None)
    }

    /// As [`Agent::learn`], and calls `callback` at each [`Event`]. Its `false` stops the run.
    pub fn learn_with(
        &mut self,
        steps: u64,
        mut callback: impl FnMut(&mut Self, &Event) -> Result<bool>,
    ) -> Result<StopReason> {
        self.run_loop(steps, Some(&mut callback))
    }

    fn run_loop(&mut self, steps: u64, mut callback: Option<Callback>) -> Result<StopReason> {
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
        let target = self.target_after(steps)?;
        self.check_data(true)?;
        if !self.training.trainer().data().is_offline() {
            self.collector.start_workers(&mut self.training)?;
            self.collector.open_envs(&self.training)?;
        }
        self.open_goal_rule()?;
        self.training.may_be_corrupt = false;
        self.recorder.metrics.provisional.clear();
        self.fit_total_steps(steps)?;
        if steps > 0 {
            self.evaluator.state.early_stopping.clear_if_reported();
        }
        self.prepare_evaluations()?;
        let has_run_dir = self.recorder.dir().is_some();
        advice::before_learn(&mut self.training, &mut self.collector, has_run_dir);
        Ok(Learning {
            events: false,
            final_evaluation: false,
            is_recorded: has_run_dir && self.training.run.eval_every != Some(0),
            evaluation: None,
            evaluated_at: None,
            tick: TICK,
            target,
            started: Instant::now(),
            ticked: Instant::now(),
            queue: VecDeque::new(),
            reported_rows: self.recorder.metrics.rows(),
            stop: self.evaluator.state.early_stopping.reason(),
        })
    }

    fn target_after(&self, steps: u64) -> Result<u64> {
        let target = Some(self.steps().saturating_add(steps)).filter(|&target| target < 1 << 53);
        target.ok_or_else(|| invalid!("{steps} steps are too many; use fewer, or set max_seconds"))
    }

    /// Lets the run end after `steps` more, if that lies past its end or nobody has said how long it is.
    #[doc(hidden)]
    pub fn fit_total_steps(&mut self, steps: u64) -> Result<()> {
        self.training.has_total_steps |= self.training.settings.is_chosen("steps");
        let (total, target) = (self.training.run.steps, self.target_after(steps)?);
        let is_new = self.steps() == 0;
        let is_shorter = target < total && is_new && !self.training.has_total_steps;
        if steps > 0 && (target > total || is_shorter) {
            let mut settings = self.training.settings.clone();
            settings.resolve("steps", target);
            if is_new {
                settings.follow_auto()?;
            }
            self.training.configure(settings)?;
            if is_new {
                self.record(Recorder::write_checkpoint)?;
            }
        }
        Ok(())
    }

    /// Trains until there is something to report. `poll` is called during evaluations.
    #[doc(hidden)]
    pub fn advance(&mut self, learning: &mut Learning, poll: Poll) -> Result<Turn> {
        let mut clock = Instant::now();
        let mut has_worked = false;
        loop {
            let is_between_rounds = !self.training.has_updates_due() || learning.stop.is_some();
            if is_between_rounds && let Some(event) = learning.queue.pop_front() {
                return Ok(Turn::Event(event));
            }
            if has_worked && clock - learning.ticked >= learning.tick {
                learning.ticked = clock;
                let seconds = (clock - learning.started).as_secs_f64();
                if self.training.run.max_seconds.is_some_and(|limit| seconds >= limit) {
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
                Some(reason) => {
                    if learning.events {
                        let has_ended = self.is_end(reason);
                        self.record(|recorder, parts| {
                            recorder.close_row_at_stop(has_ended, parts)
                        })?;
                        self.report_rows(learning);
                    }
                    return Ok(learning.queue.pop_front().map_or(Turn::Done(reason), Turn::Event));
                }
                None if is_between_rounds => self.collect(learning, clock)?,
                None => self.update_once(learning)?,
            }
            has_worked = true;
            let before = std::mem::replace(&mut clock, Instant::now());
            self.recorder.metrics.state.train_seconds += (clock - before).as_secs_f64();
        }
    }

    /// Ends a call of `learn` with its `outcome`. A run directory gets a checkpoint whatever that
    /// is, unless it was bad numbers, when the one before is worth more.
    #[doc(hidden)]
    pub fn finish(&mut self, outcome: Result<StopReason>) -> Result<StopReason> {
        let paused = self.collector.pause(&mut self.training, outcome.is_err());
        let outcome = outcome.and_then(|reason| paused.map(|()| reason));
        self.training.may_be_corrupt |= matches!(outcome, Err(Error::Contract(_)));
        let written = match outcome {
            Ok(reason) => {
                self.evaluator.state.early_stopping.mark_reported(reason);
                let has_ended = self.is_end(reason);
                self.record(|recorder, parts| recorder.after_learn(has_ended, parts))
            }
            Err(_) => self.record(Recorder::flush),
        };
        match (&outcome, written) {
            (Ok(_), Ok(())) => advice::after_learn(&mut self.training, &self.collector),
            (Ok(_) | Err(Error::Interrupted), Err(error)) => return Err(error),
            (Err(_), Err(error)) => self.training.warnings.add(error.to_string()),
            (Err(_), Ok(())) => {}
        }
        outcome
    }

    /// Whether a rule for stopping has ended the run.
    #[doc(hidden)]
    pub fn has_stopped_early(&self) -> bool {
        self.evaluator.state.early_stopping.reason().is_some()
    }

    #[doc(hidden)]
    pub fn progress(&self) -> Progress {
        let (collected, is_offline) =
            (&self.collector.state, self.training.trainer().data().is_offline());
        let holdout_loss = || self.recorder.metrics.latest(Offline::HOLDOUT_LOSS, &self.training);
        Progress {
            steps: self.steps(),
            recent_return: collected.episodes.recent_return().filter(|_| {
                !self.training.policy.spaces().is_game() || self.training.is_cooperative()
            }),
            elo: self.training.rating(),
            recent_cost: collected.episodes.recent_cost(),
            recent_success_rate: collected.episodes.recent_success_rate(),
            is_offline,
            holdout_loss: is_offline.then(holdout_loss).flatten(),
            multiplier: self.training.policy.multiplier(),
            train_seconds: self.recorder.metrics.state.train_seconds,
            env_seconds: collected.env_seconds,
        }
    }

    /// Takes one step of some environments, unless none comes before the next tick.
    fn collect(&mut self, learning: &mut Learning, now: Instant) -> Result<()> {
        if learning.events {
            self.record(|recorder, parts| recorder.close_due_row(parts.training))?;
            self.report_rows(learning);
            // A row's event comes at its own step.
            if !learning.queue.is_empty() {
                return Ok(());
            }
        }
        self.record(|recorder, parts| recorder.before_step(now, parts))?;
        self.training.follow_schedules()?;
        if self.training.trainer().data().is_offline() {
            self.training.add_offline_step();
            return Ok(());
        }
        let options = StepOptions {
            steps_left: learning.target.saturating_sub(self.steps()),
            timeout: learning.tick,
            defers_reset: self.eval_schedule().defers_reset(),
        };
        let updates = self.updates();
        self.collector.collect(&mut self.training, options, learning.event_queue())?;
        if self.updates() > updates {
            self.report_round(learning);
        }
        Ok(())
    }

    fn update_once(&mut self, learning: &mut Learning) -> Result<()> {
        self.training.update().map(|()| self.report_round(learning))
    }

    #[inline]
    fn report_rows(&self, learning: &mut Learning) {
        let (metrics, first) = (&self.recorder.metrics, learning.reported_rows);
        if first < metrics.rows() {
            learning.reported_rows = metrics.rows();
            let rows =
                metrics.rows_from(first, &self.training).into_iter().take(metrics.rows() - first);
            learning.queue.extend(rows.map(|Row { step, metrics, .. }| Event {
                kind: EventKind::Metrics,
                steps: step,
                env: None,
                metrics,
            }));
        }
    }

    /// Follows an update, and reports it if it was the last of its round.
    #[inline]
    fn report_round(&self, learning: &mut Learning) {
        if let Some(queue) = learning.event_queue().filter(|_| !self.training.has_updates_due()) {
            let (steps, metrics) = (self.steps(), self.training.log.latest("train/"));
            queue.push_back(Event { kind: EventKind::Update, steps, env: None, metrics });
        }
    }

    #[inline]
    fn is_evaluation_due(&self, learning: &Learning) -> bool {
        let schedule = self.eval_schedule();
        let is_final = learning.stop.is_some()
            && self.collector.envs.factory.is_some()
            && learning.evaluated_at != Some(self.steps())
            && (learning.final_evaluation || (learning.is_recorded && schedule.allows_at_stop()));
        is_final || (!self.training.has_updates_due() && schedule.is_due())
    }

    fn evaluate_on_schedule(&mut self, learning: &mut Learning, poll: Poll) -> Result<()> {
        if self.eval_schedule().is_too_frequent() && learning.stop.is_none() {
            self.training.warnings.add(
                "evaluations need the training environment, and fall due before its episodes end; \
                 raise eval_every, or pass a function that makes independent environments",
            );
        }
        let steps = self.steps();
        let is_last =
            steps >= self.training.run.steps || learning.stop.is_some_and(|why| self.is_end(why));
        let counts = !self.training.has_updates_due() && (is_last || self.eval_schedule().is_due());
        let (evaluation, rule) = self.evaluate_run(counts, poll)?;
        learning.stop = rule.or(learning.stop);
        if let Some(queue) = learning.event_queue() {
            let metrics = evaluation.metrics();
            queue.push_back(Event { kind: EventKind::Evaluation, steps, env: None, metrics });
        }
        (learning.evaluation, learning.evaluated_at) = (Some(evaluation), Some(steps));
        Ok(())
    }

    /// Whether a stop for this `reason` is the run's end. Any other is a pause, which leaves no trace in
    /// what the run continues to learn and to log.
    fn is_end(&self, reason: StopReason) -> bool {
        matches!(reason, StopReason::StopAtReturn | StopReason::StopPatience)
            || (self.steps() >= self.training.run.steps
                && !self.training.has_updates_due()
                && !self.eval_schedule().is_due())
    }
}
