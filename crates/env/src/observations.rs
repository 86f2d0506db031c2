//! Observations as agents take them, in rows.

use serde::{Deserialize, Serialize};

/// The widths of a row of [`Observations`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObsShape {
    /// Continuous, binary and discrete values.
    pub vector: usize,
    /// The bytes of all images.
    pub pixels: usize,
    /// Entries of the action mask.
    pub mask: usize,
}

/// Rows of encoded observations, stored by part. They travel with 64 bits, since only a normalizer
/// knows how to round them without loss.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observations<T = f64> {
    shape: ObsShape,
    rows: usize,
    /// Continuous and binary values, and discrete ones counted from 1.
    pub vector: Vec<T>,
    /// The bytes of the images.
    #[serde(with = "serde_bytes")]
    pub pixels: Vec<u8>,
    /// Which actions are allowed.
    pub mask: Vec<bool>,
}

impl<T: Copy + Default> Observations<T> {
    /// Rows of zeros that allow every action.
    pub fn new(shape: ObsShape, rows: usize) -> Self {
        let mut observations = Self { shape, ..Self::default() };
        observations.resize(rows);
        observations
    }

    /// The widths of a row.
    #[inline]
    pub fn shape(&self) -> ObsShape {
        self.shape
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Adds or drops rows at the end.
    #[inline(always)]
    pub fn resize(&mut self, rows: usize) {
        self.rows = rows;
        self.vector.resize(rows * self.shape.vector, T::default());
        self.pixels.resize(rows * self.shape.pixels, 0);
        self.mask.resize(rows * self.shape.mask, true);
    }

    /// Sets aside address space for `rows` more rows. Memory is used only as they are filled.
    pub fn reserve(&mut self, rows: usize) {
        self.vector.reserve_exact(rows * self.shape.vector);
        self.pixels.reserve_exact(rows * self.shape.pixels);
        self.mask.reserve_exact(rows * self.shape.mask);
    }

    /// Whether one more row would outgrow what is reserved.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.vector.capacity() < self.vector.len() + self.shape.vector
            || self.pixels.capacity() < self.pixels.len() + self.shape.pixels
    }

    /// The vector, pixels and mask of a row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[T], &[u8], &[bool]) {
        let ObsShape { vector, pixels, mask } = self.shape;
        (
            &self.vector[row * vector..][..vector],
            &self.pixels[row * pixels..][..pixels],
            &self.mask[row * mask..][..mask],
        )
    }

    /// The vector, pixels and mask of a row.
    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> (&mut [T], &mut [u8], &mut [bool]) {
        let ObsShape { vector, pixels, mask } = self.shape;
        (
            &mut self.vector[row * vector..][..vector],
            &mut self.pixels[row * pixels..][..pixels],
            &mut self.mask[row * mask..][..mask],
        )
    }

    /// Sets a row to a row of `from`.
    #[inline(always)]
    pub fn copy_row(&mut self, row: usize, from: &Self, from_row: usize) {
        let (to, from) = (self.row_mut(row), from.row(from_row));
        to.0.copy_from_slice(from.0);
        to.1.copy_from_slice(from.1);
        to.2.copy_from_slice(from.2);
    }

    /// Becomes a copy of `from`, without allocating once it is as large.
    #[inline]
    pub fn copy_from(&mut self, from: &Self) {
        (self.shape, self.rows) = (from.shape, from.rows);
        self.vector.clone_from(&from.vector);
        self.pixels.clone_from(&from.pixels);
        self.mask.clone_from(&from.mask);
    }
}
