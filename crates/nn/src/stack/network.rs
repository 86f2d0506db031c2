//! A list of layers together with its parameters.

use std::sync::Arc;

use rand::Rng;

use super::backward::Backward;
use super::noisy;
use super::plan::{Context, Plan, Stage};
use crate::block::Block;
use crate::init::{self, Init};
use crate::kernel::norm;
use crate::layer::{Activation, Layer, Mode, Start};
use crate::window::Grid;
use crate::workspace::Workspace;

/// A network: a list of layers, with all their parameters and running statistics in one [`Block`].
///
/// Dense layer or convolution `i` has the tensors `i.weight` and `i.bias`, and if noisy `i.weight_sigma` and
/// `i.bias_sigma`. Those of norm `j` start with `norm.j`. As with a block, `clone` shares the
/// parameters and [`Stack::duplicate`] copies them.
#[derive(Clone)]
pub struct Stack(Arc<Parts>);

struct Parts {
    plan: Plan,
    block: Block,
    has_dropout: bool,
    has_batch_norm: bool,
}

impl Stack {
    /// These `layers`, on rows of so many `inputs`.
    #[doc(hidden)]
    pub fn of(inputs: usize, layers: &[Layer], init: Init, rng: &mut impl Rng) -> Self {
        Self::on([1, 1, inputs], layers, init, rng)
    }

    /// The same on rows that are any grid.
    #[doc(hidden)]
    pub fn on(input: Grid, layers: &[Layer], init: Init, rng: &mut impl Rng) -> Self {
        let plan = Plan::new(input, layers, init == Init::Noisy);
        let block = Block::zeros(plan.layout.clone());
        initialize(&plan, block.write().numbers.on_host(), init, rng);
        let has_dropout = layers.iter().any(|layer| matches!(layer, Layer::Dropout(_)));
        let has_batch_norm = layers.iter().any(|layer| matches!(layer, Layer::BatchNorm { .. }));
        Self(Arc::new(Parts { plan, block, has_dropout, has_batch_norm }))
    }

    /// Dense layers with an activation between them. `widths` runs from the input to the output.
    #[doc(hidden)]
    pub fn new(widths: &[usize], activation: Activation, init: Init, rng: &mut impl Rng) -> Self {
        let pair = |&width| [Layer::Activation(activation), Layer::Dense(width)];
        let layers: Vec<_> = widths[1..].iter().flat_map(pair).skip(1).collect();
        Self::of(widths[0], &layers, init, rng)
    }

    /// The parameters.
    #[inline]
    pub fn block(&self) -> &Block {
        &self.0.block
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        let (plan, block) = (self.plan().clone(), self.block().duplicate());
        Self(Arc::new(Parts { plan, block, ..*self.0 }))
    }

    /// Each layer, with what the names of its tensors start with, and its input.
    #[doc(hidden)]
    pub fn layers(&self) -> impl Iterator<Item = (Layer, &str, Grid)> {
        self.plan().layers.iter().map(|(layer, name, input)| (*layer, name.as_str(), *input))
    }

    /// Whether any of its layers has parameters.
    #[doc(hidden)]
    pub fn has_parameters(&self) -> bool {
        self.block().len() > 0
    }

    /// Whether it does anything else in training mode.
    #[doc(hidden)]
    pub fn has_training_mode(&self) -> bool {
        self.0.has_dropout || self.0.has_batch_norm
    }

    /// Whether a row's outputs depend on the other rows, outside inference mode.
    #[doc(hidden)]
    pub fn has_batch_norm(&self) -> bool {
        self.0.has_batch_norm
    }

    /// Sets the biases of its dense layers to 0.
    #[doc(hidden)]
    pub fn zero_biases(&self) {
        let numbers = &mut self.block().write().numbers;
        self.dense_stages().for_each(|stage| numbers.on_host()[stage.tensors[1].clone()].fill(0.0));
    }

