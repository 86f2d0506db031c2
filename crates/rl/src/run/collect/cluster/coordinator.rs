//! The learner's side: which worker is asked for what, and in what order their steps are learned from.
//!
//! No request is ever repeated, and a lost worker's successor starts new episodes, so no step counts twice.

use std::collections::VecDeque;
use std::time::Duration;

use kestrel_env::{ObsNormalizer, Rng};

use super::messages::{self, Request, WorkerConfig};
use crate::algo::{Data, Run};
use crate::run::collect::actor::{ActorConfig, Unroll};
use crate::run::envs::{Cluster, WorkerEvent, Workers, actor_share};
use crate::run::evaluate::{EvalPlan, Evaluation};
use crate::run::intervals::{Poll, TICK};
use crate::run::train::{ActorStep, Training};
use crate::{Error, Policy, Result};

/// The fewest steps of an unroll for replay, which makes the cost of a call small, and how many of them a
/// worker may be ahead of the learner.
const FOR_REPLAY: Mode = Mode::Async { steps: 32, unrolls: 2 };

#[derive(Clone, Copy)]
enum Mode {
    /// The workers collect a rollout on the latest weights, and then wait for its updates.
    Sync { rollout: usize },
    /// Each has up to `unrolls` asked of it that the learner has yet to begin on.
    Async { steps: usize, unrolls: usize },
}

impl Mode {
    fn of(training: &Training) -> Self {
        match (training.trainer().data(), training.async_actors()) {
            (_, Some((steps, actors))) => Self::Async { steps, unrolls: actors.queue_size },
            (Data::Rollout { n_steps, .. }, _) => {
                Self::Sync { rollout: n_steps * training.run.n_envs }
            }
            (Data::Replay(_) | Data::Offline(_), _) => FOR_REPLAY,
        }
    }
}

/// A request that is yet to be answered.
#[derive(Clone, Copy, PartialEq)]
enum Pending {
    Unroll,
    /// This part of an evaluation.
    Evaluate(usize),
    /// Its reply is no longer wanted.
    Cancelled,
}

/// What the learner knows of one worker.
struct WorkerSlot {
    envs: usize,
    is_live: bool,
    /// Whether its next unroll continues from the last.
    is_started: bool,
    pending: VecDeque<Pending>,
}

pub(crate) struct Coordinator {
    workers: Box<dyn Workers>,
    slots: Vec<WorkerSlot>,
    /// Unrolls that wait for the learner, each with its worker, and the rest of the one that it is at.
    arrived: VecDeque<(usize, Unroll)>,
    current: Unroll,
    /// The parts of an evaluation that have come.
    scores: Vec<Option<Evaluation>>,
    /// In rounds, each worker's normalizers continue from the learner's, and so must a copy for each unroll.
    published_normalizers: Vec<Option<ObsNormalizer>>,
    unroll_normalizers: Vec<Option<ObsNormalizer>>,
}

impl Coordinator {
    /// Starts `workers`, or with 0 one for each environment, as far as the cluster has room.
    pub(crate) fn start(cluster: &dyn Cluster, training: &Training) -> Result<Self> {
        let count = match training.run.worker_count() {
            0 => cluster.cpus()?.clamp(1, training.run.n_envs),
            count => count,
        };
        let updates_normalizer = matches!(Mode::of(training), Mode::Sync { .. });
        let (mut configs, mut slots, mut first_env) = (Vec::new(), Vec::new(), 0);
        for worker in 0..count {
            let run = Run { workers: Some(0), ..actor_share(&training.run, worker, count) };
            let (envs, actor) = (
                run.n_envs,
                ActorConfig {
                    first_env,
                    note_kind: training.note_kind(),
                    updates_normalizer,
                    pool_fraction: run.teams.pool_fraction,
                },
            );
            configs.push(messages::json(&WorkerConfig {
                policy: training.policy.about.clone(),
                run,
                actor,
            }));
            slots.push(WorkerSlot {
                envs,
                is_live: true,
                is_started: false,
                pending: VecDeque::new(),
            });
            first_env += envs;
        }
        let workers = cluster.start_workers(&training.run, configs)?;
        let (arrived, current, scores) = Default::default();
        Ok(Self {
            workers,
            slots,
            arrived,
            current,
            scores,
            published_normalizers: Vec::new(),
            unroll_normalizers: Vec::new(),
        })
    }

