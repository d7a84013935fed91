use sim::rand::Rng;
use sim::scenario::{NormsOnly, Scenario, VectorNorm};
use sim::{Comparison, Error, Measured, Runner, Trial, TrialRng};
use std::sync::Mutex;

/// The error is (1e6 + U, U + V) for U and V uniform on [0, 1].
fn uniform_errors(rng: &mut TrialRng) -> sim::Result<Trial> {
    let (u, v): (f64, f64) = rng.random();
    let trial = Trial::new([0.0, 0.0])
        .estimate([1e6 + u, u + v])
        .interval([u - 0.25, f64::NEG_INFINITY], [1.0, v - 0.9]);
    Ok(trial.estimate([1e6, 0.0]).data([v]))
}

#[track_caller]
fn assert_same(a: Measured, b: Measured) {
    assert!(
        (a.value - b.value).abs() <= 1e-9 * b.value.abs()
            && (a.std_error / b.std_error - 1.0).abs() < 1e-8,
        "{a} {b}"
    );
}

#[test]
fn summaries_and_their_standard_errors_match_closed_forms() {
    let result = Runner::new(1, 200_000)
        .compare(&["a", "b"], uniform_errors)
        .unwrap();
    let a = result.estimator("a").unwrap();
    let check = |found: Measured, value: f64, variance: f64| {
        assert!(found.agrees_with(value, 4.0), "{found} is not {value}");
        assert!(
            (found.std_error / (variance / 200_000.0).sqrt() - 1.0).abs() < 0.02,
            "{found} against {variance}"
        );
    };
    check(a.bias()[0], 1e6 + 0.5, 1.0 / 12.0);
    check(a.covariance()[[0, 0]], 1.0 / 12.0, 1.0 / 180.0);
    check(a.covariance()[[0, 1]], 1.0 / 12.0, 1.0 / 80.0);
    check(
        a.orthogonality_residual()[[1, 0]],
        7.0 / 12.0,
        101.0 / 180.0 - 49.0 / 144.0,
    );
    check(a.coverage().unwrap()[0], 0.25, 0.1875);
    check(a.coverage().unwrap()[1], 0.1, 0.09);
    check(a.mse(), 1e12 + 1e6 + 1.5, 1e12 / 3.0);
    check(
        result.mse_difference("b", "a").unwrap(),
        -1e6 - 1.5,
        1e12 / 3.0,
    );
    assert!(result.estimator("b").unwrap().coverage().is_none());
}

#[test]
fn a_seed_gives_the_same_bits_on_any_number_of_threads() {
    let scenario = VectorNorm::new(5, 1.0).unwrap();
    let run = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| {
            Runner::new(seed, 1 << 30)
                .until_std_error(5e-3)
                .simulate(&scenario)
                .unwrap()
        })
    };
    assert_eq!(run(1, 1), run(5, 1));
    assert_ne!(
        run(1, 1).estimators()[0].mse(),
        run(1, 2).estimators()[0].mse()
    );
}

#[test]
fn ranges_merge_to_the_whole_run() {
    let part = |first, trials| {
        Runner::new(3, trials)
            .starting_at(first)
            .compare(&["a", "b"], uniform_errors)
            .unwrap()
    };
    let (whole, mut merged) = (part(0, 5000), part(1, 1233));
    merged.merge(&part(1234, 3766)).unwrap();
    merged.merge(&part(0, 1)).unwrap();
    let (a, b) = (&merged.estimators()[0], &whole.estimators()[0]);
    assert_eq!(merged.trials(), 5000);
    assert_same(a.mse(), b.mse());
    a.covariance()
        .iter()
        .zip(b.covariance())
        .for_each(|(&a, b)| assert_same(a, b));

    let before = merged.clone();
    assert!(
        merged
            .merge(&part(4999, 2))
            .unwrap_err()
            .to_string()
            .contains("share trials")
    );
    assert_eq!(merged, before);
    let norms = |seed, noise_std| {
        Runner::new(seed, 10)
            .simulate(&NormsOnly::new(2, noise_std).unwrap())
            .unwrap()
    };
    assert!(merged.merge(&norms(9, 1.0)).is_err() && norms(1, 1.0).merge(&norms(2, 2.0)).is_err());
}

