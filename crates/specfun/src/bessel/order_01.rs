//! Fits at the orders N = 0 and 1.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI};

use crate::arithmetic::elementary::{ALL_WHOLE, polynomial};
use crate::arithmetic::kernel::{EXP_LIMIT, Kernel, by_rows, exp, ln};
use crate::arithmetic::lanes::{Lanes, branch};
use crate::arithmetic::wide::Wide;
use crate::tables::bessel_01::{
    I_RATIO, I_SCALED, J_NEAR, K_SCALED, K_SERIES, MODULUS, PHASE, Y_SERIES,
};
use crate::tables::elementary::SIN_TAIL;

/// Between this and its reciprocal, x and 1/x are normal doubles with room to spare.
const VAST: f64 = 1e300;
/// Up to here two parts of π reduce the phase to within 0.1 eps.
pub const REDUCIBLE: f64 = 1e7;
/// J is tabulated directly below this.
const J_NEAR_BELOW: f64 = 32.0;

macro_rules! kernels {
    ($($(#[$doc:meta])* $name:ident($x:ident in $low:expr, $high:expr) $body:block)+) => {$(
        $(#[$doc])*
        pub struct $name<const N: usize>;

        impl<const N: usize> Kernel for $name<N> {
            const LOW: f64 = $low;
            const HIGH: f64 = $high;
            #[inline(always)]
            fn at<L: Lanes>($x: L) -> L $body
        }
    )+};
}

kernels! {
    /// exp(-|x|) I.
    IScaled(x in -VAST, VAST) {
        let scale = (x.abs() + 4.0).recip();
        let even = scale.sqrt() * by_rows(x.abs() * 64.0 * scale, &I_SCALED[N]);
        if N == 0 { even } else { x * scale * even }
    }

    I(x in -EXP_LIMIT, EXP_LIMIT) {
        IScaled::<N>::at(x) * exp(x.abs())
    }

    /// exp(x) K.
    KScaled(x in 1.0 / VAST, VAST) {
        branch!(L, x.below(1.0), logarithmic::<L, N>(x, &K_SERIES) * exp(x), far_k::<L, N>(x))
    }

    K(x in 1.0 / VAST, EXP_LIMIT) {
        branch!(
            L,
            x.below(1.0),
            logarithmic::<L, N>(x, &K_SERIES),
            far_k::<L, N>(x) * exp(x * -1.0)
        )
    }

    J(x in -REDUCIBLE, REDUCIBLE) {
        let size = x.abs();
        let near = size.below(J_NEAR_BELOW);
        if N == 0 {
            branch!(L, near, by_rows(size + size, &J_NEAR[0]), wave::<L, 0>(size, -0.25))
        } else {
            branch!(
                L,
                near,
                x * by_rows(size + size, &J_NEAR[1]),
                wave::<L, 1>(size, 0.25).xor_bits(x.xor_bits(size))
            )
        }
    }

    Y(x in 1.0 / VAST, REDUCIBLE) {
        branch!(
            L,
            x.below(1.0),
            logarithmic::<L, N>(x, &Y_SERIES) * -FRAC_2_PI,
            wave::<L, N>(x, 0.25 + 0.5 * N as f64)
        )
    }
}

/// I₁/I₀.
pub struct IRatio;

impl Kernel for IRatio {
    const LOW: f64 = -VAST;
    const HIGH: f64 = VAST;
    #[inline(always)]
    fn at<L: Lanes>(x: L) -> L {
        let share = x / (x.abs() + 4.0);
        share * by_rows(share.abs() * 64.0, &I_RATIO)
    }
}

/// K or -πY/2 below 1, in the form of DLMF 10.31.1 and 10.8.1.
#[inline(always)]
fn logarithmic<L: Lanes, const N: usize>(x: L, table: &[[[f64; 8]; 2]; 2]) -> L {
    let ([with_ln, rest], square) = (&table[N], x * x);
    let sum = ln(x) * polynomial(square, with_ln) + polynomial(square, rest);
    if N == 0 { sum } else { x.recip() + x * sum }
}

/// exp(x) K from 1 on.
#[inline(always)]
fn far_k<L: Lanes, const N: usize>(x: L) -> L {
    let inverse = x.recip();
    inverse.sqrt() * by_rows(inverse * 64.0, &K_SCALED[N])
}

/// J or Y from 1 on, as a modulus times sin(x - π·lag + a small phase) (DLMF 10.18.4).
#[inline(always)]
fn wave<L: Lanes, const N: usize>(x: L, lag: f64) -> L {
    const PI: (f64, f64) = Wide::PI.for_reduction(1.0);
    // Half way up its binade, so that the sum rounds to a whole number from either side.
    const SHIFT: f64 = 1.5 * ALL_WHOLE;
    let inverse = x.recip();
    let position = inverse * 64.0;
    let rounded = (x * FRAC_1_PI - lag) + SHIFT;
    let half_turns = (rounded - SHIFT) + lag;
    let r = (x - half_turns * PI.0) + (by_rows(position, &PHASE[N]) - half_turns * PI.1);
    let square = r * r;
    let sine = r + r * square * polynomial(square, &SIN_TAIL);
    let modulus = inverse.sqrt() * by_rows(position, &MODULUS[N]);
    modulus.xor_bits(rounded.bits_left(63)) * sine
}
