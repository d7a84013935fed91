use lmmse::nalgebra::{DMatrix, DVector, dmatrix, dvector};
use lmmse::{Covariance, Gaussian, KalmanFilter, Lmmse, Scalar, StateSpace, Tracks};
use rand::Rng;

use crate::support::*;

real_and_complex!(
    smoothing_and_forecasting_condition_the_joint_gaussian,
    an_update_reports_its_innovation_and_obeys_its_gate,
    tracks_step_as_filters_do,
    the_filter_settles_to_the_steady_state,
    bad_steps_are_named,
);

const NAN: f64 = f64::NAN;

fn random_model<T: Scalar>(draws: &mut Draws, n: usize, m: usize) -> (Gaussian<T>, StateSpace<T>) {
    let (prior, f) = (
        draws.gaussian(n),
        draws.matrix::<T>(n, n).unscale(1.2 * (n as f64).sqrt()),
    );
    let (q, r) = (
        Covariance::from_factor(draws.matrix::<T>(n, n.div_ceil(2))),
        Covariance::dense(draws.covariance(m)),
    );
    let model = StateSpace::new(&prior, f, &q.unwrap(), draws.matrix(m, n), &r.unwrap());
    (prior, model.unwrap())
}

fn with_gaps<T: Scalar>(draws: &mut Draws, rows: usize, columns: usize) -> DMatrix<T> {
    let xs = draws.matrix::<T>(rows, columns);
    xs.map(|x| {
        if draws.0.random_bool(0.2) {
            T::from_real(NAN)
        } else {
            x
        }
    })
}

fn smoothing_and_forecasting_condition_the_joint_gaussian<T: Scalar>() {
    let (mut draws, steps, ahead) = (Draws::new(100), 9, 2);
    for (n, m) in [(1, 1), (3, 2), (8, 3)] {
        let (prior, model) = random_model::<T>(&mut draws, n, m);
        let (all, xs) = (steps + ahead, with_gaps::<T>(&mut draws, m, steps));
        // Every state, and then every measurement, as a mix of independent sources.
        let (mut mean, mut root) = (
            DVector::zeros((n + m) * all),
            DMatrix::zeros((n + m) * all, (n + m) * all),
        );
        for t in 0..all {
            let (state, x) = (n * t, n * all + m * t);
            let (before, own) = match t {
                0 => (prior.mean().clone(), prior.covariance()),
                _ => (
                    model.transition() * mean.rows(state - n, n),
                    model.process_noise(),
                ),
            };
            mean.rows_mut(x, m).copy_from(&(model.h() * &before));
            mean.rows_mut(state, n).copy_from(&before);
            let mut rows = if t == 0 {
                root.rows(0, n).into()
            } else {
                model.transition() * root.rows(state - n, n)
            };
            let own = own.factor().unwrap();
            rows.columns_mut(state, own.ncols()).copy_from(&own);
            root.rows_mut(x, m).copy_from(&(model.h() * &rows));
            root.rows_mut(state, n).copy_from(&rows);
            root.view_mut((x, x), (m, m))
                .copy_from(&model.noise().factor().unwrap());
        }
        let present: Vec<usize> = (0..xs.len()).filter(|&i| xs[i].is_finite()).collect();
        let observed: Vec<usize> = present.iter().map(|i| n * all + i).collect();
        let values = DVector::from_fn(present.len(), |i, _| xs[present[i]]);
        let (joint, seen) = (&root * root.adjoint(), mean.select_rows(&observed));
        let cross = joint.select_columns(&observed);
        let gain = &cross * inverse(&cross.select_rows(&observed));
        let (mean, error) = (
            mean + &gain * (&values - &seen),
            joint - gain * cross.adjoint(),
        );

        let model = model.keeping_covariances();
        let (smoothed, forecast) = (
            model.smooth(&xs).unwrap(),
            model.forecast(&xs, ahead).unwrap(),
        );
        let law = Gaussian::new(
            seen,
            Covariance::dense(cross.select_rows(&observed)).unwrap(),
        );
        assert_near(
            smoothed.ln_likelihood(),
            law.unwrap().ln_pdf(values).unwrap(),
            1e-12,
        );
        for (found, first, dim) in [
            (&smoothed, 0, n),
            (&forecast.states, n * steps, n),
            (&forecast.observations, n * all + m * steps, m),
        ] {
            assert_eq!(found.covariances().len(), found.means().ncols());
            for (t, covariance) in found.covariances().iter().enumerate() {
                let at = first + dim * t;
                assert_close(&found.means().column(t), &mean.rows(at, dim), 1e-10);
                assert_close(covariance, &error.view((at, at), (dim, dim)), 1e-10);
            }
        }
        let mut again = model.filter(&xs).unwrap();
        model
            .smooth_into(xs.clone().insert_row(m, T::one()).rows(0, m), &mut again)
            .unwrap();
        assert_eq!(again, smoothed);
    }
}

