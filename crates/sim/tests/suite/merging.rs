//! Which results merge, and which stored ones load.

use sim::lmmse::nalgebra::{self, DMatrix, dmatrix, dvector};
use sim::lmmse::{Covariance, Gaussian};
use sim::rand::Rng;
use sim::scenario::*;
use sim::{Comparison, Runner, Trial};

/// Each merges with another seed of itself, and with no other.
#[track_caller]
fn assert_told_apart(scenarios: &[impl Scenario]) {
    let run = |seed, index: usize| Runner::new(seed, 10).simulate(&scenarios[index]).unwrap();
    for i in 0..scenarios.len() {
        for j in 0..scenarios.len() {
            assert_eq!(run(1, i).merge(&run(2, j)).is_ok(), i == j, "{i} and {j}");
        }
    }
}

#[test]
fn different_models_with_the_same_mse_do_not_merge() {
    let linear = |mean: f64, prior: DMatrix<f64>, gain: f64| {
        let prior = Gaussian::new(dvector![mean, 0.0], Covariance::dense(prior).unwrap()).unwrap();
        let noise = Covariance::isotropic(2, 1.0).unwrap();
        LinearGaussian::new(&prior, &(DMatrix::identity(2, 2) * gain), &noise).unwrap()
    };
    assert_told_apart(&[
        linear(0.0, dmatrix![9.0, 0.0; 0.0, 0.01], 1.0),
        linear(0.0, dmatrix![0.01, 0.0; 0.0, 9.0], 1.0),
        linear(0.0, dmatrix![0.01, 0.0; 0.0, 9.0], -1.0),
        linear(5.0, dmatrix![0.01, 0.0; 0.0, 9.0], 1.0),
        linear(0.0, dmatrix![1.0, 0.5; 0.5, 1.0], 1.0),
        linear(0.0, dmatrix![1.0, -0.5; -0.5, 1.0], 1.0),
    ]);
    assert_told_apart(&[0.0, 4.0].map(|low| ScalarPrior::uniform(low, low + 1.0, 1.0).unwrap()));
    assert_told_apart(&[0.5, 0.9].map(|level| {
        VectorNorm::new(2, 1.0)
            .unwrap()
            .with_intervals(level)
            .unwrap()
    }));
    assert_told_apart(&[2, 3].map(|dim| SensorNetwork::new(dim, &[0.0, 0.0], 1).unwrap()));
}

#[test]
fn ranges_merge_in_any_order_unless_they_share_a_trial() {
    let run = |seed, first, trials| {
        let runner = Runner::new(seed, trials).starting_at(first);
        runner
            .compare(&["a"], |_| Ok(Trial::new([0.0]).estimate([1.0])))
            .unwrap()
    };
    let mut rng = Runner::new(1, 1).rng_for(0);
    let (mut total, mut taken): (Comparison, _) = (run(9, 0, 1), [[false; 110]; 3]);
    for _ in 0..300 {
        let (seed, first) = (rng.random_range(0..3), rng.random_range(0..100));
        let trials = &mut taken[seed][first..first + rng.random_range(1..6)];
        let is_free = !trials.contains(&true);
        let other = run(seed as u64, first as u64, trials.len() as u64);
        assert_eq!(total.merge(&other).is_ok(), is_free);
        if is_free {
            trials.fill(true);
        }
    }
    let count = taken.as_flattened().iter().filter(|&&taken| taken).count();
    assert_eq!(total.trials(), 1 + count as u64);
}

#[cfg(feature = "serde")]
mod stored {
    use super::*;

    // Two trials with errors 1 and 3.
    const VERSION_1: &str = concat!(
        r#"{"version":1,"runs":[[1,{"start":0,"end":2}]],"estimators":[{"contender":{"name":"a","exact_mse":null,"setting":""},"#,
        r#""trials":2,"moments":{"mean":[2.0],"sums":[[2.0,0.0,2.0]]},"mse":[5.0,32.0],"orthogonality":[],"#,
        r#""coverage":[]}],"differences":[]}"#
    );

    #[test]
    fn a_result_of_version_1_opens_and_merges() {
        let mut result: Comparison = serde_json::from_str(VERSION_1).unwrap();
        let third = Runner::new(2, 1).compare(&["a"], |_| Ok(Trial::new([0.0]).estimate([5.0])));
        result.merge(&third.unwrap()).unwrap();
        // By hand, from the errors 1, 3 and 5.
        let errors = &result.estimators()[0];
        for (found, value, squares) in [
            (errors.bias()[0], 3.0, 8.0),
            (errors.mse(), 35.0 / 3.0, 896.0 / 3.0),
            (errors.covariance()[[0, 0]], 4.0, 32.0 / 3.0),
        ] {
            assert!((found.value - value).abs() < 1e-14);
            assert!((found.std_error - f64::sqrt(squares / 6.0)).abs() < 1e-14);
        }
    }

    #[test]
    fn a_result_comes_back_as_it_was_stored() {
        let scenario = VectorNorm::new(3, 1.0)
            .unwrap()
            .with_intervals(0.9)
            .unwrap();
        let wide = |_: &mut _| Ok(Trial::new([0.0; 65]).estimate([1.0; 65]));
        let runner = Runner::new(1, 100);
        for result in [runner.simulate(&scenario), runner.compare(&["a"], wide)] {
            let result = result.unwrap();
            let text = serde_json::to_string(&result).unwrap();
            assert_eq!(serde_json::from_str::<Comparison>(&text).unwrap(), result);
        }
    }

    #[test]
    fn an_impossible_result_is_refused() {
        let run = r#"[1,{"start":0,"end":2}]"#;
        for (from, to, cause) in [
            (r#""version":1"#, r#""version":3"#, "version is 3"),
            (r#""trials":2"#, r#""trials":0"#, "trials is 0"),
            (r#""trials":2"#, r#""trials":3"#, "trials is 3"),
            (run, "", "the 0 in runs"),
            (run, &format!("{run},{run}"), "overlaps"),
            (r#""start":0"#, r#""start":7"#, "empty"),
            ("32.0", "-1.0", "impossible"),
            ("[5.0,", "[-5.0,", "impossible"),
            ("[2.0],", "[2.0,1.0],", "sizes"),
            (
                r#""coverage":[]"#,
                r#""coverage":[[1.5,0.0]]"#,
                "impossible",
            ),
        ] {
            let error = serde_json::from_str::<Comparison>(&VERSION_1.replace(from, to));
            assert!(error.unwrap_err().to_string().contains(cause), "{to}");
        }
    }
}
