//! The settings of the encoder: how images are read, the user's own layers, and whether there is a memory.

use kestrel_env::{Image, Layout};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Unused, unused_if};
use crate::model::{
    BranchShape, ChannelOrder, CnnShape, EncoderShape, Encoders, ImageShape, Origin, Placed,
    Recurrent,
};

/// The shortest side that the Nature CNN fits.
const NATURE_SIDE: usize = 36;

/// What stands for the state of a whole team in `critic_only`.
pub(crate) const TEAM_STATE: &str = "team_state";

/// What comes before every other network, and is shared by them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Encoding {
    /// A custom feature extractor: a list of layers for the whole observation, or a table with a
    /// list for each named part.
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>", extend("layers" = true, "fixed" = "by the weights"))]
    pub encoders: Encoders,
    /// The actor and the critics share the layers of `encoders` and `cnn`. Otherwise the actor has its own.
    #[schemars(extend("fixed" = "by the weights"))]
    pub share_features_extractor: bool,
    /// The CNN for each image that `encoders` does not name. Auto is nature from 36 pixels a side,
    /// and small below that. With none, the pixels are the features.
    #[schemars(extend("fixed" = "by the weights"))]
    pub cnn: Cnn,
    /// The width of the dense layer at the end of each image's CNN.
    #[schemars(range(min = 1, max = 1_000_000), extend("fixed" = "by the weights"))]
    pub features_dim: usize,
    /// End each image's CNN with layer norm instead of ReLU.
    #[schemars(extend("fixed" = "by the weights"))]
    pub layer_norm: bool,
    /// Whether an image is channels first or last. Auto takes the shorter of those two axes.
    #[schemars(extend("fixed" = "by the weights"))]
    pub channel_order: ChannelOrder,
    /// The pixel values that are scaled to 0 and 1. With `normalize_obs`, auto is the darkest and
    /// brightest seen in each channel, and otherwise the bounds of the space.
    #[schemars(extend("fixed" = "by the weights"))]
    pub image_scale: ImageScale,
    /// Read a large `Box` of floats or wide integers as an image, and not as a vector.
    #[schemars(extend("fixed" = "by the weights"))]
    pub float_images: bool,
    /// A recurrent layer (GRU or LSTM), which gives the policy a memory for partially observable
    /// tasks.
    #[schemars(extend("fixed" = "by the weights"))]
    pub recurrent: Recurrent,
    /// The number of hidden units in the recurrent layer.
    #[schemars(range(min = 1, max = 1_000_000), extend("fixed" = "by the weights"))]
    pub memory_size: usize,
    /// The parts of the observation that critics see and the actor does not, each by its key, or by keys with dots
    /// between them. In a team, `team_state` is the environment's `state()`, or else all observations.
    #[schemars(extend("fixed" = "by the weights"))]
    pub critic_only: Vec<String>,
}

/// The convolutions for an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cnn {
    /// Nature if it fits, and otherwise small.
    Auto,
    /// Those of Mnih et al. (2015).
    Nature,
    /// 16 and then 32 kernels of 3 by 3, as far as they fit, with a stride of 2 above 12 pixels a side.
    Small,
    /// The residual network of Espeholt et al. (2018).
    Impala,
    /// The pixels are the features.
    None,
}

/// What an image is scaled by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ImageScale {
    /// What it holds, if observations are normalized.
    Auto,
    /// The bounds of its space.
    Bounds,
}

impl Default for Encoding {
    fn default() -> Self {
        Self {
            encoders: Encoders::default(),
            share_features_extractor: true,
            cnn: Cnn::Auto,
            features_dim: 128,
            layer_norm: false,
            channel_order: ChannelOrder::Auto,
            image_scale: ImageScale::Auto,
            float_images: true,
            recurrent: Recurrent::None,
            memory_size: 64,
            critic_only: Vec::new(),
        }
    }
}

impl Encoding {
    /// The encoder for these observations, which looks at the `crop` of each image's side. An image that
    /// `has_layers` of its own gets no filters.
    pub(crate) fn shape(
        &self,
        layout: &Layout,
        crop: impl Fn(usize) -> usize,
        has_layers: impl Fn(usize) -> bool,
    ) -> Result<EncoderShape, String> {
        let Self { features_dim, layer_norm, recurrent, memory_size, .. } = *self;
        let mut images = layout.images(self.reads_float_images());
        let cnn_shapes = images.clone().enumerate().map(|(index, image)| {
            self.cnn_shape(if has_layers(index) { Cnn::None } else { self.cnn }, image, &crop)
        });
        let cnn_shapes: Vec<_> = cnn_shapes.collect::<Result<_, _>>()?;
        Ok(EncoderShape {
            float_images: images.any(|image| !image.is_bytes),
            scales_images: self.image_scale == ImageScale::Auto && !cnn_shapes.is_empty(),
            cnn_shapes,
            features_dim,
            layer_norm,
            recurrent,
            memory_size,
            critic_only: Vec::new(),
            parts: Vec::new(),
            is_unshared: !self.share_features_extractor,
        })
    }

