//! New matrices of chosen parts of others.

use firesteel_core::device::Platform;
use firesteel_core::operation::{Function, Operation};
use firesteel_core::{Precision, Result, require};

use super::{Axis, Call, Matrix, checked_size};

impl<P: Platform> Matrix<P> {
    /// The rows with these numbers, in their order.
    pub fn gather_rows(&self, indices: &[i64]) -> Result<Self> {
        let count = self.shape()[0];
        if let Some(at) = indices.iter().position(|&row| row < 0 || row as usize >= count) {
            require!(false, "indices[{at}] is {}, but the matrix has {count} rows", indices[at]);
        }
        let rows = self.result([indices.len(), 1], Precision::Double)?;
        rows.write_slice(&mut indices.iter().map(|&row| row as f64).collect::<Vec<_>>())?;
        self.gathered(&rows)
    }

    /// The rows whose numbers are in a packed column. Those are known to be rows of this matrix.
    pub(super) fn gathered(&self, rows: &Self) -> Result<Self> {
        let out = self.result([rows.len(), self.shape()[1]], self.precision)?;
        if !out.is_empty() {
            let mut call = Call::new();
            let operation = Operation::Gather {
                out: call.write(&out),
                x: call.read(self),
                rows: call.read(rows),
            };
            call.run(&operation)?;
        }
        Ok(out)
    }

    /// The greatest values along an axis, and their indices as `f64`.
    pub fn top_k(&self, count: i64, axis: Axis) -> Result<[Self; 2]> {
        let (count, length) = (checked_size("k", count)?, self.count(axis));
        require!(count <= length, "k is {count}, but there are {length} values to choose from");
        require!(
            length < 1 << 31,
            "there are {length} values to choose from, but the limit is 2^31 - 1"
        );
        let lines = if axis == Axis::All && self.is_empty() {
            self.result([1, 0], self.precision)?
        } else {
            self.lines_of(axis)?
        };
        let shape = [lines.shape()[0], count];
        let both = [self.result(shape, self.precision)?, self.result(shape, Precision::Double)?];
        if !both[0].is_empty() {
            let mut call = Call::new();
            let [values, columns] = both.each_ref().map(|out| call.write(out));
            let x = call.read(&lines);
            call.run(&Operation::TopK { x, values, columns })?;
        }
        Ok(both.map(|out| if axis == Axis::EachColumn { out.transposed() } else { out }))
    }

    /// The rows of each part in turn, or else their columns.
    pub fn concatenate(parts: &[&Self], joins_columns: bool) -> Result<Self> {
        require!(!parts.is_empty(), "parts is empty, but must have a matrix");
        let turn = |it: &Self| if joins_columns { it.transposed() } else { it.clone() };
        let (first, mut length) = (parts[0], 0usize);
        for (index, part) in parts.iter().enumerate() {
            first.check_partner(&format!("parts[{index}]"), part)?;
            require!(
                turn(part).shape()[1] == turn(first).shape()[1],
                "parts[{index}] is {} and parts[0] is {}, but they must have as many {}",
                part.size(),
                first.size(),
                if joins_columns { "rows" } else { "columns" }
            );
            length = length.saturating_add(turn(part).shape()[0]);
        }
        let mut shape = first.shape();
        shape[usize::from(joins_columns)] = length;
        let (out, mut start) = (first.result(shape, first.precision)?, 0);
        for part in parts.iter().map(|part| turn(part)) {
            let end = start + part.shape()[0];
            turn(&out).rows(start..end).map(Function::Copy, [(&part).into()], None)?;
            start = end;
        }
        Ok(out)
    }
}
