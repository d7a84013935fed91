//! The noise that differential privacy needs.

use crate::error::{self, Error, Result};
use specfun::{erfcx, gaussian_q, increasing_root};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, TAU};

/// Two values of erfcx closer than this are subtracted through the derivative between them.
const CLOSE: f64 = 1e-5;
/// In ln δ. Newton's last step squares it.
const TOLERANCE: f64 = 1e-8;

/// The least standard deviation of Gaussian noise, in each entry, that makes a release
/// (`epsilon`, `delta`)-differentially private, if one person can move it by `sensitivity` in norm.
///
/// This is the analytic Gaussian mechanism of Balle and Wang (2018), which holds for every ε.
///
/// ```
/// let noise_std = norm_est::noise_std_for_privacy(1.0, 1e-5, 1.0)?;
/// assert!((noise_std - 3.7306316348).abs() < 1e-9); // The classical bound asks for 4.84.
/// # Ok::<(), norm_est::Error>(())
/// ```
///
/// # Errors
/// `epsilon` or `sensitivity` is negative or not finite, or `delta` is not in (0, 1).
pub fn noise_std_for_privacy(epsilon: f64, delta: f64, sensitivity: f64) -> Result<f64> {
    let epsilon = error::non_negative("epsilon", epsilon)?;
    error::require(
        delta > 0.0 && delta < 1.0,
        "delta",
        delta,
        "a probability in (0, 1)",
    )?;
    let sensitivity = error::non_negative("sensitivity", sensitivity)?;
    // With s = σ/Δ, δ = Q(u) − e^ε Q(w), where u, w = εs ∓ 1/(2s); and e^ε φ(w) = φ(u).
    let gap = |s: f64| {
        let (middle, half) = (epsilon * s, 0.5 / s);
        let (u, scaled) = (middle - half, |x: f64| 0.5 * erfcx(x * FRAC_1_SQRT_2));
        let ln_delta = match u {
            _ if half < CLOSE => {
                (2.0 * half * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 - middle * scaled(middle)))
                    .max(0.0)
                    .ln()
                    - 0.5 * u * u
            }
            ..0.0 => (gaussian_q(u) - (-0.5 * u * u).exp() * scaled(middle + half)).ln(),
            _ => (scaled(u) - scaled(middle + half)).max(0.0).ln() - 0.5 * u * u,
        };
        (
            delta.ln() - ln_delta,
            (-0.5 * u * u - ln_delta - s.ln()).exp() / TAU.sqrt(),
        )
    };
    let ratio =
        increasing_root(gap, 1.0, f64::INFINITY, TOLERANCE).ok_or(Error::NoConvergence {
            what: "the noise level",
        })?;
    error::in_range("the noise level", None, ratio * sensitivity)
}
