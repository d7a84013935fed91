//! The stored forms of models and summaries. Loading goes through the same checks as building.

mod adaptive;
mod format;
mod gaussian;
