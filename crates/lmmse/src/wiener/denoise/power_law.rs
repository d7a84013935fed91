//! The spectrum of a scene, from a blurred and noisy image of it.

use num_complex::Complex;

/// From white to far smoother than natural scenes, which are near 1.
const SLOPES: [f64; 9] = [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0];
/// The law levels off at a wavelength of about 200 pixels, which keeps the border's system tame.
const KNEE: f64 = 1e-3;
/// Enough bins to fix three parameters to about 2%.
const SAMPLED_BINS: usize = 8192;
/// Fisher scoring settles well within this many steps from any start.
const ROUNDS: usize = 16;
/// The shares of its bound between which the noise is looked for. The bound is itself an estimate.
const NOISE_RANGE: [f64; 2] = [0.25, 1.1];

/// The spectrum strength · roughness^−slope under which the blurred `powers` are most likely (Whittle).
///
/// The noise has a variance of 1, or at most that if it `is_bound`. Returns the spectrum in units of
/// the noise, and the variance of that.
pub fn power_law(
    roughness: &[f64],
    response: &[Complex<f64>],
    powers: &[f64],
    is_bound: bool,
) -> (Vec<f64>, f64) {
    let law = |k: usize, slope: f64| (roughness[k] + KNEE).powf(-slope);
    let stride = (powers.len() / SAMPLED_BINS) | 1;
    let fit = |slope: f64| {
        let sample = (0..powers.len()).step_by(stride);
        let bins: Vec<_> = sample
            .map(|k| (law(k, slope) * response[k].norm_sqr(), powers[k]))
            .collect();
        let (mut strength, mut noise) = (1.0, 1.0);
        for _ in 0..ROUNDS {
            // Least squares with the weights 1/expected², for each parameter in turn.
            let mut sums = [0.0; 5];
            for &(shape, power) in &bins {
                let weight = f64::powi(strength * shape + noise, -2);
                let terms = [1.0, shape, shape * shape, power, power * shape];
                sums = std::array::from_fn(|i| sums[i] + weight * terms[i]);
            }
            let [one, h, hh, p, ph] = sums;
            strength = ((ph - noise * h) / hh).max(strength / 4.0);
            if is_bound {
                noise = ((p - strength * h) / one).clamp(NOISE_RANGE[0], NOISE_RANGE[1]);
            }
        }
        let expected = bins
            .iter()
            .map(|(shape, power)| (strength * shape + noise, power));
        let cost: f64 = expected
            .map(|(expected, power)| expected.ln() + power / expected)
            .sum();
        (cost, strength, slope, noise)
    };
    let best = SLOPES
        .map(fit)
        .into_iter()
        .min_by(|a, b| a.0.total_cmp(&b.0));
    let (_, strength, slope, noise) = best.expect("there are slopes");
    let spectrum = (0..powers.len()).map(|k| strength / noise * law(k, slope));
    (spectrum.collect(), noise)
}
