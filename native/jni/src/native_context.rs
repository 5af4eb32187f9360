//! `dev.firesteel.internal.NativeContext`

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use firesteel_core::Result;
use firesteel_runtime::{Context, HandleTable, Settings};
use jni::EnvUnowned;
use jni::objects::{JClass, JObjectArray, JString};
use jni::sys::{jlong, jobject};
use parking_lot::Mutex;

use crate::entry::enter;
use crate::jvm::{self, Jvm, call};
use crate::native_library::Method;

static CONTEXTS: HandleTable<Context> = HandleTable::new("ComputeContext");

/// The process-wide context's handle. It lives here, not in Java, for programs without our classes.
static SHARED_HANDLE: Mutex<Option<u64>> = Mutex::new(None);
/// That context, or null, for calls too short for a lock. The table keeps it alive.
static SHARED: AtomicPtr<Context> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn get(handle: jlong) -> Result<Arc<Context>> {
    CONTEXTS.get(handle as u64)
}

#[inline]
pub(crate) fn shared_if_built() -> Option<&'static Context> {
    // SAFETY: only `close_shared` frees it, and no call is running then.
    unsafe { SHARED.load(Acquire).as_ref() }
}

pub(crate) fn shared(jvm: Jvm<'_>) -> Result<&'static Context> {
    loop {
        if let Some(context) = shared_if_built() {
            return Ok(context);
        }
        shared_handle(jvm)?;
    }
}

/// A failure is not remembered, so a mended setting takes effect.
fn shared_handle(jvm: Jvm<'_>) -> Result<u64> {
    let mut handle = SHARED_HANDLE.lock();
    if let Some(handle) = *handle {
        return Ok(handle);
    }
    let context = build(jvm, &[])?;
    SHARED.store(Arc::as_ptr(&context).cast_mut(), Release);
    Ok(*handle.insert(CONTEXTS.insert(context)))
}

/// # Safety
/// No native method may be running.
pub(crate) unsafe fn close_shared() {
    SHARED.store(ptr::null_mut(), Release);
    SHARED_HANDLE.lock().take().and_then(|handle| CONTEXTS.remove(handle));
}

fn build(jvm: Jvm<'_>, chosen: &[(String, String)]) -> Result<Arc<Context>> {
    let settings = Settings::resolve(chosen, &mut |name| jvm.system_property(name))?;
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
    enter(env, |jvm| {
        // SAFETY: the builder passes two arrays of strings.
        let read = |array: jobject| unsafe {
            let element = |index| jvm.read_string(call!(jvm, GetObjectArrayElement(array, index))?);
            (0..call!(jvm, GetArrayLength(array))?).map(element).collect::<Result<Vec<_>>>()
        };
        let pairs = read(names.as_raw())?.into_iter().zip(read(values.as_raw())?);
        let chosen: Vec<_> = pairs.filter_map(|(name, value)| name.zip(value)).collect();
        Ok(CONTEXTS.insert(build(jvm, &chosen)?) as jlong)
    })
}

extern "system" fn open_shared<'local>(env: EnvUnowned<'local>, _: JClass<'local>) -> jlong {
    enter(env, |jvm| Ok(shared_handle(jvm)? as jlong))
}

extern "system" fn close<'local>(env: EnvUnowned<'local>, _: JClass<'local>, handle: jlong) {
    enter(env, |_| {
        if *SHARED_HANDLE.lock() != Some(handle as u64) {
            CONTEXTS.remove(handle as u64);
        }
        Ok(())
    });
}

extern "system" fn describe<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> jobject {
    enter(env, |jvm| jvm.new_string(&get(handle)?.describe()))
}

/// In the order that `dev.firesteel.Stats` reads them.
extern "system" fn stats<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> jobject {
    enter(env, |jvm| {
        let stats = get(handle)?.stats();
        let bytes = [stats.host_bytes, stats.page_locked_bytes, stats.device_bytes]
            .map(|bytes| bytes as u64);
        jvm.new_long_array(
            &[&[stats.cpu_calls, stats.fallbacks][..], &bytes, &stats.device_calls].concat(),
        )
    })
}
