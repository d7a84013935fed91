//! The linear estimator, sample moments and the Kalman filter, beside NumPy and SciPy.

use anyhow::Result;
use lmmse::nalgebra::{DMatrix, DVector};
use lmmse::{Complex, Covariance, Gaussian, KalmanFilter, Lmmse, Moments, Scalar, TruncatedNormal};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Options, Row, Section, seconds_per_call};

pub fn normal<T: Scalar>(rows: usize, columns: usize) -> DMatrix<T> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64((rows + columns) as u64);
    DMatrix::from_fn(rows, columns, |_, _| T::standard_normal(&mut rng))
}

/// Gathers the rows of one table, whose peers are the jobs in `script`.
pub struct Table<'a> {
    pub options: &'a Options,
    pub script: &'static str,
    pub rows: Vec<Row>,
}

impl Table<'_> {
    /// Times `call` beside the peer's `job`, which takes 1 if `T` is complex, and then `sizes`.
    pub fn add<T: Scalar, Out>(
        &mut self,
        case: String,
        (job, sizes): (&str, &[usize]),
        mut call: impl FnMut() -> lmmse::Result<Out>,
    ) -> Result<()> {
        let is_complex = T::PARTS - 1;
        let mut args: Vec<&dyn ToString> = vec![&job, &is_complex];
        args.extend(sizes.iter().map(|size| size as &dyn ToString));
        call()?;
        let (ours, peer) = (
            seconds_per_call(call),
            self.options.python_peer(self.script, &args)?,
        );
        self.rows.push(Row {
            case: case + ["", ", complex"][is_complex],
            ours,
            peer,
        });
        Ok(())
    }

    pub fn section(self, title: &str, method: &str) -> Section {
        Section::new(title, method, self.rows)
    }

    fn build<T: Scalar>(&mut self, m: usize) -> Result<()> {
        let [c_theta, cross, c_x] = blocks::<T>(m / 2, m)?;
        let build = || Lmmse::from_covariances(&c_theta, &cross, &c_x);
        self.add::<T, _>(
            format!("From covariances, m = {m}"),
            ("build", &[m / 2, m]),
            build,
        )
    }

    fn apply<T: Scalar>(&mut self, m: usize) -> Result<()> {
        let ([c_theta, cross, c_x], xs) = (blocks::<T>(m / 2, m)?, normal::<T>(m, 100_000));
        let estimator = Lmmse::from_covariances(&c_theta, &cross, &c_x)?;
        let (case, sizes) = (
            format!("100,000 estimates, m = {m}"),
            [m / 2, m, xs.ncols()],
        );
        self.add::<T, _>(case, ("apply", &sizes), || estimator.estimate_columns(&xs))
    }
}

fn blocks<T: Scalar>(p: usize, m: usize) -> Result<[DMatrix<T>; 3]> {
    let root = normal::<T>(p + m, p + m).unscale(((p + m) as f64).sqrt());
    let joint = lmmse::product(&root, root.adjoint())? + DMatrix::identity(p + m, p + m);
    let corners = [((0, 0), (p, p)), ((0, p), (p, m)), ((p, p), (m, m))];
    Ok(corners.map(|(start, shape)| joint.view(start, shape).into_owned()))
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let mut table = Table {
        options,
        script: "lmmse_peers.py",
        rows: Vec::new(),
    };
    for m in [4, 16, 64, 256, 1024] {
        table.build::<f64>(m)?;
    }
    table.build::<Complex<f64>>(64)?;
    for m in [4, 16, 64] {
        table.apply::<f64>(m)?;
    }
    table.apply::<Complex<f64>>(16)?;
    let white = |dim| Covariance::<f64>::isotropic(dim, 1.0);
    for (p, m) in [(3, 7), (32, 64), (10, 1_000_000)] {
        let (prior, h, noise) = (Gaussian::zero_mean(white(p)?), normal(m, p), white(m)?);
        let build = || Lmmse::from_linear_model(&prior, &h, &noise);
        table.add::<f64, _>(
            format!("From a model, p = {p}, m = {m}"),
            ("model", &[p, m]),
            build,
        )?;
    }
    for dim in [3, 64] {
        let (samples, case) = (
            normal::<f64>(dim, 200_000),
            format!("Covariance of 200,000 x {dim}"),
        );
        table.add::<f64, _>(case, ("accumulate", &[dim, samples.ncols()]), || {
            let mut moments = Moments::new(dim)?;
            moments
                .push_columns(&samples)
                .and_then(|()| moments.covariance())
        })?;
    }
    for (p, m) in [(4, 2), (12, 6), (64, 16)] {
        let (transition, h, x) = (
            DMatrix::identity(p, p) * 0.9,
            normal(m, p),
            DVector::repeat(m, 1.0),
        );
        let (drift, noise) = (white(p)?, white(m)?);
        let mut filter = KalmanFilter::new(&Gaussian::zero_mean(white(p)?))?;
        let step = || {
            filter
                .predict(&transition, &drift)
                .and_then(|()| filter.update(&h, &x, &noise))
        };
        table.add::<f64, _>(
            format!("Kalman step, p = {p}, m = {m}"),
            ("kalman", &[p, m]),
            step,
        )?;
    }
    let lows = (0..100).map(|i| -2.0 + 0.05 * f64::from(i));
    let laws = || {
        lows.clone()
            .map(|low| TruncatedNormal::new(0.0, 1.0, low, low + 2.0))
            .collect::<lmmse::Result<Vec<_>>>()
    };
    table.add::<f64, _>(
        "Moments of 100 truncated normals".into(),
        ("truncated", &[100]),
        laws,
    )?;
    let method = "There are p parameters and m observations, with p = m/2 unless given. Building gives the\n\
                  gain and the error covariance. Our times include every check of the input; the peers'\n\
                  include none, and use the textbook formulas.";
    Ok(vec![table.section("lmmse: estimators", method)])
}
