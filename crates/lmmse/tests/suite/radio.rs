use lmmse::nalgebra::{ComplexField, DMatrix, DVector};
use lmmse::{
    ChannelEstimator, Complex, Covariance, DelayProfile, Equaliser, Gaussian, Lmmse, Pilot, Sample,
};

use crate::support::*;

type C64 = Complex<f64>;

/// A sample type, with conversions from and to double precision.
trait Precision: Sample<Real: Into<f64>> {
    const TOLERANCE: f64 = if size_of::<Self::Real>() == 4 {
        3e-4
    } else {
        1e-11
    };
    fn narrow(wide: Self::Wide) -> Self;
    fn widen(self) -> Self::Wide;
}

macro_rules! precisions {
    ($($name:ident: $sample:ty, $narrow:expr, $widen:expr;)+) => {$(
        impl Precision for $sample {
            fn narrow(wide: Self::Wide) -> Self {
                $narrow(wide)
            }
            fn widen(self) -> Self::Wide {
                $widen(self)
            }
        }

        #[test]
        fn $name() {
            any_shape_and_noise::<$sample>();
            dead_and_duplicated_streams::<$sample>();
        }
    )+};
}

precisions! {
    the_f32_equaliser_matches_the_dense_one: f32, |x| x as f32, f64::from;
    the_f64_equaliser_matches_the_dense_one: f64, |x| x, |x| x;
    the_complex_f32_equaliser_matches_the_dense_one: Complex<f32>,
        |z: C64| Complex::new(z.re as f32, z.im as f32),
        |z: Complex<f32>| Complex::new(z.re.into(), z.im.into());
    the_complex_f64_equaliser_matches_the_dense_one: C64, |z| z, |z| z;
}

fn compare<T: Precision>(
    draws: &mut Draws,
    channels: &[DMatrix<T::Wide>],
    noise: &Covariance<T::Wide>,
) {
    let (streams, noise_law) = (channels[0].ncols(), Gaussian::zero_mean(noise.clone()));
    let rounded = |x: T::Wide| T::narrow(x).widen();
    let channels: Vec<_> = channels.iter().map(|h| h.map(rounded)).collect();
    let receive =
        |h| (h * draws.vector::<T::Wide>(streams) + noise_law.sample(&mut draws.0)) as DVector<_>;
    let received: Vec<_> = channels
        .iter()
        .map(receive)
        .map(|y| y.map(rounded))
        .collect();
    let hs: Vec<T> = channels.iter().flatten().map(|&x| T::narrow(x)).collect();
    let ys: Vec<T> = received.iter().flatten().map(|&x| T::narrow(x)).collect();
    let equaliser = Equaliser::<T>::new(streams, noise).unwrap();
    let (plain, unbiased) = (
        equaliser.equalise(&hs, &ys).unwrap(),
        equaliser.unbiased().equalise(&hs, &ys).unwrap(),
    );

    let prior = Gaussian::zero_mean(Covariance::isotropic(streams, 1.0).unwrap());
    for (k, (h, y)) in channels.iter().zip(&received).enumerate() {
        let dense = Lmmse::from_linear_model(&prior, h, noise).unwrap();
        let (estimate, gains) = (
            dense.estimate(y).unwrap(),
            (dense.gain() * h).diagonal().map(|g| g.real()),
        );
        let of_problem = |all: &[T]| DVector::from_fn(streams, |i, _| all[k * streams + i].widen());
        assert_close(&of_problem(&plain.symbols), &estimate, T::TOLERANCE);
        assert_close(
            &of_problem(&unbiased.symbols).zip_map(&gains, |s, gain| s.scale(gain)),
            &estimate,
            T::TOLERANCE,
        );
        for i in 0..streams {
            // The gain is 1 − error. Each form cancels where the other does not.
            let error = dense.error_covariance()[(i, i)].real();
            let sinr = if error < 1e-3 { 1.0 - error } else { gains[i] } / error;
            assert_near(plain.sinr[k * streams + i].into(), sinr, T::TOLERANCE);
        }
    }
}

fn any_shape_and_noise<T: Precision>() {
    let mut draws = Draws::new(70);
    for (antennas, streams, problems) in [
        (1, 1, 35),
        (2, 2, 1),
        (4, 4, 67),
        (3, 5, 17),
        (8, 8, 19),
        (33, 7, 9),
        (90, 70, 1),
    ] {
        for level in [1e-24_f64, 1e-6, 0.1, 1e12] {
            let channels: Vec<_> = (0..problems)
                .map(|_| draws.matrix(antennas, streams))
                .collect();
            let uneven = DVector::from_fn(antennas, |i, _| level * (1 + i) as f64);
            for noise in [
                Covariance::diagonal(uneven),
                Covariance::dense(draws.covariance(antennas).scale(level)),
            ] {
                compare::<T>(&mut draws, &channels, &noise.unwrap());
            }
        }
    }
}

fn dead_and_duplicated_streams<T: Precision>() {
    let mut draws = Draws::new(71);
    for variance in [0.0, 1e-30, 1e-3, 1.0] {
        let noise = Covariance::isotropic(4, variance).unwrap();
        let mut channels: Vec<DMatrix<T::Wide>> = (0..5).map(|_| draws.matrix(4, 3)).collect();
        channels[0].column_mut(1).scale_mut(0.0);
        channels[2] = channels[2].select_columns(&[0, 1, 0]);
        channels[3].scale_mut(0.0);
        compare::<T>(&mut draws, &channels, &noise);

        let h: Vec<T> = channels[0].iter().map(|&x| T::narrow(x)).collect();
        let out = Equaliser::new(3, &noise)
            .unwrap()
            .unbiased()
            .equalise(&h, &h[..4])
            .unwrap();
        assert_eq!(
            (out.symbols[1].widen().modulus(), out.sinr[1].into()),
            (0.0, 0.0)
        );
    }
}

#[test]
fn the_equaliser_has_the_textbook_sinr_and_names_bad_entries() {
    let mut draws = Draws::new(72);
    let (h, y) = (draws.matrix::<C64>(4, 3), draws.vector::<C64>(4));
    let equaliser = Equaliser::new(3, &Covariance::isotropic(4, 0.1).unwrap()).unwrap();
    let out = equaliser.equalise(h.as_slice(), y.as_slice()).unwrap();
    for i in 0..3 {
        let others = h.clone().remove_column(i);
        let interference = &others * others.adjoint() + DMatrix::identity(4, 4).scale(0.1);
        assert_near(
            out.sinr[i],
            h.column(i).dotc(&(inverse(&interference) * h.column(i))).re,
            1e-12,
        );
    }
    for index in 0..12 * 11 {
        let (mut hs, mut ys) = (h.as_slice().repeat(11), y.as_slice().repeat(11));
        ys[index / 3].re = f64::INFINITY;
        assert_refused(
            equaliser.equalise(&hs, &ys),
            &format!("received holds inf at index {}", index / 3),
        );
        hs[index].im = f64::NAN;
        assert_refused(
            equaliser.equalise(&hs, &ys),
            &format!("channels holds NaN at index {index}"),
        );
    }
    assert_refused(
        equaliser.equalise(&h.as_slice()[1..], y.as_slice()),
        "channels has length 11",
    );
    assert!(equaliser.equalise(&[], &[]).unwrap().symbols.is_empty());
}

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
