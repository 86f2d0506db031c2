//! A small reverse-mode tape for small networks that are updated very often.
//!
//! Parameters live in [`Block`]s. A loss is written as a formula over [`Var`]s on a [`Tape`], and
//! an [`Optimizer`] differentiates it for the blocks it spans and no others. Every buffer is
//! reused, so a repeated update allocates nothing.
//!
//! Tensors are row-major `f32` matrices. Nothing broadcasts: a shape mismatch is a bug in the
//! caller, and panics with both shapes.

mod block;
mod buffer;
mod cell;
mod conv;
mod device;
mod init;
mod kernel;
mod layer;
mod layout;
mod optimizer;
mod pixels;
mod precision;
mod stack;
mod step;
mod tape;
mod window;
mod workspace;

pub use block::{Block, Gradients};
pub use cell::{Cell, CellKind};
pub use conv::{Conv, Filter};
pub use device::{Adapter, Device, DeviceError};
pub use init::Init;
#[doc(hidden)]
pub use kernel::pool::ThreadPool;
pub use layer::{Activation, Layer, Mode, Pooling, Size};
pub use optimizer::{NonFinite, Optimizer, Stepped};
pub use pixels::Pixels;
pub use precision::Precision;
pub use stack::Stack;
pub use step::Rule;
pub use tape::{Tape, Var};
pub use window::{Grid, Window};
