//! What is known of a channel beforehand: how its power is spread over delay and Doppler shift.

use super::C64;
use super::band::{Band, Basis, turn};
use crate::{Covariance, Gaussian, Result, check};

/// How the power of a Rayleigh channel `H(f) = Σₗ aₗ exp(−2πi f τₗ)` is spread over the delay `τ`.
///
/// Delays and frequencies are in any reciprocal units: seconds and hertz, or samples and cycles per
/// sample. A receiver starts from [`Self::uniform`], and may learn a closer profile with a
/// [`Sounding`](crate::Sounding).
#[derive(Clone, Debug, PartialEq)]
pub struct DelayProfile {
    pub(crate) delays: Vec<f64>,
    pub(crate) powers: Vec<f64>,
    /// A continuous part and its power.
    pub(crate) diffuse: Option<(Band, f64)>,
}

impl DelayProfile {
    /// Power 1, spread evenly between two delays. It is the safe choice: any paths between them are
    /// estimated about as well as predicted.
    ///
    /// # Errors
    /// If a delay is not finite, or the last comes before the first.
    pub fn uniform(first_delay: f64, last_delay: f64) -> Result<Self> {
        check::number("first_delay", first_delay)?;
        check::number("last_delay", last_delay)?;
        let ordered = last_delay >= first_delay;
        check::range("last_delay", last_delay, ordered, "first_delay or more")?;
        Ok(Self::continuous(Band::Uniform {
            first: first_delay,
            last: last_delay,
        }))
    }

    /// Power 1, decaying from `first_delay` on as `exp(−τ / rms_spread)`.
    ///
    /// # Errors
    /// If a number is not finite, or the spread is negative.
    pub fn exponential(first_delay: f64, rms_spread: f64) -> Result<Self> {
        check::number("first_delay", first_delay)?;
        check::non_negative("rms_spread", rms_spread)?;
        Ok(Self::continuous(Band::Exponential {
            first: first_delay,
            spread: rms_spread,
        }))
    }

    fn continuous(band: Band) -> Self {
        Self {
            delays: Vec::new(),
            powers: Vec::new(),
            diffuse: Some((band, 1.0)),
        }
    }

    /// Paths with exactly these delays and mean powers (linear, not in dB), as in a simulation. An
    /// estimator that is given them rejects a path at any other delay as noise.
    ///
    /// # Errors
    /// If there are no paths, the lengths differ, a number is not finite, or a power is negative.
    pub fn new(delays: &[f64], powers: &[f64]) -> Result<Self> {
        check::at_least("delays", delays.len(), 1)?;
        Self::of_parts(delays, powers, None)
    }

    /// The band must be valid.
    pub(crate) fn of_parts(
        delays: &[f64],
        powers: &[f64],
        diffuse: Option<(Band, f64)>,
    ) -> Result<Self> {
        check::finite("delays", delays)?;
        check::vector("powers", powers, delays.len())?;
        let mut all = powers.iter().copied().chain(diffuse.map(|part| part.1));
        all.try_for_each(|power| check::non_negative("a power", power))?;
        Ok(Self {
            delays: delays.to_vec(),
            powers: powers.to_vec(),
            diffuse,
        })
    }

    /// The same shape with another total power, for a channel that is not normalised.
    ///
    /// # Errors
    /// If `power` is negative or not finite, or this profile has no power to scale.
    pub fn with_power(&self, power: f64) -> Result<Self> {
        check::non_negative("power", power)?;
        let total = self.power();
        check::positive("the power of the profile", total)?;
        let scaled = |part: f64| part / total * power;
        Ok(Self {
            delays: self.delays.clone(),
            powers: self.powers.iter().copied().map(scaled).collect(),
            diffuse: self.diffuse.map(|(band, part)| (band, scaled(part))),
        })
    }

    /// The total power, `E|H(f)|²`.
    pub fn power(&self) -> f64 {
        self.powers.iter().sum::<f64>() + self.diffuse.map_or(0.0, |part| part.1)
    }

