//! The backward recursion of Bryson and Frazier, over steps that the textbook recursion made.
//!
//! It carries the gradient `r` and the curvature `N` of the log-likelihood of the later steps. The
//! smoothed mean is `m + P r`, and the covariance `P − P N P`, a difference that is guarded.

#![allow(
    clippy::needless_range_loop,
    reason = "plain loops unroll at fixed sizes"
)]

use nalgebra::DMatrix;

use super::direct::{dot, mix_columns};
use super::estimates::Estimates;
use super::guard::CANCELLATION;
use super::large::add_outer;
use super::model::StateSpace;
use super::transition::{Transition, UNROLLED, by_size};
use crate::Scalar;
use crate::linalg::scalar::compiled_once;
use crate::linalg::simd::vectorised;
use crate::linalg::{Target, Update, View, mirror, target};

/// Consecutive steps of a filter.
pub struct Tape<T> {
    pub first: usize,
    /// The filtered mean and covariance of each.
    pub states: Vec<T>,
    /// The measurements of all but the first, as `Scratch::tape` holds them.
    pub rows: Vec<T>,
    /// Where in `rows` each step ends.
    pub ends: Vec<usize>,
}

pub struct Rewind<'a, T: Scalar> {
    pub model: &'a StateSpace<T>,
    pub tape: &'a Tape<T>,
    /// Those of the probe, or zeros.
    pub floors: &'a [f64],
    pub out: &'a mut Estimates<T>,
}

struct Adjoint<'a, T> {
    gradient: &'a mut [T],
    curvature: &'a mut [T],
    vectors: [&'a mut [T]; 2],
    matrix: &'a mut [T],
}

compiled_once! {
    /// Smooths the steps of a tape. `adjoint` holds `r` and then `N`, and goes from its last step to
    /// its first. Returns whether the variances kept enough digits.
    pub fn rewind(job: Rewind<T>, adjoint: &mut [T]) -> bool = rewind_by_size
}

fn rewind_by_size<T: Scalar>(job: Rewind<T>, adjoint: &mut [T]) -> bool {
    let n = job.model.dim();
    let (gradient, curvature) = adjoint.split_at_mut(n);
    by_size!(T, n, N => rewind_small::<T, N>(job, gradient, curvature), {
        let [mut first, mut second, mut matrix] = [n, n, n * n].map(|len| vec![T::zero(); len]);
        vectorised!(_ => Adjoint { gradient, curvature: &mut curvature[..n * n], vectors: [&mut first[..n], &mut second[..n]], matrix: &mut matrix[..n * n] }.rewind(job))
    })
}

#[inline(never)]
fn rewind_small<T: Scalar, const N: usize>(
    job: Rewind<T>,
    gradient: &mut [T],
    curvature: &mut [T],
) -> bool {
    let ([mut first, mut second], mut matrix) = ([[T::zero(); N]; 2], [[T::zero(); N]; N]);
    let (gradient, curvature) = (&mut gradient[..N], &mut curvature[..N * N]);
    Adjoint {
        gradient,
        curvature,
        vectors: [&mut first, &mut second],
        matrix: matrix.as_flattened_mut(),
    }
    .rewind(job)
}

