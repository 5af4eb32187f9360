//! A simulated device's lane, whose queues advance in a random order whenever it is polled.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::device::{
    DeviceProduct, DotsRows, Lane, Lines, MARKERS, MOST_CHUNKS, Multiplies, PassArrays,
    PlacedChunk, Queue, RowTask, RunsPasses, RunsPrograms, SLOTS,
};
use firesteel_core::formula::{PlacedProgram, Program, VectorBackend};
use firesteel_core::message::{decode, encode};
use firesteel_core::passes::{Request, Sizes, Total};
use firesteel_core::rows::{Chunk, ChunkLayout, Kind};
use firesteel_core::tree::{GrowsTrees, TreeArrays, TreePlan, TreeWork};
use firesteel_core::{Element, Precision, Result};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::formula::HostVectors;
use firesteel_cpu::passes::Kernel;

use super::simulated::{Machine, Memory, poisoned};
use super::simulated_compute_stream::Milestone;
use super::simulated_trees;

/// Stands for the tables that the kernels of trees would read.
const TABLES: &[u8] = b"tables";

/// The point in a queue after some number of its steps.
#[derive(Clone, Copy)]
struct Position {
    queue: usize,
    after: usize,
}

enum Step {
    Upload(usize, Lines),
    Download(Lines, usize),
    Multiply(DeviceProduct),
    Follow(Position),
    FollowComputeStream(Milestone),
    /// A pass, a chunk and where it is, its first slot, and whether it is the first.
    AddRows((Request, PassArrays), ChunkLayout, Arc<Memory>, usize, usize, bool),
    /// This has the length of the sums.
    TotalRows(usize, PassArrays),
    Clear(Range<usize>),
    /// The bytes that the workspace must have by now, and those that it then gets, each with its start.
    Exchange([(usize, Vec<u8>); 2]),
    /// The bytes of a list in the workspace, and those of a chunk's columns.
    Renumber(Range<usize>, Arc<Memory>, Range<usize>),
    Program(PlacedProgram, Arc<Memory>),
    /// Some bytes of the vectors' memory, an offset in the workspace, and whether they go there.
    Copy(Arc<Memory>, Range<usize>, usize, bool),
}

pub(super) struct SimulatedLane {
    machine: Machine,
    random: fastrand::Rng,
    slots: Vec<Vec<u64>>,
    is_busy: [bool; SLOTS],
    queues: [VecDeque<Step>; 3],
    /// Each queue advances on one poll in this many. It changes with each call.
    eagerness: [u8; 3],
    done: [usize; 3],
    markers: [Position; MARKERS],
    workspace: Option<Arc<Memory>>,
}

impl SimulatedLane {
    pub(super) fn new(machine: Machine, slot_bytes: usize) -> Self {
        Self {
            random: fastrand::Rng::with_seed(machine.creations.fetch_add(1, SeqCst) as u64),
            machine,
            slots: vec![poisoned(slot_bytes); SLOTS],
            is_busy: [false; SLOTS],
            queues: Default::default(),
            eagerness: [4; 3],
            done: [0; 3],
            markers: [Position { queue: 0, after: 0 }; MARKERS],
            workspace: None,
        }
    }

    fn is_reached(&self, position: Position) -> bool {
        self.done[position.queue] >= position.after
    }

    fn push(&mut self, call: &'static str, queue: Queue, step: Step) -> Result<()> {
        self.machine.operate(call)?;
        if let Step::Upload(slot, _) | Step::Download(_, slot) = step {
            assert!(!std::mem::replace(&mut self.is_busy[slot], true), "slot {slot} is in use");
        }
        self.queues[queue as usize].push_back(step);
        Ok(())
    }

    pub(super) fn follow_compute_stream(
        &mut self,
        queue: Queue,
        milestone: Milestone,
    ) -> Result<()> {
        self.push("lead", queue, Step::FollowComputeStream(milestone))
    }

    fn advance(&mut self) {
        for queue in 0..3 {
            let is_ready = match self.queues[queue].front() {
                Some(Step::Follow(position)) => self.is_reached(*position),
                step => step.is_some(),
            };
            if is_ready && self.random.u8(0..self.eagerness[queue]) == 0 {
                let step = self.queues[queue].pop_front().unwrap();
                self.execute(step);
                self.done[queue] += 1;
            }
        }
    }

