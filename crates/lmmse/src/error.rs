//! The crate's error type.

/// Why a model or a piece of data was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message spells out its fields")]
pub enum Error {
    /// A matrix holds a NaN or an infinity.
    #[error("{argument} holds {value} at row {row}, column {column}; expected finite entries")]
    NotFinite {
        argument: &'static str,
        row: usize,
        column: usize,
        value: f64,
    },
    /// A vector or a series holds a NaN or an infinity.
    #[error("{argument} holds {value} at index {index}; expected finite entries")]
    NotFiniteAt {
        argument: &'static str,
        index: usize,
        value: f64,
    },
    /// A matrix has the wrong number of rows or columns.
    #[error("{argument} is {} x {}; expected {} x {}", found.0, found.1, expected.0, expected.1)]
    Shape {
        argument: &'static str,
        found: (usize, usize),
        expected: (usize, usize),
    },
    /// A vector or a series has the wrong length.
    #[error("{argument} has length {found}; expected {expected}")]
    Length {
        argument: &'static str,
        found: usize,
        expected: usize,
    },
    /// There are too few entries or samples.
    #[error("{argument} has size {found}; expected at least {minimum}")]
    TooFew {
        argument: &'static str,
        found: usize,
        minimum: usize,
    },
    /// A number lies outside its domain.
    #[error("{argument} is {value:?}; expected {expected}")]
    OutOfRange {
        argument: &'static str,
        value: f64,
        expected: &'static str,
    },
    /// A matrix differs from its conjugate transpose by more than rounding.
    #[error(
        "{argument} is not Hermitian (symmetric): entry ({row}, {column}) is not the conjugate of \
         entry ({column}, {row})"
    )]
    NotHermitian {
        argument: &'static str,
        row: usize,
        column: usize,
    },
    /// Second moments give some direction a negative variance, beyond rounding.
    #[error("{argument} is not positive semidefinite: it implies the variance {variance:e}")]
    NotPositiveSemidefinite {
        argument: &'static str,
        variance: f64,
    },
    /// The operation needs a covariance of full rank.
    #[error("{argument} is singular; expected a covariance of full rank")]
    Singular { argument: &'static str },
    /// The job is beyond a stated size limit.
    #[error("{what} is too large: it has size {size}, and the limit is {limit}")]
    TooLarge {
        what: &'static str,
        size: u128,
        limit: usize,
    },
    /// The job is within the limits, but the allocator refused it.
    #[error("{what} is too large for the memory available: it has {entries} entries")]
    OutOfMemory { what: &'static str, entries: usize },
    /// The input is finite, but the result is not representable.
    #[error("{what} leaves the floating-point range; rescale the input")]
    Overflow { what: &'static str },
    /// An iteration or a quadrature did not reach its tolerance.
    #[error("{what} did not converge")]
    NoConvergence { what: &'static str },
    /// One step of a series, or one of many tracks, was refused. They are counted from 0.
    #[error("at {place} {index}: {cause}")]
    At {
        place: &'static str,
        index: usize,
        cause: Box<Error>,
    },
}

/// The result of any fallible operation in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;
