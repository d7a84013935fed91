use crate::*;
use ndarray::Axis;
use norm_est::lmmse::nalgebra::{self, DMatrix, DVector, dmatrix, dvector};
use norm_est::lmmse::{Covariance, Gaussian, Scalar};
use norm_est::{Complex, CorrelatedModel, Estimator, Field, NormModel, NormPosterior};

/// A posterior with these variances and means along the axes of a dense reflection.
fn posterior_with<F: Field + Scalar>(variances: &[f64], means: &[f64], twist: F) -> NormPosterior {
    let n = variances.len();
    let normal = DVector::from_fn(n, |i, _| twist.powi(i as i32)).normalize();
    let axes = DMatrix::identity(n, n) - (&normal * normal.adjoint()).scale(2.0);
    let stds = DVector::from_fn(n, |i, _| F::from_real((2.0 * variances[i]).sqrt()));
    let covariance = Covariance::from_factor(&axes * DMatrix::from_diagonal(&stds)).unwrap();
    let mean = axes * DVector::from_fn(n, |i, _| F::from_real(means[i]));
    let model = CorrelatedModel::new(
        &Gaussian::new(mean.clone(), covariance.clone()).unwrap(),
        &covariance,
    );
    model.unwrap().posterior(mean.as_slice()).unwrap()
}

#[test]
fn matches_mpmath_with_eigenvalues_over_12_decades() {
    for case in cases("correlated") {
        let [parts, threshold, mean, std_dev, below, ref axes @ ..] = case[..] else {
            panic!()
        };
        let (variances, means): (Vec<_>, Vec<_>) =
            axes.chunks(2).map(|axis| (axis[0], axis[1])).unzip();
        let posterior = match parts {
            1.0 => posterior_with(&variances, &means, -0.9),
            _ => posterior_with(&variances, &means, Complex::new(0.6, 0.7)),
        };
        assert_close(posterior.mean(), mean, 1e-12);
        assert_close(posterior.std_dev(), std_dev, 1e-11);
        assert!(
            (posterior.probability_below(threshold).unwrap() - below).abs() < 1e-9,
            "{case:?}"
        );
        if (1e-9..1.0 - 1e-5).contains(&below) {
            assert_close(posterior.quantile(below).unwrap(), threshold, 1e-8);
        }
    }
    assert_close(
        posterior_with(&[2.0, 0.5, 0.1], &[1.0, -2.0, 0.3], 1.0).mean(),
        2.63820040143,
        1e-11,
    );
}

#[test]
fn reduces_to_the_white_model_far_into_both_tails() {
    let mut rng = seeded(1);
    for dim in [1, 2, 3, 7, 64, 150] {
        for sigma in [1e-12, 1e-8, 1e-4, 0.1, 1.0, 1e4] {
            let prior = Gaussian::zero_mean(Covariance::isotropic(dim, 1.0).unwrap());
            let model =
                CorrelatedModel::new(&prior, &Covariance::isotropic(dim, sigma * sigma).unwrap())
                    .unwrap();
            let y = normals(&mut rng, (1, dim)).row(0).to_vec();
            let (found, white) = (
                model.posterior(&y).unwrap(),
                NormModel::new(dim, sigma).unwrap().posterior(&y).unwrap(),
            );
            assert_close(found.mean(), white.mean(), 1e-13);
            assert_close(found.std_dev(), white.std_dev(), 1e-12);
            for p in [1e-40, 1e-6, 0.3, 0.5, 0.6, 1.0 - 1e-12] {
                let x = white.quantile(p).unwrap();
                assert_close(found.quantile(p).unwrap(), x, 1e-9);
                // Rounding y moves a probability by about ε ‖y‖/σ.
                let tolerance = 1e-9 + 1e3 * EPS * (dim as f64).sqrt() / sigma;
                assert_close(
                    found.probability_below(x).unwrap(),
                    white.probability_below(x).unwrap(),
                    tolerance,
                );
                assert_close(
                    found.probability_above(x).unwrap(),
                    white.probability_above(x).unwrap(),
                    tolerance,
                );
            }
        }
    }
}

