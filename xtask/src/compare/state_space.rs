//! Kalman steps beside `adskalman` and NumPy, and whole series beside statsmodels.

use std::hint::black_box;

use adskalman::{
    CovarianceUpdateMethod, ObservationModel, StateAndCovariance, TransitionModelLinearNoControl,
};
use anyhow::Result;
use lmmse::nalgebra::{self, Const, DMatrix, DVector, DimMin, SMatrix, SVector, dmatrix};
use lmmse::{Covariance, Gaussian, KalmanFilter, StateSpace, Tracks};

use super::lmmse::{Table, normal};
use super::{Options, Peer, Row, Section, seconds_per_call};

const TRACKS: usize = 10_000;

fn white(dim: usize, variance: f64) -> Result<Gaussian> {
    Ok(Gaussian::zero_mean(Covariance::isotropic(dim, variance)?))
}

/// Every matrix is dense and random.
fn dense(states: usize, sensors: usize, noise_level: f64) -> Result<StateSpace> {
    let covariance = |dim: usize, level: f64| {
        let root = normal::<f64>(dim, dim + 1);
        Covariance::dense(
            (&root * root.transpose() / dim as f64 + DMatrix::identity(dim, dim)) * level,
        )
    };
    let transition = normal::<f64>(states, states) * (0.9 / (states as f64).sqrt());
    Ok(StateSpace::new(
        &white(states, 1.0)?,
        transition,
        &covariance(states, 1.0)?,
        normal(sensors, states),
        &covariance(sensors, noise_level)?,
    )?)
}

fn stepper(model: &StateSpace) -> Result<impl FnMut() -> lmmse::Result<()>> {
    let (mut filter, x) = (
        KalmanFilter::new(&white(model.dim(), 1.0)?)?,
        DVector::repeat(model.noise().dim(), 1.0),
    );
    let (f, q, h, r) = (
        model.transition(),
        model.process_noise(),
        model.h(),
        model.noise(),
    );
    Ok(move || {
        filter
            .predict(black_box(f), q)
            .and_then(|()| filter.update(black_box(h), &x, r))
    })
}

struct Fixed<const N: usize, const M: usize> {
    /// The transition, its transpose and the process noise.
    motion: [SMatrix<f64, N, N>; 3],
    sensors: (SMatrix<f64, M, N>, SMatrix<f64, N, M>, SMatrix<f64, M, M>),
}

impl<const N: usize, const M: usize> TransitionModelLinearNoControl<f64, Const<N>> for Fixed<N, M> {
    fn F(&self) -> &SMatrix<f64, N, N> {
        &self.motion[0]
    }
    fn FT(&self) -> &SMatrix<f64, N, N> {
        &self.motion[1]
    }
    fn Q(&self) -> &SMatrix<f64, N, N> {
        &self.motion[2]
    }
}

impl<const N: usize, const M: usize> ObservationModel<f64, Const<N>, Const<M>> for Fixed<N, M>
where
    Const<M>: DimMin<Const<M>, Output = Const<M>>,
{
    fn H(&self) -> &SMatrix<f64, M, N> {
        &self.sensors.0
    }
    fn HT(&self) -> &SMatrix<f64, N, M> {
        &self.sensors.1
    }
    fn R(&self) -> &SMatrix<f64, M, M> {
        &self.sensors.2
    }
}

/// A step of `adskalman` for each of `count` tracks.
fn adskalman<const N: usize, const M: usize>(model: &StateSpace, count: usize) -> Result<Peer>
where
    Const<M>: DimMin<Const<M>, Output = Const<M>>,
{
    fn fixed<const R: usize, const C: usize>(matrix: &DMatrix<f64>) -> SMatrix<f64, R, C> {
        SMatrix::from_column_slice(matrix.as_slice())
    }
    let (f, h) = (model.transition(), model.h());
    let fixed = Fixed::<N, M> {
        motion: [f, &f.transpose(), &model.process_noise().to_dense()?].map(fixed),
        sensors: (
            fixed(h),
            fixed(&h.transpose()),
            fixed(&model.noise().to_dense()?),
        ),
    };
    let mut states = vec![
        StateAndCovariance::<f64, Const<N>>::new(
            SVector::<f64, N>::zeros(),
            SMatrix::<f64, N, N>::identity()
        );
        count
    ];
    let x = SVector::<f64, M>::repeat(1.0);
    let seconds = seconds_per_call(|| {
        for state in &mut states {
            let model = black_box(&fixed);
            *state = model
                .update(
                    &model.predict(state),
                    black_box(&x),
                    CovarianceUpdateMethod::JosephForm,
                )
                .expect("a tame model");
        }
    });
    Ok(Peer {
        name: "`adskalman`, Joseph form".into(),
        seconds,
    })
}

