//! Labelled rows: as they arrive, and as back ends keep them.

mod buffer;
mod chunk;
mod numbers;

pub use buffer::{RowBuffer, Rows};
pub use chunk::{Chunk, ChunkLayout, ChunkParts, Kind, Target};
pub use numbers::Numbers;
