//! Resident rows.

use firesteel_core::device::Platform;
use firesteel_core::rows::{Chunk, ChunkLayout, Kind, Numbers};
use firesteel_cuda::Cuda;
use serde::Serialize;

use super::columns::DerivedColumns;
use crate::memory::{Allocation, MemoryOf};
use crate::pool::Reservation;

/// Rows that stay resident until they are dropped.
pub struct Partition<P: Platform = Cuda> {
    pub(super) width: usize,
    /// The partition's number among those of its data set.
    pub(super) number: usize,
    /// The runs of the rows that have weight, in the order in which their sums are added.
    pub(super) runs: Vec<Run<MemoryOf<P>>>,
    /// The runs of the rows of weight 0, which only predictions read. They are `None` if the rows
    /// can be supplied again and memory was short.
    pub(super) weightless: Option<Vec<Run<MemoryOf<P>>>>,
    pub(super) columns: DerivedColumns,
}

/// Chunks of one kind and precision that the CPU or one device works on. There is at least one.
pub(crate) struct Run<M> {
    /// An entry of the context's device list, or `None` for the CPU.
    pub(super) device: Option<usize>,
    /// The chunks, in the order of their rows.
    pub(crate) chunks: Vec<StoredChunk<M>>,
}

pub(crate) struct StoredChunk<M> {
    pub(crate) layout: ChunkLayout,
    pub(crate) bytes: usize,
    pub(super) numbers: Numbers,
    /// The memory of numbers that are listed.
    pub(super) _reservation: Option<Reservation>,
    pub(crate) allocation: Allocation<M>,
}

/// Where a partition is, and how large. Java's `Footprint` has the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Footprint {
    /// Whether a GPU works on the rows. The host's bytes then cross to that GPU in every pass.
    pub is_on_gpu: bool,
    /// The bytes in device memory.
    pub device_bytes: usize,
    /// The bytes in host memory that a fit reads.
    pub host_bytes: usize,
}

impl<M> Run<M> {
    pub(crate) fn kind(&self) -> Kind {
        self.chunks[0].layout.kind
    }
}

impl<M> StoredChunk<M> {
    pub(super) fn on_host(&self) -> Option<Chunk<'_>> {
        let Allocation::Host(bytes) = &self.allocation else { return None };
        Some(Chunk { layout: self.layout, bytes })
    }
}

impl<P: Platform> Partition<P> {
    /// Where the rows are.
    pub fn footprint(&self) -> Footprint {
        let all = self.all_runs().flat_map(|run| &run.chunks);
        let on_host = self.chunks().filter(|chunk| chunk.on_host().is_some());
        Footprint {
            is_on_gpu: self.runs.iter().any(|run| run.device.is_some()),
            device_bytes: all.filter(|it| it.on_host().is_none()).map(|chunk| chunk.bytes).sum(),
            host_bytes: on_host.map(|chunk| chunk.bytes).sum(),
        }
    }

    /// The runs of all rows, whatever their weight.
    pub(super) fn all_runs(&self) -> impl Iterator<Item = &Run<MemoryOf<P>>> {
        self.runs.iter().chain(self.weightless.iter().flatten())
    }

    /// Counts all rows, whatever their weight.
    pub fn all_rows(&self) -> usize {
        self.all_runs().flat_map(|run| &run.chunks).map(|chunk| chunk.layout.rows).sum()
    }

    /// The chunks of the rows that have weight.
    pub(super) fn chunks(&self) -> impl Iterator<Item = &StoredChunk<MemoryOf<P>>> {
        self.runs.iter().flat_map(|run| &run.chunks)
    }

    /// Counts the rows that have weight.
    pub(super) fn rows(&self) -> usize {
        self.chunks().map(|chunk| chunk.layout.rows).sum()
    }
}
