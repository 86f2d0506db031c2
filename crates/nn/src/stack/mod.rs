//! A network as data: a list of layers over one flat block, which is one operation on the tape.

mod attention;
pub(crate) mod backward;
mod conv;
pub(crate) mod dense;
mod dense_bf16;
mod embedding;
pub(crate) mod forward;
mod network;
pub(crate) mod noisy;
pub(crate) mod plan;
mod pooling;

pub use network::Stack;
