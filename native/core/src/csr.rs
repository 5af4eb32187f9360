//! Checks sparse input, and brings it into the one form that back ends take.

use crate::vectors::no_memory;
use crate::{Error, Result, require, zeroed};

/// Sparse rows, whose columns ascend and do not repeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr {
    /// Where each row starts, and the last ends.
    pub pointers: Vec<i32>,
    /// Each entry's column.
    pub columns: Vec<i32>,
    /// Each entry's value.
    pub values: Vec<f64>,
}

impl Default for Csr {
    fn default() -> Self {
        Self { pointers: vec![0], columns: Vec::new(), values: Vec::new() }
    }
}

/// Checks that pointers start at 0, never fall, and end at the number of entries.
pub fn check_pointers(pointers: &[i32], columns: usize, values: usize) -> Result<()> {
    require!(
        columns == values,
        "columnIndices has length {columns}, but values has length {values}"
    );
    require!(!pointers.is_empty(), "rowPointers is empty, but needs one more than the rows");
    require!(pointers[0] == 0, "rowPointers[0] is {}, but must be 0", pointers[0]);
    for (row, pair) in pointers.windows(2).enumerate() {
        require!(
            pair[0] <= pair[1],
            "rowPointers[{}] is {}, but must not be less than the {} before it",
            row + 1,
            pair[1],
            pair[0]
        );
    }
    let last = pointers[pointers.len() - 1];
    require!(last as usize == values, "rowPointers ends at {last}, but values has length {values}");
    Ok(())
}

/// Checks indices that start at `first` in the array called `name`.
pub fn check_indices(name: &str, indices: &[i32], first: usize, count: usize) -> Result<()> {
    match indices.iter().position(|&index| index < 0 || index as usize >= count) {
        None => Ok(()),
        Some(at) => Err(Error::InvalidArgument(format!(
            "{name}[{}] is {}, but must be at least 0 and less than {count}",
            first + at,
            indices[at]
        ))),
    }
}

impl Csr {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.pointers.len() - 1
    }

    /// One row's columns and values.
    pub fn row(&self, row: usize) -> (&[i32], &[f64]) {
        let entries = self.pointers[row] as usize..self.pointers[row + 1] as usize;
        (&self.columns[entries.clone()], &self.values[entries])
    }

    /// Appends a row whose columns are in any order. Repeated ones are summed, in their order.
    pub fn push_row(&mut self, columns: &[i32], values: &[f64]) -> Result<()> {
        let grown = self.pointers.try_reserve(1).and(self.columns.try_reserve(columns.len()));
        grown
            .and(self.values.try_reserve(values.len()))
            .map_err(|_| no_memory(12 * (self.values.len() + values.len())))?;
        if columns.is_sorted_by(|left, right| left < right) {
            self.columns.extend(columns);
            self.values.extend(values);
        } else {
            let mut order = zeroed(columns.len())?;
            order.iter_mut().zip(columns.iter().zip(0u32..)).for_each(|(to, (&c, i))| *to = (c, i));
            order.sort_unstable();
            for repeats in order.chunk_by(|left, right| left.0 == right.0) {
                self.columns.push(repeats[0].0);
                self.values.push(repeats.iter().map(|&(_, at)| values[at as usize]).sum());
            }
        }
        self.pointers.push(self.values.len().try_into().expect("a block has under 2^31 entries"));
        Ok(())
    }

    /// Keeps only the first rows.
    pub fn truncate(&mut self, rows: usize) {
        self.pointers.truncate(rows + 1);
        self.columns.truncate(self.pointers[rows] as usize);
        self.values.truncate(self.pointers[rows] as usize);
    }

    /// Sorts checked triplets by row alone, and otherwise keeps their order. So the result still
    /// has to pass through [`push_row`](Self::push_row).
    pub fn grouped(rows: usize, in_row: &[i32], columns: &[i32], values: &[f64]) -> Result<Self> {
        let mut pointers = zeroed::<i32>(rows + 1)?;
        in_row.iter().for_each(|&row| pointers[row as usize] += 1);
        (1..=rows).for_each(|row| pointers[row] += pointers[row - 1]);
        let mut all =
            Self { pointers, columns: zeroed(values.len())?, values: zeroed(values.len())? };
        // Each row's end walks back to its start.
        for ((&row, &column), &value) in in_row.iter().zip(columns).zip(values).rev() {
            let position = &mut all.pointers[row as usize];
            *position -= 1;
            (all.columns[*position as usize], all.values[*position as usize]) = (column, value);
        }
        Ok(all)
    }
}
