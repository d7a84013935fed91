use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{FirWiener, Lmmse, Scalar, select_order};

use crate::support::*;

real_and_complex!(
    taps_equal_the_dense_solution,
    singular_correlations_give_the_taps_of_least_norm,
    a_band_limited_signal_is_passed_at_any_length,
    impossible_correlations_are_refused,
    the_error_is_orthogonal_to_the_data_and_as_predicted,
    whole_and_chunked_filtering_equal_the_definition,
    a_bad_chunk_leaves_the_stream_as_it_was,
    a_noiseless_system_is_identified_exactly,
    a_predictor_is_the_yule_walker_fit,
    deterministic_series_are_predicted_exactly,
    the_true_order_is_selected,
);

fn lag<T: Scalar>(auto: &[T], lag: isize) -> T {
    if lag < 0 {
        auto[-lag as usize].conjugate()
    } else {
        auto[lag as usize]
    }
}

/// The covariance of (x[n], x[n − 1], …).
fn window_covariance<T: Scalar>(auto: &[T]) -> DMatrix<T> {
    DMatrix::from_fn(auto.len(), auto.len(), |i, j| {
        lag(auto, j as isize - i as isize)
    })
}

/// The autocorrelation of a first-order process with this pole, driven by unit noise.
fn first_order<T: Scalar>(pole: T, lags: usize) -> Vec<T> {
    (0..lags)
        .map(|k| pole.powi(k as i32).unscale(1.0 - pole.modulus_squared()))
        .collect()
}

/// A filter with these taps: the Wiener filter for a white input.
fn with_taps<T: Scalar>(taps: &[T]) -> FirWiener<T> {
    let white: Vec<T> = (0..taps.len())
        .map(|k| T::from_real(f64::from(k == 0)))
        .collect();
    FirWiener::from_correlations(&white, taps).unwrap()
}

fn taps_equal_the_dense_solution<T: Scalar>() {
    for (taps, delay) in [(1, 0), (2, 1), (7, -3), (33, 16), (200, 5), (64, 0)] {
        let signal = first_order(scalar::<T>(0.8, 0.5), taps + 3);
        let mut auto = signal[..taps].to_vec();
        auto[0] += T::from_real(0.7);
        let cross: Vec<T> = (0..taps as isize)
            .map(|k| lag(&signal, k - delay))
            .collect();
        let (power, row) = (
            DMatrix::repeat(1, 1, signal[0]),
            DMatrix::from_row_slice(1, taps, &cross),
        );
        let dense = Lmmse::from_covariances(&power, &row, window_covariance(&auto)).unwrap();
        let general = FirWiener::from_correlations(&auto, &cross).unwrap();
        assert_eq!(general.mse(), None);
        let special = FirWiener::for_signal_in_noise(&signal, 0.7, taps, delay).unwrap();
        for fir in [
            general.with_desired_power(signal[0].real()).unwrap(),
            special,
        ] {
            assert_series(fir.taps(), dense.gain().as_slice(), 1e-12);
            assert_near(fir.mse().unwrap(), dense.bmse(), 1e-12);
        }
    }
}

fn singular_correlations_give_the_taps_of_least_norm<T: Scalar>() {
    for taps in [1, 2, 5, 64] {
        let ones = vec![T::one(); taps];
        let fir = FirWiener::from_correlations(&ones, &ones).unwrap();
        assert_series(
            fir.taps(),
            &vec![T::from_real(1.0 / taps as f64); taps],
            1e-13,
        );
        assert!(fir.with_desired_power(1.0).unwrap().mse().unwrap() < 1e-14);
        let zeros = vec![T::zero(); taps];
        assert_eq!(
            FirWiener::from_correlations(&zeros, &zeros).unwrap().taps(),
            zeros
        );
    }
    for (taps, frequency) in [(2, 0.3), (9, 2.0), (100, 0.01), (700, 0.0), (1500, 0.77)] {
        let (auto, x) = (
            tone::<T>(frequency, 0.0, taps + 1),
            tone::<T>(frequency, 1.0, taps + 50),
        );
        let fir = FirWiener::from_correlations(&auto[..taps], &auto[1..]).unwrap();
        assert_series(
            &fir.filter(&x).unwrap()[taps - 1..taps + 49],
            &x[taps..],
            1e-9,
        );
        assert!(fir.taps().iter().all(|tap| tap.modulus() < 2.0));
    }
}

