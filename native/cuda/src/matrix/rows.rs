//! Launches the kernels that walk a matrix row by row: random fills and sparse conversions.

use std::ffi::CStr;

use firesteel_core::Result;
use firesteel_core::operation::{Distribution, SparseBlock, View};

use super::launcher::{BLOCK, Launcher, WARP};
use super::views::Width;
use crate::kernels::{Program, arguments, source};

impl Launcher<'_> {
    pub(super) fn random(
        &mut self,
        seed: u64,
        distribution: Distribution,
        out: View,
    ) -> Result<()> {
        let (is_normal, shift, scale, highest) = match distribution {
            Distribution::Uniform { low, width, highest } => (0u32, low, width, highest),
            Distribution::Normal { mean, deviation } => (1, mean, deviation, f64::INFINITY),
        };
        let (count, width) = (out.at.len(), Width::new(out.at.cols));
        let (program, out) =
            (Program::on_views(source!("random.cu"), out.precision), self.locate(out).argument());
        let arguments = arguments![out, count, width, seed, is_normal, shift, scale, highest];
        // SAFETY: these are the kernel's arguments, and the view has that many elements.
        unsafe {
            self.launch(program, c"fill_random", (count.div_ceil(2 * BLOCK), BLOCK), arguments)
        }
    }

    /// Runs `expand` or `compress`.
    pub(super) fn convert(
        &mut self,
        name: &'static CStr,
        block: SparseBlock,
        dense: View,
    ) -> Result<()> {
        assert_eq!(block.pointers.at.len(), dense.at.rows + 1);
        let [pointers, columns, values] =
            [block.pointers, block.columns, block.values].map(|view| self.locate(view).address);
        let (program, end) = (
            Program::on_views(source!("sparse.cu"), dense.precision),
            [dense.at.rows, dense.at.cols],
        );
        let (dense, grid) = (self.locate(dense).argument(), (end[0].div_ceil(BLOCK / WARP), BLOCK));
        // SAFETY: these are the kernels' arguments, and a block's indices were checked when it
        // was made.
        unsafe {
            self.launch(program, name, grid, arguments![pointers, columns, values, dense, end])
        }
    }
}
