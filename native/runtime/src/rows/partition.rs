//! Resident rows.

use firesteel_core::device::Platform;
use firesteel_core::rows::{Chunk, ChunkLayout, Numbers};
use firesteel_cuda::Cuda;

use super::distances::KeptDistances;
use crate::memory::{Allocation, MemoryOf};
use crate::pool::Reservation;

/// Rows that stay resident until dropped, and are summed by the CPU or by one device.
pub struct Partition<P: Platform = Cuda> {
    pub(super) width: usize,
    /// Among those of a data set.
    pub(super) number: usize,
    /// An entry of the context's device list, or `None` for the CPU.
    pub(super) device: Option<usize>,
    /// Those of each [`Kind`](firesteel_core::rows::Kind).
    pub(super) chunks: [Vec<StoredChunk<MemoryOf<P>>>; 2],
    pub(super) distances: KeptDistances,
}

/// Where a partition is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residence {
    /// Whether a GPU sums it. Its host bytes then cross to that GPU in every pass.
    pub is_on_gpu: bool,
    /// Those in device memory.
    pub device_bytes: usize,
    /// Those in host memory.
    pub host_bytes: usize,
}

pub(crate) struct StoredChunk<M> {
    pub(crate) layout: ChunkLayout,
    pub(crate) bytes: usize,
    pub(super) numbers: Numbers,
    /// For numbers that are listed.
    pub(super) _reservation: Option<Reservation>,
    pub(crate) place: Allocation<M>,
}

impl<M> StoredChunk<M> {
    pub(super) fn on_host(&self) -> Option<Chunk<'_>> {
        let Allocation::Host(bytes) = &self.place else { return None };
        Some(Chunk { layout: self.layout, bytes })
    }
}

impl<P: Platform> Partition<P> {
    /// Where the rows are.
    pub fn residence(&self) -> Residence {
        let bytes = |is_on_host: bool| {
            let chunks = self.chunks.iter().flatten();
            let there = chunks.filter(|chunk| chunk.on_host().is_some() == is_on_host);
            there.map(|chunk| chunk.bytes).sum()
        };
        let is_on_gpu = self.device.is_some();
        Residence { is_on_gpu, device_bytes: bytes(false), host_bytes: bytes(true) }
    }
}
