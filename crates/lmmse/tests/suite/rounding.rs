//! Rank decisions and fits follow the rounding that their input carries.

use lmmse::nalgebra::{DMatrix, DVector, Matrix2, Vector2, dmatrix, dvector};
use lmmse::{Complex, Covariance, Gaussian, Lmmse, Moments, Performance, Scalar};
use rand::distr::Distribution;

use crate::support::*;

real_and_complex!(
    small_variances_beside_a_common_mode_are_kept,
    a_fit_keeps_the_conditioning_of_its_data_in_any_unit,
    a_fit_reports_its_error_on_fresh_samples,
);

#[test]
fn covariances_from_single_precision_are_accepted() {
    let mut draws = Draws::new(120);
    let widen = |matrix: DMatrix<f32>| matrix.cast::<f64>();
    assert!(Covariance::dense(widen(dmatrix![1.0, 0.1; 0.1, 0.01])).is_ok());
    for trial in 0..300 {
        let (f, p) = (
            draws.matrix::<f64>(4, 4).cast::<f32>(),
            draws.covariance::<f64>(4).cast::<f32>(),
        );
        let moved = widen(&f * p * f.transpose());
        assert_close(
            &Covariance::dense(&moved).unwrap().to_dense().unwrap(),
            &moved,
            1e-6,
        );
        let x = draws
            .matrix::<Complex<f64>>(8, 1 + trial % 12)
            .map(|z| Complex::new(z.re as f32, z.im as f32));
        let sample = (&x * x.adjoint())
            .unscale(x.ncols() as f32)
            .map(|z| Complex::new(z.re.into(), z.im.into()));
        let factor = Covariance::dense(&sample).unwrap().factor().unwrap();
        assert_close(&(&factor * factor.adjoint()), &sample, 1e-5);
    }
    assert_refused(
        Covariance::dense(dmatrix![1.0, 1.001; 1.001, 1.0]),
        "not positive semidefinite",
    );
}

#[test]
fn singular_moments_from_single_precision_give_the_right_error() {
    let mut draws = Draws::new(121);
    for _ in 0..200 {
        // Five sensors see three sources, and θ has a fourth of its own.
        let (mixing, weights) = (
            draws.matrix::<f64>(5, 3) + DMatrix::identity(5, 3) * 4.0,
            draws.matrix::<f64>(1, 3),
        );
        let rounded = |matrix: DMatrix<f64>| matrix.cast::<f32>().cast::<f64>();
        let (c_x, cross) = (
            rounded(&mixing * mixing.transpose()),
            rounded(&weights * mixing.transpose()),
        );
        let estimator =
            Lmmse::from_covariances(dmatrix![weights.norm_squared() + 0.5], cross, c_x).unwrap();
        assert_near(estimator.bmse(), 0.5, 1e-3);
        assert!(estimator.gain().norm() < 10.0 * weights.norm());
    }
}

#[test]
fn a_negative_variance_is_reported_in_the_callers_units() {
    for (matrix, least) in [
        (dmatrix![1e6, 2e6; 2e6, 1e6], -1e6),
        (dmatrix![0.0, 2.0; 2.0, 3.0], -1.0),
    ] {
        let Err(lmmse::Error::NotPositiveSemidefinite { variance, .. }) = Covariance::dense(matrix)
        else {
            panic!("accepted")
        };
        assert_near(variance, least, 1e-12);
    }
}

fn small_variances_beside_a_common_mode_are_kept<T: Scalar>() {
    for (n, common) in [(100, 1e11), (3, 1e13), (400, 1e12)] {
        let matrix = lift::<T>(DMatrix::identity(n, n).add_scalar(common));
        let h = lift::<T>(DMatrix::from_fn(1, n, |_, j| [1.0, -1.0, 0.0][j.min(2)]));
        let factor = lift::<T>(DMatrix::identity(n, n).insert_column(0, 1e15));
        for (prior, tolerance) in [
            (Covariance::dense(matrix), 1e-15 * common),
            (Covariance::from_factor(factor), 1e-14),
        ] {
            let estimator = Lmmse::from_linear_model(
                &Gaussian::zero_mean(prior.unwrap()),
                &h,
                &Covariance::isotropic(1, 1.0).unwrap(),
            );
            assert_near(
                (&h * estimator.unwrap().estimate([T::from_real(3.0)]).unwrap())[0].real(),
                2.0,
                tolerance,
            );
        }
    }
}

#[test]
fn a_smooth_kernel_with_a_nugget_has_a_density() {
    let n = 500;
    let kernel = DMatrix::from_fn(n, n, |i, j| {
        (-(i.abs_diff(j) as f64 / 200.0).powi(2)).exp() + 1e-10 * f64::from(i == j)
    });
    let half_determinant: f64 = kernel
        .clone()
        .cholesky()
        .unwrap()
        .l()
        .diagonal()
        .iter()
        .map(|pivot| pivot.ln())
        .sum();
    let law = Gaussian::zero_mean(Covariance::dense(kernel).unwrap());
    assert_near(
        law.ln_pdf(vec![0.0; n]).unwrap(),
        -half_determinant - 250.0 * std::f64::consts::TAU.ln(),
        1e-6,
    );
}

