//! Loops over labelled rows.
//!
//! None of them fuses a multiplication with an addition, so the vector width changes no bit. The
//! matrix products behind a dense scatter and dense distances are faer's, which does.

mod centring;
mod check;
mod clusters;
mod encode;
mod gradient;
mod moments;
mod scatter;
mod sums;
mod thin;

pub use check::{all_within, first_beyond};
pub use encode::encode;
pub use moments::{SparseMoments, dense_moments, label_moments};
pub use sums::Tables;

/// Runs a loop that is compiled for each instruction set, with the best that the processor has.
macro_rules! vectorized {
    ($body:expr) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
use vectorized;

/// Asks for any address to be brought into the cache.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch(address.cast(), _MM_HINT_T1);
    }
    let _ = address;
}
