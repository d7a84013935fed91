//! Exact mean squared errors, their limits and their inverse.

use crate::error::{Error, Result};
use crate::law::isotropic::Isotropic;
use crate::rows::{Field, hypot};
use crate::white::model::{Estimator, NormModel};
use specfun::increasing_root;

/// The limits of the MMSE.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct MmseLimits {
    /// As σ → 0. It is 0.
    pub vanishing_noise: f64,
    /// As σ → ∞: the prior variance of ‖X‖.
    pub overwhelming_noise: f64,
    /// Of MMSE/n as n → ∞. It is 0, because the MMSE itself has the limit below.
    pub per_dimension: f64,
    /// As n → ∞ with ‖μ‖²/n held. For μ = 0 and τ = 1 it is (1 − 1/(1 + σ²)²)/2.
    pub large_dimension: f64,
}

impl<F: Field> NormModel<F> {
    /// The exact mean squared error of `estimator` under this model.
    ///
    /// ```
    /// use norm_est::{Estimator, NormModel};
    ///
    /// let mmse = NormModel::new(3, 1.0)?.mse(Estimator::Mmse);
    /// assert!((mmse - 0.346013313734624).abs() < 1e-14);
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    pub fn mse(&self, estimator: Estimator) -> f64 {
        // Each risk is the mean, over a random centre, of a variance plus a squared bias, so
        // nothing cancels. The MLE's centre is ‖X‖, about which ‖Y‖ spreads; for the others it is
        // ‖E[X | Y]‖, about which ‖X‖ spreads.
        let (b, root_dim) = (self.spread.b, (self.dim() as f64).sqrt());
        let (tau, sigma) = (self.signal_std(), self.noise_std());
        let (centre_std, spread_std) = match estimator {
            Estimator::Mle => (tau, sigma),
            _ => (
                tau * (tau / hypot(tau, sigma)),
                self.spread.floor / root_dim,
            ),
        };
        if spread_std == 0.0 {
            return 0.0;
        }
        // Lengths below are in units of the spread's floor.
        let unit = Isotropic::new(b, 1.0);
        let conditional_error = |centre: f64| {
            let centre = centre.min(1e30);
            let (rms, d) = (unit.root_mean_square(centre), unit.deficit(centre));
            let bias = match estimator {
                Estimator::Mle | Estimator::NormOfMean => 1.0 / (rms + centre) - d * rms,
                Estimator::RootMeanSquare => d * rms,
                Estimator::Mmse => 0.0,
            };
            rms * rms * d * (2.0 - d) + bias * bias
        };
        let (centres, mean) = (Isotropic::new(b, centre_std), self.mean_norm() / root_dim);
        let risk = match centres.law(mean) {
            Some(law) => {
                let scale = centres.coordinate_std() / spread_std;
                law.expectation(|r| conditional_error(r * scale))
            }
            None => conditional_error(mean / spread_std),
        };
        risk * self.dim() as f64 * spread_std * spread_std
    }

    /// Where the MMSE goes as the noise or the dimension does.
    pub fn mmse_limits(&self) -> MmseLimits {
        let (tau, root_dim) = (self.signal_std(), (self.dim() as f64).sqrt());
        let mean = self.mean_norm() / root_dim;
        let prior_std = Isotropic::new(self.spread.b, tau).std_dev(mean) * root_dim;
        // The posterior variance tends to s²(1 − share/2), where share is the spread's part of
        // E‖X‖².
        let share = (self.spread.floor / root_dim / hypot(tau, mean))
            .powi(2)
            .min(1.0);
        MmseLimits {
            vanishing_noise: 0.0,
            overwhelming_noise: prior_std * prior_std,
            per_dimension: 0.0,
            large_dimension: self.spread.coordinate_std().powi(2) * (1.0 - share / 2.0),
        }
    }

    /// The noise level at which this signal's MMSE is `target_mmse`. The model's own is ignored.
    ///
    /// ```
    /// use norm_est::{Estimator, NormModel};
    ///
    /// let signal = NormModel::new(100, 0.0)?;
    /// let released = signal.with_noise_std(signal.noise_std_for_mmse(0.25)?)?;
    /// assert!((released.mse(Estimator::Mmse) - 0.25).abs() < 1e-12);
    /// assert!(signal.noise_std_for_mmse(0.6).is_err());
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    ///
    /// # Errors
    /// The target is negative, NaN, or not below the prior variance of the norm, which no noise
    /// exceeds. The error states that limit.
    pub fn noise_std_for_mmse(&self, target_mmse: f64) -> Result<f64> {
        let limit = self.mmse_limits().overwhelming_noise;
        let unreachable = Error::Unreachable {
            target: target_mmse,
            limit,
        };
        if target_mmse == 0.0 {
            return Ok(0.0);
        }
        if !(0.0..limit).contains(&target_mmse) {
            return Err(unreachable);
        }
        // The log odds of mmse/limit are close to linear in ln σ at both ends.
        let log_odds = |mmse: f64| mmse.ln() - (limit - mmse).max(0.0).ln();
        let gap = |noise_std: f64| {
            let mmse = self
                .with_noise_std(noise_std)
                .map_or(limit, |model| model.mse(Estimator::Mmse));
            log_odds(mmse) - log_odds(target_mmse)
        };
        let with_slope = |noise_std: f64| {
            let value = gap(noise_std);
            (value, (gap(noise_std * (1.0 + 1e-6)) - value) * 1e6)
        };
        // A target within rounding of the limit has no root.
        increasing_root(with_slope, self.signal_std(), f64::INFINITY, 1e-8)
            .filter(|noise_std| noise_std.is_finite())
            .ok_or(unreachable)
    }
}
