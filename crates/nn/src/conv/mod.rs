//! Convolutions with ReLU over an image, which are one operation on the tape.
//!
//! An image goes through all the layers before the next one starts, and a band of its patches at a
//! time is laid out as rows for a matrix product. So the scratch memory fits in the cache, whatever
//! the batch. Activations are `[height, width, channels]`, which makes each line of a patch one run.

mod in_bf16;
mod network;
mod passes;
mod patches;

pub use network::Conv;
pub(crate) use passes::Passed;
pub use patches::Filter;
pub(crate) use patches::Layer;
