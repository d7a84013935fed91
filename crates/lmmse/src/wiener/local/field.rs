//! A series or an image, real or complex, as planes of real numbers.

use crate::linalg::simd::{dot, vectorised};
use crate::{Result, Scalar, check};

/// A rectangle of a [`Field`].
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

/// Planes one after another, each row by row. A series has one row, and complex data two planes.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub width: usize,
    pub height: usize,
    pub planes: usize,
    pub values: Vec<f64>,
}

/// The index inside `0..len` of which `index` is a mirror image.
#[inline]
pub fn mirrored(index: isize, len: usize) -> usize {
    if (index as usize) < len {
        return index as usize;
    }
    let folded = index.rem_euclid(2 * len as isize) as usize;
    folded.min(2 * len - 1 - folded)
}

/// A sum in independent lanes, which vectorises.
#[inline(always)]
pub fn total(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let mut lanes = [0.0; 4];
    for chunk in chunks {
        lanes = std::array::from_fn(|i| lanes[i] + term(chunk[i]));
    }
    rest.iter().map(|&x| term(x)).sum::<f64>() + (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}

impl Field {
    pub fn zeros(width: usize, height: usize, planes: usize) -> Result<Self> {
        Ok(Self {
            width,
            height,
            planes,
            values: check::buffer("the denoiser's work space", width * height * planes)?,
        })
    }

    pub fn zeros_like(&self) -> Result<Self> {
        Self::zeros(self.width, self.height, self.planes)
    }

    /// Rows of `width` values.
    pub fn from_scalars<T: Scalar>(values: &[T], width: usize) -> Result<Self> {
        let mut field = Self::zeros(width, values.len() / width, T::PARTS)?;
        let parts = [T::real, T::imaginary];
        for (plane, part) in field.values.chunks_mut(values.len()).zip(parts) {
            plane
                .iter_mut()
                .zip(values)
                .for_each(|(to, &x)| *to = part(x));
        }
        Ok(field)
    }

    /// The values, row by row. A real type takes the first plane.
    pub fn scalars<T: Scalar>(&self) -> impl Iterator<Item = T> {
        let parts = self.plane(0).iter().zip(self.plane(self.planes - 1));
        parts.map(|(&re, &im)| T::from_parts(re, im))
    }

    /// Becomes zeros of this shape, in the memory that it has.
    pub fn reset(&mut self, area: Area, planes: usize) {
        (self.width, self.height, self.planes) = (area.width, area.height, planes);
        self.values.clear();
        self.values.resize(self.len() * planes, 0.0);
    }

    /// The number of values in a plane.
    pub fn len(&self) -> usize {
        self.width * self.height
    }

    pub fn is_series(&self) -> bool {
        self.height == 1
    }

    pub fn plane(&self, plane: usize) -> &[f64] {
        &self.values[plane * self.len()..][..self.len()]
    }

    #[inline]
    pub fn row(&self, plane: usize, y: usize) -> &[f64] {
        &self.values[(plane * self.height + y) * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, plane: usize, y: usize) -> &mut [f64] {
        &mut self.values[(plane * self.height + y) * self.width..][..self.width]
    }

    pub fn crop(&self, area: Area) -> Result<Self> {
        let mut part = Self::zeros(area.width, area.height, self.planes)?;
        for plane in 0..self.planes {
            for y in 0..area.height {
                let row = &self.row(plane, area.y + y)[area.x..][..area.width];
                part.row_mut(plane, y).copy_from_slice(row);
            }
        }
        Ok(part)
    }

    /// `self + factor · other`.
    pub fn plus(&self, factor: f64, other: &Self) -> Result<Self> {
        let mut sum = self.zeros_like()?;
        for ((sum, a), b) in sum.values.iter_mut().zip(&self.values).zip(&other.values) {
            *sum = a + factor * b;
        }
        Ok(sum)
    }

    pub fn inner(&self, other: &Self) -> f64 {
        vectorised!(simd => dot(simd, &self.values, &other.values))
    }

    pub fn scale(&mut self, factor: f64) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }
}
