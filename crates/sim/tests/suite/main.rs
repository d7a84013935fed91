//! Tests of the public interface.

mod merging;
mod rare_events;
mod runner;
mod scenarios;
