//! Turns BLAS arguments, as Java passes them, into checked [`Product`]s.

use crate::{
    Element, Finish, HostArray, Operand, Output, Product, Result, Strided, overlap, require,
};

/// A matrix argument, or a strided batch of them.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    /// Holds the elements.
    pub array: &'a dyn HostArray<T>,
    /// Whether the matrix is stored row by row.
    pub row_major: bool,
    /// Whether the operation uses its transpose.
    pub transposed: bool,
    /// The index of the first element.
    pub offset: i32,
    /// The step between stored rows or columns.
    pub leading: i32,
    /// The step between matrices.
    pub stride: i32,
}

/// A vector argument. With a negative increment the offset is that of its last element.
#[derive(Clone, Copy)]
pub struct Vector<'a, T> {
    /// Holds the elements.
    pub array: &'a dyn HostArray<T>,
    /// The lowest index used.
    pub offset: i32,
    /// The step between elements.
    pub increment: i32,
}

/// The sizes of a gemm, unchecked.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The number of products.
    pub batch: i32,
    /// Rows of op(A) and C.
    pub m: i32,
    /// Columns of op(B) and C.
    pub n: i32,
    /// Columns of op(A) and rows of op(B).
    pub k: i32,
}

/// The longest array that JVMs allocate.
const LONGEST_ARRAY: usize = i32::MAX as usize - 8;

fn size(name: &str, value: i32) -> Result<usize> {
    require!(value >= 0, "{name} is {value}, but must not be negative");
    Ok(value as usize)
}

fn offset(name: &str, value: i32) -> Result<usize> {
    require!(value >= 0, "{name}Offset is {value}, but must not be negative");
    Ok(value as usize)
}

impl<'a, T: Element> Matrix<'a, T> {
    fn check(self, name: &'static str, [batch, rows, cols]: [usize; 3]) -> Result<Operand<'a, T>> {
        let Self { leading, stride, .. } = self;
        // Check, and report, the matrix as it is stored.
        let (rows, cols) = if self.transposed { (cols, rows) } else { (rows, cols) };
        let (lines, line) = if self.row_major { (rows, cols) } else { (cols, rows) };
        require!(
            i64::from(leading) >= line.max(1) as i64,
            "ld{name} is {leading}, but must be at least {} for a {rows} x {cols} matrix stored by {}",
            line.max(1),
            if self.row_major { "rows" } else { "columns" }
        );
        require!(stride >= 0, "{name}Stride is {stride}, but must not be negative");
        let one = Strided::row_major(offset(name, self.offset)?, lines, line, leading as usize);
        let view = Strided { batch, batch_stride: stride as isize, ..one };
        let stored =
            Operand::new(name, self.array, if self.row_major { view } else { view.transposed() })?;
        Ok(if self.transposed { stored.transposed() } else { stored })
    }
}

impl<'a, T: Element> Vector<'a, T> {
    /// The vector as a column.
    fn check(self, name: &'static str, length: usize) -> Result<Operand<'a, T>> {
        require!(self.increment != 0, "inc{name} is 0, but must be positive or negative");
        let step = self.increment as isize;
        let back = if step < 0 { length.saturating_sub(1) * step.unsigned_abs() } else { 0 };
        let column = Strided::row_major(offset(name, self.offset)? + back, length, 1, 1);
        Operand::new(name, self.array, Strided { row_stride: step, ..column })
    }
}

/// C = alpha A B + beta C, for each matrix of a batch.
pub fn gemm<'a, T: Element>(
    sizes: Sizes,
    alpha: T,
    a: Matrix<'a, T>,
    b: Matrix<'a, T>,
    beta: T,
    c: Matrix<'a, T>,
) -> Result<Product<'a, T>> {
    let (m, n, k) = (size("m", sizes.m)?, size("n", sizes.n)?, size("k", sizes.k)?);
    let batch = size("batchCount", sizes.batch)?;
    let (a, b) = (a.check("a", [batch, m, k])?, b.check("b", [batch, k, n])?);
    Product::new(alpha, a, b, Finish::from_beta(beta), c.check("c", [batch, m, n])?)
}

