//! Simulates the estimators of a noisy vector's norm from the command line.

use crate::plot::{Chart, Mark, Scale};
use anyhow::{Context, Result, ensure};
use sim::scenario::{NormsOnly, VectorNorm};
use sim::{Comparison, Runner};
use std::io::Write;
use std::path::{Path, PathBuf};

const MOST_TRIALS: u64 = 1_000_000_000_000;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The dimension. A list, such as 3,10,100, makes a sweep.
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',')]
    dim: Vec<usize>,
    /// The standard deviation of the noise, or a list of them.
    #[arg(long, required = true, num_args = 1.., value_delimiter = ',')]
    noise_std: Vec<f64>,
    /// Trials for each dimension and noise level, from 2 to 10^12.
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(2..=MOST_TRIALS))]
    trials: u64,
    /// The same seed gives the same result on any number of threads.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Draws every entry of each vector. Drawing only the two norms has the same law and is faster.
    #[arg(long)]
    full_vectors: bool,
    /// Draws the MSEs against the longer list.
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

#[derive(serde::Serialize)]
struct Row {
    dim: usize,
    noise_std: f64,
    estimator: String,
    mse: f64,
    std_error: f64,
    exact: f64,
    bias: f64,
    bias_std_error: f64,
    trials: u64,
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(path) = &options.plot {
        // Found out now, not after a long run.
        ensure!(
            path.extension()
                .is_some_and(|e| e.eq_ignore_ascii_case("svg")),
            "--plot is {}, expected FILE.svg",
            path.display()
        );
        let folder = path
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .unwrap_or(Path::new("."));
        ensure!(
            folder.is_dir(),
            "--plot: there is no folder {}",
            folder.display()
        );
    }
    let rows: Vec<Row> = simulate(options)?
        .iter()
        .flat_map(|(point, result)| rows(*point, result, options.seed))
        .collect();
    std::io::stdout().write_all(&format(&rows, options.format)?)?;
    if let Some(path) = &options.plot {
        std::fs::write(path, chart(&rows, options).svg()?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn simulate(options: &Options) -> sim::Result<Vec<((usize, f64), Comparison)>> {
    let points: Vec<_> = options
        .dim
        .iter()
        .flat_map(|&dim| options.noise_std.iter().map(move |&std| (dim, std)))
        .collect();
    // indicatif draws only on a terminal.
    let bar = indicatif::ProgressBar::new(options.trials.saturating_mul(points.len() as u64));
    let advance = |progress: sim::Progress| {
        bar.set_position(bar.position() / progress.total * progress.total + progress.done)
    };
    let runner = Runner::new(options.seed, options.trials).on_progress(&advance);
    let results = match options.full_vectors {
        true => runner.sweep(points, |&(dim, std)| VectorNorm::new(dim, std)),
        false => runner.sweep(points, |&(dim, std)| NormsOnly::new(dim, std)),
    };
    bar.finish_and_clear();
    results
}

fn rows(
    (dim, noise_std): (usize, f64),
    result: &Comparison,
    seed: u64,
) -> impl Iterator<Item = Row> {
    result.estimators().iter().map(move |errors| Row {
        dim,
        noise_std,
        estimator: errors.name().to_owned(),
        mse: errors.mse().value,
        std_error: errors.mse().std_error,
        exact: errors.exact_mse().unwrap_or(f64::NAN),
        bias: errors.bias()[0].value,
        bias_std_error: errors.bias()[0].std_error,
        trials: result.trials(),
        seed,
    })
}

fn format(rows: &[Row], format: Format) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    match format {
        Format::Table => {
            writeln!(
                out,
                "       dim  noise_std  estimator                mse  std_error       exact        bias"
            )?;
            for Row {
                dim,
                noise_std,
                estimator,
                mse,
                std_error,
                exact,
                bias,
                ..
            } in rows
            {
                writeln!(
                    out,
                    "{dim:>10} {noise_std:>10?}  {estimator:<16} {mse:>11.5e} {std_error:>10.1e} {exact:>11.5e} {bias:>11.3e}"
                )?;
            }
        }
        Format::Csv => {
            let mut table = csv::Writer::from_writer(&mut out);
            rows.iter().try_for_each(|row| table.serialize(row))?;
            table.flush()?;
        }
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(rows)?)?,
    }
    Ok(out)
}

fn chart(rows: &[Row], options: &Options) -> Chart {
    let by_dim = options.dim.len() >= options.noise_std.len();
    let place = |row: &Row| {
        if by_dim {
            row.dim as f64
        } else {
            row.noise_std
        }
    };
    let series = |row: &Row| match by_dim {
        true => format!("{}, σ = {:?}", row.estimator, row.noise_std),
        false => format!("{}, n = {}", row.estimator, row.dim),
    };
    let scale = |value: &dyn Fn(&Row) -> f64| {
        let (low, high) = rows
            .iter()
            .map(value)
            .fold((f64::MAX, 0f64), |(low, high), v| (low.min(v), high.max(v)));
        if low > 0.0 && high > 20.0 * low {
            Scale::Log
        } else {
            Scale::Linear
        }
    };
    let x = (
        if by_dim {
            "dimension n"
        } else {
            "noise std σ"
        },
        scale(&place),
    );
    let mut chart = Chart::new(
        "Exact MSE (lines) and simulated MSE (circles)",
        x,
        ("MSE", scale(&|row| row.mse)),
    );
    let mut names: Vec<String> = Vec::new();
    for name in rows.iter().map(series) {
        if !names.contains(&name) {
            let mut own: Vec<_> = rows.iter().filter(|row| series(row) == name).collect();
            own.sort_by(|a, b| place(a).total_cmp(&place(b)));
            let (mark, colour) = (
                [Mark::Line, Mark::Dashed, Mark::Dotted][names.len() / 4 % 3],
                names.len() % 4,
            );
            chart.add(
                &name,
                mark,
                colour,
                own.iter().map(|row| (place(row), row.exact)),
            );
            chart.add(
                "",
                Mark::Circles,
                colour,
                own.iter().map(|row| (place(row), row.mse)),
            );
            names.push(name);
        }
    }
    chart
}
