//! The mix of the estimates with the input, and its error.
//!
//! Stein's unbiased risk estimate needs the derivative of the output in the input, through every
//! adaptive choice. Adding a little more noise and running again measures it (Monte Carlo SURE). Long
//! data is probed in excerpts, so this adds little to its cost.

use num_complex::Complex;

use super::spectrum::{frame_for, probe, stationary};
use crate::Result;
use crate::wiener::local::{Area, Colour, Field, Plan};

/// The input, the two passes, and the time-invariant filter.
const ESTIMATES: usize = 4;
/// The mix to take where the data says nothing, and how firmly, in noise variances of total risk.
const USUAL_MIX: [f64; ESTIMATES] = [0.0, 0.5, 0.5, 0.0];
const FIRMNESS: f64 = 8.0;
/// The size of a probe beside the noise: small for a derivative, but across the kinks of the blend.
const PROBE_SIZE: f64 = 0.1;
/// Short data is probed repeatedly, up to about this many values in all.
const PROBED_VALUES: usize = 4096;
const MOST_PROBES: usize = 8;
/// The sides of an excerpt of a series and of an image, which are several of the longest frames.
const EXCERPT: [usize; 2] = [8192, 96];
/// The rim of an excerpt is denoised less well than it is in the whole, and does not count.
const RIM: [usize; 2] = [1024, 10];
/// Excerpts cover one value in this many, but number between these bounds.
const EXCERPT_SHARE: usize = 24;
const EXCERPTS: [usize; 2] = [3, 16];

/// What to take from the data, and the mean squared error that is left, in units of the noise.
pub struct Outcome {
    pub removed: Field,
    pub risk: f64,
}

/// Noise of variance 1 in each real part: its colour, and the gains that make it from white noise.
pub struct Noise {
    pub colour: Colour,
    pub gains: Option<Vec<Complex<f64>>>,
    /// The longest frame whose noise the colour describes.
    pub longest_frame: usize,
}

/// What each estimate but the input removes.
struct Estimates {
    removed: Vec<Field>,
    freedom: f64,
}

struct Denoiser<'a> {
    plan: Plan,
    noise: &'a Noise,
}

/// Inner products, summed over everything probed. Estimate i removes rᵢ, and a probe b changes that
/// by sᵢ per unit of probe.
#[derive(Default)]
struct Products {
    count: f64,
    /// rᵢ · rⱼ.
    removed: [[f64; ESTIMATES]; ESTIMATES],
    /// sᵢ · sⱼ.
    changes: [[f64; ESTIMATES]; ESTIMATES],
    /// b · sᵢ.
    caught: [f64; ESTIMATES],
    /// b · b.
    probes: f64,
    freedom: f64,
}

impl Denoiser<'_> {
    fn estimates(&self, noisy: &Field) -> Result<Estimates> {
        // The time-invariant filter has no threshold, so it keeps any share by which a line seems
        // stronger than the spectrum says. Under a much shorter frame, the two smear alike.
        let frame = frame_for(noisy.width)
            .min(noisy.width)
            .min((self.noise.longest_frame / 4).max(8));
        let extended = self.plan.extend(noisy, frame)?;
        let first = self.plan.pass(noisy, extended.as_ref(), None)?;
        let pilot = noisy.plus(-1.0, &first.removed)?;
        let second = self.plan.pass(noisy, extended.as_ref(), Some(&pilot))?;
        drop(pilot);
        let mut removed = vec![first.removed, second.removed];
        if let Some(extended) = &extended {
            removed.push(stationary(noisy, extended, frame, &self.noise.colour)?);
        }
        Ok(Estimates {
            removed,
            freedom: second.freedom,
        })
    }

    /// Adds the products over the area `counted`.
    fn probe(
        &self,
        noisy: &Field,
        base: &Estimates,
        seed: usize,
        counted: Area,
        sums: &mut Products,
    ) -> Result<()> {
        let probe = probe(noisy, self.noise.gains.as_deref(), seed as u64)?;
        let mut changes = self.estimates(&noisy.plus(PROBE_SIZE, &probe)?)?.removed;
        for (change, base) in changes.iter_mut().zip(&base.removed) {
            *change = change.plus(-1.0, base)?.crop(counted)?;
            change.scale(PROBE_SIZE.recip());
        }
        let removed = base.removed.iter().map(|removed| removed.crop(counted));
        let (removed, probe) = (removed.collect::<Result<Vec<_>>>()?, probe.crop(counted)?);
        for i in 0..changes.len() {
            sums.caught[i + 1] += probe.inner(&changes[i]);
            for j in 0..changes.len() {
                sums.removed[i + 1][j + 1] += removed[i].inner(&removed[j]);
                sums.changes[i + 1][j + 1] += changes[i].inner(&changes[j]);
            }
        }
        let count = probe.values.len() as f64;
        sums.probes += probe.inner(&probe);
        sums.freedom += base.freedom * count;
        sums.count += count;
        Ok(())
    }
}

fn linear(mix: &[f64; ESTIMATES], terms: &[f64; ESTIMATES]) -> f64 {
    mix.iter().zip(terms).map(|(w, term)| w * term).sum()
}

fn quadratic(mix: &[f64; ESTIMATES], terms: &[[f64; ESTIMATES]; ESTIMATES]) -> f64 {
    linear(mix, &terms.map(|row| linear(mix, &row)))
}

