//! Every entry point either returns finite results or an error, and never panics.

use lmmse::nalgebra::{DMatrix, DMatrixView, DVector};
use lmmse::*;
use rand::Rng;

use crate::support::*;

real_and_complex!(
    linear_models_survive_extreme_entries_and_shapes,
    filters_survive_extreme_entries_and_lengths,
    sizes_too_large_to_allocate_are_refused
);

const INF: f64 = f64::INFINITY;
const EXTREMES: [f64; 12] = [
    f64::NAN,
    INF,
    -INF,
    0.0,
    -1.0,
    5e-324,
    1e-300,
    1e-160,
    1e160,
    1e300,
    -1e300,
    f64::MAX,
];

/// Draws that are mostly sound, so that a fault reaches deep into the code.
struct Hostile(Draws);

impl Hostile {
    fn rarely(&mut self) -> bool {
        self.0.0.random_ratio(1, 8)
    }

    fn below(&mut self, end: usize) -> usize {
        self.0.0.random_range(0..end)
    }

    fn number(&mut self) -> f64 {
        if self.below(3) == 0 {
            EXTREMES[self.below(EXTREMES.len())]
        } else {
            1.5
        }
    }

    fn len(&mut self, right: usize) -> usize {
        if self.below(30) == 0 {
            self.below(4)
        } else {
            right
        }
    }

    fn spoil<T: Scalar>(&mut self, mut matrix: DMatrix<T>) -> DMatrix<T> {
        if self.rarely() && !matrix.is_empty() {
            let (index, value) = (self.below(matrix.len()), self.number());
            matrix[index] = T::from_real(value);
        }
        matrix.scale(self.number())
    }

    fn matrix<T: Scalar>(&mut self, rows: usize, columns: usize) -> DMatrix<T> {
        let (rows, columns) = (self.len(rows), self.len(columns));
        let matrix = self.0.matrix(rows, columns);
        self.spoil(matrix)
    }

    fn series<T: Scalar>(&mut self, len: usize) -> Vec<T> {
        self.matrix(len, 1).data.into()
    }

    fn vector<T: Scalar>(&mut self, len: usize) -> DVector<T> {
        self.series(len).into()
    }

    fn powers(&mut self, len: usize) -> Vec<f64> {
        let level = self.number();
        (0..self.len(len))
            .map(|_| if self.rarely() { self.number() } else { level })
            .collect()
    }

    fn square<T: Scalar>(&mut self, dim: usize) -> DMatrix<T> {
        let (dim, rank) = (self.len(dim), self.below(dim + 2));
        let root = self.0.matrix::<T>(dim, rank);
        self.spoil(&root * root.adjoint())
    }

    fn covariance<T: Scalar>(&mut self, dim: usize) -> Result<Covariance<T>> {
        match self.below(4) {
            0 => Covariance::isotropic(self.len(dim), self.number()),
            1 => Covariance::diagonal(self.powers(dim)),
            2 => Covariance::dense(self.square(dim)),
            _ => Covariance::from_factor(self.matrix(dim, dim + 1)),
        }
    }

    fn gaussian<T: Scalar>(&mut self, dim: usize) -> Result<Gaussian<T>> {
        Gaussian::new(self.vector(dim), self.covariance(dim)?)
    }
}

/// Takes two small sizes, and returns the numbers that must be finite.
type Case<T> = fn(&mut Hostile, usize, usize) -> Result<Vec<T>>;

fn survive<T: Scalar>(cases: &[Case<T>]) {
    let mut hostile = Hostile(Draws::new(90));
    for (index, case) in cases.iter().enumerate() {
        let mut successes = 0;
        for _ in 0..1500 {
            let (p, m) = (1 + hostile.below(4), 1 + hostile.below(11));
            if let Ok(results) = case(&mut hostile, p, m) {
                assert!(
                    results.iter().all(T::is_finite),
                    "case {index} gave {results:?}"
                );
                successes += 1;
            }
        }
        assert!(
            (30..1490).contains(&successes),
            "case {index} succeeded {successes} times"
        );
    }
}

