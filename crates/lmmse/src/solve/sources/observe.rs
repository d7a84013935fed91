//! Conditioning on measurements, one at a time.

use std::f64::consts::TAU;

use fearless_simd::Simd;
use nalgebra::DMatrix;

use super::rotation::{Event, Kind, Rounding};
use super::{Sources, WHAT, Workspace};
use crate::Result;
use crate::covariance::Covariance;
use crate::linalg::Rows;
use crate::linalg::scalar::{Scalar, compiled_once, largest};
use crate::linalg::simd::vectorised;
use crate::linalg::wide::{self, Wide};
use crate::linalg::{View, check};

/// How surprising some measurements were.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    /// The squared Mahalanobis distance.
    pub distance: f64,
    /// Half the logarithm of the determinant of their covariance.
    pub ln_scale: f64,
    /// How many were not known beforehand.
    pub count: usize,
}

impl Evidence {
    pub fn ln_likelihood<T: Scalar>(&self) -> f64 {
        let parts = T::PARTS as f64;
        -parts * (0.5 * (self.distance + self.count as f64 * (TAU / parts).ln()) + self.ln_scale)
    }
}

/// Measurements with independent noise, and the buffers to take them in.
#[derive(Clone, Debug)]
pub struct Measurements<T> {
    /// The weights of each, and last its value.
    pub(super) rows: Rows<T>,
    pub(super) entries: Vec<Entry>,
    /// The places of the entries, in the order in which they are taken in.
    pub(super) order: Vec<usize>,
    /// The noise of all rows as a mix of sources, if it is correlated.
    pub(super) noise: Sources<T>,
    /// In row `i`, how much of each earlier row was taken out of it.
    pub(super) multipliers: Rows<T>,
    /// Each source's loading on the current row, and the size of the terms that made it.
    loadings: Vec<(Wide<T>, f64)>,
    /// If wanted, the change of the mean for a unit innovation in each row.
    gains: Option<Rows<T>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub index: usize,
    pub std: f64,
    /// Roughly its signal to noise ratio.
    pub strength: f64,
    /// The size of its ghost.
    pub unit: f64,
}

impl<T: Scalar> Measurements<T> {
    pub fn with_room(count: usize, sources: usize, width: usize) -> Self {
        Self {
            rows: Rows::zeros(count, width + 1),
            entries: Vec::with_capacity(count),
            order: Vec::with_capacity(count),
            noise: Sources::known(&[], 2 * count * count),
            multipliers: Rows::zeros(count, count),
            loadings: Vec::with_capacity(sources),
            gains: None,
        }
    }

    /// Copies the rows whose `x` is not NaN. Correlated ones go weakest first, since each is then
    /// mixed into the later ones.
    fn load(&mut self, h: View<T>, x: &[T], noise: &Covariance<T>, peaks: &[f64]) {
        self.entries.clear();
        for index in (0..x.len()).filter(|&i| !is_missing(x[i])) {
            let std = noise.variance(index).sqrt();
            self.entries.push(Entry {
                index,
                std,
                strength: strength(h.row(index), peaks, std),
                unit: 0.0,
            });
        }
        if noise.as_dense().is_some() {
            self.entries
                .sort_unstable_by_key(|entry| (entry.strength.to_bits(), entry.index));
        }
        self.rows.reset(0, h.ncols() + 1);
        for entry in &self.entries {
            let row = h.row(entry.index).chain([x[entry.index]]);
            self.rows
                .push()
                .iter_mut()
                .zip(row)
                .for_each(|(to, from)| *to = from);
        }
    }
}

#[inline(always)]
pub fn is_missing<T: Scalar>(x: T) -> bool {
    x.real().is_nan() || x.imaginary().is_nan()
}

fn strength<T: Scalar>(weights: impl Iterator<Item = T>, peaks: &[f64], std: f64) -> f64 {
    let signal = largest(
        weights
            .zip(peaks)
            .map(|(weight, peak)| weight.norm1() * peak),
    );
    if std > 0.0 {
        (signal / std).min(f64::MAX)
    } else {
        f64::INFINITY
    }
}

impl<T: Scalar> Sources<T> {
    /// Conditions on `x = h θ + w`, leaving out each `x` that is NaN. After an error the sources
    /// are spoilt.
    pub fn observe(
        &mut self,
        work: &mut Workspace<T>,
        taken: &mut Measurements<T>,
        h: View<T>,
        x: &[T],
        noise: &Covariance<T>,
    ) -> Result<Evidence> {
        let dim = self.dim();
        self.peaks(&mut work.sizes, 1..self.kinds.len());
        taken.load(h, x, noise, &work.sizes);
        if let Some(dense) = noise.as_dense() {
            self.decorrelate(work, taken, dense)?;
        }
        let evidence = take_all(self, work, taken);
        for k in (1..self.kinds.len()).rev() {
            if self.kinds[k] == Kind::Ghost {
                work.rotations.note(Event::Revealed(k, Wide::zero()));
                self.remove(k);
            }
        }
        if self.dim() > dim {
            self.rows.resize(dim, &mut work.spare[0]);
        }
        let finite = evidence.ln_scale
            + if evidence.distance.is_nan() {
                f64::NAN
            } else {
                0.0
            };
        check::no_overflow(WHAT, &[finite])?;
        check::no_overflow(WHAT, self.rows.entries())?;
        Ok(evidence)
    }

