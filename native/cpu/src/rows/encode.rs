//! Writes rows as a chunk.

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::rows::{ChunkLayout, ChunkParts, Kind, Rows};
use firesteel_core::{Element, Moments, Precision};

use super::moments::moments_storing;

/// Writes a chunk to memory that is aligned for `f64`. Returns the moments of dense rows.
pub fn encode(rows: Rows<'_>, layout: ChunkLayout, chunk: &mut [u8]) -> Option<Moments> {
    let ChunkParts { labels, weights, offsets, pointers, values, columns } = layout.parts();
    let stored_weights = if layout.is_weighted { rows.weights } else { &[] };
    chunk[labels].copy_from_slice(cast_slice(rows.labels));
    chunk[weights].copy_from_slice(cast_slice(stored_weights));
    let stored_offsets = if layout.has_offsets { rows.offsets } else { &[] };
    chunk[offsets].copy_from_slice(cast_slice(stored_offsets));
    chunk[pointers].copy_from_slice(cast_slice(rows.pointers));
    chunk[columns].copy_from_slice(cast_slice(rows.columns));
    match layout.precision {
        Precision::Single => encode_values::<f32>(rows, cast_slice_mut(&mut chunk[values])),
        Precision::Double => encode_values::<f64>(rows, cast_slice_mut(&mut chunk[values])),
    }
}

fn encode_values<T: Element>(rows: Rows<'_>, stored: &mut [T]) -> Option<Moments> {
    if rows.kind() == Kind::Dense {
        return Some(moments_storing::<T, T>(rows, stored, |value| value));
    }
    stored.iter_mut().zip(rows.values).for_each(|(to, &from)| *to = T::from_f64(from));
    None
}
