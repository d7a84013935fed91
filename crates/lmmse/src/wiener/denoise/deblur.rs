//! Undoing a known blur of an image.
//!
//! 1. A power law is fitted to the scene's spectrum.
//! 2. The image is continued beyond its borders until it is periodic, with the values that are most
//!    likely under that spectrum. Any other continuation is one that no blurred scene could give, and
//!    an inverse filter makes it ring.
//! 3. A lightly regularised inverse gives a sharp image in coloured noise, which the local Wiener
//!    filter removes. Its result gives a better spectrum for the next inverse.

use nalgebra::{DMatrix, Dim, Matrix, Storage};
use num_complex::Complex;

use super::image::entries;
use super::plane::Plane;
use super::power_law::power_law;
use crate::linalg::scalar::largest;
use crate::wiener::local::{Area, Colour, Field, Plan, hann, mirrored};
use crate::wiener::noise;
use crate::wiener::series::Centred;
use crate::{Result, check};

/// The least noise assumed, as a share of the range: about that of 16-bit pixels. Without any, a null
/// of the blur would have an infinite gain.
const LEAST_NOISE_STD: f64 = 4e-6;
/// Pixels beyond the reach of the blur in which opposite borders can meet smoothly.
const GAP: usize = 16;
/// The continuation stops when its residual has fallen to this, in noise variances for each pixel.
const SETTLED: f64 = 2e-5;
const MOST_STEPS: usize = 400;
/// Each round's inverse takes the scene to be this many times as strong as estimated. That lets more
/// noise through, which the local filter can remove, and loses less detail, which it cannot restore.
const BOLDNESS: [f64; 2] = [6.0, 16.0];
/// The share of the first result that fills in what the second inverse holds back. All of it would
/// pass that result's errors off as data.
const FILLED_IN: f64 = 0.5;

/// The result of [`deblur_image`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deblurred {
    /// The estimate of the sharp image, aligned with the input. It is not clipped to any range.
    pub image: DMatrix<f64>,
    /// The variance of the noise in the blurred image, as given or estimated.
    pub noise_variance: f64,
}

/// Restores a grey image that was convolved with `blur` before white noise was added.
///
/// The centre of `blur` is its entry (rows / 2, columns / 2). It need not add to 1. The scene's
/// spectrum is estimated, and so is the noise variance if it is `None`. Nothing is assumed of the scene
/// beyond the borders, so a photograph does not ring, and a periodic blur is served too.
///
/// # Errors
/// If either matrix is empty or not finite, `blur` is larger than the image or adds to 0, or the noise
/// variance is negative or not finite.
///
/// ```
/// use lmmse::nalgebra::DMatrix;
///
/// // A shake of 5 pixels along the rows.
/// let scene = |y: usize, x: usize| f64::from((x / 9 + y / 12) % 2 == 0);
/// let shaken = DMatrix::from_fn(40, 60, |y, x| (0..5).map(|k| scene(y, x + k)).sum::<f64>() / 5.0);
/// let found = lmmse::deblur_image(&shaken, &DMatrix::repeat(1, 5, 0.2), Some(1e-6))?;
/// let sharp = DMatrix::from_fn(40, 60, |y, x| scene(y, x + 2));
/// assert!((found.image - &sharp).norm() < 0.3 * (shaken - &sharp).norm());
/// # Ok::<(), lmmse::Error>(())
/// ```
pub fn deblur_image<R1: Dim, C1: Dim, R2: Dim, C2: Dim>(
    blurred: &Matrix<f64, R1, C1, impl Storage<f64, R1, C1>>,
    blur: &Matrix<f64, R2, C2, impl Storage<f64, R2, C2>>,
    noise_variance: Option<f64>,
) -> Result<Deblurred> {
    let (pixels, weights) = (entries("blurred", blurred)?, entries("blur", blur)?);
    check::at_most("the blur's height", blur.nrows() as u128, blurred.nrows())?;
    check::at_most("the blur's width", blur.ncols() as u128, blurred.ncols())?;
    deblur(
        &pixels,
        blurred.nrows(),
        Field::from_scalars(&weights, blur.nrows())?,
        noise_variance,
    )
}

