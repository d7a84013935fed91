//! How much of the floor of a spectrum is white noise.
//!
//! The floor only bounds the noise from above: a random walk has one with no noise at all. So where
//! the spectrum slopes towards its floor, it is fitted as white noise plus a low-order process, and
//! the process gets its share.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

/// A denoiser does no harm if it assumes up to this multiple of the true noise variance.
const HARMLESS: f64 = 2.0;
/// No spectrum follows a model more closely than this share, however long the series.
const MODEL_ERROR: f64 = 0.015;
/// Bands within this many standard errors of the floor are part of it.
const FLAT: f64 = 2.8;
/// The fall in χ² that shows a slope, and the rise that another model may have and still be credible.
const SLOPED: f64 = 12.0;
const CREDIBLE: f64 = 6.0;
/// The rise in χ² that bounds the noise from below within one model, which is about 92% sure.
const BOUND: f64 = 2.0;
/// A floor within this factor of the lowest counts as the same.
const REACHED: f64 = 1.15;
/// A stationary process shows in the differences as much as its spectrum says, and rare steps hardly
/// at all. Steps are the cause if the differences are below this share of what the spectrum says, and
/// within this factor of the floor.
const STEPS: [f64; 2] = [0.75, 1.15];
/// The least of the floors, which share most of their scatter, is low by this many standard errors.
const LUCK: f64 = 0.6;
/// The weaker bands are this many eighths of all.
const WEAKER_EIGHTHS: usize = 5;
/// The fewest bands through which a slope is fitted.
const FEWEST_BANDS: usize = 4;

/// The spectrum of a process, at a distance d in cycles per sample from its weakest frequency.
#[derive(Clone, Copy)]
pub enum Process {
    /// (1 + ρ cos 2πd)⁻ᵖ: of first order with p = 1, summed noise with ρ = 1, and the flank of a
    /// resonance with ρ > 1.
    Recursive(f64, i32),
    /// (½ − d)⁻ᵖ, such as flicker noise.
    PowerLaw(i32),
}

use Process::{PowerLaw, Recursive};

/// Each falls by 1.6 or more over the weaker half of the band. A flatter one counts as noise.
#[rustfmt::skip]
pub const IN_SERIES: &[Process] = &[
    Recursive(0.6, 1), Recursive(0.72, 1), Recursive(0.82, 1), Recursive(0.9, 1), Recursive(0.96, 1),
    Recursive(1.0, 1), Recursive(0.6, 2), Recursive(0.8, 2), Recursive(0.92, 2), Recursive(1.0, 2),
    Recursive(1.1, 2), Recursive(1.25, 2), Recursive(1.5, 2), Recursive(2.0, 2), Recursive(0.8, 3),
    Recursive(1.0, 3), PowerLaw(1), PowerLaw(2), PowerLaw(3),
];
/// Natural scenes are like summed noise.
pub const IN_IMAGES: &[Process] = &[Recursive(1.0, 1), Recursive(1.0, 2), Recursive(1.0, 3)];

impl Process {
    /// It is NaN beyond a resonance.
    fn power(self, distance: f64) -> f64 {
        let (base, exponent) = match self {
            Recursive(rho, exponent) => (1.0 + rho * (TAU * distance).cos(), exponent),
            PowerLaw(exponent) => (0.5 - (distance - distance.round()).abs(), exponent),
        };
        if base > 0.0 {
            base.powi(-exponent)
        } else {
            f64::NAN
        }
    }
}

/// The variance of the noise.
#[derive(Clone, Copy, Default)]
pub struct Level {
    /// The most that a denoiser may assume without a risk of harm.
    pub safe: f64,
    /// How much more there may well be, which the denoiser then leaves.
    pub doubt: f64,
    /// The most that there can be: the floor of the spectrum.
    pub floor: f64,
}

/// A measured power.
#[derive(Clone, Copy)]
pub struct Band {
    /// In cycles per sample.
    pub frequency: f64,
    /// The standard deviation of the frequencies that the band takes in.
    pub width: f64,
    pub power: f64,
    /// The standard error of the power, as a share of it.
    pub scatter: f64,
}

impl Band {
    fn precision(&self) -> f64 {
        1.0 / (self.scatter.powi(2) + MODEL_ERROR.powi(2))
    }
}

