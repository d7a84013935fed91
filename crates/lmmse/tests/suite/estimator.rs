use lmmse::nalgebra::{DMatrix, DMatrixView, DVector, dmatrix, dvector};
use lmmse::{Covariance, Gaussian, Lmmse, Performance, Scalar};

use crate::support::*;

real_and_complex!(
    hard_models_have_the_right_answers,
    mixed_units_in_the_moments_keep_their_rank,
    both_constructors_match_the_textbook_on_tame_models,
    copies_of_a_sensor_share_its_weight,
    collinear_regressors_under_a_diffuse_prior_split_evenly,
    exact_measurements_leave_no_variance,
    a_parameter_that_x_determines_has_no_negative_variance,
    inconsistent_moments_are_refused,
    batches_of_any_layout_match_single_estimates,
    metrics_match_a_simulation_under_a_wrong_prior,
    products_match_nalgebra,
);

fn isotropic_model<T: Scalar>(prior: f64, h: DMatrix<f64>, noise: f64) -> Lmmse<T> {
    let prior = Gaussian::zero_mean(Covariance::isotropic(h.ncols(), prior).unwrap());
    let noise = Covariance::isotropic(h.nrows(), noise).unwrap();
    Lmmse::from_linear_model(&prior, lift(h), &noise).unwrap()
}

fn hard_models_have_the_right_answers<T: Scalar>() {
    assert_near(
        isotropic_model::<T>(3.0, dmatrix![1.0], 1e-16).bmse(),
        1e-16,
        1e-14,
    );
    assert_near(
        isotropic_model::<T>(7e16, dmatrix![1.0], 1.0).bmse(),
        1.0,
        1e-14,
    );
    let twice = isotropic_model::<T>(1.0, dmatrix![1.0; 1.0], 1e-16);
    assert_close(twice.gain(), &lift(dmatrix![0.5, 0.5]), 1e-14);
    assert_near(twice.bmse(), 5e-17, 1e-14);
    let sum = isotropic_model::<T>(1.0, dmatrix![1.0, 1.0], 1e-18);
    assert_close(sum.gain(), &lift(dmatrix![0.5; 0.5]), 1e-14);
    let faint = isotropic_model::<T>(1e8, dmatrix![1.0, 1e-9], 1e-10);
    assert_near(faint.error_covariance()[(0, 0)].real(), 2e-10, 1e-14);
    let extreme = isotropic_model::<T>(1e300, dmatrix![1.0; 1.0], 1e-300);
    assert_close(extreme.gain(), &lift(dmatrix![0.5, 0.5]), 1e-14);
    assert_near(extreme.bmse(), 5e-301, 1e-14);
    let known = isotropic_model::<T>(0.0, dmatrix![1.0; 1.0], 1.0);
    assert_eq!((known.gain().norm(), known.bmse()), (0.0, 0.0));
    let nothing = isotropic_model::<T>(0.0, dmatrix![1.0; 1.0], 0.0);
    assert_eq!((nothing.gain().norm(), nothing.bmse()), (0.0, 0.0));
}

fn mixed_units_in_the_moments_keep_their_rank<T: Scalar>() {
    let (cross, c_x) = (
        lift::<T>(dmatrix![8e-9, 2e7]),
        lift(dmatrix![1e-16, 0.5; 0.5, 1e16]),
    );
    let estimator = Lmmse::from_covariances(lift(dmatrix![1.0]), &cross, &c_x).unwrap();
    assert_near(estimator.bmse(), 23.0 / 75.0, 1e-14);
    assert_near(estimator.gain()[0].real(), 14e8 / 15.0, 1e-14);
    assert_near(estimator.gain()[1].real(), -4e-8 / 15.0, 1e-14);
}

