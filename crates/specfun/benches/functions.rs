//! Times every function on each region of its test cases: `cargo bench -p specfun [FILTER]`.

#[path = "../tests/support/mod.rs"]
mod support;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

fn on_cases(criterion: &mut Criterion) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    for function in support::FUNCTIONS {
        let mut group = criterion.benchmark_group(function.name);
        for folder in ["regions", "edges"] {
            for region in function.regions(&cases.join(folder)).unwrap() {
                let values = || {
                    region
                        .cases
                        .iter()
                        .map(|case| (function.call)(black_box(&case.args)))
                };
                group.throughput(Throughput::Elements(region.cases.len() as u64));
                group.bench_function(format!("{folder}/{}", region.name), |bencher| {
                    bencher.iter(|| values().sum::<f64>());
                });
            }
        }
    }
}

fn without_cases(criterion: &mut Criterion) {
    criterion.bench_function("gamma_sign", |bencher| {
        bencher.iter(|| specfun::gamma_sign(black_box(-7.3)));
    });
    for (b, t) in [(1.0, 2.0), (3.5, 33.0), (100.0, 200.0), (2500.0, 1e9)] {
        criterion.bench_function(&format!("chi_mean_deficit/{b}/{t}"), |bencher| {
            bencher.iter(|| specfun::chi_mean_deficit(black_box(b), black_box(t)));
        });
    }
}

#[cfg(not(feature = "slices"))]
fn slices(_: &mut Criterion) {}

#[cfg(feature = "slices")]
fn slices(criterion: &mut Criterion) {
    use specfun::*;
    type Fill = fn(&[f64], &mut [f64]) -> Result<(), Error>;
    let forms: [(&str, Fill); 6] = [
        ("erfc_into", erfc_into),
        ("gaussian_q_into", gaussian_q_into),
        ("ln_gamma_into", ln_gamma_into),
        ("bessel_j_into", |x, out| bessel_j_into(0.0, x, out)),
        ("bessel_i_scaled_into", |x, out| {
            bessel_i_scaled_into(0.0, x, out)
        }),
        ("bessel_i_ratio_into", |x, out| {
            bessel_i_ratio_into(0.0, x, out)
        }),
    ];
    for (name, fill) in forms {
        for count in [16, 4096] {
            let x: Vec<f64> = (0..count)
                .map(|k| 10.1 + 10.0 * f64::from(k).sin())
                .collect();
            let mut out = x.clone();
            criterion.bench_function(&format!("{name}/{count}"), |bencher| {
                bencher.iter(|| fill(black_box(&x), &mut out));
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200));
    targets = on_cases, without_cases, slices
}
criterion_main!(benches);
