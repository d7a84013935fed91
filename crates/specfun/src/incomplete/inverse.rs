//! The incomplete gamma and beta functions solved for x.

use super::beta::{Point, are_shapes};
use super::gamma::{Tail, mass_given_weight, poisson};
use super::target::{HALLEY_TOLERANCE, Target, halley, solve, steepened};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::erf::gaussian_q_inv;
use crate::gamma::{ln_gamma, ln_gamma_1p};

/// Below this x, two terms of the power series of P invert it to full accuracy.
const TWO_TERMS_BELOW: f64 = 1e-8;
/// The leading power of x is the better start while the next term is below this share of it.
const POWER_LAW_SHARE: f64 = 0.25;
/// Above this order, that power is never the better start, even for the smallest p.
const POWER_LAW_ORDER: f64 = 1e3;
/// With both shapes above this, the skewness alone corrects the normal law to full accuracy.
const NORMAL_SHAPE: f64 = 1e14;

/// The x with [`gamma_p`](crate::gamma_p)(a, x) = p, for finite a > 0 and 0 ≤ p ≤ 1: a quantile of
/// the gamma law.
///
/// ```
/// // The 95% point of chi-squared with 10 degrees of freedom.
/// assert!((2.0 * specfun::gamma_p_inv(5.0, 0.95) - 18.307038053275146).abs() < 1e-13);
/// ```
pub fn gamma_p_inv(a: f64, p: f64) -> f64 {
    Target::smaller(Tail::Lower, p).map_or(f64::NAN, |target| gamma_quantile(target, a))
}

/// The x with [`gamma_q`](crate::gamma_q)(a, x) = q, for q too small to subtract from 1.
///
/// ```
/// assert!((specfun::gamma_q_inv(1.0, 1e-200) + 1e-200f64.ln()).abs() < 1e-12);
/// ```
pub fn gamma_q_inv(a: f64, q: f64) -> f64 {
    Target::smaller(Tail::Upper, q).map_or(f64::NAN, |target| gamma_quantile(target, a))
}

/// The x with [`beta_p`](crate::beta_p)(a, b, x) = p, for finite a, b > 0 and 0 ≤ p ≤ 1: a quantile
/// of the beta law. For an x close to 1, `beta_q_inv(b, a, p)` gives 1 - x in full.
///
/// ```
/// // Clopper and Pearson's 97.5% upper limit for a rate, after no events in 100 trials.
/// let limit = specfun::beta_p_inv(1.0, 100.0, 0.975);
/// assert!((limit - (1.0 - 0.025f64.powf(0.01))).abs() < 1e-15);
/// ```
pub fn beta_p_inv(a: f64, b: f64, p: f64) -> f64 {
    Target::smaller(Tail::Lower, p).map_or(f64::NAN, |target| beta_quantile(target, a, b))
}

/// The x with [`beta_q`](crate::beta_q)(a, b, x) = q, for q too small to subtract from 1.
///
/// ```
/// assert!((specfun::beta_q_inv(1.0, 100.0, 1e-100) - 0.9).abs() < 1e-15);
/// ```
pub fn beta_q_inv(a: f64, b: f64, q: f64) -> f64 {
    Target::smaller(Tail::Upper, q).map_or(f64::NAN, |target| beta_quantile(target, a, b))
}

/// The equation at one point, given the tail's mass, the size of its slope in the logarithm of the
/// variable, and the elasticity of that `weight`. The logarithm of either tail is concave there, so
/// Newton's method converges from any start.
fn equation(target: Target, mass: Scaled, weight: Scaled, elasticity: f64) -> (f64, f64) {
    let gap = target.ln_excess(mass.value(), || mass.ln());
    let slope = (weight / mass).value();
    steepened(halley(
        -target.sign * gap,
        slope,
        elasticity + target.sign * slope,
    ))
}

/// The logarithm of the probability that the target leaves in `tail`.
fn ln_tail(target: Target, tail: Tail) -> f64 {
    if tail == target.tail {
        target.p.ln()
    } else {
        (-target.p).ln_1p()
    }
}

fn gamma_quantile(target: Target, a: f64) -> f64 {
    if !(a > 0.0 && a.is_finite()) {
        return f64::NAN;
    } else if target.p == 0.0 {
        return if target.sign > 0.0 {
            f64::INFINITY
        } else {
            0.0
        };
    }
    let is_lower = target.tail == Tail::Lower;
    // P is xᵃ/Γ(a + 1) times 1 - ax/(a + 1) + ⋯ (DLMF 8.7.1).
    let power_law = if a < 1.0 || is_lower && a < POWER_LAW_ORDER {
        ((ln_tail(target, Tail::Lower) + ln_gamma_1p(a)) / a).exp()
    } else {
        f64::INFINITY
    };
    let share = power_law / (a + 1.0);
    if power_law < TWO_TERMS_BELOW {
        let is_sharpened = is_lower && power_law > 0.0;
        return (1.0 + share)
            * if is_sharpened {
                exact_power_law(a, target.p)
            } else {
                power_law
            };
    }
    let start = if share < POWER_LAW_SHARE {
        let third = (3.0 * a + 5.0) / (2.0 * a + 4.0);
        power_law * (1.0 + share * (1.0 + share * third))
    } else {
        gamma_start(target, a)
    };
    let at = |x: f64| {
        let weight = poisson(a, x);
        equation(
            target,
            mass_given_weight(target.tail, a, x, || weight),
            weight * a,
            a - x,
        )
    };
    solve(at, start, HALLEY_TOLERANCE)
}

