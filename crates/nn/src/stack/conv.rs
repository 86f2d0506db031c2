//! A convolution with any window, as products of its patches.
//!
//! A few images at a time are copied within their padding, so that no patch meets an edge. The products then read
//! the patches where they lie, through their offsets.

use std::ops::Range;

use super::plan::{Stage, WORTH_A_THREAD};
use crate::buffer::{Buffer, LINE};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::{gathered_product, product};
use crate::kernel::transpose::transpose;
use crate::kernel::{add, add_short, vectorized};
use crate::layer::Activation;
use crate::window::{Grid, Window};
use crate::workspace::Workspace;

/// About the most values in the images that are padded together.
const GROUP: usize = 8000;
/// The patches that go through a product together, and the most values of each. Both keep it in the cache.
const BAND: usize = 192;
const DEPTH: usize = 320;
/// A batch is cut into up to this many shares, however many threads there are.
const SHARES: usize = 8;

#[derive(Clone, Copy)]
struct Patches {
    window: Window,
    input: Grid,
    output: Grid,
    padded: Grid,
    /// The values of one patch.
    len: usize,
}

fn len(grid: Grid) -> usize {
    grid.iter().product()
}

impl Patches {
    fn new([input, output]: [Grid; 2], window: Window) -> Self {
        let padded = [input[0] + 2 * window.padding[0], input[1] + 2 * window.padding[1], input[2]];
        Self { window, input, output, padded, len: window.taps() * input[2] }
    }

    /// Those of the output's gradient, whose convolution with the flipped kernel is the input's gradient. That needs
    /// a stride of 1, and pays where the input's channels fill a vector.
    fn of_gradient(&self) -> Option<Self> {
        let (Window { stride, padding, .. }, reach) = (self.window, self.window.reach());
        let [down, across] = [0, 1].map(|axis| reach[axis].checked_sub(1 + padding[axis]));
        let window = Window { padding: [down?, across?], ..self.window };
        let pays = self.input[2] >= 8
            && 4 * len(self.input) * self.output[2] <= 5 * len(self.output) * self.input[2];
        (stride == [1, 1] && pays).then(|| Self::new([self.output, self.input], window))
    }

    /// The images of each share of so many `rows`, and of each group that is padded together.
    fn split(&self, rows: usize) -> [usize; 2] {
        let share =
            rows.div_ceil((rows * len(self.output) * self.len / WORTH_A_THREAD).clamp(1, SHARES));
        [share, (GROUP / len(self.padded)).clamp(1, share)]
    }

    /// Writes where each patch of so many padded `images` starts, and where each of its values lies from there.
    fn offsets(&self, images: usize, [starts, within]: &mut [Vec<u32>; 2]) {
        let (Window { kernel, stride, dilation, .. }, [height, width, channels]) =
            (self.window, self.padded);
        let at = |y: usize, x: usize| ((y * width + x) * channels) as u32;
        starts.clear();
        for (image, y) in (0..images).flat_map(|image| (0..self.output[0]).map(move |y| (image, y)))
        {
            starts.extend(
                (0..self.output[1]).map(|x| at(image * height + y * stride[0], x * stride[1])),
            );
        }
        within.clear();
        for (y, x) in (0..kernel[0]).flat_map(|y| (0..kernel[1]).map(move |x| (y, x))) {
            within.extend((at(y * dilation[0], x * dilation[1])..).take(channels));
        }
    }

    /// The place of each line of some `images` among their padded copies.
    fn lines(&self, images: usize) -> impl Iterator<Item = Range<usize>> {
        let ([top, left], [height, width, channels]) = (self.window.padding, self.input);
        let line = move |image: usize, y: usize| {
            let start = ((image * self.padded[0] + top + y) * self.padded[1] + left) * channels;
            start..start + width * channels
        };
        (0..images).flat_map(move |image| (0..height).map(move |y| line(image, y)))
    }

    /// The images `x` within their padding. The `room` holds zeros there.
    fn pad<'a>(&self, x: &'a [f32], room: &'a mut [f32]) -> &'a [f32] {
        if self.padded == self.input {
            return x;
        }
        let lines = self
            .lines(x.len() / len(self.input))
            .zip(x.chunks_exact(self.input[1] * self.input[2]));
        lines.for_each(|(place, line)| room[place].copy_from_slice(line));
        room
    }

