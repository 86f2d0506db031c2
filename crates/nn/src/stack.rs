//! A feed-forward stack of dense layers, which is one operation on the tape.

use rand::Rng;

use crate::block::Block;
use crate::buffer::{Buffer, LINE};
use crate::init::{self, Init};
use crate::kernel::finish::Then;
use crate::kernel::panels::Panels;
use crate::kernel::product::{Matrix, Onto, product};
use crate::kernel::team::Team;
use crate::kernel::transpose::transpose;
use crate::kernel::{maths, vectorized};
use crate::workspace::Workspace;

/// Multiply-adds of one pass that make a thread worth its hand-overs.
pub(crate) const WORTH_A_THREAD: usize = 2_000_000;

/// What follows each hidden layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// max(x, 0)
    Relu,
    /// tanh(x)
    Tanh,
}

impl Activation {
    /// What turns the gradient of its `outputs` into that of its inputs.
    #[inline]
    fn slope(self, outputs: &[f32]) -> Then<'_> {
        match self {
            Self::Relu => Then::ReluSlope(outputs),
            Self::Tanh => Then::TanhSlope(outputs),
        }
    }
}

/// Dense layers with an activation between them and none after the last.
///
/// Layer `i` has the tensors `i.weight`, of shape `[inputs, outputs]`, and `i.bias`, and if noisy
/// `i.weight_sigma` and `i.bias_sigma`. As with [`Block`], `clone` shares the parameters and [`Stack::duplicate`] copies them.
#[derive(Clone)]
pub struct Stack {
    block: Block,
    pub(crate) activation: Activation,
    depth: usize,
}

/// What a backward pass reads, and the gradients that it adds to. `None` is not computed.
pub(crate) struct Backward<'a> {
    pub(crate) input: &'a [f32],
    pub(crate) hidden: &'a [f32],
    pub(crate) output_gradient: &'a [f32],
    pub(crate) input_gradient: Option<&'a mut [f32]>,
    pub(crate) parameter_gradient: Option<&'a mut [f32]>,
}

