//! QR by reflections, in blocks.
//!
//! faer's own drops a column once it has cancelled to 16 · rows · ε, where it still holds digits.

use std::ops::Range;

use fearless_simd::Simd;
use nalgebra::DMatrix;

use super::backend::{Target, Update, View, target};
use super::check;
use super::scalar::{Scalar, compiled_once, divide, largest, reals};
use super::simd::{add_scaled, dot, dotc, vectorised};
use crate::Result;

/// Up to this many columns are reflected one by one, as products would be too thin to pay.
const PANEL: usize = 8;
/// The most reflections in one product. More would spend the gain on their Gram matrix.
const BLOCK: usize = 96;

/// `matrix = Q R`, with the columns of `matrix` taken in `order`.
pub struct Householder<T> {
    /// `Q` is the product of the `I − v vᴴ` over the first columns, each zero above its diagonal.
    reflectors: DMatrix<T>,
    /// Upper triangular, with one row for each reflection.
    pub r: DMatrix<T>,
    pub order: Vec<usize>,
}

impl<T: Scalar> Householder<T> {
    /// Keeps the columns in their order, and decides no rank.
    pub fn new(matrix: DMatrix<T>) -> Result<Self> {
        let mut qr = Self::start(matrix)?;
        let steps = qr.r.nrows();
        qr.factor(0..steps)?;
        qr.update(0..steps, steps..qr.order.len())?;
        qr.finish(steps)
    }

    /// Takes the longest column first. What is left of column `j` counts as zero once its length
    /// is `floors[j]` or less, and `R` has a row for each column that stayed above.
    pub fn pivoted(matrix: DMatrix<T>, floors: &[f64]) -> Result<Self> {
        let mut qr = Self::start(matrix)?;
        let rank = pivot(&mut qr, floors);
        qr.finish(rank)
    }

    fn start(matrix: DMatrix<T>) -> Result<Self> {
        let (rows, columns) = matrix.shape();
        Ok(Self {
            r: check::zeros("a triangular factor", rows.min(columns), columns)?,
            order: (0..columns).collect(),
            reflectors: matrix,
        })
    }

    fn finish(mut self, rank: usize) -> Result<Self> {
        let rest = self.reflectors.view_range(..rank, rank..);
        self.r.view_range_mut(..rank, rank..).copy_from(&rest);
        if rank < self.r.nrows() {
            self.r = self.r.rows(0, rank).into_owned();
        }
        check::no_overflow("a triangular factor", self.r.as_slice())?;
        Ok(self)
    }

    pub fn rank(&self) -> usize {
        self.r.nrows()
    }

    fn factor(&mut self, columns: Range<usize>) -> Result<()> {
        if columns.len() <= PANEL {
            panel(self, columns);
            return Ok(());
        }
        let middle = columns.start + (columns.len() / 2).next_multiple_of(PANEL).min(BLOCK);
        self.factor(columns.start..middle)?;
        self.update(columns.start..middle, middle..columns.end)?;
        self.factor(middle..columns.end)
    }

    /// Applies the reflections `steps` to the later `columns`.
    fn update(&mut self, steps: Range<usize>, columns: Range<usize>) -> Result<()> {
        let rows = self.reflectors.nrows();
        let (done, open) = (self.reflectors.as_mut_slice()).split_at_mut(columns.start * rows);
        let open = &mut open[..columns.len() * rows];
        let open = Target::from_column_major_slice_mut(open, rows, columns.len());
        reflect(View::new(done, (rows, columns.start)), steps, open, true)
    }

    /// `matrix ← Q · matrix`.
    pub fn apply(&self, matrix: &mut DMatrix<T>) -> Result<()> {
        reflect(
            View::of(&self.reflectors),
            0..self.rank(),
            target(matrix),
            false,
        )
    }

    /// `matrix ← Qᴴ · matrix`.
    pub fn apply_adjoint(&self, matrix: &mut DMatrix<T>) -> Result<()> {
        reflect(
            View::of(&self.reflectors),
            0..self.rank(),
            target(matrix),
            true,
        )
    }

