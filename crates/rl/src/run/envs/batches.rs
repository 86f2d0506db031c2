//! Seeding a batch of environments, and splitting it between actors.

use kestrel_env::Rng;

use crate::algo::Run;

/// Seeds of 31 bits, which every simulator takes.
pub(crate) fn seeds(rng: &mut Rng, count: usize) -> Vec<u64> {
    (0..count).map(|_| rng.seed() >> 33).collect()
}

/// The environments and workers of one of `count` actors.
pub(crate) fn actor_share(run: &Run, actor: usize, count: usize) -> Run {
    let part = |total: usize| total / count + usize::from(actor < total % count);
    Run { n_envs: part(run.n_envs), workers: part(run.workers), ..run.clone() }
}
