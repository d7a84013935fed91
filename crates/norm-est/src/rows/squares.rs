//! Sums of squares in one pass, for every memory layout, with an error that does not grow with
//! the length: short plain sums feed a compensated one.

use super::parts::{Parts, parts, reals};
use super::prefetch::{STREAMS, prefetch};
use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*};
use ndarray::{ArrayView1, ArrayView2, Axis};
use std::ops::{Add, RangeInclusive, Sub};

/// Where a sum of squares has neither overflowed nor lost digits to underflow.
pub(crate) const TRUSTED: RangeInclusive<f64> = 1e-250..=1e300;
/// How many terms are added plainly.
const RUN: usize = 16;
const LANES: usize = 8;
/// The lanes for rows so short that one plain run sums them.
const HALF: usize = LANES / 2;
/// How far ahead to ask for memory, over all streams.
const PREFETCH_BYTES: usize = 6144;

/// The map yᵢ ↦ gain · yᵢ + offsetᵢ, applied to the real parts before they are squared.
#[derive(Clone, Copy)]
pub struct Shift<'a> {
    pub(crate) gain: f64,
    pub(crate) offset: &'a [f64],
}

/// Kahan's compensated sum.
#[derive(Clone, Copy, Default)]
struct Compensated<V> {
    sum: V,
    excess: V,
}

impl<V: Copy + Add<Output = V> + Sub<Output = V>> Compensated<V> {
    #[inline(always)]
    fn add(&mut self, term: V) {
        let term = term - self.excess;
        let sum = self.sum + term;
        self.excess = (sum - self.sum) - term;
        self.sum = sum;
    }
}

/// The norm of finite values at any scale, in two scalar passes.
pub(crate) fn rescaled_norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = match values
        .clone()
        .fold(0.0, |top: f64, value| top.max(value.abs()))
    {
        1e100.. => 2f64.powi(-600),
        1e-100.. => 1.0,
        _ => 2f64.powi(600),
    };
    let mut total = Compensated::default();
    values.for_each(|value| total.add((value * scale) * (value * scale)));
    total.sum.sqrt() / scale
}

/// The norm of finite values at any scale.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let square = of_slice(values, None);
    if TRUSTED.contains(&square) {
        square.sqrt()
    } else {
        rescaled_norm(values.iter().copied())
    }
}

/// √(a² + b²), without the cost of `hypot` at ordinary scales.
#[inline]
pub(crate) fn hypot(a: f64, b: f64) -> f64 {
    let square = a * a + b * b;
    if TRUSTED.contains(&square) {
        square.sqrt()
    } else {
        a.hypot(b)
    }
}

pub(crate) fn of_slice<R: Copy + Into<f64>>(y: &[R], shift: Option<Shift>) -> f64 {
    if y.len() < LANES {
        return y
            .iter()
            .enumerate()
            .map(|(i, &y)| shifted(y.into(), i, shift).powi(2))
            .sum();
    }
    dispatch!(Level::new(), simd => long_rows(simd, [y], shift)[0])
}

/// Writes one sum per row. A NaN or an infinity in a row makes its sum one too.
pub(crate) fn of_rows<T: Parts>(ys: ArrayView2<T>, shift: Option<Shift>, out: &mut [f64]) {
    let (level, width) = (Level::new(), ys.ncols() * T::PARTS);

    match ys.as_slice().map(parts) {
        Some(flat) if width <= 6 => dispatch!(level, _simd => match width {
            1 => short_rows::<_, 1>(flat, shift, out),
            2 => short_rows::<_, 2>(flat, shift, out),
            3 => short_rows::<_, 3>(flat, shift, out),
            4 => short_rows::<_, 4>(flat, shift, out),
            5 => short_rows::<_, 5>(flat, shift, out),
            _ => short_rows::<_, 6>(flat, shift, out),
        }),
        Some(flat) => {
            dispatch!(level, simd => in_streams(simd, |row| &flat[row * width..][..width], shift, out))
        }
        _ if width >= HALF && ys.stride_of(Axis(1)) == 1 => dispatch!(level, simd => {
            let row = |row| parts(ys.index_axis_move(Axis(0), row).to_slice().expect("the stride is 1"));
            in_streams(simd, row, shift, out)
        }),
        _ if ys.nrows() >= LANES => {
            dispatch!(level, simd => by_columns(simd, ys, shift, out))
        }
        _ => ys
            .outer_iter()
            .zip(out)
            .for_each(|(y, out)| *out = strided_row(y, shift)),
    }
}

#[inline(always)]
fn shifted(value: f64, index: usize, shift: Option<Shift>) -> f64 {
    shift.map_or(value, |shift| shift.gain * value + shift.offset[index])
}

