//! Checking and factoring positive semidefinite matrices, whatever their units.
//!
//! Every tolerance applies to the matrix scaled to a unit diagonal.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::{View, eigen, scale_columns, scale_rows, target};
use crate::linalg::scalar::compiled_once;
use crate::linalg::simd::vectorised;
use crate::{Error, Result, Scalar, check};

/// The relative asymmetry taken for rounding. An inverse of condition number 1e8 has this much.
pub const ASYMMETRY: f64 = 1e-8;

/// How many times the rank cut a negative eigenvalue may be before it counts as real.
pub const NEGATIVE_MARGIN: f64 = 100.0;

/// Eigenvalues up to this size are rounding noise on a zero.
pub fn rank_cut(dim: usize, largest_eigenvalue: f64) -> f64 {
    10.0 * dim as f64 * f64::EPSILON * largest_eigenvalue
}

/// Visits the lower triangle in short runs of one column, ordered so that the mirror entries
/// stay in the cache too.
#[inline(always)]
pub fn for_lower_strips(dim: usize, mut visit: impl FnMut(usize, Range<usize>)) {
    const STRIP: usize = 64;
    for first in (0..dim).step_by(STRIP) {
        let end = (first + STRIP).min(dim);
        (0..end).for_each(|column| visit(column, first.max(column)..end));
    }
}

/// The lower triangle of the Hermitian part of a square `matrix`, whose entry (i, j) has the
/// natural size `scales[i] * scales[j]`.
pub fn lower_triangle<T: Scalar>(
    argument: &'static str,
    matrix: &DMatrix<T>,
    scales: &[f64],
) -> Result<DMatrix<T>> {
    let dim = scales.len();
    let mut lower = check::zeros(argument, dim, dim)?;
    if symmetrise(matrix.as_slice(), scales, lower.as_mut_slice()) {
        return Ok(lower);
    }
    check::finite_columns(argument, matrix.as_slice(), dim)?;
    let gap = |i, j| matrix[(j, i)].conjugate() - matrix[(i, j)];
    let mut cells = (0..dim).flat_map(|column| (column..dim).map(move |row| (row, column)));
    let fault = cells.find(|&(i, j)| !is_rounding(gap(i, j), scales[i], scales[j]));
    let (row, column) = fault.unwrap_or_default();
    Err(Error::NotHermitian {
        argument,
        row,
        column,
    })
}

#[inline(always)]
fn is_rounding<T: Scalar>(gap: T, row_scale: f64, column_scale: f64) -> bool {
    gap.norm1() <= ASYMMETRY * column_scale * row_scale
}

compiled_once! {
    /// Averages each entry of `from` with its mirror image into the lower triangle of `to`. Returns
    /// whether all pairs agree, which a pair with a NaN or an infinity does not.
    fn symmetrise(from: &[T], scales: &[f64], to: &mut [T]) -> bool = average_mirrored
}

