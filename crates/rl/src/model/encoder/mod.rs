//! From observations to features: normalised vectors, a CNN for each image, and a memory.

mod features;
mod image_shape;
mod layer_norm;
mod memory;
mod network;
mod pixel_range;
mod shape;
mod vector;

pub(crate) use features::{Encoder, OtherGoals, Place, Rows, View, gather, narrow};
pub use image_shape::ChannelOrder;
pub(crate) use image_shape::{Crop, ImageShape};
pub use network::EncoderNetwork;
pub use shape::Recurrent;
pub(crate) use shape::{CnnShape, EncoderShape};
pub(crate) use vector::{Piece, VectorFeatures};
