//! Figures about filters.

use crate::plot::{Chart, Mark, Scale::*};
use anyhow::Result;
use lmmse::Scalar;
use sim::Runner;

pub fn denoised() -> Result<Chart> {
    let mut rng = Runner::new(5, 1).rng_for(0);
    let shape = |n: f64| match n {
        ..70.0 => 0.0,
        ..170.0 => 2.0,
        ..300.0 => 2.5 * f64::from(n == 205.0) - 2.0 * f64::from(n == 255.0),
        _ => ((n - 300.0).powi(2) / 1200.0).sin(),
    };
    let signal: Vec<f64> = (0..560).map(f64::from).map(shape).collect();
    let noisy: Vec<f64> = signal
        .iter()
        .map(|value| value + 0.25 * f64::standard_normal(&mut rng))
        .collect();
    let found = lmmse::denoise(&noisy)?;
    let title = "Denoising from the noisy series alone";
    let mut chart = Chart::new(title, ("sample", Linear), ("value", Linear));
    let points = |values: &[f64]| (0..).map(f64::from).zip(values.to_vec());
    chart.add("noisy", Mark::Dots, 6, points(&noisy));
    chart.add("signal", Mark::Line, 3, points(&signal));
    chart.add("denoised", Mark::Line, 1, points(&found.signal));
    Ok(chart)
}