fn both_constructors_match_the_textbook_on_tame_models<T: Scalar>() {
    let mut draws = Draws::new(1);
    for (p, m) in [
        (1, 1),
        (2, 7),
        (7, 2),
        (5, 33),
        (33, 31),
        (40, 70),
        (67, 141),
    ] {
        let (prior, h) = (draws.gaussian::<T>(p), draws.matrix::<T>(m, p));
        let (c, r, x) = (
            prior.covariance().to_dense().unwrap(),
            draws.covariance(m),
            draws.vector(m),
        );
        let (cross, c_x) = (&c * h.adjoint(), &h * &c * h.adjoint() + &r);
        let gain = &cross * inverse(&c_x);
        let from_model = Lmmse::from_linear_model(&prior, &h, &Covariance::dense(r).unwrap());
        let from_moments = Lmmse::from_covariances(&c, &cross, &c_x)
            .and_then(|estimator| estimator.with_means(prior.mean().clone(), &h * prior.mean()));
        for estimator in [from_model.unwrap(), from_moments.unwrap()] {
            let (estimate, error) = (
                estimator.estimate(&x).unwrap(),
                estimator.error_covariance(),
            );
            assert_close(estimator.gain(), &gain, 1e-11);
            let information = inverse(&c) + h.adjoint() * inverse(&(&c_x - &h * &cross)) * &h;
            assert_close(error, &inverse(&information), 1e-10);
            assert_eq!(error, &error.adjoint());
            let factor = estimator.posterior_covariance().factor().unwrap();
            assert_close(&(&factor * factor.adjoint()), error, 1e-13);
            assert_close(
                &estimate,
                &(prior.mean() + &gain * (&x - &h * prior.mean())),
                1e-10,
            );
            assert_close(
                &estimate,
                &(estimator.offset() + estimator.gain() * &x),
                1e-12,
            );
        }
    }
}

fn copies_of_a_sensor_share_its_weight<T: Scalar>() {
    let mut draws = Draws::new(2);
    for m in (1..12).chain([40, 90]).cycle().take(130) {
        let joint = draws.covariance::<T>(m + 1);
        let block =
            |rows: &[usize], columns: &[usize]| joint.select_rows(rows).select_columns(columns);
        let distinct: Vec<usize> = (1..=m).collect();
        let gain = block(&[0], &distinct) * inverse(&block(&distinct, &distinct));
        let sensors = [distinct.as_slice(), &[1]].concat();
        let units = DMatrix::from_diagonal(
            &draws
                .vector::<f64>(m + 1)
                .map(|e| T::from_real(1e3_f64.powf(e))),
        );
        let (cross, c_x) = (
            block(&[0], &sensors) * &units,
            &units * block(&sensors, &sensors) * &units,
        );
        let estimator = Lmmse::from_covariances(block(&[0], &[0]), &cross, &c_x).unwrap();
        let mut shared = gain.clone().insert_column(m, gain[0].scale(0.5));
        shared[0] = shared[m];
        assert_close(&(estimator.gain() * units), &shared, 1e-11);
    }
}

fn collinear_regressors_under_a_diffuse_prior_split_evenly<T: Scalar>() {
    let mut draws = Draws::new(3);
    for m in [3, 4, 10, 50, 3000] {
        let (distinct, x) = (draws.matrix::<T>(m, 2), draws.vector::<T>(m));
        let fit = inverse(&distinct.ad_mul(&distinct)) * distinct.ad_mul(&x);
        let prior = Gaussian::zero_mean(Covariance::isotropic(3, 1e60).unwrap());
        let (h, noise) = (
            distinct.select_columns(&[0, 1, 0]),
            Covariance::isotropic(m, 1.0).unwrap(),
        );
        let estimate = Lmmse::from_linear_model(&prior, &h, &noise)
            .unwrap()
            .estimate(&x)
            .unwrap();
        assert_close(
            &estimate,
            &dvector![fit[0].scale(0.5), fit[1], fit[0].scale(0.5)],
            1e-11,
        );
    }
}

