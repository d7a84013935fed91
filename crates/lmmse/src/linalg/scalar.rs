//! The two number types that every estimator works on.

use std::f64::consts::FRAC_1_SQRT_2;

use nalgebra::ComplexField;
use num_complex::Complex;
use rand::Rng;
use rand_distr::StandardNormal;

/// `f64` or `Complex<f64>`. The trait is sealed.
///
/// Complex random values are circular, and their variance is E|w|².
pub trait Scalar: ComplexField<RealField = f64> + Copy + bytemuck::Pod + Sealed {
    /// How many real numbers one value holds: 1 or 2.
    const PARTS: usize = size_of::<Self>() / size_of::<f64>();

    /// Draws from the Gaussian law with mean 0 and variance 1.
    fn standard_normal<R: Rng + ?Sized>(rng: &mut R) -> Self;
}

#[cfg(feature = "serde")]
pub trait Storable: serde::Serialize + serde::de::DeserializeOwned {}
#[cfg(not(feature = "serde"))]
pub trait Storable {}
impl Storable for f64 {}
impl Storable for Complex<f64> {}

pub trait Sealed: Storable + Sized + 'static {
    /// Builds a value from its parts. A real type drops `im`.
    fn from_parts(re: f64, im: f64) -> Self;
}

impl Scalar for f64 {
    fn standard_normal<R: Rng + ?Sized>(rng: &mut R) -> Self {
        rng.sample(StandardNormal)
    }
}

impl Sealed for f64 {
    #[inline(always)]
    fn from_parts(re: f64, _: f64) -> Self {
        re
    }
}

impl Scalar for Complex<f64> {
    fn standard_normal<R: Rng + ?Sized>(rng: &mut R) -> Self {
        Self::new(rng.sample(StandardNormal), rng.sample(StandardNormal)) * FRAC_1_SQRT_2
    }
}

impl Sealed for Complex<f64> {
    #[inline(always)]
    fn from_parts(re: f64, im: f64) -> Self {
        Self::new(re, im)
    }
}

/// The same memory as real numbers, with real and imaginary parts interleaved.
#[inline(always)]
pub fn reals<T: Scalar>(values: &[T]) -> &[f64] {
    bytemuck::cast_slice(values)
}

/// The largest |re| + |im|, a size that cannot underflow as a sum of squares can.
#[inline(always)]
pub fn largest<T: Scalar>(values: impl IntoIterator<Item = T>) -> f64 {
    // Non-negative floats are ordered as their bits are, and an integer maximum vectorises.
    f64::from_bits(
        values
            .into_iter()
            .fold(0, |most, value| most.max(value.norm1().to_bits())),
    )
}

/// `a / b` without the overflow of |b|².
#[inline(always)]
pub fn divide<T: Scalar>(a: T, b: T) -> T {
    if T::PARTS == 1 {
        return a / b;
    }
    let size = b.norm1();
    a.unscale(size) / b.unscale(size)
}

/// Declares a function, generic over `T`, that calls `$body` as compiled in this crate. Heavy
/// routines would otherwise be compiled again in every crate that uses the generic types.
macro_rules! compiled_once {
    ($(#[$meta:meta])* $vis:vis fn $name:ident($($arg:ident: $type:ty),*) $(-> $out:ty)? = $body:path) => {
        $(#[$meta])*
        #[inline]
        $vis fn $name<T: $crate::Scalar>($($arg: $type),*) $(-> $out)? {
            type Signature<T> = fn($($type),*) $(-> $out)?;
            static REAL: Signature<f64> = $body;
            static COMPLEX: Signature<$crate::Complex<f64>> = $body;
            let both: [&dyn std::any::Any; 2] = [&REAL, &COMPLEX];
            let body = both[T::PARTS - 1].downcast_ref::<Signature<T>>();
            body.expect("a real or a complex scalar")($($arg),*)
        }
    };
}
pub(crate) use compiled_once;
