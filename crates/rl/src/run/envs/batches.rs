//! Seeding a batch of environments, and splitting it between actors.

use kestrel_env::Rng;

use crate::algo::Run;
use crate::run::resources::machine;

/// Automatic workers are so few that each has this much of the memory, of which a simulator's takes about a tenth.
const MEMORY_PER_PROCESS: f64 = 1e9;

/// The most processes, with this one, that a batch is shared out between unasked.
pub fn max_processes(run: &Run) -> usize {
    run.thread_count().min(run.n_envs).min((*machine::TOTAL / MEMORY_PER_PROCESS) as usize)
}

/// Seeds of 31 bits, which every simulator takes.
pub(crate) fn seeds(rng: &mut Rng, count: usize) -> Vec<u64> {
    (0..count).map(|_| rng.seed() >> 33).collect()
}

/// The environments, workers and cores of one of `count` actors.
pub(crate) fn actor_share(run: &Run, actor: usize, count: usize) -> Run {
    let part = |total: usize| total / count + usize::from(actor < total % count);
    let threads = Some(part(run.thread_count()).max(1));
    Run { n_envs: part(run.n_envs), workers: run.workers.map(part), threads, ..run.clone() }
}
