//! Wireless: the strength of a fading channel from one noisy pilot, and a rate that it supports.

use norm_est::lmmse::nalgebra::{DMatrix, DVector};
use norm_est::lmmse::{Covariance, Gaussian};
use norm_est::{Complex, CorrelatedModel, NormModel, NormPosterior};
use rand::SeedableRng;

const ANTENNAS: usize = 8;
const NOISE_STD: f64 = 0.8;
const OUTAGE: f64 = 0.05;
const TRIALS: usize = 4000;

fn main() -> norm_est::Result<()> {
    // Rician fading with half the power in the line of sight, and neighbours correlated at 0.9.
    let line_of_sight = DVector::from_fn(ANTENNAS, |i, _| {
        Complex::from_polar(0.5f64.sqrt(), 0.4 * i as f64)
    });
    let scatter = DMatrix::from_fn(ANTENNAS, ANTENNAS, |i, j| {
        Complex::from(0.5 * 0.9f64.powi(i.abs_diff(j) as i32))
    });
    let channel = Gaussian::new(line_of_sight.clone(), Covariance::dense(scatter)?)?;
    let noise = Gaussian::zero_mean(Covariance::isotropic(ANTENNAS, NOISE_STD * NOISE_STD)?);

    let rayleigh = NormModel::complex(ANTENNAS, NOISE_STD)?;
    let rician = rayleigh
        .with_signal_std(0.5f64.sqrt())?
        .with_signal_mean(line_of_sight.as_slice())?;
    let correlated = CorrelatedModel::new(&channel, noise.covariance())?;

    println!(
        "{:<22}{:>7}{:>16}{:>22}",
        "model", "RMSE", "bits per use", "outages (aim: 5%)"
    );
    let report =
        |name: &str, posterior: &dyn Fn(&[Complex<f64>]) -> norm_est::Result<NormPosterior>| {
            let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
            let (mut squared_error, mut bits, mut outages) = (0.0, 0.0, 0.0);
            for _ in 0..TRIALS {
                let h = channel.sample(&mut rng);
                let strength = posterior((&h + noise.sample(&mut rng)).as_slice())?;
                let assumed = strength.quantile(OUTAGE)?;
                squared_error += (strength.mean() - h.norm()).powi(2);
                if h.norm() < assumed {
                    outages += 100.0;
                } else {
                    bits += (1.0 + (assumed / NOISE_STD).powi(2)).log2();
                }
            }
            let [mse, bits, outages] =
                [squared_error, bits, outages].map(|sum| sum / TRIALS as f64);
            println!("{name:<22}{:>7.3}{bits:>16.3}{outages:>21.1}%", mse.sqrt());
            Ok(())
        };
    report("Rayleigh", &|y| rayleigh.posterior(y))?;
    report("Rician", &|y| rician.posterior(y))?;
    report("Rician, correlated", &|y| correlated.posterior(y))
}
