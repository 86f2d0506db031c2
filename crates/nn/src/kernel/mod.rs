//! CPU kernels. The instruction set is chosen once, at run time.

pub(crate) mod activation;
pub(crate) mod active;
pub(crate) mod bf16;
pub(crate) mod dropout;
pub(crate) mod finish;
pub(crate) mod maths;
pub(crate) mod matrix;
pub(crate) mod norm;
pub(crate) mod panels;
pub(crate) mod pool;
pub(crate) mod pooling;
pub(crate) mod product;
pub(crate) mod softmax;
mod sparse;
mod strip;
mod tile;
pub(crate) mod transpose;

use std::sync::LazyLock;

use pulp::{Arch, Simd, WithSimd};

use maths::Maths;

/// The widest instruction set of this processor, or AVX2 if `KESTREL_NO_AVX512` is set.
#[inline]
pub(crate) fn arch() -> Arch {
    static ARCH: LazyLock<Arch> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if std::env::var_os("KESTREL_NO_AVX512").is_some()
            && let Some(avx2) = pulp::x86::V3::try_new()
        {
            return Arch::V3(avx2);
        }
        Arch::new()
    });
    *ARCH
}

/// Every instruction set that this processor runs.
#[cfg(test)]
fn every_arch() -> Vec<Arch> {
    #[cfg(target_arch = "aarch64")]
    assert!(matches!(arch(), Arch::Neon(_)));
    #[cfg(target_arch = "x86_64")]
    let narrower = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let narrower = None;
    [Arch::Scalar, Arch::new()].into_iter().chain(narrower).collect()
}

/// The bound makes a closure `FnOnce` itself. Any other is called through a shim, which need not
/// be inlined, and would then run on the baseline set.
#[inline(always)]
pub(crate) fn dispatch<R>(body: impl FnOnce(Maths) -> R) -> R {
    struct Body<F>(F);
    impl<R, F: FnOnce(Maths) -> R> WithSimd for Body<F> {
        type Output = R;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> R {
            self.0(Maths::of(simd))
        }
    }
    arch().dispatch(Body(body))
}

/// Compiles a block of plain loops once for each instruction set, and runs the best. It may name that set's [`Maths`].
///
/// Whatever the block calls must be `#[inline(always)]`, or it is left with the baseline set.
macro_rules! vectorized {
    (|$maths:pat_param| $body:expr) => {
        $crate::kernel::dispatch(
            #[inline(always)]
            |$maths| $body,
        )
    };
    ($body:expr) => {
        $crate::kernel::vectorized!(|_| $body)
    };
}
pub(crate) use vectorized;

/// As [`vectorized`], for loops over rows of `$cols` values. Short rows, as of a few actions, get
/// a copy with a constant length, which the compiler unrolls and vectorises across rows.
macro_rules! vectorized_rows {
    ($cols:ident, $body:expr) => {
        $crate::kernel::vectorized_rows!($cols, $body, 1 2 3 4)
    };
    ($cols:ident, $body:expr, $($short:literal)*) => {
        match $cols {
            $($short => $crate::kernel::vectorized!({
                let $cols: usize = $short;
                $body
            }),)*
            _ => $crate::kernel::vectorized!($body),
        }
    };
}
pub(crate) use vectorized_rows;

/// Adds each of `terms` to its place in `sums`, as far as both go.
#[inline]
pub(crate) fn add(sums: &mut [f32], terms: &[f32]) {
    vectorized!(sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term));
}

/// [`add`] within a [`vectorized`] block, for runs of one length that are too short for the compiler's own loop.
#[inline(always)]
pub(crate) fn add_short(sums: &mut [f32], terms: &[f32]) {
    let ((sums, last_sums), (terms, last_terms)) =
        (sums.as_chunks_mut::<8>(), terms.as_chunks::<8>());
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = std::array::from_fn(|i| sum[i] + term[i]);
    }
    last_sums.iter_mut().zip(last_terms).for_each(|(sum, term)| *sum += term);
}

/// The sum of `f(x)`, in an order that does not depend on the instruction set.
#[inline(always)]
pub(crate) fn sum_of(values: &[f32], f: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<32>();
    let mut total = rest.iter().fold(0.0, |total, &x| total + f(x));
    if !chunks.is_empty() {
        let mut lanes = [0.0; 32];
        for chunk in chunks {
            for (lane, &x) in lanes.iter_mut().zip(chunk) {
                *lane += f(x);
            }
        }
        total += lanes.iter().sum::<f32>();
    }
    total
}
