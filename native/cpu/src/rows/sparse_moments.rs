//! The moments of sparse rows, at a cost for each stored value only.
//!
//! Columns are dealt to shards, which threads can work on at once. Each column still meets its
//! values in the rows' order, so the threads change no bit.

use std::collections::BTreeMap;

use firesteel_core::rows::Rows;
use firesteel_core::{Moment, Moments, Precision};
use parking_lot::Mutex;

use super::moments::Column;
use crate::WorkerPool;
use crate::simd::prefetch;

/// With several shards for each thread, a frequent column does not hold the others up.
const SHARDS: usize = 64;
/// The features that one thread finishes at a time.
const FINISHED_AT_ONCE: usize = 32 << 10;
/// The share of the weight that a nearly full column may lack.
const LACK: f64 = 1.0 / 64.0;

/// Collects the moments of rows whose weights are positive and whose columns rise.
#[derive(Default)]
pub struct SparseMoments {
    width: usize,
    weight: f64,
    /// The columns, shard by shard. It is empty until the first rows come.
    columns: Vec<Column>,
    /// Each shard's nearly full columns, or `None` while every weight is 1 and so sums exactly.
    nearly_full: Option<Vec<NearlyFull>>,
}

/// The columns that rows of nearly all the weight store, by their index in the shard. For these,
/// subtracting the column's weight from the total would cancel.
type NearlyFull = BTreeMap<u32, Lack>;

/// The weight of the rows that do not store a column, up to some row of the present chunk.
struct Lack {
    weight: f64,
    next_row: usize,
}

/// One chunk's weights, and the total weight before each of its rows and after the last.
#[derive(Default)]
struct Weights {
    each: Vec<f64>,
    totals: Vec<f64>,
}

/// One stored value.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// The column's index in its shard.
    index: u32,
    row: u32,
    value: f64,
}

/// One chunk's values, sorted by shard.
#[derive(Default)]
pub struct ShardedEntries {
    entries: Vec<Entry>,
    /// Where each shard's entries start, and where the last one's end.
    starts: Vec<usize>,
    weights: Vec<f64>,
}

fn as_stored(value: f64, storage: Precision) -> f64 {
    if storage == Precision::Single { f64::from(value as f32) } else { value }
}

impl ShardedEntries {
    /// The memory that each value takes.
    pub const BYTES_PER_VALUE: usize = size_of::<Entry>();

    /// Takes a chunk's rows in place of the last ones.
    pub fn set(&mut self, rows: Rows<'_>, storage: Precision) {
        let mut next = [0; SHARDS];
        rows.columns.iter().for_each(|&column| next[column as usize % SHARDS] += 1);
        let mut end = 0;
        for start in &mut next {
            end += std::mem::replace(start, end);
        }
        self.starts = next.into_iter().chain([end]).collect();
        self.entries.resize(end.max(self.entries.len()), Entry::default());
        for row in 0..rows.count() {
            let span = rows.span(row);
            for (&column, &value) in rows.columns[span.clone()].iter().zip(&rows.values[span]) {
                let (next, index) = (&mut next[column as usize % SHARDS], column / SHARDS as u32);
                self.entries[*next] =
                    Entry { index, row: row as u32, value: as_stored(value, storage) };
                *next = next.wrapping_add(1);
            }
        }
        rows.weights.clone_into(&mut self.weights);
    }

    fn of(&self, shard: usize) -> &[Entry] {
        &self.entries[self.starts[shard]..self.starts[shard + 1]]
    }
}

impl Weights {
    /// Adds a weighted value to its column.
    #[inline(always)]
    fn add(&self, Entry { index, row, value }: Entry, column: &mut Column, full: &mut NearlyFull) {
        let (row, weight) = (row as usize, self.each[row as usize]);
        if column.weight + weight > self.totals[row + 1] * (1.0 - LACK) {
            // Subtraction is exact enough only for a column that was not nearly full before.
            let fresh = (self.totals[row] - column.weight).max(0.0);
            let lack = full.entry(index).or_insert(Lack { weight: fresh, next_row: row });
            let weight = if self.catch_up(lack, row) { lack.weight } else { fresh };
            *lack = Lack { weight, next_row: row + 1 };
        }
        column.follow(value, weight);
    }

    /// Counts the rows up to `end` as lacking a column. Returns whether it is still nearly full.
    fn catch_up(&self, lack: &mut Lack, end: usize) -> bool {
        (lack.next_row..end).all(|row| {
            lack.weight += self.each[row];
            lack.weight < LACK * self.totals[row + 1]
        })
    }

