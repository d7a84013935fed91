//! Theory and simulation agree within 4 standard errors in every scenario, and the same check
//! rejects an estimator that is slightly wrong.

use sim::lmmse::nalgebra::{self, DMatrix, dmatrix, dvector};
use sim::lmmse::{Complex, Component, Covariance, Gaussian, Lmmse, MixturePrior};
use sim::norm_est::{Estimator, NormModel};
use sim::scenario::*;
use sim::{Comparison, Errors, Runner};

const STD_ERRORS: f64 = 4.0;

/// Any seed must do: set `SEED` to try another.
fn seed() -> u64 {
    std::env::var("SEED").map_or(11, |seed| seed.parse().unwrap())
}

/// Checks every exact value, and that `wrong`, put in the place of `right`, would fail.
#[track_caller]
fn check<S: Scenario>(
    scenario: &S,
    right: &str,
    wrong: impl Fn(&S::Draw) -> Vec<f64> + Sync,
) -> Comparison {
    let result = Runner::new(seed(), 200_000)
        .challenge(scenario, "wrong", wrong)
        .unwrap();
    let (wrong, own) = result.estimators().split_last().unwrap();
    let agrees = |errors: &Errors, theory: &Errors| {
        errors
            .mse()
            .agrees_with(theory.exact_mse().unwrap(), STD_ERRORS)
    };
    own.iter().for_each(|errors| {
        assert!(
            agrees(errors, errors),
            "{} {:?}",
            errors.mse(),
            errors.exact_mse()
        )
    });
    assert!(!agrees(wrong, result.estimator(right).unwrap()));
    result
}

fn is_orthogonal(result: &Comparison, name: &str) -> bool {
    let errors = result.estimator(name).unwrap();
    errors
        .orthogonality_residual()
        .iter()
        .chain(&errors.bias())
        .all(|mean| mean.agrees_with(0.0, STD_ERRORS))
}

fn loses_to(result: &Comparison, worse: &str, better: &str) -> bool {
    let excess = result.mse_difference(worse, better).unwrap();
    excess.value > STD_ERRORS * excess.std_error
}

#[test]
fn the_letter_with_full_vectors() {
    let assuming_less_noise = NormModel::new(3, 1.4).unwrap();
    let scenario = VectorNorm::new(3, 2.0)
        .unwrap()
        .with_intervals(0.9)
        .unwrap();
    let result = check(&scenario, "optimal", |draw| {
        vec![
            assuming_less_noise
                .estimate(Estimator::Mmse, &draw.y.to_vec())
                .unwrap(),
        ]
    });
    assert!(
        result.estimator("optimal").unwrap().coverage().unwrap()[0].agrees_with(0.9, STD_ERRORS)
    );
    assert!(is_orthogonal(&result, "optimal") && !is_orthogonal(&result, "root mean square"));
    assert!(loses_to(&result, "root mean square", "optimal"));
}

#[test]
fn the_letter_at_any_dimension() {
    for (dim, noise_std) in [(1, 1.0), (10, 1e-6), (1000, 30.0), (1_000_000_000, 1.0)] {
        let model = NormModel::new(dim, noise_std).unwrap();
        let bias = 0.3 * model.mse(Estimator::Mmse).sqrt();
        let biased = |draw: &NormsDraw| {
            vec![
                model
                    .estimate_from_norm(Estimator::Mmse, draw.y_norm)
                    .unwrap()
                    + bias,
            ]
        };
        check(&NormsOnly::new(dim, noise_std).unwrap(), "optimal", biased);
    }
}

#[test]
fn the_linear_gaussian_model_and_a_mismatched_prior() {
    let prior = Gaussian::new(
        dvector![1.0, -2.0],
        Covariance::dense(dmatrix![2.0, 0.8; 0.8, 1.0]).unwrap(),
    )
    .unwrap();
    let (h, noise) = (
        dmatrix![1.0, 0.5; -1.0, 2.0; 0.3, 0.0],
        Covariance::diagonal(vec![1.0, 4.0, 0.5]).unwrap(),
    );
    let assumed = Gaussian::zero_mean(Covariance::isotropic(2, 1.0).unwrap());
    let scenario = LinearGaussian::new(&prior, &h, &noise)
        .unwrap()
        .with_assumed_prior(&assumed)
        .unwrap();
    let white =
        Lmmse::from_linear_model(&prior, &h, &Covariance::isotropic(3, 1.0).unwrap()).unwrap();
    let result = check(&scenario, "LMMSE", |draw| {
        white.estimate(&draw.x).unwrap().as_slice().to_vec()
    });
    assert!(
        is_orthogonal(&result, "LMMSE")
            && !is_orthogonal(&result, "mismatched")
            && !is_orthogonal(&result, "wrong")
    );
    assert!(loses_to(&result, "mismatched", "LMMSE"));
    let exact = Lmmse::from_linear_model(&prior, &h, &noise).unwrap();
    for (at, measured) in result
        .estimator("LMMSE")
        .unwrap()
        .covariance()
        .indexed_iter()
    {
        assert!(measured.agrees_with(exact.error_covariance()[at], STD_ERRORS));
    }
}

