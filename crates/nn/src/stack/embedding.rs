//! A table with a row for each code.

/// Where the row of a `code` lies in a table of this `len`, if it has one.
#[inline(always)]
fn row(code: f32, size: usize, len: usize) -> Option<std::ops::Range<usize>> {
    let start = code as u32 as usize * size;
    (code >= 0.0 && start < len).then_some(start..start + size)
}

pub(super) fn forward(table: &[f32], size: usize, codes: &[f32], y: &mut [f32]) {
    // A call to copy costs more than a short row does.
    macro_rules! with_size {
        ($size:expr) => {
            for (y, &code) in y.chunks_exact_mut($size).zip(codes) {
                match row(code, $size, table.len()) {
                    Some(row) => y.copy_from_slice(&table[row]),
                    None => y.fill(0.0),
                }
            }
        };
    }
    crate::kernel::vectorized!(match size {
        4 => with_size!(4),
        8 => with_size!(8),
        16 => with_size!(16),
        _ => with_size!(size),
    });
}

/// Adds to the table's `gradient`.
pub(super) fn backward(gradient: &mut [f32], size: usize, codes: &[f32], dy: &[f32]) {
    crate::kernel::vectorized!(for (dy, &code) in dy.chunks_exact(size).zip(codes) {
        if let Some(row) = row(code, size, gradient.len()) {
            crate::kernel::add_short(&mut gradient[row], dy);
        }
    });
}
