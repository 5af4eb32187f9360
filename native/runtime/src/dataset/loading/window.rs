//! Some rows of a batch, with what decides their chunks. It refuses what no model can be fitted to.
//!
//! The calling thread reads a window while the workers wait, so it leaves them all that it can.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_core::rows::{ChunkLayout, Kind, RowBuffer, bad_column, check_pointers};
use firesteel_core::{Element, Error, Precision, Result, ranges, require};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::{first_beyond, first_outside};
use parking_lot::Mutex;

use super::Batch;
use super::source::{Reader, Source, append_widened};

/// The values or labels that one task checks.
const CHECKED_AT_ONCE: usize = 16 << 10;

/// Each list is empty if the batch lacks it. Rows are counted from the window's first.
#[derive(Default)]
pub(super) struct Window {
    width: usize,
    /// The largest magnitude that can be stored.
    largest: f64,
    /// The rows in the caller's arrays.
    rows: Range<usize>,
    /// The number that messages give to the first row of the caller's arrays.
    first_number: usize,
    weights: Vec<f64>,
    offsets: Vec<f64>,
    /// The rows' numbers, or none if they simply follow `first_rank`.
    numbers: Vec<usize>,
    first_rank: usize,
    /// Where sparse rows start in the caller's arrays, and where the last one ends.
    pointers: Vec<u32>,
}

impl Window {
    pub(super) fn new(width: usize, storage: Precision) -> Self {
        let largest = if storage == Precision::Single { f32::MAX.into() } else { f64::MAX };
        Self { width, largest, ..Self::default() }
    }

    pub(super) fn kind(&self) -> Kind {
        if self.pointers.is_empty() { Kind::Dense } else { Kind::Sparse }
    }

    pub(super) fn count(&self) -> usize {
        self.rows.len()
    }

    /// Moves to some rows of a batch, whose arrays' rows are numbered from `first_number`.
    pub(super) fn read<T: Element>(
        &mut self,
        batch: &Batch<'_, T>,
        rows: Range<usize>,
        first_number: usize,
    ) -> Result<()> {
        (self.rows, self.first_number) = (rows.clone(), first_number);
        for (given, to) in [(batch.weights, &mut self.weights), (batch.offsets, &mut self.offsets)]
        {
            to.clear();
            given.map_or(Ok(()), |given| append_widened(given, rows.clone(), to))?;
        }
        self.check_finite("offset", 0, &self.offsets)?;
        for (number, weight) in (first_number + rows.start..).zip(&self.weights) {
            require!(
                (0.0..f64::INFINITY).contains(weight),
                "the weight of row {number} is {weight:?}, but must be finite and not negative"
            );
        }
        self.numbers.resize(batch.numbers.map_or(0, |_| rows.len()), 0);
        if let Some(given) = batch.numbers {
            given.read(rows.start, cast_slice_mut(&mut self.numbers))?;
        }
        self.pointers.resize(batch.index.map_or(0, |_| rows.len() + 1), 0);
        let Some(index) = batch.index else { return Ok(()) };
        let pointers = cast_slice_mut(&mut self.pointers);
        index.pointers.read(rows.start, pointers)?;
        check_pointers(pointers, rows.start, batch.stored_values())
    }

    /// Numbers the rows unless the caller has, and counts them into the totals of all rows and of
    /// those that have weight.
    pub(super) fn number(&mut self, all_rows: &mut usize, kept_rows: &mut usize) {
        let weightless = self.weights.iter().filter(|&&weight| weight == 0.0).count();
        let mut next_rank = *kept_rows;
        if weightless > 0 && self.numbers.is_empty() {
            self.numbers.extend((*all_rows..).zip(&self.weights).map(|(position, &weight)| {
                next_rank += usize::from(weight > 0.0);
                if weight > 0.0 { next_rank - 1 } else { position }
            }));
        }
        self.first_rank = *kept_rows;
        *all_rows += self.count();
        *kept_rows += self.count() - weightless;
    }

