//! Complex products, which add angles without rounding their sum.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Mul};

use super::elementary::{cos_pi, nearest, sin_pi};

#[derive(Clone, Copy)]
pub struct Phasor {
    pub re: f64,
    pub im: f64,
}

impl Phasor {
    /// exp(i·angle).
    #[inline]
    pub fn unit(angle: f64) -> Self {
        let (im, re) = angle.sin_cos();
        Self { re, im }
    }

    /// exp(i (angle - π/4)).
    #[inline]
    pub fn lagging(angle: f64) -> Self {
        Self::unit(angle)
            * Self {
                re: FRAC_1_SQRT_2,
                im: -FRAC_1_SQRT_2,
            }
    }

    /// exp(i (x - νπ/2 - π/4)), the phase of J + iY far from the origin (DLMF 10.17.2).
    #[inline]
    pub fn hankel(nu: f64, x: f64) -> Self {
        let half_turns = 0.5 * (nu - 4.0 * nearest(0.25 * nu)) + 0.25;
        Self::unit(x)
            * Self {
                re: cos_pi(half_turns),
                im: -sin_pi(half_turns),
            }
    }
}

impl Mul for Phasor {
    type Output = Self;
    #[inline]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re * other.re - self.im * other.im,
            im: self.re * other.im + self.im * other.re,
        }
    }
}

impl Mul<f64> for Phasor {
    type Output = Self;
    #[inline]
    fn mul(self, scale: f64) -> Self {
        let (re, im) = (self.re * scale, self.im * scale);
        Self { re, im }
    }
}

impl Add for Phasor {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        let (re, im) = (self.re + other.re, self.im + other.im);
        Self { re, im }
    }
}
