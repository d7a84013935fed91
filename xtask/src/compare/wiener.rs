//! Wiener filters and equalisers, beside NumPy and SciPy.

use anyhow::Result;
use lmmse::{Complex, Covariance, Equaliser, FirWiener, Sample, Scalar};

use super::lmmse::{Table, normal};
use super::{Options, Section};

type C64 = Complex<f64>;

fn correlations<T: Scalar>(taps: usize) -> (Vec<T>, Vec<T>) {
    let auto = (0..taps).map(|k| T::from_real(1.0 / (1 + k) as f64));
    (auto.collect(), normal(taps, 1).data.into())
}

impl Table<'_> {
    fn design<T: Scalar>(&mut self, taps: usize, target: Option<f64>) -> Result<()> {
        let (auto, cross) = correlations::<T>(taps);
        let design = || FirWiener::from_correlations(&auto, &cross);
        self.add::<T, _>(
            format!("Design, {taps} taps"),
            ("design", &[taps]),
            target,
            design,
        )
    }

    fn filter<T: Scalar>(&mut self, taps: usize, target: Option<f64>) -> Result<()> {
        let ((auto, cross), signal) = (correlations::<T>(taps), normal::<T>(1_000_000, 1));
        let (fir, sizes) = (
            FirWiener::from_correlations(&auto, &cross)?,
            [taps, signal.len()],
        );
        let case = format!("Filtering a million samples, {taps} taps");
        self.add::<T, _>(case, ("apply", &sizes), target, || {
            fir.filter(signal.as_slice())
        })
    }

    fn equalise<T: Sample<Wide = C64>>(
        &mut self,
        size: usize,
        narrow: fn(&C64) -> T,
    ) -> Result<()> {
        let (problems, bits) = (100_000, 8 * size_of::<T::Real>());
        let [h, y] = [size, 1].map(|n| {
            normal(n * size, problems)
                .iter()
                .map(narrow)
                .collect::<Vec<T>>()
        });
        let equaliser = Equaliser::new(size, &Covariance::isotropic(size, 0.01)?)?;
        let case = format!("100,000 equalisations, {size}x{size}, f{bits}");
        self.add::<C64, _>(
            case,
            ("equalise", &[size, problems, bits]),
            Some(4.0),
            || equaliser.equalise(&h, &y),
        )
    }
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let mut table = Table {
        options,
        script: "wiener_peers.py",
        rows: Vec::new(),
    };
    table.design::<f64>(64, Some(2.0))?;
    table.design::<f64>(2048, Some(2.0))?;
    table.design::<C64>(200, None)?;
    for (taps, target) in [(7, None), (32, Some(2.0)), (512, Some(2.0)), (5000, None)] {
        table.filter::<f64>(taps, target)?;
    }
    table.filter::<C64>(200, None)?;
    let series = normal::<f64>(100_000, 1);
    let denoise = || lmmse::denoise(series.as_slice());
    table.add::<f64, _>(
        "Denoising 100,000 samples".into(),
        ("denoise", &[series.len()]),
        None,
        denoise,
    )?;
    for size in [4, 8] {
        table.equalise(size, |&z| z)?;
        table.equalise(size, |z| Complex::new(z.re as f32, z.im as f32))?;
    }
    let method = "Our equaliser starts from the channels and also gives each SINR. Its peer is timed on the\n\
                  solve alone, with the normal equations already formed. `scipy.signal.wiener` is a local\n\
                  mean-and-variance filter: the usual tool for denoising, but not the same estimator.";
    Ok(vec![table.section("lmmse: filters and equalisers", method)])
}
