//! `dev.firesteel.internal.jni.NativeChunks`

use firesteel_core::message::packed;
use firesteel_core::rows::Kind;
use jni::objects::{JObject, JPrimitiveArray as Array};
use jni::sys::{jarray, jboolean, jint, jlong};
use serde::Serialize;

use crate::arrays::Arrays;
use crate::native_library::natives;
use crate::native_rows;
use crate::results::Results;

/// `NativeChunks.Sizes` in Java.
#[derive(Serialize)]
struct Sizes {
    #[serde(with = "packed")]
    rows: Vec<u32>,
    #[serde(with = "packed")]
    values: Vec<u32>,
}

fn kind(is_sparse: bool) -> Kind {
    if is_sparse { Kind::Sparse } else { Kind::Dense }
}

natives! {
    "describe" "(JZ)[B"
    fn describe(jvm, handle: jlong, is_sparse: jboolean) -> jarray {
        let sizes = native_rows::get(handle)?.1.chunk_sizes(kind(is_sparse)).into_iter();
        let (rows, values) = sizes.map(|[rows, values]| (rows as u32, values as u32)).unzip();
        jvm.new_message(&Sizes { rows, values })
    }

    "read" "(JZI[D[I[I[I)V"
    fn read(
        jvm, handle: jlong, is_sparse: jboolean, index: jint, values: Array<'local, f64>,
        pointers: JObject<'local>, columns: JObject<'local>, positions: JObject<'local>,
    ) -> () {
        let (context, partition) = native_rows::get(handle)?;
        let arrays = Arrays::new(jvm);
        let values = arrays.get("values", &values)?;
        let rows = context.read_rows(&partition, kind(is_sparse), index as usize, &values)?;
        [(pointers, rows.pointers), (columns, rows.columns), (positions, rows.positions)]
            .iter()
            .try_for_each(|(array, numbers)| Results::new(jvm, array)?.write_whole(0, numbers))
    }
}
