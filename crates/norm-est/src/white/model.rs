//! The white model and its four estimators, for one observation.

use crate::error::{self, Error, Result};
use crate::law::fitted::Fitted;
use crate::law::isotropic::Isotropic;
use crate::law::posterior::{NormPosterior, Spread};
use crate::rows::{Entry, Field, Shift, TRUSTED, all_finite, norm, parts, reals, rescaled_norm};
use ndarray::ArrayView1;
use num_complex::Complex64;
use std::sync::Arc;

/// Four estimators of ‖X‖.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Estimator {
    /// ‖y‖. It ignores the prior.
    Mle,
    /// ‖E[X | y]‖. Never above the optimal estimate.
    NormOfMean,
    /// √E[‖X‖² | y]. Never below the optimal estimate.
    RootMeanSquare,
    /// The optimal estimate E[‖X‖ | y].
    Mmse,
}

impl Estimator {
    /// All four.
    pub const ALL: [Self; 4] = [
        Self::Mle,
        Self::NormOfMean,
        Self::RootMeanSquare,
        Self::Mmse,
    ];
}

impl std::fmt::Display for Estimator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Mle => "MLE",
            Self::NormOfMean => "norm of mean",
            Self::RootMeanSquare => "root mean square",
            Self::Mmse => "optimal",
        })
    }
}

/// Y = X + N with X ~ N(μ, τ²I) and N ~ N(0, σ²I); the aim is ‖X‖.
///
/// [`new`](Self::new) gives μ = 0 and τ = 1. Real data seldom follows it, and
/// [`AdaptiveModel`](crate::AdaptiveModel) needs no such assumption. Here, set
/// the scale and mean with [`with_signal_std`](Self::with_signal_std) and
/// [`with_signal_mean`](Self::with_signal_mean), or let [`fit`](Self::fit) find them.
///
/// ```
/// use norm_est::{Estimator, NormModel};
///
/// let model = NormModel::new(3, 2.0)?;
/// let estimate = model.estimate(Estimator::Mmse, &[3.0, 0.0, -4.0])?;
/// assert!((estimate - 1.7075946701174943).abs() < 1e-14);
/// # Ok::<(), norm_est::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NormModel<F: Field = f64> {
    dim: usize,
    noise_std: f64,
    signal_std: f64,
    mean: Option<Arc<PriorMean<F>>>,
    /// g = τ²/(τ² + σ²), as two factors, because g alone can underflow where g·y does not.
    gain: [f64; 2],
    pub(crate) spread: Arc<Isotropic>,
    /// The number of rows that the prior was fitted to, if it was.
    pub(crate) fitted_rows: Option<usize>,
}

#[derive(Debug)]
struct PriorMean<F> {
    values: Vec<F>,
    norm: f64,
    /// The real parts of (1 − g)μ.
    pull: Vec<f64>,
    /// A projection of μ/‖μ‖ on a fixed, irregular vector, which tells directions apart.
    checksum: f64,
}

/// a²/(a² + b²) as two factors, for b = 0 or a + b > 0.
fn share(a: f64, b: f64) -> [f64; 2] {
    if b <= a {
        [
            if b == 0.0 {
                1.0
            } else {
                1.0 / (1.0 + (b / a).powi(2))
            },
            1.0,
        ]
    } else {
        [a / b, a / b / (1.0 + (a / b).powi(2))]
    }
}

/// `gain` · √`square`, unless either has lost digits to its range.
#[inline]
pub(crate) fn trusted_centre(square: f64, gain: f64) -> Option<f64> {
    (TRUSTED.contains(&square) && gain.is_normal()).then(|| square.sqrt() * gain)
}

impl NormModel {
    /// X ~ N(0, I) in `dim` dimensions. A `noise_std` of 0 is allowed.
    ///
    /// # Errors
    /// `dim` is 0, or `noise_std` is negative or not finite.
    pub fn new(dim: usize, noise_std: f64) -> Result<Self> {
        Self::build(dim, noise_std, 1.0, None)
    }
}

impl NormModel<Complex64> {
    /// A circular complex signal with E|xᵢ|² = 1 in noise with E|nᵢ|² = `noise_std`²: Rayleigh
    /// fading on `dim` antennas. A mean makes it Rician.
    ///
    /// # Errors
    /// `dim` is 0, or `noise_std` is negative or not finite.
    pub fn complex(dim: usize, noise_std: f64) -> Result<Self> {
        Self::build(dim, noise_std, 1.0, None)
    }
}

