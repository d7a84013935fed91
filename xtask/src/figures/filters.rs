//! Figures about filters and radios.

use super::curve;
use crate::plot::{Chart, Mark, Scale::*};
use anyhow::Result;
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Complex, Covariance, Equaliser, Scalar};
use rand::Rng;
use sim::{Runner, TrialRng};
use std::f64::consts::FRAC_1_SQRT_2;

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

const ANTENNAS: usize = 4;

/// The share of wrong bits when QPSK crosses one Rayleigh channel.
fn bit_errors(equaliser: &Equaliser, noise_std: f64, rng: &mut TrialRng) -> f64 {
    let mut part = || {
        if rng.random() {
            FRAC_1_SQRT_2
        } else {
            -FRAC_1_SQRT_2
        }
    };
    let sent = DVector::from_fn(ANTENNAS, |_, _| Complex::new(part(), part()));
    let channel = DMatrix::from_fn(ANTENNAS, ANTENNAS, |_, _| Complex::standard_normal(rng));
    let received =
        (&channel * &sent).map(|value| value + Complex::standard_normal(rng) * noise_std);
    let wrong = |(found, sent): (&Complex<f64>, &Complex<f64>)| {
        f64::from(found.re * sent.re < 0.0) + f64::from(found.im * sent.im < 0.0)
    };
    let equalised = equaliser.equalise(channel.as_slice(), received.as_slice());
    equalised.map_or(f64::NAN, |out| {
        out.symbols.iter().zip(&sent).map(wrong).sum::<f64>() / (2 * ANTENNAS) as f64
    })
}

pub fn equaliser() -> Result<Chart> {
    let title = "QPSK over 4 × 4 Rayleigh channels, 60,000 at each point";
    let mut chart = Chart::new(
        title,
        ("SNR of one stream at one antenna (dB)", Linear),
        ("bit error rate", Log),
    );
    // Zero forcing is the equaliser that assumes next to no noise.
    for (colour, (name, mark, assumed_share)) in [
        ("LMMSE", Mark::Line, 1.0),
        ("zero forcing", Mark::Dashed, 1e-6),
    ]
    .into_iter()
    .enumerate()
    {
        let rates = curve(ndarray::linspace(-5.0, 25.0, 7), |decibels| {
            let variance = 10f64.powf(-decibels / 10.0);
            let equaliser = Equaliser::new(
                ANTENNAS,
                &Covariance::isotropic(ANTENNAS, assumed_share * variance)?,
            )?;
            Runner::new(6, 60_000)
                .mean(|rng| bit_errors(&equaliser, variance.sqrt(), rng))
                .map(|rate| rate.value)
        })?;
        chart.add(name, mark, colour, rates.clone());
        chart.add("", Mark::Circles, colour, rates);
    }
    Ok(chart)
}
