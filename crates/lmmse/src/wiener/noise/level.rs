//! Measuring the spectra from which the level of the noise is read.
//!
//! A signal need only be sparse in one transform, or weak in one band, to show the noise. So the
//! level is the least over several sizes of frame of the floor of the spectrum, with each band's power
//! measured so that a minority of strong coefficients does not count.

use num_complex::Complex;

use super::floor::{Band, IN_IMAGES, IN_SERIES, Level, noise_under};
use crate::Result;
use crate::linalg::hermitian_eigen;
use crate::wiener::convolution::Transform;
use crate::wiener::local::{Field, hann, total};
use crate::wiener::series::Windows;

/// The sides of the frames, for a series and for an image.
const FRAMES: [&[usize]; 2] = [&[8, 32, 128, 512, 2048], &[8, 16]];
/// For each size, frames of about this many values are looked at.
const MOST_VALUES: usize = 1 << 19;
/// Frames of this many values are transformed, which fixes the level to 1%.
const ENOUGH_VALUES: usize = 1 << 16;
/// Bands between the frequencies 0 and ½, and the fewest coefficients that one should have.
const MOST_BANDS: usize = 16;
const FEWEST_IN_BAND: usize = 24;
/// A power counts as noise up to this multiple of the level. Noise passes it one time in 20.
const CUT: f64 = 3.0;
/// Coefficients per independent one: Hann's window ties neighbouring bins and frames (2.1), and the
/// cut wastes some of the rest (1.7).
const REDUNDANCY: f64 = 3.5;
/// Differences below this, in data whose range is 1, are rounding.
const ROUNDING: f64 = 64.0 * f64::EPSILON;

/// The variance of the noise in each real part of a field whose range is about 1.
pub fn estimate(field: &Field) -> Result<Level> {
    if is_mostly_smooth(field) || is_predictable(field)? {
        return Ok(Level::default());
    }
    let side = if field.is_series() {
        field.width / 2
    } else {
        field.width.min(field.height)
    };
    let sizes = FRAMES[usize::from(!field.is_series())].iter();
    let spectra = sizes
        .filter(|&&size| size <= side)
        .map(|&size| bands(field, size));
    let spectra: Vec<_> = spectra.filter(|bands| !bands.is_empty()).collect();
    let processes = if field.is_series() {
        IN_SERIES
    } else {
        IN_IMAGES
    };
    Ok(noise_under(&spectra, differences(field), processes))
}

/// Half the typical squared step between neighbours, less the local slope. White noise gives its
/// variance.
fn differences(field: &Field) -> f64 {
    const RUN: usize = 17;
    let runs = field.values.len() / RUN;
    let mut powers = Vec::new();
    for run in field
        .values
        .chunks_exact(RUN)
        .step_by(4 * runs * RUN / ENOUGH_VALUES + 1)
    {
        let steps: [f64; RUN - 1] = std::array::from_fn(|n| run[n + 1] - run[n]);
        let mut sorted = steps;
        sorted.sort_unstable_by(f64::total_cmp);
        let middle = &sorted[2..RUN - 3];
        let slope = middle.iter().sum::<f64>() / middle.len() as f64;
        // Steps two apart share no sample, so the sum of their squares is exponential.
        powers.extend(
            steps
                .windows(3)
                .map(|near| ((near[0] - slope).powi(2) + (near[2] - slope).powi(2)) / 4.0),
        );
    }
    if powers.is_empty() {
        powers.extend(
            field
                .values
                .windows(2)
                .map(|pair| (pair[1] - pair[0]).powi(2) / 2.0),
        );
    }
    robust_mean(&powers)
}

/// Whether most samples continue the parabola through the three before them, as no noise would let them.
fn is_mostly_smooth(field: &Field) -> bool {
    let is_smooth = |x: &&[f64]| (x[3] - x[0] + 3.0 * (x[1] - x[2])).abs() <= ROUNDING;
    let is_plane_smooth = |plane| {
        let windows = field
            .plane(plane)
            .windows(4)
            .step_by(field.len() / ENOUGH_VALUES + 1);
        2 * windows.clone().filter(is_smooth).count() >= windows.len()
    };
    (0..field.planes).all(is_plane_smooth)
}

/// Whether a series obeys a short recursion exactly, as a few tones, decays and powers do.
fn is_predictable(field: &Field) -> Result<bool> {
    const LAGS: usize = 12;
    let is_singular = |values: &[f64]| {
        let windows = Windows::new(values, LAGS.min(values.len() / 3).max(1))?;
        let (powers, _) = hermitian_eigen(&windows.products)?;
        Ok(powers[0] <= 4.0 * f64::EPSILON * powers.max())
    };
    Ok(field.is_series()
        && is_singular(field.plane(0))?
        && is_singular(field.plane(field.planes - 1))?)
}

/// The mean of exponential variables, from those that are not too large to be among them.
fn robust_mean(powers: &[f64]) -> f64 {
    const ROUNDS: usize = 4;
    let mean_below_cut = 1.0 - CUT / CUT.exp_m1();
    // A sample is enough for a start.
    let stride = powers.len() / 256 + 1;
    let mut sample: Vec<f64> = powers.iter().step_by(stride).copied().collect();
    let middle = sample.len() / 2;
    let median = *sample.select_nth_unstable_by(middle, f64::total_cmp).1;
    (0..ROUNDS).fold(median / 2f64.ln(), |level, _| {
        let (mut sum, mut count) = (0.0, 0u32);
        for &power in powers.iter() {
            let is_noise = u32::from(power <= CUT * level);
            (sum, count) = (sum + power * f64::from(is_noise), count + is_noise);
        }
        sum / f64::from(count.max(1)) / mean_below_cut
    })
}

