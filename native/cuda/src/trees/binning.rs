//! Samples and bins the rows of dense chunks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use firesteel_core::Precision;
use firesteel_core::rows::{ChunkLayout, Kind};
use firesteel_core::tree::{Binning, Placed, Unbinned};

use super::Field::{Input, Number, Results};
use super::{Planner, element};
use crate::kernels::{Program, narrow, source};
use crate::resources::DeviceMemory;

const BLOCK: usize = 256;
/// The values that a thread bins, in the longest chunk.
const VALUES_PER_THREAD: usize = 16;

/// `Source` of `bins.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Source {
    labels: u64,
    weights: u64,
    values: u64,
    rows: u32,
    is_single: u32,
}

pub(super) fn program() -> Program {
    Program::new(source!("bins.cu")).including(source!("feature.cuh"))
}

impl Planner {
    /// A chunk's rows, from one of its values on.
    fn source(
        &mut self,
        layout: ChunkLayout,
        chunk: &Placed<'_, DeviceMemory>,
        width: usize,
        [row, column]: [usize; 2],
    ) -> Source {
        assert!(
            layout.kind == Kind::Dense && layout.values == layout.rows * width && row < layout.rows
        );
        let (base, parts) = (self.address(chunk, layout.bytes()), layout.parts());
        Source {
            labels: element(base, &parts.labels, 8 * row),
            weights: element(base, &parts.weights, 8 * row),
            values: element(base, &parts.values, layout.precision.bytes() * (row * width + column)),
            rows: narrow(layout.rows - row),
            is_single: (layout.precision == Precision::Single).into(),
        }
    }

    pub(super) fn gather(
        &mut self,
        width: usize,
        columns: &Range<usize>,
        rows: &[(ChunkLayout, Placed<'_, DeviceMemory>, usize)],
    ) {
        assert!(columns.end <= width);
        let source = |(layout, chunk, row): &(_, Placed<'_, _>, _)| {
            self.source(*layout, chunk, width, [*row, columns.start])
        };
        let sources: Vec<_> = rows.iter().map(source).collect();
        let sources = Input(self.table(&sources));
        self.launch(
            (program(), c"gather"),
            (rows.len(), 64),
            &[&[sources], &[Number(columns.len())], &[Results]],
        );
    }

    pub(super) fn bin(&mut self, binning: &Binning, pages: &[Unbinned<'_, DeviceMemory>]) {
        let (count, bytes) = (binning.features.len(), binning.bin_bytes());
        let (mut sources, mut targets, mut longest) = (Vec::new(), Vec::new(), 0);
        for (index, Unbinned { layout, page, chunks }) in (0..).zip(pages) {
            let (base, parts, mut row) = (self.address(page, layout.bytes()), layout.parts(), 0);
            for (own, chunk) in chunks {
                sources.push(self.source(*own, chunk, binning.width, [0, 0]));
                let [labels, weights] =
                    [&parts.labels, &parts.weights].map(|it| element(base, it, 8 * row));
                targets.push([
                    labels,
                    weights,
                    element(base, &parts.bins, row * count * bytes),
                    index,
                ]);
                (row, longest) = (row + own.rows, longest.max(own.values));
            }
            assert_eq!([row, row * count * bytes], [layout.rows, parts.bins.len()]);
        }
        let blocks_each = longest.div_ceil(BLOCK * VALUES_PER_THREAD);
        let arguments: [&[_]; 9] = [
            &[Input(self.table(&sources))],
            &[Input(self.table(&targets))],
            &[Number(blocks_each)],
            &[Number(binning.width)],
            &[Input(self.table(&binning.features))],
            &[Number(count)],
            &[Input(self.table(&binning.thresholds))],
            &[Number(bytes)],
            &[Results],
        ];
        self.launch((program(), c"bin"), (blocks_each * sources.len(), BLOCK), &arguments);
    }
}
