//! The form in which rows stay resident. It is the same on the host and on a device.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};

use super::Rows;
use crate::Precision;

/// Where a chunk's values start is a multiple of this, so that wide loads are aligned.
const VALUE_ALIGNMENT: usize = 128;

/// How rows are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Every value.
    Dense,
    /// Compressed sparse rows.
    Sparse,
}

impl Kind {
    /// Both kinds, in the order in which their sums are added.
    pub const ALL: [Self; 2] = [Self::Dense, Self::Sparse];
}

/// Where the parts of a chunk lie: labels, weights, row pointers, values, columns.
///
/// `chunks.cuh` works out the same offsets.
#[derive(Clone, Copy, Debug)]
pub struct ChunkLayout {
    /// Dense chunks have no pointers or columns.
    pub kind: Kind,
    /// That of the values. Labels and weights are always `f64`.
    pub precision: Precision,
    /// How many rows there are.
    pub rows: usize,
    /// How many values there are.
    pub values: usize,
    /// Weights that are all 1 are not stored.
    pub is_weighted: bool,
}

impl ChunkLayout {
    /// The layout that these rows need.
    pub fn of(rows: Rows<'_>, precision: Precision) -> Self {
        Self {
            kind: rows.kind(),
            precision,
            rows: rows.count(),
            values: rows.values.len(),
            is_weighted: rows.weights.iter().any(|&weight| weight != 1.0),
        }
    }

    /// The bytes of the labels, weights, pointers, values and columns.
    pub fn parts(&self) -> [Range<usize>; 5] {
        let sparse = usize::from(self.kind == Kind::Sparse);
        let after = |start: usize, bytes: usize| start..start + bytes;
        let labels = after(0, 8 * self.rows);
        let weights = after(labels.end, 8 * self.rows * usize::from(self.is_weighted));
        let pointers = after(weights.end, 4 * (self.rows + 1) * sparse);
        let start = pointers.end.next_multiple_of(VALUE_ALIGNMENT);
        let values = after(start, self.precision.bytes() * self.values);
        let columns = after(values.end, 4 * self.values * sparse);
        [labels, weights, pointers, values, columns]
    }

    /// The size of the whole chunk, a multiple of 8.
    pub fn bytes(&self) -> usize {
        self.parts()[4].end.next_multiple_of(8)
    }
}

/// A chunk in host memory.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    /// How to read the bytes.
    pub layout: ChunkLayout,
    /// Aligned for `f64`.
    pub bytes: &'a [u8],
}

impl<'a> Chunk<'a> {
    fn part<T: Pod>(&self, index: usize) -> &'a [T] {
        cast_slice(&self.bytes[self.layout.parts()[index].clone()])
    }

    /// Each row's label and weight.
    pub fn targets(&self) -> impl Iterator<Item = (f64, f64)> + use<'a> {
        let weights = self.part::<f64>(1).iter().copied().chain(std::iter::repeat(1.0));
        self.part::<f64>(0).iter().copied().zip(weights)
    }

    /// Where each sparse row's values and columns lie.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> + use<'a> {
        self.part::<u32>(2).windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    /// The values, which must be of this type.
    pub fn values<T: Pod>(&self) -> &'a [T] {
        self.part(3)
    }

    /// The column of each sparse value.
    pub fn columns(&self) -> &'a [u32] {
        self.part(4)
    }
}