impl Stack {
    /// `widths` runs from the input through the hidden layers to the output.
    #[doc(hidden)]
    pub fn new(widths: &[usize], activation: Activation, init: Init, rng: &mut impl Rng) -> Self {
        assert!(widths.len() >= 2 && !widths.contains(&0), "no stack has the widths {widths:?}");
        let layers = |kind: &'static str| {
            widths.windows(2).enumerate().flat_map(move |(i, pair)| {
                let bias = (format!("{i}.bias{kind}"), vec![pair[1]]);
                [(format!("{i}.weight{kind}"), pair.to_vec()), bias]
            })
        };
        let sigmas = layers("_sigma").filter(|_| init == Init::Noisy);
        let (block, depth) = (Block::zeros(layers("").chain(sigmas)), widths.len() - 1);
        let (means, sigmas) = block.tensors().split_at(2 * depth);
        let mut written = block.write();
        let values = written.numbers.on_host();
        for (i, layer) in means.chunks_exact(2).enumerate() {
            let weight = &mut values[layer[0].range.clone()];
            match init {
                Init::Uniform | Init::Noisy => {
                    init::uniform(weight, widths[i], rng);
                    init::uniform(&mut values[layer[1].range.clone()], widths[i], rng);
                }
                Init::Orthogonal { head_gain } => {
                    let gain = if i + 2 == widths.len() { head_gain } else { 2_f32.sqrt() };
                    init::orthogonal(weight, widths[i + 1], gain, rng);
                }
            }
        }
        for (i, sigma) in sigmas.iter().enumerate() {
            values[sigma.range.clone()].fill(0.5 / (widths[i / 2] as f32).sqrt());
        }
        drop(written);
        Self { block, activation, depth }
    }

    /// The parameters.
    pub fn block(&self) -> &Block {
        &self.block
    }

    /// An independent copy, as for a target network.
    pub fn duplicate(&self) -> Self {
        Self { block: self.block.duplicate(), ..*self }
    }

    pub(crate) fn depth(&self) -> usize {
        self.depth
    }

    /// The length of each half of the block, if the stack is noisy.
    pub(crate) fn noise_len(&self) -> Option<usize> {
        self.block.tensors().get(2 * self.depth).map(|sigma| sigma.range.start)
    }

    /// The size of the noise on each weight. There are none unless the stack is noisy.
    #[doc(hidden)]
    pub fn visit_sigmas(&self, mut visit: impl FnMut(&[f32])) {
        let sigmas = self.block.tensors()[2 * self.depth..].iter().step_by(2);
        sigmas.for_each(|sigma| visit(&self.block.read().data[sigma.range.clone()]));
    }

    /// Whether it and a twin are worth a thread each, and there are too few to share out rows widely.
    pub(crate) fn suits_twins(&self, rows: usize, workspace: &Workspace) -> bool {
        let weights = self.block.tensors()[2 * self.depth - 1].range.end;
        matches!(workspace.team.share(2 * rows * weights, WORTH_A_THREAD), 2 | 3)
    }

    /// The inputs and outputs of a layer.
    pub(crate) fn shape(&self, layer: usize) -> (usize, usize) {
        let shape = &self.block.tensors()[2 * layer].shape;
        (shape[0], shape[1])
    }

    /// Where a layer's outputs start among the hidden activations. For the last layer, which is
    /// not kept there, this is their total length.
    pub(crate) fn hidden_start(&self, layer: usize, rows: usize) -> usize {
        (0..layer).map(|i| (rows * self.shape(i).1).next_multiple_of(LINE)).sum()
    }

    pub(crate) fn weight<'a>(&self, layer: usize, values: &'a [f32]) -> Matrix<'a> {
        let (inputs, outputs) = self.shape(layer);
        Matrix::new(&values[self.block.tensors()[2 * layer].range.clone()], inputs, outputs)
    }

    pub(crate) fn bias<'a>(&self, layer: usize, values: &'a [f32]) -> &'a [f32] {
        &values[self.block.tensors()[2 * layer + 1].range.clone()]
    }

    /// `y = onto + x weight`, and then the activation unless the layer is the last.
    #[inline]
    pub(crate) fn layer(&self, layer: usize, y: &mut [f32], onto: Onto, x: Matrix, weight: Matrix) {
        let activation = (layer + 1 < self.depth).then_some(self.activation);
        let then = if activation == Some(Activation::Relu) { Then::Relu } else { Then::Nothing };
        product(y, onto, x, weight, then);
        if activation == Some(Activation::Tanh) {
            vectorized!(for y in y {
                *y = maths::tanh(*y);
            });
        }
    }

    /// The input of a layer: the stack's own, or the layer before's output.
    fn input_of<'a>(&self, layer: usize, input: &'a [f32], hidden: &'a [f32]) -> &'a [f32] {
        let rows = input.len() / self.shape(0).0;
        match layer.checked_sub(1) {
            None => input,
            Some(before) => {
                &hidden[self.hidden_start(before, rows)..][..rows * self.shape(layer).0]
            }
        }
    }

    /// Fills `hidden` and `output`, with these values of the parameters.
    pub(crate) fn run(
        &self,
        values: &[f32],
        input: &[f32],
        hidden: &mut [f32],
        output: &mut [f32],
        Workspace { team, scratch, partial, .. }: &mut Workspace,
    ) {
        let rows = input.len() / self.shape(0).0;
        let threads = team.share(rows * values.len(), WORTH_A_THREAD);
        for layer in 0..self.depth() {
            let (inputs, outputs) = self.shape(layer);
            let is_hidden = layer + 1 < self.depth();
            let (earlier, later) = hidden.split_at_mut(self.hidden_start(layer, rows));
            let x = Matrix::new(self.input_of(layer, input, earlier), rows, inputs);
            let y = if is_hidden { &mut later[..rows * outputs] } else { &mut *output };
            let weight = self.weight(layer, values).as_right_operand(scratch);
            let bias = Onto::Row(self.bias(layer, values));
            if let Some(panels) = Panels::of(x, weight) {
                let (x, weight) =
                    panels.add_all_but_last(y, self.bias(layer, values), team, partial);
                self.layer(layer, y, Onto::Output, x, weight);
                continue;
            }
            by_rows(team, threads, y, outputs, |rows, y| {
                self.layer(layer, y, bias, x.rows(rows), weight);
            });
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
        let stored = self.block.read();
        assert_eq!(stored.version, version, "the weights changed after the forward pass");
        let Some((noise, perturbed)) = noise else {
            return self.propagate(&stored.data, pass, workspace);
        };
        let Some(gradient) = pass.parameter_gradient.take() else {
            return self.propagate(perturbed, pass, workspace);
        };
        let mut buffer = std::mem::take(&mut workspace.partial);
        let of_perturbed = buffer.first(noise.len());
        of_perturbed.fill(0.0);
        let pass = Backward { parameter_gradient: Some(&mut *of_perturbed), ..pass };
        self.propagate(perturbed, pass, workspace);
        crate::noisy::add_gradient(gradient, of_perturbed, noise);
        workspace.partial = buffer;
    }

    fn propagate(&self, values: &[f32], mut pass: Backward, workspace: &mut Workspace) {
        let Workspace { team, scratch, deltas: [delta, earlier_delta], awake, turned, .. } =
            workspace;
        let rows = pass.input.len() / self.shape(0).0;
        let threads = team.share(rows * values.len(), WORTH_A_THREAD);
        for layer in (0..self.depth()).rev() {
            let (inputs, outputs) = self.shape(layer);
            let x = self.input_of(layer, pass.input, pass.hidden);
            let is_last = layer + 1 == self.depth();
            let weight = self.weight(layer, values);
            let [of_weight, of_bias] =
                [0, 1].map(|i| self.block.tensors()[2 * layer + i].range.clone());
            if let Some(gradient) = &mut pass.parameter_gradient {
                let dy = if is_last { pass.output_gradient } else { &delta[..rows * outputs] };
                let dy = Matrix::new(dy, rows, outputs);
                product(
                    &mut gradient[of_bias],
                    Onto::Output,
                    Matrix::ones(rows),
                    dy,
                    Then::Nothing,
                );
            }

            let is_inner = layer > 0 && !is_last && inputs >= LINE && !weight.is_large();
            let may_sleep = is_inner && self.activation == Activation::Relu;
            // Taken whether or not this batch needs it, so that no later one allocates.
            let turned = turned.first(if may_sleep { inputs * outputs } else { 0 });
            let packed =
                may_sleep.then(|| awake.pack(&mut delta[..rows * outputs], outputs)).flatten();
            let units = packed.unwrap_or(outputs);
            let dy = if is_last { pass.output_gradient } else { &delta[..rows * units] };
            let dy = Matrix::new(dy, rows, units);

            if let Some(gradient) = &mut pass.parameter_gradient {
                let (dw, x) = (&mut gradient[of_weight], Matrix::new(x, rows, inputs));
                if packed.is_some() {
                    by_rows(team, threads, &mut turned[..units * inputs], inputs, |rows, out| {
                        product(out, Onto::Zero, dy.transposed().rows(rows), x, Then::Nothing);
                    });
                    awake.unpack_rows(turned, inputs);
                    let whole = scratch.first(dw.len());
                    transpose(whole, turned, outputs, inputs);
                    vectorized!(dw.iter_mut().zip(&*whole).for_each(|(sum, own)| *sum += own));
                } else if weight.is_thin() {
                    add_thin_gradient(dw, outputs, x, dy, scratch);
                } else {
                    by_rows(team, threads, dw, outputs, |rows, dw| {
                        product(dw, Onto::Output, x.transposed().rows(rows), dy, Then::Nothing);
                    });
                }
            }

            if layer > 0 {
                let weight = if packed.is_some() {
                    let range = self.block.tensors()[2 * layer].range.clone();
                    transpose(turned, &values[range], inputs, outputs);
                    awake.pack_rows(turned, inputs);
                    Matrix::new(&turned[..units * inputs], units, inputs)
                } else {
                    weight.transposed().as_right_operand(scratch)
                };
                by_rows(team, threads, earlier_delta.first(rows * inputs), inputs, |rows, dx| {
                    let slope = self.activation.slope(&x[rows.start * inputs..rows.end * inputs]);
                    product(dx, Onto::Zero, dy.rows(rows), weight, slope);
                });
                std::mem::swap(delta, earlier_delta);
            }
        }
        if let Some(gradient) = pass.input_gradient {
            self.add_input_gradient(values, pass.output_gradient, gradient, workspace);
        }
    }

    /// The last step of a backward pass, from the gradient that it left in `workspace`.
    pub(crate) fn add_input_gradient(
        &self,
        values: &[f32],
        output_gradient: &[f32],
        gradient: &mut [f32],
        Workspace { team, scratch, deltas: [delta, _], .. }: &mut Workspace,
    ) {
        let (inputs, outputs) = self.shape(0);
        let rows = gradient.len() / inputs;
        let dy = if self.depth == 1 { output_gradient } else { &delta[..rows * outputs] };
        let (dy, weight) = (
            Matrix::new(dy, rows, outputs),
            self.weight(0, values).transposed().as_right_operand(scratch),
        );
        let threads = team.share(rows * values.len(), WORTH_A_THREAD);
        by_rows(team, threads, gradient, inputs, |rows, dx| {
            product(dx, Onto::Output, dy.rows(rows), weight, Then::Nothing);
        });
    }
}

