//! The textbook Kalman recursion, under a guard that says whether its rounding was harmless.
//!
//! A step returns its faults, which are 0 in each lane where it was. Bad input is a fault too.

#![allow(
    clippy::needless_range_loop,
    reason = "plain loops unroll at fixed sizes"
)]

use super::element::Element;
use super::large;
use super::transition::{Transition, UNROLLED};
use crate::linalg::scalar::divide;
use crate::{Covariance, Scalar};

/// From this signal to noise ratio on, an update cancels enough to be worth mending.
const PRECISE: f64 = 256.0;

pub trait Guard<T: Scalar, E>: Copy {
    fn predicted(self, belief: &mut Belief<E>, map: Transition<T>, noise: &Covariance<T>) -> E;
    fn updated(self, belief: &mut Belief<E>, taken: Taken<T, E>) -> E;
}

pub struct Belief<'a, E> {
    pub mean: &'a mut [E],
    pub guard: &'a mut [E],
    pub covariance: &'a mut [E],
    /// The size of the terms that made each variance in the last step.
    pub terms: &'a mut [E],
    /// Working space. After a measurement it holds the covariance of that with the state.
    pub vector: &'a mut [E],
    pub matrix: &'a mut [E],
}

/// Measurements with independent noise.
#[derive(Clone, Copy)]
pub struct Rows<'a, T, E> {
    pub h: &'a [T],
    /// From one row of `h` to the next, and from one column to the next.
    pub steps: (usize, usize),
    pub x: &'a [E],
    /// One for each row, or one for all.
    pub variances: &'a [f64],
}

/// One measurement, as it was taken in. A lane that missed it has 0 for the last two.
#[derive(Clone, Copy)]
pub struct Taken<'a, T, E> {
    pub index: usize,
    pub h: &'a [T],
    pub x: E,
    pub noise: f64,
    pub innovation: E,
    /// Of its variance.
    pub inverse: E,
}

impl<E: Copy> Belief<'_, E> {
    #[inline(always)]
    pub fn note_variances(&mut self) {
        let n = self.mean.len();
        for j in 0..n {
            self.terms[j] = self.covariance[j * n + j];
        }
    }

    #[inline(always)]
    pub fn predict<T: Scalar>(
        &mut self,
        map: Transition<T>,
        noise: &Covariance<T>,
        guard: impl Guard<T, E>,
    ) -> E
    where
        E: Element<T>,
    {
        let (n, zero) = (self.mean.len(), self.mean[0].constant(0.0));
        map.apply(self.mean, self.vector);
        self.note_variances();
        map.apply_mapped(
            self.terms,
            self.vector,
            #[inline(always)]
            |entry| T::from_real(entry.modulus_squared()),
        );
        map.congruence(n, self.covariance, self.matrix);
        match noise.as_dense() {
            Some(dense) => {
                let added = &dense.matrix.as_slice()[..n * n];
                for at in 0..n * n {
                    self.covariance[at] = self.covariance[at] + zero.like(added[at]);
                }
                for j in 0..n {
                    self.terms[j] = self.terms[j] + zero.like(added[j * n + j]);
                }
            }
            None => {
                for j in 0..n {
                    let added = zero.constant(noise.variance(j));
                    self.covariance[j * n + j] = self.covariance[j * n + j] + added;
                    self.terms[j] = self.terms[j] + added;
                }
            }
        }
        guard.predicted(self, map, noise) + self.overflows()
    }

    /// NaN if a mean or a variance is not finite, and otherwise 0.
    #[inline(always)]
    fn overflows<T: Scalar>(&self) -> E
    where
        E: Element<T>,
    {
        let (n, mut sum) = (self.mean.len(), self.mean[0] + self.covariance[0]);
        for j in 1..n {
            sum = sum + (self.mean[j] + self.covariance[j * n + j]);
        }
        sum * sum.constant(0.0)
    }

    /// A sensor that reads one coordinate shrinks its covariances by noise over innovation variance.
    /// As that product they keep the digits that the difference loses.
    #[inline(always)]
    fn sharpen<T: Scalar>(&mut self, taken: Taken<T, E>)
    where
        E: Element<T>,
    {
        /// The gain is still rounded, which a smoother feels as the root of the ratio. Counting this
        /// share of the old variance stops the guard at a ratio of about 10¹⁰.
        const STILL_ROUNDED: f64 = 1e-6;
        let n = self.mean.len();
        if taken.h.iter().filter(|weight| !weight.is_zero()).count() > 1 {
            return;
        }
        let (zero, one) = (taken.x.constant(0.0), taken.x.constant(1.0));
        let kept = (one - one.where_seen(taken.x)).plus(taken.inverse, T::from_real(taken.noise));
        for j in 0..n {
            if !taken.h[j].is_zero() {
                let weight = divide(T::one(), taken.h[j].conjugate());
                for k in 0..n {
                    let entry = zero.plus(self.vector[k], weight).by_real(kept);
                    self.covariance[k * n + j] = entry.conj();
                    self.covariance[j * n + k] = if k == j { entry.re() } else { entry };
                }
                self.terms[j] =
                    self.covariance[j * n + j].plus(self.terms[j], T::from_real(STILL_ROUNDED));
            }
        }
    }

    /// Takes in the rows whose `x` is not NaN. `h` is room for one of them. `record` sees each, with
    /// its covariance with the state.
    #[inline(always)]
    pub fn update<T: Scalar>(
        &mut self,
        rows: Rows<T, E>,
        h: &mut [T],
        guard: impl Guard<T, E>,
        mut record: impl FnMut(Taken<T, E>, &[E]),
    ) -> E
    where
        E: Element<T>,
    {
        let (n, mut faults) = (self.mean.len(), self.mean[0].constant(0.0));
        let h = &mut h[..n];
        for (index, &x) in rows.x.iter().enumerate() {
            if x.constant(1.0).where_seen(x).vanishes() {
                continue;
            }
            let noise = rows.variances[index.min(rows.variances.len() - 1)];
            for j in 0..n {
                h[j] = rows.h[index * rows.steps.0 + j * rows.steps.1];
            }
            self.note_variances();
            let cross = &mut *self.vector;
            mix_columns(self.covariance, h, cross);
            let explained = dot(cross, h);
            let inverse = (explained + x.constant(noise)).inverse().where_seen(x);
            let innovation = (x - dot(self.mean, h)).where_seen(x);
            subtract_outer(self.covariance, cross, inverse);
            for j in 0..n {
                self.mean[j] = self.mean[j] + cross[j] * innovation.by_real(inverse);
            }
            let taken = Taken {
                index,
                h,
                x,
                noise,
                innovation,
                inverse,
            };
            record(taken, cross);
            if !explained.beyond(PRECISE * noise).vanishes() {
                self.sharpen(taken);
            }
            faults = faults + guard.updated(self, taken);
        }
        faults + self.overflows()
    }
}

