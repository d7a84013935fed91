//! The LMMSE equaliser for a batch of small channels.

#![allow(
    clippy::needless_range_loop,
    reason = "zipped iterators are not inlined into vector code"
)]

mod api;
mod batch;
mod job;
mod lanes;
mod solve;
mod whiten;

pub use api::{Equalised, Equaliser, Impairments};
