//! A covariance held as a square root, and its update by rotations.

use nalgebra::DMatrix;

use crate::linalg::scalar::largest;
use crate::linalg::semidefinite::{WELL_CONDITIONED, cholesky_of_square};
use crate::linalg::{Qr, Update, View, target};
use crate::{Covariance, Result, Scalar};

/// A random vector written as a mix of independent sources of unit variance. Rotating the sources
/// changes nothing, so QR can arrange them at will: each is a row of the array that it factors.
#[derive(Clone, Debug)]
pub struct SquareRoot<T> {
    dim: usize,
    /// A column-major factor of the covariance, with one column for each source.
    loadings: Vec<T>,
}

/// The buffers of an update.
#[derive(Clone, Debug)]
pub struct Workspace<T> {
    pub qr: Qr<T>,
    /// For each measurement, the size of its noise.
    units: Vec<f64>,
    /// For each coordinate, its largest loading.
    spreads: Vec<f64>,
}

impl<T: Scalar> Workspace<T> {
    /// A workspace that need not grow for `measurements` at a time, or for a prediction.
    pub fn with_room(dim: usize, measurements: usize) -> Result<Self> {
        let mut work = Self::new();
        work.qr
            .reset(dim + dim.max(measurements), dim + measurements)?;
        work.units.reserve(measurements);
        work.spreads.reserve(dim);
        Ok(work)
    }

    pub fn new() -> Self {
        Self {
            qr: Qr::new(),
            units: vec![],
            spreads: vec![],
        }
    }
}

impl<T: Scalar> SquareRoot<T> {
    pub fn from_factor(factor: DMatrix<T>) -> Self {
        Self {
            dim: factor.nrows(),
            loadings: factor.data.into(),
        }
    }

    pub fn factor(&self) -> DMatrix<T> {
        DMatrix::from_column_slice(self.dim, self.count(), &self.loadings)
    }

    pub fn reserve(&mut self, sources: usize) {
        self.loadings
            .reserve((sources * self.dim).saturating_sub(self.loadings.len()));
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.loadings.clone_from(&other.loadings);
    }

    fn count(&self) -> usize {
        self.loadings.len() / self.dim
    }

    /// Writes `map` times each source into the first columns of `qr`.
    fn write_mapped(&self, qr: &mut Qr<T>, map: View<T>) {
        for (row, source) in self.loadings.chunks(self.dim).enumerate() {
            for (j, &loading) in source.iter().enumerate() {
                qr.add(row, 0, map.column(j).iter().copied(), loading);
            }
        }
    }

    fn write(&self, qr: &mut Qr<T>, first_column: usize) {
        write_sources(
            qr,
            0,
            first_column,
            View::new(&self.loadings, (self.dim, self.count())),
        );
    }

    /// Factors `qr`, and puts all of its rows in place of the loadings from `first` on.
    fn rotate(&mut self, qr: &mut Qr<T>, first: usize) -> Result<()> {
        qr.factor()?;
        self.loadings.truncate(first);
        qr.append_rows(&mut self.loadings, 0, true);
        Ok(())
    }

    /// Conditions on `x = h θ + w`, where `w` has the factor `noise`.
    ///
    /// `work.qr` is left with `x`, then `θ`, as mixes of new sources. Its pivot rows are those that
    /// `x` reveals; the others make up the posterior.
    pub fn observe(&mut self, work: &mut Workspace<T>, h: View<T>, noise: View<T>) -> Result<()> {
        // Ranks an exact measurement ahead of any noisy one, without dividing by zero.
        const EXACT: f64 = 1e-60;
        let (measurements, Workspace { units, spreads, .. }) = (h.nrows(), &mut *work);
        spreads.clear();
        spreads.resize(self.dim, 0.0);
        for source in self.loadings.chunks(self.dim) {
            spreads
                .iter_mut()
                .zip(source)
                .for_each(|(most, entry)| *most = most.max(entry.norm1()));
        }
        let signal = |i| {
            largest(
                h.row(i)
                    .zip(spreads.iter())
                    .map(|(h, spread)| h.norm1() * spread),
            )
        };
        units.clear();
        units.extend((0..measurements).map(|i| match largest(noise.row(i)) {
            0.0 => (EXACT * signal(i)).max(f64::MIN_POSITIVE),
            size => size,
        }));
        self.grade(work, h)?;

        let qr = &mut work.qr;
        qr.reset(self.count() + noise.ncols(), measurements + self.dim)?;
        self.write_mapped(qr, h);
        self.write(qr, measurements);
        write_sources(qr, self.count(), 0, noise);
        let units = work
            .units
            .iter()
            .copied()
            .chain(std::iter::repeat_n(f64::INFINITY, self.dim));
        units
            .enumerate()
            .for_each(|(column, unit)| qr.set_unit(column, unit));
        qr.factor()?;
        self.loadings.clear();
        qr.append_rows(&mut self.loadings, measurements, false);
        Ok(())
    }

