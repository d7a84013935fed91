//! The crate's error type and the argument checks that raise it.

/// Why a model could not be built or applied.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message spells out its fields")]
pub enum Error {
    /// A number is outside its domain.
    #[error("{argument} is {value:?}, expected {expected}")]
    OutOfRange {
        argument: &'static str,
        value: f64,
        expected: &'static str,
    },
    /// There are too few entries or rows.
    #[error("{argument} is {found}, expected at least {minimum}")]
    TooFew {
        argument: &'static str,
        found: usize,
        minimum: usize,
    },
    /// The job is beyond a stated size limit.
    #[error("{what} is {size}, expected at most {limit}")]
    TooLarge {
        what: &'static str,
        size: u128,
        limit: usize,
    },
    /// Data has the wrong length.
    #[error("{argument} has length {found}, expected {expected}")]
    Length {
        argument: &'static str,
        found: usize,
        expected: usize,
    },
    /// Data holds a NaN or an infinity. Rows and entries are counted from 0.
    #[error("entry {index} of {argument}{} is {value}, expected a finite number", in_row(*row))]
    NotFinite {
        argument: &'static str,
        row: Option<usize>,
        index: usize,
        value: f64,
    },
    /// A batch of norms holds a negative one.
    #[error("the norm in row {row} is {value:?}, expected a number ≥ 0")]
    NegativeNorm { row: usize, value: f64 },
    /// The data is finite but the result is not.
    #[error("{what}{} exceeds the range of f64; rescale the data", in_row(*row))]
    Overflow {
        what: &'static str,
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
    Unreachable { target: f64, limit: f64 },
    /// The result does not fit in memory.
    #[error("cannot allocate {what} of {entries} numbers")]
    OutOfMemory { what: &'static str, entries: usize },
    /// An iteration did not reach its tolerance.
    #[error("the search for {what} did not converge")]
    NoConvergence { what: &'static str },
    /// The linear model behind a [`CorrelatedModel`](crate::CorrelatedModel) is not valid.
    #[cfg(feature = "correlated")]
    #[error(transparent)]
    Lmmse(#[from] lmmse::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

fn in_row(row: Option<usize>) -> String {
    row.map_or_else(String::new, |row| format!(" in row {row}"))
}

#[inline]
pub(crate) fn require(
    holds: bool,
    argument: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<f64> {
    if holds {
        Ok(value)
    } else {
        Err(Error::OutOfRange {
            argument,
            value,
            expected,
        })
    }
}

#[inline]
pub(crate) fn non_negative(argument: &'static str, value: f64) -> Result<f64> {
    // `abs` turns -0 into 0, which matters to whatever divides by it.
    require(
        (0.0..f64::INFINITY).contains(&value),
        argument,
        value,
        "a finite number ≥ 0",
    )
    .map(f64::abs)
}

#[inline]
pub(crate) fn count(
    argument: &'static str,
    value: usize,
    least: usize,
    most: usize,
) -> Result<usize> {
    match value {
        _ if value < least => Err(Error::TooFew {
            argument,
            found: value,
            minimum: least,
        }),
        _ if value > most => Err(Error::TooLarge {
            what: argument,
            size: value as u128,
            limit: most,
        }),
        _ => Ok(value),
    }
}

#[inline]
pub(crate) fn length(argument: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::Length {
            argument,
            found,
            expected,
        })
    }
}

#[inline]
pub(crate) fn in_range(argument: &'static str, row: Option<usize>, value: f64) -> Result<f64> {
    if value.is_finite() {
        Ok(value)
    } else {
        Err(Error::Overflow {
            what: argument,
            row,
        })
    }
}

/// A buffer of zeros, or an error where `vec!` would abort.
pub(crate) fn zeros<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
        what: "a result",
        entries: len,
    })
}
