//! Validated covariance matrices that keep their structure.

use std::sync::OnceLock;

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use crate::linalg::semidefinite::{Hermitian, SLACK};
use crate::linalg::{
    AsMatrix, AsVector, Packed, View, gram, hermitian_eigen, input, mirror, target,
};
use crate::{Result, Scalar, check};

/// Up to this dimension, a filter step allocates nothing.
pub(crate) const SMALL: usize = 16;

/// A Hermitian positive semidefinite matrix: isotropic, diagonal or dense.
///
/// Singular matrices and mixed units are fine. An isotropic or diagonal covariance is never
/// expanded unless you ask for a dense result.
///
/// ```
/// use lmmse::Covariance;
/// use lmmse::nalgebra::{self, dmatrix};
///
/// let duplicated_sensor = Covariance::dense(dmatrix![4.0, 4.0; 4.0, 4.0])?;
/// assert_eq!(duplicated_sensor.factor()?.ncols(), 1);
/// assert!(Covariance::dense(dmatrix![1.0, 2.0; 2.0, 1.0]).is_err());
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Covariance<T: Scalar = f64>(pub(crate) Structure<T>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Structure<T: Scalar> {
    Isotropic { dim: usize, variance: f64 },
    Diagonal(DVector<f64>),
    Dense(Dense<T>),
}

#[derive(Clone, Debug)]
pub(crate) struct Dense<T: Scalar> {
    pub matrix: DMatrix<T>,
    pub factor: DMatrix<T>,
    pub given: Given,
    /// See [`Covariance::blur`].
    pub blur: f64,
    /// The diagonal of the inverse, made on first use.
    precisions: OnceLock<Vec<f64>>,
}

/// Which form came first. A factor holds small variances that its matrix has rounded away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Given {
    Matrix,
    Factor,
}

impl<T: Scalar> PartialEq for Dense<T> {
    fn eq(&self, other: &Self) -> bool {
        self.given == other.given && self.factor == other.factor
    }
}

impl<T: Scalar> Dense<T> {
    fn new(matrix: DMatrix<T>, factor: DMatrix<T>, given: Given) -> Self {
        Self {
            matrix,
            factor,
            given,
            blur: 0.0,
            precisions: OnceLock::new(),
        }
    }

    pub fn from_lower(mut lower: DMatrix<T>, factor: DMatrix<T>) -> Self {
        mirror(&mut lower);
        Self::new(lower, factor, Given::Matrix)
    }

    /// The diagonal of the inverse, or infinities if there is none.
    #[inline]
    pub fn precisions(&self) -> &[f64] {
        self.precisions.get_or_init(|| {
            let dim = self.matrix.nrows();
            let lower = (self.factor.ncols() >= dim)
                .then(|| Hermitian::trusted(self.matrix.clone()).full_rank_cholesky());
            let Some(lower) = lower.flatten() else {
                return vec![f64::INFINITY; dim];
            };
            let mut inverse = DMatrix::identity(dim, dim);
            View::of(&lower).divide_by_lower(target(&mut inverse));
            inverse
                .column_iter()
                .map(|column| column.norm_squared())
                .collect()
        })
    }

    fn principal_axes(&self) -> Result<(DVector<f64>, DMatrix<T>)> {
        /// A pass resolves eigenvalues only to ε of its largest, so the smaller get their own.
        const RESOLVED_SHARE: f64 = 1e-4;
        /// Enough for the 32 decades that a factor holds.
        const PASSES: usize = 6;
        let (mut values, mut axes) = hermitian_eigen(&self.matrix)?;
        let (mut len, nullity) = (
            values.len(),
            values.len().saturating_sub(self.factor.ncols()),
        );
        for _ in 0..PASSES {
            let floor = RESOLVED_SHARE * values[len - 1];
            len = values.as_slice()[..len].partition_point(|&value| value < floor);
            if len <= nullity {
                break;
            }
            let small = axes.columns(0, len).into_owned();
            let part = View::of(&small).adjoint().times(View::of(&self.factor))?;
            let (refined, turn) = hermitian_eigen(&gram(View::of(&part))?)?;
            values
                .rows_mut(0, len)
                .copy_from(&refined.map(|value| value.min(floor)));
            axes.columns_mut(0, len)
                .copy_from(&View::of(&small).times(View::of(&turn))?);
        }
        values.rows_mut(0, nullity).fill(0.0);
        Ok((values.map(|value| value.max(0.0)), axes))
    }

