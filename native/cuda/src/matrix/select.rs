//! Launches `kernels/select.cu`.

use firesteel_core::operation::View;
use firesteel_core::{Precision, Result};

use super::launcher::{BLOCK, Launcher, WARP};
use super::views::{Width, vector};
use crate::kernels::{Program, arguments, narrow, source};

/// A block of `top_k` has a thread for about this many values of its row.
const VALUES_FOR_EACH_THREAD: usize = 16;
const LARGEST_BLOCK: usize = 1024;

pub(super) fn program(precision: Precision, vector: usize) -> Program {
    Program::on_views(source!("select.cu"), precision).with([("VECTOR", vector)])
}

impl Launcher<'_> {
    pub(super) fn gather(&mut self, views: [View; 3]) -> Result<()> {
        let [x, rows, out] = views.map(|view| self.locate(view));
        assert_eq!((x.at.cols, x.precision), (out.at.cols, out.precision));
        assert_eq!((rows.at.len(), rows.precision), (out.at.rows, Precision::Double));
        let vector = vector([x, out], x.precision);
        let (packs, width) = (out.at.len() / vector, Width::new(x.at.cols / vector));
        let (program, grid) = (program(x.precision, vector), (packs.div_ceil(BLOCK), BLOCK));
        let (x, rows, out) = (x.argument(), rows.address, out.argument());
        // SAFETY: these are the kernel's arguments, and the runtime has checked the rows' numbers.
        unsafe { self.launch(program, c"gather", grid, arguments![x, rows, out, packs, width]) }
    }

    pub(super) fn top_k(&mut self, views: [View; 3]) -> Result<()> {
        let [x, values, columns] = views.map(|view| self.locate(view));
        let (width, count) = (narrow(x.at.cols), narrow(values.at.cols));
        assert!(count <= width && width < 1 << 31);
        assert_eq!([values.precision, columns.precision], [x.precision, Precision::Double]);
        for at in [values.at, columns.at] {
            assert_eq!(
                (at.rows, at.cols, at.row_stride),
                (x.at.rows, count as usize, count as isize)
            );
        }
        let block = (x.at.cols / VALUES_FOR_EACH_THREAD).next_power_of_two();
        let (program, grid) =
            (program(x.precision, 1), (x.at.rows, block.clamp(WARP, LARGEST_BLOCK)));
        let (x, values, columns) = (x.argument(), values.address, columns.address);
        // SAFETY: these are the kernel's arguments, and both outputs are packed.
        unsafe {
            self.launch(program, c"top_k", grid, arguments![x, width, count, values, columns])
        }
    }
}