    /// Adds the next step of any worker to `training`, unless none comes in time. A round of steps is cut to
    /// the number that are `left`.
    pub(crate) fn step(
        &mut self,
        training: &mut Training,
        seeds: &mut Rng,
        left: u64,
        timeout: Duration,
    ) -> Result<Option<ActorStep>> {
        let mode = Mode::of(training);
        if let Mode::Sync { rollout } = mode {
            self.forget_stale_round(training);
            if self.current.is_empty() {
                let left = rollout.saturating_sub(training.rollout_steps()).min(left as usize);
                self.collect_round(training, seeds, left, timeout)?;
            }
        }
        if let Mode::Async { steps, unrolls } = mode
            && self.current.is_empty()
        {
            self.keep_ahead(training, seeds, steps, unrolls)?;
            if self.arrived.is_empty() {
                self.receive(training, timeout)?;
            }
            self.begin_unroll();
            self.keep_ahead(training, seeds, steps, unrolls)?;
        }

        let Some(actor_step) = self.current.pop_front() else { return Ok(None) };
        training.check_env_cost(&actor_step.step)?;
        // Updates wait for the whole of a round, so that none of its steps is off-policy.
        let is_whole = self.current.is_empty() && self.arrived.is_empty();
        let may_update = is_whole || matches!(mode, Mode::Async { .. });
        training.add_actor_step(&actor_step, &mut self.unroll_normalizers, may_update);
        Ok(Some(actor_step))
    }

    fn begin_unroll(&mut self) {
        self.current = self.arrived.pop_front().unwrap_or_default().1;
        self.unroll_normalizers.clone_from(&self.published_normalizers);
    }

    /// Asks for a round of `left` steps if none is under way, and begins on it once all of it has come.
    fn collect_round(
        &mut self,
        training: &mut Training,
        seeds: &mut Rng,
        left: usize,
        timeout: Duration,
    ) -> Result<()> {
        if !self.awaits_unrolls() && self.arrived.is_empty() {
            let envs: usize = self.live().map(|worker| self.slots[worker].envs).sum();
            self.publish(training)?;
            self.published_normalizers =
                training.policy.networks.iter().map(|own| own.encoder.normalizer.clone()).collect();
            for worker in self.live().collect::<Vec<_>>() {
                self.request_unroll(worker, training, seeds, left.div_ceil(envs).max(1))?;
            }
        }
        if self.awaits_unrolls() || self.arrived.is_empty() {
            self.receive(training, timeout)?;
        }
        if !self.awaits_unrolls() {
            // In the workers' order, a run repeats.
            self.arrived.make_contiguous().sort_by_key(|&(worker, _)| worker);
            self.begin_unroll();
        }
        Ok(())
    }

    /// Weights that are set from outside, in the middle of a round, make the rest of it off-policy.
    fn forget_stale_round(&mut self, training: &Training) {
        let is_under_way =
            || !self.current.is_empty() || !self.arrived.is_empty() || self.awaits_unrolls();
        if training.has_new_weights && is_under_way() {
            (self.current, self.arrived) = Default::default();
            for slot in &mut self.slots {
                slot.pending.iter_mut().for_each(|pending| *pending = Pending::Cancelled);
                slot.is_started = false;
            }
        }
    }

    fn keep_ahead(
        &mut self,
        training: &mut Training,
        seeds: &mut Rng,
        steps: usize,
        unrolls: usize,
    ) -> Result<()> {
        let mut open: Vec<_> = self.slots.iter().map(|slot| slot.pending.len()).collect();
        self.arrived.iter().for_each(|&(worker, _)| open[worker] += 1);
        for worker in self.live().collect::<Vec<_>>() {
            for _ in open[worker]..unrolls {
                if training.has_new_weights {
                    self.publish(training)?;
                }
                self.request_unroll(worker, training, seeds, steps)?;
            }
        }
        Ok(())
    }

