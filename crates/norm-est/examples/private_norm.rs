//! Privacy: release vectors under (ε, δ)-differential privacy, and still learn their norms and the
//! distance between them. Estimates from a release cost no further privacy.
//!
//! The seeded generator here is for show; a real release needs a cryptographic one.

use norm_est::ndarray::{Array1, Array2, Axis};
use norm_est::{AdaptiveModel, NormSummary, noise_std_for_privacy};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

fn main() -> norm_est::Result<()> {
    let (epsilon, delta, sensitivity) = (2.0, 1e-6, 1.0);
    let noise_std = noise_std_for_privacy(epsilon, delta, sensitivity)?;
    println!(
        "ε = {epsilon}, δ = {delta:e} and sensitivity {sensitivity} need noise of std {noise_std:.4}"
    );

    // Each row counts events of 2,000 kinds at one site, and one person adds one event.
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let secret = Array2::from_shape_fn((400, 2000), |(site, _)| {
        f64::from(rng.random_range(0..2 + site as u32 % 3))
    });
    let released = secret.map(|x| x + noise_std * rng.sample::<f64, _>(StandardNormal));
    let norm = |x: &Array1<f64>| x.dot(x).sqrt();

    println!("\nThe norm of the first site's counts");
    let first = released.row(0).to_owned();
    println!(
        "  true {:.1}, released {:.1}",
        norm(&secret.row(0).to_owned()),
        norm(&first)
    );
    // Workers each reduce a shard to a few numbers.
    let mut summary = NormSummary::default();
    for shard in first.to_vec().chunks(250) {
        summary.merge(&NormSummary::new(shard)?)?;
    }
    let (low, high) = summary.confidence_interval(noise_std, 0.95)?;
    println!("  from that site alone: 95% interval [{low:.1}, {high:.1}]");
    let posterior = AdaptiveModel::fit(released.view(), noise_std)?.posterior(&first)?;
    let (low, high) = posterior.credible_interval(0.95)?;
    println!(
        "  with all sites: {:.1}, 95% interval [{low:.1}, {high:.1}]",
        posterior.mean()
    );

    // The difference of two independent releases is the true difference in √2 times the noise.
    let differences = |rows: &Array2<f64>| {
        let (left, right) = rows.view().split_at(Axis(0), rows.nrows() / 2);
        &left - &right
    };
    let (gaps, gap_std) = (differences(&released), noise_std.hypot(noise_std));
    println!("\nThe distance between two sites");
    let first = gaps.row(0).to_owned();
    println!(
        "  true {:.1}, released {:.1}",
        norm(&differences(&secret).row(0).to_owned()),
        norm(&first)
    );
    let (low, high) = norm_est::confidence_interval(first.len(), gap_std, norm(&first), 0.95)?;
    println!("  from that pair alone: 95% interval [{low:.1}, {high:.1}]");
    let posterior = AdaptiveModel::fit(gaps.view(), gap_std)?.posterior(&first)?;
    let (low, high) = posterior.credible_interval(0.95)?;
    println!(
        "  with all pairs: {:.1}, 95% interval [{low:.1}, {high:.1}]",
        posterior.mean()
    );
    Ok(())
}
