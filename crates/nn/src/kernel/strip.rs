//! A few vectors of columns, for kernels that sum along short rows. The compiler's own loops would spend most of
//! such a row on their set-up.

use pulp::Simd;

/// `K` vectors of an instruction set.
#[derive(Clone, Copy)]
pub(super) struct Strips<S, const K: usize>(pub(super) S);

/// The values of one row in one such strip.
#[derive(Clone, Copy)]
pub(super) struct Strip<S: Simd, const K: usize>(S, [S::f32s; K]);

/// Runs `$body` twice: with `$strips` of two vectors, which begin at each of `$starts`, and with single
/// columns for the rest of `$cols`. Gives both results.
macro_rules! in_strips {
    ($simd:expr, $cols:expr, |$strips:ident, $starts:ident| $body:expr) => {{
        let wide = $crate::kernel::strip::Strips::<_, 2>($simd);
        let (width, count) = (wide.width(), $cols / wide.width());
        let ($strips, $starts) = (wide, (0..count).map(|strip| strip * width));
        let first = $body;
        let ($strips, $starts) =
            ($crate::kernel::strip::Strips::<_, 1>(pulp::Scalar::new()), count * width..$cols);
        [first, $body]
    }};
}
pub(super) use in_strips;

/// Defines a function whose body gets the best instruction set as `$simd`.
macro_rules! kernel {
    ($(#[$doc:meta])* fn $name:ident($simd:ident, $($argument:ident: $type:ty),*) $body:block) => {
        $(#[$doc])*
        pub(crate) fn $name<'a>($($argument: $type),*) {
            struct Arguments<'a> { $($argument: $type),* }

            impl pulp::WithSimd for Arguments<'_> {
                type Output = ();

                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, $simd: S) {
                    let Self { $($argument),* } = self;
                    $body
                }
            }
            $crate::kernel::arch().dispatch(Arguments { $($argument),* });
        }
    };
}
pub(super) use kernel;

impl<S: Simd, const K: usize> Strips<S, K> {
    #[inline(always)]
    pub(super) fn width(self) -> usize {
        K * S::F32_LANES
    }

    #[inline(always)]
    pub(super) fn splat(self, x: f32) -> Strip<S, K> {
        Strip(self.0, [self.0.splat_f32s(x); K])
    }

    #[inline(always)]
    pub(super) fn load(self, row: &[f32], at: usize) -> Strip<S, K> {
        let mut strip = self.splat(0.0);
        bytemuck::cast_slice_mut(&mut strip.1).copy_from_slice(&row[at..at + self.width()]);
        strip
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $vectors:ident)*) => {$(
        impl<S: Simd, const K: usize> std::ops::$trait for Strip<S, K> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for k in 0..K {
                    self.1[k] = self.0.$vectors(self.1[k], other.1[k]);
                }
                self
            }
        }
    )*};
}
operators!(Add add add_f32s Sub sub sub_f32s Mul mul mul_f32s);

impl<S: Simd, const K: usize> Strip<S, K> {
    #[inline(always)]
    pub(super) fn store(self, row: &mut [f32], at: usize) {
        row[at..at + K * S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&self.1));
    }

    /// `self factor + term`
    #[inline(always)]
    pub(super) fn mul_add(mut self, factor: Self, term: Self) -> Self {
        for k in 0..K {
            self.1[k] = self.0.mul_add_e_f32s(self.1[k], factor.1[k], term.1[k]);
        }
        self
    }

    /// ReLU, if it `is_on`.
    #[inline(always)]
    pub(super) fn relu_if(mut self, is_on: bool) -> Self {
        for k in 0..if is_on { K } else { 0 } {
            self.1[k] = super::finish::relu(self.0, self.1[k]);
        }
        self
    }

    #[inline(always)]
    pub(super) fn max(mut self, other: Self) -> Self {
        for k in 0..K {
            self.1[k] = self.0.max_f32s(self.1[k], other.1[k]);
        }
        self
    }

    /// The same function of each value, which must vectorise.
    #[inline(always)]
    pub(super) fn map(mut self, f: impl Fn(f32) -> f32) -> Self {
        for x in bytemuck::cast_slice_mut::<_, f32>(&mut self.1) {
            *x = f(*x);
        }
        self
    }

    /// Each value where `a` equals `b`, and otherwise 0.
    #[inline(always)]
    pub(super) fn where_equal(mut self, a: Self, b: Self) -> Self {
        for k in 0..K {
            let is_equal = self.0.equal_f32s(a.1[k], b.1[k]);
            self.1[k] = self.0.select_f32s(is_equal, self.1[k], self.0.splat_f32s(0.0));
        }
        self
    }

    #[inline(always)]
    pub(super) fn largest(self) -> f32 {
        let mut all = self.1[0];
        for k in 1..K {
            all = self.0.max_f32s(all, self.1[k]);
        }
        self.0.reduce_max_f32s(all)
    }

    #[inline(always)]
    pub(super) fn sum(self) -> f32 {
        let mut all = self.1[0];
        for k in 1..K {
            all = self.0.add_f32s(all, self.1[k]);
        }
        self.0.reduce_sum_f32s(all)
    }
}