/// `out ← matrix · conj(weights)`.
#[inline(always)]
pub fn mix_columns<T: Scalar, E: Element<T>>(matrix: &mut [E], weights: &[T], out: &mut [E]) {
    let n = out.len();
    if n > UNROLLED
        && let (Some(matrix), Some(out)) = (E::as_scalars(matrix), E::as_scalars(out))
    {
        return large::mix_columns(matrix, weights, out);
    }
    out.fill(matrix[0].constant(-0.0));
    for j in 0..n {
        let column = &matrix[j * n..][..n];
        for k in 0..n {
            out[k] = out[k].plus(column[k], weights[j].conjugate());
        }
    }
}

/// `matrix −= vector · vectorᴴ · scale`, in an order that keeps it exactly Hermitian.
#[inline(always)]
fn subtract_outer<T: Scalar, E: Element<T>>(matrix: &mut [E], vector: &mut [E], scale: E) {
    let n = vector.len();
    if n > UNROLLED
        && let (Some(matrix), Some(vector), Some([scale])) = (
            E::as_scalars(matrix),
            E::as_scalars(vector),
            E::as_scalars(&mut [scale]),
        )
    {
        return large::add_outer(matrix, vector, vector, -scale.real());
    }
    for j in 0..n {
        let (column, own) = (&mut matrix[j * n..][..n], vector[j].conj());
        for k in 0..n {
            column[k] = column[k] - (vector[k] * own).by_real(scale);
        }
    }
}

/// Σ aᵢ bᵢ. Four sums keep a long one from waiting on itself.
#[inline(always)]
pub fn dot<T: Scalar, E: Element<T>>(a: &[E], b: &[T]) -> E {
    // Adding to −0 changes nothing, so the compiler may leave that addition out.
    let (mut sums, b) = ([a[0].constant(-0.0); 4], &b[..a.len()]);
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    for at in 0..a_fours.len() {
        for i in 0..4 {
            sums[i] = sums[i].plus(a_fours[at][i], b_fours[at][i]);
        }
    }
    let mut total = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for i in 0..a_rest.len() {
        total = total.plus(a_rest[i], b_rest[i]);
    }
    total
}
