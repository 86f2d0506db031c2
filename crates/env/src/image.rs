//! Which parts of an observation are images.

use std::ops::Range;

use crate::{Kind, Leaf};

/// One image of an observation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image {
    /// Whether it is among a row's pixels. Otherwise it is of numbers, which are among its vector.
    pub is_bytes: bool,
    /// Its place there.
    pub range: Range<usize>,
    /// Its axes, of which there are at least two.
    pub shape: Vec<usize>,
    /// The values that its space has for dark and for bright, or 0 and 1 if it has no bounds.
    pub bounds: [f32; 2],
}

impl Image {
    pub(crate) fn new(leaf: &Leaf, range: Range<usize>) -> Self {
        let widest =
            |[low, high]: [f32; 2], (a, b): (f64, f64)| [low.min(a as f32), high.max(b as f32)];
        let [low, high] = leaf.bounds().fold([f32::MAX, f32::MIN], widest);
        let bounds = if (high - low).is_normal() { [low, high] } else { [0.0, 1.0] };
        Self { is_bytes: leaf.is_image(), range, shape: leaf.shape().to_vec(), bounds }
    }
}

/// Whether a `Box` of floats or wide integers is an image, and no table of features, whose columns would have
/// units of their own. It is if it has 12 pixels a side beside its channels, or 24 without any; if it is at
/// most 4 times as long as it is wide; if the pixels of a channel have the same bounds; and if it is square
/// where those are missing.
pub(crate) fn is_image_of_numbers(leaf: &Leaf) -> bool {
    let is_bound = |x: f64| x.abs() < 1e9;
    let has_low = leaf.bounds().all(|(low, _)| is_bound(low));
    let (sides, min_side, interleaved, is_bounded) = match *leaf.shape() {
        [.., a, b, channels] if channels < a => ([a, b], 12, channels, has_low),
        [.., _, a, b] => ([a, b], 12, 1, has_low),
        // A stack of vectors has no bounds, and may be square by chance.
        [a, b] => (
            [a, b],
            if has_low { 24 } else { 64 },
            1,
            has_low && leaf.bounds().all(|own| is_bound(own.1)),
        ),
        _ => return false,
    };
    let (short, long) = (sides[0].min(sides[1]), sides[0].max(sides[1]));
    let is_even = || {
        let (bounds, plane): (Vec<_>, _) = (leaf.bounds().collect(), short * long * interleaved);
        bounds.chunks(plane).all(|plane| plane[interleaved..] == plane[..plane.len() - interleaved])
    };
    let has_shape = short >= min_side && long <= short * if is_bounded { 4 } else { 1 };
    leaf.kind() == Kind::Box && has_shape && leaf.size() > 0 && is_even()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType;

    #[test]
    fn a_table_of_features_is_no_image() {
        let is_image = |shape: &[usize], high: &[f64]| {
            is_image_of_numbers(&Leaf::new(Kind::Box, DType::Float32, shape, &[0.0], high))
        };
        for shape in [&[84, 84, 3][..], &[4, 84, 84], &[28, 28], &[16, 16, 1], &[2, 40, 30, 3]] {
            assert!(is_image(shape, &[1.0]), "{shape:?}");
        }
        for shape in [&[5, 5][..], &[30, 20], &[4, 15, 7], &[200, 30], &[4096]] {
            assert!(!is_image(shape, &[1.0]), "{shape:?}");
        }
        assert!(is_image(&[16, 16, 2], &[1.0, 50.0].repeat(256)), "colour and depth");
        assert!(!is_image(&[32, 32], &[1.0, 50.0].repeat(512)), "columns of their own units");
        assert!(is_image(&[48, 64, 1], &[f64::INFINITY]) && !is_image(&[48, 64], &[f64::INFINITY]));
        for (shape, expected) in [
            (&[24, 24][..], false),
            (&[32, 105], false),
            (&[4, 30, 20], false),
            (&[84, 84], true),
            (&[3, 32, 32], true),
        ] {
            let leaf =
                Leaf::new(Kind::Box, DType::Float64, shape, &[f64::NEG_INFINITY], &[f64::INFINITY]);
            assert_eq!(is_image_of_numbers(&leaf), expected, "{shape:?}");
        }
    }
}
