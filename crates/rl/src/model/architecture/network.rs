//! The settings that shape a network, and the list of layers that they stand for.

use std::ops::Range;

use kestrel_env::Rng;
use kestrel_nn::{Init, Layer, Size, Stack};
use serde::{Deserialize, Serialize};

const MAX_RESIDUAL_BLOCKS: usize = 64;

/// The hidden layers of each network. Each is a dense layer, a norm, an activation and dropout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Network {
    /// The widths of the hidden layers of each network.
    #[cfg_attr(feature = "train", schemars(inner(range(min = 1)), extend("fixed" = "by the weights")))]
    pub net_arch: Vec<usize>,
    /// The activation function of each hidden layer.
    #[cfg_attr(feature = "train", schemars(extend("fixed" = "by the weights")))]
    pub activation: Activation,
    /// Layer norm or batch norm in each hidden layer, before its activation.
    #[serde(default)]
    #[cfg_attr(feature = "train", schemars(extend("fixed" = "by the weights")))]
    pub norm: Norm,
    /// The residual blocks that follow the first hidden layer. Each is two more layers of that width, whose
    /// output is added to their input.
    #[serde(default)]
    #[cfg_attr(feature = "train", schemars(range(max = MAX_RESIDUAL_BLOCKS), extend("fixed" = "by the weights")))]
    pub residual_blocks: usize,
    /// The dropout probability in the hidden layers of critics and Q-networks. Actors, target
    /// networks and acting use no dropout.
    #[serde(default)]
    #[cfg_attr(feature = "train", schemars(range(min = 0, max = 0.9), extend("fixed" = "by the weights")))]
    pub dropout: f64,
    /// An algorithm's own choice, and no setting.
    #[serde(default, skip_serializing_if = "BatchNorm::is_plain")]
    #[cfg_attr(feature = "train", schemars(skip))]
    pub(crate) batch_norm: BatchNorm,
}

/// Where a network has batch norm, if that is its `norm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BatchNorm {
    /// Before each activation, with PyTorch's constants.
    #[default]
    Plain,
    /// On the input and before each activation, with running statistics that move by 0.01 and an epsilon of 1e-3.
    InputAndBefore,
    /// The same, but after each activation.
    InputAndAfter,
}

impl BatchNorm {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// The activation function of hidden layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// max(x, 0)
    Relu,
    /// tanh(x)
    Tanh,
    /// x sigmoid(x), which is also called swish.
    Silu,
    /// x Phi(x), where Phi is the standard normal distribution function.
    Gelu,
    /// x above 0, and exp(x) - 1 below.
    Elu,
    /// x above 0, and 0.01 x below.
    LeakyRelu,
}

/// How hidden layers are normalized.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Norm {
    /// Not at all.
    #[default]
    None,
    /// Over the units of each row (Ba et al., 2016).
    Layer,
    /// Over the batch while a network is fitted, and otherwise by running statistics (Ioffe and Szegedy, 2015).
    Batch,
}

impl Activation {
    fn layer(self) -> Layer {
        Layer::Activation(match self {
            Self::Relu => kestrel_nn::Activation::Relu,
            Self::Tanh => kestrel_nn::Activation::Tanh,
            Self::Silu => kestrel_nn::Activation::Silu,
            Self::Gelu => kestrel_nn::Activation::Gelu,
            Self::Elu => kestrel_nn::Activation::Elu,
            Self::LeakyRelu => kestrel_nn::Activation::LeakyRelu,
        })
    }
}

/// A [`Stack`] that is yet to be built.
pub(in crate::model) struct StackShape {
    inputs: usize,
    layers: Vec<Layer>,
}

impl StackShape {
    pub(in crate::model) fn build(&self, init: Init, rng: &mut Rng) -> Stack {
        Stack::of(self.inputs, &self.layers, init, rng)
    }

    /// There is none if a layer is empty.
    pub(in crate::model) fn size(&self) -> Option<Size> {
        Size::of(self.inputs, &self.layers)
    }

