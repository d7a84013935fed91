use std::f64::consts::TAU;

use lmmse::{Complex, DenoiseOptions, FirWiener, Scalar, SpectralWiener, denoise, denoise_with};

use crate::support::*;

real_and_complex!(
    bursts_are_followed_and_a_steady_signal_is_left_to_the_plain_filter,
    denoising_finds_the_noise_and_nears_the_best_error,
    the_edges_are_denoised_and_aligned,
    clean_and_flat_series_come_back_unchanged,
    an_indefinite_signal_correlation_gives_a_passive_filter,
    the_spectral_filter_is_the_limit_of_long_smoothers,
    deconvolution_has_its_predicted_error,
);

fn denoising_finds_the_noise_and_nears_the_best_error<T: Scalar>() {
    let mut draws = Draws::new(60);
    let (pole, count) = (0.95, 30_000);
    let signal = draws.autoregressive(&[2.0 * pole, -pole * pole].map(T::from_real), count);
    let signal: Vec<T> = signal.iter().map(|&s| s + T::from_real(1e6)).collect();
    let result = denoise(&draws.add_noise(&signal, 15.0)).unwrap();
    let spectrum = |k: usize| {
        (1.0 - pole * Complex::cis(TAU * k as f64 / 1024.0))
            .norm_sqr()
            .powi(-2)
    };
    let best = (0..1024)
        .map(|k| 1.0 / (1.0 / spectrum(k) + 1.0 / 225.0))
        .sum::<f64>()
        / 1024.0;
    assert_near(result.noise_variance, 225.0, 0.05);
    assert_near(mean_square_gap(&result.signal, &signal), best, 0.1);
    assert_near(result.mse, best, 0.12);
}

fn bursts_are_followed_and_a_steady_signal_is_left_to_the_plain_filter<T: Scalar>() {
    let mut draws = Draws::new(66);
    let steps: Vec<T> = draws
        .series::<T>(100)
        .into_iter()
        .flat_map(|level| [level; 200])
        .collect();
    let steady = draws.autoregressive(&[T::from_real(0.99)], 20_000);
    for (signal, noise_std, has_bursts) in [(steps, 0.3, true), (steady, 5.0, false)] {
        let noisy = draws.add_noise(&signal, noise_std);
        let noise_variance = Some(noise_std * noise_std);
        let free = denoise_with(
            &noisy,
            DenoiseOptions {
                noise_variance,
                taps: None,
            },
        )
        .unwrap();
        let plain = denoise_with(
            &noisy,
            DenoiseOptions {
                noise_variance,
                taps: Some(free.taps),
            },
        )
        .unwrap();
        let [free_error, plain_error] =
            [&free, &plain].map(|result| mean_square_gap(&result.signal, &signal));
        if has_bursts {
            assert!(free_error < 0.85 * plain_error);
            assert_near(plain.mse - free.mse, plain_error - free_error, 0.25);
        } else {
            assert_near(free_error, plain_error, 0.01);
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
    let pure = tone::<T>(0.3, 1.0, 500);
    assert_series(&denoise(&pure).unwrap().signal, &pure, 1e-11);
}

fn an_indefinite_signal_correlation_gives_a_passive_filter<T: Scalar>() {
    // The signal's powers are 1.5 and −0.5, along (1, 1) and (1, −1). The second counts as 0.
    let fir = FirWiener::for_signal_in_noise(&[0.5, 1.0].map(T::from_real), 1.0, 2, 0).unwrap();
    assert_series(fir.taps(), &[T::from_real(0.3); 2], 1e-14);
    assert_near(fir.mse().unwrap(), 0.3, 1e-14);

    let white = Draws::new(63).series::<T>(5000);
    let overstated = FirWiener::smoother(&white, 15, 7, Some(2.0)).unwrap();
    assert_eq!(
        (overstated.taps(), overstated.mse()),
        (&[T::zero(); 15][..], Some(0.0))
    );
}

fn the_spectral_filter_is_the_limit_of_long_smoothers<T: Scalar>() {
    let pole = scalar::<T>(0.5, 0.3);
    let auto: Vec<T> = (0..121)
        .map(|k| pole.powi(k).unscale(1.0 - pole.modulus_squared()))
        .collect();
    let fir = FirWiener::for_signal_in_noise(&auto, 0.5, 121, 60).unwrap();
    let signal = Draws::new(64).series::<T>(3000);
    for bins in [255, 1024] {
        let pole = Complex::new(pole.real(), pole.imaginary());
        let power = |k: usize| {
            (1.0 - pole * Complex::cis(-TAU * k as f64 / bins as f64))
                .norm_sqr()
                .recip()
        };
        let spectrum: Vec<f64> = (0..bins).map(power).collect();
        let filter = SpectralWiener::<T>::new(&spectrum, &vec![0.5; bins]).unwrap();
        assert_near(filter.mse(), fir.mse().unwrap(), 1e-12);
        assert_series(
            &filter.filter(&signal).unwrap()[..2940],
            &fir.filter(&signal).unwrap()[60..],
            1e-12,
        );
    }
}

fn deconvolution_has_its_predicted_error<T: Scalar>() {
    let (mut draws, response) = (
        Draws::new(65),
        [scalar::<T>(1.0, 0.5), T::from_real(-0.8), T::from_real(0.3)],
    );
    let signal = draws.series::<T>(50_000);
    let filter = SpectralWiener::deconvolving(&response, &[1.0; 200], &[0.04; 200]).unwrap();
    let restored = filter
        .filter(&draws.add_noise(&convolve(&response, &signal), 0.2))
        .unwrap();
    assert_near(mean_square_gap(&restored, &signal), filter.mse(), 0.05);

    // Differencing loses the mean, and nothing else.
    let period = [3.0, 1.0, 4.0, 0.0, 2.0].map(T::from_real);
    let steps = [1.0, -2.0, 3.0, -4.0, 2.0].map(T::from_real);
    let exact = SpectralWiener::deconvolving(&[T::one(), -T::one()], &[1.0; 5], &[0.0; 5]).unwrap();
    assert_series(
        &exact.filter_periodic(&steps).unwrap(),
        &period.map(|x| x - T::from_real(2.0)),
        1e-14,
    );
    assert_near(exact.mse(), 0.2, 1e-14);
    assert_eq!(
        SpectralWiener::<T>::new(&[1.0, 2.0, 3.0], &[1.0; 3]).is_ok(),
        T::PARTS == 2
    );
}
