//! Passes over rows on the CPU, with a file for each. One thread works on one chunk.
//!
//! No loop here fuses a multiplication with an addition, so the vector width changes no bit. The
//! matrix products behind dense Gram matrices, distances and margins are faer's, which does.

mod assign;
mod clusters;
mod draw;
mod gradient;
mod gram;
mod margins;
mod votes;

mod centring;
mod losses;
mod partial;
mod search;
mod thin;

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use firesteel_core::passes::{Pass, Request};
use firesteel_core::rows::{Chunk, ChunkLayout, Kind};
use firesteel_core::{Element, Precision, Result, with_passes};

use self::partial::Marks;
pub use self::partial::PartialSums;

/// How the CPU computes a pass.
trait CpuPass: Pass {
    /// What all the chunks of one pass share, so that it is worked out once.
    type Tables: Send + Sync;

    fn tables(&self) -> Self::Tables;

    /// Adds a chunk's terms to the sums, or writes the values of its rows. The chunk stores `T`.
    /// A pass must mark every sum to which a sparse chunk adds.
    fn compute<T: Element>(
        &self,
        tables: &Self::Tables,
        chunk: Chunk<'_>,
        output: &mut [f64],
        marks: &mut Marks,
    );

    /// The stored values that make it worth starting a further copy of the sums.
    fn values_worth_a_copy(&self, _: Kind) -> usize {
        16 * self.sizes().sums
    }
}

type Compute = dyn Fn(Chunk<'_>, &mut [f64], &mut Marks) + Send + Sync;

/// A pass that is ready for any thread to run on any chunk.
pub struct Kernel {
    compute: Box<Compute>,
    values_worth_a_copy: [usize; 2],
}

impl Kernel {
    /// Prepares a request that has been checked.
    pub fn new(request: &Request) -> Self {
        macro_rules! prepare {
            ($($computed:ident,)* ; $($stored:ident,)*) => {
                match request {
                    $(Request::$computed(pass) => Self::of(Arc::clone(pass)),)*
                    $(Request::$stored(_))|* => {
                        Self { compute: Box::new(|_, _, _| ()), values_worth_a_copy: [0; 2] }
                    }
                }
            };
        }
        with_passes!(prepare)
    }

    fn of<P: CpuPass>(pass: Arc<P>) -> Self {
        let tables = pass.tables();
        Self {
            values_worth_a_copy: Kind::ALL.map(|kind| pass.values_worth_a_copy(kind)),
            compute: Box::new(move |chunk, output, marks| match chunk.layout.precision {
                Precision::Single => pass.compute::<f32>(&tables, chunk, output, marks),
                Precision::Double => pass.compute::<f64>(&tables, chunk, output, marks),
            }),
        }
    }

    /// Adds a chunk's terms to the sums, or writes the values of its rows.
    pub fn compute(&self, chunk: Chunk<'_>, output: &mut [f64]) {
        (self.compute)(chunk, output, &mut Marks::default());
    }

    /// Gets some sums ready for a group of chunks of one kind.
    pub fn start_group(
        &self,
        sums: &mut PartialSums,
        count: usize,
        layouts: impl Iterator<Item = ChunkLayout>,
    ) -> Result<()> {
        let terms = |it: ChunkLayout| if it.kind == Kind::Sparse { it.values } else { count };
        sums.start(count, layouts.map(terms).sum())
    }

    /// Adds a chunk's terms to its group's sums.
    pub fn add(&self, chunk: Chunk<'_>, sums: &mut PartialSums) {
        (self.compute)(chunk, &mut sums.values, &mut sums.marks);
    }

    /// The chunks that one thread sums from zero: enough that adding up the threads' sums costs
    /// little beside making them.
    pub fn group_length(&self, kind: Kind, chunk_bytes: usize) -> usize {
        (8 * self.values_worth_a_copy[kind as usize]).div_ceil(chunk_bytes).max(1)
    }
}

/// Puts a row-major product at the start of `buffer`, and returns that part.
fn multiply<'a>(left: MatRef<'_, f64>, right: MatRef<'_, f64>, buffer: &'a mut [f64]) -> &'a [f64] {
    let buffer = &mut buffer[..left.nrows() * right.ncols()];
    let product = MatMut::from_row_major_slice_mut(buffer, left.nrows(), right.ncols());
    matmul(product, Accum::Replace, left, right, 1.0, Par::Seq);
    buffer
}