fn a_fit_keeps_the_conditioning_of_its_data_in_any_unit<T: Scalar>() {
    let years = DMatrix::from_fn(4, 31, |k, t| (1990.0 + t as f64).powi(k as i32 + 1));
    let quartic = DMatrix::from_fn(1, 31, |_, t| 2.0 * (t as f64 - 15.0).powi(4) - t as f64);
    for unit in [1.0, 2_f64.powi(-548), 2_f64.powi(400)] {
        let fit =
            Lmmse::from_samples(lift::<T>(&quartic * unit), lift::<T>(&years * unit)).unwrap();
        assert_near(fit.gain()[3].real(), 2.0, 1e-7);
    }
    // One temperature on two scales differs only by the rounding of its offset.
    let mut draws = Draws::new(122);
    let (celsius, noise) = (
        draws.matrix::<T>(1, 60).scale(0.01),
        draws.matrix::<T>(1, 60).scale(1e-3),
    );
    let both = DMatrix::from_fn(2, 60, |i, j| celsius[j] + T::from_real(273.15 * i as f64));
    let alone = Lmmse::from_samples(&celsius + &noise, &celsius)
        .unwrap()
        .gain()[0]
        .scale(0.5);
    for unit in [1.0, 1e-165] {
        let fit = Lmmse::from_samples((&celsius + &noise).scale(unit), both.scale(unit)).unwrap();
        assert_close(fit.gain(), &dmatrix![alone, alone], 1e-9);
    }
}

fn a_fit_reports_its_error_on_fresh_samples<T: Scalar>() {
    let mut draws = Draws::new(123);
    for (count, features, signal) in [
        (20, 30, 0.0),
        (20, 60, 0.5),
        (40, 20, 1.0),
        (50, 600, 0.1),
        (200, 3, 1.0),
    ] {
        let (h, noise) = (
            draws.matrix::<T>(features, 1).scale(signal),
            Covariance::isotropic(features, 1.0).unwrap(),
        );
        let prior = Gaussian::zero_mean(Covariance::isotropic(1, 1.0).unwrap());
        let mut sums = [[0.0; 2]; 2];
        for _ in 0..30 {
            let thetas = draws.matrix::<T>(1, count);
            let xs = &h * &thetas + draws.matrix::<T>(features, count);
            for (sum, fit) in sums.iter_mut().zip([
                Lmmse::from_samples(&thetas, &xs),
                Lmmse::from_samples_shrunk(&thetas, &xs),
            ]) {
                let fit = fit.unwrap();
                sum[0] += fit.bmse();
                sum[1] +=
                    Performance::under_linear_model(fit.gain(), fit.offset(), &prior, &h, &noise)
                        .unwrap()
                        .bmse;
            }
        }
        for [reported, real] in sums {
            assert!(
                (0.6..1.6).contains(&(reported / real)),
                "{count} x {features}: {reported} for {real}"
            );
        }
    }
    for count in [8, 300] {
        let (pairs, mut moments) = (draws.matrix::<T>(12, count), Moments::new(12).unwrap());
        moments.push_columns(&pairs).unwrap();
        let (streamed, whole) = (
            Lmmse::from_moments(&moments, 2).unwrap(),
            Lmmse::from_samples(pairs.rows(0, 2), pairs.rows(2, 10)).unwrap(),
        );
        assert_close(streamed.gain(), whole.gain(), 1e-10);
        assert_close(streamed.error_covariance(), whole.error_covariance(), 1e-10);
    }
}

#[test]
fn fixed_sizes_views_and_slices_all_go_in() {
    let prior = Gaussian::new([1.0, 2.0], Covariance::diagonal_stds([3.0, 1.0]).unwrap()).unwrap();
    let noise = Covariance::dense(Matrix2::new(1.0, 0.0, 0.0, 3.0)).unwrap();
    let estimator = Lmmse::from_linear_model(&prior, Matrix2::identity(), &noise).unwrap();
    let (expected, padded) = (dvector![10.0, 3.0], dmatrix![11.0, 0.0; 6.0, 0.0; 0.0, 0.0]);
    for found in [
        estimator.estimate(Vector2::new(11.0, 6.0)),
        estimator.estimate(&padded.as_slice()[..2]),
        estimator.estimate(padded.column(0).rows(0, 2)),
    ] {
        assert_close(&found.unwrap(), &expected, 1e-15);
    }
    let mut out = DMatrix::zeros(3, 2);
    estimator
        .estimate_columns_into(padded.rows(0, 2), &mut out.rows_mut(1, 2))
        .unwrap();
    assert_close(&out, &dmatrix![0.0, 0.0; 10.0, 0.1; 3.0, 1.5], 1e-15);
    assert_refused(
        estimator.estimate_columns_into(padded.rows(0, 2), &mut out),
        "out is 3 x 2",
    );
    assert_refused(Covariance::<f64>::isotropic_std(1, 1e-200), "std is 1e-200");

    let draws: Vec<DVector<f64>> = (&prior).sample_iter(Draws::new(124).0).take(3).collect();
    let mut columns = DMatrix::zeros(2, 3);
    prior
        .sample_columns_into(&mut Draws::new(124).0, 3, &mut columns)
        .unwrap();
    assert_eq!(DMatrix::from_columns(&draws), columns);
}