fn an_update_reports_its_innovation_and_obeys_its_gate<T: Scalar>() {
    let mut draws = Draws::new(101);
    // The second noise level is beyond the textbook recursion.
    for level in [1.0, 1e-12] {
        let (prior, h, r) = (
            draws.gaussian::<T>(4),
            draws.matrix::<T>(3, 4),
            draws.covariance::<T>(3).scale(level),
        );
        let (mut filter, noise) = (
            KalmanFilter::new(&prior).unwrap(),
            Covariance::dense(&r).unwrap(),
        );
        let (mut x, before) = (draws.vector::<T>(3), filter.posterior().unwrap());
        x[1] = T::from_real(NAN);
        let s = &h * prior.covariance().to_dense().unwrap() * h.adjoint() + &r;
        let present = |matrix: &DMatrix<T>| matrix.select_rows(&[0, 2]).select_columns(&[0, 2]);
        let residual = (&x - &h * prior.mean()).select_rows(&[0, 2]);
        let distance = residual
            .dotc(&(inverse(&present(&s)) * &residual))
            .real()
            .sqrt();
        let law = Gaussian::zero_mean(Covariance::dense(present(&s)).unwrap());

        for report in [
            filter.innovation(&h, &x, &noise),
            filter.update_gated(&h, &x, &noise, 0.99 * distance),
        ] {
            let report = report.unwrap();
            assert!(!report.accepted && !report.residual[1].is_finite());
            assert_close(&report.residual.select_rows(&[0, 2]), &residual, 1e-14);
            assert_close(&report.covariance, &s, 1e-14);
            assert_near(report.distance, distance, 1e-13);
            assert_near(report.ln_likelihood, law.ln_pdf(&residual).unwrap(), 1e-13);
        }
        assert_eq!(filter.posterior().unwrap(), before);
        assert!(
            filter
                .update_gated(&h, &x, &noise, 1.01 * distance)
                .unwrap()
                .accepted
        );
        let batch = Lmmse::from_linear_model(
            &prior,
            h.select_rows(&[0, 2]),
            &Covariance::dense(present(&r)).unwrap(),
        );
        assert_close(
            filter.mean(),
            &batch.unwrap().estimate(x.select_rows(&[0, 2])).unwrap(),
            1e-13,
        );
    }
}