    pub fn from_factor(factor: DMatrix<T>) -> Result<Self> {
        let matrix = gram(View::of(&factor))?;
        check::no_overflow("the covariance", matrix.as_slice())?;
        Ok(Self::new(matrix, factor, Given::Factor))
    }
}

impl<T: Scalar> From<Dense<T>> for Covariance<T> {
    fn from(dense: Dense<T>) -> Self {
        Self(Structure::Dense(dense))
    }
}

/// Whether second moments come from the caller, or from a covariance that was already accepted and
/// so must not be refused for its rounding errors.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Caller,
    Validated,
}

impl<T: Scalar> Covariance<T> {
    /// `variance` times the identity.
    ///
    /// # Errors
    /// If `dim` is 0 or above [`MAX_ENTRIES`](crate::MAX_ENTRIES), or `variance` is negative or not
    /// finite.
    pub fn isotropic(dim: usize, variance: f64) -> Result<Self> {
        check::at_least("dim", dim, 1)?;
        check::fits("dim", dim, 1)?;
        check::non_negative("variance", variance)?;
        Ok(Self(Structure::Isotropic { dim, variance }))
    }

    /// Uncorrelated coordinates, from their variances.
    ///
    /// # Errors
    /// If there are no variances, or one is negative or not finite.
    pub fn diagonal(variances: impl AsVector<f64>) -> Result<Self> {
        let variances = input::vector("variances", &variances, variances.as_column().len())?;
        check::at_least("variances", variances.len(), 1)?;
        check::non_negative("the least of the variances", variances.min())?;
        Ok(Self(Structure::Diagonal(variances)))
    }

    /// `std²` times the identity.
    ///
    /// # Errors
    /// As for [`Self::isotropic`], or if the square leaves the range of `f64`.
    pub fn isotropic_std(dim: usize, std: f64) -> Result<Self> {
        Self::isotropic(dim, square("std", std)?)
    }

    /// Uncorrelated coordinates, from their standard deviations.
    ///
    /// # Errors
    /// As for [`Self::diagonal`], or if a square leaves the range of `f64`.
    pub fn diagonal_stds(stds: impl AsVector<f64>) -> Result<Self> {
        let variances = stds
            .as_column()
            .into_iter()
            .map(|&std| square("one of the stds", std));
        Self::diagonal(variances.collect::<Result<Vec<_>>>()?)
    }

    /// Any covariance matrix, also one that was computed or stored in single precision.
    ///
    /// Its rank is decided after scaling to a unit diagonal, where an eigenvalue counts as zero if
    /// the rounding of the entries could have made it.
    ///
    /// # Errors
    /// If the matrix is empty, not square or not finite, or if after that scaling it has an
    /// asymmetry or a negative eigenvalue beyond 6e-5.
    pub fn dense(matrix: impl AsMatrix<T>) -> Result<Self> {
        let hermitian = Hermitian::checked("covariance", &Packed::new(&matrix.as_strided())?)?;
        Self::from_hermitian(hermitian, Origin::Caller).map(Self::prepared)
    }

    /// The covariance `factor · factorᴴ`, for a factor with any number of columns.
    ///
    /// The factor is kept, so this holds twice the range of variances that a dense matrix can.
    ///
    /// # Errors
    /// If the factor has no rows or is not finite, or the covariance overflows or is too large.
    pub fn from_factor(factor: impl AsMatrix<T>) -> Result<Self> {
        let factor = factor.as_strided();
        check::at_least("factor", factor.nrows(), 1)?;
        Self::of_factor(
            Packed::checked("factor", &factor, factor.shape())?
                .view()
                .to_matrix()?,
        )
        .map(Self::prepared)
    }

