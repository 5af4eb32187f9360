//! Sums, extremes and norms.

use firesteel_core::device::Platform;
use firesteel_core::operation::{Operation, Reduce, Reduction};
use firesteel_core::{Precision, Result, named_enum, require};

use super::{Call, Matrix};

named_enum! {
    /// What a reduction gives one result for.
    pub enum Axis {
        /// The whole matrix gives a 1 x 1 result.
        All,
        /// Each row gives one element of a column.
        EachRow,
        /// Each column gives one element of a row.
        EachColumn,
    }
}

named_enum! {
    /// A norm of all the elements, as if they were one vector.
    pub enum Norm {
        /// The sum of the magnitudes.
        One,
        /// The root of the sum of the squares.
        Two,
        /// The greatest magnitude.
        Max,
    }
}

/// The Euclidean norm, from `reduce(reduction, scale)`. Only values whose squares overflow or
/// vanish are read again.
pub(crate) fn euclidean_norm(reduce: impl Fn(Reduction, f64) -> Result<f64>) -> Result<f64> {
    let squares = reduce(Reduction::SumOfSquares, 1.0)?;
    let scale = match squares {
        f64::INFINITY => 2f64.powi(-600),
        ..1e-270 => 2f64.powi(600),
        _ => return Ok(squares.sqrt()),
    };
    Ok(reduce(Reduction::SumOfSquares, scale)?.sqrt() / scale)
}

impl<P: Platform> Matrix<P> {
    pub(super) fn reduce_with(
        &self,
        other: &Self,
        reduction: Reduction,
        scale: f64,
        axis: Axis,
        precision: Precision,
    ) -> Result<Self> {
        let [rows, cols] = self.shape();
        let shape = match axis {
            Axis::All => [1, 1],
            Axis::EachRow => [rows, 1],
            Axis::EachColumn => [1, cols],
        };
        let result = self.result(shape, precision)?;
        if self.is_empty() {
            require!(
                reduction.is_sum() || result.is_empty(),
                "the matrix is {}, so it has no least or greatest element",
                self.size()
            );
            return result.fill(0.0 / scale).map(|()| result);
        }
        let mut call = Call::new();
        let (out, x) = (call.write(&result), call.read(self));
        let inputs = [x, if reduction == Reduction::Dot { call.read(other) } else { x }];
        let inputs =
            inputs.map(|view| if axis == Axis::EachColumn { view.transposed() } else { view });
        call.run(&Operation::Reduce(Reduce {
            reduction,
            inputs,
            scale,
            is_whole: axis == Axis::All,
            out,
        }))?;
        Ok(result)
    }

    /// Queues a reduction. Counts and indices are `f64`, which holds them exactly.
    pub fn reduce(&self, reduction: Reduction, axis: Axis) -> Result<Self> {
        let is_value = matches!(reduction, Reduction::Sum | Reduction::Min | Reduction::Max);
        let precision = if is_value { self.precision } else { Precision::Double };
        self.reduce_with(self, reduction, 1.0, axis, precision)
    }

    /// Queues the means.
    pub fn mean(&self, axis: Axis) -> Result<Self> {
        let count = match axis {
            Axis::All => self.len(),
            Axis::EachRow => self.shape()[1],
            Axis::EachColumn => self.shape()[0],
        };
        self.reduce_with(self, Reduction::Sum, count as f64, axis, self.precision)
    }

    /// Reduces all the elements, and waits for the result, which is not rounded to `f32`.
    pub fn total(&self, reduction: Reduction, scale: f64) -> Result<f64> {
        self.reduce_with(self, reduction, scale, Axis::All, Precision::Double)?.get(0, 0)
    }

    /// The sum of the elements' products. A row and a column of one length will do too.
    pub fn dot(&self, other: &Self) -> Result<f64> {
        self.check_partner("other", other)?;
        let turns = self.shape() != other.shape() && self.shape().contains(&1);
        let turned = if turns { other.transposed() } else { other.clone() };
        require!(
            turned.shape() == self.shape(),
            "other is {}, but must have the shape of this matrix, {}",
            other.size(),
            self.size()
        );
        self.reduce_with(&turned, Reduction::Dot, 1.0, Axis::All, Precision::Double)?.get(0, 0)
    }

    /// Waits for a norm. The norm of no elements is 0.
    pub fn norm(&self, norm: Norm) -> Result<f64> {
        match norm {
            _ if self.is_empty() => Ok(0.0),
            Norm::One => self.total(Reduction::SumOfMagnitudes, 1.0),
            Norm::Two => euclidean_norm(|reduction, scale| self.total(reduction, scale)),
            Norm::Max => self.total(Reduction::MaxMagnitude, 1.0),
        }
    }
}
