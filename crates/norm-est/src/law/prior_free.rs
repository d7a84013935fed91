//! What one noisy norm says about the true one, with no prior: Neyman's confidence limits.

use super::chi::Tail;
use super::posterior::{Spread, outside};
use crate::error::{self, Result};
use specfun::{gaussian_q, marcum_p, marcum_p_inv_a, marcum_q, marcum_q_inv_a};

/// Beyond this many noise deviations above the noise's own norm, noise is lost in rounding.
const SHARP: f64 = 1e17;

/// The exact confidence interval for ‖x‖, from the norm of y = x + noise, whatever x is.
///
/// `dim` counts real numbers, and `noise_std` is that of each. The interval misses on each side with
/// probability (1 − `level`)/2, for every x but 0, where it misses half as often. Where ‖y‖ is too
/// small even for noise alone it is (0, 0). With many vectors, [`AdaptiveModel`](crate::AdaptiveModel)
/// gives shorter ones.
///
/// ```
/// let (low, high) = norm_est::confidence_interval(1, 2.0, 100.0, 0.95)?;
/// assert!((low - 96.0800720309).abs() < 1e-9 && (high - 103.9199279691).abs() < 1e-9);
/// assert_eq!(norm_est::confidence_interval(64, 1.0, 8.0, 0.95)?.0, 0.0);
/// # Ok::<(), norm_est::Error>(())
/// ```
///
/// # Errors
/// `dim` is 0, `noise_std` or `y_norm` is negative or not finite, or `level` is not in (0, 1).
pub fn confidence_interval(
    dim: usize,
    noise_std: f64,
    y_norm: f64,
    level: f64,
) -> Result<(f64, f64)> {
    let law = PriorFree {
        dof: error::count("dim", dim, 1, usize::MAX)? as f64,
        unit: error::non_negative("noise_std", noise_std)?,
    };
    let (centre, outside) = ([error::non_negative("y_norm", y_norm)?], outside(level)?);
    Ok((
        law.quantile(&centre, Tail::Lower, outside),
        law.quantile(&centre, Tail::Upper, outside),
    ))
}

/// The true length, in units of the noise, that has confidence `p` on the side `tail`.
pub(crate) fn confidence_limit(dof: f64, seen: f64, tail: Tail, p: f64) -> f64 {
    match tail {
        Tail::Lower if p > marcum_q(dof / 2.0, 0.0, seen) => marcum_q_inv_a(dof / 2.0, seen, p),
        Tail::Upper if p < marcum_p(dof / 2.0, 0.0, seen) => marcum_p_inv_a(dof / 2.0, seen, p),
        _ => 0.0,
    }
    // This absorbs the NaN of a `p` within rounding of the mass at 0.
    .max(0.0)
}

/// The mean and standard deviation of a law, from its quantiles at normal scores that are `step`
/// apart and centred on 0.
pub(crate) fn moments_from_quantiles(quantiles: &[f64], step: f64) -> (f64, f64) {
    let middle = quantiles.len() / 2;
    let weight = |knot: usize| (-0.5 * (knot.abs_diff(middle) as f64 * step).powi(2)).exp();
    let sum = |power| {
        quantiles
            .iter()
            .enumerate()
            .map(|(knot, x)| weight(knot) * (x - quantiles[middle]).powi(power))
            .sum::<f64>()
    };
    let shift = sum(1) / sum(0);
    (
        quantiles[middle] + shift,
        (sum(2) / sum(0) - shift * shift).max(0.0).sqrt(),
    )
}

/// The confidence distribution, whose quantiles are those limits. A centre is ‖y‖.
#[derive(Debug)]
pub(crate) struct PriorFree {
    pub(crate) dof: f64,
    pub(crate) unit: f64,
}

impl PriorFree {
    fn seen(&self, centre: &[f64]) -> Option<f64> {
        Some(centre[0] / self.unit).filter(|&seen| seen < SHARP * self.dof.sqrt())
    }
}

impl Spread for PriorFree {
    fn moments(&self, centre: &[f64]) -> (f64, f64) {
        const STEP: f64 = 0.25;
        let Some(seen) = self.seen(centre) else {
            return (centre[0], self.unit);
        };
        let limit = |knot: usize| {
            confidence_limit(
                self.dof,
                seen,
                Tail::Lower,
                gaussian_q(4.0 - knot as f64 * STEP),
            )
        };
        let (mean, std_dev) = moments_from_quantiles(&std::array::from_fn::<_, 33, _>(limit), STEP);
        (mean * self.unit, std_dev * self.unit)
    }

    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64 {
        match (self.seen(centre).filter(|_| x >= 0.0), tail) {
            (Some(seen), Tail::Lower) => {
                marcum_q(self.dof / 2.0, x / self.unit, seen.max(f64::MIN_POSITIVE))
            }
            (Some(seen), Tail::Upper) => {
                marcum_p(self.dof / 2.0, x / self.unit, seen.max(f64::MIN_POSITIVE))
            }
            (None, _) => tail.of_point(centre[0], x),
        }
    }

    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64 {
        self.seen(centre).map_or(centre[0], |seen| {
            confidence_limit(self.dof, seen, tail, p) * self.unit
        })
    }
}