fn deblur(
    pixels: &[f64],
    width: usize,
    mut blur: Field,
    noise_variance: Option<f64>,
) -> Result<Deblurred> {
    let gain: f64 = blur.values.iter().sum();
    let rounding = blur.len() as f64 * f64::EPSILON * largest(blur.values.iter().copied());
    let passes_mean = gain.is_finite() && gain.abs() > rounding;
    check::range(
        "the sum of blur",
        gain,
        passes_mean,
        "a finite number other than 0",
    )?;
    blur.values.iter_mut().for_each(|weight| *weight /= gain);

    let centred = Centred::new("blurred", pixels, 1)?;
    let mut seen = Field::from_scalars(&centred.values, width)?;
    let std = match noise_variance {
        Some(variance) => {
            check::non_negative("noise_variance", variance).map(|()| variance.sqrt())?
        }
        None => noise::estimate(&seen)?.floor.sqrt() * centred.scale,
    };
    let unit = std.max(LEAST_NOISE_STD * centred.scale);
    seen.scale(centred.scale / unit);
    let (problem, share) = Problem::new(&seen, &blur, noise_variance.is_none() && unit == std)?;
    let (unit, std) = (unit * share.sqrt(), std * share.sqrt());
    seen.scale(share.sqrt().recip());
    let sharp = problem.solve(&seen)?;
    let restored = sharp
        .values
        .iter()
        .map(|x| (centred.mean + x * unit) / gain);
    let image = DMatrix::from_iterator(width, seen.height, restored);
    let noise_variance = noise_variance.unwrap_or(std * std);
    check::no_overflow("the deblurred image", image.as_slice())?;
    check::no_overflow("the noise variance", &[noise_variance])?;
    Ok(Deblurred {
        image,
        noise_variance,
    })
}

/// A blur and a scene's spectrum on a periodic plane, in noise of variance 1.
struct Problem {
    plane: Plane,
    /// Where the image lies in the plane.
    inside: Area,
    response: Vec<Complex<f64>>,
    scene: Vec<f64>,
}

impl Problem {
    /// Also returns the variance of the noise in `seen`: 1, or less if that `is_bound`.
    fn new(seen: &Field, blur: &Field, is_bound: bool) -> Result<(Self, f64)> {
        let plane = Plane::new(
            seen.width + 2 * blur.width + GAP,
            seen.height + 2 * blur.height + GAP,
        );
        let (width, height) = (seen.width, seen.height);
        let inside = Area {
            x: (plane.width - width) / 2,
            y: (plane.height - height) / 2,
            width,
            height,
        };
        let mut centred = plane.zeros()?;
        for (at, &weight) in blur.values.iter().enumerate() {
            let x = (at % blur.width + plane.width - blur.width / 2) % plane.width;
            let y = (at / blur.width + plane.height - blur.height / 2) % plane.height;
            centred.row_mut(0, y)[x] = weight;
        }
        let response = plane.spectrum(&centred)?;

        let mut tapered = plane.zeros()?;
        let (across, down) = (taper(width), taper(height));
        let fill = (tapered.len() as f64 / seen.len() as f64).sqrt();
        for (y, height) in down.iter().enumerate() {
            let row = tapered
                .row_mut(0, y)
                .iter_mut()
                .zip(seen.row(0, y))
                .zip(&across);
            row.for_each(|((to, x), w)| *to = x * w * height * fill);
        }
        let powers = periodogram(&plane, &tapered)?;
        let (scene, noise) = power_law(&plane.roughness(), &response, &powers, is_bound);
        Ok((
            Self {
                plane,
                inside,
                response,
                scene,
            },
            noise,
        ))
    }

