//! Level 1 and syrk on host arrays, through the operations on resident matrices.

use std::ops::Range;
use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::operation::{
    Function, Map, Operation, Reduce, Reduction, Term, Triangle, View,
};
use firesteel_core::{
    Access, Element, Error, Finish, NativeArray, Operand, Output, Precision, Product, Result,
    Strided, ranges, zeroed,
};
use firesteel_cpu::matrix::{Buffer, with_pinned};

use crate::matrix::{euclidean_norm, threads_home};
use crate::memory::Storage;
use crate::{Context, Input, Matrix};

/// The elements that the CPU takes under one pin.
const PINNED: usize = 256 << 10;
/// The most elements in a temporary matrix.
const LARGEST_TILE: usize = 16 << 20;

impl<P: Platform> Context<P> {
    /// The elements in a temporary matrix, few enough that four such matrices fit under the limits.
    fn tile_elements(&self) -> usize {
        (self.settings.smallest_limit() / 16 / size_of::<f64>()).clamp(1, LARGEST_TILE)
    }

    fn windows(&self, length: usize) -> impl Iterator<Item = Range<usize>> {
        ranges(0..length, if self.runs_level_one_on_gpu() { self.tile_elements() } else { PINNED })
    }

    /// A temporary matrix that runs the way the operand does.
    fn temporary<T: Element>(
        self: &Arc<Self>,
        from: Operand<'_, T>,
        home: usize,
    ) -> Result<Matrix<P>> {
        let lines = from.by_lines();
        let matrix =
            Matrix::blank(self, [lines.view().rows, lines.view().cols], T::PRECISION, home)?;
        matrix.write(lines)?;
        Ok(if from.view().runs_along_rows() { matrix } else { matrix.transposed() })
    }

    /// y += alpha x, for columns.
    pub fn axpy<T: Element>(
        self: &Arc<Self>,
        alpha: T,
        x: Operand<'_, T>,
        y: Output<'_, T>,
    ) -> Result<()> {
        if alpha == T::ZERO { Ok(()) } else { self.update(alpha.to_f64(), Some(x), y) }
    }

    /// x *= alpha, for a column.
    pub fn scale<T: Element>(self: &Arc<Self>, alpha: T, x: Output<'_, T>) -> Result<()> {
        self.update(alpha.to_f64(), None, x)
    }

    /// y += alpha x, or with no x, y *= alpha.
    fn update<T: Element>(
        self: &Arc<Self>,
        alpha: f64,
        x: Option<Operand<'_, T>>,
        y: Output<'_, T>,
    ) -> Result<()> {
        let function = if x.is_some() { Function::Axpy } else { Function::Multiply };
        for window in self.windows(y.view().rows) {
            let y = y.slice(&(0..1), &window, &(0..1));
            let x = x.map(|x| x.slice(&(0..1), &window, &(0..1)));
            if self.runs_level_one_on_gpu() {
                let out = self.temporary(*y, threads_home())?;
                let x = x.map(|x| self.temporary(x, threads_home())).transpose()?;
                let first = x.as_ref().map_or(Input::Scalar(alpha), Input::Matrix);
                out.assign(function, [first, Input::Matrix(&out), Input::Scalar(alpha)])?;
                out.read(y)?;
                continue;
            }
            let work = |[first, out]: [View; 2], buffers: &[Buffer<'_>]| {
                let first = x.map_or(Term::Scalar(alpha), |_| Term::View(first));
                let map = Map::new(function, &[first, Term::View(out), Term::Scalar(alpha)], out);
                self.run_on_host(&Operation::Map(map), buffers, &mut []).map(drop)
            };
            with_pinned(&self.cpu.workers, [x.unwrap_or(*y), *y], Access::Write, work)??;
        }
        Ok(())
    }

    fn reduce_window<T: Element>(
        self: &Arc<Self>,
        reduction: Reduction,
        scale: f64,
        x: Operand<'_, T>,
    ) -> Result<f64> {
        if self.runs_level_one_on_gpu() {
            return self.temporary(x, threads_home())?.total(reduction, scale);
        }
        let mut result = [0.0];
        with_pinned(&self.cpu.workers, [x, x], Access::Read, |inputs, buffers| {
            let out = View {
                buffer: 2,
                precision: Precision::Double,
                at: Strided::row_major(0, 1, 1, 1),
            };
            let reduce = Reduce { reduction, inputs, scale, is_whole: true, out };
            let buffers = [buffers[0], buffers[1], Buffer::writing(&mut result)];
            self.run_on_host(&Operation::Reduce(reduce), &buffers, &mut []).map(drop)
        })??;
        Ok(result[0])
    }

    fn sum<T: Element>(
        self: &Arc<Self>,
        reduction: Reduction,
        scale: f64,
        x: Operand<'_, T>,
    ) -> Result<f64> {
        self.windows(x.view().rows).try_fold(0.0, |sum, window| {
            Ok(sum + self.reduce_window(reduction, scale, x.slice(&(0..1), &window, &(0..1)))?)
        })
    }

    /// The sum of a column's magnitudes.
    pub fn asum<T: Element>(self: &Arc<Self>, x: Operand<'_, T>) -> Result<f64> {
        self.sum(Reduction::SumOfMagnitudes, 1.0, x)
    }

