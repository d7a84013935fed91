//! Times each entry point on small and large inputs.
#![allow(missing_docs, reason = "criterion_group! makes a public function")]

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::{Array2, Axis, Slice};
use norm_est::{
    AdaptiveModel, Complex, Estimator::Mmse, NoncentralChi, NormModel, NormSummary, SensorFusion,
};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use std::hint::black_box;
use std::time::Duration;

const DIMS: [usize; 5] = [2, 7, 33, 200, 5000];

fn rows(count: usize, dim: usize) -> Array2<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    Array2::from_shape_simple_fn((count, dim), || {
        1.4 * rng.sample::<f64, _>(rand_distr::StandardNormal)
    })
}

fn time<T>(c: &mut Criterion, name: &str, dim: usize, mut call: impl FnMut() -> T) {
    c.bench_function(&format!("{name}/{dim}"), |b| b.iter(&mut call));
}

fn adaptive(c: &mut Criterion) {
    for dim in DIMS {
        let ys = rows(1001, dim) + 0.5;
        time(c, "adaptive_fit_1001", dim, || {
            AdaptiveModel::fit(ys.view(), 1.0)
        });
        let model = AdaptiveModel::fit(ys.view(), 1.0).unwrap();
        time(c, "adaptive_estimate", dim, || model.estimate(ys.row(0)));
        time(c, "adaptive_intervals_1001", dim, || {
            model.posterior_rows(ys.view())?.credible_intervals(0.95)
        });
    }
}

fn single(c: &mut Criterion) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for dim in DIMS {
        let (y, model) = (
            rows(1, dim).row(0).to_vec(),
            NormModel::new(dim, 1.0).unwrap(),
        );
        let (norm, law) = (
            (2.0 * dim as f64).sqrt(),
            NoncentralChi::new(dim as f64, 3.0).unwrap(),
        );
        time(c, "fresh_model", dim, || {
            NormModel::new(dim, black_box(1.0))?.estimate(Mmse, &y)
        });
        time(c, "estimate", dim, || model.estimate(Mmse, black_box(&y)));
        time(c, "interval", dim, || {
            model.posterior(black_box(&y))?.credible_interval(0.95)
        });
        time(c, "summary", dim, || NormSummary::new(black_box(&y)));
        time(c, "series", dim, || {
            model.estimate_by_series(black_box(norm), 10_000)
        });
        time(c, "monte_carlo", dim, || {
            model.estimate_by_monte_carlo(norm, 1000, &mut rng)
        });
        time(c, "mse", dim, || model.mse(black_box(Mmse)));
        time(c, "calibrate", dim, || {
            model.noise_std_for_mmse(black_box(0.2))
        });
        time(c, "chi_mean", dim, || black_box(law).mean());
        time(c, "chi_ln_pdf", dim, || law.ln_pdf(black_box(norm)));
        time(c, "chi_sf", dim, || law.sf(black_box(norm)));
        time(c, "chi_quantile", dim, || law.quantile(black_box(0.975)));
        time(c, "chi_sample", dim, || rng.sample(law));
    }
}

/// Each batch holds about a million numbers, in an odd number of rows.
fn batches(c: &mut Criterion) {
    for dim in DIMS {
        let ys = rows((1_000_000 / dim) | 1, dim);
        let (model, fitted) = (
            NormModel::new(dim, 1.0).unwrap(),
            NormModel::fit(ys.view(), 1.0).unwrap(),
        );
        let (single, fortran) = (
            ys.mapv(|y| y as f32),
            ys.t().as_standard_layout().into_owned(),
        );
        let (wide, complex) = (
            rows(ys.nrows(), 2 * dim),
            ys.mapv(|y| Complex::new(y as f32, 1.0)),
        );
        let (complex_model, few) = (
            NormModel::complex(dim, 1.0).unwrap(),
            ys.view().split_at(Axis(0), 101).0,
        );
        time(c, "rows", dim, || model.estimate_rows(Mmse, ys.view()));
        time(c, "rows_with_mean", dim, || {
            fitted.estimate_rows(Mmse, ys.view())
        });
        time(c, "rows_f32", dim, || {
            model.estimate_rows(Mmse, single.view())
        });
        time(c, "rows_fortran", dim, || {
            model.estimate_rows(Mmse, fortran.t())
        });
        time(c, "rows_strided", dim, || {
            model.estimate_rows(Mmse, wide.slice_axis(Axis(1), Slice::new(0, None, 2)))
        });
        time(c, "rows_complex", dim, || {
            complex_model.estimate_rows(Mmse, complex.view())
        });
        #[cfg(feature = "rayon")]
        time(c, "rows_parallel", dim, || {
            model.par_estimate_rows(Mmse, ys.view())
        });
        time(c, "std_devs", dim, || {
            model.posterior_rows(ys.view()).map(|p| p.std_devs())
        });
        time(c, "fit", dim, || NormModel::fit(ys.view(), 1.0));
        time(c, "fresh_101_rows", dim, || {
            NormModel::new(dim, 1.0)?.estimate_rows(Mmse, few)
        });
        time(c, "check_101_rows", dim, || fitted.check_fit(few));
        let sensors = SensorFusion::new(&[1.0; 101]).unwrap();
        time(c, "fuse_101_rows", dim, || sensors.combine(few));
    }
}

#[cfg(feature = "correlated")]
fn correlated(c: &mut Criterion) {
    use norm_est::{CorrelatedModel, lmmse::Covariance};
    for dim in [2, 7, 33, 200] {
        let scales = ndarray::Array1::linspace(1.0, 5.0, dim);
        let (ys, noise) = (
            rows(1001, dim) * scales,
            Covariance::isotropic(dim, 1.0).unwrap(),
        );
        let (model, y) = (
            CorrelatedModel::fit(ys.view(), &noise).unwrap(),
            ys.row(0).to_vec(),
        );
        time(c, "correlated_build", dim, || {
            CorrelatedModel::new(model.prior(), &noise)
        });
        time(c, "correlated_fit_1001", dim, || {
            CorrelatedModel::fit(ys.view(), &noise)
        });
        time(c, "correlated_estimate", dim, || {
            model.estimate(black_box(&y))
        });
        time(c, "correlated_rows_1001", dim, || {
            model.estimate_rows(ys.view())
        });
        time(c, "correlated_interval", dim, || {
            model.posterior(&y)?.credible_interval(0.95)
        });
    }
}

#[cfg(not(feature = "correlated"))]
fn correlated(_: &mut Criterion) {}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(1001)
        .warm_up_time(Duration::from_millis(30)).measurement_time(Duration::from_millis(150));
    targets = single, batches, adaptive, correlated
}
criterion_main!(benches);
