//! `dev.firesteel.internal.jni.NativeMatrix`

use std::cell::Cell;
use std::slice;
use std::sync::Arc;

use firesteel_core::{Access, Error, HostArray, NativeArray, Output, Precision, Result};
use firesteel_runtime::{Context, HandleTable, Lease, Location, Matrix};
use jni::sys::{jboolean, jdouble, jint, jlong, jobject};

use crate::arrays::{Arrays, JavaElement};
use crate::handle::Handle;
use crate::jvm::{Jvm, call};
use crate::native_library::natives;
use crate::{native_context, owned};

pub(crate) static MATRICES: HandleTable<Matrix> = HandleTable::new("ResidentMatrix");
static LEASES: HandleTable<(Lease, Arc<Context>)> = HandleTable::new("Lease");

pub(crate) fn keep(matrix: Result<Matrix>) -> Result<jlong> {
    owned::keep(&MATRICES, matrix?)
}

/// Returns a `long[]` of the new matrices' ids.
pub(crate) fn keep_all(
    jvm: Jvm<'_>,
    matrices: impl IntoIterator<Item = Matrix>,
) -> Result<jobject> {
    // One fails only if the context is closed, which frees the others.
    let keep_one = |matrix| keep(Ok(matrix)).map(|id| id as u64);
    let ids = matrices.into_iter().map(keep_one).collect::<Result<Vec<_>>>()?;
    jvm.new_long_array(&ids).inspect_err(|_| ids.iter().for_each(|&id| _ = MATRICES.remove(id)))
}

pub(crate) fn keep_lease(lease: Lease, context: &Arc<Context>) -> Result<jlong> {
    owned::keep(&LEASES, (lease, Arc::clone(context)))
}

pub(crate) fn close_all_of(context: &Arc<Context>) {
    owned::remove_all(&LEASES, context);
    owned::remove_all(&MATRICES, context);
}

pub(crate) fn precision(is_f32: jboolean) -> Precision {
    if is_f32 { Precision::Single } else { Precision::Double }
}

/// Each device's index in the list, and -1 for the host.
pub(crate) fn location_numbers(jvm: Jvm<'_>, locations: Vec<Location>) -> Result<jobject> {
    let number =
        |location| if let Location::Device(index) = location { index as u64 } else { u64::MAX };
    jvm.new_long_array(&locations.into_iter().map(number).collect::<Vec<_>>())
}

/// The elements of a direct buffer, unless they are out of reach or not aligned.
///
/// # Safety
/// `buffer` is a live buffer of `T`, whose memory stays while the result is used.
unsafe fn direct<'a, T>(jvm: Jvm<'a>, buffer: jobject) -> Result<Option<&'a [Cell<T>]>> {
    // SAFETY: the caller's promise. The capacity counts elements.
    unsafe {
        let start = call!(jvm, GetDirectBufferAddress(buffer))?.cast::<Cell<T>>();
        let length = usize::try_from(call!(jvm, GetDirectBufferCapacity(buffer))?).ok();
        let length = length.filter(|_| !start.is_null() && start.is_aligned());
        Ok(length.map(|length| slice::from_raw_parts(start, length)))
    }
}

/// What a `dev.firesteel.Values` holds.
#[derive(Clone, Copy)]
struct Values {
    holder: jobject,
    is_direct: bool,
    part: [usize; 2],
}

