use crate::*;
use ndarray::{array, aview1};
use norm_est::{
    Estimator, NoncentralChi, NormModel, NormPosterior, NormSummary, Result, SensorFusion,
};

pub const AWKWARD: [f64; 14] = [
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    0.0,
    -0.0,
    5e-324,
    1e-310,
    1e-300,
    1e-160,
    -1.0,
    1.0,
    1e160,
    1e300,
    f64::MAX,
];

#[track_caller]
fn assert_names<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn errors_name_the_value_and_the_row() {
    assert_names(NormModel::new(0, 1.0), "dim is 0, expected at least 1");
    assert_names(NormModel::new(3, -2.0), "noise_std is -2.0");
    assert_names(NormModel::new(3, f64::NAN), "noise_std is NaN");
    let (model, mmse) = (NormModel::new(3, 1.0).unwrap(), Estimator::Mmse);
    assert_names(
        model.estimate(mmse, &[0f64; 0]),
        "y has length 0, expected 3",
    );
    assert_names(
        model.estimate(mmse, &[1.0, f64::INFINITY, 0.0]),
        "entry 1 of y is inf",
    );
    assert_names(
        model.estimate(Estimator::Mle, &[f64::MAX; 3]),
        "exceeds the range of f64",
    );
    assert_names(model.estimate_from_norm(mmse, -1.0), "y_norm is -1.0");
    assert_names(
        model.estimate_from_norms(mmse, aview1(&[1.0, -1.0])),
        "row 1 is -1.0",
    );
    assert_names(
        model.with_signal_mean(&[0.0, 0.0, f64::NAN]),
        "entry 2 of signal_mean",
    );
    assert_names(
        model
            .with_signal_mean(&[1.0; 3])
            .unwrap()
            .estimate_from_norm(mmse, 1.0),
        "prior mean",
    );
    assert_names(model.estimate_by_series(1.0, 0), "terms is 0");
    assert_names(
        model.mmse_by_double_sum(usize::MAX),
        "expected at most 10000",
    );
    assert_names(
        model
            .posterior_from_norm(1.0)
            .unwrap()
            .credible_interval(95.0),
        "level is 95.0",
    );
    assert_names(model.summarize(2, &[1.0, 2.0]), "shard is 4");
    assert_names(NormSummary::new(&[1.0, f32::NAN]), "entry 1 of y is NaN");
    assert_names(SensorFusion::new(&[]), "sensors is 0");
    assert_names(
        SensorFusion::new(&[1.0, 0.0])
            .unwrap()
            .combine(array![[f64::NAN], [1.0]].view()),
        "row 0",
    );
    assert_names(NoncentralChi::new(0.0, 1.0), "dof is 0.0");

    for dim in [3, 20] {
        let mut ys = Array2::<f32>::ones((2000, dim));
        (ys[[1234, 2]], ys[[1999, 0]]) = (f32::NEG_INFINITY, f32::NAN);
        let model = NormModel::new(dim, 1.0).unwrap();
        for estimator in Estimator::ALL {
            assert_names(
                model.estimate_rows(estimator, ys.view()),
                "entry 2 of y in row 1234 is -inf",
            );
        }
        assert_names(NormModel::fit(ys.view(), 1.0), "row 1234");
        assert_names(model.check_fit(ys.view()), "row 1234");
        assert_names(
            model.estimate_rows(mmse, ys.t()),
            "each row has length 2000",
        );
        assert_names(
            model.estimate_rows_into(mmse, ys.view(), &mut [0.0]),
            "out has length 1",
        );
    }
}

#[test]
fn empty_and_enormous_batches() {
    let model = NormModel::new(1, 1.0).unwrap();
    let none = Array2::<f64>::zeros((0, 1));
    assert!(
        model
            .estimate_rows(Estimator::Mmse, none.view())
            .unwrap()
            .is_empty()
    );
    assert!(
        model
            .posterior_rows(none.view())
            .unwrap()
            .credible_intervals(0.9)
            .unwrap()
            .is_empty()
    );
    assert_names(NormModel::fit(none.view(), 1.0), "rows to fit is 0");
    let one = array![[1.0]];
    let enormous = one.broadcast((1 << 58, 1)).unwrap();
    assert_names(
        model.estimate_rows(Estimator::Mmse, enormous),
        "cannot allocate",
    );
    assert_names(NormModel::fit(enormous, 1.0), "cannot allocate");
    assert_names(
        NormModel::fit(one.broadcast((2, 1 << 58)).unwrap(), 1.0),
        "cannot allocate",
    );
    assert_close(
        NormModel::new(usize::MAX, 1.0)
            .unwrap()
            .mse(Estimator::Mmse),
        0.375,
        1e-13,
    );
}

