//! A covariance held as a square root, and its update by orthogonal transformations.

use nalgebra::DMatrix;

use crate::linalg::{Qr, View};
use crate::scalar::largest;
use crate::{Covariance, Result, Scalar};

/// A random vector written as a mix of independent sources of unit variance: the transpose of a
/// factor of its covariance. Rotating the sources changes nothing, which is what QR exploits.
#[derive(Clone, Debug)]
pub struct SquareRoot<T> {
    dim: usize,
    sources: usize,
    /// One column for each coordinate, one row for each source.
    loadings: Vec<T>,
}

impl<T: Scalar> SquareRoot<T> {
    pub fn from_factor(factor: &DMatrix<T>) -> Self {
        let (dim, sources) = factor.shape();
        Self {
            dim,
            sources,
            loadings: factor.transpose().data.into(),
        }
    }

    pub fn factor(&self) -> DMatrix<T> {
        DMatrix::from_row_slice(self.dim, self.sources, &self.loadings)
    }

    pub fn reserve(&mut self, sources: usize) {
        self.loadings
            .reserve((sources * self.dim).saturating_sub(self.loadings.len()));
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.sources = other.sources;
        self.loadings.clone_from(&other.loadings);
    }

    pub fn sources(&self) -> usize {
        self.sources
    }

    pub fn coordinate(&self, index: usize) -> &[T] {
        &self.loadings[index * self.sources..][..self.sources]
    }

    /// Takes the rows `sources` of the last `dim` columns of `R`, which start at `first_column`.
    fn load(&mut self, qr: &Qr<T>, first_column: usize, sources: std::ops::Range<usize>) {
        self.sources = sources.len();
        self.loadings.clear();
        for j in 0..self.dim {
            let column = qr.column(first_column + j);
            self.loadings
                .extend_from_slice(&column[sources.start..sources.end.min(column.len())]);
            self.loadings.resize((j + 1) * self.sources, T::zero());
        }
    }

    /// Rotates the sources so that a coordinate that dominates the measurement sits in as few of
    /// them as possible. Spread over all, it would drown what `h` sees of the other coordinates.
    ///
    /// `unit(i)` is the size of the noise on measurement `i`.
    pub fn grade(&mut self, qr: &mut Qr<T>, h: View<T>, unit: impl Fn(usize) -> f64) -> Result<()> {
        const HARMLESS_RATIO: f64 = 100.0;
        let size = |j: usize| largest(self.coordinate(j).iter().copied());
        let sensitivity = |j| largest((0..h.nrows()).map(|i| h.get(i, j).norm1() / unit(i)));
        let ratios = (0..self.dim).map(|j| size(j) * sensitivity(j));
        let (least, most) = ratios.fold((f64::INFINITY, 0.0_f64), |(least, most), r| {
            (least.min(r), most.max(r))
        });
        let harmless = HARMLESS_RATIO * least.max(1.0);
        if most <= harmless {
            return Ok(());
        }
        qr.reset(self.sources, self.dim)?;
        for j in 0..self.dim {
            qr.add(0, j, self.coordinate(j), T::one());
            let sensitivity = sensitivity(j);
            let dominant = size(j) * sensitivity > harmless;
            qr.set_unit(
                j,
                if dominant {
                    sensitivity.recip()
                } else {
                    f64::INFINITY
                },
            );
        }
        qr.factor()?;
        self.load(qr, 0, 0..self.sources);
        Ok(())
    }

    /// Conditions on `x = h θ + w`, where `w` has the factor `noise`.
    ///
    /// `qr` is left with `x`, then `θ`, as mixes of new sources. The first `qr.rank()` of them are
    /// those that `x` reveals; the others make up the posterior.
    pub fn observe(
        &mut self,
        qr: &mut Qr<T>,
        units: &mut Vec<f64>,
        h: View<T>,
        noise: View<T>,
    ) -> Result<()> {
        // Ranks an exact measurement ahead of any noisy one, without dividing by zero.
        const EXACT: f64 = 1e-60;
        let measurements = h.nrows();
        units.clear();
        units.extend((0..measurements).map(|i| match largest(noise.row(i)) {
            0.0 => {
                let size = |j: usize| largest(self.coordinate(j).iter().copied());
                let signal = largest(h.row(i).enumerate().map(|(j, h)| h.norm1() * size(j)));
                (EXACT * signal).max(f64::MIN_POSITIVE)
            }
            size => size,
        }));
        self.grade(qr, h, |i| units[i])?;

        qr.reset(self.sources + noise.ncols(), measurements + self.dim)?;
        for (i, &unit) in units.iter().enumerate() {
            self.mix_into(qr, i, h.row(i));
            qr.add_each(self.sources, i, noise.row(i));
            qr.set_unit(i, unit);
        }
        for j in 0..self.dim {
            qr.add(0, measurements + j, self.coordinate(j), T::one());
            qr.set_unit(measurements + j, f64::INFINITY);
        }
        qr.factor()?;
        self.load(qr, measurements, qr.rank()..qr.nrows());
        Ok(())
    }

    /// Becomes `map · θ + u`, where `u` has the covariance `noise`.
    pub fn propagate(&mut self, qr: &mut Qr<T>, map: View<T>, noise: &Covariance<T>) -> Result<()> {
        let factor = noise.as_dense().map(|dense| View::of(&dense.factor));
        qr.reset(
            self.sources + factor.map_or(self.dim, View::ncols),
            self.dim,
        )?;
        for i in 0..self.dim {
            self.mix_into(qr, i, map.row(i));
            match factor {
                Some(factor) => qr.add_each(self.sources, i, factor.row(i)),
                None => qr.add_each(
                    self.sources + i,
                    i,
                    [T::from_real(noise.variance(i).sqrt())],
                ),
            }
        }
        self.load_triangle(qr)
    }

    /// Brings the number of sources down to the dimension.
    pub fn compress(&mut self, qr: &mut Qr<T>) -> Result<()> {
        if self.sources <= self.dim {
            return Ok(());
        }
        qr.reset(self.sources, self.dim)?;
        (0..self.dim).for_each(|j| qr.add(0, j, self.coordinate(j), T::one()));
        self.load_triangle(qr)
    }

    fn load_triangle(&mut self, qr: &mut Qr<T>) -> Result<()> {
        qr.factor()?;
        self.load(qr, 0, 0..qr.rank());
        Ok(())
    }

    /// Writes the combination of coordinates with these `weights` into a column of `qr`.
    fn mix_into(&self, qr: &mut Qr<T>, column: usize, weights: impl Iterator<Item = T>) {
        for (j, weight) in weights.enumerate() {
            qr.add(0, column, self.coordinate(j), weight);
        }
    }
}
