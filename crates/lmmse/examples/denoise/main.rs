//! Denoises a file, or a synthetic heartbeat.
//!
//! `cargo run --release -p lmmse --example denoise -- --help`

mod input;

use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use input::Numbers;
use lmmse::nalgebra::DMatrix;
use lmmse::{
    Covariance, DenoiseOptions, Scalar, denoise, denoise_channels, denoise_image, denoise_with,
};
use ndarray::ArrayD;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// Removes white noise from a series, several channels or an image, and prints the result as CSV.
#[derive(Parser)]
#[command(allow_negative_numbers = true)]
struct Options {
    /// A CSV, .npy or .npz file with one row for each sample. Without it, a demonstration runs.
    file: Option<PathBuf>,
    /// The standard deviation of the noise. By default it is estimated.
    #[arg(long, requires = "file")]
    noise_std: Option<f64>,
    /// A column to denoise, by name or by number from 1. Several are denoised together. By default all
    /// are, except one that counts up in even steps, like a time.
    #[arg(long, requires = "file", value_delimiter = ',')]
    column: Vec<String>,
    /// Takes the table for a grey image.
    #[arg(long, requires = "file")]
    image: bool,
}

fn heartbeat(sample: usize) -> f64 {
    let bump =
        |centre: f64, width: f64| (-(((sample % 300) as f64 - centre) / width).powi(2)).exp();
    0.15 * bump(40.0, 12.0) + bump(100.0, 5.0) - 0.25 * bump(110.0, 5.0) + 0.3 * bump(200.0, 25.0)
}

fn demonstrate() -> Result<()> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let clean: Vec<f64> = (0..20_000).map(heartbeat).collect();
    let noisy: Vec<f64> = clean
        .iter()
        .map(|s| s + 0.1 * f64::standard_normal(&mut rng))
        .collect();
    let result = denoise(&noisy)?;
    let mse = |series: &[f64]| {
        series
            .iter()
            .zip(&clean)
            .map(|(x, s)| (x - s).powi(2))
            .sum::<f64>()
            / clean.len() as f64
    };
    println!(
        "noise variance: {:.5} estimated, {:.5} measured",
        result.noise_variance,
        mse(&noisy)
    );
    println!(
        "error: {:.5} predicted, {:.5} measured",
        result.mse,
        mse(&result.signal)
    );
    Ok(())
}

/// Whether a column counts up in even steps, but for the rounding of its printed digits.
fn is_time<T: Scalar>(column: &[T]) -> bool {
    let step = (column[column.len() - 1] - column[0]).real() / (column.len() - 1) as f64;
    let is_even = |pair: &[T]| ((pair[1] - pair[0]).real() - step).abs() <= step / 2.0;
    step > 0.0 && column.windows(2).all(is_even)
}

fn clean<T: Scalar>(array: &ArrayD<T>, options: &Options) -> Result<DMatrix<T>> {
    let shape = array.shape();
    ensure!(
        matches!(shape.len(), 1 | 2) && !array.is_empty(),
        "the array has the shape {shape:?}; expected a series or a table"
    );
    let mut table =
        DMatrix::from_row_iterator(shape[0], array.len() / shape[0], array.iter().copied());
    let is_empty = |&k: &usize| table.column(k).iter().all(|value| value.real().is_nan());
    let empty: Vec<usize> = (0..table.ncols()).filter(is_empty).collect();
    if empty.len() < table.ncols() && !options.image {
        table = table.remove_columns_at(&empty);
    }
    if let Some(at) = table.iter().position(|value| !value.is_finite()) {
        anyhow::bail!("sample {} is missing or not finite", at % shape[0] + 1);
    }
    let variance = options.noise_std.map(|std| std * std);
    if options.image {
        let found = denoise_image(&table, variance)?;
        report(found.noise_variance, found.mse);
        return Ok(found.image);
    }
    if table.nrows() == 1 {
        table = table.transpose();
    }
    let time = table.as_slice().chunks(table.nrows()).position(is_time);
    if let Some(time) = time.filter(|_| options.column.is_empty() && table.ncols() > 1) {
        eprintln!(
            "leaving out column {}, which counts up like a time",
            time + 1
        );
        table = table.remove_column(time);
    }
    if table.ncols() == 1 {
        let found = denoise_with(
            table.as_slice(),
            DenoiseOptions {
                noise_variance: variance,
                taps: None,
            },
        )?;
        report(found.noise_variance, found.mse);
        return Ok(DMatrix::from_vec(table.nrows(), 1, found.signal));
    }
    let noise = variance.map(|variance| Covariance::isotropic(table.ncols(), variance));
    let found = denoise_channels(&table.transpose(), noise.transpose()?.as_ref())?;
    for (&variance, &mse) in found.noise_variances.iter().zip(&found.mses) {
        report(variance, mse);
    }
    Ok(found.signals.transpose())
}

fn report(noise_variance: f64, mse: f64) {
    eprintln!(
        "noise std {:.3e}, predicted error {:.3e}",
        noise_variance.sqrt(),
        mse.sqrt()
    );
}

fn print<T: Scalar>(table: &DMatrix<T>) -> Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    for row in table.row_iter() {
        for (index, value) in row.iter().enumerate() {
            write!(out, "{}{value}", if index == 0 { "" } else { "," })?;
        }
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

/// Where no column is named and the table holds text, reads the columns of numbers.
fn read(path: &Path, columns: &[String]) -> Result<Numbers> {
    // A wider table with text in it needs --column.
    const MOST_COLUMNS: usize = 16;
    let error = match input::read(path, columns) {
        Err(error) if columns.is_empty() && path.is_file() => error,
        other => return other,
    };
    let holds_samples = |number: &String| {
        let column = input::read(path, std::slice::from_ref(number)).and_then(Numbers::into_real);
        column.is_ok_and(|column| !is_time(&column.iter().copied().collect::<Vec<_>>()))
    };
    let numbers = (1..=MOST_COLUMNS).map(|number| number.to_string());
    let usable: Vec<String> = numbers.filter(holds_samples).collect();
    if usable.is_empty() {
        return Err(error);
    }
    eprintln!("reading only column {}, since {error}", usable.join(", "));
    input::read(path, &usable)
}

fn denoise_file(path: &Path, options: &Options) -> Result<()> {
    let std = options.noise_std.unwrap_or(0.0);
    ensure!(
        std >= 0.0 && std.is_finite(),
        "--noise-std is {std}; expected a finite number, 0 or more"
    );
    let numbers = read(path, &options.column).with_context(|| path.display().to_string())?;
    match numbers {
        Numbers::ComplexDouble(array) => print(&clean(&array, options)?),
        Numbers::ComplexSingle(array) => print(&clean(
            &array.mapv(|z| lmmse::Complex::new(z.re.into(), z.im.into())),
            options,
        )?),
        real => print(&clean(&real.into_real()?, options)?),
    }
}

fn main() -> std::process::ExitCode {
    let options = Options::parse();
    let result = options
        .file
        .as_ref()
        .map_or_else(demonstrate, |path| denoise_file(path, &options));
    let failure = result.inspect_err(|error| eprintln!("error: {error:#}"));
    u8::from(failure.is_err()).into()
}
