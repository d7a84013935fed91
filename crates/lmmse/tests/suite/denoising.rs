use std::f64::consts::{PI, TAU};

use lmmse::nalgebra::DMatrix;
use lmmse::{
    Complex, Covariance, DenoiseOptions, Denoised, NoiseSpectrum, Scalar, denoise,
    denoise_channels, denoise_coloured, denoise_with,
};

use crate::support::*;

real_and_complex!(
    denoising_finds_the_noise_and_nears_the_best_error,
    steps_spikes_and_chirps_gain_and_have_their_predicted_error,
    the_edges_are_denoised_and_aligned,
    a_spike_is_kept_wherever_it_is,
    clean_and_flat_series_come_back_unchanged,
    a_rough_process_is_not_taken_for_noise,
    the_result_follows_a_change_of_units,
    a_long_series_has_no_seams,
    coloured_noise_is_removed_as_its_spectrum_allows,
    hum_is_removed_given_a_stretch_of_it,
    channels_gain_from_their_correlation,
    unrelated_channels_lose_nothing,
);

fn told<T: Scalar>(noisy: &[T], noise_std: f64) -> Denoised<T> {
    let options = DenoiseOptions {
        noise_variance: Some(noise_std * noise_std),
        taps: None,
    };
    denoise_with(noisy, options).unwrap()
}

fn real<T: Scalar>(len: usize, value: impl Fn(f64) -> f64) -> Vec<T> {
    (0..len).map(|n| T::from_real(value(n as f64))).collect()
}

fn steps<T: Scalar>(draws: &mut Draws, count: usize, len: usize) -> Vec<T> {
    let levels = draws.series::<T>(count).into_iter();
    levels.flat_map(|level| vec![level; len]).collect()
}

/// The error of the ideal Wiener filter, from the spectra of the signal and the noise.
fn least_error(signal: impl Fn(f64) -> f64, noise: impl Fn(f64) -> f64) -> f64 {
    let angles = (0..1024).map(|k| TAU * f64::from(k) / 1024.0);
    angles
        .map(|w| 1.0 / (1.0 / signal(w) + 1.0 / noise(w)))
        .sum::<f64>()
        / 1024.0
}

fn first_order(pole: Complex<f64>, angle: f64) -> f64 {
    (1.0 - pole * Complex::cis(-angle)).norm_sqr().recip()
}

fn denoising_finds_the_noise_and_nears_the_best_error<T: Scalar>() {
    let mut draws = Draws::new(60);
    let (pole, count) = (0.95, 30_000);
    let signal = draws.autoregressive(&[2.0 * pole, -pole * pole].map(T::from_real), count);
    let signal: Vec<T> = signal.iter().map(|&s| s + T::from_real(1e6)).collect();
    let result = denoise(&draws.add_noise(&signal, 15.0)).unwrap();
    let best = least_error(|w| first_order(pole.into(), w).powi(2), |_| 225.0);
    assert_near(result.noise_variance, 225.0, 0.05);
    assert_near(mean_square_gap(&result.signal, &signal), best, 0.1);
    assert_near(result.mse, best, 0.25);
}

fn steps_spikes_and_chirps_gain_and_have_their_predicted_error<T: Scalar>() {
    let (mut draws, len) = (Draws::new(66), 8000);
    let spikes = real(len, |n| f64::from(n % 97.0 == 5.0) * 2.0);
    let chirp = |n: usize| Complex::cis(PI * (n * n) as f64 / (2 * len) as f64);
    let chirp = (0..len).map(|n| scalar(chirp(n).re, chirp(n).im)).collect();
    // A time-invariant filter gains under 2 dB on each.
    for (signal, least_gain) in [
        (steps::<T>(&mut draws, 40, 200), 12.0),
        (spikes, 8.0),
        (chirp, 6.0),
    ] {
        let noisy = draws.add_noise(&signal, 0.1);
        for result in [denoise(&noisy).unwrap(), told(&noisy, 0.1)] {
            let error = mean_square_gap(&result.signal, &signal);
            assert!(error < 0.01 / least_gain, "{error}");
            assert!(
                (0.5..2.0).contains(&(result.mse / error)),
                "{} {error}",
                result.mse
            );
        }
    }
}

fn the_edges_are_denoised_and_aligned<T: Scalar>() {
    let (mut draws, signal) = (Draws::new(61), tone::<T>(0.4, 0.3, 600));
    for taps in [None, Some(31), Some(32)] {
        let mut edge_error = 0.0;
        for _ in 0..10 {
            let options = DenoiseOptions {
                taps,
                noise_variance: Some(0.01),
            };
            let clean = denoise_with(&draws.add_noise(&signal, 0.1), options)
                .unwrap()
                .signal;
            assert!(mean_square_gap(&clean, &signal) < 0.002);
            edge_error += mean_square_gap(&clean[..15], &signal[..15]) / 20.0;
            edge_error += mean_square_gap(&clean[585..], &signal[585..]) / 20.0;
        }
        assert!(edge_error < 0.002);
    }
}

