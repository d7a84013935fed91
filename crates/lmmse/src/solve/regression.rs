//! Least squares on samples, with the error to expect on fresh ones.
//!
//! That error comes from generalised cross-validation (Golub, Heath and Wahba, 1979): the residuals,
//! times the root of n + 1, over the trace of the map from the targets to the residuals. Unlike the
//! residuals alone, it does not fall to 0 when there are as many features as samples.

use nalgebra::{DMatrix, DVector};

use crate::Result;
use crate::linalg::scalar::Scalar;
use crate::linalg::{Householder, View, check, place_columns, scale_columns, target};

/// Centred samples, or any fewer rows with the same Gram matrix.
pub struct Samples<T> {
    /// A column for each feature, and then one for each target.
    pub rows: DMatrix<T>,
    pub features: usize,
    pub count: f64,
}

/// The gain, and a factor of the error covariance on fresh samples.
pub type Fit<T> = (DMatrix<T>, DMatrix<T>);

impl<T: Scalar> Samples<T> {
    fn fit(&self, gain: DMatrix<T>, residuals: View<T>, trace: f64) -> Result<Fit<T>> {
        Ok((
            gain,
            residuals
                .transpose()
                .to_matrix()?
                .scale((self.count + 1.0).sqrt() / trace),
        ))
    }

    /// Solves with the triangle `r` of independent features. `targets` was rotated along with them.
    fn back_substitute(&self, r: View<T>, targets: View<T>) -> Result<Fit<T>> {
        let rank = r.nrows();
        let mut gain = targets.rows(0, rank).transpose().to_matrix()?;
        r.transpose().divide_by_lower(target(&mut gain));
        let residuals = targets.rows(rank, targets.nrows() - rank);
        self.fit(gain, residuals, self.count - 1.0 - rank as f64)
    }

    /// For rows that are triangular and well-conditioned.
    pub fn solve_triangular(&self) -> Result<Fit<T>> {
        let (rows, features) = (View::of(&self.rows), self.features);
        self.back_substitute(
            rows.rows(0, features).columns(0, features),
            rows.columns(features, rows.ncols() - features),
        )
    }

    /// Features that say the same share their weight, each scaled to length 1, and `ridge` is the
    /// penalty in those units. `floors` are the lengths that the rounding of each feature has.
    pub fn solve(&self, floors: &[f64], ridge: f64) -> Result<Fit<T>> {
        let features = self.features;
        let mut design = self.rows.columns(0, features).into_owned();
        let mut targets = self.rows.columns_range(features..).into_owned();
        let inverse = |size: f64| if size > 0.0 { size.recip() } else { 0.0 };
        let units: Vec<f64> = design
            .column_iter()
            .map(|column| inverse(column.norm()))
            .collect();
        // In units of its rounding, no feature is explained by one that is known more coarsely.
        scale_columns(
            &mut design,
            &floors
                .iter()
                .map(|&floor| inverse(floor))
                .collect::<Vec<_>>(),
        );
        let mut qr = Householder::pivoted(design, &vec![1.0; features])?;
        qr.apply_adjoint(&mut targets)?;
        scale_columns(
            &mut qr.r,
            &qr.order
                .iter()
                .map(|&j| floors[j] * units[j])
                .collect::<Vec<_>>(),
        );
        let (gain, factor) =
            if ridge == 0.0 && qr.rank() == features && self.count - 1.0 > features as f64 {
                self.back_substitute(View::of(&qr.r), View::of(&targets))?
            } else {
                self.least_norm(&qr.r, targets, ridge)?
            };
        let mut gain = place_columns(&gain, &qr.order, features)?;
        scale_columns(&mut gain, &units);
        Ok((gain, factor))
    }

    /// The least solution of `[R, √ridge I] z = C`. With that matrix's adjoint as `Z U`, the
    /// residuals are `ridge · U⁻¹ U⁻ᴴ C`, and their map has the trace `ridge · ‖U⁻¹‖²`.
    fn least_norm(&self, r: &DMatrix<T>, mut targets: DMatrix<T>, ridge: f64) -> Result<Fit<T>> {
        let (rank, features) = r.shape();
        let mut stack = check::zeros("the stacked samples", features + rank, rank)?;
        stack.rows_mut(0, features).copy_from(&r.adjoint());
        stack
            .rows_mut(features, rank)
            .set_diagonal(&DVector::repeat(rank, T::from_real(ridge.sqrt())));
        let qr = Householder::new(stack)?;
        let upper = View::of(&qr.r);
        upper
            .adjoint()
            .solve_lower(target(&mut targets).subrows_mut(0, rank));
        let mut weights = targets
            .rows(0, rank)
            .resize_vertically(features + rank, T::zero());
        qr.apply(&mut weights)?;

        let mut inverse = DMatrix::identity(rank, rank);
        upper.divide_by_upper(target(&mut inverse));
        upper.solve_upper(target(&mut targets).subrows_mut(0, rank));
        // With no sample to spare the ridge cancels, which gives the limit as it goes to 0.
        let spare = (self.count - 1.0 - rank as f64).max(0.0);
        let share = if spare > 0.0 { ridge } else { 1.0 };
        targets.rows_mut(0, rank).scale_mut(share);
        let gain = weights.rows(0, features).transpose();
        self.fit(
            gain,
            View::of(&targets),
            spare + share * inverse.norm_squared(),
        )
    }
}
