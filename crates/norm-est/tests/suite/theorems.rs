use crate::*;
use norm_est::{Estimator, NormModel};

#[test]
fn theorem_1_series_rises_to_the_default_form() {
    for (dim, sigma, y_norm) in [
        (3, 2.0, 5.0),
        (1, 1.0, 0.0),
        (400, 1.0, 28.0),
        (10, 0.01, 3.0),
    ] {
        let model = NormModel::new(dim, sigma).unwrap();
        let exact = model.estimate_from_norm(Estimator::Mmse, y_norm).unwrap();
        assert_close(
            model.estimate_by_series(y_norm, 1_000_000).unwrap(),
            exact,
            1e-12,
        );
        assert!(model.estimate_by_series(y_norm, 2).unwrap() <= exact * (1.0 + 1e-14));
    }
    // Two terms at n = 2, σ = 1, t = 1: a₀ = √π/2 and a₁ = 3√π/4.
    let two_terms = NormModel::new(2, 1.0)
        .unwrap()
        .estimate_by_series(2.0, 2)
        .unwrap();
    assert_close(
        two_terms,
        1.25 * std::f64::consts::PI.sqrt() / std::f64::consts::E,
        1e-14,
    );
}

#[test]
fn theorem_1_monte_carlo_has_the_standard_error_it_states() {
    let mut rng = seeded(1);
    for (dim, sigma, y_norm) in [(3, 0.5, 2.0), (3, 2.0, 5.0), (20, 1e-6, 4.0)] {
        let model = NormModel::new(dim, sigma).unwrap();
        let exact = model.estimate_from_norm(Estimator::Mmse, y_norm).unwrap();
        let squared_score = |_| {
            let run = model
                .estimate_by_monte_carlo(y_norm, 1000, &mut rng)
                .unwrap();
            ((run.estimate - exact) / run.std_error).powi(2)
        };
        assert_close((0..400).map(squared_score).sum::<f64>() / 400.0, 1.0, 0.3);
    }
}

#[test]
fn theorem_1_monte_carlo_admits_when_it_degenerates() {
    let model = NormModel::new(200, 1.0).unwrap();
    let run = model
        .estimate_by_monte_carlo(20.0, 10_000, &mut seeded(2))
        .unwrap();
    let error = (run.estimate - model.estimate_from_norm(Estimator::Mmse, 20.0).unwrap()).abs();
    assert!(run.is_degenerate() && error > 1.0 && run.std_error > error);
}

#[test]
fn theorem_2_matches_mpmath_for_all_four_estimators() {
    for (estimator, name) in
        Estimator::ALL
            .into_iter()
            .zip(["mle", "plug_in_1", "plug_in_2", "optimal"])
    {
        for case in cases(&format!("mse_{name}")) {
            assert_close(
                NormModel::new(case[0] as usize, case[1])
                    .unwrap()
                    .mse(estimator),
                case[2],
                1e-13,
            );
        }
    }
}

#[test]
fn theorem_2_double_sum_agrees() {
    for (dim, sigma, tau) in [(1, 1.0, 1.0), (3, 2.0, 1.0), (25, 0.7, 1.0), (4, 3.0, 5.0)] {
        let model = NormModel::new(dim, sigma)
            .unwrap()
            .with_signal_std(tau)
            .unwrap();
        assert_close(
            model.mmse_by_double_sum(400).unwrap(),
            model.mse(Estimator::Mmse),
            1e-10,
        );
        assert!(model.mmse_by_double_sum(3).unwrap() > model.mse(Estimator::Mmse));
    }
}

#[test]
fn theorem_2_holds_with_a_prior_mean() {
    let mut rng = seeded(3);
    let mean = ndarray::array![2.0, -1.0, 0.5];
    let xs = normals(&mut rng, (200_000, 3)) * 1.5 + &mean;
    let ys = &xs + normals(&mut rng, xs.dim()) * 2.0;
    let model = NormModel::new(3, 2.0)
        .unwrap()
        .with_signal_std(1.5)
        .unwrap()
        .with_signal_mean(&mean.to_vec())
        .unwrap();
    for estimator in Estimator::ALL {
        let squares = (model.estimate_rows(estimator, ys.view()).unwrap() - row_norms(&xs)).pow2();
        let std_error = squares.std(1.0) / (squares.len() as f64).sqrt();
        assert!(
            (squares.mean().unwrap() - model.mse(estimator)).abs() < 4.0 * std_error,
            "{estimator}"
        );
    }
}

#[test]
fn theorem_3_limits_are_approached() {
    let mmse = |dim, sigma| NormModel::new(dim, sigma).unwrap().mse(Estimator::Mmse);
    let limits = NormModel::new(3, 1.0).unwrap().mmse_limits();
    assert!((mmse(3, 1e-9) - limits.vanishing_noise).abs() < 2e-18);
    assert_close(
        limits.overwhelming_noise,
        3.0 - 8.0 / std::f64::consts::PI,
        1e-14,
    );
    assert_close(mmse(3, 1e200), limits.overwhelming_noise, 1e-14);
    assert!((mmse(1_000_000_000, 1.0) / 1e9 - limits.per_dimension).abs() < 1e-9);
    assert_close(limits.large_dimension, 0.375, 4.0 * EPS);
    assert_close(mmse(1_000_000_000, 1.0), 0.375, 1e-8);
    let shifted = NormModel::new(100_000, 1.0)
        .unwrap()
        .with_signal_mean(&[2.0; 100_000])
        .unwrap();
    assert_close(
        shifted.mse(Estimator::Mmse),
        shifted.mmse_limits().large_dimension,
        1e-5,
    );
}
