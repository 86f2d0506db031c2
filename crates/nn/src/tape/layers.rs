//! Convolutions, recurrent cells and layer norm, as operations on the tape.

use super::{Op, Var};
use crate::block::Block;
use crate::buffer::LINE;
use crate::cell::Cell;
use crate::conv::Conv;
use crate::tape::Tape;

impl Conv {
    /// The outputs, each `[height, width, channels]`, for `rows` images that `fill` writes one after
    /// another. An image is a plane of bytes for each channel.
    pub fn forward<'t>(
        &self,
        tape: &'t Tape,
        rows: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Var<'t> {
        let (words, hidden) = (self.words(rows), rows * self.hidden());
        tape.record_keeping(words + hidden, rows, self.outputs(), |_, kept, out| {
            let (images, hidden) = kept.split_at_mut(words);
            let images = &mut bytemuck::cast_slice_mut(images)[..rows * self.inputs()];
            fill(images);
            let values = self.block().read();
            self.run(&values.data, images, hidden, out, &mut tape.workspace());
            Op::Conv { conv: self.clone(), version: values.version }
        })
    }

    /// The room on the tape that the bytes of `rows` images take.
    pub(super) fn words(&self, rows: usize) -> usize {
        (rows * self.inputs()).div_ceil(size_of::<f32>()).next_multiple_of(LINE)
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
