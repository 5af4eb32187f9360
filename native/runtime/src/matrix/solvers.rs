//! Triangular solves, the symmetric factorizations, and what all factorizations share.

use firesteel_core::device::Platform;
use firesteel_core::factor::Factor;
use firesteel_core::operation::{Function, Operation, Reduction, Triangle};
use firesteel_core::{Error, Precision, Result, require};

use super::{Axis, Call, Input, Matrix, Norm};

impl<P: Platform> Matrix<P> {
    pub(super) fn order(&self) -> Result<usize> {
        let [rows, cols] = self.shape();
        require!(rows == cols, "the matrix is {rows} x {cols}, but must be square");
        Ok(rows)
    }

    pub(super) fn check_sides(&self, b: &Self) -> Result<()> {
        self.check_partner("b", b)?;
        let order = self.order()?;
        require!(b.shape()[0] == order, "b is {}, but needs {order} rows", b.size());
        Ok(())
    }

    /// The X for which A X = B, where A is one triangle of this matrix.
    pub fn solve_triangular(&self, triangle: Triangle, b: &Self) -> Result<Self> {
        self.check_sides(b)?;
        let x = self.result(b.shape(), self.precision)?;
        x.map(Function::Copy, [Input::Matrix(b)], None)?;
        self.solve_in_place(triangle, false, &x).map(|()| x)
    }

    pub(super) fn solve_in_place(
        &self,
        triangle: Triangle,
        has_unit_diagonal: bool,
        b: &Self,
    ) -> Result<()> {
        if b.is_empty() {
            return Ok(());
        }
        let mut call = Call::new();
        let operation = Operation::SolveTriangular {
            b: call.update(b),
            a: call.read(self),
            triangle,
            has_unit_diagonal,
        };
        call.run(&operation)
    }

    /// The greatest magnitude, which is checked to be finite: the libraries answer a NaN with
    /// anything from a wrong result to a long loop.
    pub(super) fn finite_magnitude(&self, name: &str) -> Result<f64> {
        let greatest = self.norm(Norm::Max)?;
        check_finite(name, greatest).map(|()| greatest)
    }

    /// The power of two near each row's or column's greatest magnitude, which must be finite.
    pub(super) fn scales(&self, axis: Axis) -> Result<Self> {
        let magnitudes = self.reduce(Reduction::MaxMagnitude, axis)?;
        let mut scales = magnitudes.to_vec()?;
        for scale in &mut scales {
            check_finite("the matrix", *scale)?;
            *scale = self.precision.power_below(*scale);
        }
        let out = self.result(magnitudes.shape(), self.precision)?;
        out.write_slice(&mut scales).map(|()| out)
    }

    /// A blank matrix that is packed by columns, as the libraries take it.
    pub(super) fn by_columns(&self, [rows, cols]: [usize; 2]) -> Result<Self> {
        Ok(self.result([cols, rows], self.precision)?.transposed())
    }

    /// A packed copy of the lower triangle, which must be finite. Also its greatest magnitude.
    fn finite_lower_triangle(&self) -> Result<(Self, f64)> {
        self.order()?;
        let copy = self.triangle(Triangle::Lower)?;
        let greatest = copy.finite_magnitude("the matrix's lower triangle")?;
        Ok((copy, greatest))
    }

    /// Runs a factorization of this matrix, whose operands a call has, and returns its status.
    pub(super) fn factor(&self, call: Call<'_, P>, factor: Factor) -> Result<i32> {
        let (code, mut call) = (self.result([1, 1], Precision::Single)?, call);
        let status = call.write(&code);
        call.run(&Operation::Factor(factor, status))?;
        let mut bits = [0f32];
        code.read_slice(&mut bits).map(|()| bits[0].to_bits() as i32)
    }

    /// The lower triangular L for which L Lᵀ is this matrix. Only the lower triangle is read.
    pub fn cholesky(&self) -> Result<Self> {
        let (factor, _) = self.finite_lower_triangle()?;
        if factor.is_empty() {
            return Ok(factor);
        }
        let mut call = Call::new();
        let a = call.update(&factor);
        let order = self.factor(call, Factor::Cholesky { a })?;
        require!(
            order == 0,
            "the matrix is not positive definite: its leading minor of order {order} is not positive"
        );
        // The libraries may use the other half as scratch memory.
        if let side @ 2.. = self.shape()[0] {
            let above = factor.rows(0..side - 1).cols(1..side);
            above.map(Function::Copy, [Input::Scalar(0.0)], Some(Triangle::Upper))?;
        }
        Ok(factor)
    }

    /// The X for which A X = B, where this A is symmetric and positive definite.
    pub fn solve_cholesky(&self, b: &Self) -> Result<Self> {
        self.check_sides(b)?;
        let factor = self.cholesky()?;
        let x = factor.solve_triangular(Triangle::Lower, b)?;
        factor.transposed().solve_in_place(Triangle::Upper, false, &x).map(|()| x)
    }

    /// The eigenvalues, ascending in a column, and the eigenvectors, as columns.
    pub fn symmetric_eigen(&self) -> Result<[Self; 2]> {
        let (vectors, greatest) = self.finite_lower_triangle()?;
        let values = self.result([self.shape()[0], 1], self.precision)?;
        if !self.is_empty() {
            // faer's tolerances suit only values near 1.
            let (scale, mut call) = (self.precision.power_below(greatest), Call::new());
            vectors.update(Function::Divide, scale)?;
            let eigen = Factor::Eigen { a: call.update(&vectors), values: call.write(&values) };
            check_converged("eigenvalues", self.factor(call, eigen)?)?;
            values.update(Function::Multiply, scale)?;
        }
        Ok([values, vectors.transposed()])
    }
}

fn check_finite(name: &str, magnitude: f64) -> Result<()> {
    require!(magnitude.is_finite(), "{name} holds {magnitude:?}, but must be finite");
    Ok(())
}

pub(super) fn check_converged(what: &str, status: i32) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Unconverged(format!("the {what} did not converge: status {status}"))),
    }
}
