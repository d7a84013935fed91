//! Kummer's power series (DLMF 13.2.2), with a measure of its cancellation.

use std::f64::consts::LN_2;

use super::estimate::{Estimate, Real};
use super::terms::{highest_peak, ln_rest_past_valley};
use crate::arithmetic::elementary::{NEGLIGIBLE, is_pole};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::gamma::digamma;

const MAX_TERMS: f64 = 2e6;

/// For b < x < 0, a hump this many terms past the valley cancels beyond double-double.
const ALTERNATING_HUMP: f64 = 1e3;

/// A running sum is scaled down once it passes this.
const LARGE: f64 = 1e100;

/// Whether x is so near a large b that the series takes √b terms or more.
pub fn is_long(a: Wide, b: f64, x: f64) -> bool {
    b > 1e5 && x > 0.9 * b && !a.is_pole()
}

/// M(a, b, x).
#[inline]
pub fn sum<T: Real>(a: Wide, b: Wide, x: f64) -> Option<Estimate<T>> {
    let (zero, one) = (T::from(0.0), T::from(1.0));
    let unit = Estimate {
        value: one,
        slope: zero,
        error: 0.0,
        twos: 0.0,
    };
    if a.hi == 0.0 {
        return Some(unit);
    }
    let mut tail = tail::<T>(a, b, x)?;
    if tail.twos > 1000.0 {
        return Some(tail);
    } else if tail.twos < -1000.0 {
        return Some(unit);
    } else if tail.twos < 0.0 {
        tail = tail.reduced(-tail.twos as i32);
    }
    let one = if tail.twos == 0.0 {
        one
    } else {
        (-tail.twos).exp2().into()
    };
    Some(Estimate {
        value: tail.value + one,
        ..tail
    })
}

/// M(a, b, x) - 1 to full relative accuracy, where M is close to 1.
pub fn excess_over_one(a: f64, b: f64, x: f64) -> Option<f64> {
    fn by_series<T: Real>(a: f64, b: f64, x: f64) -> Option<f64> {
        tail::<T>(a.into(), b.into(), x)?
            .accepted(0.0)
            .map(Scaled::value)
    }
    if a == 0.0 || x == 0.0 {
        return Some(0.0);
    }
    by_series::<f64>(a, b, x)
        .or_else(|| by_series::<Wide>(a, b, x))
        .or_else(|| {
            (x < 0.0 && a.abs() < 1.0)
                .then(|| poisson_average(a, b, -x))
                .flatten()
        })
}

/// M(a, b, -t) - 1 as the mean of (b - a)ₖ/(b)ₖ - 1 over a Poisson(t) count k (DLMF 13.2.39).
fn poisson_average(a: f64, b: f64, t: f64) -> Option<f64> {
    let last = t + 10.0 * t.sqrt() + 30.0;
    if is_pole(b) {
        return None;
    }
    if last > MAX_TERMS {
        // To first order in a, ln M is a ψ(b) less the mean of a ψ(b + k).
        let mean = b + t;
        let slope = digamma(b - 0.5 * a) - mean.ln() + 0.5 * (1.0 + t / mean) / mean;
        return (a.abs() < 1e-5 * b.min(1.0) && t > 0.5 * b).then(|| (a * slope).exp_m1());
    }
    let (mut excess, mut weight, mut mass, mut sum) = (Wide::from(0.0), 1.0, 1.0, 0.0);
    for k in (0..last as u32).map(f64::from) {
        excess = excess - (1.0 + excess.hi) * (a / (b + k));
        weight *= t / (k + 1.0);
        mass += weight;
        sum += weight * excess.hi;
        if mass > 1e50 {
            (weight, sum, mass) = (weight / mass, sum / mass, 1.0);
        }
    }
    Some(sum / mass)
}

/// The first term ax/b, as a moderate number and a power of two.
#[inline]
fn first_term<T: Real>(a: Wide, b: Wide, x: f64) -> (T, f64) {
    let part = |z: Wide| {
        if (1e-30..1e30).contains(&z.hi.abs()) {
            return (T::shifted(z, 0.0), 0);
        }
        let (hi, twos) = libm::frexp(z.hi);
        (
            T::shifted(
                Wide {
                    hi,
                    lo: libm::ldexp(z.lo, -twos),
                },
                0.0,
            ),
            twos,
        )
    };
    let (a, b, x) = (part(a), part(b), part(x.into()));
    (a.0 * x.0 / b.0, f64::from(a.1 + x.1 - b.1))
}

