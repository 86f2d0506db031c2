//! From rows of observations to the features that every network takes.

use std::ops::Range;
use std::sync::Arc;

use kestrel_env::{Image, Layout, ObsNormalizer, Observations, Step};
use kestrel_nn::{Pixels, Tape, Var};

use super::branch::{Given, Variation};
use super::part::Source;
use super::pixel_range::PixelRange;
use super::{Crop, EncoderNetwork, ImageShape, VectorFeatures};
use crate::state::Visitor;

/// Rows of observations, wherever they are kept.
pub(crate) trait Rows {
    /// Every row's vector part, in 32 bits.
    fn vectors(&self) -> &[f32];

    /// Copies a rectangle of each plane of a row's image of bytes.
    fn copy_image(&self, image: Place, row: usize, crop: &Crop, out: &mut [u8]);
}

/// One of an observation's images of bytes.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    /// Its place among those.
    pub(crate) index: usize,
    /// Its first byte among a row's pixels.
    pub(crate) start: usize,
    pub(crate) image_shape: &'a ImageShape,
}

/// Observations, and their narrowed vectors.
impl Rows for (&Observations, &[f32]) {
    fn vectors(&self) -> &[f32] {
        self.1
    }

    fn copy_image(&self, image: Place, row: usize, crop: &Crop, out: &mut [u8]) {
        image.image_shape.copy(&self.0.row(row).1[image.start..], crop, out);
    }
}

/// How some rows are to be seen.
pub(crate) struct View<'a> {
    pub(crate) network: &'a EncoderNetwork,
    /// Whether they have yet to be normalized.
    pub(crate) is_raw: bool,
    /// Whether only an actor will take the features.
    pub(crate) is_acting: bool,
    pub(crate) variation: Option<Variation>,
    pub(crate) goals: Option<OtherGoals<'a>>,
}

/// The `values` that some `rows` of a batch have in some `columns`, in place of their own.
#[derive(Clone, Copy)]
pub(crate) struct OtherGoals<'a> {
    pub(crate) columns: &'a Range<usize>,
    pub(crate) rows: &'a [usize],
    pub(crate) values: &'a [f32],
}

impl OtherGoals<'_> {
    fn write(self, vectors: &mut [f32], width: usize) {
        for (row, goal) in self.rows.iter().zip(self.values.chunks(self.columns.len())) {
            vectors[row * width..][self.columns.clone()].copy_from_slice(goal);
        }
    }
}

/// The features are the vector part, normalized; then each branch's; and then the memory's. Any that only
/// critics see are moved to the end.
pub(crate) struct Encoder {
    /// The columns of a row's vector, and what becomes of them.
    columns: usize,
    pub(crate) vector: VectorFeatures,
    pub(crate) normalizer: Option<ObsNormalizer>,
    /// Where each image is, and how its pixels are read.
    images: Vec<Image>,
    pub(crate) pixels: Vec<Arc<Pixels>>,
    /// What each has been seen to hold. Empty if they are scaled by their bounds.
    ranges: Vec<PixelRange>,
    pub(crate) network: EncoderNetwork,
    /// The narrowed vectors of the latest [`Encoder::step`].
    pub(crate) narrowed: Vec<f32>,
}

impl Encoder {
    pub(crate) fn new(layout: &Layout, normalize: bool, network: EncoderNetwork) -> Self {
        let (shape, float_images) = (&network.shape, network.shape.float_images);
        let images: Vec<_> = layout.images(float_images).cloned().collect();
        let planes = || shape.cnn_shapes.iter().map(|cnn_shape| cnn_shape.image_shape.planes);
        let by_bounds = |(image, planes): (&Image, _)| {
            Arc::new(Pixels::between(image.bounds, planes, !image.is_bytes))
        };
        Self {
            columns: layout.shape().vector,
            vector: shape.vector(layout),
            normalizer: normalize
                .then(|| ObsNormalizer::new(layout, float_images, &network.items())),
            pixels: images.iter().zip(planes()).map(by_bounds).collect(),
            ranges: planes().filter(|_| shape.scales_images).map(PixelRange::new).collect(),
            images,
            network,
            narrowed: Vec::new(),
        }
    }

    /// Says so if a part's embedding has no row for a value of `step`.
    #[inline]
    pub(crate) fn unknown_code(&self, step: &Step) -> Option<String> {
        self.network.parts().find_map(|(index, own)| {
            let count = own.part.codes?;
            let (is_bytes, range, shift) = match &own.part.source {
                Source::Image(at, pixels) => (self.images[*at].is_bytes, &self.images[*at].range, -pixels.as_ref()?.planes[0][0]),
                Source::Codes(columns, shift) => (false, columns, *shift),
                Source::Features(_) => return None,
            };
            let is_known = |x: f64| (0.0..count as f64).contains(&(x + f64::from(shift)));
            let has_unknown = |(vector, pixels, _): (&[f64], &[u8], _)| match is_bytes {
                true => !pixels[range.clone()].iter().all(|&x| is_known(x.into())),
                false => !vector[range.clone()].iter().all(|&x| is_known(x)),
            };
            step.transitions().any(|row| has_unknown(step.obs.row(row))).then(|| {
                let name = self.network.shape.parts[index].title();
                format!("{name} holds a value that is none of its embedding's {count} codes, and is seen as zeros; raise count, or fix the space's bounds")
            })
        })
    }

