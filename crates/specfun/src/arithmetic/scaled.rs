//! A value with an exponent carried beside it, so that only the final result can leave the range.

use std::ops::{Add, Div, Mul};

use crate::arithmetic::wide::Wide;

/// `factor · exp(exponent)`.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    pub factor: f64,
    pub exponent: f64,
}

/// Whether a product or quotient of two such factors is sure to be a normal double.
#[inline]
fn is_moderate(factor: f64) -> bool {
    (1e-150..1e150).contains(&factor.abs())
}

impl Scaled {
    #[inline]
    pub fn new(factor: f64, exponent: f64) -> Self {
        Self { factor, exponent }
    }

    /// exp(exponent), with the low part folded into the factor.
    #[inline]
    pub fn exp(exponent: Wide) -> Self {
        // A larger low part, or a NaN, belongs to an exponent far outside the range.
        let low = if exponent.lo.abs() < 1e-8 {
            exponent.lo
        } else {
            0.0
        };
        Self::new(1.0 + low, exponent.hi)
    }

    /// baseᵖᵒʷᵉʳ for a positive base.
    #[inline]
    pub fn power(base: f64, power: f64) -> Self {
        let value = base.powf(power);
        if value.is_normal() {
            value.into()
        } else {
            Self::new(1.0, power * base.ln())
        }
    }

    /// The same value with a factor of order one.
    #[cold]
    fn rebalanced(self) -> Self {
        if self.factor == 0.0 || !self.factor.is_finite() {
            return self;
        }
        let (factor, twos) = libm::frexp(self.factor);
        let moved = Self::exp(Wide::LN_2 * f64::from(twos));
        Self::new(factor * moved.factor, self.exponent).times_exp(moved.exponent)
    }

    #[inline]
    fn moderated(self) -> Self {
        if is_moderate(self.factor) {
            self
        } else {
            self.rebalanced()
        }
    }

    /// The value times exp(shift).
    #[inline]
    pub fn times_exp(self, shift: f64) -> Self {
        if shift == 0.0 {
            return self;
        }
        let moved = Self::exp(Wide::sum(self.exponent, shift));
        Self::new(self.factor * moved.factor, moved.exponent)
    }

    pub fn abs(self) -> Self {
        Self::new(self.factor.abs(), self.exponent)
    }

    #[inline]
    pub fn ln(self) -> f64 {
        let ln = self.factor.ln() + self.exponent;
        let has_cancelled = ln.abs() < (0.25 * self.exponent.abs()).min(700.0);
        if has_cancelled { self.value().ln() } else { ln }
    }

    #[inline]
    pub fn value(self) -> f64 {
        if self.exponent == 0.0 || self.factor == 0.0 {
            self.factor
        } else if self.exponent.abs() < 700.0 {
            self.factor * self.exponent.exp()
        } else {
            let root = (0.25 * self.exponent).exp();
            self.factor * root * root * root * root
        }
    }
}

impl From<f64> for Scaled {
    #[inline]
    fn from(factor: f64) -> Self {
        Self::new(factor, 0.0)
    }
}

impl<T: Into<Scaled>> Mul<T> for Scaled {
    type Output = Self;
    #[inline]
    fn mul(self, other: T) -> Self {
        let (left, right) = (self.moderated(), other.into().moderated());
        Self::new(left.factor * right.factor, left.exponent).times_exp(right.exponent)
    }
}

impl<T: Into<Scaled>> Div<T> for Scaled {
    type Output = Self;
    #[inline]
    fn div(self, other: T) -> Self {
        let (left, right) = (self.moderated(), other.into().moderated());
        Self::new(left.factor / right.factor, left.exponent).times_exp(-right.exponent)
    }
}

impl Add for Scaled {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let (left, right) = (self.moderated(), other.moderated());
        if left.exponent == right.exponent {
            return Self::new(left.factor + right.factor, left.exponent);
        }
        let left_leads =
            right.factor == 0.0 || left.factor != 0.0 && left.exponent > right.exponent;
        let (lead, rest) = if left_leads {
            (left, right)
        } else {
            (right, left)
        };
        Self::new(
            lead.factor + rest.times_exp(-lead.exponent).value(),
            lead.exponent,
        )
    }
}
