//! QR for matrices whose rows and columns differ vastly in scale.
//!
//! Three things keep a diffuse prior or a near-exact sensor from swamping the rest:
//!
//! - Pivoting on both columns and rows keeps the error in each row small against that row.
//! - Beside each entry runs the size of the terms that formed it, and an entry that has cancelled
//!   to rounding noise on them becomes an exact zero. A duplicated sensor or a collinear regressor
//!   then carries no information, where its noise times a diffuse prior would look like plenty.
//! - Rows are rotated in one at a time, the largest first. A Householder reflection would mix a
//!   trace of the small rows into the large ones, where it is lost with the noise, yet matters.

use nalgebra::DMatrix;

use super::View;
use crate::linalg::scalar::{compiled_once, divide, largest};
use crate::linalg::simd::vectorised;
use crate::{Result, Scalar, check};

const WHAT: &str = "the square-root array";

/// A row-major matrix to fill and factor in place. Its buffers are kept from one use to the next.
#[derive(Clone, Debug)]
pub struct Qr<T> {
    /// Once an entry is eliminated, these two hold the sine and cosine of its rotation.
    entries: Vec<T>,
    sizes: Vec<f64>,
    /// In the order in which they now lie: the pivots first.
    columns: Vec<Column>,
    /// Where each original column now lies.
    places: Vec<usize>,
    /// The size of the largest entry left in each place.
    peaks: Vec<f64>,
    /// In the order in which they are rotated in. The entries are not moved.
    rows: Vec<Row>,
    pivot_rows: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
struct Column {
    index: usize,
    inverse_unit: f64,
}

#[derive(Clone, Copy, Debug)]
struct Row {
    index: usize,
    /// The size of the row, in steps of a factor of 16.
    tier: u64,
    /// The step at which it became the pivot.
    step: usize,
}

const NOT_A_PIVOT: usize = usize::MAX;

impl<T: Scalar> Qr<T> {
    pub fn new() -> Self {
        let (entries, sizes, peaks) = (vec![], vec![], vec![]);
        Self {
            entries,
            sizes,
            columns: vec![],
            places: vec![],
            peaks,
            rows: vec![],
            pivot_rows: vec![],
        }
    }

    /// Factors `matrix`, whose column `j` has the unit `unit(j)`.
    pub fn of(matrix: View<T>, unit: impl Fn(usize) -> f64) -> Result<Self> {
        let mut qr = Self::new();
        qr.reset(matrix.nrows(), matrix.ncols())?;
        (0..matrix.nrows()).for_each(|i| qr.add(i, 0, matrix.row(i), T::one()));
        (0..matrix.ncols()).for_each(|j| qr.set_unit(j, unit(j)));
        qr.factor()?;
        Ok(qr)
    }

    /// Starts again from a zero matrix whose columns all have the unit 1.
    pub fn reset(&mut self, rows: usize, columns: usize) -> Result<()> {
        let len = rows.saturating_mul(columns);
        if len > self.entries.len() {
            check::fits(WHAT, rows, columns)?;
            (self.entries, self.sizes) = (check::buffer(WHAT, len)?, check::buffer(WHAT, len)?);
        } else {
            self.entries[..len].fill(T::zero());
            self.sizes[..len].fill(0.0);
        }
        self.columns.clear();
        self.columns.extend((0..columns).map(|index| Column {
            index,
            inverse_unit: 1.0,
        }));
        self.places.resize(columns, 0);
        self.peaks.resize(columns, 0.0);
        self.rows.clear();
        self.rows.extend((0..rows).map(|index| Row {
            index,
            tier: 0,
            step: NOT_A_PIVOT,
        }));
        self.pivot_rows.clear();
        self.pivot_rows.reserve(rows.min(columns));
        Ok(())
    }

    /// Adds `weight · terms` to a row, from `first_column` on.
    #[inline]
    pub fn add(
        &mut self,
        row: usize,
        first_column: usize,
        terms: impl IntoIterator<Item = T>,
        weight: T,
    ) {
        if weight.is_zero() {
            return;
        }
        let start = row * self.columns.len() + first_column;
        let cells = self.entries[start..]
            .iter_mut()
            .zip(&mut self.sizes[start..]);
        for ((entry, size), term) in cells.zip(terms) {
            let term = term * weight;
            *entry += term;
            *size += term.norm1();
        }
    }

    /// Sets the unit in which a column competes to be the pivot. With an infinite unit it never is.
    pub fn set_unit(&mut self, column: usize, unit: f64) {
        self.columns[column].inverse_unit = unit.max(f64::MIN_POSITIVE).recip();
    }