/// White noise and a process, fitted to some bands.
#[derive(Clone, Copy)]
struct Fit {
    noise: f64,
    std_error: f64,
    misfit: f64,
}

impl Fit {
    /// The most noise that is safe to assume, if there may be this many standard errors less.
    fn safe(&self, std_errors: f64) -> f64 {
        HARMLESS * (self.noise - std_errors * self.std_error).max(0.0)
    }
}

/// The variance of the white noise, from the bands that each size of frame sees, shortest first.
///
/// `differences` is half the typical squared step between neighbours.
pub fn noise_under(spectra: &[Vec<Band>], differences: f64, processes: &[Process]) -> Level {
    let floors: Vec<Fit> = spectra.iter().map(|bands| lowest(bands)).collect();
    let Some(floor) = floors.iter().min_by(|a, b| a.noise.total_cmp(&b.noise)) else {
        return Level {
            safe: 0.0,
            doubt: differences,
            floor: differences,
        };
    };
    let level = floor.noise + LUCK * floor.std_error;
    let at_most = |safe: f64, likely: f64| {
        let safe = safe.min(level).min(floor.safe(2.0));
        Level {
            safe,
            doubt: likely.min(level).max(safe) - safe,
            floor: level,
        }
    };
    // Longer frames turn steps into a slope, so the shortest that reach the floor are asked.
    let reaches = |(bands, floor): &(&Vec<Band>, &Fit)| {
        bands.len() >= FEWEST_BANDS && floor.noise - FLAT * floor.std_error <= REACHED * level
    };
    let Some((bands, _)) = spectra.iter().zip(&floors).find(reaches) else {
        return at_most(level, level);
    };
    let stepped = |band: &Band| band.power * (1.0 - (TAU * band.frequency).cos());
    let expected = bands.iter().map(stepped).sum::<f64>() / bands.len() as f64;
    let has_steps = differences < STEPS[0] * expected
        && differences < STEPS[1] * (floor.noise - floor.std_error);
    // A real process is weakest at one end of the band, and a complex one anywhere.
    let places = if bands.iter().any(|band| band.frequency > 0.5) {
        8
    } else {
        2
    };
    let weakest = (0..places).map(|place| f64::from(place) / f64::from(places));
    let slopes = weakest
        .filter(|_| !has_steps)
        .filter_map(|at| under_slope(bands, at, level, processes));
    let (safe, likely) = slopes
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap_or((level, level));
    at_most(safe, likely)
}

/// The mean of the lowest bands, as many as differ only by their scatter.
fn lowest(bands: &[Band]) -> Fit {
    let mut sorted = bands.to_vec();
    sorted.sort_by(|a, b| a.power.total_cmp(&b.power));
    let is_flat = |&len: &usize| {
        let top = &sorted[len - 1];
        (top.power / flat(&sorted[..len - 1]).noise).ln() <= FLAT / top.precision().sqrt()
    };
    flat(&sorted[..(2..=sorted.len()).rev().find(is_flat).unwrap_or(1)])
}

fn flat(bands: &[Band]) -> Fit {
    let precision: f64 = bands.iter().map(Band::precision).sum();
    let noise = bands
        .iter()
        .map(|band| band.power * band.precision())
        .sum::<f64>()
        / precision;
    Fit {
        noise,
        std_error: noise / precision.sqrt(),
        misfit: misfit(bands, |_| noise),
    }
}

fn misfit(bands: &[Band], model: impl Fn(usize) -> f64) -> f64 {
    let term = |(k, band): (usize, &Band)| {
        // A symmetric measure that is close to the squared logarithm of the ratio.
        let ratio = band.power / model(k);
        (ratio + ratio.recip() - 2.0) * band.precision()
    };
    bands.iter().enumerate().map(term).sum()
}

