//! A convolution's shape, and its patches as the rows of a matrix.

use std::ops::Range;

use crate::buffer::LINE;
use crate::kernel::matrix::Matrix;
use crate::kernel::vectorized;
use crate::window::Window;

/// About the most values in a band of patches.
const BAND: usize = 48_000;

/// One layer, with a square kernel and no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filter {
    /// The channels that it gives.
    pub channels: usize,
    /// The side of its kernel.
    pub kernel: usize,
    /// The pixels from one patch to the next.
    pub stride: usize,
}

impl Filter {
    /// The window that it moves.
    pub fn window(self) -> Window {
        Window {
            kernel: [self.kernel; 2],
            stride: [self.stride; 2],
            padding: [0; 2],
            dilation: [1; 2],
        }
    }

    /// The height, width and channels that it makes of an input's, unless its kernel does not fit.
    pub fn output(self, [height, width, _]: [usize; 3]) -> Option<[usize; 3]> {
        let side = |side: usize| Some(side.checked_sub(self.kernel)?.checked_div(self.stride)? + 1);
        Some([side(height)?, side(width)?, self.channels])
            .filter(|_| self.kernel > 0 && self.channels > 0)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Layer {
    pub(crate) filter: Filter,
    pub(crate) input: [usize; 3],
    pub(crate) output: [usize; 3],
    /// Where its outputs start among an image's hidden activations.
    pub(super) start: usize,
}

impl Layer {
    pub(crate) fn patch(&self) -> usize {
        self.filter.kernel.pow(2) * self.input[2]
    }

    /// Patches that lie a power of two apart would evict each other.
    pub(super) fn patch_stride(&self) -> usize {
        self.patch().next_multiple_of(LINE) | LINE
    }

    pub(crate) fn positions(&self) -> usize {
        self.output[0] * self.output[1]
    }

    pub(super) fn len(&self) -> usize {
        self.positions() * self.filter.channels
    }

    pub(super) fn bands(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let all = self.positions();
        let band = all.div_ceil((all * self.patch()).div_ceil(BAND)).next_multiple_of(6);
        (0..all).step_by(band).map(move |start| start..all.min(start + band))
    }

    pub(super) fn channels_of(&self, band: &Range<usize>) -> Range<usize> {
        band.start * self.filter.channels..band.end * self.filter.channels
    }

    /// Calls `each` with where every line of the band's patches starts, in the input and in patches
    /// that are `stride` apart.
    #[inline(always)]
    fn lines(&self, band: &Range<usize>, stride: usize, mut each: impl FnMut(usize, usize)) {
        let (Filter { kernel, stride: step, .. }, [_, width, channels]) = (self.filter, self.input);
        let (mut y, mut x) = (band.start / self.output[1], band.start % self.output[1]);
        for row in 0..band.len() {
            for line in 0..kernel {
                let from = ((y * step + line) * width + x * step) * channels;
                each(from, row * stride + line * kernel * channels);
            }
            (y, x) = if x + 1 < self.output[1] { (y, x + 1) } else { (y + 1, 0) };
        }
    }

    /// Lays out the band's patches of `x` as rows.
    pub(super) fn patches<'a>(
        &self,
        x: &[f32],
        band: &Range<usize>,
        out: &'a mut [f32],
    ) -> Matrix<'a> {
        let (run, stride) = (self.filter.kernel * self.input[2], self.patch_stride());
        // A call to copy costs more than a short line does. Lines are written in order, so one may
        // run over into the place of the next.
        let whole = run.next_multiple_of(LINE);
        vectorized!(self.lines(
            band,
            stride,
            #[inline(always)]
            |from, to| match x.get(from..from + whole) {
                Some(line) if whole == LINE => out[to..][..LINE].copy_from_slice(&line[..LINE]),
                Some(line) if whole == 2 * LINE => {
                    out[to..][..2 * LINE].copy_from_slice(&line[..2 * LINE]);
                }
                _ => out[to..][..run].copy_from_slice(&x[from..][..run]),
            }
        ));
        Matrix::strided(out, band.len(), self.patch(), stride)
    }

    /// Adds the gradients of the band's patches to that of the input.
    pub(super) fn add_patches(&self, patches: &[f32], band: &Range<usize>, dx: &mut [f32]) {
        let run = self.filter.kernel * self.input[2];
        vectorized!(self.lines(
            band,
            self.patch(),
            #[inline(always)]
            |to, from| {
                let line = dx[to..][..run].iter_mut().zip(&patches[from..][..run]);
                line.for_each(|(dx, patch)| *dx += patch);
            }
        ));
    }
}
