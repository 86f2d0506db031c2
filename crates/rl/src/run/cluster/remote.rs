//! The learner's side: which worker is asked for what, and in what order their steps are learned from.
//!
//! No order is ever repeated, and a lost worker's successor starts new episodes, so no step counts twice.

use std::collections::VecDeque;
use std::time::Duration;

use kestrel_env::{ObsNormalizer, Rng};

use super::wire::{self, Brief, Order};
use super::{Cluster, News, Workers};
use crate::algo::{Data, Run};
use crate::run::actors::{Acted, Role, Unroll};
use crate::run::collecting::share;
use crate::run::core::Core;
use crate::run::trial::TICK;
use crate::run::{Evaluation, Poll, Trial};
use crate::{Error, Policy, Result};

/// The least steps of an unroll for replay, which makes the cost of a call small, and how many of them a
/// worker may be ahead of the learner.
const FOR_REPLAY: Pace = Pace::Ahead { steps: 32, unrolls: 2 };

#[derive(Clone, Copy)]
enum Pace {
    /// The workers collect a rollout on the latest weights, and then wait for its updates.
    InRounds { rollout: usize },
    /// Each has up to `unrolls` asked of it that the learner has yet to begin on.
    Ahead { steps: usize, unrolls: usize },
}

impl Pace {
    fn of(core: &Core) -> Self {
        match (core.trainer.data(), core.free_actors()) {
            (_, Some((steps, actors))) => Self::Ahead { steps, unrolls: actors.queue_size },
            (Data::Rollout { n_steps, .. }, _) => {
                Self::InRounds { rollout: n_steps * core.run.n_envs }
            }
            (Data::Replay(_), _) => FOR_REPLAY,
        }
    }
}

/// An order that is yet to be answered.
#[derive(Clone, Copy, PartialEq)]
enum Asked {
    Unroll,
    /// This part of an evaluation.
    Score(usize),
    /// Its answer is no longer wanted.
    Void,
}

struct Place {
    envs: usize,
    is_live: bool,
    /// Whether its next unroll goes on from the last.
    is_started: bool,
    asked: VecDeque<Asked>,
}

pub(in crate::run) struct Remote {
    workers: Box<dyn Workers>,
    places: Vec<Place>,
    /// Unrolls that wait for the learner, each with its worker, and the rest of the one that it is at.
    arrived: VecDeque<(usize, Unroll)>,
    current: Unroll,
    /// The parts of an evaluation that have come.
    scores: Vec<Option<Evaluation>>,
    /// In rounds, each worker's normaliser goes on from the learner's, and so must a copy for each unroll.
    published: Option<ObsNormalizer>,
    followed: Option<ObsNormalizer>,
}

impl Remote {
    /// Starts `workers`, or with 0 one for each environment, as far as the cluster has room.
    pub(in crate::run) fn hire(cluster: &dyn Cluster, core: &Core) -> Result<Self> {
        let count = match core.run.workers {
            0 => cluster.cpus()?.clamp(1, core.run.n_envs),
            count => count,
        };
        let normalizes = matches!(Pace::of(core), Pace::InRounds { .. });
        let (mut briefs, mut places, mut first_env) = (Vec::new(), Vec::new(), 0);
        for worker in 0..count {
            let run = Run { workers: 0, ..share(&core.run, worker, count) };
            let (envs, role) = (run.n_envs, Role { first_env, noting: core.noting(), normalizes });
            briefs.push(wire::json(&Brief { policy: core.policy.about.clone(), run, role }));
            places.push(Place { envs, is_live: true, is_started: false, asked: VecDeque::new() });
            first_env += envs;
        }
        let workers = cluster.hire(&core.run, briefs)?;
        let (arrived, current, scores) = Default::default();
        Ok(Self { workers, places, arrived, current, scores, published: None, followed: None })
    }

