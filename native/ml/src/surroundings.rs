//! What a solver needs of the program that it runs in.

use firesteel_core::pass::{Question, Sums};
use firesteel_core::{Error, Result, require};

/// The rows, wherever they are. An error from any method ends the fit.
pub trait Passes {
    /// The answer over all rows.
    fn ask(&mut self, question: &Question<'_>) -> Result<Vec<f64>>;

    /// Hears the objective at the start, as iteration 0, and after each iteration.
    fn report(&mut self, iteration: usize, objective: f64) -> Result<()>;

    /// Fails if the fit has been cancelled. Long work between passes calls this.
    fn poll(&mut self) -> Result<()>;

    /// Asks for sums, and checks their number.
    fn sum(&mut self, question: Sums<'_>) -> Result<Vec<f64>> {
        let sums = self.ask(&Question::Sums(question))?;
        require!(sums.len() == question.work().sums(), "a pass gave {} sums", sums.len());
        Ok(sums)
    }
}

/// Memory, and the factorizations of row-major symmetric matrices, of which they read only the
/// lower triangle. They change no element; the views that copy them merely need `mut`.
pub trait Algebra {
    /// The bytes that a solver may take.
    fn memory_limit(&self) -> usize;

    /// The lower of that and the limit on a device.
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

/// Fails unless a solver has room for this many numbers, and its longest message fits one of the
/// Java arrays in which messages travel.
pub(crate) fn check_room(
    algebra: &dyn Algebra,
    numbers: usize,
    longest_message: usize,
    what: &str,
) -> Result<()> {
    let (bytes, limit) = (numbers.saturating_mul(size_of::<f64>()), algebra.memory_limit());
    if bytes > limit {
        return Err(Error::OutOfMemory(format!(
            "the solver needs {bytes} bytes for {what}, but hostMemoryLimit is {limit} bytes"
        )));
    }
    if longest_message > i32::MAX as usize - 64 {
        return Err(Error::OutOfMemory(format!("the sums for {what} do not fit in an array")));
    }
    Ok(())
}
