//! The law of a filter's sources given all later measurements, found by undoing its rotations.
//!
//! This is a square-root smoother that inverts nothing, so exact measurements and singular process
//! noise do it no harm.

use nalgebra::DMatrix;

use super::rotation::{Event, Kind, Rounding, Turn};
use super::{Sources, Workspace};
use crate::Result;
use crate::linalg::Rows;
use crate::linalg::scalar::{Scalar, compiled_once, largest};
use crate::linalg::simd::vectorised;
use crate::linalg::wide::{self, Wide};
use crate::linalg::{View, row_norms};

pub struct Hindsight<T> {
    /// For each of the filter's rows, its mean and its loadings on sources of the smoother's own.
    rows: Rows<T>,
    kinds: Vec<Kind>,
    work: Workspace<T>,
}

impl<T: Scalar> Hindsight<T> {
    /// With nothing more to come, each source is as the filter left it.
    pub fn at_end(filtered: &Sources<T>) -> Self {
        let count = filtered.kinds.len();
        let mut rows = Rows::zeros(count, count);
        (0..count).for_each(|k| rows.set(k, k, Wide::new(T::one())));
        let kinds = filtered.kinds.iter().map(|&kind| own_kind(kind)).collect();
        Self {
            rows,
            kinds,
            work: Workspace::with_room(0, 0),
        }
    }

    /// Sources with this `mean`, and this `factor` of their covariance.
    pub fn new(mean: &[T], factor: &DMatrix<T>) -> Self {
        let mut rows = Rows::zeros(0, factor.ncols() + 1);
        rows.push()[0] = T::one();
        for (mean, loadings) in mean.iter().zip(factor.row_iter()) {
            let entries = std::iter::once(mean).chain(&loadings);
            rows.push()
                .iter_mut()
                .zip(entries)
                .for_each(|(to, from)| *to = *from);
        }
        let mut kinds = vec![Kind::Free; rows.width()];
        kinds[0] = Kind::Mean;
        Self {
            rows,
            kinds,
            work: Workspace::with_room(0, 0),
        }
    }

    /// Goes back to before the `events`, which led to `filtered`.
    pub fn undo(&mut self, events: &[Event<T>], filtered: &Sources<T>) {
        undo_all(self, events, filtered.rounding().input);
    }

    fn undo_vectorised(&mut self, events: &[Event<T>], rounding: f64) {
        let unseen = events
            .iter()
            .filter(|event| matches!(event, Event::Unseen(..)))
            .count();
        if unseen > 0 {
            self.compress();
            self.rows
                .resize(self.kinds.len() + unseen, &mut self.work.spare[0]);
        }
        let Self { rows, kinds, .. } = self;
        vectorised!(simd => for &event in events.iter().rev() {
            match event {
                Event::Added(count) => rows.truncate(rows.count() - count),
                Event::Scaled(row, scale) => wide::scale(simd, rows.row_mut(row), scale),
                Event::Turned(Turn { row, pivot, keep, pull, weight }) => {
                    let [loadings, sums] = rows.pair(row, pivot);
                    for at in wide::vectors(loadings) {
                        let (kept, sum) = (Wide::load(simd, loadings, at).scale(keep), Wide::load(simd, sums, at));
                        (kept + sum.times(weight)).cleared::<T>(kept, rounding).save(loadings, at);
                        (sum - kept.times(pull)).cleared::<T>(sum, rounding).save(sums, at);
                    }
                }
                Event::Revealed(row, value) => {
                    rows.swap_insert(row);
                    rows.set(row, 0, value);
                }
                Event::Unseen(row, kind) => {
                    rows.swap_insert(row);
                    rows.set(row, kinds.len(), Wide::new(T::one()));
                    kinds.push(own_kind(kind));
                }
            }
        });
    }

    fn compress(&mut self) {
        let mut law = Sources::known(&[], 0);
        law.rows.transpose_of(&self.rows);
        law.kinds.clone_from(&self.kinds);
        law.compress(&mut self.work, |_| 1.0);
        self.rows.transpose_of(&law.rows);
        self.kinds = law.kinds;
    }

    /// Writes the smoothed law of the state that the filter held as `filtered`.
    pub fn smooth(&mut self, filtered: &Sources<T>, smoothed: &mut Sources<T>) -> Result<()> {
        /// A plain product serves for each coordinate that keeps this share of its terms.
        const LEAST_KEPT: f64 = 1e-4;
        let (dim, width) = (filtered.dim(), self.kinds.len());
        let own = self.rows.high_columns().rows(1, width - 1);
        let factor = filtered.rows.high_columns().times(own.transpose())?;
        smoothed.rows.reset(1, dim);
        smoothed.kinds.clone_from(&self.kinds);
        for loadings in factor.as_slice().chunks(dim) {
            smoothed.rows.push().copy_from_slice(loadings);
        }
        let mut terms = vec![0.0; dim];
        for k in 1..self.rows.count() {
            let size = largest(own.column(k).iter().copied());
            terms
                .iter_mut()
                .zip(filtered.rows.high(k))
                .for_each(|(sum, loading)| *sum += size * loading.norm1());
        }
        let (kept, diffuse) = (row_norms(View::of(&factor)), smoothed.is_diffuse());
        let doubtful: Vec<usize> = (0..dim)
            .filter(|&j| diffuse || kept[j] < LEAST_KEPT * terms[j])
            .collect();
        refine(self, filtered, &doubtful, smoothed);
        Ok(())
    }

    /// Computes the mean, and the loadings of some coordinates, in wide arithmetic.
    fn refine_vectorised(
        &mut self,
        filtered: &Sources<T>,
        coordinates: &[usize],
        smoothed: &mut Sources<T>,
    ) {
        let (sums, rounding): (_, Rounding) = (&mut self.work.spare[0], filtered.rounding());
        vectorised!(simd => {
            for &j in coordinates {
                sums.reset(1, self.kinds.len());
                for k in 1..self.rows.count() {
                    wide::add_scaled(simd, sums.row_mut(0), self.rows.row(k), filtered.rows.get(k, j), rounding.input);
                }
                (1..self.kinds.len()).for_each(|k| smoothed.rows.set(k, j, sums.get(0, k)));
            }
            for k in 0..self.rows.count() {
                wide::add_scaled(simd, smoothed.rows.row_mut(0), filtered.rows.row(k), self.rows.get(k, 0), 0.0);
            }
        });
    }
}

fn own_kind(kind: Kind) -> Kind {
    if kind == Kind::Bounded {
        Kind::Free
    } else {
        kind
    }
}

compiled_once! {
    fn undo_all(hindsight: &mut Hindsight<T>, events: &[Event<T>], rounding: f64) = Hindsight::undo_vectorised
}

compiled_once! {
    fn refine(hindsight: &mut Hindsight<T>, filtered: &Sources<T>, coordinates: &[usize], smoothed: &mut Sources<T>) = Hindsight::refine_vectorised
}