    fn execute(&mut self, step: Step) {
        if let Step::FollowComputeStream(milestone) = &step {
            return milestone.reach();
        }
        let workspace = self.workspace.as_ref().unwrap();
        if let Step::AddRows(pass, layout, memory, offset, slot, is_first) = &step {
            let stored = memory.words.lock()[offset / 8..][..layout.bytes() / 8].to_vec();
            let chunk = Chunk { layout: *layout, bytes: bytemuck::cast_slice(&stored) };
            let mut words = workspace.words.lock();
            return add_rows(pass, chunk, *slot, *is_first, bytemuck::cast_slice_mut(&mut words));
        }
        let mut words = workspace.words.lock();
        let memory = &mut bytemuck::cast_slice_mut::<_, u8>(&mut words)[..workspace.bytes];
        match step {
            Step::Upload(slot, Lines { offset, width, count, pitch }) => {
                let staged = &bytemuck::cast_slice(&self.slots[slot])[..width * count];
                for (line, bytes) in staged.chunks(width).enumerate() {
                    memory[offset + line * pitch..][..width].copy_from_slice(bytes);
                }
                self.machine.uploaded_bytes.fetch_add(staged.len(), SeqCst);
                self.is_busy[slot] = false;
            }
            Step::Download(Lines { offset, width, count, pitch }, slot) => {
                let staged = &mut bytemuck::cast_slice_mut(&mut self.slots[slot])[..width * count];
                for (line, bytes) in staged.chunks_mut(width).enumerate() {
                    bytes.copy_from_slice(&memory[offset + line * pitch..][..width]);
                }
                self.is_busy[slot] = false;
            }
            Step::Multiply(product) if product.precision == Precision::Single => {
                multiply::<f32>(&product, bytemuck::cast_slice_mut(&mut words));
            }
            Step::Multiply(product) => {
                multiply::<f64>(&product, bytemuck::cast_slice_mut(&mut words));
            }
            Step::TotalRows(count, PassArrays { scratch, sums, .. }) => {
                let numbers: &mut [f64] = bytemuck::cast_slice_mut(&mut words);
                for at in 0..count {
                    let [high, low] = [0, count].map(|part| sums / 8 + part + at);
                    let partial = [0, 1].map(|part| numbers[scratch / 8 + 2 * at + part]);
                    [numbers[high], numbers[low]] =
                        Total::add_pair([numbers[high], numbers[low]], partial);
                }
            }
            Step::Clear(bytes) => memory[bytes].fill(0),
            Step::Exchange([(inputs_at, inputs), (results_at, results)]) => {
                assert!(memory[inputs_at..].starts_with(&inputs));
                let zeros = &mut memory[results_at..][..results.len()];
                assert!(zeros.iter().all(|&byte| byte == 0));
                zeros.copy_from_slice(&results);
            }
            Step::Renumber(listed, chunks, columns) => {
                let (listed, mut chunks) =
                    (bytemuck::cast_slice::<_, u32>(&memory[listed]), chunks.words.lock());
                let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(&mut chunks)[columns];
                for column in bytemuck::cast_slice_mut::<_, u32>(bytes) {
                    *column = listed.partition_point(|it| it < column) as u32;
                }
            }
            Step::Program(program, vectors) => {
                let results = interpret(&program, &mut vectors.words.lock());
                memory[..8 * results.len()].copy_from_slice(bytemuck::cast_slice(&results));
            }
            Step::Copy(vectors, bytes, at, is_inward) => {
                let mut vectors = vectors.words.lock();
                let vector = &mut bytemuck::cast_slice_mut(&mut vectors)[bytes];
                let own = &mut memory[at..][..vector.len()];
                if is_inward { own.copy_from_slice(vector) } else { vector.copy_from_slice(own) }
            }
            Step::Follow(_) | Step::FollowComputeStream(_) | Step::AddRows(..) => {}
        }
    }
}

fn multiply<T: Element>(product: &DeviceProduct, memory: &mut [T]) {
    let DeviceProduct { alpha, accumulate, a, b, c, .. } = *product;
    assert!([a, b, c].iter().all(|view| view.row_stride == 1 || view.col_stride == 1));
    for (member, sums) in (0..c.batch)
        .map(|member| (member, super::naive(memory, a, memory, b, member)))
        .collect::<Vec<_>>()
    {
        for (place, sum) in sums.into_iter().enumerate() {
            let element = &mut memory[c.index(member, place / c.cols, place % c.cols)];
            *element = T::from_f64(alpha * sum + if accumulate { element.to_f64() } else { 0.0 });
        }
    }
}

