//! Actors on threads of their own, and the bounded queue from them to the learner.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use kestrel_env::VecEnv;

use super::actor::{Actor, Unroll, Weights};
use crate::Result;
use crate::run::envs::error_at_step;
use crate::run::train::{ActorStep, Training};

/// How the name of an actor's thread begins.
pub const ACTOR_THREAD: &str = "kestrel-actor-";

/// How long a run that has failed or is interrupted waits for the steps that are under way.
const JOIN_TIMEOUT_ON_FAILURE: Duration = Duration::from_secs(1);
/// How long any other run does. It notices no signal meanwhile, so this must have an end too.
const JOIN_TIMEOUT: Duration = Duration::from_secs(10);

/// What the learner and every actor see.
#[derive(Default)]
struct Shared {
    /// The weights for each unroll that begins from now on.
    latest: Mutex<Arc<Weights>>,
    /// The length of an unroll.
    n_steps: AtomicUsize,
    /// Set by the learner, or by an actor whose thread ends.
    is_stopping: AtomicBool,
}

impl Shared {
    fn latest(&self) -> std::sync::MutexGuard<'_, Arc<Weights>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stops everybody when an actor's thread ends, even by a panic.
struct StopOnDrop(Arc<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.is_stopping.store(true, SeqCst);
    }
}

type Thread = JoinHandle<(Actor, kestrel_env::Result<()>)>;

/// The threads run only from a call of [`ActorPool::step`] to one of [`ActorPool::pause`].
pub(super) struct ActorPool {
    paused: Vec<Actor>,
    threads: Vec<Thread>,
    queue: Option<Receiver<Unroll>>,
    /// Steps that have come, and are yet to be learned from.
    arrived: Unroll,
    shared: Arc<Shared>,
    /// Whether it has given up on an actor, and so cannot continue.
    pub(super) has_stuck_actor: bool,
}

impl ActorPool {
    pub(super) fn new(actors: Vec<Actor>) -> Self {
        let (threads, arrived, shared) = Default::default();
        Self { paused: actors, threads, queue: None, arrived, shared, has_stuck_actor: false }
    }

    /// Adds the next step of any actor to `training`, unless none comes in time. The wait is added to
    /// `env_seconds`.
    pub(super) fn step(
        &mut self,
        training: &mut Training,
        timeout: Duration,
        env_seconds: &mut f64,
    ) -> Result<Option<ActorStep>> {
        if std::mem::take(&mut training.has_new_weights) {
            let (version, bytes) = (training.counters.clock.updates, training.export_bytes());
            *self.shared.latest() = Arc::new(Weights { version, bytes });
        }
        let (n_steps, actors) = training.async_actors().expect("it has actors");
        let start = Instant::now();
        let step = self.next(n_steps, actors.queue_size, timeout);
        *env_seconds += start.elapsed().as_secs_f64();
        let step = step.map_err(error_at_step(training.steps()))?;
        Ok(step.inspect(|step| training.add_actor_step(step, &mut [], true)))
    }

    /// The next step of any actor, unless none comes in time. An actor's failure comes ahead of
    /// any steps that wait, and leaves the pool paused.
    fn next(
        &mut self,
        n_steps: usize,
        queue_size: usize,
        timeout: Duration,
    ) -> kestrel_env::Result<Option<ActorStep>> {
        self.shared.n_steps.store(n_steps, SeqCst);
        if self.shared.is_stopping.load(SeqCst) {
            self.pause(false)?;
        }
        if self.arrived.is_empty() {
            if self.queue.is_none() {
                self.start(queue_size)?;
            }
            match self.queue.as_ref().map(|queue| queue.recv_timeout(timeout)) {
                Some(Ok(unroll)) => self.arrived = unroll,
                Some(Err(RecvTimeoutError::Timeout)) => {}
                _ => self.pause(false)?,
            }
        }
        Ok(self.arrived.pop_front())
    }

    fn start(&mut self, queue_size: usize) -> kestrel_env::Result<()> {
        let (sender, queue) = sync_channel(queue_size);
        self.queue = Some(queue);
        for (index, mut actor) in self.paused.drain(..).enumerate() {
            let (sender, guard) = (sender.clone(), StopOnDrop(self.shared.clone()));
            let thread = Builder::new().name(format!("{ACTOR_THREAD}{index}")).spawn(move || {
                let outcome = work(&mut actor, &guard.0, &sender);
                drop(guard);
                (actor, outcome)
            });
            self.threads.push(thread.map_err(|error| kestrel_env::Error::Failed(error.into()))?);
        }
        Ok(())
    }

    /// Ends every thread after the step that it is taking, and keeps all that they have collected.
    /// One whose step does not return is left to end alone, and sooner if the run `is_failing` or an actor is.
    pub(super) fn pause(&mut self, is_failing: bool) -> kestrel_env::Result<()> {
        let is_failing = self.shared.is_stopping.swap(true, SeqCst) || is_failing;
        let deadline =
            Instant::now() + if is_failing { JOIN_TIMEOUT_ON_FAILURE } else { JOIN_TIMEOUT };
        while let Some(queue) = &self.queue {
            match queue.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(unroll) => self.arrived.extend(unroll),
                Err(cause) => {
                    (self.queue, self.has_stuck_actor) = (None, cause == RecvTimeoutError::Timeout)
                }
            }
        }
        self.threads.retain(|thread| !self.has_stuck_actor || thread.is_finished());
        let ended: Vec<_> = self.threads.drain(..).map(JoinHandle::join).collect();
        self.shared.is_stopping.store(self.has_stuck_actor, SeqCst);
        let mut outcome = Ok(());
        for result in ended {
            let (actor, own) = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.paused.push(actor);
            outcome = outcome.and(own);
        }
        outcome
    }

    /// Lends the first actor's environments while the pool is paused. It then starts new episodes in them.
    pub(super) fn lend_envs(&mut self) -> Option<&mut dyn VecEnv> {
        self.paused.first_mut().map(|actor| {
            actor.is_started = false;
            &mut *actor.envs as _
        })
    }
}

impl Drop for ActorPool {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, SeqCst);
        self.queue = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Sends unroll after unroll, each on the latest weights. The last one may be short.
fn work(actor: &mut Actor, shared: &Shared, queue: &SyncSender<Unroll>) -> kestrel_env::Result<()> {
    let mut outcome = Ok(());
    while !shared.is_stopping.load(SeqCst) {
        let (weights, mut unroll) = (shared.latest().clone(), Unroll::new());
        actor.set_weights(&weights);
        while unroll.len() < shared.n_steps.load(SeqCst) && !shared.is_stopping.load(SeqCst) {
            outcome = actor.step().map(|step| unroll.push_back(step));
            shared.is_stopping.fetch_or(outcome.is_err(), SeqCst);
        }
        if queue.send(unroll).is_err() {
            break;
        }
    }
    outcome
}
