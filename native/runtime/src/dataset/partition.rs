//! Resident rows.

use std::sync::{Arc, OnceLock};

use firesteel_core::device::Platform;
use firesteel_core::rows::{Chunk, ChunkLayout, Kind, Numbers};
use firesteel_core::{Error, Result};
use firesteel_cpu::WorkerPool;
use firesteel_cuda::Cuda;
use parking_lot::Mutex;
use serde::Serialize;

use super::columns::DerivedColumns;
use super::moments::KeptMoments;
use super::renumbering::Numbering;
use super::trees::TreeColumns;
use crate::gpu::Region;
use crate::memory::MemoryOf;
use crate::pool::Reservation;
use crate::spill::{HostChunk, SpillArea};

/// Rows that stay resident until they are dropped.
pub struct Partition<P: Platform = Cuda> {
    /// The width that the user gave, which the rows of weight 0 always keep.
    pub(super) width: usize,
    pub(super) numbering: Mutex<Numbering>,
    /// The partition's number among those of its data set.
    pub(super) number: usize,
    /// The runs of the rows that have weight, in the order in which their sums are added.
    pub(super) runs: Vec<Run<MemoryOf<P>>>,
    /// The runs of the rows of weight 0, which only predictions read.
    pub(super) weightless: Vec<Run<MemoryOf<P>>>,
    /// For each kind, the order of its chunks, once rows are read back.
    pub(super) orders: [OnceLock<Vec<[usize; 2]>>; 2],
    pub(super) columns: DerivedColumns,
    pub(super) trees: Mutex<TreeColumns<MemoryOf<P>>>,
    /// Where the partition spills, if it is one of many.
    pub(super) area: Option<Arc<SpillArea>>,
    /// The features' moments, if the partition is one of many, and its summary came without them.
    pub(super) moments: Option<KeptMoments>,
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
    pub(super) place: Place<M>,
}

/// Where a chunk's bytes are.
pub(super) enum Place<M> {
    Device(Region<M>),
    Host(Arc<HostChunk>),
}

/// Where a partition is, and how large. Java's `Footprint` has the same fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Footprint {
    /// Whether a GPU works on the rows. The other bytes then cross to that GPU in every pass.
    pub is_on_gpu: bool,
    /// The bytes in device memory.
    pub device_bytes: usize,
    /// The bytes in host memory that a fit reads.
    pub host_bytes: usize,
    /// The spilled bytes that a fit reads.
    pub disk_bytes: usize,
}

impl<M> Run<M> {
    pub(crate) fn kind(&self) -> Kind {
        self.chunks[0].layout.kind
    }
}

impl<M> StoredChunk<M> {
    /// The chunk's device memory, or `None` if it is on the host: in memory there, or spilled.
    pub(crate) fn region(&self) -> Option<&Region<M>> {
        match &self.place {
            Place::Device(region) => Some(region),
            Place::Host(_) => None,
        }
    }

    fn on_host(&self) -> &HostChunk {
        match &self.place {
            Place::Device(_) => unreachable!("the chunk is on a device"),
            Place::Host(chunk) => chunk,
        }
    }

    /// Shows a chunk that is on the host to `look`, which must not visit another.
    pub(super) fn visit<R>(&self, look: impl FnOnce(Chunk<'_>) -> R) -> Result<R> {
        self.on_host().visit(|bytes| look(Chunk { layout: self.layout, bytes }))
    }

    /// Copies bytes out of a chunk that is on the host, from a position on.
    pub(crate) fn read(&self, workers: &WorkerPool, at: usize, to: &mut [u8]) -> Result<()> {
        self.on_host().read(workers, at, to)
    }

    /// Alters a chunk that is on the host. After a failure it is good only for dropping.
    pub(super) fn rewrite(&self, change: impl FnOnce(&mut [u8])) -> Result<()> {
        self.on_host().rewrite(change)
    }
}

impl<P: Platform> Partition<P> {
    /// Where the rows are.
    pub fn footprint(&self) -> Footprint {
        let all = self.all_runs().flat_map(|run| &run.chunks);
        let bytes_on_host = |is_spilled: bool| {
            let on_host = self.chunks().filter(|chunk| chunk.region().is_none());
            on_host.filter(|it| it.on_host().is_spilled() == is_spilled).map(|it| it.bytes).sum()
        };
        Footprint {
            is_on_gpu: self.runs.iter().any(|run| run.device.is_some()),
            device_bytes: all.filter(|it| it.region().is_some()).map(|chunk| chunk.bytes).sum(),
            host_bytes: bytes_on_host(false),
            disk_bytes: bytes_on_host(true),
        }
    }

    /// The width of the rows that have weight, as passes see them.
    pub(super) fn narrow_width(&self) -> Result<usize> {
        match &*self.numbering.lock() {
            Numbering::Declared => Ok(self.width),
            Numbering::Narrow(columns) => Ok(columns.narrow_width()),
            Numbering::Spoilt => Err(Error::Closed("TrainingSet")),
        }
    }

    /// The runs of all rows, whatever their weight.
    pub(super) fn all_runs(&self) -> impl Iterator<Item = &Run<MemoryOf<P>>> {
        self.runs.iter().chain(&self.weightless)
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
