//! Laws of a norm, whichever model they come from.

pub(crate) mod chi;
pub(crate) mod deficit_curve;
pub(crate) mod fitted;
pub(crate) mod isotropic;
pub(crate) mod posterior;
pub(crate) mod prior_free;
pub(crate) mod privacy;
