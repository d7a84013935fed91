//! The estimator from second moments, known or sampled.

use nalgebra::{DMatrix, DVector};

use crate::covariance::{Dense, Origin};
use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::{Hermitian, NEGATIVE_MARGIN, rank_cut};
use crate::linalg::{Update, View, mirror, scale_columns, scale_rows, target};
use crate::{Covariance, Error, Gaussian, Lmmse, Moments, Result, Scalar, check};

const JOINT: &str = "the joint covariance of theta and x";

impl<T: Scalar> Lmmse<T> {
    /// The estimator for zero-mean θ and x with covariances `c_theta` and `c_x`, and
    /// cross-covariance `c_theta_x = E[θ xᴴ]`. Add means with [`Self::with_means`].
    ///
    /// `c_x` may be singular; copies of one sensor then share its weight equally. Error variances
    /// are differences, so they are accurate to a few ε of the variances in `c_theta`.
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
        c_theta: &DMatrix<T>,
        c_theta_x: &DMatrix<T>,
        c_x: &DMatrix<T>,
    ) -> Result<Self> {
        Self::from_blocks(c_theta, c_theta_x, c_x, Origin::Caller)
    }

    /// The estimator of the first `parameters` coordinates of `joint` from the others.
    ///
    /// # Errors
    /// If θ or x would be empty, or a dense result would be too large.
    pub fn from_joint(joint: &Gaussian<T>, parameters: usize) -> Result<Self> {
        check::at_least("parameters", parameters, 1)?;
        check::at_least("joint", joint.dim(), parameters.saturating_add(1))?;
        let indices: Vec<usize> = (0..joint.dim()).collect();
        Self::from_partition(joint, &indices[..parameters], &indices[parameters..])
    }

    /// Fits the estimator to paired samples, one in each column. For a stream, gather the pairs in
    /// [`Moments`] and use [`Self::from_joint`].
    ///
    /// # Errors
    /// If there are fewer than two samples, the counts differ, or an entry is not finite.
    pub fn from_samples(thetas: &DMatrix<T>, xs: &DMatrix<T>) -> Result<Self> {
        Self::from_joint(
            &paired_moments(thetas, xs, None)?.to_gaussian()?,
            thetas.nrows(),
        )
    }

    /// As [`Self::from_samples`], with Ledoit-Wolf shrinkage, which does better when the samples
    /// are few. It shrinks the correlations, so the units of the coordinates do not matter.
    ///
    /// # Errors
    /// As for [`Self::from_samples`].
    pub fn from_samples_shrunk(thetas: &DMatrix<T>, xs: &DMatrix<T>) -> Result<Self> {
        let plain = paired_moments(thetas, xs, None)?;
        let stds = plain.variances()?.map(f64::sqrt);
        let standardised = paired_moments(thetas, xs, Some((&plain.mean()?, &stds)))?;
        let mut shrunk = standardised.ledoit_wolf()?.covariance.to_dense()?;
        scale_rows(&mut shrunk, stds.as_slice());
        scale_columns(&mut shrunk, stds.as_slice());
        let covariance = Covariance::from_hermitian(Hermitian::trusted(shrunk), Origin::Validated)?;
        Self::from_joint(&Gaussian::new(plain.mean()?, covariance)?, thetas.nrows())
    }

    /// The estimator of the coordinates `hidden` from the coordinates `observed`.
    pub(crate) fn from_partition(
        joint: &Gaussian<T>,
        hidden: &[usize],
        observed: &[usize],
    ) -> Result<Self> {
        let estimator = match joint.covariance().as_dense() {
            Some(dense) if dense.from_factor => {
                let mut selection = check::zeros("the selection", observed.len(), joint.dim())?;
                observed
                    .iter()
                    .enumerate()
                    .for_each(|(i, &j)| selection[(i, j)] = T::one());
                let exact = Covariance::isotropic(observed.len(), 0.0)?;
                let (gain, factor) =
                    super::from_model::solve(joint.covariance(), &selection, &exact)?;
                Self::new(
                    gain.select_rows(hidden),
                    Dense::from_factor(factor.select_rows(hidden))?,
                )?
            }
            Some(dense) => {
                let block = |rows, columns| dense.matrix.select_columns(columns).select_rows(rows);
                let (c_theta, c_x) = (block(hidden, hidden), block(observed, observed));
                Self::from_blocks(&c_theta, &block(hidden, observed), &c_x, Origin::Validated)?
            }
            None => {
                let error = Dense::from_factor(joint.covariance().select(hidden)?.factor()?)?;
                Self::new(
                    check::zeros("the gain", hidden.len(), observed.len())?,
                    error,
                )?
            }
        };
        estimator.with_means(
            joint.mean().select_rows(hidden),
            joint.mean().select_rows(observed),
        )
    }

    fn from_blocks(
        c_theta: &DMatrix<T>,
        c_theta_x: &DMatrix<T>,
        c_x: &DMatrix<T>,
        origin: Origin,
    ) -> Result<Self> {
        let mut error = Hermitian::checked("c_theta", c_theta)?;
        let x = Hermitian::checked("c_x", c_x)?;
        check::matrix("c_theta_x", c_theta_x, (c_theta.nrows(), c_x.nrows()))?;

        // With W = Cθx L⁻ᴴ for Cx = L Lᴴ, the error covariance is Cθ − W Wᴴ and the gain W L⁻¹.
        let gain = if let Some(lower) = x.full_rank_cholesky() {
            let mut gain = c_theta_x.clone();
            View::of(&lower)
                .adjoint()
                .divide_by_upper(target(&mut gain));
            View::of(&gain).gram_into(target(&mut error.lower), Update::Subtract);
            View::of(&lower).divide_by_lower(target(&mut gain));
            gain
        } else {
            let whitener = singular_whitener(c_theta_x, c_x, &error.stds, origin)?;
            let w = View::of(c_theta_x).times(View::of(&whitener))?;
            View::of(&w).gram_into(target(&mut error.lower), Update::Subtract);
            View::of(&w).times(View::of(&whitener).adjoint())?
        };

        if let Some(factor) = error.clone().cholesky_above(0.0) {
            mirror(&mut error.lower);
            return Self::new(
                gain,
                Dense {
                    matrix: error.lower,
                    factor,
                    from_factor: false,
                },
            );
        }
        // Rounding in Cx reaches the error covariance through the gain, twice.
        let amplification = |(i, &std): (usize, &f64)| {
            let terms = gain.row(i).into_iter().enumerate();
            let terms = terms.map(|(j, g)| (g.norm1() * c_x[(j, j)].real().sqrt() / std).powi(2));
            if std > 0.0 { terms.sum() } else { 0.0 }
        };
        let growth = 1.0
            + error
                .stds
                .iter()
                .enumerate()
                .map(amplification)
                .fold(0.0, f64::max);
        let spectrum = error.spectrum(JOINT)?;
        if origin == Origin::Caller {
            spectrum.check(JOINT, rank_cut(c_theta.nrows() + c_x.nrows(), growth))?;
        }
        Self::new(
            gain,
            Dense::from_factor(spectrum.factor(spectrum.rank_cut()))?,
        )
    }
}