    /// Gives `core` the next step of any worker, unless none comes in time. A round of steps is cut to
    /// the number that are `left`.
    pub(in crate::run) fn feed(
        &mut self,
        core: &mut Core,
        seeds: &mut Rng,
        left: u64,
        patience: Duration,
    ) -> Result<Option<Acted>> {
        let pace = Pace::of(core);
        if let Pace::InRounds { rollout } = pace {
            self.forget_stale_round(core);
            if self.current.is_empty() {
                let left = rollout.saturating_sub(core.store.len()).min(left as usize);
                self.collect_round(core, seeds, left, patience)?;
            }
        }
        if let Pace::Ahead { steps, unrolls } = pace
            && self.current.is_empty()
        {
            self.keep_ahead(core, seeds, steps, unrolls)?;
            if self.arrived.is_empty() {
                self.listen(core, patience)?;
            }
            self.begin_unroll();
            self.keep_ahead(core, seeds, steps, unrolls)?;
        }

        let Some(acted) = self.current.pop_front() else { return Ok(None) };
        core.check_given_cost(&acted.step)?;
        // Updates wait for the whole of a round, so that none of its steps is off-policy.
        let is_whole = self.current.is_empty() && self.arrived.is_empty();
        let may_update = is_whole || matches!(pace, Pace::Ahead { .. });
        core.record_acted(&acted, self.followed.as_mut(), may_update);
        Ok(Some(acted))
    }

    fn begin_unroll(&mut self) {
        self.current = self.arrived.pop_front().unwrap_or_default().1;
        self.followed.clone_from(&self.published);
    }

    /// Asks for a round of `left` steps if none is under way, and begins on it once all of it has come.
    fn collect_round(
        &mut self,
        core: &mut Core,
        seeds: &mut Rng,
        left: usize,
        patience: Duration,
    ) -> Result<()> {
        if !self.awaits_unrolls() && self.arrived.is_empty() {
            let envs: usize = self.live().map(|worker| self.places[worker].envs).sum();
            self.publish(core)?;
            self.published.clone_from(&core.policy.encoder.normalizer);
            for worker in self.live().collect::<Vec<_>>() {
                self.ask_unroll(worker, core, seeds, left.div_ceil(envs).max(1))?;
            }
        }
        if self.awaits_unrolls() || self.arrived.is_empty() {
            self.listen(core, patience)?;
        }
        if !self.awaits_unrolls() {
            // In the workers' order, a run repeats.
            self.arrived.make_contiguous().sort_by_key(|&(worker, _)| worker);
            self.begin_unroll();
        }
        Ok(())
    }

    /// Weights that are set from outside, in the middle of a round, make the rest of it off-policy.
    fn forget_stale_round(&mut self, core: &Core) {
        let is_under_way =
            || !self.current.is_empty() || !self.arrived.is_empty() || self.awaits_unrolls();
        if core.has_new_weights && is_under_way() {
            (self.current, self.arrived) = Default::default();
            for place in &mut self.places {
                place.asked.iter_mut().for_each(|asked| *asked = Asked::Void);
                place.is_started = false;
            }
        }
    }

    fn keep_ahead(
        &mut self,
        core: &mut Core,
        seeds: &mut Rng,
        steps: usize,
        unrolls: usize,
    ) -> Result<()> {
        let mut open: Vec<_> = self.places.iter().map(|place| place.asked.len()).collect();
        self.arrived.iter().for_each(|&(worker, _)| open[worker] += 1);
        for worker in self.live().collect::<Vec<_>>() {
            for _ in open[worker]..unrolls {
                if core.has_new_weights {
                    self.publish(core)?;
                }
                self.ask_unroll(worker, core, seeds, steps)?;
            }
        }
        Ok(())
    }

