//! Equalisers, beside NumPy.

use anyhow::Result;
use lmmse::{Complex, Covariance, Equaliser, Sample};

use super::lmmse::{Table, normal};
use super::{Options, Section};

type C64 = Complex<f64>;

impl Table<'_> {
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
        self.add::<C64, _>(case, ("equalise", &[size, problems, bits]), || {
            equaliser.equalise(&h, &y)
        })
    }
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let mut table = Table {
        options,
        script: "wiener_peers.py",
        rows: Vec::new(),
    };
    for size in [4, 8] {
        table.equalise(size, |&z| z)?;
        table.equalise(size, |z| Complex::new(z.re as f32, z.im as f32))?;
    }
    let method = "Our equaliser starts from the channels and also gives each SINR. Its peer is timed on the\n\
                  solve alone, with the normal equations already formed.";
    Ok(vec![table.section("Radio", method)])
}