    /// Scales the incoming weights of each unit of its dense layers to length 1.
    #[doc(hidden)]
    pub fn normalize_units(&self) {
        let numbers = &mut self.block().write().numbers;
        let values = numbers.on_host();
        for stage in self.dense_stages() {
            norm::unit_columns(&mut values[stage.tensors[0].clone()], stage.outputs);
        }
    }

    fn dense_stages(&self) -> impl Iterator<Item = &Stage> {
        self.plan().stages.iter().filter(|stage| matches!(stage.layer, Layer::Dense(_)))
    }

    /// The width of its input.
    pub fn inputs(&self) -> usize {
        self.plan().inputs()
    }

    /// The width of its output.
    pub fn outputs(&self) -> usize {
        self.plan().outputs()
    }

    /// The size of the noise on each weight. There are none unless the stack is noisy.
    #[doc(hidden)]
    pub fn visit_sigmas(&self, mut visit: impl FnMut(&[f32])) {
        let sigmas = self.plan().stages.iter().filter_map(|stage| stage.sigmas.first());
        sigmas.for_each(|sigma| visit(&self.block().read().data()[sigma.clone()]));
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// Only a training pass with dropout draws from `rng`, and needs one.
    #[inline]
    pub(crate) fn context(&self, mode: Mode, rng: Option<&mut impl Rng>) -> Context {
        let draws = mode.is_training() && self.0.has_dropout;
        Context {
            mode,
            seed: if draws { rng.expect("dropout needs an rng").next_u64() } else { 0 },
        }
    }

    /// Follows the statistics of a pass, which left them in `hidden`.
    #[inline]
    pub(crate) fn track_statistics(&self, mode: Mode, hidden: &[f32], rows: usize) {
        if mode.is_training() && self.0.has_batch_norm {
            let values = &mut self.block().write_statistics().numbers;
            self.plan().track_statistics(values.on_host(), hidden, rows);
        }
    }

    /// `noise` is the forward pass's, with the parameters that it gave.
    pub(crate) fn run_backward(
        &self,
        version: u64,
        noise: Option<(&[f32], &[f32])>,
        mut pass: Backward,
        workspace: &mut Workspace,
    ) {
        let (plan, stored) = (self.plan(), self.block().read());
        assert_eq!(stored.version, version, "the weights changed after the forward pass");
        let Some((noise, perturbed)) = noise else {
            return plan.backward(stored.data(), pass, workspace);
        };
        let Some(gradient) = pass.parameter_gradient.take() else {
            return plan.backward(perturbed, pass, workspace);
        };
        let mut buffer = std::mem::take(&mut workspace.partial);
        let of_perturbed = buffer.first(noise.len());
        of_perturbed.fill(0.0);
        let pass = Backward { parameter_gradient: Some(&mut *of_perturbed), ..pass };
        plan.backward(perturbed, pass, workspace);
        noisy::add_gradient(plan, gradient, of_perturbed, noise);
        workspace.partial = buffer;
    }
}

fn initialize(plan: &Plan, values: &mut [f32], init: Init, rng: &mut impl Rng) {
    let head = plan.starts.iter().rposition(|&start| start == Start::Weight);
    let mut starts = plan.starts.iter().enumerate();
    for stage in &plan.stages {
        for (place, (index, start)) in stage.tensors.iter().zip(&mut starts) {
            let values = &mut values[place.clone()];
            match (start, init) {
                (&Start::Filled(value), _) => values.fill(value),
                (Start::Normal, _) => init::normal(values, rng),
                (_, Init::Uniform | Init::Noisy) => {
                    init::uniform(values, stage.tensors[0].len() / stage.outputs, rng);
                }
                (Start::Weight, Init::Orthogonal { head_gain }) => {
                    let gain = if Some(index) == head { head_gain } else { 2_f32.sqrt() };
                    init::orthogonal(values, stage.outputs, gain, rng);
                }
                (Start::Bias, Init::Orthogonal { .. }) => {}
            }
        }
        for sigma in &stage.sigmas {
            values[sigma.clone()].fill(0.5 / (stage.inputs as f32).sqrt());
        }
    }
}