    /// Rotates until every column that may be a pivot is zero outside the pivot rows.
    pub fn factor(&mut self) -> Result<()> {
        rotate(self);
        let len = self.rows.len() * self.columns.len();
        check::no_overflow(WHAT, &self.entries[..len])?;
        check::no_overflow(WHAT, &self.sizes[..len])
    }

    pub fn rank(&self) -> usize {
        self.pivot_rows.len()
    }

    /// The columns in the order in which `R` is triangular.
    pub fn pivots(&self) -> impl Iterator<Item = usize> {
        self.columns[..self.rank()]
            .iter()
            .map(|column| column.index)
    }

    /// An entry in the first [`Self::rank`] rows of `R`.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> T {
        self.entry(self.pivot_rows[row], row, column)
    }

    #[inline]
    fn entry(&self, row: usize, eliminated: usize, column: usize) -> T {
        let place = self.places[column];
        if place < eliminated {
            T::zero()
        } else {
            self.entries[row * self.columns.len() + place]
        }
    }

    /// Appends the rows of `R`, from `first_column` on, to `out`: the pivot rows if they are
    /// wanted, then those of the others that are not zero.
    pub fn append_rows(&self, out: &mut Vec<T>, first_column: usize, with_pivots: bool) {
        let columns = || first_column..self.columns.len();
        for row in 0..if with_pivots { self.rank() } else { 0 } {
            out.extend(columns().map(|j| self.get(row, j)));
        }
        for row in self.rows.iter().filter(|row| row.step == NOT_A_PIVOT) {
            let entries = || columns().map(|j| self.entry(row.index, self.rank(), j));
            if entries().any(|entry| !entry.is_zero()) {
                out.extend(entries());
            }
        }
    }

    /// The first [`Self::rank`] rows of the given columns of `R`.
    pub fn r(&self, columns: impl IntoIterator<Item = usize>) -> DMatrix<T> {
        let columns: Vec<usize> = columns.into_iter().collect();
        DMatrix::from_fn(self.rank(), columns.len(), |i, j| self.get(i, columns[j]))
    }

    /// The conjugate transpose of the first [`Self::rank`] columns of `Q`.
    pub fn q_adjoint(&self) -> Result<DMatrix<T>> {
        let (rank, width) = (self.rank(), self.columns.len());
        let mut adjoint = check::zeros::<T>("an orthogonal factor", rank, self.rows.len())?;
        let q = adjoint.as_mut_slice();
        for (step, &pivot) in self.pivot_rows.iter().enumerate().rev() {
            q[pivot * rank + step] = T::one();
            for row in self.rows.iter().rev().filter(|row| row.step > step) {
                let cell = row.index * width + step;
                let (sine, cosine) = (self.entries[cell], self.sizes[cell]);
                if !sine.is_zero() {
                    let spans = [pivot, row.index].map(|i| i * rank + step..(i + 1) * rank);
                    let [top, bottom] = q.get_disjoint_mut(spans).expect("two rows");
                    for (a, b) in top.iter_mut().zip(bottom) {
                        (*a, *b) = (
                            a.scale(cosine) - sine * *b,
                            b.scale(cosine) + sine.conjugate() * *a,
                        );
                    }
                }
            }
        }
        Ok(adjoint)
    }

    fn factor_vectorised(&mut self) {
        vectorised!(_ => self.eliminate_all());
    }

    #[inline(always)]
    fn eliminate_all(&mut self) {
        let width = self.columns.len();
        let noise = 16.0 * f64::EPSILON * (self.rows.len() as f64).sqrt();
        self.peaks.fill(0.0);
        for row in &mut self.rows {
            let span = row.index * width..(row.index + 1) * width;
            let entries = &mut self.entries[span.clone()];
            clean(entries, &mut self.sizes[span], &mut self.peaks, noise);
            let scaled = entries
                .iter()
                .zip(&self.columns)
                .map(|(e, c)| e.norm1() * c.inverse_unit);
            row.tier = largest(scaled).to_bits() >> 54;
        }
        self.rows.sort_unstable_by_key(|row| (!row.tier, row.index));
        while let Some(place) = self.next_pivot() {
            self.eliminate(place, noise);
        }
        for (place, column) in self.columns.iter().enumerate() {
            self.places[column.index] = place;
        }
    }

    #[inline(always)]
    fn next_pivot(&self) -> Option<usize> {
        let mut best = (None, -1.0);
        for place in self.rank()..self.columns.len() {
            let (peak, inverse_unit) = (self.peaks[place], self.columns[place].inverse_unit);
            if peak > 0.0 && inverse_unit > 0.0 && peak * inverse_unit > best.1 {
                best = (Some(place), peak * inverse_unit);
            }
        }
        best.0
    }

