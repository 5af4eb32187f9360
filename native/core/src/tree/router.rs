//! The way from a tree's root to some of its nodes.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::Binning;
use crate::message::packed;
use crate::{Result, require};

/// The way of rows that no wanted node has.
pub const NOWHERE: i32 = i32::MIN;

/// Splits in terms of bins. A way is the index of a fork, the complement of a destination's number,
/// or [`NOWHERE`]. A pass derives each row's node afresh, which takes no memory for each tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Router {
    /// Each fork comes after those that it leads to.
    #[serde(with = "packed")]
    pub forks: Vec<Fork>,
    /// A bit for each category of each categorical split, which is set if it goes right.
    #[serde(with = "packed")]
    pub masks: Vec<u32>,
}

/// One split. `tiles.cuh` has the same fields.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Fork {
    /// The binned feature.
    pub feature: u32,
    /// The last bin that goes left, or the complement of where the split's masks start.
    pub test: i32,
    /// The left way and the right one.
    pub ways: [i32; 2],
}

impl Router {
    /// Whether a bin goes right at a fork.
    #[inline(always)]
    pub fn goes_right(&self, fork: &Fork, bin: usize) -> bool {
        if fork.test >= 0 {
            bin > fork.test as usize
        } else {
            self.masks[!fork.test as usize + bin / 32] >> (bin % 32) & 1 == 1
        }
    }

    /// Refuses ways that would not end at one of so many destinations, or nowhere if that may be.
    pub(super) fn check(
        &self,
        binning: &Binning,
        mut roots: impl Iterator<Item = i32>,
        destinations: usize,
        may_drop: bool,
    ) -> Result<()> {
        let leads = |way: i32, forks: usize| match way {
            NOWHERE => may_drop,
            0.. => (way as usize) < forks,
            _ => (!way as usize) < destinations,
        };
        let is_sound = |(at, fork): (usize, &Fork)| {
            binning.features.get(fork.feature as usize).is_some_and(|feature| {
                let end = || !fork.test as usize + feature.bins.div_ceil(32) as usize;
                (fork.test >= 0 || end() <= self.masks.len())
                    && fork.ways.iter().all(|&way| leads(way, at))
            })
        };
        require!(
            self.forks.iter().enumerate().all(is_sound)
                && roots.all(|root| leads(root, self.forks.len())),
            "a tree's splits are unsound"
        );
        Ok(())
    }
}