/// `dw += x^T dy`, computed as its transpose, whose rows are long enough to fill vectors.
fn add_thin_gradient(dw: &mut [f32], outputs: usize, x: Matrix, dy: Matrix, scratch: &mut Buffer) {
    let transposed = scratch.first(dw.len());
    product(transposed, Onto::Zero, dy.transposed(), x, Then::Nothing);
    for (output, column) in transposed.chunks_exact(dw.len() / outputs).enumerate() {
        dw.chunks_exact_mut(outputs).zip(column).for_each(|(row, g)| row[output] += g);
    }
}

/// Gives each of `threads` threads a band of the rows of `out`.
#[inline]
fn by_rows(
    team: &mut Team,
    threads: usize,
    out: &mut [f32],
    cols: usize,
    work: impl Fn(std::ops::Range<usize>, &mut [f32]) + Sync,
) {
    let rows = out.len() / cols;
    if threads == 1 {
        return work(0..rows, out);
    }
    // Bands of under eight rows would send `gemm` to kernels that round differently.
    let band = rows.div_ceil(threads).next_multiple_of(8);
    let band = if (1..8).contains(&(rows % band)) { rows } else { band };
    team.for_each(out.chunks_mut(band * cols).enumerate(), |(i, out)| {
        work(i * band..i * band + out.len() / cols, out);
    });
}
