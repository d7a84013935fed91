//! The Marcum functions solved for each of their arguments.

use super::tails::{ln_marcum_density, marcum_tail};
use crate::arithmetic::elementary::hypot;
use crate::bessel::bessel_i_ratio;
use crate::incomplete::gamma::Tail;
use crate::incomplete::target::{HALLEY_TOLERANCE, Target, halley, solve, steepened};

/// A step whose slope is a difference quotient leaves only rounding from a gap in ln p below this.
const SECANT_TOLERANCE: f64 = 1e-11;
/// That quotient spans this share of the law's width, or at least a few ulps.
const DIFFERENCE: f64 = 1e-6;
/// Where a normal approximation puts the root below 0, start at this share of its natural scale.
const LEAST_START: f64 = 0.1;

/// The b with Qₘ(a, b) = q: an upper quantile of the noncentral chi law, or a detection threshold.
///
/// NaN unless m > 0 and a ≥ 0 are finite and q is in [0, 1].
///
/// ```
/// assert!((specfun::marcum_q_inv_b(1.0, 0.0, (-4.5f64).exp()) - 3.0).abs() < 1e-14);
/// ```
pub fn marcum_q_inv_b(m: f64, a: f64, q: f64) -> f64 {
    Target::new(Tail::Upper, q, m, a).map_or(f64::NAN, |target| target.threshold(m, a))
}

/// The b with [`marcum_p`](crate::marcum_p)(m, a, b) = p, for p too small to subtract from 1.
pub fn marcum_p_inv_b(m: f64, a: f64, p: f64) -> f64 {
    Target::new(Tail::Lower, p, m, a).map_or(f64::NAN, |target| target.threshold(m, a))
}

/// The a with Qₘ(a, b) = q: the signal that a detector needs, or a confidence limit for it.
///
/// NaN unless m > 0 and b > 0 are finite and q is in [Qₘ(0, b), 1].
///
/// ```
/// let a = specfun::marcum_q_inv_a(1.0, 5.0, 0.9);
/// assert!((specfun::marcum_q(1.0, a, 5.0) - 0.9).abs() < 1e-14);
/// ```
pub fn marcum_q_inv_a(m: f64, b: f64, q: f64) -> f64 {
    Target::new(Tail::Upper, q, m, b)
        .filter(|_| b > 0.0)
        .map_or(f64::NAN, |target| target.signal(m, b))
}

/// The a with [`marcum_p`](crate::marcum_p)(m, a, b) = p, for p too small to subtract from 1.
pub fn marcum_p_inv_a(m: f64, b: f64, p: f64) -> f64 {
    Target::new(Tail::Lower, p, m, b)
        .filter(|_| b > 0.0)
        .map_or(f64::NAN, |target| target.signal(m, b))
}

/// The order m with Qₘ(a, b) = q.
///
/// NaN unless a ≥ 0 and b > 0 are finite and q is between the limit of Q as m → 0 and 1.
///
/// ```
/// assert!((specfun::marcum_q_inv_m(0.0, 3.0, (-4.5f64).exp()) - 1.0).abs() < 1e-14);
/// ```
pub fn marcum_q_inv_m(a: f64, b: f64, q: f64) -> f64 {
    Target::new(Tail::Upper, q, b, a).map_or(f64::NAN, |target| target.order(a, b))
}

/// The m with [`marcum_p`](crate::marcum_p)(m, a, b) = p, for p too small to subtract from 1.
pub fn marcum_p_inv_m(a: f64, b: f64, p: f64) -> f64 {
    Target::new(Tail::Lower, p, b, a).map_or(f64::NAN, |target| target.order(a, b))
}

/// The upper tail, whose sign is 1, grows with m and a.
impl Target {
    fn new(tail: Tail, p: f64, positive: f64, non_negative: f64) -> Option<Self> {
        let is_finite = positive.max(non_negative) < f64::INFINITY;
        Self::smaller(tail, p).filter(|_| positive > 0.0 && non_negative >= 0.0 && is_finite)
    }