    /// Shares a trial's episodes out between the workers. Those of one that is lost go to another.
    /// It scores the learner's policy, or an `other` with the same networks.
    pub(in crate::run) fn evaluate(
        &mut self,
        core: &mut Core,
        other: Option<&mut Policy>,
        trial: Trial,
        poll: Poll,
    ) -> Result<Evaluation> {
        if let Pace::InRounds { .. } = Pace::of(core) {
            self.forget_stale_round(core);
        }
        let is_own = other.is_none();
        match other {
            Some(policy) => self.workers.publish(&policy.export_bytes())?,
            None => self.publish(core)?,
        }
        let (epsilon, manner) = (core.policy.about.epsilon, core.policy.about.manner);
        let parts: Vec<_> = trial.parts(self.live().count().max(1)).collect();
        self.scores = vec![None; parts.len()];
        while self.scores.contains(&None) {
            for (part, &trial) in parts.iter().enumerate() {
                let is_asked = |place: &Place| place.asked.contains(&Asked::Score(part));
                let is_open = self.scores[part].is_none() && !self.places.iter().any(is_asked);
                let is_scoring = |asked: &Asked| matches!(asked, Asked::Score(_));
                let is_free = |&worker: &usize| !self.places[worker].asked.iter().any(is_scoring);
                if let Some(worker) = is_open.then(|| self.live().find(is_free)).flatten() {
                    self.ask(worker, Asked::Score(part), &Order::Score { trial, epsilon, manner })?;
                }
            }
            self.listen(core, TICK)?;
            poll()?;
        }
        if !is_own {
            self.publish(core)?;
        }
        Ok(self.scores.drain(..).flatten().reduce(Evaluation::joined).expect("there is a part"))
    }

    fn live(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(|&worker| self.places[worker].is_live)
    }

    fn awaits_unrolls(&self) -> bool {
        self.places.iter().any(|place| place.asked.contains(&Asked::Unroll))
    }

    fn publish(&mut self, core: &mut Core) -> Result<()> {
        core.has_new_weights = false;
        self.workers.publish(&core.policy.export_bytes())
    }

    fn ask_unroll(
        &mut self,
        worker: usize,
        core: &Core,
        seeds: &mut Rng,
        steps: usize,
    ) -> Result<()> {
        let is_started = std::mem::replace(&mut self.places[worker].is_started, true);
        let (seed, version) = ((!is_started).then(|| seeds.seed()), core.books.clock.updates);
        let (epsilon, manner) = (core.policy.about.epsilon, core.policy.about.manner);
        self.ask(worker, Asked::Unroll, &Order::Unroll { steps, seed, version, epsilon, manner })
    }

    fn ask(&mut self, worker: usize, asked: Asked, order: &Order) -> Result<()> {
        self.places[worker].asked.push_back(asked);
        self.workers.ask(worker, &wire::json(order))
    }

    fn listen(&mut self, core: &mut Core, patience: Duration) -> Result<()> {
        let steps = core.steps();
        let heard = self.workers.hear(patience).map_err(|error| match error {
            Error::Invalid(cause) => Error::Contract(format!("after step {steps}, {cause}")),
            other => other,
        });
        for (worker, news) in heard? {
            let place = &mut self.places[worker];
            let told = match news {
                News::Answer(bytes) => {
                    self.take(worker, &bytes, core)?;
                    continue;
                }
                News::Lost(cause) => {
                    (place.is_live, place.is_started) = (false, false);
                    place.asked.clear();
                    format!("is lost ({cause})")
                }
                News::Back => {
                    place.is_live = true;
                    "is replaced".into()
                }
            };
            let (live, all) = (self.live().count(), self.places.len());
            core.log.warnings.push(format!(
                "at step {steps}, worker {worker} {told}; training goes on with {live} of {all}"
            ));
        }
        Ok(())
    }

    fn take(&mut self, worker: usize, bytes: &[u8], core: &mut Core) -> Result<()> {
        match self.places[worker].asked.pop_front() {
            Some(Asked::Unroll) => {
                let unroll = wire::unpack(bytes, &core.run.log_info)?;
                let steps = unroll.len() * self.places[worker].envs;
                core.log.add("ray/bytes_per_step", bytes.len() as f64 / steps as f64);
                core.log.add("ray/workers", self.live().count() as f64);
                self.arrived.push_back((worker, unroll));
            }
            Some(Asked::Score(part)) => self.scores[part] = Some(wire::from_bytes(bytes)?),
            Some(Asked::Void) | None => {}
        }
        Ok(())
    }
}
