//! Branch-free transcendental functions, which vectorise inside a plain loop.
//!
//! Unless it says otherwise, each is within a relative 5e-7 of the true value wherever that is above 1e-37 in magnitude, and
//! passes NaN on.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

/// The functions, for one instruction set. It is a constant wherever it is used, so its branches cost nothing.
#[derive(Clone, Copy)]
pub(crate) struct Maths {
    /// Without the instruction, a fused multiply-add is a call that takes tens of times as long.
    is_fused: bool,
}

impl Maths {
    #[inline(always)]
    pub(crate) fn of<S: Simd>(_: S) -> Self {
        Self { is_fused: !S::IS_SCALAR }
    }

    /// a b + c
    #[inline(always)]
    pub(crate) fn mul_add(self, a: f32, b: f32, c: f32) -> f32 {
        if self.is_fused { a.mul_add(b, c) } else { a * b + c }
    }

    /// `c[0] + c[1] x + c[2] x^2 + ...`
    #[inline(always)]
    fn polynomial<const N: usize>(self, x: f32, c: [f32; N]) -> f32 {
        let mut sum = c[N - 1];
        for i in (0..N - 1).rev() {
            sum = self.mul_add(sum, x, c[i]);
        }
        sum
    }

    /// Exactly 0 below -87, and infinite above 88.
    #[inline(always)]
    pub(crate) fn exp(self, x: f32) -> f32 {
        /// Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
        const ROUND: f32 = 12_582_912.0;
        const TAYLOR: [f32; 8] =
            [1.0, 1.0, 0.5, 1. / 6., 1. / 24., 1. / 120., 1. / 720., 1. / 5040.];

        // A product that is rounded by itself must be exact, so it takes fewer bits.
        let ln_2 = if self.is_fused { LN_2 } else { 355.0 / 512.0 };
        let ln_2_rest = (std::f64::consts::LN_2 - f64::from(ln_2)) as f32;
        // x = n ln 2 + r, so exp x = 2^n exp r.
        let inside = x.clamp(-87.0, 88.0);
        let rounded = self.mul_add(inside, LOG2_E, ROUND);
        let n = rounded - ROUND;
        let r = self.mul_add(n, -ln_2_rest, self.mul_add(n, -ln_2, inside));
        let y =
            self.polynomial(r, TAYLOR) * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
        let y = if x < -87.0 { 0.0 } else { y };
        if x > 88.0 { f32::INFINITY } else { y }
    }

    /// ln((1 + s) / (1 - s)), for |s| up to 1/3.
    #[inline(always)]
    fn ln_ratio(self, s: f32) -> f32 {
        s * self.polynomial(s * s, [2.0, 2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13.])
    }

    /// Denormal inputs count as zero.
    #[inline(always)]
    pub(crate) fn ln(self, x: f32) -> f32 {
        // x = 2^n m, with m from sqrt(1/2) to sqrt(2).
        let n = (x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
        let m = f32::from_bits(x.to_bits().wrapping_sub((n << 23) as u32));
        let y = self.mul_add(n as f32, LN_2, self.ln_ratio((m - 1.0) / (m + 1.0)));
        let y = if x < f32::MIN_POSITIVE { f32::NEG_INFINITY } else { y };
        let y = if x < 0.0 { f32::NAN } else { y };
        if x < f32::INFINITY { y } else { x }
    }

    /// A rational function, fitted for the least relative error up to 8.5. Never beyond +-1.
    #[inline(always)]
    pub(crate) fn tanh(self, x: f32) -> f32 {
        const ABOVE: [f32; 5] = [1.0, 0.134_158_6, 0.003_537_079, 2.129_939_1e-5, 1.433_303_3e-8];
        const BELOW: [f32; 5] = [1.0, 0.467_491_87, 0.026_034_493, 0.000_335_377_32, 8.171_892e-7];

        let x = x.clamp(-9.0, 9.0);
        let square = x * x;
        (x * self.polynomial(square, ABOVE) / self.polynomial(square, BELOW)).clamp(-1.0, 1.0)
    }

    /// 1 / (1 + exp(-x))
    #[inline(always)]
    pub(crate) fn sigmoid(self, x: f32) -> f32 {
        1.0 / (1.0 + self.exp(-x))
    }

    /// The standard normal distribution function, by formula 7.1.26 of Abramowitz and Stegun. Its error is
    /// an absolute one, of up to 3e-7.
    #[inline(always)]
    pub(crate) fn normal_cdf(self, x: f32) -> f32 {
        const TERMS: [f32; 6] =
            [0.0, 0.254_829_6, -0.284_496_72, 1.421_413_8, -1.453_152_1, 1.061_405_4];

        let t = self.mul_add(x.abs(), 0.327_591_1 * FRAC_1_SQRT_2, 1.0).recip();
        let tail = 0.5 * self.polynomial(t, TERMS) * self.exp(-0.5 * x * x);
        if x > 0.0 { 1.0 - tail } else { tail }
    }

    /// ln(1 + exp x), without overflow.
    #[inline(always)]
    pub(crate) fn softplus(self, x: f32) -> f32 {
        let small = self.exp(-x.abs());
        relu(x) + self.ln_ratio(small / (2.0 + small))
    }
}

/// Unlike `x.max(0.0)`, this does not hide a NaN.
#[inline(always)]
pub(crate) fn relu(x: f32) -> f32 {
    if x < 0.0 { 0.0 } else { x }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: [Maths; 2] = [Maths { is_fused: true }, Maths { is_fused: false }];

    fn assert_accurate(ours: fn(Maths, f32) -> f32, exact: fn(f64) -> f64, low: f32, high: f32) {
        let every_1009th_float = (0..u32::MAX).step_by(1009).map(f32::from_bits);
        for x in every_1009th_float.filter(|x| (low..=high).contains(x)) {
            let want = exact(f64::from(x));
            for got in BOTH.map(|maths| f64::from(ours(maths, x))) {
                assert!(
                    (got - want).abs() <= 5e-7 * want.abs() + 1e-37,
                    "at {x}: {got} for {want}"
                );
            }
        }
        assert!(BOTH.iter().all(|&maths| ours(maths, f32::NAN).is_nan()));
    }

    #[test]
    fn the_stated_error_bound_holds() {
        assert_accurate(Maths::exp, f64::exp, f32::MIN, 88.0);
        assert_accurate(Maths::ln, f64::ln, f32::MIN_POSITIVE, f32::MAX);
        assert_accurate(Maths::tanh, f64::tanh, f32::MIN, f32::MAX);
        assert_accurate(Maths::sigmoid, |x| 1.0 / (1.0 + (-x).exp()), f32::MIN, f32::MAX);
        assert_accurate(
            Maths::softplus,
            |x| x.max(0.0) + (-x.abs()).exp().ln_1p(),
            f32::MIN,
            f32::MAX,
        );
    }

    #[test]
    fn limits_are_exact() {
        for m in BOTH {
            assert_eq!([m.exp(0.0), m.exp(-1e30), m.exp(1e30)], [1.0, 0.0, f32::INFINITY]);
            assert_eq!(
                [m.ln(1.0), m.ln(0.0), m.ln(f32::INFINITY)],
                [0.0, f32::NEG_INFINITY, f32::INFINITY]
            );
            assert!(m.ln(-1.0).is_nan());
            assert_eq!([m.tanh(-1e9), m.tanh(0.0), m.tanh(1e9)], [-1.0, 0.0, 1.0]);
        }
    }
}
