//! Labelled rows that are read once and stay resident, and passes over them.

mod batch;
mod cpu_pass;
mod digest;
mod distances;
mod footprint;
mod listing;
mod partition;
mod pass;
mod passing;
mod store;
mod writer;

pub use batch::{Batch, SparseIndex};
pub(crate) use partition::StoredChunk;
pub use partition::{Partition, Residence};
pub use pass::Grouping;
pub(crate) use pass::{Run, TakeNearest};
pub use writer::{DeviceChoice, Labels, RowOptions, RowWriter};
