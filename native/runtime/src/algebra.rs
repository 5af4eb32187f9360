//! What solvers need of a context: memory, vectors on the host, and factorizations.

use std::ops::Deref;
use std::sync::Arc;

use firesteel_core::formula::VectorBackend;
use firesteel_core::operation::Triangle;
use firesteel_core::{Error, Precision, Result, zeroed};
use firesteel_cpu::WorkerPool;
use firesteel_cpu::formula::HostVectors;
use firesteel_ml::{Algebra, Passes, Reservation};

use crate::matrix::threads_home;
use crate::memory::{Claim, Tenure};
use crate::{Backend, Context, Matrix, Settings};

/// A pass on one thread holds no more than this many of its solver's longest message.
const MESSAGES_IN_A_PASS: usize = 4;

/// A solver's [`Algebra`].
pub struct Factorizer {
    /// The context that factors matrices.
    pub context: Arc<Context>,
    /// The context whose limit the solver's memory counts against: that of the rows, if they are here.
    pub memory: Arc<Context>,
}

impl Factorizer {
    /// The solver has claimed the memory already, so the CPU works in a context of its own, where
    /// that is not counted again.
    fn factor<R>(
        &self,
        order: usize,
        mut work: impl FnMut(&Arc<Context>) -> Result<R>,
    ) -> Result<R> {
        let context = &self.context;
        if context.factors_on_gpu(order)? {
            match work(context) {
                Err(Error::OutOfMemory(_)) if context.may_fall_back() => {}
                outcome => return outcome,
            }
        }
        let settings =
            Settings { backend: Backend::Cpu, warning: None, ..context.settings.clone() };
        work(&Arc::new(Context::new(settings, context.hooks)?))
    }
}

/// A context, as the owner of its workers.
struct Workers(Arc<Context>);

impl Deref for Workers {
    type Target = WorkerPool;

    fn deref(&self) -> &WorkerPool {
        &self.0.cpu.workers
    }
}

impl Context {
    /// A back end for a solver's vectors on the host, which uses up to this many threads.
    pub fn host_vectors(self: &Arc<Self>, threads: usize) -> Box<dyn VectorBackend> {
        let threads = threads.clamp(1, self.cpu.workers.threads());
        Box::new(HostVectors { workers: Workers(Arc::clone(self)), threads })
    }

    /// Runs a solver's task for each index below `count`, on up to this many threads.
    pub fn share(&self, threads: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.cpu.workers.map(threads, count, task);
    }
}

fn square(context: &Arc<Context>, order: usize, values: &mut [f64]) -> Result<Matrix> {
    let matrix = Matrix::blank(context, [order; 2], Precision::Double, threads_home())?;
    matrix.write_slice(values).map(|()| matrix)
}

impl Algebra for Factorizer {
    fn reserve(
        &self,
        bytes: usize,
        message_bytes: usize,
        what: &str,
        passes: &mut dyn Passes,
    ) -> Result<Reservation> {
        let for_steps = message_bytes.saturating_mul(MESSAGES_IN_A_PASS);
        let mut claim = Claim::new(&self.memory, Tenure::Job { for_steps });
        let need = format_args!("the solver needs {bytes} bytes for {what}");
        claim.grow(&self.memory, bytes..=bytes, need, &mut || passes.poll())?;
        Ok(Reservation::new((claim.promise()?, claim)))
    }

    fn host_limit(&self) -> usize {
        self.memory.settings.host_memory_limit
    }

    fn smallest_limit(&self) -> usize {
        self.memory.settings.smallest_limit()
    }

    fn inverse_factor(&self, order: usize, matrix: &mut [f64]) -> Result<Option<Vec<f64>>> {
        self.factor(order, |context| {
            let factor = match square(context, order, matrix)?.cholesky() {
                Err(Error::InvalidArgument(_)) => return Ok(None),
                factor => factor?,
            };
            let mut values = zeroed(matrix.len())?;
            values.iter_mut().step_by(order + 1).for_each(|element| *element = 1.0);
            let identity = square(context, order, &mut values)?;
            factor.solve_triangular(Triangle::Lower, &identity)?.read_slice(&mut values)?;
            Ok(Some(values))
        })
    }

    fn leading_eigen(
        &self,
        order: usize,
        matrix: &mut [f64],
        count: usize,
    ) -> Result<[Vec<f64>; 2]> {
        self.factor(order, |context| {
            let [values, vectors] = square(context, order, matrix)?.symmetric_eigen()?;
            let last = |matrix: Matrix| matrix.rows(order - count..order).to_vec();
            Ok([last(values)?, last(vectors.transposed())?])
        })
    }
}
