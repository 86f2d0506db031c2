//! Everything around an algorithm, written once. Each folder imports only from those below it.
//!
//! | folder | job |
//! |---|---|
//! | `agent` | the public face: builds the four parts below, and drives them |
//! | `record` | the `Recorder`: metrics, checkpoints and the run directory |
//! | `collect` | the `Collector`: where steps come from |
//! | `evaluate` | the `Evaluator`: evaluations, their schedule, the best policy and early stopping |
//! | `train` | `Training`: the policy, the buffer and the updates |
//! | `envs` | making environments, and fitting the settings to them |
//! | `dataset` | reading logs, and recording them |
//! | `resources` | memory and the GPU |

mod agent;
mod algorithm;
mod collect;
mod dataset;
mod envs;
mod evaluate;
mod event;
mod intervals;
mod record;
mod resources;
mod train;
mod warnings;

pub use agent::pack_weights;
pub use agent::{Agent, Checkpoint, Learning, Progress, Turn};
pub use collect::{ACTOR_THREAD, Transition, Worker};
pub use dataset::{Columns, Dataset, Field, Recording, Table};
pub use envs::{
    Cluster, Envs, Factory, Purpose, WorkerEvent, Workers, builtin, max_processes, nearest_builtin,
};
pub use evaluate::{EvalPlan, Evaluation, Opponent, evaluate};
pub use event::{Event, EventKind, StopReason};
pub use intervals::Poll;
pub use record::file_names::is_other_checkpoint;
pub use record::{Lock, Row, holds_run, lock};
pub use resources::machine::Growth;