fn a_band_limited_signal_is_passed_at_any_length<T: Scalar>() {
    let sinc = |k: usize| {
        if k == 0 {
            1.0
        } else {
            (0.5 * k as f64).sin() / (0.5 * k as f64)
        }
    };
    for taps in [40, 600] {
        let auto: Vec<T> = (0..taps).map(|k| T::from_real(sinc(k))).collect();
        let fir = FirWiener::for_signal_in_noise(&auto, 0.0, taps, taps as isize / 2).unwrap();
        let x = tone::<T>(0.2, 0.4, 2 * taps);
        assert_series(
            &fir.filter(&x).unwrap()[taps..],
            &x[taps / 2..][..taps],
            1e-6,
        );
    }
}

fn impossible_correlations_are_refused<T: Scalar>() {
    for len in [2, 600] {
        let padded = |lags: [f64; 2], rest: f64| -> Vec<T> {
            (0..len)
                .map(|k| T::from_real(*lags.get(k).unwrap_or(&rest)))
                .collect()
        };
        let design = |auto: Vec<T>| FirWiener::from_correlations(&auto, &padded([1.0, -1.0], 0.0));
        assert_refused(
            design(padded([1.0, 2.0], 0.0)),
            "auto is not positive semidefinite",
        );
        assert_refused(
            design(padded([-1.0, 0.0], 0.0)),
            "auto is not positive semidefinite",
        );
        assert_refused(design(padded([1.0, 1.0], 1.0)), "joint correlation");
        assert_refused(design(padded([0.0, 0.0], 0.0)), "joint correlation");
        assert_refused(
            design(padded([1.0, 0.0], 0.0))
                .unwrap()
                .with_desired_power(1.9),
            "power",
        );
    }
}

fn the_error_is_orthogonal_to_the_data_and_as_predicted<T: Scalar>() {
    let (mut draws, pole, count) = (Draws::new(50), scalar::<T>(0.7, 0.4), 100_000);
    let signal = draws.autoregressive(&[pole], count);
    let noisy = draws.add_noise(&signal, 1.0);
    let known = FirWiener::for_signal_in_noise(&first_order(pole, 9), 1.0, 9, 3).unwrap();
    for fir in [known, FirWiener::smoother(&noisy, 9, 3, Some(1.0)).unwrap()] {
        let estimate = fir.filter(&noisy).unwrap();
        assert_near(
            mean_square_gap(&estimate[12..], &signal[9..count - 3]),
            fir.mse().unwrap(),
            0.03,
        );
        for k in 0..9 {
            let terms =
                (12..count).map(|n| (estimate[n] - signal[n - 3]) * noisy[n - k].conjugate());
            assert!(terms.fold(T::zero(), |sum, term| sum + term).modulus() < 0.04 * count as f64);
        }
    }
}

fn whole_and_chunked_filtering_equal_the_definition<T: Scalar>() {
    let mut draws = Draws::new(51);
    for len in [1, 2, 7, 33, 130, 257, 513, 1300] {
        let (taps, signal) = (draws.series::<T>(len), draws.series::<T>(9001));
        let (fir, expected) = (with_taps(&taps), convolve(&taps, &signal));
        assert_series(&fir.filter(&signal).unwrap(), &expected, 1e-13);
        assert_series(&fir.filter(&signal[..5]).unwrap(), &expected[..5], 1e-13);
        let (mut stream, mut out) = (fir.stream(), Vec::new());
        for size in [0, 1, 3, 50, 700, 2, 4000, 47].into_iter().cycle().take(17) {
            let chunk = &signal[out.len()..signal.len().min(out.len() + size)];
            stream.process_into(chunk, &mut out).unwrap();
        }
        assert_series(&out, &expected, 1e-13);
    }
}

fn a_bad_chunk_leaves_the_stream_as_it_was<T: Scalar>() {
    let mut draws = Draws::new(52);
    for len in [3, 400] {
        let (taps, signal) = (draws.series::<T>(len), draws.series::<T>(6000));
        let (mut stream, mut bad) = (with_taps(&taps).stream(), signal.clone());
        let mut out = stream.process(&signal[..100]).unwrap();
        bad[5999] = T::from_real(f64::NAN);
        assert_refused(stream.process_into(&bad, &mut out), "NaN at index 5999");
        stream.process_into(&signal[100..], &mut out).unwrap();
        assert_series(&out, &convolve(&taps, &signal), 1e-13);
    }
}

