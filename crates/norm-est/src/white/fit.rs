//! Fitting the white prior to noisy rows.

use crate::error::{self, Result};
use crate::rows::{Entry, Field, all_rows_finite, distances, norm, parts, reals};
use crate::white::model::NormModel;
use ndarray::{ArrayView2, Axis};

impl<F: Field> NormModel<F> {
    /// Fits the signal's mean and scale to noisy rows whose noise level is known.
    ///
    /// The mean is that of the rows, and τ² is their variance about it less σ². Where that is
    /// below its own standard error the rows cannot tell it from 0, so τ² is taken to be the
    /// standard error and the mean is shrunk to keep E‖X‖² at the mean of ‖y‖² − nσ². Posteriors and
    /// [`check_fit`](Self::check_fit) allow for the error of the fit; a `with_` method drops that.
    ///
    /// ```
    /// use norm_est::{NormModel, ndarray::array};
    ///
    /// let model = NormModel::fit(array![[5.0, 25.0], [15.0, 15.0]].view(), 3.0)?;
    /// assert_eq!(model.signal_mean(), Some(&[10.0, 20.0][..]));
    /// assert!((model.signal_std() - 4.0).abs() < 1e-14);
    /// # Ok::<(), norm_est::Error>(())
    /// ```
    ///
    /// # Errors
    /// There are fewer than 2 rows or no columns, an entry is not finite, or `noise_std` is
    /// negative or not finite.
    pub fn fit<T: Entry<Field = F>>(ys: ArrayView2<T>, noise_std: f64) -> Result<Self> {
        let dim = error::count("dim", ys.ncols(), 1, usize::MAX)?;
        let rows = error::count("the number of rows to fit", ys.nrows(), 2, usize::MAX)?;
        let noise_std = error::non_negative("noise_std", noise_std)?;
        let mut from_mean = error::zeros(rows)?;
        let mut mean = column_means(ys)?;
        distances(ys, parts(&mean), 0, &mut from_mean)?;
        let entries = rows as f64 * dim as f64;
        let observed_std =
            error::in_range("the spread of the rows", None, norm(&from_mean))? / entries.sqrt();

        // Variances are in units of the larger of the two, so that none overflows.
        let unit = observed_std.max(noise_std).max(f64::MIN_POSITIVE);
        let noise = (noise_std / unit).powi(2);
        let excess = (observed_std / unit).powi(2) - noise;
        let variance = excess.max(noise * (2.0 / (entries * F::PARTS as f64)).sqrt());
        if variance > excess {
            let mean_rms = norm(parts(&mean)) / (dim as f64).sqrt();
            let kept = (1.0 - (variance - excess) * (unit / mean_rms).powi(2))
                .max(0.0)
                .sqrt();
            mean.iter_mut().for_each(|entry| *entry = *entry * kept);
        }
        Self::build(dim, noise_std, unit * variance.sqrt(), Some(&mean))?.fitted_on(Some(rows))
    }
}

fn column_means<T: Entry>(ys: ArrayView2<T>) -> Result<Vec<T::Field>> {
    let mut mean = ndarray::Array1::from(error::zeros::<T::Field>(ys.ncols())?);
    let weight = 1.0 / ys.nrows() as f64;
    // Summing differences from the first row keeps the spread of data with a large offset.
    let first = ys.row(0).map(|entry| entry.widen() * weight);
    if ys.ncols() < 12 || ys.stride_of(Axis(0)).abs() < ys.stride_of(Axis(1)).abs() {
        // In blocks, so that short rows stay in the cache while each column is summed.
        for ys in ys.axis_chunks_iter(Axis(0), 512) {
            ndarray::Zip::from(&mut mean)
                .and(&first)
                .and(ys.columns())
                .for_each(|mean, &first, column| {
                    *mean = column.fold(*mean, |sum, entry| sum + (entry.widen() * weight - first));
                });
        }
    } else {
        for y in ys.outer_iter() {
            ndarray::Zip::from(&mut mean)
                .and(&first)
                .and(y)
                .for_each(|mean, &first, entry| {
                    *mean = *mean + (entry.widen() * weight - first);
                });
        }
    }
    mean.zip_mut_with(&ys.row(0), |mean, first| *mean = *mean + first.widen());
    if reals(mean.view()).any(|part| !part.is_finite()) {
        all_rows_finite("y", ys)?;
    }
    Ok(mean.to_vec())
}