    /// A column's Euclidean norm.
    pub fn nrm2<T: Element>(self: &Arc<Self>, x: Operand<'_, T>) -> Result<f64> {
        euclidean_norm(|reduction, scale| self.sum(reduction, scale, x))
    }

    /// Where a column's first NaN is, or else its first greatest magnitude.
    pub fn iamax<T: Element>(self: &Arc<Self>, x: Operand<'_, T>) -> Result<Option<usize>> {
        let mut best = (None, f64::NEG_INFINITY);
        for window in self.windows(x.view().rows) {
            let part = x.slice(&(0..1), &window, &(0..1));
            let index =
                window.start + self.reduce_window(Reduction::ArgMaxMagnitude, 1.0, part)? as usize;
            let value = x.pinned(Access::Read, |all| {
                all[x.view().index(0, index, 0)].get().to_f64().abs()
            })?;
            if value.is_nan() {
                return Ok(Some(index));
            } else if value > best.1 {
                best = (Some(index), value);
            }
        }
        Ok(best.0)
    }

    /// Computes one triangle of a product of A and its transpose, a square tile at a time.
    pub fn syrk<T: Element>(
        self: &Arc<Self>,
        product: &Product<'_, T>,
        triangle: Triangle,
    ) -> Result<()> {
        // With C turned so that it runs along its rows, and symmetric, A stays as it is.
        let (c, triangle) = match product.c() {
            c if c.view().runs_along_rows() => (c, triangle),
            c => (c.transposed(), triangle.transposed()),
        };
        let extent = product.extent();
        let placement = self.place_product(extent, T::PRECISION);
        let mut home = if placement.is_on_gpu { threads_home() } else { Storage::<P>::NO_DEVICE };

        let (side, alpha) =
            (self.tile_elements().isqrt().min(extent.m).max(1), product.alpha.to_f64());
        let terms = if alpha == 0.0 { 0..0 } else { 0..extent.k };
        for rows in ranges(0..extent.m, side) {
            for cols in
                ranges(0..extent.m, side).filter(|cols| triangle.holds(rows.start, cols.start))
            {
                let (c, part) =
                    (c.slice(&(0..1), &rows, &cols), (rows == cols).then_some(triangle));
                let compute = |home, is_touched: &mut bool| {
                    let shape = [rows.len(), cols.len()];
                    let sums = Matrix::blank(self, shape, T::PRECISION, home)?.zeroed()?;
                    for depth in ranges(terms.clone(), self.tile_elements() / side) {
                        let panel =
                            |rows| self.temporary(product.a().slice(&(0..1), rows, &depth), home);
                        if rows == cols {
                            sums.syrk(triangle, alpha, &panel(&rows)?, 1.0)?;
                        } else {
                            sums.gemm(alpha, &panel(&rows)?, &panel(&cols)?.transposed(), 1.0)?;
                        }
                    }
                    self.finish_tile(&sums, product.finish, c, part, is_touched)
                };
                let mut is_touched = false;
                match compute(home, &mut is_touched) {
                    // The sums went with the device, but the arrays are whole.
                    Err(cause @ Error::Poisoned(_)) if self.may_fall_back() && !is_touched => {
                        home = Storage::<P>::NO_DEVICE;
                        self.fall_back_to(&cause, 0, || compute(home, &mut is_touched))?;
                    }
                    outcome => outcome?,
                }
            }
        }
        placement.record_success();
        Ok(())
    }

    /// Finishes sums into a tile of C, or into one triangle of it, a band of rows at a time.
    fn finish_tile<T: Element>(
        &self,
        sums: &Matrix<P>,
        finish: Finish<T>,
        c: Output<'_, T>,
        triangle: Option<Triangle>,
        is_touched: &mut bool,
    ) -> Result<()> {
        let [height, width] = sums.shape();
        let (step, workers) = ((4 * PINNED / width).clamp(1, height), &self.cpu.workers);
        let mut band = zeroed::<T>(step * width)?;
        let beta = if let Finish::Blend { beta } = finish { beta.to_f64() } else { 0.0 };
        for rows in ranges(0..height, step) {
            let part = sums.rows(rows.clone());
            part.read_slice(&mut band)?;
            *is_touched = true;
            let array = NativeArray::new(&mut band);
            let (band, own) = (part.operand(&array, 0)?, 0..rows.len());
            // Beside the band's square on the diagonal lies a plain rectangle.
            let pieces = match triangle {
                None => [(0..width, None), (0..0, None)],
                Some(Triangle::Lower) => [(0..rows.start, None), (rows.clone(), triangle)],
                Some(Triangle::Upper) => [(rows.end..width, None), (rows.clone(), triangle)],
            };
            for (cols, triangle) in pieces.into_iter().filter(|piece| !piece.0.is_empty()) {
                let operands = [band.slice(&(0..1), &own, &cols), *c.slice(&(0..1), &rows, &cols)];
                with_pinned(workers, operands, Access::Write, |[sums, out], buffers| {
                    let blend = Operation::Map(Map::blend(sums, beta, out, triangle));
                    firesteel_cpu::matrix::run(workers, &self.cpu, &blend, buffers, &mut [])
                        .map(drop)
                })??;
            }
        }
        Ok(())
    }
}
