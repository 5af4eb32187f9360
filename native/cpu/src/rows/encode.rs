//! Writes rows as a chunk.

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::rows::{ChunkLayout, Kind, Rows};
use firesteel_core::{Element, Moments, Precision};

use super::moments::moments_storing;

/// A shift for dense rows: each feature's median over a few of them. A mean would follow one
/// outlier, and round every other value away.
pub fn typical_row(rows: Rows<'_>) -> Vec<f64> {
    let mut sample = vec![0.0; rows.count().min(15)];
    let step = rows.count() / sample.len() * rows.width;
    let median = |feature: usize| {
        let values = rows.values[feature..].iter().step_by(step);
        sample.iter_mut().zip(values).for_each(|(to, value)| *to = *value);
        let middle = sample.len() / 2;
        *sample.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    (0..rows.width).map(median).collect()
}

/// Writes a chunk to memory that is aligned for `f64`. Dense rows are stored less `shift`, and
/// their moments are returned.
pub fn encode(
    rows: Rows<'_>,
    layout: ChunkLayout,
    shift: &[f64],
    chunk: &mut [u8],
) -> Option<Moments> {
    let [labels, weights, pointers, values, columns] = layout.parts();
    let stored_weights = if layout.is_weighted { rows.weights } else { &[] };
    chunk[labels].copy_from_slice(cast_slice(rows.labels));
    chunk[weights].copy_from_slice(cast_slice(stored_weights));
    chunk[pointers].copy_from_slice(cast_slice(rows.pointers));
    chunk[columns].copy_from_slice(cast_slice(rows.columns));
    match layout.precision {
        Precision::Single => encode_values::<f32>(rows, shift, cast_slice_mut(&mut chunk[values])),
        Precision::Double => encode_values::<f64>(rows, shift, cast_slice_mut(&mut chunk[values])),
    }
}

fn encode_values<T: Element>(rows: Rows<'_>, shift: &[f64], stored: &mut [T]) -> Option<Moments> {
    if rows.kind() == Kind::Dense {
        return Some(moments_storing(rows, shift, stored, T::from_f64));
    }
    stored.iter_mut().zip(rows.values).for_each(|(to, &from)| *to = T::from_f64(from));
    None
}
