//! Choosing the strongest user from noisy channel estimates.

use super::{Contender, Scenario, check_size};
use crate::{Result, Trial, TrialRng};
use ndarray::{Array1, Array2, Axis};
use ndarray_rand::{RandomExt, rand_distr::StandardNormal};
use norm_est::{Complex, Estimator, NormModel};

/// Users with Rayleigh channels of unit power per antenna, each seen through its own noise.
///
/// The truth is the power ‖h‖² of the strongest channel, and an "estimate" is the true power of
/// the user that a rule chooses, so minus the bias is the power that the rule loses. The rule
/// `largest pilot` takes the largest ‖y‖. The rule `posterior` takes the largest E[‖h‖² | y], which
/// is the best on average. They differ only where the noise levels do.
#[derive(Debug, Clone)]
pub struct UserSelection {
    models: Vec<NormModel<Complex<f64>>>,
}

/// One draw of [`UserSelection`].
#[derive(Debug, Clone, PartialEq)]
pub struct UserDraw {
    /// Each user's true power ‖h‖².
    pub powers: Array1<f64>,
    /// The noisy channels, with one row for each user.
    pub pilots: Array2<Complex<f64>>,
}

impl UserSelection {
    /// One user for each of `noise_stds`.
    ///
    /// # Errors
    /// Users times antennas is not in 1..=10⁸, or a noise level is negative or not finite.
    pub fn new(antennas: usize, noise_stds: &[f64]) -> Result<Self> {
        check_size(
            "users × antennas",
            antennas.saturating_mul(noise_stds.len()),
        )?;
        let models: norm_est::Result<_> = noise_stds
            .iter()
            .map(|&std| NormModel::complex(antennas, std))
            .collect();
        Ok(Self { models: models? })
    }

    /// The exact bias of both rules, which is known for one antenna and equal noise levels.
    ///
    /// The largest of K exponentials has the mean H = 1 + ½ + … + 1/K, and the rules gain the share
    /// 1/(1 + σ²) of H − 1.
    pub fn exact_bias(&self) -> Option<f64> {
        let noise_std = self.models[0].noise_std();
        let is_known = self
            .models
            .iter()
            .all(|model| model.dim() == 1 && model.noise_std() == noise_std);
        let diversity: f64 = (2..=self.models.len()).map(|k| 1.0 / k as f64).sum();
        is_known.then(|| -diversity / (1.0 + noise_std.powi(-2)))
    }
}

impl Scenario for UserSelection {
    type Draw = UserDraw;

    fn contenders(&self) -> Vec<Contender> {
        let setting: Vec<_> = self
            .models
            .iter()
            .map(|model| (model.dim(), model.noise_std()))
            .collect();
        ["largest pilot", "posterior"]
            .map(|name| Contender::new(name, None).with_setting(&setting))
            .into()
    }

    fn draw(&self, rng: &mut TrialRng) -> UserDraw {
        let shape = (self.models.len(), self.models[0].dim());
        let mut circular = || {
            let parts = Array2::<f64>::random_using((shape.0, 2 * shape.1), StandardNormal, rng);
            Array2::from_shape_fn(shape, |(k, i)| {
                Complex::new(parts[[k, 2 * i]], parts[[k, 2 * i + 1]]) / 2f64.sqrt()
            })
        };
        let (channels, mut pilots) = (circular(), circular());
        pilots
            .outer_iter_mut()
            .zip(&self.models)
            .for_each(|(mut noise, model)| noise.map_inplace(|w| *w *= model.noise_std()));
        UserDraw {
            powers: channels.map(Complex::norm_sqr).sum_axis(Axis(1)),
            pilots: pilots + channels,
        }
    }

    fn trial(&self, draw: &UserDraw) -> Result<Trial> {
        let mut trial = Trial::new([draw.powers.fold(0.0, |most, power| power.max(most))]);
        for estimator in [Estimator::Mle, Estimator::RootMeanSquare] {
            let mut best = (f64::NEG_INFINITY, 0.0);
            for ((model, pilot), &power) in self
                .models
                .iter()
                .zip(draw.pilots.outer_iter())
                .zip(&draw.powers)
            {
                let score = model.estimate(estimator, &pilot.to_vec())?;
                best = if score > best.0 { (score, power) } else { best };
            }
            trial = trial.estimate([best.1]);
        }
        Ok(trial)
    }
}
