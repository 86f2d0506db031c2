//! Stacks, convolutions, recurrent cells and layer norm, as operations on the tape.

use rand::Rng;

use super::{Op, Tape, Var};
use crate::block::Block;
use crate::buffer::LINE;
use crate::cell::Cell;
use crate::conv::Conv;
use crate::kernel::norm::{self, Affine};
use crate::layer::{Layer, Mode};
use crate::stack::forward::Forward;
use crate::stack::plan::Context;
use crate::stack::{Stack, noisy};

impl Stack {
    /// The outputs for each row of `input`, in inference mode and without noise.
    #[track_caller]
    #[inline]
    pub fn forward<'t>(&self, input: Var<'t>) -> Var<'t> {
        self.forward_with(Context::INFERENCE, input)
    }

    /// The same in any `mode`. Dropout's masks come from `rng`, so training with dropout needs one. If
    /// there is one, a noisy stack draws its noise from it, once for all rows.
    #[track_caller]
    #[doc(hidden)]
    pub fn forward_in<'t>(
        &self,
        mode: Mode,
        input: Var<'t>,
        mut rng: Option<&mut impl Rng>,
    ) -> Var<'t> {
        let (plan, context) = (self.plan(), self.context(mode, rng.as_deref_mut()));
        let Some(rng) = rng.filter(|_| plan.is_noisy()) else {
            return self.forward_with(context, input);
        };
        self.record(context, input, None, 2 * plan.means, |values, kept| {
            let (noise, perturbed) = kept.split_at_mut(plan.means);
            noisy::perturb(plan, values, [noise, perturbed], rng);
        })
    }

    /// [`Stack::forward_in`] on `members` of sets, one set after another, where `counts` has a row for each
    /// set. Attention stays within a set, and a global pooling, which must be the last layer, gives a row for each.
    #[track_caller]
    #[doc(hidden)]
    pub fn forward_sets<'t>(
        &self,
        mode: Mode,
        members: Var<'t>,
        counts: Var<'t>,
        rng: Option<&mut impl Rng>,
    ) -> Var<'t> {
        members.expect_beside(counts, [counts.rows, 1]);
        let (_, earlier) = self.plan().stages.split_last().expect("it has a layer");
        assert!(
            !earlier.iter().any(|own| matches!(own.layer, Layer::GlobalPool(_))),
            "it continues after pooling"
        );
        self.record(self.context(mode, rng), members, Some(counts), 0, |_, _| {})
    }

    #[track_caller]
    pub(super) fn forward_with<'t>(&self, context: Context, input: Var<'t>) -> Var<'t> {
        let placed =
            |device| Self::forward_on(device, std::slice::from_ref(self), &[context], input);
        match self.device(input.tape, input.rows).and_then(placed) {
            Some(outputs) => outputs[0],
            None => self.record(context, input, None, 0, |_, _| {}),
        }
    }

    /// A pass on the CPU. With room for `noise`, `perturb` fills that, and the pass takes its second half
    /// for its parameters.
    #[track_caller]
    #[inline]
    fn record<'t>(
        &self,
        context: Context,
        input: Var<'t>,
        counts: Option<Var<'t>>,
        noise: usize,
        perturb: impl FnOnce(&[f32], &mut [f32]),
    ) -> Var<'t> {
        let (tape, rows, plan, mode) = (input.tape, input.rows, self.plan(), context.mode);
        input.expect_shape([rows, plan.inputs()]);
        let kept = noise + plan.hidden_len(rows);
        let pooled = counts.filter(|_| plan.has(|layer| matches!(layer, Layer::GlobalPool(_))));
        let (outputs, counts) = (pooled.map_or(rows, |sets| sets.rows), counts.map(|own| own.node));
        tape.record_keeping(kept, outputs, plan.outputs(), |earlier, kept, output| {
            let ((of_noise, hidden), stored) = (kept.split_at_mut(noise), self.block().read());
            perturb(stored.data(), of_noise);
            let values = if noise > 0 { &of_noise[noise / 2..] } else { stored.data() };
            let (x, sizes) =
                (earlier.get(input.node), counts.map_or(&[][..], |own| earlier.get(own)));
            let pass = Forward { context, values, input: x, counts: sizes, hidden, output };
            plan.forward(0, pass, &mut tape.workspace());
            let (stack, version) = (self.clone(), stored.version);
            drop(stored);
            self.track_statistics(mode, hidden, rows);
            Op::Stack { input: input.node, counts, stack, version, mode, is_perturbed: noise > 0 }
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
            self.run(values.data(), images, hidden, out, &mut tape.workspace());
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
                values.data(),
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
        let [gain, bias] = [gain, bias].map(|block| self.tape.parameter(block));
        [gain, bias].iter().for_each(|row| row.expect_shape([1, self.cols]));
        let kept = (2 * self.rows).next_multiple_of(LINE);
        self.tape.record_keeping(kept, self.rows, self.cols, |earlier, kept, out| {
            let (input, gain, bias) = (self.node, gain.node, bias.node);
            let affine = Affine { gain: earlier.get(gain), bias: earlier.get(bias), relu: false };
            norm::layer_norm(out, earlier.get(input), affine, kept);
            Op::LayerNorm { input, gain, bias }
        })
    }
}
