//! The Fourier transform of a real image.

use std::sync::Arc;

use num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::wiener::convolution::Transform;
use crate::wiener::local::Field;
use crate::{Result, check};

/// Rows that are transposed together, so that each write fills whole lines of the cache.
const BLOCK: usize = 8;

/// A spectrum holds a column of `height` bins for each of the frequencies 0 to ½ across.
pub struct Plane {
    pub width: usize,
    pub height: usize,
    forward: Arc<dyn RealToComplex<f64>>,
    inverse: Arc<dyn ComplexToReal<f64>>,
    columns: Transform,
}

/// The least even length of at least `len` with no prime factor above 5.
fn fast_length(len: usize) -> usize {
    let strip = |n: usize, factor: usize| {
        let quotients = std::iter::successors(Some(n), |n| (n % factor == 0).then(|| n / factor));
        quotients.last().unwrap_or(n)
    };
    let mut lengths = (len.next_multiple_of(2)..).step_by(2);
    lengths
        .find(|&n| [2, 3, 5].into_iter().fold(n, strip) == 1)
        .unwrap_or(len)
}

impl Plane {
    /// For images of at least this size.
    pub fn new(width: usize, height: usize) -> Self {
        let (width, height, mut planner) = (
            fast_length(width),
            fast_length(height),
            RealFftPlanner::new(),
        );
        Self {
            width,
            height,
            forward: planner.plan_fft_forward(width),
            inverse: planner.plan_fft_inverse(width),
            columns: Transform::new(height),
        }
    }

    pub fn zeros(&self) -> Result<Field> {
        Field::zeros(self.width, self.height, 1)
    }

    fn bins_across(&self) -> usize {
        self.width / 2 + 1
    }

    /// For each bin, the power gain of the differences across and down: about (2πf)² at a frequency f.
    pub fn roughness(&self) -> Vec<f64> {
        let gains = |count: usize, len: usize| -> Vec<f64> {
            let angles = (0..count).map(|k| std::f64::consts::PI * k as f64 / len as f64);
            angles.map(|angle| 4.0 * angle.sin().powi(2)).collect()
        };
        let (across, down) = (
            gains(self.bins_across(), self.width),
            gains(self.height, self.height),
        );
        across
            .iter()
            .flat_map(|x| down.iter().map(move |y| x + y))
            .collect()
    }

    pub fn spectrum(&self, image: &Field) -> Result<Vec<Complex<f64>>> {
        let across = self.bins_across();
        let mut spectrum = check::buffer("the spectrum of the image", across * self.height)?;
        let (mut row, mut scratch) = (vec![0.0; self.width], self.forward.make_scratch_vec());
        let mut block = vec![Complex::ZERO; BLOCK * across];
        for top in (0..self.height).step_by(BLOCK) {
            for (y, bins) in (top..self.height).zip(block.chunks_mut(across)) {
                row.copy_from_slice(image.row(0, y));
                let done = self
                    .forward
                    .process_with_scratch(&mut row, bins, &mut scratch);
                done.expect("the lengths are the plan's");
            }
            for (x, column) in spectrum.chunks_mut(self.height).enumerate() {
                for (i, bin) in column[top..].iter_mut().take(BLOCK).enumerate() {
                    *bin = block[i * across + x];
                }
            }
        }
        self.columns.in_place(&mut spectrum, &mut scratch);
        Ok(spectrum)
    }

    pub fn image(&self, mut spectrum: Vec<Complex<f64>>) -> Result<Field> {
        let (across, mut image, mut scratch) = (self.bins_across(), self.zeros()?, Vec::new());
        // Conjugating before and after turns the transform into its inverse.
        let scale = (image.len() as f64).recip();
        spectrum
            .iter_mut()
            .for_each(|bin| *bin = bin.conj() * scale);
        self.columns.in_place(&mut spectrum, &mut scratch);
        let (mut block, mut scratch) = (
            vec![Complex::ZERO; BLOCK * across],
            self.inverse.make_scratch_vec(),
        );
        for top in (0..self.height).step_by(BLOCK) {
            for (x, column) in spectrum.chunks(self.height).enumerate() {
                for (i, bin) in column[top..].iter().take(BLOCK).enumerate() {
                    block[i * across + x] = bin.conj();
                }
            }
            for (y, bins) in (top..self.height).zip(block.chunks_mut(across)) {
                // These are 0 but for rounding, which realfft would refuse.
                (bins[0].im, bins[across - 1].im) = (0.0, 0.0);
                let done =
                    self.inverse
                        .process_with_scratch(bins, image.row_mut(0, y), &mut scratch);
                done.expect("the lengths are the plan's");
            }
        }
        Ok(image)
    }

    /// The periodic convolution with these gains.
    pub fn filter(&self, image: &Field, gains: &[f64]) -> Result<Field> {
        let mut spectrum = self.spectrum(image)?;
        spectrum
            .iter_mut()
            .zip(gains)
            .for_each(|(bin, gain)| *bin *= gain);
        self.image(spectrum)
    }
}