fn all<T: Scalar>(parts: &[&[T]], numbers: &[f64]) -> Result<Vec<T>> {
    Ok(parts
        .concat()
        .into_iter()
        .chain(numbers.iter().map(|&x| T::from_real(x)))
        .collect())
}

fn of_law<T: Scalar>(law: Gaussian<T>) -> Result<Vec<T>> {
    let (draw, variances) = (law.sample(&mut rand::rng()), law.covariance().variances());
    assert!(variances.min() >= 0.0);
    all(
        &[draw.as_slice(), law.covariance().factor()?.as_slice()],
        variances.as_slice(),
    )
}

fn of_estimator<T: Scalar>(h: &mut Hostile, estimator: Lmmse<T>) -> Result<Vec<T>> {
    let m = estimator.gain().ncols();
    let (batch, posterior) = (
        estimator.estimate_columns(h.matrix(m, 40))?,
        estimator.posterior(h.vector(m))?,
    );
    all(
        &[
            batch.as_slice(),
            estimator.gain().as_slice(),
            &of_law(posterior)?,
        ],
        &[],
    )
}

fn linear_models_survive_extreme_entries_and_shapes<T: Scalar>() {
    survive::<T>(&[
        |h, _, m| {
            h.covariance::<T>(m)?
                .principal_axes()
                .and_then(|(w, v)| all(&[v.as_slice()], w.as_slice()))
        },
        |h, _, m| {
            hermitian_eigen(h.square::<T>(m)).and_then(|(w, v)| all(&[v.as_slice()], w.as_slice()))
        },
        |h, p, m| of_law(h.gaussian(m)?.transform(h.matrix(p, m), h.vector(p))?),
        |h, p, m| of_law(h.gaussian(p + m)?.marginal(&[h.below(9), h.below(9)])?),
        |h, p, m| {
            of_law(
                h.gaussian(p + m)?
                    .condition(&[h.below(5), h.below(5)], h.vector(2))?,
            )
        },
        |h, _, m| {
            all(
                &[],
                &[h.gaussian::<T>(m)?.ln_pdf(h.vector(m))?.exp().tanh()],
            )
        },
        |h, p, m| {
            Lmmse::from_linear_model(&h.gaussian(p)?, h.matrix(m, p), &h.covariance(m)?)
                .and_then(|e| of_estimator(h, e))
        },
        |h, p, m| {
            Lmmse::from_covariances(h.square(p), h.matrix::<T>(p, m).scale(1e-9), h.square(m))
                .and_then(|e| of_estimator(h, e))
        },
        |h, p, m| Lmmse::from_joint(&h.gaussian(p + m)?, h.len(p)).and_then(|e| of_estimator(h, e)),
        |h, p, m| {
            Lmmse::from_samples(h.matrix(p, 6), h.matrix(m, 6)).and_then(|e| of_estimator(h, e))
        },
        |h, p, m| {
            Lmmse::from_samples_shrunk(h.matrix(p, 6), h.matrix(m, 6))
                .and_then(|e| of_estimator(h, e))
        },
        |h, p, m| {
            let (mut first, mut second) = (Moments::<T>::new(h.len(p))?, Moments::new(p)?);
            first.push_columns(h.matrix(p, m))?;
            second.push(h.vector(p))?;
            first.merge(&second)?;
            all(
                &[&of_law(first.to_gaussian()?)?],
                &[first.ledoit_wolf()?.intensity],
            )
        },
        |h, p, m| {
            let mut filter = KalmanFilter::new(&h.gaussian(p)?)?;
            filter.update(h.matrix(m, p), h.vector(m), &h.covariance(m)?)?;
            filter.predict(h.matrix(p, p), &h.covariance(p)?)?;
            filter.shift(h.vector(p))?;
            of_law(filter.posterior()?)
        },
        |h, p, m| {
            let (m, prior) = (1 + m / 4, h.gaussian(p)?);
            let model = StateSpace::new(
                &prior,
                h.matrix(p, p),
                &h.covariance(p)?,
                h.matrix(m, p),
                &h.covariance(m)?,
            )?;
            let smoothed = model.smooth(h.matrix(m, 4))?;
            all(
                &[smoothed.means().as_slice()],
                smoothed.variances().map(f64::sqrt).as_slice(),
            )
        },
        |h, p, m| {
            let (gain, offset, prior) = (h.matrix::<T>(p, m), h.vector(p), h.gaussian(p)?);
            let found = Performance::under_linear_model(
                &gain,
                &offset,
                &prior,
                h.matrix(m, p),
                &h.covariance(m)?,
            )?;
            all(
                &[found.error_covariance.as_slice(), found.bias.as_slice()],
                &[found.bmse],
            )
        },
        |h, p, m| {
            all(
                &[],
                &[
                    Performance::<T>::under_joint(
                        h.matrix(p, m),
                        h.vector(p),
                        &h.gaussian(p + m)?,
                    )?
                    .bmse,
                ],
            )
        },
        |h, p, _| {
            let component = |_| Component {
                weight: h.number(),
                mean: T::from_real(h.number()),
                variance: h.number(),
            };
            let prior = MixturePrior::new((0..p).map(component).collect())?;
            let posterior = prior.posterior(T::from_real(h.number()), h.number())?;
            all(&[&[posterior.mean]], &[posterior.variance.sqrt()])
        },
    ]);
}

