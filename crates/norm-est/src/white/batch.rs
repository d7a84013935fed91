//! The white model's estimators on the rows of an array.

use crate::error::{self, Result};
use crate::law::deficit_curve::DeficitCurve;
use crate::law::posterior::NormPosteriors;
use crate::rows::{Ahead, Entry, Field};
use crate::white::model::{Estimator, NormModel, trusted_centre};
use ndarray::{Array1, ArrayView1, ArrayView2, Axis};

/// Rows summed before they become estimates: enough for long reads, while the sums stay in the cache.
/// A power of two would put all streams in the same cache sets.
const BLOCK_ROWS: usize = 4000;

static FLAT: DeficitCurve = DeficitCurve::FLAT;

impl<F: Field> NormModel<F> {
    /// Estimates ‖X‖ for each row of `ys`, on one thread and in one pass.
    ///
    /// `ys` may hold single or double precision in any memory layout.
    ///
    /// ```
    /// use norm_est::{Estimator, NormModel, ndarray::array};
    ///
    /// let ys = array![[3.0f32, 4.0], [0.0, 1.0]];
    /// let norms = NormModel::new(2, 0.0)?.estimate_rows(Estimator::Mmse, ys.view())?;
    /// assert_eq!(norms, array![5.0, 1.0]);
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    ///
    /// # Errors
    /// The rows have the wrong length, or an entry is not finite; the first such row is named.
    pub fn estimate_rows<T: Entry<Field = F>>(
        &self,
        estimator: Estimator,
        ys: ArrayView2<T>,
    ) -> Result<Array1<f64>> {
        let mut out = error::zeros(ys.nrows())?;
        self.estimate_rows_into(estimator, ys, &mut out)?;
        Ok(out.into())
    }

    /// As [`estimate_rows`](Self::estimate_rows), into the caller's buffer.
    ///
    /// # Errors
    /// As `estimate_rows`, or `out` does not have one entry per row. After a bad entry, `out` is
    /// partly overwritten.
    pub fn estimate_rows_into<T: Entry<Field = F>>(
        &self,
        estimator: Estimator,
        ys: ArrayView2<T>,
        out: &mut [f64],
    ) -> Result<()> {
        error::length("each row", ys.ncols(), self.dim())?;
        error::length("out", out.len(), ys.nrows())?;
        self.fill(estimator, ys, out, 0, ys.nrows())
    }

    /// As [`estimate_rows`](Self::estimate_rows), on rayon's threads. Needs the feature `rayon`.
    ///
    /// # Errors
    /// As `estimate_rows`.
    #[cfg(feature = "rayon")]
    pub fn par_estimate_rows<T: Entry<Field = F>>(
        &self,
        estimator: Estimator,
        ys: ArrayView2<T>,
    ) -> Result<Array1<f64>> {
        use rayon::prelude::*;
        const ENTRIES_PER_TASK: usize = 1 << 17;

        error::length("each row", ys.ncols(), self.dim())?;
        let mut out = error::zeros(ys.nrows())?;
        // A task keeps enough rows for a column-major array to be read in whole cache lines.
        let task_rows =
            (ENTRIES_PER_TASK / self.dim()).max(if ys.strides()[1] == 1 { 1 } else { 64 });
        let run = |(task, out): (usize, &mut [f64])| {
            let first = task * task_rows;
            let rows = ys.slice_axis(Axis(0), (first..first + out.len()).into());
            self.fill(estimator, rows, out, first, ys.nrows()).err()
        };
        let failure = match out.len() <= task_rows {
            true => run((0, &mut out)),
            false => out
                .par_chunks_mut(task_rows)
                .enumerate()
                .find_map_first(run),
        };
        failure.map_or(Ok(out.into()), Err)
    }

