//! The QR factorization.

use firesteel_core::Result;
use firesteel_core::device::Platform;
use firesteel_core::factor::Factor;
use firesteel_core::operation::{Function, Triangle};

use super::solvers::check_converged;
use super::{Axis, Call, Matrix};

/// The factors of a matrix whose columns were divided by their scales. So no square overflows or
/// vanishes, and R shows whether columns are dependent, whatever their units.
pub(super) struct ScaledQr<P: Platform> {
    pub(super) q: Matrix<P>,
    pub(super) r: Matrix<P>,
    /// A row of powers of two.
    pub(super) scales: Matrix<P>,
}

impl<P: Platform> Matrix<P> {
    /// The matrix is not empty.
    pub(super) fn scaled_qr(&self) -> Result<ScaledQr<P>> {
        let ([rows, cols], scales) = (self.shape(), self.scales(Axis::EachColumn)?);
        let (a, q) = (self.by_columns([rows, cols])?, self.by_columns([rows, rows.min(cols)])?);
        a.assign(Function::Divide, [self.into(), (&scales).into()])?;
        let mut call = Call::new();
        let qr = Factor::Qr { a: call.update(&a), q: call.write(&q) };
        check_converged("reflections", self.factor(call, qr)?)?;
        Ok(ScaledQr { q, r: a.rows(0..rows.min(cols)).triangle(Triangle::Upper)?, scales })
    }

    /// The thin Q, and an R whose diagonal is not negative.
    pub fn qr(&self) -> Result<[Self; 2]> {
        let [rows, cols] = self.shape();
        if self.is_empty() {
            return Ok([
                self.result([rows, 0], self.precision)?,
                self.result([0, cols], self.precision)?,
            ]);
        }
        let ScaledQr { q, r, scales } = self.scaled_qr()?;
        let signs = r.diagonal().signs()?;
        // Only the triangle is touched, so that no zero below it turns into minus zero.
        r.scale_triangle(Triangle::Upper, &signs, &scales)?;
        Ok([q.with(Function::Multiply, &signs.transposed())?, r])
    }

    /// -1 where an element is negative, and 1 elsewhere.
    pub(super) fn signs(&self) -> Result<Self> {
        let signs = self.with(Function::Less, 0.0)?;
        signs.assign(Function::Where, [(&signs).into(), (-1.0).into(), 1.0.into()]).map(|()| signs)
    }

    /// Multiplies the elements of a triangle by a column, and by a row.
    pub(super) fn scale_triangle(
        &self,
        triangle: Triangle,
        column: &Self,
        row: &Self,
    ) -> Result<()> {
        let scale =
            |by: &Self| self.map(Function::Multiply, [self.into(), by.into()], Some(triangle));
        scale(column).and_then(|()| scale(row))
    }
}
