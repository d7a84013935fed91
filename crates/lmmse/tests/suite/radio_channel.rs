use std::f64::consts::TAU;

use lmmse::nalgebra::DMatrix;
use lmmse::{
    ChannelEstimator, Complex, DelayProfile, DopplerSpectrum, Pilot, Sounding, TimedPilot, product,
};
use rand::Rng;

use crate::support::*;

type C64 = Complex<f64>;

#[test]
fn channel_estimates_match_the_dense_solution_and_their_predicted_error() {
    let (mut draws, delays, powers) = (Draws::new(73), [0.0, 1.3, 2.0, 6.7], [0.5, 0.3, 0.0, 0.2]);
    let frequencies: Vec<f64> = (-24..24).map(|k| f64::from(k) / 64.0).collect();
    let (indices, symbols) = (
        (0..48).step_by(6).collect::<Vec<usize>>(),
        draws.vector::<C64>(8),
    );
    let pilot = |(&i, &symbol): (&usize, &C64)| Pilot {
        frequency: frequencies[i],
        symbol,
    };
    let pilots: Vec<Pilot> = indices.iter().zip(&symbols).map(pilot).collect();
    let profile = DelayProfile::new(&delays, &powers).unwrap();
    let estimator = ChannelEstimator::new(&profile, &pilots, 0.05, &frequencies).unwrap();

    let c = DMatrix::from_fn(48, 48, |i, j| {
        let turn = -std::f64::consts::TAU * (frequencies[i] - frequencies[j]);
        delays
            .iter()
            .zip(powers)
            .map(|(delay, power)| power * Complex::cis(turn * delay))
            .sum::<C64>()
    });
    let h =
        DMatrix::from_diagonal(&symbols) * DMatrix::<C64>::identity(48, 48).select_rows(&indices);
    let gain =
        &c * h.adjoint() * inverse(&(&h * &c * h.adjoint() + DMatrix::identity(8, 8).scale(0.05)));
    let y = draws.vector::<C64>(8);
    assert_series(
        &estimator.estimate(y.as_slice()).unwrap(),
        (&gain * y).as_slice(),
        1e-12,
    );
    assert_series(
        estimator.error_variances(),
        (&c - gain * &h * &c).diagonal().map(|v| v.re).as_slice(),
        1e-11,
    );

    let truth = profile
        .response(&frequencies)
        .unwrap()
        .sample_columns(&mut draws.0, 8000)
        .unwrap();
    let received = &h * &truth + draws.matrix::<C64>(8, 8000).scale(0.05_f64.sqrt());
    let errors = estimator.estimate_columns(&received).unwrap() - &truth;
    assert_near(
        errors.norm_squared() / errors.len() as f64,
        estimator.mse(),
        0.04,
    );

    let noiseless = ChannelEstimator::new(&profile, &pilots, 0.0, &frequencies).unwrap();
    assert_close(
        &noiseless.estimate_columns(&(h * &truth)).unwrap(),
        &truth,
        1e-12,
    );
    assert_eq!(noiseless.mse(), 0.0);
}

/// The midpoint rule, after Richardson's extrapolation.
fn integral(low: f64, high: f64, f: impl Fn(f64) -> C64) -> C64 {
    let [coarse, fine] = [20_000, 40_000].map(|count| {
        let step = (high - low) / f64::from(count);
        (0..count)
            .map(|k| f(low + (f64::from(k) + 0.5) * step) * step)
            .sum::<C64>()
    });
    (4.0 * fine - coarse) / 3.0
}

