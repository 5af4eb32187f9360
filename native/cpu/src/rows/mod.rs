//! Checks, summarises and encodes labelled rows as they arrive.

mod check;
mod encode;
mod moments;
mod pinned;
mod sparse_moments;

pub use check::{first_beyond, first_outside};
pub use encode::encode;
pub use moments::{dense_moments, label_moments};
pub use pinned::{PinnedRows, RowArrays, share_pinned};
pub use sparse_moments::{ShardedEntries, SparseMoments};