    /// The pivot row gathers the sum `S` of the rows so far, each times the conjugate of its ratio
    /// to the pivot. With `t²` the sum of the squared ratios, the rotated pivot row is `S / t`.
    #[inline(always)]
    fn eliminate(&mut self, place: usize, noise: f64) {
        /// How far cancellation in the pivot column may raise the noise level of the others.
        const MAX_INHERITED: f64 = 1e3;
        let (step, width, peak) = (self.rank(), self.columns.len(), self.peaks[place]);
        if place != step {
            self.columns.swap(step, place);
            for start in (0..self.rows.len()).map(|row| row * width) {
                self.entries.swap(start + step, start + place);
                self.sizes.swap(start + step, start + place);
            }
        }
        let holds_peak = |row: &&mut Row| {
            row.step == NOT_A_PIVOT && self.entries[row.index * width + step].norm1() == peak
        };
        let pivot = self
            .rows
            .iter_mut()
            .find(holds_peak)
            .expect("the peak is in an open row");
        pivot.step = step;
        let pivot = pivot.index;
        self.pivot_rows.push(pivot);

        let active = |row: usize| row * width + step..(row + 1) * width;
        let peaks = &mut self.peaks[step + 1..];
        peaks.fill(0.0);
        let (mut squares, mut length) = (1.0, 1.0);
        for row in self.rows.iter().filter(|row| row.step == NOT_A_PIVOT) {
            let spans = [active(pivot), active(row.index)];
            let [sums, entries] = self
                .entries
                .get_disjoint_mut(spans.clone())
                .expect("two rows");
            let [sum_sizes, sizes] = self.sizes.get_disjoint_mut(spans).expect("two rows");
            if !entries[0].is_zero() {
                let (ratio, before) = (divide(entries[0], sums[0]), length);
                squares += ratio.modulus_squared();
                length = f64::sqrt(squares);
                let (inverse, pull) = (length.recip(), (length * before).recip());
                let ratio_size = (sizes[0] / peak).min(MAX_INHERITED * ratio.norm1());
                (entries[0], sizes[0]) = (ratio.scale(inverse), before * inverse);
                let rotation = Rotation {
                    ratio,
                    ratio_size,
                    cosine: sizes[0],
                    pull,
                };
                rotation.apply(
                    &mut sums[1..],
                    &mut sum_sizes[1..],
                    &mut entries[1..],
                    &mut sizes[1..],
                );
            }
            clean(&mut entries[1..], &mut sizes[1..], peaks, noise);
        }
        let (head, sums) = self.entries[active(pivot)]
            .split_first_mut()
            .expect("the pivot");
        *head = head.scale(length);
        sums.iter_mut().for_each(|sum| *sum = sum.unscale(length));
        // So that the check for overflow sees a complex pivot whose parts alone are finite.
        self.sizes[active(pivot).start] = head.norm1();
    }
}

compiled_once! {
    fn rotate(qr: &mut Qr<T>) = Qr::factor_vectorised
}

struct Rotation<T> {
    ratio: T,
    ratio_size: f64,
    cosine: f64,
    pull: f64,
}

impl<T: Scalar> Rotation<T> {
    #[inline(always)]
    fn apply(self, sums: &mut [T], sum_sizes: &mut [f64], entries: &mut [T], sizes: &mut [f64]) {
        let Self {
            ratio,
            ratio_size,
            cosine,
            pull,
        } = self;
        let (sums, sum_sizes) = (&mut sums[..entries.len()], &mut sum_sizes[..entries.len()]);
        for (j, (entry, size)) in entries.iter_mut().zip(sizes).enumerate() {
            let (sum, sum_size) = (sums[j], sum_sizes[j]);
            sums[j] += ratio.conjugate() * *entry;
            sum_sizes[j] = max(sum_size, ratio.norm1() * *size);
            *entry = entry.scale(cosine) - ratio.scale(pull) * sum;
            let pulled = max(ratio_size * sum.norm1(), ratio.norm1() * sum_size);
            *size = max(cosine * *size, pull * pulled);
        }
    }
}

/// One instruction, where `f64::max` also sorts out NaN.
#[inline(always)]
fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Zeroes the entries that are only rounding noise, and raises `peaks` to those that are left.
#[inline(always)]
fn clean<T: Scalar>(entries: &mut [T], sizes: &mut [f64], peaks: &mut [f64], noise: f64) {
    for ((entry, size), peak) in entries.iter_mut().zip(sizes).zip(peaks) {
        let cancelled = entry.norm1() < noise * *size;
        (*entry, *size) = if cancelled {
            (T::zero(), 0.0)
        } else {
            (*entry, *size)
        };
        *peak = max(entry.norm1(), *peak);
    }
}
