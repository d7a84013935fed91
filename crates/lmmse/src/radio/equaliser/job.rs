//! One call of the equaliser, with its lengths checked and its types erased.

use crate::radio::sample::{Parts, PartsMut};

pub struct Job<'a> {
    pub antennas: usize,
    pub streams: usize,
    pub problems: usize,
    pub unbiased: bool,
    pub channels: Parts<'a>,
    pub received: Parts<'a>,
    /// The variance that channel errors add to the noise: none, one for each problem, or one for
    /// each antenna of each.
    pub added: &'a [f64],
}

impl Job<'_> {
    #[inline(always)]
    pub fn added(&self, problem: usize, antenna: usize) -> f64 {
        match self.added.len() {
            0 => 0.0,
            len if len == self.problems => self.added[problem],
            _ => self.added[problem * self.antennas + antenna],
        }
    }
}

/// The noise as the lanes take it.
#[derive(Clone, Copy)]
pub enum Noise<'a> {
    Variances(&'a [f64]),
    /// The Cholesky factor for all problems, with its diagonal inverted.
    Factor(&'a [f64]),
    /// White noise and a few interferers: the variance of the one, then that along each of the
    /// orthonormal directions of the others.
    LowRank {
        variances: &'a [f64],
        directions: &'a [f64],
    },
    /// A matrix for each group of this many problems.
    Covariances(Parts<'a>, usize),
}

pub struct Output<'a> {
    pub symbols: PartsMut<'a>,
    pub sinr: PartsMut<'a>,
}
