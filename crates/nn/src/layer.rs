//! The layers that a [`crate::Stack`] is a list of, and their sizes.

use crate::window::{Grid, Window};

/// An element-wise function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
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
    /// x above 0, and [`Activation::LEAK`] x below.
    LeakyRelu,
}

impl Activation {
    /// The slope of leaky ReLU below 0.
    pub const LEAK: f32 = 0.01;
}

/// What is made of a channel's values in several places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Pooling {
    Max,
    Mean,
    Sum,
}

/// One step from a row of inputs to a row of outputs. Each agrees with PyTorch's of the same name.
///
/// A row is a [`Grid`]. Dense layers and norms take each of its pixels as they would a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    /// x `weight` + `bias`, with this many outputs. The weight's shape is `[inputs, outputs]`.
    Dense(usize),
    /// The same function of each input.
    Activation(Activation),
    /// Brings each row to mean 0 and variance 1, and applies a `gain` and a `bias` (Ba et al., 2016).
    LayerNorm,
    /// The same for each column (Ioffe and Szegedy, 2015). Inference uses averages of earlier batches'
    /// statistics, `running_mean` and `running_variance`.
    BatchNorm {
        /// How far each training pass moves the averages.
        momentum: f32,
        /// What is added to a variance before its root is taken.
        epsilon: f32,
    },
    /// In training, zeroes each input with this probability and scales up the others.
    Dropout(f32),
    /// Ends a residual block of this many layers, by adding the block's input to its output.
    Residual(usize),
    /// Goes back to the input of so many layers, which is of this grid. A [`Layer::Residual`] that starts
    /// here then adds their output to that of a shortcut.
    Shortcut(usize, Grid),
    /// A convolution with so many channels. Its weight's shape is `[height, width, inputs, outputs]`.
    Conv(usize, Window),
    /// Pools each channel under a window without dilation. A mean counts the padding, as zeros.
    Pool(Pooling, Window),
    /// Pools each channel over all pixels, or over all members of a set. An empty set gives zeros.
    GlobalPool(Pooling),
    /// Puts row x of `weight` in the place of each input x, or zeros if there is no such row.
    Embedding {
        /// The rows.
        count: usize,
        /// The length of each.
        size: usize,
    },
    /// softmax(q k^T / sqrt(d)) v in so many heads, among all pixels or all members of a set (Vaswani et
    /// al., 2017). The channels hold q, then k, then v.
    Attention(usize),
    /// The same values, as another grid.
    Reshape(Grid),
    /// Swaps pixels and channels.
    Transpose,
}

/// Whether batch norm and dropout behave as in training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// For acting, and every other pass that is not being fitted.
    Inference,
    /// For the pass whose outputs a loss fits. It moves running statistics.
    Training,
    /// Training with batch renormalization (Ioffe, 2017): the batch's statistics carry the gradient, and
    /// constants correct the outputs towards those of inference.
    Renormalizing,
    /// Inference with the batch's own statistics, for a target that is compared with a training pass.
    Target,
}

impl Mode {
    #[inline]
    pub(crate) fn is_training(self) -> bool {
        matches!(self, Self::Training | Self::Renormalizing)
    }
}

/// What a tensor holds at first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// What [`crate::Init`] gives a weight.
    Weight,
    /// What it gives a bias.
    Bias,
    /// Standard normal draws.
    Normal,
    Filled(f32),
}

/// All that follows from a layer and the grid of its input.
pub(crate) struct Shape {
    /// It is empty if the layer does not fit its input.
    pub(crate) output: Grid,
    /// What the names of its tensors start with. Layers with the same prefix are numbered together.
    pub(crate) prefix: &'static str,
    pub(crate) tensors: Vec<(&'static str, Vec<usize>, Start)>,
    /// The values that its backward pass needs beside inputs and outputs: for each row, and once.
    pub(crate) kept: [usize; 2],
}

impl Layer {
    /// What layer norm adds, and batch norm usually, to a variance before it takes the root.
    pub const EPSILON: f32 = 1e-5;

    /// What it makes of an `input`, unless it does not fit that.
    pub fn output(self, input: Grid) -> Option<Grid> {
        Some(self.shape(input).output).filter(|output| !output.contains(&0) && !input.contains(&0))
    }

