//! The factorizations that solvers need, as operations on resident matrices.

use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::operation::Triangle;
use firesteel_core::{Error, Precision, Result, zeroed};
use firesteel_cuda::Cuda;
use firesteel_ml::Algebra;

use crate::matrix::threads_home;
use crate::memory::Storage;
use crate::{Backend, Context, Matrix};

/// Under `auto`, the CPU factors a matrix up to this order in less time than cuSOLVER takes to load.
const LARGEST_ON_CPU: usize = 512;

/// A context, as a solver's [`Algebra`].
pub struct Factorizer<P: Platform = Cuda>(pub Arc<Context<P>>);

impl<P: Platform> Factorizer<P> {
    fn matrix(&self, order: usize, values: &mut [f64]) -> Result<Matrix<P>> {
        let stays = order <= LARGEST_ON_CPU && self.0.settings.backend != Backend::Gpu;
        let home = if stays { Storage::<P>::NO_DEVICE } else { threads_home() };
        let matrix = Matrix::blank(&self.0, [order; 2], Precision::Double, home)?;
        matrix.write_slice(values).map(|()| matrix)
    }
}

fn values_of<P: Platform>(matrix: &Matrix<P>) -> Result<Vec<f64>> {
    let mut values = zeroed(matrix.len())?;
    matrix.read_slice(&mut values).map(|()| values)
}

impl<P: Platform> Algebra for Factorizer<P> {
    fn memory_limit(&self) -> usize {
        self.0.settings.host_memory_limit
    }

    fn inverse_factor(&self, order: usize, matrix: &mut [f64]) -> Result<Option<Vec<f64>>> {
        let factor = match self.matrix(order, matrix)?.cholesky() {
            Err(Error::InvalidArgument(_)) => return Ok(None),
            factor => factor?,
        };
        matrix.fill(0.0);
        matrix.iter_mut().step_by(order + 1).for_each(|element| *element = 1.0);
        values_of(&factor.solve_triangular(Triangle::Lower, &self.matrix(order, matrix)?)?)
            .map(Some)
    }

    fn leading_eigen(
        &self,
        order: usize,
        matrix: &mut [f64],
        count: usize,
    ) -> Result<[Vec<f64>; 2]> {
        let [values, vectors] = self.matrix(order, matrix)?.symmetric_eigen()?;
        let last = order - count..order;
        Ok([values_of(&values.rows(last.clone()))?, values_of(&vectors.transposed().rows(last))?])
    }
}
