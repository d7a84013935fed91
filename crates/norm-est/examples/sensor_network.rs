//! Sensor networks: a fusion centre estimates a signal's strength from sensors of unequal quality.

use ndarray::{Array1, Array2, Axis};
use norm_est::{Estimator, NormModel, SensorFusion};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

fn main() -> norm_est::Result<()> {
    let (dim, noise_stds, alarm_level) = (32, [3.0, 2.0, 2.0, 1.0, 0.5], 5.0);
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let signal = Array1::from_shape_simple_fn(dim, &mut normal);
    let looks = Array2::from_shape_fn((noise_stds.len(), dim), |(k, i)| {
        signal[i] + noise_stds[k] * normal()
    });

    println!("true strength {:.3}\n", signal.dot(&signal).sqrt());
    println!("sensors  noise std  estimate  exact RMSE  P(strength > {alarm_level})");
    for count in 1..=noise_stds.len() {
        let sensors = SensorFusion::new(&noise_stds[..count])?;
        let model = NormModel::new(dim, sensors.noise_std())?;
        let strength =
            model.posterior(&sensors.combine(looks.slice_axis(Axis(0), (..count).into()))?)?;
        println!(
            "{count:>7}{:>11.3}{:>10.3}{:>12.3}{:>17.3}",
            sensors.noise_std(),
            strength.mean(),
            model.mse(Estimator::Mmse).sqrt(),
            strength.probability_above(alarm_level)?,
        );
    }
    Ok(())
}
