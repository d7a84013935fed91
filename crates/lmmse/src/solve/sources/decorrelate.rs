//! Measurements with correlated noise, rewritten as measurements with independent noise.

use super::observe::Measurements;
use super::rotation::{Event, Kind, Rounding};
use super::{Sources, WHAT, Workspace};
use crate::Result;
use crate::covariance::Dense;
use crate::linalg::check;
use crate::linalg::scalar::{Scalar, compiled_once};
use crate::linalg::simd::vectorised;
use crate::linalg::wide::{self};

impl<T: Scalar> Sources<T> {
    /// Takes from each row the noise that it shares with the earlier ones. A row with no noise of
    /// its own becomes an exact measurement.
    pub(super) fn decorrelate(
        &mut self,
        work: &mut Workspace<T>,
        taken: &mut Measurements<T>,
        noise: &Dense<T>,
    ) -> Result<()> {
        let count = taken.entries.len();
        if count == 0 {
            return Ok(());
        }
        check::fits(WHAT, count, count + self.dim())?;
        let singular = noise.factor.ncols() < noise.factor.nrows();
        if singular {
            self.add_ghosts(work, taken);
        }
        taken.noise.rows.reset(0, count);
        taken.noise.kinds.clear();
        for column in noise.factor.column_iter() {
            let loadings = taken.entries.iter().map(|entry| column[entry.index]);
            taken
                .noise
                .add_source()
                .iter_mut()
                .zip(loadings)
                .for_each(|(to, from)| *to = from);
        }
        let journal = work.rotations.journal.take();
        let rounding = Rounding::after(0).for_exact().input + noise.blur;
        eliminate(taken, work, if singular { rounding } else { 0.0 });
        work.rotations.journal = journal;
        Ok(())
    }

    /// Which rows will turn out exact is not yet known, so each gets its ghost now, as a coordinate.
    fn add_ghosts(&mut self, work: &mut Workspace<T>, taken: &mut Measurements<T>) {
        let (dim, count) = (self.dim(), taken.entries.len());
        for place in 0..count {
            taken.entries[place].unit = self.spread(taken, place).hypot(taken.entries[place].std);
        }
        self.rows.resize(dim + count, &mut work.spare[0]);
        taken.rows.resize(dim + count + 1, &mut work.spare[0]);
        for (place, entry) in taken.entries.iter_mut().enumerate() {
            let row = taken.rows.row_mut(place);
            row.swap(dim, dim + count);
            row[dim + place] = T::one();
            self.push(Kind::Ghost)[dim + place] = T::from_real(std::mem::take(&mut entry.unit));
        }
        work.rotations.note(Event::Added(count));
    }
}

/// A row whose own noise is at most `least_share` of its whole noise has none.
fn eliminate_vectorised<T: Scalar>(
    taken: &mut Measurements<T>,
    work: &mut Workspace<T>,
    least_share: f64,
) {
    let Measurements {
        rows,
        entries,
        noise,
        multipliers,
        ..
    } = taken;
    let (count, rounding) = (entries.len(), Rounding::after(0));
    multipliers.reset(count, count);
    for (place, entry) in entries.iter_mut().enumerate() {
        let floor = least_share * std::mem::take(&mut entry.std);
        let loadings = (0..noise.kinds.len()).map(|k| (k, noise.rows.get(k, place)));
        work.rotations
            .select(loadings.filter(|(_, loading)| loading.size() > floor));
        let Some(own) = noise.rotate(&mut work.rotations, rounding) else {
            continue;
        };
        entry.std = own.value.high.modulus();
        vectorised!(simd => for later in place + 1..count {
            let multiplier = noise.rows.get(own.row, later).over(own.value);
            multipliers.set(later, place, multiplier);
            let [to, from] = rows.pair(later, place);
            wide::add_scaled(simd, to, from, -multiplier, rounding.input.max(least_share));
        });
        noise.remove(own.row);
    }
}

compiled_once! {
    fn eliminate(taken: &mut Measurements<T>, work: &mut Workspace<T>, least_share: f64) = eliminate_vectorised
}
