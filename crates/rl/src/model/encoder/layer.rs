//! The layers that a user lists for an observation, or for a part of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The user's own layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Encoders {
    /// For the whole observation.
    Whole(Vec<Layer>),
    /// For parts of it, each by its key, or by keys with dots between them.
    Parts(BTreeMap<String, Vec<Layer>>),
}

impl Default for Encoders {
    fn default() -> Self {
        Self::Parts(BTreeMap::new())
    }
}

impl Encoders {
    /// For these parts.
    pub fn of<'a>(parts: impl IntoIterator<Item = (&'a str, Vec<Layer>)>) -> Self {
        Self::Parts(parts.into_iter().map(|(name, layers)| (name.to_owned(), layers)).collect())
    }

    /// Whether weights for it act alike in the `other`.
    pub(crate) fn acts_like(&self, other: &Self) -> bool {
        let acting = |own: &Self| match own {
            Self::Whole(layers) => Self::Whole(Layer::as_they_act(layers)),
            Self::Parts(parts) => {
                Self::of(parts.iter().map(|(name, layers)| (&name[..], Layer::as_they_act(layers))))
            }
        };
        acting(self) == acting(other)
    }
}

/// One step of an encoder. It takes a vector, rows of features, or an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[allow(clippy::enum_variant_names, reason = "layer norm is the name of one")]
pub enum Layer {
    /// On a vector, or on each row.
    Dense {
        /// Its outputs.
        units: usize,
    },
    /// Along rows, or along a vector as one channel.
    Conv1d(Conv),
    /// On an image, or on rows as one channel.
    Conv2d(Conv),
    /// As `Conv1d`, but takes each channel's maximum.
    MaxPool1d(Pool),
    /// As `Conv2d`, but takes each channel's maximum.
    MaxPool2d(Pool),
    /// As `Conv1d`, but takes each channel's mean.
    AvgPool1d(Pool),
    /// As `Conv2d`, but takes each channel's mean.
    AvgPool2d(Pool),
    /// Each channel's maximum over all pixels or rows.
    GlobalMaxPool,
    /// Each channel's mean over them.
    GlobalAvgPool,
    /// Each channel's sum over them.
    GlobalSumPool,
    /// Makes a vector: of an image channel after channel, as in PyTorch, and of rows one after another.
    Flatten,
    /// Swaps rows and columns.
    Transpose,
    /// Over a vector, or over the features of each row or pixel.
    LayerNorm,
    /// Of each feature or channel, with PyTorch's usual constants.
    BatchNorm,
    /// Zeroes some inputs of the pass that a loss fits.
    Dropout {
        /// Their share.
        p: f64,
    },
    /// A learned vector for each code. It must be the first layer, apart from a mask.
    Embedding {
        /// The length of each vector.
        size: usize,
        /// The number of codes, from 0 on. Without it, they are those of the space.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        count: Option<usize>,
    },
    /// Self-attention among all rows or pixels, with its projections before and after it.
    Attention {
        /// They must divide the features.
        heads: usize,
    },
    /// Adds what some layers make of their input to that input.
    Residual {
        /// Those layers.
        layers: Vec<Layer>,
        /// What the input passes through on its way round them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        shortcut: Vec<Layer>,
    },
    /// Makes a set of the rows that are present, which a global pooling ends. It must be the first layer.
    Mask {
        /// The part of the observation that has a flag for each row.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        part: Option<String>,
        /// Or else the column of the rows that holds it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        column: Option<usize>,
    },
    /// Layers that start from given weights, as `kestrel_rl.nn.from_torch` makes them.
    Pretrained {
        /// Those layers.
        layers: Vec<Layer>,
        /// The file that a new agent reads them from.
        weights: String,
        /// Whether they stay as they are, and in inference mode.
        #[serde(default)]
        frozen: bool,
        /// What they divide their part of the observation by, in place of any other scale.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        divisor: Option<f64>,
    },
    /// max(x, 0)
    Relu,
    /// tanh(x)
    Tanh,
    /// x sigmoid(x)
    Silu,
    /// x Phi(x), where Phi is the standard normal distribution function.
    Gelu,
    /// x above 0, and exp(x) - 1 below.
    Elu,
    /// x above 0, and 0.01 x below.
    LeakyRelu,
}

/// A number of pixels along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a size must be a whole number, or a pair of them")]
pub enum Sides {
    /// The same along all.
    All(usize),
    /// Down, and across.
    Each([usize; 2]),
}

impl From<usize> for Sides {
    fn from(side: usize) -> Self {
        Self::All(side)
    }
}

impl From<[usize; 2]> for Sides {
    fn from(sides: [usize; 2]) -> Self {
        Self::Each(sides)
    }
}

