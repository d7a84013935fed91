//! Many filters that share their model, stepped across vector lanes.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use super::element::LANES;
use super::filter::{squared_gate, start};
use super::plain::Observation;
use super::state::{State, Work};
use super::sweep::{Lanes, Step, sweep};
use super::transition::Transition;
use crate::linalg::{AsMatrix, Packed};
use crate::{Covariance, Error, Gaussian, Result, Scalar, check};

/// Independent Kalman filters with the same matrices, each with its own measurements and gaps.
///
/// Each track gets the answer of a [`KalmanFilter`](crate::KalmanFilter), several times faster. A
/// step that fails leaves all of them as they were.
///
/// ```
/// use lmmse::nalgebra::{self, dmatrix};
/// use lmmse::{Covariance, Gaussian, Tracks};
///
/// let (one, unit) = (dmatrix![1.0], Covariance::isotropic(1, 1.0)?);
/// let mut tracks = Tracks::new(&Gaussian::zero_mean(unit.clone()), 3)?;
/// // The second track has no measurement, and that of the third is outside the gate.
/// let distances = tracks.update_gated(&one, dmatrix![2.0, f64::NAN, 50.0], &unit, 3.0)?;
/// assert_eq!(tracks.means(), dmatrix![1.0, 0.0, 0.0]);
/// assert!(distances[2] > 3.0);
/// # Ok::<(), lmmse::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tracks<T: Scalar = f64> {
    dim: usize,
    len: usize,
    /// For each group its means, its guards and its covariances.
    groups: Vec<Lanes<T>>,
    /// The tracks that are not safe in the lanes, where they leave NaN.
    apart: BTreeMap<usize, State<T>>,
    /// A step writes here, and these replace the groups only on success.
    next: Vec<Lanes<T>>,
    work: Work<T>,
}

impl<T: Scalar> Tracks<T> {
    /// `count` tracks that each start as `prior`.
    ///
    /// # Errors
    /// If their covariances would have more than [`MAX_ENTRIES`](crate::MAX_ENTRIES).
    pub fn new(prior: &Gaussian<T>, count: usize) -> Result<Self> {
        let dim = prior.dim();
        let mut tracks = Self {
            dim,
            len: 0,
            groups: Vec::new(),
            apart: BTreeMap::new(),
            next: Vec::new(),
            work: Work::new(dim),
        };
        tracks.append(prior, count).map(|()| tracks)
    }

    /// Adds a track at the end.
    ///
    /// # Errors
    /// If its dimension is another, or as for [`Self::new`].
    pub fn push(&mut self, prior: &Gaussian<T>) -> Result<()> {
        check::length("prior", prior.dim(), self.dim)?;
        self.append(prior, 1)
    }

    fn append(&mut self, prior: &Gaussian<T>, count: usize) -> Result<()> {
        let state = State::new(&start(prior)?, &mut self.work).clone();
        check::fits(
            "the list of tracks",
            self.stride(),
            self.len.saturating_add(count),
        )?;
        let first = self.len;
        self.len += count;
        self.groups
            .resize(self.len.div_ceil(LANES) * self.stride(), [T::zero(); LANES]);
        (first..self.len).for_each(|track| self.set(track, state.clone()));
        Ok(())
    }

    /// Removes a track, and puts the last one in its place.
    ///
    /// # Errors
    /// If there is no such track.
    pub fn swap_remove(&mut self, track: usize) -> Result<()> {
        self.check(track)?;
        self.set(track, self.get(self.len - 1));
        self.len -= 1;
        self.apart.remove(&self.len);
        self.groups
            .truncate(self.len.div_ceil(LANES) * self.stride());
        Ok(())
    }

    /// The number of tracks.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The estimates, with one column for each track.
    pub fn means(&self) -> DMatrix<T> {
        let mut means = DMatrix::from_fn(self.dim, self.len, |j, track| self.entry(track, j));
        self.apart
            .iter()
            .for_each(|(&track, state)| means.set_column(track, &state.plain.mean));
        means
    }

    /// The variances of their errors, in the same layout.
    pub fn variances(&self) -> DMatrix<f64> {
        let n = self.dim;
        let mut variances = DMatrix::from_fn(n, self.len, |j, track| {
            self.entry(track, 2 * n + j * (n + 1)).real()
        });
        for (&track, state) in &self.apart {
            variances.set_column(track, &state.factor().map(T::modulus_squared).column_sum());
        }
        variances
    }

    /// The law of one track's state.
    ///
    /// # Errors
    /// If there is no such track, or a variance overflows.
    pub fn posterior(&self, track: usize) -> Result<Gaussian<T>> {
        self.check(track)?;
        let state = self.get(track);
        Gaussian::new(&state.plain.mean, Covariance::of_factor(state.factor())?)
    }

