//! The computed pages of docs/: theory beside simulation, and the models on real data.

use crate::generated::{Generated, root, table};
use anyhow::Result;
use lmmse::nalgebra::{dmatrix, dvector};
use lmmse::{Covariance, Gaussian, MixturePrior};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use norm_est::{AdaptiveModel, CorrelatedModel, NormModel, NormPosteriors};
use rand::Rng;
use sim::scenario::*;
use sim::{Comparison, Runner};

pub fn files() -> Result<Vec<Generated>> {
    Ok(vec![
        Generated::new("simulations.md", simulations()?),
        Generated::new("real-data.md", real_data()?),
    ])
}

fn simulations() -> Result<String> {
    let runner = Runner::new(1, 200_000);
    let prior = Gaussian::new(
        dvector![1.0, -2.0],
        Covariance::dense(dmatrix![2.0, 0.8; 0.8, 1.0])?,
    )?;
    let linear = LinearGaussian::new(
        &prior,
        &dmatrix![1.0, 0.5; -1.0, 2.0; 0.3, 0.0],
        &Covariance::isotropic(3, 1.0)?,
    )?;
    let linear = linear.with_assumed_prior(&Gaussian::zero_mean(Covariance::isotropic(2, 1.0)?))?;
    let binary = MixturePrior::discrete(&[-1.0, 1.0], &[1.0, 1.0])?;
    let results: [(&str, Comparison); 6] = [
        (
            "`VectorNorm`, n = 3, σ = 1",
            runner.simulate(&VectorNorm::new(3, 1.0)?)?,
        ),
        (
            "`NormsOnly`, n = 10⁹, σ = 1",
            runner.simulate(&NormsOnly::new(1_000_000_000, 1.0)?)?,
        ),
        (
            "`LinearGaussian`, 2 parameters, 3 looks",
            runner.simulate(&linear)?,
        ),
        (
            "`ScalarPrior`, uniform on [−1, 1], σ = 0.3",
            runner.simulate(&ScalarPrior::uniform(-1.0, 1.0, 0.3)?)?,
        ),
        (
            "`ScalarPrior`, ±1, σ = 0.7",
            runner.simulate(&ScalarPrior::mixture(&binary, 0.7)?)?,
        ),
        (
            "`SensorNetwork`, n = 5, 5 sensors, 1 round",
            runner.simulate(&SensorNetwork::new(5, &[3.0, 2.0, 1.0, 0.7, 1.5], 1)?)?,
        ),
    ];
    let row = |scenario: &str, name: &str, measured: sim::Measured, exact: Option<f64>| {
        let exact = exact.unwrap_or(f64::NAN);
        let score = (measured.value - exact) / measured.std_error;
        vec![
            scenario.into(),
            name.into(),
            format!("{exact:.4e}"),
            format!("{measured:.4}"),
            format!("{score:+.1}"),
        ]
    };
    let mut rows = Vec::new();
    for (scenario, result) in &results {
        let labels = std::iter::once(*scenario).chain(std::iter::repeat(""));
        rows.extend(
            labels
                .zip(result.estimators())
                .map(|(label, e)| row(label, e.name(), e.mse(), e.exact_mse())),
        );
    }
    let users = UserSelection::new(1, &[0.8; 6])?;
    let bias = runner.simulate(&users)?.estimator("posterior")?.bias()[0];
    rows.push(row(
        "`UserSelection`, 6 users, σ = 0.8 (bias, not MSE)",
        "posterior",
        bias,
        users.exact_bias(),
    ));
    Ok(format!(
        "# Theory beside simulation\n\n\
         Written by `cargo xtask docs`, from 200,000 trials of each scenario of `sim`. The last column is\n\
         the gap in standard errors. The tests require it to be within 4, and check that a wrong\n\
         estimator is not.\n\n{}",
        table(
            &["Scenario", "Estimator", "Exact MSE", "Simulated", "Gap"],
            rows
        )
    ))
}

