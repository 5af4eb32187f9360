//! Sparse resident matrices: blocks of CSR rows that never change.
//!
//! Each block has 32-bit indices and is evicted on its own, so a matrix can pass 2^31 entries, and
//! a device's memory. Its three arrays are dense row vectors; indices are `f32`s with an `i32`'s
//! bits.

mod builder;
mod convert;

use std::ops::Range;
use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::operation::{Function, Operation, SparseBlock};
use firesteel_core::{Access, Precision, Result, ranges, require};
use firesteel_cuda::Cuda;

pub use self::builder::SparseBuilder;
use crate::matrix::{Call, checked_range};
use crate::memory::{Claim, Tenure};
use crate::{Context, Input, Lease, Location, Matrix};

/// cuSPARSE runs out of grid on a dense factor that is a few times wider than this.
const WIDEST_PRODUCT: usize = 1 << 18;
/// A sum of this many floats, one after another, may be off by a part in 10,000.
const LONGEST_FLOAT_SUM: usize = 1 << 14;

/// A sparse matrix. Clones share the blocks.
pub struct SparseMatrix<P: Platform = Cuda> {
    context: Arc<Context<P>>,
    precision: Precision,
    /// The rows and columns as they are stored, before any transpose.
    stored: [usize; 2],
    blocks: Arc<[Block<P>]>,
    is_transposed: bool,
}

struct Block<P: Platform> {
    rows: Range<usize>,
    /// The pointers, the columns and the values, unless there are no entries.
    arrays: Option<[Matrix<P>; 3]>,
    /// Bounds on the entries in a row and in a column.
    longest: [usize; 2],
}

fn read_block<'a, P: Platform>(call: &mut Call<'a, P>, arrays: &'a [Matrix<P>; 3]) -> SparseBlock {
    let [pointers, columns, values] = arrays.each_ref().map(|array| call.read(array));
    SparseBlock { pointers, columns, values }
}

impl<P: Platform> SparseMatrix<P> {
    /// The context that it belongs to.
    pub fn context(&self) -> &Arc<Context<P>> {
        &self.context
    }

