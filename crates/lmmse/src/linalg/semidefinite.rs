//! Checking and factoring positive semidefinite matrices, whatever their units. Every rank decision
//! on a covariance is made here, on the matrix scaled to a unit diagonal.

use nalgebra::{DMatrix, DVector};

use super::backend::{self, Target, View, target};
use super::check;
use super::dense::{place_columns, scale_columns, scale_rows};
use super::householder::Householder;
use super::input::{AsMatrix, Packed};
use super::panels::{Panels, hermitian_part};
use super::scalar::{Scalar, largest, reals};
use super::substitution::Triangle;
use crate::{Error, Result};

/// An asymmetry or a negative eigenvalue up to this size is taken for rounding. It is 512 roundings
/// of single precision, in which radios and GPUs compute their covariances.
pub const SLACK: f64 = 512.0 * f32::EPSILON as f64;

/// The least eigenvalue at which squaring a factor costs no more than two or three digits.
pub const WELL_CONDITIONED: f64 = 1e-2;

/// How far the rounding of its entries can move an eigenvalue. The errors are independent, so it
/// grows as the root of the dimension.
pub fn entry_noise(dim: usize) -> f64 {
    16.0 * f64::EPSILON * (dim as f64).sqrt()
}

/// As [`entry_noise`], but that of single precision for a matrix whose digits show it.
pub fn carried_noise<T: Scalar>(matrix: View<T>) -> f64 {
    const DROPPED: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    /// Exact values such as 10⁷ fit single precision too, but leave its last bits clear.
    const LAST_BITS: u32 = 4;
    let (dim, mut rounded) = (matrix.nrows(), false);
    for j in 0..dim {
        for (i, part) in reals(&matrix.column(j)[j..]).iter().enumerate() {
            let clear = part.to_bits().trailing_zeros();
            if clear < DROPPED {
                return entry_noise(dim);
            }
            rounded |= i > 0 && clear < DROPPED + LAST_BITS;
        }
    }
    if rounded {
        2.0 * f64::from(f32::EPSILON) * (dim as f64).sqrt()
    } else {
        entry_noise(dim)
    }
}

/// How many times [`toeplitz_noise`] a negative eigenvalue may be before it counts as real.
pub const NEGATIVE_MARGIN: f64 = 100.0;

/// The rounding of a recursion over a Toeplitz matrix. Its entries repeat, so their errors add up.
pub fn toeplitz_noise(dim: usize, largest_eigenvalue: f64) -> f64 {
    10.0 * dim as f64 * f64::EPSILON * largest_eigenvalue
}

/// The lower triangle of the Hermitian part of a square `matrix`, whose entry (i, j) has the
/// natural size `scales[i] * scales[j]`.
fn lower_triangle<T: Scalar>(
    argument: &'static str,
    matrix: &[T],
    scales: &[f64],
) -> Result<Panels<T>> {
    let dim = scales.len();
    check::fits(argument, dim, dim)?;
    if let Some(lower) = hermitian_part(matrix, scales, SLACK)? {
        return Ok(lower);
    }
    check::finite_columns(argument, matrix, dim)?;
    let gap = |i: usize, j: usize| matrix[i * dim + j].conjugate() - matrix[j * dim + i];
    let mut cells = (0..dim).flat_map(|column| (column..dim).map(move |row| (row, column)));
    let fault =
        cells.find(|&(i, j)| !(..=SLACK * scales[j] * scales[i]).contains(&gap(i, j).norm1()));
    let (row, column) = fault.unwrap_or_default();
    Err(Error::NotHermitian {
        argument,
        row,
        column,
    })
}

/// The lower triangle of a Hermitian matrix, with the standard deviations that set its units.
#[derive(Clone)]
pub struct Hermitian<T> {
    pub lower: DMatrix<T>,
    pub stds: Vec<f64>,
}

impl<T: Scalar> Hermitian<T> {
    /// Checks that `matrix` is square, finite and Hermitian, with no negative variance.
    pub fn checked(argument: &'static str, matrix: &Packed<T>) -> Result<Self> {
        let (lower, stds) = Self::checked_panels(argument, matrix)?;
        Ok(Self {
            lower: lower.to_matrix()?,
            stds,
        })
    }

