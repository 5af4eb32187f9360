//! Binned rows, and what a fit derives for them. Both have one form on the host and on a device.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};

/// The rows of a page whose losses are summed together.
pub const TILE_ROWS: usize = 4096;

/// Where the parts of a page lie. A page has the binned rows of some consecutive chunks.
#[derive(Clone, Copy, Debug)]
pub struct PageLayout {
    /// How many rows there are.
    pub rows: usize,
    /// How many bins are stored.
    pub entries: usize,
    /// The bytes in each.
    pub bin_bytes: usize,
    /// A sparse page has pointers and features, and leaves out each feature's bin of the value 0.
    pub is_sparse: bool,
    /// Weights that are all 1 are not stored.
    pub is_weighted: bool,
}

/// The bytes that each part of a page takes.
#[allow(missing_docs)]
pub struct PageParts {
    pub labels: Range<usize>,
    pub weights: Range<usize>,
    pub pointers: Range<usize>,
    pub features: Range<usize>,
    pub bins: Range<usize>,
}

fn after(start: usize, bytes: usize) -> Range<usize> {
    start..start + bytes
}

impl PageLayout {
    /// Where the parts lie.
    pub fn parts(&self) -> PageParts {
        let sparse = usize::from(self.is_sparse);
        let labels = after(0, 8 * self.rows);
        let weights = after(labels.end, 8 * self.rows * usize::from(self.is_weighted));
        let pointers = after(weights.end, 4 * (self.rows + 1) * sparse);
        let features = after(pointers.end, 4 * self.entries * sparse);
        let bins = after(features.end.next_multiple_of(64), self.bin_bytes * self.entries);
        PageParts { labels, weights, pointers, features, bins }
    }

    /// The size of the whole page, a multiple of 8.
    pub fn bytes(&self) -> usize {
        self.parts().bins.end.next_multiple_of(8)
    }
}

/// A page in host memory.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    /// How to read the bytes.
    pub layout: PageLayout,
    /// Aligned for `f64`.
    pub bytes: &'a [u8],
}

impl<'a> Page<'a> {
    /// One of the [parts](PageLayout::parts).
    pub fn part<T: Pod>(&self, bytes: Range<usize>) -> &'a [T] {
        cast_slice(&self.bytes[bytes])
    }
}

/// Where the columns lie that one fit derives for a page.
#[derive(Clone, Copy, Debug)]
pub struct StateLayout {
    /// How many rows there are.
    pub rows: usize,
    /// Whether the rows have margins and targets. If not, a row's target is its label.
    pub is_boosted: bool,
    /// How many counts each row has. With none, it counts once in every tree.
    pub bags: usize,
}

impl StateLayout {
    /// The bytes of the margins, of the targets, and of the counts, which lie row by row.
    pub fn parts(&self) -> [Range<usize>; 3] {
        let column = 8 * self.rows * usize::from(self.is_boosted);
        [after(0, column), after(column, column), after(2 * column, self.rows * self.bags)]
    }

    /// The size of them all, a multiple of 8.
    pub fn bytes(&self) -> usize {
        self.parts()[2].end.next_multiple_of(8)
    }
}