impl<F: Field> NormModel<F> {
    pub(crate) fn build(
        dim: usize,
        noise_std: f64,
        signal_std: f64,
        mean: Option<&[F]>,
    ) -> Result<Self> {
        error::count("dim", dim, 1, usize::MAX)?;
        let noise_std = error::non_negative("noise_std", noise_std)?;
        let signal_std = error::non_negative("signal_std", signal_std)?;
        let (low, high) = (noise_std.min(signal_std), noise_std.max(signal_std));
        let floor = low * (dim as f64 * share(high, low)[0]).sqrt();
        let floor = error::in_range("the norm of the signal", None, floor)?;
        let mean = match mean {
            Some(values) => PriorMean::new(values, dim, noise_std, signal_std)?,
            None => None,
        };
        let spread = Arc::new(Isotropic::new(dim as f64 * F::PARTS as f64 / 2.0, floor));
        Ok(Self {
            dim,
            noise_std,
            signal_std,
            mean,
            gain: share(signal_std, noise_std),
            spread,
            fitted_rows: None,
        })
    }

    /// This model with τ = `signal_std`. At 0, the signal equals its mean.
    ///
    /// # Errors
    /// `signal_std` is negative or not finite.
    pub fn with_signal_std(&self, signal_std: f64) -> Result<Self> {
        Self::build(self.dim, self.noise_std, signal_std, self.signal_mean())
    }

    /// This model with μ = `signal_mean`.
    ///
    /// # Errors
    /// `signal_mean` has the wrong length or an entry that is not finite.
    pub fn with_signal_mean(&self, signal_mean: &[F]) -> Result<Self> {
        Self::build(self.dim, self.noise_std, self.signal_std, Some(signal_mean))
    }

    /// This model with σ = `noise_std`.
    ///
    /// # Errors
    /// `noise_std` is negative or not finite.
    pub fn with_noise_std(&self, noise_std: f64) -> Result<Self> {
        Self::build(self.dim, noise_std, self.signal_std, self.signal_mean())
    }

    /// The number of entries, n.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// σ, per entry.
    pub fn noise_std(&self) -> f64 {
        self.noise_std
    }

    /// τ, per entry.
    pub fn signal_std(&self) -> f64 {
        self.signal_std
    }

    /// μ, or `None` where it is zero.
    pub fn signal_mean(&self) -> Option<&[F]> {
        self.mean.as_ref().map(|mean| &mean.values[..])
    }

