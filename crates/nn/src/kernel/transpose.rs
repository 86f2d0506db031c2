//! Matrix transposition, eight rows and columns at a time where AVX is there to shuffle them.

/// Writes the transpose of the row-major `rows` x `cols` matrix `from` to `to`.
pub(crate) fn transpose(to: &mut [f32], from: &[f32], rows: usize, cols: usize) {
    assert!(from.len() == rows * cols && to.len() == from.len());
    let (done_rows, done_cols) = whole_squares(to, from, rows, cols);
    for (col, to) in to.chunks_exact_mut(rows).enumerate() {
        let start = if col < done_cols { done_rows } else { 0 };
        for (row, to) in to.iter_mut().enumerate().skip(start) {
            *to = from[row * cols + col];
        }
    }
}

/// Transposes the top left corner, and returns its rows and columns.
#[cfg(not(target_arch = "x86_64"))]
fn whole_squares(_: &mut [f32], _: &[f32], _: usize, _: usize) -> (usize, usize) {
    (0, 0)
}

/// Transposes the top left corner, and returns its rows and columns.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn whole_squares(to: &mut [f32], from: &[f32], rows: usize, cols: usize) -> (usize, usize) {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx")]
    fn with_avx(to: &mut [f32], from: &[f32], rows: usize, cols: usize) {
        for col in (0..cols / 8).map(|square| 8 * square) {
            for row in (0..rows / 8).map(|square| 8 * square) {
                for col in [col, col + 4] {
                    // SAFETY: both slices hold `rows * cols` values, and rows `row..row + 8` and
                    // columns `col..col + 4` are inside the matrix.
                    unsafe {
                        let at = |r: usize| from.as_ptr().add((row + r) * cols + col);
                        let [a, b, c, d] =
                            [0, 1, 2, 3].map(|r| _mm256_loadu2_m128(at(r + 4), at(r)));
                        let (ab_low, ab_high) =
                            (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                        let (cd_low, cd_high) =
                            (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                        let to = to.as_mut_ptr().add(col * rows + row);
                        _mm256_storeu_ps(to, _mm256_shuffle_ps::<0x44>(ab_low, cd_low));
                        _mm256_storeu_ps(to.add(rows), _mm256_shuffle_ps::<0xEE>(ab_low, cd_low));
                        let to = to.add(2 * rows);
                        _mm256_storeu_ps(to, _mm256_shuffle_ps::<0x44>(ab_high, cd_high));
                        _mm256_storeu_ps(to.add(rows), _mm256_shuffle_ps::<0xEE>(ab_high, cd_high));
                    }
                }
            }
        }
    }

    if !is_x86_feature_detected!("avx") {
        return (0, 0);
    }
    // SAFETY: the processor has AVX.
    unsafe { with_avx(to, from, rows, cols) };
    (rows - rows % 8, cols - cols % 8)
}
