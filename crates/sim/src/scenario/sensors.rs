//! Sensors that estimate a signal's norm alone, by gossip, or at a fusion centre.

use super::{Contender, Scenario, check_size};
use crate::error::require;
use crate::{Result, Trial, TrialRng};
use ndarray::{Array1, Array2, Axis, aview1};
use ndarray_rand::{RandomExt, rand_distr::StandardNormal};
use norm_est::{Estimator, NormModel, SensorFusion};

/// Sensors on a ring, each with its own noisy look at X ~ N(0, I). The truth is ‖X‖.
///
/// `alone` uses the first sensor's look and `centre` uses all of them. For `gossip`, each sensor
/// holds its precision and its look times that precision. In a round, each pair of neighbours in
/// turn replaces what they hold by its average, and the first sensor estimates from the ratio that
/// it ends with. All three use the optimal estimator for the noise that their look has.
#[derive(Debug, Clone)]
pub struct SensorNetwork {
    noise_stds: Array1<f64>,
    /// Each estimator's weights on the looks, and the model of their weighted sum.
    estimators: [(Array1<f64>, NormModel); 3],
}

/// One draw of [`SensorNetwork`].
#[derive(Debug, Clone, PartialEq)]
pub struct SensorDraw {
    /// The signal, whose norm is the truth.
    pub x: Array1<f64>,
    /// One row for each sensor.
    pub looks: Array2<f64>,
}

impl SensorNetwork {
    /// One sensor for each of `noise_stds`, and `rounds` rounds of gossip.
    ///
    /// # Errors
    /// Sensors times `dim`, or times `rounds`, exceeds 10⁸; there is no sensor or `dim` is 0; or a
    /// noise level is negative or not finite.
    pub fn new(dim: usize, noise_stds: &[f64], rounds: usize) -> Result<Self> {
        let (fusion, count) = (SensorFusion::new(noise_stds)?, noise_stds.len());
        check_size("sensors × dim", count.saturating_mul(dim))?;
        check_size("sensors × rounds", count.saturating_mul(rounds.max(1)))?;
        let alone = Array1::from_shape_fn(count, |k| f64::from(k == 0));

        // Gossip is linear, and each exchange is symmetric. Running the exchanges backwards on the
        // first sensor's indicator therefore gives the share of each start value that it ends with.
        let mut shares = alone.clone();
        for k in (0..rounds).flat_map(|_| (0..count).rev()) {
            let average = (shares[k] + shares[(k + 1) % count]) / 2.0;
            (shares[k], shares[(k + 1) % count]) = (average, average);
        }
        let centre = aview1(fusion.weights()).to_owned();
        let heard = shares * &centre;
        require(
            heard.sum() > 0.0,
            "rounds",
            rounds as f64,
            "enough to reach the sensors without noise",
        )?;
        let noise_stds = aview1(noise_stds).to_owned();
        let with_model = |weights: Array1<f64>| {
            let noise_std = (&weights * &noise_stds).fold(0.0, |norm: f64, &std| norm.hypot(std));
            NormModel::new(dim, noise_std).map(|model| (weights, model))
        };
        let estimators = [
            with_model(alone)?,
            with_model(&heard / heard.sum())?,
            with_model(centre)?,
        ];
        Ok(Self {
            noise_stds,
            estimators,
        })
    }
}

impl Scenario for SensorNetwork {
    type Draw = SensorDraw;

    fn contenders(&self) -> Vec<Contender> {
        let named = ["alone", "gossip", "centre"].iter().zip(&self.estimators);
        named
            .map(|(name, (weights, model))| {
                Contender::new(name, Some(model.mse(Estimator::Mmse)))
                    .with_parameters([model.dim() as f64])
                    .with_parameters(weights.iter().chain(&self.noise_stds).copied())
            })
            .collect()
    }

    fn draw(&self, rng: &mut TrialRng) -> SensorDraw {
        let x = Array1::random_using(self.estimators[0].1.dim(), StandardNormal, rng);
        let noise =
            Array2::<f64>::random_using((self.noise_stds.len(), x.len()), StandardNormal, rng);
        SensorDraw {
            looks: noise * self.noise_stds.view().insert_axis(Axis(1)) + &x,
            x,
        }
    }

    fn trial(&self, SensorDraw { x, looks }: &SensorDraw) -> Result<Trial> {
        self.estimators
            .iter()
            .try_fold(Trial::new([x.dot(x).sqrt()]), |trial, (weights, model)| {
                require(
                    looks.nrows() == weights.len(),
                    "the number of looks",
                    looks.nrows() as f64,
                    "one for each sensor",
                )?;
                Ok(
                    trial
                        .estimate([model.estimate(Estimator::Mmse, &weights.dot(looks).to_vec())?]),
                )
            })
    }
}
