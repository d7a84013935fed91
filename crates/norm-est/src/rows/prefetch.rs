//! Requests for memory ahead of its use. The processor's own do not run far enough ahead to
//! overlap with arithmetic, and stop at every page.

use fearless_simd::Simd;
use ndarray::{ArrayView2, Axis};

/// Distant parts of an array that are read in turn. One sequential read cannot keep enough requests
/// in flight to fill the memory bus.
pub(super) const STREAMS: usize = 4;
const LINE_BYTES: usize = 64;

/// Asks for the line `bytes` past `address`, which need not be valid memory.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<T>(simd: impl Simd, address: *const T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn hint(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address)
            }
        );
        hint(sse2, address.cast::<i8>().wrapping_add(bytes));
    }
}

/// Where the sums of squares of a block will start to read and to write, so that the arithmetic on
/// the block before it can keep the memory busy.
#[derive(Clone, Copy)]
pub(crate) struct Ahead([*const u8; STREAMS + 1]);

impl Ahead {
    /// For the block that follows `ys` and `out`, and is as large.
    pub(crate) fn after<T>(ys: ArrayView2<T>, out: &[f64]) -> Self {
        let (down, across) = (ys.stride_of(Axis(0)), ys.stride_of(Axis(1)));
        let block = down.wrapping_mul(ys.nrows() as isize);
        let gap = match across.abs() > down.abs() {
            true => across,
            false => block / STREAMS as isize,
        };
        let mut starts = [out.as_ptr_range().end.cast(); STREAMS + 1];
        for (stream, start) in (0..).zip(&mut starts[1..]) {
            *start = ys
                .as_ptr()
                .wrapping_offset(block)
                .wrapping_offset(gap.wrapping_mul(stream))
                .cast();
        }
        Self(starts)
    }

    /// Asks for one line of each stream.
    #[inline(always)]
    pub(crate) fn fetch(self, simd: impl Simd, line: usize) {
        for start in self.0 {
            prefetch(simd, start, line * LINE_BYTES);
        }
    }
}
