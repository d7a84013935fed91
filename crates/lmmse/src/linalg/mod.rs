//! Dense linear algebra on nalgebra's storage.

pub(crate) mod backend;
pub(crate) mod check;
mod columns;
mod dense;
mod gram;
mod householder;
pub(crate) mod input;
pub(crate) mod panels;
mod rows;
pub(crate) mod scalar;
pub(crate) mod semidefinite;
pub(crate) mod simd;
mod small_product;
mod strip;
mod substitution;
#[cfg(test)]
mod tests;
mod tile;
pub(crate) mod wide;

pub(crate) use backend::{Target, Update, View, cholesky_entries, target};
pub(crate) use columns::Affine;
pub use columns::product;
pub(crate) use dense::{
    adjoint_entries, descending, gram, mirror, mirror_entries, place_columns, row_norms,
    scale_columns, scale_rows,
};
pub(crate) use gram::add_gram;
pub(crate) use householder::{Householder, RowQr};
pub(crate) use input::Packed;
pub use input::{AsMatrix, AsVector};
pub(crate) use panels::Panels;
pub(crate) use rows::Rows;
pub use semidefinite::hermitian_eigen;
pub(crate) use small_product::Shifts;
pub(crate) use substitution::Triangle;
