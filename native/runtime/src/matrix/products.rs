//! Dense products.

use std::ops::Range;
use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::operation::{Function, Multiply, Operation, ProductPrecision, Triangle, View};
use firesteel_core::{Precision, Result, Strided, require};

use super::{Call, Input, Matrix, checked_size};

/// The matrices that are stacked in a view, `height` rows each; or the view, repeated.
fn members(stack: View, count: usize, height: usize, transposes: bool) -> View {
    let batch_stride =
        if stack.at.rows == height { 0 } else { height as isize * stack.at.row_stride };
    let all =
        View { at: Strided { batch: count, rows: height, batch_stride, ..stack.at }, ..stack };
    if transposes { all.transposed() } else { all }
}

fn product_in(precision: ProductPrecision, product: Multiply) -> Operation {
    match precision {
        ProductPrecision::Full => Operation::Multiply(product),
        _ => Operation::MultiplyRounded(product, precision),
    }
}

impl<P: Platform> Matrix<P> {
    /// Checks an input of a product whose output this is.
    pub(crate) fn check_factor(&self, name: &str, factor: &Self) -> Result<()> {
        self.check_partner(name, factor)?;
        require!(!self.overlaps(factor), "the output shares elements with the input {name}");
        Ok(())
    }

    fn check_product(&self, a: &Self, b: &Self) -> Result<()> {
        let ([m, k], [depth, n]) = (a.shape(), b.shape());
        require!(
            k == depth,
            "a is {} and b is {}, but a's columns must be b's rows",
            a.size(),
            b.size()
        );
        require!(
            self.shape() == [m, n],
            "the output is {}, but the product is {m} x {n}",
            self.size()
        );
        Ok(())
    }

    /// How a program's product into this matrix rounds its factors: as it asks, or else as its
    /// context does.
    pub fn product_precision(&self, asked: Option<ProductPrecision>) -> Result<ProductPrecision> {
        if self.precision == Precision::Single {
            return Ok(asked.unwrap_or(self.context().settings.product_precision));
        }
        require!(
            matches!(asked, None | Some(ProductPrecision::Full)),
            "the matrices are f64, but only f32 ones can be multiplied in a lower precision; \
             copy(Precision) converts a matrix"
        );
        Ok(ProductPrecision::Full)
    }

    /// A new matrix of this one times another.
    pub fn multiply(&self, other: &Self) -> Result<Self> {
        self.multiply_in(ProductPrecision::Full, other)
    }

    /// [`multiply`](Self::multiply) in a [precision](Self::product_precision).
    pub fn multiply_in(&self, precision: ProductPrecision, other: &Self) -> Result<Self> {
        self.check_partner("other", other)?;
        let ([m, k], [depth, n]) = (self.shape(), other.shape());
        require!(
            k == depth,
            "other is {}, but needs {k} rows to multiply a {m} x {k} matrix",
            other.size()
        );
        let out = self.result([m, n], self.precision)?;
        out.gemm_in(precision, 1.0, self, other, 0.0).map(|()| out)
    }

    /// Replaces this C with alpha A B + beta C.
    pub fn gemm(&self, alpha: f64, a: &Self, b: &Self, beta: f64) -> Result<()> {
        self.gemm_in(ProductPrecision::Full, alpha, a, b, beta)
    }

    /// [`gemm`](Self::gemm) in a [precision](Self::product_precision).
    pub fn gemm_in(
        &self,
        precision: ProductPrecision,
        alpha: f64,
        a: &Self,
        b: &Self,
        beta: f64,
    ) -> Result<()> {
        self.check_factor("a", a)?;
        self.check_factor("b", b)?;
        self.check_product(a, b)?;
        if self.is_empty() || a.is_empty() || alpha == 0.0 {
            return self.apply_beta(beta);
        }
        let mut call = Call::new();
        let product =
            Multiply { alpha, c: call.blend(self, beta), a: call.read(a), b: call.read(b), beta };
        call.run(&product_in(precision, product))
    }