    /// Adds the gradients of the `patches` at these `offsets` to that of the `padded` images.
    fn scatter(&self, patches: &[f32], [starts, within]: [&[u32]; 2], padded: &mut [f32]) {
        // The values that lie together: a line of a patch, or with dilation a pixel.
        let run =
            self.input[2] * if self.window.dilation[1] == 1 { self.window.kernel[1] } else { 1 };
        vectorized!(for (patch, &start) in patches.chunks_exact(self.len).zip(starts) {
            for (own, within) in patch.chunks_exact(run).zip(within.chunks_exact(run)) {
                add_short(&mut padded[(start + within[0]) as usize..][..run], own);
            }
        });
    }
}

/// A matrix with so many `cols`. Rows that lie a power of two apart would evict each other, so those are copied.
fn spaced<'a>(values: &'a [f32], cols: usize, room: &'a mut Buffer) -> Matrix<'a> {
    let (rows, stride) = (values.len() / cols, cols + LINE);
    if !cols.is_multiple_of(2 * LINE) {
        return Matrix::new(values, rows, cols);
    }
    let room = room.first(rows * stride);
    room.chunks_exact_mut(stride)
        .zip(values.chunks_exact(cols))
        .for_each(|(out, row)| out[..cols].copy_from_slice(row));
    Matrix::strided(room, rows, cols, stride)
}

/// It applies a fused ReLU too.
pub(super) fn forward(
    stage: &Stage,
    window: Window,
    values: &[f32],
    x: &[f32],
    y: &mut [f32],
    workspace: &mut Workspace,
) {
    let then = if stage.fused == Some(Activation::Relu) { Then::Relu } else { Then::Nothing };
    let ends = (Onto::Row(stage.bias(values)), then);
    convolve(Patches::new(stage.grids, window), stage.tensor(0, values), ends, x, y, workspace);
}

/// `y = last(onto + patches weight)`
fn convolve(
    patches: Patches,
    weight: &[f32],
    (onto, last): (Onto, Then),
    x: &[f32],
    y: &mut [f32],
    workspace: &mut Workspace,
) {
    let (channels, mut buffer) = (patches.output[2], std::mem::take(&mut workspace.scratch));
    let (weight, [inputs, outputs]) =
        (spaced(weight, channels, &mut buffer), [patches.input, patches.output].map(len));
    let (rows, depth) = (y.len() / outputs, patches.len.div_ceil(patches.len.div_ceil(DEPTH)));
    let [share, group] = patches.split(rows);
    let (pool, apart) = workspace.apart(rows.div_ceil(share));
    let shares = x.chunks(share * inputs).zip(y.chunks_mut(share * outputs)).zip(apart);
    pool.for_each(shares, |((x, y), Workspace { scratch, offsets, .. })| {
        let room = scratch.first(group * len(patches.padded));
        room.fill(0.0);
        patches.offsets(group, offsets);
        for (x, y) in x.chunks(group * inputs).zip(y.chunks_mut(group * outputs)) {
            let padded = patches.pad(x, room);
            for (y, starts) in y.chunks_mut(BAND * channels).zip(offsets[0].chunks(BAND)) {
                for (first, within) in (0..).step_by(depth).zip(offsets[1].chunks(depth)) {
                    let onto = if first == 0 { onto } else { Onto::Output };
                    let (end, starts) = (first + within.len(), &starts[..y.len() / channels]);
                    let then = if end == patches.len { last } else { Then::Nothing };
                    gathered_product(
                        y,
                        onto,
                        padded,
                        [starts, within],
                        weight.rows(first..end),
                        then,
                    );
                }
            }
        }
    });
    workspace.scratch = buffer;
}

pub(super) struct Wanted<'a> {
    /// Where the input's gradient is written, unless this is empty.
    pub(super) dx: &'a mut [f32],
    /// The block's gradient, to add to.
    pub(super) gradient: Option<&'a mut [f32]>,
    /// Whether the bias has any effect.
    pub(super) has_bias: bool,
}