#[test]
fn correlations_are_the_transforms_of_their_spectra() {
    for lag in [0.0, 0.07, -0.9] {
        let wave = |x: f64| C64::cis(-TAU * lag * x);
        let found = [
            DelayProfile::uniform(-1.0, 3.0)
                .unwrap()
                .with_power(4.0)
                .unwrap()
                .correlation(lag),
            DelayProfile::exponential(2.0, 0.5)
                .unwrap()
                .correlation(lag),
            DopplerSpectrum::uniform(1.0, 2.0).unwrap().correlation(lag),
            DopplerSpectrum::jakes(3.0).unwrap().correlation(lag),
        ];
        let expected = [
            integral(-1.0, 3.0, wave),
            integral(2.0, 20.0, |x| wave(x) * 2.0 * (4.0 - 2.0 * x).exp()),
            integral(1.0, 2.0, |x| wave(-x)),
            integral(0.0, 1.0, |turn| wave(3.0 * (TAU * turn).cos())),
        ];
        assert_series(&found, &expected, 1e-11);
    }
}

#[test]
fn any_pattern_gets_the_full_lmmse() {
    let mut draws = Draws::new(76);
    let frequencies: Vec<f64> = (-30..42).map(|k| f64::from(k) / 72.0).collect();
    let times = [0.0, 2.0, 3.5, 13.0];
    let patterns: [fn(usize, usize) -> bool; 5] = [
        |t, k| t == 2 && k % 2 == 1,
        |t, k| (t == 2 || t == 11) && k % 3 == 1 && k > 9,
        |t, k| t % 5 == 1 && k % 6 < 2,
        |t, k| t % 4 == 0 && (k + 3 * (t / 4)) % 6 == 0,
        |t, k| (t * 31 + k * k) % 23 == 1,
    ];
    let many: Vec<f64> = (0..50).map(|_| draws.0.random_range(0.0..9.0)).collect();
    let models = [
        (
            DelayProfile::uniform(-1.0, 7.0),
            DopplerSpectrum::jakes(0.02),
            0.01,
        ),
        (
            DelayProfile::uniform(3.0, 9.0),
            DopplerSpectrum::jakes(0.0),
            1e-5,
        ),
        (
            DelayProfile::exponential(1.0, 2.0),
            DopplerSpectrum::uniform(-0.01, 0.04),
            0.3,
        ),
        (
            DelayProfile::new(&many, &[0.1; 50]),
            DopplerSpectrum::jakes(1e-4),
            0.02,
        ),
    ];
    for (index, is_pilot) in patterns.iter().enumerate() {
        for (model, (profile, doppler, noise)) in models.iter().enumerate() {
            let (profile, doppler) = (profile.as_ref().unwrap(), doppler.as_ref().unwrap());
            let places = (0..72).flat_map(|k| (0..14).map(move |t| (t, k)));
            let pilots: Vec<TimedPilot> = (places.filter(|&(t, k)| is_pilot(t, k)))
                .map(|(t, k)| TimedPilot {
                    time: t as f64,
                    frequency: frequencies[k],
                    symbol: C64::from_polar(
                        1.0 + (t + k * usize::from(index == model)) as f64 / 9.0,
                        k as f64,
                    ),
                })
                .collect();
            let estimator = ChannelEstimator::over_time(
                profile,
                doppler,
                &pilots,
                *noise,
                &frequencies,
                &times,
            )
            .unwrap();

            let cross = |time: f64, frequency: f64, pilot: &TimedPilot| {
                doppler.correlation(time - pilot.time)
                    * profile.correlation(frequency - pilot.frequency)
                    * pilot.symbol.conj()
            };
            let count = pilots.len();
            let own = DMatrix::from_fn(count, count, |i, j| {
                pilots[i].symbol * cross(pilots[i].time, pilots[i].frequency, &pilots[j])
            });
            let own = own + DMatrix::identity(count, count).scale(*noise);
            let cross = DMatrix::from_fn(count, 72 * 4, |j, i| {
                cross(times[i / 72], frequencies[i % 72], &pilots[j]).conj()
            });
            let weights = own.clone().lu().solve(&cross).unwrap();
            let received = product(own, draws.matrix::<C64>(count, 35)).unwrap();
            let expected = product(weights.adjoint(), &received).unwrap();
            assert_close(
                &estimator.estimate_columns(&received).unwrap(),
                &expected,
                1e-6,
            );
            for (i, &variance) in estimator.error_variances().iter().enumerate() {
                assert_near(
                    variance,
                    profile.power() - weights.column(i).dotc(&cross.column(i)).re,
                    1e-5,
                );
            }
        }
    }
}

