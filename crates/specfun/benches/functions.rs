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

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(200));
    targets = on_cases, without_cases
}
criterion_main!(benches);
