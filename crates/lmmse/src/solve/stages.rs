//! Methods that reduce a model to simpler ones, which they hand to `solve`.

use nalgebra::DMatrix;

use super::model::{Factored, Model};
use super::partition::triangulate;
use crate::Result;
use crate::covariance::{Covariance, Dense, Given};
use crate::linalg::scalar::Scalar;
use crate::linalg::semidefinite::{Hermitian, WELL_CONDITIONED, cholesky_of_square};
use crate::linalg::{View, descending, place_columns, target};

/// A lower triangular factor of the noise with its rows in `order`, if it has full rank.
fn lower_factor<T: Scalar>(noise: &Dense<T>, order: &[usize]) -> Result<Option<DMatrix<T>>> {
    if noise.factor.ncols() < order.len() {
        return Ok(None);
    }
    let sorted = View::of(&noise.matrix).select(order, order)?;
    if noise.given == Given::Matrix {
        return Ok(Hermitian::trusted(sorted).full_rank_cholesky());
    }
    if let Some(lower) = cholesky_of_square(sorted, WELL_CONDITIONED) {
        return Ok(Some(lower));
    }
    let qr = triangulate(&View::of(&noise.factor).select_rows(order)?)?;
    Ok(qr.map(|(qr, _)| qr.r.adjoint()))
}

impl<T: Scalar> Model<'_, T> {
    pub(super) fn by_whitening(
        self,
        solve: impl Fn(Model<T>) -> Result<Factored<T>>,
    ) -> Result<Option<Factored<T>>> {
        let Some(noise) = self.noise.as_dense() else {
            return Ok(None);
        };
        // Whitening mixes each row into the later ones, so the strongest rows must come last.
        let (count, signals) = (
            self.h.nrows(),
            self.h.times_sizes(self.prior.stds().as_slice()),
        );
        let weaknesses: Vec<f64> = (0..count)
            .map(|i| self.noise.variance(i).sqrt() / signals[i])
            .collect();
        let order = descending(&weaknesses);
        let Some(lower) = lower_factor(noise, &order)? else {
            return Ok(None);
        };
        let mut white = self.h.select_rows(&order)?;
        View::of(&lower).solve_lower(target(&mut white));
        let noise = &Covariance::isotropic(count, 1.0)?;
        let (mut gain, factor) = solve(Model {
            h: View::of(&white),
            noise,
            ..self
        })?;
        View::of(&lower).divide_by_lower(target(&mut gain));
        Ok(Some((place_columns(&gain, &order, count)?, factor)))
    }

    /// The posterior of the exact measurements is the prior for the others.
    pub(super) fn exact_first(
        self,
        solve: impl Fn(Model<T>) -> Result<Factored<T>>,
    ) -> Result<Factored<T>> {
        let (exact, noisy): (Vec<usize>, Vec<usize>) =
            (0..self.h.nrows()).partition(|&i| self.noise.variance(i) == 0.0);
        let stage = |prior: &Covariance<T>, rows: &[usize]| {
            let (h, noise) = (self.h.select_rows(rows)?, &self.noise.select(rows)?);
            solve(Model {
                prior,
                h: View::of(&h),
                noise,
            })
        };
        let (exact_gain, factor) = stage(self.prior, &exact)?;
        let (gain, factor) = stage(&Covariance::of_factor(factor)?, &noisy)?;
        let mut gain = place_columns(&gain, &noisy, self.h.nrows())?;
        let overlap = View::of(&gain).times(self.h)?;
        let exact_gain = &exact_gain - View::of(&overlap).times(View::of(&exact_gain))?;
        exact
            .iter()
            .enumerate()
            .for_each(|(k, &i)| gain.set_column(i, &exact_gain.column(k)));
        Ok((gain, factor))
    }
}