    /// Whether the first of some rows has weight, and how many rows in a row are like it.
    pub(super) fn next_run(&self, rows: Range<usize>) -> (bool, usize) {
        let Some(weights) = self.weights.get(rows.clone()) else { return (true, rows.len()) };
        let has_weight = weights[0] > 0.0;
        (has_weight, weights.iter().take_while(|&&weight| (weight > 0.0) == has_weight).count())
    }

    /// The first row that has both weight and an offset.
    pub(super) fn first_offset(&self) -> Option<usize> {
        let has_weight = |row: usize| self.weights.get(row).is_none_or(|&weight| weight > 0.0);
        (0..self.offsets.len()).find(|&row| self.offsets[row] != 0.0 && has_weight(row))
    }

    /// Where some rows' values lie in the caller's arrays.
    pub(super) fn span(&self, rows: Range<usize>) -> Range<usize> {
        let dense = |row: usize| (self.rows.start + row) * self.width;
        let at = |row: usize| self.pointers.get(row).map_or(dense(row), |&at| at as usize);
        at(rows.start)..at(rows.end)
    }

    /// A chunk's layout with some more rows, before the values of repeated columns are summed.
    pub(super) fn grow(&self, layout: ChunkLayout, rows: Range<usize>) -> ChunkLayout {
        let [weights, offsets] =
            [&self.weights, &self.offsets].map(|all| all.get(rows.clone()).unwrap_or_default());
        ChunkLayout {
            rows: layout.rows + rows.len(),
            values: layout.values + self.span(rows).len(),
            is_weighted: layout.is_weighted || weights.iter().any(|&it| it != 1.0 && it != 0.0),
            has_offsets: layout.has_offsets || offsets.iter().any(|&offset| offset != 0.0),
            ..layout
        }
    }

    fn number_of(&self, row: usize) -> usize {
        self.first_number + self.rows.start + row
    }

    fn check_finite(&self, name: &str, first_row: usize, all: &[f64]) -> Result<()> {
        let Some(index) = first_beyond(all, f64::MAX) else { return Ok(()) };
        let (number, value) = (self.number_of(first_row + index), all[index]);
        Err(Error::InvalidArgument(format!("the {name} of row {number} is {value}")))
    }

    /// Refuses any bad one among values and columns that start at `first` in the caller's arrays.
    pub(super) fn check(&self, first: usize, values: &[f64], columns: &[u32]) -> Result<()> {
        let number = |index: usize| {
            self.number_of(match self.kind() {
                Kind::Dense => (first + index) / self.width - self.rows.start,
                Kind::Sparse => {
                    self.pointers.partition_point(|&it| it as usize <= first + index) - 1
                }
            })
        };
        if let Some(index) = first_outside(columns, self.width) {
            return Err(bad_column(number(index), columns[index] as i32, self.width));
        }
        let Some(index) = first_beyond(values, self.largest) else { return Ok(()) };
        let value = values[index];
        Err(Error::InvalidArgument(format!(
            "feature {} of row {} is {value:?}{}",
            columns.get(index).map_or((first + index) % self.width, |&column| column as usize),
            number(index),
            if value.is_finite() { ", too large to store" } else { ", but must be finite" }
        )))
    }

    /// Appends some rows' labels, which are 0 if the batch has none.
    pub(super) fn append_labels(
        &self,
        from: &dyn Reader,
        rows: Range<usize>,
        to: &mut Vec<f64>,
    ) -> Result<()> {
        let first = to.len();
        from.append_labels(self.rows.start + rows.start..self.rows.start + rows.end, to)?;
        to.resize(first + rows.len(), 0.0);
        self.check_finite("label", rows.start, &to[first..])
    }

