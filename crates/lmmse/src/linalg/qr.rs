//! Householder QR for matrices whose rows and columns differ vastly in scale.
//!
//! Pivoting on both columns and rows (Powell and Reid) keeps the error in each row small against
//! that row, so a diffuse prior or a near-exact sensor cannot swamp the others. Beside each entry
//! runs the size of the terms that formed it. An entry that has cancelled to rounding noise on
//! those terms becomes an exact zero: a duplicated sensor or a collinear regressor then carries no
//! information, where its noise, times a diffuse prior, would look like a great deal.

use nalgebra::DMatrix;

use crate::scalar::{divide, largest};
use crate::simd::vectorised;
use crate::{Result, Scalar, check};

const WHAT: &str = "the square-root array";

/// A matrix to fill and factor in place. Its buffers are kept from one use to the next.
///
/// Columns are never moved: `R` is triangular in the order of [`Self::pivots`].
#[derive(Clone, Debug)]
pub struct Qr<T> {
    rows: usize,
    entries: Vec<T>,
    sizes: Vec<f64>,
    columns: Vec<Column>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
struct Column {
    unit: f64,
    largest: f64,
    step: Option<usize>,
}

#[derive(Clone, Debug)]
struct Step {
    column: usize,
    swapped_row: usize,
    /// The reflection is `I - tau v vᴴ`. `v` starts with 1, and the rest lies under the pivot.
    tau: f64,
}

impl<T: Scalar> Qr<T> {
    pub fn new() -> Self {
        Self {
            rows: 0,
            entries: vec![],
            sizes: vec![],
            columns: vec![],
            steps: vec![],
        }
    }

    /// Makes room for a matrix of this shape.
    pub fn reserve(&mut self, rows: usize, columns: usize) -> Result<()> {
        if rows.saturating_mul(columns) > self.entries.len() {
            check::fits(WHAT, rows, columns)?;
            let len = rows * columns;
            (self.entries, self.sizes) = (check::buffer(WHAT, len)?, check::buffer(WHAT, len)?);
        }
        self.columns.clear();
        self.steps.clear();
        self.columns.reserve(columns);
        self.steps.reserve(rows.min(columns));
        Ok(())
    }

    /// Starts again from a zero matrix whose columns all have the unit 1.
    pub fn reset(&mut self, rows: usize, columns: usize) -> Result<()> {
        self.reserve(rows, columns)?;
        self.rows = rows;
        self.entries[..rows * columns].fill(T::zero());
        self.sizes[..rows * columns].fill(0.0);
        self.columns.resize(
            columns,
            Column {
                unit: 1.0,
                largest: 0.0,
                step: None,
            },
        );
        Ok(())
    }

    /// Adds `weight · terms` to a column, from `first_row` down.
    #[inline]
    pub fn add(&mut self, first_row: usize, column: usize, terms: &[T], weight: T) {
        if weight.is_zero() {
            return;
        }
        let start = column * self.rows + first_row;
        let cells = self.entries[start..]
            .iter_mut()
            .zip(&mut self.sizes[start..]);
        for ((entry, size), &term) in cells.zip(terms) {
            let term = term * weight;
            *entry += term;
            *size += term.norm1();
        }
    }

    /// Adds entries that do not lie in a slice to a column, from `first_row` down.
    #[inline]
    pub fn add_each(
        &mut self,
        first_row: usize,
        column: usize,
        terms: impl IntoIterator<Item = T>,
    ) {
        for (row, term) in (first_row..).zip(terms) {
            self.add(row, column, &[term], T::one());
        }
    }

    /// Sets the unit in which a column competes to be the pivot. With an infinite unit it never is.
    pub fn set_unit(&mut self, column: usize, unit: f64) {
        self.columns[column].unit = unit;
    }

    /// Reflects until every column that may be a pivot is zero under row [`Self::rank`].
    pub fn factor(&mut self) -> Result<()> {
        (T::kernels().qr)(self);
        let len = self.rows * self.columns.len();
        check::no_overflow(WHAT, &self.entries[..len])?;
        check::no_overflow(WHAT, &self.sizes[..len])
    }

    pub fn rank(&self) -> usize {
        self.steps.len()
    }

    pub fn nrows(&self) -> usize {
        self.rows
    }

    pub fn pivots(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().map(|step| step.column)
    }

    /// A column of `R`, without the zeros under a pivot.
    pub fn column(&self, column: usize) -> &[T] {
        let len = self.columns[column].step.map_or(self.rows, |step| step + 1);
        &self.entries[column * self.rows..][..len]
    }

    /// The first [`Self::rank`] rows of the given columns of `R`.
    pub fn r(&self, columns: impl IntoIterator<Item = usize>) -> DMatrix<T> {
        let columns: Vec<&[T]> = columns.into_iter().map(|j| self.column(j)).collect();
        let entry = |i, j: usize| columns[j].get(i).copied().unwrap_or(T::zero());
        DMatrix::from_fn(self.rank(), columns.len(), entry)
    }

    /// The first [`Self::rank`] columns of `Q`.
    pub fn q(&self) -> Result<DMatrix<T>> {
        let rows = self.rows;
        let mut q = check::zeros("an orthogonal factor", rows, self.rank())?;
        for (k, step) in self.steps.iter().enumerate().rev() {
            q[(k, k)] = T::one();
            let v = &self.entries[step.column * rows..][k + 1..rows];
            for column in q.as_mut_slice().chunks_exact_mut(rows).skip(k) {
                let weight = (column[k] + inner(v, &column[k + 1..])).scale(step.tau);
                column[k] -= weight;
                column[k + 1..]
                    .iter_mut()
                    .zip(v)
                    .for_each(|(entry, &v)| *entry -= v * weight);
            }
        }
        for (k, step) in self.steps.iter().enumerate().rev() {
            q.swap_rows(k, step.swapped_row);
        }
        Ok(q)
    }

