//! Actors that collect experience on stale copies of the weights.
//!
//! All that passes between an actor and the learner is [`Weights`] one way and unrolls the other,
//! and both can be serialised.

mod actor;
mod crew;
mod lagging;

pub(super) use actor::{Acted, Actor};
pub use crew::ACTOR_THREAD;
pub(super) use crew::{Crew, Next};
pub(super) use lagging::Lagging;
use serde::{Deserialize, Serialize};

/// A policy's numbers, as they stood after `version` updates.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Weights {
    version: u64,
    bytes: Vec<u8>,
}

impl Weights {
    pub(super) fn of(policy: &mut crate::Policy, version: u64) -> Self {
        Self { version, bytes: policy.export_bytes() }
    }
}
