//! How much host memory a pass and a writer take, and so how much they do at once.

use firesteel_core::Result;
use firesteel_core::device::Platform;
use firesteel_core::pass::{List, Question, Sums};
use firesteel_core::rows::Kind;
use firesteel_cpu::rows::SparseMoments;

use super::{Grouping, Partition};
use crate::Context;
use crate::memory::{Claim, Tenure};

/// A pass takes no more than one part in this many of the host limit, unless it must.
const PASS_SHARE: usize = 4;
/// Partitions are summed at once while their sums take no more than this share of the limit.
const WAVE_SHARE: usize = 16;
/// The strands' sums that are held at once, unless the threads need more.
const STRAND_BYTES: usize = 16 << 20;
/// A feature's mean, what that lacks, and its squares.
const MOMENT_BYTES: usize = 24;
/// What a thread takes for each feature, to summarise a dense chunk and to store it.
pub(super) const DIGEST_BYTES: usize = 2 * MOMENT_BYTES + 8;

/// The question, the forms of it that the CPU or a device reads, and an answer that is a list.
pub(super) fn question_bytes(question: &Question<'_>, rows: usize) -> usize {
    let width = question.width();
    8 * match question {
        Question::Sums(Sums::Gradient(point)) => point.shape.sums() + 2 * width,
        Question::Sums(Sums::Scatter(_)) => 4 * width,
        Question::Sums(Sums::Clusters(centres)) | Question::List(List::Draws(centres, _)) => {
            2 * (centres.values.len() + centres.anchors.len() + width)
        }
        Question::List(List::Nearest(centres)) => 2 * (centres.values.len() + width + rows),
        Question::List(List::Rows(_, ids)) => 2 * (width + 2) * ids.len(),
    }
}

impl<P: Platform> Context<P> {
    /// The most partitions whose answers are worth holding at once.
    pub fn answers_at_once(&self, question: &Question<'_>) -> usize {
        let Question::Sums(sums) = question else { return usize::MAX };
        (self.settings.host_memory_limit / WAVE_SHARE / (8 * sums.work().sums()).max(1)).max(1)
    }
}

/// The memory of one pass. How much it gets changes its speed, and no bit of its answer.
pub(super) struct PassRoom {
    pub(super) claim: Claim,
    /// The partitions that are summed at once.
    pub(super) wave: usize,
    /// The strands that the CPU sums at once.
    pub(super) strands: usize,
}

impl PassRoom {
    /// Waits for the least that will do, and takes more if it is free.
    pub(super) fn claim<P: Platform>(
        context: &Context<P>,
        partitions: &[&Partition<P>],
        question: &Question<'_>,
        threads: usize,
        grouping: Grouping,
    ) -> Result<Self> {
        let kinds_of = |it: &&Partition<P>| it.chunks.iter().filter(|it| !it.is_empty()).count();
        let kinds = partitions.iter().map(kinds_of).fold(1, usize::max);
        let (sums, rows) = match question {
            Question::Sums(sums) => (8 * sums.work().sums(), 0),
            Question::List(_) => {
                let chunks = partitions.iter().flat_map(|it| it.chunks.iter().flatten());
                (0, chunks.map(|chunk| chunk.layout.rows).sum())
            }
        };
        // The total of one partition is made only when its strands have gone.
        let answers = match (partitions.len(), grouping) {
            (1, _) => 0,
            (count, Grouping::Apart) => count,
            (_, Grouping::Together) => 1,
        };
        let fixed = question_bytes(question, rows) + answers * sums;

        let (limit, each) = (context.settings.host_memory_limit, sums.max(1));
        let on_cpu = partitions.iter().filter(|it| it.device.is_none());
        let chunks = on_cpu.flat_map(|it| &it.chunks).map(Vec::len).sum();
        let strands = (STRAND_BYTES / each).max(threads).min(chunks).max(1);
        let wave = context.answers_at_once(question).min(partitions.len()).max(1);
        let least = fixed + (kinds + 1) * sums;
        let most = (fixed + (wave * kinds + strands) * sums).min(fixed + limit / PASS_SHARE);

        let mut claim = Claim::new(context, Tenure::Step);
        let need = format_args!("a pass over the rows needs {least} bytes");
        claim.grow(context, least..=most.max(least), need, &mut || Ok(()))?;
        let copies = (claim.bytes() - fixed) / each;
        let wave = ((copies - strands.min(threads).min(copies / 2)) / kinds).clamp(1, wave);
        Ok(Self { claim, wave, strands: copies.saturating_sub(wave * kinds).max(1) })
    }
}

/// The most that each of a writer's buffers has had to hold. They never shrink.
#[derive(Default)]
pub(super) struct Buffers {
    pub(super) window: usize,
    /// The rows of each kind that do not fill a chunk yet, or `None` before the first.
    pub(super) pending: [Option<usize>; 2],
    /// The dense chunks that are summarised at once.
    pub(super) digests: usize,
    pub(super) classes: usize,
}

impl Buffers {
    /// With the summary of rows that are read for the first time.
    pub(super) fn summarising(&self, width: usize) -> usize {
        let has = |kind: Kind| usize::from(self.pending[kind as usize].is_some());
        let per_feature = MOMENT_BYTES * (has(Kind::Dense) + has(Kind::Sparse))
            + SparseMoments::BYTES_PER_FEATURE * has(Kind::Sparse)
            + DIGEST_BYTES * self.digests;
        self.rows() + per_feature * width
    }

    /// With a question, and a chunk and the sums of each kind of row.
    pub(super) fn answering(&self, question: &Question<'_>) -> usize {
        let sums = if let Question::Sums(sums) = question { 8 * sums.work().sums() } else { 0 };
        let pending = self.pending.iter().flatten();
        let (kinds, chunk) = (pending.clone().count(), pending.max().unwrap_or(&0));
        self.rows() + question_bytes(question, 0) + chunk + (2 * kinds + 1) * sums
    }

    fn rows(&self) -> usize {
        self.window + self.pending.iter().flatten().sum::<usize>() + 8 * self.classes
    }
}

/// What rows leave of the host's limit, so that something can be fitted to them.
pub(super) fn left_for_work<P: Platform>(
    context: &Context<P>,
    width: usize,
    may_let_go: bool,
) -> usize {
    if !may_let_go {
        return (context.settings.host_memory_limit / 8).min(64 << 20);
    }
    // These rows take all that they are allowed, and are then read again beside a solver.
    let solver = if width <= 4096 { 64 * width * width } else { 512 * width };
    (context.cpu.limit() / 3).min((256 << 20) + solver)
}