    /// The same, with the triangle in panels.
    fn checked_panels(argument: &'static str, matrix: &Packed<T>) -> Result<(Panels<T>, Vec<f64>)> {
        let dim = matrix.shape.0;
        check::at_least(argument, dim, 1)?;
        check::shape(argument, matrix.shape, (dim, dim))?;
        let stds = Self::stds(matrix.view());
        if let Some(index) = stds.iter().position(|std| !std.is_finite()) {
            check::finite_columns(argument, &matrix.entries, dim)?;
            let variance = matrix.view().get(index, index).real();
            return Err(Error::NotPositiveSemidefinite { argument, variance });
        }
        Ok((lower_triangle(argument, &matrix.entries, &stds)?, stds))
    }

    /// [`Self::checked`] and then [`Self::cholesky_above`], for a factor that is only divided by.
    pub fn checked_cholesky(
        argument: &'static str,
        matrix: &Packed<T>,
        floor: f64,
    ) -> Result<Option<Triangle<T>>> {
        let (lower, stds) = Self::checked_panels(argument, matrix)?;
        Ok(Triangle::cholesky(lower).filter(|factor| {
            eigenvalues_exceed(
                &stds,
                floor,
                |j| factor.pivot(j),
                |x, adjoint| factor.solve(x, adjoint),
            )
        }))
    }

    /// Takes a matrix that is known to be valid, and clears its upper triangle.
    pub fn trusted(mut matrix: DMatrix<T>) -> Self {
        clear_upper(&mut matrix);
        Self {
            stds: Self::stds(View::of(&matrix)),
            lower: matrix,
        }
    }

    fn stds(matrix: View<T>) -> Vec<f64> {
        (0..matrix.nrows())
            .map(|i| matrix.get(i, i).real().sqrt())
            .collect()
    }

    /// The Cholesky factor, if the matrix is clearly of full rank.
    pub fn full_rank_cholesky(self) -> Option<DMatrix<T>> {
        let dim = self.stds.len();
        self.cholesky_above(entry_noise(dim))
    }

    /// The Cholesky factor, if no eigenvalue lies below `floor`. Success of the factorisation
    /// alone proves little: many exactly singular matrices pass it.
    pub fn cholesky_above(mut self, floor: f64) -> Option<DMatrix<T>> {
        let clear = backend::cholesky_entries(self.lower.as_mut_slice(), self.stds.len())
            && (floor == 0.0 || {
                let factor = View::of(&self.lower);
                eigenvalues_exceed(
                    &self.stds,
                    floor,
                    |i| factor.get(i, i),
                    |x, adjoint| {
                        let x = Target::from_column_major_slice_mut(x, factor.nrows(), 1);
                        match adjoint {
                            true => factor.adjoint().solve_upper(x),
                            false => factor.solve_lower(x),
                        }
                    },
                )
            });
        clear_upper(&mut self.lower);
        clear.then_some(self.lower)
    }

    /// The eigendecomposition in the units of `stds`.
    pub fn spectrum(self, argument: &'static str) -> Result<Spectrum<T>> {
        /// A correlation this large, as with a coordinate of no variance, needs no more proof.
        const IMPOSSIBLE: f64 = 1e100;
        let Self { mut lower, stds } = self;
        for column in 0..stds.len() {
            for row in column..stds.len() {
                let (entry, scales) = (lower[(row, column)], (stds[row], stds[column]));
                if !entry.is_zero() {
                    lower[(row, column)] = entry.unscale(scales.0).unscale(scales.1);
                }
                let correlation = lower[(row, column)].norm1();
                if correlation > IMPOSSIBLE || correlation.is_nan() {
                    return Err(indefinite_pair(argument, scales, entry.modulus()));
                }
            }
        }
        let (values, vectors) = eigen(&lower)?;
        Ok(Spectrum {
            values,
            vectors,
            stds,
        })
    }
}

/// The error for two variables with these standard deviations and too large a `covariance`. It
/// gives the lesser eigenvalue of their 2 × 2 matrix.
pub fn indefinite_pair(argument: &'static str, (a, b): (f64, f64), covariance: f64) -> Error {
    let greater = 0.5 * (a * a + b * b) + covariance.hypot(0.5 * (a * a - b * b));
    let variance = (a * b - covariance) * ((a * b + covariance) / greater);
    Error::NotPositiveSemidefinite { argument, variance }
}