fn of_fir<T: Scalar>(h: &mut Hostile, fir: FirWiener<T>) -> Result<Vec<T>> {
    let (whole, chunk) = (
        fir.filter(&h.series(70))?,
        fir.stream().process(&h.series(3))?,
    );
    all(
        &[fir.taps(), &whole, &chunk],
        &[fir.mse().unwrap_or(0.0).sqrt()],
    )
}

fn filters_survive_extreme_entries_and_lengths<T: Scalar>() {
    fn auto<T: Scalar>(h: &mut Hostile, lags: usize) -> Vec<T> {
        let decay = [0.5_f64, 1.0, 1.1][h.below(3)];
        let lags = DMatrix::from_fn(h.len(lags), 1, |k, _| T::from_real(decay.powi(k as i32)));
        h.spoil(lags).data.into()
    }
    fn maybe(h: &mut Hostile) -> Option<f64> {
        (h.below(2) == 0).then(|| h.number())
    }
    survive::<T>(&[
        |h, _, m| {
            FirWiener::from_correlations(&auto(h, m), &auto(h, m)).and_then(|fir| of_fir(h, fir))
        },
        |h, p, m| {
            FirWiener::for_signal_in_noise(&auto(h, m + 2), h.number(), h.len(m), p as isize - 3)
                .and_then(|fir| of_fir(h, fir))
        },
        |h, p, m| {
            FirWiener::identify(&h.series(3 * m), &h.series(3 * m), h.len(p))
                .and_then(|fir| of_fir(h, fir))
        },
        |h, p, m| {
            FirWiener::predictor(&h.series(3 * m), h.len(p), h.below(4))
                .and_then(|fir| of_fir(h, fir))
        },
        |h, p, m| {
            FirWiener::smoother(&h.series(3 * m), h.len(p), h.below(3), maybe(h))
                .and_then(|fir| of_fir(h, fir))
        },
        |h, p, m| all(&[], &[select_order::<T>(&h.series(m), h.len(p))? as f64]),
        |h, p, m| {
            let options = DenoiseOptions {
                noise_variance: maybe(h),
                taps: h.rarely().then(|| h.len(p)),
            };
            let result = denoise_with::<T>(&h.series(6 * m), options)?;
            all(
                &[&result.signal],
                &[result.mse.sqrt(), result.noise_variance],
            )
        },
        |h, p, m| {
            let filter = SpectralWiener::deconvolving(&h.series(p), &h.powers(m), &h.powers(m))?;
            all(
                &[
                    &filter.filter(&h.series(p))?,
                    &filter.filter_periodic(&h.series(m))?,
                ],
                &[filter.mse()],
            )
        },
    ]);
}

