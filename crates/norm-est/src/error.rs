//! The crate's error type and the argument checks that raise it.

/// Why a model could not be built or applied.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number is outside its domain.
    #[error("{name} is {value:?}, expected {expected}")]
    Domain {
        /// The argument.
        name: &'static str,
        /// What it was.
        value: f64,
        /// Its domain.
        expected: &'static str,
    },
    /// A count is too small or too large.
    #[error("{name} is {value}, expected {}", describe_range(*least, *most))]
    Count {
        /// The argument.
        name: &'static str,
        /// What it was.
        value: usize,
        /// The smallest count allowed.
        least: usize,
        /// The largest count allowed.
        most: usize,
    },
    /// Data has the wrong length.
    #[error("{name} has length {found}, expected {expected}")]
    Length {
        /// The argument.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The length that the model needs.
        expected: usize,
    },
    /// Data holds a NaN or an infinity.
    #[error("entry {index} of {name}{} is {value}, expected a finite number", in_row(*row))]
    NotFinite {
        /// The argument.
        name: &'static str,
        /// The row, in a batch, counted from 0.
        row: Option<usize>,
        /// The entry within the vector, counted from 0.
        index: usize,
        /// What it was.
        value: f64,
    },
    /// A batch of norms holds a negative one.
    #[error("the norm in row {row} is {value:?}, expected a number ≥ 0")]
    NegativeNorm {
        /// The row, counted from 0.
        row: usize,
        /// What it was.
        value: f64,
    },
    /// The data is finite but the result is not.
    #[error("{name}{} exceeds the range of f64; rescale the data", in_row(*row))]
    Overflow {
        /// The quantity.
        name: &'static str,
        /// The row, in a batch, counted from 0.
        row: Option<usize>,
    },
    /// Only ‖y‖ was given, which does not determine the estimate under a nonzero prior mean.
    #[error("the prior mean is not zero, so the estimate needs the vector and not only its norm")]
    NeedsVector,
    /// A model with a prior mean met a summary that it did not make.
    #[error("with a prior mean, every shard must be summarised by the same model's `summarize`")]
    OtherModel,
    /// No noise level gives this MMSE.
    #[error("target_mmse is {target:?}, but only values in [0, {limit:?}) are reachable")]
    Unreachable {
        /// The MMSE asked for.
        target: f64,
        /// The MMSE under infinite noise: the prior variance of the norm.
        limit: f64,
    },
    /// The result does not fit in memory.
    #[error("cannot allocate a result of {len} numbers")]
    TooLarge {
        /// How many numbers it would hold.
        len: usize,
    },
    /// The linear model behind a [`CorrelatedModel`](crate::CorrelatedModel) is not valid.
    #[cfg(feature = "correlated")]
    #[error(transparent)]
    Linear(#[from] lmmse::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

fn in_row(row: Option<usize>) -> String {
    row.map_or_else(String::new, |row| format!(" in row {row}"))
}

fn describe_range(least: usize, most: usize) -> String {
    match most {
        usize::MAX => format!("at least {least}"),
        _ => format!("{least} to {most}"),
    }
}

#[inline]
pub(crate) fn require(
    holds: bool,
    name: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<f64> {
    if holds {
        Ok(value)
    } else {
        Err(Error::Domain {
            name,
            value,
            expected,
        })
    }
}

#[inline]
pub(crate) fn non_negative(name: &'static str, value: f64) -> Result<f64> {
    // `abs` turns -0 into 0, which matters to whatever divides by it.
    require(
        (0.0..f64::INFINITY).contains(&value),
        name,
        value,
        "a finite number ≥ 0",
    )
    .map(f64::abs)
}

#[inline]
pub(crate) fn count(name: &'static str, value: usize, least: usize, most: usize) -> Result<usize> {
    if (least..=most).contains(&value) {
        Ok(value)
    } else {
        Err(Error::Count {
            name,
            value,
            least,
            most,
        })
    }
}

#[inline]
pub(crate) fn length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Length {
            name,
            found,
            expected,
        })
    }
}

#[inline]
pub(crate) fn in_range(name: &'static str, row: Option<usize>, value: f64) -> Result<f64> {
    if value.is_finite() {
        Ok(value)
    } else {
        Err(Error::Overflow { name, row })
    }
}

/// A buffer of zeros, or an error where `vec!` would abort.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::TooLarge { len })
}
