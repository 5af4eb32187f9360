//! Checks, summarises and encodes labelled rows as they arrive.

mod check;
mod encode;
mod moments;

pub use check::{all_within, first_beyond};
pub use encode::encode;
pub use moments::{SparseMoments, dense_moments, label_moments};