fn clear_upper<T: Scalar>(matrix: &mut DMatrix<T>) {
    let dim = matrix.nrows();
    (0..dim).for_each(|j| matrix.as_mut_slice()[j * dim..][..j].fill(T::zero()));
}

/// Sizes whose squares keep all their digits.
pub const SQUARABLE: std::ops::Range<f64> = 1e-150..1e150;

/// The Cholesky factor of a matrix that was made by squaring a factor, if that neither overflowed
/// nor underflowed and no eigenvalue lies below `floor`.
pub fn cholesky_of_square<T: Scalar>(squared: DMatrix<T>, floor: f64) -> Option<DMatrix<T>> {
    let squared = Hermitian::trusted(squared);
    let in_range = squared.stds.iter().all(|std| SQUARABLE.contains(std));
    in_range.then(|| squared.cholesky_above(floor))?
}

/// Whether the eigenvalues of `L Lᴴ`, scaled to a unit diagonal, are above `floor`. `solve` divides
/// a vector by `L`, or if told so by its adjoint.
fn eigenvalues_exceed<T: Scalar>(
    stds: &[f64],
    floor: f64,
    pivot: impl Fn(usize) -> T,
    solve: impl Fn(&mut [T], bool),
) -> bool {
    // With a unit diagonal, all eigenvalues but one multiply to less than e.
    let pivots = stds
        .iter()
        .enumerate()
        .map(|(i, std)| pivot(i).real() / std);
    if pivots.product::<f64>().powi(2) > std::f64::consts::E * floor {
        return true;
    }
    // Inverse iteration from a vector with no pattern that a null vector could share.
    let start = |i: usize| (((i + 1) * (i + 1)) as f64 * 0.618_033_988_749_895).fract() - 0.5;
    let mut probe = DMatrix::from_fn(stds.len(), 1, |i, _| T::from_real(start(i) * stds[i]));
    solve(probe.as_mut_slice(), false);
    solve(probe.as_mut_slice(), true);
    scale_rows(&mut probe, stds);
    let before = probe.norm_squared();
    scale_rows(&mut probe, stds);
    solve(probe.as_mut_slice(), false);
    before > floor * probe.norm_squared()
}

/// `diag(stds) · vectors · diag(values) · vectorsᴴ · diag(stds)`, with ascending `values`.
pub struct Spectrum<T> {
    pub values: DVector<f64>,
    pub vectors: DMatrix<T>,
    pub stds: Vec<f64>,
}

impl<T: Scalar> Spectrum<T> {
    /// How far the rounding of the entries and of the eigensolver can move an eigenvalue.
    pub fn rounding(&self) -> f64 {
        entry_noise(self.values.len()) + 10.0 * f64::EPSILON * self.values.max()
    }

    /// Eigenvalues up to this size count as zero. A negative one proves how coarse the entries are.
    pub fn rank_cut(&self) -> f64 {
        self.rounding().max(-2.0 * self.values[0])
    }

    /// Refuses an eigenvalue below `−allowed`, giving the variance along that direction.
    pub fn check(&self, argument: &'static str, allowed: f64) -> Result<()> {
        if self.values[0] >= -allowed {
            return Ok(());
        }
        let weights = self.vectors.column(0).into_iter().zip(self.inverse_stds());
        let length = weights.fold(0.0, |length, (v, inverse)| {
            (v.modulus() * inverse).hypot(length)
        });
        let variance = self.values[0] / length / length;
        Err(Error::NotPositiveSemidefinite { argument, variance })
    }

    /// The eigenvectors whose eigenvalues exceed `cut`, each times `weight(eigenvalue)`.
    fn weighted_vectors(&self, cut: f64, weight: fn(f64) -> f64) -> DMatrix<T> {
        let kept = self.values.iter().filter(|&&value| value > cut);
        let weights: Vec<f64> = kept.map(|&value| weight(value)).collect();
        let first = self.values.len() - weights.len();
        let mut vectors = self.vectors.columns_range(first..).into_owned();
        scale_columns(&mut vectors, &weights);
        vectors
    }

    /// The inverse of each standard deviation that is not 0.
    pub fn inverse_stds(&self) -> Vec<f64> {
        self.stds
            .iter()
            .map(|&std| if std > 0.0 { std.recip() } else { 0.0 })
            .collect()
    }