#[test]
fn quantiles_invert_probabilities_for_any_spectrum() {
    let mut rng = seeded(2);
    for _ in 0..300 {
        let dim = rng.random_range(1..9);
        let variances: Vec<f64> = (0..dim)
            .map(|_| log_uniform(&mut rng, 1e-14, 1.0))
            .collect();
        let means: Vec<f64> = (0..dim)
            .map(|_| log_uniform(&mut rng, 1e-8, 30.0))
            .collect();
        let posterior = posterior_with(&variances, &means, 0.0);
        for p in [1e-12, 0.025, 0.5, 0.975] {
            let x = posterior.quantile(p).unwrap();
            let [below, above] =
                [1.0 - 1e-9, 1.0 + 1e-9].map(|k| posterior.probability_below(x * k).unwrap());
            assert!(
                below <= p && p <= above,
                "{variances:?} {means:?} at {p}: {x} {below:e} {above:e}"
            );
        }
    }
}

#[test]
fn known_coordinates_are_a_fixed_part_of_the_norm() {
    // X = (3, Z) with Z standard normal and not measured.
    let prior = Gaussian::new(
        dvector![3.0, 0.0],
        Covariance::diagonal(vec![0.0, 1.0]).unwrap(),
    )
    .unwrap();
    let noise = Covariance::isotropic(1, 1.0).unwrap();
    let model = CorrelatedModel::with_measurement(&prior, &dmatrix![1.0, 0.0], &noise).unwrap();
    let posterior = model.posterior(&[7.0]).unwrap();
    assert_close(
        posterior.probability_above(5.0).unwrap(),
        2.0 * specfun::gaussian_q(4.0),
        1e-9,
    );
    assert_eq!(posterior.probability_above(2.9), Ok(1.0));

    let exact = CorrelatedModel::new(&prior, &Covariance::isotropic(2, 0.0).unwrap()).unwrap();
    assert_eq!(
        exact
            .posterior(&[3.0, 4.0])
            .unwrap()
            .credible_interval(0.95),
        Ok((5.0, 5.0))
    );
}

#[test]
fn intervals_cover_under_a_measurement_matrix_and_coloured_noise() {
    let mut rng = seeded(3);
    let mut random =
        |rows, columns| DMatrix::from_iterator(rows, columns, normals(&mut rng, (rows, columns)));
    let prior = Gaussian::new(
        random(5, 1).column(0),
        Covariance::from_factor(random(5, 4)).unwrap(),
    )
    .unwrap();
    let (h, noise) = (
        random(3, 5),
        Gaussian::zero_mean(Covariance::from_factor(random(3, 3)).unwrap()),
    );
    let xs = prior.sample_columns(&mut rng, 4000).unwrap();
    let ys = &h * &xs + noise.sample_columns(&mut rng, 4000).unwrap();
    let ys = ndarray::ArrayView2::from_shape((4000, 3), ys.as_slice()).unwrap();

    let model = CorrelatedModel::with_measurement(&prior, &h, noise.covariance()).unwrap();
    let posteriors = model.posterior_rows(ys).unwrap();
    assert_covers_at_its_rate(&posteriors, &xs.column_iter().map(|x| x.norm()).collect());
    assert_eq!(model.estimate_rows(ys).unwrap(), posteriors.means());
    assert!(model.check_fit(ys).unwrap().fits());
    assert!(!model.check_fit((&ys * 1.2).view()).unwrap().fits());
}

#[test]
fn a_prior_fitted_on_clean_rows_serves_new_ones() {
    let xs = breast_cancer();
    let (train, test) = xs.view().split_at(Axis(0), 284);
    let ys = &test + normals(&mut seeded(4), test.dim()) * 127.0;
    let model =
        CorrelatedModel::fit_clean(train, &Covariance::isotropic(30, 127.0 * 127.0).unwrap())
            .unwrap();
    let (posteriors, truths) = (
        model.posterior_rows(ys.view()).unwrap(),
        row_norms(&test.to_owned()),
    );
    let (rmse, coverage) = (
        rmse(&posteriors.means(), &truths),
        coverage(&posteriors, 0.95, &truths),
    );
    println!("RMSE {rmse}, coverage {coverage}");
    assert!(rmse < 135.0 && coverage >= 0.9);
}

