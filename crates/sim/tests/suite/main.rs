//! Tests of the public interface.

mod runner;
mod scenarios;
