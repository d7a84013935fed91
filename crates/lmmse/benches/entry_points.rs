//! Times each entry point, small and large, on sizes that nothing was tuned to.

use std::time::Duration;

use criterion::Criterion;
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::*;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

fn rng(seed: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed as u64)
}

fn matrix<T: Scalar>(rows: usize, columns: usize) -> DMatrix<T> {
    let mut rng = rng(rows + 31 * columns);
    DMatrix::from_fn(rows, columns, |_, _| T::standard_normal(&mut rng))
}

fn series<T: Scalar>(len: usize) -> Vec<T> {
    matrix(len, 1).data.into()
}

/// Names each timing after its job, its scalar type and its size.
struct Bench<'a>(&'a mut Criterion, String);

impl Bench<'_> {
    fn time<Out>(&mut self, job: &str, mut call: impl FnMut() -> Result<Out>) {
        self.0
            .bench_function(&format!("{job}/{}", self.1), |b| b.iter(|| call().unwrap()));
    }
}

fn estimators<T: Scalar>(criterion: &mut Criterion, kind: &str) -> Result<()> {
    for (p, m) in [(2, 2), (3, 7), (33, 20), (90, 200), (7, 5000)] {
        let mut bench = Bench(criterion, format!("{kind}/{p}x{m}"));
        let (h, x, xs) = (
            matrix::<T>(m, p),
            DVector::from(series::<T>(m)),
            matrix::<T>(m + 1, 1001),
        );
        let (unit, noise) = (
            Covariance::isotropic(p, 1.0)?,
            Covariance::isotropic(m, 1.0)?,
        );
        let (prior, collinear) = (
            Gaussian::zero_mean(unit.clone()),
            h.add_scalar(T::from_real(1e3)),
        );
        let estimator = Lmmse::from_linear_model(&prior, &h, &noise)?;
        let (gain, offset, packed) = (
            estimator.gain(),
            estimator.offset(),
            xs.rows(0, m).into_owned(),
        );
        bench.time("from_linear_model", || {
            Lmmse::from_linear_model(&prior, &h, &noise)
        });
        bench.time("from_linear_model_collinear", || {
            Lmmse::from_linear_model(&prior, &collinear, &noise)
        });
        bench.time("estimate", || estimator.estimate(&x));
        bench.time("estimate_columns", || estimator.estimate_columns(&packed));
        bench.time("estimate_columns_strided", || {
            estimator.estimate_columns(xs.rows(0, m))
        });
        bench.time("performance", || {
            Performance::under_linear_model(gain, &offset, &prior, &h, &noise)
        });
        let (mut filter, transition) = (
            KalmanFilter::new(&prior)?,
            DMatrix::identity(p, p).scale(0.9),
        );
        bench.time("kalman_step", || {
            filter
                .predict(&transition, &unit)
                .and_then(|()| filter.update(&h, &x, &noise))
        });
    }
    Ok(())
}

fn moments<T: Scalar>(criterion: &mut Criterion, kind: &str) -> Result<()> {
    for dim in [2, 7, 33, 200] {
        let mut bench = Bench(criterion, format!("{kind}/{dim}"));
        let (samples, mut moments) = (matrix::<T>(2 * dim, 2001), Moments::new(2 * dim)?);
        moments.push_columns(&samples)?;
        let (law, summary) = (moments.to_gaussian()?, moments.clone());
        let (joint, x) = (law.covariance().to_dense()?, samples.column(0).into_owned());
        let [c_theta, cross, c_x] =
            [(0, 0), (0, dim), (dim, dim)].map(|at| joint.view(at, (dim, dim)).into_owned());
        let (thetas, xs) = (
            samples.rows(0, dim).into_owned(),
            samples.rows(dim, dim).into_owned(),
        );
        let (singular, mut rng) = (&x * x.adjoint(), rng(dim));
        bench.time("from_covariances", || {
            Lmmse::from_covariances(&c_theta, &cross, &c_x)
        });
        bench.time("from_samples", || Lmmse::from_samples(&thetas, &xs));
        bench.time("from_samples_shrunk", || {
            Lmmse::from_samples_shrunk(&thetas, &xs)
        });
        bench.time("dense", || Covariance::dense(joint.clone()));
        bench.time("dense_singular", || Covariance::dense(singular.clone()));
        bench.time("principal_axes", || law.covariance().principal_axes());
        bench.time("product", || product(&cross, &xs));
        bench.time("ln_pdf", || law.ln_pdf(&x));
        bench.time("sample", || Ok(law.sample(&mut rng)));
        bench.time("sample_columns", || law.sample_columns(&mut rng, 1001));
        bench.time("condition", || {
            law.condition(&[1], x.rows(0, 1).into_owned())
        });
        bench.time("transform", || law.transform(&joint, &x));
        bench.time("push", || moments.push(&x));
        bench.time("push_columns", || moments.push_columns(&samples));
        bench.time("merge", || moments.merge(&summary));
        bench.time("ledoit_wolf", || summary.ledoit_wolf());
    }
    Ok(())
}

