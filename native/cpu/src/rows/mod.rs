//! Loops over labelled rows.
//!
//! None of them fuses a multiplication with an addition, so the vector width changes no bit.

mod check;
mod encode;
mod logistic;
mod moments;
mod thin;

pub use check::{all_within, first_beyond};
pub use encode::{encode, typical_row};
pub use logistic::add_logistic;
pub use moments::{SparseMoments, dense_moments};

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
