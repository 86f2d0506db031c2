//! From observations to features: normalized vectors, layers for images and other parts, and a memory.

mod branch;
mod cnn_shape;
mod features;
mod image_shape;
mod layer;
mod layer_norm;
mod lowering;
mod memory;
mod network;
mod part;
mod part_network;
mod pixel_range;
mod shape;
mod shift;
mod vector;

pub(crate) use branch::{Branch, Variation};
pub(crate) use cnn_shape::CnnShape;
pub(crate) use features::{Encoder, OtherGoals, Place, Rows, View, gather, narrow};
pub use image_shape::ChannelOrder;
pub(crate) use image_shape::{Crop, ImageShape};
pub use layer::{Conv, Encoders, Layer, Pool, Sides};
pub(crate) use lowering::Form;
pub use network::EncoderNetwork;
pub(crate) use part::{Flags, Part, PartShape, Placed, Source};
pub(crate) use part_network::PartNetwork;
pub use shape::Recurrent;
pub(crate) use shape::{BranchShape, EncoderShape, Origin};
pub(crate) use vector::{Piece, VectorFeatures};
