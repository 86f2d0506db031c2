//! What becomes of a product before it is stored: an activation, or its slope.
//!
//! These are written with vector operations, because the compiler turns the plain loops into masked
//! stores, which are slow on AMD's processors.

use pulp::{Simd, WithSimd};

use crate::layer::Activation;

#[derive(Clone, Copy)]
pub(crate) enum Then<'a> {
    Nothing,
    Relu,
    /// Times ReLU's slope where it gave these outputs, which are laid out like the product.
    ReluSlope(&'a [f32]),
    /// The same for tanh.
    TanhSlope(&'a [f32]),
}

impl<'a> Then<'a> {
    /// What turns the gradient of a `fused` activation's `outputs` into that of its inputs.
    #[inline]
    pub(crate) fn slope(fused: Option<Activation>, outputs: &'a [f32]) -> Self {
        match fused {
            None => Self::Nothing,
            Some(Activation::Relu) => Self::ReluSlope(outputs),
            Some(Activation::Tanh) => Self::TanhSlope(outputs),
            Some(other) => unreachable!("{other:?} is never fused"),
        }
    }
}

/// max(x, 0), without hiding a NaN.
#[inline(always)]
pub(super) fn relu<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let zero = simd.splat_f32s(0.0);
    simd.select_f32s(simd.less_than_f32s(x, zero), zero, x)
}

#[inline(always)]
pub(super) fn relu_slope<S: Simd>(simd: S, gradient: S::f32s, y: S::f32s) -> S::f32s {
    let zero = simd.splat_f32s(0.0);
    simd.select_f32s(simd.greater_than_f32s(y, zero), gradient, zero)
}

#[inline(always)]
pub(super) fn tanh_slope<S: Simd>(simd: S, gradient: S::f32s, y: S::f32s) -> S::f32s {
    simd.mul_f32s(gradient, simd.mul_add_e_f32s(simd.neg_f32s(y), y, simd.splat_f32s(1.0)))
}

/// Applies `then` to values that are stored already.
pub(crate) fn finish(out: &mut [f32], then: Then) {
    super::arch().dispatch(Finish(out, then));
}

/// A pass of its own, for the kernels that cannot do it in their registers.
pub(super) struct Finish<'a>(pub(super) &'a mut [f32], pub(super) Then<'a>);

impl WithSimd for Finish<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(out, then) = self;
        let (whole, rest) = out.split_at_mut(out.len() - out.len() % S::F32_LANES);
        for (index, chunk) in whole.chunks_mut(S::F32_LANES).chain([rest]).enumerate() {
            let (x, at) = (simd.partial_load_f32s(chunk), index * S::F32_LANES);
            let finished = match then {
                Then::Nothing => return,
                Then::Relu => relu(simd, x),
                Then::ReluSlope(y) => relu_slope(simd, x, simd.partial_load_f32s(&y[at..])),
                Then::TanhSlope(y) => tanh_slope(simd, x, simd.partial_load_f32s(&y[at..])),
            };
            match S::as_mut_simd_f32s(chunk) {
                ([vector], _) => *vector = finished,
                (_, rest) => simd.partial_store_f32s(rest, finished),
            }
        }
    }
}
