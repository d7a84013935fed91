//! Tracks a target in the plane from noisy positions at irregular times, with an outage. It learns
//! the noise levels from the data, and sets the errors that it reports beside the real ones.

use lmmse::nalgebra::DMatrix;
use lmmse::rand::rngs::StdRng;
use lmmse::rand::{Rng, SeedableRng};
use lmmse::{Estimates, Result, StateSpace};

const STEPS: usize = 2000;

fn main() -> Result<()> {
    let mut rng = StdRng::seed_from_u64(1);
    let intervals: Vec<f64> = (1..STEPS).map(|_| rng.random_range(0.5..1.5)).collect();
    let model = |drift_variance, noise_variance| {
        StateSpace::constant_velocity(2, &intervals, drift_variance, noise_variance)
    };

    let (truth, mut seen) = model(0.05, 9.0)?.sample(&mut rng, STEPS)?;
    seen.columns_mut(900, 20).fill(f64::NAN);

    let fitted = StateSpace::fit(&seen, [1.0, 1.0], |levels| model(levels[0], levels[1]))?;
    println!(
        "fitted drift variance {:.3} (true 0.05), noise variance {:.2} (true 9)",
        fitted.levels[0], fitted.levels[1]
    );
    println!("RMS error in position   reported    real");
    report("filtered", &fitted.model.filter(&seen)?, &truth);
    report("smoothed", &fitted.model.smooth(&seen)?, &truth);
    Ok(())
}

fn report(name: &str, found: &Estimates, truth: &DMatrix<f64>) {
    let reported = found.variances().rows(0, 2).mean().sqrt();
    let real = (found.means() - truth)
        .rows(0, 2)
        .map(|error| error * error)
        .mean()
        .sqrt();
    println!("{name:<22}{reported:>10.2}{real:>8.2}");
}