    /// Whether critics see the state of the whole team.
    #[doc(hidden)]
    pub fn has_team_state(&self) -> bool {
        self.critic_only.iter().any(|name| name == TEAM_STATE)
    }

    /// Without a CNN, each of their numbers is better off with a scale of its own.
    pub(crate) fn reads_float_images(&self) -> bool {
        self.float_images && self.cnn != Cnn::None
    }

    fn cnn_shape(
        &self,
        cnn: Cnn,
        image: &Image,
        crop: impl Fn(usize) -> usize,
    ) -> Result<CnnShape, String> {
        let image_shape = ImageShape::new(image, self.channel_order);
        let crop = [image_shape.height, image_shape.width].map(crop);
        let side = crop[0].min(crop[1]);
        if crop[0] > image_shape.height || crop[1] > image_shape.width {
            return Err(format!(
                "crop_size is {}, but an image is only {image_shape}; lower it",
                crop[0]
            ));
        }
        let filters = match cnn {
            Cnn::None | Cnn::Impala => Vec::new(),
            Cnn::Auto | Cnn::Nature if side >= NATURE_SIDE => {
                vec![[32, 8, 4], [64, 4, 2], [64, 3, 1]]
            }
            Cnn::Nature => {
                return Err(format!(
                    "the nature cnn needs {NATURE_SIDE} pixels a side, but gets {side} of an image \
                     that is {image_shape}; set cnn to small, or check channel_order"
                ));
            }
            Cnn::Auto | Cnn::Small => {
                let layers = [16, 32].map(|channels| [channels, 3, if side > 12 { 2 } else { 1 }]);
                layers[..((side - 1) / 2).min(2)].to_vec()
            }
        };
        Ok(CnnShape { image_shape, crop, filters })
    }

    /// For the `shape` that it gives in the `layout`.
    pub(crate) fn unused(&self, layout: &Layout, shape: &EncoderShape) -> Unused {
        let branches = shape.branches(layout);
        let placed = Placed::all(layout, shape.float_images);
        let is_unnamed = |own: &BranchShape| match own.origin {
            Origin::Image(_) => true,
            Origin::Part(index) => {
                shape.parts[index].is_default && placed[own.leaf].image.is_some()
            }
        };
        let has_unnamed = branches.iter().any(is_unnamed);
        let has_cnn = shape.has_cnn() || (has_unnamed && self.cnn == Cnn::Impala);
        let has_channels = layout.images(self.reads_float_images()).any(|own| own.shape.len() > 2)
            || shape.parts.iter().any(|part| placed[part.leaves.start].leaf.shape().len() > 2);
        let has_none = |float_images| layout.images(float_images).next().is_none();
        let no_image = "the observation has no image, which is a Box of uint8 or bools with two or more axes, or a large one of other numbers";
        let parts = shape.lowered(layout).unwrap_or_default();
        let has_shiftable_image = has_unnamed || parts.iter().any(|part| part.is_shiftable_image);
        let keys = ["features_dim", "image_scale", "augment", "channel_order"];
        [
            unused_if(
                !has_cnn,
                &["layer_norm"],
                "it follows a cnn, which no image passes through; norm=layer is for hidden layers",
            ),
            unused_if(has_none(self.float_images), &["cnn"], no_image),
            unused_if(
                has_none(self.reads_float_images()),
                &keys[..4 - usize::from(has_channels)],
                no_image,
            ),
            unused_if(
                !has_unnamed && !shape.cnn_shapes.is_empty(),
                &["cnn", "features_dim"],
                "encoders has layers for each image",
            ),
            unused_if(
                layout.images(true).all(|image| image.is_bytes),
                &["float_images"],
                "no Box of floats or wide integers has the shape of an image",
            ),
            unused_if(!has_shiftable_image, &["augment"], "each image is read as rows or as codes"),
            unused_if(!has_cnn, &keys[..1], "no image passes through a cnn"),
            unused_if(!has_cnn && self.cnn == Cnn::Small, &["cnn"], "no image is 3 pixels a side"),
            unused_if(!has_channels, &["channel_order"], "no image has channels"),
            unused_if(
                !shape.has_layers(),
                &["share_features_extractor"],
                "the observation passes through no encoders or cnn",
            ),
            unused_if(self.recurrent == Recurrent::None, &["memory_size"], "recurrent is none"),
        ]
        .concat()
    }
}