    /// As [`estimate_from_norm`](Self::estimate_from_norm), for many norms at the batch speed.
    ///
    /// # Errors
    /// A norm is negative or not finite, or the prior mean is not zero.
    pub fn estimate_from_norms(
        &self,
        estimator: Estimator,
        y_norms: ArrayView1<f64>,
    ) -> Result<Array1<f64>> {
        let mut out = error::zeros(y_norms.len())?;
        self.estimate_from_norms_into(estimator, y_norms, &mut out)?;
        Ok(out.into())
    }

    /// As [`estimate_from_norms`](Self::estimate_from_norms), into the caller's buffer.
    ///
    /// # Errors
    /// As `estimate_from_norms`, or `out` does not have one entry per norm.
    pub fn estimate_from_norms_into(
        &self,
        estimator: Estimator,
        y_norms: ArrayView1<f64>,
        out: &mut [f64],
    ) -> Result<()> {
        self.centre_from_norm(estimator, 0.0)?;
        error::length("out", out.len(), y_norms.len())?;
        if let Some(row) = y_norms.iter().position(|&norm| norm < 0.0) {
            let value = y_norms[row];
            return Err(error::Error::NegativeNorm { row, value });
        }
        // A norm is a row with one real entry.
        self.fill(estimator, y_norms.insert_axis(Axis(1)), out, 0, out.len())
    }

    /// The law of ‖X‖ for each row of `ys`.
    ///
    /// # Errors
    /// As [`estimate_rows`](Self::estimate_rows).
    pub fn posterior_rows<T: Entry<Field = F>>(&self, ys: ArrayView2<T>) -> Result<NormPosteriors> {
        let centres = self
            .estimate_rows(Estimator::NormOfMean, ys)?
            .insert_axis(Axis(1));
        Ok(NormPosteriors {
            spread: self.posterior_law(),
            centres,
        })
    }

    /// The law of ‖X‖ for each of many norms ‖y‖.
    ///
    /// # Errors
    /// As [`estimate_from_norms`](Self::estimate_from_norms).
    pub fn posterior_from_norms(&self, y_norms: ArrayView1<f64>) -> Result<NormPosteriors> {
        let centres = self
            .estimate_from_norms(Estimator::NormOfMean, y_norms)?
            .insert_axis(Axis(1));
        Ok(NormPosteriors {
            spread: self.posterior_law(),
            centres,
        })
    }

    /// Estimates the rows that start at `first_row` in a batch of `batch_rows`.
    fn fill<T: Entry>(
        &self,
        estimator: Estimator,
        ys: ArrayView2<T>,
        out: &mut [f64],
        first_row: usize,
        batch_rows: usize,
    ) -> Result<()> {
        let (shift, gain) = self.map_to_centre(estimator, 0);
        let (curve, floor) = match estimator {
            Estimator::Mle | Estimator::NormOfMean => (Some(&FLAT), 0.0),
            Estimator::RootMeanSquare => (Some(&FLAT), self.spread.floor),
            Estimator::Mmse => (self.spread.curve_for(batch_rows), self.spread.floor),
        };
        let blocks = ys
            .axis_chunks_iter(Axis(0), BLOCK_ROWS)
            .zip(out.chunks_mut(BLOCK_ROWS));
        for (block, (ys, out)) in blocks.enumerate() {
            T::sum_squares_of_rows(ys, shift, out);
            let ahead = Some(Ahead::after(ys, out));
            if curve.is_some_and(|curve| curve.means(floor, gain, out, ahead)) {
                continue;
            }
            for (i, out) in out
                .iter_mut()
                .enumerate()
                .filter(|(_, out)| curve.is_none() || out.is_nan())
            {
                let row = Some(first_row + block * BLOCK_ROWS + i);
                let centre = match trusted_centre(*out, gain) {
                    Some(centre) => centre,
                    None => self.rescaled_centre(estimator, ys.row(i), 0, row)?,
                };
                *out = self.finish(estimator, centre, row)?;
            }
        }
        Ok(())
    }
}
