//! The filter on inputs where rounding can pass for information.

use lmmse::nalgebra::{DMatrix, DVector, dmatrix, dvector};
use lmmse::{Covariance, Gaussian, KalmanFilter, Lmmse, Scalar};
use rand::Rng;

use crate::support::*;

real_and_complex!(
    any_mix_of_exact_repeated_and_noisy_rows_equals_the_batch,
    exact_rows_that_disagree_are_reconciled_as_in_the_batch,
    a_conserved_sum_is_never_news,
);

fn level<T: Scalar>(dim: usize, variance: f64) -> Covariance<T> {
    Covariance::isotropic(dim, variance).unwrap()
}

fn filter<T: Scalar>(dim: usize, variance: f64) -> KalmanFilter<T> {
    KalmanFilter::new(&Gaussian::zero_mean(level(dim, variance))).unwrap()
}

#[test]
fn a_constraint_given_thousands_of_times_counts_once() {
    let (mut filter, pairs) = (filter(3, 1.0), 1366.0);
    for _ in 0..pairs as usize {
        filter
            .update(dmatrix![1.0, 2.0, 3.0], [1.0], &level(1, 0.0))
            .unwrap();
        filter
            .update(DMatrix::identity(2, 3), [0.2, 0.3], &level(2, 0.01))
            .unwrap();
    }
    filter
        .update(dmatrix![1.0, 2.0, 3.0], [1.0], &level(1, 0.0))
        .unwrap();
    // With θ₃ = (1 − θ₁ − 2 θ₂) / 3, the first two have this information and this gradient.
    let error = inverse(
        &(dmatrix![10.0, 2.0; 2.0, 13.0] / 9.0 + DMatrix::identity(2, 2) * (100.0 * pairs)),
    );
    let mean = &error * (dvector![1.0, 2.0] / 9.0 + dvector![0.2, 0.3] * (100.0 * pairs));
    assert_close(&filter.mean().rows(0, 2), &mean, 1e-14);
    assert_near(
        filter.covariance().unwrap().variances()[1],
        error[(1, 1)],
        1e-13,
    );
    assert_near(mean[1], 0.29999813, 1e-7);
}

fn any_mix_of_exact_repeated_and_noisy_rows_equals_the_batch<T: Scalar>() {
    let mut draws = Draws::new(110);
    for trial in 0..120 {
        let (p, steps) = (2 + trial % 5, 100);
        let (variance, exact) = ([1.0, 1e6, 1e30][trial % 3], 1 + trial / 5 % (p - 1));
        let units = draws.vector::<f64>(p).map(|e| 1e3_f64.powf(e));
        let prior = Gaussian::zero_mean(
            Covariance::diagonal(units.map(|unit| variance * unit * unit)).unwrap(),
        );
        let (theta, constraints) = (draws.vector::<T>(p), draws.matrix::<T>(exact, p));
        let mut rows = draws.matrix::<T>(exact + steps, p);
        rows.rows_mut(0, exact).copy_from(&constraints);
        let variances = DVector::from_fn(exact + steps, |i, _| if i < exact { 0.0 } else { 0.01 });
        let x = &rows * &theta
            + draws
                .vector::<T>(exact + steps)
                .zip_map(&variances, |w, v| w.scale(f64::sqrt(v)));
        let in_units = |rows: DMatrix<T>| {
            DMatrix::from_fn(rows.nrows(), p, |i, j| rows[(i, j)].unscale(units[j]))
        };
        let h = in_units(rows);
        let mut filter = KalmanFilter::new(&prior).unwrap();
        for i in 0..exact + steps {
            filter
                .update(h.row(i), [x[i]], &level(1, variances[i]))
                .unwrap();
            if i >= exact && draws.0.random_bool(0.5) {
                // A rounded combination of the constraints.
                let again = draws.matrix::<T>(1, exact) * &constraints;
                filter
                    .update(in_units(again.clone()), again * &theta, &level(1, 0.0))
                    .unwrap();
            }
        }
        let batch =
            Lmmse::from_linear_model(&prior, h, &Covariance::diagonal(variances).unwrap()).unwrap();
        let (estimate, found) = (
            batch.estimate(x).unwrap(),
            filter.covariance().unwrap().variances(),
        );
        for j in 0..p {
            assert!(
                (filter.mean()[j] - estimate[j]).modulus() < 1e-10 * units[j],
                "trial {trial}"
            );
            assert_near(found[j], batch.error_covariance()[(j, j)].real(), 1e-9);
        }
    }
}

