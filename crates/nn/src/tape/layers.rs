//! Dense stacks, convolutions, recurrent cells and layer norm, as operations on the tape.

use rand::Rng;

use super::{Op, Var};
use crate::block::Block;
use crate::buffer::LINE;
use crate::cell::Cell;
use crate::conv::Conv;
use crate::stack::Stack;
use crate::tape::Tape;

impl Stack {
    /// The outputs for each row of `input`, without noise.
    #[track_caller]
    pub fn forward<'t>(&self, input: Var<'t>) -> Var<'t> {
        let (tape, rows, last) = (input.tape, input.rows, self.depth() - 1);
        input.expect_shape([rows, self.shape(0).0]);
        let placed = |device| Self::forward_on(device, std::slice::from_ref(self), input);
        if let Some(outputs) = self.device(tape, rows).and_then(placed) {
            return outputs[0];
        }
        let hidden = self.hidden_start(last, rows);
        tape.record_keeping(hidden, rows, self.shape(last).1, |earlier, hidden, out| {
            let values = self.block().read();
            self.run(&values.data, earlier.get(input.node), hidden, out, &mut tape.workspace());
            let (stack, version) = (self.clone(), values.version);
            Op::Stack { input: input.node, stack, version, is_perturbed: false }
        })
    }

    /// The same under one draw of noise for all rows, if the stack is noisy and there is an `rng`.
    #[track_caller]
    #[doc(hidden)]
    pub fn forward_noisy<'t>(&self, input: Var<'t>, rng: Option<&mut impl Rng>) -> Var<'t> {
        let (Some(rng), Some(len)) = (rng, self.noise_len()) else { return self.forward(input) };
        let (tape, rows, last) = (input.tape, input.rows, self.depth() - 1);
        input.expect_shape([rows, self.shape(0).0]);
        let kept = 2 * len + self.hidden_start(last, rows);
        tape.record_keeping(kept, rows, self.shape(last).1, |earlier, kept, out| {
            let (noise, rest) = kept.split_at_mut(len);
            let ((perturbed, hidden), values) = (rest.split_at_mut(len), self.block().read());
            let layers = &self.block().tensors()[..2 * self.depth()];
            crate::noisy::perturb(layers, &values.data, [noise, perturbed], rng);
            self.run(perturbed, earlier.get(input.node), hidden, out, &mut tape.workspace());
            let (stack, version) = (self.clone(), values.version);
            Op::Stack { input: input.node, stack, version, is_perturbed: true }
        })
    }
}

impl Conv {
    /// The outputs, each `[height, width, channels]`, for `rows` images that `fill` writes one after
    /// another. An image is a plane of pixels for each channel.
    pub fn forward<'t>(
        &self,
        tape: &'t Tape,
        rows: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Var<'t> {
        let (words, hidden) = (self.words(rows), rows * self.hidden());
        tape.record_keeping(words + hidden, rows, self.outputs(), |_, kept, out| {
            let (images, hidden) = kept.split_at_mut(words);
            let images = &mut bytemuck::cast_slice_mut(images)[..rows * self.bytes()];
            fill(images);
            let values = self.block().read();
            self.run(&values.data, images, hidden, out, &mut tape.workspace());
            Op::Conv { conv: self.clone(), version: values.version }
        })
    }

    /// The room on the tape that the bytes of `rows` images take.
    pub(super) fn words(&self, rows: usize) -> usize {
        (rows * self.bytes()).div_ceil(size_of::<f32>()).next_multiple_of(LINE)
    }
}

impl Cell {
    /// The state after each row of some packed sequences, which `counts` describes: how many of them
    /// have a first row, a second, and so on. No gradient reaches their `initial` states.
    #[track_caller]
    pub fn unroll<'t>(&self, input: Var<'t>, initial: Var<'t>, counts: &[usize]) -> Var<'t> {
        let (tape, rows, size) = (input.tape, input.rows, self.state_size());
        let is_packed = counts.is_sorted_by(|a, b| a >= b) && !counts.contains(&0);
        assert!(is_packed && counts.iter().sum::<usize>() == rows, "{rows} rows as {counts:?}");
        input.expect_beside(initial, [counts[0], size]);
        let of_input = self.input.forward(input);
        let counts = tape.constant_with(1, counts.len(), |out| {
            out.iter_mut().zip(counts).for_each(|(out, &count)| *out = count as f32);
        });
        let kept = self.kept(rows).next_multiple_of(LINE);
        tape.record_keeping(kept, rows, size, |earlier, kept, out| {
            let (values, given) = (self.hidden.block().read(), [of_input, initial, counts]);
            self.run(
                &values.data,
                given.map(|x| earlier.get(x.node)),
                kept,
                out,
                &mut tape.workspace(),
            );
            let (cell, version) = (self.clone(), values.version);
            Op::Cell { input: of_input.node, counts: counts.node, cell, version }
        })
    }
}

impl Var<'_> {
    /// Brings each row to mean 0 and variance 1, and then applies a gain and a bias of one row each
    /// (Ba et al., 2016).
    pub fn layer_norm(self, gain: &Block, bias: &Block) -> Self {
        let mean = |x: Self| x.sum_cols() / self.cols as f32;
        let centred = self - mean(self).tile(self.cols);
        let scale = ((mean(centred.square()) + 1e-5).ln() * -0.5).exp();
        let [gain, bias] =
            [gain, bias].map(|block| self.tape.parameter(block).repeat_rows(self.rows));
        centred * scale.tile(self.cols) * gain + bias
    }
}
