//! Launches the kernels that walk a matrix row by row: softmax, random fills, sparse conversions.

use std::ffi::CStr;

use firesteel_core::operation::{Distribution, SparseBlock, View, WIDEST_SOFTMAX};
use firesteel_core::{Precision, Result};

use super::launcher::{BLOCK, Launcher, WARP};
use super::views::{Width, vector};
use crate::kernels::{File, Program, arguments, narrow};

const SMALLEST_BLOCK: usize = 128;
const LARGEST_BLOCK: usize = 1024;

/// The program for rows of this many packs, and its threads for each row and in each block.
pub(super) fn softmax_program(
    precision: Precision,
    vector: usize,
    packs: usize,
) -> (Program, usize, usize) {
    let wanted = if vector > 1 { 4 } else { 8 };
    let group = packs.div_ceil(wanted).next_power_of_two().min(LARGEST_BLOCK);
    let (loads, block) = (packs.div_ceil(group), group.max(SMALLEST_BLOCK));
    let macros = vec![("VECTOR", vector), ("LOADS", loads), ("GROUP", group), ("BLOCK", block)];
    (Program { file: File::Softmax(precision), macros }, group, block)
}

impl Launcher<'_> {
    pub(super) fn softmax(&mut self, x: View, out: View) -> Result<()> {
        let (rows, cols, precision) = (x.at.rows, x.at.cols, x.precision);
        assert!((out.at.rows, out.at.cols, out.precision) == (rows, cols, precision));
        assert!(cols <= WIDEST_SOFTMAX);
        let views = [x, out].map(|view| self.locate(view));
        let vector = vector(views, precision);
        let (program, group, block) = softmax_program(precision, vector, cols / vector);
        let ([x, out], packs) = (views.map(|view| view.argument()), narrow(cols / vector));
        let grid = (rows.div_ceil(block / group), block);
        // SAFETY: these are the kernel's arguments, and both views have this shape.
        unsafe { self.launch(program, c"softmax", grid, arguments![x, out, rows, packs]) }
    }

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
        let (program, out) = (File::Random(out.precision).into(), self.locate(out).argument());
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
        let (program, end) = (File::Sparse(dense.precision).into(), [dense.at.rows, dense.at.cols]);
        let (dense, grid) = (self.locate(dense).argument(), (end[0].div_ceil(BLOCK / WARP), BLOCK));
        // SAFETY: these are the kernels' arguments, and a block's indices were checked when it
        // was made.
        unsafe {
            self.launch(program, name, grid, arguments![pointers, columns, values, dense, end])
        }
    }
}
