//! The strong directions of the data, and the lengths of rows inside and outside them.
//!
//! They are the leading axes of the second moments about 0, so the mean is among them. Any subspace
//! gives a right answer, so single precision and a few iterations are enough.

use crate::error::Result;
use crate::rows::{Entry, distances, parts, reals};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use ndarray::{Array2, ArrayView2, Axis};

const LANES: usize = 16;
pub(crate) const MOST_AXES: usize = 2 * LANES;
/// Rows that share each load of the axes.
const TILE: usize = 6;
/// Up to here, one inner product at a time wastes fewer lanes.
const FEW_AXES: usize = 4;
/// Entries converted at a time, which stay in the cache.
const BLOCK_ENTRIES: usize = 16384;
/// Each multiplies the error of an axis by the ratio of a weak eigenvalue to its own.
const ITERATIONS: usize = 5;
/// Up to this width, forming the matrix of second moments costs less than the iterations without it.
const GRAM_UP_TO: usize = 2 * ITERATIONS * MOST_AXES;
const JACOBI_SWEEPS: usize = 5;

/// Orthonormal axes, one in each row, and the same by coordinate in groups of `LANES`.
#[derive(Debug)]
pub(crate) struct Subspace {
    pub(crate) axes: Array2<f32>,
    groups: Vec<Vec<[f32; LANES]>>,
}

impl Subspace {
    pub(crate) fn new(axes: ArrayView2<f32>) -> Self {
        let group = |axes: ArrayView2<f32>| {
            let lanes = |column: ndarray::ArrayView1<f32>| {
                std::array::from_fn(|lane| column.get(lane).map_or(0.0, |&entry| entry))
            };
            axes.columns().into_iter().map(lanes).collect()
        };
        Self {
            axes: axes.as_standard_layout().into_owned(),
            groups: axes.axis_chunks_iter(Axis(0), LANES).map(group).collect(),
        }
    }

    /// Writes each row's length inside and outside the subspace; inside a line, with its sign. The rows start at `first_row`.
    pub(super) fn lengths<T: Entry>(
        &self,
        ys: ArrayView2<T>,
        unit: f64,
        first_row: usize,
        out: &mut [[f64; 2]],
    ) -> Result<()> {
        let width = ys.ncols() * T::PARTS;
        let rows = (BLOCK_ENTRIES / width)
            .min(ys.nrows())
            .max(1)
            .next_multiple_of(TILE);
        let (mut block, mut norms, mut squares) =
            (vec![0.0; rows * width], vec![0.0; rows], vec![0.0; rows]);
        for (index, (ys, out)) in ys
            .axis_chunks_iter(Axis(0), rows)
            .zip(out.chunks_mut(rows))
            .enumerate()
        {
            distances(ys, &[], first_row + index * rows, &mut norms[..out.len()])?;
            dispatch!(Level::new(), simd => {
                narrow(ys, unit, &mut block);
                match self.axes.nrows() {
                    ..=FEW_AXES => self.squares_by_axis(simd, &block, width, &mut squares),
                    _ => self.squares(simd, &block, width, &mut squares),
                }
                for ((out, &norm), &square) in out.iter_mut().zip(&norms).zip(&squares) {
                    // `min` also absorbs the NaN of a row beyond single precision, or of 0/0.
                    let share = (f64::from(square.abs()) / (norm / unit).powi(2)).min(1.0);
                    *out = [(norm * share.sqrt()).copysign(square.into()), norm * (1.0 - share).sqrt()];
                }
            });
        }
        Ok(())
    }

    /// The square of a single coordinate keeps its sign.
    #[inline(always)]
    fn squares_by_axis<S: Simd>(&self, simd: S, block: &[f32], width: usize, out: &mut [f32]) {
        out.fill(0.0);
        for axis in self.axes.outer_iter() {
            let (axis, axis_rest) = axis
                .to_slice()
                .expect("rows are contiguous")
                .as_chunks::<LANES>();
            for (y, out) in block.chunks_exact(width).zip(&mut *out) {
                let ((y, rest), mut sums) = (y.as_chunks::<LANES>(), f32x16::splat(simd, 0.0));
                for (y, axis) in y.iter().zip(axis) {
                    sums = f32x16::load_array_ref(simd, y)
                        .mul_add(f32x16::load_array_ref(simd, axis), sums);
                }
                let along = rest
                    .iter()
                    .zip(axis_rest)
                    .fold(sums.reduce_sum(), |sum, (y, axis)| sum + y * axis);
                *out += along
                    * if self.axes.nrows() == 1 {
                        along.abs()
                    } else {
                        along
                    };
            }
        }
    }