    fn end_chunk(&self, full: &mut NearlyFull) {
        full.retain(|_, lack| {
            let is_nearly_full = self.catch_up(lack, self.each.len());
            lack.next_row = 0;
            is_nearly_full
        });
    }
}

impl SparseMoments {
    /// The memory that each feature takes.
    pub const BYTES_PER_FEATURE: usize = size_of::<Column>();

    /// The moments of no rows of this width.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// The columns in a shard. It is odd, so that neighbouring columns do not share a cache set.
    fn pitch(&self) -> usize {
        self.width.div_ceil(SHARDS) | 1
    }

    /// Counts a chunk's weight. Returns its weights, unless all so far have been 1.
    fn start_chunk(&mut self, weights: &[f64]) -> Option<Weights> {
        let pitch = self.pitch();
        self.columns.resize(SHARDS * pitch, Column::default());
        if self.nearly_full.is_none() && weights.iter().all(|&weight| weight == 1.0) {
            self.weight += weights.len() as f64;
            return None;
        }
        let nearly_full = |shard: &[Column]| {
            let lacks = (0..).zip(shard).map(|(index, it)| (index, self.weight - it.weight));
            let few = lacks.filter(|&(_, lack)| lack < LACK * self.weight);
            few.map(|(index, weight)| (index, Lack { weight, next_row: 0 })).collect()
        };
        self.nearly_full
            .get_or_insert_with(|| self.columns.chunks(pitch).map(nearly_full).collect());
        let mut totals = vec![self.weight];
        totals.extend(weights.iter().map(|weight| {
            self.weight += weight;
            self.weight
        }));
        Some(Weights { each: weights.into(), totals })
    }

    /// Takes in one chunk, on this thread.
    pub fn add(&mut self, rows: Rows<'_>, storage: Precision) {
        let (weights, pitch) = (self.start_chunk(rows.weights), self.pitch());
        let place = |column: u32| column as usize % SHARDS * pitch + column as usize / SHARDS;
        let full = self.nearly_full.as_deref_mut().unwrap_or_default();
        for row in 0..rows.count() {
            for at in rows.span(row) {
                // A wide row's columns are seldom in the cache, so this asks for a later one.
                if let Some(&later) = rows.columns.get(at + 24) {
                    prefetch(self.columns.as_ptr().wrapping_add(place(later)));
                }
                let (feature, value) = (rows.columns[at], as_stored(rows.values[at], storage));
                let column = &mut self.columns[place(feature)];
                let Some(weights) = &weights else {
                    column.add_or_start(value, 1.0);
                    continue;
                };
                let entry = Entry { index: feature / SHARDS as u32, row: row as u32, value };
                weights.add(entry, column, &mut full[feature as usize % SHARDS]);
            }
        }
        weights.inspect(|weights| full.iter_mut().for_each(|full| weights.end_chunk(full)));
    }

    /// Takes in some chunks in order, with each shard on any thread.
    pub fn add_sharded(
        &mut self,
        (workers, threads): (&WorkerPool, usize),
        chunks: &[&ShardedEntries],
    ) {
        let (mut rest, pitch) = (chunks, self.pitch());
        while !rest.is_empty() {
            // The first chunk that has weights needs the columns as the chunks before it left them.
            let is_plain = |it: &&&ShardedEntries| it.weights.iter().all(|&weight| weight == 1.0);
            let plain = rest.iter().take_while(is_plain).count();
            let count = if plain > 0 && self.nearly_full.is_none() { plain } else { rest.len() };
            let chunks = rest.split_off(..count).expect("there are that many");
            let weights: Vec<_> = chunks.iter().map(|it| self.start_chunk(&it.weights)).collect();
            let mut full = self.nearly_full.iter_mut().flatten();
            let shard = |columns| Mutex::new((columns, full.next()));
            let shards: Vec<_> = self.columns.chunks_mut(pitch).map(shard).collect();
            workers.map(threads, SHARDS, |shard| {
                let (columns, full): &mut (&mut [Column], _) = &mut shards[shard].lock();
                for (chunk, weights) in chunks.iter().zip(&weights) {
                    add_shard(chunk.of(shard), columns, weights.as_ref().zip(full.as_deref_mut()));
                }
            });
        }
    }

