//! The norm of a vector that is white Gaussian about a known centre.

use crate::law::chi::{NoncentralChi, Tail};
use crate::law::deficit_curve::DeficitCurve;
use crate::law::posterior::{Spread, each_centre};
use crate::rows::hypot;
use ndarray::ArrayView2;
use specfun::chi_mean_deficit;
use std::sync::OnceLock;

/// Fitting the curve takes this many deficits.
const CURVE_FROM_ROWS: usize = 64;
/// Beyond this (centre/floor)², the spread is lost in the rounding of the norm.
const SHARP: f64 = 1e60;

#[derive(Debug)]
pub(crate) struct Isotropic {
    /// Half the number of real coordinates.
    pub(crate) b: f64,
    /// The root mean square distance from the centre.
    pub(crate) floor: f64,
    curve: OnceLock<DeficitCurve>,
}

impl Isotropic {
    pub(crate) fn new(b: f64, floor: f64) -> Self {
        Self {
            b,
            floor,
            curve: OnceLock::new(),
        }
    }

    /// The standard deviation of one real coordinate.
    pub(crate) fn coordinate_std(&self) -> f64 {
        self.floor / (2.0 * self.b).sqrt()
    }

    /// The choice rests on the batch alone, so that a result never depends on earlier calls.
    pub(crate) fn curve_for(&self, rows: usize) -> Option<&DeficitCurve> {
        (rows >= CURVE_FROM_ROWS).then(|| self.curve.get_or_init(|| DeficitCurve::new(self.b)))
    }

    /// (centre/floor)², which is t/b. `min` also absorbs the NaN of 0/0.
    fn ratio(&self, centre: f64) -> f64 {
        (centre / self.floor).powi(2).min(SHARP)
    }

    pub(crate) fn deficit(&self, centre: f64) -> f64 {
        chi_mean_deficit(self.b, self.b * self.ratio(centre))
    }

    pub(crate) fn root_mean_square(&self, centre: f64) -> f64 {
        hypot(self.floor, centre)
    }

    /// The mean, as the root mean square times (1 − d).
    pub(crate) fn mean(&self, centre: f64) -> f64 {
        self.moments(&[centre]).0
    }

    pub(crate) fn std_dev(&self, centre: f64) -> f64 {
        self.moments(&[centre]).1
    }

    /// The law of the norm in units of `coordinate_std`, unless it is a single point.
    pub(crate) fn law(&self, centre: f64) -> Option<NoncentralChi> {
        let law = || NoncentralChi::new(2.0 * self.b, centre / self.coordinate_std()).ok();
        (self.ratio(centre) < SHARP).then(law).flatten()
    }
}

impl Spread for Isotropic {
    #[inline]
    fn moments(&self, centre: &[f64]) -> (f64, f64) {
        let (centre, d) = (centre[0], self.deficit(centre[0]));
        let std_dev = self.floor * ((1.0 + self.ratio(centre)) * d * (2.0 - d)).sqrt();
        (self.root_mean_square(centre) * (1.0 - d), std_dev)
    }

    fn probability(&self, centre: &[f64], tail: Tail, x: f64) -> f64 {
        match self.law(centre[0]) {
            Some(law) => law.tail(tail, x / self.coordinate_std()),
            None => tail.of_point(centre[0], x),
        }
    }

    fn quantile(&self, centre: &[f64], tail: Tail, p: f64) -> f64 {
        self.law(centre[0])
            .map_or(centre[0], |law| law.invert(tail, p) * self.coordinate_std())
    }

    fn means(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        let Some(curve) = self.curve_for(out.len()) else {
            return each_centre(centres, out, |centre| self.mean(centre[0]));
        };
        each_centre(centres, out, |centre| centre[0] * centre[0]);
        if !curve.means(self.floor, 1.0, out, None) {
            let untrusted = out
                .iter_mut()
                .zip(centres)
                .filter(|(mean, _)| mean.is_nan());
            untrusted.for_each(|(mean, &centre)| *mean = self.mean(centre));
        }
    }

    fn std_devs(&self, centres: ArrayView2<f64>, out: &mut [f64]) {
        let Some(curve) = self.curve_for(out.len()) else {
            return each_centre(centres, out, |centre| self.std_dev(centre[0]));
        };
        each_centre(centres, out, |centre| self.ratio(centre[0]));
        curve.std_devs(out);
        out.iter_mut().for_each(|std_dev| *std_dev *= self.floor);
    }
}
