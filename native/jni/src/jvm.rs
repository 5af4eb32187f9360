//! What Firesteel asks of the JDK. None of it needs our own Java classes.

use firesteel_core::{Error, Result};
use firesteel_runtime::Severity;
use jni::objects::JString;
use jni::{Env, JavaVM, jni_sig, jni_str};

use crate::entry::Thrown;

/// `System.getProperty(name)`
pub(crate) fn system_property(env: &mut Env<'_>, name: &str) -> Result<Option<String>> {
    let property = env.with_local_frame(4, |env| {
        let name = env.new_string(name)?;
        let signature = jni_sig!("(Ljava/lang/String;)Ljava/lang/String;");
        let system = jni_str!("java/lang/System");
        let value =
            env.call_static_method(system, jni_str!("getProperty"), signature, &[(&name).into()])?;
        let value = env.cast_local::<JString<'_>>(value.l()?)?;
        Ok((!value.is_null()).then(|| value.try_to_string(env)).transpose()?)
    });
    property.map_err(|Thrown(error)| -> Error { error })
}

/// Writes to the `System.Logger` named `dev.firesteel`.
pub(crate) fn log(severity: Severity, message: &str) {
    let write = |env: &mut Env<'_>| {
        let outcome = write_log(env, severity, message);
        // A broken logger is no reason to fail a product.
        env.exception_clear();
        outcome
    };
    let _ = JavaVM::singleton().and_then(|jvm| jvm.with_local_frame(8, write));
}

fn write_log(env: &mut Env<'_>, severity: Severity, message: &str) -> jni::errors::Result<()> {
    let level = match severity {
        Severity::Debug => jni_str!("DEBUG"),
        Severity::Warning => jni_str!("WARNING"),
    };
    let levels = jni_str!("java/lang/System$Logger$Level");
    let level =
        env.get_static_field(levels, level, jni_sig!("Ljava/lang/System$Logger$Level;"))?.l()?;
    let (name, message) = (env.new_string("dev.firesteel")?, env.new_string(message)?);
    let logger = env.call_static_method(
        jni_str!("java/lang/System"),
        jni_str!("getLogger"),
        jni_sig!("(Ljava/lang/String;)Ljava/lang/System$Logger;"),
        &[(&name).into()],
    )?;
    let signature = jni_sig!("(Ljava/lang/System$Logger$Level;Ljava/lang/String;)V");
    env.call_method(logger.l()?, jni_str!("log"), signature, &[(&level).into(), (&message).into()])
        .map(drop)
}