#[test]
fn radios_and_priors_survive_extreme_entries_and_lengths() {
    survive::<Complex<f64>>(&[
        |h, p, m| {
            let equaliser = Equaliser::new(h.len(p), &h.covariance(m)?)?.unbiased();
            let out = equaliser.equalise(&h.series(3 * p * m), &h.series(3 * m))?;
            all(
                &[&out.symbols],
                &out.sinr
                    .iter()
                    .map(|sinr| sinr.sqrt().tanh())
                    .collect::<Vec<_>>(),
            )
        },
        |h, p, m| {
            let profile = DelayProfile::new(&h.series(p), &h.powers(p))?;
            let pilot = |(frequency, symbol)| Pilot { frequency, symbol };
            let pilots: Vec<Pilot> = h
                .series(m)
                .into_iter()
                .zip(h.series(m))
                .map(pilot)
                .collect();
            let estimator = ChannelEstimator::new(&profile, &pilots, h.number(), &h.series(5))?;
            all(&[&estimator.estimate(h.series(m))?], &[estimator.mse()])
        },
        |h, _, _| {
            let (low, high) = (-h.number(), h.number());
            let law = TruncatedNormal::new(h.number(), h.number(), low, high)?;
            assert!((low..=high).contains(&law.mean()), "{law:?}");
            all(&[], &[law.mean(), law.variance().sqrt()])
        },
        |h, _, _| {
            let prior = DensityPrior::new(|t: f64| -t.abs(), -h.number(), h.number())?;
            let posterior = prior
                .with_landmarks(&[h.number()])?
                .posterior(h.number(), h.number())?;
            all(&[], &[posterior.mean, posterior.variance.sqrt()])
        },
    ]);
}

fn sizes_too_large_to_allocate_are_refused<T: Scalar>() {
    const MILLION: usize = 1_000_000;
    let large = Covariance::<T>::isotropic(MILLION, 1.0).unwrap();
    let (law, unit) = (
        Gaussian::zero_mean(large.clone()),
        Covariance::<T>::isotropic(1, 1.0).unwrap(),
    );
    let (column, series) = (DMatrix::repeat(MILLION, 1, T::one()), [T::one(); 50]);
    let row = column.transpose();
    let endless = DMatrixView::from_slice_with_strides(&series, 1, 1 << 40, 0, 0);
    let scalar_law = Gaussian::zero_mean(unit.clone());
    let estimator = Lmmse::from_linear_model(&scalar_law, DMatrix::identity(1, 1), &unit).unwrap();
    for result in [
        Covariance::<T>::isotropic(usize::MAX, 1.0).map(drop),
        large.to_dense().map(drop),
        large.factor().map(drop),
        large.principal_axes().map(drop),
        Covariance::from_factor(column.clone()).map(drop),
        law.sample_columns(&mut rand::rng(), usize::MAX).map(drop),
        scalar_law
            .transform(&column, DVector::zeros(MILLION))
            .map(drop),
        product(&column, &row).map(drop),
        Lmmse::from_linear_model(&law, &row, &unit).map(drop),
        Lmmse::from_joint(&law, MILLION / 2).map(drop),
        Lmmse::from_samples(&column, &column).map(drop),
        estimator.estimate_columns(endless).map(drop),
        Performance::under_linear_model(&column, law.mean(), &law, &row, &unit).map(drop),
        Performance::under_joint(
            column.rows(1, MILLION - 1),
            DVector::zeros(MILLION - 1),
            &law,
        )
        .map(drop),
        KalmanFilter::new(&law).map(drop),
        Moments::<T>::new(usize::MAX).map(drop),
        FirWiener::from_correlations(column.as_slice(), column.as_slice()).map(drop),
        FirWiener::for_signal_in_noise(&series, 1.0, usize::MAX, isize::MIN).map(drop),
        FirWiener::identify(&series, &series, usize::MAX).map(drop),
        FirWiener::predictor(&series, usize::MAX, usize::MAX).map(drop),
        FirWiener::predictor(column.as_slice(), 2, usize::MAX).map(drop),
        FirWiener::smoother(&series, usize::MAX, 0, None).map(drop),
        select_order(&series, usize::MAX).map(drop),
        Equaliser::<f32>::new(usize::MAX, &Covariance::isotropic(1, 1.0).unwrap()).map(drop),
        DelayProfile::new(&[0.0], &[1.0])
            .unwrap()
            .response(&vec![0.0; MILLION])
            .map(drop),
    ] {
        assert!(
            matches!(result, Err(Error::TooLarge { .. } | Error::TooFew { .. })),
            "{result:?}"
        );
    }
}
