//! Copies resident rows out again, as they were given.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_core::device::Platform;
use firesteel_core::rows::Kind;
use firesteel_core::{
    Error, HostArray, Operand, Output, Precision, Result, Strided, require, zeroed,
};
use firesteel_cpu::matrix::copy_out;

use super::renumbering::Numbering;
use super::{Partition, Run, StoredChunk};
use crate::Context;
use crate::gpu::Stored;
use crate::memory::MemoryOf;

/// The rows of one chunk, but for their values. Dense ones have no pointers and no columns.
pub struct ChunkRows {
    /// Where each row starts, and where the last ends.
    pub pointers: Vec<u32>,
    /// The user's column for each value.
    pub columns: Vec<u32>,
    /// Each row's position in its partition.
    pub positions: Vec<u32>,
}

impl<P: Platform> Partition<P> {
    /// The rows and the values in each chunk of one kind, in the order of their rows.
    pub fn chunk_sizes(&self, kind: Kind) -> Vec<[usize; 2]> {
        let layout = |&[run, chunk]: &[usize; 2]| self.runs[run].chunks[chunk].layout;
        self.in_order(kind).iter().map(layout).map(|it| [it.rows, it.values]).collect()
    }

    /// Each chunk's run, and its index there. Chunks are dealt round several GPUs, so a run alone
    /// need not have them in order.
    fn in_order(&self, kind: Kind) -> &[[usize; 2]] {
        self.orders[kind as usize].get_or_init(|| {
            let runs = self.runs.iter().enumerate().filter(|(_, run)| run.kind() == kind);
            let mut all: Vec<_> = runs
                .flat_map(|(at, run)| (0..run.chunks.len()).map(move |chunk| [at, chunk]))
                .collect();
            all.sort_by_key(|&[run, chunk]| self.runs[run].chunks[chunk].numbers.get(0));
            all
        })
    }
}

impl<P: Platform> Context<P> {
    /// Reads one of [those chunks](Partition::chunk_sizes), whose values go straight to the start
    /// of an array. The partition must store doubles, and have no row of weight 0.
    pub fn read_rows(
        &self,
        partition: &Partition<P>,
        kind: Kind,
        index: usize,
        values: &dyn HostArray<f64>,
    ) -> Result<ChunkRows> {
        let chunks = partition.in_order(kind);
        require!(index < chunks.len(), "there is no chunk {index}");
        let run = &partition.runs[chunks[index][0]];
        let stored = &run.chunks[chunks[index][1]];
        let (layout, parts) = (stored.layout, stored.layout.parts());
        require!(
            layout.precision == Precision::Double && partition.weightless.is_empty(),
            "the rows cannot be read as they were given"
        );
        if layout.values > 0 {
            self.read_values(run, stored, values)?;
        }
        let read = |bytes: Range<usize>| -> Result<Vec<u32>> {
            let mut numbers = zeroed(bytes.len() / size_of::<u32>())?;
            if !numbers.is_empty() {
                self.read_chunk(run, stored, bytes.start, cast_slice_mut(&mut numbers))?;
            }
            Ok(numbers)
        };
        // Another fit must not renumber the chunk meanwhile.
        let numbering = partition.numbering.lock();
        let mut columns = read(parts.columns)?;
        match &*numbering {
            Numbering::Declared => {}
            Numbering::Narrow(all) => columns.iter_mut().for_each(|it| *it = all.0[*it as usize]),
            Numbering::Spoilt => return Err(Error::Closed("TrainingSet")),
        }
        let positions = (0..layout.rows).map(|row| stored.numbers.get(row) as u32).collect();
        Ok(ChunkRows { pointers: read(parts.pointers)?, columns, positions })
    }

    fn read_values(
        &self,
        run: &Run<MemoryOf<P>>,
        chunk: &StoredChunk<MemoryOf<P>>,
        array: &dyn HostArray<f64>,
    ) -> Result<()> {
        let (count, precision) = (chunk.layout.values, Precision::Double);
        let line = |offset| Strided::row_major(offset, 1, count, count);
        let at = line(chunk.layout.parts().values.start / precision.bytes());
        let (to, workers) =
            (Output::new(Operand::new("values", array, line(0))?)?, &self.cpu.workers);
        match chunk.region() {
            None => chunk.visit(|it| copy_out(workers, it.bytes, at, precision, to))?,
            Some(region) => {
                let device = self.gpus.started(run.device.expect("the run has a device"))?;
                device.read(workers, &Stored { region, at, precision }, to)
            }
        }
    }

    /// Copies bytes out of a chunk, wherever it is.
    pub(super) fn read_chunk(
        &self,
        run: &Run<MemoryOf<P>>,
        chunk: &StoredChunk<MemoryOf<P>>,
        at: usize,
        to: &mut [u8],
    ) -> Result<()> {
        match chunk.region() {
            None => chunk.read(&self.cpu.workers, at, to),
            Some(region) => {
                let device = self.gpus.started(run.device.expect("the run has a device"))?;
                device.read_bytes(&self.cpu.workers, region, at, to)
            }
        }
    }
}
