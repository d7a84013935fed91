//! Loads problems into the lanes, and makes their noise white.

use fearless_simd::prelude::*;

use super::job::{Job, Noise};
use super::lanes::{Entry, Indices, Number, load, splat, stage};
use crate::linalg::semidefinite::SLACK;
use crate::linalg::simd::prefetch;
use crate::radio::sample::{MOST_LANES, Parts, Real, Vector};

/// The least share of an antenna's noise that the other antennas may leave unexplained. That is
/// interference 110 dB above the rest, where a matrix in `f64` still holds five digits of the rest.
pub const LEAST_UNEXPLAINED: f64 = 1e-11;

/// The share of its variances by which the rounding of a covariance in `f32` can move an eigenvalue.
fn single_rounding(antennas: usize) -> f64 {
    2.0 * f64::from(f32::EPSILON) * (antennas as f64).sqrt()
}

pub struct Whitener<'a, R: Real, S: Simd, const P: usize> {
    simd: S,
    job: &'a Job<'a>,
    noise: Noise<'a>,
    /// Whether the first weight serves all antennas, so that loading can apply it.
    is_white: bool,
    /// In each lane, a weight for each variance, or a matrix laid out as [`Noise::Factor`].
    factor: Vec<Vector<R, S>>,
    shared_factor: Vec<R>,
    /// The first and the last group that `factor` was made for, and 0 in the lanes where it is sound.
    made_for: Option<(usize, usize)>,
    doubt: Vector<R, S>,
    spare: Vec<R>,
}

impl<'a, R: Real, S: Simd, const P: usize> Whitener<'a, R, S, P> {
    pub fn new(simd: S, job: &'a Job<'a>, noise: Noise<'a>) -> Self {
        let (antennas, zero) = (job.antennas, splat::<R, S>(simd, 0.0));
        let (is_white, len, shared) = match noise {
            Noise::Variances(variances) => {
                let is_even = variances.iter().all(|&variance| variance == variances[0]);
                let is_white = is_even && job.added.len() <= job.problems;
                (is_white, if is_white { 1 } else { antennas }, &[][..])
            }
            Noise::Factor(factor) => (false, 0, factor),
            Noise::LowRank {
                variances,
                directions,
            } => (true, variances.len(), directions),
            Noise::Covariances(..) => (false, antennas * antennas * P + MOST_LANES, &[][..]),
        };
        Self {
            simd,
            job,
            noise,
            is_white,
            factor: vec![zero; len],
            shared_factor: shared.iter().copied().map(R::narrow).collect(),
            made_for: None,
            doubt: zero,
            spare: Vec::new(),
        }
    }

    /// Fills `columns` with the whitened `[H, y]`. Returns 0 in the lanes where that is sound.
    #[inline(always)]
    pub fn load(&mut self, problems: &Indices, columns: &mut [Vector<R, S>]) -> Vector<R, S> {
        let (job, last) = (self.job, Vector::<R, S>::LEN - 1);
        let groups = match self.noise {
            Noise::Covariances(_, size) => (problems[0] / size, problems[last] / size),
            _ => (0, 0),
        };
        if self.made_for != Some(groups) {
            self.doubt = match self.noise {
                Noise::Variances(variances) | Noise::LowRank { variances, .. } => {
                    self.weigh(variances, problems)
                }
                Noise::Factor(_) => self.doubt,
                Noise::Covariances(matrices, size) => self.factorise(matrices, size, problems),
            };
            self.made_for = (job.added.is_empty() && groups.0 == groups.1).then_some(groups);
        }
        let (height, one) = (job.antennas * P, splat::<R, S>(self.simd, 1.0));
        let (size, scale) = (
            height * job.streams,
            if self.is_white { self.factor[0] } else { one },
        );
        load::<R, S>(
            (job.channels, size),
            problems,
            scale,
            &mut self.spare,
            columns,
        );
        load::<R, S>(
            (job.received, height),
            problems,
            scale,
            &mut self.spare,
            &mut columns[size..],
        );
        if !self.is_white || self.factor.len() > 1 {
            self.apply(columns[..size + height].as_chunks_mut().0);
        }
        self.doubt
    }

