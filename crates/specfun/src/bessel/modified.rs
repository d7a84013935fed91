//! The modified Bessel functions I and K, plain, scaled and as logarithms.

use std::f64::consts::{FRAC_2_PI, LN_2};

use super::low_order::{self, Equation, FITTED_FROM};
use super::order_01::{I, IScaled, K, KScaled};
use super::ratio::regular_ratio;
use super::{debye, fitted_or, sign_at, small_order};
use crate::arithmetic::elementary::sin_pi;
use crate::arithmetic::kernel::Kernel;
use crate::arithmetic::scaled::Scaled;
use crate::gamma::ln_gamma_1p;

/// Above this, I₁ is a normal double, so its logarithm keeps every digit.
const LEAST_NORMAL_ARGUMENT: f64 = 1e-300;

/// The modified Bessel function of the first kind, I_ν(x), for real ν and x ≥ 0, or whole ν and
/// any x.
///
/// ```
/// assert!((specfun::bessel_i(0.0, 1.0) - 1.2660658777520084).abs() < 1e-15);
/// ```
pub fn bessel_i(nu: f64, x: f64) -> f64 {
    fitted_or::<I<0>, I<1>>(nu, x, |nu, x| {
        sign_at(nu, x) * first_kind(nu, x.abs(), 0.0).value()
    })
}

/// exp(-|x|) I_ν(x), which stays in range as x grows. Its domain is that of [`bessel_i`].
///
/// ```
/// assert!((specfun::bessel_i_scaled(1.0, 1e10) - 3.989422803864723e-6).abs() < 1e-20);
/// ```
pub fn bessel_i_scaled(nu: f64, x: f64) -> f64 {
    fitted_or::<IScaled<0>, IScaled<1>>(nu, x, |nu, x| {
        sign_at(nu, x) * first_kind(nu, x.abs(), x.abs()).value()
    })
}

/// ln I_ν(x), also where I overflows or underflows. It is NaN where [`bessel_i`] is negative.
///
/// ```
/// assert!((specfun::ln_bessel_i(383.0, 27.7) + 891.8581161228921).abs() < 1e-12);
/// ```
pub fn ln_bessel_i(nu: f64, x: f64) -> f64 {
    if nu.abs() < 0.5 && x != 0.0 && x.abs() < 2.0 {
        // I can be close to 1 here.
        let tail = low_order::regular_series_tail(Equation::Modified, nu, x);
        return sign_at(nu, x) * (nu * (x.abs().ln() - LN_2) - ln_gamma_1p(nu) + tail.ln_1p());
    }
    let value = first_kind(nu, x.abs(), 0.0);
    Scaled::new(sign_at(nu, x) * value.factor, value.exponent).ln()
}

/// The modified Bessel function of the second kind, K_ν(x), for real ν and x ≥ 0.
///
/// ```
/// assert!((specfun::bessel_k(0.0, 1.0) - 0.42102443824070834).abs() < 1e-15);
/// ```
pub fn bessel_k(nu: f64, x: f64) -> f64 {
    fitted_or::<K<0>, K<1>>(nu, x, |nu, x| second_kind(nu, x, 0.0).value())
}

/// exp(x) K_ν(x), which stays in range as x grows, for real ν and x ≥ 0.
///
/// ```
/// let closed_form = (std::f64::consts::PI / 2e4).sqrt();
/// assert!((specfun::bessel_k_scaled(0.5, 1e4) - closed_form).abs() < 1e-17);
/// ```
pub fn bessel_k_scaled(nu: f64, x: f64) -> f64 {
    fitted_or::<KScaled<0>, KScaled<1>>(nu, x, |nu, x| second_kind(nu, x, x).value())
}

/// ln K_ν(x), also where K overflows or underflows, for real ν and x ≥ 0.
///
/// ```
/// assert!((specfun::ln_bessel_k(0.5, 1e4) + 10004.379378833343).abs() < 1e-11);
/// ```
pub fn ln_bessel_k(nu: f64, x: f64) -> f64 {
    second_kind(nu, x, 0.0).ln()
}

#[inline]
fn is_debye_region(nu: f64, x: f64) -> bool {
    nu * nu + x * x >= debye::VALID_FROM * debye::VALID_FROM
}

/// exp(-removed) I_ν(x) for x ≥ 0, where `removed` is 0 or x.
#[inline]
pub(super) fn first_kind(nu: f64, x: f64, removed: f64) -> Scaled {
    if nu >= 0.0 {
        return first_kind_positive(nu, x, removed);
    }
    if !nu.is_finite() {
        return f64::NAN.into();
    }
    let regular = first_kind_positive(-nu, x, removed);
    reflected_part(nu, x, removed).map_or(regular, |singular| regular + singular)
}

/// exp(-removed) (I_ν - I_-ν) for ν < 0 (DLMF 10.27.2), unless it is zero or negligible.
pub(super) fn reflected_part(nu: f64, x: f64, removed: f64) -> Option<Scaled> {
    let weight = -FRAC_2_PI * sin_pi(nu);
    let matters = weight != 0.0 && x < 20.0 - nu;
    matters.then(|| (second_kind(nu, x, 0.0) * weight).times_exp(-removed))
}

fn first_kind_positive(nu: f64, x: f64, removed: f64) -> Scaled {
    if x.is_nan() || nu.min(x) == f64::INFINITY {
        f64::NAN.into()
    } else if x == 0.0 || nu == f64::INFINITY {
        f64::from(nu == 0.0).into()
    } else if x == f64::INFINITY {
        if removed == 0.0 { x } else { 0.0 }.into()
    } else if nu == 0.0 && IScaled::<0>::covers(x) {
        Scaled::new(IScaled::<0>::at(x), x - removed)
    } else if nu == 1.0 && IScaled::<1>::covers(x) && x > LEAST_NORMAL_ARGUMENT {
        Scaled::new(IScaled::<1>::at(x), x - removed)
    } else if let Some((_, scaled)) = small_order::i_scaled_pair(nu, x) {
        Scaled::new(scaled, x - removed)
    } else if is_debye_region(nu, x) {
        debye::modified(nu, x, removed).0
    } else if x * x < 8.0 * (nu + 1.0) {
        low_order::regular_series(Equation::Modified, nu, x).times_exp(-removed)
    } else {
        // The Wronskian, DLMF 10.28.2.
        let (k, k_above) =
            small_order::k_scaled_pair(nu + 1.0, x).unwrap_or_else(|| low_order::k_pair(nu, x));
        Scaled::new(
            1.0 / (x * (k_above + regular_ratio(nu, x) * k)),
            x - removed,
        )
    }
}

/// exp(removed) K_ν(x), where `removed` is 0 or x.
#[inline]
fn second_kind(nu: f64, x: f64, removed: f64) -> Scaled {
    let nu = nu.abs();
    if !(x >= 0.0 && nu >= 0.0) || nu.min(x) == f64::INFINITY {
        f64::NAN.into()
    } else if x == 0.0 || nu == f64::INFINITY {
        f64::INFINITY.into()
    } else if x == f64::INFINITY {
        0.0.into()
    } else if let Some((_, scaled)) = small_order::k_scaled_pair(nu, x) {
        Scaled::new(scaled, removed - x)
    } else if is_debye_region(nu, x) {
        debye::modified(nu, x, removed).1
    } else if x < FITTED_FROM {
        low_order::singular_series(Equation::Modified, nu, x).times_exp(removed)
    } else {
        Scaled::new(low_order::k_pair(nu, x).0, removed - x)
    }
}
