//! Predictors and identified systems, fitted to samples.

use super::fir::{Design, check_shape};
use super::series::{Centred, Windows, correlate, sum};
use super::toeplitz;
use crate::linalg::semidefinite::Hermitian;
use crate::{FirWiener, MAX_TAPS, Result, Scalar, check};

/// The most taps in a filter fitted by least squares or cleaned of noise, which takes cubic time.
pub const MAX_FITTED_TAPS: usize = 8192;

impl<T: Scalar> FirWiener<T> {
    /// The filter that best turns `input` into `desired`, by least squares with an offset. It
    /// recovers a noiseless FIR system exactly, and assumes nothing before the first sample.
    ///
    /// # Errors
    /// If `taps` is 0 or above [`MAX_FITTED_TAPS`], the signals differ in length or have fewer than
    /// `2 · taps + 1` samples, or a sample is not finite.
    ///
    /// ```
    /// let input = [1.0, -2.0, 4.0, 3.0, 0.0, 5.0];
    /// let desired = [2.0, -5.0, 10.0, 2.0, -3.0, 10.0];
    /// let fir = lmmse::FirWiener::<f64>::identify(&input, &desired, 2)?;
    /// assert!((fir.taps()[0] - 2.0).abs() < 1e-12 && (fir.taps()[1] + 1.0).abs() < 1e-12);
    /// # Ok::<(), lmmse::Error>(())
    /// ```
    pub fn identify(input: &[T], desired: &[T], taps: usize) -> Result<Self> {
        check_shape(taps, 0, MAX_FITTED_TAPS)?;
        check::length("desired", desired.len(), input.len())?;
        let input = Centred::new("input", input, 2 * taps + 1)?;
        let mut fir = Self::new(least_squares(
            &input,
            &Centred::new("desired", desired, 1)?,
            taps,
            0,
        )?)?;
        fir.design.rest = (T::zero(), fir.offset());
        Ok(fir)
    }

    /// The predictor whose output at time `n` estimates `series[n + horizon]` from the latest
    /// `order` samples. The last output of [`Self::filter`] is the forecast.
    ///
    /// It is the Yule-Walker fit, with the mean removed and divisor N. That fit pads the series with
    /// zeros, which ruins it for a nearly deterministic series such as a tone; where least squares
    /// has under a quarter of its error, least squares is used.
    ///
    /// # Errors
    /// If `order` or `horizon` is 0, `order` is above [`MAX_TAPS`], the series has fewer than
    /// `order + horizon` samples, or a sample is not finite.
    pub fn predictor(series: &[T], order: usize, horizon: usize) -> Result<Self> {
        check_shape(order, 0, MAX_TAPS)?;
        check::at_least("horizon", horizon, 1)?;
        let centred = Centred::new("series", series, order.saturating_add(horizon))?;
        let auto = centred.autocorrelation(order + horizon);
        let fit = Self::from_correlations(&auto[..order], &auto[horizon..])?;
        let error = auto[0].real() - fit.design.explained_power;

        let rows = series.len() + 1 - order - horizon;
        if order <= MAX_FITTED_TAPS && rows >= order + 2 {
            // Only an error that comes largely from the padding can be beaten by much.
            let outputs = fit.filter(&centred.values)?;
            let targets = &centred.values[order - 1 + horizon..];
            let misses = outputs[order - 1..]
                .iter()
                .zip(targets)
                .map(|(&y, &d)| (y - d).modulus_squared());
            if misses.sum::<f64>() < 0.75 * error * rows as f64 {
                let design = least_squares(&centred, &centred, order, horizon)?;
                // With few rows to spare, only a fit that is all but exact is not luck.
                let share = if rows >= 2 * order + 8 { 0.25 } else { 1e-10 };
                if design.mse <= Some(centred.power(share * error)) {
                    return Self::new(design);
                }
            }
        }
        Self::new(Design {
            rest: (centred.mean, centred.mean),
            explained_power: centred.power(fit.design.explained_power),
            mse: Some(centred.power(error)),
            ..fit.design
        })
    }
}

/// Regresses `desired[n + lead]` on the latest `taps` inputs and a constant.
fn least_squares<T: Scalar>(
    input: &Centred<T>,
    desired: &Centred<T>,
    taps: usize,
    lead: usize,
) -> Result<Design<T>> {
    let (x, d) = (
        &input.values[..input.values.len() - lead],
        &desired.values[taps - 1 + lead..],
    );
    let Windows {
        count,
        means,
        mut products,
    } = Windows::new(x, taps)?;
    let (count, d_mean) = (count as f64, sum(d).unscale(count as f64));
    let unit = products.diagonal().map(T::real).max().sqrt();
    for (j, mut column) in products.column_iter_mut().enumerate() {
        column
            .iter_mut()
            .zip(&means)
            .for_each(|(entry, mean)| *entry -= means[j] * mean.conjugate());
    }
    let mut cross = correlate(d, x, taps);
    cross
        .iter_mut()
        .zip(&means)
        .for_each(|(sum, mean)| *sum = sum.unscale(count) - d_mean * mean.conjugate());
    let weights = Hermitian {
        lower: products,
        stds: vec![unit; taps],
    }
    .solve(&cross)?;

    let through = |values: &[T], map: fn(T) -> T| {
        weights
            .iter()
            .zip(values)
            .fold(T::zero(), |sum, (&weight, &value)| {
                sum + weight * map(value)
            })
    };
    let explained = through(&cross, T::conjugate).real();
    let variance = d
        .iter()
        .map(|&d| (d - d_mean).modulus_squared())
        .sum::<f64>()
        / count;
    let level = desired.mean + (d_mean - through(&means, |mean| mean)).scale(desired.scale);
    Ok(Design {
        taps: weights
            .iter()
            .map(|weight| weight.scale(desired.scale).unscale(input.scale))
            .collect(),
        rest: (input.mean, level),
        explained_power: desired.power(explained),
        mse: Some(desired.power((variance - explained) * count / (count - taps as f64 - 1.0))),
    })
}

/// The order, from 1 to `max_order`, at which to [predict](FirWiener::predictor) a series: the one
/// of least description length (Schwarz's Bayesian information criterion).
///
/// # Errors
/// If `max_order` is 0, above [`MAX_TAPS`] or not under the length of the series, or a sample is
/// not finite.
pub fn select_order<T: Scalar>(series: &[T], max_order: usize) -> Result<usize> {
    check_shape(max_order, 0, MAX_TAPS)?;
    let auto = Centred::new("series", series, max_order + 1)?.autocorrelation(max_order + 1);
    let (errors, count) = (
        toeplitz::recursion(&auto, &auto).errors,
        series.len() as f64,
    );
    let length = |order: usize| count * errors[order].ln() + order as f64 * count.ln();
    Ok((1..errors.len())
        .min_by(|&a, &b| length(a).total_cmp(&length(b)))
        .unwrap_or(1))
}
