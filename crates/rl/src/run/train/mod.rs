//! The policy, the buffer and the updates, apart from environments, files and wall time.

mod actor_step;
mod behavior;
mod buffer;
mod build;
mod clone_warmup;
mod counters;
mod lagged_policy;
mod overlap;
mod policy_state;
mod training;
mod updater;

pub(crate) use actor_step::ActorStep;
pub(crate) use policy_state::{NoteKind, PolicyStates};
pub(crate) use training::Training;
