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

impl<P: Platform> Clone for Input<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform> Copy for Input<'_, P> {}

impl<'a, P: Platform> From<&'a Matrix<P>> for Input<'a, P> {
    fn from(matrix: &'a Matrix<P>) -> Self {
        Self::Matrix(matrix)
    }
}

impl<P: Platform> From<f64> for Input<'_, P> {
    fn from(value: f64) -> Self {
        Self::Scalar(value)
    }
}

impl<P: Platform> Matrix<P> {
    /// A new matrix of function(this one, y).
    pub(crate) fn with<'a>(
        &'a self,
        function: Function,
        y: impl Into<Input<'a, P>>,
    ) -> Result<Self> {
        self.mapped(function, [self.into(), y.into()])
    }

    /// Replaces the elements with function(this matrix, y).
    pub(crate) fn update<'a>(
        &'a self,
        function: Function,
        y: impl Into<Input<'a, P>>,
    ) -> Result<()> {
        self.assign(function, [self.into(), y.into()])
    }

    /// A new matrix of a function of the inputs. This matrix is one of them.
    pub fn mapped<const N: usize>(
        &self,
        function: Function,
        inputs: [Input<'_, P>; N],
    ) -> Result<Self> {
        let mut shape = self.shape();
        for input in &inputs {
            let Input::Matrix(other) = input else { continue };
            let theirs = other.shape();
            require!(
                (0..2).all(|axis| shape[axis] == theirs[axis]
                    || shape[axis] == 1
                    || theirs[axis] == 1),
                "other is {}, which does not broadcast with {} x {}: each side must be equal, or 1",
                other.size(),
                shape[0],
                shape[1]
            );
            shape = [0, 1].map(|axis| if shape[axis] == 1 { theirs[axis] } else { shape[axis] });
        }
        let out = self.result(shape, self.precision)?;
        out.assign(function, inputs).map(|()| out)
    }

    /// Replaces the elements with a function of the inputs, as if those had been copied first.
    pub fn assign<const N: usize>(
        &self,
        function: Function,
        inputs: [Input<'_, P>; N],
    ) -> Result<()> {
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
        match (function, &inputs[..]) {
            // As in reference BLAS, x is then not read.
            (Function::Axpy, &[_, _, Input::Scalar(0.0)]) => return Ok(()),
            (Function::Power, &[x, Input::Scalar(2.0), ..]) => {
                return self.assign(Function::Multiply, [x, x]);
            }
            (Function::Clip, &[_, Input::Scalar(low), Input::Scalar(high)]) => require!(
                low <= high,
                "low is {low:?} and high is {high:?}, but must be numbers in that order"
            ),
            _ => {}
        }
        let (mut copies, mut inputs) = ([const { None }; N], inputs);
        for (input, copy) in inputs.iter_mut().zip(&mut copies) {
            if let Input::Matrix(other) = input
                && other.overlaps(self)
                && other.at() != self.at()
            {
                *input = Input::Matrix(copy.insert(other.copy(other.precision)?));
            }
        }
        self.map(function, inputs, None)
    }

    /// Runs a [`Map`] on inputs that are known to suit it.
    pub(super) fn map<const N: usize>(
        &self,
        function: Function,
        inputs: [Input<'_, P>; N],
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
        call.run(&Operation::Map(Map { triangle, ..Map::new(function, &terms, out) }))
    }

    /// A new, packed matrix with the same values, rounded if need be.
    pub fn copy(&self, precision: Precision) -> Result<Self> {
        let out = self.result(self.shape(), precision)?;
        out.map(Function::Copy, [Input::Matrix(self)], None).map(|()| out)
    }

    /// A new matrix of one triangle of this one, and zeros.
    pub(super) fn triangle(&self, triangle: Triangle) -> Result<Self> {
        let out = self.result(self.shape(), self.precision)?.zeroed()?;
        out.map(Function::Copy, [self.into()], Some(triangle)).map(|()| out)
    }

    /// Sets every element.
    pub(crate) fn fill(&self, value: f64) -> Result<()> {
        self.map(Function::Copy, [Input::Scalar(value)], None)
    }

    /// Multiplies by a product's beta, of which 0 also clears NaNs.
    pub(crate) fn apply_beta(&self, beta: f64) -> Result<()> {
        if beta == 0.0 {
            self.fill(0.0)
        } else if beta == 1.0 {
            Ok(())
        } else {
            self.map(Function::Multiply, [Input::Matrix(self), Input::Scalar(beta)], None)
        }
    }

    /// The softmax of each row or its logarithm, in a new matrix or in this one.
    pub fn softmax(&self, takes_logs: bool, in_place: bool) -> Result<Self> {
        let out = if in_place { self.clone() } else { self.result(self.shape(), self.precision)? };
        if !self.is_empty() {
            let mut call = Call::new();
            let operation =
                Operation::Softmax { out: call.write(&out), x: call.read(self), takes_logs };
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
