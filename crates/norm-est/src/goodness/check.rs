//! The test, and its form for the white model.

use crate::error::{self, Result};
use crate::law::chi::Tail;
use crate::law::isotropic::Isotropic;
use crate::law::posterior::Spread;
use crate::rows::{Entry, Field, distances, hypot, parts, rescaled_norm};
use crate::white::model::NormModel;
use ndarray::ArrayView2;

/// The standard errors of a fit that the test excuses, which keeps it below its stated rate.
const FIT_ERRORS: f64 = 4.0;

/// How well observations agree with a model.
///
/// Two lengths are tested against their exact laws: each row's distance from the prior mean, and
/// its norm. With many rows a harmless departure is significant too, so read
/// [`outside_95`](Self::outside_95) for its size.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct FitCheck {
    /// An upper bound on the chance that data from the model fits this badly. It answers both to
    /// a wrong shape and to a single wild row.
    pub p_value: f64,
    /// The root mean square distance from the prior mean, over what the model predicts.
    pub scale_ratio: f64,
    /// The share of rows outside the model's central 95% range, for the worse of the two lengths.
    pub outside_95: f64,
}

impl FitCheck {
    /// Whether the model stands at the 0.1% level.
    pub fn fits(&self) -> bool {
        self.p_value >= 1e-3
    }

    /// Tests `distances` against `law` about the origin, and `norms`, given as their lower tails.
    /// The mean square distance may be off by the factor `slack` either way.
    pub(crate) fn new(law: &Isotropic, distances: &[f64], norms: Vec<f64>, slack: f64) -> Self {
        let rows = distances.len() as f64;
        let rms = rescaled_norm(distances.iter().map(|x| x / rows.sqrt()));
        let scale_ratio = if rms == law.floor {
            1.0
        } else {
            rms / law.floor
        };
        let excused = scale_ratio.clamp(slack.sqrt().recip(), slack.sqrt());
        let lower_tails = distances
            .iter()
            .map(|&x| position(law, &[0.0], x / excused))
            .collect();
        let [first, second] = [lower_tails, norms].map(test_uniform);
        Self {
            p_value: (2.0 * first.0.min(second.0)).min(1.0),
            scale_ratio,
            outside_95: first.1.max(second.1),
        }
    }
}

/// P(R ≤ x), or NaN where the law is a single point and x agrees with it to rounding.
fn position(law: &dyn Spread, centre: &[f64], x: f64) -> f64 {
    let p = law.probability(centre, Tail::Lower, x);
    if p == 0.0 || p == 1.0 {
        let (mean, std_dev) = law.moments(centre);
        if std_dev <= 1e-13 * mean && (x - mean).abs() <= 1e-12 * mean {
            return f64::NAN;
        }
    }
    p
}

/// The factor by which a fit to `rows` rows of `dof` real numbers may miss the mean square distance.
/// The fitted rows are nearer their own mean than new ones are, and the rest is sampling error.
pub(crate) fn slack(rows: Option<usize>, dof: f64) -> f64 {
    rows.map(|rows| rows as f64).map_or(1.0, |rows| {
        (rows + 1.0) / (rows - 1.0) * (1.0 + FIT_ERRORS * (2.0 / (dof * rows)).sqrt())
    })
}

/// The lower tails of `norms`, after taking out as much of their offset as a fit could have caused.
pub(crate) fn positions(
    law: &dyn Spread,
    centre: &[f64],
    norms: &[f64],
    fitted_rows: Option<usize>,
) -> Vec<f64> {
    let offset = fitted_rows.map_or(0.0, |rows| {
        let (mean, std_dev) = law.moments(centre);
        let most = FIT_ERRORS * std_dev / (rows as f64).sqrt();
        norms
            .iter()
            .map(|norm| (norm - mean) / norms.len() as f64)
            .sum::<f64>()
            .clamp(-most, most)
    });
    // A share and not a difference, so that no norm becomes negative.
    let scale = 1.0 + offset / law.moments(centre).0.max(f64::MIN_POSITIVE);
    norms
        .iter()
        .map(|norm| position(law, centre, norm / scale.max(0.5)))
        .collect()
}

pub(crate) fn distances_from<T: Entry>(ys: ArrayView2<T>, point: &[f64]) -> Result<Vec<f64>> {
    let mut lengths = error::zeros(ys.nrows())?;
    distances(ys, point, 0, &mut lengths).map(|()| lengths)
}

/// A bound on the p-value of a uniform sample, and its share outside [0.025, 0.975].
fn test_uniform(mut sample: Vec<f64>) -> (f64, f64) {
    sample.retain(|u| !u.is_nan());
    sample.sort_unstable_by(f64::total_cmp);
    let (Some(least), Some(most)) = (sample.first(), sample.last()) else {
        return (1.0, 0.0);
    };
    let n = sample.len() as f64;
    let gap = |(i, u): (usize, &f64)| (u - (i as f64 + 0.5) / n).abs() + 0.5 / n;
    let distance = sample.iter().enumerate().map(gap).fold(0.0, f64::max);
    // The Dvoretzky–Kiefer–Wolfowitz inequality, and a union bound on the most extreme row.
    let shape = 2.0 * (-2.0 * n * distance * distance).exp();
    let outlier = 2.0 * n * least.min(1.0 - most);
    let outside = sample
        .iter()
        .filter(|u| !(0.025..=0.975).contains(*u))
        .count();
    (2.0 * shape.min(outlier), outside as f64 / n)
}

impl<F: Field> NormModel<F> {
    /// Tests whether the rows of `ys` could have come from this model.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows), or there are no rows.
    pub fn check_fit<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<FitCheck> {
        error::length("each row", ys.ncols(), self.dim())?;
        error::count("the number of rows to check", ys.nrows(), 1, usize::MAX)?;
        let floor = hypot(self.signal_std(), self.noise_std()) * (self.dim() as f64).sqrt();
        let law = Isotropic::new(self.spread.b, error::in_range("the norm", None, floor)?);
        let from_mean = distances_from(ys, self.signal_mean().map_or(&[], parts))?;
        let norms = match self.signal_mean() {
            Some(_) => positions(
                &law,
                &[self.mean_norm()],
                &distances_from(ys, &[])?,
                self.fitted_rows,
            ),
            None => Vec::new(),
        };
        Ok(FitCheck::new(
            &law,
            &from_mean,
            norms,
            slack(self.fitted_rows, 2.0 * law.b),
        ))
    }
}
