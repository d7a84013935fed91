//! Other forms of the estimate and its risk, as independent checks of the default ones. The numbers
//! are those of Dytso, Cardone and Poor's equations.

use crate::error::{self, Error, Result};
use crate::law::chi::NoncentralChi;
use crate::rows::Field;
use crate::white::model::{Estimator, NormModel};
use rand::Rng;
use specfun::{ln_gamma, ln_marcum_density, pochhammer};

/// The Monte Carlo form (4) of the optimal estimate.
///
/// The form weights its draws by exp(−σ²V/2). As the dimension or the noise grows, its mean comes
/// to rest on draws too rare to be seen, and the sample variance then looks small while the
/// estimate is far off. The two diagnostics here are therefore exact and not sampled.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct MonteCarloEstimate {
    /// The sample mean.
    pub estimate: f64,
    /// The true standard deviation of `estimate`; infinite where it overflows.
    pub std_error: f64,
    /// The number of unweighted draws that these are worth.
    pub effective_draws: f64,
}

impl MonteCarloEstimate {
    /// Whether the draws are worth fewer than 100, so that the error is far from normal.
    pub fn is_degenerate(&self) -> bool {
        self.effective_draws < 100.0
    }
}

impl<F: Field> NormModel<F> {
    /// The first `terms` terms of the series (5), which rises to the optimal estimate.
    ///
    /// The terms peak near t = ‖y‖²/(2σ²(1 + σ²)), so full precision takes about t + 9√t + 12 of
    /// them. Negligible ones cost nothing. Without noise there is no series, and the result is ‖y‖.
    ///
    /// # Errors
    /// As [`estimate_from_norm`](Self::estimate_from_norm), or `terms` is not in 1..=4·10⁹.
    pub fn estimate_by_series(&self, y_norm: f64, terms: usize) -> Result<f64> {
        error::count("terms", terms, 1, 4_000_000_000)?;
        let centre = self.centre_from_norm(Estimator::Mmse, y_norm)?;
        let (b, scale) = (self.spread.b, self.spread.coordinate_std());
        let lambda = centre / scale;
        let t = lambda * lambda / 2.0;
        if scale == 0.0 || t == f64::INFINITY {
            return Ok(if scale == 0.0 { centre } else { 0.0 });
        }
        // Sum outwards from the largest term. Its Poisson weight is a chi density over λ.
        let peak = (t as usize).min(terms - 1);
        let weight = match peak {
            0 => (-t).exp(),
            _ => ln_marcum_density(peak as f64 + 1.0, 0.0, lambda).exp() / lambda,
        };
        let next_over_this =
            |k: usize| t * (b + k as f64 + 0.5) / ((b + k as f64) * (k as f64 + 1.0));
        let side = |ratios: &mut dyn Iterator<Item = f64>| -> f64 {
            let relative_terms = ratios.scan(1.0, |term, ratio| {
                *term *= ratio;
                Some(*term)
            });
            relative_terms.take_while(|&term| term > 1e-19).sum()
        };
        let above = side(&mut (peak..terms - 1).map(next_over_this));
        let below = side(&mut (0..peak).rev().map(|k| 1.0 / next_over_this(k)));
        Ok(scale * 2f64.sqrt() * weight * pochhammer(b + peak as f64, 0.5) * (1.0 + above + below))
    }