    /// Shares an evaluation's episodes out between the workers. Those of one that is lost go to another.
    /// It scores the learner's policy, or an `other` with the same networks.
    pub(crate) fn evaluate(
        &mut self,
        training: &mut Training,
        other: Option<&mut Policy>,
        plan: &EvalPlan,
        poll: Poll,
    ) -> Result<Evaluation> {
        if let Mode::Sync { .. } = Mode::of(training) {
            self.forget_stale_round(training);
        }
        let is_own = other.is_none();
        match other {
            Some(policy) => self.workers.publish(&policy.export_bytes())?,
            None => self.publish(training)?,
        }
        let (epsilon, exploration_mode) =
            (training.policy.about.epsilon, training.policy.about.exploration_mode);
        let parts: Vec<_> = plan.split(self.live().count().max(1)).collect();
        self.scores = vec![None; parts.len()];
        while self.scores.contains(&None) {
            for (part, plan) in parts.iter().enumerate() {
                let is_pending =
                    |slot: &WorkerSlot| slot.pending.contains(&Pending::Evaluate(part));
                let is_open = self.scores[part].is_none() && !self.slots.iter().any(is_pending);
                let is_scoring = |pending: &Pending| matches!(pending, Pending::Evaluate(_));
                let is_free = |&worker: &usize| !self.slots[worker].pending.iter().any(is_scoring);
                if let Some(worker) = is_open.then(|| self.live().find(is_free)).flatten() {
                    self.send(
                        worker,
                        Pending::Evaluate(part),
                        &Request::Evaluate { plan: plan.clone(), epsilon, exploration_mode },
                    )?;
                }
            }
            self.receive(training, TICK)?;
            poll()?;
        }
        if !is_own {
            self.publish(training)?;
        }
        Ok(self.scores.drain(..).flatten().reduce(Evaluation::joined).expect("there is a part"))
    }

    fn live(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|&worker| self.slots[worker].is_live)
    }

    fn awaits_unrolls(&self) -> bool {
        self.slots.iter().any(|slot| slot.pending.contains(&Pending::Unroll))
    }

    fn publish(&mut self, training: &mut Training) -> Result<()> {
        training.has_new_weights = false;
        self.workers.publish(&training.export_bytes())
    }

    fn request_unroll(
        &mut self,
        worker: usize,
        training: &Training,
        seeds: &mut Rng,
        steps: usize,
    ) -> Result<()> {
        let is_started = std::mem::replace(&mut self.slots[worker].is_started, true);
        let (seed, version) =
            ((!is_started).then(|| seeds.seed()), training.counters.clock.updates);
        let (epsilon, exploration_mode) =
            (training.policy.about.epsilon, training.policy.about.exploration_mode);
        self.send(
            worker,
            Pending::Unroll,
            &Request::Unroll { steps, seed, version, epsilon, exploration_mode },
        )
    }

    fn send(&mut self, worker: usize, pending: Pending, request: &Request) -> Result<()> {
        self.slots[worker].pending.push_back(pending);
        self.workers.send(worker, &messages::json(request))
    }

    fn receive(&mut self, training: &mut Training, timeout: Duration) -> Result<()> {
        let steps = training.steps();
        let events = self.workers.receive(timeout).map_err(|error| match error {
            Error::Invalid(cause) => Error::Contract(format!("after step {steps}, {cause}")),
            other => other,
        });
        for (worker, event) in events? {
            let slot = &mut self.slots[worker];
            let what = match event {
                WorkerEvent::Reply(bytes) => {
                    self.take_reply(worker, &bytes, training)?;
                    continue;
                }
                WorkerEvent::Lost(cause) => {
                    (slot.is_live, slot.is_started) = (false, false);
                    slot.pending.clear();
                    format!("is lost ({cause})")
                }
                WorkerEvent::Replaced => {
                    slot.is_live = true;
                    "is replaced".into()
                }
            };
            let (live, all) = (self.live().count(), self.slots.len());
            training.log.warnings.push(format!(
                "at step {steps}, worker {worker} {what}; training continues with {live} of {all}"
            ));
        }
        Ok(())
    }

    fn take_reply(&mut self, worker: usize, bytes: &[u8], training: &mut Training) -> Result<()> {
        match self.slots[worker].pending.pop_front() {
            Some(Pending::Unroll) => {
                let unroll = messages::unpack(bytes, &training.run.log_info)?;
                let steps = unroll.len() * self.slots[worker].envs;
                training.log.add("ray/bytes_per_step", bytes.len() as f64 / steps as f64);
                training.log.add("ray/workers", self.live().count() as f64);
                self.arrived.push_back((worker, unroll));
            }
            Some(Pending::Evaluate(part)) => self.scores[part] = Some(messages::from_bytes(bytes)?),
            Some(Pending::Cancelled) | None => {}
        }
        Ok(())
    }
}
