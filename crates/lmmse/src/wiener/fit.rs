//! Predictors and identified systems, fitted to samples.

use super::design::{Design, MAX_FITTED_TAPS, MAX_TAPS, check_shape};
use super::fir::FirWiener;
use super::regression::{fresh_error, least_squares, residuals_by_order};
use super::series::Centred;
use super::toeplitz;
use crate::{Result, Scalar, check};

/// The Yule-Walker fit pads the series with zeros. Least squares is tried where the error inside the
/// series is under this share of the padded one, and used where its own error is too.
const CLEARLY_LOWER: f64 = 0.75;
/// With fewer rows than twice the order and this many, only a fit that is all but exact is not luck.
const SPARE_ROWS: usize = 8;
const ALL_BUT_EXACT: f64 = 1e-10;
/// The Yule-Walker error is reported as textbooks define it while fresh data would raise it by less
/// than this factor.
const NEGLIGIBLE_OPTIMISM: f64 = 1.1;
/// The highest order that [`select_order`] tries by least squares, whose time grows as its square.
const HIGHEST_EXACT_ORDER: usize = 256;

/// The Yule-Walker predictor of a series' centred values.
struct YuleWalker<T: Scalar> {
    fir: FirWiener<T>,
    /// On the padded series.
    error: f64,
}

impl<T: Scalar> YuleWalker<T> {
    fn new(auto: &[T], order: usize, horizon: usize) -> Result<Self> {
        let fir = FirWiener::from_correlations(&auto[..order], &auto[horizon..][..order])?;
        let error = auto[0].real() - fir.design.explained_power;
        Ok(Self { fir, error })
    }

    /// Whether its error comes largely from the padding, so that it may be beaten by much.
    fn suffers_from_padding(&self, values: &[T], horizon: usize) -> Result<bool> {
        let first = self.fir.taps().len() - 1;
        let (outputs, targets) = (self.fir.filter(values)?, &values[first + horizon..]);
        let pairs = outputs[first..].iter().zip(targets);
        let misses: f64 = pairs.map(|(&y, &d)| (y - d).modulus_squared()).sum();
        Ok(misses < CLEARLY_LOWER * self.error * targets.len() as f64)
    }

    /// The error on fresh data, by Akaike's final prediction error. The padding tapers the far lags,
    /// which so count as less than a whole weight each.
    fn fresh_error(&self, len: usize) -> f64 {
        let share = (self.fir.taps().len() + 1) as f64 / len as f64;
        let fitted = share * (1.0 - share / 2.0);
        self.error * ((1.0 + fitted) / (1.0 - fitted) / NEGLIGIBLE_OPTIMISM).max(1.0)
    }
}

impl<T: Scalar> FirWiener<T> {
    /// The filter that best turns `input` into `desired`, by least squares with an offset. It
    /// recovers a noiseless FIR system to the precision that the input allows, and assumes nothing
    /// before the first sample. Where the input does not excite the system, it gives the taps of least
    /// norm. [`Self::mse`] is the error to expect on fresh data, which includes that of the taps.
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
        let mut fir =
            Self::new(least_squares(&input, &Centred::new("desired", desired, 1)?, taps, 0)?.0)?;
        fir.design.rest = (T::zero(), fir.offset());
        Ok(fir)
    }

    /// The predictor whose output at time `n` estimates `series[n + horizon]` from the latest
    /// `order` samples. The last output of [`Self::filter`] is the forecast.
    ///
    /// It is the Yule-Walker fit, with the mean removed and divisor N. That fit pads the series with
    /// zeros, which ruins it for a nearly deterministic series such as a tone; where least squares
    /// is clearly better, least squares is used.
    ///
    /// # Errors
    /// If `order` or `horizon` is 0, `order` is above [`MAX_TAPS`], the series has fewer than
    /// `order + horizon` samples, or a sample is not finite.
    pub fn predictor(series: &[T], order: usize, horizon: usize) -> Result<Self> {
        check_shape(order, 0, MAX_TAPS)?;
        check::at_least("horizon", horizon, 1)?;
        let centred = Centred::new("series", series, order.saturating_add(horizon))?;
        let auto = centred.autocorrelation(order + horizon);
        let fit = YuleWalker::new(&auto, order, horizon)?;
        let mse = centred.power(fit.fresh_error(series.len()));

        let rows = series.len() + 1 - order - horizon;
        if order <= MAX_FITTED_TAPS
            && rows >= order + 2
            && fit.suffers_from_padding(&centred.values, horizon)?
        {
            let (design, error) = least_squares(&centred, &centred, order, horizon)?;
            if error <= share_to_beat(rows, order) * fit.fresh_error(series.len()) {
                return Self::new(design);
            }
        }
        Self::new(Design {
            rest: (centred.mean, centred.mean),
            explained_power: centred.power(fit.fir.design.explained_power),
            mse: Some(mse),
            ..fit.fir.design
        })
    }
}

/// The share of the Yule-Walker error under which least squares on this many rows is believed.
fn share_to_beat(rows: usize, order: usize) -> f64 {
    if rows >= 2 * order + SPARE_ROWS {
        CLEARLY_LOWER
    } else {
        ALL_BUT_EXACT
    }
}

/// The order, from 1 to `max_order`, at which to [predict](FirWiener::predictor) a series: the one
/// of least description length (Schwarz's Bayesian information criterion), under the fit that the
/// predictor will use.
///
/// # Errors
/// If `max_order` is 0, above [`MAX_TAPS`] or not under the length of the series, or a sample is
/// not finite.
pub fn select_order<T: Scalar>(series: &[T], max_order: usize) -> Result<usize> {
    check_shape(max_order, 0, MAX_TAPS)?;
    let centred = Centred::new("series", series, max_order + 1)?;
    let auto = centred.autocorrelation(max_order + 1);
    let errors = toeplitz::recursion(&auto, &auto).errors;
    let order = shortest_description(&errors, series.len(), |_| 1.0);

    let padded = YuleWalker::new(&auto, order, 1)?;
    let highest = max_order
        .min(HIGHEST_EXACT_ORDER)
        .min((series.len() + 1) / 3);
    let rows = series.len() - highest;
    if highest == 0 || rows < highest + 2 || !padded.suffers_from_padding(&centred.values, 1)? {
        return Ok(order);
    }
    let residuals = residuals_by_order(&centred, highest)?;
    // Hurvich and Tsai's correction, for orders that leave few rows to spare.
    let exact = shortest_description(&residuals, rows, |order| {
        rows as f64 / (rows - order - 1) as f64
    });
    let error = fresh_error(residuals[exact], rows, exact);
    let is_better =
        error <= share_to_beat(series.len() - exact, exact) * padded.fresh_error(series.len());
    Ok(if is_better { exact } else { order })
}

/// The best order from 1, given the error at each from 0 and a factor on its penalty.
fn shortest_description(errors: &[f64], rows: usize, factor: impl Fn(usize) -> f64) -> usize {
    let n = rows as f64;
    let length = |order: usize| n * errors[order].ln() + order as f64 * n.ln() * factor(order);
    let best = (1..errors.len()).min_by(|&a, &b| length(a).total_cmp(&length(b)));
    best.unwrap_or(1)
}