    /// Moves column `step` to `R`, leaves its reflector in its place, and reflects the columns
    /// before `end`. `visit` sees what is then left of each.
    #[inline(always)]
    fn step(
        &mut self,
        simd: impl Simd,
        step: usize,
        end: usize,
        mut visit: impl FnMut(usize, &mut [T]),
    ) {
        let rows = self.reflectors.nrows();
        let (column, later) =
            self.reflectors.as_mut_slice()[step * rows..end * rows].split_at_mut(rows);
        let (above, v) = column.split_at_mut(step);
        let r = &mut self.r.as_mut_slice()[step * rows.min(self.order.len())..];
        r[..step].swap_with_slice(above);
        let length = norm(simd, v);
        if length > 0.0 {
            let head = v[0].modulus();
            let sign = if head > 0.0 {
                divide(v[0], T::from_real(head))
            } else {
                T::one()
            };
            r[step] = -sign.scale(length);
            v[0] -= r[step];
            let size = length * (1.0 + head / length).sqrt();
            v.iter_mut().for_each(|entry| *entry = entry.unscale(size));
        }
        for (offset, column) in later.chunks_exact_mut(rows).enumerate() {
            let column = &mut column[step..][..v.len()];
            let weight = dotc(simd, v, column);
            add_scaled(simd, column, v, -weight);
            visit(step + 1 + offset, &mut column[1..]);
        }
    }

    fn panel_vectorised(&mut self, columns: Range<usize>) {
        vectorised!(simd => for step in columns.clone() {
            self.step(simd, step, columns.end, |_, _| ());
        });
    }

    fn pivot_vectorised(&mut self, floors: &[f64]) -> usize {
        vectorised!(simd => self.pivot(simd, floors))
    }

    #[inline(always)]
    fn pivot(&mut self, simd: impl Simd, floors: &[f64]) -> usize {
        let (rows, columns) = self.reflectors.shape();
        let (mut floors, mut lengths) = (floors.to_vec(), vec![0.0; columns]);
        for (j, column) in self
            .reflectors
            .as_mut_slice()
            .chunks_mut(rows.max(1))
            .enumerate()
        {
            lengths[j] = norm_above(simd, column, floors[j]);
        }
        for step in 0..self.r.nrows() {
            let longer = |best: usize, j: usize| if lengths[j] > lengths[best] { j } else { best };
            let best = (step..columns).fold(step, longer);
            if lengths[best] == 0.0 {
                return step;
            }
            self.reflectors.swap_columns(step, best);
            self.order.swap(step, best);
            floors.swap(step, best);
            self.step(
                simd,
                step,
                columns,
                #[inline(always)]
                |j, rest| lengths[j] = norm_above(simd, rest, floors[j]),
            );
        }
        self.r.nrows()
    }
}

compiled_once! {
    fn panel(qr: &mut Householder<T>, columns: Range<usize>) = Householder::panel_vectorised
}

compiled_once! {
    fn pivot(qr: &mut Householder<T>, floors: &[f64]) -> usize = Householder::pivot_vectorised
}

/// The Euclidean length, at any scale.
#[inline(always)]
pub fn norm<T: Scalar>(simd: impl Simd, values: &[T]) -> f64 {
    let parts = reals(values);
    let squares = dot(simd, parts, parts);
    if (f64::MIN_POSITIVE / f64::EPSILON..f64::MAX).contains(&squares) {
        return squares.sqrt();
    }
    let size = largest(parts.iter().copied()).max(f64::MIN_POSITIVE);
    size * parts
        .iter()
        .map(|part| (part / size).powi(2))
        .sum::<f64>()
        .sqrt()
}

/// The length, after clearing the values if it is `floor` or less.
#[inline(always)]
fn norm_above<T: Scalar>(simd: impl Simd, values: &mut [T], floor: f64) -> f64 {
    let length = norm(simd, values);
    if length <= floor {
        values.fill(T::zero());
        return 0.0;
    }
    length
}

