//! From the numbers of a file to an estimate and an interval for each vector, without copying them.

use crate::Options;
use crate::input::Numbers;
use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ndarray::{Array2, ArrayD, ArrayView2, Axis, Dimension, Order, ShapeBuilder, aview1};
use norm_est::{AdaptiveModel, Complex, Entry, Field, FitCheck, NormModel, NormPosteriors};

pub const CHUNK_ROWS: usize = 1 << 14;
/// Fewer rows are done before a bar could be read.
const LONG_WORK: usize = 200_000;

/// Gives the posteriors of some rows.
type Model<'a, T> = Box<dyn Fn(ArrayView2<T>) -> norm_est::Result<NormPosteriors> + 'a>;

pub fn progress(job: &'static str, rows: usize) -> ProgressBar {
    if rows < LONG_WORK {
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("{msg} {wide_bar} {eta}").expect("the template is valid");
    ProgressBar::new(rows as u64)
        .with_style(style)
        .with_message(job)
        .with_finish(ProgressFinish::AndClear)
}

/// The results have the shape of the input, with three numbers in place of each vector or magnitude.
pub fn file(numbers: Numbers, noise_std: f64, options: &Options) -> Result<ArrayD<f64>> {
    match (numbers, options.magnitudes) {
        (Numbers::Single(values), Some(dim)) => magnitudes(values, dim, noise_std, options),
        (Numbers::Double(values), Some(dim)) => magnitudes(values, dim, noise_std, options),
        (_, Some(_)) => bail!("the numbers are complex, but --magnitudes expects real ones"),
        (Numbers::Single(values), None) => vectors(values, noise_std, options),
        (Numbers::Double(values), None) => vectors(values, noise_std, options),
        (Numbers::ComplexSingle(values), None) => vectors(values, noise_std, options),
        (Numbers::ComplexDouble(values), None) => vectors(values, noise_std, options),
    }
}

fn magnitudes<T: Entry<Field = f64>>(
    values: ArrayD<T>,
    dim: usize,
    noise_std: f64,
    options: &Options,
) -> Result<ArrayD<f64>> {
    let last = Axis(values.ndim());
    each_vector(values.insert_axis(last), options, |ys| {
        Ok(match options.signal_std {
            Some(signal_std) => {
                let model = NormModel::new(dim, noise_std)?.with_signal_std(signal_std)?;
                Box::new(move |ys| model.posterior_from_norms(ys.column(0).mapv(T::widen).view()))
            }
            None => {
                let model = AdaptiveModel::fit_magnitudes(ys, dim, noise_std)?;
                Box::new(move |ys| model.posterior_magnitudes(ys))
            }
        })
    })
}

fn vectors<T: Entry<Field: Kind>>(
    values: ArrayD<T>,
    noise_std: f64,
    options: &Options,
) -> Result<ArrayD<f64>> {
    ensure!(
        values.ndim() > 0,
        "the array is a single number, expected vectors; or pass --magnitudes"
    );
    let values = if values.ndim() == 1 {
        values.insert_axis(Axis(0))
    } else {
        values
    };
    each_vector(values, options, |ys| {
        if options.correlated {
            return T::Field::correlated(ys, noise_std);
        }
        let Some(signal_std) = options.signal_std else {
            let model = AdaptiveModel::fit(ys, noise_std)?;
            return Ok(Box::new(move |ys| model.posterior_rows(ys)));
        };
        let model = T::Field::white(ys.ncols(), noise_std)?.with_signal_std(signal_std)?;
        report(model.check_fit(ys)?, "--signal-std");
        Ok(Box::new(move |ys| model.posterior_rows(ys)))
    })
}

fn each_vector<T: Entry<Field: Kind>>(
    values: ArrayD<T>,
    options: &Options,
    fit: impl FnOnce(ArrayView2<T>) -> Result<Model<'static, T>>,
) -> Result<ArrayD<f64>> {
    ensure!(
        !values.is_empty(),
        "the shape is {:?}, expected at least one number",
        values.shape()
    );
    let is_magnitude = options.magnitudes.is_some();
    let is_wrong = |entry: &T| {
        let Complex { re, im } = entry.widen().into();
        re.is_infinite() | im.is_infinite() | (is_magnitude & (re < 0.0))
    };
    if values.fold(false, |any, entry| any | is_wrong(entry))
        && let Some((place, entry)) = values.indexed_iter().find(|(_, entry)| is_wrong(entry))
    {
        let (place, sign) = (
            &place.slice()[..values.ndim() - usize::from(is_magnitude)],
            if is_magnitude { " ≥ 0" } else { "" },
        );
        bail!(
            "the entry at {place:?}, counted from 0, is {:?}, expected a finite number{sign}",
            entry.widen()
        );
    }
    let order = if values.is_standard_layout() {
        Order::C
    } else {
        Order::F
    };
    let mut shape = values.shape().to_vec();
    let dim = std::mem::replace(&mut shape[values.ndim() - 1], 3);
    let rows = values.len() / dim;
    let mut ys = values.into_shape_with_order(((rows, dim), order))?;

    // Complete rows move up over the others, and their results move back down afterwards.
    let is_nan = |entry: &T| Into::<Complex<f64>>::into(entry.widen()).is_nan();
    let has_gaps = ys.fold(false, |any, entry| any | is_nan(entry));
    let is_complete: Vec<bool> = if has_gaps {
        ys.outer_iter().map(|y| !y.iter().any(is_nan)).collect()
    } else {
        Vec::new()
    };
    let complete = || (0..is_complete.len()).filter(|&row| is_complete[row]);
    let kept = if has_gaps { complete().count() } else { rows };
    ensure!(kept > 0, "every row has a missing value");
    for (to, from) in complete().enumerate() {
        (0..dim).for_each(|column| ys.swap((to, column), (from, column)));
    }
    let (ys, progress) = (
        ys.slice_axis(Axis(0), (..kept).into()),
        progress("estimating", kept),
    );
    let (model, mut results) = (fit(ys)?, Array2::zeros((rows, 3).set_f(order == Order::F)));
    for (ys, mut out) in ys
        .axis_chunks_iter(Axis(0), CHUNK_ROWS)
        .zip(results.axis_chunks_iter_mut(Axis(0), CHUNK_ROWS))
    {
        let posteriors = model(ys)?;
        let found = posteriors
            .means()
            .into_iter()
            .zip(posteriors.credible_intervals(options.level)?);
        out.outer_iter_mut()
            .zip(found)
            .for_each(|(mut out, (mean, (low, high)))| out.assign(&aview1(&[mean, low, high])));
        progress.inc(ys.nrows() as u64);
    }
    if has_gaps {
        results
            .slice_axis_mut(Axis(0), (kept..).into())
            .fill(f64::NAN);
        for (from, to) in (0..kept).rev().zip(complete().rev()) {
            (0..3).for_each(|column| results.swap((to, column), (from, column)));
        }
        eprintln!(
            "{} of {rows} rows have a missing value, and give NaN",
            rows - kept
        );
    }
    Ok(results.into_shape_with_order((shape, order))?)
}

fn report(check: FitCheck, flag: &str) {
    if !check.fits() {
        eprintln!(
            "misfit: the rows do not follow this model (p < {:.0e}), so its estimates and intervals may \
             be off. {:.0}% of rows are outside its 95% range, and their scale is {:.3} of its own. \
             Check --noise-std, or leave out {flag} to learn the prior.",
            check.p_value.max(1e-16),
            100.0 * check.outside_95,
            check.scale_ratio,
        );
    }
}

/// The Gaussian models for real or for complex vectors.
trait Kind: Field + Into<Complex<f64>> {
    fn white(dim: usize, noise_std: f64) -> norm_est::Result<NormModel<Self>>;
    fn correlated<T: Entry<Field = Self>>(
        ys: ArrayView2<T>,
        noise_std: f64,
    ) -> Result<Model<'static, T>>;
}

macro_rules! kind {
    ($field:ty, $white:path) => {
        impl Kind for $field {
            fn white(dim: usize, noise_std: f64) -> norm_est::Result<NormModel<Self>> {
                $white(dim, noise_std)
            }

            #[cfg(feature = "correlated")]
            fn correlated<T: Entry<Field = Self>>(
                ys: ArrayView2<T>,
                noise_std: f64,
            ) -> Result<Model<'static, T>> {
                let noise = norm_est::lmmse::Covariance::isotropic(ys.ncols(), noise_std.powi(2))?;
                let model = norm_est::CorrelatedModel::fit(ys, &noise)?;
                report(model.check_fit(ys)?, "--correlated");
                Ok(Box::new(move |ys| model.posterior_rows(ys)))
            }

            #[cfg(not(feature = "correlated"))]
            fn correlated<T: Entry>(_: ArrayView2<T>, _: f64) -> Result<Model<'static, T>> {
                bail!("--correlated needs a build with `--features correlated`")
            }
        }
    };
}

kind!(f64, NormModel::new);
kind!(Complex<f64>, NormModel::complex);
