//! Several noisy looks at one vector.

use super::entry::Entry;
use super::parts::{all_rows_finite, reals};
use crate::error::{self, Result};
use ndarray::{Array1, ArrayView2};

/// Combines independent sensors into one, losing nothing about the signal.
///
/// The precision-weighted mean of the looks is a sufficient statistic. Give it to any model whose
/// noise level is [`noise_std`](Self::noise_std).
///
/// ```
/// use norm_est::{Estimator, NormModel, SensorFusion, ndarray::array};
///
/// let sensors = SensorFusion::new(&[3.0, 4.0])?;
/// let fused = sensors.combine(array![[1.0, 7.0], [2.0, 5.0]].view())?;
/// let model = NormModel::new(2, sensors.noise_std())?.with_signal_std(5.0)?;
/// let strength = model.estimate(Estimator::Mmse, &fused)?;
/// assert!((sensors.noise_std() - 2.4).abs() < 1e-15 && strength > 5.0);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct SensorFusion {
    weights: Vec<f64>,
    noise_std: f64,
}

impl SensorFusion {
    /// One noise level per sensor. Sensors without noise share all the weight.
    ///
    /// # Errors
    /// There is no sensor, or a noise level is negative or not finite.
    pub fn new(noise_stds: &[f64]) -> Result<Self> {
        error::count("the number of sensors", noise_stds.len(), 1, usize::MAX)?;
        let mut best = f64::INFINITY;
        for &noise_std in noise_stds {
            best = best.min(error::non_negative("a sensor's noise_std", noise_std)?);
        }
        let precision = |&std: &f64| {
            if std == best {
                1.0
            } else {
                (best / std).powi(2)
            }
        };
        let total: f64 = noise_stds.iter().map(precision).sum();
        let weights = noise_stds
            .iter()
            .map(|std| precision(std) / total)
            .collect();
        Ok(Self {
            weights,
            noise_std: best / total.sqrt(),
        })
    }

    /// The noise level of the combined look.
    pub fn noise_std(&self) -> f64 {
        self.noise_std
    }

    /// Each sensor's weight. They sum to 1.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The combined look, from one row per sensor.
    ///
    /// # Errors
    /// There is not one row per sensor, or an entry is not finite.
    pub fn combine<T: Entry>(&self, looks: ArrayView2<T>) -> Result<Vec<T::Field>> {
        error::length("the list of looks", looks.nrows(), self.weights.len())?;
        let mut fused = Array1::from(error::zeros::<T::Field>(looks.ncols())?);
        for (look, &weight) in looks.outer_iter().zip(&self.weights) {
            fused.zip_mut_with(&look, |sum, entry| *sum = *sum + entry.widen() * weight);
        }
        if reals(fused.view()).any(|part| !part.is_finite()) {
            all_rows_finite("looks", looks)?;
        }
        Ok(fused.into_raw_vec_and_offset().0)
    }
}
