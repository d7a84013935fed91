use crate::*;
use ndarray::{Axis, ShapeBuilder, Slice, array};
use norm_est::{Complex, Estimator, NormModel};

fn every(step: isize) -> Slice {
    Slice::new(0, None, step)
}

#[test]
fn optimal_estimate_matches_arb_on_every_path() {
    for case in cases("norm_estimate") {
        let [n, sigma, y_norm, truth] = case[..] else {
            panic!("{case:?}")
        };
        let model = NormModel::new(n as usize, sigma).unwrap();
        assert_close(
            model.estimate_from_norm(Estimator::Mmse, y_norm).unwrap(),
            truth,
            8.0 * EPS,
        );
        let many =
            model.estimate_from_norms(Estimator::Mmse, Array1::from_elem(131, y_norm).view());
        assert_close(many.unwrap()[130], truth, 8.0 * EPS);
        if n < 5000.0 {
            // Equal entries are the worst case for rounding in a sum.
            let ys = Array2::from_elem((129, n as usize), y_norm / n.sqrt());
            assert_close(
                model
                    .estimate(Estimator::Mmse, &ys.row(0).to_vec())
                    .unwrap(),
                truth,
                8.0 * EPS,
            );
            assert_close(
                model.estimate_rows(Estimator::Mmse, ys.view()).unwrap()[128],
                truth,
                8.0 * EPS,
            );
        }
    }
}

#[test]
fn the_three_simple_estimators_are_the_letters() {
    let model = NormModel::new(3, 2.0).unwrap();
    for (estimator, expected) in Estimator::ALL.into_iter().zip([5.0, 1.0, 3.4f64.sqrt()]) {
        assert_close(
            model.estimate(estimator, &[3.0, 0.0, -4.0]).unwrap(),
            expected,
            2.0 * EPS,
        );
    }
}

#[test]
fn optimal_lies_between_the_plug_ins_and_the_curve_follows_it() {
    let mut rng = seeded(1);
    for dim in (1..40).chain([64, 200, 1024, 5000, 1_000_000, 1_000_000_000]) {
        let model = NormModel::new(dim, log_uniform(&mut rng, 1e-3, 1e3)).unwrap();
        let scale = (dim as f64).sqrt() * model.noise_std() * model.noise_std().hypot(1.0);
        let mut norms =
            Array1::from_shape_simple_fn(300, || scale * log_uniform(&mut rng, 1e-2, 1e3));
        norms[0] = 0.0;
        let [_, low, high, optimal] =
            Estimator::ALL.map(|e| model.estimate_from_norms(e, norms.view()).unwrap());
        for i in 0..norms.len() {
            assert!(low[i] <= optimal[i] * (1.0 + EPS) && optimal[i] <= high[i]);
            assert_close(
                optimal[i],
                model.estimate_from_norm(Estimator::Mmse, norms[i]).unwrap(),
                4.0 * EPS,
            );
        }
    }
}

#[test]
fn the_table_holds_between_its_nodes() {
    for dim in [1, 2, 3, 8, 50] {
        let model = NormModel::new(dim, 1.0).unwrap();
        // Twenty or so in each piece, which are even in c/(c + t).
        let t = Array1::linspace(1e-4, 1.0, 3000)
            .mapv(|y: f64| (dim as f64 / 2.0 + 3.0) * (1.0 / y - 1.0));
        let norms = 2.0 * t.abs().sqrt();
        let batch = model.posterior_from_norms(norms.view()).unwrap();
        for ((single, mean), std_dev) in batch.iter().zip(batch.means()).zip(batch.std_devs()) {
            assert_close(mean, single.mean(), 4.0 * EPS);
            assert_close(std_dev, single.std_dev(), 30.0 * EPS);
        }
    }
}

