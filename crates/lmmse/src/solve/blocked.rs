//! The linear model by products and Cholesky factors, where squaring proves safe.

use std::ops::Range;

use nalgebra::DMatrix;

use super::model::{Factored, Model};
use crate::Result;
use crate::covariance::Structure;
use crate::linalg::scalar::Scalar;
use crate::linalg::semidefinite::{WELL_CONDITIONED, cholesky_of_square};
use crate::linalg::{Target, Update, View, check, row_norms, scale_columns, scale_rows, target};

/// `A` is made this many rows at a time, which stay in the cache.
const BLOCK: usize = 1000;

impl<T: Scalar> Model<'_, T> {
    /// The scales that turn the columns of `H` into those of `A`, if that is all it takes and
    /// leaves `HᴴH` in range. `A` then need not be made.
    fn column_scales(self) -> Option<Vec<f64>> {
        /// Its square cannot lift a term that underflowed in `HᴴH` to any weight.
        const MOST: f64 = 1e100;
        let (None, Structure::Isotropic { variance, .. }) = (self.prior.as_dense(), &self.noise.0)
        else {
            return None;
        };
        let scales: Vec<f64> = (self.prior.stds() / variance.sqrt()).data.into();
        scales.iter().all(|&scale| scale < MOST).then_some(scales)
    }

    /// With `AᴴA + I = U Uᴴ`, the error factor is `F = L U⁻ᴴ` and the gain `F U⁻¹ Aᴴ R^(-1/2)`.
    pub(super) fn by_information(self) -> Result<Option<Factored<T>>> {
        let (measurements, parameters) = (self.h.nrows(), self.h.ncols());
        let blocks = || {
            (0..measurements)
                .step_by(BLOCK)
                .map(|i| -> Range<usize> { i..measurements.min(i + BLOCK) })
        };
        let (mut factor, scales) = (self.prior_factor()?, self.column_scales());
        let mut information = check::zeros("the information", factor.ncols(), factor.ncols())?;
        for rows in blocks() {
            let sum = target(&mut information);
            match scales {
                Some(_) => self
                    .h
                    .rows(rows.start, rows.len())
                    .adjoint()
                    .gram_into(sum, Update::Add),
                None => View::of(&self.whitened(rows)?)
                    .adjoint()
                    .gram_into(sum, Update::Add),
            }
        }
        if let Some(scales) = &scales {
            scale_rows(&mut information, scales);
            scale_columns(&mut information, scales);
        }
        if self.cancels(|k| information[(k, k)].real().sqrt()) {
            return Ok(None);
        }
        (0..factor.ncols()).for_each(|k| information[(k, k)] += T::one());
        let Some(lower) = cholesky_of_square(information, WELL_CONDITIONED) else {
            return Ok(None);
        };
        View::of(&lower)
            .adjoint()
            .divide_by_upper(target(&mut factor));
        let mut mixing = factor.clone();
        View::of(&lower).divide_by_lower(target(&mut mixing));
        if self.hides_small_gains(&lower, &factor, &mixing) {
            return Ok(None);
        }
        if let Some(scales) = &scales {
            scale_columns(&mut mixing, scales);
            mixing.unscale_mut(self.noise.variance(0).sqrt());
        }

        let mut gain = check::buffer("the gain", measurements * parameters)?;
        for (rows, out) in blocks().zip(gain.chunks_mut(BLOCK * parameters)) {
            let out = Target::from_column_major_slice_mut(out, parameters, rows.len());
            let apply =
                |a: View<T>| View::of(&mixing).times_into(a.adjoint(), out, Update::Replace);
            if scales.is_some() {
                apply(self.h.rows(rows.start, rows.len()));
            } else {
                let mut a = self.whitened(rows.clone())?;
                scale_rows(&mut a, &self.weights(rows));
                apply(View::of(&a));
            }
        }
        Ok(Some((
            DMatrix::from_vec(parameters, measurements, gain),
            factor,
        )))
    }

    /// Each gain is rounded against the spread of its parameter's error. Where one source makes x far
    /// larger than the others do, that spoils a gain that should be far smaller: that of a parameter
    /// which the data hardly inform, or that on a row much stronger than the rest.
    fn hides_small_gains(
        self,
        lower: &DMatrix<T>,
        factor: &DMatrix<T>,
        mixing: &DMatrix<T>,
    ) -> bool {
        /// Costs four digits at worst.
        const EVEN: f64 = 1e4;
        let uneven = |sizes: &mut dyn Iterator<Item = f64>| {
            let (least, most) = sizes.fold((f64::INFINITY, 0.0), |(least, most), size| {
                (size.min(least), size.max(most))
            });
            most > EVEN * least.max(1.0)
        };
        if !uneven(&mut (0..lower.nrows()).map(|k| lower[(k, k)].real())) {
            return false;
        }
        // The error variance is the sum of the squared gains and the squares of `mixing`.
        let mut parts = row_norms(View::of(mixing))
            .into_iter()
            .zip(row_norms(View::of(factor)));
        let signals = self.h.times_sizes(self.prior.stds().as_slice());
        parts.any(|(from_prior, whole)| from_prior > (1.0 - EVEN.recip()) * whole)
            || uneven(
                &mut signals
                    .iter()
                    .zip(self.weights(0..signals.len()))
                    .map(|(signal, weight)| signal * weight),
            )
    }

    /// With `A Aᴴ + I = U Uᴴ` and `W = L Aᴴ U⁻ᴴ`, the gain is `W U⁻¹ R^(-1/2)` and the error factor
    /// `L − W (U + I)⁻¹ A`.
    pub(super) fn by_innovations(self) -> Result<Option<Factored<T>>> {
        /// That subtraction costs two digits if a coordinate keeps only this share of its spread.
        const LEAST_KEPT: f64 = 1e-2;
        let count = self.h.nrows();
        let (a, identity) = (self.whitened(0..count)?, DMatrix::identity(count, count));
        let mut innovations = identity.clone();
        View::of(&a).gram_into(target(&mut innovations), Update::Add);
        let lower = cholesky_of_square(innovations, WELL_CONDITIONED);
        let Some(lower) = lower.filter(|_| !self.cancels(|k| a.column(k).norm())) else {
            return Ok(None);
        };
        let mut factor = self.prior_factor()?;
        let mut gain = self.prior.with_factor_adjoint(&a)?.adjoint();
        View::of(&lower)
            .adjoint()
            .divide_by_upper(target(&mut gain));
        let mut pull = gain.clone();
        View::of(&(&lower + identity)).divide_by_lower(target(&mut pull));
        View::of(&pull).times_into(View::of(&a), target(&mut factor), Update::Subtract);
        let kept = row_norms(View::of(&factor));
        if !kept
            .iter()
            .zip(&self.prior.stds())
            .all(|(&kept, std)| kept >= LEAST_KEPT * std)
        {
            return Ok(None);
        }
        View::of(&lower).divide_by_lower(target(&mut gain));
        scale_columns(&mut gain, &self.weights(0..count));
        Ok(Some((gain, factor)))
    }
}