#[test]
fn a_prior_fitted_on_noisy_rows_beats_subtracting_the_noise() {
    let mut rng = seeded(5);
    for xs in [breast_cancer(), digits()] {
        let (dim, truths) = (xs.ncols(), row_norms(&xs));
        for multiple in [0.3, 1.0, 3.0] {
            let sigma = multiple * xs.var_axis(Axis(0), 0.0).mean().unwrap().sqrt();
            let ys = &xs + normals(&mut rng, xs.dim()) * sigma;
            let subtracted =
                row_norms(&ys).map(|y| (y * y - dim as f64 * sigma * sigma).max(0.0).sqrt());
            let model = CorrelatedModel::fit(
                ys.view(),
                &Covariance::isotropic(dim, sigma * sigma).unwrap(),
            );
            let posteriors = model.unwrap().posterior_rows(ys.view()).unwrap();
            let (ours, theirs) = (
                rmse(&posteriors.means(), &truths),
                rmse(&subtracted, &truths),
            );
            let coverage = coverage(&posteriors, 0.95, &truths);
            println!(
                "n = {dim}, noise × {multiple}: RMSE {ours} against {theirs}, coverage {coverage}"
            );
            assert!(ours < theirs && coverage > 0.9);
        }
    }
}

#[test]
fn a_noisy_fit_copes_with_few_rows_and_with_no_noise() {
    let xs = digits();
    let ys = &xs + normals(&mut seeded(6), xs.dim());
    let (few, rest) = ys.view().split_at(Axis(0), 20);
    let truths = row_norms(&xs).slice_axis_move(Axis(0), (20..).into());
    let model = CorrelatedModel::fit(few, &Covariance::isotropic(64, 1.0).unwrap()).unwrap();
    assert!(rmse(&model.estimate_rows(rest).unwrap(), &truths) < 1.1);

    let exact = CorrelatedModel::fit(xs.view(), &Covariance::isotropic(64, 0.0).unwrap()).unwrap();
    let norms = NormModel::new(64, 0.0)
        .unwrap()
        .estimate_rows(Estimator::Mle, xs.view())
        .unwrap();
    assert!(rmse(&exact.estimate_rows(xs.view()).unwrap(), &norms) < 1e-9);
}

#[test]
fn bad_data_is_named() {
    let noise = Covariance::isotropic(2, 1.0).unwrap();
    let model = CorrelatedModel::new(&Gaussian::zero_mean(noise.clone()), &noise).unwrap();
    let mut ys = Array2::zeros((300, 2));
    ys[[200, 1]] = f64::NAN;
    let message = "entry 1 of y in row 200 is NaN, expected a finite number";
    assert_eq!(
        model.estimate_rows(ys.view()).unwrap_err().to_string(),
        message
    );
    assert_eq!(
        CorrelatedModel::fit(ys.view(), &noise)
            .unwrap_err()
            .to_string(),
        message
    );
    assert!(
        model.estimate(&[1.0]).is_err()
            && CorrelatedModel::fit_clean(ys.view().split_at(Axis(0), 1).0, &noise).is_err()
    );
    assert!(CorrelatedModel::new(model.prior(), &Covariance::isotropic(3, 1.0).unwrap()).is_err());
    let huge = Covariance::<f64>::isotropic(1 << 24, 1.0).unwrap();
    assert!(CorrelatedModel::new(&Gaussian::zero_mean(huge.clone()), &huge).is_err());
    assert_close(model.estimate(&[3e300, 4e300]).unwrap(), 2.5e300, 1e-14);
    for y in bad_input::AWKWARD {
        if let Ok(posterior) = model.posterior(&[y, 0.5]) {
            bad_input::assert_sane(&posterior);
        }
    }
}