fn tracks_step_as_filters_do<T: Scalar>() {
    let mut draws = Draws::new(102);
    for (n, m) in [(2, 1), (4, 2), (7, 3)] {
        let (prior, model) = random_model::<T>(&mut draws, n, m);
        let diffuse = Gaussian::zero_mean(Covariance::isotropic(n, 1e30).unwrap());
        let (mut tracks, mut filters) = (
            Tracks::new(&prior, 6).unwrap(),
            vec![KalmanFilter::new(&prior).unwrap(); 6],
        );
        let noises = [
            model.noise().clone(),
            Covariance::isotropic(m, 0.5).unwrap(),
        ];
        for step in 0..24 {
            if step % 5 == 1 {
                tracks.push(&diffuse).unwrap();
                filters.push(KalmanFilter::new(&diffuse).unwrap());
            } else if step % 9 == 2 {
                tracks.swap_remove(1).unwrap();
                filters.swap_remove(1);
            }
            let (xs, noise) = (
                with_gaps::<T>(&mut draws, m, tracks.len()).scale(3.0),
                &noises[step % 2],
            );
            tracks
                .predict(model.transition(), model.process_noise())
                .unwrap();
            let distances = tracks.update_gated(model.h(), &xs, noise, 2.0).unwrap();
            for (track, filter) in filters.iter_mut().enumerate() {
                filter
                    .predict(model.transition(), model.process_noise())
                    .unwrap();
                let report = filter
                    .update_gated(model.h(), xs.column(track), noise, 2.0)
                    .unwrap();
                assert!((distances[track] - report.distance).abs() < 1e-9);
                assert_close(&tracks.means().column(track), filter.mean(), 1e-9);
                assert_close(
                    &tracks.variances().column(track),
                    &filter.covariance().unwrap().variances(),
                    1e-9,
                );
            }
        }
        let (before, mut xs) = (
            tracks.posterior(0).unwrap(),
            draws.matrix::<T>(m, tracks.len()),
        );
        xs[(0, 3)] = T::from_real(f64::INFINITY);
        assert_refused(
            tracks.update(model.h(), xs, model.noise()),
            "at track 3: x holds inf",
        );
        assert_eq!(tracks.posterior(0).unwrap(), before);
    }
}

fn the_filter_settles_to_the_steady_state<T: Scalar>() {
    let mut draws = Draws::new(103);
    let models = [
        random_model::<T>(&mut draws, 5, 2).1,
        StateSpace::constant_acceleration(2, &[0.5], 1e-3, 4.0).unwrap(),
        StateSpace::local_trend(1.0, 0.1, 0.0).unwrap(),
    ];
    for model in models {
        let (steady, m) = (model.steady_state().unwrap(), model.noise().dim());
        let mut xs = DMatrix::zeros(m, 2000);
        xs[(0, 1999)] = T::one();
        let filtered = model.filter(xs).unwrap();
        assert_close(
            &steady.gain.column(0),
            &filtered.means().column(1999),
            1e-10,
        );
        assert_close(
            &steady.filtered.variances(),
            &filtered.variances().column(1999),
            1e-10,
        );
    }
    // The predicted variance of a slow random walk solves p² = q (p + r).
    let slow = StateSpace::<T>::local_level(1e-12, 1.0)
        .unwrap()
        .steady_state()
        .unwrap();
    assert_near(
        slow.predicted.variances()[0],
        0.5e-12 + (0.25e-24_f64 + 1e-12).sqrt(),
        1e-9,
    );
    let unit = Covariance::<T>::isotropic(1, 1.0).unwrap();
    let blind =
        StateSpace::diffuse(lift(dmatrix![1.0]), &unit, lift(dmatrix![0.0]), &unit).unwrap();
    assert_refused(blind.steady_state(), "do not see");
}

fn bad_steps_are_named<T: Scalar>() {
    let model = StateSpace::<T>::constant_velocity(1, &[1.0, 2.0, 0.5], 1.0, 1.0).unwrap();
    let xs = lift::<T>(dmatrix![0.0, 1.0, f64::INFINITY, 3.0]);
    assert_refused(model.smooth(&xs), "at step 2: x holds inf");
    assert_refused(
        model.ln_likelihood(xs.transpose()),
        "at step 0: each column of xs has length 4",
    );
    assert_refused(
        model.forecast(xs.columns(0, 2), 3),
        "at step 4: the list of transitions",
    );
    assert_refused(
        StateSpace::<T>::constant_velocity(1, &[1.0, -1.0], 1.0, 1.0),
        "at step 1",
    );
    let pairs = [2, 3].map(|n| {
        (
            DMatrix::<T>::identity(n, n),
            Covariance::isotropic(2, 1.0).unwrap(),
        )
    });
    assert_refused(
        model.clone().with_transitions(pairs),
        "at step 1: transition is 3 x 3",
    );
    assert_eq!(
        model.smooth(xs.columns(0, 0)).unwrap().means().shape(),
        (2, 0)
    );
}