/// A convolution. Its fields mean what they do in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Conv {
    pub channels: usize,
    pub kernel_size: Sides,
    #[serde(default = "all::<1>")]
    pub stride: Sides,
    #[serde(default = "all::<0>")]
    pub padding: Sides,
    #[serde(default = "all::<1>")]
    pub dilation: Sides,
}

/// A pooling. Its fields mean what they do in PyTorch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Pool {
    pub kernel_size: Sides,
    /// Without one, it is the kernel's size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stride: Option<Sides>,
    #[serde(default = "all::<0>")]
    pub padding: Sides,
}

fn all<const SIDE: usize>() -> Sides {
    Sides::All(SIDE)
}

impl Conv {
    /// With a stride of 1, and no padding or dilation.
    pub fn new(channels: usize, kernel_size: impl Into<Sides>) -> Self {
        Self {
            channels,
            kernel_size: kernel_size.into(),
            stride: 1.into(),
            padding: 0.into(),
            dilation: 1.into(),
        }
    }

    /// The same with a `stride`.
    pub fn stride(self, stride: impl Into<Sides>) -> Self {
        Self { stride: stride.into(), ..self }
    }

    /// The same with `padding`.
    pub fn padding(self, padding: impl Into<Sides>) -> Self {
        Self { padding: padding.into(), ..self }
    }

    /// The same with a `dilation`.
    pub fn dilation(self, dilation: impl Into<Sides>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }
}

impl Pool {
    /// With a stride of the kernel's size, and no padding.
    pub fn new(kernel_size: impl Into<Sides>) -> Self {
        Self { kernel_size: kernel_size.into(), stride: None, padding: 0.into() }
    }

    /// The same with a `stride`.
    pub fn stride(self, stride: impl Into<Sides>) -> Self {
        Self { stride: Some(stride.into()), ..self }
    }

    /// The same with `padding`.
    pub fn padding(self, padding: impl Into<Sides>) -> Self {
        Self { padding: padding.into(), ..self }
    }
}

impl Layer {
    /// A residual block without a shortcut's layers.
    pub fn residual(layers: Vec<Self>) -> Self {
        Self::Residual { layers, shortcut: Vec::new() }
    }

    /// Its `type`.
    pub(crate) fn name(&self) -> String {
        serde_json::json!(self)["type"].as_str().unwrap_or_default().to_owned()
    }

    /// Each of some `layers`, and after it those within it.
    pub(crate) fn all_of(layers: &[Self]) -> Vec<&Self> {
        fn with_inner(layer: &Layer) -> Vec<&Layer> {
            let inner: [&[Layer]; 2] = match layer {
                Layer::Residual { layers, shortcut } => [layers, shortcut],
                Layer::Pretrained { layers, .. } => [layers, &[]],
                _ => [&[], &[]],
            };
            [layer].into_iter().chain(inner.into_iter().flat_map(Layer::all_of)).collect()
        }
        layers.iter().flat_map(with_inner).collect()
    }

    /// The same `layers`, less all that only training depends on.
    pub(crate) fn as_they_act(layers: &[Self]) -> Vec<Self> {
        let acting = |layer: &Self| match layer {
            Self::Dropout { .. } => None,
            Self::Residual { layers, shortcut } => Some(Self::Residual {
                layers: Self::as_they_act(layers),
                shortcut: Self::as_they_act(shortcut),
            }),
            &Self::Pretrained { ref layers, divisor, .. } => Some(Self::Pretrained {
                layers: Self::as_they_act(layers),
                weights: String::new(),
                frozen: false,
                divisor,
            }),
            other => Some(other.clone()),
        };
        layers.iter().filter_map(acting).collect()
    }

    /// The convolutions of Espeholt et al. (2018), which end in a vector.
    pub(crate) fn impala() -> Vec<Self> {
        let stage = |channels| {
            let conv = Self::Conv2d(Conv::new(channels, 3).padding(1));
            let block = Self::residual(vec![Self::Relu, conv.clone(), Self::Relu, conv.clone()]);
            [conv, Self::MaxPool2d(Pool::new(3).stride(2).padding(1)), block.clone(), block]
        };
        [16, 32, 32].into_iter().flat_map(stage).chain([Self::Relu, Self::Flatten]).collect()
    }

    /// Those of a sequence that is given none: a block of a transformer between two dense layers, and a maximum.
    pub(crate) fn for_sequence() -> Vec<Self> {
        let dense = Self::Dense { units: 64 };
        vec![
            dense.clone(),
            Self::Relu,
            Self::residual(vec![Self::LayerNorm, Self::Attention { heads: 4 }]),
            dense,
            Self::GlobalMaxPool,
        ]
    }
}