/// The safe and the likely noise under a spectrum that falls to about `level` at the frequency
/// `weakest`, if it does.
fn under_slope(
    bands: &[Band],
    weakest: f64,
    level: f64,
    processes: &[Process],
) -> Option<(f64, f64)> {
    let cosine = |band: &Band| (TAU * (band.frequency - weakest)).cos();
    let mut bands = bands.to_vec();
    bands.sort_by(|a, b| cosine(b).total_cmp(&cosine(a)));
    if bands.len() < FEWEST_BANDS
        || flat(&bands[..bands.len() / 4]).safe(2.0) > HARMLESS.powi(2) * level
    {
        return None;
    }
    // A band averages the spectrum over its width, which raises a steep one.
    let averaged = |process: Process, band: &Band| {
        let distance = band.frequency - weakest;
        process.power(distance - band.width) + process.power(distance + band.width)
    };
    let shape = |&process: &Process| bands.iter().map(|band| averaged(process, band)).collect();
    let shapes: Vec<Vec<f64>> = processes.iter().map(shape).collect();
    // The fit takes in as much of the spectrum as some model explains. The weaker bands are also asked
    // alone about a resonance, whose peak would favour a model that is too steep for them.
    let fewest = FEWEST_BANDS.max(bands.len() / 3);
    let is_flank = |process: &&Process| matches!(process, Recursive(1.0.., 2));
    let flanks: Vec<Vec<f64>> = processes.iter().filter(is_flank).map(shape).collect();
    let found = [
        widest_fit(&bands, &shapes, fewest..=bands.len()),
        widest_fit(&bands, &flanks, fewest..=bands.len() * WEAKER_EIGHTHS / 8),
    ];
    let (safe, likely) = found
        .into_iter()
        .flatten()
        .min_by(|a, b| a.0.total_cmp(&b.0))?;
    // The process may be flatter than any model, so its share of the floor is doubled. That gives up
    // only where the noise is under half the floor, and there is little to gain.
    let safe = (2.0 * safe - HARMLESS * level).max(0.0);
    Some((safe.min(likely.noise), likely.noise.max(likely.std_error)))
}

/// The safe noise and the best fit on the most bands that a model explains, if they slope.
fn widest_fit(
    bands: &[Band],
    shapes: &[Vec<f64>],
    lens: RangeInclusive<usize>,
) -> Option<(f64, Fit)> {
    for len in lens.rev() {
        let (bands, freedom) = (&bands[..len], (len - 2) as f64);
        let flat_misfit = flat(bands).misfit;
        if flat_misfit < SLOPED {
            break;
        }
        let fits: Vec<Fit> = shapes
            .iter()
            .filter_map(|shape| fit(bands, shape))
            .collect();
        let best = fits.iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit));
        // χ² has a mean of its degrees of freedom, and twice that variance.
        if let Some(&best) =
            best.filter(|best| best.misfit <= freedom + 3.0 * (2.0 * freedom).sqrt())
        {
            let credible = fits
                .iter()
                .filter(|fit| fit.misfit <= best.misfit + CREDIBLE);
            let safe =
                credible.map(|fit| fit.safe((best.misfit + BOUND - fit.misfit).max(0.0).sqrt()));
            return (flat_misfit - best.misfit > SLOPED)
                .then(|| (safe.fold(f64::MAX, f64::min), best));
        }
    }
    None
}

/// Fits noise + strength · shape by reweighted least squares, with neither below 0.
fn fit(bands: &[Band], shape: &[f64]) -> Option<Fit> {
    let (mut noise, mut strength, mut std_error) = (0.0, 0.0, 0.0);
    // Powers in units of the first keep their squares in range.
    let unit = bands[0].power;
    for round in 0..2 {
        let mut sums = [0.0; 5];
        for (band, &h) in bands.iter().zip(shape) {
            let power = band.power / unit;
            let expected: f64 = if round == 0 {
                power
            } else {
                noise + strength * h
            };
            let weight = band.precision() / expected.powi(2);
            let terms = [1.0, h, h * h, power, power * h];
            sums = std::array::from_fn(|i| sums[i] + weight * terms[i]);
        }
        let [one, h, hh, p, ph] = sums;
        let determinant = one * hh - h * h;
        noise = ((hh * p - h * ph) / determinant).max(0.0).min(p / one);
        strength = ((ph - noise * h) / hh).max(0.0);
        std_error = (hh / determinant).sqrt();
    }
    let misfit = misfit(bands, |k| unit * (noise + strength * shape[k]));
    misfit.is_finite().then_some(Fit {
        noise: noise * unit,
        std_error: std_error * unit,
        misfit,
    })
}
