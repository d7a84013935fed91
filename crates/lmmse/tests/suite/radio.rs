use lmmse::nalgebra::{ComplexField, DMatrix, DVector};
use lmmse::{Complex, Covariance, Equalised, Equaliser, Gaussian, Impairments, Lmmse, Sample};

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
            interference_and_channel_errors::<$sample, _>();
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

/// Against the textbook form `Hᴴ (H Hᴴ + R)⁻¹`, for each kind of noise and of error variances.
fn interference_and_channel_errors<T: Precision<Wide = W>, W: lmmse::Scalar + Sample<Wide = W>>() {
    let mut draws = Draws::new(74);
    let shapes = [(1, 1, 1), (4, 4, 1), (5, 2, 7), (2, 3, 40), (16, 5, 3)];
    for ((antennas, streams, size), ratio) in shapes.into_iter().flat_map(|s| [(s, 1.0), (s, 1e8)])
    {
        let problems = 83_usize;
        let h: Vec<T> = draws
            .series(problems * antennas * streams)
            .into_iter()
            .map(T::narrow)
            .collect();
        let y: Vec<T> = draws
            .series(problems * antennas)
            .into_iter()
            .map(T::narrow)
            .collect();
        let white = DMatrix::<T::Wide>::identity(antennas, antennas).scale(0.1);
        let noises: Vec<_> = (0..problems.div_ceil(size))
            .map(|_| draws.matrix::<T::Wide>(antennas, 1))
            .map(|u| (&u * u.adjoint()).scale(0.1 * ratio) + &white)
            .collect();
        let flat: Vec<T::Wide> = noises.iter().flatten().copied().collect();
        let counts = [0, 1, problems, problems * streams, h.len()];
        for (kind, count) in (0..3).flat_map(|kind| counts.map(|count| (kind, count))) {
            let variances: Vec<f64> = draws
                .series::<f64>(count)
                .iter()
                .map(|x| 0.05 * x * x)
                .collect();
            let shared = [
                Covariance::isotropic(antennas, 0.1),
                Covariance::dense(&noises[0]),
            ];
            let equaliser =
                Equaliser::<T>::new(streams, shared[kind % 2].as_ref().unwrap()).unwrap();
            let mut impairments = Impairments::new();
            if kind == 2 {
                impairments = impairments.noise_covariances(&flat, size);
            }
            if count > 0 {
                impairments = impairments.channel_error_variances(&variances);
            }
            let mut out = Equalised::zeros(problems * streams).unwrap();
            equaliser
                .equalise_with_into(&h, &y, impairments, &mut out)
                .unwrap();
            for k in 0..problems {
                let at = |i: usize, j: usize| (k * streams + j) * antennas + i;
                let mut noise = [&white, &noises[0], &noises[k / size]][kind].clone();
                for (i, j) in (0..antennas).flat_map(|i| (0..streams).map(move |j| (i, j))) {
                    let variance = variances.get(at(i, j) * count / h.len());
                    noise[(i, i)] += T::Wide::from_real(*variance.unwrap_or(&0.0));
                }
                let h = DMatrix::from_fn(antennas, streams, |i, j| h[at(i, j)].widen());
                let gain = h.adjoint() * inverse(&(&h * h.adjoint() + noise));
                let expected =
                    &gain * DVector::from_fn(antennas, |i, _| y[k * antennas + i].widen());
                let (shares, tolerance) = (gain * h, T::TOLERANCE.max(1e-13 * ratio));
                for j in 0..streams {
                    let sinr: f64 = out.sinr[k * streams + j].into();
                    assert!((sinr / (1.0 + sinr) - shares[(j, j)].real()).abs() < tolerance);
                    let miss = out.symbols[k * streams + j].widen() - expected[j];
                    assert!(miss.modulus() < tolerance * (1.0 + expected.norm()));
                }
            }
        }
    }
}

#[test]
fn covariances_in_single_precision_give_a_true_or_cautious_sinr() {
    let mut draws = Draws::new(75);
    let equaliser = Equaliser::<C64>::new(2, &Covariance::isotropic(4, 1.0).unwrap()).unwrap();
    for (ratio, least_share) in [(1e3, 0.999), (1e8, 1e-3)] {
        let (h, y) = (draws.series(8 * 50), draws.series(4 * 50));
        let matrices = (0..50).map(|_| draws.matrix::<C64>(4, 1));
        let matrices = matrices.map(|u| (&u * u.adjoint()).scale(ratio) + DMatrix::identity(4, 4));
        let double: Vec<C64> = matrices.flat_map(|matrix| Vec::from(matrix.data)).collect();
        let single: Vec<Complex<f32>> = double.iter().map(|&z| Precision::narrow(z)).collect();
        let sinr = |given| equaliser.equalise_with(&h, &y, given).unwrap().sinr;
        let exact = sinr(Impairments::new().noise_covariances(&double, 1));
        let rounded = sinr(Impairments::new().noise_covariances(&single, 1));
        for (rounded, exact) in rounded.iter().zip(exact) {
            assert!(
                (least_share..1.001).contains(&(rounded / exact)),
                "{rounded}, not {exact}"
            );
        }
    }
}

#[test]
fn bad_impairments_are_refused_by_cause() {
    let equaliser = Equaliser::<f64>::new(1, &Covariance::isotropic(2, 1.0).unwrap()).unwrap();
    let (none, ones) = (Impairments::new(), [1.0; 6]);
    let refused =
        |given, words| assert_refused(equaliser.equalise_with(&ones, &ones, given), words);
    let second = |matrix: [f64; 4]| [[2.0, 1.0, 1.0, 2.0], matrix].concat();
    let cases = [
        (
            second([1.0, 2.0, 2.0, 1.0]),
            "at group 1: covariance is not positive",
        ),
        (second([1.0, 0.0, 0.5, 1.0]), "not Hermitian"),
        (
            second([1.0, 0.0, f64::NAN, 1.0]),
            "covariances holds NaN at index 6",
        ),
        (vec![1.0; 4], "covariances has length 4; expected 8"),
    ];
    for (matrices, words) in &cases {
        refused(none.noise_covariances(matrices, 2), words);
    }
    refused(none.noise_covariances(&ones, 0), "group_size");
    refused(none.channel_error_variances(&[1.0, -1.0, 1.0]), "is -1");
    refused(none.channel_error_variances(&[1.0; 2]), "has length 2");
    let mut short = Equalised::zeros(2).unwrap();
    assert_refused(
        equaliser.equalise_into(&ones, &ones, &mut short),
        "expected 3",
    );
}
