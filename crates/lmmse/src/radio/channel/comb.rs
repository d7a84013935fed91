//! Estimation over frequency from evenly spaced pilots of equal strength.
//!
//! Their covariance `A` is Toeplitz. One Levinson recursion gives the first column of `A⁻¹`, and
//! with it the Gohberg-Semencul formula applies `A⁻¹` by FFT. The error variance changes from one
//! pilot spacing to the next by what the last pilot told, less what the first will tell.

use std::fmt;
use std::sync::Arc;

use rustfft::{Fft, FftPlanner};

use super::C64;
use super::profile::DelayProfile;
use crate::wiener::toeplitz::levinson;

/// With fewer pilots or paths, the modes are as fast, and exact at any noise level.
const LEAST_PILOTS: usize = 16;
const LEAST_PATHS: usize = 48;
/// How far a frequency may lie off the lattice, in steps: far below any effect on an estimate.
const OFF_LATTICE: f64 = 1e-9;
/// A lattice with more points than this for each one in use is not worth filling.
const MOST_SPARSE: f64 = 16.0;
/// Under this share of noise, rounding would show in the error variances.
const LEAST_NOISE: f64 = 1e-9;
/// The power of a solve's residual, which bounds its effect, as a share of that of the noise.
const MOST_RESIDUAL: f64 = 1e-8;

/// What the combs of one estimator share. Point `(j, phase)` of the lattice lies `j + phase /
/// phases` pilot spacings after the first pilot, and is kept at `phase · size + j mod size`.
pub struct Lattice {
    pilots: usize,
    phases: usize,
    /// The least and the greatest `j`.
    span: (isize, isize),
    /// Where each wanted frequency is kept.
    outputs: Vec<usize>,
    /// The correlation at 0, 1, 2, … steps.
    lags: Vec<C64>,
    /// For each phase, the spectrum of the correlations with a pilot.
    kernels: Vec<Vec<C64>>,
    forward: Arc<dyn Fft<f64>>,
    inverse: Arc<dyn Fft<f64>>,
}

impl fmt::Debug for Lattice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Lattice of {} pilots", self.pilots)
    }
}

impl PartialEq for Lattice {
    fn eq(&self, other: &Self) -> bool {
        (self.pilots, &self.outputs, &self.lags) == (other.pilots, &other.outputs, &other.lags)
    }
}

impl Lattice {
    /// `pilots` and `all` are ascending, and `all` holds both the pilots and the `wanted`.
    pub fn new(
        profile: &DelayProfile,
        pilots: &[f64],
        wanted: &[f64],
        all: &[f64],
    ) -> Option<Self> {
        let count = pilots.len();
        if count < LEAST_PILOTS || (profile.diffuse.is_none() && profile.delays.len() < LEAST_PATHS)
        {
            return None;
        }
        let spacing = (pilots[count - 1] - pilots[0]) / (count - 1) as f64;
        let gaps = all.windows(2).map(|pair| pair[1] - pair[0]);
        let least_gap = gaps
            .filter(|&gap| gap > OFF_LATTICE * spacing)
            .fold(spacing, f64::min);
        let phases = (spacing / least_gap).round();
        let step = spacing / phases;
        let is_dense = (all[all.len() - 1] - all[0]) / step <= MOST_SPARSE * all.len() as f64;
        let place = |frequency: f64| {
            let steps = (frequency - pilots[0]) / step;
            ((steps - steps.round()).abs() <= OFF_LATTICE).then_some(steps.round() as isize)
        };
        let phases = is_dense.then_some(phases as isize)?;
        if !(0..)
            .zip(pilots)
            .all(|(i, &at)| place(at) == Some(i * phases))
        {
            return None;
        }
        let [first, last] =
            [place(all[0])?, place(all[all.len() - 1])?].map(|k| k.div_euclid(phases));
        let first_lag = first - (count as isize - 1);
        let size = fast_size((last - first_lag + 1) as usize);
        let kept_at = |k: isize| {
            let j = k.div_euclid(phases).rem_euclid(size as isize);
            (k.rem_euclid(phases) * size as isize + j) as usize
        };
        let outputs = wanted.iter().map(|&at| place(at).map(kept_at));
        let outputs = outputs.collect::<Option<_>>()?;
        let lags = 0..phases * (last.max(-first_lag) + 1);
        let mut planner = FftPlanner::new();
        let mut lattice = Self {
            pilots: count,
            phases: phases as usize,
            span: (first, last),
            outputs,
            lags: lags.map(|k| profile.correlation(k as f64 * step)).collect(),
            kernels: Vec::new(),
            forward: planner.plan_fft_forward(size),
            inverse: planner.plan_fft_inverse(size),
        };
        for phase in 0..phases {
            let mut kernel = vec![C64::ZERO; size];
            for j in first_lag..=last {
                kernel[lattice.wrap(j)] = lattice.lag(j * phases + phase) / size as f64;
            }
            lattice.forward.process(&mut kernel);
            lattice.kernels.push(kernel);
        }
        Some(lattice)
    }

    fn size(&self) -> usize {
        self.forward.len()
    }

    fn wrap(&self, j: isize) -> usize {
        j.rem_euclid(self.size() as isize) as usize
    }

    fn lag(&self, steps: isize) -> C64 {
        crate::wiener::toeplitz::at_lag(&self.lags, steps)
    }

    /// The spectrum of a value for each pilot.
    fn spectrum(&self, values: &[C64]) -> Vec<C64> {
        let mut padded = vec![C64::ZERO; self.size()];
        padded[..self.pilots].copy_from_slice(&values[..self.pilots]);
        self.forward.process(&mut padded);
        padded
    }