    fn take_vectorised(
        &mut self,
        work: &mut Workspace<T>,
        taken: &mut Measurements<T>,
    ) -> Evidence {
        // A strong row that came late would cancel the gains of the weak ones.
        self.peaks(&mut work.sizes, 1..self.kinds.len());
        for (place, entry) in taken.entries.iter_mut().enumerate() {
            entry.strength = strength(
                taken.rows.high(place).iter().copied(),
                &work.sizes,
                entry.std,
            );
        }
        taken.order.clear();
        taken.order.extend(0..taken.entries.len());
        taken
            .order
            .sort_unstable_by_key(|&place| (!taken.entries[place].strength.to_bits(), place));
        if let Some(gains) = &mut taken.gains {
            gains.reset(taken.entries.len(), self.dim());
        }
        let exact = taken
            .entries
            .iter()
            .filter(|entry| entry.std == 0.0)
            .count();
        if exact > 1 && !self.kinds.contains(&Kind::Ghost) {
            for step in 0..exact {
                let place = taken.order[step];
                taken.entries[place].unit = self.spread(taken, place);
            }
        }
        let mut evidence = Evidence::default();
        vectorised!(simd => for step in 0..taken.order.len() {
            self.take(simd, work, taken, taken.order[step], &mut evidence);
        });
        evidence
    }

    /// The standard deviation of a row without its noise.
    pub(super) fn spread(&mut self, taken: &mut Measurements<T>, place: usize) -> f64 {
        vectorised!(_ => self.measure(taken, place, 0.0));
        taken.loadings[1..]
            .iter()
            .fold(0.0, |length, (loading, _)| {
                loading.high.modulus().hypot(length)
            })
    }

    /// Finds each source's loading on a row, and clears those that are only rounding.
    #[inline(always)]
    fn measure(&mut self, taken: &mut Measurements<T>, place: usize, std: f64) {
        /// A bounded source this far above the noise was bounded by some much weaker sensor.
        const FAR_ABOVE: f64 = 1e3;
        let (weights, loadings) = (taken.rows.row(place), &mut taken.loadings);
        loadings.clear();
        loadings.resize(self.kinds.len(), (Wide::zero(), 0.0));
        for j in 0..self.dim() {
            let weight = Wide::of(weights, j);
            if weight.size() != 0.0 {
                for (k, (sum, terms)) in loadings.iter_mut().enumerate() {
                    let term = self.rows.get(k, j).times(weight);
                    (*sum, *terms) = (*sum + term, *terms + term.size());
                }
            }
        }
        let rounding = if std == 0.0 {
            self.rounding().for_exact()
        } else {
            self.rounding()
        };
        let known = std == 0.0 && self.is_known(loadings, rounding);
        for (k, (loading, terms)) in loadings.iter_mut().enumerate().skip(1) {
            let kind = self.kinds[k];
            let share = if loading.size() > FAR_ABOVE * std {
                rounding.input
            } else {
                rounding.of(kind)
            };
            if loading.size() < share * *terms || (known && kind != Kind::Ghost) {
                if std == 0.0 && loading.size() > Rounding::OWN * *terms {
                    project(self.rows.row_mut(k), weights, *loading, *terms);
                }
                *loading = Wide::zero();
            }
        }
    }

    /// Whether an exact row is only what earlier ones, or singular covariances, have already said.
    /// Transitions leave rounding in sources of its own, which is small against the bounded ones.
    fn is_known(&self, loadings: &[(Wide<T>, f64)], rounding: Rounding) -> bool {
        let sources = || {
            loadings
                .iter()
                .zip(&self.kinds)
                .skip(1)
                .filter(|(_, kind)| **kind != Kind::Ghost)
        };
        let bounded = sources().filter(|(_, kind)| self.age > 0 && **kind == Kind::Bounded);
        let floor = rounding.input * largest(bounded.map(|((_, terms), _)| *terms));
        sources().all(|((loading, terms), &kind)| {
            let floor = if kind == Kind::Diffuse { 0.0 } else { floor };
            loading.size() <= floor.max((rounding.input + self.blur) * terms)
        })
    }

