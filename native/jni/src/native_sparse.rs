//! `dev.firesteel.internal.jni.NativeSparse`

use std::sync::Arc;

use firesteel_core::{HostArray, Precision, Result};
use firesteel_runtime::{Context, HandleTable, SparseBuilder, SparseMatrix};
use jni::objects::{JDoubleArray, JFloatArray, JIntArray};
use jni::sys::{jboolean, jdouble, jint, jlong, jobject};
use parking_lot::Mutex;

use crate::arrays::Arrays;
use crate::handle::Handle;
use crate::native_library::natives;
use crate::native_matrix::{self, MATRICES, keep_lease, location_numbers, precision};
use crate::{native_context, owned};

static SPARSE: HandleTable<SparseMatrix> = HandleTable::new("ResidentSparseMatrix");
static BUILDERS: HandleTable<(Mutex<SparseBuilder>, Arc<Context>)> = HandleTable::new("builder");

fn keep(matrix: Result<SparseMatrix>) -> Result<jlong> {
    owned::keep(&SPARSE, matrix?)
}

pub(crate) fn close_all_of(context: &Arc<Context>) {
    owned::remove_all(&BUILDERS, context);
    owned::remove_all(&SPARSE, context);
}

// Where a method takes values as both types, the one that is not null counts.
natives! {
    "openBuilder" "(JJZ)J"
    fn open_builder(_, context: jlong, cols: jlong, is_f32: jboolean) -> jlong {
        let context = native_context::get(context)?;
        let builder = Mutex::new(SparseBuilder::new(&context, cols, precision(is_f32))?);
        owned::keep(&BUILDERS, (builder, context))
    }

    "addRows" "(H[I[I[D[F)V"
    fn add_rows(
        jvm, builder: Handle, pointers: JIntArray<'local>, columns: JIntArray<'local>,
        doubles: JDoubleArray<'local>, floats: JFloatArray<'local>,
    ) -> () {
        let (builder, arrays) = (builder.get(jvm, &BUILDERS)?, Arrays::new(jvm));
        let pointers = arrays.get("rowPointers", &pointers)?;
        let columns = arrays.get("columnIndices", &columns)?;
        match arrays.optional(&floats) {
            Some(values) => builder.0.lock().add_rows(&pointers, &columns, &values),
            None => {
                let values = arrays.get("values", &doubles)?;
                builder.0.lock().add_rows(&pointers, &columns, &values)
            }
        }
    }

    "build" "(H)J"
    fn build(jvm, builder: Handle) -> jlong {
        keep(builder.get(jvm, &BUILDERS)?.0.lock().finish())
    }

    "closeBuilder" "(J)Z"
    fn close_builder(_, id: jlong) -> jboolean {
        Ok(BUILDERS.remove(id as u64).is_some())
    }

    "fromTriplets" "(JJJZ[I[I[D[F)J"
    fn from_triplets(
        jvm, context: jlong, rows: jlong, cols: jlong, is_f32: jboolean,
        in_row: JIntArray<'local>, in_column: JIntArray<'local>,
        doubles: JDoubleArray<'local>, floats: JFloatArray<'local>,
    ) -> jlong {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        let (shape, stored) = ([rows, cols], precision(is_f32));
        let indices: [&dyn HostArray<i32>; 2] =
            [&arrays.get("rowIndices", &in_row)?, &arrays.get("columnIndices", &in_column)?];
        keep(match arrays.optional(&floats) {
            Some(values) => SparseMatrix::from_triplets(&context, shape, stored, indices, &values),
            None => {
                let values = arrays.get("values", &doubles)?;
                SparseMatrix::from_triplets(&context, shape, stored, indices, &values)
            }
        })
    }

    "read" "(H[I[I[D[F)V"
    fn read(
        jvm, matrix: Handle, pointers: JIntArray<'local>, columns: JIntArray<'local>,
        doubles: JDoubleArray<'local>, floats: JFloatArray<'local>,
    ) -> () {
        let (matrix, arrays) = (matrix.get(jvm, &SPARSE)?, Arrays::new(jvm));
        let pointers = arrays.get("rowPointers", &pointers)?;
        let columns = arrays.get("columnIndices", &columns)?;
        match arrays.optional(&floats) {
            Some(values) => matrix.read(&pointers, &columns, &values),
            None => matrix.read(&pointers, &columns, &arrays.get("values", &doubles)?),
        }
    }

    "fromDense" "(H)J"
    fn from_dense(jvm, dense: Handle) -> jlong {
        keep(SparseMatrix::from_dense(&*dense.get(jvm, &MATRICES)?))
    }

    "toDense" "(H)J"
    fn to_dense(jvm, matrix: Handle) -> jlong {
        native_matrix::keep(matrix.get(jvm, &SPARSE)?.to_dense())
    }

    "multiply" "(HHZ)J"
    fn multiply(jvm, matrix: Handle, dense: Handle, is_on_left: jboolean) -> jlong {
        let (matrix, dense) = (matrix.get(jvm, &SPARSE)?, dense.get(jvm, &MATRICES)?);
        let out =
            if is_on_left { matrix.multiply_from_left(&dense) } else { matrix.multiply(&dense) };
        native_matrix::keep(out)
    }

    "gemm" "(DHHDH)V"
    fn gemm(jvm, alpha: jdouble, a: Handle, b: Handle, beta: jdouble, c: Handle) -> () {
        a.get(jvm, &SPARSE)?.gemm(alpha, &*b.get(jvm, &MATRICES)?, beta, &*c.get(jvm, &MATRICES)?)
    }

    "side" "(HZ)J"
    fn side(jvm, matrix: Handle, of_columns: jboolean) -> jlong {
        Ok(matrix.get(jvm, &SPARSE)?.shape()[usize::from(of_columns)] as jlong)
    }

    "entries" "(H)J"
    fn entries(jvm, matrix: Handle) -> jlong {
        Ok(matrix.get(jvm, &SPARSE)?.entries() as jlong)
    }

    "isF32" "(H)Z"
    fn is_f32(jvm, matrix: Handle) -> jboolean {
        Ok(matrix.get(jvm, &SPARSE)?.precision() == Precision::Single)
    }

    "locations" "(H)[J"
    fn locations(jvm, matrix: Handle) -> jobject {
        location_numbers(jvm, matrix.get(jvm, &SPARSE)?.locations())
    }

    "transpose" "(H)J"
    fn transpose(jvm, matrix: Handle) -> jlong {
        keep(Ok(matrix.get(jvm, &SPARSE)?.transposed()))
    }

    "range" "(HZJJ)J"
    fn range(jvm, matrix: Handle, of_columns: jboolean, from: jlong, to: jlong) -> jlong {
        let matrix = matrix.get(jvm, &SPARSE)?;
        keep(if of_columns { matrix.column_range(from, to) } else { matrix.row_range(from, to) })
    }

    "moveTo" "(HI)V"
    fn move_to(jvm, matrix: Handle, device: jint) -> () {
        matrix.get(jvm, &SPARSE)?.move_to(device)
    }

    "lease" "(HZ)J"
    fn lease(jvm, matrix: Handle, on_host: jboolean) -> jlong {
        let matrix = matrix.get(jvm, &SPARSE)?;
        keep_lease(matrix.lease(on_host)?, matrix.context())
    }

    "close" "(J)Z"
    fn close(_, id: jlong) -> jboolean {
        Ok(SPARSE.remove(id as u64).is_some())
    }
}
