//! The estimate on two real data sets, beside the usual shortcuts.

use crate::input;
use anyhow::Result;
use ndarray::{Array1, Array2, Axis};
use norm_est::AdaptiveModel;
use rand::{Rng, SeedableRng};

const SETS: [(&str, &[u8]); 2] = [
    (
        "handwritten digits",
        include_bytes!("../../data/digits.npy"),
    ),
    (
        "breast cancer",
        include_bytes!("../../data/breast_cancer.npy"),
    ),
];

/// Without `noise_std`, the noise is 1 and 3 times the spread of the features.
pub fn run(noise_std: Option<f64>, level: f64) -> Result<()> {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let norms = |rows: &Array2<f64>| rows.map_axis(Axis(1), |row| row.dot(&row).sqrt());
    println!("The RMSE of three estimates of each row's norm, from the noisy rows alone\n");
    println!(
        "{:<32}{:>10}{:>10}{:>16}{:>10}{:>8}% intervals hold",
        "data",
        "noise std",
        "‖y‖",
        "√(‖y‖² − nσ²)",
        "adaptive",
        (100.0 * level) as f32
    );
    for (name, bytes) in SETS {
        let xs: Array2<f64> = input::from_bytes(bytes, &[])?
            .into_real()?
            .into_dimensionality()?;
        let ((rows, dim), truths) = (xs.dim(), norms(&xs));
        let spread = (xs.var_axis(Axis(0), 0.0).sum() / dim as f64).sqrt();
        for noise_std in noise_std.map_or(vec![spread, 3.0 * spread], |given| vec![given]) {
            let ys = xs.map(|x| x + noise_std * rng.sample::<f64, _>(rand_distr::StandardNormal));
            let posteriors = AdaptiveModel::fit(ys.view(), noise_std)?.posterior_rows(ys.view())?;
            let rmse =
                |estimates: Array1<f64>| ((estimates - &truths).pow2().sum() / rows as f64).sqrt();
            let intervals = posteriors.credible_intervals(level)?;
            let hits = intervals
                .iter()
                .zip(&truths)
                .filter(|&(&(low, high), truth)| (low..=high).contains(truth));
            println!(
                "{:<32}{noise_std:>10.2}{:>10.2}{:>16.2}{:>10.2}{:>23.1}%",
                format!("{name}, {rows} × {dim}"),
                rmse(norms(&ys)),
                rmse(
                    norms(&ys)
                        .map(|y| (y * y - dim as f64 * noise_std * noise_std).max(0.0).sqrt())
                ),
                rmse(posteriors.means()),
                100.0 * hits.count() as f64 / rows as f64,
            );
        }
    }
    Ok(())
}