impl Values {
    fn visit<T: JavaElement, R>(
        self,
        jvm: Jvm<'_>,
        visit: impl FnOnce(&dyn HostArray<T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: our Java code passes an array or a direct buffer of this type, as it says.
        unsafe {
            if self.is_direct {
                visit(&NativeArray::of_cells(
                    direct(jvm, self.holder)?.ok_or(Error::Null("the buffer's address"))?,
                ))
            } else {
                visit(&Arrays::new(jvm).wrap(self.holder).ok_or(Error::Null("values"))?)
            }
        }
    }

    fn create<T: JavaElement>(
        self,
        jvm: Jvm<'_>,
        context: jlong,
        shape: [jlong; 2],
        stored: Precision,
    ) -> Result<Matrix> {
        let context = native_context::get(context)?;
        self.visit::<T, _>(jvm, |array| {
            Matrix::from_values(&context, shape, stored, array, self.part)
        })
    }

    fn copy<T: JavaElement>(self, jvm: Jvm<'_>, rows: &Matrix, is_write: bool) -> Result<()> {
        self.visit::<T, _>(jvm, |array| {
            let operand = rows.operand(array, self.part[0])?;
            if is_write { rows.write(operand) } else { rows.read(Output::new(operand)?) }
        })
    }
}

natives! {
    "create" "(JJJZLjava/lang/Object;ZZII)J"
    fn create(
        jvm, context: jlong, rows: jlong, cols: jlong, is_f32: jboolean,
        holder: jobject, is_direct: jboolean, are_floats: jboolean, offset: jint, length: jint,
    ) -> jlong {
        let values = Values { holder, is_direct, part: [offset as usize, length as usize] };
        let create = if are_floats { Values::create::<f32> } else { Values::create::<f64> };
        keep(create(values, jvm, context, [rows, cols], precision(is_f32)))
    }

    "copyRows" "(HJZLjava/lang/Object;ZZII)V"
    fn copy_rows(
        jvm, matrix: Handle, first_row: jlong, is_write: jboolean,
        holder: jobject, is_direct: jboolean, are_floats: jboolean, offset: jint, length: jint,
    ) -> () {
        let values = Values { holder, is_direct, part: [offset as usize, length as usize] };
        let rows = matrix.get(jvm, &MATRICES)?.rows_for(first_row, length as usize)?;
        let copy = if are_floats { Values::copy::<f32> } else { Values::copy::<f64> };
        copy(values, jvm, &rows, is_write)
    }

    "checkRows" "(HJI)V"
    fn check_rows(jvm, matrix: Handle, first_row: jlong, length: jint) -> () {
        matrix.get(jvm, &MATRICES)?.rows_for(first_row, length as usize).map(drop)
    }

    "isReachable" "(Ljava/nio/Buffer;Z)Z"
    fn is_reachable(jvm, buffer: jobject, are_floats: jboolean) -> jboolean {
        // SAFETY: our Java code passes a buffer of the type that it says.
        Ok(unsafe {
            if are_floats {
                direct::<f32>(jvm, buffer)?.is_some()
            } else {
                direct::<f64>(jvm, buffer)?.is_some()
            }
        })
    }

    "identity" "(JJZ)J"
    fn identity(_, context: jlong, order: jlong, is_f32: jboolean) -> jlong {
        keep(Matrix::identity(&native_context::get(context)?, order, precision(is_f32)))
    }

    "zeros" "(JJJZ)J"
    fn zeros(_, context: jlong, rows: jlong, cols: jlong, is_f32: jboolean) -> jlong {
        keep(Matrix::zeros(&native_context::get(context)?, rows, cols, precision(is_f32)))
    }

    "get" "(HJJ)D"
    fn get(jvm, matrix: Handle, row: jlong, col: jlong) -> jdouble {
        matrix.get(jvm, &MATRICES)?.get(row, col)
    }

    "side" "(HZ)J"
    fn side(jvm, matrix: Handle, of_columns: jboolean) -> jlong {
        Ok(matrix.get(jvm, &MATRICES)?.shape()[usize::from(of_columns)] as jlong)
    }

    "isF32" "(H)Z"
    fn is_f32(jvm, matrix: Handle) -> jboolean {
        Ok(matrix.get(jvm, &MATRICES)?.precision() == Precision::Single)
    }

    "locations" "(H)[J"
    fn locations(jvm, matrix: Handle) -> jobject {
        location_numbers(jvm, matrix.get(jvm, &MATRICES)?.locations())
    }

    "transpose" "(H)J"
    fn transpose(jvm, matrix: Handle) -> jlong {
        keep(Ok(matrix.get(jvm, &MATRICES)?.transposed()))
    }

    "range" "(HZJJ)J"
    fn range(jvm, matrix: Handle, of_columns: jboolean, from: jlong, to: jlong) -> jlong {
        let matrix = matrix.get(jvm, &MATRICES)?;
        keep(if of_columns { matrix.column_range(from, to) } else { matrix.row_range(from, to) })
    }

    "moveTo" "(HI)V"
    fn move_to(jvm, matrix: Handle, device: jint) -> () {
        matrix.get(jvm, &MATRICES)?.move_to(device)
    }

    "lease" "(HZZ)J"
    fn lease(jvm, matrix: Handle, on_host: jboolean, writes: jboolean) -> jlong {
        let matrix = matrix.get(jvm, &MATRICES)?;
        let access = if writes { Access::Write } else { Access::Read };
        keep_lease(matrix.lease(on_host, access)?, matrix.context())
    }

    "closeLease" "(J)Z"
    fn close_lease(_, id: jlong) -> jboolean {
        Ok(LEASES.remove(id as u64).is_some())
    }

    "close" "(J)Z"
    fn close(_, id: jlong) -> jboolean {
        Ok(MATRICES.remove(id as u64).is_some())
    }
}