    /// Rotates the sources so that a coordinate that dominates the measurement sits in as few of
    /// them as possible. Spread over all, it would drown what `h` sees of the other coordinates.
    fn grade(&mut self, work: &mut Workspace<T>, h: View<T>) -> Result<()> {
        // Digits in this ratio may be lost. Among many coordinates some weights in `h` are small by
        // chance, and grading for those would make every update cubic.
        let harmless_ratio = if self.dim <= 32 { 1e2 } else { 1e4 };
        let Workspace { qr, units, spreads } = work;
        let sensitivity = |j| {
            largest(
                h.column(j)
                    .iter()
                    .zip(units.iter())
                    .map(|(h, u)| h.norm1() / u),
            )
        };
        let ratio = |j: usize| spreads[j] * sensitivity(j);
        let widen = |(least, most): (f64, f64), ratio: f64| (least.min(ratio), most.max(ratio));
        let (least, most) = (0..self.dim).map(ratio).fold((f64::INFINITY, 0.0), widen);
        let harmless = harmless_ratio * least.max(1.0);
        let is_pure = |source: &[T]| {
            source
                .iter()
                .filter(|loading| !loading.is_zero())
                .nth(1)
                .is_none()
        };
        if most <= harmless || self.loadings.chunks(self.dim).all(is_pure) {
            return Ok(());
        }
        qr.reset(self.count(), self.dim)?;
        // From here on `spreads` holds the loading above which a source dominates.
        for (j, spread) in spreads.iter_mut().enumerate() {
            let threshold = harmless / sensitivity(j);
            *spread = if *spread > threshold {
                threshold
            } else {
                f64::INFINITY
            };
            qr.set_unit(j, *spread);
        }
        // The other sources stay as they are, so that no trace of them is lost in the large ones.
        let mut kept = 0;
        for row in 0..self.count() {
            let span = row * self.dim..(row + 1) * self.dim;
            let source = &self.loadings[span.clone()];
            if source
                .iter()
                .zip(spreads.iter())
                .any(|(loading, &threshold)| loading.norm1() > threshold)
            {
                qr.add(row, 0, source.iter().copied(), T::one());
            } else {
                self.loadings.copy_within(span, kept);
                kept += self.dim;
            }
        }
        self.rotate(qr, kept)
    }

    /// Becomes `map · θ + u`, where `u` has the covariance `noise`.
    pub fn propagate(&mut self, qr: &mut Qr<T>, map: View<T>, noise: &Covariance<T>) -> Result<()> {
        const SMALL: usize = 16;
        if self.dim > SMALL && self.propagate_squared(map, noise)? {
            return Ok(());
        }
        let factor = noise.as_dense().map(|dense| View::of(&dense.factor));
        qr.reset(
            self.count() + factor.map_or(self.dim, View::ncols),
            self.dim,
        )?;
        self.write_mapped(qr, map);
        match factor {
            Some(factor) => write_sources(qr, self.count(), 0, factor),
            None => (0..self.dim).for_each(|i| {
                qr.add(
                    self.count() + i,
                    i,
                    [T::one()],
                    T::from_real(noise.variance(i).sqrt()),
                );
            }),
        }
        self.rotate(qr, 0)
    }

    /// The same by blocked routines, through the covariance itself, if that proves safe.
    fn propagate_squared(&mut self, map: View<T>, noise: &Covariance<T>) -> Result<bool> {
        let mapped = map.times(View::new(&self.loadings, (self.dim, self.count())))?;
        let mut covariance = noise.to_dense()?;
        View::of(&mapped).gram_into(target(&mut covariance), Update::Add);
        let factor = cholesky_of_square(covariance, WELL_CONDITIONED);
        Ok(factor
            .map(|factor| *self = Self::from_factor(factor))
            .is_some())
    }

    /// Brings the number of sources down to the dimension.
    pub fn compress(&mut self, qr: &mut Qr<T>) -> Result<()> {
        if self.count() <= self.dim {
            return Ok(());
        }
        qr.reset(self.count(), self.dim)?;
        self.write(qr, 0);
        self.rotate(qr, 0)
    }
}

/// Writes each column of `factor` into a row of `qr`.
fn write_sources<T: Scalar>(
    qr: &mut Qr<T>,
    first_row: usize,
    first_column: usize,
    factor: View<T>,
) {
    for source in 0..factor.ncols() {
        qr.add(
            first_row + source,
            first_column,
            factor.column(source).iter().copied(),
            T::one(),
        );
    }
}
