//! `dev.firesteel.internal.NativeContext`

use std::sync::Arc;

use firesteel_core::Result;
use firesteel_runtime::{Context, HandleTable, Settings};
use jni::objects::{JClass, JLongArray, JObjectArray, JString};
use jni::sys::jlong;
use jni::{Env, EnvUnowned};
use once_cell::sync::OnceCell;

use crate::entry::enter;
use crate::jvm;
use crate::native_library::{Method, new_long_array};

static CONTEXTS: HandleTable<Context> = HandleTable::new("ComputeContext");

/// The process-wide context. It lives here, not in Java, for programs without our classes.
static SHARED: OnceCell<Arc<Context>> = OnceCell::new();

pub(crate) fn get(handle: jlong) -> Result<Arc<Context>> {
    CONTEXTS.get(handle as u64)
}

#[inline]
pub(crate) fn shared_if_built() -> Option<&'static Arc<Context>> {
    SHARED.get()
}

/// A failure is not remembered, so a mended setting takes effect.
pub(crate) fn shared(env: &mut Env<'_>) -> Result<&'static Arc<Context>> {
    SHARED.get_or_try_init(|| build(env, &[]))
}

fn build(env: &mut Env<'_>, chosen: &[(String, String)]) -> Result<Arc<Context>> {
    let settings = Settings::resolve(chosen, &mut |name| jvm::system_property(env, name))?;
    Context::new(settings, jvm::log).map(Arc::new)
}

pub(crate) fn methods() -> [Method; 5] {
    [
        ("open", "([Ljava/lang/String;[Ljava/lang/String;)J".into(), open as _),
        ("openShared", "()J".into(), open_shared as _),
        ("close", "(J)V".into(), close as _),
        ("describe", "(J)Ljava/lang/String;".into(), describe as _),
        ("stats", "(J)[J".into(), stats as _),
    ]
}

extern "system" fn open<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    names: JObjectArray<'local, JString<'local>>,
    values: JObjectArray<'local, JString<'local>>,
) -> jlong {
    enter(env, |env| {
        let mut chosen = Vec::new();
        for index in 0..names.len(env)? {
            let (name, value) = (names.get_element(env, index)?, values.get_element(env, index)?);
            chosen.push((name.try_to_string(env)?, value.try_to_string(env)?));
        }
        Ok(CONTEXTS.insert(build(env, &chosen)?) as jlong)
    })
}

extern "system" fn open_shared<'local>(env: EnvUnowned<'local>, _: JClass<'local>) -> jlong {
    enter(env, |env| Ok(CONTEXTS.insert(Arc::clone(shared(env)?)) as jlong))
}

extern "system" fn close<'local>(env: EnvUnowned<'local>, _: JClass<'local>, handle: jlong) {
    enter(env, |_| {
        CONTEXTS.remove(handle as u64);
        Ok(())
    });
}

extern "system" fn describe<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> JString<'local> {
    enter(env, |env| Ok(env.new_string(get(handle)?.describe())?))
}

/// In the order that `dev.firesteel.Stats` reads them.
extern "system" fn stats<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> JLongArray<'local> {
    enter(env, |env| {
        let stats = get(handle)?.stats();
        let bytes = [stats.host_bytes, stats.page_locked_bytes, stats.device_bytes]
            .map(|bytes| bytes as u64);
        new_long_array(
            env,
            &[&[stats.cpu_calls, stats.fallbacks][..], &bytes, &stats.device_calls].concat(),
        )
    })
}
