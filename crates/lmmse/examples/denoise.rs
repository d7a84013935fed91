//! Denoises a series: a synthetic heartbeat, or a CSV file of one column.
//!
//! `cargo run --release -p lmmse --example denoise [FILE]`. With a file, the clean series goes to
//! standard output.

use std::error::Error;
use std::io::{BufWriter, Write, stdout};

use lmmse::{Scalar, denoise};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

fn heartbeat(sample: usize) -> f64 {
    let bump =
        |centre: f64, width: f64| (-(((sample % 300) as f64 - centre) / width).powi(2)).exp();
    0.15 * bump(40.0, 12.0) + bump(100.0, 5.0) - 0.25 * bump(110.0, 5.0) + 0.3 * bump(200.0, 25.0)
}

fn demonstrate() -> Result<(), Box<dyn Error>> {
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
        "error with {} taps: {:.5} predicted, {:.5} measured",
        result.taps,
        result.mse,
        mse(&result.signal)
    );
    Ok(())
}

fn denoise_file(path: &str) -> Result<(), Box<dyn Error>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .trim(csv::Trim::All)
        .from_path(path)?;
    let mut noisy = Vec::new();
    for (index, record) in reader.records().enumerate() {
        let record = record?;
        let text = record.iter().collect::<Vec<_>>().join(",");
        match text.trim_end_matches(',').parse::<f64>() {
            Ok(value) => noisy.push(value),
            Err(_) if index == 0 => eprintln!("skipping the header {text:?}"),
            Err(_) => {
                return Err(format!("row {} is {text:?}, expected one number", index + 1).into());
            }
        }
    }
    let (result, mut out) = (denoise(&noisy)?, BufWriter::new(stdout().lock()));
    eprintln!(
        "noise variance {:.3e}, {} taps",
        result.noise_variance, result.taps
    );
    result
        .signal
        .iter()
        .try_for_each(|value| writeln!(out, "{value}"))?;
    Ok(out.flush()?)
}

fn main() -> std::process::ExitCode {
    let result = std::env::args()
        .nth(1)
        .map_or_else(demonstrate, |path| denoise_file(&path));
    u8::from(
        result
            .inspect_err(|error| eprintln!("error: {error}"))
            .is_err(),
    )
    .into()
}
