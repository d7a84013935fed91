use std::f64::consts::TAU;

use lmmse::{Complex, FirWiener, Scalar, SpectralWiener};

use crate::support::*;

real_and_complex!(
    an_indefinite_signal_correlation_gives_a_passive_filter,
    the_spectral_filter_is_the_limit_of_long_smoothers,
    deconvolution_has_its_predicted_error,
    a_filter_that_rings_longer_than_the_grid_has_its_predicted_error,
    filters_write_into_a_buffer_of_the_right_length,
);

fn an_indefinite_signal_correlation_gives_a_passive_filter<T: Scalar>() {
    // The signal's powers are 1.5 and −0.5, along (1, 1) and (1, −1). The second counts as 0.
    let fir = FirWiener::for_signal_in_noise(&[0.5, 1.0].map(T::from_real), 1.0, 2, 0).unwrap();
    assert_series(fir.taps(), &[T::from_real(0.3); 2], 1e-14);
    assert_near(fir.mse().unwrap(), 0.3, 1e-14);

    let white = Draws::new(63).series::<T>(5000);
    let overstated = FirWiener::smoother(&white, 15, 7, Some(2.0)).unwrap();
    assert!(overstated.taps() == [T::zero(); 15] && overstated.mse() > Some(0.0));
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

fn a_filter_that_rings_longer_than_the_grid_has_its_predicted_error<T: Scalar>() {
    let mut draws = Draws::new(73);
    let signal = draws.series::<T>(200_000);
    // An echo e at a lag, on a grid, in noise.
    for (echo, lag, bins, noise) in [
        (0.99, 1, 128, 1e-12),
        (-1.0, 1, 63, 1e-4),
        (0.8, 15, 16, 1e-3),
        (0.5, 1, 2, 0.1),
    ] {
        let mut response = vec![T::zero(); lag + 1];
        (response[0], response[lag]) = (T::one(), T::from_real(echo));
        let filter =
            SpectralWiener::deconvolving(&response, &vec![1.0; bins], &vec![noise; bins]).unwrap();
        let seen = draws.add_noise(&convolve(&response, &signal), f64::sqrt(noise));
        let error = mean_square_gap(
            &filter.filter(&seen).unwrap()[5000..195_000],
            &signal[5000..195_000],
        );
        // The mean of N/(a + 2e cos ω) is N/√(a² − 4e²).
        let a = 1.0 + echo * echo + noise;
        let best = noise / f64::sqrt(a * a - 4.0 * echo * echo);
        assert_near(filter.mse(), best, 0.03);
        assert_near(error, best, 0.15);
    }
}

fn filters_write_into_a_buffer_of_the_right_length<T: Scalar>() {
    let signal = Draws::new(74).series::<T>(4);
    let fir = FirWiener::from_correlations(&[T::one(), T::zero()], &signal[..2]).unwrap();
    let halving = SpectralWiener::<T>::new(&[1.0; 4], &[1.0; 4]).unwrap();
    let (filtered, halves) = (
        convolve(&signal[..2], &signal),
        convolve(&[T::from_real(0.5)], &signal),
    );
    let check = |call: &dyn Fn(&mut [T]) -> lmmse::Result<()>, expected: &[T]| {
        let mut out = [T::one(); 4];
        call(&mut out).unwrap();
        assert_series(&out, expected, 1e-15);
        assert_refused(call(&mut out[..3]), "out has length 3");
    };
    check(&|out| fir.filter_into(&signal, out), &filtered);
    check(&|out| fir.stream().filter_into(&signal, out), &filtered);
    check(&|out| halving.filter_into(&signal, out), &halves);
    check(&|out| halving.filter_periodic_into(&signal, out), &halves);
}
