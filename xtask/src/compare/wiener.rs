//! Wiener filters, beside NumPy and SciPy.

use anyhow::Result;
use lmmse::nalgebra::DMatrix;
use lmmse::{Complex, FirWiener, Scalar};

use super::lmmse::{Table, normal};
use super::{Options, Section};

type C64 = Complex<f64>;

fn correlations<T: Scalar>(taps: usize) -> (Vec<T>, Vec<T>) {
    let auto = (0..taps).map(|k| T::from_real(1.0 / (1 + k) as f64));
    (auto.collect(), normal(taps, 1).data.into())
}

/// Ripples in noise, as in the peers' script.
fn picture(rows: usize, columns: usize) -> DMatrix<f64> {
    let ripple = |y: usize, x: usize| (0.05 * y as f64).sin() + (0.02 * x as f64).sin();
    DMatrix::from_fn(rows, columns, ripple) + normal::<f64>(rows, columns) * 0.02
}

impl Table<'_> {
    fn design<T: Scalar>(&mut self, taps: usize) -> Result<()> {
        let (auto, cross) = correlations::<T>(taps);
        let design = || FirWiener::from_correlations(&auto, &cross);
        self.add::<T, _>(format!("Design, {taps} taps"), ("design", &[taps]), design)
    }

    fn filter<T: Scalar>(&mut self, taps: usize) -> Result<()> {
        let ((auto, cross), signal) = (correlations::<T>(taps), normal::<T>(1_000_000, 1));
        let (fir, sizes) = (
            FirWiener::from_correlations(&auto, &cross)?,
            [taps, signal.len()],
        );
        let case = format!("Filtering a million samples, {taps} taps");
        self.add::<T, _>(case, ("apply", &sizes), || fir.filter(signal.as_slice()))
    }
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let mut table = Table {
        options,
        script: "wiener_peers.py",
        rows: Vec::new(),
    };
    table.design::<f64>(64)?;
    table.design::<f64>(2048)?;
    table.design::<C64>(200)?;
    for taps in [7, 32, 512, 5000] {
        table.filter::<f64>(taps)?;
    }
    table.filter::<C64>(200)?;
    for len in [2000, 1_000_000] {
        let series = picture(len, 1);
        let denoise = || lmmse::denoise(series.as_slice());
        table.add::<f64, _>(
            format!("Denoising {len} samples"),
            ("denoise", &[len]),
            denoise,
        )?;
    }
    for side in [256, 1000] {
        let (image, case) = (
            picture(side, side),
            format!("Denoising {side} x {side} pixels"),
        );
        table.add::<f64, _>(case, ("denoise", &[side, side]), || {
            lmmse::denoise_image(&image, None)
        })?;
    }
    let (image, blur) = (picture(512, 512), DMatrix::repeat(5, 5, 0.04));
    let deblur = || lmmse::deblur_image(&image, &blur, None);
    table.add::<f64, _>(
        "Deblurring 512 x 512 pixels".into(),
        ("deblur", &[512]),
        deblur,
    )?;
    let method = "The denoisers' peers need scikit-image and PyWavelets. They are the strongest stock filters,\n\
                  not the same estimators; [denoising.md](denoising.md) compares the errors.";
    Ok(vec![table.section("Wiener filters", method)])
}