fn average_mirrored<T: Scalar>(from: &[T], scales: &[f64], to: &mut [T]) -> bool {
    let dim = scales.len();
    for_lower_strips(dim, |column, rows| {
        let span = column * dim + rows.start..column * dim + rows.end;
        let mirrored = from[rows.start * dim..].chunks_exact(dim);
        to[span]
            .iter_mut()
            .zip(mirrored)
            .for_each(|(to, row)| *to = row[column]);
    });
    vectorised!(_ => {
        let mut agree = true;
        for j in 0..dim {
            let span = j * (dim + 1)..(j + 1) * dim;
            let (from, to, scales) = (&from[span.clone()][..dim - j], &mut to[span][..dim - j], &scales[j..]);
            for i in 0..dim - j {
                let gap = to[i].conjugate() - from[i];
                agree &= is_rounding(gap, scales[i], scales[0]);
                to[i] = from[i] + gap.scale(0.5);
            }
        }
        agree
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
    pub fn checked(argument: &'static str, matrix: &DMatrix<T>) -> Result<Self> {
        let dim = matrix.nrows();
        check::at_least(argument, dim, 1)?;
        check::shape(argument, matrix.shape(), (dim, dim))?;
        let stds = Self::stds(matrix);
        if let Some(index) = stds.iter().position(|std| !std.is_finite()) {
            check::finite_columns(argument, matrix.as_slice(), dim)?;
            let variance = matrix[(index, index)].real();
            return Err(Error::NotPositiveSemidefinite { argument, variance });
        }
        Ok(Self {
            lower: lower_triangle(argument, matrix, &stds)?,
            stds,
        })
    }

    /// Takes a matrix that is known to be valid, and clears its upper triangle.
    pub fn trusted(mut matrix: DMatrix<T>) -> Self {
        clear_upper(&mut matrix);
        Self {
            stds: Self::stds(&matrix),
            lower: matrix,
        }
    }

    fn stds(matrix: &DMatrix<T>) -> Vec<f64> {
        (0..matrix.nrows())
            .map(|i| matrix[(i, i)].real().sqrt())
            .collect()
    }

    /// The Cholesky factor, if the matrix is clearly of full rank.
    pub fn full_rank_cholesky(self) -> Option<DMatrix<T>> {
        let dim = self.stds.len();
        // The trace bounds the largest eigenvalue; 10 covers the error of the estimate.
        self.cholesky_above(10.0 * rank_cut(dim, dim as f64))
    }

    /// The Cholesky factor, if no eigenvalue lies below `floor`. Success of the factorisation
    /// alone proves little: many exactly singular matrices pass it.
    pub fn cholesky_above(mut self, floor: f64) -> Option<DMatrix<T>> {
        let clear = super::backend::cholesky(&mut self.lower)
            && (floor == 0.0 || eigenvalues_exceed(&self.lower, &self.stds, floor));
        clear_upper(&mut self.lower);
        clear.then_some(self.lower)
    }

    /// The solution of `self · x = b`, or the one of least norm if there are many.
    pub fn solve(self, b: &[T]) -> Result<Vec<T>> {
        let Some(lower) = self.clone().full_rank_cholesky() else {
            return self.spectrum("the matrix of correlations")?.solve(b);
        };
        let mut x = DMatrix::from_column_slice(b.len(), 1, b);
        View::of(&lower).solve_lower(target(&mut x));
        View::of(&lower).adjoint().solve_upper(target(&mut x));
        Ok(x.data.into())
    }

    /// The eigendecomposition in the units of `stds`.
    pub fn spectrum(self, argument: &'static str) -> Result<Spectrum<T>> {
        let Self { mut lower, stds } = self;
        for column in 0..stds.len() {
            for row in column..stds.len() {
                let entry = &mut lower[(row, column)];
                if !entry.is_zero() {
                    *entry = entry.unscale(stds[row]).unscale(stds[column]);
                }
                // A correlation this large, as with a coordinate of no variance, needs no more proof.
                let correlation = entry.norm1();
                if correlation > 1e100 || correlation.is_nan() {
                    return Err(Error::NotPositiveSemidefinite {
                        argument,
                        variance: -correlation,
                    });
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

fn clear_upper<T: Scalar>(matrix: &mut DMatrix<T>) {
    let dim = matrix.nrows();
    (0..dim).for_each(|j| matrix.as_mut_slice()[j * dim..][..j].fill(T::zero()));
}

/// The least eigenvalue at which squaring a factor costs no more than two or three digits.
pub const WELL_CONDITIONED: f64 = 1e-2;

/// The Cholesky factor of a matrix that was made by squaring a factor, if that neither overflowed
/// nor underflowed and no eigenvalue lies below `floor`.
pub fn cholesky_of_square<T: Scalar>(squared: DMatrix<T>, floor: f64) -> Option<DMatrix<T>> {
    let squared = Hermitian::trusted(squared);
    let in_range = squared.stds.iter().all(|std| (1e-150..1e150).contains(std));
    in_range.then(|| squared.cholesky_above(floor))?
}

/// Whether the eigenvalues of `factor · factorᴴ`, scaled to a unit diagonal, are above `floor`.
fn eigenvalues_exceed<T: Scalar>(factor: &DMatrix<T>, stds: &[f64], floor: f64) -> bool {
    // With a unit diagonal, all eigenvalues but one multiply to less than e.
    let pivots = stds
        .iter()
        .enumerate()
        .map(|(i, std)| factor[(i, i)].real() / std);
    if pivots.product::<f64>().powi(2) > std::f64::consts::E * floor {
        return true;
    }
    // Inverse iteration from a vector with no pattern that a null vector could share.
    let start = |i: usize| (((i + 1) * (i + 1)) as f64 * 0.618_033_988_749_895).fract() - 0.5;
    let mut probe = DMatrix::from_fn(stds.len(), 1, |i, _| T::from_real(start(i) * stds[i]));
    let factor = View::of(factor);
    factor.solve_lower(target(&mut probe));
    factor.adjoint().solve_upper(target(&mut probe));
    scale_rows(&mut probe, stds);
    let before = probe.norm_squared();
    scale_rows(&mut probe, stds);
    factor.solve_lower(target(&mut probe));
    before > floor * probe.norm_squared()
}

/// `diag(stds) · vectors · diag(values) · vectorsᴴ · diag(stds)`, with ascending `values`.
pub struct Spectrum<T> {
    pub values: DVector<f64>,
    pub vectors: DMatrix<T>,
    pub stds: Vec<f64>,
}

impl<T: Scalar> Spectrum<T> {
    pub fn rank_cut(&self) -> f64 {
        rank_cut(self.values.len(), self.values.max().max(0.0))
    }

    /// Refuses an eigenvalue that is negative by much more than `noise`.
    pub fn check(&self, argument: &'static str, noise: f64) -> Result<()> {
        match self.values[0] {
            variance if variance >= -NEGATIVE_MARGIN * noise => Ok(()),
            variance => Err(Error::NotPositiveSemidefinite { argument, variance }),
        }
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
    pub fn whitener(&self) -> DMatrix<T> {
        let mut whitener = self.weighted_vectors(self.rank_cut(), |value| value.sqrt().recip());
        scale_rows(&mut whitener, &self.inverse_stds());
        whitener
    }

    /// The pseudo-inverse times `b`.
    pub fn solve(&self, b: &[T]) -> Result<Vec<T>> {
        let whitener = self.whitener();
        let white = View::of(&whitener)
            .adjoint()
            .times(View::new(b, (b.len(), 1)))?;
        Ok(View::of(&whitener).times(View::of(&white))?.data.into())
    }

    /// A thin factor of the matrix, without the eigenvalues up to `cut`.
    pub fn factor(&self, cut: f64) -> DMatrix<T> {
        let mut factor = self.weighted_vectors(cut, f64::sqrt);
        scale_rows(&mut factor, &self.stds);
        factor
    }
}