fn step<const N: usize, const M: usize>(noise_level: f64, note: &str) -> Result<Row>
where
    Const<M>: DimMin<Const<M>, Output = Const<M>>,
{
    let model = dense(N, M, noise_level)?;
    let mut call = stepper(&model)?;
    call()?;
    Ok(Row {
        case: format!("A step, {N} states by {M} measured{note}"),
        ours: seconds_per_call(call),
        peer: adskalman::<N, M>(&model, 1)?,
    })
}

pub fn measure(options: &Options) -> Result<Vec<Section>> {
    let rows = vec![
        step::<2, 1>(1.0, "")?,
        step::<4, 2>(1.0, "")?,
        step::<6, 3>(1.0, "")?,
        step::<12, 6>(1.0, "")?,
        step::<4, 2>(1e-9, ", at an SNR of 90 dB")?,
    ];
    let mut table = Table {
        options,
        script: "state_space_peers.py",
        rows,
    };
    table.add::<f64, _>(
        "A step, 64 states by 16 measured".into(),
        ("step", &[64, 16]),
        stepper(&dense(64, 16, 1.0)?)?,
    )?;

    let (model, xs) = (dense(4, 2, 1.0)?, normal::<f64>(2, TRACKS));
    let mut tracks = Tracks::new(&white(4, 1.0)?, TRACKS)?;
    let mut call = || {
        tracks
            .predict(model.transition(), model.process_noise())
            .and_then(|()| tracks.update(model.h(), &xs, model.noise()))
    };
    call()?;
    table.rows.push(Row {
        case: "A step of 10,000 tracks, 4 states by 2 measured".into(),
        ours: seconds_per_call(call),
        peer: adskalman::<4, 2>(&model, TRACKS)?,
    });

    let shocks = Covariance::from_factor(dmatrix![1.0; 0.4; 0.2])?;
    let arma = StateSpace::new(
        &white(3, 1.0)?,
        dmatrix![0.5, 1.0, 0.0; 0.2, 0.0, 1.0; 0.1, 0.0, 0.0],
        &shocks,
        dmatrix![1.0, 0.0, 0.0],
        &Covariance::isotropic(1, 0.0)?,
    )?;
    let seasonal = StateSpace::local_trend(0.02, 1e-4, 0.1)?.with_season(52, 1e-3)?;
    for (name, model, steps, diffuse) in [
        (
            "a 4-state track",
            StateSpace::constant_velocity(2, &[1.0], 0.01, 1.0)?.with_prior(&white(4, 1.0)?)?,
            10_000,
            0,
        ),
        ("an exact 3-state ARMA", arma, 10_000, 0),
        (
            "a 53-state season",
            seasonal.clone().with_prior(&white(53, 1.0)?)?,
            2000,
            0,
        ),
        ("the same from a diffuse start", seasonal, 2000, 1),
    ] {
        // A tenth of normal values lie above this.
        let xs = normal::<f64>(model.noise().dim(), steps)
            .map(|x| if x > 1.2816 { f64::NAN } else { x });
        let sizes = [model.dim(), steps, diffuse];
        table.add::<f64, _>(
            format!("Likelihood of {name}"),
            ("likelihood", &sizes),
            || model.ln_likelihood(&xs),
        )?;
        table.add::<f64, _>(format!("Smoothing {name}"), ("smooth", &sizes), || {
            model.smooth(&xs)
        })?;
    }
    let method = "A step is one `predict` and one `update`, with dense random matrices. Ours takes sizes at run time\n\
                  and checks its input and its rounding; the peers do neither. At 90 dB that check sends the step to\n\
                  32-digit arithmetic. The series have 10,000 steps (the season 2,000), and a tenth of their values\n\
                  are missing. statsmodels is timed through its compiled filter and smoother alone, asked only for\n\
                  the states and their covariances.";
    Ok(vec![
        table.section("Tracking and state-space models", method),
    ])
}