/// Has the host run a program on copies of its buffers.
fn interpret(placed: &PlacedProgram, words: &mut [u64]) -> Vec<f64> {
    let host = HostVectors { workers: Box::new(WorkerPool::new(1)), threads: 1 };
    let numbers: &mut [f64] = bytemuck::cast_slice_mut(words);
    let places = || placed.buffers.iter().map(|bytes| bytes.start / 8..bytes.end / 8);
    let copy = |place: Range<usize>| {
        let buffer = host.allocate(place.len()).unwrap();
        host.write(&buffer, numbers[place].into()).map(|()| buffer).unwrap()
    };
    let buffers = &places().map(copy).collect::<Vec<_>>();
    let PlacedProgram { shape, steps, summed_by_set, .. } = placed;
    let (shape, dots) = (*shape, placed.dots());
    let program = Program { shape, steps, buffers, numbers: &placed.numbers, dots, summed_by_set };
    let results = host.run(&program).unwrap();
    for (place, buffer) in places().zip(buffers) {
        numbers[place].copy_from_slice(&host.read(buffer).unwrap());
    }
    results
}

/// The request as the workspace has it. Its vector may have come from the device's memory.
fn as_placed(request: &Request, vector: &[f64]) -> Request {
    if vector.is_empty() {
        return request.clone();
    }
    let mut placed: Request = decode(&encode(request).unwrap()).unwrap();
    placed.set_vector(vector.into());
    placed
}

/// Stands for the numbers that a kernel would read.
fn inputs(request: &Request, kind: Kind) -> Vec<f64> {
    if let Request::Draw(draw) = request {
        assert!(kind == Kind::Sparse || !draw.centres.needs_sparse_rows(), "all rows are sparse");
    }
    (0..request.sizes().width).map(|at| (2 * at + kind as usize) as f64).collect()
}

/// Checks that the inputs have arrived, and has the CPU compute the pass.
fn add_rows(
    (request, arrays): &(Request, PassArrays),
    chunk: Chunk<'_>,
    first_slot: usize,
    is_first: bool,
    memory: &mut [f64],
) {
    assert!(memory[arrays.origin.start / 8..].starts_with(request.origin()));
    assert_eq!(
        memory[arrays.inputs.start / 8..arrays.inputs.end / 8],
        inputs(request, chunk.layout.kind)
    );
    let Sizes { sums, row_values, .. } = request.sizes();
    let Range { start, end } = arrays.vector;
    let request = &as_placed(request, &memory[start / 8..end / 8]);
    let scratch = &mut memory[arrays.scratch / 8 + first_slot * row_values..];
    let mut output = vec![0.0; sums + chunk.layout.rows * row_values];
    Kernel::new(request).compute(chunk, &mut output);
    if sums == 0 {
        return scratch[..output.len()].copy_from_slice(&output);
    }
    for (partial, sum) in scratch.as_chunks_mut().0.iter_mut().zip(output) {
        *partial = Total::add_pair(if is_first { [0.0; 2] } else { *partial }, [sum, 0.0]);
    }
}

impl RunsPasses for SimulatedLane {
    type Plan = (Request, RowTask);

    fn inputs(&self, request: &Request, kind: Kind) -> Vec<f64> {
        inputs(request, kind)
    }

    fn slot_bytes(&self, request: &Request, _: Kind) -> usize {
        24 * request.sizes().row_values
    }

    fn is_order_free(&self, _: &Request, kind: Kind) -> bool {
        kind == Kind::Sparse
    }

    fn plan(&self, request: &Request, task: RowTask) -> (Self::Plan, usize) {
        (
            (request.clone(), task),
            16 * request.sizes().sums + task.slots * self.slot_bytes(request, task.kind),
        )
    }

