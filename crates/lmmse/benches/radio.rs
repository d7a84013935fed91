//! Times the parts of an OFDM receiver, on 273 resource blocks.
#![allow(missing_docs, reason = "criterion_group! makes a public function")]

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use lmmse::nalgebra::DMatrix;
use lmmse::{
    ChannelEstimator, Complex, Covariance, DelayProfile, DopplerSpectrum, Equalised, Equaliser,
    Impairments, Modulation, Pilot, Sample, Scalar, Sounding,
};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

type C64 = Complex<f64>;

const SUBCARRIERS: usize = 3276;
const NOISE: f64 = 0.01;

fn normal(rows: usize, columns: usize) -> DMatrix<C64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64((rows + columns) as u64);
    DMatrix::from_fn(rows, columns, |_, _| C64::standard_normal(&mut rng))
}

fn time<Out>(c: &mut Criterion, name: &str, mut call: impl FnMut() -> lmmse::Result<Out>) {
    c.bench_function(name, |b| b.iter(|| call().unwrap()));
}

fn channels(c: &mut Criterion) {
    let frequencies: Vec<f64> = (0..SUBCARRIERS).map(|k| 30e3 * k as f64).collect();
    let times: Vec<f64> = (0..14).map(|l| 35.7e-6 * f64::from(l)).collect();
    let pilot = |k: usize| Pilot {
        frequency: frequencies[k],
        symbol: C64::ONE,
    };
    let comb: Vec<Pilot> = (0..SUBCARRIERS).step_by(2).map(pilot).collect();
    let pairs: Vec<Pilot> = (0..SUBCARRIERS).filter(|k| k % 6 < 2).map(pilot).collect();
    let (profile, doppler) = (
        DelayProfile::uniform(0.0, 3e-6).unwrap(),
        DopplerSpectrum::jakes(400.0).unwrap(),
    );
    for (name, pilots) in [("comb", &comb), ("pairs", &pairs)] {
        time(c, &format!("design/{name}"), || {
            ChannelEstimator::new(&profile, pilots, NOISE, &frequencies)
        });
    }
    for (name, stagger) in [("comb", 0), ("staggered", 2)] {
        let symbol = |l: usize, first| {
            (first..SUBCARRIERS)
                .step_by(4)
                .map(pilot)
                .map(move |pilot| pilot.at(35.7e-6 * l as f64))
        };
        let pilots: Vec<_> = symbol(2, 0).chain(symbol(11, stagger)).collect();
        let design = || {
            ChannelEstimator::over_time(&profile, &doppler, &pilots, NOISE, &frequencies, &times)
        };
        time(c, &format!("design_slot/{name}"), design);
        let (estimator, received) = (design().unwrap(), normal(pilots.len(), 4));
        time(c, &format!("estimate_slot/{name}"), || {
            estimator.estimate_columns(&received)
        });
    }
    let paths = DMatrix::from_fn(comb.len(), 23, |k, l| {
        C64::cis(-0.03 * (k * l) as f64) / (1 + l) as f64
    });
    let received = paths * normal(23, 20) + normal(comb.len(), 20).scale(NOISE.sqrt());
    time(c, "sounding", || {
        Sounding::new(&comb, &received, -0.2e-6, 2.8e-6)
    });
}

fn equalisers<T: Sample<Wide = C64>>(c: &mut Criterion, kind: &str, narrow: fn(&C64) -> T) {
    for (antennas, streams) in [(2, 2), (4, 4), (8, 8), (64, 16)] {
        let [h, y] = [streams, 1]
            .map(|n| Vec::from_iter(normal(n * antennas, SUBCARRIERS).iter().map(narrow)));
        let (u, white) = (normal(antennas, 1), DMatrix::identity(antennas, antennas));
        let jammed = ((&u * u.adjoint()).scale(1e8) + &white).scale(NOISE);
        let (each, errors) = (
            jammed.as_slice().repeat(SUBCARRIERS),
            vec![1e-3; SUBCARRIERS],
        );
        let (quiet, none) = (
            Covariance::isotropic(antennas, NOISE).unwrap(),
            Impairments::new(),
        );
        let mut out = Equalised::zeros(streams * SUBCARRIERS).unwrap();
        for (name, noise, impairments) in [
            ("white", &quiet, none),
            (
                "channel_errors",
                &quiet,
                none.channel_error_variances(&errors),
            ),
            ("interferer", &Covariance::dense(&jammed).unwrap(), none),
            ("own_covariances", &quiet, none.noise_covariances(&each, 1)),
        ] {
            let equaliser = Equaliser::new(streams, noise).unwrap().unbiased();
            time(
                c,
                &format!("equalise/{kind}/{antennas}x{streams}/{name}"),
                || equaliser.equalise_with_into(&h, &y, impairments, &mut out),
            );
        }
    }
}

fn symbols_and_bits(c: &mut Criterion) {
    equalisers(c, "f64", |&z| z);
    equalisers(c, "f32", |z| Complex::new(z.re as f32, z.im as f32));
    // As many symbols as the 4 x 4 equaliser gives.
    let (qam, symbols) = (Modulation::Qam256, normal(4, SUBCARRIERS));
    let (sinr, mut out) = (vec![300.0; symbols.len()], vec![0.0; 8 * symbols.len()]);
    time(c, "max_log_llrs", || {
        qam.max_log_llrs_into(symbols.as_slice(), &sinr, &mut out)
    });
    time(c, "llrs", || {
        qam.llrs_into(symbols.as_slice(), &sinr, &mut out)
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(1001)
        .warm_up_time(Duration::from_millis(30)).measurement_time(Duration::from_millis(150));
    targets = channels, symbols_and_bits
}
criterion_main!(benches);
