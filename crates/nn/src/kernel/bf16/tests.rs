use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::kernel::finish::Then;
use crate::kernel::matrix::{Matrix, Onto};

/// To the nearest of the numbers with eight significant bits, with ties to even.
fn rounded(x: f32) -> f64 {
    let unit = 2_f64.powf(f64::from(x).abs().log2().floor() - 7.0);
    if x == 0.0 { 0.0 } else { (f64::from(x) / unit).round_ties_even() * unit }
}

/// Each kind that this processor has.
fn units() -> Vec<Bf16> {
    let Some(best) = Bf16::detect() else {
        eprintln!("skipped: this processor has no AVX-512 BF16");
        return Vec::new();
    };
    vec![best, best.without_amx()]
}

fn product(units: Bf16, out: Output, a: Matrix, b: Matrix) {
    let mut room = Buffer::zeros(Operand::from(b).packed_len());
    units.product(out, a.into(), units.pack(b.into(), &mut room, None), &mut Buffer::default());
}

#[test]
fn a_product_sums_the_rounded_operands() {
    units().into_iter().for_each(check_products);
}

fn check_products(units: Bf16) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut shapes = [(40, 1500, 330), (32, 32, 32), (2, 2, 2)].repeat(4);
    shapes.extend((0..96).map(|_| <(_, _, _)>::from([(); 3].map(|()| rng.random_range(2..100)))));
    for (case, (m, k, n)) in shapes.into_iter().enumerate() {
        let mut draw = |len| (0..len).map(|_| rng.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let (a, b, row, before) = (draw(m * k), draw(k * n), draw(n), draw(m * n));
        let mut laid_out = |data, rows, cols| match rng.random() {
            true => Matrix::new(data, rows, cols),
            false => Matrix::new(data, cols, rows).transposed(),
        };
        let (a, b) = (laid_out(&a, m, k), laid_out(&b, k, n));
        let [exact_a, exact_b] = [a, b].map(|x| {
            let at = |i: usize| x.data[i / x.cols * x.row_stride + i % x.cols * x.col_stride];
            (0..x.rows * x.cols).map(|i| rounded(at(i))).collect::<Vec<_>>()
        });
        let onto = [Onto::Row(&row), Onto::Zero, Onto::Output][case % 3];
        let then = [Then::Nothing, Then::Relu, Then::ReluSlope(&before), Then::TanhSlope(&before)]
            [case % 4];
        let mut out = [&before[..], &[7.0; 40]].concat();
        product(units, Output::rows(&mut out[..m * n], n, onto, then), a, b);
        assert_eq!(out[m * n..], [7.0; 40]);
        for (index, &got) in out[..m * n].iter().enumerate() {
            let (i, j, y) = (index / n, index % n, f64::from(before[index]));
            let sum: f64 = (0..k).map(|p| exact_a[i * k + p] * exact_b[p * n + j]).sum();
            let want = [f64::from(row[j]), 0.0, y][case % 3] + sum;
            let want = [want, want.max(0.0), want * f64::from(y > 0.0), want * (1.0 - y * y)];
            assert!((f64::from(got) - want[case % 4]).abs() < 1e-4, "{m}x{k}x{n}");
        }
    }
}

#[test]
fn a_nan_reaches_its_own_row_and_no_other() {
    let (mut a, b) = (vec![1.0; 3 * 20], vec![-1.0; 20 * 5]);
    a[20] = f32::NAN;
    for units in units() {
        let mut out = [1.0; 15];
        let output = Output::rows(&mut out, 5, Onto::Zero, Then::Relu);
        product(units, output, Matrix::new(&a, 3, 20), Matrix::new(&b, 20, 5));
        assert!(out[5..10].iter().all(|x| x.is_nan()));
        assert_eq!([&out[..5], &out[10..]].concat(), [0.0; 10]);
    }
}