fn real_data() -> Result<String> {
    let folder = root().join("crates/norm-est/data");
    let digits: Array2<u8> = ndarray_npy::read_npy(folder.join("digits.npy"))?;
    let sets = [
        ("digits", digits.mapv(f64::from)),
        (
            "breast cancer",
            ndarray_npy::read_npy(folder.join("breast_cancer.npy"))?,
        ),
    ];
    let (mut rng, mut rows) = (Runner::new(1, 1).rng_for(0), Vec::new());
    let norms = |xs: ArrayView2<f64>| xs.map_axis(Axis(1), |x| x.dot(&x).sqrt());
    for ((name, xs), multiple) in sets
        .iter()
        .flat_map(|set| [0.3, 1.0, 3.0].map(|multiple| (set, multiple)))
    {
        let noise_std = multiple * (xs.var_axis(Axis(0), 0.0).sum() / xs.ncols() as f64).sqrt();
        let noise = Covariance::isotropic(xs.ncols(), noise_std * noise_std)?;
        let (clean, xs) = xs.view().split_at(Axis(0), xs.nrows() / 2);
        let ys = xs.map(|x| x + noise_std * rng.sample::<f64, _>(rand_distr::StandardNormal));
        let (ys, truths) = (ys.view(), norms(xs));
        let rmse = |estimates: Array1<f64>| {
            format!(
                "{:.2}",
                ((estimates - &truths).pow2().sum() / truths.len() as f64).sqrt()
            )
        };
        let score = |posteriors: NormPosteriors| -> Result<String> {
            let intervals = posteriors.credible_intervals(0.95)?;
            let hits = intervals
                .iter()
                .zip(&truths)
                .filter(|&(&(low, high), x)| (low..=high).contains(x))
                .count();
            Ok(format!(
                "{} ({:.0}%)",
                rmse(posteriors.means()),
                100.0 * hits as f64 / truths.len() as f64
            ))
        };
        rows.push(vec![
            name.to_string(),
            format!("{noise_std:.2}"),
            rmse(norms(ys)),
            rmse(norms(ys).map(|y| {
                (y * y - xs.ncols() as f64 * noise_std * noise_std)
                    .max(0.0)
                    .sqrt()
            })),
            score(AdaptiveModel::fit(ys, noise_std)?.posterior_rows(ys)?)?,
            score(NormModel::fit(ys, noise_std)?.posterior_rows(ys)?)?,
            score(CorrelatedModel::fit(ys, &noise)?.posterior_rows(ys)?)?,
            score(CorrelatedModel::fit_clean(clean, &noise)?.posterior_rows(ys)?)?,
        ]);
    }
    let header = [
        "Data",
        "Noise std",
        "‖y‖",
        "√(‖y‖² − nσ²)",
        "`AdaptiveModel::fit`",
        "`NormModel::fit`",
        "`CorrelatedModel::fit`",
        "`CorrelatedModel::fit_clean`",
    ];
    Ok(format!(
        "# The models on real data\n\n\
         Written by `cargo xtask docs`. Seeded Gaussian noise, at 0.3, 1 and 3 times the root mean square\n\
         deviation of the features, is added to the second half of each set, and the norm of each row is\n\
         estimated. `fit` sees only those noisy rows, and `fit_clean` the clean first half. A cell holds the\n\
         RMSE and, in brackets, how often the 95% interval held the truth. `AdaptiveModel` is the default.\n\n{}\n\
         Both sets are from the UCI Machine Learning Repository, under CC BY 4.0: Optical Recognition of\n\
         Handwritten Digits (E. Alpaydin, C. Kaynak; 1797 × 64) and Breast Cancer Wisconsin, Diagnostic\n\
         (W. Wolberg, O. Mangasarian, N. Street; 569 × 30).\n\n\
         `python xtask/suites/norms.py noisy_norms SEED` scores the installed tool on 15 data sets at three\n\
         noise levels, on few rows, and on MRI magnitudes.\n",
        table(&header, rows)
    ))
}
