//! Rotations that gather one linear function of the sources into a single source.
//!
//! The sources are rotated in one at a time, the largest first. A reflection would mix a trace of
//! the small ones into the large ones, where it would pass for rounding.

use crate::linalg::scalar::{Scalar, compiled_once};
use crate::linalg::simd::vectorised;
use fearless_simd::Simd;

use crate::linalg::Rows;
use crate::linalg::wide::{self, Wide};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Not a source: the row of the mean.
    Mean,
    /// Infinitely larger than the others. These are never turned into each other, only eliminated.
    Diffuse,
    /// Untouched by the noise of any measurement.
    Free,
    /// Shaped by noisy measurements. On ill-conditioned data its loadings cancel in earnest, and the
    /// mean leans on them, so only our own rounding is cleared from it.
    Bounded,
    /// Infinitely smaller than the others: noise that lets exact measurements disagree, and so
    /// reconciles them by least squares.
    Ghost,
}

impl Kind {
    #[inline(always)]
    fn tier(self) -> u8 {
        match self {
            Self::Mean | Self::Diffuse => 0,
            Self::Free | Self::Bounded => 1,
            Self::Ghost => 2,
        }
    }
}

/// The share of its terms below which a sum is rounding on a zero.
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// That of the caller's numbers.
    pub input: f64,
}

impl Rounding {
    /// That of wide arithmetic, ε², with room for it to build up.
    pub const OWN: f64 = 65536.0 * f64::EPSILON * f64::EPSILON;

    /// The caller's numbers are a few operations from exact, and each transition adds its own error.
    pub fn after(transitions: u64) -> Self {
        const OPERATIONS: f64 = 8.0;
        /// Clearing more than this would show in the results.
        const MOST: f64 = 1e-10;
        Self {
            input: MOST.min((OPERATIONS + transitions as f64) * f64::EPSILON),
        }
    }

    /// For an exact measurement, where taking rounding for information wipes out a variance, while
    /// the opposite mistake is no larger than this.
    pub fn for_exact(self) -> Self {
        Self {
            input: self.input + 4096.0 * f64::EPSILON,
        }
    }

    #[inline(always)]
    pub fn of(self, kind: Kind) -> f64 {
        match kind {
            Kind::Mean => 0.0,
            Kind::Bounded => Self::OWN,
            _ => self.input,
        }
    }
}

/// `(row, sum) ← (keep · (row − pull · sum), sum + weight · row)`, with the sum in row `pivot`.
#[derive(Clone, Copy, Debug)]
pub struct Turn<T> {
    pub row: usize,
    pub pivot: usize,
    pub keep: Wide<f64>,
    pub pull: Wide<T>,
    pub weight: Wide<T>,
}

/// What happened to the sources, for a smoother to undo.
#[derive(Clone, Copy, Debug)]
pub enum Event<T> {
    /// This many were appended.
    Added(usize),
    Turned(Turn<T>),
    Scaled(usize, Wide<f64>),
    /// One was found to have this value, and removed.
    Revealed(usize, Wide<T>),
    /// One was removed that nothing later depends on.
    Unseen(usize, Kind),
}

/// The source that is left holding the whole function, and its loading on that function.
pub struct Pivot<T> {
    pub row: usize,
    pub value: Wide<T>,
}

#[derive(Clone, Debug)]
pub struct Rotations<T> {
    /// The sources to rotate, each with its loading on the function.
    selected: Vec<(usize, Wide<T>)>,
    lists: [Vec<usize>; 2],
    pub journal: Option<Vec<Event<T>>>,
}

impl<T: Scalar> Rotations<T> {
    pub fn with_room(count: usize, width: usize) -> Self {
        Self {
            selected: Vec::with_capacity(count),
            lists: [count, width].map(Vec::with_capacity),
            journal: None,
        }
    }

    /// Two empty lists, which keep their memory if they are returned.
    pub fn lend_lists(&mut self) -> (Vec<usize>, Vec<usize>) {
        self.lists.iter_mut().for_each(Vec::clear);
        std::mem::take(&mut self.lists).into()
    }