    /// [`gemm`](Self::gemm) for vectors, each of which may be a row or a column.
    pub fn gemv(&self, alpha: f64, a: &Self, x: &Self, beta: f64) -> Result<()> {
        let column = |name: &str, vector: &Self, length: usize| {
            require!(
                [[length, 1], [1, length]].contains(&vector.shape()),
                "{name} is {}, but must be a vector of {length}, as a is {}",
                vector.size(),
                a.size()
            );
            Ok(if vector.shape() == [length, 1] { vector.clone() } else { vector.transposed() })
        };
        self.check_factor("x", x)?;
        column("the output", self, a.shape()[0])?.gemm(
            alpha,
            a,
            &column("x", x, a.shape()[1])?,
            beta,
        )
    }

    /// [`gemm`](Self::gemm) for `count` matrices that are stacked by rows in each operand. A factor
    /// with the rows of only one is used for all.
    pub fn gemm_strided(
        &self,
        count: i64,
        alpha: f64,
        [(a, turns_a), (b, turns_b)]: [(&Self, bool); 2],
        beta: f64,
    ) -> Result<()> {
        self.check_factor("a", a)?;
        self.check_factor("b", b)?;
        let (count, [height, n]) = (checked_size("batchCount", count)?, self.shape());
        require!(
            count > 0 && height.is_multiple_of(count),
            "batchCount is {count}, but must be positive and divide the output's {height} rows"
        );
        let m = height / count;
        let k = match (turns_a, turns_b) {
            (false, _) => a.shape()[1],
            (true, true) => b.shape()[1],
            (true, false) => {
                let stacked = a.shape()[0].max(b.shape()[0]);
                require!(
                    stacked.is_multiple_of(count),
                    "a is {} and b is {}, but with only a transposed, one of them must be {count} \
                     matrices stacked by rows",
                    a.size(),
                    b.size()
                );
                stacked / count
            }
        };
        let (one_a, one_b) =
            (if turns_a { [k, m] } else { [m, k] }, if turns_b { [n, k] } else { [k, n] });
        for (name, factor, [rows, cols]) in [("a", a, one_a), ("b", b, one_b)] {
            require!(
                [[rows, cols], [rows.saturating_mul(count), cols]].contains(&factor.shape()),
                "{name} is {}, but must be one {rows} x {cols} matrix, or {count} of them stacked by rows",
                factor.size()
            );
        }
        if self.is_empty() || k == 0 || alpha == 0.0 {
            return self.apply_beta(beta);
        }
        let mut call = Call::new();
        let c = members(call.blend(self, beta), count, m, false);
        let a = members(call.read(a), count, one_a[0], turns_a);
        let b = members(call.read(b), count, one_b[0], turns_b);
        call.run(&product_in(self.product_precision(None)?, Multiply { alpha, a, b, beta, c }))
    }

    /// [`gemm`](Self::gemm) for each A, B and C of a list. Their shapes may differ.
    pub fn gemm_each(alpha: f64, products: &[[&Self; 3]], beta: f64) -> Result<()> {
        for (index, &[a, b, c]) in products.iter().enumerate() {
            let partners = [("a", a), ("b", b), ("c", c)];
            let matched = partners
                .into_iter()
                .try_for_each(|(name, it)| products[0][2].check_partner(name, it));
            if let Err(flaw) = matched.and_then(|()| c.check_product(a, b)) {
                require!(false, "at index {index}, {flaw}");
            }
        }
        check_apart(products)?;
        let products: Vec<_> = products.iter().filter(|[.., c]| !c.is_empty()).collect();
        let Some([.., first]) = products.first() else { return Ok(()) };
        // A product with no terms takes factors of zeros, so that the whole list is one call.
        let has_terms = |a: &Self| !a.is_empty() && alpha != 0.0;
        let lacking = products.iter().filter(|[a, ..]| !has_terms(a));
        let zeros = lacking.flat_map(|[.., c]| c.shape()).max();
        let zeros = zeros.map(|side| first.result([1, side], first.precision)?.zeroed());
        let (zeros, mut call) = (zeros.transpose()?, Call::new());
        let all = products.iter().map(|&&[a, b, c]| {
            let c = call.blend(c, beta);
            let Some(zeros) = zeros.as_ref().filter(|_| !has_terms(a)) else {
                return Multiply { alpha, a: call.read(a), b: call.read(b), beta, c };
            };
            let zeros = call.read(zeros);
            let row = |cols| View { at: Strided::row_major(0, 1, cols, cols), ..zeros };
            Multiply { alpha: 1.0, a: row(c.at.rows).transposed(), b: row(c.at.cols), beta, c }
        });
        let operation = Operation::MultiplyEach(all.collect());
        call.run(&operation)
    }

