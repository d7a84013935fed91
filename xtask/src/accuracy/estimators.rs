//! The functions behind the files of xtask/reference/make_estimator_cases.py.

use super::cases::{Call, Function};
use lmmse::TruncatedNormal;
use norm_est::{Estimator, NoncentralChi, NormModel};

const EPS: f64 = f64::EPSILON;

/// A rejected argument gives NaN, which scores as a miss.
fn or_nan<E>(result: Result<f64, E>) -> f64 {
    result.unwrap_or(f64::NAN)
}

fn mse(estimator: Estimator, dim: f64, noise_std: f64) -> f64 {
    or_nan(NormModel::new(dim as usize, noise_std).map(|model| model.mse(estimator)))
}

fn chi(dof: f64, lambda: f64, quantity: impl Fn(NoncentralChi) -> f64) -> f64 {
    or_nan(NoncentralChi::new(dof, lambda).map(quantity))
}

fn truncated(&[mean, std_dev, low, high]: &[f64; 4], quantity: fn(&TruncatedNormal) -> f64) -> f64 {
    or_nan(TruncatedNormal::new(mean, std_dev, low, high).map(|law| quantity(&law)))
}

const fn entry(name: &'static str, arity: usize, tolerance: f64, call: Call) -> Function {
    Function {
        name,
        family: "estimators",
        arity,
        call,
        bound: tolerance / EPS,
    }
}

pub const ESTIMATORS: &[Function] = &[
    entry(
        "norm_estimate",
        3,
        8.0 * EPS,
        |&[dim, noise_std, y_norm, _]| {
            let model = NormModel::new(dim as usize, noise_std);
            or_nan(model.and_then(|model| model.estimate_from_norm(Estimator::Mmse, y_norm)))
        },
    ),
    entry("mse_optimal", 2, 64.0 * EPS, |x| {
        mse(Estimator::Mmse, x[0], x[1])
    }),
    entry("mse_mle", 2, 64.0 * EPS, |x| {
        mse(Estimator::Mle, x[0], x[1])
    }),
    entry("mse_plug_in_1", 2, 64.0 * EPS, |x| {
        mse(Estimator::NormOfMean, x[0], x[1])
    }),
    entry("mse_plug_in_2", 2, 64.0 * EPS, |x| {
        mse(Estimator::RootMeanSquare, x[0], x[1])
    }),
    entry("chi_mean", 2, 8.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.mean())
    }),
    entry("chi_variance", 2, 64.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.variance())
    }),
    entry("chi_ln_pdf", 3, 256.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.ln_pdf(x[2]))
    }),
    entry("chi_cdf", 3, 256.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.cdf(x[2]))
    }),
    entry("chi_sf", 3, 256.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.sf(x[2]))
    }),
    entry("chi_quantile", 3, 64.0 * EPS, |x| {
        chi(x[0], x[1], |law| law.quantile(x[2]))
    }),
    entry("truncated_mean", 4, 1e-12, |x| {
        truncated(x, TruncatedNormal::mean)
    }),
    entry("truncated_variance", 4, 1e-12, |x| {
        truncated(x, TruncatedNormal::variance)
    }),
];