    /// Adds the images that are new in `step` to their ranges.
    #[inline]
    pub(crate) fn count_images(&mut self, step: &Step) {
        let each = self.images.iter().zip(&self.network.shape.cnn_shapes);
        for (range, (image, cnn_shape)) in self.ranges.iter_mut().zip(each) {
            for row in step.transitions() {
                for obs in [&step.obs, &step.next_obs].into_iter().skip((!step.first[row]).into()) {
                    let ((vector, pixels, _), own) = (obs.row(row), image.range.clone());
                    match image.is_bytes {
                        true => range.add(&cnn_shape.image_shape, &pixels[own]),
                        false => range.add(&cnn_shape.image_shape, &vector[own]),
                    }
                }
            }
        }
        self.update_pixel_scales();
    }

    #[inline]
    fn update_pixel_scales(&mut self) {
        for (range, pixels) in self.ranges.iter().zip(&mut self.pixels) {
            if !range.is_in(pixels) {
                range.write_to(Arc::make_mut(pixels));
            }
        }
    }

    /// Shows the statistics, which are all 64 bits wide.
    pub(crate) fn visit_statistics(&mut self, visitor: &mut Visitor) {
        self.normalizer.iter_mut().for_each(|own| visitor.part("obs_normalizer", own));
        visitor.part("image_normalizer", &mut self.ranges);
        self.update_pixel_scales();
    }

    /// Whether two rows have the same images of numbers.
    pub(crate) fn have_same_float_images(&self, from: &impl Rows, rows: [usize; 2]) -> bool {
        let [a, b] = rows.map(|row| &from.vectors()[row * self.columns..]);
        let mut floats = self.images.iter().filter(|image| !image.is_bytes);
        floats.all(|image| a[image.range.clone()] == b[image.range.clone()])
    }

    /// The features of some `rows`, before memory is added to them.
    #[inline]
    pub(crate) fn encode<'t>(
        &self,
        tape: &'t Tape,
        from: &impl Rows,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        View { network, is_raw, is_acting, variation, goals }: View,
    ) -> Var<'t> {
        let (vectors, normalizer) = (from.vectors(), self.normalizer.as_ref().filter(|_| is_raw));
        let has_vector = self.vector.width() > 0;
        let columns =
            (has_vector || (self.columns > 0 && !network.shape.parts.is_empty())).then(|| {
                tape.constant_with(rows.len(), self.columns, |out| {
                    gather(out, vectors, self.columns, rows.clone());
                    goals.inspect(|goals| goals.write(out, self.columns));
                    normalizer.inspect(|normalizer| normalizer.apply(out));
                })
            });
        let vector = columns.filter(|_| has_vector).map(|all| self.vector.of_columns(all));
        let copy = |index: usize, row: usize, crop: &Crop, out: &mut [u8]| {
            let (image, image_shape) =
                (&self.images[index], &network.shape.cnn_shapes[index].image_shape);
            if image.is_bytes {
                let index = self.images[..index].iter().filter(|image| image.is_bytes).count();
                return from.copy_image(
                    Place { index, start: image.range.start, image_shape },
                    row,
                    crop,
                    out,
                );
            }
            let numbers = &vectors[row * self.columns..][image.range.clone()];
            image_shape.copy::<[u8; 4]>(bytemuck::cast_slice(numbers), crop, out.as_chunks_mut().0);
        };
        let given =
            Given { tape, shape: &network.shape, rows, columns, pixels: &self.pixels, copy };
        network.encode(vector, &given, variation, is_acting)
    }

    /// The features of raw `rows` that are being acted on. `states` has an equal share for each, which
    /// begins with its memory. Returns that memory afterwards too, if there is any.
    #[inline]
    pub(crate) fn step<'t>(
        &mut self,
        tape: &'t Tape,
        obs: &Observations,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        states: &[f32],
        is_acting: bool,
    ) -> (Var<'t>, Option<Var<'t>>) {
        narrow(self.normalizer.as_ref(), &obs.vector, &mut self.narrowed);
        let (network, count, size) = (&self.network, rows.len(), self.network.state_size());
        let from = &(obs, &self.narrowed[..]);
        let seen = self.encode(
            tape,
            from,
            rows.clone(),
            View { network, is_raw: true, is_acting, variation: None, goals: None },
        );
        if size == 0 {
            return (seen, None);
        }
        let before = tape.constant_with(count, size, |out| {
            for (out, row) in out.chunks_exact_mut(size).zip(rows) {
                out.copy_from_slice(&states[row * (states.len() / obs.rows())..][..size]);
            }
        });
        let [features, after] = network.remember(seen, before, &[count]);
        (features, Some(after))
    }
}

/// Rounds raw vectors to the 32 bits that replay keeps and that networks take.
#[inline]
pub(crate) fn narrow(normalizer: Option<&ObsNormalizer>, vectors: &[f64], out: &mut Vec<f32>) {
    out.resize(vectors.len(), 0.0);
    match normalizer {
        Some(normalizer) => normalizer.narrow(vectors, out),
        None => out.iter_mut().zip(vectors).for_each(|(out, &x)| *out = x as f32),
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
