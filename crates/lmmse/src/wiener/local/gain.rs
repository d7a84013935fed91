//! How much of a coefficient is noise. Every transform, in one dimension or two, shrinks by this.

use fearless_simd::prelude::*;

/// A frame that keeps nothing still has a finite weight.
const LEAST_RISK: f64 = 1e-4;

/// The gain as a function of a power, which is in units of the coefficient's noise.
#[derive(Clone, Copy)]
pub enum Rule {
    /// t⁴/(1 + t⁴) for t = the coefficient's own power over `level`: a threshold with a derivative.
    /// The power is the mean square of `parts` real numbers.
    Threshold { level: f64, parts: usize },
    /// p/(1 + p) for the power p of a pilot estimate.
    Wiener,
}

impl Rule {
    /// Replaces each power by the share of its coefficient to remove, which is 1 − gain.
    ///
    /// Returns the sums over `variances` of the gain, which is the risk if the gain is right, and of
    /// the derivative of the output in the input, which Stein's estimate needs.
    #[inline(always)]
    pub fn apply<S: Simd>(
        self,
        simd: S,
        powers: &mut [S::f64s],
        variance: impl Fn(usize) -> S::f64s,
    ) -> [S::f64s; 2] {
        let [zero, one] = [S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0)];
        let (mut risk, mut bend) = (zero, zero);
        for (k, power) in powers.iter_mut().enumerate() {
            let odds = match self {
                Self::Threshold { level, .. } => {
                    let t = *power * level.recip();
                    (t * t) * (t * t)
                }
                Self::Wiener => *power,
            };
            *power = one / (one + odds);
            let kept = (one - *power) * variance(k);
            (risk, bend) = (risk + kept, kept.mul_add(*power, bend));
        }
        match self {
            // The gain g has t g′ = 4 g (1 − g), and t is quadratic in each part.
            Self::Threshold { parts, .. } => [risk, bend.mul_add(8.0 / parts as f64, risk)],
            Self::Wiener => [risk, risk],
        }
    }
}

/// The weight of a frame among those that overlap it. The square of the inverse risk all but
/// silences a frame that lies across a step, beside one that does not.
#[inline(always)]
pub fn frame_weight<S: Simd>(simd: S, risk: S::f64s, overlap: usize) -> S::f64s {
    let risk = risk + LEAST_RISK;
    S::f64s::splat(simd, 1.0) / (risk * risk * overlap as f64)
}
