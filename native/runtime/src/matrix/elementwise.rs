//! Element-wise functions with broadcasting, softmax, and fills.

use firesteel_core::device::Platform;
use firesteel_core::operation::{Distribution, Function, Map, Operation, Term, Triangle};
use firesteel_core::{Precision, Result, require};

use super::{Call, Matrix};

/// An input of an element-wise function.
pub enum Input<'a, P: Platform> {
    /// A side of 1 is repeated to match the other input's.
    Matrix(&'a Matrix<P>),
    /// The same value everywhere.
    Scalar(f64),
}

impl<P: Platform> Input<'_, P> {
    /// What a function with one input has as its second.
    pub(crate) const NONE: Self = Self::Scalar(0.0);
}

impl<P: Platform> Matrix<P> {
    /// A new matrix of function(x, y). This matrix is one of the inputs.
    pub fn mapped(&self, function: Function, inputs: [Input<'_, P>; 2]) -> Result<Self> {
        let mut shape = self.shape();
        for input in &inputs {
            let Input::Matrix(other) = input else { continue };
            let theirs = other.shape();
            require!(
                (0..2).all(|axis| shape[axis] == theirs[axis]
                    || shape[axis] == 1
                    || theirs[axis] == 1),
                "other is {}, which does not broadcast with {}: each side must be equal, or 1",
                other.size(),
                self.size()
            );
            shape = [0, 1].map(|axis| if shape[axis] == 1 { theirs[axis] } else { shape[axis] });
        }
        let out = self.result(shape, self.precision)?;
        out.assign(function, inputs, 1.0).map(|()| out)
    }

    /// Replaces the elements with function(x, y), as if the inputs had been copied first.
    pub fn assign(&self, function: Function, inputs: [Input<'_, P>; 2], alpha: f64) -> Result<()> {
        for input in &inputs {
            let Input::Matrix(other) = input else { continue };
            self.check_partner("other", other)?;
            require!(
                other
                    .shape()
                    .into_iter()
                    .zip(self.shape())
                    .all(|(side, ours)| side == ours || side == 1),
                "other is {}, which does not broadcast to {}: each side must be equal, or 1",
                other.size(),
                self.size()
            );
        }
        // As in reference BLAS, x is then not read.
        if function == Function::Axpy && alpha == 0.0 {
            return Ok(());
        }
        let copy_if_in_the_way = |input: &Input<'_, P>| match input {
            Input::Matrix(other) if other.overlaps(self) && other.at() != self.at() => {
                other.copy(other.precision).map(Some)
            }
            _ => Ok(None),
        };
        let (copies, [x, y]) =
            ([copy_if_in_the_way(&inputs[0])?, copy_if_in_the_way(&inputs[1])?], inputs);
        let inputs = [(x, &copies[0]), (y, &copies[1])];
        self.map(
            function,
            inputs.map(|(input, copy)| copy.as_ref().map_or(input, Input::Matrix)),
            alpha,
            None,
        )
    }

    /// Runs a [`Map`] on inputs that are known to suit it.
    pub(super) fn map(
        &self,
        function: Function,
        inputs: [Input<'_, P>; 2],
        alpha: f64,
        triangle: Option<Triangle>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut call = Call::new();
        let out = if triangle.is_some() { call.update(self) } else { call.write(self) };
        let terms = inputs.map(|input| match input {
            Input::Scalar(value) => Term::Scalar(value),
            Input::Matrix(matrix) => {
                let mut view = call.read(matrix);
                if view.at.rows != out.at.rows {
                    (view.at.rows, view.at.row_stride) = (out.at.rows, 0);
                }
                if view.at.cols != out.at.cols {
                    (view.at.cols, view.at.col_stride) = (out.at.cols, 0);
                }
                Term::View(view)
            }
        });
        call.run(&Operation::Map(Map { function, terms, alpha, out, triangle }))
    }

    /// A new, packed matrix with the same values, rounded if need be.
    pub fn copy(&self, precision: Precision) -> Result<Self> {
        let out = self.result(self.shape(), precision)?;
        out.map(Function::Copy, [Input::Matrix(self), Input::NONE], 1.0, None).map(|()| out)
    }

    /// Sets every element.
    pub(crate) fn fill(&self, value: f64) -> Result<()> {
        self.map(Function::Copy, [Input::Scalar(value), Input::NONE], 1.0, None)
    }

    /// Multiplies by a product's beta, of which 0 also clears NaNs.
    pub(crate) fn apply_beta(&self, beta: f64) -> Result<()> {
        if beta == 0.0 {
            self.fill(0.0)
        } else if beta == 1.0 {
            Ok(())
        } else {
            self.map(Function::Multiply, [Input::Matrix(self), Input::Scalar(beta)], 1.0, None)
        }
    }

    /// The softmax of each row, in a new matrix or in this one.
    pub fn softmax(&self, in_place: bool) -> Result<Self> {
        let out = if in_place { self.clone() } else { self.result(self.shape(), self.precision)? };
        if !self.is_empty() {
            let mut call = Call::new();
            let operation = Operation::Softmax { out: call.write(&out), x: call.read(self) };
            call.run(&operation)?;
        }
        Ok(out)
    }

    /// Fills with values from `low` up to, but not including, `high`.
    pub fn fill_uniform(&self, seed: u64, low: f64, high: f64) -> Result<()> {
        let [least, bound] = [low, high].map(|value| self.precision.round(value));
        require!(
            least < bound && (bound - least).is_finite(),
            "low is {low:?} and high is {high:?}, but as {} low must be the less, and their difference finite",
            self.precision
        );
        let highest = match self.precision {
            Precision::Single => (bound as f32).next_down().into(),
            Precision::Double => bound.next_down(),
        };
        self.fill_random(seed, Distribution::Uniform { low: least, width: bound - least, highest })
    }

    /// Fills with normally distributed values.
    pub fn fill_normal(&self, seed: u64, mean: f64, deviation: f64) -> Result<()> {
        require!(mean.is_finite(), "mean is {mean:?}, but must be finite");
        require!(
            deviation.is_finite() && deviation >= 0.0,
            "standardDeviation is {deviation:?}, but must be finite and not negative"
        );
        self.fill_random(seed, Distribution::Normal { mean, deviation })
    }

    fn fill_random(&self, seed: u64, distribution: Distribution) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut call = Call::new();
        let out = call.write(self);
        call.run(&Operation::Random { seed, distribution, out })
    }
}