/// The root of xᵃ = p Γ(a + 1), free of the rounding of a large ln p and of 1/a.
fn exact_power_law(a: f64, p: f64) -> f64 {
    let power = Wide::from(1.0) / a;
    p.powf(power.hi) * (ln_gamma_1p(a) / a + power.lo * p.ln()).exp()
}

fn gamma_start(target: Target, a: f64) -> f64 {
    // Wilson and Hilferty: the cube root is nearly normal.
    let (variance, score) = (1.0 / (9.0 * a), target.score());
    let root = 1.0 - variance + score * variance.sqrt();
    let normal = a * root * root * root;
    // Far above the mean, Q is about xᵃ exp(-x)/(Γ(a) (x - a + 1)) (DLMF 8.9.2).
    if target.sign > 0.0 && (a < 1.0 || score * score > a) {
        let ln_rest = -target.p.ln() - ln_gamma(a);
        let improved = |x: f64| {
            let width = x - a + 1.0;
            let gap = ln_rest + a * x.ln() - width.ln() - x;
            (x + gap * x / width).max(POWER_LAW_SHARE)
        };
        improved(improved(if a < 1.0 { ln_rest.max(1.0) } else { normal }))
    } else {
        normal.max(POWER_LAW_SHARE * a).min(f64::MAX)
    }
}

/// Solves for the odds x/(1 - x), which resolve both ends of the range.
fn beta_quantile(target: Target, a: f64, b: f64) -> f64 {
    if !are_shapes(a, b) {
        return f64::NAN;
    } else if target.p == 0.0 {
        return f64::from(target.sign > 0.0);
    }
    let split = |odds: f64| {
        let small = odds.min(1.0) / (1.0 + odds);
        let (small, large) = (Wide::from(small), Wide::sum(1.0, -small));
        if odds < 1.0 {
            (small, large)
        } else {
            (large, small)
        }
    };
    if a.min(b) > NORMAL_SHAPE {
        // Cornish and Fisher's expansion for the logarithm of the odds.
        let (z, u, v) = (target.score(), 1.0 / a, 1.0 / b);
        return split(a / b * (z * (u + v).sqrt() + (z * z + 2.0) / 6.0 * (v - u)).exp())
            .0
            .hi;
    }
    let at = |odds: f64| {
        let (x, y) = split(odds);
        let point = Point::new(a, b, x, y);
        let (mass, lead, shape) = point.mass(target.tail);
        equation(target, mass, lead * shape, point.shortfall)
    };
    let start = if target.tail == Tail::Lower {
        starting_odds(target.p, a, b)
    } else {
        1.0 / starting_odds(target.p, b, a)
    };
    let start = if start > 0.0 {
        start.min(f64::MAX)
    } else {
        f64::MIN_POSITIVE
    };
    split(solve(at, start, HALLEY_TOLERANCE)).0.hi
}

/// Rough odds below which the beta law has mass p ≤ 1/2.
fn starting_odds(p: f64, a: f64, b: f64) -> f64 {
    let ln_beta = ln_gamma(a) + ln_gamma(b) - ln_gamma(a + b);
    // Near x = 0 the mass is xᵃ/(aB) times 1 - a (b - 1) x/(a + 1) + ⋯ (DLMF 8.17.7).
    let power_law = |ln_p: f64, a: f64, b: f64| {
        let x = ((ln_p + a.ln() + ln_beta) / a).exp();
        let share = x * (b - 1.0) / (a + 1.0);
        let x = x / (1.0 - share);
        (share.abs().max(0.5 * x) < POWER_LAW_SHARE).then(|| x / (1.0 - x))
    };
    // Paulson: the odds are a ratio of two gamma variables, whose cube roots are nearly normal.
    let normal = || {
        let (u, v, z) = (1.0 / (9.0 * a), 1.0 / (9.0 * b), gaussian_q_inv(p));
        let (top, bottom) = (1.0 - u, 1.0 - v);
        let width = (u * bottom * bottom + v * top * top - z * z * u * v).sqrt();
        let root = (top * top - z * z * u) / (top * bottom + z * width);
        (root > 0.0 && top.min(bottom) > 0.0).then(|| a / b * root * root * root)
    };
    power_law(p.ln(), a, b)
        .or_else(|| {
            power_law((-p).ln_1p(), b, a)
                .filter(|_| b < 1.0)
                .map(f64::recip)
        })
        .or_else(normal)
        .unwrap_or(a / b)
}
