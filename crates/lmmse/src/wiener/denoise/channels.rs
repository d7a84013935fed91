//! Denoising several series that were recorded together.

use nalgebra::{DMatrix, Dim, Matrix, Storage};

use super::image::entries;
use super::series::in_white_noise;
use crate::linalg::{hermitian_eigen, product};
use crate::wiener::local::Field;
use crate::wiener::noise;
use crate::wiener::series::Centred;
use crate::{Covariance, Result, Scalar, check};

/// With fewer samples for each channel, their correlations are mostly chance.
const SAMPLES_PER_CHANNEL: usize = 4;
/// A correlation matrix is inverted as if no eigenvalue were smaller, which leaves a direction
/// without noise as it is.
const LEAST_EIGENVALUE: f64 = 1e-12;

/// The result of [`denoise_channels`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DenoisedChannels<T: Scalar = f64> {
    /// The estimate of the signals, one row for each channel.
    pub signals: DMatrix<T>,
    /// The variance of the noise in each channel, as given or estimated.
    pub noise_variances: Vec<f64>,
    /// The predicted mean squared error of each channel, if the noise is as assumed.
    pub mses: Vec<f64>,
}

/// Removes noise from several channels, using their correlation. Each row of `noisy` is a channel and
/// each column a moment, so interleaved samples are its column-major storage.
///
/// The noise is white in time. `noise` is its covariance between the channels; with `None` it is taken
/// to be independent between them, and each level is estimated. Channels may have different units.
///
/// It applies [`denoise`](crate::denoise) to the principal components of the whitened channels, or to
/// the channels themselves if that has the lower predicted error. Time is linear in the samples.
///
/// # Errors
/// If `noisy` is empty or not finite, or `noise` has not one dimension for each channel.
///
/// ```
/// use lmmse::nalgebra::DMatrix;
///
/// // Six sensors hear one source that is itself as rough as noise.
/// let rough = |n: usize| (n.pow(3) % 10_007) as f64 / 10_007.0 - 0.5;
/// let clean = DMatrix::from_fn(6, 600, |_, n| 5.0 * rough(4000 + n));
/// let noise = DMatrix::from_fn(6, 600, |k, n| rough(100 + 600 * k + n));
/// let found = lmmse::denoise_channels(&(&clean + &noise), None)?;
/// assert!((found.signals - clean).norm() < 0.6 * noise.norm());
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn denoise_channels<T: Scalar, R: Dim, C: Dim>(
    noisy: &Matrix<T, R, C, impl Storage<T, R, C>>,
    noise: Option<&Covariance<T>>,
) -> Result<DenoisedChannels<T>> {
    let (count, len) = noisy.shape();
    // From here on each channel is a column.
    let data = DMatrix::from_vec(count, len, entries("noisy", noisy)?).transpose();
    let channels = data.as_slice().chunks(len);
    let centred: Result<Vec<_>> = channels
        .clone()
        .map(|x| Centred::new("noisy", x, 1))
        .collect();
    let (centred, is_long) = (centred?, len >= SAMPLES_PER_CHANNEL * count);
    let noise_variances: Vec<f64> = match noise {
        Some(noise) => {
            check::length("noise", noise.dim(), count).map(|()| noise.variances().data.into())?
        }
        None => levels(&centred, is_long)?,
    };
    check::no_overflow("the noise variance", &noise_variances)?;

    let (mut signals, mut mses) = (data.clone(), Vec::new());
    for (k, channel) in channels.enumerate() {
        let alone = in_white_noise("noisy", channel, len, Some(noise_variances[k]))?;
        signals.column_mut(k).copy_from_slice(&alone.signal);
        mses.push(alone.mse);
    }
    // A channel with no noise to speak of stays as it is.
    let is_noisy = |&k: &usize| noise_variances[k].sqrt() > f64::EPSILON * centred[k].scale;
    let used: Vec<usize> = (0..count).filter(is_noisy).collect();
    if is_long && used.len() > 1 {
        let stds: Vec<f64> = used.iter().map(|&k| noise_variances[k].sqrt()).collect();
        let scaled =
            |n: usize, j: usize| centred[used[j]].values[n].scale(centred[used[j]].scale / stds[j]);
        let dense = noise.map(Covariance::to_dense).transpose()?;
        let correlation = DMatrix::from_fn(used.len(), used.len(), |i, j| match &dense {
            Some(dense) => dense[(used[j], used[i])].unscale(stds[i]).unscale(stds[j]),
            None => T::from_real(f64::from(i == j)),
        });
        let (removed, risks) = together(&DMatrix::from_fn(len, used.len(), scaled), &correlation)?;
        if risks.iter().sum::<f64>() < used.iter().map(|&k| mses[k] / noise_variances[k]).sum() {
            for (j, &k) in used.iter().enumerate() {
                signals.set_column(k, &(data.column(k) - removed.column(j).scale(stds[j])));
                mses[k] = risks[j] * noise_variances[k];
            }
        }
    }
    check::no_overflow("the denoised signal", signals.as_slice())?;
    Ok(DenoisedChannels {
        signals: signals.transpose(),
        noise_variances,
        mses,
    })
}

