//! Special functions of real arguments.
