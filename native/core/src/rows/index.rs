//! Checks of the index of a caller's compressed sparse rows.

use crate::{Error, Result, require};

/// Refuses row pointers, from that of `first_row` on, unless they rise within so many values.
pub fn check_pointers(ends: &[i32], first_row: usize, values: usize) -> Result<()> {
    // A loop that cannot stop early is vectorized.
    let pairs = ends.iter().zip(ends.get(1..).unwrap_or_default());
    let rises = pairs.fold(true, |rises, (start, end)| rises & (start <= end));
    if rises && matches!(*ends, [first, .., last] if first >= 0 && last as usize <= values) {
        return Ok(());
    }
    for (row, pair) in (first_row..).zip(ends.windows(2)) {
        require!(
            0 <= pair[0] && pair[0] <= pair[1] && pair[1] as usize <= values,
            "rowPointers has row {row} from {} to {}, but must rise within the {values} values",
            pair[0],
            pair[1]
        );
    }
    Ok(())
}

/// The refusal of a column that is not among a row's features.
pub fn bad_column(row: usize, column: i32, width: usize) -> Error {
    Error::InvalidArgument(format!("row {row} has column {column}, but there are {width} features"))
}
