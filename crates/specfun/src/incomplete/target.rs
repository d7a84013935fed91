//! What every inverse of a distribution function shares.
//!
//! Each solves ln(tail/p) = 0 in the smaller tail, which is the one known to full relative accuracy.

use super::gamma::Tail;
use crate::erf::gaussian_q_inv;
use crate::root::increasing_root;

/// Halley's step from a gap in ln p below this leaves about its cube, which is rounding.
pub const HALLEY_TOLERANCE: f64 = 1e-5;
/// Beyond this, Halley's correction to the slope is no longer a small one, and is left out.
const MOST_BEND: f64 = 0.5;

/// A probability of at most ½, and its tail.
#[derive(Clone, Copy)]
pub struct Target {
    pub tail: Tail,
    pub p: f64,
    /// 1 for the upper tail and -1 for the lower.
    pub sign: f64,
}

impl Target {
    /// `None` unless p is a probability.
    pub fn smaller(tail: Tail, p: f64) -> Option<Self> {
        let is_upper = (tail == Tail::Upper) == (p <= 0.5);
        (0.0..=1.0).contains(&p).then(|| Self {
            tail: if is_upper { Tail::Upper } else { Tail::Lower },
            p: p.min(1.0 - p),
            sign: if is_upper { 1.0 } else { -1.0 },
        })
    }

    /// ln(mass/p). The logarithm of the mass is needed only where it or p is out of range.
    #[inline]
    pub fn ln_excess(self, mass: f64, ln_mass: impl FnOnce() -> f64) -> f64 {
        let ratio = mass / self.p;
        if ratio.is_normal() && self.p.is_normal() {
            ratio.ln()
        } else {
            ln_mass() - self.p.ln()
        }
    }

    /// Standard deviations by which the quantile lies above the bulk of the law.
    pub fn score(self) -> f64 {
        self.sign * gaussian_q_inv(self.p)
    }
}

/// Bends the slope so that Newton's step becomes Halley's. `curvature` is d ln(slope)/d ln x.
pub fn halley(value: f64, slope: f64, curvature: f64) -> (f64, f64) {
    let bend = value * curvature / (2.0 * slope);
    let is_small = bend.abs() < MOST_BEND;
    (
        value,
        if is_small {
            slope * (1.0 - bend)
        } else {
            slope
        },
    )
}

/// Rescales a flat equation, whose small value says little about the relative error of its root.
pub fn steepened((value, slope): (f64, f64)) -> (f64, f64) {
    let scale = if slope > 0.0 { slope.min(1.0) } else { 1.0 };
    (value / scale, slope / scale)
}

pub fn solve(equation: impl FnMut(f64) -> (f64, f64), start: f64, tolerance: f64) -> f64 {
    increasing_root(equation, start, f64::INFINITY, tolerance).unwrap_or(f64::NAN)
}
