//! Times 10,001 trials of each scenario and of each way to run one.
#![allow(missing_docs, reason = "criterion_group! makes a public function")]

use criterion::{Criterion, criterion_group, criterion_main};
use sim::lmmse::{Covariance, Gaussian, MixturePrior, nalgebra::DMatrix};
use sim::scenario::*;
use sim::{Runner, Trial, rand::Rng};
use std::time::Duration;

fn time(c: &mut Criterion, name: &str, scenario: sim::Result<impl Scenario>) {
    let scenario = scenario.unwrap();
    c.bench_function(name, |b| {
        b.iter(|| Runner::new(1, 10_001).simulate(&scenario).unwrap())
    });
}

fn scenarios(c: &mut Criterion) {
    for dim in [2, 7, 33, 200, 5000] {
        time(c, &format!("vector_norm/{dim}"), VectorNorm::new(dim, 1.0));
        time(c, &format!("norms_only/{dim}"), NormsOnly::new(dim, 1.0));
    }
    for dim in [2, 7, 33] {
        let (h, unit) = (
            DMatrix::from_fn(dim, dim, |i, j| ((i * j) as f64).cos()),
            Covariance::isotropic(dim, 1.0).unwrap(),
        );
        time(
            c,
            &format!("linear/{dim}"),
            LinearGaussian::new(&Gaussian::zero_mean(unit.clone()), &h, &unit),
        );
        time(
            c,
            &format!("users/{dim}"),
            UserSelection::new(dim, &[0.5, 1.0, 2.0]),
        );
        time(
            c,
            &format!("sensors/{dim}"),
            SensorNetwork::new(dim, &[0.5, 1.0, 2.0], 3),
        );
    }
    time(c, "uniform", ScalarPrior::uniform(-1.0, 1.0, 0.5));
    time(
        c,
        "mixture",
        ScalarPrior::mixture(
            &MixturePrior::discrete(&[-1.0, 1.0], &[1.0, 1.0]).unwrap(),
            0.5,
        ),
    );
}

fn closures(c: &mut Criterion) {
    let (runner, vector_norm) = (Runner::new(1, 10_001), VectorNorm::new(7, 1.0).unwrap());
    c.bench_function("mean", |b| b.iter(|| runner.mean(|rng| rng.random())));
    c.bench_function("compare", |b| {
        b.iter(|| {
            runner.compare(&["half"], |rng| {
                Ok(Trial::new([rng.random::<f64>()]).estimate([0.5]))
            })
        })
    });
    c.bench_function("challenge/7", |b| {
        b.iter(|| runner.challenge(&vector_norm, "first", |draw| [draw.y[0]]))
    });
}

/// Each should take time in proportion to its size.
fn growth(c: &mut Criterion) {
    let runner = Runner::new(1, 2000);
    for dim in [816, 2048, 20_480] {
        let draw =
            |rng: &mut sim::TrialRng| -> Vec<f64> { (0..dim).map(|_| rng.random()).collect() };
        c.bench_function(&format!("wide_mean/{dim}"), |b| {
            b.iter(|| runner.mean(|rng| draw(rng).iter().map(|x| (x - 0.5).powi(2)).sum()))
        });
        let trial = |rng: &mut _| Ok(Trial::new(draw(rng)).estimate(std::iter::repeat_n(0.5, dim)));
        c.bench_function(&format!("wide_compare/{dim}"), |b| {
            b.iter(|| runner.compare(&["half"], trial).unwrap())
        });
    }
    let trial = |rng: &mut sim::TrialRng| Ok(Trial::new([rng.random::<f64>()]).estimate([0.5]));
    let run = |seed| Runner::new(seed, 2).compare(&["half"], trial).unwrap();
    let runs: Vec<_> = (0..20_000).map(run).collect();
    for count in [2000, 20_000] {
        c.bench_function(&format!("merge/{count}"), |b| {
            b.iter(|| {
                let mut total = runs[0].clone();
                runs[1..count]
                    .iter()
                    .for_each(|run| total.merge(run).unwrap());
                total
            })
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(1001)
        .warm_up_time(Duration::from_millis(30)).measurement_time(Duration::from_millis(150));
    targets = scenarios, closures, growth
}
criterion_main!(benches);
