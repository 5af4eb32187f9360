//! Launches `kernels/reduce.cu`.

use firesteel_core::operation::{Reduce, Reduction, is_crosswise};
use firesteel_core::{Named, Precision, Result};

use super::compute_stream::OWN_SCRATCH;
use super::defines_all;
use super::launcher::{BLOCK, Launcher, WARP};
use super::views::{Located, Width, vector};
use crate::kernels::{Program, Source, arguments, narrow, source};

const REDUCE: Source = source!("reduce.cu");
const _: () = assert!(defines_all::<Reduction>(REDUCE, "struct "), "reduce.cu lacks a reduction");

const PARTIAL_BYTES: usize = 16;
/// An output is shared among blocks only as far as each still has this many rounds of loads.
const FEWEST_ROUNDS: usize = 4;
/// Several waves, so that the last one leaves little of the device idle.
const BLOCKS_FOR_EACH_MULTIPROCESSOR: usize = 24;

#[derive(Clone, Copy)]
#[repr(C)]
struct Results {
    out: u64,
    partials: u64,
    scale: f64,
    outputs: usize,
    parts: u32,
    are_floats: u32,
}

/// The packs that a thread has in flight.
fn loads(vector: usize) -> usize {
    if vector > 1 { 4 } else { 8 }
}

pub(super) fn program(
    reduction: Reduction,
    precision: Precision,
    vector: usize,
    is_one_line: bool,
) -> Program {
    let macros = [
        ("VECTOR", vector),
        ("LOADS", loads(vector)),
        ("ONE_LINE", is_one_line.into()),
        ("BLOCK", BLOCK),
    ];
    Program::on_views(REDUCE, precision).with(macros).naming("REDUCTION", reduction.name())
}

/// The threads that share `steps` steps, as a power of two.
fn group_bits(steps: usize) -> u32 {
    steps.next_power_of_two().min(BLOCK).ilog2()
}

impl Launcher<'_> {
    pub(super) fn reduce(&mut self, reduce: Reduce) -> Result<()> {
        let (inputs, index_steps) =
            if reduce.is_whole { reduce.whole_by_lines() } else { (reduce.inputs, [0, 1]) };
        let ([x, y], out) = (inputs.map(|view| self.locate(view)), self.locate(reduce.out));
        let outputs = if reduce.is_whole { 1 } else { x.at.rows };
        assert_eq!((x.at.rows, x.at.cols, x.precision), (y.at.rows, y.at.cols, y.precision));
        assert_eq!(out.at.len(), outputs);
        let mut results = Results {
            out: out.address,
            partials: self.scratch.address(0, OWN_SCRATCH),
            scale: reduce.scale,
            outputs,
            parts: 1,
            are_floats: (out.precision == Precision::Single).into(),
        };
        let crosses = !reduce.is_whole && reduce.reduction != Reduction::Dot && is_crosswise(x.at);
        let program = if crosses {
            self.across(reduce.reduction, x.transposed(), &mut results)?
        } else {
            self.along(&reduce, [x, y], index_steps, &mut results)?
        };
        if results.parts == 1 {
            return Ok(());
        }
        let bits = group_bits((results.parts as usize).div_ceil(4));
        let grid = (outputs.div_ceil(BLOCK >> bits), BLOCK);
        // SAFETY: these are the kernel's arguments, and the first launch wrote all the partials.
        unsafe { self.launch(program, c"finish", grid, arguments![results, bits]) }
    }

    /// Among how many blocks to share each of `bands`, so that the device is full.
    fn parts(&self, bands: usize, rounds: usize, outputs: usize) -> usize {
        let wanted = (self.device.multiprocessors() * BLOCKS_FOR_EACH_MULTIPROCESSOR) / bands;
        wanted.min(rounds / FEWEST_ROUNDS).min(OWN_SCRATCH / PARTIAL_BYTES / outputs).max(1)
    }

    fn along(
        &mut self,
        reduce: &Reduce,
        [x, y]: [Located; 2],
        index_steps: [usize; 2],
        results: &mut Results,
    ) -> Result<Program> {
        let (vector, outputs) = (vector([x, y], x.precision), results.outputs);
        let (packs, width) = (x.at.len() / outputs / vector, Width::new(x.at.cols / vector));
        // Where rows are many, longer runs for each thread make up for the merging at their end.
        let is_crowded = outputs >= self.device.multiprocessors() * BLOCK / 8;
        let rounds = if is_crowded && packs > 32 * loads(vector) { 2 } else { 1 };
        let bits = group_bits(packs.div_ceil(loads(vector) * rounds));
        let bands = outputs.div_ceil(BLOCK >> bits);
        let parts = self.parts(bands, packs / (BLOCK * loads(vector)), outputs);
        results.parts = narrow(parts);
        let is_one_line = !reduce.is_whole || x.at.rows == 1;
        let program = program(reduce.reduction, x.precision, vector, is_one_line);
        let (x, y, results) = (x.argument(), y.argument(), *results);
        let arguments = arguments![x, y, results, packs, width, index_steps, bits];
        // SAFETY: these are the kernel's arguments, and `parts` keeps the partials in the scratch.
        unsafe {
            self.launch(program.clone(), c"reduce_along", (bands * parts, BLOCK), arguments)
        }?;
        Ok(program)
    }

    /// Reduces each column.
    fn across(
        &mut self,
        reduction: Reduction,
        x: Located,
        results: &mut Results,
    ) -> Result<Program> {
        let (vector, lines) = (vector([x], x.precision), x.at.rows);
        let packs = x.at.cols / vector;
        // Few lines leave nothing to share downwards, so a block then goes wider.
        let widest = (BLOCK / lines.div_ceil(loads(vector))).max(WARP);
        let span = if packs <= 2 * widest && packs <= BLOCK { packs } else { 1 << widest.ilog2() };
        let bands = packs.div_ceil(span);
        let parts = self.parts(bands, lines / (BLOCK / span * loads(vector)), results.outputs);
        results.parts = narrow(parts);
        let program = program(reduction, x.precision, vector, true);
        let (x, results, span) = (x.argument(), *results, narrow(span));
        let arguments = arguments![x, results, lines, span];
        // SAFETY: as in `along`.
        unsafe {
            self.launch(program.clone(), c"reduce_across", (bands * parts, BLOCK), arguments)
        }?;
        Ok(program)
    }
}
