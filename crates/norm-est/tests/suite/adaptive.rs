use crate::*;
use ndarray::{Axis, ShapeBuilder, array, aview1};
use norm_est::{
    AdaptiveModel, Complex, Estimator, MagnitudeSummary, NormModel, confidence_interval,
};

/// The RMSE over that of √max(0, ‖y‖² − nσ²), and the coverage.
fn score(
    posteriors: &NormPosteriors,
    xs: &Array2<f64>,
    ys: &Array2<f64>,
    noise_std: f64,
) -> (f64, f64) {
    let subtracted = row_norms(ys).map(|y| {
        (y * y - ys.ncols() as f64 * noise_std * noise_std)
            .max(0.0)
            .sqrt()
    });
    let truths = row_norms(xs);
    (
        rmse(&posteriors.means(), &truths) / rmse(&subtracted, &truths),
        coverage(posteriors, 0.95, &truths),
    )
}

fn posteriors(ys: &Array2<f64>, noise_std: f64) -> NormPosteriors {
    AdaptiveModel::fit(ys.view(), noise_std)
        .unwrap()
        .posterior_rows(ys.view())
        .unwrap()
}

/// Rows with one strong direction, in unit noise.
fn elongated(seed: u64) -> Array2<f64> {
    let mut rng = seeded(seed);
    normals(&mut rng, (400, 20)) + (normals(&mut rng, (400, 1)) + 1.0) * Array1::from_elem(20, 0.5)
}

#[test]
fn beats_subtracting_the_noise_and_covers_on_fitted_and_new_rows() {
    let mut rng = seeded(1);
    let gaussian = normals(&mut rng, (1500, 24));
    let sets = [
        digits(),
        breast_cancer(),
        gaussian.map(|x| x * f64::from(rng.random_bool(0.1))),
        &gaussian * Array2::from_shape_simple_fn((1500, 1), || log_uniform(&mut rng, 0.01, 10.0)),
        &gaussian * normals(&mut rng, (1500, 1)).map(|x| f64::from(*x > 0.0)),
        normals(&mut rng, (1500, 7)).dot(&normals(&mut rng, (7, 90))),
        normals(&mut rng, (1500, 1)).map(|x| x.powi(3)),
    ];
    for (set, xs) in sets.iter().enumerate() {
        for (multiple, most) in [(0.1, 1.03), (1.0, 1.0), (3.0, 0.8)] {
            let noise_std = multiple * xs.var_axis(Axis(0), 0.0).mean().unwrap().sqrt();
            let [fitted, new] = [(); 2].map(|()| xs + normals(&mut rng, xs.dim()) * noise_std);
            let model = AdaptiveModel::fit(fitted.view(), noise_std).unwrap();
            for ys in [fitted, new] {
                let (ratio, coverage) = score(
                    &model.posterior_rows(ys.view()).unwrap(),
                    xs,
                    &ys,
                    noise_std,
                );
                assert!(
                    ratio < most && coverage > 0.92,
                    "set {set} at {multiple}: {ratio}, {coverage}"
                );
            }
        }
    }
}

#[test]
fn nears_the_optimum_where_the_prior_is_gaussian() {
    let mut rng = seeded(2);
    for dim in [1, 3, 50] {
        let xs = normals(&mut rng, (6000, dim));
        let (ys, truths) = (&xs + normals(&mut rng, xs.dim()), row_norms(&xs));
        let best = NormModel::new(dim, 1.0)
            .unwrap()
            .estimate_rows(Estimator::Mmse, ys.view())
            .unwrap();
        let found = posteriors(&ys, 1.0);
        let error = rmse(&found.means(), &truths);
        assert_close(error, rmse(&best, &truths), 0.02);
        assert_close(found.std_devs().pow2().mean().unwrap().sqrt(), error, 0.08);
        assert!((coverage(&found, 0.5, &truths) - 0.5).abs() < 0.07, "{dim}");
    }
}