    pub(super) fn factor_vectorised(&mut self) {
        vectorised!(_ => self.reflect_all());
    }

    #[inline(always)]
    fn reflect_all(&mut self) {
        let rows = self.rows;
        let noise = 16.0 * f64::EPSILON * (rows as f64).sqrt();
        for (j, column) in self.columns.iter_mut().enumerate() {
            let span = j * rows..(j + 1) * rows;
            column.largest = clean(
                &mut self.entries[span.clone()],
                &mut self.sizes[span],
                noise,
            );
        }
        while let Some(pivot) = self.next_pivot() {
            self.reflect(pivot, noise);
        }
    }

    #[inline(always)]
    fn next_pivot(&self) -> Option<usize> {
        let mut best = (None, -1.0);
        for (j, column) in self.columns.iter().enumerate() {
            let open = column.step.is_none() && column.largest > 0.0 && column.unit.is_finite();
            if open && column.largest / column.unit > best.1 {
                best = (Some(j), column.largest / column.unit);
            }
        }
        best.0
    }

    #[inline(always)]
    fn reflect(&mut self, pivot: usize, noise: f64) {
        let (rows, k, most) = (self.rows, self.rank(), self.columns[pivot].largest);
        let below = |j: usize| j * rows + k..(j + 1) * rows;
        let offset = self.entries[below(pivot)]
            .iter()
            .position(|entry| entry.norm1() == most);
        let swapped_row = k + offset.unwrap_or(0);
        for j in 0..self.columns.len() {
            self.entries.swap(j * rows + k, j * rows + swapped_row);
            self.sizes.swap(j * rows + k, j * rows + swapped_row);
        }
        let tau = householder(
            &mut self.entries[below(pivot)],
            &mut self.sizes[below(pivot)],
        );
        self.steps.push(Step {
            column: pivot,
            swapped_row,
            tau,
        });
        self.columns[pivot].step = Some(k);

        for (j, column) in self.columns.iter_mut().enumerate() {
            if column.step.is_some() || (tau == 0.0 && self.entries[j * rows + k].is_zero()) {
                continue;
            }
            let spans = [below(pivot), below(j)];
            let [v, entries] = self
                .entries
                .get_disjoint_mut(spans.clone())
                .expect("two columns");
            let [v_sizes, sizes] = self.sizes.get_disjoint_mut(spans).expect("two columns");
            let weight = (entries[0] + inner(&v[1..], &entries[1..])).scale(tau);
            entries[0] -= weight;
            let (entries, sizes, reach) = (&mut entries[1..], &mut sizes[1..], weight.norm1());
            let cells = entries.iter_mut().zip(sizes.iter_mut());
            for ((entry, size), (&v, &v_size)) in cells.zip(v[1..].iter().zip(&v_sizes[1..])) {
                *entry -= v * weight;
                *size = if v_size * reach > *size {
                    v_size * reach
                } else {
                    *size
                };
            }
            column.largest = clean(entries, sizes, noise);
        }
    }
}

/// Turns `x`, whose first entry is its largest, into the pivot and the tail of `v`. Returns `tau`.
#[inline(always)]
fn householder<T: Scalar>(x: &mut [T], sizes: &mut [f64]) -> f64 {
    /// How far cancellation in the pivot column may raise the noise level of the others.
    const MAX_INHERITED: f64 = 1e3;
    let (head, tail) = (x[0], &mut x[1..]);
    if tail.iter().all(|entry| entry.is_zero()) {
        return 0.0;
    }
    tail.iter_mut()
        .for_each(|entry| *entry = divide(*entry, head));
    let stretch = (1.0 + inner(tail, tail).real()).sqrt();
    let (shrink, head_size) = (1.0 / (1.0 + stretch), head.norm1());
    for (entry, size) in tail.iter_mut().zip(&mut sizes[1..]) {
        *size = shrink * (*size / head_size).min(MAX_INHERITED * entry.norm1());
        *entry = entry.scale(shrink);
    }
    x[0] = head.scale(-stretch);
    1.0 + 1.0 / stretch
}

/// Zeroes the entries that are only rounding noise, and returns the size of the largest left.
#[inline(always)]
fn clean<T: Scalar>(entries: &mut [T], sizes: &mut [f64], noise: f64) -> f64 {
    largest(entries.iter_mut().zip(sizes).map(
        #[inline(always)]
        |(entry, size)| {
            let cancelled = entry.norm1() < noise * *size;
            (*entry, *size) = if cancelled {
                (T::zero(), 0.0)
            } else {
                (*entry, *size)
            };
            *entry
        },
    ))
}

/// `aᴴ b`, in separate lanes so that it vectorises.
#[inline(always)]
fn inner<T: Scalar>(a: &[T], b: &[T]) -> T {
    const LANES: usize = 16;
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sum = T::zero();
    if !a_blocks.is_empty() {
        let mut lanes = [T::zero(); LANES];
        for (a, b) in a_blocks.iter().zip(b_blocks) {
            for i in 0..LANES {
                lanes[i] += a[i].conjugate() * b[i];
            }
        }
        sum = lanes.into_iter().fold(sum, |sum, lane| sum + lane);
    }
    a_rest
        .iter()
        .zip(b_rest)
        .fold(sum, |sum, (a, &b)| sum + a.conjugate() * b)
}