#[test]
fn vectorised_batches_equal_single_trials() {
    fn check(scenario: &impl Scenario) {
        let runner = Runner::new(4, 9001);
        let (fast, slow) = (
            runner.simulate(scenario).unwrap(),
            runner.challenge(scenario, "zero", |_| [0.0]).unwrap(),
        );
        for (a, b) in fast.estimators().iter().zip(slow.estimators()) {
            assert_same(a.mse(), b.mse());
            assert_same(
                a.orthogonality_residual()[[0, 0]],
                b.orthogonality_residual()[[0, 0]],
            );
            assert_eq!(a.coverage(), b.coverage());
        }
    }
    check(
        &VectorNorm::new(11, 0.7)
            .unwrap()
            .with_intervals(0.8)
            .unwrap(),
    );
    check(&NormsOnly::new(1, 2.0).unwrap());
}

#[test]
fn a_run_stops_at_its_precision_and_reports_progress() {
    let seen = Mutex::new(Vec::new());
    let record = |progress: sim::Progress| seen.lock().unwrap().push(progress.done);
    let runner = Runner::new(5, u64::MAX)
        .until_std_error(5e-4)
        .on_progress(&record);
    let mean = runner.mean(|rng| rng.random()).unwrap();
    assert!(mean.agrees_with(0.5, 4.0) && (4.95e-4..=5e-4).contains(&mean.std_error));
    let seen = seen.lock().unwrap();
    assert!(seen.is_sorted() && (330_000..338_000).contains(seen.last().unwrap()));
}

#[test]
fn failed_trials_are_reported_with_the_rest() {
    let runner = Runner::new(6, 10_000);
    let failing: Vec<u64> = (0..10_000)
        .filter(|&trial| runner.rng_for(trial).random::<f64>() < 0.01)
        .collect();
    let error = runner
        .mean(|rng| (rng.random::<f64>() - 0.01).sqrt())
        .unwrap_err();
    let Error::FailedTrials { count, first, rest } = error else {
        panic!("{error}")
    };
    assert_eq!(
        (count, first, rest.trials()),
        (failing.len() as u64, failing[0], 10_000 - count)
    );
    let endless = Runner::new(6, u64::MAX)
        .until_std_error(1.0)
        .mean(|_| f64::NAN);
    assert!(matches!(endless, Err(Error::FailedTrials { first: 0, .. })));
}

#[test]
fn bad_runs_are_refused_by_name() {
    let message = |result: sim::Result<Comparison>| result.unwrap_err().to_string();
    let runner = Runner::new(1, 1000);
    let run = |trial: Trial| runner.compare(&["a"], |_| Ok(trial.clone()));
    assert!(
        message(Runner::new(1, 0).compare(&["a", "b"], uniform_errors)).contains("trials is 0")
    );
    assert!(
        message(
            runner
                .starting_at(u64::MAX)
                .compare(&["a", "b"], uniform_errors)
        )
        .contains("trials")
    );
    assert!(
        message(
            runner
                .until_std_error(f64::NAN)
                .compare(&["a", "b"], uniform_errors)
        )
        .contains("NaN")
    );
    assert!(message(runner.compare(&["a", "a"], uniform_errors)).contains("distinct names"));
    assert!(message(runner.compare(&[], uniform_errors)).contains("distinct names"));
    assert!(message(runner.compare(&["a"], uniform_errors)).contains("2 estimates for 1 names"));
    assert!(
        message(run(Trial::new([1.0]).estimate([1.0, 2.0]))).contains("Estimate has 2 numbers")
    );
    assert!(message(run(Trial::new([1.0]).interval([0.0], [2.0]))).contains("follow its estimate"));
    let wide = |_: &mut TrialRng| Ok(Trial::new([0.0; 5000]).estimate([0.0; 5000]));
    assert!(message(runner.with_matrices().compare(&["a"], wide)).contains("statistics"));
    assert!(message(run(Trial::new([1e300]).estimate([0.0]))).contains("floating-point range"));
    let refused = runner.starting_at(7).compare(&["a"], |_| {
        VectorNorm::new(0, 1.0).map(|_| Trial::new([0.0]))
    });
    assert!(message(refused).starts_with("trial 7: dim is 0"));
    let ragged = runner.compare(&["a"], |rng| {
        Ok(Trial::new([0.0])
            .estimate([0.0])
            .data(vec![0.0; rng.random_range(0..3)]))
    });
    assert!(message(ragged).contains("wrong shape"));
    assert!(
        run(Trial::new([1.0]).estimate([1.0]))
            .unwrap()
            .estimator("b")
            .unwrap_err()
            .to_string()
            .contains("[\"a\"]")
    );
}