/// A run of reflections is `I − V U⁻¹ Vᴴ`, where `U` is `VᴴV` above a unit diagonal.
fn reflect<T: Scalar>(
    reflectors: View<T>,
    steps: Range<usize>,
    mut matrix: Target<T>,
    adjoint: bool,
) -> Result<()> {
    if matrix.ncols() == 0 {
        return Ok(());
    }
    let mut starts: Vec<usize> = steps.clone().step_by(BLOCK).collect();
    if !adjoint {
        starts.reverse();
    }
    for first in starts {
        let (count, height) = (BLOCK.min(steps.end - first), reflectors.nrows() - first);
        let v = reflectors.rows(first, height).columns(first, count);
        let part = matrix.as_mut().subrows_mut(first, height);
        let mut lower = DMatrix::zeros(count, count);
        v.adjoint().gram_into(target(&mut lower), Update::Replace);
        lower.fill_diagonal(T::one());
        // Held as its adjoint, which suits the triangular solver.
        let mut weights = View::of_target(&part).adjoint().times(v)?;
        if adjoint {
            View::of(&lower)
                .adjoint()
                .divide_by_upper(target(&mut weights));
        } else {
            View::of(&lower).divide_by_lower(target(&mut weights));
        }
        v.times_into(View::of(&weights).adjoint(), part, Update::Subtract);
    }
    Ok(())
}

/// The triangular factor of a tall matrix whose rows arrive in blocks. It has the conditioning of
/// the rows, where their Gram matrix has its square.
pub struct RowQr<T>(DMatrix<T>);

impl<T: Scalar> RowQr<T> {
    pub fn new(columns: usize) -> Self {
        Self(DMatrix::zeros(0, columns))
    }

    /// How many rows to push at a time: enough to outweigh the factor, and few enough for the cache.
    pub fn block(&self) -> usize {
        (4 * self.0.ncols()).max(512)
    }

    /// Takes in `count` rows. `fill(j, column)` writes their entries in column `j`.
    pub fn push(&mut self, count: usize, mut fill: impl FnMut(usize, &mut [T])) -> Result<()> {
        let (kept, columns) = self.0.shape();
        let mut stacked = check::zeros("a block of rows", kept + count, columns)?;
        stacked.rows_mut(0, kept).copy_from(&self.0);
        for (j, column) in stacked
            .as_mut_slice()
            .chunks_mut((kept + count).max(1))
            .enumerate()
        {
            fill(j, &mut column[kept..]);
        }
        self.0 = Householder::new(stacked)?.r;
        Ok(())
    }

    /// An upper triangular `R` with `RᴴR = AᴴA`, of no more rows than `A`.
    pub fn into_r(self) -> DMatrix<T> {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex;
    use rand::SeedableRng;

    fn factors_rebuild_the_matrix<T: Scalar>() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for (rows, columns, rank) in [
            (1, 1, 1),
            (5, 9, 5),
            (40, 21, 21),
            (230, 110, 110),
            (30, 120, 7),
        ] {
            let mut draw = |r, c| DMatrix::from_fn(r, c, |_, _| T::standard_normal(&mut rng));
            let matrix = draw(rows, rank) * draw(rank, columns);
            let tolerance = 1e-14 * matrix.norm();
            let pivoted = Householder::pivoted(matrix.clone(), &vec![tolerance; columns]).unwrap();
            assert_eq!(pivoted.rank(), rank);
            for qr in [pivoted, Householder::new(matrix.clone()).unwrap()] {
                let r = qr.r.upper_triangle().resize_vertically(rows, T::zero());
                let mut rebuilt = r.clone();
                qr.apply(&mut rebuilt).unwrap();
                assert!((&rebuilt - matrix.select_columns(&qr.order)).norm() < tolerance);
                qr.apply_adjoint(&mut rebuilt).unwrap();
                assert!((rebuilt - r).norm() < tolerance);
            }
            let mut streamed = RowQr::new(columns);
            for row in matrix.row_iter() {
                streamed.push(1, |j, column| column[0] = row[j]).unwrap();
            }
            let r = streamed.into_r();
            assert!((r.ad_mul(&r) - matrix.ad_mul(&matrix)).norm() < tolerance * matrix.norm());
        }
    }

    #[test]
    fn factors_rebuild_real_and_complex_matrices() {
        factors_rebuild_the_matrix::<f64>();
        factors_rebuild_the_matrix::<Complex<f64>>();
    }
}