fn filters<T: Scalar>(criterion: &mut Criterion, kind: &str) -> Result<()> {
    let signal = series::<T>(100_003);
    for taps in [2, 7, 33, 200, 5000] {
        let mut bench = Bench(criterion, format!("{kind}/{taps}"));
        let auto: Vec<T> = (0..taps)
            .map(|k| T::from_real(1.0 / (1 + k) as f64))
            .collect();
        let (fir, flat) = (
            FirWiener::from_correlations(&auto, &signal[..taps])?,
            vec![1.0; taps],
        );
        let (mut stream, spectral) = (
            fir.stream(),
            SpectralWiener::deconvolving(&signal[..2], &flat, &flat)?,
        );
        bench.time("from_correlations", || {
            FirWiener::from_correlations(&auto, &signal[..taps])
        });
        bench.time("for_signal_in_noise", || {
            FirWiener::for_signal_in_noise(&auto, 0.5, taps, 1)
        });
        bench.time("filter", || fir.filter(&signal));
        bench.time("stream_61", || stream.process(&signal[..61]));
        bench.time("predictor", || FirWiener::predictor(&signal, taps, 1));
        bench.time("select_order", || select_order(&signal, taps));
        bench.time("spectral_design", || SpectralWiener::<T>::new(&flat, &flat));
        bench.time("spectral_filter", || spectral.filter(&signal));
        bench.time("denoise_20x", || denoise(&signal[..20 * taps]));
        if taps <= 200 {
            bench.time("identify", || {
                FirWiener::identify(&signal[1..], &signal[..100_002], taps)
            });
            bench.time("smoother", || {
                FirWiener::smoother(&signal, taps, taps / 2, None)
            });
        }
    }
    Ok(())
}

fn equalisers<T: Sample>(
    criterion: &mut Criterion,
    kind: &str,
    narrow: fn(T::Wide) -> T,
) -> Result<()> {
    for (antennas, streams, problems) in [(2, 2, 1), (2, 2, 3301), (7, 3, 3301), (33, 12, 301)] {
        let mut bench = Bench(criterion, format!("{kind}/{antennas}x{streams}x{problems}"));
        let [h, y] = [streams, 1].map(|n| {
            series(n * antennas * problems)
                .into_iter()
                .map(narrow)
                .collect::<Vec<T>>()
        });
        let white = Equaliser::new(streams, &Covariance::isotropic(antennas, 0.01)?)?;
        let coloured = Equaliser::new(
            streams,
            &Covariance::from_factor(matrix(antennas, 3 * antennas))?,
        )?;
        bench.time("equalise", || white.equalise(&h, &y));
        bench.time("equalise_coloured", || coloured.equalise(&h, &y));
    }
    Ok(())
}

fn channels_and_priors(criterion: &mut Criterion) -> Result<()> {
    let profile = DelayProfile::new(&series(7), &[1.0; 7])?;
    for count in [33, 5000] {
        let (mut bench, frequencies) = (Bench(criterion, count.to_string()), series::<f64>(count));
        let pilot = |&frequency| Pilot {
            frequency,
            symbol: Complex::ONE,
        };
        let pilots: Vec<Pilot> = frequencies.iter().step_by(3).map(pilot).collect();
        let design = || ChannelEstimator::new(&profile, &pilots, 0.1, &frequencies);
        let (estimator, received) = (design()?, series(pilots.len()));
        let discrete = MixturePrior::discrete(&frequencies, &vec![1.0; count])?;
        bench.time("channel_design", design);
        bench.time("channel_estimate", || estimator.estimate(&received));
        bench.time("discrete_prior", || discrete.posterior(0.3, 0.1));
    }
    let mut bench = Bench(criterion, "one".into());
    let laplace = DensityPrior::new(|t: f64| -t.abs(), f64::NEG_INFINITY, f64::INFINITY)?;
    bench.time("truncated_normal", || {
        TruncatedNormal::new(std::hint::black_box(0.3), 1.0, -1.0, 4.0)
    });
    bench.time("density_prior", || laplace.posterior(0.3, 0.1));
    Ok(())
}

fn main() -> Result<()> {
    let quick = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(30));
    let criterion = &mut quick
        .measurement_time(Duration::from_millis(150))
        .configure_from_args();
    for group in [estimators::<f64>, moments::<f64>, filters::<f64>] {
        group(criterion, "real")?;
    }
    for group in [
        estimators::<Complex<f64>>,
        moments::<Complex<f64>>,
        filters::<Complex<f64>>,
    ] {
        group(criterion, "complex")?;
    }
    equalisers::<Complex<f64>>(criterion, "complex", |z| z)?;
    equalisers::<Complex<f32>>(criterion, "complex_f32", |z| {
        Complex::new(z.re as f32, z.im as f32)
    })?;
    channels_and_priors(criterion)
}