    /// The Monte Carlo form (4), from `draws` noncentral chi-squared draws.
    ///
    /// ```
    /// use rand::SeedableRng;
    ///
    /// let mut rng = rand::rngs::StdRng::seed_from_u64(1);
    /// let small = norm_est::NormModel::new(3, 0.5)?.estimate_by_monte_carlo(2.0, 10_000, &mut rng)?;
    /// let large = norm_est::NormModel::new(300, 1.0)?.estimate_by_monte_carlo(24.0, 10_000, &mut rng)?;
    /// assert!(!small.is_degenerate() && large.is_degenerate());
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`estimate_from_norm`](Self::estimate_from_norm), or `draws` is not in 1..=4·10⁹.
    pub fn estimate_by_monte_carlo(
        &self,
        y_norm: f64,
        draws: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<MonteCarloEstimate> {
        let count = error::count("draws", draws, 1, 4_000_000_000)? as f64;
        let centre = self.centre_from_norm(Estimator::Mmse, y_norm)?;
        let exact = self.finish(Estimator::Mmse, centre, None)?;
        if self.spread.law(centre).is_none() {
            return Ok(MonteCarloEstimate {
                estimate: exact,
                std_error: 0.0,
                effective_draws: count,
            });
        }
        let (b, part_std) = (self.spread.b, self.noise_std() / (F::PARTS as f64).sqrt());
        let beta = (self.noise_std() / self.signal_std()).powi(2);
        let beta = error::in_range("(noise_std/signal_std)²", None, beta)?;
        let law = NoncentralChi::new(2.0 * b, y_norm / part_std)?;
        // By (13), E exp(−βV/2) = (1 + β)^−b exp(−tilt/2), which is f_Y(y) up to a constant.
        let tilt = law.lambda().powi(2) * (beta / (1.0 + beta));
        let ln_normaliser = error::in_range("ln f_Y(y)", None, b * beta.ln_1p() + tilt / 2.0)?;
        let weighted = |root: f64| root * (ln_normaliser - beta * root * root / 2.0).exp();
        let sum: f64 = (0..draws).map(|_| weighted(rng.sample(law))).sum();

        // The same formula at 2β gives the second moments of the weight and of the weighted root.
        let e = 1.0 / (2.0 + 1.0 / beta);
        let ln_weight_moment = b * (beta * e).ln_1p() + tilt * e;
        let centre_share = (centre / self.spread.root_mean_square(centre)).powi(2);
        let ln_moment_over_exact_squared =
            ln_weight_moment + (-e).ln_1p() + (-centre_share * e).ln_1p()
                - 2.0 * (-self.spread.deficit(centre)).ln_1p();
        Ok(MonteCarloEstimate {
            estimate: part_std * (sum / count),
            std_error: exact * (ln_moment_over_exact_squared.exp_m1().max(0.0) / count).sqrt(),
            effective_draws: count * (-ln_weight_moment).exp(),
        })
    }

    /// Theorem 2's double sum with `terms` terms in each index, which falls to the MMSE.
    ///
    /// It needs about n/σ² terms and cancels at low noise; [`mse`](Self::mse) has neither fault.
    ///
    /// # Errors
    /// `terms` is not in 1..=10 000, or the prior mean is not zero.
    pub fn mmse_by_double_sum(&self, terms: usize) -> Result<f64> {
        error::count("terms", terms, 1, 10_000)?;
        if self.signal_mean().is_some() {
            return Err(Error::NeedsVector);
        }
        let (b, scale) = (self.spread.b, self.spread.coordinate_std());
        if scale == 0.0 {
            return Ok(0.0);
        }
        // With r = 1/(σ² + 2), the printed σⁿ/(σ² + 2)^(k + m + b) is (1 − 2r)^b r^(k + m).
        let ln_beta = 2.0 * (self.noise_std().ln() - self.signal_std().ln());
        let ln_r = -(ln_beta.exp() + 2.0).min(f64::MAX).ln();
        let ln_front = -b * (2.0 * (-ln_beta).exp()).ln_1p();
        let ln_a: Vec<f64> = (0..terms)
            .map(|k| pochhammer(b + k as f64, 0.5).ln() - ln_gamma(k as f64 + 1.0))
            .collect();
        let rise = |ln_moment: &f64, j: usize| ln_moment + (b + j as f64).ln() + ln_r;
        let mut ln_moments = vec![ln_front];
        (0..2 * terms).for_each(|j| ln_moments.push(rise(&ln_moments[j], j)));
        let row = |k: usize| {
            (0..terms)
                .map(|m| (ln_a[k] + ln_a[m] + ln_moments[k + m]).exp())
                .sum::<f64>()
        };
        let sum: f64 = (0..terms).map(row).sum();
        let tau = self.signal_std();
        Ok((self.dim() as f64 - 2.0 * (scale / tau).powi(2) * sum) * tau * tau)
    }
}