/// Whether no term after the k-th is larger than the one before it.
#[inline]
fn only_falls(a: f64, b: f64, x: f64, k: f64) -> bool {
    let (small, large) = ((b + k).min(k + 1.0), (b + k).max(k + 1.0));
    small > 0.0 && ((a + k).abs() / small).max(1.0) * x.abs() < large
}

/// Adds the terms after the k-th until one is negligible, the sum is large or k is `last`.
/// Returns the last term added and its index. `sum.error` collects their absolute values.
#[inline(never)]
fn add_terms<T: Real>(
    sum: &mut Estimate<T>,
    (a, b, x): (Wide, Wide, f64),
    mut term: T,
    mut k: f64,
    last: f64,
) -> (T, f64) {
    let gap = T::shifted(a - b, 0.0);
    loop {
        let lower = T::shifted(b, k);
        let share = T::from(x) / (lower * (k + 1.0).into());
        // The roundings of a + k and of b + k each keep one sign for many k, and would add up.
        let ratio = if 2.0 * gap.rounded().abs() < lower.rounded() {
            share * lower + share * gap
        } else {
            share * T::shifted(a, k)
        };
        k += 1.0;
        term = term * ratio;
        let size = term.rounded().abs();
        sum.value = sum.value + term;
        sum.slope = sum.slope + term * k.into();
        sum.error += size;
        if !(size > 0.25 * T::UNIT * sum.error && sum.error < LARGE && k < last) {
            return (term, k);
        }
    }
}

/// The series from its second term on.
#[inline]
fn tail<T: Real>(a: Wide, b: Wide, x: f64) -> Option<Estimate<T>> {
    let last = if a.is_pole() { -a.hi } else { f64::INFINITY };
    let still_grows = ((a.hi + MAX_TERMS) / (b.hi + MAX_TERMS) * x).abs() > MAX_TERMS;
    let has_valley = b.hi < x && x < 0.0;
    // The terms before the valley peak within a few times a.
    let may_end_in_valley = has_valley && a.hi.abs() < 0.1 * MAX_TERMS;
    if last > MAX_TERMS && still_grows && !may_end_in_valley {
        return None;
    }
    let (mut term, twos) = first_term::<T>(a, b, x);
    let mut sum = Estimate {
        value: term,
        slope: term,
        error: term.rounded().abs(),
        twos,
    };
    let (mut k, mut must_reach) = (1.0, 0.0);
    while k < last {
        (term, k) = add_terms(&mut sum, (a, b, x), term, k, last.min(MAX_TERMS));
        let size = term.rounded().abs();
        if !sum.error.is_finite() || k >= MAX_TERMS {
            return None;
        } else if k == last {
            break;
        } else if sum.error >= LARGE {
            let twos = libm::ilogb(sum.error);
            (term, sum) = (term * libm::ldexp(1.0, -twos).into(), sum.reduced(twos));
        } else if k < must_reach {
            if size < 1e-280 {
                return None;
            }
        } else if only_falls(a.hi, b.hi, x, k) {
            break;
        } else {
            // The terms can rise again, after a tiny a + k or towards a tiny b + k.
            let (place, ln_size) = highest_peak(a, b.hi, x, k, f64::INFINITY);
            let ln_floor = (NEGLIGIBLE * T::UNIT * sum.error).ln() + sum.twos * LN_2;
            let cancels = || ln_rest_past_valley(a, b.hi, x, k).is_some_and(|ln| ln < ln_floor);
            if ln_size < ln_floor || cancels() {
                break;
            }
            let is_lost = has_valley && !a.is_pole() && place > x - b.hi + ALTERNATING_HUMP;
            if is_lost || place > MAX_TERMS || ln_size.is_nan() {
                return None;
            }
            must_reach = place;
        }
    }
    sum.error *= T::UNIT * (1.0 + k.sqrt());
    Some(sum)
}
