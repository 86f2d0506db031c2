//! The public face. [`Agent`] builds its parts and drives them, and none of them knows it.

mod advice;
mod auto;
mod clone;
mod create;
mod data;
mod evaluate;
mod learn;
mod load;
mod own_loop;
mod parts;
mod pretrained;
mod record;

pub use learn::{Learning, Progress, Turn};
pub use load::Checkpoint;
pub use parts::Agent;
pub use pretrained::pack_weights;
