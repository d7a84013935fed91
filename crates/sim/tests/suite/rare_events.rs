//! Stopping rules and standard errors, where trials are nearly all alike or of extreme size.

use sim::rand::Rng;
use sim::{Runner, Trial, TrialRng};

#[test]
fn a_rare_event_gives_the_same_relative_answer_in_any_unit() {
    for seed in 0..3 {
        let [plain, large, tiny] = [1.0, 1024.0, 2f64.powi(-700)].map(|unit| {
            let runner = Runner::new(seed, u64::MAX).until_std_error(2e-6 * unit);
            let found = runner.mean(|rng| unit * f64::from(rng.random::<f64>() < 1e-5));
            let found = found.unwrap();
            assert!(found.agrees_with(1e-5 * unit, 5.0), "{found}");
            found.value / unit
        });
        assert!(plain > 0.0 && plain == large && plain == tiny);
    }
}

#[test]
fn a_rare_event_is_found_beside_ordinary_scatter() {
    let value = |rng: &mut TrialRng| {
        rng.random_range(0.0..0.1) + 1e4 * f64::from(rng.random::<f64>() < 1e-4)
    };
    for seed in 0..5 {
        // The scatter alone would meet this target at once, and the event only far past the limit.
        let runner = Runner::new(seed, 2_000_000).until_std_error(0.01);
        let found = runner.mean(value).unwrap();
        assert!(
            found.agrees_with(1.05, 5.0) && found.std_error < 0.1,
            "{found}"
        );
    }
}

#[test]
fn a_run_stops_no_sooner_than_it_is_told() {
    let trials = |runner: Runner, scatter: f64| {
        let trial =
            |rng: &mut TrialRng| Ok(Trial::new([1.0]).estimate([scatter * rng.random::<f64>()]));
        let result = runner.until_std_error(1.0).compare(&["a"], trial);
        result.unwrap().trials()
    };
    let endless = Runner::new(1, u64::MAX);
    assert!((100_000..102_000).contains(&trials(endless, 1.0)));
    assert!((3000..5000).contains(&trials(endless.at_least(3000), 1.0)));
    assert!((300_000..302_000).contains(&trials(endless.at_least(3000), 0.0)));
}

#[test]
fn trials_that_are_all_alike_do_not_prove_an_error_of_zero() {
    let runner = Runner::new(1, 1000);
    let unseen = runner.mean(|rng| f64::from(rng.random::<f64>() < 1e-9));
    assert_eq!(unseen.map(|m| (m.value, m.std_error)), Ok((0.0, 1e-3)));
    let constant = runner.mean(|_| 0.1).unwrap();
    assert_eq!((constant.value, constant.std_error), (0.1, 1e-4));
    let always = |_: &mut TrialRng| Ok(Trial::new([0.0]).estimate([0.0]).interval([-1.0], [1.0]));
    let result = runner.compare(&["a"], always).unwrap();
    let coverage = result.estimators()[0].coverage().unwrap()[0];
    assert!(coverage.agrees_with(0.999, 4.0) && !coverage.agrees_with(0.99, 4.0));
}

#[test]
fn every_figure_follows_a_change_of_units() {
    let runner = Runner::new(2, 5000);
    let figures = |unit: f64| {
        let trial = |rng: &mut TrialRng| {
            let (u, v): (f64, f64) = rng.random();
            Ok(Trial::new([0.0; 2]).estimate([unit * u, unit * (u + v)]))
        };
        let result = runner.compare(&["a"], trial).unwrap();
        let errors = &result.estimators()[0];
        [errors.bias()[1], errors.mse(), errors.covariance()[[0, 1]]]
    };
    for unit in [1e-140, 1e-90, 1e100, 1e150] {
        for ((found, plain), power) in figures(unit).iter().zip(figures(1.0)).zip([1, 2, 2]) {
            assert!((found.value / unit.powi(power) / plain.value - 1.0).abs() < 1e-12);
            assert!((found.std_error / unit.powi(power) / plain.std_error - 1.0).abs() < 1e-12);
        }
    }
    let [bias, mse, _] = figures(1e-200);
    assert!(bias.agrees_with(1e-200, 5.0) && bias.std_error < 1e-202);
    assert!(mse.value == 0.0 && mse.std_error > 0.0 && mse.std_error < 1e-300);
    for unit in [1e-300, 1e-200, 1e300] {
        let mean = runner.mean(|rng| unit * rng.random::<f64>()).unwrap();
        assert!((mean.std_error / unit * 60_000f64.sqrt() - 1.0).abs() < 0.04);
    }
}

#[test]
fn matrices_of_a_wide_trial_are_kept_only_when_asked_for() {
    let run = |runner: Runner, dim: usize| {
        let trial = |rng: &mut TrialRng| {
            let truth: Vec<f64> = (0..dim).map(|_| rng.random()).collect();
            Ok(Trial::new(&truth).estimate(vec![0.5; dim]).data([truth[0]]))
        };
        let result = runner.compare(&["half"], trial).unwrap();
        let errors = result.estimators()[0].clone();
        assert!(errors.mse().agrees_with(dim as f64 / 12.0, 5.0));
        assert!(errors.bias()[dim - 1].agrees_with(0.0, 5.0));
        (result.trials(), errors)
    };
    let runner = Runner::new(3, 3000);
    let (trials, wide) = run(runner, 2048);
    assert!(
        trials == 3000 && wide.covariance().is_empty() && wide.orthogonality_residual().is_empty()
    );
    for (_, errors) in [run(runner, 64), run(runner.with_matrices(), 70)] {
        assert!(errors.covariance()[[63, 63]].agrees_with(1.0 / 12.0, 5.0));
        assert!(errors.covariance()[[63, 2]].agrees_with(0.0, 5.0));
        assert!(errors.orthogonality_residual()[[0, 0]].agrees_with(-1.0 / 12.0, 5.0));
    }
}
