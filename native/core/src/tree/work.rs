//! What trees need of an accelerator.

use std::ops::Range;
use std::sync::Arc;

use super::{Binning, Job, PageLayout, Setup, Stage, StateLayout, TILE_ROWS};
use crate::Result;
use crate::device::Lane;
use crate::rows::ChunkLayout;

/// Where something starts in a device's memory.
pub struct Placed<'a, M> {
    /// The allocation.
    pub memory: &'a Arc<M>,
    /// The offset there, a multiple of 256.
    pub offset: usize,
}

/// A page on a device, with what the fit has derived for it.
pub struct PlacedPage<'a, M> {
    /// How to read the page.
    pub layout: PageLayout,
    /// Where the page is.
    pub page: Placed<'a, M>,
    /// How to read the derived columns.
    pub state_layout: StateLayout,
    /// Where those are, unless there are none.
    pub state: Option<Placed<'a, M>>,
}

/// A dense page that is yet to be written.
pub struct Unbinned<'a, M> {
    /// How to write the page.
    pub layout: PageLayout,
    /// Where it goes.
    pub page: Placed<'a, M>,
    /// The dense chunks that have its rows.
    pub chunks: Vec<(ChunkLayout, Placed<'a, M>)>,
}

/// One piece of work, whose result is some words of 8 bytes.
pub enum TreeWork<'a, M> {
    /// Gives some columns of some rows of dense chunks of one width, as doubles. Each row's weight
    /// follows its values.
    Gather(usize, Range<usize>, &'a [(ChunkLayout, Placed<'a, M>, usize)]),
    /// Writes pages. A page's word is not 0 if one of its values names no category.
    Bin(&'a Binning, &'a [Unbinned<'a, M>]),
    /// Adds a round to the margins, or starts them at 0, and sets the targets. It gives the loss of
    /// each [tile](TILE_ROWS) of each page.
    Advance(&'a Setup, Option<&'a Stage>, &'a [PlacedPage<'a, M>]),
    /// Gives the histograms.
    Sum(&'a Job<'a>, &'a [PlacedPage<'a, M>]),
}

impl<M> TreeWork<'_, M> {
    /// The words in the result.
    pub fn words(&self) -> usize {
        match self {
            Self::Gather(_, columns, rows) => rows.len() * (columns.len() + 1),
            Self::Bin(_, pages) => pages.len(),
            Self::Advance(.., pages) => {
                pages.iter().map(|it| it.layout.rows.div_ceil(TILE_ROWS)).sum()
            }
            Self::Sum(job, _) => job.words,
        }
    }
}

/// How a device will do some work.
pub struct TreePlan<L> {
    /// The tables that its kernels read.
    pub inputs: Vec<u8>,
    /// The bytes of scratch memory that they need.
    pub scratch: usize,
    /// The device's own part of the plan.
    pub launches: L,
}

/// Where the arrays of some work lie in a lane's workspace, in bytes.
#[allow(missing_docs)]
pub struct TreeArrays {
    pub inputs: Range<usize>,
    /// The result, which starts as zeros.
    pub results: Range<usize>,
    pub scratch: Range<usize>,
}

/// Work on binned rows. It is queued on [`Queue::Compute`](crate::device::Queue::Compute), and the
/// lane keeps the rows' memory alive until [`finish`](Lane::finish).
pub trait GrowsTrees: Lane {
    /// The device's own part of a plan.
    type Launches;

    /// Plans work, with no more scratch memory than `budget` if that is possible.
    fn plan_trees(
        &self,
        work: &TreeWork<'_, Self::Memory>,
        budget: usize,
    ) -> TreePlan<Self::Launches>;

    /// Queues the work.
    fn run_trees(&mut self, launches: &Self::Launches, arrays: &TreeArrays) -> Result<()>;
}
