//! `dev.firesteel.internal.jni.NativeOperations`

use std::sync::Arc;

use firesteel_core::operation::Triangle;
use firesteel_core::{Error, Result};
use firesteel_runtime::{Input, Matrix};
use jni::sys::{jboolean, jdouble, jint, jlong, jobject};

use crate::handle::{Handle, Handles};
use crate::jvm::Jvm;
use crate::native_enums::{AXES, FUNCTIONS, NORMS, REDUCTIONS};
use crate::native_library::natives;
use crate::native_matrix::{MATRICES, keep, precision};

pub(crate) fn triangle(is_lower: jboolean) -> Triangle {
    if is_lower { Triangle::Lower } else { Triangle::Upper }
}

pub(crate) fn dense(jvm: Jvm<'_>, handle: Handle) -> Result<Arc<Matrix>> {
    handle.get(jvm, &MATRICES)
}

natives! {
    "map" "(IHDHDDH)J"
    fn map(
        jvm, function: jint, x: Handle, x_scalar: jdouble, y: Handle, y_scalar: jdouble,
        alpha: jdouble, out: Handle,
    ) -> jlong {
        let (x, y) = (x.optional(jvm, &MATRICES)?, y.optional(jvm, &MATRICES)?);
        let inputs = [(&x, x_scalar), (&y, y_scalar)]
            .map(|(matrix, scalar)| matrix.as_deref().map_or(Input::Scalar(scalar), Input::Matrix));
        let function = FUNCTIONS.get(function);
        match out.optional(jvm, &MATRICES)? {
            Some(out) => out.assign(function, inputs, alpha).map(|()| 0),
            None => {
                let first = x.as_ref().or(y.as_ref()).ok_or(Error::Null("x"))?;
                keep(first.mapped(function, inputs))
            }
        }
    }

    "softmax" "(HZ)J"
    fn softmax(jvm, x: Handle, in_place: jboolean) -> jlong {
        let out = dense(jvm, x)?.softmax(in_place);
        if in_place { out.map(|_| 0) } else { keep(out) }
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

    "multiply" "(HH)J"
    fn multiply(jvm, a: Handle, b: Handle) -> jlong {
        keep(dense(jvm, a)?.multiply(&*dense(jvm, b)?))
    }

    "gemm" "(DHHDH)V"
    fn gemm(jvm, alpha: jdouble, a: Handle, b: Handle, beta: jdouble, c: Handle) -> () {
        dense(jvm, c)?.gemm(alpha, &*dense(jvm, a)?, &*dense(jvm, b)?, beta)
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

    "solveTriangular" "(HZH)J"
    fn solve_triangular(jvm, a: Handle, is_lower: jboolean, b: Handle) -> jlong {
        keep(dense(jvm, a)?.solve_triangular(triangle(is_lower), &*dense(jvm, b)?))
    }

    "cholesky" "(H)J"
    fn cholesky(jvm, a: Handle) -> jlong {
        keep(dense(jvm, a)?.cholesky())
    }

    "solveCholesky" "(HH)J"
    fn solve_cholesky(jvm, a: Handle, b: Handle) -> jlong {
        keep(dense(jvm, a)?.solve_cholesky(&*dense(jvm, b)?))
    }

    "symmetricEigen" "(H)[J"
    fn symmetric_eigen(jvm, a: Handle) -> jobject {
        let [values, vectors] = dense(jvm, a)?.symmetric_eigen()?.map(|matrix| keep(Ok(matrix)));
        // Either fails only if the context is closed, which frees the other.
        let ids = [values? as u64, vectors? as u64];
        jvm.new_long_array(&ids).inspect_err(|_| _ = ids.map(|id| MATRICES.remove(id)))
    }
}