    /// Does now what a small filter would otherwise allocate for in its first step.
    fn prepared(self) -> Self {
        if let Some(dense) = self.as_dense().filter(|_| self.dim() <= SMALL) {
            dense.precisions();
        }
        self
    }

    pub(crate) fn of_factor(factor: DMatrix<T>) -> Result<Self> {
        Dense::from_factor(factor).map(Self::from)
    }

    pub(crate) fn from_hermitian(hermitian: Hermitian<T>, origin: Origin) -> Result<Self> {
        if let Some(factor) = hermitian.clone().full_rank_cholesky() {
            return Ok(Dense::from_lower(hermitian.lower, factor).into());
        }
        let spectrum = hermitian.clone().spectrum("covariance")?;
        if origin == Origin::Caller {
            spectrum.check("covariance", SLACK)?;
        }
        let cut = spectrum.rank_cut();
        let factor = spectrum.factor(cut)?;
        // Where coarse rounding has left the matrix indefinite, only the factor is valid.
        let dense = if spectrum.values[0] < -spectrum.rounding() {
            Dense::from_factor(factor)?
        } else {
            Dense::from_lower(hermitian.lower, factor)
        };
        Ok(Dense {
            blur: spectrum.blur(cut),
            ..dense
        }
        .into())
    }

    /// How many variances of an isotropic or diagonal covariance are 0.
    pub(crate) fn exact_count(&self) -> usize {
        match &self.0 {
            &Structure::Isotropic { dim, variance: 0.0 } => dim,
            Structure::Diagonal(variances) => variances
                .iter()
                .filter(|&&variance| variance == 0.0)
                .count(),
            _ => 0,
        }
    }

    /// The relative error that rounding has left in the directions of no variance.
    pub(crate) fn blur(&self) -> f64 {
        self.as_dense().map_or(0.0, |dense| dense.blur)
    }

    /// The number of coordinates.
    #[inline]
    pub fn dim(&self) -> usize {
        match &self.0 {
            Structure::Isotropic { dim, .. } => *dim,
            Structure::Diagonal(variances) => variances.len(),
            Structure::Dense(dense) => dense.matrix.nrows(),
        }
    }

    /// The diagonal.
    pub fn variances(&self) -> DVector<f64> {
        DVector::from_fn(self.dim(), |i, _| self.variance(i))
    }

    #[inline]
    pub(crate) fn variance(&self, index: usize) -> f64 {
        match &self.0 {
            Structure::Isotropic { variance, .. } => *variance,
            Structure::Diagonal(variances) => variances[index],
            Structure::Dense(dense) => dense.matrix[(index, index)].real(),
        }
    }

    /// The standard deviations.
    pub fn stds(&self) -> DVector<f64> {
        self.variances().map(f64::sqrt)
    }

    /// The dense form, unless the covariance is isotropic or diagonal.
    #[inline]
    pub(crate) fn as_dense(&self) -> Option<&Dense<T>> {
        if let Structure::Dense(dense) = &self.0 {
            Some(dense)
        } else {
            None
        }
    }

