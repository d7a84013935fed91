//! The Wiener-Hopf equations Σⱼ taps[j] · auto[k − j] = cross[k].

use fearless_simd::Simd;
use nalgebra::DMatrix;

use crate::linalg::scalar::compiled_once;
use crate::linalg::semidefinite::{Hermitian, NEGATIVE_MARGIN, SLACK, toeplitz_noise};
use crate::linalg::simd::{dot, vectorised};
use crate::{Error, Result, Scalar};

/// How far the Levinson recursion got.
pub struct Recursion<T> {
    /// The solution, unless the matrix proved singular or indefinite.
    pub taps: Option<Vec<T>>,
    /// The errors of one-step prediction at orders 0, 1, and so on.
    pub errors: Vec<f64>,
}

compiled_once! {
    /// Stops once an eigenvalue is seen to be `floor` or less.
    pub fn levinson(auto: &[T], cross: &[T], noise: f64) -> Recursion<T> = levinson_vectorised
}

fn levinson_vectorised<T: Scalar>(auto: &[T], cross: &[T], floor: f64) -> Recursion<T> {
    vectorised!(simd => recurse(simd, auto, cross, floor))
}

#[inline(always)]
fn recurse<T: Scalar, S: Simd>(simd: S, auto: &[T], cross: &[T], floor: f64) -> Recursion<T> {
    let n = auto.len();
    let reversed: Vec<T> = auto.iter().rev().copied().collect();
    // The forward and backward prediction-error filters. The backward one grows to the left, so
    // that every loop runs forwards over aligned indices.
    let (mut forward, mut backward, mut taps) =
        (vec![T::zero(); n], vec![T::zero(); n], vec![T::zero(); n]);
    (forward[0], backward[n - 1]) = (T::one(), T::one());
    let (mut errors, mut error) = (Vec::with_capacity(n), auto[0].real());
    for order in 0..n {
        let (len, lags) = (order + 1, &reversed[n - 1 - order..]);
        let (forward, backward, taps) = (
            &mut forward[..len],
            &mut backward[n - len..][..len],
            &mut taps[..len],
        );
        let mut reflection = T::zero();
        if order > 0 {
            reflection = -dot(simd, &forward[..order], lags).unscale(error);
            error *= 1.0 - reflection.modulus_squared();
        }
        let positive = error > floor;
        if !positive {
            return Recursion { taps: None, errors };
        }
        errors.push(error);
        let step = (cross[order] - dot(simd, &taps[..order], lags)).unscale(error);
        for i in 0..len {
            let (ahead, behind) = (forward[i], backward[i]);
            let updated = behind + reflection.conjugate() * ahead;
            forward[i] = ahead + reflection * behind;
            backward[i] = updated;
            taps[i] += step * updated;
        }
    }
    // The Rayleigh quotient of the last filter is a much closer bound on the least eigenvalue.
    let length: f64 = forward.iter().map(|entry| entry.modulus_squared()).sum();
    Recursion {
        taps: (error > floor * length).then_some(taps),
        errors,
    }
}

/// The level of rounding noise in the eigenvalues.
fn noise_level<T: Scalar>(auto: &[T]) -> f64 {
    toeplitz_noise(
        auto.len(),
        2.0 * auto.iter().map(|lag| lag.norm1()).sum::<f64>(),
    )
}

/// Runs the recursion as far as the matrix has full rank.
pub fn recursion<T: Scalar>(auto: &[T], cross: &[T]) -> Recursion<T> {
    levinson(auto, cross, noise_level(auto))
}

/// The correlation at any lag.
pub fn at_lag<T: Scalar>(auto: &[T], lag: isize) -> T {
    let value = auto[lag.unsigned_abs()];
    if lag < 0 { value.conjugate() } else { value }
}

pub fn matrix<T: Scalar>(auto: &[T]) -> DMatrix<T> {
    DMatrix::from_fn(auto.len(), auto.len(), |i, j| {
        at_lag(auto, i as isize - j as isize)
    })
}

/// Solves the equations for an `auto` of moderate scale whose lag 0 is real.
///
/// A singular system gets its solution of least norm. Above `DENSE` taps, where that costs too
/// much, the diagonal is raised by the level of rounding noise, to much the same effect.
pub fn solve<T: Scalar>(auto: &[T], cross: &[T]) -> Result<Vec<T>> {
    const DENSE: usize = 512;
    if let Some(taps) = recursion(auto, cross).taps {
        return Ok(taps);
    }
    let (n, noise) = (auto.len(), noise_level(auto));
    let taps = if n <= DENSE {
        let spectrum = Hermitian::trusted(matrix(auto)).spectrum("auto")?;
        spectrum.check("auto", SLACK)?;
        spectrum.solve(cross)?
    } else {
        let raised = |amount: f64| {
            let mut auto = auto.to_vec();
            auto[0] += T::from_real(amount.max(f64::MIN_POSITIVE));
            levinson(&auto, cross, 0.0).taps
        };
        let variance = -(NEGATIVE_MARGIN * noise).max(SLACK * auto[0].real());
        let taps = [noise, NEGATIVE_MARGIN * noise, -variance]
            .into_iter()
            .find_map(raised);
        taps.ok_or(Error::NotPositiveSemidefinite {
            argument: "auto",
            variance,
        })?
    };
    check_solution(auto, cross, &taps).map(|()| taps)
}

/// What does not vary in the input cannot be correlated with the desired signal.
fn check_solution<T: Scalar>(auto: &[T], cross: &[T], taps: &[T]) -> Result<()> {
    const ALLOWED: f64 = 1e-4;
    let last = auto.len() as isize - 1;
    let lags: Vec<T> = (-last..=last).map(|lag| at_lag(auto, lag)).collect();
    let reversed: Vec<T> = taps.iter().rev().copied().collect();
    let mut reached = vec![T::zero(); taps.len()];
    super::convolution::slide(&reversed, &lags, &mut reached);
    let size = crate::linalg::scalar::largest(cross.iter().copied());
    let miss = crate::linalg::scalar::largest(reached.iter().zip(cross).map(|(&a, &b)| a - b));
    // A raised diagonal answers an inconsistent system with huge taps, but leaves the same miss.
    if miss <= ALLOWED * size {
        return Ok(());
    }
    let argument = "the joint correlation of the input and the desired signal";
    Err(Error::NotPositiveSemidefinite {
        argument,
        variance: -miss,
    })
}
