//! Double-double arithmetic: about 106 bits from pairs of `f64`, without fused multiply-add.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::arithmetic::elementary::{is_pole, is_whole};

/// The unevaluated sum `hi + lo`, where `hi` is that sum rounded.
#[derive(Clone, Copy, Debug)]
pub struct Wide {
    pub hi: f64,
    pub lo: f64,
}

/// Keeps the sign, the exponent and the leading 26 bits of a double.
pub const UPPER_HALF: u64 = u64::MAX << 27;

/// The leading 26 bits and the other 27, whose products are exact but for the smallest.
#[inline]
const fn halves(x: f64) -> (f64, f64) {
    let upper = f64::from_bits(x.to_bits() & UPPER_HALF);
    (upper, x - upper)
}

impl Wide {
    pub const LN_2: Self = Self {
        hi: std::f64::consts::LN_2,
        lo: 2.3190468138462996e-17,
    };

    pub const PI: Self = Self {
        hi: std::f64::consts::PI,
        lo: 1.2246467991473532e-16,
    };

    /// This times a power of two, as a head whose products with 27 bits are exact, and the rest.
    pub const fn for_reduction(self, scale: f64) -> (f64, f64) {
        let (head, rest) = halves(self.hi);
        (head * scale, (rest + self.lo) * scale)
    }

    /// a + b, exactly.
    #[inline]
    pub fn sum(a: f64, b: f64) -> Self {
        let hi = a + b;
        let from_b = hi - a;
        let lo = (a - (hi - from_b)) + (b - from_b);
        Self { hi, lo }
    }

    /// a·b, to 104 bits unless it overflows or underflows.
    #[inline]
    pub fn product(a: f64, b: f64) -> Self {
        let ((a1, a2), (b1, b2)) = (halves(a), halves(b));
        let hi = a * b;
        let lo = (a1 * b1 - hi) + a1 * b2 + a2 * b1 + a2 * b2;
        Self { hi, lo }
    }

    pub fn sqrt(self) -> Self {
        let root = self.hi.sqrt();
        Self::normalized(root, (self - Self::product(root, root)).hi / (2.0 * root))
    }

    /// Whether this is 0, -1, -2, ..., a pole of Γ.
    #[inline]
    pub fn is_pole(self) -> bool {
        is_pole(self.hi) && is_whole(self.lo)
    }

    /// The logarithm of a positive number.
    pub fn ln(self) -> Self {
        let twos = libm::frexp(self.hi * std::f64::consts::FRAC_1_SQRT_2).1;
        let (hi, lo) = (libm::ldexp(self.hi, -twos), libm::ldexp(self.lo, -twos));
        Self::LN_2 * f64::from(twos) + (Self { hi, lo } - 1.0).ln_1p_small()
    }

    pub fn ln_1p(self) -> Self {
        if self.hi.abs() < 0.3 {
            self.ln_1p_small()
        } else {
            (self + 1.0).ln()
        }
    }

    fn ln_1p_small(self) -> Self {
        let w = self / (self + 2.0);
        w * (w * w).odd_series() * 2.0
    }

    /// The arctangent of a number between 0 and 1.
    pub fn atan(self) -> Self {
        let halved = |t: Self| t / ((t * t + 1.0).sqrt() + 1.0);
        let w = halved(halved(self));
        w * (-w * w).odd_series() * 4.0
    }

    /// 1 + z/3 + z²/5 + ⋯ for |z| ≤ 0.04.
    fn odd_series(self) -> Self {
        let odd = |k: u32| f64::from(2 * k + 1);
        let tail = (11..23)
            .rev()
            .fold(0.0, |sum, k| sum * self.hi + 1.0 / odd(k));
        (0..11).rev().fold(tail.into(), |sum: Self, k| {
            sum * self + Self::from(1.0) / odd(k)
        })
    }

    #[inline]
    fn normalized(large: f64, small: f64) -> Self {
        let hi = large + small;
        let lo = small - (hi - large);
        Self { hi, lo }
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(hi: f64) -> Self {
        Self { hi, lo: 0.0 }
    }
}

impl Neg for Wide {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        let (hi, lo) = (-self.hi, -self.lo);
        Self { hi, lo }
    }
}

impl<T: Into<Wide>> Add<T> for Wide {
    type Output = Self;
    #[inline]
    fn add(self, other: T) -> Self {
        let other = other.into();
        let head = Self::sum(self.hi, other.hi);
        Self::normalized(head.hi, head.lo + (self.lo + other.lo))
    }
}

impl<T: Into<Wide>> Sub<T> for Wide {
    type Output = Self;
    #[inline]
    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Wide>> Mul<T> for Wide {
    type Output = Self;
    #[inline]
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let head = Self::product(self.hi, other.hi);
        Self::normalized(head.hi, head.lo + (self.hi * other.lo + self.lo * other.hi))
    }
}

impl<T: Into<Wide>> Div<T> for Wide {
    type Output = Self;
    #[inline]
    fn div(self, other: T) -> Self {
        let other = other.into();
        let first = self.hi / other.hi;
        let taken = Self::product(first, other.hi);
        let rest = (self.hi - taken.hi) - taken.lo + (self.lo - first * other.lo);
        Self::normalized(first, rest / other.hi)
    }
}
