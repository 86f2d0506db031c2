//! The observations that transitions refer to, each in a row of its own.

use kestrel_env::{Layout, Observations};

use super::frames::Frames;
use crate::model::{Crop, EncoderShape, Place, Rows};
use crate::state::{State, Visitor};

pub(super) struct Pool {
    /// The vector and the mask of each row.
    pub(super) plain: Observations<f32>,
    /// Each of its images of bytes.
    images: Vec<Frames>,
    free: Vec<u32>,
    /// The rows by which it grows when it is full, unless it doubles.
    growth: Option<usize>,
}

/// Observations to keep, with their vectors as those are to be kept.
#[derive(Clone, Copy)]
pub(super) struct Incoming<'a> {
    pub(super) obs: &'a Observations,
    pub(super) vectors: &'a [f32],
}

impl<'a> Incoming<'a> {
    #[inline]
    fn row(self, row: usize) -> (&'a [f32], &'a [u8], &'a [bool]) {
        let (raw, pixels, mask) = self.obs.row(row);
        (&self.vectors[row * raw.len()..][..raw.len()], pixels, mask)
    }
}

/// Each image's frames, with its bytes among a row's `pixels`.
fn with_bytes<'a>(
    images: &'a mut [Frames],
    mut pixels: &'a [u8],
) -> impl Iterator<Item = (&'a mut Frames, &'a [u8])> {
    images.iter_mut().map(move |frames| {
        let image = pixels.split_off(..frames.image_len()).expect("the images make up the pixels");
        (frames, image)
    })
}

impl Pool {
    /// Sets aside address space for `rows`. Memory is used only as they come.
    pub(super) fn new(
        layout: &Layout,
        encoder: &EncoderShape,
        rows: usize,
        growth: Option<usize>,
    ) -> Self {
        let mut shape = layout.shape();
        shape.pixels = 0;
        let mut plain = Observations::new(shape, 0);
        plain.reserve(rows);
        let of_bytes = encoder.images(layout).filter(|(_, image)| image.is_bytes);
        let images =
            of_bytes.map(|(cnn_shape, _)| Frames::new(&cnn_shape.image_shape, rows)).collect();
        Self { plain, images, free: Vec::new(), growth }
    }

    /// Whether a row holds the same observation as a row of `from`, whatever its mask.
    #[inline]
    pub(super) fn holds(&mut self, kept: u32, from: Incoming, row: usize) -> bool {
        let (vector, pixels, _) = from.row(row);
        self.plain.row(kept as usize).0 == vector
            && with_bytes(&mut self.images, pixels)
                .all(|(frames, image)| frames.holds(kept as usize, image))
    }

    /// Keeps a row of `from`, which may share frames with the one `before` it.
    #[inline]
    pub(super) fn keep(&mut self, from: Incoming, row: usize, before: Option<u32>) -> u32 {
        let kept = self.free.pop().map_or(self.plain.rows(), |free| free as usize);
        if kept == self.plain.rows() {
            self.growth.filter(|_| self.plain.is_full()).inspect(|&rows| self.plain.reserve(rows));
            self.plain.resize(kept + 1);
        }
        let ((vector, pixels, mask), to) = (from.row(row), self.plain.row_mut(kept));
        to.0.copy_from_slice(vector);
        to.2.copy_from_slice(mask);
        for (frames, image) in with_bytes(&mut self.images, pixels) {
            frames.keep(kept, image, before.map(|row| row as usize));
        }
        kept as u32
    }

    #[inline]
    pub(super) fn release(&mut self, row: u32) {
        self.free.push(row);
        self.images.iter_mut().for_each(|frames| frames.release(row as usize));
    }

    pub(super) fn have_same_images(&self, rows: [u32; 2]) -> bool {
        self.images.iter().all(|frames| frames.are_same(rows.map(|row| row as usize)))
    }

    pub(super) fn pixel_bytes(&self) -> usize {
        self.images.iter().map(Frames::bytes_used).sum()
    }

    #[cfg(test)]
    pub(super) fn rows_in_use(&self) -> usize {
        self.plain.rows() - self.free.len()
    }

    pub(super) fn clear(&mut self) {
        self.plain.resize(0);
        self.free.clear();
        self.images.iter_mut().for_each(Frames::clear);
    }

    /// Whether its own indices, and these `rows`, are in range.
    pub(super) fn is_valid<'a>(&'a self, rows: impl Iterator<Item = &'a u32>) -> bool {
        let count = self.plain.rows();
        rows.chain(&self.free).all(|&row| (row as usize) < count)
            && self.images.iter().all(|frames| frames.is_valid(count))
    }
}

impl Rows for Pool {
    fn vectors(&self) -> &[f32] {
        &self.plain.vector
    }

    fn copy_image(&self, image: Place, row: usize, crop: &Crop, out: &mut [u8]) {
        self.images[image.index].copy(row, crop, out);
    }
}

impl State for Pool {
    fn visit(&mut self, visitor: &mut Visitor) {
        visitor.column("free", &mut self.free);
        visitor.column("vector", &mut self.plain.vector);
        visitor.part("images", &mut self.images);
        visitor.column("mask", &mut self.plain.mask);
        let of_vectors = self.plain.vector.len().checked_div(self.plain.shape().vector);
        self.plain.resize(of_vectors.unwrap_or_else(|| self.images[0].rows()));
    }
}