#[test]
fn few_rows_give_wider_intervals_down_to_the_prior_free_one() {
    let mut rng = seeded(3);
    let widths = [1, 2, 5, 30, 300].map(|rows| {
        let (mut width, mut covered) = (0.0, 0.0);
        for _ in 0..100 {
            let xs = normals(&mut rng, (rows, 16));
            let found = posteriors(&(&xs + normals(&mut rng, xs.dim())), 1.0);
            width += found
                .credible_intervals(0.95)
                .unwrap()
                .map(|(low, high)| high - low)
                .mean()
                .unwrap();
            covered += coverage(&found, 0.95, &row_norms(&xs));
        }
        assert!(covered >= 90.0, "{rows}: {covered}");
        width
    });
    assert!(
        widths
            .windows(2)
            .all(|pair| (0.75..1.05).contains(&(pair[1] / pair[0]))),
        "{widths:?}"
    );
    let alone = posteriors(&array![[3.0, 4.0]], 1.5)
        .credible_intervals(0.9)
        .unwrap()[0];
    assert_eq!(Ok(alone), confidence_interval(2, 1.5, 5.0, 0.9));
}

#[test]
fn a_row_far_from_all_others_gets_the_prior_free_answer() {
    for far in [25.0, 50.0, 3e3, 1e9] {
        let mut ys = normals(&mut seeded(4), (1000, 64));
        ys[[0, 0]] += far;
        let intervals = posteriors(&ys, 1.0).credible_intervals(0.95).unwrap();
        let (low, high) = confidence_interval(64, 1.0, row_norms(&ys)[0], 0.95).unwrap();
        assert!(
            (intervals[0].0 - low).abs() < 0.1 && (intervals[0].1 - high).abs() < 0.1,
            "{far}: {:?}",
            intervals[0]
        );
        assert!(intervals.iter().filter(|ends| ends.0 == 0.0).count() > 980);
    }
}

#[test]
fn units_layout_precision_and_field_do_not_matter() {
    let ys = elongated(5);
    let model = AdaptiveModel::fit(ys.view(), 1.0).unwrap();
    let expected = model.estimate_rows(ys.view()).unwrap();
    assert!(model.directions() > 0);
    macro_rules! assert_same {
        ($ys:expr, $noise_std:expr, $unit:expr) => {
            let found = AdaptiveModel::fit($ys.view(), $noise_std)
                .unwrap()
                .estimate_rows($ys.view())
                .unwrap();
            assert!(rmse(&(found / $unit), &expected) < 1e-4);
        };
    }
    for unit in [1e-200, 3.7, 1e200] {
        assert_same!(&ys * unit, unit, unit);
    }
    let mut fortran = Array2::zeros(ys.dim().f());
    fortran.assign(&ys);
    assert_same!(fortran, 1.0, 1.0);
    assert_same!(ys.mapv(|y| y as f32), 1.0, 1.0);
    assert_same!(
        Array2::from_shape_fn((400, 10), |(i, j)| Complex::new(
            ys[[i, 2 * j]],
            ys[[i, 2 * j + 1]]
        )),
        2f64.sqrt(),
        1.0
    );
}

#[test]
fn each_posterior_is_one_law_alone_and_in_a_batch() {
    fn is_shared(_: &(impl Send + Sync)) {}
    let ys = elongated(6);
    let model = AdaptiveModel::fit(ys.view(), 1.0).unwrap();
    is_shared(&model);
    let batch = model.posterior_rows(ys.view()).unwrap();
    let (means, intervals) = (batch.means(), batch.credible_intervals(0.9).unwrap());
    for (row, y) in ys.rows().into_iter().enumerate() {
        let single = model.posterior(y).unwrap();
        assert_eq!(
            (single.mean(), single.credible_interval(0.9).unwrap()),
            (means[row], intervals[row])
        );
        assert_close(
            single.probability_above(intervals[row].1).unwrap(),
            0.05,
            1e-9,
        );
        bad_input::assert_sane(&single);
    }
    assert!(
        batch.means_into(&mut [0.0]).is_err()
            && model.estimate_rows_into(ys.view(), &mut []).is_err()
    );
}

