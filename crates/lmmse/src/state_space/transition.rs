//! Products with a transition matrix: small, large or sparse.

#![allow(
    clippy::needless_range_loop,
    reason = "plain loops unroll at fixed sizes"
)]

use super::element::Element;
use crate::Scalar;
use crate::linalg::simd::{add_scaled, vectorised};
use crate::linalg::{Target, Update, View, adjoint_entries, mirror_entries};

/// Up to this many states, each size of a real model gets its own unrolled code.
pub const UNROLLED: usize = 6;

/// Evaluates `$small` with `$size` as the constant `$N`, or `$large` if it has no such code.
macro_rules! by_size {
    ($T:ty, $size:expr, $N:ident => $small:expr, $large:expr) => {
        by_size!($T, $size, $N => $small, $large; 1 2 3 4 5 6)
    };
    ($T:ty, $size:expr, $N:ident => $small:expr, $large:expr; $($n:literal)+) => {
        match $size {
            $($n if const { <$T>::PARTS == 1 } => {
                const $N: usize = $n;
                $small
            })+
            _ => $large,
        }
    };
}
pub(super) use by_size;

/// A row, a column and the entry there.
pub type Entry<T> = (usize, usize, T);

/// A square matrix or its adjoint.
#[derive(Clone, Copy)]
pub struct Transition<'a, T> {
    pub column_major: &'a [T],
    /// Its entries that are not zero, if they are few.
    pub sparse: Option<&'a [Entry<T>]>,
    pub adjoint: bool,
}

/// The entries that are not zero, if products are faster from those.
pub fn sparse_entries<T: Scalar>(column_major: &[T], n: usize) -> Option<Vec<Entry<T>>> {
    /// A dense product does about this many multiply-adds in the time of a sparse one.
    const DENSE_SPEED: usize = 6;
    let entries = column_major
        .iter()
        .enumerate()
        .filter(|(_, entry)| !entry.is_zero());
    let sparse = n > UNROLLED && DENSE_SPEED * entries.clone().count() <= n * n;
    sparse.then(|| {
        entries
            .map(|(at, &entry)| (at % n, at / n, entry))
            .collect()
    })
}

impl<'a, T: Scalar> Transition<'a, T> {
    #[inline]
    pub fn dense(column_major: &'a [T]) -> Self {
        Self {
            column_major,
            sparse: None,
            adjoint: false,
        }
    }

    #[inline(always)]
    fn get(self, n: usize, i: usize, j: usize) -> T {
        if self.adjoint {
            self.column_major[i * n + j].conjugate()
        } else {
            self.column_major[j * n + i]
        }
    }

    #[inline(always)]
    fn oriented(self, (i, j, entry): Entry<T>) -> Entry<T> {
        if self.adjoint {
            (j, i, entry.conjugate())
        } else {
            (i, j, entry)
        }
    }

    /// `vector ← F · vector`, with `weight` applied to each entry of `F`.
    #[inline(always)]
    pub fn apply_mapped<E: Element<T>>(
        self,
        vector: &mut [E],
        spare: &mut [E],
        weight: impl Fn(T) -> T,
    ) {
        let n = vector.len();
        let from = &mut spare[..n];
        from.copy_from_slice(vector);
        vector.fill(from[0].constant(-0.0));
        if let Some(entries) = self.sparse.filter(|_| n > UNROLLED) {
            for &entry in entries {
                let (i, j, entry) = self.oriented(entry);
                vector[i] = vector[i].plus(from[j], weight(entry));
            }
            return;
        }
        for j in 0..n {
            let column = &self.column_major[j * n..][..n];
            for i in 0..n {
                vector[i] = vector[i].plus(
                    from[j],
                    weight(if self.adjoint {
                        self.get(n, i, j)
                    } else {
                        column[i]
                    }),
                );
            }
        }
    }

    /// `vector ← F · vector`.
    #[inline(always)]
    pub fn apply<E: Element<T>>(self, vector: &mut [E], spare: &mut [E]) {
        self.apply_mapped(
            vector,
            spare,
            #[inline(always)]
            |entry| entry,
        );
    }

    /// `matrix ← F · matrix · Fᴴ`, exactly Hermitian. `spare` has the same size.
    #[inline(always)]
    pub fn congruence<E: Element<T>>(self, n: usize, matrix: &mut [E], spare: &mut [E]) {
        if n > UNROLLED
            && let (Some(matrix), Some(spare)) = (E::as_scalars(matrix), E::as_scalars(spare))
        {
            return match self.sparse {
                Some(entries) => self.sparse_congruence(n, entries, matrix, spare),
                None => self.blocked_congruence(n, matrix, spare),
            };
        }
        let zero = matrix[0].constant(-0.0);
        for j in 0..n {
            let column = &mut spare[j * n..][..n];
            column.fill(zero);
            for k in 0..n {
                let (from, weight) = (&matrix[k * n..][..n], self.get(n, j, k).conjugate());
                for i in 0..n {
                    column[i] = column[i].plus(from[i], weight);
                }
            }
        }
        for j in 0..n {
            for i in j..n {
                let mut sum = zero;
                for k in 0..n {
                    sum = sum.plus(spare[j * n + k], self.get(n, i, k));
                }
                matrix[i * n + j] = sum.conj();
                matrix[j * n + i] = if i == j { sum.re() } else { sum };
            }
        }
    }

    fn blocked_congruence(self, n: usize, matrix: &mut [T], spare: &mut [T]) {
        let map = View::new(self.column_major, (n, n));
        let map = if self.adjoint { map.adjoint() } else { map };
        map.times_into(
            View::new(matrix, (n, n)),
            Target::from_column_major_slice_mut(spare, n, n),
            Update::Replace,
        );
        View::new(spare, (n, n)).lower_times_into(
            map.adjoint(),
            Target::from_column_major_slice_mut(matrix, n, n),
        );
        mirror_entries(matrix, n);
    }

    /// Multiplying on the right moves whole columns, so it is done twice with a transpose between.
    fn sparse_congruence(self, n: usize, entries: &[Entry<T>], matrix: &mut [T], spare: &mut [T]) {
        self.sparse_product(n, entries, matrix, spare);
        adjoint_entries(spare, n);
        self.sparse_product(n, entries, spare, matrix);
        mirror_entries(matrix, n);
    }

    /// `to ← from · Fᴴ`.
    fn sparse_product(self, n: usize, entries: &[Entry<T>], from: &[T], to: &mut [T]) {
        to.fill(T::zero());
        vectorised!(simd => for &entry in entries {
            let (i, j, entry) = self.oriented(entry);
            add_scaled(simd, &mut to[i * n..][..n], &from[j * n..], entry.conjugate());
        });
    }
}
