//! Drawing a series from a model.

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::model::{StateSpace, at_step};
use crate::{Result, Scalar, check};

impl<T: Scalar> StateSpace<T> {
    /// Draws the states and the measurements of a series, with one column for each step. A diffuse
    /// coordinate starts without its infinite part.
    ///
    /// # Errors
    /// If the series outlasts the matrices that vary in time, is too large, or overflows.
    pub fn sample<R: Rng + ?Sized>(
        &self,
        rng: &mut R,
        steps: usize,
    ) -> Result<(DMatrix<T>, DMatrix<T>)> {
        const WHAT: &str = "the drawn series";
        self.check_covers(steps)?;
        let (mut states, mut xs) = (
            check::zeros(WHAT, self.dim(), steps)?,
            check::zeros(WHAT, self.noise().dim(), steps)?,
        );
        let mut state = self.prior.sample(rng);
        for step in 0..steps {
            if step > 0 {
                let (motion, input) = self.motion(step - 1);
                state = &motion.transition * state;
                motion.noise.add_draw(rng, &mut state);
                if let Some(input) = input {
                    state += DVector::from_column_slice(input);
                }
            }
            let sensors = self.sensors(step);
            let mut x = &sensors.h * &state;
            sensors.noise.add_draw(rng, &mut x);
            check::no_overflow(WHAT, state.as_slice())
                .and(check::no_overflow(WHAT, x.as_slice()))
                .map_err(at_step(step))?;
            states.set_column(step, &state);
            xs.set_column(step, &x);
        }
        Ok((states, xs))
    }
}