    /// At each point of the first `phases`, the sum of `weights` times its correlations with the
    /// pilots.
    fn spread(&self, weights: &[C64], phases: usize) -> Vec<C64> {
        let (spectrum, mut points) = (self.spectrum(weights), Vec::new());
        for kernel in &self.kernels[..phases] {
            points.extend(kernel.iter().zip(&spectrum).map(|(a, b)| a * b));
        }
        self.inverse.process(&mut points);
        points
    }
}

/// The least of 4, 5, 6 and 8 times a power of two that holds `len`.
fn fast_size(len: usize) -> usize {
    let unit = len.next_power_of_two().max(8) / 8;
    let mut sizes = [5, 6].into_iter().map(|factor| factor * unit);
    sizes.find(|&size| size >= len).unwrap_or(8 * unit)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comb {
    lattice: Arc<Lattice>,
    /// The spectra of the triangular Toeplitz `U` and `V` in `A⁻¹ = U Uᴴ − V Vᴴ`.
    generators: [Vec<C64>; 2],
}

impl Comb {
    /// With the error variance at each wanted frequency. It declines where the noise is too weak
    /// for its accuracy.
    pub fn new(lattice: &Arc<Lattice>, noise: f64) -> Option<(Self, Vec<f64>)> {
        let (count, phases, size) = (lattice.pilots, lattice.phases, lattice.size());
        let power = lattice.lags[0].re;
        if noise < LEAST_NOISE * power {
            return None;
        }
        let mut auto: Vec<C64> = lattice
            .lags
            .iter()
            .step_by(phases)
            .take(count)
            .copied()
            .collect();
        auto[0] += noise;
        let mut unit = vec![C64::ZERO; count];
        unit[0] = C64::ONE;
        let mut first = levinson(&auto, &unit, 0.0).taps?;
        let scale = first[0].re.sqrt().recip();
        first.iter_mut().for_each(|entry| *entry *= scale);
        let last: Vec<C64> = first.iter().rev().map(C64::conj).collect();
        let shifted = [&[C64::ZERO], &last[..]].concat();
        // Each takes part in two transforms that are not normalised.
        let generators = [&first, &shifted].map(|column| {
            let spectrum = lattice.spectrum(column).into_iter();
            spectrum.map(|entry| entry / size as f64).collect()
        });
        let comb = Self {
            lattice: lattice.clone(),
            generators,
        };

        let [by_first, by_last] = [&first, &last].map(|column| lattice.spread(column, phases));
        let (middle, mut errors) = (count as isize / 2, vec![0.0; phases * size]);
        for phase in 0..phases {
            let at = |j: isize| phase * size + lattice.wrap(j);
            let rise = |j: isize| by_last[at(j)].norm_sqr() - by_first[at(j + 1)].norm_sqr();
            errors[at(middle)] = comb.error_at(middle * phases as isize + phase as isize, noise)?;
            for j in middle..lattice.span.1 {
                errors[at(j + 1)] = errors[at(j)] + rise(j);
            }
            for j in (lattice.span.0..middle).rev() {
                errors[at(j)] = errors[at(j + 1)] - rise(j);
            }
        }
        let errors: Vec<f64> = lattice.outputs.iter().map(|&at| errors[at]).collect();
        errors
            .iter()
            .all(|&error| error > 0.0)
            .then_some((comb, errors))
    }

    /// The error variance `steps` after the first pilot, of the weights as `solve` finds them.
    fn error_at(&self, steps: isize, noise: f64) -> Option<f64> {
        let lattice = &*self.lattice;
        let pilots = (0..lattice.pilots).map(|i| (i * lattice.phases) as isize);
        let cross: Vec<C64> = pilots.map(|at| lattice.lag(at - steps)).collect();
        let (weights, power) = (self.solve(&cross), lattice.lags[0].re);
        let (mut error, mut missed, mut whole) = (power, 0.0, 0.0);
        for ((cross, weight), reached) in
            cross.iter().zip(&weights).zip(lattice.spread(&weights, 1))
        {
            let residual = reached + noise * weight - cross;
            error += (weight.conj() * (residual - cross)).re;
            missed += (residual / power).norm_sqr();
            whole += (cross / power).norm_sqr();
        }
        (missed <= MOST_RESIDUAL * whole * (noise / power).min(1.0)).then_some(error)
    }

    /// `A⁻¹ values`, followed by padding.
    fn solve(&self, values: &[C64]) -> Vec<C64> {
        let lattice = &*self.lattice;
        let (spectrum, mut sum) = (lattice.spectrum(values), vec![C64::ZERO; lattice.size()]);
        for (generator, sign) in self.generators.iter().zip([1.0, -1.0]) {
            let products = generator.iter().zip(&spectrum).map(|(a, b)| a.conj() * b);
            let mut half: Vec<C64> = products.collect();
            lattice.inverse.process(&mut half);
            half[lattice.pilots..].fill(C64::ZERO);
            lattice.forward.process(&mut half);
            for ((sum, a), b) in sum.iter_mut().zip(generator).zip(half) {
                *sum += a * b * sign;
            }
        }
        lattice.inverse.process(&mut sum);
        sum
    }

    /// Appends the response at each wanted frequency.
    pub fn estimate(&self, observed: &[C64], out: &mut Vec<C64>) {
        let points = self
            .lattice
            .spread(&self.solve(observed), self.lattice.phases);
        out.extend(self.lattice.outputs.iter().map(|&at| points[at]));
    }
}
