//! The worked examples of Jingxian Wu's lecture "Minimum Mean Squared Error Estimation", each
//! against its closed form.

use std::f64::consts::TAU;

use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Covariance, Gaussian, Lmmse, MixturePrior, Performance, Scalar, UniformPrior};
use specfun::gaussian_q;

use crate::support::*;

real_and_complex!(
    the_white_linear_model,
    the_matrix_inversion_lemma,
    orthogonality_singles_out_the_gain
);

fn white_model<T: Scalar>(prior_variance: f64, h: &DMatrix<T>, noise_variance: f64) -> Lmmse<T> {
    let prior = Gaussian::zero_mean(Covariance::isotropic(h.ncols(), prior_variance).unwrap());
    Lmmse::from_linear_model(
        &prior,
        h,
        &Covariance::isotropic(h.nrows(), noise_variance).unwrap(),
    )
    .unwrap()
}

#[test]
fn the_dc_level_with_a_uniform_prior() {
    let (bound, variance_of_mean) = (1.5_f64, 2.0_f64 / 8.0);
    let std = variance_of_mean.sqrt();
    for x_bar in [-2.5, -0.4, 0.9, 1.5] {
        let (below, above) = ((-bound - x_bar) / std, (bound - x_bar) / std);
        let mass = gaussian_q(below) - gaussian_q(above);
        let edges = (-0.5 * below * below).exp() - (-0.5 * above * above).exp();
        let posterior = UniformPrior::new(-bound, bound)
            .unwrap()
            .posterior(x_bar, variance_of_mean);
        assert_near(
            posterior.unwrap().mean,
            x_bar + std * edges / (mass * TAU.sqrt()),
            1e-13,
        );
    }
}

#[test]
fn the_dc_level_with_a_gaussian_prior() {
    let (n, level, noise) = (12, 3.0, 2.0);
    let x = Draws::new(40).vector::<f64>(n).add_scalar(1.0);
    let estimate = level / (level + noise / n as f64) * x.mean();
    let variance = level * noise / (n as f64 * level + noise);
    let c_x = DMatrix::repeat(n, n, level) + DMatrix::identity(n, n) * noise;
    let from_moments = Lmmse::from_covariances(
        DMatrix::repeat(1, 1, level),
        DMatrix::repeat(1, n, level),
        &c_x,
    );
    for estimator in [
        from_moments.unwrap(),
        white_model(level, &DMatrix::repeat(n, 1, 1.0), noise),
    ] {
        assert_near(estimator.estimate(&x).unwrap()[0], estimate, 1e-13);
        assert_near(estimator.bmse(), variance, 1e-13);
    }
    let posterior = MixturePrior::gaussian(0.0, level)
        .unwrap()
        .posterior(x.mean(), noise / n as f64)
        .unwrap();
    assert_near(posterior.mean, estimate, 1e-14);
    assert_near(posterior.variance, variance, 1e-14);
}

#[test]
fn the_sinusoid() {
    let (n, prior, noise) = (16, 2.0, 0.5);
    let h = DMatrix::from_fn(n, 2, |i, j| {
        [f64::cos, f64::sin][j](TAU * i as f64 / n as f64)
    });
    // The columns are orthogonal, each with squared norm N/2.
    let variance = 1.0 / (1.0 / prior + 0.5 * n as f64 / noise);
    let estimator = white_model(prior, &h, noise);
    assert_close(
        estimator.gain(),
        &(h.transpose() * (variance / noise)),
        1e-14,
    );
    assert_close(
        estimator.error_covariance(),
        &(DMatrix::identity(2, 2) * variance),
        1e-14,
    );
}

fn the_white_linear_model<T: Scalar>() {
    let h = Draws::new(41).matrix::<T>(5, 3);
    let gain =
        h.adjoint() * inverse(&(&h * h.adjoint() + DMatrix::identity(5, 5).scale(0.5 / 2.0)));
    assert_close(white_model(2.0, &h, 0.5).gain(), &gain, 1e-13);
}

fn the_matrix_inversion_lemma<T: Scalar>() {
    let mut draws = Draws::new(42);
    let (prior, h, c_w) = (
        draws.gaussian::<T>(3),
        draws.matrix::<T>(5, 3),
        draws.covariance::<T>(5),
    );
    let c = prior.covariance().to_dense().unwrap();
    let covariance_form =
        &c - &c * h.adjoint() * inverse(&(&h * &c * h.adjoint() + &c_w)) * &h * &c;
    let information_form = inverse(&(inverse(&c) + h.adjoint() * inverse(&c_w) * &h));
    let estimator = Lmmse::from_linear_model(&prior, &h, &Covariance::dense(c_w).unwrap()).unwrap();
    assert_close(estimator.error_covariance(), &covariance_form, 1e-12);
    assert_close(estimator.error_covariance(), &information_form, 1e-13);
}

fn orthogonality_singles_out_the_gain<T: Scalar>() {
    let mut draws = Draws::new(43);
    let joint = draws.gaussian::<T>(6);
    let estimator = Lmmse::from_joint(&joint, 2).unwrap();
    let best = Performance::under_joint(estimator.gain(), estimator.offset(), &joint).unwrap();
    assert!(best.orthogonality_residual.norm() < 1e-14 && best.bias.norm() < 1e-14);
    assert_close(&best.error_covariance, estimator.error_covariance(), 1e-14);

    // Any other gain G + D leaves the residual D Cx, and adds tr(D Cx Dᴴ) to the error.
    let change = draws.matrix::<T>(2, 4);
    let c_x = joint
        .marginal(&[2, 3, 4, 5])
        .unwrap()
        .covariance()
        .to_dense()
        .unwrap();
    let offset: DVector<T> = estimator.offset() - &change * joint.mean().rows(2, 4);
    let other = Performance::under_joint(&(estimator.gain() + &change), &offset, &joint).unwrap();
    assert_close(&other.orthogonality_residual, &(&change * &c_x), 1e-13);
    assert_near(
        other.bmse,
        best.bmse + (&change * c_x * change.adjoint()).trace().real(),
        1e-13,
    );
}
