//! The truncated normal law, which is the posterior under a uniform prior.
//!
//! The closed forms in Φ and φ cancel in far tails and narrow windows. The moments about the mode
//! are integrals of a positive entire function over a bounded range instead, which one fixed
//! Gauss-Legendre rule gives to rounding.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;

use super::posterior::{Posterior, check_interval, check_observation};
use crate::{Result, check};

static RULE: LazyLock<GaussLegendre> =
    LazyLock::new(|| GaussLegendre::new(NonZeroUsize::new(30).expect("not zero")));

/// The density is dropped once it has fallen by this many factors of e.
const REACH: f64 = 45.0;

/// The normal law restricted to `[low, high]`.
///
/// Its mean and variance are accurate to about 1e-14 in far tails, in narrow windows and with
/// infinite ends.
///
/// ```
/// let tail = lmmse::TruncatedNormal::new(0.0, 1.0, 100.0, f64::INFINITY)?;
/// assert!((tail.mean() - 100.009_998_000_999_26).abs() < 1e-13);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TruncatedNormal {
    /// The arguments of [`Self::new`].
    pub(crate) parameters: [f64; 4],
    moments: Posterior,
}

impl TruncatedNormal {
    /// N(`mean`, `std_dev`²) given that it lies between `low` and `high`, which may be infinite.
    ///
    /// # Errors
    /// Unless `mean` is finite, `std_dev` is positive and finite, and `low < high`; or if the
    /// variance overflows.
    pub fn new(mean: f64, std_dev: f64, low: f64, high: f64) -> Result<Self> {
        check::number("mean", mean)?;
        check::positive("std_dev", std_dev)?;
        check_interval(low, high)?;
        let (middle, radius) = (low.midpoint(high), high.midpoint(-low));
        let half_width = radius / std_dev;
        let tilt = half_width * gap(middle, mean, std_dev);
        let moments = if tilt.abs() + half_width * half_width <= 2.0 {
            let (shift, variance) = nearly_flat(tilt, half_width);
            Posterior {
                mean: middle + radius * shift,
                variance: radius * (radius * variance),
            }
        } else if mean <= low || mean >= high {
            let (end, inward) = if mean <= low {
                (low, 1.0)
            } else {
                (high, -1.0)
            };
            let side = Side::new(gap(end, mean, std_dev).abs(), gap(high, low, std_dev));
            let (length, shift) = (std_dev * side.length, side.first / side.mass);
            let variance = length * (length * (side.second / side.mass - shift * shift));
            Posterior {
                mean: end + inward * length * shift,
                variance,
            }
        } else {
            let (below, above) = (gap(mean, low, std_dev), gap(high, mean, std_dev));
            let (shift, variance) = around_mode(below, above, -tilt);
            Posterior {
                mean: mean + std_dev * shift,
                variance: std_dev * (std_dev * variance),
            }
        };
        check::no_overflow("a moment", &[moments.mean, moments.variance])?;
        Ok(Self {
            parameters: [mean, std_dev, low, high],
            moments,
        })
    }

    /// The mean after truncation.
    pub fn mean(&self) -> f64 {
        self.moments.mean
    }

    /// The variance after truncation.
    pub fn variance(&self) -> f64 {
        self.moments.variance
    }
}

/// `(a − b) / unit`, even if the difference alone overflows.
fn gap(a: f64, b: f64, unit: f64) -> f64 {
    if (a - b).is_finite() {
        (a - b) / unit
    } else {
        2.0 * (a.midpoint(-b) / unit)
    }
}

/// The mean and variance of the density exp(−tilt·u − (half_width·u)²/2) on [−1, 1]. Pairing u with
/// −u keeps a tiny mean accurate.
fn nearly_flat(tilt: f64, half_width: f64) -> (f64, f64) {
    let (mut mass, mut first, mut second) = (0.0, 0.0, 0.0);
    for &(u, weight) in RULE.iter().filter(|(u, _)| *u > 0.0) {
        let weight = weight * (-0.5 * (half_width * u).powi(2)).exp();
        let odd = (tilt * u).sinh();
        let even = (1.0 + odd * odd).sqrt();
        mass += weight * even;
        first -= weight * odd * u;
        second += weight * even * u * u;
    }
    (first / mass, second / mass - (first / mass).powi(2))
}

/// The mean and variance of the standard normal on [−below, above]. `lean` is
/// (below² − above²)/4, computed without cancellation.
fn around_mode(below: f64, above: f64, lean: f64) -> (f64, f64) {
    let sides = [Side::new(0.0, below), Side::new(0.0, above)];
    let mass: f64 = sides.iter().map(|side| side.length * side.mass).sum();
    let second: f64 = sides
        .iter()
        .map(|side| side.length.powi(3) * side.second)
        .sum();
    // The first moment is exp(−below²/2) − exp(−above²/2).
    let nearer = (-0.5 * below.min(above).powi(2)).exp();
    let lean = if lean.is_nan() { below - above } else { lean };
    let first = if nearer == 0.0 {
        0.0
    } else {
        nearer * (-2.0 * lean.abs()).exp_m1() * lean.signum()
    };
    (first / mass, second / mass - (first / mass).powi(2))
}

/// The integrals of uᵏ exp(−distance·t − t²/2) over u from 0 to 1, where t = length·u.
struct Side {
    length: f64,
    mass: f64,
    first: f64,
    second: f64,
}

impl Side {
    /// The side that starts `distance` standard deviations from the mean and is `width` long.
    fn new(distance: f64, width: f64) -> Self {
        let reach = REACH / distance.midpoint(distance.hypot((2.0 * REACH).sqrt()));
        let (length, slope) = if width < reach {
            (width, distance * width)
        } else {
            (reach, REACH - 0.5 * reach * reach)
        };
        let mut side = Self {
            length,
            mass: 0.0,
            first: 0.0,
            second: 0.0,
        };
        for &(node, weight) in RULE.iter() {
            let u = 0.5 + 0.5 * node;
            let term = 0.5 * weight * (-u * (slope + 0.5 * length * length * u)).exp();
            side.mass += term;
            side.first += term * u;
            side.second += term * u * u;
        }
        side
    }
}

/// A prior that is flat between two bounds.
///
/// ```
/// // However large the observation, the estimate stays within the bounds.
/// let estimate = lmmse::UniformPrior::new(-1.0, 1.0)?.posterior(1e6, 1.0)?.mean;
/// assert!(0.999_998 < estimate && estimate < 1.0);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UniformPrior {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl UniformPrior {
    /// The flat prior on `[low, high]`. An end may be infinite, as for "θ is positive".
    ///
    /// # Errors
    /// Unless `low < high`.
    pub fn new(low: f64, high: f64) -> Result<Self> {
        check_interval(low, high).map(|()| Self { low, high })
    }

    /// The posterior mean and variance of θ given `x = θ + w`: those of a [`TruncatedNormal`].
    ///
    /// # Errors
    /// If `x` is not finite, or `noise_variance` is not positive and finite.
    pub fn posterior(&self, x: f64, noise_variance: f64) -> Result<Posterior> {
        check_observation(x, noise_variance)?;
        Ok(TruncatedNormal::new(x, noise_variance.sqrt(), self.low, self.high)?.moments)
    }
}
