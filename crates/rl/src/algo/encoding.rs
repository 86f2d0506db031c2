//! The settings of the encoder: how images are read, and whether there is a memory.

use kestrel_env::{Image, Layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Unused, unused_if};
use crate::model::{CameraShape, ChannelOrder, EncoderShape, Picture, Recurrent};

/// The least side that the Nature CNN fits.
const NATURE_SIDE: usize = 36;

/// What comes before every other network, and is shared by them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Encoding {
    /// The convolutions that each image passes through. Auto is nature from 36 pixels a side, and
    /// small below. With none, the pixels are the features.
    #[schemars(extend("fixed" = "by the weights"))]
    pub cnn: Cnn,
    /// The width of the dense layer that follows them.
    #[schemars(range(min = 1, max = 1_000_000), extend("fixed" = "by the weights"))]
    pub features_dim: usize,
    /// End that layer with layer norm, in place of ReLU.
    #[schemars(extend("fixed" = "by the weights"))]
    pub layer_norm: bool,
    /// Where an image's channels are among its last three axes. Auto takes the shorter end.
    #[schemars(extend("fixed" = "by the weights"))]
    pub channel_order: ChannelOrder,
    /// A memory of the episode so far, for tasks that hide part of their state.
    #[schemars(extend("fixed" = "by the weights"))]
    pub recurrent: Recurrent,
    /// The units of that memory.
    #[schemars(range(min = 1, max = 1_000_000), extend("fixed" = "by the weights"))]
    pub memory_size: usize,
}

/// The convolutions for an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cnn {
    /// The largest of the others that fits.
    Auto,
    /// Those of Mnih et al. (2015).
    Nature,
    /// 16 and then 32 kernels of 3 by 3, as far as they fit, with a stride of 2 above 12 pixels a side.
    Small,
    /// The pixels are the features.
    None,
}

impl Default for Encoding {
    fn default() -> Self {
        Self {
            cnn: Cnn::Auto,
            features_dim: 128,
            layer_norm: false,
            channel_order: ChannelOrder::Auto,
            recurrent: Recurrent::None,
            memory_size: 64,
        }
    }
}

impl Encoding {
    /// The encoder for these observations, which looks at the `crop` of each image's side.
    pub(crate) fn shape(
        &self,
        layout: &Layout,
        crop: impl Fn(usize) -> usize,
    ) -> Result<EncoderShape, String> {
        let Self { features_dim, layer_norm, recurrent, memory_size, .. } = *self;
        let cameras = layout.images().iter().map(|image| self.camera(image, &crop));
        Ok(EncoderShape {
            cameras: cameras.collect::<Result<_, _>>()?,
            features_dim,
            layer_norm,
            recurrent,
            memory_size,
        })
    }

    fn camera(&self, image: &Image, crop: impl Fn(usize) -> usize) -> Result<CameraShape, String> {
        let picture = Picture::new(image, self.channel_order);
        let crop = [picture.height, picture.width].map(crop);
        let side = crop[0].min(crop[1]);
        if crop[0] > picture.height || crop[1] > picture.width {
            return Err(format!(
                "crop_size is {}, but an image is only {picture}; lower it",
                crop[0]
            ));
        }
        let filters = match self.cnn {
            Cnn::None => Vec::new(),
            Cnn::Auto | Cnn::Nature if side >= NATURE_SIDE => {
                vec![[32, 8, 4], [64, 4, 2], [64, 3, 1]]
            }
            Cnn::Nature => {
                return Err(format!(
                    "the nature cnn needs {NATURE_SIDE} pixels a side, but gets {side} of an image \
                     that is {picture}; set cnn to small, or check channel_order"
                ));
            }
            Cnn::Auto | Cnn::Small => {
                let layers = [16, 32].map(|channels| [channels, 3, if side > 12 { 2 } else { 1 }]);
                layers[..((side - 1) / 2).min(2)].to_vec()
            }
        };
        Ok(CameraShape { picture, crop, filters })
    }

    pub(crate) fn unused(&self, layout: &Layout) -> Unused {
        let keys = ["features_dim", "layer_norm", "cnn", "channel_order"];
        let has_cnn = self.shape(layout, |side| side).map_or(true, |shape| shape.has_cnn());
        let has_channels = layout.images().iter().any(|image| image.shape.len() > 2);
        [
            unused_if(layout.images().is_empty(), &keys, "the observation has no image, which is a Box of uint8 or bools with two or more axes"),
            unused_if(!has_cnn, &keys[..2], "no image passes through a cnn"),
            unused_if(!has_cnn && self.cnn == Cnn::Small, &["cnn"], "no image is 3 pixels a side"),
            unused_if(!has_channels, &keys[3..], "no image has channels"),
            unused_if(self.recurrent == Recurrent::None, &["memory_size"], "recurrent is none"),
        ]
        .concat()
    }
}
