use lmmse::nalgebra::{DMatrix, DVector, dmatrix, dvector};
use lmmse::{Covariance, Gaussian, KalmanFilter, Lmmse, Scalar};

use crate::support::*;

real_and_complex!(
    large_ill_conditioned_models_agree_by_blocks_and_by_rotations,
    one_row_at_a_time_equals_the_batch,
    tracking_matches_the_textbook_recursion,
    a_repeated_row_under_a_diffuse_prior_adds_no_new_direction,
    a_failed_step_changes_nothing,
);

fn one_row_at_a_time_equals_the_batch<T: Scalar>() {
    let mut draws = Draws::new(20);
    for (level, noise) in [
        (1.0, 1.0),
        (1e30, 1.0),
        (1.0, 1e-20),
        (1e-3, 1e20),
        (1e8, 1e-8),
    ] {
        for (p, rank, m) in [(1, 1, 5), (4, 4, 2), (4, 2, 30), (9, 9, 41), (90, 90, 40)] {
            let covariance =
                Covariance::from_factor(draws.matrix::<T>(p, rank).scale(level)).unwrap();
            let prior = Gaussian::new(draws.vector(p), covariance).unwrap();
            let (h, x) = (draws.matrix::<T>(m, p), draws.vector::<T>(m));
            let noise = |dim| Covariance::isotropic(dim, noise).unwrap();
            let batch = Lmmse::from_linear_model(&prior, &h, &noise(m)).unwrap();
            let mut by_rows = KalmanFilter::new(&prior).unwrap();
            let mut at_once = by_rows.clone();
            (0..m).for_each(|i| by_rows.update(h.row(i), x.rows(i, 1), &noise(1)).unwrap());
            at_once.update(&h, &x, &noise(m)).unwrap();
            for filter in [by_rows, at_once] {
                assert_close(filter.mean(), &batch.estimate(&x).unwrap(), 1e-11);
                assert_close(
                    &filter.covariance().unwrap().to_dense().unwrap(),
                    batch.error_covariance(),
                    1e-11,
                );
            }
        }
    }
}

fn large_ill_conditioned_models_agree_by_blocks_and_by_rotations<T: Scalar>() {
    let mut draws = Draws::new(24);
    let (p, white) = (30, |dim| Covariance::isotropic(dim, 1.0).unwrap());
    let (h, x) = (
        draws.matrix::<T>(1500, p).add_scalar(T::from_real(100.0)),
        draws.vector::<T>(1500),
    );
    let prior = draws.gaussian::<T>(p);
    let (batch, mut filter) = (
        Lmmse::from_linear_model(&prior, &h, &white(1500)).unwrap(),
        KalmanFilter::new(&prior).unwrap(),
    );
    for first in (0..1500).step_by(5) {
        filter
            .update(h.rows(first, 5), x.rows(first, 5), &white(5))
            .unwrap();
    }
    assert_close(filter.mean(), &batch.estimate(&x).unwrap(), 1e-11);
    assert_close(
        &filter.covariance().unwrap().to_dense().unwrap(),
        batch.error_covariance(),
        1e-12,
    );
}

fn tracking_matches_the_textbook_recursion<T: Scalar>() {
    track::<T>(4, 2);
    track::<T>(20, 11);
}

