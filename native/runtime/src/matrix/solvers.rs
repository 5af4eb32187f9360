//! Triangular solves and factorizations.

use firesteel_core::device::Platform;
use firesteel_core::operation::{Function, Operation, Triangle};
use firesteel_core::{Error, Precision, Result, require};

use super::{Call, Input, Matrix, Norm};

impl<P: Platform> Matrix<P> {
    fn order(&self) -> Result<usize> {
        let [rows, cols] = self.shape();
        require!(rows == cols, "the matrix is {rows} x {cols}, but must be square");
        Ok(rows)
    }

    fn check_sides(&self, b: &Self) -> Result<()> {
        self.check_partner("b", b)?;
        let order = self.order()?;
        require!(b.shape()[0] == order, "b is {}, but needs {order} rows", b.size());
        Ok(())
    }

    /// The X for which A X = B, where A is one triangle of this matrix.
    pub fn solve_triangular(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        self.check_sides(b)?;
        let x = self.result(b.shape(), self.precision)?;
        x.map(Function::Copy, [Input::Matrix(b), Input::NONE], 1.0, None)?;
        self.solve_in_place(triangle, &x).map(|()| x)
    }

    fn solve_in_place(&self, triangle: Triangle, b: &Self) -> Result<()> {
        if b.is_empty() {
            return Ok(());
        }
        let mut call = Call::new();
        let operation =
            Operation::SolveTriangular { b: call.update(b), a: call.read(self), triangle };
        call.run(&operation)
    }

    /// A packed copy of the lower triangle, which is checked to be finite: the libraries answer a
    /// NaN with anything from a wrong result to a long loop. Also its greatest magnitude.
    fn finite_lower_triangle(&self) -> Result<(Self, f64)> {
        let copy = self.result([self.order()?; 2], self.precision)?.zeroed()?;
        copy.map(Function::Copy, [Input::Matrix(self), Input::NONE], 1.0, Some(Triangle::Lower))?;
        let greatest = copy.norm(Norm::Max)?;
        require!(
            greatest.is_finite(),
            "the matrix's lower triangle holds {greatest:?}, but must be finite"
        );
        Ok((copy, greatest))
    }

    /// Runs a factorization of this matrix in place, and returns its status.
    fn factor(&self, eigenvalues: Option<&Self>) -> Result<i32> {
        if self.is_empty() {
            return Ok(0);
        }
        let (code, mut call) = (self.result([1, 1], Precision::Single)?, Call::new());
        let (a, status) = (call.update(self), call.write(&code));
        let operation = match eigenvalues {
            Some(values) => Operation::Eigen { a, values: call.write(values), status },
            None => Operation::Cholesky { a, status },
        };
        call.run(&operation)?;
        let mut bits = [0f32];
        code.read_slice(&mut bits).map(|()| bits[0].to_bits() as i32)
    }

    /// The lower triangular L for which L Lᵀ is this matrix. Only the lower triangle is read.
    pub fn cholesky(&self) -> Result<Self> {
        let (factor, _) = self.finite_lower_triangle()?;
        let order = factor.factor(None)?;
        require!(
            order == 0,
            "the matrix is not positive definite: its leading minor of order {order} is not positive"
        );
        // The libraries may use the other half as scratch memory.
        if let side @ 2.. = self.shape()[0] {
            let above = factor.rows(0..side - 1).cols(1..side);
            above.map(
                Function::Copy,
                [Input::Scalar(0.0), Input::NONE],
                1.0,
                Some(Triangle::Upper),
            )?;
        }
        Ok(factor)
    }

    /// The X for which A X = B, where this A is symmetric and positive definite.
    pub fn solve_cholesky(&self, b: &Self) -> Result<Self> {
        self.check_sides(b)?;
        let factor = self.cholesky()?;
        let x = factor.solve_triangular(Triangle::Lower, b)?;
        factor.transposed().solve_in_place(Triangle::Upper, &x).map(|()| x)
    }

    /// Scales in two steps, since the whole factor may lie outside the precision's range.
    fn scale_by_power_of_two(&self, exponent: i32) -> Result<()> {
        let halves = [exponent / 2, exponent - exponent / 2];
        halves.into_iter().try_for_each(|half| self.apply_beta(2f64.powi(half)))
    }

    /// The eigenvalues, ascending in a column, and the eigenvectors, as columns.
    pub fn symmetric_eigen(&self) -> Result<[Self; 2]> {
        let (vectors, greatest) = self.finite_lower_triangle()?;
        // faer's tolerances suit only values near 1.
        let exponent = if greatest > 0.0 { greatest.log2().ceil() as i32 } else { 0 };
        vectors.scale_by_power_of_two(-exponent)?;
        let values = self.result([self.shape()[0], 1], self.precision)?;
        match vectors.factor(Some(&values))? {
            0 => values.scale_by_power_of_two(exponent).map(|()| [values, vectors.transposed()]),
            status => {
                Err(Error::Internal(format!("the eigenvalues did not converge: status {status}")))
            }
        }
    }
}