#[test]
fn every_layout_and_precision_gives_the_single_vector_result() {
    let mut rng = seeded(2);
    for (dim, rows) in [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 17, 33, 64, 65, 128, 129, 300]
        .into_iter()
        .zip([1001, 5, 131, 2, 4103].into_iter().cycle())
    {
        let wide = normals(&mut rng, (2 * rows, 2 * dim)).mapv(|x| f64::from(x as f32));
        let strided = wide.slice_each_axis(|axis| every([2, -2][axis.axis.0]));
        let ys = strided.as_standard_layout();
        let mut fortran = Array2::zeros((rows, dim).f());
        fortran.assign(&ys);
        let zero_mean = NormModel::new(dim, 0.7).unwrap();
        let shifted = zero_mean
            .with_signal_mean(&normals(&mut rng, (1, dim)).row(0).to_vec())
            .unwrap();
        for (model, estimator) in [zero_mean, shifted]
            .iter()
            .flat_map(|m| Estimator::ALL.map(|e| (m, e)))
        {
            let batches = [
                model.estimate_rows(estimator, ys.view()),
                model.estimate_rows(estimator, strided),
                model.estimate_rows(estimator, fortran.view()),
                model.estimate_rows(estimator, ys.mapv(|x| x as f32).view()),
                model.estimate_rows(estimator, fortran.mapv(|x| x as f32).view()),
                model
                    .estimate_rows(estimator, ys.slice_axis(Axis(0), every(-1)))
                    .map(|e| e.slice_axis_move(Axis(0), every(-1))),
            ];
            for (row, y) in ys.outer_iter().enumerate() {
                let single = model.estimate(estimator, &y.to_vec()).unwrap();
                batches.iter().for_each(|batch| {
                    assert_close(batch.as_ref().unwrap()[row], single, 8.0 * EPS)
                });
            }
        }
    }
}

#[test]
fn long_vectors_lose_no_accuracy_in_any_layout() {
    let model = NormModel::new(250_000, 0.0).unwrap();
    let (rows, columns) = (
        Array2::from_elem((2, 500_000), 0.1),
        Array2::from_elem((8, 250_000).f(), 0.1),
    );
    for ys in [
        rows.view().split_at(Axis(1), 250_000).0,
        rows.slice_axis(Axis(1), every(2)),
        columns.view(),
    ] {
        assert_close(
            model.estimate_rows(Estimator::Mmse, ys).unwrap()[1],
            50.0,
            4.0 * EPS,
        );
    }
}

#[test]
fn a_mean_and_scale_give_the_folded_normal_mean() {
    // The posterior is N(0.8 y + 0.2 μ, 0.8) = N(-1, 0.8).
    let model = NormModel::new(1, 1.0)
        .unwrap()
        .with_signal_std(2.0)
        .unwrap()
        .with_signal_mean(&[3.0])
        .unwrap();
    let expected = (1.6 / std::f64::consts::PI).sqrt() * (-1.0 / 1.6f64).exp()
        + specfun::erf(1.6f64.sqrt().recip());
    assert_close(
        model.estimate(Estimator::Mmse, &[-2.0]).unwrap(),
        expected,
        8.0 * EPS,
    );
}

#[test]
fn results_scale_with_the_data_from_1e_minus_300_to_1e300() {
    let ys = normals(&mut seeded(3), (140, 9));
    let estimates = |scale: f64, mean: f64, estimator| {
        let model = NormModel::new(9, 0.5 * scale)
            .unwrap()
            .with_signal_std(scale)
            .unwrap();
        let model = model.with_signal_mean(&[mean * scale; 9]).unwrap();
        let single = model
            .estimate(estimator, &(&ys.row(0) * scale).to_vec())
            .unwrap();
        [
            single,
            model
                .estimate_rows(estimator, (&ys * scale).view())
                .unwrap()[139],
        ]
    };
    for scale in [1e-300, 1e-200, 1e-160, 1e-125, 1e150, 1e200, 1e300] {
        for (mean, estimator) in [0.0, 2.0]
            .into_iter()
            .flat_map(|m| Estimator::ALL.map(|e| (m, e)))
        {
            for (found, unit) in estimates(scale, mean, estimator)
                .into_iter()
                .zip(estimates(1.0, mean, estimator))
            {
                assert_close(found, unit * scale, 8.0 * EPS);
            }
        }
    }
    let letter = NormModel::new(2, 1.0).unwrap();
    assert_close(
        letter.estimate(Estimator::Mmse, &[3e200, 4e200]).unwrap(),
        2.5e200,
        4.0 * EPS,
    );
    assert_close(
        letter
            .estimate(Estimator::NormOfMean, &[3e-200, 4e-200])
            .unwrap(),
        2.5e-200,
        4.0 * EPS,
    );
}