    /// Replaces one triangle of this C with that of alpha A Aᵀ + beta C.
    pub fn syrk(&self, triangle: Triangle, alpha: f64, a: &Self, beta: f64) -> Result<()> {
        self.check_factor("a", a)?;
        self.check_product(a, &a.transposed())?;
        if a.is_empty() || alpha == 0.0 {
            let old = if beta == 0.0 { Input::Scalar(0.0) } else { Input::Matrix(self) };
            return self.map(Function::Multiply, [old, Input::Scalar(beta)], Some(triangle));
        }
        let mut call = Call::new();
        let (c, a) = (call.update(self), call.read(a));
        call.run(&Operation::Syrk(Multiply { alpha, a, b: a.transposed(), beta, c }, triangle))
    }

    /// A new, exactly symmetric matrix of this one's transpose times itself.
    pub fn gram(&self) -> Result<Self> {
        let out = self.result([self.shape()[1]; 2], self.precision)?;
        out.syrk(Triangle::Lower, 1.0, &self.transposed(), 0.0)?;
        let mirrored = [Input::Matrix(&out.transposed())];
        out.map(Function::Copy, mirrored, Some(Triangle::Upper))?;
        Ok(out)
    }
}

/// How many of these ranges hold an index, on average.
fn crowding<'a>(ranges: impl Iterator<Item = &'a Range<usize>>) -> f64 {
    let (first, last, total) = ranges.fold((usize::MAX, 0, 0.0), |(first, last, total), it| {
        (it.start.min(first), it.end.max(last), total + it.len() as f64)
    });
    total / (last - first).max(1) as f64
}

/// Checks that no C shares an element with any other operand, by a sweep through each storage. That
/// goes along the axis on which fewer operands meet, since it compares all that do.
fn check_apart<P: Platform>(products: &[[&Matrix<P>; 3]]) -> Result<()> {
    let numbered = products.iter().enumerate();
    let mut all: Vec<_> =
        numbered.flat_map(|(index, it)| (0..3).map(move |role| (it[role], role, index))).collect();
    let identity = |&(matrix, role, _): &(&Matrix<P>, usize, usize)| {
        (Arc::as_ptr(&matrix.storage), matrix.window.clone().map(|it| (it.start, it.end)), role)
    };
    all.sort_by_key(identity);
    all.dedup_by(|later, earlier| later.1 != 2 && identity(later) == identity(earlier));
    for one_storage in all.chunk_by_mut(|left, right| identity(left).0 == identity(right).0) {
        if one_storage.iter().all(|operand| operand.1 != 2) {
            continue;
        }
        let [down, across] =
            [0, 1].map(|axis| crowding(one_storage.iter().map(|it| &it.0.window[axis])));
        let axis = usize::from(across < down);
        one_storage.sort_by_key(|it| it.0.window[axis].start);
        for (position, &(first, role, index)) in one_storage.iter().enumerate() {
            let mut near = one_storage[position + 1..]
                .iter()
                .take_while(|it| it.0.window[axis].start < first.window[axis].end);
            if let Some(other) = near.find(|it| (role == 2 || it.1 == 2) && it.0.overlaps(first)) {
                let [first, second] = [role, other.1].map(|role| ["a", "b", "c"][role]);
                require!(
                    false,
                    "{first}[{index}] and {second}[{}] share elements, and one is an output",
                    other.2
                );
            }
        }
    }
    Ok(())
}
