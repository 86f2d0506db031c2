//! The units of a ReLU layer that any row of a batch has a gradient for.
//!
//! Training often leaves a third of a hidden layer off for a whole batch. With those columns of its
//! gradient packed away, both products of its backward pass are that much smaller, and still dense.

use super::vectorized;

/// The rows that packing costs about as much as, when multiplied.
const OVERHEAD: usize = 16;
const CHUNK: usize = 8;

#[derive(Default)]
pub(crate) struct ActiveUnits {
    /// For each column, the bits of all its values together.
    bits: Vec<u32>,
    columns: Vec<usize>,
    /// For each chunk of a row, the places of its active columns, and how many they are.
    picks: Vec<([u32; CHUNK], usize)>,
}

impl ActiveUnits {
    /// Moves the columns of `dy` that are not all zero to its start, as a narrower matrix, if that pays.
    /// Returns their number.
    pub(crate) fn pack(&mut self, dy: &mut [f32], cols: usize) -> Option<usize> {
        let Self { bits, columns, picks } = self;
        let rows = dy.len() / cols;
        bits.clear();
        bits.resize(cols, 0);
        vectorized!({
            // The sums of a block of columns stay in registers.
            let (blocks, rest) = bits.as_chunks_mut::<64>();
            for (block, out) in blocks.iter_mut().enumerate() {
                let mut sums = [0; 64];
                for row in dy.chunks_exact(cols) {
                    sums.iter_mut()
                        .zip(&row[64 * block..][..64])
                        .for_each(|(sum, x)| *sum |= x.to_bits());
                }
                *out = sums;
            }
            let start = cols - rest.len();
            for row in dy.chunks_exact(cols).filter(|_| start < cols) {
                rest.iter_mut().zip(&row[start..]).for_each(|(sum, x)| *sum |= x.to_bits());
            }
        });
        columns.clear();
        columns.reserve(cols);
        picks.clear();
        picks.resize(cols.div_ceil(CHUNK), Default::default());
        // Without the sign, since -0 is zero too.
        columns.extend((0..cols).filter(|&col| bits[col] << 1 != 0));
        let inactive = cols - columns.len();
        if columns.is_empty() || 12 * inactive < cols || inactive * rows < OVERHEAD * cols {
            return None;
        }
        for &col in columns.iter() {
            let (places, count) = &mut picks[col / CHUNK];
            places[*count] = (col % CHUNK) as u32;
            *count += 1;
        }
        if !(cols.is_multiple_of(CHUNK) && pack_chunks(dy, picks)) {
            for row in 0..rows {
                for (place, col) in columns.iter().enumerate() {
                    dy[row * columns.len() + place] = dy[row * cols + col];
                }
            }
        }
        Some(columns.len())
    }

    /// Moves the rows of the active units to the start of a `matrix` with a row for each unit.
    pub(crate) fn pack_rows(&self, matrix: &mut [f32], width: usize) {
        for (place, &unit) in self.columns.iter().enumerate() {
            matrix.copy_within(unit * width..(unit + 1) * width, place * width);
        }
    }

    /// The reverse, with zeros for the other units.
    pub(crate) fn unpack_rows(&self, matrix: &mut [f32], width: usize) {
        let mut end = matrix.len();
        for (place, &unit) in self.columns.iter().enumerate().rev() {
            matrix.copy_within(place * width..(place + 1) * width, unit * width);
            matrix[(unit + 1) * width..end].fill(0.0);
            end = unit * width;
        }
        matrix[..end].fill(0.0);
    }
}

/// Says whether this processor could do it.
#[cfg(not(target_arch = "x86_64"))]
fn pack_chunks(_: &mut [f32], _: &[([u32; CHUNK], usize)]) -> bool {
    false
}

/// Says whether this processor could do it.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn pack_chunks(dy: &mut [f32], picks: &[([u32; CHUNK], usize)]) -> bool {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx2")]
    fn with_avx2(dy: &mut [f32], picks: &[([u32; CHUNK], usize)]) {
        let (mut from, mut to) = (dy.as_mut_ptr(), dy.as_mut_ptr());
        for _ in 0..dy.len() / (CHUNK * picks.len()) {
            for (places, count) in picks {
                // SAFETY: `from` steps through whole chunks of `dy`. No count is above a chunk, so `to`
                // never passes it, and a store reaches no further than the chunk that has just been read.
                unsafe {
                    let places = _mm256_loadu_si256(places.as_ptr().cast());
                    _mm256_storeu_ps(to, _mm256_permutevar8x32_ps(_mm256_loadu_ps(from), places));
                    (from, to) = (from.add(CHUNK), to.add(*count));
                }
            }
        }
    }

    // SAFETY: the processor has AVX2.
    is_x86_feature_detected!("avx2").then(|| unsafe { with_avx2(dy, picks) }).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_of_zeros_are_packed_away_and_their_rows_come_back_as_zeros() {
        for cols in [5, 24, 64, 70, 136] {
            // The last active column has one value, in the last row.
            let is_awake = |col: usize| col % 3 == 1 && !(8..16).contains(&col);
            let last = (0..cols).rfind(|&col| is_awake(col)).unwrap();
            let value = |i: usize| match (i / cols, i % cols) {
                (row, col) if is_awake(col) && (col != last || row == 39) => i as f32,
                _ => -0.0,
            };
            let (mut active, mut dy) =
                (ActiveUnits::default(), (0..40 * cols).map(value).collect::<Vec<_>>());
            let count = active.pack(&mut dy, cols).unwrap();
            let expected = (0..40 * cols).filter(|i| is_awake(i % cols)).map(value);
            assert_eq!(dy[..40 * count], expected.collect::<Vec<_>>());

            let mut matrix: Vec<_> = (0..3 * cols).map(|i| i as f32).collect();
            active.pack_rows(&mut matrix, 3);
            assert_eq!(matrix[..3], [3.0, 4.0, 5.0]);
            active.unpack_rows(&mut matrix, 3);
            assert!(
                (0..).zip(matrix).all(|(i, x)| x == if is_awake(i / 3) { i as f32 } else { 0.0 })
            );
        }
    }
}
