//! Matrix products: which kernel takes which shape.
//!
//! Large operands go to `gemm`, which packs them into cache-sized panels. Operands that already
//! fit in the cache are multiplied in place by [`super::tile`], since packing them costs more than
//! it saves. A left operand that is largely zeros goes to [`super::sparse`], whatever its size.
#![allow(unsafe_code)]

use pulp::Arch;

use super::finish::{Finish, Then};
use super::matrix::{Matrix, Onto, SIDE};
use super::sparse::Sparse;
use super::tile::{Dots, Tiles};

/// `out = then(onto + a b)`, with `out` row-major.
///
/// A row of `out` does not depend on which other rows are computed with it, unless `b` is large.
#[inline]
pub(crate) fn product(out: &mut [f32], onto: Onto, a: Matrix, b: Matrix, then: Then) {
    product_on(super::arch(), out, onto, a, b, then);
}

/// The same, where element (i, k) of `a` is `values[offsets[0][i] + offsets[1][k]]`, as in a matrix of an image's
/// patches. The rows of `b` are contiguous.
pub(crate) fn gathered_product(
    out: &mut [f32],
    onto: Onto,
    values: &[f32],
    offsets: [&[u32]; 2],
    b: Matrix,
    then: Then,
) {
    let [rows, cols] = offsets.map(<[u32]>::len);
    let a = Matrix { data: values, rows, cols, row_stride: 0, col_stride: 0, density: None };
    check_shapes(out, onto, a, b, then);
    let last: usize =
        offsets.iter().map(|own| own.iter().fold(0, |most, &x| x.max(most)) as usize).sum();
    assert!(last < values.len() && b.col_stride == 1);
    super::arch().dispatch(Tiles::<true> { out, onto, a, b, then, first_col: 0, offsets });
}

#[inline(always)]
fn check_shapes(out: &[f32], onto: Onto, a: Matrix, b: Matrix, then: Then) {
    assert!(a.cols == b.rows && out.len() == a.rows * b.cols);
    assert!(!matches!(onto, Onto::Row(row) if row.len() != b.cols));
    assert!(!matches!(then, Then::ReluSlope(y) | Then::TanhSlope(y) if y.len() != out.len()));
}

#[inline]
fn product_on(arch: Arch, out: &mut [f32], onto: Onto, a: Matrix, b: Matrix, then: Then) {
    check_shapes(out, onto, a, b, then);
    let may_be_sparse = b.col_stride == 1 && b.cols >= SIDE && b.rows >= 16 && a.col_stride != 0;
    let first_col = if may_be_sparse { arch.dispatch(Sparse { out, onto, a, b, then }) } else { 0 };
    if first_col == b.cols {
        return;
    } else if b.is_thin() && b.row_stride == 1 && a.col_stride == 1 {
        arch.dispatch(Dots { out, onto, a, b });
    } else if first_col > 0 || ((b.col_stride == 1 || b.cols == 1) && !b.is_large()) {
        return arch.dispatch(Tiles::<false> {
            out,
            onto,
            a,
            b,
            then,
            first_col,
            offsets: [&[]; 2],
        });
    } else {
        packed(out, onto, a, b);
    }
    if !matches!(then, Then::Nothing) {
        arch.dispatch(Finish(out, then));
    }
}

fn packed(out: &mut [f32], onto: Onto, a: Matrix, b: Matrix) {
    if let Onto::Row(row) = onto {
        out.chunks_exact_mut(b.cols).for_each(|out| out.copy_from_slice(row));
    }
    // SAFETY: the caller checked that the three shapes agree, `Matrix` keeps its elements inside
    // its slice, and `out` is borrowed exclusively.
    unsafe {
        gemm::gemm(
            a.rows,
            b.cols,
            a.cols,
            out.as_mut_ptr(),
            1,
            b.cols as isize,
            !matches!(onto, Onto::Zero),
            a.data.as_ptr(),
            a.col_stride as isize,
            a.row_stride as isize,
            b.data.as_ptr(),
            b.col_stride as isize,
            b.row_stride as isize,
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::buffer::Buffer;

    fn laid_out(data: &[f32], rows: usize, cols: usize, by_rows: bool) -> Matrix<'_> {
        if by_rows {
            Matrix::new(data, rows, cols)
        } else {
            Matrix::new(data, cols, rows).transposed()
        }
    }

    #[test]
    fn every_kernel_and_instruction_set_agrees_with_the_definition() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut shapes = [(5, 400, 350), (1, 1, 1), (64, 64, 64)].repeat(4);
        shapes.extend([(300, 130, 200), (3, 64, 128), (70, 300, 64), (9, 40, 100)].repeat(12));
        for widest in [7, 150].repeat(120) {
            let n = rng.random_range(1..widest);
            shapes.push((rng.random_range(1..20), rng.random_range(1..70), n));
        }
        for (case, (m, k, n)) in shapes.into_iter().enumerate() {
            let mut draw = |len| (0..len).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<_>>();
            let (mut a, b, row, before) = (draw(m * k), draw(k * n), draw(n), draw(m * n));
            let floor = [-1.0, 0.3, 0.95][rng.random_range(0..3)];
            a.iter_mut().filter(|x| **x < floor).for_each(|x| *x = 0.0);
            let (a, b) = (laid_out(&a, m, k, rng.random()), laid_out(&b, k, n, rng.random()));
            let onto = [Onto::Row(&row), Onto::Zero, Onto::Output][case % 3];
            let thens =
                [Then::Nothing, Then::Relu, Then::ReluSlope(&before), Then::TanhSlope(&before)];
            let at = |x: Matrix, i, j| f64::from(x.data[i * x.row_stride + j * x.col_stride]);
            let mut scratch = Buffer::default();
            let prepared = b.as_right_operand(&mut scratch);
            for arch in crate::kernel::every_arch() {
                let mut out = before.clone();
                product_on(arch, &mut out, onto, a, prepared, thens[case % 4]);
                for (index, &got) in out.iter().enumerate() {
                    let (i, j) = (index / n, index % n);
                    let start = f64::from([row[j], 0.0, before[index]][case % 3]);
                    let want = start + (0..k).map(|p| at(a, i, p) * at(b, p, j)).sum::<f64>();
                    let y = f64::from(before[index]);
                    let want =
                        [want, want.max(0.0), want * f64::from(y > 0.0), want * (1.0 - y * y)]
                            [case % 4];
                    assert!((f64::from(got) - want).abs() < 1e-4, "{m}x{k}x{n} on {arch:?}");
                }
            }
        }
    }

    #[test]
    fn leaving_out_zeros_changes_no_bit() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let mut draw = |len| (0..len).map(|_| rng.random_range(-1.0..0.5)).collect::<Vec<f32>>();
        let (a, b) =
            (draw(20 * 150).iter().map(|x| x.max(0.0)).collect::<Vec<_>>(), draw(150 * 128));
        let (a, b) = (Matrix::new(&a, 20, 150), Matrix::new(&b, 150, 128));
        let (onto, then) = (Onto::Zero, Then::Nothing);
        for arch in crate::kernel::every_arch().into_iter().filter(|a| !matches!(a, Arch::Scalar)) {
            let (mut sparse, mut dense) = (vec![0.0; 20 * 128], vec![1.0; 20 * 128]);
            assert_eq!(arch.dispatch(Sparse { out: &mut sparse, onto, a, b, then }), 128);
            arch.dispatch(Tiles::<false> {
                out: &mut dense,
                onto,
                a,
                b,
                then,
                first_col: 0,
                offsets: [&[]; 2],
            });
            assert_eq!(sparse, dense);
        }
    }
}
