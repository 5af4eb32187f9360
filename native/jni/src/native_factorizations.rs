//! `dev.firesteel.internal.jni.NativeFactorizations`

use firesteel_core::Result;
use firesteel_runtime::Lu;
use jni::sys::{jboolean, jint, jlong, jobject};

use crate::handle::{Handle, Handles};
use crate::jvm::Jvm;
use crate::native_library::natives;
use crate::native_matrix::{MATRICES, keep, keep_all};
use crate::native_operations::{dense, triangle};

fn factors(jvm: Jvm<'_>, parts: &Handles) -> Result<Lu> {
    let all = parts.get(jvm, &MATRICES)?;
    Ok(Lu::from_parts(&all.iter().map(AsRef::as_ref).collect::<Vec<_>>()))
}

natives! {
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
        keep_all(jvm, dense(jvm, a)?.symmetric_eigen()?)
    }

    "qr" "(H)[J"
    fn qr(jvm, a: Handle) -> jobject {
        keep_all(jvm, dense(jvm, a)?.qr()?)
    }

    "svd" "(H)[J"
    fn svd(jvm, a: Handle) -> jobject {
        keep_all(jvm, dense(jvm, a)?.svd()?)
    }

    "leadingSvd" "(HJIJ)[J"
    fn leading_svd(jvm, a: Handle, count: jlong, iterations: jint, seed: jlong) -> jobject {
        keep_all(jvm, dense(jvm, a)?.leading_svd(count, iterations, seed as u64)?)
    }

    "leastSquares" "(HH)J"
    fn least_squares(jvm, a: Handle, b: Handle) -> jlong {
        keep(dense(jvm, a)?.least_squares(&*dense(jvm, b)?))
    }

    "lu" "(H)[J"
    fn lu(jvm, a: Handle) -> jobject {
        keep_all(jvm, dense(jvm, a)?.lu()?.into_parts())
    }

    "solve" "(HH)J"
    fn solve(jvm, a: Handle, b: Handle) -> jlong {
        keep(dense(jvm, a)?.solve(&*dense(jvm, b)?))
    }

    "solveLu" "([HH)J"
    fn solve_lu(jvm, parts: Handles, b: Handle) -> jlong {
        keep(factors(jvm, &parts)?.solve(&*dense(jvm, b)?))
    }

    "inverse" "([H)J"
    fn inverse(jvm, parts: Handles) -> jlong {
        keep(factors(jvm, &parts)?.inverse())
    }

    "triangle" "([HZ)J"
    fn factor(jvm, parts: Handles, is_lower: jboolean) -> jlong {
        keep(factors(jvm, &parts)?.triangle(triangle(is_lower)))
    }

    "determinant" "([H)[J"
    fn determinant(jvm, parts: Handles) -> jobject {
        let (log, sign) = factors(jvm, &parts)?.determinant()?;
        jvm.new_long_array(&[log.to_bits(), i64::from(sign) as u64])
    }
}
