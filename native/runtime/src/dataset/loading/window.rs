//! Some rows of a batch, with all that they have but their features. It refuses what no model can
//! be fitted to.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use firesteel_core::rows::{Kind, RowBuffer, Rows, bad_column, check_pointers};
use firesteel_core::{Element, Error, Precision, Result, ranges, require};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::rows::{first_beyond, first_outside};
use parking_lot::Mutex;

use super::Batch;
use super::features::{Features, Source, append_widened};

/// The values that one task checks.
const CHECKED_AT_ONCE: usize = 16 << 10;

pub(super) struct Window {
    /// The rows, without values or columns. Their pointers are into the caller's arrays.
    pub(super) targets: RowBuffer,
    /// The first row's index in the caller's arrays.
    start: usize,
    /// The first row's number in messages.
    first_number: usize,
    /// The largest magnitude that can be stored.
    largest: f64,
}

impl Window {
    pub(super) fn new(width: usize, storage: Precision) -> Self {
        let largest = if storage == Precision::Single { f32::MAX.into() } else { f64::MAX };
        Self { targets: RowBuffer::new(width, Kind::Dense), start: 0, first_number: 0, largest }
    }

    pub(super) fn kind(&self) -> Kind {
        self.targets.rows().kind()
    }

    /// Moves to some rows of a batch, whose arrays' rows are numbered from `first_number`.
    pub(super) fn read<T: Element>(
        &mut self,
        batch: &Batch<'_, T>,
        rows: Range<usize>,
        first_number: usize,
    ) -> Result<()> {
        (self.start, self.first_number) = (rows.start, first_number + rows.start);
        self.targets.clear();
        let RowBuffer { labels, weights, offsets, .. } = &mut self.targets;
        for (given, to) in
            [(batch.labels, labels), (batch.weights, weights), (batch.offsets, offsets)]
        {
            given.map_or(Ok(()), |given| append_widened(given, rows.clone(), to))?;
        }
        self.check_targets()?;
        let RowBuffer { labels, weights, numbers, pointers, .. } = &mut self.targets;
        labels.resize(rows.len(), 0.0);
        weights.resize(rows.len(), 1.0);
        if let Some(given) = batch.numbers {
            numbers.resize(rows.len(), 0);
            given.read(rows.start, cast_slice_mut(numbers))?;
        }
        pointers.clear();
        if let Some(index) = batch.index {
            pointers.resize(rows.len() + 1, 0);
            index.pointers.read(rows.start, cast_slice_mut(pointers))?;
            check_pointers(cast_slice_mut(pointers), rows.start, batch.stored_values())?;
        }
        Ok(())
    }

    fn check_targets(&self) -> Result<()> {
        let RowBuffer { labels, weights, offsets, .. } = &self.targets;
        for (name, all) in [("offset", offsets), ("label", labels)] {
            if let Some(row) = first_beyond(all, f64::MAX) {
                let (number, value) = (self.first_number + row, all[row]);
                return Err(Error::InvalidArgument(format!(
                    "the {name} of row {number} is {value}"
                )));
            }
        }
        for (number, weight) in (self.first_number..).zip(weights) {
            require!(
                (0.0..f64::INFINITY).contains(weight),
                "the weight of row {number} is {weight:?}, but must be finite and not negative"
            );
        }
        Ok(())
    }

    /// Where some rows' values lie in the caller's arrays.
    pub(super) fn span(&self, rows: Range<usize>) -> Range<usize> {
        let RowBuffer { width, pointers, .. } = &self.targets;
        let at =
            |row: usize| pointers.get(row).map_or((self.start + row) * width, |&at| at as usize);
        at(rows.start)..at(rows.end)
    }

    /// Refuses any bad one among values and columns that start at `first` in the caller's arrays.
    pub(super) fn check(&self, first: usize, (values, columns): (&[f64], &[u32])) -> Result<()> {
        let RowBuffer { width, pointers, .. } = &self.targets;
        let number = |index: usize| match self.kind() {
            Kind::Dense => self.first_number + (first + index) / width - self.start,
            Kind::Sparse => {
                self.first_number + pointers.partition_point(|&end| end as usize <= first + index)
                    - 1
            }
        };
        if let Some(index) = first_outside(columns, *width) {
            return Err(bad_column(number(index), columns[index] as i32, *width));
        }
        let Some(index) = first_beyond(values, self.largest) else { return Ok(()) };
        let value = values[index];
        Err(Error::InvalidArgument(format!(
            "feature {} of row {} is {value:?}{}",
            columns.get(index).map_or((first + index) % width, |&column| column as usize),
            number(index),
            if value.is_finite() { ", too large to store" } else { ", but must be finite" }
        )))
    }

    /// Checks some rows' features, and keeps none of them.
    pub(super) fn vet(
        &self,
        team: (&WorkerPool, usize),
        source: &dyn Source,
        rows: Range<usize>,
    ) -> Result<()> {
        let check = |span: Range<usize>, features: &dyn Features| {
            if let Some(borrowed) = features.borrow(span.clone()) {
                return self.check(span.start, borrowed);
            }
            let (mut values, mut columns) = (Vec::new(), Vec::new());
            features.append(span.clone(), &mut values, &mut columns)?;
            self.check(span.start, (&values, &columns))
        };
        let spans: Vec<_> = ranges(self.span(rows), CHECKED_AT_ONCE).collect();
        if team.1 == 1 || spans.len() < 4 {
            return spans.into_iter().try_for_each(|span| check(span, source));
        }
        let outcomes: Vec<_> = spans.iter().map(|_| Mutex::new(Ok(()))).collect();
        let task = |index: usize, features: &dyn Features| {
            *outcomes[index].lock() = check(spans[index].clone(), features);
        };
        source.share(team, spans.len(), &task)?;
        outcomes.into_iter().try_for_each(Mutex::into_inner)
    }

    /// Appends some rows to a buffer, with their columns in order. The copy is what is checked, so
    /// another thread that changes the caller's arrays cannot slip a bad column in.
    pub(super) fn append(
        &self,
        features: &dyn Features,
        rows: Range<usize>,
        to: &mut RowBuffer,
    ) -> Result<()> {
        let (span, first_row, first) = (self.span(rows.clone()), to.labels.len(), to.values.len());
        features.append(span.clone(), &mut to.values, &mut to.columns)?;
        self.check(span.start, (&to.values[first..], to.columns.get(first..).unwrap_or_default()))?;
        to.extend_targets(self.targets.rows(), rows.clone());
        if self.kind() == Kind::Sparse {
            let ends = &self.targets.pointers[rows.start + 1..=rows.end];
            to.pointers.extend(ends.iter().map(|&end| (end as usize - span.start + first) as u32));
            to.sort_columns(first_row);
        }
        Ok(())
    }

    /// Some dense rows where they lie, and not yet checked, if they can be used so.
    pub(super) fn borrow<'a>(
        &'a self,
        features: &'a dyn Features,
        rows: Range<usize>,
    ) -> Option<Rows<'a>> {
        let (values, _) = features.borrow(self.span(rows.clone()))?;
        (self.kind() == Kind::Dense).then(|| self.targets.rows().with_dense(rows, values))
    }
}
