//! Poles of a density, much of whose mass can lie nearer than any float.

/// One side of a point where the density grows as `distance^(shape − 1)`.
#[derive(Clone, Copy)]
pub struct Pole {
    at: f64,
    /// The signed distance within which the power law alone counts.
    reach: f64,
    shape: f64,
    ln_density_at_reach: f64,
}

impl Pole {
    /// Looks for one beside `at`, on the side of the sign of `scale`, and far within that scale.
    pub fn find(ln_density: impl Fn(f64) -> Option<f64>, at: f64, scale: f64) -> Option<Self> {
        /// The ratio between the three distances that are tried.
        const RATIO: f64 = 16.0;
        /// Their slopes must agree this well. A shape below it cannot be told from 0, which diverges.
        const AGREEMENT: f64 = 1e-10;
        let nearest = (f64::EPSILON * at.abs())
            .max(1e-21 * scale.abs())
            .log2()
            .ceil()
            .exp2()
            .copysign(scale);
        let [near, middle, far] =
            [1.0, RATIO, RATIO * RATIO].map(|ratio| ln_density(at + ratio * nearest));
        let (inner, outer) = (
            (middle? - near?) / RATIO.ln(),
            (far? - middle?) / RATIO.ln(),
        );
        let pole = Self {
            at,
            reach: RATIO * RATIO * nearest,
            shape: 1.0 + inner.midpoint(outer),
            ln_density_at_reach: far?,
        };
        ((inner - outer).abs() < AGREEMENT && (AGREEMENT..1.0 - AGREEMENT).contains(&pole.shape))
            .then_some(pole)
    }

    /// The log density at `anchor + offset`, from its value `rounded` at the nearest float. Within
    /// the reach, the mass is spread evenly.
    pub fn adjust(self, anchor: f64, offset: f64, rounded: f64) -> f64 {
        let distance = ((anchor - self.at) + offset) / self.reach;
        if distance < 0.0 {
            rounded
        } else if distance < 1.0 {
            self.ln_density_at_reach - self.shape.ln()
        } else {
            rounded
                + (self.shape - 1.0) * (distance * self.reach / (anchor + offset - self.at)).ln()
        }
    }
}
