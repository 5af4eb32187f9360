//! The factorizations that every back end has. Their matrices are finite, packed and distinct.

use crate::operation::View;

/// One factorization.
#[derive(Clone, Copy, Debug)]
pub enum Factor {
    /// Replaces the lower triangle of a row-major matrix with its Cholesky factor. The status is the
    /// order of the first leading minor that is not positive.
    Cholesky {
        /// The matrix, whose upper triangle is not read.
        a: View,
    },
    /// Replaces a symmetric row-major matrix with its eigenvectors, one in each row.
    Eigen {
        /// The matrix, of which only the lower triangle is read.
        a: View,
        /// The eigenvalues, ascending.
        values: View,
    },
    /// Replaces a square column-major matrix with U, and with L below the diagonal. After a pivot of
    /// 0, the later columns and the status may hold anything.
    Lu {
        /// The matrix.
        a: View,
        /// For each row in turn, the `i64` number of the one that it was exchanged with, from 1.
        exchanges: View,
    },
    /// The thin QR factorization of a column-major matrix.
    Qr {
        /// The matrix. R replaces its upper triangle, and the rest is spoilt.
        a: View,
        /// Q, column-major.
        q: View,
    },
    /// The singular value decomposition of a square column-major matrix.
    Svd {
        /// The matrix, which is only read.
        a: View,
        /// U and V, column-major.
        vectors: [View; 2],
        /// The singular values, descending.
        values: View,
        /// Whether a GPU may use a quicker method, whose result the caller checks.
        is_hasty: bool,
    },
}

impl Factor {
    /// The matrix that is factored.
    pub fn matrix(&self) -> View {
        let (Self::Cholesky { a }
        | Self::Eigen { a, .. }
        | Self::Lu { a, .. }
        | Self::Qr { a, .. }
        | Self::Svd { a, .. }) = *self;
        a
    }
}
