//! The error function and the tail of the Gaussian law.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::arithmetic::elementary::polynomial;
use crate::arithmetic::kernel::{Kernel, by_rows, gaussian};
use crate::arithmetic::lanes::Lanes;
use crate::arithmetic::wide::Wide;
use crate::tables::erf::{ERFCX, ERFCX_CENTRE, QUANTILE_CENTRE, QUANTILE_TAIL};

/// The error function, erf x = (2/√π) ∫₀ˣ exp(-t²) dt, for any x.
#[inline]
pub fn erf(x: f64) -> f64 {
    libm::erf(x)
}

/// The complementary error function 1 - erf x, for any x. It underflows above 27.2.
#[inline]
pub fn erfc(x: f64) -> f64 {
    if Erfc::covers(x) {
        Erfc::at(x)
    } else {
        libm::erfc(x)
    }
}

/// erfc while it is a normal double.
pub(crate) struct Erfc;

impl Kernel for Erfc {
    const LOW: f64 = -Self::HIGH;
    const HIGH: f64 = 26.5;
    #[inline(always)]
    fn at<L: Lanes>(x: L) -> L {
        reflected(x, fitted_erfcx(x.abs()) * gaussian(x, 1.0), 2.0)
    }
}

/// The Gaussian Q function while it is a normal double.
pub(crate) struct GaussianQ;

impl Kernel for GaussianQ {
    const LOW: f64 = -Self::HIGH;
    const HIGH: f64 = 37.5;
    #[inline(always)]
    fn at<L: Lanes>(x: L) -> L {
        let scaled = fitted_erfcx(x.abs() * FRAC_1_SQRT_2) * 0.5;
        reflected(x, scaled * gaussian(x, 0.5), 1.0)
    }
}

/// `tail` for x > 0 and `total` less it for x < 0, without a branch that random signs would upset.
#[inline(always)]
fn reflected<L: Lanes>(x: L, tail: L, total: f64) -> L {
    let sign = x.xor_bits(x.abs());
    let half = x.constant(0.5 * total);
    (half - half.xor_bits(sign)) + tail.xor_bits(sign)
}

/// The scaled complementary error function exp(x²) erfc x, for any x. It overflows below -26.6.
///
/// ```
/// assert!((specfun::erfcx(100.0) - 0.005641613782989433).abs() < 1e-17);
/// ```
#[inline]
pub fn erfcx(x: f64) -> f64 {
    if x > 0.125 {
        erfcx_positive(x)
    } else if x >= -0.125 {
        polynomial(x, &ERFCX_CENTRE)
    } else if x < -27.0 {
        f64::INFINITY
    } else if x < -6.2 {
        2.0 * exp_square(x, 1.0)
    } else {
        2.0 * exp_square(x, 1.0) - erfcx_positive(-x) // DLMF 7.4.2
    }
}

#[inline]
fn erfcx_positive(x: f64) -> f64 {
    if x > 1e8 {
        return 0.5 * FRAC_2_SQRT_PI / x; // DLMF 7.12.1
    }
    fitted_erfcx(x)
}

#[inline(always)]
fn fitted_erfcx<L: Lanes>(x: L) -> L {
    let scale = (x + 2.0).recip();
    scale * by_rows(x * 64.0 * scale, &ERFCX)
}

/// exp(scale·x²) for a power of two `scale`, free of the rounding of x².
#[inline]
fn exp_square(x: f64, scale: f64) -> f64 {
    let square = Wide::product(x, x);
    (scale * square.hi).exp() * (1.0 + scale * square.lo)
}

/// The Gaussian Q function: the probability that a standard normal variable exceeds x.
///
/// It underflows above 38.5, where [`ln_gaussian_q`] goes on.
///
/// ```
/// assert!((specfun::gaussian_q(1.959963984540054) - 0.025).abs() < 1e-16);
/// ```
#[inline]
pub fn gaussian_q(x: f64) -> f64 {
    if GaussianQ::covers(x) {
        GaussianQ::at(x)
    } else {
        far_gaussian_q(x)
    }
}

fn far_gaussian_q(x: f64) -> f64 {
    let tail = if x.abs() > 40.0 {
        0.0
    } else {
        scaled_q(x.abs()) * exp_square(x, -0.5)
    };
    if x < 0.0 { 1.0 - tail } else { tail }
}

/// exp(x²/2) Q(x) for x ≥ 0.
#[inline]
fn scaled_q(x: f64) -> f64 {
    0.5 * erfcx_positive(x * FRAC_1_SQRT_2)
}

/// The logarithm of [`gaussian_q`], accurate in both tails, for any x.
///
/// ```
/// assert!((specfun::ln_gaussian_q(100.0) + 5005.524208694205).abs() < 1e-11);
/// ```
pub fn ln_gaussian_q(x: f64) -> f64 {
    if x < 0.0 {
        (-gaussian_q(-x)).ln_1p()
    } else {
        scaled_q(x).ln() - 0.5 * x * x
    }
}

/// The x at which [`gaussian_q`] equals p, for 0 ≤ p ≤ 1.
///
/// ```
/// assert!((specfun::gaussian_q_inv(0.025) - 1.959963984540054).abs() < 1e-15);
/// assert_eq!(specfun::gaussian_q_inv(0.0), f64::INFINITY);
/// ```
pub fn gaussian_q_inv(p: f64) -> f64 {
    let offset = 0.5 - p;
    if offset.abs() <= 0.25 {
        return offset * polynomial(offset * offset, &QUANTILE_CENTRE);
    }
    let tail = p.min(1.0 - p);
    if tail > 0.0 {
        // The exponent and first fraction bit of t pick the row; the other bits place t in it.
        let t = (-2.0 * tail.ln()).sqrt();
        let row = (t.to_bits() >> 51) - (1.5f64.to_bits() >> 51);
        let place = f64::from_bits(t.to_bits() << 13 >> 12 | 2f64.to_bits()) - 3.0;
        (t * polynomial(place, &QUANTILE_TAIL[row as usize])).copysign(offset)
    } else if tail == 0.0 {
        f64::INFINITY.copysign(offset)
    } else {
        f64::NAN
    }
}
