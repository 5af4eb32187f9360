//! Checks a caller's rows, summarises them, and stores them as chunks.

mod batch;
mod buffers;
mod chunker;
mod digest;
mod load;
mod source;
mod store;
mod wave;
mod window;
mod writer;

pub use batch::{Batch, SparseIndex};
pub(super) use chunker::chunk_bytes;
pub use writer::{DeviceChoice, Labels, RowOptions, RowWriter};