#[test]
fn complex_rows_with_coloured_noise_are_fitted_and_covered() {
    let mut rng = seeded(7);
    let banded = |rho: f64, turn: f64| {
        let entry = |i: usize, j: usize| {
            Complex::from_polar(rho.powi(i.abs_diff(j) as i32), turn * (i as f64 - j as f64))
        };
        Covariance::dense(DMatrix::from_fn(4, 4, entry)).unwrap()
    };
    let prior = Gaussian::new(
        DVector::repeat(4, Complex::new(0.3, -0.4)),
        banded(0.9, 0.7),
    )
    .unwrap();
    let noise = Gaussian::zero_mean(banded(0.6, -1.0));
    let xs = prior.sample_columns(&mut rng, 5000).unwrap();
    let ys = &xs + noise.sample_columns(&mut rng, 5000).unwrap();
    let [clean, ys] =
        [&xs, &ys].map(|data| ndarray::ArrayView2::from_shape((5000, 4), data.as_slice()).unwrap());
    for model in [
        CorrelatedModel::fit(ys, noise.covariance()),
        CorrelatedModel::fit_clean(clean, noise.covariance()),
    ] {
        let model = model.unwrap();
        let gap =
            model.prior().covariance().to_dense().unwrap() - prior.covariance().to_dense().unwrap();
        assert!(gap.norm() < 0.2 && model.check_fit(ys).unwrap().fits());
        assert_covers_at_its_rate(
            &model.posterior_rows(ys).unwrap(),
            &xs.column_iter().map(|x| x.norm()).collect(),
        );
    }
}

#[test]
fn a_noisy_fit_does_not_depend_on_units() {
    let mut rng = seeded(8);
    let cases = [
        ([1.0; 4], [0.01, 3.0, 3.0, 3.0]),
        ([1.0; 4], [0.0, 2.0, 2.0, 2.0]),
        ([1e4, 1.0, 1.0, 1e-4], [1.0, 1.0, 1.0, 1e-4]),
    ];
    for (signal_stds, noise_stds) in cases {
        let xs = normals(&mut rng, (2000, 4)) * ndarray::aview1(&signal_stds);
        let ys = &xs + normals(&mut rng, xs.dim()) * ndarray::aview1(&noise_stds);
        let noise = Covariance::diagonal(noise_stds.map(|std| std * std).to_vec()).unwrap();
        let model = CorrelatedModel::fit(ys.view(), &noise).unwrap();
        for (fitted, std) in model
            .prior()
            .covariance()
            .variances()
            .iter()
            .zip(signal_stds)
        {
            assert_close(fitted.sqrt(), std, 0.5);
        }
        assert!(model.check_fit(ys.view()).unwrap().fits());
        assert!(
            coverage(
                &model.posterior_rows(ys.view()).unwrap(),
                0.95,
                &row_norms(&xs)
            ) > 0.9
        );
    }
}

#[test]
fn a_clean_fit_from_few_rows_still_covers() {
    let mut rng = seeded(9);
    let xs = normals(&mut rng, (600, 64)) * 3.0;
    let (ys, truths) = (&xs + normals(&mut rng, xs.dim()), row_norms(&xs));
    for rows in [3, 10, 50] {
        let clean = normals(&mut rng, (rows, 64)) * 3.0;
        let model =
            CorrelatedModel::fit_clean(clean.view(), &Covariance::isotropic(64, 1.0).unwrap());
        let coverage = coverage(
            &model.unwrap().posterior_rows(ys.view()).unwrap(),
            0.95,
            &truths,
        );
        println!("{rows} rows: coverage {coverage}");
        assert!(coverage > 0.9);
    }
}

#[test]
fn the_check_does_not_depend_on_units() {
    let stds = ndarray::array![1e8, 1.0, 1e-8, 0.0];
    let covariance = Covariance::diagonal(stds.pow2().to_vec()).unwrap();
    let model =
        CorrelatedModel::new(&Gaussian::zero_mean(covariance.clone()), &covariance).unwrap();
    let ys = normals(&mut seeded(10), (3000, 4)) * stds * 2f64.sqrt();
    assert!(model.check_fit(ys.view()).unwrap().fits());
    for wild in [
        ndarray::array![[1e8, 1.0, 1e-6, 0.0]],
        ndarray::array![[1e8, 1.0, 0.0, 1e-3]],
    ] {
        assert!(!model.check_fit(wild.view()).unwrap().fits());
    }
}
