//! `dev.firesteel.internal.NativeBlas`

use firesteel_core::blas::{self, Matrix, Sizes, Vector};
use firesteel_core::{HostArray, NativeArray};
use jni::EnvUnowned;
use jni::objects::{JClass, JPrimitiveArray};
use jni::sys::{jboolean, jint, jlong};

use crate::arrays::{Arrays, JavaElement};
use crate::entry::enter;
use crate::native_context;
use crate::native_library::Method;

pub(crate) fn methods<T: JavaElement>() -> [Method; 4] {
    let signature = |pattern: &str| pattern.replace('T', T::LETTER);
    [
        ("multiply", signature("(JIII[T[T)[T"), multiply::<T> as _),
        ("gemm", signature("(JIIIITZ[TIIIZ[TIIITZ[TIII)V"), gemm::<T> as _),
        ("gemv", signature("(JZZIIT[TII[TIIT[TII)V"), gemv::<T> as _),
        ("dot", signature("(JI[TII[TII)T"), dot::<T> as _),
    ]
}

extern "system" fn multiply<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    m: jint,
    n: jint,
    k: jint,
    a: JPrimitiveArray<'local, T>,
    b: JPrimitiveArray<'local, T>,
) -> JPrimitiveArray<'local, T> {
    enter(env, |env| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(env);
        let (a, b) = (arrays.get("a", &a)?, arrays.get("b", &b)?);
        let length = blas::multiply_length(m, n, k, a.length(), b.length())?;
        let result = JPrimitiveArray::new(env, length)?;
        let c = arrays.get("c", &result)?;
        let packed = |array, cols: jint| Matrix {
            array,
            row_major: true,
            offset: 0,
            leading: cols.max(1),
            stride: 0,
        };
        let sizes = Sizes { batch: 1, m, n, k };
        context.run(&blas::gemm(
            sizes,
            T::ONE,
            packed(&a, k),
            packed(&b, n),
            T::ZERO,
            packed(&c, n),
        )?)?;
        Ok(result)
    })
}

extern "system" fn gemm<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    batch: jint,
    m: jint,
    n: jint,
    k: jint,
    alpha: T,
    a_by_rows: jboolean,
    a: JPrimitiveArray<'local, T>,
    a_offset: jint,
    lda: jint,
    a_stride: jint,
    b_by_rows: jboolean,
    b: JPrimitiveArray<'local, T>,
    b_offset: jint,
    ldb: jint,
    b_stride: jint,
    beta: T,
    c_by_rows: jboolean,
    c: JPrimitiveArray<'local, T>,
    c_offset: jint,
    ldc: jint,
    c_stride: jint,
) {
    enter(env, |env| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(env);
        let [a, b, c] = arrays.operands([("a", &a), ("b", &b), ("c", &c)])?;
        let a = Matrix {
            array: &a,
            row_major: a_by_rows,
            offset: a_offset,
            leading: lda,
            stride: a_stride,
        };
        let b = Matrix {
            array: &b,
            row_major: b_by_rows,
            offset: b_offset,
            leading: ldb,
            stride: b_stride,
        };
        let c = Matrix {
            array: &c,
            row_major: c_by_rows,
            offset: c_offset,
            leading: ldc,
            stride: c_stride,
        };
        Ok(context.run(&blas::gemm(Sizes { batch, m, n, k }, alpha, a, b, beta, c)?)?)
    });
}

extern "system" fn gemv<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    row_major: jboolean,
    transpose: jboolean,
    m: jint,
    n: jint,
    alpha: T,
    a: JPrimitiveArray<'local, T>,
    a_offset: jint,
    lda: jint,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
    beta: T,
    y: JPrimitiveArray<'local, T>,
    y_offset: jint,
    incy: jint,
) {
    enter(env, |env| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(env);
        let [a, x, y] = arrays.operands([("a", &a), ("x", &x), ("y", &y)])?;
        let a = Matrix { array: &a, row_major, offset: a_offset, leading: lda, stride: 0 };
        let x = Vector { array: &x, offset: x_offset, increment: incx };
        let y = Vector { array: &y, offset: y_offset, increment: incy };
        Ok(context.run(&blas::gemv((m, n), transpose, alpha, a, x, beta, y)?)?)
    });
}

extern "system" fn dot<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    n: jint,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
    y: JPrimitiveArray<'local, T>,
    y_offset: jint,
    incy: jint,
) -> T {
    enter(env, |env| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(env);
        let x = Vector { array: &arrays.get("x", &x)?, offset: x_offset, increment: incx };
        let y = Vector { array: &arrays.get("y", &y)?, offset: y_offset, increment: incy };
        let mut result = [T::ZERO];
        context.run(&blas::dot(n, x, y, &NativeArray::new(&mut result))?)?;
        Ok(result[0])
    })
}