fn exact_measurements_leave_no_variance<T: Scalar>() {
    let twice = isotropic_model::<T>(1e60, dmatrix![1.0, 0.0; 2.0, 0.0; 0.0, 0.0], 0.0);
    assert_close(
        twice.gain(),
        &lift(dmatrix![0.5, 0.25, 0.0; 0.0, 0.0, 0.0]),
        1e-14,
    );
    assert_eq!(twice.error_covariance()[(0, 0)], T::zero());
    assert_near(twice.bmse(), 1e60, 1e-14);

    // Two sensors with the same noise: their difference is exact.
    let prior = Gaussian::zero_mean(Covariance::<T>::isotropic(1, 4.0).unwrap());
    let shared = Covariance::dense(lift(dmatrix![1.0, 1.0; 1.0, 1.0])).unwrap();
    let estimator = Lmmse::from_linear_model(&prior, lift(dmatrix![3.0; 1.0]), &shared).unwrap();
    assert_close(estimator.gain(), &lift(dmatrix![0.5, -0.5]), 1e-14);
    assert_eq!(estimator.bmse(), 0.0);
}

fn a_parameter_that_x_determines_has_no_negative_variance<T: Scalar>() {
    let mut draws = Draws::new(4);
    for m in 1..30 {
        let (root, map) = (draws.matrix::<T>(m, m), draws.matrix::<T>(3, m));
        let c_x = &root * root.adjoint();
        let c_theta = &map * &c_x * map.adjoint();
        let estimator = Lmmse::from_covariances(&c_theta, &(&map * &c_x), &c_x).unwrap();
        assert!(
            estimator
                .error_covariance()
                .diagonal()
                .iter()
                .all(|v| v.real() >= 0.0)
        );
        assert!(estimator.bmse() < 1e-12 * c_theta.trace().real());
    }
}

fn inconsistent_moments_are_refused<T: Scalar>() {
    let build =
        |c_theta, cross, c_x| Lmmse::<T>::from_covariances(lift(c_theta), lift(cross), lift(c_x));
    let (one, ones) = (|| dmatrix![1.0], || dmatrix![1.0, 1.0; 1.0, 1.0]);
    assert_refused(build(one(), dmatrix![1.001], one()), "joint covariance");
    assert_refused(
        build(dmatrix![0.0], dmatrix![1e-9], one()),
        "joint covariance",
    );
    assert_refused(
        build(one(), dmatrix![1e-9], dmatrix![0.0]),
        "joint covariance",
    );
    assert_refused(
        build(one(), dmatrix![0.5, -0.5], ones()),
        "joint covariance",
    );
    assert_refused(
        build(one(), dmatrix![1e300], dmatrix![1e-300]),
        "joint covariance",
    );
    assert_refused(
        build(one(), dmatrix![0.0, 0.0], dmatrix![1.0, 2.0; 2.0, 1.0]),
        "c_x is not positive",
    );
    assert_refused(
        build(one(), dmatrix![f64::NAN], one()),
        "c_theta_x holds NaN",
    );
    assert_refused(
        build(one(), dmatrix![0.5; 0.5], ones()),
        "c_theta_x is 2 x 1; expected 1 x 2",
    );
}

fn batches_of_any_layout_match_single_estimates<T: Scalar>() {
    let mut draws = Draws::new(5);
    for (p, m, count) in [
        (1, 1, 9),
        (2, 4, 6001),
        (3, 7, 0),
        (1, 29, 100),
        (2, 51, 700),
        (8, 16, 3001),
        (33, 35, 515),
    ] {
        let with_means = Lmmse::from_joint(&draws.gaussian::<T>(p + m), p).unwrap();
        let centred = with_means
            .clone()
            .with_means(DVector::zeros(p), DVector::zeros(m))
            .unwrap();
        let mut xs = draws.matrix::<T>(m, count);
        for estimator in [&with_means, &centred] {
            let mut expected = estimator.gain() * &xs;
            expected
                .column_iter_mut()
                .for_each(|mut column| column += estimator.offset());
            let (padded, by_rows) = (xs.clone().insert_row(m, T::one()), xs.transpose());
            let borrowed = DMatrixView::from_slice(xs.as_slice(), m, count);
            let strided =
                DMatrixView::from_slice_with_strides(by_rows.as_slice(), m, count, count, 1);
            assert_close(
                &estimator.estimate_columns(borrowed).unwrap(),
                &expected,
                1e-13,
            );
            assert_close(
                &estimator.estimate_columns(padded.rows(0, m)).unwrap(),
                &expected,
                1e-13,
            );
            assert_close(
                &estimator.estimate_columns(strided).unwrap(),
                &expected,
                1e-13,
            );
        }
        if count > 0 {
            xs[(m - 1, count - 1)] = T::from_real(f64::INFINITY);
            assert_refused(
                centred.estimate_columns(&xs),
                &format!("column {}", count - 1),
            );
        }
    }
}

