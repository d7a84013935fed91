//! Validated covariance matrices that keep their structure.

use nalgebra::{DMatrix, DVector};

use crate::linalg::semidefinite::Hermitian;
use crate::linalg::{View, gram, hermitian_eigen, mirror};
use crate::{Result, Scalar, check};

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

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Dense<T: Scalar> {
    pub matrix: DMatrix<T>,
    pub factor: DMatrix<T>,
    /// Whether `factor` came first. It then holds small variances that `matrix` has rounded away.
    pub from_factor: bool,
}

impl<T: Scalar> Dense<T> {
    fn principal_axes(&self) -> Result<(DVector<f64>, DMatrix<T>)> {
        const RESOLVED_SHARE: f64 = 1e-4;
        let (mut values, mut axes) = hermitian_eigen(&self.matrix)?;
        let (mut len, nullity) = (
            values.len(),
            values.len().saturating_sub(self.factor.ncols()),
        );
        // A pass resolves eigenvalues only to ε of its largest, so the small ones get their own.
        for _ in 0..6 {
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
        Ok(Self {
            matrix,
            factor,
            from_factor: true,
        })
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

    /// Uncorrelated coordinates, from a `DVector` or a `Vec` of their variances.
    ///
    /// # Errors
    /// If there are no variances, or one is negative or not finite.
    pub fn diagonal(variances: impl Into<DVector<f64>>) -> Result<Self> {
        let variances = variances.into();
        check::at_least("variances", variances.len(), 1)?;
        check::finite("variances", variances.as_slice())?;
        check::non_negative("the least of the variances", variances.min())?;
        Ok(Self(Structure::Diagonal(variances)))
    }

    /// Any covariance matrix.
    ///
    /// Its rank is decided after scaling to a unit diagonal: eigenvalues up to 10·dim·ε of the
    /// largest count as zero.
    ///
    /// # Errors
    /// If the matrix is empty, not square or not finite; if a correlation differs from its mirror
    /// image by more than 1e-8; or if an eigenvalue is negative by over 100 times the rank cut.
    pub fn dense(matrix: DMatrix<T>) -> Result<Self> {
        Self::from_hermitian(Hermitian::checked("covariance", &matrix)?, Origin::Caller)
    }

    /// The covariance `factor · factorᴴ`, for a factor with any number of columns.
    ///
    /// The factor is kept, so this holds twice the range of variances that a dense matrix can.
    ///
    /// # Errors
    /// If the factor has no rows or is not finite, or the covariance overflows or is too large.
    pub fn from_factor(factor: DMatrix<T>) -> Result<Self> {
        check::at_least("factor", factor.nrows(), 1)?;
        check::matrix("factor", &factor, factor.shape())?;
        Ok(Self(Structure::Dense(Dense::from_factor(factor)?)))
    }

    pub(crate) fn from_hermitian(hermitian: Hermitian<T>, origin: Origin) -> Result<Self> {
        let factor = match hermitian.clone().full_rank_cholesky() {
            Some(factor) => factor,
            None => {
                let spectrum = hermitian.clone().spectrum("covariance")?;
                let cut = spectrum.rank_cut();
                if origin == Origin::Caller {
                    spectrum.check("covariance", cut)?;
                }
                spectrum.factor(cut)
            }
        };
        let mut matrix = hermitian.lower;
        mirror(&mut matrix);
        Ok(Self(Structure::Dense(Dense {
            matrix,
            factor,
            from_factor: false,
        })))
    }

    /// The number of coordinates.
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

    pub(crate) fn variance(&self, index: usize) -> f64 {
        match &self.0 {
            Structure::Isotropic { variance, .. } => *variance,
            Structure::Diagonal(variances) => variances[index],
            Structure::Dense(dense) => dense.matrix[(index, index)].real(),
        }
    }

    pub(crate) fn stds(&self) -> Vec<f64> {
        (0..self.dim()).map(|i| self.variance(i).sqrt()).collect()
    }

    /// The dense form, unless the covariance is isotropic or diagonal.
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

    /// The covariance of the coordinates `indices`, which are in range.
    pub(crate) fn select(&self, indices: &[usize]) -> Result<Self> {
        match &self.0 {
            Structure::Isotropic { variance, .. } => Self::isotropic(indices.len(), *variance),
            Structure::Diagonal(variances) => Self::diagonal(variances.select_rows(indices)),
            Structure::Dense(dense) if dense.from_factor => {
                Self::from_factor(dense.factor.select_rows(indices))
            }
            Structure::Dense(dense) => {
                let block = dense.matrix.select_columns(indices).select_rows(indices);
                Self::from_hermitian(Hermitian::trusted(block), Origin::Validated)
            }
        }
    }
}
