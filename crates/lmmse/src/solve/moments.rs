//! The estimator from second moments.

use nalgebra::DMatrix;

use crate::Result;
use crate::covariance::{Dense, Origin};
use crate::linalg::scalar::Scalar;
use crate::linalg::semidefinite::{Hermitian, SLACK, carried_noise, indefinite_pair};
use crate::linalg::{Packed, Panels, Triangle, Update, View, add_gram, check, scale_rows, target};

const JOINT: &str = "the joint covariance of theta and x";

pub struct Blocks<'a, T: Scalar> {
    /// That of θ, until a method takes from it what x explains.
    error: Hermitian<T>,
    cross: View<'a, T>,
    c_x: &'a Packed<'a, T>,
    /// The eigenvalue of x's correlations that their rounding could make.
    noise: f64,
    origin: Origin,
}

impl<'a, T: Scalar> Blocks<'a, T> {
    pub fn checked(
        c_theta: &Packed<T>,
        cross: &'a Packed<T>,
        c_x: &'a Packed<T>,
        origin: Origin,
    ) -> Result<Self> {
        let error = Hermitian::checked("c_theta", c_theta)?;
        check::shape("c_x", c_x.shape, (c_x.shape.0, c_x.shape.0))?;
        check::shape("c_theta_x", cross.shape, (c_theta.shape.0, c_x.shape.0))?;
        check::finite_columns("c_theta_x", &cross.entries, cross.shape.0)?;
        Ok(Self {
            error,
            cross: cross.view(),
            c_x,
            noise: carried_noise(c_x.view()),
            origin,
        })
    }

    /// With `W = Cθx L⁻ᴴ` for `Cx = L Lᴴ`, the error covariance is `Cθ − W Wᴴ` and the gain `W L⁻¹`.
    pub fn by_cholesky(&mut self) -> Result<Option<DMatrix<T>>> {
        let Some(lower) = Hermitian::checked_cholesky("c_x", self.c_x, self.noise)? else {
            return Ok(None);
        };
        let mut gain = Panels::of(self.cross)?;
        lower.divide(&mut gain, true);
        add_gram(&gain, -1.0, target(&mut self.error.lower), &[]);
        lower.divide(&mut gain, false);
        drop(lower);
        gain.to_matrix().map(Some)
    }

    /// The same with a thin `B` in place of `L⁻ᴴ`, such that `Bᴴ x` is white and holds all that x does.
    pub fn by_eigenvalues(&mut self) -> Result<DMatrix<T>> {
        let spectrum = Hermitian::checked("c_x", self.c_x)?.spectrum("c_x")?;
        let cut = spectrum.rank_cut().max(self.noise);
        let whitener = spectrum.whitener(cut);
        if self.origin == Origin::Caller {
            spectrum.check("c_x", SLACK)?;
            // What does not vary cannot covary with θ.
            let mut null = spectrum
                .vectors
                .columns(0, whitener.nrows() - whitener.ncols())
                .into_owned();
            scale_rows(&mut null, &spectrum.inverse_stds());
            let leak = self.cross.times(View::of(&null))?;
            for (i, &std) in self.error.stds.iter().enumerate() {
                let constants = self
                    .cross
                    .row(i)
                    .zip(&spectrum.stds)
                    .filter(|(_, std)| **std == 0.0);
                let on_constants = constants.map(|(entry, _)| (entry.modulus(), 0.0, 1.0));
                let on_null = View::of(&leak).row(i).zip(null.column_iter());
                let on_null = on_null.map(|(entry, direction)| {
                    (entry.modulus(), SLACK.sqrt() * std, direction.norm())
                });
                if let Some((covariance, _, length)) = on_constants
                    .chain(on_null)
                    .find(|(found, allowed, _)| found > allowed)
                {
                    return Err(indefinite_pair(JOINT, (std, 0.0), covariance / length));
                }
            }
        }
        let w = self.cross.times(View::of(&whitener))?;
        View::of(&w).gram_into(target(&mut self.error.lower), Update::Subtract);
        View::of(&w).times(View::of(&whitener).adjoint())
    }

    pub fn into_error(self, gain: &DMatrix<T>) -> Result<Dense<T>> {
        if let Some(factor) = Triangle::cholesky(Panels::of_lower(View::of(&self.error.lower))?) {
            return Ok(Dense::from_lower(
                self.error.lower,
                factor.panels().to_matrix()?,
            ));
        }
        // Rounding in Cx reaches the error covariance through the gain, twice.
        let c_x = self.c_x.view();
        let amplification = |(i, &std): (usize, &f64)| {
            let terms = View::of(gain).row(i).enumerate();
            let terms = terms.map(|(j, g)| (g.norm1() * c_x.get(j, j).real().sqrt() / std).powi(2));
            if std > 0.0 { terms.sum() } else { 0.0 }
        };
        let growth = self
            .error
            .stds
            .iter()
            .enumerate()
            .map(amplification)
            .fold(0.0, f64::max);
        let spectrum = self.error.spectrum(JOINT)?;
        if self.origin == Origin::Caller {
            /// The cut is a typical size of the rounding, and this is the most that is credible.
            const MARGIN: f64 = 100.0;
            spectrum.check(JOINT, SLACK + MARGIN * self.noise * growth)?;
        }
        Dense::from_factor(spectrum.factor(spectrum.rounding())?)
    }
}
