//! A network as data: a list of layers over one flat block, which is one operation on the tape.

pub(crate) mod backward;
pub(crate) mod dense;
mod dense_bf16;
pub(crate) mod forward;
mod network;
pub(crate) mod noisy;
pub(crate) mod plan;

pub use network::Stack;
