//! A correction to a time-invariant smoother, for signals that come in bursts.
//!
//! Where signal and noise are about equal, the smoother passes too little of a burst and too much of
//! a lull. With `d` that band of the input and `w` a measure of how quiet it is nearby, the
//! correction is `(a + b w) d`. Stein's unbiased risk estimate is quadratic in `a` and `b`, so it
//! gives them in closed form, and also says whether the correction is worth making.

use super::convolution::Convolver;
use crate::{Result, Scalar};

/// The local power of the band, over that of its noise, at which it counts as half quiet.
const HALF_QUIET: f64 = 5.0;
/// The least saving, in noise variances over the whole series, that is not put down to chance.
const SIGNIFICANT: f64 = 25.0;
/// A larger gain on the band would mean that the noise is not as it was said to be.
const LARGEST_GAIN: f64 = 5.0;

/// A zero-phase filter of odd length, and the share of the spectrum that it passes.
pub struct Band<T> {
    pub taps: Vec<T>,
    pub width: f64,
}

/// Corrects `smoothed` away from its edges, if that helps. Returns the fall in mean squared error.
pub fn follow<T: Scalar>(
    band: &Band<T>,
    noise: f64,
    noisy: &[T],
    smoothed: &mut [T],
) -> Result<f64> {
    let middle = band.taps.len() / 2;
    let band_noise = noise
        * band
            .taps
            .iter()
            .map(|tap| tap.modulus_squared())
            .sum::<f64>();
    if band_noise == 0.0 {
        return Ok(0.0);
    }
    let d = Convolver::new(&band.taps).inside(noisy)?;
    let (noisy, smoothed) = (&noisy[middle..], &mut smoothed[middle..]);

    // A triangle that spans a few independent samples of the band.
    let reach = ((2.0 / band.width) as usize + 1).min(middle);
    let unit = HALF_QUIET * band_noise * ((reach + 1) as f64).powi(2);
    let window: Vec<f64> = (0..=2 * reach)
        .map(|k| (reach + 1 - k.abs_diff(reach)) as f64)
        .collect();
    let mut quiet: Vec<f64> = d.iter().map(|d| d.modulus_squared()).collect();
    quiet = Convolver::new(&window).centred(&quiet)?;
    quiet
        .iter_mut()
        .for_each(|power| *power = unit / (unit + power.max(0.0)));
    // How the local power moves with the sample at its centre.
    let taps = band.taps[middle - reach..].iter().zip(&window);
    let slope =
        Convolver::new(&taps.map(|(tap, &w)| tap.scale(w)).collect::<Vec<T>>()).centred(&d)?;

    let (own, slope_scale) = (band.taps[middle].real(), 2.0 / (T::PARTS as f64 * unit));
    let (mut gram, mut pull) = ([0.0; 3], [0.0; 2]);
    for (n, (&d, &w)) in d.iter().zip(&quiet).enumerate() {
        let power = d.modulus_squared();
        let plain = (d.conjugate() * (noisy[n] - smoothed[n])).real() - noise * own;
        let feedback = noise * slope_scale * (d * slope[n].conjugate()).real();
        gram = [
            gram[0] + power,
            gram[1] + w * power,
            gram[2] + w * w * power,
        ];
        pull = [pull[0] + plain, pull[1] + w * (plain + w * feedback)];
    }
    let determinant = gram[0] * gram[2] - gram[1] * gram[1];
    let a = (gram[2] * pull[0] - gram[1] * pull[1]) / determinant;
    let b = (gram[0] * pull[1] - gram[1] * pull[0]) / determinant;
    let saving = a * pull[0] + b * pull[1];
    let credible =
        gram[0] > 0.5 * band_noise * d.len() as f64 && a.abs().max((a + b).abs()) < LARGEST_GAIN;
    if !(credible && saving > SIGNIFICANT * noise) {
        return Ok(0.0);
    }
    for ((y, d), w) in smoothed.iter_mut().zip(&d).zip(quiet) {
        *y += d.scale(a + b * w);
    }
    Ok(saving / d.len() as f64)
}