    /// The image with the border of least zᵀC⁻¹z, for the covariance C of blurred and noisy images.
    /// Conjugate gradients find it.
    fn continued(&self, seen: &Field) -> Result<Field> {
        let (plane, inside) = (&self.plane, self.inside);
        let mut whole = plane.zeros()?;
        for y in 0..plane.height {
            let row = seen.row(0, mirrored(y as isize - inside.y as isize, seen.height));
            for (to, x) in whole.row_mut(0, y).iter_mut().zip(-(inside.x as isize)..) {
                *to = row[mirrored(x, seen.width)];
            }
        }
        let pairs = self.response.iter().zip(&self.scene);
        let precisions: Vec<f64> = pairs
            .map(|(h, scene)| 1.0 / (h.norm_sqr() * scene + 1.0))
            .collect();
        let on_border = |field: &Field| -> Result<Field> {
            let mut out = plane.filter(field, &precisions)?;
            for y in 0..inside.height {
                out.row_mut(0, inside.y + y)[inside.x..][..inside.width].fill(0.0);
            }
            Ok(out)
        };
        let border = (whole.len() - seen.len()) as f64;
        let mut residual = on_border(&whole)?;
        let (mut direction, mut size) = (residual.clone(), residual.inner(&residual));
        for _ in 0..MOST_STEPS {
            if size <= SETTLED * border {
                break;
            }
            let change = on_border(&direction)?;
            let step = size / direction.inner(&change);
            (whole, residual) = (
                whole.plus(-step, &direction)?,
                residual.plus(-step, &change)?,
            );
            let next_size = residual.inner(&residual);
            (direction, size) = (residual.plus(next_size / size, &direction)?, next_size);
        }
        Ok(whole)
    }

    /// The Wiener inverse of `data` for a scene with this spectrum, denoised with the help of an
    /// earlier result if there is one.
    fn round(
        &self,
        data: &[Complex<f64>],
        earlier: Option<Field>,
        spectrum: &[f64],
    ) -> Result<Field> {
        let plane = &self.plane;
        let pairs = self.response.iter().zip(spectrum);
        let gains: Vec<_> = pairs
            .map(|(h, power)| h.conj() * (power / (h.norm_sqr() * power + 1.0)))
            .collect();
        let lags = plane.image(gains.iter().map(|gain| gain.norm_sqr().into()).collect())?;
        let std = lags.values[0].sqrt().max(f64::MIN_POSITIVE.sqrt());
        let colour = Colour::Correlated {
            lags: lags
                .values
                .iter()
                .map(|lag| (lag / std / std).into())
                .collect(),
            width: plane.width,
        };
        let mut bins = match &earlier {
            Some(earlier) => plane.spectrum(earlier)?,
            None => vec![Complex::ZERO; data.len()],
        };
        for (k, bin) in bins.iter_mut().enumerate() {
            *bin *= FILLED_IN;
            *bin = (*bin + gains[k] * (data[k] - self.response[k] * *bin)) / std;
        }
        let noisy = plane.image(bins)?;
        let pilot = earlier.map(|mut pilot| {
            pilot.scale(std.recip());
            pilot
        });
        let pass = Plan::new(&noisy, &colour).pass(&noisy, None, pilot.as_ref())?;
        let mut clean = noisy.plus(-1.0, &pass.removed)?;
        clean.scale(std);
        Ok(clean)
    }

    fn solve(&self, seen: &Field) -> Result<Field> {
        let data = self.plane.spectrum(&self.continued(seen)?)?;
        let bold = |powers: &[f64], round: usize| -> Vec<f64> {
            powers.iter().map(|power| power * BOLDNESS[round]).collect()
        };
        let first = self.round(&data, None, &bold(&self.scene, 0))?;
        let powers = bold(&periodogram(&self.plane, &first)?, 1);
        self.round(&data, Some(first), &powers)?.crop(self.inside)
    }
}

/// A window with a mean square of 1.
fn taper(len: usize) -> Vec<f64> {
    if len < 3 { vec![1.0; len] } else { hann(len) }
}

fn periodogram(plane: &Plane, image: &Field) -> Result<Vec<f64>> {
    let bins = plane.spectrum(image)?.into_iter();
    Ok(bins
        .map(|bin| bin.norm_sqr() / image.len() as f64)
        .collect())
}