    /// The same, with a sigma for each weight of its dense layers.
    pub(super) fn noisy_size(&self) -> Option<Size> {
        let dense: Vec<_> =
            self.layers.iter().copied().filter(|own| matches!(own, Layer::Dense(_))).collect();
        Some(self.size()? + Size { activations: 0.0, ..Size::of(self.inputs, &dense)? })
    }
}

impl Network {
    /// Plain hidden layers of the given widths.
    pub fn new(net_arch: &[usize], activation: Activation) -> Self {
        let net_arch = net_arch.to_vec();
        let (norm, batch_norm) = Default::default();
        Self { net_arch, activation, norm, residual_blocks: 0, dropout: 0.0, batch_norm }
    }

    /// A new network with these hidden layers.
    pub fn stack(&self, inputs: usize, outputs: usize, init: Init, rng: &mut Rng) -> Stack {
        self.head(0, inputs, outputs).build(init, rng)
    }

    /// The size of that network.
    pub(in crate::model) fn size(&self, inputs: usize, outputs: usize) -> Option<Size> {
        self.head(0, inputs, outputs).size()
    }

    /// The first `depth` hidden layers, for several heads to share, if that is any.
    pub(in crate::model) fn trunk(&self, depth: usize, inputs: usize) -> Option<StackShape> {
        (depth > 0).then(|| StackShape { inputs, layers: self.hidden(0..depth) })
    }

    /// The width that those give.
    pub(in crate::model) fn trunk_outputs(&self, depth: usize, inputs: usize) -> usize {
        self.net_arch[..depth].last().copied().unwrap_or(inputs)
    }

    /// The layers that follow them.
    pub(in crate::model) fn head(&self, depth: usize, inputs: usize, outputs: usize) -> StackShape {
        let mut layers = self.hidden(depth..self.net_arch.len());
        layers.push(Layer::Dense(outputs));
        StackShape { inputs: self.trunk_outputs(depth, inputs), layers }
    }

    fn norm_layer(&self) -> Option<Layer> {
        match (self.norm, self.batch_norm) {
            (Norm::None, _) => None,
            (Norm::Layer, _) => Some(Layer::LayerNorm),
            (Norm::Batch, BatchNorm::Plain) => {
                Some(Layer::BatchNorm { momentum: 0.1, epsilon: Layer::EPSILON })
            }
            (Norm::Batch, _) => Some(Layer::BatchNorm { momentum: 0.01, epsilon: 1e-3 }),
        }
    }

    fn hidden(&self, range: Range<usize>) -> Vec<Layer> {
        let dropout = (self.dropout > 0.0).then_some(Layer::Dropout(self.dropout as f32));
        let (norm, is_batch) = (self.norm_layer(), self.norm == Norm::Batch);
        let is_after = is_batch && self.batch_norm == BatchNorm::InputAndAfter;
        let [before, after] = if is_after { [None, norm] } else { [norm, None] };
        let on_input =
            norm.filter(|_| is_batch && !self.batch_norm.is_plain() && range.contains(&0));
        let mut layers = Vec::from_iter(on_input);
        for index in range {
            let dense = [Layer::Dense(self.net_arch[index])].into_iter();
            let linear = dense.clone().chain(norm);
            let unit =
                dense.chain(before).chain([self.activation.layer()]).chain(after).chain(dropout);
            layers.extend(unit.clone());
            for _ in 0..if index == 0 { self.residual_blocks } else { 0 } {
                let block = unit.clone().chain(linear.clone());
                layers.extend(block.clone().chain([Layer::Residual(block.count())]));
            }
        }
        layers
    }

    /// The same with other widths, if there are any.
    pub(crate) fn with_arch(&self, arch: Option<&Vec<usize>>) -> Self {
        Self { net_arch: arch.unwrap_or(&self.net_arch).clone(), ..self.clone() }
    }

    /// Whether settings could have given it. A file may hold anything.
    pub(super) fn is_valid(&self) -> bool {
        self.residual_blocks <= MAX_RESIDUAL_BLOCKS && (0.0..=0.9).contains(&self.dropout)
    }
}
