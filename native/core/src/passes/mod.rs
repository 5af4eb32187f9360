//! Passes over rows: what a solver requests, and the result that it gets.
//!
//! A pass is one type that implements [`Pass`], with a line in [`with_passes!`](crate::with_passes).
//! The CPU and CUDA crates each implement it in a file of their own `passes` folder.

mod assign;
mod clusters;
mod draw;
mod fetch;
pub mod fixed;
mod gradient;
mod gram;
mod histograms;
mod margins;
mod registry;
mod sample;
mod spread;
mod total;
mod votes;

pub use assign::Assign;
pub use clusters::{ClusterSums, Clusters, Tally};
pub use draw::{Draw, Drawn};
pub use fetch::{Fetch, Fetched};
pub use gradient::{Gradient, GradientSums};
pub use gram::{Gram, GramSums, Reweighting, WorkingTotals, triangle};
pub use histograms::{HistogramSums, Histograms, NodeRequest, TreeRequest};
pub use margins::{Margins, Shape};
pub use registry::{Output, Registered, Request};
pub use sample::{Sample, Sampled, SampledValue};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use spread::{Spread, SpreadSums, Spreads};
pub use total::Total;
pub use votes::Votes;

use crate::Result;
use crate::rows::{ChunkLayout, Numbers};

/// The request for one pass. A back end computes either sums over all rows or some values for each
/// row, and the pass makes its result from those.
pub trait Pass: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The result. If the pass has sums, a [`Total`] stands in for it until it is finished.
    type Output: Default + Serialize + DeserializeOwned + Send;

    /// Refuses a request whose lengths disagree, because kernels take them on trust. The length of
    /// its [`vector`](Self::vector) is checked separately.
    fn check(&self) -> Result<()>;

    /// What a back end computes, and the memory that takes.
    fn sizes(&self) -> Sizes;

    /// The values that are subtracted from each row. They may be left out if they are all 0.
    fn origin(&self) -> &[f64] {
        &[]
    }

    /// The part of the request that a solver may keep on a device, and that is then empty here. As
    /// many of the first sums belong to its numbers, and go back to the solver as a vector.
    fn vector(&self) -> &[f64] {
        &[]
    }

    /// Puts the numbers of the [`vector`](Self::vector) in the request.
    fn set_vector(&mut self, _: Vec<f64>) {}

    /// The derived column that the pass reads or writes, if it has no sums.
    fn column(&self) -> Option<DerivedColumn> {
        None
    }

    /// Takes in each chunk of a partition in turn, if the pass has no sums.
    fn take_chunk(&self, _output: &mut Self::Output, _chunk: ChunkView<'_>) -> Result<()> {
        Ok(())
    }

    /// Follows a partition's last chunk, if the pass has no sums.
    fn end_partition(&self, _output: &mut Self::Output) {}

    /// Takes in the result of other partitions, if the pass has no sums. Once it is finished, the
    /// result must not depend on the order of merging.
    fn merge(_total: &mut Self::Output, _other: Self::Output) {}

    /// Completes the result of all partitions, on the solver's side.
    fn finish(&self, _output: &mut Self::Output, _sums: Vec<f64>) {}
}

/// The sizes of a pass. It has sums or values for each row, but not both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// The features in a row.
    pub width: usize,
    /// The length of the sums.
    pub sums: usize,
    /// The length of the request's [`vector`](Pass::vector).
    pub vector: usize,
    /// The values that are computed for each row.
    pub row_values: usize,
    /// The numbers that the host holds besides those: the request, and the back ends' forms of it.
    pub request: usize,
}

/// A number for each row that a partition keeps from one pass to the next. Losing it costs only
/// time: the result is then [`Output::ColumnLost`], and the solver requests the column afresh.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DerivedColumn {
    /// The column's name among those of a partition.
    pub id: u64,
    /// The earliest version that the pass can build on, or 0 if it writes the column afresh.
    pub needs: usize,
    /// The version that the pass leaves. Running the pass on that version must change nothing.
    pub makes: usize,
    /// Whether a later pass will use the column.
    pub is_kept: bool,
}

/// One chunk of rows that have weight, with what a back end computed for them.
pub struct ChunkView<'a> {
    /// The number of the chunk's partition.
    pub partition: usize,
    /// How the chunk is stored.
    pub layout: ChunkLayout,
    /// The rows' numbers within their partition.
    pub numbers: &'a Numbers,
    /// The computed values, row by row.
    pub values: &'a [f64],
    /// The rows' part of the pass's derived column, unless the partition has no room for it.
    pub column: Option<&'a mut [f64]>,
    /// Copies the chunk's bytes from an offset on, wherever they are.
    pub read: &'a dyn Fn(usize, &mut [u8]) -> Result<()>,
}

/// Names a row that has weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RowId {
    /// The number of the row's partition.
    pub partition: usize,
    /// The row's number among the partition's rows that have weight.
    pub row: usize,
}

/// The features whose origin is not 0, in order.
pub fn centred_features(origin: &[f64]) -> impl Iterator<Item = u32> {
    (0..).zip(origin).filter(|(_, origin)| **origin != 0.0).map(|(feature, _)| feature)
}

/// Refuses a part of a request that has none of the permitted lengths.
pub(crate) fn check_length<T>(name: &str, part: &[T], lengths: &[usize]) -> Result<()> {
    crate::require!(lengths.contains(&part.len()), "a pass has {} {name}", part.len());
    Ok(())
}