    /// The moments, with the zeros that were not stored.
    pub fn finish(self, (workers, threads): (&WorkerPool, usize)) -> Moments {
        let (pitch, nearly_full) = (self.pitch(), self.nearly_full.as_deref().unwrap_or_default());
        let with_zeros = |feature: usize| {
            let (shard, index) = (feature % SHARDS, feature / SHARDS);
            let column = self.columns[shard * pitch + index];
            let lack = nearly_full.get(shard).and_then(|full| full.get(&(index as u32)));
            let lack = lack.map_or(self.weight - column.weight, |lack| lack.weight);
            Moment::merged((column.moment(), column.weight), (Moment::default(), lack))
        };
        let width = if self.columns.is_empty() { 0 } else { self.width };
        // Zeroed memory is not touched yet, so the threads also share its page faults.
        let mut features = bytemuck::zeroed_vec(width);
        let blocks: Vec<_> = features.chunks_mut(FINISHED_AT_ONCE).map(Mutex::new).collect();
        workers.map(threads, blocks.len(), |block| {
            for (moment, feature) in blocks[block].lock().iter_mut().zip(block * FINISHED_AT_ONCE..)
            {
                *moment = with_zeros(feature);
            }
        });
        drop(blocks);
        Moments { weight: self.weight, features }
    }
}

fn add_shard(
    entries: &[Entry],
    columns: &mut [Column],
    weighted: Option<(&Weights, &mut NearlyFull)>,
) {
    let ahead = |at: usize, columns: &[Column]| {
        if let Some(later) = entries.get(at + 16) {
            prefetch(columns.as_ptr().wrapping_add(later.index as usize));
        }
    };
    let Some((weights, full)) = weighted else {
        for (at, entry) in entries.iter().enumerate() {
            ahead(at, columns);
            columns[entry.index as usize].add_or_start(entry.value, 1.0);
        }
        return;
    };
    for (at, &entry) in entries.iter().enumerate() {
        ahead(at, columns);
        weights.add(entry, &mut columns[entry.index as usize], full);
    }
    weights.end_chunk(full);
}

#[cfg(test)]
mod tests {
    use firesteel_core::rows::{Kind, RowBuffer};

    use super::*;

    const WIDTH: usize = 150;

    /// The first columns are nearly full, and far from 0.
    fn chunk(random: &mut fastrand::Rng, is_weighted: bool) -> RowBuffer {
        let mut rows = RowBuffer::new(WIDTH, Kind::Sparse);
        for _ in 0..random.usize(1..400) {
            for column in 0..WIDTH as u32 {
                if random.f64() < if column < 9 { 0.995 } else { 0.1 } {
                    rows.columns.push(column);
                    rows.values.push(random.f64() + if column < 9 { 1e3 } else { 0.0 });
                }
            }
            rows.pointers.push(rows.values.len() as u32);
            rows.labels.push(0.0);
            rows.weights.push(if is_weighted { (random.f64() * 9.0).exp() } else { 1.0 });
        }
        rows
    }

    #[test]
    fn shards_give_the_bits_of_one_thread_and_the_values_of_a_naive_loop() {
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let chunks: Vec<_> = (0..6).map(|at| chunk(&mut random, at == seed)).collect();
            let [mut plain, mut sharded] = [WIDTH; 2].map(SparseMoments::new);
            let mut entries: Vec<_> = chunks.iter().map(|_| ShardedEntries::default()).collect();
            for (chunk, entries) in chunks.iter().zip(&mut entries) {
                plain.add(chunk.rows(), Precision::Double);
                entries.set(chunk.rows(), Precision::Double);
            }
            for wave in entries.chunks(4) {
                sharded.add_sharded((&WorkerPool::new(2), 2), &wave.iter().collect::<Vec<_>>());
            }
            let moments = plain.finish((&WorkerPool::new(1), 1));
            assert_eq!(moments, sharded.finish((&WorkerPool::new(2), 2)));

            for (feature, moment) in (0..).zip(&moments.features) {
                let mut all = Vec::new();
                for rows in chunks.iter().map(RowBuffer::rows) {
                    let value = |row| rows.span(row).find(|&at| rows.columns[at] == feature);
                    let value = |row| value(row).map_or(0.0, |at| rows.values[at]);
                    all.extend((0..rows.count()).map(|row| (rows.weights[row], value(row))));
                }
                let mean = all.iter().map(|(w, x)| w * x).sum::<f64>() / moments.weight;
                let squares: f64 = all.iter().map(|(w, x)| w * (x - mean).powi(2)).sum();
                assert!((moment.mean / mean - 1.0).abs() < 1e-11);
                assert!((moment.squares / squares - 1.0).abs() < 1e-9);
            }
        }
    }
}
