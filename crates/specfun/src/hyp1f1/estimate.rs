//! A value of M with its estimated error, in either precision.

use std::ops::{Add, Div, Mul, Sub};

use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;

/// The error accepted where M is flat, in eps of M. The estimates run to about twice the real
/// error, so this and the next leave room under the crate's bound of 32 max(1, cond).
const FLAT_ERROR: f64 = 12.0;
/// The further error accepted, in eps of x dM/dx. Rounding x alone costs half of one.
const SLOPE_ERROR: f64 = 5.0;
/// Their sum is capped at this many eps of M, 4.4e-13, as a dearer method can then do better.
const MOST_ERROR: f64 = 2e3;
/// At a zero of M the cap admits nothing, so this many eps of x dM/dx always pass: a small share
/// of what rounding x would cost.
const ERROR_AT_ZERO: f64 = 1e-3;
/// With fewer correct digits than this, a value says nothing of how much has cancelled.
const ROUGH: f64 = 1e-2;

/// The arithmetic that the series and the recurrences run in.
pub trait Real:
    Copy + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// The unit of rounding error.
    const UNIT: f64;
    /// z + k, which keeps its relative accuracy when the two nearly cancel.
    fn shifted(z: Wide, k: f64) -> Self;
    fn rounded(self) -> f64;
}

impl Real for f64 {
    const UNIT: f64 = f64::EPSILON;
    #[inline]
    fn shifted(z: Wide, k: f64) -> Self {
        z.hi + k + z.lo
    }
    #[inline]
    fn rounded(self) -> f64 {
        self
    }
}

impl Real for Wide {
    const UNIT: f64 = 2.0 * f64::EPSILON * f64::EPSILON;
    #[inline]
    fn shifted(z: Wide, k: f64) -> Self {
        z + k
    }
    #[inline]
    fn rounded(self) -> f64 {
        self.hi
    }
}

/// M, x dM/dx and the likely error of M, all over 2 to the power `twos`.
#[derive(Clone, Copy)]
pub struct Estimate<T> {
    pub value: T,
    pub slope: T,
    pub error: f64,
    pub twos: f64,
}

impl<T: Real> Estimate<T> {
    /// The same estimate with a further 2 to the power `twos` taken out.
    pub fn reduced(self, twos: i32) -> Self {
        let scale = libm::ldexp(1.0, -twos);
        Self {
            value: self.value * scale.into(),
            slope: self.slope * scale.into(),
            error: self.error * scale,
            twos: self.twos + f64::from(twos),
        }
    }

    /// Whether some digits are right, so that twice the precision is sure to be enough.
    pub fn is_roughly_right(self) -> bool {
        self.error < ROUGH * self.value.rounded().abs()
    }

    /// exp(-shift) M, if the error is of the order that rounding x would cause and is also small
    /// outright. At a zero of M no relative error is small, so the first must hold with room.
    #[inline]
    pub fn accepted(self, shift: f64) -> Option<Scaled> {
        let value = self.value.rounded();
        let slope = (self.slope.rounded() - shift * value).abs();
        let allowed = (FLAT_ERROR * value.abs() + SLOPE_ERROR * slope)
            .min(MOST_ERROR * value.abs())
            + ERROR_AT_ZERO * slope;
        (self.error <= allowed * f64::EPSILON && allowed.is_finite()).then(|| {
            if self.twos == 0.0 {
                Scaled::new(value, -shift)
            } else {
                Scaled::exp(Wide::LN_2 * self.twos - shift) * value
            }
        })
    }
}
