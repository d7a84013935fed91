//! The Bessel functions J and Y.

use std::f64::consts::FRAC_2_PI;

use super::low_order::{self, Equation, FITTED_FROM};
use super::order_01::{J, Y};
use super::ratio::gauss_fraction;
use super::turning_point::{Offset, WIDTH};
use super::{debye, fitted_or, sign_at, small_order};
use crate::arithmetic::elementary::{cos_pi, sin_pi};
use crate::arithmetic::phasor::Phasor;
use crate::arithmetic::scaled::Scaled;

/// Above this order the uniform expansions take over from the recurrence.
const LARGE_ORDER: f64 = 50.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    J,
    Y,
}

impl Kind {
    /// This function's part of J + iY.
    #[inline]
    fn part(self, hankel: Phasor) -> f64 {
        if self == Self::J {
            hankel.re
        } else {
            hankel.im
        }
    }
}

/// The Bessel function of the first kind, J_ν(x), for real ν and x ≥ 0, or whole ν and any x.
///
/// It is NaN for |ν| < x < ν²/10²⁰, which needs |ν| > 10²⁰, as the phase is out of reach there.
///
/// ```
/// let x = 2.0;
/// let closed_form = (2.0 / (std::f64::consts::PI * x)).sqrt() * f64::sin(x);
/// assert!((specfun::bessel_j(0.5, x) - closed_form).abs() < 1e-15);
/// ```
pub fn bessel_j(nu: f64, x: f64) -> f64 {
    fitted_or::<J<0>, J<1>>(nu, x, |nu, x| {
        sign_at(nu, x) * any_order(Kind::J, nu, x.abs()).value()
    })
}

/// The Bessel function of the second kind, Y_ν(x), for real ν and x ≥ 0.
///
/// It is NaN in the same far corner as [`bessel_j`].
///
/// ```
/// assert!((specfun::bessel_y(0.0, 1.0) - 0.08825696421567696).abs() < 1e-15);
/// ```
pub fn bessel_y(nu: f64, x: f64) -> f64 {
    fitted_or::<Y<0>, Y<1>>(nu, x, |nu, x| any_order(Kind::Y, nu, x).value())
}

/// J for x ≥ 0, also where it is out of range.
pub(crate) fn scaled_bessel_j(nu: f64, x: f64) -> Scaled {
    any_order(Kind::J, nu, x)
}

#[inline]
fn any_order(kind: Kind, nu: f64, x: f64) -> Scaled {
    if !(x >= 0.0 && nu > f64::NEG_INFINITY) || nu.min(x) == f64::INFINITY {
        return f64::NAN.into();
    }
    if nu >= 0.0 {
        return positive_order(kind, nu, x);
    }
    // DLMF 10.4.6. A weight of zero must not meet an infinite Y.
    let (cos, sin) = (cos_pi(nu), sin_pi(nu));
    let weights = if kind == Kind::J {
        (cos, sin)
    } else {
        (-sin, cos)
    };
    if x >= FITTED_FROM.max(-nu) && x.is_finite() && -nu <= LARGE_ORDER {
        return low_order::hankel_pair(-nu, x, |h| weights.0 * h.re + weights.1 * h.im)
            .0
            .into();
    }
    let term = |kind, weight: f64| {
        if weight == 0.0 {
            0.0.into()
        } else {
            positive_order(kind, -nu, x) * weight
        }
    };
    term(Kind::J, weights.0) + term(Kind::Y, weights.1)
}

fn positive_order(kind: Kind, nu: f64, x: f64) -> Scaled {
    if x == f64::INFINITY {
        return 0.0.into();
    }
    if x == 0.0 || nu == f64::INFINITY {
        return if kind == Kind::J {
            f64::from(nu == 0.0)
        } else {
            f64::NEG_INFINITY
        }
        .into();
    }
    if nu > LARGE_ORDER {
        return large_order(kind, nu, x);
    }
    let quick = match kind {
        Kind::J => small_order::j(nu, x),
        Kind::Y => small_order::y_pair(nu, x).map(|pair| pair.1),
    };
    if let Some(value) = quick {
        return value.into();
    }
    match kind {
        Kind::J if x * x < 2.0 * (nu + 1.0) => low_order::regular_series(Equation::Ordinary, nu, x),
        Kind::J if x < nu => {
            // The Wronskian, DLMF 10.5.5.
            let (y, y_above) = small_order::y_pair(nu + 1.0, x)
                .unwrap_or_else(|| low_order::hankel_pair(nu, x, |h| h.im));
            let ratio = gauss_fraction(Equation::Ordinary, nu, x);
            (FRAC_2_PI / (x * (ratio * y - y_above))).into()
        }
        Kind::Y if x < FITTED_FROM => low_order::singular_series(Equation::Ordinary, nu, x),
        _ => low_order::hankel_pair(nu, x, |h| kind.part(h)).0.into(),
    }
}

fn large_order(kind: Kind, nu: f64, x: f64) -> Scaled {
    let offset = Offset::new(nu, x);
    if offset.xi < WIDTH {
        offset.olver(kind, nu).into()
    } else if x > nu {
        kind.part(debye::oscillating(nu, x, offset.xi)).into()
    } else {
        let (j, y) = debye::monotonic(nu, x, offset.xi);
        if kind == Kind::J { j } else { y }
    }
}
