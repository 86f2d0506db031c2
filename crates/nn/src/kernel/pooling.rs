//! The maximum or a multiple of the sum of each channel, over rectangles of pixels.

use super::strip::{in_strips, kernel};

/// The pixels that one output is made of.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub(crate) first: usize,
    /// Its height and width. With no pixels, the output is 0.
    pub(crate) sides: [usize; 2],
    /// The pixels from one of its lines to the next.
    pub(crate) line: usize,
    /// What their sum is multiplied by, unless their maximum is taken.
    pub(crate) factor: Option<f32>,
}

/// Runs `$body` with `$at` at the first value of each pixel of an area, plus `$start`.
macro_rules! each_pixel {
    ($area:ident, $channels:ident, $start:ident, |$at:ident| $body:expr) => {
        for line in 0..$area.sides[0] {
            let mut $at = ($area.first + line * $area.line) * $channels + $start;
            for _ in 0..$area.sides[1] {
                $body;
                $at += $channels;
            }
        }
    };
}

kernel! {
    /// Writes a pixel of `y` for each of the `areas` of `x`.
    fn forward(simd, y: &'a mut [f32], x: &'a [f32], channels: usize, areas: &'a mut dyn Iterator<Item = Area>) {
        for (y, area) in y.chunks_exact_mut(channels).zip(areas) {
            in_strips!(simd, channels, |strips, starts| for start in starts {
                let mut pooled = strips.splat(0.0);
                if let Some(factor) = area.factor {
                    each_pixel!(area, channels, start, |at| pooled = pooled + strips.load(x, at));
                    pooled = pooled * strips.splat(factor);
                } else if area.sides[1] > 0 {
                    pooled = strips.splat(f32::NEG_INFINITY);
                    each_pixel!(area, channels, start, |at| pooled = pooled.max(strips.load(x, at)));
                }
                pooled.store(y, start);
            });
        }
    }
}

kernel! {
    /// Writes `dx`. Of equal maxima, the first gets the gradient.
    fn backward(
        simd,
        dx: &'a mut [f32],
        dy: &'a [f32],
        x: &'a [f32],
        channels: usize,
        areas: &'a mut dyn Iterator<Item = Area>
    ) {
        dx.fill(0.0);
        for (dy, area) in dy.chunks_exact(channels).zip(areas) {
            in_strips!(simd, channels, |strips, starts| for start in starts {
                let mut left = strips.load(dy, start);
                if let Some(factor) = area.factor {
                    let share = left * strips.splat(factor);
                    each_pixel!(area, channels, start, |at| (strips.load(dx, at) + share).store(dx, at));
                    continue;
                }
                let mut max = strips.splat(f32::NEG_INFINITY);
                each_pixel!(area, channels, start, |at| max = max.max(strips.load(x, at)));
                each_pixel!(area, channels, start, |at| {
                    let taken = left.where_equal(strips.load(x, at), max);
                    left = left - taken;
                    (strips.load(dx, at) + taken).store(dx, at)
                });
            });
        }
    }
}

kernel! {
    /// [`backward`] in one pass, for sums over areas that follow each other.
    fn spread(simd, dx: &'a mut [f32], dy: &'a [f32], channels: usize, areas: &'a mut dyn Iterator<Item = Area>) {
        let mut pixels = dx.chunks_exact_mut(channels);
        for (dy, area) in dy.chunks_exact(channels).zip(areas) {
            for dx in pixels.by_ref().take(area.sides[1]) {
                in_strips!(simd, channels, |strips, starts| for start in starts {
                    (strips.load(dy, start) * strips.splat(area.factor.unwrap_or(1.0))).store(dx, start);
                });
            }
        }
        pixels.for_each(|unused| unused.fill(0.0));
    }
}