#[test]
fn a_polynomial_fitted_row_by_row_keeps_the_digits_of_the_batch() {
    for (count, degree, tolerance) in [(1000, 5, 1e-10), (20_000, 5, 1e-10), (3000, 8, 1e-6)] {
        let h = DMatrix::from_fn(count, degree + 1, |i, j| {
            (1.0 + i as f64 / (count - 1) as f64).powi(j as i32)
        });
        let x = h.column_sum() + DVector::from_fn(count, |i, _| 0.01 * ((i * i) as f64).sin());
        let mut filter = filter(degree + 1, 1e30);
        (0..count).for_each(|i| filter.update(h.row(i), [x[i]], &level(1, 1e-4)).unwrap());
        let (q, r) = h.qr().unpack();
        assert_close(
            filter.mean(),
            &r.solve_upper_triangular(&q.tr_mul(&x)).unwrap(),
            100.0 * tolerance,
        );
    }
}

#[test]
fn walks_seen_only_as_their_sum_leave_the_rest_unharmed() {
    let (cos, sin) = (0.3_f64.cos(), 0.3_f64.sin());
    let f =
        dmatrix![1.0, 0.0, 0.0, 0.0; 0.0, 1.0, 0.0, 0.0; 0.0, 0.0, cos, sin; 0.0, 0.0, -sin, cos];
    let q = Covariance::diagonal([0.1, 0.3, 0.01, 0.01]).unwrap();
    // The same model, with the sum as one walk.
    let (one_walk, sum_q) = (
        f.view((1, 1), (3, 3)),
        Covariance::diagonal([0.4, 0.01, 0.01]).unwrap(),
    );
    let (mut both, mut sum) = (filter(4, 1e30), filter(3, 1e30));
    for (step, x) in Draws::new(111).series::<f64>(500).into_iter().enumerate() {
        both.predict(&f, &q).unwrap();
        sum.predict(one_walk, &sum_q).unwrap();
        both.update(dmatrix![1.0, 1.0, 1.0, 0.0], [x], &level(1, 1.0))
            .unwrap();
        sum.update(dmatrix![1.0, 1.0, 0.0], [x], &level(1, 1.0))
            .unwrap();
        if step >= 2 {
            let [found, expected] =
                [&both, &sum].map(|filter| filter.covariance().unwrap().variances());
            assert_close(&found.rows(2, 2), &expected.rows(1, 2), 1e-12);
            assert!((both.mean().rows(2, 2) - sum.mean().rows(1, 2)).norm() < 1e-11);
        }
    }
}

fn exact_rows_that_disagree_are_reconciled_as_in_the_batch<T: Scalar>() {
    for count in [2, 8, 9, 300] {
        let (h, x) = (
            DMatrix::repeat(count, 1, T::one()),
            DVector::from_fn(count, |i, _| T::from_real(1.0 + 2.0 * i as f64)),
        );
        let (mut filter, exact) = (filter::<T>(1, 1.0), level(count, 0.0));
        let batch = Lmmse::from_linear_model(&filter.posterior().unwrap(), &h, &exact).unwrap();
        let report = filter.update_gated(&h, &x, &exact, f64::INFINITY).unwrap();
        assert_eq!(report.ln_likelihood, f64::NEG_INFINITY);
        for mean in [filter.mean(), &batch.estimate(&x).unwrap()] {
            assert_close(mean, &dvector![T::from_real(count as f64)], 1e-14);
        }
    }
}

/// The transition and the process noise keep the sum only to their rounding.
fn a_conserved_sum_is_never_news<T: Scalar>() {
    let mut draws = Draws::new(112);
    for (every, drift) in [(1, 1.0), (1, 0.0), (700, 1.0)] {
        let mut f = draws.matrix::<f64>(4, 4).abs() + DMatrix::identity(4, 4) * 20.0;
        f.column_iter_mut()
            .for_each(|mut column| column /= column.sum());
        let (f, centring) = (
            lift::<T>(f),
            lift::<T>(DMatrix::identity(4, 4).add_scalar(-0.25)),
        );
        let q = Covariance::dense((&centring * draws.covariance::<T>(4) * &centring).scale(drift))
            .unwrap();
        let (ones, h) = (DMatrix::repeat(1, 4, T::one()), draws.matrix::<T>(1, 4));
        let mut told_often = filter::<T>(4, 1.0);
        told_often
            .update(&ones, [T::one()], &level(1, 0.0))
            .unwrap();
        let mut told_once = told_often.clone();
        for step in 1..=if drift > 0.0 { 2100 } else { 60 } {
            let x = draws.vector::<T>(1);
            for filter in [&mut told_often, &mut told_once] {
                filter.predict(&f, &q).unwrap();
                filter.update(&h, &x, &level(1, 1.0)).unwrap();
            }
            if step % every == 0 {
                let report = told_often
                    .update_gated(&ones, [T::one()], &level(1, 0.0), 1.0)
                    .unwrap();
                assert_eq!(report.ln_likelihood, 0.0, "step {step}");
            }
        }
        assert_close(told_often.mean(), told_once.mean(), 1e-9);
        let [often, once] =
            [told_often, told_once].map(|filter| filter.covariance().unwrap().variances());
        assert_close(&often, &once, 1e-9);
    }
}
