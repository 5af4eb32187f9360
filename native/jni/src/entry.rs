//! The wrapper round every entry point, which turns errors and panics into Java exceptions.

use std::any::Any;

use firesteel_core::Error;
use jni::errors::ErrorPolicy;
use jni::strings::{JNIStr, JNIString};
use jni::{Env, EnvUnowned, jni_str};

/// An error from Firesteel or from JNI, on its way to Java.
pub(crate) struct Thrown(pub(crate) Error);

pub(crate) type JavaResult<T> = Result<T, Thrown>;

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<jni::errors::Error> for Thrown {
    fn from(error: jni::errors::Error) -> Self {
        Self(Error::Internal(format!("a JNI call failed: {error}")))
    }
}

/// Runs the body of a native method. If it fails, Java sees an exception and ignores the result.
pub(crate) fn enter<'local, T: Default + 'local>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> JavaResult<T>,
) -> T {
    env.with_env(body).resolve::<Throw>()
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

fn exception_class(error: &Error) -> &'static JNIStr {
    match error {
        Error::Null(_) => jni_str!("java/lang/NullPointerException"),
        Error::InvalidArgument(_) => jni_str!("java/lang/IllegalArgumentException"),
        Error::Closed(_) | Error::Unavailable(_) => jni_str!("java/lang/IllegalStateException"),
        Error::Cuda { .. } => jni_str!("dev/firesteel/CudaException"),
        Error::OutOfMemory(_) => jni_str!("dev/firesteel/MemoryExhaustedException"),
        Error::Internal(_) => jni_str!("dev/firesteel/InternalException"),
    }
}

fn throw(env: &mut Env<'_>, error: &Error) {
    // The JVM's own exception, such as an OutOfMemoryError, is the cause and says more.
    if env.exception_check() {
        return;
    }
    // A program that loaded this library by itself has none of our exception classes.
    let class = env.find_class(exception_class(error)).or_else(|_| {
        env.exception_clear();
        env.find_class(jni_str!("java/lang/RuntimeException"))
    });
    // `throw_new` reports the exception that it leaves pending as its error.
    let _ = class.and_then(|class| env.throw_new(class, JNIString::new(error.to_string())));
}
