//! Helper threads for pieces of work that last tens of microseconds.
//!
//! The calling thread takes part, nothing is allocated, and helpers spin for a moment before they
//! sleep, so a hand-over costs under a microsecond. Pieces are claimed, not assigned: on a busy
//! machine the caller does them all instead of waiting for a helper to be scheduled.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, TryLockError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Long enough to bridge a simulator step between two updates.
const SPIN: Duration = Duration::from_micros(500);

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    /// Helpers hold the read lock for as long as they use the job.
    job: RwLock<Option<Job<'static>>>,
    posted: AtomicU64,
    panicked: AtomicBool,
    closed: AtomicBool,
}

/// The calling thread, and its helpers.
pub struct ThreadPool {
    threads: usize,
    board: Arc<Board>,
    /// Started by the first work that is worth sharing.
    helpers: OnceLock<Vec<JoinHandle<()>>>,
}

impl ThreadPool {
    /// With so many `threads` in all.
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), board: Arc::default(), helpers: OnceLock::new() }
    }

    /// How many threads to put on `work` if each needs `worthwhile` of it.
    #[inline]
    pub(crate) fn share(&self, work: usize, worthwhile: usize) -> usize {
        (work / worthwhile).clamp(1, self.threads)
    }

    /// Calls `work` on each piece, on any of the threads.
    #[inline]
    pub(crate) fn for_each<P>(
        &mut self,
        pieces: impl ExactSizeIterator<Item = P> + Send,
        work: impl Fn(P) + Sync,
    ) {
        let helpers = pieces.len().min(self.threads).saturating_sub(1);
        if helpers == 0 {
            return pieces.for_each(work);
        }
        let pieces = Mutex::new(pieces);
        let claim = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.run(helpers, &|| std::iter::from_fn(claim).for_each(&work), || ());
    }

    /// Calls `here` on this thread, and `anywhere` beside it if a helper is free, or else after it.
    pub fn join<A, B: Send>(
        &mut self,
        here: impl FnOnce() -> A,
        anywhere: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let (piece, result) = (Mutex::new(Some(anywhere)), Mutex::new(None));
        let job = || {
            let claimed = piece.lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(value) = claimed.map(|work| work()) {
                *result.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
            }
        };
        let own = self.run(1, &job, here);
        (own, result.into_inner().ok().flatten().expect("some thread has done it"))
    }

    /// This thread joins the `job` after what it does `first`.
    fn run<R>(&mut self, helpers: usize, job: Job, first: impl FnOnce() -> R) -> R {
        struct Withdraw<'a>(&'a Board);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                self.0.set(None);
            }
        }

        let board = &self.board;
        let started = self.helpers.get_or_init(|| {
            // A thread that the system refuses only leaves more for the others.
            let start = |board: Arc<Board>| thread::Builder::new().spawn(move || board.help()).ok();
            (1..self.threads).filter_map(|_| start(board.clone())).collect()
        });
        let withdraw = Withdraw(board);
        // SAFETY: only the lifetime changes. Helpers use the job under the read lock alone, and
        // `withdraw` takes it back under the write lock before this function returns or unwinds.
        board.set(Some(unsafe { std::mem::transmute::<Job, Job<'static>>(job) }));
        board.posted.fetch_add(1, SeqCst);
        started.iter().take(helpers).for_each(|helper| helper.thread().unpark());
        let result = first();
        job();
        drop(withdraw);
        assert!(!board.panicked.swap(false, SeqCst), "a helper thread panicked");
        result
    }
}

impl Board {
    /// Replaces the job, once no helper is using it.
    fn set(&self, job: Option<Job<'static>>) {
        for attempt in 0_u64.. {
            match self.job.try_write() {
                Ok(mut slot) => return *slot = job,
                Err(TryLockError::Poisoned(slot)) => return *slot.into_inner() = job,
                Err(TryLockError::WouldBlock) => pause(attempt),
            }
        }
    }

    fn help(&self) {
        let mut seen = 0;
        let mut idle_since = Instant::now();
        for attempt in 0_u64.. {
            let posted = self.posted.load(SeqCst);
            if self.closed.load(SeqCst) {
                return;
            } else if posted != seen {
                seen = posted;
                if let Ok(slot) = self.job.try_read()
                    && let Some(job) = *slot
                    && catch_unwind(AssertUnwindSafe(job)).is_err()
                {
                    self.panicked.store(true, SeqCst);
                }
                idle_since = Instant::now();
            } else if idle_since.elapsed() > SPIN {
                thread::park();
            } else {
                pause(attempt);
            }
        }
    }
}

/// Waits an instant, and now and then offers the core to a thread that has work.
fn pause(attempt: u64) {
    if attempt % 128 == 127 { thread::yield_now() } else { std::hint::spin_loop() }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.board.closed.store(true, SeqCst);
        for helper in self.helpers.take().into_iter().flatten() {
            helper.thread().unpark();
            // A helper's panic was raised by `run` already.
            let _ = helper.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_piece_is_done_exactly_once() {
        let mut pool = ThreadPool::new(3);
        let mut counts = [0; 7];
        for _ in 0..20_000 {
            pool.for_each(counts.iter_mut(), |count| *count += 1);
        }
        assert_eq!(counts, [20_000; 7]);
    }

    #[test]
    fn two_things_are_done_at_once_unless_there_is_one_thread() {
        let both = std::sync::Barrier::new(2);
        let meet = || (both.wait(), thread::current().id()).1;
        let (here, there) = ThreadPool::new(2).join(meet, meet);
        assert!(here == thread::current().id() && there != here);
        assert_eq!(ThreadPool::new(1).join(|| 1, || thread::current().id()), (1, here));
    }

    #[test]
    #[should_panic]
    fn a_panic_on_any_thread_reaches_the_caller() {
        ThreadPool::new(2).for_each(0..64, |piece| assert_ne!(piece, 40));
    }
}
