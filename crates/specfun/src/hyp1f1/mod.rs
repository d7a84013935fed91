//! Kummer's confluent hypergeometric function M(a, b, x): the choice of method.
//!
//! A method that can lose digits measures the loss and declines if it is too large.

mod asymptotic;
mod descent;
mod estimate;
mod positive;
mod saddle;
mod series;
mod split;
mod terms;

use crate::arithmetic::elementary::is_pole;
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::chi_mean::chi_mean_deficit;
use crate::pochhammer::pochhammer;
use estimate::{Estimate, Real};

/// Below this b, a recurrence from b > 0 or a series past k = -b costs more than a failed shortcut.
const FAR_NEGATIVE_B: f64 = -300.0;

/// Kummer's confluent hypergeometric function ₁F₁(a; b; x) = Σ (a)ₖ xᵏ/((b)ₖ k!), for real
/// arguments.
///
/// If b is 0 or a negative integer it is NaN, unless a is an integer with b ≤ a ≤ 0 and the series
/// ends first. It is also NaN in the [unsolved corners](crate#unsolved-corners).
///
/// ```
/// assert!((specfun::hyp1f1(-0.5, 64.0, -50.0) - 1.3351338368869112).abs() < 1e-15);
/// assert_eq!(specfun::hyp1f1(2.0, 3.0, 1e30), f64::INFINITY);
/// ```
pub fn hyp1f1(a: f64, b: f64, x: f64) -> f64 {
    any_arguments(a, b, x).value()
}

/// ln ₁F₁(a; b; x), also where [`hyp1f1`] overflows or underflows. It is NaN where that is negative.
///
/// ```
/// assert!((specfun::ln_hyp1f1(32.5, 32.0, 800.0) - 801.6326594906518).abs() < 1e-12);
/// ```
pub fn ln_hyp1f1(a: f64, b: f64, x: f64) -> f64 {
    let near_one = || series::excess_over_one(a, b, x).map(f64::ln_1p);
    let starts_small = (a * x).abs() < 0.25 * b.abs() && x.abs() < 1.0 && b > 0.0;
    if starts_small && let Some(ln) = near_one() {
        return ln;
    }
    let ln = any_arguments(a, b, x).ln();
    // The logarithm of a rounded value close to 1 has few correct digits, but the limit for a
    // large b is formed as a logarithm.
    let is_limit = || {
        asymptotic::large_b(Problem {
            a: a.into(),
            b,
            x,
            shift: 0.0,
        })
        .is_some()
    };
    if ln.abs() < 0.25 && b.is_finite() && !is_limit() {
        // Unless a is tiny, M is only crossing 1, and rounding x would blur the result as much.
        let is_lost = ln.abs() < 1e-5 && a.abs() < 1e-3;
        near_one().unwrap_or(if is_lost { f64::NAN } else { ln })
    } else {
        ln
    }
}

fn any_arguments(a: f64, b: f64, x: f64) -> Scaled {
    let is_pole_of_m = is_pole(b) && !(is_pole(a) && a >= b);
    if is_pole_of_m || a.is_nan() || b.is_nan() || x.is_nan() {
        f64::NAN.into()
    } else if a == 0.0 || x == 0.0 {
        1.0.into()
    } else if !(a.is_finite() && b.is_finite() && x.is_finite()) {
        at_infinity(a, b, x).into()
    } else if a == -0.5 && x < 0.0 && b >= 0.25 && (b - x).is_finite() {
        ((b - x).sqrt() * (1.0 - chi_mean_deficit(b, -x)) / pochhammer(b, 0.5)).into()
    } else {
        solve(a.into(), b, x).unwrap_or(f64::NAN.into())
    }
}

fn at_infinity(a: f64, b: f64, x: f64) -> f64 {
    if a == f64::INFINITY && x > 0.0 && b > 0.0 && b.is_finite() {
        a
    } else if a.is_finite() && x.is_finite() {
        1.0
    } else if !(a.is_finite() && b.is_finite()) {
        f64::NAN
    } else if x < 0.0 && (a > 0.0 || is_pole(b - a) && !is_pole(a)) {
        0.0
    } else {
        f64::INFINITY * any_arguments(a, b, f64::MAX.copysign(x)).factor
    }
}

