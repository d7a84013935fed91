//! The norm of a noisy vector: ‖X‖ from Y = X + N, with X ~ N(0, I).

use super::{Contender, Scenario, check_size};
use crate::error::{Result, require};
use crate::normals::{self, LANES};
use crate::trial::{Batch, Layout, Streams, Trial, TrialRng};
use fearless_simd::{Level, dispatch, f64x8, prelude::*, u64x8};
use ndarray::{Array1, Array2, aview1};
use ndarray_rand::rand_distr::{Gamma, StandardNormal};
use norm_est::{Estimator, NormModel};
use rand::{Rng, RngCore};
use std::ops::Range;

const ESTIMATORS: [(&str, Estimator); 4] = [
    ("MLE", Estimator::Mle),
    ("norm of mean", Estimator::NormOfMean),
    ("root mean square", Estimator::RootMeanSquare),
    ("optimal", Estimator::Mmse),
];

/// The four estimators, which see a draw only through its two norms.
#[derive(Debug, Clone)]
struct Estimators {
    model: NormModel,
    level: Option<f64>,
}

impl Estimators {
    fn new(dim: usize, noise_std: f64) -> Result<Self> {
        let model = NormModel::new(dim, noise_std)?;
        // Less noise than this is lost in the rounding of the norms.
        let is_visible =
            noise_std == 0.0 || (1e-13 * (dim as f64).sqrt()..=1e60).contains(&noise_std);
        require(
            is_visible,
            "noise_std",
            noise_std,
            "0, or 1e-13·√dim to 1e60",
        )?;
        Ok(Self { model, level: None })
    }

    fn with_intervals(self, level: f64) -> Result<Self> {
        self.model
            .posterior_from_norm(0.0)?
            .credible_interval(level)?;
        Ok(Self {
            level: Some(level),
            ..self
        })
    }

    fn contenders(&self) -> Vec<Contender> {
        ESTIMATORS
            .map(|(name, estimator)| {
                Contender::new(name, Some(self.model.mse(estimator)))
                    .with_parameters([self.model.noise_std()])
                    .with_setting((self.model.dim(), self.level))
            })
            .into()
    }

    fn interval(&self, y_norm: f64, level: f64) -> Result<(f64, f64)> {
        Ok(self
            .model
            .posterior_from_norm(y_norm)?
            .credible_interval(level)?)
    }

    fn trial(&self, x_norm: f64, y_norm: f64) -> Result<Trial> {
        let mut trial = Trial::new([x_norm]).data([y_norm]);
        for (_, estimator) in ESTIMATORS {
            trial = trial.estimate([self.model.estimate_from_norm(estimator, y_norm)?]);
        }
        let interval = self
            .level
            .map(|level| self.interval(y_norm, level))
            .transpose()?;
        Ok(interval
            .into_iter()
            .fold(trial, |trial, (low, high)| trial.interval([low], [high])))
    }

    /// The same as `trial`, for many pairs of norms.
    fn batch(&self, x_norms: &[f64], y_norms: &[f64]) -> Result<Batch> {
        let mut values = Vec::with_capacity(8 * x_norms.len());
        values.extend(x_norms.iter().chain(y_norms));
        for (_, estimator) in ESTIMATORS {
            values.extend(
                self.model
                    .estimate_from_norms(estimator, aview1(y_norms))?
                    .into_raw_vec_and_offset()
                    .0,
            );
        }
        if let Some(level) = self.level {
            let ends: Result<(Vec<_>, Vec<_>)> =
                y_norms.iter().map(|&y| self.interval(y, level)).collect();
            let (lows, highs) = ends?;
            values.extend(lows.into_iter().chain(highs));
        }
        let estimates = vec![
            (2, false),
            (3, false),
            (4, false),
            (5, self.level.is_some()),
        ];
        let shape = (values.len() / x_norms.len(), x_norms.len());
        let values = Array2::from_shape_vec(shape, values).expect("the rows are equally long");
        Ok(Batch {
            layout: Layout {
                dim: 1,
                estimates,
                data: vec![1],
            },
            values,
        })
    }
}

/// ‖X‖ from Y = X + N, with X ~ N(0, I) and white N, drawing every entry. The data of a trial is ‖y‖.
#[derive(Debug, Clone)]
pub struct VectorNorm(Estimators);

/// One draw of [`VectorNorm`].
#[derive(Debug, Clone, PartialEq)]
pub struct VectorDraw {
    /// The signal, whose norm is the truth.
    pub x: Array1<f64>,
    /// The observation.
    pub y: Array1<f64>,
}

impl VectorNorm {
    /// The experiment in `dim` dimensions.
    ///
    /// # Errors
    /// `dim` is not in 1..=10⁸, or `noise_std` is neither 0 nor in [1e-13·√`dim`, 1e60].
    pub fn new(dim: usize, noise_std: f64) -> Result<Self> {
        check_size("dim", dim)?;
        Estimators::new(dim, noise_std).map(Self)
    }

    /// Also measures the coverage of the optimal estimator's credible intervals.
    ///
    /// # Errors
    /// `level` is not in (0, 1).
    pub fn with_intervals(self, level: f64) -> Result<Self> {
        self.0.with_intervals(level).map(Self)
    }

