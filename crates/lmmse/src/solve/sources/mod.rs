//! A Gaussian vector as its mean plus a mix of independent sources of unit variance, in 32 digits.
//!
//! Rotating the sources changes nothing, so a measurement can be gathered into one of them, which
//! it then reveals. Variances stay sums of squares, and a diffuse source stays apart from the small
//! ones. Our own rounding is far below that of the input, so what cancels to the input's rounding
//! is known to be no information, however many steps came before.

mod decorrelate;
mod diffuse;
mod hindsight;
mod observe;
mod rotation;

use nalgebra::DMatrix;

use crate::Result;
use crate::covariance::Covariance;
use crate::linalg::Rows;
use crate::linalg::scalar::{Scalar, compiled_once};
use crate::linalg::simd::vectorised;
use crate::linalg::wide::{self, Wide};
use crate::linalg::{View, check, gram};

use diffuse::Mix;
pub use hindsight::Hindsight;
pub use observe::{Evidence, Measurements, is_missing};
pub use rotation::Event;
use rotation::{Kind, Pivot, Rotations, Rounding};

const WHAT: &str = "the state";

#[derive(Clone, Debug)]
pub struct Sources<T> {
    /// The mean, and then the loadings of each source.
    rows: Rows<T>,
    kinds: Vec<Kind>,
    mixes: Vec<Mix<T>>,
    /// How many transitions have added their rounding.
    age: u64,
    /// The greatest [`Covariance::blur`] among those taken in.
    blur: f64,
    /// How many rows the last compression left.
    settled: usize,
}

/// Buffers that are kept from one step to the next.
#[derive(Clone, Debug)]
pub struct Workspace<T> {
    pub rotations: Rotations<T>,
    spare: [Rows<T>; 2],
    sizes: Vec<f64>,
}

impl<T: Scalar> Workspace<T> {
    /// Room for `count` sources of `width` loadings.
    pub fn with_room(count: usize, width: usize) -> Self {
        Self {
            rotations: Rotations::with_room(count, width),
            spare: [(); 2].map(|()| Rows::zeros(count, width)),
            sizes: Vec::with_capacity(count.max(width)),
        }
    }
}

impl<T: Scalar> Sources<T> {
    /// A vector that is known to equal `mean`, with `room` for that many loadings.
    pub fn known(mean: &[T], room: usize) -> Self {
        let (rows, kinds) = (Rows::zeros(room, 1), Vec::with_capacity(room));
        let mut sources = Self {
            rows,
            kinds,
            mixes: Vec::new(),
            age: 0,
            blur: 0.0,
            settled: 0,
        };
        sources.restart(mean);
        sources
    }

    pub fn restart(&mut self, mean: &[T]) {
        self.rows.reset(0, mean.len());
        self.kinds.clear();
        self.mixes.clear();
        self.push(Kind::Mean).copy_from_slice(mean);
        (self.age, self.blur, self.settled) = (0, 0.0, mean.len());
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.rows.copy_from(&other.rows);
        self.kinds.clone_from(&other.kinds);
        self.mixes.clone_from(&other.mixes);
        (self.age, self.blur, self.settled) = (other.age, other.blur, other.settled);
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind) -> &mut [T] {
        self.kinds.push(kind);
        self.rows.push()
    }

    /// Adds a source, and lends its loadings to fill in.
    pub fn add_source(&mut self) -> &mut [T] {
        self.push(Kind::Free)
    }

    /// Adds independent noise.
    pub fn add(&mut self, noise: &Covariance<T>) -> Result<()> {
        check::fits(
            WHAT,
            noise
                .as_dense()
                .map_or(self.dim(), |dense| dense.factor.ncols()),
            self.dim(),
        )?;
        self.blur = self.blur.max(noise.blur());
        match noise.as_dense() {
            Some(dense) => {
                for loadings in dense.factor.as_slice().chunks(self.dim()) {
                    self.add_source().copy_from_slice(loadings);
                }
            }
            None => {
                for j in (0..self.dim()).filter(|&j| noise.variance(j) > 0.0) {
                    self.add_source()[j] = T::from_real(noise.variance(j).sqrt());
                }
            }
        }
        Ok(())
    }

