//! `dev.firesteel.internal.jni.NativeOperations`

use std::sync::Arc;

use firesteel_core::operation::{ProductPrecision, Triangle};
use firesteel_core::{Error, Result};
use firesteel_runtime::{Input, Matrix};
use jni::objects::JPrimitiveArray as Array;
use jni::sys::{jboolean, jdouble, jint, jlong, jobject};

use crate::arrays::Arrays;
use crate::handle::{Handle, Handles};
use crate::jvm::Jvm;
use crate::native_enums::{AXES, FUNCTIONS, NORMS, PRODUCT_PRECISIONS, REDUCTIONS};
use crate::native_library::natives;
use crate::native_matrix::{MATRICES, keep, keep_all, precision};

pub(crate) fn triangle(is_lower: jboolean) -> Triangle {
    if is_lower { Triangle::Lower } else { Triangle::Upper }
}

pub(crate) fn dense(jvm: Jvm<'_>, handle: Handle) -> Result<Arc<Matrix>> {
    handle.get(jvm, &MATRICES)
}

/// A negative ordinal leaves the choice to the context.
fn product_precision(out: &Matrix, ordinal: jint) -> Result<ProductPrecision> {
    out.product_precision((ordinal >= 0).then(|| PRODUCT_PRECISIONS.get(ordinal)))
}

