//! Sums of squares in one pass, for every memory layout, with an error that does not grow with
//! the length: short plain sums feed a compensated one.

use super::parts::{Parts, parts, reals};
use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use ndarray::{ArrayView1, ArrayView2, Axis};
use std::ops::{Add, RangeInclusive, Sub};

/// Where a sum of squares has neither overflowed nor lost digits to underflow.
pub(crate) const TRUSTED: RangeInclusive<f64> = 1e-250..=1e300;
/// How many terms are added plainly.
const RUN: usize = 16;
const LANES: usize = 8;
/// Distant parts of an array that are read in turn. One sequential read cannot keep enough requests
/// in flight to fill the memory bus, on any processor.
const STREAMS: usize = 4;
/// From this many parts in a row, memory is the limit. Shorter rows are read in one stream, and
/// fetched while the arithmetic on those before them goes on.
pub(crate) const STREAMED_FROM: usize = 24;
/// How far ahead to ask for memory, over all streams.
#[cfg(target_arch = "x86_64")]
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
        Some(flat) if width < LANES => dispatch!(level, simd => match width {
            1 => short_rows::<_, 1>(simd, flat, shift, out),
            2 => short_rows::<_, 2>(simd, flat, shift, out),
            3 => short_rows::<_, 3>(simd, flat, shift, out),
            4 => short_rows::<_, 4>(simd, flat, shift, out),
            5 => short_rows::<_, 5>(simd, flat, shift, out),
            6 => short_rows::<_, 6>(simd, flat, shift, out),
            _ => short_rows::<_, 7>(simd, flat, shift, out),
        }),
        Some(flat) => {
            dispatch!(level, simd => in_streams(simd, |row| &flat[row * width..][..width], shift, out))
        }
        _ if width >= LANES && ys.stride_of(Axis(1)) == 1 => dispatch!(level, simd => {
            let row = |row| parts(ys.index_axis_move(Axis(0), row).to_slice().expect("the stride is 1"));
            in_streams(simd, row, shift, out)
        }),
        _ if ys.nrows() >= LANES => {
            dispatch!(level, _simd => by_columns(ys, shift, out))
        }
        _ => ys
            .outer_iter()
            .zip(out)
            .for_each(|(y, out)| *out = strided_row(y, shift)),
    }
}

/// Asks for the memory that follows `value`, so that it arrives while the arithmetic goes on.
/// Hardware prefetching does not run far enough ahead for that, and stops at every page.
#[inline(always)]
fn prefetch_beyond<R>(simd: impl Simd, value: &R, streams: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn prefetch(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address)
            }
        );
        prefetch(
            sse2,
            std::ptr::from_ref(value)
                .cast::<i8>()
                .wrapping_add(PREFETCH_BYTES / streams),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (simd, value, streams);
}

#[inline(always)]
fn shifted(value: f64, index: usize, shift: Option<Shift>) -> f64 {
    shift.map_or(value, |shift| shift.gain * value + shift.offset[index])
}

#[inline(always)]
fn short_rows<R: Copy + Into<f64>, const N: usize>(
    simd: impl Simd,
    flat: &[R],
    shift: Option<Shift>,
    out: &mut [f64],
) {
    let gain = shift.map_or(1.0, |shift| shift.gain);
    let offset: [f64; N] = std::array::from_fn(|i| shifted(0.0, i, shift));
    flat.chunks(64 / size_of::<R>())
        .for_each(|line| prefetch_beyond(simd, &line[0], 1));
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
    let part = if out.is_empty() || row(0).len() < STREAMED_FROM {
        0
    } else {
        out.len() / STREAMS
    };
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
fn load<S: Simd, R: Copy + Into<f64>>(
    simd: S,
    y: &[R],
    at: usize,
    shift: Option<Shift>,
) -> f64x8<S> {
    let y = &y[at..at + LANES];
    let y = f64x8::from_fn(simd, |i| y[i].into());
    match shift {
        Some(shift) => y.mul_add(
            shift.gain,
            f64x8::from_slice(simd, &shift.offset[at..at + LANES]),
        ),
        None => y,
    }
}

/// Contiguous rows of one length, at least `LANES` parts, read side by side.
#[inline(always)]
fn long_rows<S: Simd, R: Copy + Into<f64>, const N: usize>(
    simd: S,
    ys: [&[R]; N],
    shift: Option<Shift>,
) -> [f64; N] {
    const KEEP_LAST: [f64; 2 * LANES] = [
        0., 0., 0., 0., 0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1., 1.,
    ];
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
                prefetch_beyond(simd, &ys[i][..len][at], N);
                let z = load(simd, &ys[i][..len], at, shift);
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
    // The last load overlaps the one before it.
    let (keep, mut sums) = (
        f64x8::from_slice(simd, &KEEP_LAST[len - at..][..LANES]),
        [0.0; N],
    );
    for i in 0..N {
        prefetch_beyond(simd, &ys[i][len - LANES], N);
        let z = load(simd, ys[i], len - LANES, shift) * keep;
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
fn by_columns<T: Parts>(ys: ArrayView2<T>, shift: Option<Shift>, out: &mut [f64]) {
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
            1 => add_columns::<T, 1>(ys, first, shift, out),
            2 | 3 => add_columns::<T, 2>(ys, first, shift, out),
            _ => add_columns::<T, 4>(ys, first, shift, out),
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
    if columns[0].is_standard_layout() {
        let columns: [_; N] =
            std::array::from_fn(|j| &columns[j].as_slice().expect("the stride is 1")[..out.len()]);
        for (i, run) in out.iter_mut().enumerate() {
            *run += (0..N).map(|j| square(j, &columns[j][i])).sum::<f64>();
        }
    } else {
        for (i, run) in out.iter_mut().enumerate() {
            *run += (0..N).map(|j| square(j, &columns[j][i])).sum::<f64>();
        }
    }
    N
}
