//! Denoising an image.

use nalgebra::{DMatrix, Dim, Matrix, Storage};

use super::series::in_white_noise;
use crate::{Result, Scalar, check};

/// The result of [`denoise_image`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DenoisedImage<T: Scalar = f64> {
    /// The estimate of the image. It is not clipped to any range.
    pub image: DMatrix<T>,
    /// The variance of the noise, as given or estimated.
    pub noise_variance: f64,
    /// The predicted mean squared error.
    pub mse: f64,
}

/// Removes white noise from a grey image, with a Wiener filter that adapts to edges and textures.
///
/// If `noise_variance` is `None` it is estimated, as in [`denoise`](crate::denoise). Rows and columns
/// are treated alike, so row-major pixels can go in as their transpose, without a copy.
///
/// # Errors
/// If the image is empty or not finite, or the noise variance is negative or not finite.
///
/// ```
/// use lmmse::nalgebra::DMatrix;
///
/// let scene = DMatrix::from_fn(64, 48, |y, x| if x + y > 50 { 200.0 } else { 50.0 });
/// let noise = DMatrix::from_fn(64, 48, |y, x| ((64 * x + y).pow(3) % 1009) as f64 / 20.0 - 25.0);
/// let found = lmmse::denoise_image(&(&scene + &noise), None)?;
/// assert!((found.image - scene).norm() < 0.4 * noise.norm());
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn denoise_image<T: Scalar, R: Dim, C: Dim>(
    noisy: &Matrix<T, R, C, impl Storage<T, R, C>>,
    noise_variance: Option<f64>,
) -> Result<DenoisedImage<T>> {
    let (rows, columns) = noisy.shape();
    let pixels = entries("noisy", noisy)?;
    // A single row or column is a series.
    let width = if rows == 1 { columns } else { rows };
    let found = in_white_noise("noisy", &pixels, width, noise_variance)?;
    Ok(DenoisedImage {
        image: DMatrix::from_vec(rows, columns, found.signal),
        noise_variance: found.noise_variance,
        mse: found.mse,
    })
}

/// The entries of a matrix that is finite and not empty, column by column.
pub(super) fn entries<T: Scalar, R: Dim, C: Dim>(
    argument: &'static str,
    matrix: &Matrix<T, R, C, impl Storage<T, R, C>>,
) -> Result<Vec<T>> {
    check::at_least(argument, matrix.len(), 1)?;
    let mut entries = check::capacity(argument, matrix.len())?;
    entries.extend(matrix.iter().copied());
    check::finite_columns(argument, &entries, matrix.nrows()).map(|()| entries)
}
