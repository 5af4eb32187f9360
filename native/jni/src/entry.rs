//! The wrapper round every entry point, which turns errors and panics into Java exceptions.

use std::any::Any;
use std::ffi::CStr;

use firesteel_core::{Error, Result};
use jni::errors::ErrorPolicy;
use jni::{Env, EnvUnowned};

use crate::jvm::Jvm;

/// Runs the body of a native method. If it fails, Java sees an exception and ignores the result.
pub(crate) fn enter<'local, T: Default + 'local>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(Jvm<'local>) -> Result<T>,
) -> T {
    env.with_env(|env| body(Jvm::new(env)).map_err(Thrown)).resolve::<Throw>()
}

/// An error on its way to Java.
struct Thrown(Error);

impl From<jni::errors::Error> for Thrown {
    fn from(error: jni::errors::Error) -> Self {
        Self(Error::Internal(format!("a JNI call failed: {error:?}")))
    }
}

struct Throw;

impl<T: Default> ErrorPolicy<T, Thrown> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        Thrown(error): Thrown,
    ) -> jni::errors::Result<T> {
        throw(env, &error);
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        payload: Box<dyn Any + Send>,
    ) -> jni::errors::Result<T> {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref().copied()).unwrap_or("no message");
        throw(env, &Error::Internal(format!("native code panicked: {text}")));
        Ok(T::default())
    }
}

fn throw(env: &Env<'_>, error: &Error) {
    // A program that loaded this library by itself has none of our exception classes.
    Jvm::new(env)
        .throw([exception_class(error), c"java/lang/RuntimeException"], &error.to_string());
}

fn exception_class(error: &Error) -> &'static CStr {
    match error {
        Error::Null(_) => c"java/lang/NullPointerException",
        Error::InvalidArgument(_) => c"java/lang/IllegalArgumentException",
        Error::Closed(_) | Error::Leased(_) | Error::Unavailable(_) => {
            c"java/lang/IllegalStateException"
        }
        Error::Cuda { .. } | Error::Poisoned(_) => c"dev/firesteel/CudaException",
        Error::OutOfMemory(_) => c"dev/firesteel/MemoryExhaustedException",
        Error::Internal(_) => c"dev/firesteel/InternalException",
    }
}
