//! Launches `kernels/scan.cu`.

use firesteel_core::operation::View;
use firesteel_core::{Precision, Result};

use super::launcher::{BLOCK, Launcher, WARP};
use crate::kernels::{Program, arguments, source};

/// Rows are cut into parts until there are this many threads for each multiprocessor.
const WANTED_THREADS: usize = 2048;
/// The values that each thread takes of a part, at least.
const FEWEST_STEPS: usize = 16;

pub(super) fn program(precision: Precision, group: usize) -> Program {
    Program::on_views(source!("scan.cu"), precision).with([("GROUP", group)])
}

impl Launcher<'_> {
    pub(super) fn scan(&mut self, x: View, out: View) -> Result<()> {
        let end @ [rows, cols] = [x.at.rows, x.at.cols];
        assert!((out.at.rows, out.at.cols, out.precision) == (rows, cols, x.precision));
        let group = if x.at.runs_along_rows() && cols >= WARP / 2 { WARP } else { 1 };
        let wanted = self.device.multiprocessors() * WANTED_THREADS / (rows * group);
        // Each part adds up the totals before it, which must not take longer than its own values.
        let parts = wanted.min(cols / (group * FEWEST_STEPS)).min((cols / group).isqrt()).max(1);
        let length = cols.div_ceil(parts).next_multiple_of(group);
        let totals = self.scratch.address(0, if parts > 1 { 8 * rows * parts } else { 0 });
        let (program, grid) =
            (program(x.precision, group), ((rows * parts * group).div_ceil(BLOCK), BLOCK));
        let [x, out] = [x, out].map(|view| self.locate(view).argument());
        let launches: &[u32] = if parts > 1 { &[1, 0] } else { &[0] };
        launches.iter().try_for_each(|&measures| {
            let arguments = arguments![x, out, end, length, totals, measures];
            // SAFETY: these are the kernel's arguments, and each part has room for its total.
            unsafe { self.launch(program.clone(), c"scan", grid, arguments) }
        })
    }
}