    /// Estimates ‖X‖ from one observation: a slice or an ndarray row, of entries of any finite size.
    ///
    /// # Errors
    /// `y` has the wrong length or an entry that is not finite.
    pub fn estimate<'a, T: Entry<Field = F>>(
        &self,
        estimator: Estimator,
        y: impl Into<ArrayView1<'a, T>>,
    ) -> Result<f64> {
        let y = y.into();
        error::length("y", y.len(), self.dim)?;
        let centre = match y.as_slice() {
            Some(y) => self.centre(estimator, y, 0),
            None => self.rescaled_centre(estimator, y, 0, None),
        };
        self.finish(estimator, centre?, None)
    }

    /// Estimates ‖X‖ from ‖y‖, which is all that a zero-mean model needs.
    ///
    /// # Errors
    /// `y_norm` is negative or not finite, or the prior mean is not zero.
    pub fn estimate_from_norm(&self, estimator: Estimator, y_norm: f64) -> Result<f64> {
        self.finish(estimator, self.centre_from_norm(estimator, y_norm)?, None)
    }

    /// The law of ‖X‖ given `y`.
    ///
    /// # Errors
    /// As [`estimate`](Self::estimate).
    pub fn posterior<'a, T: Entry<Field = F>>(
        &self,
        y: impl Into<ArrayView1<'a, T>>,
    ) -> Result<NormPosterior> {
        self.estimate(Estimator::NormOfMean, y)
            .map(|centre| self.posterior_about(centre))
    }

    /// The law of ‖X‖ given ‖y‖.
    ///
    /// # Errors
    /// As [`estimate_from_norm`](Self::estimate_from_norm).
    pub fn posterior_from_norm(&self, y_norm: f64) -> Result<NormPosterior> {
        self.centre_from_norm(Estimator::Mmse, y_norm)
            .map(|centre| self.posterior_about(centre))
    }

    pub(crate) fn posterior_about(&self, centre: f64) -> NormPosterior {
        NormPosterior {
            spread: self.posterior_law(),
            centre: vec![centre],
        }
    }

    pub(crate) fn fitted_on(self, fitted_rows: Option<usize>) -> Result<Self> {
        error::count("fitted_rows", fitted_rows.unwrap_or(2), 2, usize::MAX)?;
        Ok(Self {
            fitted_rows,
            ..self
        })
    }

    pub(crate) fn posterior_law(&self) -> Arc<dyn Spread> {
        let known = self.spread.clone();
        let Some(rows) = self.fitted_rows else {
            return known;
        };
        let (rows, parts, dof) = (rows as f64, F::PARTS as f64, 2.0 * self.spread.b);
        // The fit matters as far as the row itself does not decide.
        let noise = self.noise_std * ((1.0 - self.shrink(1.0).powi(2)).sqrt() / parts).sqrt();
        Arc::new(Fitted {
            known,
            from_power: noise * (2.0 * dof / rows).powf(0.25),
            // The errors of the mean, and of τ².
            along_signal: noise * (1.0 / rows + (2.0 / (dof * rows)).sqrt()).sqrt(),
        })
    }

    pub(crate) fn mean_norm(&self) -> f64 {
        self.mean.as_ref().map_or(0.0, |mean| mean.norm)
    }

    pub(crate) fn mean_checksum(&self) -> Option<f64> {
        self.mean.as_ref().map(|mean| mean.checksum)
    }

    /// g · `value`.
    pub(crate) fn shrink(&self, value: f64) -> f64 {
        value * self.gain[0] * self.gain[1]
    }

    /// The map from y to the estimator's centre, as a shift of the entries from `start` on and a
    /// gain on the norm. The centre is ‖y‖ for the MLE and ‖E[X | y]‖ for the others.
    pub(crate) fn map_to_centre(
        &self,
        estimator: Estimator,
        start: usize,
    ) -> (Option<Shift<'_>>, f64) {
        let gain = self.shrink(1.0);
        match (estimator, &self.mean) {
            (Estimator::Mle, _) => (None, 1.0),
            (_, None) => (None, gain),
            (_, Some(mean)) => (
                Some(Shift {
                    gain,
                    offset: &mean.pull[start * F::PARTS..],
                }),
                1.0,
            ),
        }
    }

    /// The centre of the entries from `start` on.
    pub(crate) fn centre<T: Entry<Field = F>>(
        &self,
        estimator: Estimator,
        y: &[T],
        start: usize,
    ) -> Result<f64> {
        let (shift, gain) = self.map_to_centre(estimator, start);
        match trusted_centre(T::sum_squares(y, shift), gain) {
            Some(centre) => Ok(centre),
            None => self.rescaled_centre(estimator, y.into(), start, None),
        }
    }

    /// The slow way, for extreme scales and for naming a bad entry.
    #[cold]
    pub(crate) fn rescaled_centre<T: Entry>(
        &self,
        estimator: Estimator,
        y: ArrayView1<T>,
        start: usize,
        row: Option<usize>,
    ) -> Result<f64> {
        all_finite("y", row, y)?;
        let (shift, _) = self.map_to_centre(estimator, start);
        let centre = rescaled_norm(reals(y).enumerate().map(|(i, value)| match estimator {
            Estimator::Mle => value,
            _ => self.shrink(value) + shift.map_or(0.0, |shift| shift.offset[i]),
        }));
        error::in_range("the norm", row, centre)
    }

    pub(crate) fn centre_from_norm(&self, estimator: Estimator, y_norm: f64) -> Result<f64> {
        let y_norm = error::non_negative("y_norm", y_norm)?;
        match (estimator, &self.mean) {
            (Estimator::Mle, _) => Ok(y_norm),
            (_, None) => Ok(self.shrink(y_norm)),
            (_, Some(_)) => Err(Error::NeedsVector),
        }
    }

    pub(crate) fn finish(
        &self,
        estimator: Estimator,
        centre: f64,
        row: Option<usize>,
    ) -> Result<f64> {
        let estimate = match estimator {
            Estimator::Mle | Estimator::NormOfMean => centre,
            Estimator::RootMeanSquare => self.spread.root_mean_square(centre),
            Estimator::Mmse => self.spread.mean(centre),
        };
        error::in_range("the norm", row, estimate)
    }
}

impl<F: Field> PriorMean<F> {
    fn new(values: &[F], dim: usize, noise_std: f64, signal_std: f64) -> Result<Option<Arc<Self>>> {
        error::length("signal_mean", values.len(), dim)?;
        all_finite("signal_mean", None, values.into())?;
        let norm = norm(parts(values));
        let norm = error::in_range("the norm of signal_mean", None, norm)?;
        let [first, second] = if noise_std == 0.0 {
            [0.0; 2]
        } else {
            share(noise_std, signal_std)
        };
        let pull = parts(values)
            .iter()
            .map(|part| part * first * second)
            .collect();
        Ok((norm > 0.0).then(|| {
            Arc::new(Self {
                values: values.to_vec(),
                norm,
                pull,
                checksum: (1..)
                    .zip(parts(values))
                    .map(|(i, part): (u64, _)| part / norm * (i as f64).sin())
                    .sum(),
            })
        }))
    }
}