#[test]
fn magnitudes_of_any_shape_and_merged_shards_give_one_model() {
    let mut rng = seeded(7);
    let xs = Array2::from_shape_fn((6000, 4), |(i, j)| {
        [0.0, 0.0, 2.0, 9.0][i % 4] * f64::from(j == 0)
    });
    let ys = &xs + normals(&mut rng, xs.dim());
    let image = row_norms(&ys).into_shape_with_order((10, 20, 30)).unwrap();
    let model = AdaptiveModel::fit_magnitudes(image.view(), 4, 1.0).unwrap();
    let found = model.posterior_magnitudes(image.view()).unwrap();
    let (ratio, coverage) = score(&found, &xs, &ys, 1.0);
    assert!(ratio < 0.75 && coverage > 0.93, "{ratio} {coverage}");

    let mut merged = MagnitudeSummary::new(4, 1.0).unwrap();
    for shard in image.axis_iter(Axis(1)).rev() {
        let mut summary = MagnitudeSummary::new(4, 1.0).unwrap();
        summary.add(shard).unwrap();
        merged.merge(&summary).unwrap();
    }
    let estimates = AdaptiveModel::from_summary(&merged)
        .estimate_magnitudes(image.t())
        .unwrap();
    assert!(estimates.t().iter().eq(&found.means()));

    let before = merged.clone();
    assert!(
        merged
            .add(aview1(&[1.0, -2.0]))
            .unwrap_err()
            .to_string()
            .contains("row 1 is -2.0")
    );
    assert!(
        merged
            .add(aview1(&[f64::NAN]))
            .unwrap_err()
            .to_string()
            .contains("entry 0 of magnitudes is NaN")
    );
    assert!([(4, 2.0), (2, 1.0)].iter().all(|&(dim, std)| {
        merged
            .merge(&MagnitudeSummary::new(dim, std).unwrap())
            .is_err()
    }));
    assert_eq!(merged, before);
}

#[test]
fn awkward_data_gives_sane_laws_or_an_error() {
    let (shapes, mut fitted) = (
        [
            Array2::ones((40, 3)),
            Array2::eye(40),
            elongated(8),
            array![[1.0], [0.0]],
            array![[1.0]],
        ],
        0,
    );
    for (scale, noise_std) in bad_input::AWKWARD
        .into_iter()
        .flat_map(|a| bad_input::AWKWARD.map(|b| (a, b)))
    {
        for ys in shapes.iter().map(|shape| shape * scale) {
            let Ok(model) = AdaptiveModel::fit(ys.view(), noise_std) else {
                continue;
            };
            fitted += 1;
            for y in [
                ys.row(0).to_owned(),
                Array1::zeros(ys.ncols()),
                Array1::from_elem(ys.ncols(), 1e100),
            ] {
                let posterior = model.posterior(&y).unwrap();
                let (low, high) = posterior.credible_interval(0.95).unwrap();
                assert!(
                    0.0 <= low
                        && low <= high
                        && posterior.mean() >= 0.0
                        && posterior.std_dev() >= 0.0,
                    "{scale:e} in {noise_std:e}"
                );
                assert!(
                    (0.0..=1.0).contains(&posterior.probability_above(1.0).unwrap()),
                    "{scale:e} in {noise_std:e}"
                );
            }
        }
    }
    assert!(fitted > 450, "{fitted}");
    let mut ys = Array2::zeros((5000, 3));
    ys[[4321, 2]] = f32::NAN;
    assert!(
        AdaptiveModel::fit(ys.view(), 1.0)
            .unwrap_err()
            .to_string()
            .contains("entry 2 of y in row 4321")
    );
    assert!(
        [(0, 3), (3, 0)].iter().all(|&shape| AdaptiveModel::fit(
            Array2::<f64>::zeros(shape).view(),
            1.0
        )
        .is_err())
    );
}
