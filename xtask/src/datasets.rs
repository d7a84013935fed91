//! Checks `lmmse` against published results on data sets that are not part of this repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, FirWiener, Gaussian, KalmanFilter, Lmmse, Scalar};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::de::DeserializeOwned;

use crate::generated::table;

#[derive(clap::Args)]
pub struct Options {
    /// The folder with the CSV files that docs/maintaining.md describes.
    folder: PathBuf,
    /// The seed of the noise that is added to the ECG, and of the orders of rows.
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// What is checked, the figure found, and the least that passes.
type Score = (String, f64, f64);

fn read<Row: DeserializeOwned>(folder: &Path, name: &str) -> Result<Vec<Row>> {
    let path = folder.join(format!("{name}.csv"));
    let rows = csv::Reader::from_path(&path).and_then(|file| file.into_deserialize().collect());
    rows.with_context(|| format!("cannot read {}", path.display()))
}

/// The fewest leading digits that agree.
fn digits(found: &[f64], published: &[f64]) -> Result<f64> {
    ensure!(
        found.len() == published.len(),
        "expected {} published values",
        found.len()
    );
    let errors = found
        .iter()
        .zip(published)
        .map(|(found, published)| (found / published - 1.0).abs());
    Ok(-errors.fold(1e-15, f64::max).log10())
}

fn nist(folder: &Path, seed: u64) -> Result<Vec<Score>> {
    const ORDERS: usize = 100;
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let certified: Vec<(String, String, f64, f64)> = read(folder, "nist_certified")?;
    let score = |(name, _, parameters, model, _, _): (String, usize, usize, String, f64, f64)| {
        let rows: Vec<Vec<f64>> = read(folder, &format!("nist_{name}"))?;
        let regressors = |row: &Vec<f64>| match model.as_str() {
            "through_origin" => row[1..].to_vec(),
            "linear_with_intercept" => [&[1.0], &row[1..]].concat(),
            _ => row[1..]
                .iter()
                .flat_map(|x| (0..parameters).map(|j| x.powf(j as f64)))
                .collect(),
        };
        let entries: Vec<f64> = rows.iter().flat_map(regressors).collect();
        ensure!(
            entries.len() == rows.len() * parameters,
            "{name} does not fit its model"
        );
        let h = DMatrix::from_row_slice(rows.len(), parameters, &entries);
        let prior = Gaussian::zero_mean(Covariance::isotropic(parameters, 1e60)?);
        let estimator =
            Lmmse::from_linear_model(&prior, &h, &Covariance::isotropic(rows.len(), 1.0)?)?;
        let fit = estimator.estimate(DVector::from_fn(rows.len(), |i, _| rows[i][0]))?;
        let published: Vec<f64> = certified
            .iter()
            .filter(|row| row.0 == name)
            .map(|row| row.2)
            .collect();
        let least = match name.as_str() {
            "filip" | "wampler4" => 7.0,
            "wampler5" => 5.0,
            _ => 9.0,
        };
        let (batch, noise) = (
            digits(fit.as_slice(), &published)?,
            Covariance::isotropic(1, 1.0)?,
        );
        let (mut order, mut by_rows): (Vec<usize>, _) = ((0..rows.len()).collect(), f64::INFINITY);
        for _ in 0..ORDERS {
            let mut filter = KalmanFilter::new(&prior)?;
            order
                .iter()
                .try_for_each(|&i| filter.update(h.row(i), [rows[i][0]], &noise))?;
            by_rows = by_rows.min(digits(filter.mean().as_slice(), &published)?);
            order.shuffle(&mut rng);
        }
        Ok([
            (format!("NIST {name}, certified digits"), batch, least),
            (
                format!("The same by rows, the worst of {ORDERS} orders"),
                by_rows,
                (10.0 * batch).floor() / 10.0 - 1.0,
            ),
        ])
    };
    let scores: Result<Vec<_>> = read(folder, "nist_summary")?
        .into_iter()
        .map(score)
        .collect();
    Ok(scores?.concat())
}

fn sunspots(folder: &Path) -> Result<Score> {
    /// The Yule-Walker coefficients and innovation standard deviation that statsmodels publishes.
    const PUBLISHED: [f64; 5] = [
        1.28310031,
        -0.45240924,
        -0.20770299,
        0.04794365,
        16.808022730464,
    ];
    let years: Vec<(f64, f64)> = read(folder, "sunspots_yearly")?;
    let fir = FirWiener::predictor(&years.iter().map(|year| year.1).collect::<Vec<_>>(), 4, 1)?;
    let found = [
        fir.taps(),
        &[fir.mse().context("no error is predicted")?.sqrt()],
    ]
    .concat();
    Ok((
        "Sunspots at order 4, published digits".into(),
        digits(&found, &PUBLISHED)?,
        6.9,
    ))
}

fn ecg(folder: &Path, seed: u64) -> Result<Score> {
    let clean = DVector::<f64>::from_vec(read(folder, "ecg_mitbih208_60s")?);
    let (power, mut rng) = (clean.variance(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let noisy = clean.map(|x| x + (0.1 * power).sqrt() * f64::standard_normal(&mut rng));
    let error = DVector::from_vec(lmmse::denoise(noisy.as_slice())?.signal) - &clean;
    let decibels = 10.0 * (power * clean.len() as f64 / error.norm_squared()).log10();
    Ok((
        "ECG at 10 dB after `denoise`, SNR in dB".into(),
        decibels,
        18.5,
    ))
}

pub fn run(Options { folder, seed }: &Options) -> Result<()> {
    let scores = [
        nist(folder, *seed)?,
        vec![sunspots(folder)?, ecg(folder, *seed)?],
    ]
    .concat();
    let row =
        |(name, found, least): &Score| vec![name.clone(), format!("{found:.2}"), least.to_string()];
    print!(
        "{}",
        table(&["Check", "Found", "Least"], scores.iter().map(row))
    );
    scores.iter().try_for_each(|(name, found, least)| {
        ensure!(found >= least, "{name}: {found:.2} is under {least}");
        Ok(())
    })
}
