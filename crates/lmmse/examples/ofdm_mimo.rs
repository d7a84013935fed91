//! An OFDM link with 4x4 MIMO: estimate the channel from pilots, equalise QPSK, and compare the
//! errors with what the library predicts.

use std::f64::consts::FRAC_1_SQRT_2;

use lmmse::nalgebra::DMatrix;
use lmmse::{
    ChannelEstimator, Complex, Covariance, DelayProfile, Equaliser, Pilot, Result, Scalar,
};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const ANTENNAS: usize = 4;
const SUBCARRIERS: usize = 96;
const SPACING_HZ: f64 = 30e3;
const PILOT_STEP: usize = 4;
const FRAMES: usize = 200;

/// Means over all frames.
#[derive(Default)]
struct Errors {
    channel: f64,
    channel_predicted: f64,
    symbol: f64,
    symbol_predicted: f64,
    bit_rate: f64,
}

fn simulate(noise_variance: f64) -> Result<Errors> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let profile = DelayProfile::new(
        &[0.0, 0.3e-6, 0.7e-6, 1.1e-6, 2.5e-6],
        &[0.4, 0.3, 0.15, 0.1, 0.05],
    )?;
    let frequencies: Vec<f64> = (0..SUBCARRIERS).map(|k| k as f64 * SPACING_HZ).collect();
    let pilot = |&frequency| Pilot {
        frequency,
        symbol: Complex::ONE,
    };
    let pilots: Vec<Pilot> = frequencies.iter().step_by(PILOT_STEP).map(pilot).collect();
    let estimator = ChannelEstimator::new(&profile, &pilots, noise_variance, &frequencies)?;
    // To the equaliser, the error in each stream's channel is more noise.
    let disturbance = noise_variance + ANTENNAS as f64 * estimator.mse();
    let equaliser = Equaliser::new(ANTENNAS, &Covariance::isotropic(ANTENNAS, disturbance)?)?;

    let (fading, noise_std) = (profile.response(&frequencies)?, noise_variance.sqrt());
    let mut errors = Errors {
        channel_predicted: estimator.mse(),
        ..Errors::default()
    };
    let share = 1.0 / (FRAMES * SUBCARRIERS * ANTENNAS) as f64;
    for _ in 0..FRAMES {
        // One column for each antenna pair. The transmit antennas take turns to send pilots.
        let channel = fading.sample_columns(&mut rng, ANTENNAS * ANTENNAS)?;
        let heard = DMatrix::from_fn(pilots.len(), channel.ncols(), |k, pair| {
            channel[(k * PILOT_STEP, pair)] + Complex::standard_normal(&mut rng) * noise_std
        });
        let estimate = estimator.estimate_columns(&heard)?;
        errors.channel += (&estimate - &channel).norm_squared() * share / ANTENNAS as f64;

        let mut part = || {
            if rng.random() {
                FRAC_1_SQRT_2
            } else {
                -FRAC_1_SQRT_2
            }
        };
        let sent = DMatrix::from_fn(ANTENNAS, SUBCARRIERS, |_, _| Complex::new(part(), part()));
        let received = DMatrix::from_fn(ANTENNAS, SUBCARRIERS, |antenna, k| {
            let paths = (0..ANTENNAS).map(|s| channel[(k, s * ANTENNAS + antenna)] * sent[(s, k)]);
            paths.sum::<Complex<f64>>() + Complex::standard_normal(&mut rng) * noise_std
        });
        // Transposed, each subcarrier's matrix is contiguous.
        let out = equaliser.equalise(estimate.transpose().as_slice(), received.as_slice())?;
        for ((found, sent), sinr) in out.symbols.iter().zip(&sent).zip(&out.sinr) {
            errors.symbol += (found - sent).norm_sqr() * share;
            errors.symbol_predicted += share / (1.0 + sinr);
            let wrong_bits =
                f64::from(found.re * sent.re < 0.0) + f64::from(found.im * sent.im < 0.0);
            errors.bit_rate += 0.5 * share * wrong_bits;
        }
    }
    Ok(errors)
}

fn main() -> Result<()> {
    println!("noise dB   channel MSE (predicted)   symbol MSE (predicted)   bit error rate");
    for decibels in [0, -10, -20, -30] {
        let Errors {
            channel,
            channel_predicted,
            symbol,
            symbol_predicted,
            bit_rate,
        } = simulate(10_f64.powf(f64::from(decibels) / 10.0))?;
        println!(
            "{decibels:8}   {channel:11.3e} ({channel_predicted:9.3e})   \
             {symbol:10.3e} ({symbol_predicted:9.3e})   {bit_rate:14.2e}"
        );
    }
    Ok(())
}

#[test]
fn measured_errors_match_the_predicted_ones() {
    let errors = simulate(0.1).unwrap();
    assert!((errors.channel / errors.channel_predicted - 1.0).abs() < 0.04);
    assert!((errors.symbol / errors.symbol_predicted - 1.0).abs() < 0.04);
}