/// exp(-shift) M(a, b, x). The shift is x after Kummer's transformation and otherwise 0.
#[derive(Clone, Copy)]
struct Problem {
    /// Held as a sum, because its distance from a whole number can decide the result.
    a: Wide,
    b: f64,
    x: f64,
    shift: f64,
}

fn solve(a: Wide, b: f64, x: f64) -> Option<Scaled> {
    let direct = Problem {
        a,
        b,
        x,
        shift: 0.0,
    };
    if x > 0.0 || is_pole(b) {
        return direct.solve();
    }
    if let Some(value) = asymptotic::large_b(direct) {
        return Some(value);
    }
    // The direct series alternates, but can be far shorter than the transformed one.
    let first_term = if -x < 0.7 * b.abs() + 1.0 {
        (a.hi * x / b).abs()
    } else {
        f64::INFINITY
    };
    let kummer = Problem {
        a: -a + b,
        b,
        x: -x,
        shift: -x,
    }; // DLMF 13.2.39
    direct
        .by_series_if::<f64>(a.is_pole() || first_term < 2.0)
        .or_else(|| direct.by_series_if::<Wide>(first_term < 15.0 && b < -1e3))
        .or_else(|| direct.above_far_negative_b())
        .or_else(|| kummer.solve())
        .or_else(|| direct.by_series::<Wide>())
}

impl Problem {
    /// Tries the methods from the cheapest to the dearest.
    fn solve(self) -> Option<Scaled> {
        let Self { a, b, x, .. } = self;
        // Here the series loses under half of a double-double, and is shorter than a recurrence.
        let is_mild = a.hi.abs() > 60.0 && (a.hi * x).abs() < 300.0 + 15.0 * b.abs();
        if let Some(value) = self.by_expansion().or_else(|| saddle::loop_integral(self)) {
            return Some(value);
        }
        let plain = (a.hi > 0.0 || !series::is_long(a, b, x))
            .then(|| series::sum::<f64>(a, b.into(), x))
            .flatten();
        let is_near_miss = || b < FAR_NEGATIVE_B && plain.is_some_and(Estimate::is_roughly_right);
        plain
            .and_then(|sum| sum.accepted(self.shift))
            .or_else(|| self.by_series_if::<Wide>(is_mild || is_near_miss()))
            .or_else(|| split::regular_plus_singular(self))
            .or_else(|| split::truncated_polynomial(self))
            .or_else(|| asymptotic::large_negative_a(self))
            .or_else(|| self.by_descent::<f64>())
            .or_else(|| self.by_descent::<Wide>())
            .or_else(|| self.by_series::<Wide>())
    }

    /// For b < x < 0, the methods whose cost does not grow with b.
    fn above_far_negative_b(self) -> Option<Scaled> {
        let Self { a, b, x, shift } = self;
        if b >= x.min(FAR_NEGATIVE_B) {
            None
        } else if a.hi >= -0.5 {
            self.by_series::<f64>().or_else(|| self.by_series::<Wide>())
        } else if a.hi > b - x {
            let plain = descent::at_own_b::<f64>(self)?.accepted(shift);
            plain.or_else(|| descent::at_own_b::<Wide>(self)?.accepted(shift))
        } else {
            None
        }
    }

    /// The methods whose cost does not grow, where the series would be long.
    fn by_expansion(self) -> Option<Scaled> {
        let is_short = self.x < 60.0 && self.a.hi * self.x < 1e5;
        if is_short || is_pole(self.b) {
            return None;
        }
        asymptotic::large_x(self)
            .or_else(|| asymptotic::large_b(self))
            .or_else(|| positive::around_peak(self))
            .or_else(|| positive::euler_integral(self))
    }

    fn by_series<T: Real>(self) -> Option<Scaled> {
        series::sum::<T>(self.a, self.b.into(), self.x)?.accepted(self.shift)
    }

    fn by_series_if<T: Real>(self, is_promising: bool) -> Option<Scaled> {
        if is_promising {
            self.by_series::<T>()
        } else {
            None
        }
    }

    fn by_descent<T: Real>(self) -> Option<Scaled> {
        descent::from_benign_start::<T>(self)?.accepted(self.shift)
    }
}