/// y = alpha op(A) x + beta y, where A, before any transpose, is m x n.
pub fn gemv<'a, T: Element>(
    (m, n): (i32, i32),
    alpha: T,
    a: Matrix<'a, T>,
    x: Vector<'a, T>,
    beta: T,
    y: Vector<'a, T>,
) -> Result<Product<'a, T>> {
    let (m, n) = (size("m", m)?, size("n", n)?);
    let a = a.check("a", if a.transposed { [1, n, m] } else { [1, m, n] })?;
    let (x, y) = (x.check("x", a.view().cols)?, y.check("y", a.view().rows)?);
    // Reference gemv leaves y alone when A is empty, where gemm would scale it.
    let beta = if a.view().is_empty() { T::ONE } else { beta };
    Product::new(alpha, a, x, Finish::from_beta(beta), y)
}

/// The dot product of x and y, into the first element of `result`.
pub fn dot<'a, T: Element>(
    n: i32,
    x: Vector<'a, T>,
    y: Vector<'a, T>,
    result: &'a dyn HostArray<T>,
) -> Result<Product<'a, T>> {
    let n = size("n", n)?;
    let (x, y) = (x.check("x", n)?, y.check("y", n)?);
    let result = Operand::new("result", result, Strided::row_major(0, 1, 1, 1))?;
    Product::new(T::ONE, x.transposed(), y, Finish::Replace, result)
}

/// The one vector of a level-1 call, as a column.
pub fn vector<T: Element>(n: i32, x: Vector<'_, T>) -> Result<Output<'_, T>> {
    Output::new(x.check("x", size("n", n)?)?)
}

/// The vectors of y += alpha x, as columns. They are the same one, or share no element.
pub fn axpy<'a, T: Element>(
    n: i32,
    x: Vector<'a, T>,
    y: Vector<'a, T>,
) -> Result<(Operand<'a, T>, Output<'a, T>)> {
    let n = size("n", n)?;
    let (x, y) = (x.check("x", n)?, y.check("y", n)?);
    if x.array.identity() == y.array.identity() && x.view() != y.view() {
        let shared = overlap::shared_index(y.view(), x.view())?;
        require!(
            shared.is_none(),
            "the output y and the input x are one array and overlap at index {}",
            shared.unwrap_or_default()
        );
    }
    Ok((x, Output::new(y)?))
}

/// C = alpha op(A) op(A)ᵀ + beta C, where op(A) is n x k, as if both triangles were wanted.
pub fn syrk<'a, T: Element>(
    (n, k): (i32, i32),
    alpha: T,
    a: Matrix<'a, T>,
    beta: T,
    c: Matrix<'a, T>,
) -> Result<Product<'a, T>> {
    let (n, k) = (size("n", n)?, size("k", k)?);
    let a = a.check("a", [1, n, k])?;
    Product::new(alpha, a, a.transposed(), Finish::from_beta(beta), c.check("c", [1, n, n])?)
}

/// Checks the arguments of an allocating multiply, and returns the length of its result.
pub fn multiply_length(m: i32, n: i32, k: i32, a: usize, b: usize) -> Result<usize> {
    let (m, n, k) = (size("m", m)?, size("n", n)?, size("k", k)?);
    require!(a == m * k, "a has length {a}, but m x k = {m} x {k} needs length {}", m * k);
    require!(b == k * n, "b has length {b}, but k x n = {k} x {n} needs length {}", k * n);
    require!(
        m * n <= LONGEST_ARRAY,
        "the result, m x n = {m} x {n}, has {} elements, but a Java array holds {LONGEST_ARRAY}",
        m * n
    );
    Ok(m * n)
}