    /// ln(tail/p), and ln(tail).
    fn gap(self, m: f64, a: f64, b: f64) -> (f64, f64) {
        let mass = marcum_tail(self.tail, m, a, b);
        let ln_mass = mass.ln();
        (self.ln_excess(mass.value(), || ln_mass), ln_mass)
    }

    fn threshold(self, m: f64, a: f64) -> f64 {
        if self.p == 0.0 {
            return if self.sign > 0.0 { f64::INFINITY } else { 0.0 };
        }
        // Wilson and Hilferty: the cube root of the square is nearly normal.
        let rms = hypot(std::f64::consts::SQRT_2 * m.sqrt(), a);
        let third = (2.0 + 2.0 * (a / rms).powi(2)).sqrt() / (3.0 * rms);
        let root = (1.0 - third * third + self.score() * third).max(LEAST_START);
        let equation = |b: f64| {
            let (gap, ln_mass) = self.gap(m, a, b);
            let slope = (ln_marcum_density(m, a, b) - ln_mass).exp() * b;
            let pull = if a * b > 0.0 {
                a * bessel_i_ratio(m - 1.0, a * b)
            } else {
                0.0
            };
            halley(
                -self.sign * gap,
                slope,
                2.0 * m + b * (pull - b) + self.sign * slope,
            )
        };
        solve(equation, rms * root * root.sqrt(), HALLEY_TOLERANCE)
    }

    /// The root where it is at an end of its range or there is none, given the gap at the low end.
    fn end(self, gap_at_zero: f64) -> Option<f64> {
        match self.sign * gap_at_zero {
            _ if self.p == 0.0 && self.sign < 0.0 => Some(f64::INFINITY),
            ..0.0 => None,
            // A probability that was itself rounded from the one at the low end.
            excess if excess <= 2.0 * f64::EPSILON * (1.0 - self.p.ln()).min(1e3) => Some(0.0),
            _ => Some(f64::NAN),
        }
    }

    /// The a² + 2m that a normal approximation to the norm gives, for a law of this `variance`.
    fn mean_square(self, b: f64, variance: f64) -> f64 {
        (b - self.score() * variance.sqrt()).max(0.0).powi(2) + variance
    }

    fn signal(self, m: f64, b: f64) -> f64 {
        if let Some(end) = self.end(self.gap(m, 0.0, b).0) {
            return end;
        }
        let rough = self.mean_square(b, 1.0 - m / (b * b).max(2.0 * m));
        let square = self.mean_square(b, 1.0 - m / rough.max(2.0 * m)) - 2.0 * m;
        let start = square
            .max(LEAST_START * m.sqrt())
            .sqrt()
            .min(b + self.score().abs());
        let equation = |a: f64| {
            let (gap, ln_mass) = self.gap(m, a, b);
            // ∂Qₘ/∂a = a (Qₘ₊₁ - Qₘ), which is a/b times the density of order m + 1.
            let slope = (ln_marcum_density(m + 1.0, a, b) - ln_mass).exp() * a * (a / b);
            let elasticity = 2.0 + a * (b * bessel_i_ratio(m, a * b) - a);
            halley(self.sign * gap, slope, elasticity - self.sign * slope)
        };
        solve(|a| steepened(equation(a)), start, HALLEY_TOLERANCE)
    }

    fn order(self, a: f64, b: f64) -> f64 {
        if let Some(end) = self.end(self.gap(f64::MIN_POSITIVE, a, b).0) {
            return end;
        }
        let variance = 0.5 + 0.5 * (a / b).min(1.0).powi(2);
        let start = (0.5 * (self.mean_square(b, variance) - a * a)).max(LEAST_START);
        let mut last: Option<(f64, f64)> = None;
        let equation = |m: f64| {
            let value = self.sign * self.gap(m, a, b).0;
            let (other, other_value) = last.replace((m, value)).unwrap_or_else(|| {
                let other = m + (DIFFERENCE * hypot(m.sqrt(), a)).max(4.0 * f64::EPSILON * m);
                (other, self.sign * self.gap(other, a, b).0)
            });
            (value, (value - other_value) / ((m - other) / other).ln_1p())
        };
        solve(equation, start.min(f64::MAX), SECANT_TOLERANCE)
    }
}