    /// The delay and the power of each discrete path. The rest of the power is continuous.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = (f64, f64)> {
        self.delays.iter().copied().zip(self.powers.iter().copied())
    }

    /// `E[H(f + lag) H(f)*]`, or NaN if the lag times a delay is not finite.
    pub fn correlation(&self, lag: f64) -> C64 {
        let paths = self.paths().map(|(delay, power)| power * turn(lag * delay));
        let diffuse = self
            .diffuse
            .map(|(band, power)| power * band.correlation(lag));
        paths.chain(diffuse).sum()
    }

    /// The law of the channel at these frequencies, to draw channels from.
    ///
    /// # Errors
    /// If there are no frequencies or more than 16,384, or one is not finite.
    pub fn response(&self, frequencies: &[f64]) -> Result<Gaussian<C64>> {
        check::at_least("frequencies", frequencies.len(), 1)?;
        check::finite("frequencies", frequencies)?;
        check::fits("the covariance", frequencies.len(), frequencies.len())?;
        Covariance::from_factor(self.basis(frequencies)?.vectors).map(Gaussian::zero_mean)
    }

    /// A column for each path, and then the modes of the continuous part.
    pub(super) fn basis(&self, frequencies: &[f64]) -> Result<Basis> {
        let (len, paths) = (frequencies.len(), self.delays.len());
        let diffuse = self
            .diffuse
            .map(|(band, power)| Ok((band.basis(frequencies)?, power)));
        let diffuse = diffuse.transpose()?;
        let modes = diffuse.as_ref().map_or(0, |part| part.0.vectors.ncols());
        let mut vectors = check::zeros("the matrix of path phases", len, paths + modes)?;
        for (mut column, (delay, power)) in vectors.column_iter_mut().zip(self.paths()) {
            let entries = column.iter_mut().zip(frequencies);
            entries.for_each(|(entry, frequency)| *entry = power.sqrt() * turn(frequency * delay));
        }
        check::no_overflow("a frequency times a delay", vectors.as_slice())?;
        let mut left_out = 0.0;
        if let Some((basis, power)) = diffuse {
            let rest = vectors.as_mut_slice()[len * paths..].iter_mut();
            rest.zip(basis.vectors.as_slice())
                .for_each(|(entry, mode)| *entry = mode * power.sqrt());
            left_out = basis.left_out * power;
        }
        Ok(Basis { vectors, left_out })
    }
}

/// How fast a channel changes: how each path's power is spread over the Doppler shift `ν`, where it
/// turns as `exp(2πi ν t)`. Shifts and times are in any reciprocal units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DopplerSpectrum(
    /// Over `−ν`, so that it has the sign of a delay.
    pub(crate) Band,
);

impl DopplerSpectrum {
    /// Waves that arrive from all directions in a plane, with the correlation `J₀(2π max_shift Δt)`.
    /// The largest shift is the carrier frequency times the speed over that of light. With 0, the
    /// channel stands still.
    ///
    /// # Errors
    /// If `max_shift` is negative or not finite.
    pub fn jakes(max_shift: f64) -> Result<Self> {
        check::non_negative("max_shift", max_shift)?;
        Ok(Self(Band::Jakes { max_shift }))
    }

    /// Any shift between two bounds is as likely. It can also cover a carrier offset.
    ///
    /// # Errors
    /// If a bound is not finite, or they are out of order.
    pub fn uniform(least_shift: f64, greatest_shift: f64) -> Result<Self> {
        check::number("least_shift", least_shift)?;
        check::number("greatest_shift", greatest_shift)?;
        let ordered = greatest_shift >= least_shift;
        check::range(
            "greatest_shift",
            greatest_shift,
            ordered,
            "least_shift or more",
        )?;
        Ok(Self(Band::Uniform {
            first: -greatest_shift,
            last: -least_shift,
        }))
    }

    /// `E[H(t + lag) H(t)*]` for a channel of power 1, or NaN if the lag is not finite.
    pub fn correlation(&self, lag: f64) -> C64 {
        self.0.correlation(lag)
    }
}