    #[inline(always)]
    fn squares<S: Simd>(&self, simd: S, block: &[f32], width: usize, out: &mut [f32]) {
        let zero = f32x16::splat(simd, 0.0);
        for (tile, out) in block
            .chunks_exact(TILE * width)
            .zip(out.as_chunks_mut::<TILE>().0)
        {
            let rows: [&[f32]; TILE] = std::array::from_fn(|row| &tile[row * width..][..width]);
            let mut squares = [zero; TILE];
            for group in &self.groups {
                let mut sums = [zero; TILE];
                for (column, lanes) in group[..width].iter().enumerate() {
                    let lanes = f32x16::load_array_ref(simd, lanes);
                    for row in 0..TILE {
                        sums[row] = lanes.mul_add(rows[row][column], sums[row]);
                    }
                }
                for row in 0..TILE {
                    squares[row] = sums[row].mul_add(sums[row], squares[row]);
                }
            }
            for row in 0..TILE {
                out[row] = squares[row].reduce_sum();
            }
        }
    }
}

/// Writes the real parts of `ys` over `unit`, row by row.
#[inline(always)]
pub(super) fn narrow<T: Entry>(ys: ArrayView2<T>, unit: f64, out: &mut [f32]) {
    let scale = unit.recip();
    match ys.as_slice() {
        Some(flat) => out
            .iter_mut()
            .zip(parts(flat))
            .for_each(|(out, &part)| *out = (part.into() * scale) as f32),
        None => {
            for (y, out) in ys.outer_iter().zip(out.chunks_mut(ys.ncols() * T::PARTS)) {
                reals(y)
                    .enumerate()
                    .for_each(|(i, part)| out[i] = (part * scale) as f32);
            }
        }
    }
}

/// The leading eigenvalues of the second moments of `sample`, descending, and an axis in each row:
/// subspace iteration, then Rayleigh and Ritz's projection.
pub(super) fn leading_axes(sample: ArrayView2<f32>) -> (Vec<f64>, Array2<f32>) {
    let (rows, width) = sample.dim();
    let gram = (width <= GRAM_UP_TO).then(|| sample.t().dot(&sample));
    let apply = |axes: &Array2<f32>| match &gram {
        Some(gram) => axes.dot(gram),
        None => axes.dot(&sample.t()).dot(&sample),
    } / rows as f32;
    // A fixed scramble, which no data is orthogonal to except by design.
    let scramble = |(i, j): (usize, usize)| {
        ((((i + 1) * (j + 1) * (i + j + 7)) as f64).sqrt() * 1e3).fract() as f32 - 0.5
    };
    let mut axes = Array2::from_shape_fn((MOST_AXES.min(width), width), scramble);
    for _ in 0..ITERATIONS {
        // Adding the axes themselves keeps them independent where the sample has a low rank.
        axes = orthonormal(apply(&axes) + &axes);
    }
    let mut moments = apply(&axes).dot(&axes.t());
    diagonalise(&mut moments, &mut axes);
    let mut order: Vec<usize> = (0..axes.nrows()).collect();
    order.sort_by(|&i, &j| moments[[j, j]].total_cmp(&moments[[i, i]]));
    (
        order.iter().map(|&i| moments[[i, i]].into()).collect(),
        orthonormal(axes.select(Axis(0), &order)),
    )
}

/// Gram and Schmidt's process on the rows, twice over so that they are orthogonal to rounding.
fn orthonormal(axes: Array2<f32>) -> Array2<f32> {
    let mut axes = axes.as_standard_layout().mapv(f64::from);
    for row in 0..axes.nrows() {
        let (done, rest) = axes.view_mut().split_at(Axis(0), row);
        let mut axis = rest.index_axis_move(Axis(0), 0);
        for other in done.outer_iter().chain(done.outer_iter()) {
            let along = axis.dot(&other);
            axis.scaled_add(-along, &other);
        }
        axis /= axis.dot(&axis).sqrt().max(f64::MIN_POSITIVE);
    }
    axes.mapv(|entry| entry as f32)
}

/// Jacobi's rotations on the small symmetric `matrix`, applied to the rows of `axes` too.
fn diagonalise(matrix: &mut Array2<f32>, axes: &mut Array2<f32>) {
    let size = matrix.nrows();
    let pairs = (0..size).flat_map(|i| (0..i).map(move |j| (i, j)));
    for (i, j) in std::iter::repeat_n(pairs, JACOBI_SWEEPS).flatten() {
        let (coupling, gap) = (matrix[[i, j]], matrix[[i, i]] - matrix[[j, j]]);
        // Turning by less changes no eigenvalue in single precision.
        if coupling.abs() <= f32::EPSILON.sqrt() * gap.abs() {
            continue;
        }
        let (sin, cos) = (0.5 * (2.0 * coupling / gap).atan()).sin_cos();
        let turn = |rows: ndarray::ArrayViewMut2<f32>| {
            let (mut above, mut below) = rows.split_at(Axis(0), i);
            let (first, second) = (below.row_mut(0), above.row_mut(j));
            ndarray::Zip::from(first)
                .and(second)
                .for_each(|a, b| (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a));
        };
        turn(matrix.view_mut());
        turn(matrix.view_mut().reversed_axes());
        turn(axes.view_mut());
    }
}
