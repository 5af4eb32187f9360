//! `dev.firesteel.internal.jni.NativeBlas`

use firesteel_core::blas::{self, Matrix, Sizes, Vector};
use firesteel_core::{HostArray, NativeArray};
use jni::objects::JPrimitiveArray as Array;
use jni::sys::{jarray, jboolean, jdouble, jint, jlong};

use crate::arrays::Arrays;
use crate::native_context;
use crate::native_library::natives;
use crate::native_operations::triangle;

pub(crate) fn matrix<T>(
    array: &dyn HostArray<T>,
    [row_major, transposed]: [bool; 2],
    [offset, leading, stride]: [jint; 3],
) -> Matrix<'_, T> {
    Matrix { array, row_major, transposed, offset, leading, stride }
}

fn vector<T>(array: &dyn HostArray<T>, offset: jint, increment: jint) -> Vector<'_, T> {
    Vector { array, offset, increment }
}

natives! {
    "multiply" "(JIII[T[T)[T"
    fn multiply<T>(
        jvm, context: jlong, m: jint, n: jint, k: jint, a: Array<'local, T>, b: Array<'local, T>,
    ) -> jarray {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let (a, b) = (arrays.get("a", &a)?, arrays.get("b", &b)?);
        let out = arrays.create(blas::multiply_length(m, n, k, a.length(), b.length())?)?;
        let [a, b, c] = [(&a, k), (&b, n), (&out, n)]
            .map(|(array, cols)| matrix(array, [true, false], [0, cols.max(1), 0]));
        context.run(&blas::gemm(Sizes { batch: 1, m, n, k }, T::ONE, a, b, T::ZERO, c)?)?;
        Ok(out.raw)
    }

    "gemm" "(JZIIIITZ[TIIIZ[TIIIT[TIII)V"
    fn gemm<T>(
        jvm, context: jlong, row_major: jboolean, batch: jint, m: jint, n: jint, k: jint, alpha: T,
        transpose_a: jboolean, a: Array<'local, T>, a_offset: jint, lda: jint, a_stride: jint,
        transpose_b: jboolean, b: Array<'local, T>, b_offset: jint, ldb: jint, b_stride: jint,
        beta: T, c: Array<'local, T>, c_offset: jint, ldc: jint, c_stride: jint,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [a, b, c] = arrays.operands([("a", &a), ("b", &b), ("c", &c)])?;
        let a = matrix(&a, [row_major, transpose_a], [a_offset, lda, a_stride]);
        let b = matrix(&b, [row_major, transpose_b], [b_offset, ldb, b_stride]);
        let c = matrix(&c, [row_major, false], [c_offset, ldc, c_stride]);
        context.run(&blas::gemm(Sizes { batch, m, n, k }, alpha, a, b, beta, c)?)
    }

    "gemv" "(JZZIIT[TII[TIIT[TII)V"
    fn gemv<T>(
        jvm, context: jlong, row_major: jboolean, transpose: jboolean, m: jint, n: jint,
        alpha: T, a: Array<'local, T>, a_offset: jint, lda: jint,
        x: Array<'local, T>, x_offset: jint, incx: jint,
        beta: T, y: Array<'local, T>, y_offset: jint, incy: jint,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [a, x, y] = arrays.operands([("a", &a), ("x", &x), ("y", &y)])?;
        let a = matrix(&a, [row_major, transpose], [a_offset, lda, 0]);
        let (x, y) = (vector(&x, x_offset, incx), vector(&y, y_offset, incy));
        context.run(&blas::gemv((m, n), alpha, a, x, beta, y)?)
    }

    "dot" "(JI[TII[TII)T"
    fn dot<T>(
        jvm, context: jlong, n: jint,
        x: Array<'local, T>, x_offset: jint, incx: jint,
        y: Array<'local, T>, y_offset: jint, incy: jint,
    ) -> T {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let (x, y, mut result) = (arrays.get("x", &x)?, arrays.get("y", &y)?, [T::ZERO]);
        let (x, y) = (vector(&x, x_offset, incx), vector(&y, y_offset, incy));
        context.run(&blas::dot(n, x, y, &NativeArray::new(&mut result))?)?;
        Ok(result[0])
    }

    "axpy" "(JIT[TII[TII)V"
    fn axpy<T>(
        jvm, context: jlong, n: jint, alpha: T,
        x: Array<'local, T>, x_offset: jint, incx: jint,
        y: Array<'local, T>, y_offset: jint, incy: jint,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [x, y] = arrays.operands([("x", &x), ("y", &y)])?;
        let (x, y) = blas::axpy(n, vector(&x, x_offset, incx), vector(&y, y_offset, incy))?;
        context.axpy(alpha, x, y)
    }

    "scal" "(JIT[TII)V"
    fn scal<T>(
        jvm, context: jlong, n: jint, alpha: T, x: Array<'local, T>, x_offset: jint, incx: jint,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = arrays.get("x", &x)?;
        context.scale(alpha, blas::vector(n, vector(&x, x_offset, incx))?)
    }

    "norm" "(JZI[TII)D"
    fn norm<T>(
        jvm, context: jlong, is_euclidean: jboolean, n: jint,
        x: Array<'local, T>, x_offset: jint, incx: jint,
    ) -> jdouble {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = arrays.get("x", &x)?;
        let x = *blas::vector(n, vector(&x, x_offset, incx))?;
        if is_euclidean { context.nrm2(x) } else { context.asum(x) }
    }

    "iamax" "(JI[TII)I"
    fn iamax<T>(
        jvm, context: jlong, n: jint, x: Array<'local, T>, x_offset: jint, incx: jint,
    ) -> jint {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = arrays.get("x", &x)?;
        let x = *blas::vector(n, vector(&x, x_offset, incx))?;
        Ok(context.iamax(x)?.map_or(-1, |index| index as jint))
    }

    "syrk" "(JZZZIIT[TIIT[TII)V"
    fn syrk<T>(
        jvm, context: jlong, row_major: jboolean, is_lower: jboolean, transposed: jboolean,
        n: jint, k: jint, alpha: T, a: Array<'local, T>, a_offset: jint, lda: jint,
        beta: T, c: Array<'local, T>, c_offset: jint, ldc: jint,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [a, c] = arrays.operands([("a", &a), ("c", &c)])?;
        let a = matrix(&a, [row_major, transposed], [a_offset, lda, 0]);
        let c = matrix(&c, [row_major, false], [c_offset, ldc, 0]);
        context.syrk(&blas::syrk((n, k), alpha, a, beta, c)?, triangle(is_lower))
    }
}
