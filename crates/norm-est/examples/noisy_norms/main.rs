//! Estimates the norm of each row of a noisy file, or shows the estimate on real data.

mod demonstration;
mod estimate;
mod input;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use ndarray::ArrayD;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// Estimates the norm of each row of a noisy array, with a prior learnt from the rows themselves.
///
/// Each output line holds a row's estimate and the two ends of its interval; a row with a missing
/// value gives NaN. Notes go to standard error. Without a file, it shows its accuracy on real data.
#[derive(Parser)]
#[command(name = "noisy_norms", allow_negative_numbers = true)]
struct Options {
    /// A .npy, .npz or CSV file with one noisy vector per row. Beyond two axes, the last is the vector.
    #[arg(requires = "noise_std")]
    file: Option<PathBuf>,
    /// The standard deviation of the noise in each entry.
    #[arg(long)]
    noise_std: Option<f64>,
    /// Each number is the magnitude of DIM noisy real numbers: for MRI, twice the number of coils.
    #[arg(
        long,
        value_name = "DIM",
        requires = "file",
        conflicts_with = "correlated"
    )]
    magnitudes: Option<usize>,
    /// The CSV columns to read, by name or by number from 1, or the array of a .npz file.
    #[arg(long, value_delimiter = ',', requires = "file")]
    column: Vec<String>,
    /// Writes the results to this .npy or .csv file, and not to standard output.
    #[arg(long, requires = "file")]
    output: Option<PathBuf>,
    /// Takes a zero-mean Gaussian prior of this scale, and learns none.
    #[arg(long, requires = "file")]
    signal_std: Option<f64>,
    /// Fits a Gaussian prior with a full covariance. Needs `--features correlated`.
    #[arg(long, requires = "file", conflicts_with = "signal_std")]
    correlated: bool,
    /// The probability that an interval holds the norm.
    #[arg(long, default_value_t = 0.95)]
    level: f64,
}

fn main() -> std::process::ExitCode {
    let is_closed_pipe = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
    match run(&Options::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
        _ => std::process::ExitCode::SUCCESS,
    }
}

fn run(options: &Options) -> Result<()> {
    // This refuses a bad level or noise level before any long work.
    norm_est::confidence_interval(1, options.noise_std.unwrap_or(0.0), 0.0, options.level)?;
    let (Some(file), Some(noise_std)) = (&options.file, options.noise_std) else {
        return demonstration::run(options.noise_std, options.level);
    };
    let is_npy = options
        .output
        .as_deref()
        .map(|path| is_npy(path, file))
        .transpose()?;
    let results = input::read(file, &options.column)
        .and_then(|numbers| estimate::file(numbers, noise_std, options));
    let results = results.with_context(|| file.display().to_string())?;
    eprintln!(
        "estimate, then its {}% interval",
        (100.0 * options.level) as f32
    );
    let Some(path) = &options.output else {
        return write_lines(std::io::stdout().lock(), &results, '\t');
    };
    let write = || {
        if is_npy == Some(true) {
            return Ok(ndarray_npy::write_npy(path, &results)?);
        }
        let mut out = std::fs::File::create(path)?;
        writeln!(out, "estimate,low,high")?;
        write_lines(out, &results, ',')
    };
    write().with_context(|| path.display().to_string())
}

fn is_npy(output: &Path, input: &Path) -> Result<bool> {
    let is_input = output
        .canonicalize()
        .is_ok_and(|output| input.canonicalize().is_ok_and(|input| input == output));
    ensure!(
        !is_input,
        "--output {} would overwrite the input",
        output.display()
    );
    match output
        .extension()
        .map(|extension| extension.to_ascii_lowercase())
    {
        Some(extension) if extension == "npy" || extension == "csv" => Ok(extension == "npy"),
        _ => bail!(
            "--output {} has an unknown format, expected .npy or .csv",
            output.display()
        ),
    }
}

fn write_lines(out: impl Write, results: &ArrayD<f64>, gap: char) -> Result<()> {
    let (mut out, progress) = (
        BufWriter::new(out),
        estimate::progress("writing", results.len() / 3),
    );
    for (index, row) in results.rows().into_iter().enumerate() {
        writeln!(
            out,
            "{:.15e}{gap}{:.15e}{gap}{:.15e}",
            row[0], row[1], row[2]
        )?;
        if index % estimate::CHUNK_ROWS == 0 {
            progress.set_position(index as u64);
        }
    }
    Ok(out.flush()?)
}
