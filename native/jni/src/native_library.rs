//! `dev.firesteel.internal.NativeLibrary`

use std::ffi::c_void;

use jni::objects::{JClass, JLongArray};
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, NativeMethod};

use crate::entry::{JavaResult, enter};
use crate::{native_blas, native_context, pins};

/// A native method's name and signature, and the function that implements it.
pub(crate) type Method = (&'static str, String, *const ());

/// Binds all internal natives to this copy of the library. A program may have loaded a second
/// copy as `LogisticRegressionNative`, and a handle from one means nothing to the other.
#[unsafe(no_mangle)]
extern "system" fn Java_dev_firesteel_internal_NativeLibrary_register<'local>(
    env: EnvUnowned<'local>,
    library: JClass<'local>,
    context: JClass<'local>,
    blas: JClass<'local>,
) {
    enter(env, |env| {
        register(env, &library, &[("pinHistogram", "()[J".into(), pin_histogram as _)])?;
        register(env, &context, &native_context::methods())?;
        register(env, &blas, &native_blas::methods::<f32>())?;
        register(env, &blas, &native_blas::methods::<f64>())
    });
}

fn register(env: &mut Env<'_>, class: &JClass<'_>, methods: &[Method]) -> JavaResult<()> {
    for (name, signature, function) in methods {
        let (name, signature) = (JNIString::new(name), JNIString::new(signature));
        // SAFETY: each table pairs a function with the signature of its parameters, and the JVM
        // refuses a signature that the class does not declare.
        unsafe {
            let method = NativeMethod::from_raw_parts(&name, &signature, *function as *mut c_void);
            env.register_native_methods(class, &[method])?;
        }
    }
    Ok(())
}

pub(crate) fn new_long_array<'local>(
    env: &mut Env<'local>,
    values: &[u64],
) -> JavaResult<JLongArray<'local>> {
    let array = JLongArray::new(env, values.len())?;
    array.set_region(env, 0, &values.iter().map(|&value| value as i64).collect::<Vec<_>>())?;
    Ok(array)
}

extern "system" fn pin_histogram<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
) -> JLongArray<'local> {
    enter(env, |env| new_long_array(env, &pins::histogram()))
}
