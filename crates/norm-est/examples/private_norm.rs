//! Privacy: release a noisy vector to workers, with the noise chosen for a stated accuracy.
//!
//! Each worker sees one noisy shard and returns a summary of a few numbers.

use norm_est::{Estimator, NormModel, NormSummary};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

fn main() -> norm_est::Result<()> {
    let (dim, workers, target_mmse) = (100_000, 8, 0.25);
    let signal = NormModel::new(dim, 0.0)?;
    let noise_std = signal.noise_std_for_mmse(target_mmse)?;
    let model = signal.with_noise_std(noise_std)?;
    println!("the most noise that keeps the MMSE at {target_mmse} has std {noise_std:.4}");

    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let secret: Vec<f64> = (0..dim).map(|_| normal()).collect();
    let released: Vec<f64> = secret.iter().map(|x| x + noise_std * normal()).collect();

    let mut summary = NormSummary::default();
    for shard in released.chunks(dim / workers) {
        summary.merge(&NormSummary::new(shard)?)?;
    }
    let (low, high) = model
        .posterior_from_summary(&summary)?
        .credible_interval(0.95)?;
    println!(
        "true norm          {:.2}",
        NormSummary::new(&secret)?.norm()
    );
    println!("norm of the copy   {:.2}", summary.norm());
    let estimate = model.estimate_from_summary(Estimator::Mmse, &summary)?;
    println!("optimal estimate   {estimate:.2}, 95% interval [{low:.2}, {high:.2}]");

    if let Err(error) = signal.noise_std_for_mmse(2.0) {
        println!("asking for too much: {error}");
    }
    Ok(())
}