    /// As [`KalmanFilter::predict`](crate::KalmanFilter::predict), for each track.
    ///
    /// # Errors
    /// As there.
    pub fn predict(
        &mut self,
        transition: impl AsMatrix<T>,
        process_noise: &Covariance<T>,
    ) -> Result<()> {
        let transition = transition.as_strided();
        let transition = Packed::checked("transition", &transition, (self.dim, self.dim))?;
        check::length("process_noise", process_noise.dim(), self.dim)?;
        self.step(Step::Predict(&transition.entries, process_noise))
            .map(drop)
    }

    /// As [`KalmanFilter::update`](crate::KalmanFilter::update), with a column of `xs` for each track.
    ///
    /// # Errors
    /// As there. The error names the track.
    pub fn update(
        &mut self,
        h: impl AsMatrix<T>,
        xs: impl AsMatrix<T>,
        noise: &Covariance<T>,
    ) -> Result<()> {
        self.observe(h, xs, noise, f64::INFINITY).map(drop)
    }

    /// As [`Self::update`], but returns the Mahalanobis distance of each track's measurements, and
    /// takes them in only where it is at most `gate`.
    ///
    /// # Errors
    /// As there, or if `gate` is negative or NaN.
    pub fn update_gated(
        &mut self,
        h: impl AsMatrix<T>,
        xs: impl AsMatrix<T>,
        noise: &Covariance<T>,
        gate: f64,
    ) -> Result<DVector<f64>> {
        let mut distances = self.observe(h, xs, noise, squared_gate(gate)?)?;
        distances
            .iter_mut()
            .for_each(|distance| *distance = distance.sqrt());
        Ok(distances.into())
    }

    fn observe(
        &mut self,
        h: impl AsMatrix<T>,
        xs: impl AsMatrix<T>,
        noise: &Covariance<T>,
        gate: f64,
    ) -> Result<Vec<f64>> {
        let (h, xs) = (h.as_strided(), xs.as_strided());
        let h = Packed::checked("h", &h, (noise.dim(), self.dim))?;
        check::shape("xs", xs.shape(), (noise.dim(), self.len))?;
        self.step(Step::Update(Observation {
            h: &h.entries,
            x: &Packed::new(&xs)?.entries,
            noise,
            gate,
        }))
    }

    /// Returns the squared distances.
    fn step(&mut self, step: Step<T>) -> Result<Vec<f64>> {
        self.next.resize(self.groups.len(), [T::zero(); LANES]);
        let mut distances = vec![0.0; self.len.next_multiple_of(LANES)];
        sweep(self.dim, step, &self.groups, &mut self.next, &mut distances);
        distances.truncate(self.len);
        let mut redone = Vec::new();
        for (track, distance) in distances
            .iter_mut()
            .enumerate()
            .filter(|(_, distance)| distance.is_nan())
        {
            let mut state = self.get(track);
            let outcome = match step {
                Step::Predict(map, noise) => state
                    .predict(&mut self.work, Transition::dense(map), noise)
                    .map(|()| 0.0),
                Step::Update(all) => {
                    let x = &all.x[track * all.noise.dim()..][..all.noise.dim()];
                    state
                        .update(&mut self.work, &Observation { x, ..all })
                        .map(|tally| tally.distance())
                }
            };
            *distance = outcome.map_err(|cause| Error::At {
                place: "track",
                index: track,
                cause: Box::new(cause),
            })?;
            redone.push((track, state));
        }
        std::mem::swap(&mut self.groups, &mut self.next);
        redone
            .into_iter()
            .for_each(|(track, state)| self.set(track, state));
        Ok(distances)
    }

    fn check(&self, track: usize) -> Result<()> {
        check::range(
            "track",
            track as f64,
            track < self.len,
            "an index below the number of tracks",
        )
    }

    fn stride(&self) -> usize {
        self.dim * (self.dim + 2)
    }

    fn entry(&self, track: usize, place: usize) -> T {
        self.groups[track / LANES * self.stride() + place][track % LANES]
    }

    fn get(&self, track: usize) -> State<T> {
        self.apart.get(&track).cloned().unwrap_or_else(|| {
            let mut state = State::zeros(self.dim);
            let plain = &mut state.plain;
            let entries = plain
                .mean
                .iter_mut()
                .chain(&mut plain.guard)
                .chain(&mut plain.covariance);
            entries
                .enumerate()
                .for_each(|(place, entry)| *entry = self.entry(track, place));
            state
        })
    }

    fn set(&mut self, track: usize, state: State<T>) {
        let (stride, plain) = (self.stride(), &state.plain);
        let group = &mut self.groups[track / LANES * stride..][..stride];
        if state.is_plain {
            let entries = plain
                .mean
                .iter()
                .chain(&plain.guard)
                .chain(&plain.covariance);
            group
                .iter_mut()
                .zip(entries)
                .for_each(|(lanes, &entry)| lanes[track % LANES] = entry);
            self.apart.remove(&track);
        } else {
            group[0][track % LANES] = T::from_real(f64::NAN);
            self.apart.insert(track, state);
        }
    }
}
