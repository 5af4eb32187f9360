//! What a tree's solver and the back ends share.
//!
//! Rows are binned once, into pages. A pass leads each row through the trees so far, and adds it to
//! its node's histogram. All sums are integers, so neither their order nor the back end changes a bit.

mod binning;
mod boosting;
mod job;
mod page;
mod router;
mod setup;
pub(crate) mod short_words;
mod work;

pub use binning::{Binning, Feature, MOST_BINS};
pub use boosting::{BoostingLoss, Stage};
pub use job::{Column, Job, Node};
pub use page::{Page, PageLayout, PageParts, StateLayout, TILE_ROWS};
pub use router::{Fork, NOWHERE, Router};
pub use setup::{Bagging, Frame, Setup, Statistic};
pub use work::{GrowsTrees, Placed, PlacedPage, TreeArrays, TreePlan, TreeWork, Unbinned};