fn metrics_match_a_simulation_under_a_wrong_prior<T: Scalar>() {
    let (mut draws, count) = (Draws::new(6), 100_000);
    let (truth, h) = (draws.gaussian::<T>(2), draws.matrix::<T>(3, 2));
    let noise = Covariance::diagonal(vec![0.5, 1.0, 2.0]).unwrap();
    let assumed = Gaussian::zero_mean(Covariance::isotropic(2, 0.1).unwrap());
    let estimator = Lmmse::from_linear_model(&assumed, &h, &noise).unwrap();
    let (gain, offset) = (estimator.gain(), estimator.offset());
    let predicted = Performance::under_linear_model(gain, &offset, &truth, &h, &noise).unwrap();

    let thetas = truth.sample_columns(&mut draws.0, count).unwrap();
    let xs = &h * &thetas
        + Gaussian::zero_mean(noise)
            .sample_columns(&mut draws.0, count)
            .unwrap();
    let mut joint = lmmse::Moments::new(5).unwrap();
    joint
        .push_columns(DMatrix::from_fn(5, count, |i, j| {
            if i < 2 {
                thetas[(i, j)]
            } else {
                xs[(i - 2, j)]
            }
        }))
        .unwrap();
    let sampled = Performance::under_joint(gain, &offset, &joint.to_gaussian().unwrap()).unwrap();
    let errors = estimator.estimate_columns(&xs).unwrap() - thetas;
    assert_near(sampled.bmse, errors.norm_squared() / count as f64, 1e-4);
    assert_close(&sampled.bias, &errors.column_mean(), 1e-10);
    assert_near(predicted.bmse, sampled.bmse, 0.02);
    assert!((predicted.bias - sampled.bias).norm() < 0.03);
    assert_close(&predicted.error_covariance, &sampled.error_covariance, 0.03);
    assert_close(
        &predicted.orthogonality_residual,
        &sampled.orthogonality_residual,
        0.04,
    );
}

fn products_match_nalgebra<T: Scalar>() {
    let mut draws = Draws::new(7);
    let sizes = [0, 1, 2, 3, 5, 8, 9, 17, 32, 33, 70];
    for (rows, inner, columns) in sizes
        .iter()
        .flat_map(|&r| sizes.map(|k| (r, k, (r + 3 * k) % 41)))
    {
        let (a, b) = (
            draws.matrix::<T>(rows, inner),
            draws.matrix::<T>(inner, columns),
        );
        assert_close(&lmmse::product(&a, &b).unwrap(), &(&a * &b), 1e-13);
    }
}

#[test]
fn a_million_observations_need_no_million_square_matrix() {
    let (mut draws, count) = (Draws::new(8), 1_000_000);
    let h = DMatrix::from_fn(count, 10, |i, j| f64::from(i % 10 == j));
    let prior = Gaussian::zero_mean(Covariance::isotropic(10, 1.0).unwrap());
    let noise = Covariance::diagonal(vec![4.0; count]).unwrap();
    let estimator = Lmmse::from_linear_model(&prior, &h, &noise).unwrap();
    assert_near(estimator.bmse(), 10.0 / 25_001.0, 1e-12);
    let theta = draws.vector::<f64>(10);
    assert_close(
        &estimator.estimate(&(&h * &theta)).unwrap(),
        &(theta * (25_000.0 / 25_001.0)),
        1e-11,
    );
}

#[test]
fn an_ill_conditioned_polynomial_fit_recovers_its_coefficients() {
    let h = DMatrix::from_fn(21, 6, |i, j| (i as f64).powi(j as i32));
    let (estimator, ones) = (
        isotropic_model::<f64>(1e60, h.clone(), 1.0),
        DVector::repeat(6, 1.0),
    );
    assert_close(&estimator.estimate(&(h * &ones)).unwrap(), &ones, 1e-9);
}
