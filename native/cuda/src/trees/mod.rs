//! The work of trees on binned rows, on a GPU.
//!
//! Work is planned before its workspace is known. So a plan has the tables that go there, and
//! launches whose arguments may be offsets in it.

mod binning;
mod histograms;
mod tiles;

use std::ffi::CStr;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice};
use firesteel_core::Result;
use firesteel_core::tree::{Placed, TreeArrays, TreePlan, TreeWork};

use crate::device::Shared;
use crate::kernels::Program;
use crate::resources::{DeviceMemory, Stream};

/// A kernel's argument, or a field of one. Each takes 8 bytes, of which a kernel may read the low 4.
#[derive(Clone, Copy)]
enum Field {
    Number(usize),
    /// The address of this offset in the inputs.
    Input(usize),
    Results,
    Scratch,
}

struct Launch {
    program: Program,
    name: &'static CStr,
    grid: (usize, usize),
    arguments: Vec<Vec<Field>>,
}

/// The launches of one piece of work. Every address in them and in their tables has been found inside
/// its allocation, with the length that the kernels use for a checked request.
#[derive(Default)]
pub struct Launches {
    all: Vec<Launch>,
    /// The allocations that the tables point into.
    pub(crate) memory: Vec<Arc<DeviceMemory>>,
    /// The bytes of the inputs, the results and the scratch memory.
    sizes: [usize; 3],
}

/// A plan that is being made.
#[derive(Default)]
struct Planner {
    inputs: Vec<u8>,
    scratch: usize,
    launches: Launches,
}

impl Planner {
    /// Adds a table to the inputs, and returns where it starts.
    fn table<T: Pod>(&mut self, rows: &[T]) -> usize {
        let start = self.inputs.len().next_multiple_of(16);
        self.inputs.resize(start, 0);
        self.inputs.extend_from_slice(cast_slice(rows));
        start
    }

    /// The address of so many bytes, whose memory is then kept.
    fn address(&mut self, placed: &Placed<'_, DeviceMemory>, bytes: usize) -> u64 {
        let kept = &mut self.launches.memory;
        if !kept.iter().rev().take(4).any(|it| Arc::ptr_eq(it, placed.memory)) {
            kept.push(Arc::clone(placed.memory));
        }
        placed.memory.address(placed.offset, bytes)
    }

    fn launch(
        &mut self,
        (program, name): (Program, &'static CStr),
        grid: (usize, usize),
        arguments: &[&[Field]],
    ) {
        if grid.0 > 0 {
            let arguments = arguments.iter().map(|fields| fields.to_vec()).collect();
            self.launches.all.push(Launch { program, name, grid, arguments });
        }
    }
}

/// The address of an element in a part of something, or null if that part is empty.
fn element(base: u64, part: &std::ops::Range<usize>, offset: usize) -> u64 {
    if part.is_empty() { 0 } else { base + (part.start + offset) as u64 }
}

/// See [`GrowsTrees::plan_trees`](firesteel_core::tree::GrowsTrees::plan_trees).
pub(crate) fn plan(
    work: &TreeWork<'_, DeviceMemory>,
    budget: usize,
    multiprocessors: usize,
) -> TreePlan<Launches> {
    let mut planner = Planner::default();
    match *work {
        TreeWork::Gather(width, ref columns, rows) => planner.gather(width, columns, rows),
        TreeWork::Bin(binning, pages) => planner.bin(binning, pages),
        TreeWork::Advance(setup, stage, pages) => planner.advance(setup, stage, pages),
        TreeWork::Sum(job, pages) => planner.sum(job, pages, budget, multiprocessors),
    }
    let Planner { inputs, scratch, mut launches } = planner;
    launches.sizes = [inputs.len(), 8 * work.words(), scratch];
    TreePlan { inputs, scratch, launches }
}

impl Launches {
    /// Queues them. The caller keeps their memory and the workspace alive until they have run.
    pub(crate) fn queue(
        &self,
        device: &Shared,
        stream: &Stream,
        workspace: &DeviceMemory,
        arrays: &TreeArrays,
    ) -> Result<()> {
        let parts = [&arrays.inputs, &arrays.results, &arrays.scratch];
        assert_eq!(parts.map(ExactSizeIterator::len), self.sizes);
        let [inputs, results, scratch] =
            parts.map(|part| workspace.address(part.start, part.len()));
        let value = |field: &Field| match *field {
            Field::Number(number) => number as u64,
            Field::Input(offset) => inputs + offset as u64,
            Field::Results => results,
            Field::Scratch => scratch,
        };
        let entered = device.context.enter()?;
        for Launch { program, name, grid, arguments } in &self.all {
            let mut values: Vec<Vec<_>> =
                arguments.iter().map(|it| it.iter().map(value).collect()).collect();
            let mut pointers: Vec<_> = values.iter_mut().map(|it| it.as_mut_ptr().cast()).collect();
            // SAFETY: the planner gave each kernel its own arguments, and see `Launches`.
            unsafe {
                device.kernel(program, name)?.launch(stream, *grid, &mut pointers, &entered)
            }?;
        }
        Ok(())
    }
}

/// Every program that trees can ask for.
#[cfg(test)]
pub(crate) fn programs() -> Vec<Program> {
    use firesteel_core::tree::BoostingLoss::{Absolute, Logistic, Squared};
    use firesteel_core::tree::Statistic::{Counts, Moments, Weights};

    let statistics =
        [Counts(2), Weights(2), Moments { is_weighted: false }, Moments { is_weighted: true }];
    let mut all = vec![binning::program()];
    for bin_bytes in [1, 2] {
        all.extend([Logistic, Squared, Absolute].map(|loss| tiles::advancing(loss, bin_bytes)));
        all.extend(statistics.map(|statistic| histograms::program(statistic, bin_bytes)));
    }
    all
}
