//! Filters fitted to series that are ill-conditioned, nearly deterministic or short.

use lmmse::{FirWiener, Scalar, select_order};

use crate::support::*;

real_and_complex!(
    a_system_is_identified_through_a_band_limited_input,
    an_input_that_excites_little_gives_the_taps_of_least_norm,
    the_selected_order_forecasts_a_deterministic_series_exactly,
    a_summed_random_walk_is_predicted_to_its_innovation,
    the_reported_error_is_that_on_fresh_data,
);

/// Butterworth's low-pass filter of an even order, by the bilinear transform. `cutoff` is a share of
/// half the sampling rate.
fn butterworth<T: Scalar>(order: usize, cutoff: f64, mut x: Vec<T>) -> Vec<T> {
    let k = (std::f64::consts::FRAC_PI_2 * cutoff).tan();
    for pair in 0..order / 2 {
        let damping = 2.0 * (std::f64::consts::PI * (pair as f64 + 0.5) / order as f64).sin();
        let a = [
            1.0 + damping * k + k * k,
            2.0 * (k * k - 1.0),
            1.0 - damping * k + k * k,
        ];
        x = convolve(&[1.0, 2.0, 1.0].map(|b| T::from_real(b * k * k / a[0])), &x);
        for n in 2..x.len() {
            x[n] = x[n] - (x[n - 1].scale(a[1]) + x[n - 2].scale(a[2])).unscale(a[0]);
        }
    }
    x.split_off(500)
}

fn scaled<T: Scalar>(values: &[T], unit: f64) -> Vec<T> {
    values.iter().map(|value| value.scale(unit)).collect()
}

fn a_system_is_identified_through_a_band_limited_input<T: Scalar>() {
    let mut draws = Draws::new(80);
    // The first is safe for the normal equations, and the second is near their limit.
    for (order, cutoff, tolerance) in [
        (2, 0.8, 1e-13),
        (2, 0.2, 1e-11),
        (4, 0.3, 1e-10),
        (6, 0.2, 1e-8),
    ] {
        let (taps, input) = (
            draws.series::<T>(32),
            butterworth(order, cutoff, draws.series::<T>(5000)),
        );
        let desired = convolve(&taps, &input);
        for unit in [1.0, 1e-165, 1e140] {
            let fir =
                FirWiener::identify(&scaled(&input, unit), &scaled(&desired, unit), 32).unwrap();
            assert_series(fir.taps(), &taps, tolerance);
            assert!(unit != 1.0 || (1e-34..1e-26).contains(&fir.mse().unwrap()));
        }
        // Far below what a difference of variances could show.
        let faint = FirWiener::identify(&input, &draws.add_noise(&desired, 1e-10), 32).unwrap();
        assert_near(faint.mse().unwrap(), 1e-20, 0.12);
    }
}

fn an_input_that_excites_little_gives_the_taps_of_least_norm<T: Scalar>() {
    let input: Vec<T> = (0..101)
        .map(|n| T::from_real(5.0 + f64::powi(-1.0, n)))
        .collect();
    let fir = FirWiener::identify(&input, &scaled(&input, 2.0), 4).unwrap();
    assert_series(fir.taps(), &[0.5, -0.5, 0.5, -0.5].map(T::from_real), 1e-13);
}

fn the_selected_order_forecasts_a_deterministic_series_exactly<T: Scalar>() {
    type Formula = fn(f64) -> f64;
    let cases: [(usize, Formula); 5] = [
        (200, |n| 3.0 + (0.05 * n).cos()),
        (30, |n| 0.9f64.powf(n) * n.sin()),
        (5000, |n| (0.01 * n).sin() + 1e-3 * (0.3 * n).cos()),
        (100, |n| 1e-4 * n.powi(3) - n),
        (400, |n| 1e-170 * (0.02 * n).cos()),
    ];
    for (len, value) in cases {
        let series: Vec<T> = (0..=len).map(|n| T::from_real(value(n as f64))).collect();
        for max_order in [6, 25] {
            let order = select_order(&series[..len], max_order).unwrap();
            let fir = FirWiener::predictor(&series[..len], order, 1).unwrap();
            assert_series(
                &fir.filter(&series).unwrap()[order - 1..len],
                &series[order..],
                1e-10,
            );
        }
    }
}

fn a_summed_random_walk_is_predicted_to_its_innovation<T: Scalar>() {
    let mut draws = Draws::new(81);
    for weights in [&[1.0][..], &[2.0, -1.0], &[3.0, -3.0, 1.0]] {
        let weights: Vec<T> = weights.iter().copied().map(T::from_real).collect();
        let series = draws.autoregressive(&weights, 3000);
        let order = select_order(&series, 20).unwrap();
        let fir = FirWiener::predictor(&series, order, 1).unwrap();
        assert_near(
            mean_square_gap(&fir.filter(&series).unwrap()[20..2999], &series[21..]),
            1.0,
            0.3,
        );
        assert_near(fir.mse().unwrap(), 1.0, 0.4);
    }
}

fn the_reported_error_is_that_on_fresh_data<T: Scalar>() {
    let (mut draws, mut sums) = (Draws::new(82), [[0.0; 2]; 2]);
    for _ in 0..100 {
        // Nothing here can be predicted, but 20 taps fit much of 60 samples.
        let [input, desired, fresh, target] = [60, 60, 220, 220].map(|len| draws.series::<T>(len));
        let fits = [
            FirWiener::identify(&input, &desired, 20),
            FirWiener::predictor(&input, 20, 1),
        ];
        for ((sums, fir), target) in sums
            .iter_mut()
            .zip(fits)
            .zip([&target[19..219], &fresh[20..]])
        {
            let fir = fir.unwrap();
            sums[0] += fir.mse().unwrap();
            sums[1] += mean_square_gap(&fir.filter(&fresh).unwrap()[19..219], target);
        }
    }
    for [reported, measured] in sums {
        assert_near(reported, measured, 0.2);
    }
}