    #[inline(always)]
    fn added(&self, problems: &Indices, antenna: usize) -> Vector<R, S> {
        let mut added = splat::<R, S>(self.simd, 0.0);
        for lane in 0..Vector::<R, S>::LEN {
            added[lane] = R::narrow(self.job.added(problems[lane], antenna));
        }
        added
    }

    #[inline(always)]
    fn weigh(&mut self, variances: &[f64], problems: &Indices) -> Vector<R, S> {
        let (mut doubt, one) = (splat::<R, S>(self.simd, 0.0), splat::<R, S>(self.simd, 1.0));
        for i in 0..self.factor.len() {
            let variance = self.added(problems, i) + R::narrow(variances[i]);
            doubt = variance.is_normal().select(doubt, one);
            self.factor[i] = one / variance.sqrt();
        }
        doubt
    }

    /// Where single precision has rounded away the weakest noise, that rounding stands in for it.
    #[inline(never)]
    fn factorise(&mut self, matrices: Parts, size: usize, problems: &Indices) -> Vector<R, S> {
        stage!(self.simd, {
            let (zero, antennas) = (splat::<R, S>(self.simd, 0.0), self.job.antennas);
            let (mut groups, len) = (*problems, antennas * antennas * P);
            if size > 1 {
                for lane in 0..Vector::<R, S>::LEN {
                    groups[lane] /= size;
                }
            } else if let Some(parts) = matrices.as_slice::<R>() {
                let ahead = &parts[(groups[Vector::<R, S>::LEN - 1] + 1) * len..];
                prefetch(
                    self.simd,
                    &ahead[..ahead.len().min(len * Vector::<R, S>::LEN)],
                );
            }
            let rounding = if matrices.is_single() {
                single_rounding(antennas)
            } else {
                0.0
            };
            let (mut floor, mut raise) = (rounding.max(LEAST_UNEXPLAINED), zero);
            loop {
                let one = splat::<R, S>(self.simd, 1.0);
                load::<R, S>(
                    (matrices, len),
                    &groups,
                    one,
                    &mut self.spare,
                    &mut self.factor,
                );
                let doubt = self.check_and_add(problems, raise) + self.cholesky(floor);
                let is_sound = doubt.simd_eq(zero);
                if floor == LEAST_UNEXPLAINED || is_sound.all_true() {
                    return doubt;
                }
                (floor, raise) = (
                    LEAST_UNEXPLAINED,
                    is_sound.select(zero, zero + R::narrow(rounding)),
                );
            }
        })
    }

    /// Checks that the matrices are Hermitian, and adds to their diagonals. The upper triangle is
    /// then free, and its last column keeps the variances.
    #[inline(always)]
    fn check_and_add(&mut self, problems: &Indices, raise: Vector<R, S>) -> Vector<R, S> {
        let (dim, one) = (self.job.antennas, splat::<R, S>(self.simd, 1.0));
        let (mut doubt, mut added) = (splat::<R, S>(self.simd, 0.0), self.added(problems, 0));
        for j in 0..dim {
            if self.job.added.len() > self.job.problems {
                added = self.added(problems, j);
            }
            let matrix: &mut [Entry<R, S, P>] = self.factor.as_chunks_mut().0;
            let variance = matrix[j * dim + j][0];
            let allowed = variance * R::narrow(SLACK * SLACK);
            for i in j..dim {
                let (mut gap, mirror) = (matrix[j * dim + i], matrix[i * dim + j].conjugated());
                for part in 0..P {
                    gap[part] -= mirror[part];
                }
                doubt = gap
                    .square()
                    .simd_le(allowed * matrix[i * dim + i][0])
                    .select(doubt, one);
            }
            doubt = (variance.simd_ge(R::narrow(0.0)) & variance.is_finite()).select(doubt, one);
            matrix[j * dim + j][0] = variance.mul_add(raise, variance) + added;
            matrix[(dim - 1) * dim + j][0] = matrix[j * dim + j][0];
        }
        doubt
    }