    /// The type of the values.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        if self.is_transposed { [self.stored[1], self.stored[0]] } else { self.stored }
    }

    /// The entries that are stored, which may include zeros.
    pub fn entries(&self) -> usize {
        self.blocks.iter().flat_map(|block| &block.arrays).map(|[.., values]| values.len()).sum()
    }

    fn arrays(&self) -> impl Iterator<Item = &Matrix<P>> {
        self.blocks.iter().flat_map(|block| &block.arrays).flatten()
    }

    fn home(&self) -> usize {
        self.arrays().next().map_or_else(crate::matrix::threads_home, Matrix::home)
    }

    /// The locations that have all of it.
    pub fn locations(&self) -> Vec<Location> {
        let common = |mut all: Vec<Location>, next: Vec<Location>| {
            all.retain(|location| next.contains(location));
            all
        };
        self.arrays().map(Matrix::locations).reduce(common).unwrap_or_default()
    }

    /// See [`Matrix::lease`].
    pub fn lease(&self, on_host: bool) -> Result<Lease<P>> {
        let mut lease = Lease::new();
        self.arrays().try_for_each(|array| array.add_to(&mut lease, on_host, Access::Read))?;
        Ok(lease)
    }

    /// See [`Matrix::move_to`].
    pub fn move_to(&self, device: i32) -> Result<()> {
        // An empty matrix stands in, so that the device is checked even if there are no entries.
        Matrix::blank(&self.context, [0, 0], self.precision, 0)?.move_to(device)?;
        self.arrays().try_for_each(|array| array.move_to(device))
    }

    /// A view with rows and columns exchanged.
    #[must_use]
    pub fn transposed(&self) -> Self {
        let (context, blocks) = (Arc::clone(&self.context), Arc::clone(&self.blocks));
        Self { context, blocks, is_transposed: !self.is_transposed, ..*self }
    }

    /// A matrix of some of the rows.
    pub fn row_range(&self, from: i64, to: i64) -> Result<Self> {
        let [rows, cols] = self.shape();
        self.part([checked_range("rows", from, to, rows)?, 0..cols])
    }

    /// A matrix of some of the columns.
    pub fn column_range(&self, from: i64, to: i64) -> Result<Self> {
        let [rows, cols] = self.shape();
        self.part([0..rows, checked_range("columns", from, to, cols)?])
    }

    /// A new dense matrix of this one times another.
    pub fn multiply(&self, other: &Matrix<P>) -> Result<Matrix<P>> {
        self.check_factor("other", other)?;
        let out = Matrix::blank(
            &self.context,
            [self.shape()[0], other.shape()[1]],
            self.precision,
            self.home(),
        )?;
        self.gemm_by_parts(1.0, other, 0.0, &out).map(|()| out)
    }

    /// A new dense matrix of another one times this one.
    pub fn multiply_from_left(&self, left: &Matrix<P>) -> Result<Matrix<P>> {
        let [rows, cols] = self.shape();
        left.check_matches("the matrix", &self.context, self.precision)?;
        let depth = left.shape()[1];
        require!(
            rows == depth,
            "other is {rows} x {cols}, but needs {depth} rows to multiply a {} matrix",
            left.size()
        );
        let out = left.result([left.shape()[0], cols], self.precision)?;
        self.transposed()
            .gemm_by_parts(1.0, &left.transposed(), 0.0, &out.transposed())
            .map(|()| out)
    }

    fn check_factor(&self, name: &str, factor: &Matrix<P>) -> Result<()> {
        factor.check_matches(name, &self.context, self.precision)?;
        let [rows, cols] = self.shape();
        require!(
            factor.shape()[0] == cols,
            "{name} is {}, but needs {cols} rows to multiply a {rows} x {cols} matrix",
            factor.size()
        );
        Ok(())
    }

    /// Replaces C with alpha times this matrix times B, plus beta C.
    pub fn gemm(&self, alpha: f64, b: &Matrix<P>, beta: f64, c: &Matrix<P>) -> Result<()> {
        self.check_factor("b", b)?;
        c.check_factor("b", b)?;
        let [m, n] = [self.shape()[0], b.shape()[1]];
        require!(c.shape() == [m, n], "the output is {}, but the product is {m} x {n}", c.size());
        if alpha == 0.0 {
            return c.apply_beta(beta);
        }
        if self.blocks.len() == 1 && n <= WIDEST_PRODUCT {
            return self.gemm_by_parts(alpha, b, beta, c);
        }
        // Any part may fail for want of memory, and C must then be as it was.
        let product = c.result([m, n], self.precision)?;
        self.gemm_by_parts(alpha, b, 0.0, &product)?;
        if beta == 0.0 {
            c.assign(Function::Copy, [Input::Matrix(&product)])
        } else {
            c.assign(Function::Axpy, [c.into(), (&product).into(), beta.into()])
        }
    }

    /// The CPU counts the terms in each row of a transposed product of floats, and sums the rows
    /// that have many in doubles.
    fn claim_long_sums(&self, c: &Matrix<P>) -> Result<Option<Claim>> {
        if !self.is_transposed || self.precision == Precision::Double {
            return Ok(None);
        }
        let ([rows, cols], context) = (c.shape(), &*self.context);
        let bytes = rows + 8 * rows.min(self.entries() / 256) * cols.min(WIDEST_PRODUCT);
        // A small product must not start CUDA to learn its location.
        if bytes < 1 << 20 || context.location_of(c.home())? != Location::Host {
            return Ok(None);
        }
        let mut claim = Claim::new(context, Tenure::Open);
        claim.cover(context, bytes, "a transposed sparse product").map(|()| Some(claim))
    }

    fn gemm_by_parts(&self, alpha: f64, b: &Matrix<P>, beta: f64, c: &Matrix<P>) -> Result<()> {
        if c.is_empty() || self.entries() == 0 {
            return c.apply_beta(beta);
        }
        let _claim = self.claim_long_sums(c)?;
        let longest_column: usize = self.blocks.iter().map(|block| block.longest[1]).sum();
        for cols in ranges(0..c.shape()[1], WIDEST_PRODUCT) {
            let (b, c) = (b.cols(cols.clone()), c.cols(cols));
            for (index, Block { rows, arrays, longest }) in self.blocks.iter().enumerate() {
                // Transposed, every block adds to all of C.
                let (b, c, beta) = if self.is_transposed {
                    (b.rows(rows.clone()), c.clone(), if index == 0 { beta } else { 1.0 })
                } else {
                    (b.clone(), c.rows(rows.clone()), beta)
                };
                let Some(arrays) = arrays else {
                    c.apply_beta(beta)?;
                    continue;
                };
                let (mut call, is_transposed) = (Call::new(), self.is_transposed);
                let (c, a, b) =
                    (call.blend(&c, beta), read_block(&mut call, arrays), call.read(&b));
                let terms = if is_transposed { longest_column } else { longest[0] };
                let has_long_sums = terms > LONGEST_FLOAT_SUM;
                call.run(&Operation::SparseMultiply {
                    alpha,
                    a,
                    is_transposed,
                    has_long_sums,
                    b,
                    beta,
                    c,
                })?;
            }
        }
        Ok(())
    }
}
