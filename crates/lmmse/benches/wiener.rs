//! Times the denoisers and the fits. Each denoiser's time should grow as its size does.
#![allow(missing_docs, reason = "criterion_group! makes a public function")]

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use lmmse::nalgebra::DMatrix;
use lmmse::{Complex, FirWiener, NoiseSpectrum, Scalar, SpectralWiener};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

/// Ripples with steps in them, in noise.
fn noisy<T: Scalar>(rows: usize, columns: usize) -> DMatrix<T> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    DMatrix::from_fn(rows, columns, |y, x| {
        let clean = (0.05 * y as f64 + 0.02 * x as f64).sin() + ((x / 70 + y / 300) % 2) as f64;
        T::from_real(clean) + T::standard_normal(&mut rng).scale(0.1)
    })
}

fn time<Out>(c: &mut Criterion, name: &str, call: impl Fn() -> lmmse::Result<Out>) {
    c.bench_function(name, |b| b.iter(|| call().unwrap()));
}

fn denoisers(c: &mut Criterion) {
    for len in [1000, 1_000_000, 10_000_000] {
        let series = noisy::<f64>(len, 1);
        time(c, &format!("denoise/{len}"), || {
            lmmse::denoise(series.as_slice())
        });
    }
    for side in [128, 1000, 3162] {
        let image = noisy::<f64>(side, side);
        time(c, &format!("denoise_image/{side}"), || {
            lmmse::denoise_image(&image, None)
        });
    }
    let (series, channels) = (
        noisy::<Complex<f64>>(100_000, 1),
        noisy::<f64>(100_000, 8).transpose(),
    );
    let spectrum = NoiseSpectrum::new(&[0.02, 0.01, 0.005, 0.01]).unwrap();
    time(c, "denoise_complex/100000", || {
        lmmse::denoise(series.as_slice())
    });
    time(c, "denoise_coloured/100000", || {
        lmmse::denoise_coloured(series.as_slice(), &spectrum)
    });
    time(c, "denoise_channels/8x100000", || {
        lmmse::denoise_channels(&channels, None)
    });
    let (image, blur) = (noisy::<f64>(512, 512), DMatrix::repeat(5, 5, 0.04));
    time(c, "deblur_image/512", || {
        lmmse::deblur_image(&image, &blur, None)
    });
}

fn fits(c: &mut Criterion) {
    // The first takes the normal equations, and the second QR.
    let rough = noisy::<f64>(100_000, 1).data.into();
    let smooth = (0..100_000)
        .map(|n| (1e-6 * f64::from(n).powi(2)).sin())
        .collect();
    for (name, series) in [("rough", rough), ("smooth", smooth)] {
        let series: Vec<f64> = series;
        time(c, &format!("identify/{name}"), || {
            FirWiener::identify(&series, &series, 32)
        });
        time(c, &format!("select_order/{name}"), || {
            lmmse::select_order(&series, 32)
        });
    }
    time(c, "deconvolving/ringing", || {
        SpectralWiener::deconvolving(&[1.0, 0.99], &[1.0; 128], &[1e-12; 128])
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).nresamples(1001)
        .warm_up_time(Duration::from_millis(30)).measurement_time(Duration::from_millis(150));
    targets = denoisers, fits
}
criterion_main!(benches);
