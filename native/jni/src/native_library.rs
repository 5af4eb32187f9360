//! `dev.firesteel.internal.NativeLibrary`

use std::ffi::c_void;

use firesteel_core::Result;
use jni::EnvUnowned;
use jni::objects::JClass;
use jni::strings::JNIString;
use jni::sys::{JNINativeMethod, jobject};

use crate::entry::enter;
use crate::jvm::{Jvm, call};
use crate::{native_blas, native_context, native_logistic, native_rows, pins};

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
    rows: JClass<'local>,
    logistic: JClass<'local>,
) {
    enter(env, |jvm| {
        let own = [
            ("pinHistogram", "()[J".into(), pin_histogram as _),
            ("panic", "()V".into(), panic as _),
        ];
        register(jvm, &library, &own)?;
        register(jvm, &context, &native_context::methods())?;
        register(jvm, &rows, &native_rows::methods())?;
        register(jvm, &logistic, &native_logistic::methods())?;
        register(jvm, &blas, &native_blas::methods::<f32>())?;
        register(jvm, &blas, &native_blas::methods::<f64>())
    });
}

/// The JVM calls this once the library's class loader has been collected, as on a redeployment.
#[unsafe(no_mangle)]
extern "system" fn JNI_OnUnload(_: *mut jni::sys::JavaVM, _: *mut c_void) {
    // SAFETY: the classes whose methods use the shared context went with their loader.
    let _ = std::panic::catch_unwind(|| unsafe { native_context::close_shared() });
}

fn register(jvm: Jvm<'_>, class: &JClass<'_>, methods: &[Method]) -> Result<()> {
    for (name, signature, function) in methods {
        let (name, signature) = (JNIString::new(name), JNIString::new(signature));
        let method = JNINativeMethod {
            name: name.as_ptr().cast_mut(),
            signature: signature.as_ptr().cast_mut(),
            fnPtr: *function as *mut c_void,
        };
        // SAFETY: each table pairs a function with the signature of its parameters, and the JVM
        // refuses a signature that the class does not declare.
        unsafe { call!(jvm, RegisterNatives(class.as_raw(), &raw const method, 1)) }?;
    }
    Ok(())
}

extern "system" fn pin_histogram<'local>(env: EnvUnowned<'local>, _: JClass<'local>) -> jobject {
    enter(env, |jvm| jvm.new_long_array(&pins::histogram()))
}

extern "system" fn panic<'local>(env: EnvUnowned<'local>, _: JClass<'local>) {
    enter::<()>(env, |_| panic!("on request"));
}
