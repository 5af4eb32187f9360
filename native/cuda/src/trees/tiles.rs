//! Cuts pages into tiles, and adds a round of boosting to those.

use bytemuck::{Pod, Zeroable};
use firesteel_core::ranges;
use firesteel_core::tree::{
    Binning, BoostingLoss, NOWHERE, PlacedPage, Router, Setup, Stage, TILE_ROWS,
};

use super::Field::{self, Input, Number, Results};
use super::{Planner, element};
use crate::kernels::{Program, Source, narrow, source};
use crate::resources::DeviceMemory;

/// A block advances a whole tile, so it has many threads.
const ADVANCE_BLOCK: usize = 512;

/// `Tile` of `tiles.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Tile {
    labels: u64,
    weights: u64,
    pub(super) pointers: u64,
    features: u64,
    bins: u64,
    margins: u64,
    targets: u64,
    counts: u64,
    rows: u32,
    bags: u32,
}

/// A file of kernels over tiles.
pub(super) fn on_tiles(file: Source, bin_bytes: usize) -> Program {
    let program =
        Program::new(file).including(source!("feature.cuh")).including(source!("tiles.cuh"));
    program.naming("BIN", if bin_bytes == 1 { "byte" } else { "two_bytes" })
}

pub(super) fn advancing(loss: BoostingLoss, bin_bytes: usize) -> Program {
    let name = match loss {
        BoostingLoss::Logistic => "Logistic",
        BoostingLoss::Squared => "Squared",
        BoostingLoss::Absolute => "Absolute",
    };
    on_tiles(source!("advance.cu"), bin_bytes).naming("LOSS", name).with([("BLOCK", ADVANCE_BLOCK)])
}

impl Planner {
    pub(super) fn tiles(
        &mut self,
        binning: &Binning,
        pages: &[PlacedPage<'_, DeviceMemory>],
    ) -> Vec<Tile> {
        let (mut tiles, stride, bin_bytes) =
            (Vec::new(), binning.features.len(), binning.bin_bytes());
        for &PlacedPage { layout, ref page, state_layout, ref state } in pages {
            let row_bytes = if layout.is_sparse { 0 } else { stride * bin_bytes };
            assert!(layout.is_sparse || layout.entries == layout.rows * stride);
            assert_eq!([layout.bin_bytes, layout.rows], [bin_bytes, state_layout.rows]);
            assert_eq!(state.is_some(), state_layout.bytes() > 0);
            let (base, parts) = (self.address(page, layout.bytes()), layout.parts());
            let derived = state.as_ref().map_or(0, |it| self.address(it, state_layout.bytes()));
            let ([margins, targets, counts], bags) = (state_layout.parts(), state_layout.bags);
            tiles.extend(ranges(0..layout.rows, TILE_ROWS).map(|rows| {
                let (row, labels) = (rows.start, element(base, &parts.labels, 8 * rows.start));
                Tile {
                    labels,
                    weights: element(base, &parts.weights, 8 * row),
                    pointers: element(base, &parts.pointers, 4 * row),
                    features: element(base, &parts.features, 0),
                    bins: element(base, &parts.bins, row * row_bytes),
                    margins: element(derived, &margins, 8 * row),
                    targets: if targets.is_empty() {
                        labels
                    } else {
                        element(derived, &targets, 8 * row)
                    },
                    counts: element(derived, &counts, row * bags),
                    rows: narrow(rows.len()),
                    bags: narrow(bags),
                }
            }));
        }
        tiles
    }

    /// `Router` of `tiles.cuh`.
    pub(super) fn router(&mut self, binning: &Binning, router: &Router) -> [Field; 4] {
        let [forks, masks] = [self.table(&router.forks), self.table(&router.masks)].map(Input);
        [forks, masks, Input(self.table(&binning.features)), Number(binning.features.len())]
    }

    pub(super) fn advance(
        &mut self,
        setup: &Setup,
        stage: Option<&Stage>,
        pages: &[PlacedPage<'_, DeviceMemory>],
    ) {
        assert!(pages.iter().all(|page| page.state_layout.is_boosted));
        let (binning, loss) = (&*setup.binning, setup.loss.expect("the trees are boosted"));
        let tiles = self.tiles(binning, pages);
        let arguments: [&[_]; 5] = [
            &[Input(self.table(&tiles))],
            &self.router(binning, stage.map_or(&Router::default(), |it| &it.router)),
            &[Number(stage.map_or(NOWHERE, |it| it.root) as usize)],
            &[stage.map_or(Number(0), |it| Input(self.table(&it.steps)))],
            &[Results],
        ];
        let kernel = (advancing(loss, binning.bin_bytes()), c"advance");
        self.launch(kernel, (tiles.len(), ADVANCE_BLOCK), &arguments);
    }
}