fn a_spike_is_kept_wherever_it_is<T: Scalar>() {
    for at in [0, 1, 20, 511, 1023] {
        let spike = real::<T>(1024, |n| f64::from(n == at as f64));
        let result = told(&spike, 0.01);
        assert_series(&result.signal, &spike, 0.02);
        assert!(result.mse > 0.0);
    }
}

fn clean_and_flat_series_come_back_unchanged<T: Scalar>() {
    for len in (1..30).chain([2000]) {
        for level in [0.0, 0.1, 1e300, 1e-310] {
            let flat = vec![T::from_real(level); len];
            assert_eq!(denoise(&flat).unwrap().signal, flat);
        }
        let rough = Draws::new(62).series::<T>(len);
        let noiseless = DenoiseOptions {
            noise_variance: Some(0.0),
            taps: None,
        };
        assert_series(
            &denoise_with(&rough, noiseless).unwrap().signal,
            &rough,
            1e-13,
        );
    }
    let ramp: Vec<T> = (0..8).map(|n| T::from_real(n.into())).collect();
    assert_series(&denoise(&ramp).unwrap().signal, &ramp, 1e-12);
    for (len, at) in [(9, 4), (40, 0), (200, 81), (1024, 1023)] {
        let step = real::<T>(len, |n| f64::from(n >= at as f64));
        let impulse = real::<T>(len, |n| f64::from(n == at as f64));
        for clean in [step, impulse, real(len, |n| 1e3 + 0.1 * n)] {
            assert_eq!(denoise(&clean).unwrap().signal, clean);
        }
    }
    let pure = tone::<T>(0.3, 1.0, 500);
    assert_series(&denoise(&pure).unwrap().signal, &pure, 1e-11);
}

fn a_rough_process_is_not_taken_for_noise<T: Scalar>() {
    let mut draws = Draws::new(67);
    for weights in [&[1.0][..], &[0.95], &[0.6], &[-0.8], &[1.6, -0.8]] {
        let weights: Vec<T> = weights.iter().copied().map(T::from_real).collect();
        let signal = draws.autoregressive(&weights, 16_000);
        let result = denoise(&draws.add_noise(&signal, 0.1)).unwrap();
        let error = mean_square_gap(&result.signal, &signal);
        assert!(error < 0.0126 && result.mse > 0.0, "{weights:?}: {error}");
    }
}

fn the_result_follows_a_change_of_units<T: Scalar>() {
    let mut draws = Draws::new(68);
    let signal = steps::<T>(&mut draws, 5, 100);
    let noisy = draws.add_noise(&signal, 0.2);
    let plain = denoise(&noisy).unwrap().signal;
    for (unit, offset) in [(1e-165, 0.0), (1e120, 0.0), (-3.0, 1e4)] {
        let moved: Vec<T> = noisy
            .iter()
            .map(|x| x.scale(unit) + T::from_real(offset))
            .collect();
        let found = denoise(&moved).unwrap().signal;
        let back: Vec<T> = found
            .iter()
            .map(|&x| (x - T::from_real(offset)).unscale(unit))
            .collect();
        // The probe keeps its sign when the data changes its own, which moves the mix a little.
        assert_series(&back, &plain, if unit > 0.0 { 1e-9 } else { 0.1 });
    }
    // Noise 220 dB below the signal.
    let faint = told(&draws.add_noise(&signal, 1e-11), 1e-11);
    assert!(mean_square_gap(&faint.signal, &signal) < 0.3e-22);
}

fn a_long_series_has_no_seams<T: Scalar>() {
    let (mut draws, signal) = (Draws::new(69), tone::<T>(0.3, 0.0, 70_001));
    let result = told(&draws.add_noise(&signal, 0.3), 0.3);
    let pieces = result.signal.chunks(500).zip(signal.chunks(500)).take(140);
    let worst = pieces
        .map(|(a, b)| mean_square_gap(a, b))
        .fold(0.0, f64::max);
    let ratio = result.mse / mean_square_gap(&result.signal, &signal);
    assert!(
        worst < 0.09 / 10.0 && (0.5..3.5).contains(&ratio),
        "{worst} {ratio}"
    );
}

