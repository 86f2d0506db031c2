//! The policy, the buffer and the updates, apart from environments, files and wall time.

mod actor_step;
mod agent_steps;
mod behavior;
mod buffer;
mod build;
mod clone_warmup;
mod counters;
mod intake;
mod lagged_policy;
mod learner;
mod opponents;
mod overlap;
mod policy_state;
mod pool;
mod rounds;
mod training;
mod updater;

pub(crate) use actor_step::ActorStep;
pub(crate) use agent_steps::AgentSteps;
pub(crate) use opponents::Opponents;
pub(crate) use policy_state::{NoteKind, Noted, PolicyStates};
pub(crate) use training::Training;