fn a_noiseless_system_is_identified_exactly<T: Scalar>() {
    let mut draws = Draws::new(53);
    for (len, count) in [(1, 3), (4, 20), (33, 2500), (450, 3000)] {
        let (taps, offset) = (draws.series::<T>(len), scalar::<T>(2.0, -1.0));
        let input: Vec<T> = draws
            .autoregressive(&[scalar::<T>(0.5, 0.2)], count)
            .iter()
            .map(|&x| x + offset)
            .collect();
        let desired: Vec<T> = convolve(&taps, &input)
            .iter()
            .map(|&y| y + offset)
            .collect();
        let fir = FirWiener::identify(&input, &desired, len).unwrap();
        assert_series(fir.taps(), &taps, 1e-11);
        assert_series(&fir.filter(&input).unwrap(), &desired, 1e-11);
        assert!(fir.mse().unwrap() < 1e-11);
        if count > 1000 {
            let noisy = FirWiener::identify(&input, &draws.add_noise(&desired, 0.5), len).unwrap();
            // The error of the taps adds to that of the noise.
            let rows = (count - len) as f64;
            assert_near(
                noisy.mse().unwrap(),
                0.25 * rows / (rows - len as f64),
                0.15,
            );
        }
    }
}

fn a_predictor_is_the_yule_walker_fit<T: Scalar>() {
    let series = Draws::new(54).autoregressive(&[scalar::<T>(1.1, 0.1), T::from_real(-0.5)], 3000);
    let mean = DVector::from_column_slice(&series).sum().unscale(3000.0);
    for (order, horizon) in [(4, 1), (2, 3), (410, 1)] {
        let at_lag = |k: usize| {
            (k..3000)
                .map(|n| (series[n] - mean) * (series[n - k] - mean).conjugate())
                .fold(T::zero(), |a, b| a + b)
        };
        let auto: Vec<T> = (0..order + horizon)
            .map(|k| at_lag(k).unscale(3000.0))
            .collect();
        let cross = DMatrix::from_row_slice(1, order, &auto[horizon..]);
        let expected = &cross * inverse(&window_covariance(&auto[..order]));
        let shifted: Vec<T> = series
            .iter()
            .map(|x| x.scale(1e100) + T::from_real(1e103))
            .collect();
        let fir = FirWiener::predictor(&shifted, order, horizon).unwrap();
        assert_series(fir.taps(), expected.as_slice(), 1e-10);
        let mse = 1e200 * (auto[0] - cross.dotc(&expected)).real();
        // A high order fits the series better than it would fit fresh data, and says so.
        if order < 100 {
            assert_near(fir.mse().unwrap(), mse, 1e-10);
        } else {
            assert!(fir.mse().unwrap() > 1.1 * mse);
        }
        assert_near(
            mean_square_gap(
                &fir.filter(&shifted).unwrap()[..3000 - horizon],
                &shifted[horizon..],
            ),
            mse,
            0.1,
        );
    }
}

fn deterministic_series_are_predicted_exactly<T: Scalar>() {
    for (order, len) in [(2, 8), (2, 1000), (3, 50), (8, 200), (40, 20_000)] {
        let ramp = (0..len).map(|n| T::from_real(n as f64)).collect();
        let raised = tone::<T>(1.3, 0.0, len)
            .iter()
            .map(|&x| x + T::from_real(7.0))
            .collect();
        let constants = [0.0, 0.1, -3e200].map(|level| vec![T::from_real(level); len]);
        for series in constants
            .into_iter()
            .chain([tone::<T>(0.3, 0.5, len), raised, ramp])
        {
            let fir = FirWiener::predictor(&series, order, 1).unwrap();
            assert_series(
                &fir.filter(&series).unwrap()[order - 1..len - 1],
                &series[order..],
                1e-9,
            );
        }
    }
}

fn the_true_order_is_selected<T: Scalar>() {
    let weights = [0.5, -0.4, 0.3].map(T::from_real);
    assert_eq!(
        select_order(&Draws::new(55).autoregressive(&weights, 50_000), 30).unwrap(),
        3
    );
    assert_eq!(select_order(&[T::one(); 40], 10).unwrap(), 1);
}
