use std::fmt;

use firesteel_core::device::{Device, Platform};

use crate::cpu::ReservedBlock;
use crate::gpu::Region;

pub(crate) type MemoryOf<P> = <<P as Platform>::Device as Device>::Memory;

/// Where data can be, and work can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// Native host memory, and the CPU.
    Host,
    /// An entry of the context's device list.
    Device(usize),
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => write!(formatter, "the host"),
            Self::Device(index) => write!(formatter, "device {index}"),
        }
    }
}

/// The memory that holds some resident data.
pub(crate) enum Allocation<M> {
    Host(ReservedBlock),
    Device(Region<M>),
}

impl<M> Allocation<M> {
    pub(super) fn region(&self) -> Option<&Region<M>> {
        match self {
            Self::Host(_) => None,
            Self::Device(region) => Some(region),
        }
    }
}