    /// One lane for each trial, so the vectors never leave the registers.
    #[inline(always)]
    fn norms<S: Simd>(&self, simd: S, keys: &[u64], x_norms: &mut [f64], y_norms: &mut [f64]) {
        let noise_std = self.0.model.noise_std();
        for at in (0..keys.len()).step_by(LANES) {
            let keys = u64x8::from_slice(simd, &keys[at..at + LANES]);
            let (mut x_square, mut y_square) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
            for index in 0..self.0.model.dim() {
                let (x, noise) = normals::pair(keys + normals::offset(index));
                let y = x + noise * noise_std;
                (x_square, y_square) = (x_square + x * x, y_square + y * y);
            }
            x_square.sqrt().store_slice(&mut x_norms[at..at + LANES]);
            y_square.sqrt().store_slice(&mut y_norms[at..at + LANES]);
        }
    }
}

impl Scenario for VectorNorm {
    type Draw = VectorDraw;

    fn contenders(&self) -> Vec<Contender> {
        self.0.contenders()
    }

    fn draw(&self, rng: &mut TrialRng) -> VectorDraw {
        let (key, dim, noise_std) = (rng.next_u64(), self.0.model.dim(), self.0.model.noise_std());
        let [mut xs, mut ys] = [(); 2].map(|()| Vec::with_capacity(dim + LANES));
        dispatch!(Level::new(), simd => for at in (0..dim).step_by(LANES) {
            let (x, noise) = normals::pair(u64x8::from_fn(simd, normals::offset) + key.wrapping_add(normals::offset(at)));
            xs.extend_from_slice(x.as_slice());
            ys.extend_from_slice((x + noise * noise_std).as_slice());
        });
        let [x, y] = [xs, ys].map(|mut entries| {
            entries.truncate(dim);
            Array1::from(entries)
        });
        VectorDraw { x, y }
    }

    fn trial(&self, VectorDraw { x, y }: &VectorDraw) -> Result<Trial> {
        self.0.trial(x.dot(x).sqrt(), y.dot(y).sqrt())
    }

    fn batch(&self, streams: Streams, trials: Range<u64>) -> Result<Batch> {
        if trials.end - trials.start < LANES as u64 / 2 {
            // Too few trials to fill the lanes, so the entries of each fill them.
            return Batch::collect(streams, trials, |rng| self.trial(&self.draw(rng)));
        }
        let mut keys: Vec<u64> = trials
            .map(|trial| streams.of_trial(trial).next_u64())
            .collect();
        let count = keys.len();
        keys.resize(count.next_multiple_of(LANES), 0);
        let (mut x_norms, mut y_norms) = (vec![0.0; keys.len()], vec![0.0; keys.len()]);
        dispatch!(Level::new(), simd => self.norms(simd, &keys, &mut x_norms, &mut y_norms));
        self.0.batch(&x_norms[..count], &y_norms[..count])
    }
}

/// The model of [`VectorNorm`], drawing only ‖X‖ and ‖Y‖, at a cost that does not depend on the dimension.
///
/// With A ~ χ²(n), B ~ χ²(n − 1) and Z standard normal, ‖X‖² = A and ‖Y‖² = (√A + σZ)² + σ²B. The
/// data of a trial is ‖y‖.
#[derive(Debug, Clone)]
pub struct NormsOnly {
    estimators: Estimators,
    /// The laws of A and B; there is no B in one dimension.
    squares: [Option<Gamma<f64>>; 2],
}

/// One draw of [`NormsOnly`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NormsDraw {
    /// The truth.
    pub x_norm: f64,
    /// The observation.
    pub y_norm: f64,
}

impl NormsOnly {
    /// The experiment in `dim` dimensions.
    ///
    /// # Errors
    /// `dim` is 0, or `noise_std` is neither 0 nor in [1e-13·√`dim`, 1e60].
    pub fn new(dim: usize, noise_std: f64) -> Result<Self> {
        let estimators = Estimators::new(dim, noise_std)?;
        Ok(Self {
            estimators,
            squares: [dim, dim - 1].map(|dof| Gamma::new(dof as f64 / 2.0, 2.0).ok()),
        })
    }

    /// Also measures the coverage of the optimal estimator's credible intervals.
    ///
    /// # Errors
    /// `level` is not in (0, 1).
    pub fn with_intervals(self, level: f64) -> Result<Self> {
        Ok(Self {
            estimators: self.estimators.with_intervals(level)?,
            ..self
        })
    }
}

impl Scenario for NormsOnly {
    type Draw = NormsDraw;

    fn contenders(&self) -> Vec<Contender> {
        self.estimators.contenders()
    }

    fn draw(&self, rng: &mut TrialRng) -> NormsDraw {
        let noise_std = self.estimators.model.noise_std();
        let [a, b] = self
            .squares
            .map(|law| law.map_or(0.0, |law| rng.sample(law)));
        let along = a.sqrt() + noise_std * rng.sample::<f64, _>(StandardNormal);
        NormsDraw {
            x_norm: a.sqrt(),
            y_norm: (along * along + noise_std * noise_std * b).sqrt(),
        }
    }

    fn trial(&self, draw: &NormsDraw) -> Result<Trial> {
        self.estimators.trial(draw.x_norm, draw.y_norm)
    }

    fn batch(&self, streams: Streams, trials: Range<u64>) -> Result<Batch> {
        let draws = trials.map(|trial| self.draw(&mut streams.of_trial(trial)));
        let (x_norms, y_norms): (Vec<_>, Vec<_>) =
            draws.map(|draw| (draw.x_norm, draw.y_norm)).unzip();
        self.estimators.batch(&x_norms, &y_norms)
    }
}
