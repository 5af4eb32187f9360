//! The innermost loop of a large product: one tile of C, kept in registers.
//!
//! faer's kernels pack their own operands, which on top of our copy out of the Java heap costs up
//! to a fifth of the speed. These read what [`pack`](crate::pack) copied, so each element moves once.

use firesteel_core::Precision;

/// Computes C = alpha A B, or adds that to C, for one `rows` x `cols` tile.
#[derive(Clone, Copy)]
pub(crate) struct Microkernel {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    /// Unsafe: the pointers must cover the elements that [`Operands`] describes, in this kernel's
    /// precision, and that tile of C must be the calling thread's alone.
    pub(crate) run: unsafe fn(&Operands),
}

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct Operands {
    pub(crate) depth: usize,
    /// `depth` groups of `rows` elements.
    pub(crate) a: *const u8,
    /// `depth` groups of `cols` elements.
    pub(crate) b: *const u8,
    /// `rows` lines of `cols` elements, `pitch` elements apart.
    pub(crate) c: *mut u8,
    pub(crate) pitch: usize,
    /// Any address. From here on, a cache line is prefetched for every four terms.
    pub(crate) soon: *const u8,
    pub(crate) alpha: f64,
    pub(crate) accumulate: bool,
}

impl Microkernel {
    /// The kernels that this processor can run, fastest first.
    pub(crate) fn available(precision: Precision) -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        return x86::available(precision);
        #[cfg(not(target_arch = "x86_64"))]
        {
            let _ = precision;
            std::iter::empty()
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::array::from_fn;

    use super::{Microkernel, Operands, Precision};

    const LINE: usize = 64;
    /// How many terms ahead to prefetch. Both factors come from beyond the first-level cache.
    const AHEAD: usize = 16;

    /// A kernel of `$rows` x `$vectors` registers, which leaves enough for the factors.
    macro_rules! kernel {
        ($features:literal, $element:ty, $lanes:literal, $rows:literal x $vectors:literal,
         $splat:ident, $load:ident, $store:ident, $fma:ident) => {{
            const COLS: usize = $vectors * $lanes;
            const PER_LINE: usize = LINE / size_of::<$element>();

            /// # Safety
            /// See [`Microkernel::run`]. The processor has these features.
            #[target_feature(enable = $features)]
            unsafe fn run(operands: &Operands) {
                let (mut a, mut b) = (operands.a.cast::<$element>(), operands.b.cast::<$element>());
                let c = |row: usize, col: usize| {
                    operands
                        .c
                        .cast::<$element>()
                        .wrapping_add(row.wrapping_mul(operands.pitch).wrapping_add(col))
                };
                let prefetch = |address: *const $element| _mm_prefetch(address.cast(), _MM_HINT_T0);
                let mut sums = [[$splat(0.0); $vectors]; $rows];
                // SAFETY: the caller's promise. A prefetch never faults.
                unsafe {
                    let mut add_term = || {
                        prefetch(a.wrapping_add(AHEAD * $rows));
                        for line in 0..COLS.div_ceil(PER_LINE) {
                            prefetch(b.wrapping_add(AHEAD * COLS + line * PER_LINE));
                        }
                        let right: [_; $vectors] = from_fn(|v| $load(b.add(v * $lanes)));
                        for row in 0..$rows {
                            let left = $splat(*a.add(row));
                            for v in 0..$vectors {
                                sums[row][v] = $fma(left, right[v], sums[row][v]);
                            }
                        }
                        (a, b) = (a.add($rows), b.add(COLS));
                    };
                    for row in 0..$rows {
                        for line in 0..COLS.div_ceil(PER_LINE) {
                            _mm_prefetch(c(row, line * PER_LINE).cast(), _MM_HINT_T1);
                        }
                    }
                    for line in 0..operands.depth / 4 {
                        _mm_prefetch(
                            operands.soon.wrapping_add(line.wrapping_mul(LINE)).cast(),
                            _MM_HINT_T1,
                        );
                        (0..4).for_each(|_| add_term());
                    }
                    (0..operands.depth % 4).for_each(|_| add_term());

                    let alpha = $splat(operands.alpha as $element);
                    for row in 0..$rows {
                        for v in 0..$vectors {
                            let c = c(row, v * $lanes);
                            let old = if operands.accumulate { $load(c) } else { $splat(0.0) };
                            $store(c, $fma(alpha, sums[row][v], old));
                        }
                    }
                }
            }
            Microkernel { rows: $rows, cols: COLS, run }
        }};
    }

    pub(super) fn available(precision: Precision) -> impl Iterator<Item = Microkernel> {
        let (wide, narrow) = match precision {
            Precision::Double => (
                kernel!("avx512f", f64, 8, 8 x 3, _mm512_set1_pd, _mm512_loadu_pd, _mm512_storeu_pd, _mm512_fmadd_pd),
                kernel!("avx2,fma", f64, 4, 6 x 2, _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_fmadd_pd),
            ),
            Precision::Single => (
                kernel!("avx512f", f32, 16, 8 x 3, _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_fmadd_ps),
                kernel!("avx2,fma", f32, 8, 6 x 2, _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_fmadd_ps),
            ),
        };
        let has_narrow = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        is_x86_feature_detected!("avx512f")
            .then_some(wide)
            .into_iter()
            .chain(has_narrow.then_some(narrow))
    }
}
