//! The number types of a receiver, and slices of either precision.

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;
use num_complex::Complex;

use crate::{Error, Result, Scalar};

/// What an [`Equaliser`](crate::Equaliser) works on: `f32`, `f64`, `Complex<f32>` or
/// `Complex<f64>`. The trait is sealed.
pub trait Sample: Pod + Sealed {
    /// `f32` or `f64`.
    type Real: Real;
    /// The same kind of number in double precision.
    type Wide: Scalar;
}

pub trait Sealed {}

macro_rules! samples {
    ($($sample:ty: $real:ty, $wide:ty;)+) => {$(
        impl Sample for $sample {
            type Real = $real;
            type Wide = $wide;
        }

        impl Sealed for $sample {}
    )+};
}

samples! {
    f32: f32, f64;
    f64: f64, f64;
    Complex<f32>: f32, Complex<f64>;
    Complex<f64>: f64, Complex<f64>;
}

pub trait Real: SimdFloatElement + Pod {
    const IS_SINGLE: bool = size_of::<Self>() == 4;
    /// The range of normal numbers.
    const TINY: f64;
    const HUGE: f64;
    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
}

macro_rules! reals {
    ($($real:ty),+) => {$(
        impl Real for $real {
            const TINY: f64 = <$real>::MIN_POSITIVE as f64;
            const HUGE: f64 = <$real>::MAX as f64;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
        }
    )+};
}
reals!(f32, f64);

/// The widest vector of `R` that the processor has.
pub type Vector<R, S> = <R as SimdFloatElement>::Native<S>;

/// The most lanes in any [`Vector`].
pub const MOST_LANES: usize = 16;

/// The parts of some samples. Behind it no code is generic, so it is compiled in this crate alone.
#[derive(Clone, Copy, Debug)]
pub enum Parts<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

impl<'a> Parts<'a> {
    pub fn of<R: Real>(values: &'a [impl Pod]) -> Self {
        if R::IS_SINGLE {
            Self::Single(bytemuck::cast_slice(values))
        } else {
            Self::Double(bytemuck::cast_slice(values))
        }
    }

    pub fn len(self) -> usize {
        match self {
            Self::Single(parts) => parts.len(),
            Self::Double(parts) => parts.len(),
        }
    }

    pub fn is_single(self) -> bool {
        matches!(self, Self::Single(_))
    }

    /// The parts, if they are of this precision.
    #[inline(always)]
    pub fn as_slice<R: Real>(self) -> Option<&'a [R]> {
        match self {
            Self::Single(parts) => R::IS_SINGLE.then(|| bytemuck::cast_slice(parts)),
            Self::Double(parts) => (!R::IS_SINGLE).then(|| bytemuck::cast_slice(parts)),
        }
    }

    /// Fills `to` with the parts from `start` on.
    #[inline(always)]
    pub fn convert<R: Real>(self, start: usize, to: &mut [R]) {
        match self {
            Self::Single(parts) => convert(&parts[start..], to),
            Self::Double(parts) => convert(&parts[start..], to),
        }
    }

    /// The `len` samples of one `item`, checked and in double precision.
    pub fn item<W: Scalar>(
        self,
        argument: &'static str,
        item: usize,
        len: usize,
    ) -> Result<Vec<W>> {
        let mut samples = vec![W::zero(); len];
        let parts: &mut [f64] = bytemuck::cast_slice_mut(&mut samples);
        self.convert(item * parts.len(), parts);
        match parts.iter().position(|part| !part.is_finite()) {
            None => Ok(samples),
            Some(at) => Err(Error::NotFiniteAt {
                argument,
                index: item * len + at / W::PARTS,
                value: parts[at],
            }),
        }
    }
}

#[inline(always)]
fn convert<A: Real, B: Real>(from: &[A], to: &mut [B]) {
    let from = &from[..to.len()];
    for i in 0..to.len() {
        to[i] = B::narrow(from[i].widen());
    }
}

/// Room for parts.
pub enum PartsMut<'a> {
    Single(&'a mut [f32]),
    Double(&'a mut [f64]),
}

impl<'a> PartsMut<'a> {
    pub fn of<R: Real>(values: &'a mut [impl Pod]) -> Self {
        if R::IS_SINGLE {
            Self::Single(bytemuck::cast_slice_mut(values))
        } else {
            Self::Double(bytemuck::cast_slice_mut(values))
        }
    }

    /// Writes `values` from `start` on.
    pub fn set(&mut self, start: usize, values: &[f64]) {
        match self {
            Self::Single(parts) => convert(values, &mut parts[start..][..values.len()]),
            Self::Double(parts) => convert(values, &mut parts[start..][..values.len()]),
        }
    }
}