/// The corners of frames that overlap by half. Where there are many, it takes those in the quietest
/// surroundings, which hold the least signal. A frame's own noise has no say in that, so there is no bias.
fn quiet_places(field: &Field, size: usize, rows: usize) -> Vec<(usize, usize)> {
    let counts = [(field.width, size), (field.height, rows)];
    let [across, down] = counts.map(|(len, size)| (len - size) / size.div_ceil(2) + 1);
    let frames = (across * down).min(MOST_VALUES / (size * rows));
    let places = (0..frames).map(|index| index * across * down / frames);
    let places = places.map(|place| (place % across * size / 2, place / across * rows / 2));
    let kept = ENOUGH_VALUES / (size * rows);
    if frames <= kept {
        return places.collect();
    }
    let energy = |x: usize, y: usize| {
        let lines = || (y..y + rows).map(|y| &field.row(0, y)[x..][..size]);
        let first = field.row(0, y)[x];
        let (sum, squares) = lines().fold((0.0, 0.0), |(sum, squares), line| {
            (
                sum + total(line, |v| v - first),
                squares + total(line, |v| (v - first) * (v - first)),
            )
        });
        let energy = squares - sum * sum / (size * rows) as f64;
        // Beside silence or saturation, the frame itself is likely to hold some.
        if energy > ROUNDING * ROUNDING {
            energy
        } else {
            f64::INFINITY
        }
    };
    let surroundings = |(x, y): (usize, usize)| {
        let before = x.checked_sub(size).map_or(f64::INFINITY, |x| energy(x, y));
        let after = if x + 2 * size <= field.width {
            energy(x + size, y)
        } else {
            f64::INFINITY
        };
        (before + after, (x, y))
    };
    let mut ranked: Vec<_> = places.map(surroundings).collect();
    ranked.select_nth_unstable_by(kept, |a, b| a.0.total_cmp(&b.0));
    ranked[..kept].iter().map(|frame| frame.1).collect()
}

/// The power in each band of the Fourier transforms of frames of this size.
fn bands(field: &Field, size: usize) -> Vec<Band> {
    let (is_complex, rows) = (field.planes == 2, if field.is_series() { 1 } else { size });
    let (window, transform) = (hann(size), Transform::new(size));
    let places = quiet_places(field, size, rows);
    let frames = places.len();

    // The window spreads the mean over the bins next to 0, and half the bins of real data repeat.
    let signed = |k: usize| {
        if 2 * k < size {
            k as isize
        } else {
            k as isize - size as isize
        }
    };
    let mut bins: Vec<(usize, f64)> = (0..size * rows)
        .filter_map(|at| {
            let (kx, ky) = (signed(at / rows), signed(at % rows));
            let is_new = is_complex || kx > 0 || (kx == 0 && ky > 0);
            let sine = |k: isize| {
                (std::f64::consts::PI * k as f64 / size as f64)
                    .sin()
                    .powi(2)
            };
            let frequency = match field.is_series() {
                true => (at as f64) / size as f64,
                // The frequency in a series at which differences have the same gain.
                false => ((sine(kx) + sine(ky)) / 2.0).sqrt().asin() / std::f64::consts::PI,
            };
            (is_new && kx.abs().max(ky.abs()) > 1).then_some((at, frequency))
        })
        .collect();
    bins.sort_by(|a, b| a.1.total_cmp(&b.1));
    let count = (bins.len() * frames / FEWEST_IN_BAND).clamp(1, MOST_BANDS * field.planes);
    let groups: Vec<_> = bins.chunks(bins.len().div_ceil(count)).collect();
    let mut powers: Vec<Vec<f64>> = groups
        .iter()
        .map(|group| Vec::with_capacity(group.len() * frames))
        .collect();

    let (mut frame, mut turned, mut scratch) =
        (Vec::new(), vec![Complex::ZERO; size * rows], Vec::new());
    let (imaginary, scale) = (
        f64::from(is_complex),
        ((size * rows * field.planes) as f64).recip(),
    );
    for (x, y) in places {
        frame.clear();
        for row in 0..rows {
            let height = if rows > 1 { window[row] } else { 1.0 };
            let [re, im] = [0, field.planes - 1].map(|plane| &field.row(plane, y + row)[x..]);
            let values = re.iter().zip(im).zip(&window);
            frame.extend(
                values.map(|((&re, &im), w)| Complex::new(re, im * imaginary) * (w * height)),
            );
        }
        transform.in_place(&mut frame, &mut scratch);
        if rows > 1 {
            (0..size * size).for_each(|at| turned[at] = frame[at % size * size + at / size]);
            transform.in_place(&mut turned, &mut scratch);
            std::mem::swap(&mut frame, &mut turned);
        }
        // Silence and saturation say nothing of the noise elsewhere.
        if bins
            .iter()
            .any(|&(at, _)| frame[at].norm_sqr() * scale > ROUNDING * ROUNDING)
        {
            for (powers, group) in powers.iter_mut().zip(&groups) {
                powers.extend(group.iter().map(|&(at, _)| frame[at].norm_sqr() * scale));
            }
        }
    }
    let filled = powers
        .iter()
        .zip(groups)
        .filter(|(powers, _)| !powers.is_empty());
    let band = |(powers, group): (&Vec<f64>, &[(usize, f64)])| Band {
        frequency: group.iter().map(|bin| bin.1).sum::<f64>() / group.len() as f64,
        // Hann's window spreads a bin with a variance of ⅓, and the group is about uniform.
        width: (1.0 / (3 * size * size) as f64
            + (group[group.len() - 1].1 - group[0].1).powi(2) / 12.0)
            .sqrt(),
        power: robust_mean(powers).max(f64::MIN_POSITIVE),
        scatter: (REDUNDANCY / powers.len() as f64).sqrt(),
    };
    filled.map(band).collect()
}
