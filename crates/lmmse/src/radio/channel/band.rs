//! Continuous power spectra, over delay or over Doppler shift: their correlations in closed form,
//! and the few modes that carry them on a set of points.

use std::f64::consts::{PI, TAU};

use nalgebra::DMatrix;

use super::C64;
use crate::linalg::{Target, Update, View};
use crate::{Result, check};

/// The most modes of one band. Finding them takes the square of their number for each point.
const MOST_MODES: usize = 4096;
/// Modes are added until no point has more than this share of its power left, which is a few times
/// the rounding of that share.
pub const LEFT_OUT: f64 = 1e-13;
/// Enough candidate pivots at a time for a fast matrix product.
const CANDIDATES: usize = 32;
/// A pivot with this share of the largest remaining power keeps the factorisation stable.
const LEAST_PIVOT: f64 = 0.25;

/// A spectrum of power 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case", deny_unknown_fields)
)]
pub enum Band {
    Uniform { first: f64, last: f64 },
    Exponential { first: f64, spread: f64 },
    Jakes { max_shift: f64 },
}

/// A covariance on some points, as `vectors · vectorsᴴ` and a remainder.
pub struct Basis {
    pub vectors: DMatrix<C64>,
    /// The largest variance of the remainder.
    pub left_out: f64,
}

/// `exp(−2πi · cycles)`.
pub fn turn(cycles: f64) -> C64 {
    C64::cis(-TAU * cycles.fract())
}

impl Band {
    /// The correlation of two points that lie `lag` apart.
    pub fn correlation(self, lag: f64) -> C64 {
        self.centred(lag) * turn(lag * self.origin())
    }

    fn origin(self) -> f64 {
        match self {
            Self::Uniform { first, last } => first.midpoint(last),
            Self::Exponential { first, .. } => first,
            Self::Jakes { .. } => 0.0,
        }
    }

    /// The Fourier transform of the spectrum about its origin.
    fn centred(self, lag: f64) -> C64 {
        match self {
            Self::Uniform { first, last } => match PI * lag * (last - first) {
                0.0 => C64::ONE,
                angle => (angle.sin() / angle).into(),
            },
            Self::Exponential { spread, .. } => C64::new(1.0, TAU * lag * spread).inv(),
            Self::Jakes { max_shift } => libm::j0(TAU * lag * max_shift).into(),
        }
    }

    /// A pivoted Cholesky factor of the correlations of `points`, which are sorted. Only the
    /// columns of pivots are ever formed.
    pub fn basis(self, points: &[f64]) -> Result<Basis> {
        const WHAT: &str = "the matrix of a spectrum's modes";
        let len = points.len();
        let (mut left, mut factor) = (vec![1.0; len], Vec::<C64>::new());
        let largest = |left: &[f64]| left.iter().copied().fold(0.0, f64::max);
        while largest(&left) > LEFT_OUT {
            let rank = factor.len() / len;
            check::at_most("the rank of a spectrum", rank as u128, MOST_MODES)?;
            check::fits(WHAT, len, rank + CANDIDATES)?;
            let candidates = spread_out_maxima(&left);
            let mut columns = check::capacity(WHAT, len * candidates.len())?;
            for &pivot in &candidates {
                columns.extend(points.iter().map(|at| self.centred(at - points[pivot])));
            }
            check::no_overflow("the phase of a path", &columns)?;
            let found = View::new(&factor, (len, rank));
            found.times_into(
                View::of(&found.select_rows(&candidates)?).adjoint(),
                Target::from_column_major_slice_mut(&mut columns, len, candidates.len()),
                Update::Subtract,
            );
            loop {
                let best = index_of_largest(candidates.iter().map(|&pivot| left[pivot]));
                let (pivot, column) = (candidates[best], &mut columns[best * len..][..len]);
                if left[pivot] <= LEFT_OUT.max(LEAST_PIVOT * largest(&left)) {
                    break;
                }
                let fresh = View::new(&factor[rank * len..], (len, factor.len() / len - rank));
                fresh.times_into(
                    fresh.rows(pivot, 1).adjoint(),
                    Target::from_column_major_slice_mut(column, len, 1),
                    Update::Subtract,
                );
                let scale = left[pivot].sqrt().recip();
                for (entry, left) in column.iter_mut().zip(&mut left) {
                    *entry *= scale;
                    *left -= entry.norm_sqr();
                }
                left[pivot] = 0.0;
                factor.extend_from_slice(column);
            }
        }
        let phases: Vec<C64> = points.iter().map(|at| turn(at * self.origin())).collect();
        check::no_overflow("the phase of a path", &phases)?;
        for column in factor.chunks_exact_mut(len) {
            let entries = column.iter_mut().zip(&phases);
            entries.for_each(|(entry, phase)| *entry *= phase);
        }
        Ok(Basis {
            vectors: DMatrix::from_vec(len, factor.len() / len, factor),
            left_out: largest(&left),
        })
    }
}

fn index_of_largest(values: impl Iterator<Item = f64>) -> usize {
    let best = values.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(0, |(index, _)| index)
}

/// The largest of each stretch of `values`. Neighbours would be too alike to be pivots together.
fn spread_out_maxima(values: &[f64]) -> Vec<usize> {
    let stretch = values.len().div_ceil(CANDIDATES);
    let stretches = values.chunks(stretch).enumerate();
    stretches
        .map(|(k, values)| k * stretch + index_of_largest(values.iter().copied()))
        .collect()
}
