//! Actors on threads of their own, and the bounded queue from them to the learner.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use kestrel_env::VecEnv;

use super::actor::Unroll;
use super::{Acted, Actor, Weights};

/// How the name of an actor's thread begins.
pub const ACTOR_THREAD: &str = "kestrel-actor-";

/// How long a run that has failed or is interrupted waits for the steps that are under way.
const GRACE: Duration = Duration::from_secs(1);
/// How long any other run does. It notices no signal meanwhile, so this must have an end too.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the learner and every actor see.
#[derive(Default)]
struct Board {
    latest: Mutex<Arc<Weights>>,
    /// The length of an unroll.
    n_steps: AtomicUsize,
    /// Set by the learner, or by an actor whose thread ends.
    is_stopping: AtomicBool,
}

impl Board {
    fn latest(&self) -> std::sync::MutexGuard<'_, Arc<Weights>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stops everybody when an actor's thread ends, even by a panic.
struct Alarm(Arc<Board>);

impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.is_stopping.store(true, SeqCst);
    }
}

type Thread = JoinHandle<(Actor, kestrel_env::Result<()>)>;

/// The threads run only from a call of [`Crew::next`] to one of [`Crew::rest`].
pub(in crate::run) struct Crew {
    resting: Vec<Actor>,
    threads: Vec<Thread>,
    queue: Option<Receiver<Unroll>>,
    /// Steps that have come, and are yet to be learned from.
    arrived: Unroll,
    board: Arc<Board>,
    /// Whether it has given up on an actor, and so cannot go on.
    pub(in crate::run) is_short: bool,
}

/// How a crew is to work, as the settings stand.
#[derive(Clone, Copy)]
pub(in crate::run) struct Next {
    pub(in crate::run) n_steps: usize,
    pub(in crate::run) queue_size: usize,
    /// How long to wait for a step.
    pub(in crate::run) patience: Duration,
}

impl Crew {
    pub(in crate::run) fn new(actors: Vec<Actor>) -> Self {
        let (threads, arrived, board) = Default::default();
        Self { resting: actors, threads, queue: None, arrived, board, is_short: false }
    }

    /// The weights for each unroll that begins from now on.
    pub(in crate::run) fn publish(&self, weights: Weights) {
        *self.board.latest() = Arc::new(weights);
    }

    /// The next step of any actor, unless none comes in time. An actor's failure comes ahead of
    /// any steps that wait, and leaves the crew at rest.
    pub(in crate::run) fn next(&mut self, how: Next) -> kestrel_env::Result<Option<Acted>> {
        self.board.n_steps.store(how.n_steps, SeqCst);
        if self.board.is_stopping.load(SeqCst) {
            self.rest(false)?;
        }
        if self.arrived.is_empty() {
            if self.queue.is_none() {
                self.start(how)?;
            }
            match self.queue.as_ref().map(|queue| queue.recv_timeout(how.patience)) {
                Some(Ok(unroll)) => self.arrived = unroll,
                Some(Err(RecvTimeoutError::Timeout)) => {}
                _ => self.rest(false)?,
            }
        }
        Ok(self.arrived.pop_front())
    }

    fn start(&mut self, how: Next) -> kestrel_env::Result<()> {
        let (sender, queue) = sync_channel(how.queue_size);
        self.queue = Some(queue);
        for (index, mut actor) in self.resting.drain(..).enumerate() {
            let (sender, alarm) = (sender.clone(), Alarm(self.board.clone()));
            let thread = Builder::new().name(format!("{ACTOR_THREAD}{index}")).spawn(move || {
                let outcome = work(&mut actor, &alarm.0, &sender);
                drop(alarm);
                (actor, outcome)
            });
            self.threads.push(thread.map_err(|error| kestrel_env::Error::Failed(error.into()))?);
        }
        Ok(())
    }

    /// Ends every thread after the step that it is taking, and keeps all that they have collected.
    /// One whose step does not return is left to end alone, and sooner if the run `is_failing` or an actor is.
    pub(in crate::run) fn rest(&mut self, is_failing: bool) -> kestrel_env::Result<()> {
        let is_failing = self.board.is_stopping.swap(true, SeqCst) || is_failing;
        let deadline = Instant::now() + if is_failing { GRACE } else { PATIENCE };
        while let Some(queue) = &self.queue {
            match queue.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(unroll) => self.arrived.extend(unroll),
                Err(cause) => {
                    (self.queue, self.is_short) = (None, cause == RecvTimeoutError::Timeout)
                }
            }
        }
        self.threads.retain(|thread| !self.is_short || thread.is_finished());
        let ended: Vec<_> = self.threads.drain(..).map(JoinHandle::join).collect();
        self.board.is_stopping.store(self.is_short, SeqCst);
        let mut outcome = Ok(());
        for result in ended {
            let (actor, own) = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.resting.push(actor);
            outcome = outcome.and(own);
        }
        outcome
    }

    /// Lends the first actor's environments while all rest. It then starts new episodes in them.
    pub(in crate::run) fn lend(&mut self) -> Option<&mut dyn VecEnv> {
        self.resting.first_mut().map(|actor| {
            actor.is_started = false;
            &mut *actor.envs as _
        })
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.is_stopping.store(true, SeqCst);
        self.queue = None;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Sends unroll after unroll, each on the latest weights. The last one may be short.
fn work(actor: &mut Actor, board: &Board, queue: &SyncSender<Unroll>) -> kestrel_env::Result<()> {
    let mut outcome = Ok(());
    while !board.is_stopping.load(SeqCst) {
        let (weights, mut unroll) = (board.latest().clone(), Unroll::new());
        actor.take_weights(&weights);
        while unroll.len() < board.n_steps.load(SeqCst) && !board.is_stopping.load(SeqCst) {
            outcome = actor.act().map(|acted| unroll.push_back(acted));
            board.is_stopping.fetch_or(outcome.is_err(), SeqCst);
        }
        if queue.send(unroll).is_err() {
            break;
        }
    }
    outcome
}
