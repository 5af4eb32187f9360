//! Streams, memory and kernels that a program drives itself.
//!
//! Whatever queued work uses stays alive until that work has run, and no copy leaves its range.
//! What a program's own kernel does with its pointers is beyond any check.

mod compile;
mod event;
mod in_flight;
mod kernel;
mod memory;
mod signature;
mod stream;
mod streams;

pub use event::UserEvent;
pub use kernel::{Argument, Grid, UserKernel};
pub use memory::{Backing, ForeignMemory, HostMemory, Memory, Part};
pub use signature::Number;
pub use stream::UserStream;
pub use streams::{PendingDownload, UserStreams, poll_until};