    pub fn shift(&mut self, input: &[T]) -> Result<()> {
        for (j, &term) in input.iter().enumerate() {
            self.rows.set(0, j, self.rows.get(0, j) + Wide::new(term));
        }
        check::no_overflow(WHAT, self.mean())
    }

    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.rows.width()
    }

    pub fn mean(&self) -> &[T] {
        self.rows.high(0)
    }

    pub fn is_diffuse(&self) -> bool {
        self.kinds.contains(&Kind::Diffuse)
    }

    /// The loadings of the diffuse sources, or of the others.
    pub fn loadings(&self, diffuse: bool) -> impl Iterator<Item = &[T]> {
        let wanted = move |&k: &usize| (self.kinds[k] == Kind::Diffuse) == diffuse;
        (1..self.kinds.len())
            .filter(wanted)
            .map(|k| self.rows.high(k))
    }

    /// A factor of the covariance's diffuse part, or of the rest.
    pub fn factor(&self, diffuse: bool) -> DMatrix<T> {
        let entries: Vec<T> = self.loadings(diffuse).flatten().copied().collect();
        DMatrix::from_vec(self.dim(), entries.len() / self.dim(), entries)
    }

    /// The loadings of all sources, each as a column.
    pub fn high_factor(&self) -> View<'_, T> {
        self.rows.high_columns().columns(1, self.kinds.len() - 1)
    }

    pub fn variances(&self, out: &mut [f64]) -> Result<()> {
        out.fill(0.0);
        for loadings in self.loadings(false) {
            out.iter_mut()
                .zip(loadings)
                .for_each(|(sum, loading)| *sum += loading.modulus_squared());
        }
        check::no_overflow("a variance", out)?;
        for (j, loading) in self.loadings(true).flat_map(|row| row.iter().enumerate()) {
            if !loading.is_zero() {
                out[j] = f64::INFINITY;
            }
        }
        Ok(())
    }

    /// The covariance, with infinities where it is diffuse.
    pub fn covariance(&self) -> Result<DMatrix<T>> {
        let [finite, diffuse] =
            [self.factor(false), self.diffuse_factor()?].map(|factor| gram(View::of(&factor)));
        let part = |finite: f64, diffuse: f64| {
            if diffuse == 0.0 {
                finite
            } else {
                diffuse * f64::INFINITY
            }
        };
        Ok(finite?.zip_map(&diffuse?, |a, b| {
            T::from_parts(part(a.real(), b.real()), part(a.imaginary(), b.imaginary()))
        }))
    }

    fn rounding(&self) -> Rounding {
        Rounding::after(self.age)
    }

    /// Becomes `map · θ + u`, where `u` has the covariance `noise`.
    pub fn propagate(
        &mut self,
        work: &mut Workspace<T>,
        map: View<T>,
        noise: &Covariance<T>,
    ) -> Result<()> {
        /// Below this many new sources, compressing costs more than carrying them.
        const SPARE_SOURCES: usize = 4;
        self.age += 1;
        self.map(work, map);
        let before = self.kinds.len();
        self.add(noise)?;
        work.rotations.note(Event::Added(self.kinds.len() - before));
        check::no_overflow(WHAT, self.rows.entries())?;
        if self.kinds.len() > self.settled + self.dim().max(SPARE_SOURCES) {
            self.compress(work, |_| 1.0);
        }
        check::no_overflow(WHAT, self.rows.entries())
    }

    /// Becomes `map · θ`, of any dimension.
    pub fn map(&mut self, work: &mut Workspace<T>, map: View<T>) {
        apply(self, work, map);
    }

    /// With the sources along the lanes, the zeros of a sparse map cost nothing.
    fn apply_vectorised(&mut self, work: &mut Workspace<T>, map: View<T>) {
        let (count, rounding) = (self.kinds.len(), self.rounding());
        let Workspace {
            spare: [from, to],
            sizes: terms,
            ..
        } = work;
        from.transpose_of(&self.rows);
        to.reset(map.nrows(), count);
        vectorised!(simd => for i in 0..map.nrows() {
            terms.clear();
            terms.resize(count, 0.0);
            for j in 0..map.ncols() {
                let weight = map.get(i, j);
                if !weight.is_zero() {
                    wide::add_scaled(simd, to.row_mut(i), from.row(j), Wide::new(weight), 0.0);
                    for (size, term) in terms.iter_mut().zip(from.high(j)) {
                        *size += weight.norm1() * term.norm1();
                    }
                }
            }
            for (k, (&kind, size)) in self.kinds.iter().zip(&*terms).enumerate() {
                if to.get(i, k).size() < rounding.of(kind) * size {
                    to.set(i, k, Wide::zero());
                }
            }
        });
        self.rows.transpose_of(to);
    }

    /// Gathers a coordinate that dwarfs the others, once multiplied by `weight`, into one source.
    /// Spread over all, it would hide the others below the input's rounding.
    pub fn grade(&mut self, work: &mut Workspace<T>, weight: impl Fn(usize) -> f64) {
        /// Up to this ratio, the digits to spare are plenty.
        const HARMLESS: f64 = 1e6;
        self.peaks(&mut work.sizes, 1..self.kinds.len());
        let sizes = work
            .sizes
            .iter()
            .enumerate()
            .map(|(j, peak)| peak * weight(j));
        let widen = |(least, most): (f64, f64), size: f64| (least.min(size), most.max(size));
        let (least, most) = sizes
            .filter(|&size| size > 0.0)
            .fold((f64::INFINITY, 0.0), widen);
        let is_mixed =
            |loadings: &[T]| loadings.iter().filter(|loading| !loading.is_zero()).count() > 1;
        if self.kinds.len() > 2 * self.dim() + 1
            || (most > HARMLESS * least && self.loadings(false).any(is_mixed))
        {
            self.compress(work, weight);
        }
    }

    /// The largest loading of each coordinate among some rows.
    fn peaks(&self, peaks: &mut Vec<f64>, rows: impl IntoIterator<Item = usize>) {
        peaks.clear();
        peaks.resize(self.dim(), 0.0);
        for k in rows {
            for (peak, loading) in peaks.iter_mut().zip(self.rows.high(k)) {
                *peak = if loading.norm1() > *peak {
                    loading.norm1()
                } else {
                    *peak
                };
            }
        }
    }

    /// Leaves at most two sources for each coordinate: a large one, and one for all that it dwarfs.
    /// Mixed into the large one, those would leave traces that pass for rounding, yet move the mean.
    fn compress(&mut self, work: &mut Workspace<T>, weight: impl Fn(usize) -> f64) {
        /// The trace is the square of this, and so well above the input's rounding.
        const DWARFED: f64 = 1e-5;
        let Workspace {
            rotations,
            sizes: peaks,
            ..
        } = work;
        let (mut open, mut columns) = rotations.lend_lists();
        open.extend((1..self.kinds.len()).filter(|&k| self.kinds[k] != Kind::Diffuse));
        for least_ratio in [DWARFED, 0.0] {
            columns.clear();
            columns.extend(0..self.dim());
            loop {
                self.peaks(peaks, open.iter().copied());
                columns.retain(|&j| peaks[j] > 0.0);
                let size = |place: usize| peaks[columns[place]] * weight(columns[place]);
                let Some(place) = (0..columns.len()).max_by(|&a, &b| size(a).total_cmp(&size(b)))
                else {
                    break;
                };
                let column = columns.swap_remove(place);
                let floor = least_ratio * peaks[column];
                let entries = open.iter().map(|&k| (k, self.rows.get(k, column)));
                rotations.select(entries.filter(|(_, entry)| entry.size() >= floor));
                let pivot = self
                    .rotate(rotations, self.rounding())
                    .map(|pivot| pivot.row);
                open.retain(|&k| Some(k) != pivot);
            }
            open.retain(|&k| !self.rows.high(k).iter().all(T::is_zero));
        }
        rotations.return_lists(open, columns);
        self.drop_idle(rotations);
        self.settled = self.kinds.len();
    }

    /// Drops the sources that no coordinate depends on.
    fn drop_idle(&mut self, rotations: &mut Rotations<T>) {
        for k in (1..self.kinds.len()).rev() {
            if self.rows.high(k).iter().all(T::is_zero) {
                rotations.note(Event::Unseen(k, self.kinds[k]));
                self.remove(k);
            }
        }
    }

    fn remove(&mut self, k: usize) {
        self.rows.swap_remove(k);
        self.kinds.swap_remove(k);
        self.mixes.retain(|mix| mix.row != k);
        if let Some(moved) = self
            .mixes
            .iter_mut()
            .find(|mix| mix.row == self.kinds.len())
        {
            moved.row = k;
        }
    }

    fn rotate(&mut self, rotations: &mut Rotations<T>, rounding: Rounding) -> Option<Pivot<T>> {
        rotations.gather(&mut self.rows, &mut self.kinds, rounding)
    }
}

compiled_once! {
    fn apply(sources: &mut Sources<T>, work: &mut Workspace<T>, map: View<T>) = Sources::apply_vectorised
}