/// 273 resource blocks at 30 kHz, with a pilot on every other subcarrier.
fn carrier() -> (Vec<f64>, Vec<Pilot>) {
    let frequencies: Vec<f64> = (0..3276).map(|k| 30e3 * f64::from(k)).collect();
    let pilot = |&frequency| Pilot {
        frequency,
        symbol: C64::ONE,
    };
    let pilots = frequencies.iter().step_by(2).map(pilot).collect();
    (frequencies, pilots)
}

/// `count` channels on the carrier, and what its pilots receive of them.
fn fade(draws: &mut Draws, paths: &[(f64, f64)], noise: f64, count: usize) -> [DMatrix<C64>; 2] {
    let total: f64 = paths.iter().map(|path| path.1).sum();
    let steering = DMatrix::from_fn(3276, paths.len(), |k, l| {
        C64::from_polar(
            (paths[l].1 / total).sqrt(),
            -TAU * 30e3 * k as f64 * paths[l].0,
        )
    });
    let truth = product(steering, draws.matrix::<C64>(paths.len(), count)).unwrap();
    let heard =
        truth.rows_with_step(0, 1638, 1) + draws.matrix::<C64>(1638, count).scale(noise.sqrt());
    [truth, heard]
}

/// The measured and the predicted error, in dB.
fn decibels(estimator: &ChannelEstimator, [truth, heard]: &[DMatrix<C64>; 2]) -> [f64; 2] {
    let errors = estimator.estimate_columns(heard).unwrap() - truth;
    let both = [errors.norm_squared() / errors.len() as f64, estimator.mse()]
        .map(|mse| 10.0 * mse.log10());
    println!("measured and predicted: {both:.2?} dB");
    both
}

#[test]
fn a_uniform_profile_serves_any_paths_inside_it() {
    let (mut draws, (frequencies, pilots)) = (Draws::new(77), carrier());
    let profile = DelayProfile::uniform(0.0, 3e-6).unwrap();
    let estimator = ChannelEstimator::new(&profile, &pilots, 0.01, &frequencies).unwrap();
    let paths: Vec<_> = (0..12)
        .map(|_| (draws.0.random_range(0.0..3e-6), 1.0))
        .collect();
    let [measured, predicted] = decibels(&estimator, &fade(&mut draws, &paths, 0.01, 40));
    assert!(measured < -27.0 && (measured - predicted).abs() < 0.3);
}

#[test]
fn a_learnt_profile_gains_on_sparse_channels_and_predicts_its_error() {
    let (mut draws, (frequencies, pilots)) = (Draws::new(78), carrier());
    for (count, offset, noise, most) in [
        (23, -93e-9, 0.01, -34.0),
        (23, 41e-9, 0.01, -34.0),
        (400, 0.0, 10.0, -3.0),
    ] {
        let delays = (0..count).map(|_| draws.0.random_range(0.0..2e-6));
        let paths: Vec<_> = delays
            .map(|delay: f64| (delay + offset, (-delay / 300e-9).exp()))
            .collect();
        let [_, heard] = fade(&mut draws, &paths, noise, 20);
        let learnt = Sounding::new(&pilots, heard, -0.2e-6, 2.8e-6).unwrap();
        assert_near(learnt.noise_variance, noise, 0.03);
        let estimator = ChannelEstimator::new(
            &learnt.profile,
            &pilots,
            learnt.noise_variance,
            &frequencies,
        );
        let [measured, predicted] =
            decibels(&estimator.unwrap(), &fade(&mut draws, &paths, noise, 40));
        assert!(measured < most && (measured - predicted).abs() < 1.0);
    }
}

