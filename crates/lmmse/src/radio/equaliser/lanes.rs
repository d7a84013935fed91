//! Numbers with one problem in each vector lane, and the way into that form.

use fearless_simd::prelude::*;

use crate::radio::sample::{MOST_LANES, Parts, Real, Vector};

/// One entry of every problem: the real parts, and for `P = 2` the imaginary parts.
pub type Entry<R, S, const P: usize> = [Vector<R, S>; P];

/// An index for each lane, ascending.
pub type Indices = [usize; MOST_LANES];

/// Compiles `$body` for the vectors of `$simd` as a function of its own, which is quicker to
/// compile than one function for all stages, and no slower to run.
macro_rules! stage {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use stage;

#[inline(always)]
pub fn splat<R: Real, S: Simd>(simd: S, value: f64) -> Vector<R, S> {
    Vector::<R, S>::splat(simd, R::narrow(value))
}

/// Arithmetic on an [`Entry`].
pub trait Number<S: Simd, V: SimdFloat<S>>: Copy {
    /// `self + a · b`.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self + conj(a) · b`.
    fn plus_inner(self, a: Self, b: Self) -> Self;
    fn square(self) -> V;
    fn scaled(self, by: V) -> Self;
    fn conjugated(self) -> Self;

    /// `to += self · from`, over the length of `to`.
    #[inline(always)]
    fn add_multiple(self, from: &[Self], to: &mut [Self]) {
        let from = &from[..to.len()];
        for i in 0..to.len() {
            to[i] = to[i].plus_product(self, from[i]);
        }
    }
}

impl<S: Simd, V: SimdFloat<S>, const P: usize> Number<S, V> for [V; P] {
    #[inline(always)]
    fn plus_product(mut self, a: Self, b: Self) -> Self {
        self[0] = a[0].mul_add(b[0], self[0]);
        if P == 2 {
            self[0] = (-a[P - 1]).mul_add(b[P - 1], self[0]);
            self[P - 1] = a[P - 1].mul_add(b[0], a[0].mul_add(b[P - 1], self[P - 1]));
        }
        self
    }

    #[inline(always)]
    fn plus_inner(self, a: Self, b: Self) -> Self {
        self.plus_product(a.conjugated(), b)
    }

    #[inline(always)]
    fn square(self) -> V {
        let real = self[0] * self[0];
        if P == 2 {
            self[P - 1].mul_add(self[P - 1], real)
        } else {
            real
        }
    }

    #[inline(always)]
    fn scaled(mut self, by: V) -> Self {
        for part in 0..P {
            self[part] *= by;
        }
        self
    }

    #[inline(always)]
    fn conjugated(mut self) -> Self {
        if P == 2 {
            self[P - 1] = -self[P - 1];
        }
        self
    }
}

/// Puts one item of `len` parts in each lane of `to`, times `scale`. It writes whole squares of
/// lanes, so `to` needs [`MOST_LANES`] vectors to spare.
#[inline(never)]
pub fn load<R: Real, S: Simd>(
    (source, len): (Parts, usize),
    items: &Indices,
    scale: Vector<R, S>,
    spare: &mut Vec<R>,
    to: &mut [Vector<R, S>],
) {
    let simd = scale.token();
    stage!(simd, {
        let lanes = Vector::<R, S>::LEN;
        let padded = len.next_multiple_of(lanes);
        let mut rows: [&[R]; MOST_LANES] = [&[]; MOST_LANES];
        match source.as_slice::<R>() {
            Some(parts) if items[lanes - 1] * len + padded <= parts.len() => {
                for lane in 0..lanes {
                    rows[lane] = &parts[items[lane] * len..][..padded];
                }
            }
            _ => {
                spare.resize(spare.len().max(lanes * padded), R::narrow(0.0));
                for lane in 0..lanes {
                    source.convert(items[lane] * len, &mut spare[lane * padded..][..len]);
                }
                for lane in 0..lanes {
                    rows[lane] = &spare[lane * padded..][..padded];
                }
            }
        }
        for block in 0..padded / lanes {
            let mut square = [scale; MOST_LANES];
            for lane in 0..lanes {
                square[lane] =
                    Vector::<R, S>::from_slice(simd, &rows[lane][block * lanes..][..lanes]);
            }
            // A perfect shuffle for each bit of the lane index makes a transposition.
            for _ in 0..lanes.ilog2() {
                let before = square;
                for i in 0..lanes / 2 {
                    (square[2 * i], square[2 * i + 1]) =
                        before[i].interleave(before[i + lanes / 2]);
                }
            }
            let to = &mut to[block * lanes..][..lanes];
            for i in 0..lanes {
                to[i] = square[i] * scale;
            }
        }
    });
}
