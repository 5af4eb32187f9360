//! Launches `kernels/softmax.cu` and `kernels/softmax_wide.cu`.

use firesteel_core::operation::View;
use firesteel_core::{Precision, Result};

use super::compute_stream::OWN_SCRATCH;
use super::launcher::Launcher;
use super::views::vector;
use crate::kernels::{Program, arguments, narrow, source};

const SMALLEST_BLOCK: usize = 128;
const LARGEST_BLOCK: usize = 1024;
/// The widest row that one block keeps in its registers.
pub(super) const WIDEST_IN_REGISTERS: usize = 16 << 10;
const WIDE_BLOCK: usize = 512;
const WIDE_LOADS: usize = 4;
/// Wide rows are cut into parts until there are this many blocks for each multiprocessor.
const WIDE_BLOCKS: usize = 8;

/// What one launch on wide rows does.
#[derive(Clone, Copy)]
#[repr(C)]
struct Phases {
    measures: bool,
    writes: bool,
}

/// The program for rows of this many packs, and its threads for each row and in each block.
pub(super) fn program(
    precision: Precision,
    vector: usize,
    packs: usize,
    takes_logs: bool,
) -> (Program, usize, usize) {
    let wanted = if vector > 1 { 4 } else { 8 };
    let group = packs.div_ceil(wanted).next_power_of_two().min(LARGEST_BLOCK);
    let (loads, block) = (packs.div_ceil(group), group.max(SMALLEST_BLOCK));
    let macros = vec![
        ("VECTOR", vector),
        ("LOADS", loads),
        ("GROUP", group),
        ("BLOCK", block),
        ("TAKES_LOGS", takes_logs.into()),
    ];
    (Program::on_views(source!("softmax.cu"), precision).with(macros), group, block)
}

pub(super) fn wide_program(precision: Precision, vector: usize, takes_logs: bool) -> Program {
    let macros = vec![
        ("VECTOR", vector),
        ("LOADS", WIDE_LOADS),
        ("BLOCK", WIDE_BLOCK),
        ("TAKES_LOGS", takes_logs.into()),
    ];
    Program::on_views(source!("softmax_wide.cu"), precision).with(macros)
}

impl Launcher<'_> {
    pub(super) fn softmax(&mut self, x: View, out: View, takes_logs: bool) -> Result<()> {
        let (rows, cols, precision) = (x.at.rows, x.at.cols, x.precision);
        assert!((out.at.rows, out.at.cols, out.precision) == (rows, cols, precision));
        let views = [x, out].map(|view| self.locate(view));
        let vector = vector(views, precision);
        let ([x, out], packs) = (views.map(|view| view.argument()), cols / vector);
        if cols <= WIDEST_IN_REGISTERS {
            let (program, group, block) = program(precision, vector, packs, takes_logs);
            let (grid, packs) = ((rows.div_ceil(block / group), block), narrow(packs));
            // SAFETY: these are the kernel's arguments, and both views have this shape.
            return unsafe {
                self.launch(program, c"softmax", grid, arguments![x, out, rows, packs])
            };
        }

        let wanted = self.device.multiprocessors() * WIDE_BLOCKS / rows;
        let parts = wanted.min(packs / (WIDE_BLOCK * WIDE_LOADS)).clamp(1, WIDE_BLOCK);
        let (grid, partials) = ((rows * parts, WIDE_BLOCK), self.scratch.address(0, OWN_SCRATCH));
        let launches: &[Phases] = if parts == 1 {
            &[Phases { measures: true, writes: true }]
        } else {
            &[Phases { measures: true, writes: false }, Phases { measures: false, writes: true }]
        };
        let (program, parts) = (wide_program(precision, vector, takes_logs), narrow(parts));
        launches.iter().try_for_each(|&phases| {
            let arguments = arguments![x, out, packs, partials, parts, phases];
            // SAFETY: as above, and the few blocks that write partials fit in the scratch.
            unsafe { self.launch(program.clone(), c"softmax_wide", grid, arguments) }
        })
    }
}
