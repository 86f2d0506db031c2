//! A list of layers as stages to run, with the places of their parameters and activations.

use std::ops::Range;

use crate::buffer::LINE;
use crate::kernel::matrix::Matrix;
use crate::layer::{Activation, Layer, Mode, Start};
use crate::layout::Layout;
use crate::window::Grid;

/// Multiply-adds of one pass that make a thread worth its hand-overs.
pub(crate) const WORTH_A_THREAD: usize = 2_000_000;

/// The mode of one pass, and the seed of its dropout masks.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(crate) mode: Mode,
    pub(crate) seed: u64,
}

impl Context {
    pub(crate) const INFERENCE: Self = Self { mode: Mode::Inference, seed: 0 };

    /// The seed of one stage's mask.
    pub(crate) fn seed_of(self, stage: usize) -> u64 {
        self.seed.wrapping_add(stage as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

/// A place among the values that a pass keeps: so many for each row of the batch, and so many once.
#[derive(Clone, Copy, Default)]
pub(crate) struct Offset([usize; 2]);

impl Offset {
    #[inline]
    pub(crate) fn at(self, rows: usize) -> usize {
        rows * self.0[0] + self.0[1]
    }

    /// Returns the place so far, and moves past `room` to the next cache line.
    fn take(&mut self, room: [usize; 2]) -> Self {
        let after = [0, 1].map(|i| self.0[i] + room[i].next_multiple_of(LINE));
        std::mem::replace(self, Self(after))
    }
}

/// A layer, and any activation that is fused with it.
#[derive(Clone)]
pub(crate) struct Stage {
    pub(crate) layer: Layer,
    /// ReLU or tanh, whose slopes follow from their outputs. The next stage applies that slope.
    pub(crate) fused: Option<Activation>,
    /// Those of its input and of its output.
    pub(crate) grids: [Grid; 2],
    /// Their channels.
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// All the values in a row of its output.
    pub(crate) len: usize,
    /// The places of its tensors in the block.
    pub(crate) tensors: Vec<Range<usize>>,
    /// Those of their sigmas, if it is noisy.
    pub(crate) sigmas: Vec<Range<usize>>,
    /// The stage whose input it takes, if it ends a residual block or starts a shortcut.
    pub(crate) block_start: Option<usize>,
    /// Whether a later stage takes its input.
    pub(crate) starts_block: bool,
    /// Where its `Shape::kept` values lie, and after them its outputs, unless it is the last.
    pub(crate) kept: Offset,
    pub(crate) output: Offset,
}

impl Stage {
    #[inline]
    pub(crate) fn tensor<'a>(&self, index: usize, values: &'a [f32]) -> &'a [f32] {
        &values[self.tensors[index].clone()]
    }

    /// Those of its input.
    #[inline]
    pub(crate) fn pixels(&self) -> usize {
        self.grids[0][0] * self.grids[0][1]
    }

    /// The members of each set that it pools or attends within: `counts`, or else the pixels of each row.
    pub(crate) fn sets(&self, rows: usize, counts: &[f32]) -> impl Iterator<Item = usize> {
        let whole = std::iter::repeat_n(self.pixels(), if counts.is_empty() { rows } else { 0 });
        counts.iter().map(|&count| count as usize).chain(whole)
    }

    /// A dense layer's.
    #[inline]
    pub(crate) fn weight<'a>(&self, values: &'a [f32]) -> Matrix<'a> {
        Matrix::new(self.tensor(0, values), self.inputs, self.outputs)
    }

    #[inline]
    pub(crate) fn bias<'a>(&self, values: &'a [f32]) -> &'a [f32] {
        self.tensor(1, values)
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
    /// Each with what its tensors' names start with, and its input.
    pub(crate) layers: Vec<(Layer, String, Grid)>,
    pub(crate) stages: Vec<Stage>,
    pub(crate) layout: Layout,
    /// What each tensor starts as, apart from the sigmas that come after them.
    pub(crate) starts: Vec<Start>,
    /// The length of the block before those sigmas.
    pub(crate) means: usize,
}

