//! Wiener filters, beside NumPy and SciPy.

use anyhow::Result;
use lmmse::{Complex, FirWiener, Scalar};

use super::lmmse::{Table, normal};
use super::{Options, Section};

type C64 = Complex<f64>;

fn correlations<T: Scalar>(taps: usize) -> (Vec<T>, Vec<T>) {
    let auto = (0..taps).map(|k| T::from_real(1.0 / (1 + k) as f64));
    (auto.collect(), normal(taps, 1).data.into())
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
    let series = normal::<f64>(100_000, 1);
    let denoise = || lmmse::denoise(series.as_slice());
    table.add::<f64, _>(
        "Denoising 100,000 samples".into(),
        ("denoise", &[series.len()]),
        denoise,
    )?;
    let method = "`scipy.signal.wiener` is a local\n\
                  mean-and-variance filter: the usual tool for denoising, but not the same estimator.";
    Ok(vec![table.section("Wiener filters", method)])
}
