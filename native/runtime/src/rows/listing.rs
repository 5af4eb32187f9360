//! Puts together one partition's answer to a [`List`], a chunk at a time.

use bytemuck::{Pod, cast_slice_mut};
use firesteel_core::pass::{Generator, List, Nearest};
use firesteel_core::rows::{ChunkLayout, Kind, Numbers};
use firesteel_core::{Error, Precision, Result, zeroed};

/// Copies a chunk's bytes from an offset on.
type Read<'a> = &'a dyn Fn(usize, &mut [u8]) -> Result<()>;

pub(super) struct Listing {
    partition: f64,
    /// Those from each kind of row.
    records: [Vec<f64>; 2],
    /// For draws: how many are expected, and how far each kind has come.
    draws: Option<(f64, [Drawing; 2])>,
    /// For rows: the numbers of this partition's, and their places in the question.
    wanted: Vec<(usize, f64)>,
}

#[derive(Clone, Copy)]
struct Drawing {
    generator: Generator,
    /// The row whose random number is next.
    next: usize,
    distances: f64,
}

impl Listing {
    pub(super) fn new(list: &List<'_>, partition: usize) -> Result<Self> {
        let (records, draws, wanted) = Default::default();
        let mut listing = Self { partition: partition as f64, records, draws, wanted };
        match list {
            List::Nearest(_) => {}
            List::Draws(_, draw) => {
                let state = draw.states.get(partition).ok_or_else(|| {
                    Error::InvalidArgument(format!("partition {partition} has no generator"))
                })?;
                let generator = Generator::from_halves(*state);
                listing.draws =
                    Some((draw.expected, [Drawing { generator, next: 0, distances: 0.0 }; 2]));
            }
            List::Rows(_, ids) => {
                let own = ids.iter().enumerate().filter(|(_, id)| id[0] == listing.partition);
                listing.wanted = own.map(|(place, id)| (id[1] as usize, place as f64)).collect();
            }
        }
        Ok(listing)
    }

    /// Answers a draw by saying that it needs the centres that were left out.
    pub(super) fn lack_distances(&mut self) {
        if let Some((_, drawings)) = &mut self.draws {
            drawings[0].distances = f64::NAN;
        }
    }

    pub(super) fn take_nearest(&mut self, kind: Kind, numbers: &Numbers, found: &[Nearest]) {
        let records = &mut self.records[kind as usize];
        let Some((expected, drawings)) = &mut self.draws else {
            return records.extend(found.iter().map(|nearest| nearest.centre as f64));
        };
        let Drawing { generator, next, distances } = &mut drawings[kind as usize];
        *distances += found.iter().map(|nearest| nearest.distance).sum::<f64>();
        // The whole total will be no less, so a row that misses this has no chance.
        let threshold = *expected / *distances;
        for (row, nearest) in found.iter().enumerate() {
            let number = numbers.get(row);
            (*next..number).for_each(|_| _ = generator.uniform());
            *next = number + 1;
            let key = generator.uniform() / nearest.distance;
            if key < threshold {
                records.extend([self.partition, number as f64, key]);
            }
        }
    }

    pub(super) fn take_rows(
        &mut self,
        layout: ChunkLayout,
        numbers: &Numbers,
        width: usize,
        read: Read<'_>,
    ) -> Result<()> {
        for &(number, place) in &self.wanted {
            let Some(row) = numbers.find(number, layout.rows) else { continue };
            let records = &mut self.records[layout.kind as usize];
            records.push(place);
            records.append(&mut stored_row(layout, row, width, read)?);
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Vec<f64> {
        let [mut records, later] = self.records;
        records.extend(later);
        let Some((expected, [dense, sparse])) = self.draws else { return records };
        let distances = dense.distances + sparse.distances;
        let likely =
            records.as_chunks::<3>().0.iter().filter(|[.., key]| *key < expected / distances);
        likely.chain([&[self.partition, -1.0, distances]]).flatten().copied().collect()
    }
}

fn stored_row(layout: ChunkLayout, row: usize, width: usize, read: Read<'_>) -> Result<Vec<f64>> {
    fn elements<T: Pod + Default>(
        read: Read<'_>,
        part: usize,
        first: usize,
        count: usize,
    ) -> Result<Vec<T>> {
        let mut elements = zeroed(count)?;
        if count > 0 {
            read(part + first * size_of::<T>(), cast_slice_mut(&mut elements))?;
        }
        Ok(elements)
    }
    let [_, _, pointers, values, columns] = layout.parts().map(|part| part.start);
    let widened = |first, count| match layout.precision {
        Precision::Double => elements(read, values, first, count),
        Precision::Single => elements::<f32>(read, values, first, count)
            .map(|all| all.into_iter().map(f64::from).collect()),
    };
    if layout.kind == Kind::Dense {
        return widened(row * width, width);
    }
    let ends = elements::<u32>(read, pointers, row, 2)?;
    let (first, count, mut whole) =
        (ends[0] as usize, (ends[1] - ends[0]) as usize, zeroed(width)?);
    for (column, value) in
        elements::<u32>(read, columns, first, count)?.into_iter().zip(widened(first, count)?)
    {
        whole[column as usize] = value;
    }
    Ok(whole)
}