fn track<T: Scalar>(p: usize, m: usize) {
    let mut draws = Draws::new(21);
    let prior = draws.gaussian::<T>(p);
    let mut filter = KalmanFilter::new(&prior).unwrap();
    let (mut mean, mut c) = (prior.mean().clone(), prior.covariance().to_dense().unwrap());
    for step in 0..40 {
        let (f, h) = (
            draws.matrix::<T>(p, p).unscale((p as f64).sqrt()),
            draws.matrix::<T>(m, p),
        );
        let (input, x, r) = (draws.vector(p), draws.vector(m), draws.covariance::<T>(m));
        let q = match step % 2 {
            0 => Covariance::diagonal([0.0, 1.0, 0.5, 0.0].repeat(p / 4)).unwrap(),
            _ => Covariance::from_factor(draws.matrix(p, 2 * m)).unwrap(),
        };
        (mean, c) = (
            &f * mean + &input,
            &f * c * f.adjoint() + q.to_dense().unwrap(),
        );
        let gain = &c * h.adjoint() * inverse(&(&h * &c * h.adjoint() + &r));
        (mean, c) = (
            &mean + &gain * (&x - &h * &mean),
            (&c - gain * &h * &c).hermitian_part(),
        );
        filter.predict(&f, &q).unwrap();
        filter.shift(&input).unwrap();
        filter
            .update(&h, &x, &Covariance::dense(r).unwrap())
            .unwrap();
        assert_close(filter.mean(), &mean, 1e-11);
        assert_close(&filter.covariance().unwrap().to_dense().unwrap(), &c, 1e-11);
    }
}

fn a_repeated_row_under_a_diffuse_prior_adds_no_new_direction<T: Scalar>() {
    let mut draws = Draws::new(22);
    for noise in [1.0, 0.0].repeat(20) {
        let prior = Gaussian::zero_mean(Covariance::isotropic(3, 1e60).unwrap());
        let (mut filter, h) = (KalmanFilter::new(&prior).unwrap(), draws.matrix::<T>(1, 3));
        for x in [2.0 - noise, 2.0 + noise] {
            filter
                .update(
                    &h,
                    dvector![T::from_real(x)],
                    &Covariance::isotropic(1, noise).unwrap(),
                )
                .unwrap();
        }
        assert_close(
            filter.mean(),
            &h.adjoint().scale(2.0 / h.norm_squared()),
            1e-13,
        );
    }
}

fn a_failed_step_changes_nothing<T: Scalar>() {
    let mut filter = KalmanFilter::new(&Draws::new(23).gaussian::<T>(2)).unwrap();
    filter
        .shift(DVector::repeat(2, T::from_real(1e100)))
        .unwrap();
    let (before, unit) = (
        filter.posterior().unwrap(),
        Covariance::isotropic(2, 1.0).unwrap(),
    );
    let (h, x) = (
        lift::<T>(DMatrix::identity(2, 2)),
        DVector::repeat(2, T::one()),
    );
    assert_refused(
        filter.update(&h, DVector::repeat(2, T::from_real(f64::INFINITY)), &unit),
        "x holds inf",
    );
    assert_refused(filter.update(h.scale(1e300), &x, &unit), "range");
    assert_refused(filter.update(h.row(0), &x, &unit), "h is 1 x 2");
    assert_refused(filter.predict(h.scale(1e300), &unit), "range");
    assert_eq!(filter.posterior().unwrap(), before);
}

#[test]
fn a_million_nearly_exact_steps_stay_positive_and_right() {
    let prior = Gaussian::zero_mean(Covariance::isotropic(2, 1e20).unwrap());
    let (mut filter, noise) = (
        KalmanFilter::new(&prior).unwrap(),
        Covariance::isotropic(1, 1e-12).unwrap(),
    );
    let (transition, still) = (
        dmatrix![1.0, 1.0; 0.0, 1.0],
        Covariance::isotropic(2, 0.0).unwrap(),
    );
    let (h, steps) = (dmatrix![1.0, 0.0], 1_000_000);
    for step in 1..=steps {
        filter.predict(&transition, &still).unwrap();
        filter
            .update(&h, dvector![3.0 + 0.5 * f64::from(step)], &noise)
            .unwrap();
    }
    // The variances at the end of a least-squares line.
    let (n, variances) = (f64::from(steps), filter.covariance().unwrap().variances());
    assert_near(
        variances[0],
        1e-12 * (4.0 * n - 2.0) / (n * (n + 1.0)),
        1e-9,
    );
    assert_near(variances[1], 1e-12 * 12.0 / (n * (n * n - 1.0)), 1e-9);
    assert_close(filter.mean(), &dvector![3.0 + 0.5 * n, 0.5], 1e-12);
}