    /// A thin `B` whose `B Bᴴ` is a pseudo-inverse of the matrix.
    pub fn whitener(&self, cut: f64) -> DMatrix<T> {
        let mut whitener = self.weighted_vectors(cut, |value| value.sqrt().recip());
        scale_rows(&mut whitener, &self.inverse_stds());
        whitener
    }

    /// The pseudo-inverse times `b`.
    pub fn solve(&self, b: &[T]) -> Result<Vec<T>> {
        let whitener = self.whitener(self.rank_cut());
        let white = View::of(&whitener)
            .adjoint()
            .times(View::new(b, (b.len(), 1)))?;
        Ok(View::of(&whitener).times(View::of(&white))?.data.into())
    }

    /// A thin factor of the matrix, without the eigenvalues up to `cut`.
    ///
    /// Eigenvectors hold rounding where the matrix has exact zeros, and an exact measurement would
    /// take that for information. In triangular form it stands alone, and can be cleared.
    pub fn factor(&self, cut: f64) -> Result<DMatrix<T>> {
        let dim = self.stds.len();
        let mut qr = Householder::pivoted(
            self.weighted_vectors(cut, f64::sqrt).adjoint(),
            &vec![0.0; dim],
        )?;
        let pivots: Vec<f64> = (0..qr.rank()).map(|k| qr.r[(k, k)].modulus()).collect();
        let noise = entry_noise(dim);
        for (entry, pivot) in qr.r.iter_mut().zip(pivots.iter().cycle()) {
            if entry.modulus() * pivot < noise.min(0.5 * pivot * pivot) {
                *entry = T::zero();
            }
        }
        let mut factor = place_columns(&qr.r, &qr.order, dim)?.adjoint();
        scale_rows(&mut factor, &self.stds);
        Ok(factor)
    }

    /// The relative error that rounding leaves in the null directions of [`Self::factor`].
    pub fn blur(&self, cut: f64) -> f64 {
        /// Beyond this the matrix has no clear null space, and a measurement is taken as it comes.
        const MOST: f64 = 1e-4;
        let least = self.values.iter().find(|&&value| value > cut);
        least.map_or(0.0, |least| (cut / least).min(MOST))
    }
}

/// The eigenvalues, in ascending order, and orthonormal eigenvectors (as columns) of a Hermitian
/// matrix, which may be indefinite.
///
/// # Errors
/// If the matrix is empty, not square, not finite, or not Hermitian to single precision.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix};
/// let (values, _) = lmmse::hermitian_eigen(&dmatrix![1.0, 2.0; 2.0, 1.0])?;
/// assert!((values[0] + 1.0).abs() < 1e-14 && (values[1] - 3.0).abs() < 1e-14);
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn hermitian_eigen<T: Scalar>(matrix: impl AsMatrix<T>) -> Result<(DVector<f64>, DMatrix<T>)> {
    let matrix = matrix.as_strided();
    let dim = matrix.nrows();
    check::at_least("matrix", dim, 1)?;
    let matrix = Packed::checked("matrix", &matrix, (dim, dim))?.entries;
    let size = largest(matrix.iter().copied()).clamp(f64::MIN_POSITIVE, f64::MAX);
    let lower = lower_triangle("matrix", &matrix, &vec![size.sqrt(); dim])?.to_matrix()?;
    let (values, vectors) = eigen(&lower.unscale(size))?;
    let values = values * size;
    check::no_overflow("an eigenvalue", values.as_slice())?;
    Ok((values, vectors))
}

/// Eigenvalues (ascending) and eigenvectors from a finite lower triangle of moderate scale.
fn eigen<T: Scalar>(lower: &DMatrix<T>) -> Result<(DVector<f64>, DMatrix<T>)> {
    let dim = lower.nrows();
    let mut values = vec![T::zero(); dim];
    let mut vectors = check::zeros("the matrix of eigenvectors", dim, dim)?;
    if !backend::eigen(View::of(lower), &mut values, target(&mut vectors)) {
        return Err(Error::NoConvergence {
            what: "the eigendecomposition",
        });
    }
    Ok((
        DVector::from_iterator(dim, values.iter().map(|value| value.real())),
        vectors,
    ))
}
