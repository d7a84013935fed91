//! Two ways to judge whether the rounding of the textbook recursion was harmless.

#![allow(
    clippy::needless_range_loop,
    reason = "plain loops unroll at fixed sizes"
)]

use super::direct::{Belief, Guard, Taken, dot};
use super::element::Element;
use super::transition::{Transition, UNROLLED};
use crate::{Covariance, Scalar};

/// How many times a variance the terms that made it may be. That costs four digits of sixteen.
pub const CANCELLATION: f64 = 16384.0;
/// Variances above this keep their digits when multiplied in pairs.
const TINY: f64 = 1e-140;

/// Rounding must be small against the variance in every direction, so nothing later can expose it.
/// The guard vector bounds the diagonal of the inverse covariance.
#[derive(Clone, Copy)]
pub struct Strict;

impl Strict {
    /// Whether the covariance as it stands can be rounded with no harm. Sets the guard vector.
    #[inline(always)]
    pub fn check<T: Scalar, E: Element<T>>(belief: &mut Belief<E>) -> E {
        belief.note_variances();
        Self::invert(belief);
        Self::strain(belief, 1.0)
    }

    /// Weighs the terms of the variances against the inverse, up to a `share` of the limit. The
    /// roundings of the coordinates are independent, so the limit grows as the root of their count.
    #[inline(always)]
    fn strain<T: Scalar, E: Element<T>>(belief: &Belief<E>, share: f64) -> E {
        let (n, tiny) = (belief.mean.len(), belief.mean[0].constant(TINY));
        let mut sum = (belief.terms[0] + tiny).by_real(belief.guard[0]);
        for j in 1..n {
            sum = sum + (belief.terms[j] + tiny).by_real(belief.guard[j]);
        }
        sum.beyond(share * CANCELLATION * (n as f64).sqrt())
    }

    /// Eliminating by columns leaves the inverse of the triangular factor above the diagonal.
    #[inline(always)]
    fn invert<T: Scalar, E: Element<T>>(belief: &mut Belief<E>) {
        let (n, zero) = (belief.mean.len(), belief.mean[0].constant(0.0));
        belief.matrix.copy_from_slice(belief.covariance);
        belief.guard.fill(zero);
        for k in 0..n {
            let (column, later) = belief.matrix[k * n..].split_at_mut(n);
            let inverse = std::mem::replace(&mut column[k], zero.constant(1.0)).inverse();
            for i in 0..k + 1 {
                belief.guard[i] = belief.guard[i] + column[i].square().by_real(inverse);
            }
            for j in 0..n - k - 1 {
                let other = &mut later[j * n..][..n];
                let ratio = other[k].by_real(inverse);
                if n <= UNROLLED || !ratio.vanishes() {
                    for i in 0..n {
                        other[i] = other[i] - column[i] * ratio;
                    }
                    other[k] = zero - ratio;
                }
            }
        }
    }
}

impl<T: Scalar, E: Element<T>> Guard<T, E> for Strict {
    #[inline(always)]
    fn predicted(self, belief: &mut Belief<E>, _: Transition<T>, noise: &Covariance<T>) -> E {
        /// A looser bound on the inverse would leave too little of the limit for the update.
        const HEADROOM: f64 = 1.0 / 32.0;
        let (n, any) = (belief.mean.len(), belief.mean[0]);
        // The covariance is at least the noise, whose inverse is at hand.
        match noise.as_dense() {
            Some(dense) => {
                let precisions = &dense.precisions()[..n];
                (0..n).for_each(
                    #[inline(always)]
                    |j| belief.guard[j] = any.constant(precisions[j]),
                );
            }
            None => (0..n).for_each(
                #[inline(always)]
                |j| belief.guard[j] = any.constant(noise.variance(j).recip()),
            ),
        }
        let faults = Self::strain(belief, HEADROOM);
        if faults.vanishes() {
            return faults;
        }
        Self::invert(belief);
        Self::strain(belief, 1.0)
    }

    #[inline(always)]
    fn updated(self, belief: &mut Belief<E>, taken: Taken<T, E>) -> E {
        let weight = taken.x.constant(taken.noise.recip()).where_seen(taken.x);
        for j in 0..belief.mean.len() {
            belief.guard[j] =
                belief.guard[j].plus(weight, T::from_real(taken.h[j].modulus_squared()));
        }
        Self::strain(belief, 1.0) + taken.inverse.beyond(TINY.recip())
    }
}

/// Rounding must be small against each variance that is used. The guard vector is a random one that
/// takes up each rounding and moves as an error does. This needs no inverse, but fails only once
/// digits are lost, so the caller must be able to start again.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// Variances below these need only be accurate against these.
    pub floors: &'a [f64],
    pub steps: u64,
}

impl Probe<'_> {
    /// The most of a variance that the square of the probe may be, inverted. The probe grows with
    /// the steps that the filter remembers, but true rounding errors add up only as the root of
    /// that. The cap keeps a late cancellation from hiding in the allowance.
    #[inline(always)]
    fn inverse_allowance(self) -> f64 {
        const MOST: u64 = 1024;
        (CANCELLATION * (1 + self.steps / 4).min(MOST) as f64).recip()
    }

    /// Adds the rounding of the terms to the probe, and weighs both against the variances.
    #[inline(always)]
    fn stir<T: Scalar>(self, belief: &mut Belief<T>, round: usize) -> T {
        let (n, mut safe) = (belief.mean.len(), true);
        let (floors, share) = (&self.floors[..n], self.inverse_allowance());
        // The high bits of a multiplicative hash, as numbers uniform on ±2.
        let mut key = (self.steps ^ (round as u64) << 48).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        for j in 0..n {
            key = (key ^ key >> 29).wrapping_mul(0xD6E8_FEB8_6659_FD93);
            let terms = belief.terms[j].real().abs();
            belief.guard[j] +=
                T::from_real(terms.sqrt() * f64::from((key >> 32) as i32) / f64::from(1 << 30));
            let strain = terms / CANCELLATION + belief.guard[j].modulus_squared() * share + TINY;
            safe &= strain <= belief.covariance[j * n + j].real() + floors[j];
        }
        T::from_real(f64::from(!safe))
    }
}

impl<T: Scalar> Guard<T, T> for Probe<'_> {
    #[inline(always)]
    fn predicted(self, belief: &mut Belief<T>, map: Transition<T>, _: &Covariance<T>) -> T {
        map.apply(belief.guard, belief.vector);
        self.stir(belief, 0)
    }

    #[inline(always)]
    fn updated(self, belief: &mut Belief<T>, taken: Taken<T, T>) -> T {
        let error = dot(belief.guard, taken.h);
        let mut strain = error.modulus_squared() * self.inverse_allowance() + TINY;
        for j in 0..belief.mean.len() {
            strain += taken.h[j].modulus_squared() * belief.terms[j].real() / CANCELLATION;
            belief.guard[j] -= belief.vector[j] * error.by_real(taken.inverse);
        }
        taken.inverse.scale(strain).beyond(1.0) + self.stir(belief, taken.index)
    }
}
