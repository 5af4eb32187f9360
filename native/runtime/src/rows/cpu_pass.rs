//! Sums rows on the CPU.
//!
//! A strand of chunks is summed from zero by one thread, and the strands are added in order. So
//! the bits depend neither on the threads nor on whether the rows were kept.

use firesteel_core::logistic_pass::{Point, Shape, add};
use firesteel_core::rows::{Chunk, ChunkLayout, Kind, Rows};
use firesteel_core::{Result, require};
use firesteel_cpu::Crew;
use firesteel_cpu::rows::{add_logistic, encode};

use super::Run;
use super::pass::shift_of;

/// The strands' sums that are held at once, unless the threads need more.
const WAVE_BYTES: usize = 16 << 20;

/// Enough chunks that adding up a strand's sums costs little beside making them.
fn strand_length(shape: Shape, chunk_bytes: usize) -> usize {
    (16 * 8 * shape.sums()).div_ceil(chunk_bytes)
}

/// The sums of each run, one after another.
pub(super) fn sum_logistic<M: Send + Sync>(
    crew: &Crew,
    threads: usize,
    chunk_bytes: usize,
    point: &Point<'_>,
    runs: &[&Run<'_, M>],
) -> Vec<f64> {
    let (count, length) = (point.shape.sums(), strand_length(point.shape, chunk_bytes));
    let strands_of = |index: usize| runs[index].chunks.chunks(length).map(move |all| (index, all));
    let strands: Vec<_> = (0..runs.len()).flat_map(strands_of).collect();
    let mut totals = vec![0.0; runs.len() * count];
    for wave in strands.chunks((WAVE_BYTES / (8 * count)).max(threads)) {
        let sums = crew.map(threads, wave.len(), |index| {
            let ((run, chunks), mut sums) = (wave[index], vec![0.0; count]);
            for chunk in chunks {
                let chunk = chunk.on_host().expect("the CPU's chunks are on the host");
                add_logistic(chunk, point, &runs[run].intercepts, &mut sums);
            }
            sums
        });
        for ((run, _), sums) in wave.iter().zip(sums) {
            add(&sums, &mut totals[run * count..][..count]);
        }
    }
    totals
}

/// The sums of chunks that pass by once.
pub(super) struct Tally {
    point: Vec<f64>,
    strand_length: usize,
    /// One for each kind, once it has had a chunk.
    kinds: [Option<Strands>; 2],
    encoded: Vec<u64>,
}

struct Strands {
    intercepts: Vec<f64>,
    chunks: usize,
    current: Vec<f64>,
    total: Vec<f64>,
}

impl Strands {
    fn end_strand(&mut self) {
        add(&self.current, &mut self.total);
        self.current.fill(0.0);
    }
}

impl Tally {
    pub(super) fn new(point: Vec<f64>, width: usize, chunk_bytes: usize) -> Result<Self> {
        let shape = Point::decode(&point)?.shape;
        require!(shape.width == width, "rows have {width} features, not {}", shape.width);
        let strand_length = strand_length(shape, chunk_bytes);
        Ok(Self { point, strand_length, kinds: Default::default(), encoded: Vec::new() })
    }

    pub(super) fn add(&mut self, rows: Rows<'_>, layout: ChunkLayout, shift: &[f64]) -> Result<()> {
        let point = Point::decode(&self.point)?;
        let strands = self.kinds[layout.kind as usize].get_or_insert_with(|| Strands {
            intercepts: point.intercepts_for(shift_of(layout.kind, shift)),
            chunks: 0,
            current: vec![0.0; point.shape.sums()],
            total: vec![0.0; point.shape.sums()],
        });
        self.encoded.resize(layout.bytes() / 8, 0);
        let bytes = bytemuck::cast_slice_mut(&mut self.encoded);
        encode(rows, layout, shift, bytes);
        add_logistic(Chunk { layout, bytes }, &point, &strands.intercepts, &mut strands.current);
        strands.chunks += 1;
        if strands.chunks.is_multiple_of(self.strand_length) {
            strands.end_strand();
        }
        Ok(())
    }

    pub(super) fn finish(self, shift: &[f64]) -> Result<Vec<f64>> {
        let point = Point::decode(&self.point)?;
        let mut total = vec![0.0; point.shape.sums()];
        for (kind, strands) in Kind::ALL.into_iter().zip(self.kinds) {
            if let Some(mut strands) = strands {
                strands.end_strand();
                point.add_recentred(shift_of(kind, shift), &strands.total, 0, &mut total);
            }
        }
        Ok(total)
    }
}