    #[inline(always)]
    fn take(
        &mut self,
        simd: impl Simd,
        work: &mut Workspace<T>,
        taken: &mut Measurements<T>,
        place: usize,
        evidence: &mut Evidence,
    ) {
        /// Exact values that differ by less than this share of their terms agree.
        const AGREEMENT: f64 = 1e-6;
        let Entry { std, unit, .. } = taken.entries[place];
        self.measure(taken, place, std);
        let terms = largest(
            taken
                .loadings
                .iter()
                .zip(&self.kinds)
                .filter(|(_, kind)| **kind != Kind::Diffuse)
                .map(|(loading, _)| loading.1),
        );
        let innovation = taken.rows.get(place, self.dim()) - taken.loadings[0].0;
        if !self.mixes.is_empty() {
            evidence.ln_scale += self
                .isolate_diffuse(simd, &mut work.rotations, &mut taken.loadings)
                .ln();
        }
        for (size, kind) in [(std, Kind::Bounded), (unit, Kind::Ghost)] {
            if size > 0.0 {
                self.push(kind);
                taken.loadings.push((Wide::new(T::from_real(size)), size));
                work.rotations.note(Event::Added(1));
            }
        }
        work.rotations.select(
            taken
                .loadings
                .iter()
                .map(|loading| loading.0)
                .enumerate()
                .skip(1),
        );
        let pivot = self.rotate(&mut work.rotations, self.rounding());
        let kind = pivot
            .as_ref()
            .map_or(Kind::Ghost, |pivot| self.kinds[pivot.row]);
        if kind == Kind::Ghost && innovation.size() > AGREEMENT * terms {
            evidence.distance = f64::INFINITY;
        }
        let Some(pivot) = pivot else { return };
        let value = innovation.over(pivot.value);
        if kind != Kind::Ghost {
            evidence.count += 1;
            evidence.ln_scale += pivot.value.high.modulus().ln();
            evidence.distance += if kind == Kind::Diffuse {
                0.0
            } else {
                value.high.modulus_squared()
            };
        }
        let [mean, loadings] = self.rows.pair(0, pivot.row);
        wide::add_scaled(simd, mean, loadings, value, 0.0);
        if let Some(gains) = &mut taken.gains {
            wide::add_scaled(
                simd,
                gains.row_mut(place),
                loadings,
                Wide::new(T::one()).over(pivot.value),
                0.0,
            );
        }
        work.rotations.note(Event::Revealed(pivot.row, value));
        self.remove(pivot.row);
    }

    /// Conditions on measurements whose values are not yet known, and returns the gain.
    pub fn observe_for_gain(
        &mut self,
        work: &mut Workspace<T>,
        h: View<T>,
        noise: &Covariance<T>,
    ) -> Result<DMatrix<T>> {
        let mut taken = Measurements::with_room(0, 0, 0);
        taken.gains = Some(Rows::zeros(0, 0));
        let mut gain = check::zeros("the gain", h.ncols(), h.nrows())?;
        self.observe(work, &mut taken, h, &vec![T::zero(); h.nrows()], noise)?;
        let columns = compose(&taken, h.ncols());
        for (place, entry) in taken.entries.iter().enumerate() {
            gain.column_mut(entry.index)
                .copy_from_slice(columns.high(place));
        }
        Ok(gain)
    }
}

/// Makes the loadings orthogonal to a row by the least relative change, so that the rounding of
/// many transitions cannot add up against a constraint.
fn project<T: Scalar>(loadings: &mut [T], weights: &[T], excess: Wide<T>, terms: f64) {
    for j in 0..loadings.len() / 2 {
        let (loading, weight) = (Wide::of(loadings, j), Wide::of(weights, j));
        let share = (loading.high * weight.high).norm1() / terms;
        if share > 0.0 {
            (loading - excess.scale(Wide::new(share)).over(weight)).store(loadings, j);
        }
    }
}

/// Each row's gain as all the later rows leave it, and then as the caller's rows have it.
fn compose_vectorised<T: Scalar>(taken: &Measurements<T>, dim: usize) -> Rows<T> {
    let gains = taken.gains.as_ref().expect("the gains were asked for");
    let (mut kept, mut columns) = (
        Rows::zeros(gains.width(), dim),
        Rows::zeros(taken.entries.len(), dim),
    );
    (0..dim).for_each(|j| kept.set(j, j, Wide::new(T::one())));
    vectorised!(simd => {
        for &place in taken.order.iter().rev() {
            for j in 0..gains.width() {
                wide::add_scaled(simd, columns.row_mut(place), kept.row(j), gains.get(place, j), 0.0);
            }
            for j in 0..gains.width() {
                wide::add_scaled(simd, kept.row_mut(j), columns.row(place), -taken.rows.get(place, j), Rounding::OWN);
            }
        }
        for later in (0..taken.multipliers.count()).rev() {
            for earlier in 0..later {
                let [to, from] = columns.pair(earlier, later);
                wide::add_scaled(simd, to, from, -taken.multipliers.get(later, earlier), Rounding::OWN);
            }
        }
    });
    columns
}

compiled_once! {
    fn take_all(sources: &mut Sources<T>, work: &mut Workspace<T>, taken: &mut Measurements<T>) -> Evidence = Sources::take_vectorised
}

compiled_once! {
    fn compose(taken: &Measurements<T>, dim: usize) -> Rows<T> = compose_vectorised
}
