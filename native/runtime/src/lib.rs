//! Contexts: their settings, their devices and memory, and the choice between CPU and GPU.
#![forbid(unsafe_code)]

mod chooser;
mod context;
mod cpu;
mod gpu;
mod handles;
mod host_memory;
mod pool;
mod rows;
mod settings;
#[cfg(test)]
mod tests;

pub use context::{Context, Log, Severity, Stats};
pub use cpu::score_point;
pub use handles::HandleTable;
pub use rows::{
    Batch, DeviceChoice, Grouping, Partition, Residence, RowOptions, RowWriter, SparseIndex,
};
pub use settings::{Backend, Host, Settings};