impl Products {
    /// The weights of the first `used` estimates, not negative and adding to 1, of least risk.
    /// `values` is how many distinct values were probed.
    fn best_mix(&self, used: usize, values: f64) -> [f64; ESTIMATES] {
        // Moving weight between two estimates at a time converges well within this many rounds.
        const ROUNDS: usize = 50;
        let (mut mix, firmness) = (USUAL_MIX, FIRMNESS * self.count / values);
        let pairs = (0..used).flat_map(|i| (0..i).map(move |j| (i, j)));
        for (i, j) in pairs.cycle().take(ROUNDS * used * used) {
            let slope = |i: usize| {
                linear(&mix, &self.removed[i]) - self.caught[i] * self.count / self.probes
                    + firmness * (mix[i] - USUAL_MIX[i])
            };
            let gap = self.removed[i][i] + self.removed[j][j] - 2.0 * self.removed[i][j];
            let step = ((slope(j) - slope(i)) / (gap + 2.0 * firmness))
                .max(-mix[i])
                .min(mix[j]);
            (mix[i], mix[j]) = (mix[i] + step, mix[j] - step);
        }
        mix
    }

    /// The mean squared error of a mix.
    ///
    /// Stein's estimate is unbiased, but scatters by `scatter`, which swamps the error of a very
    /// smooth signal. The noise that passes scatters little, but leaves out the bias. So the second
    /// sets a log-normal prior, and the first is the evidence.
    fn risk(&self, mix: &[f64; ESTIMATES], scatter: f64) -> f64 {
        // Over many kinds of signal, the error is this multiple of the noise that passes, give or
        // take a factor of e to this power.
        const USUAL_RATIO: f64 = 1.05;
        const SPREAD: f64 = 0.4;
        let caught = linear(mix, &self.caught) / self.probes;
        let stein = 1.0 - 2.0 * caught + quadratic(mix, &self.removed) / self.count;
        let passed = 1.0 - 2.0 * caught + quadratic(mix, &self.changes) / self.probes;
        // For a posterior mean, the derivative is the error too (Tweedie), and so is the mean Wiener gain.
        // They scatter less at steps, and share the other half of a geometric mean.
        let [passed, derivative] =
            [passed, 1.0 - caught].map(|share| share.max(self.count.recip()));
        let usual = USUAL_RATIO * (passed * (derivative * self.freedom / self.count).sqrt()).sqrt();
        let grid = (-40..=200).map(|step| f64::from(step) / 10.0);
        let candidates = grid.map(|z| {
            let risk = usual * (SPREAD * z).exp();
            (risk, z * z + ((risk - stein) / scatter).powi(2))
        });
        candidates
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(stein, |best| best.0)
    }
}

fn interior(field: &Field, rim: usize) -> Area {
    let [x, y] = [field.width, field.height].map(|len| rim.min(len / 4));
    Area {
        x,
        y,
        width: field.width - 2 * x,
        height: field.height - 2 * y,
    }
}

/// Evenly scattered parts of a field, or none if it is small enough to probe whole.
fn excerpts(field: &Field) -> Vec<Area> {
    let side = EXCERPT[usize::from(!field.is_series())];
    let (width, height) = (side.min(field.width), side.min(field.height));
    let count = (field.len() / (EXCERPT_SHARE * width * height)).clamp(EXCERPTS[0], EXCERPTS[1]);
    if field.len() <= 2 * count * width * height {
        return Vec::new();
    }
    let area = |index: usize| {
        let place = index as f64 + 0.5;
        // Multiples of the golden ratio fall evenly, and in step with no pattern.
        let down = (place * 0.618_033_988_749_895).fract();
        let x = (place / count as f64 * (field.width - width) as f64) as usize;
        let y = (down * (field.height - height) as f64) as usize;
        Area {
            x,
            y,
            width,
            height,
        }
    };
    (0..count).map(area).collect()
}

/// Denoises a field whose mean is near 0.
pub fn denoise(noisy: &Field, noise: &Noise) -> Result<Outcome> {
    let denoiser = Denoiser {
        plan: Plan::new(noisy, &noise.colour).up_to(noise.longest_frame),
        noise,
    };
    let whole = denoiser.estimates(noisy)?;
    let (mut sums, excerpts) = (Products::default(), excerpts(noisy));
    for (seed, &area) in excerpts.iter().enumerate() {
        let part = noisy.crop(area)?;
        denoiser.probe(
            &part,
            &denoiser.estimates(&part)?,
            seed,
            interior(&part, RIM[usize::from(!part.is_series())]),
            &mut sums,
        )?;
    }
    if excerpts.is_empty() {
        for seed in 0..(PROBED_VALUES / noisy.values.len()).clamp(1, MOST_PROBES) {
            denoiser.probe(noisy, &whole, seed, interior(noisy, 0), &mut sums)?;
        }
    }
    let values = sums.count.min(noisy.values.len() as f64);
    let mix = sums.best_mix(whole.removed.len() + 1, values);
    // The power of the noise in a sample scatters the more, the less flat its spectrum is.
    let peaks = noise.gains.as_ref().map_or(1.0, |gains| {
        gains.iter().map(|gain| gain.re.powi(4)).sum::<f64>() / gains.len() as f64
    });
    let risk = sums.risk(&mix, (2.0 * peaks / values).sqrt());

    let mut estimates = whole.removed.into_iter();
    let mut removed = estimates.next().expect("there is a first pass");
    removed.scale(mix[1]);
    for (other, weight) in estimates.zip(&mix[2..]) {
        let pairs = removed.values.iter_mut().zip(&other.values);
        pairs.for_each(|(sum, value)| *sum += weight * value);
    }
    Ok(Outcome {
        removed,
        // The excerpts may have been easier or harder than the whole.
        risk: (risk * whole.freedom * sums.count / sums.freedom).min(1.0),
    })
}
