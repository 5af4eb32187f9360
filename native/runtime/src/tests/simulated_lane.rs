//! A simulated device's lane, whose queues advance in a random order whenever it is polled.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::device::{
    DeviceProduct, DotsRows, Lane, Lines, MARKERS, MOST_CHUNKS, Multiplies, PlacedChunk, Queue,
    RowPass, RowTask, SLOTS, SumsRows, Work,
};
use firesteel_core::pass::{Centres, Clustering, Point, Scatter, Shape, Sums, add};
use firesteel_core::rows::{Chunk, ChunkLayout, Kind};
use firesteel_core::{Element, Precision, Result};
use firesteel_cpu::rows::Tables;

use super::simulated::{Machine, Memory, poisoned};
use super::simulated_compute_stream::Milestone;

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
    AddRows(RowPass, ChunkLayout, Arc<Memory>, usize, usize, bool),
    TotalRows(RowPass),
    AddToEarlier(RowPass),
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
            Step::TotalRows(RowPass { task, scratch, sums, .. }) => {
                memory.copy_within(scratch..scratch + 8 * task.work.sums(), sums);
            }
            Step::AddToEarlier(RowPass { task, sums, .. }) => {
                let (earlier, total) = bytemuck::cast_slice_mut(&mut words).split_at_mut(sums / 8);
                add(total, &mut earlier[sums / 8 - task.work.sums()..]);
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

/// Makes the question again from what a kernel would read, and has the CPU answer it.
fn add_rows(
    pass: &RowPass,
    chunk: Chunk<'_>,
    first_slot: usize,
    is_first: bool,
    memory: &mut [f64],
) {
    let (task, is_sparse) = (pass.task, pass.task.kind == Kind::Sparse);
    let (inputs, scratch) = memory.split_at_mut(pass.scratch / 8);
    let (model, origin) = (&inputs[pass.model / 8..], &inputs[pass.origin / 8..]);
    let values: Vec<_>;
    let question = match task.work {
        Work::Gradient(shape @ Shape { width, sets }, loss) => {
            let features = model.chunks(sets + usize::from(is_sparse)).take(width);
            values = features.flat_map(|feature| &feature[..sets]).copied().collect();
            let (intercepts, rest) = model[shape.intercepts_at(task.kind)..].split_at(sets);
            Sums::Gradient(Point {
                shape,
                loss,
                coefficients: &values,
                intercepts,
                label_origin: rest[0],
                origin: &origin[..if task.centred > 0 { width } else { 0 }],
                bounds: &[],
            })
        }
        Work::Scatter(width) => {
            Sums::Scatter(Scatter { origin: &origin[..width], label_origin: model[0], norms: &[] })
        }
        Work::Clusters(size) | Work::Nearest(size) => {
            let (Clustering { width, count, .. }, parts) = (size, size.model_parts(task.kind));
            let place = |centre: usize, feature: usize| match task.kind {
                Kind::Sparse => feature * count + centre,
                Kind::Dense => (feature / 16 * count + centre) * 16 + feature % 16,
            };
            let value = |at: usize| model[parts.values + place(at / width, at % width)];
            values = (0..count * width).map(value).collect();
            Sums::Clusters(Centres {
                is_cosine: size.is_cosine,
                is_summed: size.summed > 0,
                longest_row: size.leading - 1,
                origin: &origin[..width],
                bounds: &[],
                norms: &model[..count],
                values: &values,
                anchors: &model[parts.anchors..parts.anchored],
            })
        }
    };
    if let (Work::Nearest(_), Sums::Clusters(centres)) = (task.work, question) {
        let (distances, rest) = scratch.split_at_mut(task.slots);
        for (slot, found) in (first_slot..).zip(Tables::default().nearest(chunk, &centres)) {
            distances[slot] = found.distance;
            bytemuck::cast_slice_mut(rest)[slot] = found.centre as u32;
        }
        return;
    }
    let sums = &mut scratch[..task.work.sums()];
    if is_first {
        sums.fill(0.0);
    }
    Tables::default().add(chunk, &question, sums);
}

impl SumsRows for SimulatedLane {
    fn scratch_bytes(&self, task: &RowTask) -> usize {
        8 * task.work.sums() + task.slots * task.work.slot_bytes()
    }

    fn add_rows(
        &mut self,
        pass: &RowPass,
        chunks: &[PlacedChunk<'_, Memory>],
        is_first: bool,
    ) -> Result<()> {
        let longest = chunks.iter().map(|chunk| chunk.layout.rows).max().unwrap();
        assert!(chunks.len() <= MOST_CHUNKS && chunks.len() * longest <= pass.task.slots);
        for (index, &PlacedChunk { layout, memory, offset }) in chunks.iter().enumerate() {
            assert!(offset.is_multiple_of(256));
            let memory = Arc::clone(memory.or(self.workspace.as_ref()).unwrap());
            let step = Step::AddRows(
                *pass,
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

    fn total_rows(&mut self, pass: &RowPass) -> Result<()> {
        self.push("total_rows", Queue::Compute, Step::TotalRows(*pass))
    }

    fn add_to_earlier(&mut self, pass: &RowPass) -> Result<()> {
        self.push("add_to_earlier", Queue::Compute, Step::AddToEarlier(*pass))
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