#[test]
fn a_diffuse_channel_is_not_taken_for_the_paths_that_fit_two_receptions() {
    let (mut draws, (frequencies, pilots)) = (Draws::new(81), carrier());
    let paths: Vec<_> = (0..150)
        .map(|_| (draws.0.random_range(0.0..0.5e-6), 1.0))
        .collect();
    let [_, heard] = fade(&mut draws, &paths, 0.01, 2);
    let learnt = Sounding::new(&pilots, heard, -0.1e-6, 0.9e-6).unwrap();
    let estimator = ChannelEstimator::new(
        &learnt.profile,
        &pilots,
        learnt.noise_variance,
        &frequencies,
    );
    let [measured, predicted] = decibels(&estimator.unwrap(), &fade(&mut draws, &paths, 0.01, 40));
    assert!(measured < -31.0 && (measured - predicted).abs() < 1.0);
}

#[test]
fn bad_profiles_and_soundings_are_refused_by_cause() {
    assert_refused(DelayProfile::uniform(1.0, 0.0), "last_delay is 0");
    assert_refused(
        DelayProfile::exponential(f64::NAN, 1.0),
        "first_delay is NaN",
    );
    assert_refused(DopplerSpectrum::jakes(-1.0), "max_shift is -1");
    let (pilots, heard) = (&carrier().1[..60], Draws::new(79).matrix::<C64>(60, 9));
    assert_refused(
        Sounding::new(pilots, &heard, 0.0, 17e-6),
        "a window shorter than",
    );
    assert_refused(Sounding::new(pilots, &heard, 0.0, 3.0), "too large");
    assert_refused(
        Sounding::new(&pilots[1..], &heard, 0.0, 1e-6),
        "expected 59 x 9",
    );
    assert_refused(
        Sounding::new(pilots, heard.scale(0.0), 0.0, 1e-6),
        "received power is 0",
    );
    let noise_alone = Sounding::new(pilots, &heard, 0.0, 1e-6).unwrap();
    assert!(noise_alone.profile.power() < 0.05);
    let estimator = ChannelEstimator::new(&noise_alone.profile, pilots, 1.0, &[0.0]).unwrap();
    assert_refused(
        estimator.estimate_columns_into(&heard, &mut heard.clone()),
        "expected 1 x 9",
    );
    let silent = [Pilot {
        frequency: 0.0,
        symbol: C64::ZERO,
    }];
    let blind = ChannelEstimator::new(
        &DelayProfile::uniform(0.0, 1.0).unwrap(),
        &silent,
        1.0,
        &[0.0],
    )
    .unwrap();
    assert_eq!(
        (blind.mse(), blind.estimate([C64::ONE]).unwrap()[0]),
        (1.0, C64::ZERO)
    );
}

#[cfg(feature = "serde")]
#[test]
fn profiles_are_stored_also_without_field_names() {
    let paths = DelayProfile::new(&[0.0, 1.5], &[0.75, 0.25]).unwrap();
    let version_1 = (1_u32, &[0.0, 1.5][..], &[0.75, 0.25][..]);
    let buffer = &mut [0; 200];
    let bytes = postcard::to_slice(&(version_1, 7_u8), buffer).unwrap();
    assert_eq!(postcard::from_bytes(bytes), Ok((paths.clone(), 7_u8)));
    let models = (
        [
            paths,
            DelayProfile::uniform(-1.0, 2.0).unwrap(),
            DelayProfile::exponential(1.0, 2.0).unwrap(),
        ],
        [
            DopplerSpectrum::jakes(4.0).unwrap(),
            DopplerSpectrum::uniform(-1.0, 2.0).unwrap(),
        ],
    );
    let text = serde_json::to_string(&models).unwrap();
    assert_eq!(models, serde_json::from_str(&text).unwrap());
    assert_eq!(
        models,
        postcard::from_bytes(postcard::to_slice(&models, buffer).unwrap()).unwrap()
    );
    let broken = serde_json::to_string(&models.0[1])
        .unwrap()
        .replace("2.0", "-2.0");
    let message = serde_json::from_str::<DelayProfile>(&broken)
        .unwrap_err()
        .to_string();
    assert!(message.contains("last_delay is -2"), "{message}");
}
