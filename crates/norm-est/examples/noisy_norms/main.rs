//! Estimates the norm of each row of a noisy `.npy` file, or shows the estimators on real data.

mod npy;

use anyhow::{Context, Result};
use clap::Parser;
use ndarray::{Array1, Array2};
use norm_est::{Estimator, FitCheck, NormModel, NormPosteriors};
use rand::{Rng, SeedableRng};
use std::io::Write;
use std::path::PathBuf;

/// Estimates the norm of each row of a noisy array.
///
/// Each output line holds a row's optimal estimate and the two ends of its credible interval.
/// Notes go to standard error. Without a file, it measures every estimator on handwritten digits.
#[derive(Parser)]
#[command(name = "noisy_norms", allow_negative_numbers = true)]
struct Options {
    /// A NumPy array with one noisy vector per row.
    #[arg(requires = "noise_std")]
    file: Option<PathBuf>,
    /// The standard deviation of the noise in each entry.
    #[arg(long)]
    noise_std: Option<f64>,
    /// Takes a zero-mean prior of this scale, and does not fit a mean and scale.
    #[arg(long, requires = "file")]
    signal_std: Option<f64>,
    /// Fits a full covariance. Needs `--features correlated`.
    #[arg(long, requires = "file", conflicts_with = "signal_std")]
    correlated: bool,
    /// The probability that an interval holds the norm.
    #[arg(long, default_value_t = 0.95)]
    level: f64,
}

fn main() -> std::process::ExitCode {
    let options = Options::parse();
    let noise_std = options.noise_std.unwrap_or(4.35);
    let result = match &options.file {
        Some(file) => {
            estimate_file(file, noise_std, &options).with_context(|| file.display().to_string())
        }
        None => measure_on_digits(noise_std, options.level),
    };
    let is_closed_pipe = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
    match result {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
        _ => std::process::ExitCode::SUCCESS,
    }
}

fn estimate_file(file: &PathBuf, noise_std: f64, options: &Options) -> Result<()> {
    let ys = npy::rows(&std::fs::read(file)?)?;
    let white = |model: NormModel| {
        anyhow::Ok((
            model.posterior_rows(ys.view())?,
            model.check_fit(ys.view())?,
        ))
    };
    let ((posteriors, check), instead) = if options.correlated {
        (
            correlated(&ys, noise_std)?,
            "The data may be far from Gaussian, or --noise-std may be wrong.",
        )
    } else if let Some(signal_std) = options.signal_std {
        let model = NormModel::new(ys.ncols(), noise_std)?.with_signal_std(signal_std)?;
        (
            white(model)?,
            "Leave out --signal-std to fit a mean and scale.",
        )
    } else {
        anyhow::ensure!(
            ys.nrows() != 1,
            "one row is too few to fit a mean and scale; pass --signal-std"
        );
        let instead = "Check --noise-std, or fit a full covariance (CorrelatedModel): build with \
                       `--features correlated` and pass --correlated.";
        (white(NormModel::fit(ys.view(), noise_std)?)?, instead)
    };
    let intervals = posteriors.credible_intervals(options.level)?;
    eprintln!(
        "estimate, then its {}% interval",
        (100.0 * options.level) as f32
    );
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    for (estimate, (low, high)) in posteriors.means().iter().zip(intervals) {
        writeln!(out, "{estimate:.15e}\t{low:.15e}\t{high:.15e}")?;
    }
    out.flush()?;
    if !check.fits() {
        eprintln!(
            "misfit: the rows do not follow this model (p < {:.0e}), so its estimates and intervals may \
             be off. {:.0}% of rows are outside its 95% range, and their scale is {:.3} of its own. {instead}",
            check.p_value.max(1e-16),
            100.0 * check.outside_95,
            check.scale_ratio,
        );
    }
    Ok(())
}

#[cfg(feature = "correlated")]
fn correlated(ys: &Array2<f64>, noise_std: f64) -> Result<(NormPosteriors, FitCheck)> {
    // This checks the noise level before squaring hides its sign.
    let variance = NormModel::new(ys.ncols(), noise_std)?.noise_std().powi(2);
    let noise = norm_est::lmmse::Covariance::isotropic(ys.ncols(), variance)?;
    let model = norm_est::CorrelatedModel::fit(ys.view(), &noise)?;
    Ok((
        model.posterior_rows(ys.view())?,
        model.check_fit(ys.view())?,
    ))
}

#[cfg(not(feature = "correlated"))]
fn correlated(_: &Array2<f64>, _: f64) -> Result<(NormPosteriors, FitCheck)> {
    anyhow::bail!("--correlated needs a build with `--features correlated`")
}

fn measure_on_digits(noise_std: f64, level: f64) -> Result<()> {
    let xs = npy::rows(include_bytes!("../../data/digits.npy"))?;
    let (rows, dim) = xs.dim();
    let letter = NormModel::new(dim, noise_std)?;
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let ys = xs.map(|x| x + noise_std * rng.sample::<f64, _>(rand_distr::StandardNormal));
    let fitted = NormModel::fit(ys.view(), noise_std)?;

    let truths: Array1<f64> = xs.outer_iter().map(|x| x.dot(&x).sqrt()).collect();
    let report = |name: &str, estimates: Array1<f64>| {
        let rmse = ((estimates - &truths).pow2().sum() / rows as f64).sqrt();
        println!("{name:<44}{rmse:>7.3}");
    };
    println!(
        "The norms of {rows} handwritten digits of {dim} pixels, in noise of std {noise_std}\n"
    );
    println!("{:<44}{:>7}", "estimator", "RMSE");
    report(
        "optimal, the letter's N(0, I) prior",
        letter.estimate_rows(Estimator::Mmse, ys.view())?,
    );
    let noise_power = dim as f64 * noise_std * noise_std;
    report(
        "√(‖y‖² − nσ²)",
        ys.outer_iter()
            .map(|y| (y.dot(&y) - noise_power).max(0.0).sqrt())
            .collect(),
    );
    for estimator in Estimator::ALL {
        let basis = if estimator == Estimator::Mle {
            "‖y‖"
        } else {
            "fitted mean and scale"
        };
        report(
            &format!("{estimator}, {basis}"),
            fitted.estimate_rows(estimator, ys.view())?,
        );
    }
    let intervals = fitted
        .posterior_rows(ys.view())?
        .credible_intervals(level)?;
    let covered = intervals
        .iter()
        .zip(&truths)
        .filter(|&(&(low, high), truth)| (low..=high).contains(truth));
    let coverage = 100.0 * covered.count() as f64 / rows as f64;
    println!(
        "\nThe fitted model's {}% intervals hold {coverage:.1}% of the true norms.",
        (100.0 * level) as f32
    );
    Ok(())
}
