//! J and Y of large order around x = ν, by Olver's expansion in Airy functions.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::low_order::{FITTED_FROM, hankel_amplitudes, k_amplitudes};
use super::ordinary::Kind;
use crate::arithmetic::elementary::{NEGLIGIBLE, atanh_tail, polynomial, polynomials};
use crate::arithmetic::phasor::Phasor;
use crate::tables::bessel::OLVER;

/// Debye's expansions reach full accuracy from this ξ on.
pub const WIDTH: f64 = 32.0;

/// Where x stands relative to the turning point ν.
pub struct Offset {
    /// (ν - x)/(ν + x).
    w_squared: f64,
    /// ξ/(ν |w|³), which is smooth through the turning point.
    shape: f64,
    /// The decay exponent below the turning point and the phase above it: (2/3) ν |ζ|^(3/2).
    pub xi: f64,
}

impl Offset {
    /// DLMF 10.20.2 and 10.20.3, in the tangent w of half of Debye's angle.
    pub fn new(nu: f64, x: f64) -> Self {
        let w_squared = (0.5 * nu - 0.5 * x) / (0.5 * nu + 0.5 * x);
        let cube = w_squared.abs() * w_squared.abs().sqrt();
        if w_squared.abs() <= 1.0 / 9.0 {
            let shape = 2.0 * (atanh_tail(w_squared) + 1.0 / (1.0 + w_squared));
            return Self {
                w_squared,
                shape,
                xi: shape * cube * nu,
            };
        }
        let xi = if x < nu {
            super::debye::decay_far_below(nu, x)
        } else {
            let s = super::debye::separation(nu, x);
            s - nu * (s / nu).atan()
        };
        Self {
            w_squared,
            shape: xi / (nu * cube),
            xi,
        }
    }

    /// DLMF 10.20.4 and 10.20.5, for ν ≥ 50 and ξ below [`WIDTH`].
    pub fn olver(&self, kind: Kind, nu: f64) -> f64 {
        let (stretch, cube_root) = ((1.5 * self.shape).cbrt(), nu.cbrt());
        let zeta = self.w_squared * stretch * stretch;
        let [b0, a1, b1, a2, b2, a3, b3] = polynomials(zeta, &OLVER);
        let small = (1.0 / nu).powi(2);
        let (value, slope) = airy(kind, cube_root * cube_root * zeta, self.xi);
        let sum = value * polynomial(small, &[1.0, a1, a2, a3])
            + slope * polynomial(small, &[b0, b1, b2, b3]) / nu / cube_root;
        (stretch * (1.0 + self.w_squared)).sqrt() / cube_root * sum
    }
}

/// Ai(t) for J or -Bi(t) for Y, and its derivative, given ξ = (2/3) |t|^(3/2).
fn airy(kind: Kind, t: f64, xi: f64) -> (f64, f64) {
    if xi < FITTED_FROM || t > 0.0 && kind == Kind::Y {
        return airy_series(kind, t);
    }
    let (root, unit) = (t.abs().sqrt().sqrt(), 0.5 * FRAC_2_SQRT_PI);
    if t > 0.0 {
        let [third, two_thirds] = k_amplitudes(1.0 / 3.0, xi); // DLMF 9.6.2, 9.6.3
        let decay = 0.5 * unit * (-xi).exp();
        return (decay * third / root, -decay * two_thirds * root);
    }
    let phase = Phasor::lagging(xi);
    let [value, slope] = hankel_amplitudes(1.0 / 3.0, xi).map(|a| a * phase); // DLMF 9.6.6 to 9.6.9
    match kind {
        Kind::J => (unit * value.re / root, unit * slope.im * root),
        Kind::Y => (unit * value.im / root, -unit * slope.re * root),
    }
}

/// DLMF 9.4.1 to 9.4.4.
fn airy_series(kind: Kind, t: f64) -> (f64, f64) {
    let (mut even, mut odd) = match kind {
        Kind::J => (0.355028053887817239260, -0.258819403792806798405),
        Kind::Y => (-0.614926627446000735151, -0.448288357353826357915),
    };
    let (mut value, mut slope, mut k) = (even + odd * t, odd, 0.0);
    odd *= t;
    while even.abs() > NEGLIGIBLE * (value.abs() + slope.abs()) {
        k += 3.0;
        let (even_slope, odd_slope) = (even * (t * t / (k - 1.0)), odd * (t * t / k));
        (even, odd) = (even_slope * (t / k), odd_slope * (t / (k + 1.0)));
        value += even + odd;
        slope += even_slope + odd_slope;
    }
    (value, slope)
}
