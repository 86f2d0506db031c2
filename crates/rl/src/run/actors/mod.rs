//! Actors that collect experience on stale copies of the weights.
//!
//! All that passes between an actor and the learner is [`Weights`] one way and unrolls the other.

mod actor;
mod crew;
mod lagging;

pub(super) use actor::{Acted, Actor, Role, Unroll};
pub use crew::ACTOR_THREAD;
pub(super) use crew::{Crew, Next};
pub(super) use lagging::Lagging;

/// A policy's numbers, as they stood after `version` updates.
#[derive(Clone, Default)]
pub(super) struct Weights {
    pub(super) version: u64,
    pub(super) bytes: Vec<u8>,
}

impl Weights {
    pub(super) fn of(policy: &mut crate::Policy, version: u64) -> Self {
        Self { version, bytes: policy.export_bytes() }
    }
}