fn coloured_noise_is_removed_as_its_spectrum_allows<T: Scalar>() {
    let (mut draws, pole) = (Draws::new(70), scalar::<T>(-0.7, 0.5));
    let noise_at = |w| first_order(Complex::new(pole.real(), pole.imaginary()), w);
    let powers: Vec<f64> = (0..256)
        .map(|k| noise_at(TAU * f64::from(k) / 256.0))
        .collect();
    let alone = draws.autoregressive(&[pole], 20_000);
    let rough = draws.autoregressive(&[T::from_real(0.8)], 16_000);
    let best = least_error(|w| first_order(0.8.into(), w), noise_at);
    let noise = draws.autoregressive(&[pole], 16_000);
    let blocks: Vec<T> = steps::<T>(&mut draws, 80, 200)
        .iter()
        .map(|x| x.scale(10.0))
        .collect();
    for spectrum in [
        NoiseSpectrum::new(&powers),
        NoiseSpectrum::from_samples(&alone),
    ] {
        let spectrum = spectrum.unwrap();
        assert_near(
            spectrum.variance(),
            1.0 / (1.0 - pole.modulus_squared()),
            0.1,
        );
        for (signal, most) in [(&rough, 1.1 * best), (&blocks, 0.1 * spectrum.variance())] {
            let noisy: Vec<T> = signal.iter().zip(&noise).map(|(&s, &w)| s + w).collect();
            let result = denoise_coloured(&noisy, &spectrum).unwrap();
            let error = mean_square_gap(&result.signal, signal);
            assert!(
                error < most && (0.5..3.0).contains(&(result.mse / error)),
                "{error} {most} {}",
                result.mse
            );
        }
    }
    let lopsided = NoiseSpectrum::new(&[1.0, 2.0, 3.0]).unwrap();
    assert_eq!(
        denoise_coloured(&rough[..50], &lopsided).is_ok(),
        T::PARTS == 2
    );
    assert_refused(NoiseSpectrum::new(&[1.0, -1.0]), "powers is -1");
    assert_refused(NoiseSpectrum::from_samples(&rough[..10]), "at least 64");
}

fn hum_is_removed_given_a_stretch_of_it<T: Scalar>() {
    let mut draws = Draws::new(75);
    let signal = steps::<T>(&mut draws, 8, 500);
    let alone = draws.add_noise(&tone::<T>(0.9, 1.0, 8000), 0.05);
    let hum = draws.add_noise(&tone::<T>(0.9, 0.0, 4000), 0.05);
    let noisy: Vec<T> = signal.iter().zip(hum).map(|(&s, w)| s + w).collect();
    let spectrum = NoiseSpectrum::from_samples(&alone).unwrap();
    let found = denoise_coloured(&noisy, &spectrum).unwrap().signal;
    assert!(mean_square_gap(&found, &signal) < spectrum.variance() / 20.0);

    // A long series resolves the line more finely than the stretch did.
    for frequency in [0.51, 0.93] {
        let alone = draws.add_noise(&tone::<T>(frequency, 1.0, 8000), 0.05);
        let hum = draws.add_noise(&tone::<T>(frequency, 0.0, 20_000), 0.05);
        let left = denoise_coloured(&hum, &NoiseSpectrum::from_samples(&alone).unwrap()).unwrap();
        let power = mean_square_gap(&left.signal, &vec![T::zero(); hum.len()]);
        assert!(power < 1e-3, "{power}");
    }
}

fn channels_gain_from_their_correlation<T: Scalar>() {
    let (mut draws, len) = (Draws::new(71), 3000);
    // One white source, which no channel alone could tell from its noise, in very different units.
    let units = [1.0, 1e-6, 1e5, 2.0, 1.0, 30.0];
    let gains = DMatrix::from_fn(6, 1, |k, _| {
        scalar::<T>(3.0, k as f64 - 2.0).scale(units[k])
    });
    let clean = &gains * draws.matrix::<T>(1, len);
    let independent = DMatrix::from_fn(6, 6, |i, j| T::from_real(f64::from(i == j) * units[i]));
    let mixed = &independent * (DMatrix::identity(6, 6) + draws.matrix::<T>(6, 6).scale(0.2));
    for (factor, is_told) in [(&independent, false), (&independent, true), (&mixed, true)] {
        let covariance = factor * factor.adjoint();
        let noisy = &clean + factor * draws.matrix::<T>(6, len);
        let noise = Covariance::dense(covariance).unwrap();
        let result = denoise_channels(&noisy, is_told.then_some(&noise)).unwrap();
        // The posterior variance of the source.
        let whitened = inverse(factor) * &gains;
        let best = 1.0 / (1.0 + whitened.norm_squared());
        for k in 0..6 {
            let error = (result.signals.row(k) - clean.row(k)).norm_squared() / len as f64;
            let floor = 0.03 * noise.variances()[k];
            assert!(
                error < 1.25 * best * gains[k].modulus_squared() + floor,
                "{is_told} {k}: {error}"
            );
            assert!(
                (0.5..2.0).contains(&(result.mses[k] / error)),
                "{} {error}",
                result.mses[k]
            );
        }
    }
    let wrong = Covariance::isotropic(5, 1.0).unwrap();
    assert_refused(denoise_channels(&clean, Some(&wrong)), "noise has length 5");
}

fn unrelated_channels_lose_nothing<T: Scalar>() {
    let mut draws = Draws::new(72);
    let signals =
        [(9, 400), (12, 300), (10, 360)].map(|(count, len)| steps::<T>(&mut draws, count, len));
    // The last channel has no noise.
    let noisy = [0, 1, 2].map(|k| draws.add_noise(&signals[k], [0.1, 0.1, 0.0][k]));
    let result = denoise_channels(&DMatrix::from_fn(3, 3600, |k, n| noisy[k][n]), None).unwrap();
    let row = |k: usize| -> Vec<T> { result.signals.row(k).iter().copied().collect() };
    for (k, signal) in signals.iter().enumerate().take(2) {
        assert!(mean_square_gap(&row(k), signal) < 0.01 / 8.0);
    }
    assert_eq!(row(2), signals[2]);
}
