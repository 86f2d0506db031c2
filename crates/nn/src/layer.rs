//! The layers that a [`crate::Stack`] is a list of, and their sizes.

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

/// One step from a row of inputs to a row of outputs. Each agrees with PyTorch's of the same name.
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
}

/// Whether batch norm and dropout behave as in training.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// For acting, and every other pass that is not being fitted.
    Inference,
    /// For the pass whose outputs a loss fits. It moves running statistics.
    Training,
    /// Training with batch renormalisation (Ioffe, 2017): the batch's statistics carry the gradient, and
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
    Filled(f32),
}

/// All that follows from a layer and the width of its input.
pub(crate) struct Shape {
    pub(crate) outputs: usize,
    /// What the names of its tensors start with. Layers with the same prefix are numbered together.
    pub(crate) prefix: &'static str,
    pub(crate) tensors: Vec<(&'static str, Vec<usize>, Start)>,
    /// The values that its backward pass needs beside inputs and outputs: for each row, and once.
    pub(crate) kept: [usize; 2],
}

impl Layer {
    /// What layer norm adds, and batch norm usually, to a variance before it takes the root.
    pub const EPSILON: f32 = 1e-5;

    pub(crate) fn shape(self, inputs: usize) -> Shape {
        let same = Shape { outputs: inputs, prefix: "", tensors: Vec::new(), kept: [0; 2] };
        let row = |name, value| (name, vec![inputs], Start::Filled(value));
        match self {
            Self::Dense(outputs) => {
                let weight = ("weight", vec![inputs, outputs], Start::Weight);
                Shape {
                    outputs,
                    tensors: vec![weight, ("bias", vec![outputs], Start::Bias)],
                    ..same
                }
            }
            Self::Activation(_) | Self::Residual(_) => same,
            Self::LayerNorm => {
                let tensors = vec![row("gain", 1.0), row("bias", 0.0)];
                Shape { prefix: "norm.", tensors, kept: [2, 0], ..same }
            }
            Self::BatchNorm { .. } => {
                let running = [row("running_mean", 0.0), row("running_variance", 1.0)];
                let tensors = [[row("gain", 1.0), row("bias", 0.0)], running].concat();
                Shape { prefix: "norm.", tensors, kept: [0, inputs.saturating_mul(5)], ..same }
            }
            Self::Dropout(_) => Shape { kept: [inputs, 0], ..same },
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
    pub fn of(mut inputs: usize, layers: &[Layer]) -> Option<Self> {
        let mut size = Self::default();
        for layer in layers {
            let Shape { outputs, tensors, kept, .. } = layer.shape(inputs);
            if inputs == 0 || outputs == 0 {
                return None;
            }
            let len = |shape: &[usize]| shape.iter().map(|&side| side as f64).product::<f64>();
            size.weights += tensors.iter().map(|(_, shape, _)| len(shape)).sum::<f64>();
            let is_fused = matches!(layer, Layer::Activation(Activation::Relu | Activation::Tanh));
            size.activations += if is_fused { 0.0 } else { outputs as f64 + kept[0] as f64 };
            inputs = outputs;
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
