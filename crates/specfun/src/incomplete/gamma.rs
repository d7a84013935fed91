//! The regularised incomplete gamma functions.

use std::f64::consts::TAU;

use crate::arithmetic::elementary::{
    continued_fraction, ln_gap, polynomial, polynomials, series_tail,
};
use crate::arithmetic::scaled::Scaled;
use crate::arithmetic::wide::Wide;
use crate::erf::erfcx;
use crate::gamma::{gamma_wide, reciprocal_gamma_excess, stirling_remainder};
use crate::tables::incomplete_gamma::TEMME;

/// Above this order the series and the continued fraction are long near x = a.
pub(super) const LARGE_ORDER: f64 = 30.0;

/// One side of a distribution.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tail {
    Lower,
    Upper,
}

impl Tail {
    /// This tail's probability, given that of the tail `known`.
    #[inline]
    pub(crate) fn given(self, known: Tail, probability: f64) -> f64 {
        if self == known {
            probability
        } else {
            1.0 - probability
        }
    }

    /// The same for a probability that may be out of range.
    #[inline]
    pub(crate) fn given_scaled(self, known: Tail, probability: Scaled) -> Scaled {
        if self == known {
            probability
        } else {
            (1.0 - probability.value().min(1.0)).into()
        }
    }
}

/// The regularised lower incomplete gamma function P(a, x) = γ(a, x)/Γ(a), for a, x ≥ 0.
///
/// It is NaN if a and x are both zero or both infinite.
///
/// ```
/// // The chi-squared distribution function with 2 degrees of freedom, at 3.
/// assert!((specfun::gamma_p(1.0, 1.5) - (1.0 - (-1.5f64).exp())).abs() < 1e-15);
/// ```
pub fn gamma_p(a: f64, x: f64) -> f64 {
    gamma_tail(Tail::Lower, a, x)
}

/// The complement Q(a, x) = 1 - P(a, x) of [`gamma_p`], accurate however small it is.
///
/// ```
/// assert!((specfun::gamma_q(1.0, 500.0) / (-500f64).exp() - 1.0).abs() < 1e-15);
/// ```
pub fn gamma_q(a: f64, x: f64) -> f64 {
    gamma_tail(Tail::Upper, a, x)
}

#[inline]
fn gamma_tail(tail: Tail, a: f64, x: f64) -> f64 {
    if !(a > 0.0 && x > 0.0 && a.max(x) < f64::INFINITY) {
        let is_defined = a >= 0.0 && x >= 0.0 && a != x;
        return if is_defined {
            tail.given(Tail::Lower, f64::from(x > a))
        } else {
            f64::NAN
        };
    }
    mass_given_weight(tail, a, x, || poisson(a, x))
        .value()
        .min(1.0)
}

/// The probability of `tail` for finite a, x > 0, where `weight` gives [`poisson`].
#[inline]
pub(super) fn mass_given_weight(tail: Tail, a: f64, x: f64, weight: impl Fn() -> Scaled) -> Scaled {
    if a > LARGE_ORDER && (0.5 * a..=2.0 * a).contains(&x) {
        let smaller = if x < a { Tail::Lower } else { Tail::Upper };
        tail.given_scaled(smaller, smaller_tail_near_mean(a, x))
    } else if x >= 1.1 * a.max(1.0) {
        tail.given_scaled(Tail::Upper, weight() * upper_over_poisson(a, x))
    } else if a < 1.0 && tail == Tail::Upper {
        upper_at_small_order(a, x).into()
    } else {
        let series = 1.0 + series_tail(|k| x / (a + k)); // DLMF 8.7.1
        tail.given_scaled(Tail::Lower, weight() * series)
    }
}

/// xᵃ exp(-x)/Γ(a + 1), for finite a, x > 0.
#[inline]
pub(crate) fn poisson(a: f64, x: f64) -> Scaled {
    if a <= LARGE_ORDER {
        let power = Scaled::power(x, a);
        Scaled::new(
            power.factor / gamma_wide(Wide::sum(a, 1.0)),
            power.exponent - x,
        )
    } else {
        let exponent = -a * ln_gap(x / a, (x - a) / a) - stirling_remainder(a);
        Scaled::new(1.0 / (TAU.sqrt() * a.sqrt()), exponent)
    }
}

/// Q(a, x) over [`poisson`], for x above both a and 1: the even part of DLMF 8.9.2.
#[inline]
pub(crate) fn upper_over_poisson(a: f64, x: f64) -> f64 {
    let scale = 1.0 / x;
    let start = (x - a + 1.0) * scale;
    let level = |k: f64| (k * scale * ((a - k) * scale), start + 2.0 * k * scale);
    a * scale * continued_fraction(start, level)
}

/// Q(a, x) for a < 1 and x < 1.1, by DLMF 8.7.3 with the leading 1 cancelled by hand.
fn upper_at_small_order(a: f64, x: f64) -> f64 {
    let gamma_excess = if a <= 0.5 {
        reciprocal_gamma_excess(a)
    } else {
        (reciprocal_gamma_excess(a - 1.0) + (1.0 - a)) / a
    };
    let excess = (a * x.ln()).exp_m1() * (1.0 + gamma_excess) + gamma_excess;
    let series = 1.0 + series_tail(|k| -x * (a + k) / ((k + 1.0) * (a + k + 1.0)));
    (1.0 + excess) * a * x / (a + 1.0) * series - excess
}

/// Temme's uniform expansion, DLMF 8.12.3 and 8.12.4.
fn smaller_tail_near_mean(a: f64, x: f64) -> Scaled {
    let gap = ln_gap(x / a, (x - a) / a);
    let side = if x < a { -1.0 } else { 1.0 };
    let sum = polynomial(1.0 / a, &polynomials(side * (2.0 * gap).sqrt(), &TEMME));
    Scaled::new(
        0.5 * erfcx((a * gap).sqrt()) + side * sum / (TAU * a).sqrt(),
        -a * gap,
    )
}
