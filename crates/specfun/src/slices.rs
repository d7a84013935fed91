//! Forms that fill a slice, with the widest vector instructions that the processor has.

use std::fmt;

use fearless_simd::{Level, Simd, SimdBase, dispatch, f64x8};

use crate::arithmetic::kernel::Kernel;
use crate::arithmetic::lanes::Lanes;
use crate::bessel::order_01::{I, IRatio, IScaled, J, K, KScaled, Y};
use crate::bessel::{
    bessel_i, bessel_i_ratio, bessel_i_scaled, bessel_j, bessel_k, bessel_k_scaled, bessel_y,
};
use crate::erf::{Erfc, GaussianQ, erfc, gaussian_q};
use crate::gamma::{LnGamma, ln_gamma};

const WIDTH: usize = 8;

/// Why a slice was not filled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A slice has the wrong length.
    Length {
        /// Its name.
        argument: &'static str,
        /// Its length.
        found: usize,
        /// The length it must have.
        expected: usize,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Length {
            argument,
            found,
            expected,
        } = self;
        write!(f, "{argument} has length {found}; expected {expected}")
    }
}

impl std::error::Error for Error {}

/// Runs `write` only if the lengths agree.
fn fill(x: &[f64], out: &mut [f64], write: impl FnOnce(&[f64], &mut [f64])) -> Result<(), Error> {
    let (found, expected) = (out.len(), x.len());
    if found != expected {
        return Err(Error::Length {
            argument: "out",
            found,
            expected,
        });
    }
    write(x, out);
    Ok(())
}

fn one_by_one(x: &[f64], out: &mut [f64], single: impl Fn(f64) -> f64) {
    for (value, &x) in out.iter_mut().zip(x) {
        *value = single(x);
    }
}

/// `F` where it holds, and `single` for the other arguments and the last few.
fn by_vectors<F: Kernel>(x: &[f64], out: &mut [f64], single: &dyn Fn(f64) -> f64) {
    let ((groups, rest), (out, out_rest)) = (x.as_chunks(), out.as_chunks_mut());
    dispatch!(Level::new(), simd => by_groups::<_, F>(simd, groups, out, single));
    one_by_one(rest, out_rest, single);
}

#[inline(always)]
fn by_groups<S: Simd, F: Kernel>(
    simd: S,
    groups: &[[f64; WIDTH]],
    out: &mut [[f64; WIDTH]],
    single: &dyn Fn(f64) -> f64,
) {
    for (values, group) in out.iter_mut().zip(groups) {
        let x = f64x8::load_array_ref(simd, group);
        F::at(x).store_array(values);
        if !f64x8::all(x.below(F::HIGH) & (-x).below(-F::LOW)) {
            mend(group, values, F::covers, single);
        }
    }
}

#[cold]
fn mend(x: &[f64], out: &mut [f64], covers: fn(f64) -> bool, single: &dyn Fn(f64) -> f64) {
    for (value, &x) in out.iter_mut().zip(x).filter(|&(_, &x)| !covers(x)) {
        *value = single(x);
    }
}

macro_rules! of_one_argument {
    ($($name:ident = $single:ident by $kernel:ty;)+) => {$(
        #[doc = concat!("Writes [`", stringify!($single), "`] of each `x` to `out`, to the same bits.")]
        ///
        /// # Errors
        ///
        /// [`Error::Length`] unless `out` is as long as `x`. It is then left as it was.
        pub fn $name(x: &[f64], out: &mut [f64]) -> Result<(), Error> {
            fill(x, out, |x, out| by_vectors::<$kernel>(x, out, &$single))
        }
    )+};
}

macro_rules! of_any_order {
    ($($name:ident = $single:ident by $($order:literal: $kernel:ty),+;)+) => {$(
        #[doc = concat!("Writes [`", stringify!($single), "`] of `nu` and each `x` to `out`, to the same bits.")]
        ///
        #[doc = concat!("Any order is allowed. Those with vector instructions are:", $(" `", $order, "`",)+ ".")]
        ///
        /// # Errors
        ///
        /// [`Error::Length`] unless `out` is as long as `x`. It is then left as it was.
        pub fn $name(nu: f64, x: &[f64], out: &mut [f64]) -> Result<(), Error> {
            let single = |x| $single(nu, x);
            fill(x, out, |x, out| match nu {
                $($order => by_vectors::<$kernel>(x, out, &single),)+
                _ => one_by_one(x, out, single),
            })
        }
    )+};
}

of_one_argument! {
    erfc_into = erfc by Erfc;
    gaussian_q_into = gaussian_q by GaussianQ;
    ln_gamma_into = ln_gamma by LnGamma;
}

of_any_order! {
    bessel_i_into = bessel_i by 0.0: I<0>, 1.0: I<1>;
    bessel_i_scaled_into = bessel_i_scaled by 0.0: IScaled<0>, 1.0: IScaled<1>;
    bessel_i_ratio_into = bessel_i_ratio by 0.0: IRatio;
    bessel_k_into = bessel_k by 0.0: K<0>, 1.0: K<1>;
    bessel_k_scaled_into = bessel_k_scaled by 0.0: KScaled<0>, 1.0: KScaled<1>;
    bessel_j_into = bessel_j by 0.0: J<0>, 1.0: J<1>;
    bessel_y_into = bessel_y by 0.0: Y<0>, 1.0: Y<1>;
}
