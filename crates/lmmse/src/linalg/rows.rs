//! A matrix of wide numbers, stored by rows.

use super::backend::View;
use super::scalar::Scalar;
use super::wide::{LANES, Wide};

/// Each row holds its high parts and then its low parts.
#[derive(Clone, Debug)]
pub struct Rows<T> {
    width: usize,
    /// The width, padded to whole vectors.
    half: usize,
    count: usize,
    entries: Vec<T>,
}

impl<T: Scalar> Rows<T> {
    pub fn zeros(count: usize, width: usize) -> Self {
        let mut rows = Self {
            width,
            half: 0,
            count,
            entries: Vec::new(),
        };
        rows.reset(count, width);
        rows
    }

    /// Starts again from zeros, in the same memory.
    pub fn reset(&mut self, count: usize, width: usize) {
        (self.width, self.half, self.count) = (width, width.next_multiple_of(LANES), count);
        self.entries.clear();
        self.entries.resize(2 * self.half * count, T::zero());
    }

    pub fn copy_from(&mut self, other: &Self) {
        (self.width, self.half, self.count) = (other.width, other.half, other.count);
        self.entries.clone_from(&other.entries);
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    #[inline(always)]
    pub fn row(&self, k: usize) -> &[T] {
        &self.entries[2 * self.half * k..][..2 * self.half]
    }

    /// A row rounded to `f64`.
    #[inline(always)]
    pub fn high(&self, k: usize) -> &[T] {
        &self.row(k)[..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, k: usize) -> &mut [T] {
        &mut self.entries[2 * self.half * k..][..2 * self.half]
    }

    #[inline(always)]
    pub fn get(&self, k: usize, j: usize) -> Wide<T> {
        Wide::of(self.row(k), j)
    }

    #[inline(always)]
    pub fn set(&mut self, k: usize, j: usize, value: Wide<T>) {
        value.store(self.row_mut(k), j);
    }

    #[inline(always)]
    pub fn pair(&mut self, first: usize, second: usize) -> [&mut [T]; 2] {
        let spans = [first, second].map(|k| 2 * self.half * k..2 * self.half * (k + 1));
        self.entries.get_disjoint_mut(spans).expect("two rows")
    }

    /// The rows rounded to `f64`, each as a column.
    pub fn high_columns(&self) -> View<'_, T> {
        View::new(&self.entries, (2 * self.half, self.count())).rows(0, self.width)
    }

    /// Appends a row of zeros, and lends its high parts.
    #[inline(always)]
    pub fn push(&mut self) -> &mut [T] {
        let start = self.entries.len();
        self.count += 1;
        self.entries.resize(start + 2 * self.half, T::zero());
        &mut self.entries[start..start + self.width]
    }

    pub fn truncate(&mut self, count: usize) {
        self.count = count;
        self.entries.truncate(2 * self.half * count);
    }

    /// Puts the last row in the place of row `k`.
    pub fn swap_remove(&mut self, k: usize) {
        let last = self.entries.len() - 2 * self.half;
        self.entries.copy_within(last.., 2 * self.half * k);
        self.truncate(self.count - 1);
    }

    /// Undoes [`Self::swap_remove`], with zeros for the row that went.
    pub fn swap_insert(&mut self, k: usize) {
        self.push();
        if k + 1 < self.count() {
            let [row, last] = self.pair(k, self.count() - 1);
            row.swap_with_slice(last);
        }
    }

    pub fn transpose_of(&mut self, other: &Self) {
        self.reset(other.width, other.count);
        for (half, from) in other.entries.chunks_exact(other.half).enumerate() {
            let place = half % 2 * self.half + half / 2;
            for (j, &entry) in from[..other.width].iter().enumerate() {
                self.entries[2 * self.half * j + place] = entry;
            }
        }
    }

    /// Cuts each row to `width`, or pads it with zeros.
    pub fn resize(&mut self, width: usize, spare: &mut Self) {
        spare.reset(self.count(), width);
        let (kept, halves) = (width.min(self.width), self.entries.chunks(self.half));
        for (to, from) in spare.entries.chunks_mut(spare.half).zip(halves) {
            to[..kept].copy_from_slice(&from[..kept]);
        }
        std::mem::swap(self, spare);
    }
}
