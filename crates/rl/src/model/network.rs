//! The settings that shape a network.

use kestrel_env::Rng;
use kestrel_nn::{Init, Stack, Var};
use serde::{Deserialize, Serialize};

/// The hidden layers of each network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Network {
    /// The widths of the hidden layers of each network.
    #[cfg_attr(feature = "train", schemars(inner(range(min = 1)), extend("fixed" = "by the weights")))]
    pub net_arch: Vec<usize>,
    /// What follows each hidden layer.
    #[cfg_attr(feature = "train", schemars(extend("fixed" = "by the weights")))]
    pub activation: Activation,
}

/// What follows each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "train", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Activation {
    /// max(x, 0)
    Relu,
    /// tanh(x)
    Tanh,
}

impl Activation {
    pub(super) fn apply(self, x: Var<'_>) -> Var<'_> {
        match self {
            Self::Relu => x.relu(),
            Self::Tanh => x.tanh(),
        }
    }
}

impl Network {
    /// Hidden layers of the given widths.
    pub fn new(net_arch: &[usize], activation: Activation) -> Self {
        Self { net_arch: net_arch.to_vec(), activation }
    }

    /// A new network with these hidden layers.
    pub fn stack(&self, inputs: usize, outputs: usize, init: Init, rng: &mut Rng) -> Stack {
        let activation = match self.activation {
            Activation::Relu => kestrel_nn::Activation::Relu,
            Activation::Tanh => kestrel_nn::Activation::Tanh,
        };
        Stack::new(&self.widths(inputs, outputs), activation, init, rng)
    }

    /// The weights of one stack, as a float so that no setting overflows it, unless a layer is empty.
    pub(crate) fn weights(&self, inputs: usize, outputs: usize) -> Option<f64> {
        let widths = self.widths(inputs, outputs);
        let layers = widths.windows(2).map(|pair| pair[0] as f64 * pair[1] as f64);
        (!widths.contains(&0)).then(|| layers.sum())
    }

    fn widths(&self, inputs: usize, outputs: usize) -> Vec<usize> {
        [&[inputs], &self.net_arch[..], &[outputs]].concat()
    }
}
