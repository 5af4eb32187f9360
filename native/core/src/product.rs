use crate::logistic::sigmoid;
use crate::{Element, Error, Extent, Operand, Output, Result, Tile, overlap};

/// How a finished sum becomes an element of the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish<T> {
    /// The sum replaces the old value, which is never read.
    Replace,
    /// The sum plus beta times the old value.
    Blend {
        /// Beta is never zero here, because a zero must not carry a NaN over.
        beta: T,
    },
    /// The sigmoid of the sum plus an intercept.
    Logistic {
        /// Added to the sum.
        intercept: T,
    },
}

impl<T: Element> Finish<T> {
    /// BLAS's meaning of beta.
    pub fn from_beta(beta: T) -> Self {
        if beta == T::ZERO { Self::Replace } else { Self::Blend { beta } }
    }

    /// The new value of an element.
    #[inline]
    pub fn apply(self, sum: T, old: T) -> T {
        match self {
            Self::Replace => sum,
            Self::Blend { beta } => sum + beta * old,
            Self::Logistic { intercept } => T::from_f64(sigmoid((sum + intercept).to_f64())),
        }
    }
}

/// A checked batch of products, C = finish(alpha A B).
///
/// gemm, gemv, dot and logistic scoring all come down to this, so each back end has one job.
/// The shapes agree, and C shares no element with A, with B or with itself.
#[derive(Clone, Copy)]
pub struct Product<'a, T> {
    /// Scales each sum.
    pub alpha: T,
    /// Turns each scaled sum into an element of C.
    pub finish: Finish<T>,
    a: Operand<'a, T>,
    b: Operand<'a, T>,
    c: Output<'a, T>,
}

impl<'a, T: Element> Product<'a, T> {
    /// Checks the output for overlap. Shapes that disagree are the caller's bug.
    pub fn new(
        alpha: T,
        a: Operand<'a, T>,
        b: Operand<'a, T>,
        finish: Finish<T>,
        c: Operand<'a, T>,
    ) -> Result<Self> {
        let (left, right, out) = (a.view(), b.view(), c.view());
        assert_eq!((left.batch, left.rows, left.cols), (out.batch, out.rows, right.rows));
        assert_eq!((right.batch, right.cols), (out.batch, out.cols));
        if let Some(index) = overlap::repeated_index(out)? {
            return Err(Error::InvalidArgument(format!(
                "the output matrices overlap at {0}[{index}]; {0}Stride is {1}",
                c.name, out.batch_stride
            )));
        }
        for input in [a, b].iter().filter(|input| input.array.identity() == c.array.identity()) {
            if let Some(index) = overlap::shared_index(out, input.view())? {
                return Err(Error::InvalidArgument(format!(
                    "the output {} and the input {} are one array and overlap at index {index}",
                    c.name, input.name
                )));
            }
        }
        Ok(Self { alpha, finish, a, b, c: Output(c) })
    }

    /// The left factor.
    pub fn a(&self) -> Operand<'a, T> {
        self.a
    }

    /// The right factor.
    pub fn b(&self) -> Operand<'a, T> {
        self.b
    }

    /// The output.
    pub fn c(&self) -> Output<'a, T> {
        self.c
    }

    /// The sizes.
    pub fn extent(&self) -> Extent {
        let c = self.c.view();
        Extent { batch: c.batch, m: c.rows, n: c.cols, k: self.a.view().cols }
    }

    /// The same work, stated as Cᵀ = Bᵀ Aᵀ.
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { a: self.b.transposed(), b: self.a.transposed(), c: self.c.transposed(), ..self }
    }

    /// The operands of one tile.
    #[must_use]
    pub fn part(self, tile: &Tile) -> Self {
        Self {
            a: self.a.slice(&tile.batch, &tile.rows, &tile.depth),
            b: self.b.slice(&tile.batch, &tile.depth, &tile.cols),
            c: self.c.slice(&tile.batch, &tile.rows, &tile.cols),
            ..self
        }
    }
}
