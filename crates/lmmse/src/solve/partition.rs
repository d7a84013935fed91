//! Conditioning on exact measurements, from the rows of a factor of the joint covariance.

use nalgebra::DMatrix;

use super::model::{Factored, Model};
use crate::Result;
use crate::linalg::scalar::{Scalar, largest};
use crate::linalg::semidefinite::{SQUARABLE, entry_noise};
use crate::linalg::{Householder, View, check, descending, row_norms, target};

/// A variable that keeps less than this share of its spread, given the others, has lost half its
/// digits. The covariance matrix would have lost them all.
const LEAST_KEPT: f64 = 1e-8;

/// The largest loading of each source, with each variable in its own unit.
fn source_sizes<T: Scalar>(factor: &DMatrix<T>, stds: &[f64]) -> Vec<f64> {
    let units: Vec<f64> = stds
        .iter()
        .map(|std| std.max(f64::MIN_POSITIVE).recip())
        .collect();
    let size = |source: &[T]| {
        largest(
            source
                .iter()
                .zip(&units)
                .map(|(loading, &unit)| loading.scale(unit)),
        )
    };
    factor.as_slice().chunks(stds.len()).map(size).collect()
}

/// The adjoint of `factor`, with its sources in `order`.
fn sorted_adjoint<T: Scalar>(factor: &DMatrix<T>, order: &[usize]) -> Result<DMatrix<T>> {
    View::of(factor).adjoint().select_rows(order)
}

/// The QR of the adjoint of `factor`, and the order of its sources, if no variable is nearly a
/// combination of the earlier ones.
pub fn triangulate<T: Scalar>(factor: &DMatrix<T>) -> Result<Option<(Householder<T>, Vec<usize>)>> {
    let stds = row_norms(View::of(factor));
    if factor.ncols() < stds.len() || !stds.iter().all(|std| SQUARABLE.contains(std)) {
        return Ok(None);
    }
    let order = descending(&source_sizes(factor, &stds));
    let qr = Householder::new(sorted_adjoint(factor, &order)?)?;
    let independent = (0..stds.len()).all(|i| qr.r[(i, i)].modulus() >= LEAST_KEPT * stds[i]);
    Ok(independent.then_some((qr, order)))
}

/// Once the sources are rotated so that the first few make up x, the rest make up the error.
pub fn condition<T: Scalar>(
    hidden: DMatrix<T>,
    observed: DMatrix<T>,
) -> Result<Option<Factored<T>>> {
    let Some((qr, order)) = triangulate(&observed)? else {
        return Ok(None);
    };
    let (count, stds) = (observed.nrows(), row_norms(View::of(&hidden)));
    let mut rotated = sorted_adjoint(&hidden, &order)?;
    qr.apply_adjoint(&mut rotated)?;
    let rotated = View::of(&rotated);
    let mut factor = rotated
        .rows(count, order.len() - count)
        .adjoint()
        .to_matrix()?;
    // Only if no source is dwarfed can a variable that cancels be known to be determined.
    let even = source_sizes(&hidden, &stds)
        .iter()
        .all(|&size| size == 0.0 || size >= LEAST_KEPT);
    for (i, kept) in row_norms(View::of(&factor)).into_iter().enumerate() {
        if even && kept <= entry_noise(order.len()) * stds[i] {
            factor.row_mut(i).fill(T::zero());
        } else if kept < LEAST_KEPT * stds[i] {
            return Ok(None);
        }
    }
    let mut gain = rotated.rows(0, count).adjoint().to_matrix()?;
    View::of(&qr.r).adjoint().divide_by_lower(target(&mut gain));
    Ok(Some((gain, factor)))
}

impl<T: Scalar> Model<'_, T> {
    /// The joint factor of θ and x is `[L, 0; H L, N]`, for noise `N Nᴴ`.
    pub(super) fn by_triangle(self) -> Result<Option<Factored<T>>> {
        let (prior, noise) = (self.prior_factor()?, self.noise.factor()?);
        let (signal, sources) = (
            self.prior.mapped_factor(self.h)?,
            prior.ncols() + noise.ncols(),
        );
        // A row of H L, or its noise, that is lost in the rounding of its terms needs rotations.
        let terms = self.h.times_sizes(self.prior.stds().as_slice());
        let parts = row_norms(View::of(&signal))
            .into_iter()
            .zip(row_norms(View::of(&noise)));
        let lost = |((signal, noise), terms): ((f64, f64), f64)| {
            signal < LEAST_KEPT * terms.max(noise) || (0.0 < noise && noise < LEAST_KEPT * signal)
        };
        if sources < signal.nrows() || parts.zip(terms).any(lost) {
            return Ok(None);
        }
        check::fits("the joint factor", signal.nrows() + prior.nrows(), sources)?;
        let mut observed = signal.resize_horizontally(sources, T::zero());
        observed
            .columns_range_mut(prior.ncols()..)
            .copy_from(&noise);
        condition(prior.resize_horizontally(sources, T::zero()), observed)
    }
}