    /// How many layers back the input lies that it takes, beside or in place of its own.
    pub fn reaches_back(self) -> Option<usize> {
        match self {
            Self::Residual(len) | Self::Shortcut(len, _) => Some(len),
            _ => None,
        }
    }

    pub(crate) fn shape(self, input: Grid) -> Shape {
        let ([height, width, inputs], pixels) = (input, input[0] * input[1]);
        let plain = |output| Shape { output, prefix: "", tensors: Vec::new(), kept: [0; 2] };
        let linear = |output: Grid, weight| {
            let bias = ("bias", vec![output[2]], Start::Bias);
            Shape { tensors: vec![("weight", weight, Start::Weight), bias], ..plain(output) }
        };
        let row = |name, value| (name, vec![inputs], Start::Filled(value));
        let under = |window: Window, channels| {
            let [height, width] = window.places(input);
            [height, width, channels]
        };
        match self {
            Self::Dense(outputs) => linear([height, width, outputs], vec![inputs, outputs]),
            Self::Activation(_) | Self::Residual(_) => plain(input),
            Self::LayerNorm => {
                let tensors = vec![row("gain", 1.0), row("bias", 0.0)];
                Shape { prefix: "norm.", tensors, kept: [2 * pixels, 0], output: input }
            }
            Self::BatchNorm { .. } => {
                let running = [row("running_mean", 0.0), row("running_variance", 1.0)];
                let tensors = [[row("gain", 1.0), row("bias", 0.0)], running].concat();
                let kept = [0, inputs.saturating_mul(5)];
                Shape { prefix: "norm.", tensors, kept, output: input }
            }
            Self::Dropout(_) => Shape { kept: [pixels * inputs, 0], ..plain(input) },
            Self::Conv(outputs, window @ Window { kernel, .. }) => {
                linear(under(window, outputs), vec![kernel[0], kernel[1], inputs, outputs])
            }
            Self::Pool(_, window) => plain(under(window, inputs)),
            Self::GlobalPool(_) => plain([1, 1, inputs]),
            Self::Embedding { count, size } => Shape {
                tensors: vec![("weight", vec![count, size], Start::Normal)],
                ..plain([height, width, inputs * size])
            },
            Self::Attention(heads) if inputs.is_multiple_of(3 * heads) => {
                plain([height, width, inputs / 3])
            }
            Self::Reshape(grid) if grid.iter().product::<usize>() == pixels * inputs => plain(grid),
            Self::Attention(_) | Self::Reshape(_) => plain([0; 3]),
            Self::Shortcut(_, grid) => plain(grid),
            Self::Transpose => plain([1, inputs, pixels]),
        }
    }
}

/// How large a network is, in floats so that no setting overflows them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// The numbers in its tensors.
    pub weights: f64,
    /// The numbers that a pass keeps for each row.
    pub activations: f64,
}

impl Size {
    /// That of these `layers` on so many `inputs`, unless one of them is empty. Nothing is built.
    pub fn of(inputs: usize, layers: &[Layer]) -> Option<Self> {
        Self::on([1, 1, inputs], layers)
    }

    /// The same on any grid.
    pub fn on(mut grid: Grid, layers: &[Layer]) -> Option<Self> {
        let mut size = Self::default();
        for layer in layers {
            let Shape { tensors, kept, .. } = layer.shape(grid);
            grid = layer.output(grid)?;
            let len = |shape: &[usize]| shape.iter().map(|&side| side as f64).product::<f64>();
            size.weights += tensors.iter().map(|(_, shape, _)| len(shape)).sum::<f64>();
            let is_fused = matches!(layer, Layer::Activation(Activation::Relu | Activation::Tanh));
            size.activations += if is_fused { 0.0 } else { len(&grid) + kept[0] as f64 };
        }
        Some(size)
    }

    /// That of so many such networks.
    pub fn times(self, count: usize) -> Self {
        Self { weights: self.weights * count as f64, activations: self.activations * count as f64 }
    }
}

impl std::ops::Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let activations = self.activations + other.activations;
        Self { weights: self.weights + other.weights, activations }
    }
}
