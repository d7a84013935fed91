use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Lmmse, Moments, Performance, Scalar};

use crate::support::*;

real_and_complex!(
    any_split_of_offset_data_gives_the_two_pass_moments,
    a_bad_batch_adds_nothing,
    a_fit_is_least_squares_with_an_intercept,
    shrinkage_helps_few_samples_in_any_units,
);

fn centred<T: Scalar>(samples: &DMatrix<T>) -> DMatrix<T> {
    let mean = samples.column_mean();
    DMatrix::from_fn(samples.nrows(), samples.ncols(), |i, j| {
        samples[(i, j)] - mean[i]
    })
}

/// Ledoit and Wolf's intensity, straight from its definition.
fn intensity<T: Scalar>(deviations: &DMatrix<T>) -> f64 {
    let (dim, n) = (deviations.nrows(), deviations.ncols() as f64);
    let s = (deviations * deviations.adjoint()).unscale(n);
    let spread: f64 = deviations
        .column_iter()
        .map(|d| (d * d.adjoint() - &s).norm_squared())
        .sum();
    let target = DMatrix::identity(dim, dim) * s.trace().unscale(dim as f64);
    (spread / (n * n) / (s - target).norm_squared()).min(1.0)
}

fn any_split_of_offset_data_gives_the_two_pass_moments<T: Scalar>() {
    let mut draws = Draws::new(30);
    for (dim, count) in [(2, 20_001), (3, 2050), (7, 12), (33, 1500), (20, 9)] {
        // Skewed, and on a grid that the offset keeps exact.
        let grid = |x: f64| (x.exp() * 256.0).round() / 256.0;
        let mixed = draws.matrix::<T>(dim, dim).unscale((dim as f64).sqrt())
            * draws.matrix::<T>(dim, count);
        let plain = mixed.map(|z| scalar::<T>(grid(z.real()), grid(z.imaginary())));
        let (offset, deviations) = (scalar::<T>(1e9, -1e9), centred(&plain));
        let samples = plain.add_scalar(offset);
        let [mut whole, mut singly, mut merged, mut rest] =
            [(); 4].map(|()| Moments::new(dim).unwrap());
        whole.push_columns(&samples).unwrap();
        samples
            .column_iter()
            .for_each(|sample| singly.push(sample).unwrap());
        rest.push_columns(samples.columns_range(3..)).unwrap();
        merged.merge(&Moments::new(dim).unwrap()).unwrap();
        merged.push_columns(samples.columns_range(..3)).unwrap();
        merged.merge(&rest).unwrap();

        let (scatter, rho) = (&deviations * deviations.adjoint(), intensity(&deviations));
        let target = DMatrix::identity(dim, dim) * scatter.trace().unscale(dim as f64);
        let shrunk = (scatter.scale(1.0 - rho) + target.scale(rho)).unscale(count as f64);
        for moments in [whole, singly, merged] {
            assert_eq!(moments.count(), count as u64);
            assert_close(
                &moments.mean().unwrap(),
                &plain.column_mean().add_scalar(offset),
                1e-15,
            );
            let covariance = moments.covariance().unwrap().to_dense().unwrap();
            assert_close(&covariance, &scatter.unscale(count as f64 - 1.0), 1e-12);
            let found = moments.ledoit_wolf().unwrap();
            assert_near(found.intensity, rho, 1e-10);
            assert_close(&found.covariance.to_dense().unwrap(), &shrunk, 1e-10);
        }
    }
}

fn a_bad_batch_adds_nothing<T: Scalar>() {
    let (mut moments, mut samples) = (
        Moments::new(3).unwrap(),
        Draws::new(31).matrix::<T>(3, 30_000),
    );
    assert_refused(moments.mean(), "at least 1");
    assert_refused(
        moments.push(DVector::repeat(3, T::from_real(f64::NAN))),
        "NaN",
    );
    moments.push(samples.column(0)).unwrap();
    assert_refused(moments.covariance(), "at least 2");
    let before = moments.clone();
    samples[(1, 29_999)] = T::from_real(f64::NAN);
    assert_refused(moments.push_columns(&samples), "row 1, column 29999");
    assert_refused(
        moments.push(DVector::repeat(3, T::from_real(1e300))),
        "range",
    );
    assert_refused(moments.merge(&Moments::new(2).unwrap()), "expected 3");
    assert_eq!(moments, before);
}

fn a_fit_is_least_squares_with_an_intercept<T: Scalar>() {
    let mut draws = Draws::new(32);
    let xs = draws.matrix::<T>(4, 2500).add_scalar(T::from_real(5.0));
    let thetas = draws.matrix::<T>(2, 4) * &xs + draws.matrix::<T>(2, 2500);
    let (dx, dtheta) = (centred(&xs), centred(&thetas));
    let gain = &dtheta * dx.adjoint() * inverse(&(&dx * dx.adjoint()));
    let fit = Lmmse::from_samples(&thetas, &xs).unwrap();
    assert_close(fit.gain(), &gain, 1e-12);
    assert_close(
        &fit.estimate(xs.column_mean()).unwrap(),
        &thetas.column_mean(),
        1e-12,
    );
    assert_near(
        fit.bmse(),
        (dtheta - gain * dx).norm_squared() * 2501.0 / 2495.0_f64.powi(2),
        1e-12,
    );
}

fn shrinkage_helps_few_samples_in_any_units<T: Scalar>() {
    let mut draws = Draws::new(33);
    let (h, noise) = (
        draws.matrix::<T>(30, 1),
        Covariance::isotropic(30, 4.0).unwrap(),
    );
    let prior = Gaussian::zero_mean(Covariance::isotropic(1, 1.0).unwrap());
    let thetas = draws.matrix::<T>(1, 33);
    let xs = &h * &thetas + draws.matrix::<T>(30, 33).scale(2.0);
    let true_mse = |fit: &Lmmse<T>| {
        Performance::under_linear_model(fit.gain(), fit.offset(), &prior, &h, &noise)
            .unwrap()
            .bmse
    };
    let shrunk = Lmmse::from_samples_shrunk(&thetas, &xs).unwrap();
    assert!(true_mse(&shrunk) < 0.7 * true_mse(&Lmmse::from_samples(&thetas, &xs).unwrap()));
    let rescaled = Lmmse::from_samples_shrunk(thetas.scale(1e6), &xs).unwrap();
    assert_close(rescaled.gain(), &shrunk.gain().scale(1e6), 1e-11);
}
