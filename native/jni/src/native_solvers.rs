//! `dev.firesteel.internal.jni.NativeSolvers`

use firesteel_runtime::Factorizer;
use jni::objects::{JByteArray, JObject};
use jni::sys::{jarray, jlong};

use crate::arrays::Arrays;
use crate::native_context;
use crate::native_library::natives;
use crate::passes::JavaPasses;

natives! {
    "solve" "(J[B[BLdev/firesteel/internal/ml/Passes;)[B"
    fn solve(
        jvm, context: jlong, problem: JByteArray<'local>, summary: JByteArray<'local>,
        passes: JObject<'local>,
    ) -> jarray {
        let (arrays, mut passes) = (Arrays::new(jvm), JavaPasses::new(jvm, &passes)?);
        let problem = arrays.get("problem", &problem)?.to_message()?;
        let summary = arrays.get("summary", &summary)?.decode()?;
        let algebra = Factorizer(native_context::get(context)?);
        jvm.new_byte_array(&firesteel_ml::solve(&problem, &summary, &algebra, &mut passes)?)
    }
}
