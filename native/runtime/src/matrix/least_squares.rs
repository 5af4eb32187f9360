//! Least squares for any shape and rank.

use firesteel_core::device::Platform;
use firesteel_core::operation::{Function, Triangle};
use firesteel_core::{Precision, Result, require};

use super::lu::PROBE_SEED;
use super::qr::ScaledQr;
use super::{Matrix, Norm};

/// What the rounding of elements to floats leaves of a singular value that was zero.
const FLOAT_NOISE: f64 = 4.0 * f32::EPSILON as f64;

impl<P: Platform> Matrix<P> {
    /// The shortest X among those that minimise each column of A X - B.
    pub fn least_squares(&self, b: &Self) -> Result<Self> {
        self.check_partner("b", b)?;
        let [rows, cols] = self.shape();
        require!(b.shape()[0] == rows, "b is {}, but needs {rows} rows", b.size());
        b.finite_magnitude("b")?;
        if self.is_empty() {
            return self.result([cols, b.shape()[1]], self.precision)?.zeroed();
        } else if self.precision == Precision::Double {
            return self.fit(b, 0.0);
        }
        // A factorization in floats would round away singular values that the data does have.
        let (a, b) = (self.copy(Precision::Double)?, b.copy(Precision::Double)?);
        a.fit(&b, FLOAT_NOISE)?.copy(self.precision)
    }

    /// Singular values under the share `noise` of the greatest count as zero.
    fn fit(&self, b: &Self, noise: f64) -> Result<Self> {
        let [rows, cols] = self.shape();
        if rows >= cols {
            return self.shortest_solution(b, noise);
        }
        // The shortest solution is a combination of the rows, whose basis is Q.
        let factors = self.transposed().scaled_qr()?;
        let scales = &factors.scales.transposed();
        factors.q.multiply(&if factors.is_clearly_regular(noise)? {
            let scaled = b.with(Function::Divide, scales)?;
            factors.r.transposed().solve_triangular(Triangle::Lower, &scaled)?
        } else {
            let ([u, values, v], rank) = factors.ranked(noise)?;
            if rank == 0 {
                return self.result([cols, b.shape()[1]], self.precision)?.zeroed();
            }
            let parts =
                v.cols(0..rank).with(Function::Multiply, scales)?.shortest_solution(b, noise)?;
            u.cols(0..rank).multiply(&parts.with(Function::Divide, &values.rows(0..rank))?)?
        })
    }

    /// The matrix is not wide.
    fn shortest_solution(&self, b: &Self, noise: f64) -> Result<Self> {
        let (x, null_space) = self.scaled_qr()?.solve(b, noise)?;
        if let Some(null_space) = null_space {
            // An orthonormal basis would lose the elements that belong to large columns.
            let (excess, _) = null_space.scaled_qr()?.solve(&x, noise)?;
            x.gemm(-1.0, &null_space, &excess, 1.0)?;
        }
        Ok(x)
    }
}

impl<P: Platform> ScaledQr<P> {
    /// A singular value under this share of the greatest may be no more than rounding.
    fn tolerance(&self, noise: f64) -> f64 {
        let [rows, cols] = self.q.shape().map(|side| side as f64);
        noise.max(f64::EPSILON * (cols + rows.sqrt() + 2.0))
    }

    /// Whether a few steps of inverse iteration find no singular value near the tolerance.
    fn is_clearly_regular(&self, noise: f64) -> Result<bool> {
        let r = &self.r;
        let most_growth = 1.0 / (8.0 * self.tolerance(noise) * r.norm(Norm::Two)?);
        let x = r.result([r.order()?, 1], r.precision)?;
        x.fill_normal(PROBE_SEED, 0.0, 1.0)?;
        let mut length = x.norm(Norm::Two)?;
        for _ in 0..2 {
            for (factor, triangle) in
                [(r.transposed(), Triangle::Lower), (r.clone(), Triangle::Upper)]
            {
                x.update(Function::Divide, length)?;
                factor.solve_in_place(triangle, false, &x)?;
                length = x.norm(Norm::Two)?;
                if !length.is_finite() || length >= most_growth {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The singular value decomposition of R, and how many of its values are more than rounding.
    fn ranked(&self, noise: f64) -> Result<([Matrix<P>; 3], usize)> {
        let svd = self.r.svd()?;
        let values = svd[1].to_vec()?;
        Ok((svd, values.partition_point(|&value| value > self.tolerance(noise) * values[0])))
    }

    /// A solution for the matrix that was factored, and a basis of its null space if it has one.
    fn solve(&self, b: &Matrix<P>, noise: f64) -> Result<(Matrix<P>, Option<Matrix<P>>)> {
        let (sides, scales) = (self.q.transposed().multiply(b)?, &self.scales.transposed());
        if self.is_clearly_regular(noise)? {
            self.r.solve_in_place(Triangle::Upper, false, &sides)?;
            return Ok((sides.with(Function::Divide, scales)?, None));
        }
        let (([u, values, v], rank), order) = (self.ranked(noise)?, self.r.order()?);
        let parts = u.cols(0..rank).transposed().multiply(&sides)?;
        parts.update(Function::Divide, &values.rows(0..rank))?;
        let x = v.cols(0..rank).multiply(&parts)?.with(Function::Divide, scales)?;
        if rank == order {
            return Ok((x, None));
        }
        // Rounding must not tie in a column that takes no part, since its scale may be tiny.
        let null_space = v.cols(rank..order);
        let is_noise =
            null_space.with(Function::Abs, 0.0)?.with(Function::Less, self.tolerance(noise))?;
        null_space
            .assign(Function::Where, [(&is_noise).into(), 0.0.into(), (&null_space).into()])?;
        Ok((x, Some(null_space.with(Function::Divide, scales)?)))
    }
}
