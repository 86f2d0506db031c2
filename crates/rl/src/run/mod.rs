//! Everything around an algorithm, written once: the loop, evaluation, checkpoints and metrics.

mod actors;
mod advice;
mod agent;
mod best;
mod carried;
mod checkpoint;
mod cluster;
mod collecting;
mod core;
mod envs;
mod episodes;
mod evaluation;
mod event;
mod history;
mod journal;
mod learning;
mod machine;
mod memory;
mod own_loop;
mod placement;
mod recorder;
mod records;
mod stepping;
mod tensorboard;

pub use actors::ACTOR_THREAD;
pub use agent::Agent;
pub use checkpoint::Checkpoint;
pub use cluster::{Cluster, News, Worker, Workers};
pub use envs::{Envs, Factory, Purpose, builtin, nearest_builtin};
pub use evaluation::{Evaluation, Poll, Trial, evaluate};
pub use event::{Event, EventKind, StopReason};
pub use history::Row;
pub use learning::{Learning, Progress, Turn};
pub use machine::Growth;
pub use own_loop::Transition;
pub use recorder::{CHECKPOINT, Lock, holds_run, lock};
