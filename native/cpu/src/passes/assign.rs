//! The nearest centre of each row of one chunk.

use firesteel_core::Element;
use firesteel_core::passes::Assign;
use firesteel_core::rows::Chunk;

use super::CpuPass;
use super::search::{CentreTables, Search};

impl CpuPass for Assign {
    type Tables = CentreTables;

    fn tables(&self) -> CentreTables {
        CentreTables::new(&self.0)
    }

    fn compute<T: Element>(&self, tables: &CentreTables, chunk: Chunk<'_>, values: &mut [f64]) {
        Search { chunk, centres: &self.0, tables }
            .write::<T>(values, |nearest| nearest.centre as f64);
    }
}
