//! From rows of observations to the features that every network takes.

use kestrel_env::{Image, Layout, ObsNormalizer, Observations};
use kestrel_nn::{Tape, Var};

use crate::state::{State, Visitor};

/// The vector part, normalised, and then each image's pixels from 0 to 1.
pub(crate) struct Encoder {
    images: Vec<Image>,
    pub(crate) normalizer: Option<ObsNormalizer>,
}

impl Encoder {
    pub(crate) fn new(layout: &Layout, normalize: bool) -> Self {
        let normalizer = normalize.then(|| ObsNormalizer::new(layout));
        Self { images: layout.images().to_vec(), normalizer }
    }

    pub(crate) fn width(layout: &Layout) -> usize {
        layout.shape().vector + layout.shape().pixels
    }

    /// The features of some `rows`. Rows that are not `raw` have been normalised already.
    #[inline]
    pub(crate) fn encode<'t>(
        &self,
        tape: &'t Tape,
        observations: &Observations,
        rows: impl ExactSizeIterator<Item = usize>,
        raw: bool,
    ) -> Var<'t> {
        let shape = observations.shape();
        let width = shape.vector + shape.pixels;
        let normalizer = self.normalizer.as_ref().filter(|_| raw);
        tape.constant_with(rows.len(), width, |features| {
            if self.images.is_empty() {
                gather(features, &observations.vector, width, rows);
                normalizer.inspect(|normalizer| normalizer.apply(features));
                return;
            }
            for (features, row) in features.chunks_exact_mut(width).zip(rows) {
                let (vector, pixels, _) = observations.row(row);
                let (head, tail) = features.split_at_mut(shape.vector);
                head.copy_from_slice(vector);
                normalizer.inspect(|normalizer| normalizer.apply(head));
                for Image { range, max, .. } in &self.images {
                    let pairs = tail[range.clone()].iter_mut().zip(&pixels[range.clone()]);
                    pairs.for_each(|(feature, &pixel)| *feature = f32::from(pixel) / max);
                }
            }
        })
    }
}

/// Copies some rows of a matrix. Short rows get a loop each, since a call to copy costs more
/// than they do.
#[inline]
pub(crate) fn gather<T: Copy>(
    out: &mut [T],
    matrix: &[T],
    width: usize,
    rows: impl Iterator<Item = usize>,
) {
    macro_rules! by_width {
        ($($short:literal)*) => {
            match width {
                0 => {}
                $($short => {
                    let (out, matrix) = (out.as_chunks_mut::<$short>().0, matrix.as_chunks().0);
                    out.iter_mut().zip(rows).for_each(|(out, row)| *out = matrix[row]);
                })*
                _ => for (out, row) in out.chunks_exact_mut(width).zip(rows) {
                    out.copy_from_slice(&matrix[row * width..][..width]);
                },
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8);
}

impl State for ObsNormalizer {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.statistic("count", std::slice::from_mut(&mut self.count));
        visitor.statistic("mean", &mut self.mean);
        visitor.statistic("variance", &mut self.variance);
        self.refresh();
    }
}
