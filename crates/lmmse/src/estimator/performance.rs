//! How well any linear estimator does under any true model.

use nalgebra::{DMatrix, DVector};

use crate::linalg::{AsMatrix, AsVector, Packed, View, gram, input};
use crate::{Covariance, Gaussian, Result, Scalar, check};

/// The statistics of the error `e = θ̂ − θ` of the estimator `θ̂ = offset + gain · x`.
///
/// Only the means and covariances of the true model matter; it need not be Gaussian.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix, dvector};
/// use lmmse::{Covariance, Gaussian, Lmmse, Performance};
///
/// // What it costs to assume the mean 0 when it is 2.
/// let (h, unit) = (dmatrix![1.0], Covariance::isotropic(1, 1.0)?);
/// let assumed = Lmmse::from_linear_model(&Gaussian::zero_mean(unit.clone()), &h, &unit)?;
/// let truth = Gaussian::new(dvector![2.0], unit.clone())?;
/// let actual = Performance::under_linear_model(assumed.gain(), &assumed.offset(), &truth, &h, &unit)?;
/// assert!((actual.bias[0] + 1.0).abs() < 1e-14);
/// assert!((actual.bmse / assumed.bmse() - 3.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Performance<T: Scalar = f64> {
    /// E\[e\].
    pub bias: DVector<T>,
    /// The covariance of `e` about its mean.
    pub error_covariance: DMatrix<T>,
    /// E‖e‖²: the trace of the error covariance plus the squared norm of the bias.
    pub bmse: f64,
    /// The covariance of `e` with x. It is zero exactly when the gain is the LMMSE gain.
    pub orthogonality_residual: DMatrix<T>,
}

impl<T: Scalar> Performance<T> {
    /// The performance when in truth `x = h θ + w`, with this `prior` and `noise`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or a result overflows or is too large.
    pub fn under_linear_model(
        gain: impl AsMatrix<T>,
        offset: impl AsVector<T>,
        prior: &Gaussian<T>,
        h: impl AsMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<Self> {
        let (parameters, covariance) = (prior.dim(), prior.covariance());
        let (gain, h) = (gain.as_strided(), h.as_strided());
        let gain = Packed::checked("gain", &gain, (parameters, noise.dim()))?;
        let offset = input::vector("offset", offset, parameters)?;
        let h = Packed::checked("h", &h, (noise.dim(), parameters))?;
        // e = (G H − I) θ + G w + offset
        let leak = gain.view().times(h.view())? - DMatrix::identity(parameters, parameters);
        let (from_theta, from_noise) = (
            covariance.mapped_factor(View::of(&leak))?,
            noise.mapped_factor(gain.view())?,
        );
        let with_theta = covariance.with_factor_adjoint(&from_theta)?;
        Self::new(
            &leak * prior.mean() + offset,
            gram(View::of(&from_theta))? + gram(View::of(&from_noise))?,
            View::of(&with_theta).times(h.view().adjoint())?
                + noise.with_factor_adjoint(&from_noise)?,
        )
    }

    /// The performance when in truth θ and x, stacked in that order, have the moments of `joint`.
    ///
    /// # Errors
    /// If the shapes do not agree, an entry is not finite, or a result overflows or is too large.
    pub fn under_joint(
        gain: impl AsMatrix<T>,
        offset: impl AsVector<T>,
        joint: &Gaussian<T>,
    ) -> Result<Self> {
        let gain = gain.as_strided();
        let (parameters, observations) = gain.shape();
        check::at_least("gain", gain.len(), 1)?;
        Packed::checked("gain", &gain, gain.shape())?;
        let offset = input::vector("offset", offset, parameters)?;
        check::length("joint", joint.dim(), parameters + observations)?;
        // e = [−I, G] [θ; x] + offset
        let mut map = check::zeros("the error covariance", parameters, joint.dim())?;
        map.fill_diagonal(-T::one());
        map.columns_range_mut(parameters..).copy_from(&gain);
        let factor = joint.covariance().mapped_factor(View::of(&map))?;
        let with_joint = joint.covariance().with_factor_adjoint(&factor)?;
        let residual = with_joint.columns_range(parameters..).into_owned();
        Self::new(
            &map * joint.mean() + offset,
            gram(View::of(&factor))?,
            residual,
        )
    }

    fn new(bias: DVector<T>, error_covariance: DMatrix<T>, residual: DMatrix<T>) -> Result<Self> {
        let bmse = error_covariance.trace().real() + bias.norm_squared();
        check::no_overflow("the mean squared error", &[bmse])?;
        check::no_overflow("the orthogonality residual", residual.as_slice())?;
        Ok(Self {
            bias,
            error_covariance,
            bmse,
            orthogonality_residual: residual,
        })
    }
}