pub(super) fn backward(
    stage: &Stage,
    window: Window,
    values: &[f32],
    [x, dy]: [&[f32]; 2],
    Wanted { mut dx, gradient, has_bias }: Wanted,
    workspace: &mut Workspace,
) {
    let (patches, channels, weights) =
        (Patches::new(stage.grids, window), stage.outputs, stage.tensors[0].len());
    if let Some(of_gradient) = patches.of_gradient().filter(|_| !dx.is_empty()) {
        let (mut buffer, tap) =
            (std::mem::take(&mut workspace.transposed), stage.inputs * channels);
        let taps =
            buffer.first(weights).chunks_mut(tap).zip(stage.tensor(0, values).chunks(tap).rev());
        taps.for_each(|(out, tap)| transpose(out, tap, stage.inputs, channels));
        convolve(
            of_gradient,
            &buffer[..weights],
            (Onto::Zero, Then::Nothing),
            dy,
            std::mem::take(&mut dx),
            workspace,
        );
        workspace.transposed = buffer;
    }
    let mut buffer = std::mem::take(&mut workspace.scratch);
    transpose(buffer.first(weights), stage.tensor(0, values), patches.len, channels);
    let weight = Matrix::new(&buffer[..weights], channels, patches.len);
    let ([inputs, outputs], rows) = (stage.grids.map(len), dy.len() / stage.len);
    let ([share, group], has_gradient) = (patches.split(rows), gradient.is_some());
    let (pool, apart) = workspace.apart(rows.div_ceil(share));
    let shares = x.chunks(share * inputs).zip(dy.chunks(share * outputs));
    let shares = shares.map(|(x, dy)| (x, dy, dx.split_off_mut(..x.len()))).zip(&mut *apart);
    pool.for_each(shares, |((x, dy, mut dx), workspace)| {
        let Workspace {
            scratch,
            partial,
            deltas: [of_padded, of_patches],
            transposed,
            offsets,
            ..
        } = workspace;
        let (room, sums) =
            (scratch.first(group * len(patches.padded)), partial.first(weights + channels));
        room.fill(0.0);
        sums.fill(0.0);
        patches.offsets(group, offsets);
        let ((dw, db), [starts, within]) = (sums.split_at_mut(weights), &*offsets);
        for (x, dy) in x.chunks(group * inputs).zip(dy.chunks(group * outputs)) {
            let padded = patches.pad(x, room);
            for (dy, starts) in
                dy.chunks(BAND * channels).zip(starts.chunks(BAND)).filter(|_| has_gradient)
            {
                let (starts, dy) =
                    (&starts[..dy.len() / channels], spaced(dy, channels, transposed));
                product(db, Onto::Output, Matrix::ones(starts.len()), dy, Then::Nothing);
                gathered_product(dw, Onto::Output, padded, [within, starts], dy, Then::Nothing);
            }
            let Some(dx) = dx.as_mut().and_then(|dx| dx.split_off_mut(..x.len())) else { continue };
            let (images, band) = (x.len() / inputs, if weight.is_large() { BAND } else { 24 });
            let of_padded = of_padded.first(images * len(patches.padded));
            of_padded.fill(0.0);
            for (dy, starts) in dy.chunks(band * channels).zip(starts.chunks(band)) {
                let count = dy.len() / channels;
                let of_patches = of_patches.first(count * patches.len);
                product(
                    of_patches,
                    Onto::Zero,
                    Matrix::new(dy, count, channels),
                    weight,
                    Then::Nothing,
                );
                patches.scatter(of_patches, [starts, within], of_padded);
            }
            let lines =
                dx.chunks_exact_mut(patches.input[1] * patches.input[2]).zip(patches.lines(images));
            lines.for_each(|(line, place)| line.copy_from_slice(&of_padded[place]));
        }
    });
    if let Some(gradient) = gradient {
        for Workspace { partial, .. } in apart {
            add(&mut gradient[stage.tensors[0].clone()], partial);
            add(
                &mut gradient[stage.tensors[1].clone()],
                &partial[weights..][..channels * usize::from(has_bias)],
            );
        }
    }
    workspace.scratch = buffer;
}
