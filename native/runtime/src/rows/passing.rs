//! Answers a question, on the CPU, from chunks that pass by once. The answer has the bits that a
//! partition on the CPU would give.

use firesteel_core::pass::{List, Question, add};
use firesteel_core::rows::{Chunk, ChunkLayout, Numbers, Rows};
use firesteel_core::{Result, require, zeroed};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::{Tables, encode};

use super::RowOptions;
use super::cpu_pass::strand_length;
use super::listing::Listing;
use super::pass::add_partitions;

pub(super) struct Passing {
    message: Vec<f64>,
    chunk_bytes: usize,
    tables: Tables,
    /// One for each kind, once it has had a chunk.
    runs: [Option<Strands>; 2],
    /// `None` for sums.
    listing: Option<Listing>,
    encoded: Vec<u64>,
}

struct Strands {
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

impl Passing {
    pub(super) fn new(message: Vec<f64>, options: RowOptions, chunk_bytes: usize) -> Result<Self> {
        let (question, width) = (Question::decode(&message)?, options.width);
        require!(question.width() == width, "rows have {width} features, not {}", question.width());
        let mut listing = match question {
            Question::List(list) => Some(Listing::new(&list, options.number)?),
            Question::Sums(_) => None,
        };
        if let (Question::List(List::Draws(_, draw)), Some(listing)) = (question, &mut listing)
            && draw.omitted > 0
        {
            listing.lack_distances();
        }
        let (tables, runs, encoded) = Default::default();
        Ok(Self { message, chunk_bytes, tables, runs, listing, encoded })
    }

    pub(super) fn question(&self) -> Result<Question<'_>> {
        Question::decode(&self.message)
    }

    pub(super) fn add(
        &mut self,
        rows: Rows<'_>,
        layout: ChunkLayout,
        numbers: &Numbers,
    ) -> Result<()> {
        let question = Question::decode(&self.message)?;
        let run = match &mut self.runs[layout.kind as usize] {
            Some(run) => run,
            absent => {
                let count =
                    if let Question::Sums(sums) = question { sums.work().sums() } else { 0 };
                absent.insert(Strands { chunks: 0, current: zeroed(count)?, total: zeroed(count)? })
            }
        };
        self.encoded.resize(layout.bytes() / 8, 0);
        let bytes = bytemuck::cast_slice_mut(&mut self.encoded);
        encode(rows, layout, bytes);
        let chunk = Chunk { layout, bytes };
        match (question, &mut self.listing) {
            (Question::Sums(sums), _) => {
                self.tables.add(chunk, &sums, &mut run.current);
                run.chunks += 1;
                if run.chunks.is_multiple_of(strand_length(
                    sums.work(),
                    layout.kind,
                    self.chunk_bytes,
                )) {
                    run.end_strand();
                }
            }
            (Question::List(List::Nearest(centres) | List::Draws(centres, _)), Some(listing)) => {
                let nearest = self.tables.nearest(chunk, &centres);
                listing.take_nearest(layout.kind, numbers, &nearest);
            }
            (Question::List(_), listing) => {
                let read = |at: usize, to: &mut [u8]| {
                    to.copy_from_slice(&chunk.bytes[at..][..to.len()]);
                    Ok(())
                };
                let listing = listing.as_mut().expect("a list has a listing");
                listing.take_rows(layout, numbers, question.width(), &read)?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self, workers: &WorkerPool) -> Result<Vec<f64>> {
        let Question::Sums(sums) = Question::decode(&self.message)? else {
            return Ok(self.listing.map(Listing::finish).unwrap_or_default());
        };
        self.runs.iter_mut().flatten().for_each(Strands::end_strand);
        let runs = self.runs.iter().flatten().map(|run| &run.total[..]);
        let mut total = zeroed(sums.work().sums())?;
        add_partitions(workers, 1, &[runs.collect()], &mut total);
        Ok(total)
    }
}