#[test]
fn without_noise_every_estimator_is_exact() {
    let model = NormModel::new(2, 0.0).unwrap();
    let ys = array![[3.0, 4.0], [0.0, 0.0]].select(Axis(0), &[0, 1].repeat(100));
    for estimator in Estimator::ALL {
        assert_eq!(
            model.estimate_rows(estimator, ys.view()).unwrap().to_vec(),
            [5.0, 0.0].repeat(100)
        );
        assert_eq!(model.estimate(estimator, &[0.0, 0.0]), Ok(0.0));
        assert_eq!(model.mse(estimator), 0.0);
    }
}

#[test]
fn a_complex_vector_is_a_real_one_of_twice_the_length_at_half_the_variance() {
    let half = 0.5f64.sqrt();
    for dim in [1, 3, 20] {
        let parts = normals(&mut seeded(4), (150, 2 * dim));
        let ys = Array2::from_shape_fn((150, dim).f(), |(r, i)| {
            Complex::new(parts[[r, 2 * i]], parts[[r, 2 * i + 1]])
        });
        let complex = NormModel::complex(dim, 0.6)
            .unwrap()
            .with_signal_mean(&ys.row(0).to_vec())
            .unwrap();
        let real = NormModel::new(2 * dim, 0.6 * half)
            .unwrap()
            .with_signal_std(half)
            .unwrap();
        let real = real.with_signal_mean(&parts.row(0).to_vec()).unwrap();
        for estimator in Estimator::ALL {
            let expected = real.estimate_rows(estimator, parts.view()).unwrap()[149];
            assert_close(
                complex.estimate_rows(estimator, ys.view()).unwrap()[149],
                expected,
                8.0 * EPS,
            );
            assert_close(
                complex.estimate(estimator, &ys.row(149).to_vec()).unwrap(),
                expected,
                8.0 * EPS,
            );
            assert_close(complex.mse(estimator), real.mse(estimator), 1e-13);
        }
    }
}

#[test]
fn a_fitted_model_is_the_best_on_the_digits() {
    let xs = digits();
    let ys = &xs + normals(&mut seeded(5), xs.dim()) * 4.35;
    let estimates = NormModel::fit(ys.view(), 4.35)
        .unwrap()
        .estimate_rows(Estimator::Mmse, ys.view());
    assert!(rmse(&estimates.unwrap(), &row_norms(&xs)) < 3.4);
}

#[test]
fn a_fit_survives_an_offset_and_a_signal_lost_in_the_noise() {
    let noise = normals(&mut seeded(6), (4000, 5));
    let model = NormModel::fit((&noise * 5.0 + 1e12).view(), 3.0).unwrap();
    assert_close(model.signal_std(), 4.0, 0.03);

    let xs = normals(&mut seeded(7), (3, 20_000));
    let ys = &xs + normals(&mut seeded(8), xs.dim()) * 3.0;
    let model = NormModel::fit(ys.view(), 3.0).unwrap();
    assert!(model.signal_std() > 0.0);
    assert_close(
        model.estimate_rows(Estimator::Mmse, ys.view()).unwrap()[0],
        row_norms(&xs)[0],
        0.1,
    );
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_no_bit_and_name_the_first_bad_row() {
    let mut ys = normals(&mut seeded(9), (100_001, 5));
    let model = NormModel::new(5, 1.0).unwrap();
    assert_eq!(
        model.par_estimate_rows(Estimator::Mmse, ys.view()),
        model.estimate_rows(Estimator::Mmse, ys.view())
    );
    (ys[[60_000, 1]], ys[[99_000, 0]]) = (f64::INFINITY, f64::NAN);
    assert!(
        model
            .par_estimate_rows(Estimator::Mmse, ys.view())
            .unwrap_err()
            .to_string()
            .contains("row 60000")
    );
}
