//! A large ill-conditioned model, by Householder QR with sorted rows and pivoted columns.

use nalgebra::DMatrix;

use super::model::{Factored, Model};
use crate::Result;
use crate::linalg::scalar::Scalar;
use crate::linalg::semidefinite::SQUARABLE;
use crate::linalg::{
    Householder, Update, View, check, descending, place_columns, row_norms, scale_columns, target,
};

/// Rows within this ratio of each other count as one size, as does a pivot with its row.
const EVEN: f64 = 1e4;

impl<T: Scalar> Model<'_, T> {
    /// First `A = Q₁ R` without the directions that are only rounding, which a diffuse prior would
    /// take for information. Then `[R; I] = Q₂ U`, so the error factor is `F = L U⁻¹`, and the gain
    /// is `F` times the adjoint of `Q₁` times the rows of `Q₂` that belong to `R`.
    pub(super) fn by_reflections(self) -> Result<Option<Factored<T>>> {
        let count = self.h.nrows();
        let a = self.whitened(0..count)?;
        let (sources, sizes) = (a.ncols(), row_norms(View::of(&a)));
        let lengths: Vec<f64> = a.column_iter().map(|column| column.norm()).collect();
        if sources == 0
            || !sizes.iter().all(|&size| size < SQUARABLE.end)
            || self.cancels(|k| lengths[k])
        {
            return Ok(None);
        }
        let order = descending(&sizes);
        let rounding = 8.0 * f64::EPSILON * (count.min(sources) as f64).sqrt();
        let floors: Vec<f64> = lengths.iter().map(|length| rounding * length).collect();
        let first = Householder::pivoted(View::of(&a).select_rows(&order)?, &floors)?;
        drop(a);

        // Among uneven rows, the rounding left by a strong one that cancels would bury a weak one.
        let pivot = |k: usize| {
            if k < first.rank() {
                first.r[(k, k)].modulus()
            } else {
                0.0
            }
        };
        let uneven = sizes[order[0]] > EVEN * sizes[order[count - 1]].max(1.0);
        if uneven && (0..count.min(sources)).any(|k| EVEN * pivot(k) < sizes[order[k]]) {
            return Ok(None);
        }

        // Each step wants the larger of its two rows on the diagonal.
        let (rank, strong) = (
            first.rank(),
            (0..sources).take_while(|&k| pivot(k) > 1.0).count(),
        );
        let place = |k: usize, of_prior: bool| {
            if (k < strong) == of_prior {
                sources + k
            } else {
                k
            }
        };
        let mut stack = check::zeros("the stacked model", sources + rank, sources)?;
        for j in 0..sources {
            (0..rank.min(j + 1)).for_each(|k| stack[(place(k, false), j)] = first.r[(k, j)]);
            stack[(place(j, true), j)] = T::one();
        }
        let second = Householder::new(stack)?;
        let mut factor = self.prior_factor()?.select_columns(&first.order);
        View::of(&second.r).divide_by_upper(target(&mut factor));

        let mut basis = DMatrix::identity(sources + rank, sources);
        second.apply(&mut basis)?;
        let own: Vec<usize> = (0..rank).map(|k| place(k, false)).collect();
        let own = View::of(&basis).select_rows(&own)?;
        let mut sorted_gain = check::zeros("the gain", count, factor.nrows())?;
        let top = target(&mut sorted_gain).subrows_mut(0, rank);
        View::of(&own).times_into(View::of(&factor).adjoint(), top, Update::Replace);
        first.apply(&mut sorted_gain)?;
        let mut gain = place_columns(&sorted_gain.adjoint(), &order, count)?;
        scale_columns(&mut gain, &self.weights(0..count));
        Ok(Some((gain, factor)))
    }
}
