use crate::*;
use ndarray::array;
use norm_est::{Error, Estimator, NormModel, NormSummary, SensorFusion};

#[test]
fn the_posterior_of_one_entry_is_a_folded_normal() {
    // X | y is N(1, ½).
    let posterior = NormModel::new(1, 1.0).unwrap().posterior(&[2.0]).unwrap();
    let above = |x: f64| (specfun::erfc(x - 1.0) + specfun::erfc(x + 1.0)) / 2.0;
    assert_close(posterior.probability_above(9.0).unwrap(), above(9.0), 1e-12);
    assert_close(
        posterior.probability_below(0.3).unwrap(),
        1.0 - above(0.3),
        1e-12,
    );
    assert_close(
        posterior.variance() + posterior.mean().powi(2),
        1.5,
        4.0 * EPS,
    );
    let (low, high) = posterior.credible_interval(0.9).unwrap();
    assert_close(above(low), 0.95, 1e-12);
    assert_close(above(high), 0.05, 1e-12);
}

#[test]
fn batch_posteriors_equal_single_ones() {
    let mut rng = seeded(1);
    for (dim, sigma) in [
        (1, 1.0),
        (2, 0.3),
        (7, 1e-7),
        (64, 2.0),
        (900, 1.0),
        (3, 1e-200),
        (3, 0.0),
    ] {
        let ys = normals(&mut rng, (200, dim)) * 2.0;
        let model = NormModel::new(dim, sigma).unwrap();
        let batch = model.posterior_rows(ys.view()).unwrap();
        let (means, std_devs, above) = (
            batch.means(),
            batch.std_devs(),
            batch.probabilities_above(2.0).unwrap(),
        );
        for (row, y) in ys.outer_iter().enumerate() {
            let single = model.posterior(&y.to_vec()).unwrap();
            assert_close(means[row], single.mean(), 8.0 * EPS);
            assert_close(std_devs[row], single.std_dev(), 5e-14);
            assert_eq!(
                above[row],
                batch.get(row).unwrap().probability_above(2.0).unwrap()
            );
        }
        assert!(batch.get(200).is_none());
        if sigma < 1e-6 {
            assert_close(std_devs[0], sigma, 1e-12);
        }
    }
}

#[test]
fn intervals_cover_at_their_rate() {
    let mut rng = seeded(2);
    let xs = normals(&mut rng, (8000, 4)) * 3.0 + 1.0;
    let ys = &xs + normals(&mut rng, xs.dim()) * 2.0;
    let model = NormModel::new(4, 2.0)
        .unwrap()
        .with_signal_std(3.0)
        .unwrap()
        .with_signal_mean(&[1.0; 4])
        .unwrap();
    assert_covers_at_its_rate(&model.posterior_rows(ys.view()).unwrap(), &row_norms(&xs));
}

#[test]
fn calibration_inverts_the_mmse() {
    for case in cases("mse_optimal").iter().filter(|case| case[1] < 10.0) {
        let found = NormModel::new(case[0] as usize, 1.0)
            .unwrap()
            .noise_std_for_mmse(case[2]);
        assert_close(found.unwrap(), case[1], 1e-9);
    }
    let model = NormModel::new(5, 0.0)
        .unwrap()
        .with_signal_std(1e6)
        .unwrap()
        .with_signal_mean(&[3e6; 5])
        .unwrap();
    let limit = model.mmse_limits().overwhelming_noise;
    for target in [1e-250, 1.0, 0.5 * limit, (1.0 - 1e-15) * limit] {
        let calibrated = model
            .with_noise_std(model.noise_std_for_mmse(target).unwrap())
            .unwrap();
        assert_close(calibrated.mse(Estimator::Mmse), target, 1e-12);
    }
    assert_eq!(
        model.noise_std_for_mmse(limit),
        Err(Error::Unreachable {
            target: limit,
            limit
        })
    );
}

#[test]
fn fusion_weights_by_precision() {
    let sensors = SensorFusion::new(&[1e-200, 2e-200]).unwrap();
    assert_close(sensors.noise_std(), 0.8f64.sqrt() * 1e-200, 4.0 * EPS);
    assert_close(
        sensors.combine(array![[1f32], [6.0]].view()).unwrap()[0],
        2.0,
        4.0 * EPS,
    );
    let exact = SensorFusion::new(&[1.0, 0.0]).unwrap();
    assert_eq!((exact.noise_std(), exact.weights()), (0.0, &[0.0, 1.0][..]));
}

#[test]
fn merged_shards_equal_the_whole_vector() {
    let data = normals(&mut seeded(3), (2, 1000));
    let y = data.row(0).to_vec();
    let zero_mean = NormModel::new(1000, 0.8).unwrap();
    let shifted = zero_mean.with_signal_mean(&data.row(1).to_vec()).unwrap();
    for model in [&zero_mean, &shifted] {
        let mut summary = NormSummary::default();
        for (index, shard) in y.chunks(333).enumerate().rev() {
            assert!(
                model
                    .estimate_from_summary(Estimator::Mmse, &summary)
                    .is_err()
            );
            summary
                .merge(&model.summarize(333 * index, shard).unwrap())
                .unwrap();
        }
        summary
            .merge(&model.summarize::<f64>(1000, &[]).unwrap())
            .unwrap();
        for estimator in Estimator::ALL {
            let whole = model.estimate(estimator, &y).unwrap();
            assert_close(
                model.estimate_from_summary(estimator, &summary).unwrap(),
                whole,
                8.0 * EPS,
            );
        }
    }
    let plain = NormSummary::new(&y).unwrap();
    let mut other = shifted
        .with_noise_std(5.0)
        .unwrap()
        .summarize(0, &y)
        .unwrap();
    for summary in [plain, other, zero_mean.summarize(0, &y).unwrap()] {
        assert_eq!(
            shifted.estimate_from_summary(Estimator::Mmse, &summary),
            Err(Error::OtherModel)
        );
    }
    assert_eq!(
        other.merge(&shifted.summarize(0, &y).unwrap()),
        Err(Error::OtherModel)
    );
    assert!(
        NormModel::complex(1000, 1.0)
            .unwrap()
            .posterior_from_summary(&plain)
            .is_err()
    );
}

#[test]
fn the_check_passes_the_right_model_and_fails_wrong_ones() {
    let mut rng = seeded(4);
    for shape in [(2000, 3), (10, 3000), (300, 64)] {
        let mut ys = normals(&mut rng, shape) * 5.0 + 2.0;
        let fitted = NormModel::fit(ys.view(), 3.0).unwrap();
        assert!(fitted.check_fit(ys.view()).unwrap().fits());
        let check = fitted
            .with_signal_std(3.0)
            .unwrap()
            .check_fit(ys.view())
            .unwrap();
        assert!(!check.fits());
        assert_close(
            check.scale_ratio,
            (25.0 / 18.0 * (1.0 - 1.0 / shape.0 as f64)).sqrt(),
            0.03,
        );
        ys[[0, 0]] = 500.0;
        assert!(!fitted.check_fit(ys.view()).unwrap().fits());
    }
    let xs = breast_cancer();
    let ys = &xs + normals(&mut rng, xs.dim()) * 127.0;
    let check = NormModel::fit(ys.view(), 127.0)
        .unwrap()
        .check_fit(ys.view())
        .unwrap();
    assert!(!check.fits() && check.outside_95 > 0.3);
}
