//! What a solver needs of the program that it runs in.

use std::any::Any;
use std::sync::OnceLock;

use firesteel_core::formula::{Vector, VectorBackend};
use firesteel_core::passes::{Output, Registered, Request, Shape};
use firesteel_core::rows::Columns;
use firesteel_core::{Error, Result, message};

/// A message of 2 GiB holds this many numbers, and a history or sizes beside them.
const LARGEST_MODEL: usize = 250_000_000;

/// The rows, wherever they are. An error from any method ends the fit.
pub trait Passes {
    /// The unfinished result of any pass over all rows. Solvers call `run`, which finishes it.
    fn run_any(&mut self, request: Request) -> Result<Output>;

    /// Has later passes see each column at its place in a list, unless they do so already.
    fn renumber(&mut self, columns: &Columns) -> Result<()>;

    /// A back end for a solver's vectors on the host, with the threads that the fit may use.
    fn host_vectors(&self) -> Box<dyn VectorBackend>;

    /// A back end on the device that has all the rows, if vectors of this shape are better kept
    /// there, and there is room for `numbers` in all. It keeps that room until it is dropped.
    fn device_vectors(
        &mut self,
        _shape: Shape,
        _numbers: usize,
    ) -> Result<Option<Box<dyn VectorBackend>>> {
        Ok(None)
    }

    /// Runs a pass whose [vector](firesteel_core::passes::Pass::vector) is not in the request.
    /// Returns that vector's sums, and the rest of the sums.
    fn run_with(&mut self, request: Request, vector: Vector) -> Result<(Vector, Vec<f64>)>;

    /// Runs a task for each index below `count`, on the threads that the fit may use.
    fn share(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..count).for_each(task);
    }

    /// Whether all the rows are in this process, so that no pass needs a message.
    fn is_local(&self) -> bool;

    /// Hears the objective at the start, as iteration 0, and after each iteration.
    fn report(&mut self, iteration: usize, objective: f64) -> Result<()>;

    /// Fails if the fit has been cancelled. Long work between passes calls this.
    fn poll(&mut self) -> Result<()>;
}

impl dyn Passes + '_ {
    /// Does as [`Passes::run_with`] does, wherever the vector and the rows are.
    pub fn run_through_host(
        &mut self,
        mut request: Request,
        vector: Vector,
    ) -> Result<(Vector, Vec<f64>)> {
        vector.map_on_host(|numbers| {
            let sizes = request.sizes();
            request.set_vector(numbers);
            match self.run_any(request)? {
                Output::Sums(mut total) if total.high.len() == sizes.sums => {
                    let rest = total.high.split_off(sizes.vector);
                    Ok((total.high, rest))
                }
                _ => Err(Error::Internal("a result is not its pass's".into())),
            }
        })
    }

    /// The result of a task for each index below `count`. See [`Passes::share`].
    pub(crate) fn map<R: Send + Sync>(
        &self,
        count: usize,
        task: impl Fn(usize) -> R + Sync,
    ) -> Vec<R> {
        let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
        self.share(count, &|index| _ = results[index].set(task(index)));
        results.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Runs a pass over all rows.
    pub(crate) fn run<P: Registered>(&mut self, pass: P) -> Result<P::Output> {
        self.run_if_column_kept(pass)?.ok_or_else(|| Error::Internal("a pass has no result".into()))
    }

    /// Runs a pass, or returns `None` if a partition has lost the derived column that it needs.
    pub(crate) fn run_if_column_kept<P: Registered>(
        &mut self,
        pass: P,
    ) -> Result<Option<P::Output>> {
        let request: Request = pass.into();
        request.finish(self.run_any(request.clone())?).map(P::output_of)
    }
}

/// Memory, and the factorizations of row-major symmetric matrices, of which they read only the
/// lower triangle. They change no element; the views that copy them merely need `mut`.
pub trait Algebra {
    /// Sets memory aside for a solver, and for passes whose messages have up to `message_bytes`.
    /// While other work is in the way it waits, and polls `passes`.
    fn reserve(
        &self,
        bytes: usize,
        message_bytes: usize,
        what: &str,
        passes: &mut dyn Passes,
    ) -> Result<Reservation>;

    /// The limit on the host.
    fn host_limit(&self) -> usize;

    /// The lower of the limits on the host and on a device.
    fn smallest_limit(&self) -> usize;

    /// The inverse of the Cholesky factor, or `None` if the matrix is not positive definite.
    fn inverse_factor(&self, order: usize, matrix: &mut [f64]) -> Result<Option<Vec<f64>>>;

    /// The largest eigenvalues, ascending, and a row for each one's vector.
    fn leading_eigen(
        &self,
        order: usize,
        matrix: &mut [f64],
        count: usize,
    ) -> Result<[Vec<f64>; 2]>;
}

/// A solver's part of the memory limit, which is its own until this is dropped.
#[must_use]
pub struct Reservation {
    _reservation: Box<dyn Any>,
}

impl Reservation {
    /// Keeps whatever gives the memory back when it is dropped.
    pub fn new(reservation: impl Any) -> Self {
        Self { _reservation: Box::new(reservation) }
    }
}

/// Reserves memory for this many numbers. A solver takes it once, before it allocates, and for its peak: two
/// that each held some and wanted more could not take turns. The longest request or result has
/// `longest_message` numbers, which kernels count in 32 bits, and which may have to fit a message.
pub(crate) fn reserve(
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
    numbers: usize,
    longest_message: usize,
    what: &str,
) -> Result<Reservation> {
    let bytes = |numbers: usize| numbers.saturating_mul(size_of::<f64>());
    let room = algebra.reserve(bytes(numbers), bytes(longest_message), what, passes)?;
    if longest_message > message::LONGEST / if passes.is_local() { 1 } else { size_of::<f64>() } {
        return Err(Error::OutOfMemory(format!("the sums for {what} do not fit in an array")));
    }
    Ok(room)
}

/// Refuses a fit whose model, of this many numbers, would not fit the message that returns it.
pub(crate) fn check_model(numbers: usize, what: &str) -> Result<()> {
    if numbers > LARGEST_MODEL {
        return Err(Error::OutOfMemory(format!(
            "the model for {what} has {numbers} numbers, which do not fit in an array; the most is \
             {LARGEST_MODEL}"
        )));
    }
    Ok(())
}