natives! {
    "map" "(IHDHDHDH)J"
    fn map(
        jvm, function: jint, x: Handle, x_scalar: jdouble, y: Handle, y_scalar: jdouble,
        z: Handle, z_scalar: jdouble, out: Handle,
    ) -> jlong {
        let given = [x.optional(jvm, &MATRICES)?, y.optional(jvm, &MATRICES)?, z.optional(jvm, &MATRICES)?];
        let inputs = [(&given[0], x_scalar), (&given[1], y_scalar), (&given[2], z_scalar)]
            .map(|(matrix, scalar)| matrix.as_deref().map_or(Input::Scalar(scalar), Input::Matrix));
        let function = FUNCTIONS.get(function);
        match out.optional(jvm, &MATRICES)? {
            Some(out) => out.assign(function, inputs).map(|()| 0),
            None => {
                let first = given.iter().flatten().next().ok_or(Error::Null("x"))?;
                keep(first.mapped(function, inputs))
            }
        }
    }

    "softmax" "(HZZ)J"
    fn softmax(jvm, x: Handle, takes_logs: jboolean, in_place: jboolean) -> jlong {
        let out = dense(jvm, x)?.softmax(takes_logs, in_place);
        if in_place { out.map(|_| 0) } else { keep(out) }
    }

    "diagonal" "(H)J"
    fn diagonal(jvm, x: Handle) -> jlong {
        keep(dense(jvm, x)?.copy_of_diagonal())
    }

    "gatherRows" "(H[J)J"
    fn gather_rows(jvm, x: Handle, indices: Array<'local, i64>) -> jlong {
        let (x, arrays) = (dense(jvm, x)?, Arrays::new(jvm));
        keep(x.gather_rows(&arrays.get("indices", &indices)?.to_vec()?))
    }

    "concatenate" "([HZ)J"
    fn concatenate(jvm, parts: Handles, joins_columns: jboolean) -> jlong {
        let all = parts.get(jvm, &MATRICES)?;
        keep(Matrix::concatenate(&all.iter().map(AsRef::as_ref).collect::<Vec<_>>(), joins_columns))
    }

    "topK" "(HJI)[J"
    fn top_k(jvm, x: Handle, count: jlong, axis: jint) -> jobject {
        keep_all(jvm, dense(jvm, x)?.top_k(count, AXES.get(axis))?)
    }

    "variance" "(HII)J"
    fn variance(jvm, x: Handle, axis: jint, correction: jint) -> jlong {
        keep(dense(jvm, x)?.variance(AXES.get(axis), correction))
    }

    "logSumExp" "(HI)J"
    fn log_sum_exp(jvm, x: Handle, axis: jint) -> jlong {
        keep(dense(jvm, x)?.log_sum_exp(AXES.get(axis)))
    }

    "cumulativeSum" "(HI)J"
    fn cumulative_sum(jvm, x: Handle, axis: jint) -> jlong {
        keep(dense(jvm, x)?.cumulative_sum(AXES.get(axis)))
    }

    "copy" "(HZ)J"
    fn copy(jvm, x: Handle, is_f32: jboolean) -> jlong {
        keep(dense(jvm, x)?.copy(precision(is_f32)))
    }

    "fillUniform" "(HJDD)V"
    fn fill_uniform(jvm, out: Handle, seed: jlong, low: jdouble, high: jdouble) -> () {
        dense(jvm, out)?.fill_uniform(seed as u64, low, high)
    }

    "fillNormal" "(HJDD)V"
    fn fill_normal(jvm, out: Handle, seed: jlong, mean: jdouble, deviation: jdouble) -> () {
        dense(jvm, out)?.fill_normal(seed as u64, mean, deviation)
    }

    "reduce" "(HII)J"
    fn reduce(jvm, x: Handle, reduction: jint, axis: jint) -> jlong {
        keep(dense(jvm, x)?.reduce(REDUCTIONS.get(reduction), AXES.get(axis)))
    }

    "mean" "(HI)J"
    fn mean(jvm, x: Handle, axis: jint) -> jlong {
        keep(dense(jvm, x)?.mean(AXES.get(axis)))
    }

    "total" "(HI)D"
    fn total(jvm, x: Handle, reduction: jint) -> jdouble {
        dense(jvm, x)?.total(REDUCTIONS.get(reduction), 1.0)
    }

    "dot" "(HH)D"
    fn dot(jvm, x: Handle, y: Handle) -> jdouble {
        dense(jvm, x)?.dot(&*dense(jvm, y)?)
    }

    "norm" "(HI)D"
    fn norm(jvm, x: Handle, norm: jint) -> jdouble {
        dense(jvm, x)?.norm(NORMS.get(norm))
    }

    "multiply" "(HHI)J"
    fn multiply(jvm, a: Handle, b: Handle, precision: jint) -> jlong {
        let a = dense(jvm, a)?;
        keep(a.multiply_in(product_precision(&a, precision)?, &*dense(jvm, b)?))
    }

    "gemm" "(DHHDHI)V"
    fn gemm(jvm, alpha: jdouble, a: Handle, b: Handle, beta: jdouble, c: Handle, precision: jint) -> () {
        let c = dense(jvm, c)?;
        c.gemm_in(product_precision(&c, precision)?, alpha, &*dense(jvm, a)?, &*dense(jvm, b)?, beta)
    }

    "gemv" "(DHHDH)V"
    fn gemv(jvm, alpha: jdouble, a: Handle, x: Handle, beta: jdouble, y: Handle) -> () {
        dense(jvm, y)?.gemv(alpha, &*dense(jvm, a)?, &*dense(jvm, x)?, beta)
    }

    "gemmStrided" "(JDZHZHDH)V"
    fn gemm_strided(
        jvm, count: jlong, alpha: jdouble, turns_a: jboolean, a: Handle, turns_b: jboolean,
        b: Handle, beta: jdouble, c: Handle,
    ) -> () {
        let factors = [(&*dense(jvm, a)?, turns_a), (&*dense(jvm, b)?, turns_b)];
        dense(jvm, c)?.gemm_strided(count, alpha, factors, beta)
    }

    "gemmEach" "(D[HD)V"
    fn gemm_each(jvm, alpha: jdouble, triples: Handles, beta: jdouble) -> () {
        let all = triples.get(jvm, &MATRICES)?;
        let all: Vec<&Matrix> = all.iter().map(AsRef::as_ref).collect();
        Matrix::gemm_each(alpha, all.as_chunks().0, beta)
    }

    "syrk" "(ZDHDH)V"
    fn syrk(jvm, is_lower: jboolean, alpha: jdouble, a: Handle, beta: jdouble, c: Handle) -> () {
        dense(jvm, c)?.syrk(triangle(is_lower), alpha, &*dense(jvm, a)?, beta)
    }

    "gram" "(H)J"
    fn gram(jvm, a: Handle) -> jlong {
        keep(dense(jvm, a)?.gram())
    }
}
