//! The CPU back end, and the threaded copies between host arrays and staging buffers.

mod blocked;
mod crew;
mod dot;
mod in_place;
mod microkernel;
mod pack;
mod raw;
mod scratch;
mod stream;
mod transfer;

pub use blocked::Blocking;
pub use crew::Crew;
pub use dot::dot;
pub use in_place::multiply_in_place;
pub use raw::single_thread_nanos;
pub use scratch::Scratch;
pub use transfer::{Packing, finish_zero_sums, gather, scatter};
