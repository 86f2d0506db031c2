//! From rows of observations to the features that every network takes.

use kestrel_env::{Layout, ObsNormalizer, Observations, Rng};
use kestrel_nn::{Tape, Var};

use super::{Crop, EncoderNetwork, Picture};

/// Rows of observations, wherever they are kept.
pub(crate) trait Rows {
    /// Every row's vector part.
    fn vectors(&self) -> &Observations;

    /// Copies a rectangle of each plane of a row's image.
    fn copy_image(&self, image: Place, row: usize, crop: &Crop, out: &mut [u8]);
}

/// One of an observation's images.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) index: usize,
    /// Its first byte among a row's pixels.
    pub(crate) start: usize,
    pub(crate) picture: &'a Picture,
}

impl Rows for Observations {
    fn vectors(&self) -> &Observations {
        self
    }

    fn copy_image(
        &self,
        Place { start, picture, .. }: Place,
        row: usize,
        crop: &Crop,
        out: &mut [u8],
    ) {
        for (plane, out) in out.chunks_exact_mut(out.len() / picture.planes).enumerate() {
            picture.copy_plane(&self.row(row).1[start..], plane, crop, out);
        }
    }
}

/// How some rows are to be seen.
pub(crate) struct View<'a> {
    pub(crate) network: &'a EncoderNetwork,
    /// Whether they have yet to be normalised.
    pub(crate) is_raw: bool,
    /// What draws the crops, unless they are the middle ones.
    pub(crate) crops: Option<Rng>,
}

/// The features are the vector part, normalised; then each image's; and then the memory's.
pub(crate) struct Encoder {
    /// Where each image starts among a row's pixels.
    starts: Vec<usize>,
    pub(crate) normalizer: Option<ObsNormalizer>,
    pub(crate) network: EncoderNetwork,
}

impl Encoder {
    pub(crate) fn new(layout: &Layout, normalize: bool, network: EncoderNetwork) -> Self {
        let starts = layout.images().iter().map(|image| image.range.start).collect();
        Self { starts, normalizer: normalize.then(|| ObsNormalizer::new(layout)), network }
    }

    /// The features of some `rows`, before memory is added to them.
    #[inline]
    pub(crate) fn see<'t>(
        &self,
        tape: &'t Tape,
        from: &impl Rows,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        View { network, is_raw, crops }: View,
    ) -> Var<'t> {
        let (vectors, normalizer) = (from.vectors(), self.normalizer.as_ref().filter(|_| is_raw));
        let width = vectors.shape().vector;
        let vector = (width > 0).then(|| {
            tape.constant_with(rows.len(), width, |features| {
                gather(features, &vectors.vector, width, rows.clone());
                normalizer.inspect(|normalizer| normalizer.apply(features));
            })
        });
        let images = network.see(tape, rows, crops, |index, row, crop, out| {
            let picture = &network.shape.cameras[index].picture;
            from.copy_image(Place { index, start: self.starts[index], picture }, row, crop, out);
        });
        vector.into_iter().chain(images).reduce(Var::concat).expect("an observation is never empty")
    }

    /// The features of raw `rows` that are being acted on. `states` has an equal share for each, which
    /// begins with its memory. Returns that memory afterwards too, if there is any.
    #[inline]
    pub(crate) fn step<'t>(
        &self,
        tape: &'t Tape,
        obs: &Observations,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        states: &[f32],
    ) -> (Var<'t>, Option<Var<'t>>) {
        let (network, count, size) = (&self.network, rows.len(), self.network.state_size());
        let seen = self.see(tape, obs, rows.clone(), View { network, is_raw: true, crops: None });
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