#[test]
fn a_complex_linear_model() {
    let (h, unit) = (
        DMatrix::from_element(1, 1, Complex::new(0.6, 0.8)),
        Covariance::isotropic(1, 1.0).unwrap(),
    );
    let scenario = LinearGaussian::new(&Gaussian::zero_mean(unit.clone()), &h, &unit).unwrap();
    let unconjugated = |draw: &LinearDraw<Complex<f64>>| draw.x[0] * h[0] / 2.0;
    let result = check(&scenario, "LMMSE", |draw| {
        vec![unconjugated(draw).re, unconjugated(draw).im]
    });
    assert!(is_orthogonal(&result, "LMMSE"));
}

#[test]
fn the_linear_estimator_loses_under_uniform_and_mixture_priors() {
    let sparse = [(0.9, 0.0), (0.1, 25.0)].map(|(weight, variance)| Component {
        weight,
        mean: 0.0,
        variance,
    });
    let scenarios = [
        ScalarPrior::uniform(-1.0, 3.0, 0.6),
        ScalarPrior::mixture(
            &MixturePrior::discrete(&[-1.0, 1.0], &[1.0, 1.0]).unwrap(),
            1.0,
        ),
        ScalarPrior::mixture(&MixturePrior::new(sparse.into()).unwrap(), 0.5),
    ];
    for scenario in scenarios {
        let result = check(&scenario.unwrap(), "MMSE", |draw| {
            vec![draw.x.clamp(-1.0, 3.0)]
        });
        assert!(
            loses_to(&result, "LMMSE", "MMSE")
                && is_orthogonal(&result, "MMSE")
                && is_orthogonal(&result, "LMMSE")
        );
    }
}

#[test]
fn the_exact_mmse_of_a_gaussian_prior_is_the_linear_one() {
    let scenario = ScalarPrior::mixture(&MixturePrior::gaussian(5.0, 3.0).unwrap(), 1.0).unwrap();
    let mmse = Runner::new(1, 1).simulate(&scenario).unwrap().estimators()[0]
        .exact_mse()
        .unwrap();
    assert!((mmse - 0.75).abs() < 1e-13);
    let drowned = Runner::new(1, 1)
        .simulate(&ScalarPrior::uniform(-1.0, 1.0, 1e17).unwrap())
        .unwrap();
    assert!((3.0 * drowned.estimators()[0].exact_mse().unwrap() - 1.0).abs() < 1e-12);
}

#[test]
fn choosing_the_strongest_user() {
    let equal = UserSelection::new(1, &[0.8; 6]).unwrap();
    let by_real_part = |draw: &UserDraw| {
        let chosen = (0..6).max_by(|&a, &b| {
            draw.pilots[[a, 0]]
                .re
                .abs()
                .total_cmp(&draw.pilots[[b, 0]].re.abs())
        });
        chosen.map(|user| draw.powers[user])
    };
    let result = Runner::new(seed(), 50_000)
        .challenge(&equal, "wrong", by_real_part)
        .unwrap();
    let agreement = result
        .estimators()
        .iter()
        .map(|e| e.bias()[0].agrees_with(equal.exact_bias().unwrap(), STD_ERRORS));
    assert_eq!(agreement.collect::<Vec<_>>(), [true, true, false]);

    let unequal = UserSelection::new(4, &[0.3, 0.3, 1.0, 2.0]).unwrap();
    assert!(loses_to(
        &Runner::new(seed(), 10_000).simulate(&unequal).unwrap(),
        "largest pilot",
        "posterior"
    ));
    assert_eq!(unequal.exact_bias(), None);
}

#[test]
fn sensors_at_a_centre_and_by_gossip() {
    let noise_stds = [3.0, 2.0, 1.0, 0.7, 1.5, 3.0];
    let unweighted = NormModel::new(
        5,
        noise_stds.iter().map(|s| s * s).sum::<f64>().sqrt() / 6.0,
    )
    .unwrap();
    let plain_mean = |draw: &SensorDraw| {
        draw.looks
            .mean_axis(sim::ndarray::Axis(0))
            .unwrap()
            .to_vec()
    };
    let scenario = SensorNetwork::new(5, &noise_stds, 1).unwrap();
    let result = check(&scenario, "centre", |draw| {
        vec![
            unweighted
                .estimate(Estimator::Mmse, &plain_mean(draw))
                .unwrap(),
        ]
    });
    assert!(loses_to(&result, "alone", "gossip") && loses_to(&result, "gossip", "centre"));

    let exact = |noise_stds: &[f64], rounds| {
        let result = Runner::new(1, 1)
            .simulate(&SensorNetwork::new(5, noise_stds, rounds).unwrap())
            .unwrap();
        [1, 2].map(|index| result.estimators()[index].exact_mse().unwrap())
    };
    let [gossip, centre] = exact(&noise_stds, 60);
    assert!((gossip / centre - 1.0).abs() < 1e-9);
    // After the exchanges 0–1, 1–2 and 2–0, sensor 0 holds 3/8, 3/8 and 1/4 of the three looks.
    let by_hand = NormModel::new(5, 22f64.sqrt() / 8.0)
        .unwrap()
        .mse(Estimator::Mmse);
    assert!((exact(&[1.0; 3], 1)[0] / by_hand - 1.0).abs() < 1e-13);
}