    pub fn return_lists(&mut self, first: Vec<usize>, second: Vec<usize>) {
        self.lists = [first, second];
    }

    #[inline(always)]
    pub fn note(&mut self, event: Event<T>) {
        if let Some(journal) = &mut self.journal {
            journal.push(event);
        }
    }

    pub fn select(&mut self, loadings: impl Iterator<Item = (usize, Wide<T>)>) {
        self.selected.clear();
        self.selected
            .extend(loadings.filter(|(_, loading)| loading.size() != 0.0));
    }

    /// Rotates the selected sources, if there are any.
    pub fn gather(
        &mut self,
        rows: &mut Rows<T>,
        kinds: &mut [Kind],
        rounding: Rounding,
    ) -> Option<Pivot<T>> {
        /// Sources within 10 binades leave traces far above rounding, so need no order but the first.
        const ALIKE: u64 = 10 << 52;
        let rank = |&(k, loading): &(usize, Wide<T>)| (kinds[k].tier(), !loading.size().to_bits());
        let first = (0..self.selected.len()).min_by_key(|&place| rank(&self.selected[place]))?;
        self.selected.swap(0, first);
        let (tier, largest) = rank(&self.selected[0]);
        if self
            .selected
            .iter()
            .map(rank)
            .any(|(other, size)| other != tier || size - largest > ALIKE)
        {
            self.selected.sort_unstable_by_key(rank);
        }
        let &(row, _) = self.selected.first()?;
        Some(Pivot {
            row,
            value: turn_all(self, rows, kinds, rounding),
        })
    }

    fn turn_vectorised(
        &mut self,
        rows: &mut Rows<T>,
        kinds: &mut [Kind],
        rounding: Rounding,
    ) -> Wide<T> {
        vectorised!(simd => self.turn(simd, rows, kinds, rounding))
    }

    /// The pivot sums the sources so far, each times the conjugate of its ratio to the largest.
    /// With t² the sum of the squared ratios, the rotated pivot is that sum over t.
    #[inline(always)]
    fn turn(
        &mut self,
        simd: impl Simd,
        rows: &mut Rows<T>,
        kinds: &mut [Kind],
        rounding: Rounding,
    ) -> Wide<T> {
        let ((pivot, largest), one) = (self.selected[0], Wide::new(1.0));
        let (mut squares, mut inverse) = (one, one);
        for place in 1..self.selected.len() {
            let (row, loading) = self.selected[place];
            let ratio = loading.over(largest);
            let (pull, mut keep, mut weight) = (ratio.scale(inverse), one, Wide::zero());
            if kinds[row].tier() == kinds[pivot].tier() && kinds[row] != Kind::Diffuse {
                weight = ratio.conjugate();
                let before = squares;
                squares = squares + ratio.times(weight).real();
                inverse = one.over(squares);
                keep = before.scale(inverse).sqrt();
                if kinds[row] != kinds[pivot] {
                    (kinds[row], kinds[pivot]) = (Kind::Bounded, Kind::Bounded);
                }
            }
            let ([loadings, sums], share) = (rows.pair(row, pivot), rounding.of(kinds[row]));
            for at in wide::vectors(loadings) {
                let (own, sum) = (Wide::load(simd, loadings, at), Wide::load(simd, sums, at));
                (own - sum.times(pull))
                    .cleared::<T>(own, share)
                    .scale(keep)
                    .save(loadings, at);
                (sum + own.times(weight))
                    .cleared::<T>(sum, Rounding::OWN)
                    .save(sums, at);
            }
            self.note(Event::Turned(Turn {
                row,
                pivot,
                keep,
                pull,
                weight,
            }));
        }
        let scale = inverse.sqrt();
        wide::scale(simd, rows.row_mut(pivot), scale);
        self.note(Event::Scaled(pivot, scale));
        largest.scale(squares.scale(scale))
    }
}

compiled_once! {
    fn turn_all(rotations: &mut Rotations<T>, rows: &mut Rows<T>, kinds: &mut [Kind], rounding: Rounding) -> Wide<T> = Rotations::turn_vectorised
}