    #[inline(always)]
    fn cholesky(&mut self, floor: f64) -> Vector<R, S> {
        let (dim, one) = (self.job.antennas, splat::<R, S>(self.simd, 1.0));
        let matrix: &mut [Entry<R, S, P>] = self.factor.as_chunks_mut().0;
        let mut doubt = splat::<R, S>(self.simd, 0.0);
        for j in 0..dim {
            let least =
                matrix[(dim - 1) * dim + j][0].mul_add(R::narrow(floor), R::narrow(R::TINY));
            let (done, column) = matrix.split_at_mut(j * dim);
            let column = &mut column[j..dim];
            for k in 0..j {
                let earlier = &done[k * dim + j..];
                earlier[0]
                    .conjugated()
                    .scaled(-one)
                    .add_multiple(earlier, column);
            }
            doubt = column[0][0].simd_ge(least).select(doubt, one);
            let inverse = one / column[0][0].sqrt();
            column[0][0] = inverse;
            for entry in &mut column[1..] {
                *entry = entry.scaled(inverse);
            }
        }
        doubt
    }

    #[inline(never)]
    fn apply(&self, columns: &mut [Entry<R, S, P>]) {
        stage!(self.simd, {
            let (dim, simd) = (self.job.antennas, self.simd);
            match self.noise {
                Noise::Variances(_) => {
                    for column in columns.chunks_exact_mut(dim) {
                        for i in 0..dim {
                            column[i] = column[i].scaled(self.factor[i]);
                        }
                    }
                }
                Noise::LowRank { .. } => {
                    let directions = self.shared_factor.as_chunks::<P>().0.chunks_exact(dim);
                    for (k, direction) in directions.enumerate() {
                        let change = self.factor[k + 1] / self.factor[0] - R::narrow(1.0);
                        for column in columns.chunks_exact_mut(dim) {
                            let mut along = [splat::<R, S>(simd, 0.0); P];
                            for i in 0..dim {
                                along = along.plus_inner(
                                    broadcast::<R, S, P>(simd, &direction[i]),
                                    column[i],
                                );
                            }
                            along = along.scaled(change);
                            for i in 0..dim {
                                column[i] = column[i]
                                    .plus_product(along, broadcast::<R, S, P>(simd, &direction[i]));
                            }
                        }
                    }
                }
                Noise::Factor(_) => substitute::<R, S, P, [R; P]>(
                    self.shared_factor.as_chunks().0,
                    #[inline(always)]
                    |parts| broadcast::<R, S, P>(simd, parts),
                    columns,
                    dim,
                ),
                Noise::Covariances(..) => substitute::<R, S, P, Entry<R, S, P>>(
                    self.factor.as_chunks().0,
                    #[inline(always)]
                    |entry| *entry,
                    columns,
                    dim,
                ),
            }
        });
    }
}

#[inline(always)]
fn broadcast<R: Real, S: Simd, const P: usize>(simd: S, parts: &[R; P]) -> Entry<R, S, P> {
    let mut entry = [Vector::<R, S>::splat(simd, parts[0]); P];
    entry[P - 1] = Vector::<R, S>::splat(simd, parts[P - 1]);
    entry
}

/// Forward substitution in each column, two rows at a time to halve the stores.
#[inline(always)]
fn substitute<R: Real, S: Simd, const P: usize, F>(
    factor: &[F],
    entry: impl Fn(&F) -> Entry<R, S, P>,
    columns: &mut [Entry<R, S, P>],
    dim: usize,
) {
    let minus_one = splat::<R, S>(columns[0][0].token(), -1.0);
    for k in (0..dim).step_by(2) {
        let first = &factor[k * dim + k..][..dim - k];
        for column in columns.chunks_exact_mut(dim) {
            let column = &mut column[k..][..first.len()];
            column[0] = column[0].scaled(entry(&first[0])[0]);
            if first.len() > 1 {
                let second = &factor[(k + 1) * dim + k..][..first.len()];
                let a = column[0].scaled(minus_one);
                column[1] = column[1]
                    .plus_product(a, entry(&first[1]))
                    .scaled(entry(&second[1])[0]);
                let b = column[1].scaled(minus_one);
                for i in 2..first.len() {
                    column[i] = column[i]
                        .plus_product(a, entry(&first[i]))
                        .plus_product(b, entry(&second[i]));
                }
            }
        }
    }
}