#[test]
fn awkward_parameters_give_a_finite_result_or_an_error() {
    /// `+` for a sound result, and `-` for an error.
    fn run(scenario: sim::Result<impl Scenario>) -> char {
        let Ok(result) = scenario.and_then(|scenario| Runner::new(1, 20).simulate(&scenario))
        else {
            return '-';
        };
        for errors in result.estimators() {
            let mse = errors.mse();
            assert!(mse.value >= 0.0 && mse.std_error > 0.0 && mse.std_error.is_finite());
            assert!(errors.exact_mse().is_none_or(|mse| mse >= 0.0));
        }
        '+'
    }
    let values = [
        f64::NAN,
        f64::INFINITY,
        -1.0,
        0.0,
        5e-324,
        1e-300,
        1e-100,
        1.0,
        1e50,
        1e300,
    ];
    let outcomes = |run: &dyn Fn(f64) -> char| values.map(run).iter().collect::<String>();
    let binary = MixturePrior::discrete(&[0.0, 1.0], &[1.0, 2.0]).unwrap();
    let intervals = |scenario: NormsOnly| scenario.with_intervals(0.5);
    let found = [
        outcomes(&|std| run(VectorNorm::new(2, std))),
        outcomes(&|std| run(NormsOnly::new(2, std).and_then(intervals))),
        outcomes(&|std| run(UserSelection::new(2, &[std, 1.0]))),
        outcomes(&|std| run(SensorNetwork::new(2, &[std, 1.0], 2))),
        outcomes(&|high| run(ScalarPrior::uniform(0.0, high, 1.0))),
        outcomes(&|std| run(ScalarPrior::uniform(0.0, 1.0, std))),
        outcomes(&|std| run(ScalarPrior::mixture(&binary, std))),
    ];
    // As each constructor's documentation says.
    let expected = [
        "---+---++-",
        "---+---++-",
        "---+++++++",
        "---+++++++",
        "----+++++-",
        "------+++-",
        "------+++-",
    ];
    assert_eq!(found, expected);
    for size in [0, usize::MAX] {
        assert_eq!(run(VectorNorm::new(size, 1.0)), '-');
        assert_eq!(run(UserSelection::new(size, &[1.0])), '-');
        assert_eq!(run(SensorNetwork::new(size, &[1.0], 2)), '-');
    }
    assert_eq!(run(SensorNetwork::new(2, &[1.0, 2.0], 0)), '+');
    assert_eq!(run(SensorNetwork::new(2, &[1.0, 2.0], usize::MAX)), '-');
    assert_eq!(run(UserSelection::new(1, &[])), '-');
}

#[test]
fn the_names_of_version_0_1_still_work() {
    let runner = Runner::new(1, 10);
    let result = runner.simulate(&LetterNorms::new(3, 1.0).unwrap()).unwrap();
    assert_eq!(
        result.estimator("plug-in 2").unwrap().name(),
        "root mean square"
    );
    let first = |draw: &LetterDraw| [draw.y[0]];
    let result = runner.challenge(&Letter::new(3, 1.0).unwrap(), "first", first);
    assert!(result.unwrap().mse_difference("plug-in 1", "first").is_ok());
}

#[test]
fn a_tracker_reports_its_real_errors() {
    let model = sim::lmmse::StateSpace::<f64>::constant_velocity(1, &[1.0], 0.1, 4.0).unwrap();
    let present = DMatrix::from_fn(1, 12, |_, step| !(5..8).contains(&step));
    let result = Runner::new(seed(), 10_000)
        .simulate(&Tracking::new(&model, &present, 6).unwrap())
        .unwrap();
    for errors in result.estimators() {
        let reported = errors.exact_mse().unwrap();
        assert!(errors.mse().agrees_with(reported, STD_ERRORS));
        assert!(!errors.mse().agrees_with(1.15 * reported, STD_ERRORS));
    }
    assert!(loses_to(&result, "filter", "smoother"));
    assert!(Tracking::new(&model, &present, 0).is_err());
}
