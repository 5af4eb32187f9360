//! `dev.firesteel.internal.NativeBlas`

use firesteel_core::blas::{self, Matrix, Sizes, Vector};
use firesteel_core::{HostArray, NativeArray};
use jni::EnvUnowned;
use jni::objects::{JClass, JPrimitiveArray};
use jni::sys::{jarray, jboolean, jint, jlong};

use crate::arrays::{Arrays, JavaElement};
use crate::entry::enter;
use crate::native_context;
use crate::native_library::Method;
use crate::native_operations::triangle;

pub(crate) fn methods<T: JavaElement>() -> [Method; 9] {
    let signature = |pattern: &str| pattern.replace('T', T::LETTER);
    [
        ("multiply", signature("(JIII[T[T)[T"), multiply::<T> as _),
        ("gemm", signature("(JZIIIITZ[TIIIZ[TIIIT[TIII)V"), gemm::<T> as _),
        ("gemv", signature("(JZZIIT[TII[TIIT[TII)V"), gemv::<T> as _),
        ("dot", signature("(JI[TII[TII)T"), dot::<T> as _),
        ("axpy", signature("(JIT[TII[TII)V"), axpy::<T> as _),
        ("scal", signature("(JIT[TII)V"), scal::<T> as _),
        ("norm", signature("(JZI[TII)D"), norm::<T> as _),
        ("iamax", signature("(JI[TII)I"), iamax::<T> as _),
        ("syrk", signature("(JZZZIIT[TIIT[TII)V"), syrk::<T> as _),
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
) -> jarray {
    enter(env, |jvm| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(jvm);
        let (a, b) = (arrays.get("a", &a)?, arrays.get("b", &b)?);
        let length = blas::multiply_length(m, n, k, a.length(), b.length())?;
        let c = arrays.create(length)?;
        let packed = |array, cols: jint| Matrix {
            array,
            row_major: true,
            transposed: false,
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
        Ok(c.raw)
    })
}

extern "system" fn gemm<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    row_major: jboolean,
    batch: jint,
    m: jint,
    n: jint,
    k: jint,
    alpha: T,
    transpose_a: jboolean,
    a: JPrimitiveArray<'local, T>,
    a_offset: jint,
    lda: jint,
    a_stride: jint,
    transpose_b: jboolean,
    b: JPrimitiveArray<'local, T>,
    b_offset: jint,
    ldb: jint,
    b_stride: jint,
    beta: T,
    c: JPrimitiveArray<'local, T>,
    c_offset: jint,
    ldc: jint,
    c_stride: jint,
) {
    enter(env, |jvm| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(jvm);
        let [a, b, c] = arrays.operands([("a", &a), ("b", &b), ("c", &c)])?;
        let a = Matrix {
            array: &a,
            row_major,
            transposed: transpose_a,
            offset: a_offset,
            leading: lda,
            stride: a_stride,
        };
        let b = Matrix {
            array: &b,
            row_major,
            transposed: transpose_b,
            offset: b_offset,
            leading: ldb,
            stride: b_stride,
        };
        let c = Matrix {
            array: &c,
            row_major,
            transposed: false,
            offset: c_offset,
            leading: ldc,
            stride: c_stride,
        };
        context.run(&blas::gemm(Sizes { batch, m, n, k }, alpha, a, b, beta, c)?)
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
    enter(env, |jvm| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(jvm);
        let [a, x, y] = arrays.operands([("a", &a), ("x", &x), ("y", &y)])?;
        let a = Matrix {
            array: &a,
            row_major,
            transposed: transpose,
            offset: a_offset,
            leading: lda,
            stride: 0,
        };
        let x = Vector { array: &x, offset: x_offset, increment: incx };
        let y = Vector { array: &y, offset: y_offset, increment: incy };
        context.run(&blas::gemv((m, n), alpha, a, x, beta, y)?)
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
    enter(env, |jvm| {
        let context = native_context::get(context)?;
        let arrays = Arrays::new(jvm);
        let x = Vector { array: &arrays.get("x", &x)?, offset: x_offset, increment: incx };
        let y = Vector { array: &arrays.get("y", &y)?, offset: y_offset, increment: incy };
        let mut result = [T::ZERO];
        context.run(&blas::dot(n, x, y, &NativeArray::new(&mut result))?)?;
        Ok(result[0])
    })
}

extern "system" fn axpy<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    n: jint,
    alpha: T,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
    y: JPrimitiveArray<'local, T>,
    y_offset: jint,
    incy: jint,
) {
    enter(env, |jvm| {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [x, y] = arrays.operands([("x", &x), ("y", &y)])?;
        let x = Vector { array: &x, offset: x_offset, increment: incx };
        let (x, y) = blas::axpy(n, x, Vector { array: &y, offset: y_offset, increment: incy })?;
        context.axpy(alpha, x, y)
    });
}

extern "system" fn scal<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    n: jint,
    alpha: T,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
) {
    enter(env, |jvm| {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = Vector { array: &arrays.get("x", &x)?, offset: x_offset, increment: incx };
        context.scale(alpha, blas::vector(n, x)?)
    });
}

extern "system" fn norm<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    is_euclidean: jboolean,
    n: jint,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
) -> f64 {
    enter(env, |jvm| {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = Vector { array: &arrays.get("x", &x)?, offset: x_offset, increment: incx };
        let x = *blas::vector(n, x)?;
        if is_euclidean { context.nrm2(x) } else { context.asum(x) }
    })
}

extern "system" fn iamax<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    n: jint,
    x: JPrimitiveArray<'local, T>,
    x_offset: jint,
    incx: jint,
) -> jint {
    enter(env, |jvm| {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let x = Vector { array: &arrays.get("x", &x)?, offset: x_offset, increment: incx };
        Ok(context.iamax(*blas::vector(n, x)?)?.map_or(-1, |index| index as jint))
    })
}

extern "system" fn syrk<'local, T: JavaElement>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    row_major: jboolean,
    is_lower: jboolean,
    transposed: jboolean,
    n: jint,
    k: jint,
    alpha: T,
    a: JPrimitiveArray<'local, T>,
    a_offset: jint,
    lda: jint,
    beta: T,
    c: JPrimitiveArray<'local, T>,
    c_offset: jint,
    ldc: jint,
) {
    enter(env, |jvm| {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let [a, c] = arrays.operands([("a", &a), ("c", &c)])?;
        let a =
            Matrix { array: &a, row_major, transposed, offset: a_offset, leading: lda, stride: 0 };
        let c = Matrix { array: &c, transposed: false, offset: c_offset, leading: ldc, ..a };
        context.syrk(&blas::syrk((n, k), alpha, a, beta, c)?, triangle(is_lower))
    });
}