impl Plan {
    pub(crate) fn new(input: Grid, layers: &[Layer], is_noisy: bool) -> Self {
        let (stages, layout, starts) = Default::default();
        let mut plan = Self { layers: Vec::new(), stages, layout, starts, means: 0 };
        let block_start = |index: usize| {
            Some(index.checked_sub(layers[index].reaches_back()?).expect("it is in the stack"))
        };
        let (mut grid, mut end, mut prefixes, mut stage_of) =
            (input, Offset::default(), Vec::new(), Vec::new());
        for (index, &layer) in layers.iter().enumerate() {
            let shape = layer.shape(grid);
            assert!(layer.output(grid).is_some(), "{layer:?} on {grid:?} is empty");
            let number = prefixes.iter().filter(|&&prefix| prefix == shape.prefix).count();
            let name = format!("{}{number}", shape.prefix);
            prefixes.extend(shape.tensors.first().map(|_| shape.prefix));
            stage_of.push(plan.stages.len());
            plan.layers.push((layer, name.clone(), grid));

            let starts_block = (index..layers.len()).any(|end| block_start(end) == Some(index));
            if let Layer::Activation(activation @ (Activation::Relu | Activation::Tanh)) = layer
                && let Some(before @ Stage { fused: None, .. }) = plan.stages.last_mut()
                && matches!(
                    before.layer,
                    Layer::Dense(_) | Layer::Conv(..) | Layer::LayerNorm | Layer::BatchNorm { .. }
                )
                && !starts_block
                && index + 1 < layers.len()
            {
                before.fused = Some(activation);
                continue;
            }
            let place = |(own, shape, start): (&str, _, _)| {
                plan.starts.push(start);
                plan.layout.push(format!("{name}.{own}"), shape)
            };
            let grids = [std::mem::replace(&mut grid, shape.output), shape.output];
            let len = grid.iter().product();
            plan.stages.push(Stage {
                tensors: shape.tensors.into_iter().map(place).collect(),
                sigmas: Vec::new(),
                block_start: block_start(index).map(|start| stage_of[start]),
                kept: end.take(shape.kept),
                output: end.take([len, 0]),
                fused: None,
                layer,
                grids,
                inputs: grids[0][2],
                outputs: grids[1][2],
                len,
                starts_block,
            });
            let added = block_start(index).map(|start| plan.stages[stage_of[start]].grids[0]);
            assert_eq!(added.unwrap_or(grid), grid, "a residual block changes the shape");
        }
        assert!(!plan.stages.is_empty(), "there is no layer");
        plan.means = plan.layout.len;
        if is_noisy {
            plan.add_sigmas();
        }
        plan
    }

    fn add_sigmas(&mut self) {
        let means = self.layout.tensors.clone();
        for stage in self.stages.iter_mut().filter(|stage| matches!(stage.layer, Layer::Dense(_))) {
            for mean in means.iter().filter(|mean| stage.tensors.contains(&mean.range)) {
                stage
                    .sigmas
                    .push(self.layout.push(format!("{}_sigma", mean.name), mean.shape.clone()));
            }
        }
    }

    #[inline]
    pub(crate) fn inputs(&self) -> usize {
        self.stages[0].pixels() * self.stages[0].inputs
    }

    #[inline]
    pub(crate) fn outputs(&self) -> usize {
        self.stages.last().map_or(0, |last| last.len)
    }

    /// The room for all that a pass of so many rows keeps, apart from its input and its output.
    #[inline]
    pub(crate) fn hidden_len(&self, rows: usize) -> usize {
        self.stages[self.stages.len() - 1].output.at(rows)
    }

    /// Whether any of its layers passes `test`.
    #[inline]
    pub(crate) fn has(&self, test: impl Fn(&Layer) -> bool) -> bool {
        self.stages.iter().any(|stage| test(&stage.layer))
    }

    #[inline]
    pub(crate) fn is_noisy(&self) -> bool {
        self.means < self.layout.len
    }

    /// The input of a stage: the stack's own, or the output of the stage before.
    #[inline]
    pub(crate) fn input_of<'a>(
        &self,
        stage: usize,
        rows: usize,
        input: &'a [f32],
        hidden: &'a [f32],
    ) -> &'a [f32] {
        match stage.checked_sub(1).map(|before| &self.stages[before]) {
            None => input,
            Some(before) => &hidden[before.output.at(rows)..][..rows * before.len],
        }
    }
}
