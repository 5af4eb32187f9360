//! Sorts a page's rows by the node that each reaches.

use std::ops::Range;

use bytemuck::Pod;
use firesteel_core::tree::{Binning, Fork, NOWHERE, Page, Router};

/// The type of a bin's number.
pub(super) trait Bin: Pod + Into<usize> {}
impl Bin for u8 {}
impl Bin for u16 {}

/// The bins of a page. A dense page has no pointers and no features.
pub(super) struct Bins<'a, B> {
    pub(super) binning: &'a Binning,
    pub(super) pointers: &'a [u32],
    pub(super) features: &'a [u32],
    pub(super) bins: &'a [B],
}

impl<'a, B: Bin> Bins<'a, B> {
    pub(super) fn new(binning: &'a Binning, page: Page<'a>) -> Self {
        let parts = page.layout.parts();
        let (pointers, features) = (page.part(parts.pointers), page.part(parts.features));
        Self { binning, pointers, features, bins: page.part(parts.bins) }
    }

    /// Where a sparse row's entries are.
    #[inline(always)]
    pub(super) fn span(&self, row: u32) -> Range<usize> {
        self.pointers[row as usize] as usize..self.pointers[row as usize + 1] as usize
    }

    /// Reorders rows so that those of each destination are together and still rise. It returns each
    /// destination that has rows, with their places.
    pub(super) fn route(
        &self,
        router: &Router,
        root: i32,
        rows: &mut [u32],
    ) -> Vec<(usize, Range<usize>)> {
        let (mut reached, mut open) = (Vec::new(), vec![(root, 0..rows.len())]);
        let mut spare = vec![0; if root >= 0 { rows.len() } else { 0 }];
        while let Some((way, places)) = open.pop() {
            if way >= 0 && !places.is_empty() {
                let fork = &router.forks[way as usize];
                let middle =
                    places.start + self.divide(router, fork, &mut rows[places.clone()], &mut spare);
                open.extend([
                    (fork.ways[1], middle..places.end),
                    (fork.ways[0], places.start..middle),
                ]);
            } else if way != NOWHERE && !places.is_empty() {
                reached.push((!way as usize, places));
            }
        }
        reached
    }

    /// Puts the rows that go left first, and counts them.
    fn divide(&self, router: &Router, fork: &Fork, rows: &mut [u32], spare: &mut [u32]) -> usize {
        let (feature, stride) = (fork.feature as usize, self.binning.features.len());
        if self.pointers.is_empty() {
            let column = &self.bins[feature..];
            let bin = |row: u32| column[(row as usize).wrapping_mul(stride)].into();
            return partition(rows, spare, |row| router.goes_right(fork, bin(row)));
        }
        let zero_bin = self.binning.features[feature].zero_bin as usize;
        partition(rows, spare, |row| {
            let span = self.span(row);
            let found = self.features[span.clone()].binary_search(&fork.feature);
            router.goes_right(fork, found.map_or(zero_bin, |at| self.bins[span.start + at].into()))
        })
    }
}

/// Each row is written to both sides, since a branch would be mispredicted half the time.
#[inline(always)]
fn partition(rows: &mut [u32], spare: &mut [u32], goes_right: impl Fn(u32) -> bool) -> usize {
    let mut rights = 0usize;
    for at in 0..rows.len() {
        let row = rows[at];
        (rows[at.wrapping_sub(rights)], spare[rights]) = (row, row);
        rights = rights.wrapping_add(goes_right(row).into());
    }
    let lefts = rows.len() - rights;
    rows[lefts..].copy_from_slice(&spare[..rights]);
    lefts
}