    fn add_rows(
        &mut self,
        (request, task): &Self::Plan,
        arrays: &PassArrays,
        chunks: &[PlacedChunk<'_, Memory>],
        is_first: bool,
    ) -> Result<()> {
        let longest = chunks.iter().map(|chunk| chunk.layout.rows).max().unwrap();
        assert!(chunks.len() <= MOST_CHUNKS && chunks.len() * longest <= task.slots);
        for (index, &PlacedChunk { layout, memory, offset }) in chunks.iter().enumerate() {
            assert!(offset.is_multiple_of(256));
            let memory = Arc::clone(memory.or(self.workspace.as_ref()).unwrap());
            let step = Step::AddRows(
                (request.clone(), arrays.clone()),
                layout,
                memory,
                offset,
                index * longest,
                is_first && index == 0,
            );
            self.push("add_rows", Queue::Compute, step)?;
        }
        Ok(())
    }

    fn total_rows(&mut self, (request, _): &Self::Plan, arrays: &PassArrays) -> Result<()> {
        self.push(
            "total_rows",
            Queue::Compute,
            Step::TotalRows(request.sizes().sums, arrays.clone()),
        )
    }

    fn renumber(&mut self, listed: Range<usize>, chunks: &[PlacedChunk<'_, Memory>]) -> Result<()> {
        for &PlacedChunk { layout, memory, offset } in chunks {
            let Range { start, end } = layout.parts().columns;
            let step = Step::Renumber(
                listed.clone(),
                Arc::clone(memory.unwrap()),
                offset + start..offset + end,
            );
            self.push("renumber", Queue::Compute, step)?;
        }
        Ok(())
    }

    fn clear(&mut self, bytes: Range<usize>) -> Result<()> {
        self.push("clear", Queue::Compute, Step::Clear(bytes))
    }
}

impl RunsPrograms for SimulatedLane {
    fn program_bytes(&self, program: &PlacedProgram) -> usize {
        8 * (1 + program.results())
    }

    fn run_program(&mut self, program: PlacedProgram, vectors: &Arc<Memory>) -> Result<()> {
        self.push("run_program", Queue::Compute, Step::Program(program, Arc::clone(vectors)))
    }

    fn copy_in(&mut self, vectors: &Arc<Memory>, from: Range<usize>, to: usize) -> Result<()> {
        self.push("copy_in", Queue::Compute, Step::Copy(Arc::clone(vectors), from, to, true))
    }

    fn copy_out(&mut self, from: usize, vectors: &Arc<Memory>, to: Range<usize>) -> Result<()> {
        self.push("copy_out", Queue::Compute, Step::Copy(Arc::clone(vectors), to, from, false))
    }
}

/// The CPU does the work, whose result arrives only in its turn.
impl GrowsTrees for SimulatedLane {
    type Launches = Box<dyn Fn() -> Vec<u8>>;

    fn plan_trees(&self, work: &TreeWork<'_, Memory>, budget: usize) -> TreePlan<Self::Launches> {
        TreePlan {
            inputs: TABLES.into(),
            scratch: budget / 2,
            launches: simulated_trees::prepare(work),
        }
    }

    fn run_trees(&mut self, launches: &Self::Launches, arrays: &TreeArrays) -> Result<()> {
        let parts = [(arrays.inputs.start, TABLES.into()), (arrays.results.start, launches())];
        self.push("run_trees", Queue::Compute, Step::Exchange(parts))
    }
}

impl Lane for SimulatedLane {
    type Memory = Memory;

    fn begin(&mut self, workspace: Arc<Memory>) {
        workspace.words.lock().fill(u64::MAX);
        self.begin_on_resident(workspace);
    }

    fn begin_on_resident(&mut self, memory: Arc<Memory>) {
        assert!(self.workspace.replace(memory).is_none());
        self.eagerness = [(); 3].map(|()| [1, 3, 40][self.random.usize(0..3)]);
    }

    fn slot(&mut self, slot: usize) -> Result<Option<&mut [u8]>> {
        self.advance();
        Ok((!self.is_busy[slot]).then(|| bytemuck::cast_slice_mut(&mut self.slots[slot])))
    }

    fn upload(&mut self, slot: usize, to: Lines) -> Result<()> {
        self.push("upload", Queue::Upload, Step::Upload(slot, to))
    }

    fn download(&mut self, from: Lines, slot: usize) -> Result<()> {
        self.push("download", Queue::Download, Step::Download(from, slot))
    }

    fn mark(&mut self, queue: Queue, marker: usize) -> Result<()> {
        let queue = queue as usize;
        self.markers[marker] =
            Position { queue, after: self.done[queue] + self.queues[queue].len() };
        self.machine.operate("mark")
    }

    fn follow(&mut self, queue: Queue, marker: usize) -> Result<()> {
        self.push("follow", queue, Step::Follow(self.markers[marker]))
    }

    fn reached(&mut self, marker: usize) -> Result<bool> {
        self.advance();
        Ok(self.is_reached(self.markers[marker]))
    }

    fn finish(&mut self) -> Result<()> {
        self.machine.operate("finish")?;
        while self.queues.iter().any(|queue| !queue.is_empty()) {
            self.advance();
        }
        self.workspace = None;
        Ok(())
    }
}

impl Multiplies for SimulatedLane {
    fn multiply(&mut self, product: &DeviceProduct) -> Result<()> {
        self.push("multiply", Queue::Compute, Step::Multiply(*product))
    }
}

impl DotsRows for SimulatedLane {
    fn row_dots(&mut self, slot: usize, rows: usize, width: usize) -> Result<()> {
        self.machine.operate("row_dots")?;
        let (vector, rest) =
            bytemuck::cast_slice_mut::<_, f64>(&mut self.slots[slot]).split_at_mut(width);
        let (data, sums) = rest.split_at_mut(rows * width);
        for (row, sum) in data.chunks(width).zip(sums) {
            *sum = row.iter().zip(&*vector).map(|(x, y)| x * y).sum();
        }
        Ok(())
    }
}
