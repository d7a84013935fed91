//! One step of the textbook recursion for many tracks, a pack at a time.

#![allow(
    clippy::needless_range_loop,
    reason = "plain loops unroll at fixed sizes"
)]

use fearless_simd::Simd;

use super::direct::Belief;
use super::element::{Element, LANES, Pack};
use super::guard::Strict;
use super::independent::{Independent, as_rows};
use super::plain::Observation;
use super::transition::{Transition, by_size};
use crate::linalg::scalar::compiled_once;
use crate::linalg::simd::vectorised;
use crate::{Covariance, Scalar};

pub type Lanes<T> = [T; LANES];

/// A step for all tracks. An update has one column of `x` for each.
#[derive(Clone, Copy)]
pub enum Step<'a, T: Scalar> {
    Predict(&'a [T], &'a Covariance<T>),
    Update(Observation<'a, T>),
}

compiled_once! {
    /// Steps each group, and gives each track its squared distance, or NaN if that was not safe.
    pub fn sweep(n: usize, step: Step<T>, from: &[Lanes<T>], to: &mut [Lanes<T>], distances: &mut [f64]) = sweep_by_size
}

fn sweep_by_size<T: Scalar>(
    n: usize,
    step: Step<T>,
    from: &[Lanes<T>],
    to: &mut [Lanes<T>],
    distances: &mut [f64],
) {
    by_size!(T, n, N => vectorised!(simd => {
        let zero = Pack::load(simd, [T::zero(); LANES]);
        let ([mut mean, mut guard, mut terms, mut vector], [mut covariance, mut matrix]) = ([[zero; N]; 4], [[[zero; N]; N]; 2]);
        let (covariance, matrix) = (covariance.as_flattened_mut(), matrix.as_flattened_mut());
        let belief = Belief { mean: &mut mean, guard: &mut guard, covariance, terms: &mut terms, vector: &mut vector, matrix };
        sweep_groups(simd, step, (from, to), distances, belief, &mut [T::zero(); N]);
    }), vectorised!(simd => {
        let mut room = [n, n, n * n, n, n, n * n].map(|len| vec![Pack::load(simd, [T::zero(); LANES]); len]);
        let [mean, guard, covariance, terms, vector, matrix] = room.each_mut().map(Vec::as_mut_slice);
        let belief = Belief { mean, guard, covariance, terms, vector, matrix };
        sweep_groups(simd, step, (from, to), distances, belief, &mut vec![T::zero(); n]);
    }));
}

#[inline(always)]
fn sweep_groups<S: Simd, T: Scalar>(
    simd: S,
    step: Step<T>,
    (from, to): (&[Lanes<T>], &mut [Lanes<T>]),
    distances: &mut [f64],
    mut belief: Belief<Pack<S, T>>,
    row: &mut [T],
) {
    let (n, zero) = (row.len(), belief.mean[0]);
    let (mut independent, mut values, mut separable) =
        (Independent::with_room(0, 0), Vec::new(), false);
    if let Step::Update(Observation { h, noise, .. }) = step {
        separable = independent.eliminate((noise.dim(), n), h, noise, |_| false);
        values.resize(noise.dim(), zero);
    }
    let mut separated = values.clone();
    let groups = from
        .chunks_exact(n * (n + 2))
        .zip(to.chunks_exact_mut(n * (n + 2)));
    for (group, ((from, to), distances)) in
        groups.zip(distances.as_chunks_mut::<LANES>().0).enumerate()
    {
        for j in 0..n {
            (belief.mean[j], belief.guard[j]) =
                (Pack::load(simd, from[j]), Pack::load(simd, from[n + j]));
        }
        for at in 0..n * n {
            belief.covariance[at] = Pack::load(simd, from[2 * n + at]);
        }
        let (mut distance, mut most) = (zero, f64::INFINITY);
        let faults = match step {
            Step::Predict(map, noise) => {
                belief.predict(Transition::dense(&map[..n * n]), noise, Strict)
            }
            Step::Update(Observation { h, x, noise, gate }) => {
                let (m, mut seen) = (values.len(), zero);
                for i in 0..m {
                    let mut lanes = [T::zero(); LANES];
                    for l in 0..LANES {
                        lanes[l] = x
                            .get((group * LANES + l) * m + i)
                            .copied()
                            .unwrap_or(T::zero());
                    }
                    values[i] = Pack::load(simd, lanes);
                    seen = seen + zero.constant(1.0).where_seen(values[i]);
                }
                let (rows, unfit) = match as_rows(h, &values, noise) {
                    Some(rows) => (rows, zero),
                    // Correlated noise is separated once, for the tracks that have all values or none.
                    None => (
                        independent.rows(n, |i| values[i], &mut separated, |_| false),
                        seen * (zero.constant(m as f64) - seen)
                            + zero.constant(f64::from(!separable)),
                    ),
                };
                most = gate;
                unfit
                    + belief.update(
                        rows,
                        row,
                        Strict,
                        #[inline(always)]
                        |taken, _| {
                            distance = distance + taken.innovation.square().by_real(taken.inverse)
                        },
                    )
            }
        };
        for j in 0..n {
            (to[j], to[n + j]) = (belief.mean[j].store(), belief.guard[j].store());
        }
        for at in 0..n * n {
            to[2 * n + at] = belief.covariance[at].store();
        }
        let (faults, found) = (faults.store(), distance.store());
        for l in 0..LANES {
            distances[l] = if faults[l].is_zero() {
                found[l].real()
            } else {
                f64::NAN
            };
        }
        if !distance.beyond(most).vanishes() {
            for l in (0..LANES).filter(|&l| found[l].real() > most) {
                to.iter_mut()
                    .zip(from)
                    .for_each(|(to, from)| to[l] = from[l]);
            }
        }
    }
}