#[inline(always)]
fn short_rows<R: Copy + Into<f64>, const N: usize>(
    flat: &[R],
    shift: Option<Shift>,
    out: &mut [f64],
) {
    let gain = shift.map_or(1.0, |shift| shift.gain);
    let offset: [f64; N] = std::array::from_fn(|i| shifted(0.0, i, shift));
    for (y, out) in flat.as_chunks::<N>().0.iter().zip(out) {
        *out = (0..N)
            .map(|i| (gain * y[i].into() + offset[i]).powi(2))
            .sum();
    }
}

#[inline(always)]
fn in_streams<'a, R: Copy + Into<f64> + 'a>(
    simd: impl Simd,
    row: impl Fn(usize) -> &'a [R],
    shift: Option<Shift>,
    out: &mut [f64],
) {
    let Some(last) = out.len().checked_sub(1) else {
        return;
    };
    let (part, len) = (out.len() / STREAMS, row(0).len());
    if len <= RUN * HALF {
        // The streams overlap where the rows do not divide evenly.
        let part = out.len().div_ceil(STREAMS);
        let starts: [_; STREAMS] =
            std::array::from_fn(|stream| (stream * part).min(last + 1 - part));
        for index in 0..part {
            let [a, b, c, d] = starts.map(|start| start + index);
            [out[a], out[b], out[c], out[d]] =
                medium_rows(simd, [row(a), row(b), row(c), row(d)], shift);
        }
        return;
    }
    for index in 0..part {
        let rows: [_; STREAMS] = std::array::from_fn(|stream| row(stream * part + index));
        for (stream, sum) in long_rows(simd, rows, shift).into_iter().enumerate() {
            out[stream * part + index] = sum;
        }
    }
    for (index, out) in out.iter_mut().enumerate().skip(STREAMS * part) {
        [*out] = long_rows(simd, [row(index)], shift);
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdFloat<S, Element = f64>, R: Copy + Into<f64>>(
    simd: S,
    y: &[R],
    at: usize,
    shift: Option<Shift>,
) -> V {
    let y = &y[at..][..V::LEN];
    let y = V::from_fn(simd, |i| y[i].into());
    match shift {
        Some(shift) => y.mul_add(
            shift.gain,
            V::from_slice(simd, &shift.offset[at..][..V::LEN]),
        ),
        None => y,
    }
}

/// Ones in the last `count` lanes, for a last load that overlaps the one before it.
#[inline(always)]
fn keep_last<S: Simd, V: SimdFloat<S, Element = f64>>(simd: S, count: usize) -> V {
    const STEP: [f64; 2 * LANES] = [
        0., 0., 0., 0., 0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1., 1.,
    ];
    V::from_slice(simd, &STEP[LANES - V::LEN + count..][..V::LEN])
}

/// Four rows of one length, at least `HALF` parts, which share the work of adding up their lanes.
#[inline(always)]
fn medium_rows<S: Simd, R: Copy + Into<f64>>(
    simd: S,
    ys: [&[R]; 4],
    shift: Option<Shift>,
) -> [f64; 4] {
    let len = ys[0].len();
    let keep: f64x4<S> = keep_last(simd, (len - 1) % HALF + 1);
    let mut sums = [keep; 4];
    for i in 0..4 {
        prefetch(simd, &ys[i][len - HALF], PREFETCH_BYTES / STREAMS);
        let z: f64x4<S> = load(simd, ys[i], len - HALF, shift);
        sums[i] *= z * z;
    }
    for chunk in 0..(len - 1) / HALF {
        for i in 0..4 {
            let y = &ys[i][..len].as_chunks::<HALF>().0[chunk];
            prefetch(simd, y, PREFETCH_BYTES / STREAMS);
            let z: f64x4<S> = load(
                simd,
                y,
                0,
                shift.map(|shift| Shift {
                    offset: &shift.offset[chunk * HALF..],
                    ..shift
                }),
            );
            sums[i] = z.mul_add(z, sums[i]);
        }
    }
    let [a, b, c, d] = sums.map(|sum| sum.split());
    let (even, odd) = (
        a.0.combine(c.0) + a.1.combine(c.1),
        b.0.combine(d.0) + b.1.combine(d.1),
    );
    let (first, second) = unpair(even, odd);
    (first + second).into()
}

/// From the pairs of the even rows and those of the odd rows, each pair's first and its second.
#[inline(always)]
pub(crate) fn unpair<S: Simd>(even: f64x4<S>, odd: f64x4<S>) -> (f64x4<S>, f64x4<S>) {
    let is_even = f64x4::simd_from(even.token(), [1.0, 0.0, 1.0, 0.0]).simd_eq(1.0);
    let middle = even.slide_within_blocks::<1>(odd);
    (is_even.select(even, middle), is_even.select(middle, odd))
}

/// Contiguous rows of one length, at least `LANES` parts, read side by side.
#[inline(always)]
fn long_rows<S: Simd, R: Copy + Into<f64>, const N: usize>(
    simd: S,
    ys: [&[R]; N],
    shift: Option<Shift>,
) -> [f64; N] {
    let (zero, len) = (f64x8::splat(simd, 0.0), ys[0].len());
    let (mut totals, mut runs) = (
        [Compensated {
            sum: zero,
            excess: zero,
        }; N],
        [zero; N],
    );
    let mut at = 0;
    loop {
        let end = (at + RUN * LANES).min(len - LANES);
        while at < end {
            for i in 0..N {
                prefetch(simd, &ys[i][..len][at], PREFETCH_BYTES / N);
                let z: f64x8<S> = load(simd, &ys[i][..len], at, shift);
                runs[i] = z.mul_add(z, runs[i]);
            }
            at += LANES;
        }
        if at >= len - LANES {
            break;
        }
        for i in 0..N {
            totals[i].add(std::mem::replace(&mut runs[i], zero));
        }
    }
    let (keep, mut sums) = (keep_last::<S, f64x8<S>>(simd, len - at), [0.0; N]);
    for i in 0..N {
        prefetch(simd, &ys[i][len - LANES], PREFETCH_BYTES / N);
        let z = load::<S, f64x8<S>, R>(simd, ys[i], len - LANES, shift) * keep;
        sums[i] = (z.mul_add(z, runs[i]) + totals[i].sum).reduce_sum();
    }
    sums
}

fn strided_row<T: Parts>(y: ArrayView1<T>, shift: Option<Shift>) -> f64 {
    let (mut total, mut run) = (Compensated::default(), 0.0);
    reals(y).enumerate().for_each(|(i, value)| {
        run += shifted(value, i, shift).powi(2);
        if i % RUN == RUN - 1 {
            total.add(std::mem::take(&mut run));
        }
    });
    total.sum + run
}

#[inline(always)]
fn by_columns<T: Parts>(simd: impl Simd, ys: ArrayView2<T>, shift: Option<Shift>, out: &mut [f64]) {
    let mut totals = vec![Compensated::default(); if ys.ncols() > 4 * RUN { out.len() } else { 0 }];
    out.fill(0.0);
    let mut first = 0;
    while first < ys.ncols() {
        if first % (4 * RUN) == 0 {
            totals
                .iter_mut()
                .zip(&mut *out)
                .for_each(|(total, run)| total.add(std::mem::take(run)));
        }
        first += match ys.ncols() - first {
            1 => add_columns::<T, 1>(simd, ys, first, shift, out),
            2 | 3 => add_columns::<T, 2>(simd, ys, first, shift, out),
            _ => add_columns::<T, 4>(simd, ys, first, shift, out),
        };
    }
    totals
        .iter()
        .zip(out)
        .for_each(|(total, run)| *run += total.sum);
}

/// Adds the squares of `N` columns to `out`, and returns `N`.
#[inline(always)]
fn add_columns<T: Parts, const N: usize>(
    simd: impl Simd,
    ys: ArrayView2<T>,
    first: usize,
    shift: Option<Shift>,
    out: &mut [f64],
) -> usize {
    let gain = shift.map_or(1.0, |shift| shift.gain);
    let columns: [_; N] = std::array::from_fn(|j| ys.column(first + j));
    let offsets: [_; N] = std::array::from_fn(|j| {
        [0, T::PARTS - 1].map(|part| shifted(0.0, (first + j) * T::PARTS + part, shift))
    });
    let square = |j: usize, entry: &T| -> f64 {
        let parts = parts(std::slice::from_ref(entry));
        (0..T::PARTS)
            .map(|i| (gain * parts[i].into() + offsets[j][i]).powi(2))
            .sum()
    };
    let mut done = 0;
    if columns[0].is_standard_layout() {
        let columns =
            columns.map(|column| &column.to_slice().expect("the stride is 1")[..out.len()]);
        let (vectors, _) = out.as_chunks_mut::<LANES>();
        done = vectors.len() * LANES;
        for (index, runs) in vectors.iter_mut().enumerate() {
            let mut sums = [-0.0; LANES];
            for (j, column) in columns.iter().enumerate() {
                let entries = &column.as_chunks::<LANES>().0[index];
                prefetch(simd, entries, PREFETCH_BYTES / STREAMS);
                for i in 0..LANES {
                    sums[i] += square(j, &entries[i]);
                }
            }
            runs.iter_mut().zip(sums).for_each(|(run, sum)| *run += sum);
        }
    }
    for (i, run) in out.iter_mut().enumerate().skip(done) {
        *run += (0..N).map(|j| square(j, &columns[j][i])).sum::<f64>();
    }
    N
}