/// The mean of the products conj(xᵢ) xⱼ of the columns.
fn moments<T: Scalar>(columns: &DMatrix<T>) -> Result<DMatrix<T>> {
    let sums = product(columns.adjoint(), columns)?;
    Ok((&sums + sums.adjoint()).unscale(2.0 * columns.nrows() as f64))
}

/// A Hermitian matrix raised to each of these powers.
fn powers<T: Scalar, const N: usize>(
    matrix: &DMatrix<T>,
    exponents: [f64; N],
) -> Result<[DMatrix<T>; N]> {
    let (values, vectors) = hermitian_eigen(matrix)?;
    Ok(exponents.map(|exponent| {
        let mut scaled = vectors.clone();
        for (mut column, value) in scaled.column_iter_mut().zip(&values) {
            column.scale_mut(value.max(LEAST_EIGENVALUE).powf(exponent));
        }
        scaled * vectors.adjoint()
    }))
}

/// Each channel's noise variance. What the other channels cannot predict of it still holds all its
/// noise, and may show a lower floor than the channel itself.
fn levels<T: Scalar>(channels: &[Centred<T>], is_long: bool) -> Result<Vec<f64>> {
    let (len, count) = (channels[0].values.len(), channels.len());
    let level =
        |values: &[T]| noise::estimate(&Field::from_scalars(values, len)?).map(|level| level.safe);
    let mut levels = channels
        .iter()
        .map(|channel| level(&channel.values))
        .collect::<Result<Vec<_>>>()?;
    if is_long && count > 1 {
        let columns = DMatrix::from_fn(len, count, |n, k| channels[k].values[n]);
        let [inverse] = powers(&moments(&columns)?, [-1.0])?;
        let residuals = product(&columns, &inverse)?;
        for (k, residual) in residuals.as_slice().chunks(len).enumerate() {
            let own: Vec<T> = residual
                .iter()
                .map(|x| x.unscale(inverse[(k, k)].real()))
                .collect();
            levels[k] = levels[k].min(level(&own)? * len as f64 / (len - count) as f64);
        }
    }
    let pairs = channels.iter().zip(levels);
    Ok(pairs
        .map(|(channel, level)| channel.power(level * T::PARTS as f64))
        .collect())
}

/// What denoising the principal components removes from each column, and the risk that is left. The
/// noise has a variance of 1 in each column, and these `moments`.
fn together<T: Scalar>(columns: &DMatrix<T>, noise: &DMatrix<T>) -> Result<(DMatrix<T>, Vec<f64>)> {
    let (len, count) = columns.shape();
    let [whiten, colour] = powers(noise, [-0.5, 0.5])?;
    let white = product(columns, &whiten)?;
    let (strengths, axes) = hermitian_eigen(&moments(&white)?)?;
    let (mut components, back) = (product(&white, &axes)?, axes.adjoint() * colour);
    // The axis of a component that stands above the noise's own eigenvalues (Marchenko and Pastur) is
    // off by enough to carry one sample's worth of noise into each other component.
    let edge = (1.0 + (count as f64 / len as f64).sqrt()).powi(2);
    let leak = strengths
        .iter()
        .filter(|&&strength| strength > edge)
        .count() as f64
        / len as f64;
    let mut risks = vec![0.0; count];
    for (k, component) in components.as_mut_slice().chunks_mut(len).enumerate() {
        let found = in_white_noise("noisy", component, len, Some(1.0))?;
        component
            .iter_mut()
            .zip(found.signal)
            .for_each(|(x, clean)| *x -= clean);
        for (risk, share) in risks.iter_mut().zip(&back.row(k)) {
            *risk += share.modulus_squared() * (found.mse + leak).min(1.0);
        }
    }
    Ok((product(&components, &back)?, risks))
}