impl<T: Scalar> Adjoint<'_, T> {
    #[inline(always)]
    fn rewind(
        mut self,
        Rewind {
            model,
            tape,
            floors,
            out,
        }: Rewind<T>,
    ) -> bool {
        let n = self.gradient.len();
        for (place, state) in tape.states.chunks_exact(n + n * n).enumerate().rev() {
            let step = tape.first + place;
            if !self.smooth(state, &floors[..n], step, out) {
                return false;
            }
            if place > 0 {
                for row in
                    tape.rows[tape.ends[place - 1]..tape.ends[place]].rchunks_exact(2 * n + 2)
                {
                    self.absorb(row);
                }
                let map = model.motion(step - 1).0.map();
                let map = Transition {
                    column_major: &map.column_major[..n * n],
                    adjoint: true,
                    ..map
                };
                map.apply(self.gradient, self.vectors[0]);
                map.congruence(n, self.curvature, self.matrix);
            }
        }
        true
    }

    /// Goes back over one measurement: `N ← (I − k h)ᴴ N (I − k h) + hᴴ h / s`. Taking the factors in
    /// turn lets the second shrink the rounding of the first.
    #[inline(always)]
    fn absorb(&mut self, row: &[T]) {
        let n = self.gradient.len();
        let (h, cross, innovation, inverse) =
            (&row[..n], &row[n..][..n], row[2 * n], row[2 * n + 1].real());
        let [gain, pulled] = &mut self.vectors;
        for j in 0..n {
            gain[j] = cross[j].conjugate().scale(inverse);
        }
        mix_columns(self.curvature, gain, pulled);
        let surprise = innovation.scale(inverse) - dot(gain, self.gradient);
        for j in 0..n {
            self.gradient[j] += h[j].conjugate() * surprise;
        }
        if n > UNROLLED {
            return self.absorb_large(h, inverse);
        }
        for j in 0..n {
            let column = &mut self.curvature[j * n..][..n];
            for i in 0..n {
                column[i] -= pulled[i] * h[j];
            }
            let weight = h[j].scale(inverse) - dot(gain, column);
            for i in 0..n {
                column[i] += h[i].conjugate() * weight;
            }
        }
    }

    /// The same, where the first factor leaves alone each column whose weight is 0.
    #[inline(always)]
    fn absorb_large(&mut self, h: &[T], inverse: f64) {
        let (n, [gain, pulled]) = (h.len(), &mut self.vectors);
        let conjugate = &mut self.matrix[..n];
        conjugate
            .iter_mut()
            .zip(h)
            .for_each(|(to, from)| *to = from.conjugate());
        add_outer(self.curvature, pulled, conjugate, -1.0);
        for j in (0..n).filter(|&j| !h[j].is_zero()) {
            pulled[j] =
                (dot(gain, &self.curvature[j * n..][..n]) - h[j].scale(inverse)).conjugate();
        }
        add_outer(self.curvature, conjugate, pulled, -1.0);
    }

    #[inline(always)]
    fn smooth(&mut self, state: &[T], floors: &[f64], step: usize, out: &mut Estimates<T>) -> bool {
        let n = self.gradient.len();
        let (mean, covariance) = (&state[..n], &state[n..][..n * n]);
        let (curvature, product) = (&*self.curvature, &mut *self.matrix);
        if n > UNROLLED {
            View::new(covariance, (n, n)).times_into(
                View::new(curvature, (n, n)),
                Target::from_column_major_slice_mut(product, n, n),
                Update::Replace,
            );
        } else {
            for j in 0..n {
                for i in 0..n {
                    let mut sum = -T::zero();
                    for k in 0..n {
                        sum += covariance[k * n + i] * curvature[j * n + k];
                    }
                    product[j * n + i] = sum;
                }
            }
        }
        let ((means, variances), terms) = (out.columns(n, step), &mut *self.vectors[0]);
        for i in 0..n {
            (means[i], variances[i], terms[i]) = (T::zero(), 0.0, covariance[i * n + i]);
        }
        for j in 0..n {
            let (column, product) = (&covariance[j * n..][..n], &product[j * n..][..n]);
            let (slope, size) = (self.gradient[j], curvature[j * n + j].real());
            for i in 0..n {
                means[i] += column[i] * slope;
                variances[i] += (product[i] * column[i].conjugate()).real();
                terms[i] += T::from_real(column[i].modulus_squared() * size);
            }
        }
        let mut safe = true;
        for i in 0..n {
            let variance = covariance[i * n + i].real() - variances[i];
            means[i] += mean[i];
            safe &=
                (terms[i].real() <= CANCELLATION * (variance + floors[i])) & means[i].is_finite();
            // Under a floor, a variance of 0 can round to either side.
            variances[i] = if variance > 0.0 { variance } else { 0.0 };
        }
        if !out.covariances.is_empty() {
            let mut smoothed = DMatrix::from_column_slice(n, n, covariance);
            View::new(product, (n, n)).times_into(
                View::new(covariance, (n, n)),
                target(&mut smoothed),
                Update::Subtract,
            );
            mirror(&mut smoothed);
            out.set_covariance(step, smoothed);
        }
        safe
    }
}
