//! Short cosine transforms of many frames at once, one in each lane.
//!
//! `forward` is X[k] = Σₙ x[n] cos(π k (n + ½)/N), and `transpose` its transpose. Lee's recursion
//! splits each into two of half the size: the sums of mirrored inputs give the even outputs, and
//! their differences, over 2 cos(π (n + ½)/N), give the odd ones as sums of neighbours.

use std::f64::consts::PI;
use std::ops::{Add, Mul, Sub};

/// The longest transform.
pub const LONGEST: usize = 64;

/// The factors for size N, from index N/2.
pub type Secants = [f64; LONGEST];

pub fn secants() -> Secants {
    std::array::from_fn(|at| {
        let half = 1 << at.max(1).ilog2();
        0.5 / (PI * (at as f64 - half as f64 + 0.5) / (2 * half) as f64).cos()
    })
}

pub trait Lane: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<f64, Output = Self> {}
impl<V: Copy + Add<Output = V> + Sub<Output = V> + Mul<f64, Output = V>> Lane for V {}

pub struct Size<const N: usize>;

pub trait Dct<const N: usize> {
    fn forward<V: Lane>(x: &mut [V; N], secants: &Secants);
    fn transpose<V: Lane>(x: &mut [V; N], secants: &Secants);
}

impl Dct<1> for Size<1> {
    #[inline(always)]
    fn forward<V: Lane>(_: &mut [V; 1], _: &Secants) {}
    #[inline(always)]
    fn transpose<V: Lane>(_: &mut [V; 1], _: &Secants) {}
}

macro_rules! from_halves {
    ($($n:literal),*) => {$(
        impl Dct<$n> for Size<$n> {
            #[inline(always)]
            fn forward<V: Lane>(x: &mut [V; $n], secants: &Secants) {
                const HALF: usize = $n / 2;
                let (mut even, mut odd) = ([x[0]; HALF], [x[0]; HALF]);
                for n in 0..HALF {
                    even[n] = x[n] + x[$n - 1 - n];
                    odd[n] = (x[n] - x[$n - 1 - n]) * secants[HALF + n];
                }
                Size::<HALF>::forward(&mut even, secants);
                Size::<HALF>::forward(&mut odd, secants);
                for k in 0..HALF {
                    x[2 * k] = even[k];
                    x[2 * k + 1] = if k + 1 < HALF { odd[k] + odd[k + 1] } else { odd[k] };
                }
            }

            #[inline(always)]
            fn transpose<V: Lane>(x: &mut [V; $n], secants: &Secants) {
                const HALF: usize = $n / 2;
                let (mut even, mut odd) = ([x[0]; HALF], [x[0]; HALF]);
                for k in 0..HALF {
                    even[k] = x[2 * k];
                    odd[k] = if k > 0 { x[2 * k + 1] + x[2 * k - 1] } else { x[1] };
                }
                Size::<HALF>::transpose(&mut even, secants);
                Size::<HALF>::transpose(&mut odd, secants);
                for n in 0..HALF {
                    let difference = odd[n] * secants[HALF + n];
                    (x[n], x[$n - 1 - n]) = (even[n] + difference, even[n] - difference);
                }
            }
        }
    )*};
}
from_halves!(2, 4, 8, 16, 32, 64);

/// Basis function `k` of size `len`, with a norm of 1.
pub fn basis(len: usize, k: usize) -> Vec<f64> {
    let scale = squared_norm(len, k).sqrt();
    let angle = |n: usize| PI * k as f64 * (n as f64 + 0.5) / len as f64;
    (0..len).map(|n| angle(n).cos() / scale).collect()
}

/// The squared norm of row `k` of `forward`.
pub fn squared_norm(len: usize, k: usize) -> f64 {
    if k == 0 { len as f64 } else { len as f64 / 2.0 }
}