/// A thin `B` such that `Bᴴ x` is white and holds all that the singular `x` does.
fn singular_whitener<T: Scalar>(
    c_theta_x: &DMatrix<T>,
    c_x: &DMatrix<T>,
    theta_stds: &[f64],
    origin: Origin,
) -> Result<DMatrix<T>> {
    let spectrum = Hermitian::checked("c_x", c_x)?.spectrum("c_x")?;
    let cut = spectrum.rank_cut();
    let whitener = spectrum.whitener();
    if origin == Origin::Validated {
        return Ok(whitener);
    }
    spectrum.check("c_x", cut)?;

    // What does not vary cannot covary with θ.
    let mut null = spectrum
        .vectors
        .columns(0, c_x.nrows() - whitener.ncols())
        .into_owned();
    scale_rows(&mut null, &spectrum.inverse_stds());
    let leak = View::of(c_theta_x).times(View::of(&null))?;
    let constants: Vec<usize> = (0..c_x.nrows())
        .filter(|&j| spectrum.stds[j] == 0.0)
        .collect();
    for (i, &std) in theta_stds.iter().enumerate() {
        let on_null = largest(View::of(&leak).row(i));
        let on_constants = largest(constants.iter().map(|&j| c_theta_x[(i, j)]));
        if on_constants > 0.0 || on_null > (NEGATIVE_MARGIN * cut).sqrt() * std {
            let variance = -on_null.max(on_constants).powi(2);
            return Err(Error::NotPositiveSemidefinite {
                argument: JOINT,
                variance,
            });
        }
    }
    Ok(whitener)
}

/// The moments of the stacked pairs, optionally after subtracting means and dividing by stds.
fn paired_moments<T: Scalar>(
    thetas: &DMatrix<T>,
    xs: &DMatrix<T>,
    standardise: Option<(&DVector<T>, &DVector<f64>)>,
) -> Result<Moments<T>> {
    const BLOCK: usize = 1024;
    check::at_least("thetas", thetas.nrows(), 1)?;
    check::at_least("xs", xs.nrows(), 1)?;
    check::matrix("thetas", thetas, thetas.shape())?;
    check::matrix("xs", xs, (xs.nrows(), thetas.ncols()))?;
    let dim = thetas.nrows() + xs.nrows();
    let mut moments = Moments::new(dim)?;
    let mut pairs = Vec::new();
    let theta_blocks = thetas.as_slice().chunks(BLOCK * thetas.nrows());
    for (theta_block, x_block) in theta_blocks.zip(xs.as_slice().chunks(BLOCK * xs.nrows())) {
        pairs.clear();
        for (theta, x) in theta_block
            .chunks(thetas.nrows())
            .zip(x_block.chunks(xs.nrows()))
        {
            pairs.extend_from_slice(theta);
            pairs.extend_from_slice(x);
        }
        if let Some((means, stds)) = standardise {
            for (entry, (&mean, &std)) in pairs.iter_mut().zip(means.iter().zip(stds).cycle()) {
                *entry = if std > 0.0 {
                    (*entry - mean).unscale(std)
                } else {
                    T::zero()
                };
            }
        }
        moments.push_entries(&pairs)?;
    }
    Ok(moments)
}