    /// The full matrix.
    ///
    /// # Errors
    /// If it would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn to_dense(&self) -> Result<DMatrix<T>> {
        if let Some(dense) = self.as_dense() {
            return Ok(dense.matrix.clone());
        }
        let mut matrix = check::zeros("the dense covariance", self.dim(), self.dim())?;
        (0..self.dim()).for_each(|i| matrix[(i, i)] = T::from_real(self.variance(i)));
        Ok(matrix)
    }

    /// A thin `L` with `C = L Lᴴ`. It has as many columns as `C` has rank, except that a factor
    /// given to [`Self::from_factor`] comes back as it was.
    ///
    /// # Errors
    /// If it would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn factor(&self) -> Result<DMatrix<T>> {
        if let Some(dense) = self.as_dense() {
            return Ok(dense.factor.clone());
        }
        let random = || (0..self.dim()).filter(|&i| self.variance(i) > 0.0);
        let mut factor = check::zeros("the covariance factor", self.dim(), random().count())?;
        for (column, i) in random().enumerate() {
            factor[(i, column)] = T::from_real(self.variance(i).sqrt());
        }
        Ok(factor)
    }

    /// All eigenvalues, ascending and never negative, with orthonormal eigenvectors as columns.
    ///
    /// They come from the factor, so small eigenvalues keep their digits over twice the range that
    /// the matrix alone would allow.
    ///
    /// # Errors
    /// If the eigenvectors would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES), or an
    /// eigenvalue overflows.
    pub fn principal_axes(&self) -> Result<(DVector<f64>, DMatrix<T>)> {
        let dim = self.dim();
        if let Some(dense) = self.as_dense() {
            return dense.principal_axes();
        }
        let mut axes = check::zeros("the matrix of eigenvectors", dim, dim)?;
        let mut order: Vec<usize> = (0..dim).collect();
        order.sort_by(|&i, &j| self.variance(i).total_cmp(&self.variance(j)));
        order
            .iter()
            .enumerate()
            .for_each(|(column, &i)| axes[(i, column)] = T::one());
        Ok((DVector::from_fn(dim, |i, _| self.variance(order[i])), axes))
    }

    /// `map · L` for some `L` with `C = L Lᴴ`: a factor of the covariance after `map`.
    pub(crate) fn mapped_factor(&self, map: View<T>) -> Result<DMatrix<T>> {
        if let Some(dense) = self.as_dense() {
            return map.times(View::of(&dense.factor));
        }
        let mut factor = check::capacity("a factor", map.nrows() * map.ncols())?;
        for j in 0..map.ncols() {
            let std = self.variance(j).sqrt();
            factor.extend(map.column(j).iter().map(|entry| entry.scale(std)));
        }
        Ok(DMatrix::from_vec(map.nrows(), map.ncols(), factor))
    }

    /// `matrix · Lᴴ` for the `L` of [`Self::mapped_factor`]. The two in turn multiply by `C`.
    pub(crate) fn with_factor_adjoint(&self, matrix: &DMatrix<T>) -> Result<DMatrix<T>> {
        match self.as_dense() {
            Some(dense) => View::of(matrix).times(View::of(&dense.factor).adjoint()),
            None => self.mapped_factor(View::of(matrix)),
        }
    }

    /// Adds noise of this covariance to `draw`.
    pub(crate) fn add_draw<R: Rng + ?Sized>(&self, rng: &mut R, draw: &mut DVector<T>) {
        match self.as_dense() {
            Some(dense) => {
                for column in dense.factor.column_iter() {
                    draw.axpy(T::standard_normal(rng), &column, T::one());
                }
            }
            None => {
                for (i, entry) in draw.iter_mut().enumerate() {
                    *entry += T::standard_normal(rng).scale(self.variance(i).sqrt());
                }
            }
        }
    }

    /// The covariance of the coordinates `indices`, which are in range.
    pub(crate) fn select(&self, indices: &[usize]) -> Result<Self> {
        match &self.0 {
            Structure::Isotropic { variance, .. } => Self::isotropic(indices.len(), *variance),
            Structure::Diagonal(variances) => Self::diagonal(variances.select_rows(indices)),
            Structure::Dense(dense) if dense.given == Given::Factor => {
                Self::of_factor(dense.factor.select_rows(indices))
            }
            Structure::Dense(dense) => {
                let block = dense.matrix.select_columns(indices).select_rows(indices);
                Self::from_hermitian(Hermitian::trusted(block), Origin::Validated)
            }
        }
    }
}

fn square(argument: &'static str, std: f64) -> Result<f64> {
    let holds = std == 0.0 || (std > 0.0 && (std * std).is_normal());
    check::range(argument, std, holds, "0, or from 1e-153 to 1e154")?;
    Ok(std * std)
}
