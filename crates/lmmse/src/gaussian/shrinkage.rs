//! Shrinking a sample covariance towards a multiple of the identity (Ledoit and Wolf, 2004).

use super::moments::Moments;
use crate::covariance::Origin;
use crate::linalg::semidefinite::Hermitian;
use crate::{Covariance, Error, Result, Scalar};

/// The best weight on the target. Of `count` deviations d with covariance S, `fourth` is the mean of
/// ‖d‖⁴, `squares` is ‖S‖², and `distance` the squared distance from S to the target.
pub fn intensity(count: f64, fourth: f64, squares: f64, distance: f64) -> f64 {
    let sampling_error = (fourth - squares).max(0.0) / count;
    if distance > 0.0 {
        (sampling_error / distance).min(1.0)
    } else {
        0.0
    }
}

/// A covariance estimate from [`Moments::ledoit_wolf`].
#[derive(Clone, Debug, PartialEq)]
pub struct Shrunk<T: Scalar = f64> {
    /// `(1 − intensity) S + intensity (tr S / dim) I`, for the sample covariance `S` with divisor n.
    pub covariance: Covariance<T>,
    /// The weight on the multiple of the identity, from 0 to 1.
    pub intensity: f64,
}

impl<T: Scalar> Moments<T> {
    /// The sample covariance shrunk towards a multiple of the identity, by the amount that Ledoit
    /// and Wolf (2004) estimate to be best. The target suits coordinates that share one unit.
    ///
    /// # Errors
    /// If there are fewer than two samples, or their fourth powers leave the range of `f64`.
    pub fn ledoit_wolf(&self) -> Result<Shrunk<T>> {
        let (count, dim) = (self.count_at_least(2)?, self.dim() as f64);
        let mut sample = self.scatter_over(count);
        let (level, fourth) = (sample.trace().real() / dim, self.sums.fourth / count);
        if level > 0.0 && !(fourth.is_finite() && fourth > f64::MIN_POSITIVE / f64::EPSILON) {
            return Err(Error::Overflow {
                what: "the fourth moment",
            });
        }
        let (variances, squares) = (sample.diagonal(), sample.norm_squared());
        sample.set_diagonal(&variances.add_scalar(T::from_real(-level)));
        let intensity = intensity(count, fourth, squares, sample.norm_squared());
        sample.set_diagonal(&variances);
        sample.scale_mut(1.0 - intensity);
        sample.set_diagonal(
            &sample
                .diagonal()
                .add_scalar(T::from_real(intensity * level)),
        );
        let covariance = Covariance::from_hermitian(Hermitian::trusted(sample), Origin::Validated)?;
        Ok(Shrunk {
            covariance,
            intensity,
        })
    }
}
