//! The posterior under a Gaussian prior that was itself fitted, and so is uncertain.

use super::chi::Tail;
use super::posterior::Spread;
use crate::rows::hypot;
use ndarray::ArrayView2;
use std::sync::Arc;

/// `known`, stretched in ‖X‖² about its mean until its variance includes that of the fit.
///
/// A fit matches the mean of ‖y‖² less the noise's power, and every row inherits the error in that.
#[derive(Debug)]
pub(crate) struct Fitted {
    pub(crate) known: Arc<dyn Spread>,
    /// The root of the standard error that the noise's own power gives ‖X‖².
    pub(crate) from_power: f64,
    /// The standard error that the noise along the signal gives ‖X‖.
    pub(crate) along_signal: f64,
}

impl Fitted {
    /// The mean, the root mean square, and the standard deviation without and with the fit's error.
    fn scales(&self, centre: &[f64]) -> [f64; 4] {
        let (mean, std_dev) = self.known.moments(centre);
        let rms = hypot(mean, std_dev);
        let from_power = 0.5 * self.from_power * (self.from_power / rms).min(2.0);
        [
            mean,
            rms,
            std_dev,
            hypot(std_dev, hypot(from_power, self.along_signal)),
        ]
    }

    /// `x` stretched, or with `power` −1 the reverse. NaN below 0.
    fn stretch(&self, centre: &[f64], x: f64, power: i32) -> f64 {
        match self.scales(centre) {
            [_, _, 0.0, _] => x,
            [_, rms, narrow, wide] => {
                rms * (1.0 + (wide / narrow).powi(power) * ((x / rms).powi(2) - 1.0)).sqrt()
            }
        }
    }
}

impl Spread for Fitted {
    fn moments(&self, centre: &[f64]) -> (f64, f64) {
        let [mean, _, _, std_dev] = self.scales(centre);
        (mean, std_dev)
    }

    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64 {
        let x = if x < 0.0 {
            x
        } else {
            self.stretch(centre, x, -1).max(0.0)
        };
        self.known.probability(centre, tail, x)
    }

    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64 {
        self.stretch(centre, self.known.quantile(centre, tail, p), 1)
            .max(0.0)
    }

    fn means(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        self.known.means(centres, out);
    }
}
