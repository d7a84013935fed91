//! The linear estimator and sample moments, beside NumPy, SciPy and plain faer.

use anyhow::Result;
use faer::linalg::solvers::Solve;
use faer::{MatRef, Side};
use lmmse::nalgebra::DMatrix;
use lmmse::{Complex, Covariance, Gaussian, Lmmse, Moments, Scalar, TruncatedNormal};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Options, Peer, Row, Section, seconds_per_call};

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
    for dim in [1, 3, 64] {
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
    Ok(vec![
        table.section("Linear estimators", method),
        against_faer()?,
        costs()?,
    ])
}

fn against_faer() -> Result<Section> {
    fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
    }
    let mut rows = Vec::new();
    let mut add = |case, ours, seconds| {
        rows.push(Row {
            case,
            ours,
            peer: Peer {
                name: "faer".into(),
                seconds,
            },
        })
    };
    for m in [4, 16, 64, 256, 1024] {
        let [c_theta, cross, c_x] = blocks::<f64>(m / 2, m)?;
        let build = || Lmmse::from_covariances(&c_theta, &cross, &c_x);
        let plain = || {
            let gain = view(&c_x)
                .llt(Side::Lower)
                .ok()?
                .solve(view(&cross).transpose());
            let error = view(&c_theta) - view(&cross) * &gain;
            Some((error.llt(Side::Lower).ok()?, error, gain))
        };
        add(
            format!("From covariances, m = {m}"),
            seconds_per_call(build),
            seconds_per_call(plain),
        );
        if m > 64 {
            continue;
        }
        let (estimator, xs) = (build()?, normal::<f64>(m, 100_000));
        let (ours, plain) = (
            || estimator.estimate_columns(&xs),
            || view(estimator.gain()) * view(&xs),
        );
        add(
            format!("100,000 estimates, m = {m}"),
            seconds_per_call(ours),
            seconds_per_call(plain),
        );
    }
    let method = "The same jobs in plain faer, which checks neither the input nor the rank.";
    Ok(Section::new(
        "Linear estimators, against Rust",
        method,
        rows,
    ))
}

/// Awkward input beside easy input of the same size.
fn costs() -> Result<Section> {
    let mut rows = Vec::new();
    let mut add = |case: &str,
                   easy: &str,
                   hard: &dyn Fn() -> lmmse::Result<()>,
                   plain: &dyn Fn() -> lmmse::Result<()>| {
        let (ours, seconds) = (seconds_per_call(hard), seconds_per_call(plain));
        rows.push(Row {
            case: case.into(),
            ours,
            peer: Peer {
                name: easy.into(),
                seconds,
            },
        });
        hard().and(plain())
    };
    let white = |dim, variance| Covariance::<f64>::isotropic(dim, variance);
    let model = |h: &DMatrix<f64>, noise: &Covariance| {
        Lmmse::from_linear_model(&Gaussian::zero_mean(white(h.ncols(), 1.0)?), h, noise).map(drop)
    };
    let (square, blur) = (
        normal(1000, 1000),
        DMatrix::from_fn(1000, 1000, |i, j| {
            (-(i.abs_diff(j) as f64 / 5.0).powi(2)).exp()
        }),
    );
    add(
        "A 1000 x 1000 blur at 200 dB",
        "a well-conditioned model",
        &|| model(&blur, &white(1000, 1e-20)?),
        &|| model(&square, &white(1000, 1e3)?),
    )?;
    let (h, matrix) = (
        normal(1000, 10),
        Covariance::from_factor(&square)?.to_dense()?,
    );
    add(
        "Noise of dimension 1000, from a random factor",
        "from its matrix",
        &|| model(&h, &Covariance::from_factor(&square)?),
        &|| model(&h, &Covariance::dense(&matrix)?),
    )?;
    let (factor, half) = (normal::<f64>(2000, 2000), (0..1000).collect::<Vec<_>>());
    let matrix = Covariance::from_factor(&factor)?.to_dense()?;
    let condition = |covariance| {
        Gaussian::zero_mean(covariance)
            .condition(&half, [1.0; 1000])
            .map(drop)
    };
    add(
        "`condition` on half of 2000, from a random factor",
        "from its matrix",
        &|| condition(Covariance::from_factor(&factor)?),
        &|| condition(Covariance::dense(&matrix)?),
    )?;
    let [thetas, few, many] = [1, 3000, 30_000].map(|rows| normal::<f64>(rows, 50));
    add(
        "`from_samples`, 50 of 30,000 features",
        "3,000 features",
        &|| Lmmse::from_samples(&thetas, &many).map(drop),
        &|| Lmmse::from_samples(&thetas, &few).map(drop),
    )?;
    let [short, long] = [1_000_000, 3_000_000].map(|rows| normal(rows, 10));
    add(
        "A model of 10 x 3,000,000",
        "10 x 1,000,000",
        &|| model(&long, &white(long.nrows(), 1.0)?),
        &|| model(&short, &white(short.nrows(), 1.0)?),
    )?;
    let ([c_theta, cross, c_x], xs) = (blocks::<f64>(3, 7)?, normal::<f64>(8, 5000));
    let (estimator, packed) = (
        Lmmse::from_covariances(c_theta, cross, c_x)?,
        xs.rows(0, 7).into_owned(),
    );
    add(
        "5,000 estimates, m = 7, strided",
        "contiguous",
        &|| estimator.estimate_columns(xs.rows(0, 7)).map(drop),
        &|| estimator.estimate_columns(&packed).map(drop),
    )?;
    let method =
        "Here the peer is our own time on easier input, the making of each covariance included.";
    Ok(Section::new("The cost of awkward input", method, rows))
}