    /// Checks some rows' labels and features, and keeps none of them.
    pub(super) fn vet(
        &self,
        team: (&WorkerPool, usize),
        source: &dyn Source,
        rows: Range<usize>,
    ) -> Result<()> {
        let labels: Vec<_> = ranges(rows.clone(), CHECKED_AT_ONCE).collect();
        let spans: Vec<_> = ranges(self.span(rows), CHECKED_AT_ONCE).collect();
        let check = |index: usize, from: &dyn Reader| {
            let (mut values, mut columns) = (Vec::new(), Vec::new());
            let Some(span) = index.checked_sub(labels.len()).map(|index| spans[index].clone())
            else {
                return self.append_labels(from, labels[index].clone(), &mut values);
            };
            from.append_columns(span.clone(), &mut columns)?;
            if let Some(values) = from.values(span.clone()) {
                return self.check(span.start, values, &columns);
            }
            from.append_values(span.clone(), &mut values)?;
            self.check(span.start, &values, &columns)
        };
        let count = labels.len() + spans.len();
        if team.1 == 1 || spans.len() < 4 {
            return (0..count).try_for_each(|index| check(index, source));
        }
        let outcomes: Vec<_> = (0..count).map(|_| Mutex::new(Ok(()))).collect();
        source.share(team, count, &|index, from| *outcomes[index].lock() = check(index, from))?;
        outcomes.into_iter().try_for_each(Mutex::into_inner)
    }

    /// Appends some rows to a buffer, with their columns in order. The copy is what is checked, so
    /// another thread that changes the caller's arrays cannot slip a bad column in.
    pub(super) fn append(
        &self,
        from: &dyn Reader,
        rows: Range<usize>,
        to: &mut RowBuffer,
    ) -> Result<()> {
        self.append_all_but_values(from, rows.clone(), to)?;
        self.append_values(from, rows, to)
    }

    /// Does as [`append`](Self::append) does to an empty buffer, but returns the values where they
    /// lie if it can. Dense ones have then not been checked.
    pub(super) fn borrow<'a>(
        &self,
        from: &'a dyn Reader,
        rows: Range<usize>,
        to: &mut RowBuffer,
    ) -> Result<Option<&'a [f64]>> {
        let (span, is_alone) = (self.span(rows.clone()), to.labels.is_empty());
        self.append_all_but_values(from, rows.clone(), to)?;
        match (from.values(span.clone()).filter(|_| is_alone), self.kind()) {
            (Some(values), Kind::Dense) => Ok(Some(values)),
            (Some(values), Kind::Sparse) if to.has_rising_columns(0) => {
                self.check(span.start, values, &to.columns).map(|()| Some(values))
            }
            _ => self.append_values(from, rows, to).map(|()| None),
        }
    }

    fn append_all_but_values(
        &self,
        from: &dyn Reader,
        rows: Range<usize>,
        to: &mut RowBuffer,
    ) -> Result<()> {
        let (earlier, span) = (to.labels.len(), self.span(rows.clone()));
        self.append_labels(from, rows.clone(), &mut to.labels)?;
        // Rows of weight 0 are told apart by their run, and a chunk does not store weights of 1.
        let weights = self.weights.get(rows.clone()).unwrap_or_default();
        to.weights.extend(weights.iter().map(|&weight| if weight == 0.0 { 1.0 } else { weight }));
        to.weights.resize(to.labels.len(), 1.0);
        if !(self.offsets.is_empty() && to.offsets.is_empty()) {
            to.offsets.resize(earlier, 0.0);
            to.offsets.extend_from_slice(self.offsets.get(rows.clone()).unwrap_or_default());
            to.offsets.resize(to.labels.len(), 0.0);
        }
        match self.numbers.get(rows.clone()) {
            Some(numbers) => to.numbers.extend_from_slice(numbers),
            None => to.numbers.extend(self.first_rank + rows.start..self.first_rank + rows.end),
        }
        let (ends, first) = (self.pointers.get(rows.start + 1..=rows.end), to.columns.len());
        let moved = |&end: &u32| (end as usize - span.start + first) as u32;
        to.pointers.extend(ends.unwrap_or_default().iter().map(moved));
        from.append_columns(span, &mut to.columns)
    }

    fn append_values(
        &self,
        from: &dyn Reader,
        rows: Range<usize>,
        to: &mut RowBuffer,
    ) -> Result<()> {
        let (span, first) = (self.span(rows.clone()), to.values.len());
        from.append_values(span.clone(), &mut to.values)?;
        self.check(span.start, &to.values[first..], to.columns.get(first..).unwrap_or_default())?;
        let first_row = to.labels.len() - rows.len();
        if self.kind() == Kind::Sparse && !to.has_rising_columns(first_row) {
            to.sort_columns(first_row);
        }
        Ok(())
    }
}
