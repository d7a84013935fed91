//! The worked examples of Jingxian Wu's lecture "Minimum Mean Squared Error Estimation", with each
//! closed form printed beside the library's answer.

use std::f64::consts::TAU;

use lmmse::nalgebra::{DMatrix, DVector, dvector};
use lmmse::{Covariance, Gaussian, Lmmse, Performance, Result, UniformPrior};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

const LOOKS: usize = 16;
const NOISE_VARIANCE: f64 = 2.0;
const PRIOR_VARIANCE: f64 = 3.0;

fn white(dim: usize, variance: f64) -> Result<Gaussian> {
    Covariance::isotropic(dim, variance).map(Gaussian::zero_mean)
}

fn main() -> Result<()> {
    let (mut rng, n) = (Xoshiro256PlusPlus::seed_from_u64(1), LOOKS as f64);
    let noise = white(LOOKS, NOISE_VARIANCE)?;
    let x = noise.sample(&mut rng).add_scalar(0.8);
    println!("A DC level of 0.8, with sample mean {:.4}", x.mean());
    let bounded = UniformPrior::new(-1.0, 1.0)?.posterior(x.mean(), NOISE_VARIANCE / n)?;
    println!(
        "  uniform prior on [-1, 1]: estimate {:.4}, variance {:.4}",
        bounded.mean, bounded.variance
    );
    let ones = DMatrix::repeat(LOOKS, 1, 1.0);
    let level = Lmmse::from_linear_model(&white(1, PRIOR_VARIANCE)?, &ones, noise.covariance())?;
    let weight = PRIOR_VARIANCE / (PRIOR_VARIANCE + NOISE_VARIANCE / n);
    println!(
        "  Gaussian prior: estimate {:.4} (closed form {:.4})",
        level.estimate(&x)?[0],
        weight * x.mean()
    );
    println!(
        "  error variance {:.4} (closed form {:.4})",
        level.bmse(),
        weight * NOISE_VARIANCE / n
    );

    let h = DMatrix::from_fn(LOOKS, 2, |i, j| [f64::cos, f64::sin][j](TAU * i as f64 / n));
    let prior = white(2, PRIOR_VARIANCE)?;
    let sinusoid = Lmmse::from_linear_model(&prior, &h, noise.covariance())?;
    let amplitudes = sinusoid.estimate(&(&h * dvector![2.0, -1.0] + noise.sample(&mut rng)))?;
    println!(
        "A sinusoid with amplitudes (2, -1): estimate ({:.4}, {:.4})",
        amplitudes[0], amplitudes[1]
    );
    let by_lemma = 2.0 / (1.0 / PRIOR_VARIANCE + 0.5 * n / NOISE_VARIANCE);
    println!(
        "  BMSE {:.4} (by the matrix inversion lemma {by_lemma:.4})",
        sinusoid.bmse()
    );

    println!("Orthogonality: only the LMMSE gain leaves an error uncorrelated with x");
    for (name, gain) in [
        ("LMMSE", sinusoid.gain().clone()),
        ("least squares", h.transpose() * (2.0 / n)),
    ] {
        let found = Performance::under_linear_model(
            &gain,
            DVector::zeros(2),
            &prior,
            &h,
            noise.covariance(),
        )?;
        println!(
            "  {name}: BMSE {:.4}, residual {:.1e}",
            found.bmse,
            found.orthogonality_residual.norm()
        );
    }
    Ok(())
}
