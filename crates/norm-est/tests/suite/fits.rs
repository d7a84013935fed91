//! Gaussian priors that were fitted to little evidence.

use crate::*;
use ndarray::ArrayView2;
use norm_est::{Error, Estimator, FitCheck, NormModel};

type Fit<'a> = &'a dyn Fn(ArrayView2<f64>, f64) -> (NormPosteriors, FitCheck);

/// Each case is rows, columns, the mean, the signal's std and the noise's.
fn assert_honest(fit: Fit, cases: &[(usize, usize, f64, f64, f64)], draws: usize) {
    let mut rng = seeded(11);
    for &(rows, dim, mean, signal_std, noise_std) in cases {
        let (mut covered, mut rejected) = (0.0, 0);
        for _ in 0..draws {
            let xs = normals(&mut rng, (rows, dim)) * signal_std + mean;
            let ys = &xs + normals(&mut rng, xs.dim()) * noise_std;
            let (posteriors, check) = fit(ys.view(), noise_std);
            covered += coverage(&posteriors, 0.95, &row_norms(&xs)) / draws as f64;
            rejected += usize::from(!check.fits());
        }
        println!("{rows} x {dim}: {covered}, {rejected}");
        assert!(
            covered >= 0.9 && rejected <= 1,
            "{rows} x {dim}: {covered}, {rejected}"
        );
    }
}

const WEAK: [(usize, usize, f64, f64, f64); 6] = [
    (10, 64, 0.0, 1.0, 3.0),
    (200, 32, 0.0, 1.0, 10.0),
    (5, 80, 0.0, 0.3, 1.0),
    (5, 80, 0.0, 1.0, 1.0),
    (20, 16, 5.0, 0.4, 1.0),
    (3, 2, 0.0, 1.0, 1.0),
];

#[test]
fn a_white_fit_covers_and_passes_its_check() {
    let fit: Fit = &|ys, noise_std| {
        let model = NormModel::fit(ys, noise_std).unwrap();
        (
            model.posterior_rows(ys).unwrap(),
            model.check_fit(ys).unwrap(),
        )
    };
    assert_honest(fit, &WEAK, 200);
    assert_honest(
        fit,
        &[(5, 1000, 0.0, 1.0, 3.0), (20, 2000, 0.0, 0.1, 1.0)],
        100,
    );
}

#[test]
fn a_fitted_posterior_is_one_law() {
    let ys = normals(&mut seeded(1), (10, 64)) * 3.3;
    let model = NormModel::fit(ys.view(), 3.0).unwrap();
    for (posterior, y) in model
        .posterior_rows(ys.view())
        .unwrap()
        .iter()
        .zip(ys.rows())
    {
        assert_close(
            posterior
                .probability_above(posterior.quantile(0.9).unwrap())
                .unwrap(),
            0.1,
            1e-10,
        );
        assert_close(
            posterior.mean(),
            model.estimate(Estimator::Mmse, y).unwrap(),
            8.0 * EPS,
        );
    }
}

#[test]
fn a_summary_is_refused_under_a_mean_of_another_direction() {
    let under = |mean: [f64; 2]| {
        NormModel::new(2, 1.0)
            .unwrap()
            .with_signal_mean(&mean)
            .unwrap()
    };
    let summary = under([10.0, 0.0]).summarize(0, &[10.0, 0.0]).unwrap();
    for mean in [[0.0, 10.0], [-10.0, 0.0]] {
        assert_eq!(
            under(mean).estimate_from_summary(Estimator::Mmse, &summary),
            Err(Error::OtherModel)
        );
    }
}

#[cfg(feature = "correlated")]
mod correlated {
    use super::*;
    use norm_est::CorrelatedModel;
    use norm_est::lmmse::nalgebra::{DMatrix, DVector};
    use norm_est::lmmse::{Covariance, Gaussian};

    #[test]
    fn a_fit_covers_and_passes_its_check() {
        let fit: Fit = &|ys, noise_std| {
            let model = CorrelatedModel::fit(
                ys,
                &Covariance::isotropic(ys.ncols(), noise_std * noise_std).unwrap(),
            )
            .unwrap();
            (
                model.posterior_rows(ys).unwrap(),
                model.check_fit(ys).unwrap(),
            )
        };
        assert_honest(fit, &WEAK, 40);
    }

    #[test]
    fn a_direction_that_never_varied_may_vary() {
        let noise = Covariance::isotropic(3, 1e-4).unwrap();
        for (rows, copied, varies) in [
            (3, 0.0, 1.0),
            (5000, 0.0, 1.0),
            (500, 1.0, 1.0),
            (50, 0.0, 0.0),
        ] {
            let mut xs = normals(&mut seeded(1), (rows, 3)) * varies;
            xs.outer_iter_mut().for_each(|mut x| x[2] = copied * x[0]);
            let posterior = CorrelatedModel::fit_clean(xs.view(), &noise)
                .unwrap()
                .posterior(&[0.0, 0.0, 5.0])
                .unwrap();
            let (low, high) = posterior.credible_interval(0.95).unwrap();
            assert!(4.9 < low && low < 5.0 && 5.0 < high, "{rows}: {low} {high}");
        }
    }

    #[test]
    fn many_measurements_are_checked_without_their_covariance() {
        // A dense covariance of this size is beyond the limits.
        let (mut rng, measurements) = (seeded(2), 20_000);
        let h = normals(&mut rng, (measurements, 3));
        let stds = Array1::from_shape_fn(measurements, |i| 1.0 + (i % 3) as f64);
        let prior = Gaussian::new(
            DVector::repeat(3, 2.0),
            Covariance::isotropic(3, 1.0).unwrap(),
        )
        .unwrap();
        let noise = Covariance::diagonal(stds.pow2().to_vec()).unwrap();
        let model = CorrelatedModel::with_measurement(
            &prior,
            &DMatrix::from_fn(measurements, 3, |i, j| h[[i, j]]),
            &noise,
        )
        .unwrap();
        let (xs, noise) = (
            normals(&mut rng, (12, 3)) + 2.0,
            normals(&mut rng, (12, measurements)) * stds,
        );
        let fits = |signal: f64, level: f64| {
            model
                .check_fit((xs.dot(&h.t()) * signal + &noise * level).view())
                .unwrap()
                .fits()
        };
        assert!(fits(1.0, 1.0) && !fits(1.0, 1.03) && !fits(3.0, 1.0));
    }
}
