//! The estimator from a model or from second moments.

use crate::covariance::Origin;
use crate::linalg::{AsMatrix, Packed, View};
use crate::solve::{self, Model};
use crate::{Covariance, Gaussian, Lmmse, Result, Scalar, check};

impl<T: Scalar> Lmmse<T> {
    /// The estimator of θ from `x = h θ + w`, where θ has the mean and covariance of `prior`, and
    /// the noise `w` has mean zero and is uncorrelated with θ.
    ///
    /// Diffuse and singular priors, exact measurements (zero noise variance), duplicated sensors
    /// and mixed units all work. Exact measurements that disagree are reconciled by least squares.
    /// With isotropic or diagonal noise the cost is linear in the number of observations.
    ///
    /// # Errors
    /// If `h` is not finite or is not `noise.dim()` by `prior.dim()`, or the result overflows or is
    /// too large.
    pub fn from_linear_model(
        prior: &Gaussian<T>,
        h: impl AsMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<Self> {
        let h = h.as_strided();
        let h = Packed::checked("h", &h, (noise.dim(), prior.dim()))?;
        check::fits("the error covariance", prior.dim(), prior.dim())?;
        let solution = Model {
            prior: prior.covariance(),
            h: h.view(),
            noise,
        }
        .solve()?;
        let estimator = Self::new(solution.gain, solution.error)?;
        if prior.mean().iter().all(T::is_zero) {
            return Ok(estimator);
        }
        let x_mean = h
            .view()
            .times(View::new(prior.mean().as_slice(), (prior.dim(), 1)))?;
        check::no_overflow("the mean of x", x_mean.as_slice())?;
        estimator.with_means(prior.mean(), x_mean.as_slice())
    }

    /// The estimator for zero-mean θ and x with covariances `c_theta` and `c_x`, and
    /// cross-covariance `c_theta_x = E[θ xᴴ]`. Add means with [`Self::with_means`].
    ///
    /// `c_x` may be singular; copies of one sensor then share its weight equally. Error variances
    /// are differences, so they are as accurate as the entries of `c_theta`.
    ///
    /// # Errors
    /// If a shape is wrong, an entry is not finite, or the three blocks do not form a Hermitian
    /// positive semidefinite matrix (see [`Covariance::dense`]).
    ///
    /// ```
    /// use lmmse::Lmmse;
    /// use lmmse::nalgebra::{self, dmatrix, dvector};
    ///
    /// let estimator = Lmmse::from_covariances(&dmatrix![2.0], &dmatrix![2.0], &dmatrix![4.0])?
    ///     .with_means(dvector![10.0], dvector![20.0])?;
    /// assert_eq!(estimator.estimate(&dvector![22.0])?[0], 11.0);
    /// assert_eq!(estimator.bmse(), 1.0);
    /// # Ok::<(), lmmse::Error>(())
    /// ```
    pub fn from_covariances(
        c_theta: impl AsMatrix<T>,
        c_theta_x: impl AsMatrix<T>,
        c_x: impl AsMatrix<T>,
    ) -> Result<Self> {
        let (c_theta, c_theta_x, c_x) = (
            c_theta.as_strided(),
            c_theta_x.as_strided(),
            c_x.as_strided(),
        );
        let (c_theta, c_theta_x, c_x) = (
            Packed::new(&c_theta)?,
            Packed::new(&c_theta_x)?,
            Packed::new(&c_x)?,
        );
        let solution = solve::from_moments(&c_theta, &c_theta_x, &c_x, Origin::Caller)?;
        Self::new(solution.gain, solution.error)
    }

    /// The estimator of the first `parameters` coordinates of `joint` from the others.
    ///
    /// # Errors
    /// If θ or x would be empty, or a dense result would be too large.
    pub fn from_joint(joint: &Gaussian<T>, parameters: usize) -> Result<Self> {
        check::at_least("parameters", parameters, 1)?;
        check::at_least("joint", joint.dim(), parameters.saturating_add(1))?;
        let indices: Vec<usize> = (0..joint.dim()).collect();
        let (hidden, observed) = indices.split_at(parameters);
        let estimator = match joint.covariance().as_dense() {
            Some(dense) => solve::from_joint(dense, hidden, observed)
                .and_then(|found| Self::new(found.gain, found.error)),
            None => {
                let gain = check::zeros("the gain", hidden.len(), observed.len())?;
                Self::factored(gain, joint.covariance().select(hidden)?.factor()?)
            }
        };
        let (theta_mean, x_mean) = joint.mean().as_slice().split_at(parameters);
        estimator?.with_means(theta_mean, x_mean)
    }
}