#[track_caller]
pub fn assert_sane(posterior: &NormPosterior) {
    let (low, high) = posterior.credible_interval(0.95).unwrap();
    let (mean, slack) = (posterior.mean(), 1.0 + 8.0 * EPS);
    assert!(posterior.std_dev().is_finite(), "{posterior:?}");
    assert!(
        0.0 <= low && low <= mean * slack && mean <= high * slack,
        "{low:e} {mean:e} {high:e} {posterior:?}"
    );
    for x in &AWKWARD[1..] {
        let p = posterior.probability_above(*x).unwrap();
        assert!((0.0..=1.0).contains(&p), "{p} above {x:e} in {posterior:?}");
    }
}

#[test]
fn awkward_numbers_give_a_sane_value_or_an_error() {
    let pairs = || AWKWARD.into_iter().flat_map(|a| AWKWARD.map(|b| (a, b)));
    let sane =
        |result: Result<f64>| result.is_err() || result.is_ok_and(|x| x.is_finite() && x >= 0.0);
    for ((sigma, tau), mean) in
        pairs().flat_map(|pair| [0.0, 1e-300, 1.0, 1e300].map(|mean| (pair, mean)))
    {
        let model = NormModel::new(2, sigma)
            .and_then(|m| m.with_signal_std(tau)?.with_signal_mean(&[mean, 0.0]));
        let Ok(model) = model else { continue };
        let limits = model.mmse_limits();
        assert!(
            limits.large_dimension >= 0.0 && limits.overwhelming_noise >= 0.0,
            "{model:?}"
        );
        assert!(
            Estimator::ALL.iter().all(|&e| model.mse(e) >= 0.0),
            "{model:?}"
        );
        assert!(
            !model.mmse_by_double_sum(3).is_ok_and(f64::is_nan),
            "{model:?}"
        );
        for y in AWKWARD {
            assert!(
                Estimator::ALL
                    .iter()
                    .all(|&e| sane(model.estimate(e, &[y, y]))),
                "{model:?} {y}"
            );
            assert!(sane(model.estimate_by_series(y, 50)), "{model:?} {y}");
            if let Ok(run) = model.estimate_by_monte_carlo(y, 3, &mut seeded(1)) {
                assert!(
                    run.estimate >= 0.0 && run.std_error >= 0.0,
                    "{run:?} {model:?} {y}"
                );
            }
            if let Ok(posterior) = model.posterior(&[y, 0.0]) {
                assert_sane(&posterior);
            }
            if let Ok(check) = model.check_fit(array![[y, 0.0]].view()) {
                assert!(
                    (0.0..=1.0).contains(&check.p_value) && check.scale_ratio >= 0.0,
                    "{model:?} {y}"
                );
            }
        }
    }
    for (a, b) in pairs() {
        assert!(sane(
            NormModel::fit(array![[a], [-a]].view(), b).map(|model| model.signal_std())
        ));
        assert!(
            sane(NormModel::new(2, 1.0).and_then(|m| m.with_signal_std(a)?.noise_std_for_mmse(b))),
            "{a} {b}"
        );
        let Ok(law) = NoncentralChi::new(a, b) else {
            continue;
        };
        assert!(
            sane(Ok(law.mean())) && law.variance() <= 1.0 && sane(Ok(seeded(1).sample(law))),
            "{law:?}"
        );
        assert!(
            law.quantile(0.1) <= law.upper_quantile(0.1) * (1.0 + 8.0 * EPS),
            "{law:?}"
        );
        for &x in &AWKWARD[1..] {
            assert!(
                (law.cdf(x) + law.sf(x) - 1.0).abs() < 1e-12 && !law.ln_pdf(x).is_nan(),
                "{law:?} at {x:e}"
            );
        }
    }
}
