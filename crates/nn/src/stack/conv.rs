//! A convolution with any window, as products of its patches.
//!
//! A few images at a time are copied within their padding, so that no patch meets an edge, and a band of
//! their patches at a time is laid out as rows. So the scratch memory fits in the cache.

use std::ops::Range;

use super::plan::{Stage, WORTH_A_THREAD};
use crate::buffer::{Buffer, LINE};
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};
use crate::kernel::product::product;
use crate::kernel::transpose::transpose;
use crate::kernel::{add, add_short, vectorized};
use crate::layer::Activation;
use crate::window::{Grid, Window};
use crate::workspace::Workspace;

/// About the most values in a band of patches.
const BAND: usize = 24_000;
/// A batch is cut into up to this many shares, however many threads there are.
const SHARES: usize = 8;
/// How far the copy of a short run may go past its end.
const OVERRUN: usize = 64;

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
    fn new(&Stage { grids: [input, output], .. }: &Stage, window: Window) -> Self {
        let padded = [input[0] + 2 * window.padding[0], input[1] + 2 * window.padding[1], input[2]];
        Self { window, input, output, padded, len: window.taps() * input[2] }
    }

    /// Those of one image.
    fn count(&self) -> usize {
        self.output[0] * self.output[1]
    }

    /// Patches that lie a power of two apart would evict each other.
    fn stride(&self) -> usize {
        self.len.next_multiple_of(LINE) | LINE
    }

    /// The patches of a band, in whole tiles of the product.
    fn band(&self) -> usize {
        (BAND / self.stride()).max(48) / 6 * 6
    }

    /// The images that are padded together.
    fn group(&self) -> usize {
        (4 * self.band() / self.count()).min(BAND / len(self.padded)).max(1)
    }

    /// The images of each share of so many `rows`.
    fn share(&self, rows: usize) -> usize {
        rows.div_ceil((rows * len(self.output) * self.len / WORTH_A_THREAD).clamp(1, SHARES))
    }

    fn bands(&self, images: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let (all, band) = (images * self.count(), self.band());
        (0..all).step_by(band).map(move |start| start..all.min(start + band))
    }

    /// Zeros for a group's padded images, and the room for a band.
    fn room<'a>(&self, scratch: &'a mut Buffer) -> (&'a mut [f32], &'a mut [f32]) {
        let images = (self.group() * len(self.padded) + OVERRUN).next_multiple_of(LINE);
        let (padded, band) =
            scratch.first(images + self.band() * self.stride() + OVERRUN).split_at_mut(images);
        padded.fill(0.0);
        (padded, band)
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

    fn pad(&self, x: &[f32], padded: &mut [f32]) {
        let lines = self
            .lines(x.len() / len(self.input))
            .zip(x.chunks_exact(self.input[1] * self.input[2]));
        lines.for_each(|(place, line)| padded[place].copy_from_slice(line));
    }

    /// The values of a patch that lie together in an image: a line of it, or with dilation a pixel.
    fn run(&self) -> usize {
        self.input[2] * if self.window.dilation[1] == 1 { self.window.kernel[1] } else { 1 }
    }

    /// Calls `each` with where every run of the band's patches starts, in the padded images and in patches that
    /// are `stride` apart.
    #[inline(always)]
    fn runs(&self, band: &Range<usize>, stride: usize, mut each: impl FnMut(usize, usize)) {
        let (Window { kernel, stride: step, dilation, .. }, [height, width, channels]) =
            (self.window, self.padded);
        let (run, line) = (self.run(), width * channels);
        let runs = kernel[1] * channels / run;
        let (mut image, place) = (band.start / self.count(), band.start % self.count());
        let (mut y, mut x) = (place / self.output[1], place % self.output[1]);
        for row in 0..band.len() {
            let (mut from, mut to) =
                ((image * height + y * step[0]) * line + x * step[1] * channels, row * stride);
            for _ in 0..kernel[0] {
                if runs == 1 {
                    each(from, to);
                } else {
                    (0..runs).for_each(
                        #[inline(always)]
                        |i| each(from + i * dilation[1] * channels, to + i * run),
                    );
                }
                (from, to) = (from + dilation[0] * line, to + runs * run);
            }
            (image, y, x) = match () {
                () if x + 1 < self.output[1] => (image, y, x + 1),
                () if y + 1 < self.output[0] => (image, y + 1, 0),
                () => (image + 1, 0, 0),
            };
        }
    }

    /// Lays out the band's patches as rows.
    fn gather<'a>(&self, padded: &[f32], band: &Range<usize>, out: &'a mut [f32]) -> Matrix<'a> {
        // A call to copy costs more than a short run does. Runs are written in order, so one may go on into
        // the place of the next.
        macro_rules! copying {
            ($len:expr) => {
                vectorized!(self.runs(
                    band,
                    self.stride(),
                    #[inline(always)]
                    |from, to| { out[to..][..$len].copy_from_slice(&padded[from..][..$len]) }
                ))
            };
        }
        match self.run() {
            ..=8 => copying!(8),
            9..=16 => copying!(16),
            17..=32 => copying!(32),
            33..=48 => copying!(48),
            49..=OVERRUN => copying!(OVERRUN),
            run => copying!(run),
        }
        Matrix::strided(out, band.len(), self.len, self.stride())
    }

    /// Adds the gradients of the band's patches to that of the padded images.
    fn scatter(&self, patches: &[f32], band: &Range<usize>, padded: &mut [f32]) {
        let run = self.run();
        vectorized!(self.runs(
            band,
            self.len,
            #[inline(always)]
            |to, from| { add_short(&mut padded[to..][..run], &patches[from..][..run]) }
        ));
    }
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
    let (patches, channels) = (Patches::new(stage, window), stage.outputs);
    let (weight, bias) =
        (Matrix::new(stage.tensor(0, values), patches.len, channels), stage.bias(values));
    let then = if stage.fused == Some(Activation::Relu) { Then::Relu } else { Then::Nothing };
    let ([inputs, outputs], rows) = (stage.grids.map(len), y.len() / stage.len);
    let (share, group) = (patches.share(rows), patches.group());
    let (pool, apart) = workspace.apart(rows.div_ceil(share));
    let shares = x.chunks(share * inputs).zip(y.chunks_mut(share * outputs)).zip(apart);
    pool.for_each(shares, |((x, y), workspace)| {
        let (padded, room) = patches.room(&mut workspace.scratch);
        for (x, y) in x.chunks(group * inputs).zip(y.chunks_mut(group * outputs)) {
            patches.pad(x, padded);
            for band in patches.bands(x.len() / inputs) {
                let y = &mut y[band.start * channels..band.end * channels];
                product(y, Onto::Row(bias), patches.gather(padded, &band, room), weight, then);
            }
        }
    });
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
        (Patches::new(stage, window), stage.outputs, stage.tensors[0].len());
    let mut buffer = std::mem::take(&mut workspace.scratch);
    transpose(buffer.first(weights), stage.tensor(0, values), patches.len, channels);
    let transposed = Matrix::new(&buffer[..weights], channels, patches.len);
    let ([inputs, outputs], rows) = (stage.grids.map(len), dy.len() / stage.len);
    let (share, group, has_gradient) = (patches.share(rows), patches.group(), gradient.is_some());
    let (pool, apart) = workspace.apart(rows.div_ceil(share));
    let shares = x.chunks(share * inputs).zip(dy.chunks(share * outputs));
    let shares = shares.map(|(x, dy)| (x, dy, dx.split_off_mut(..x.len()))).zip(&mut *apart);
    pool.for_each(shares, |((x, dy, mut dx), Workspace { scratch, partial, deltas, .. })| {
        let (padded, room) = patches.room(scratch);
        let sums = partial.first(weights + channels);
        sums.fill(0.0);
        let (dw, db) = sums.split_at_mut(weights);
        for (x, dy) in x.chunks(group * inputs).zip(dy.chunks(group * outputs)) {
            let (images, dx) =
                (x.len() / inputs, dx.as_mut().and_then(|dx| dx.split_off_mut(..x.len())));
            let of_padded =
                deltas[0].first(if dx.is_some() { images * len(patches.padded) } else { 0 });
            of_padded.fill(0.0);
            patches.pad(x, padded);
            for band in patches.bands(images) {
                let dy = Matrix::new(
                    &dy[band.start * channels..band.end * channels],
                    band.len(),
                    channels,
                );
                if has_gradient {
                    product(db, Onto::Output, Matrix::ones(band.len()), dy, Then::Nothing);
                    product(
                        dw,
                        Onto::Output,
                        patches.gather(padded, &band, room).transposed(),
                        dy,
                        Then::Nothing,
                    );
                }
                if dx.is_some() {
                    let of_patches = &mut room[..band.len() * patches.len];
                    product(of_patches, Onto::Zero, dy, transposed, Then::Nothing);
                    patches.scatter(of_patches, &band, of_padded);
                }
            }
            let lines = dx
                .into_iter()
                .flat_map(|dx| dx.chunks_exact_mut(patches.input[1] * patches.input[2]));
            lines
                .zip(patches.lines(images))
                .for_each(|(line, place)| line.copy_from_slice(&of_padded[place]));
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