#[test]
fn a_fit_finds_a_level_of_zero_and_refuses_what_has_no_maximum() {
    let model = StateSpace::local_level(1.0, 1.0).unwrap();
    // Values that alternate speak against any drift.
    let fitted = model
        .fit_noise(DMatrix::from_fn(1, 100, |_, t| (t % 2) as f64))
        .unwrap();
    assert_near(fitted.noise().variances()[0], 25.0 / 99.0, 1e-5);
    assert!(fitted.process_noise().variances()[0] < 1e-9);
    assert_refused(model.fit_noise(DMatrix::repeat(1, 50, 3.0)), "no maximum");
    assert_refused(model.fit_noise(dmatrix![1.0, NAN]), "depend on the levels");
}

#[test]
fn irregular_steps_equal_regular_ones_with_gaps() {
    let xs = dmatrix![0.3, 1.0, NAN, NAN, 2.5, NAN, 7.0, 6.0];
    let seen = [0, 1, 4, 6, 7];
    for build in [
        StateSpace::constant_velocity,
        StateSpace::constant_acceleration,
    ] {
        let regular = build(1, &[0.1], 2.0, 0.5).unwrap().smooth(&xs).unwrap();
        let irregular = build(1, &[0.1, 0.3, 0.2, 0.1], 2.0, 0.5)
            .unwrap()
            .smooth(xs.select_columns(&seen))
            .unwrap();
        assert_close(
            irregular.means(),
            &regular.means().select_columns(&seen),
            1e-13,
        );
        assert_close(
            irregular.variances(),
            &regular.variances().select_columns(&seen),
            1e-13,
        );
    }
    let falling = StateSpace::local_level(0.0, 1.0)
        .unwrap()
        .with_controls(dmatrix![2.0], dmatrix![-1.0])
        .unwrap();
    assert_close(
        &falling
            .forecast(dvector![5.0], 2)
            .unwrap()
            .states
            .means()
            .row(0),
        &dmatrix![3.0, 1.0],
        1e-15,
    );
}

#[test]
fn a_long_line_is_smoothed_to_its_least_squares_fit() {
    // The textbook smoother cancels ever more towards the start, so both smoothers take part.
    let (steps, prior) = (
        3000,
        Gaussian::zero_mean(Covariance::isotropic(2, 4.0).unwrap()),
    );
    let xs = Draws::new(104).matrix::<f64>(1, steps);
    let smoothed = StateSpace::local_trend(0.0, 0.0, 1.0)
        .unwrap()
        .with_prior(&prior)
        .unwrap()
        .smooth(&xs)
        .unwrap();
    let h = DMatrix::from_fn(steps, 2, |t, j| if j == 0 { 1.0 } else { t as f64 });
    let error = inverse(&(h.tr_mul(&h) + DMatrix::identity(2, 2) * 0.25));
    assert_close(
        &smoothed.means().row(0).transpose(),
        &(&h * (&error * h.tr_mul(&xs.transpose()))),
        1e-10,
    );
    for t in 0..steps {
        assert_near(
            smoothed.variances()[(0, t)],
            (h.row(t) * &error).dot(&h.row(t)),
            1e-10,
        );
        assert_near(smoothed.variances()[(1, t)], error[(1, 1)], 1e-10);
    }
}

#[test]
fn a_series_too_long_to_tape_is_smoothed_as_its_parts_are() {
    // The filter forgets within a few steps, so a window's middle does not depend on its ends.
    let model = StateSpace::constant_velocity(3, &[1.0], 1.0, 1.0).unwrap();
    let xs = with_gaps::<f64>(&mut Draws::new(105), 3, 9000);
    let whole = model.smooth(&xs).unwrap();
    for first in [0, 1500, 8500] {
        let part = model.smooth(xs.columns(first, 500)).unwrap();
        assert_close(
            &whole.means().columns(first + 100, 300),
            &part.means().columns(100, 300),
            1e-11,
        );
        assert_close(
            &whole.variances().columns(first + 100, 300),
            &part.variances().columns(100, 300),
            1e-11,
        );
    }
}
