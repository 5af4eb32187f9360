//! `dev.firesteel.internal.NativeContext`

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use firesteel_core::Result;
use firesteel_runtime::{Backend, Context, HandleTable, Hooks, Settings};
use jni::EnvUnowned;
use jni::objects::{JClass, JObjectArray, JString};
use jni::sys::{jboolean, jlong, jobject};
use parking_lot::Mutex;

use crate::entry::enter;
use crate::jvm::{self, Jvm};
use crate::native_library::Method;
use crate::{collector, native_cuda, native_matrix, native_rows, native_sparse};

static CONTEXTS: HandleTable<Context> = HandleTable::new("ComputeContext");

/// The shared context, and those that Spark sessions with other settings asked for.
static PROCESS_WIDE: Mutex<Vec<(Settings, u64)>> = Mutex::new(Vec::new());
/// The shared context's handle. It lives here, not in Java, for programs without our classes.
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
    let shared = process_wide(Settings::resolve(&[], &jvm)?)?;
    SHARED.store(Arc::as_ptr(&CONTEXTS.get(shared)?).cast_mut(), Release);
    Ok(*handle.insert(shared))
}

/// The one context with these settings that is never closed.
fn process_wide(settings: Settings) -> Result<u64> {
    let mut all = PROCESS_WIDE.lock();
    if let Some((_, handle)) = all.iter().find(|(theirs, _)| *theirs == settings) {
        return Ok(*handle);
    }
    let handle = build(settings.clone())?;
    all.push((settings, handle));
    Ok(handle)
}

/// # Safety
/// No native method may be running.
pub(crate) unsafe fn close_shared() {
    SHARED.store(ptr::null_mut(), Release);
    *SHARED_HANDLE.lock() = None;
    PROCESS_WIDE.lock().drain(..).for_each(|(_, handle)| remove(handle));
}

fn build(settings: Settings) -> Result<u64> {
    Ok(CONTEXTS.insert(Arc::new(Context::new(
        settings,
        Hooks { log: jvm::log, collect: collector::collect },
    )?)))
}

fn remove(handle: u64) {
    if let Some(context) = CONTEXTS.remove(handle) {
        context.mark_closed();
        native_cuda::close_all_of(&context);
        native_rows::close_all_of(&context);
        native_matrix::close_all_of(&context);
        native_sparse::close_all_of(&context);
    }
}

pub(crate) fn methods() -> [Method; 10] {
    let settings = "([Ljava/lang/String;[Ljava/lang/String;)J";
    [
        ("open", settings.into(), open as _),
        ("openProcessWide", settings.into(), open_process_wide as _),
        ("wouldBeCpu", settings.replace(")J", ")Z"), would_be_cpu as _),
        ("openShared", "()J".into(), open_shared as _),
        ("close", "(J)V".into(), close as _),
        ("describe", "(J)Ljava/lang/String;".into(), describe as _),
        ("stats", "(J)[J".into(), stats as _),
        ("releasePools", "(J)V".into(), release_pools as _),
        ("tracesLeaks", "(J)Z".into(), traces_leaks as _),
        ("hasMxBean", "(J)Z".into(), has_mxbean as _),
    ]
}

type Strings<'local> = JObjectArray<'local, JString<'local>>;

fn resolve(jvm: Jvm<'_>, names: &Strings<'_>, values: &Strings<'_>) -> Result<Settings> {
    // SAFETY: our Java code passes two arrays of strings.
    let read = |array| unsafe { jvm.read_strings(array) };
    let pairs = read(names.as_raw())?.into_iter().zip(read(values.as_raw())?);
    let chosen: Vec<_> = pairs.filter_map(|(name, value)| name.zip(value)).collect();
    Settings::resolve(&chosen, &jvm)
}

extern "system" fn open<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    names: Strings<'local>,
    values: Strings<'local>,
) -> jlong {
    enter(env, |jvm| Ok(build(resolve(jvm, &names, &values)?)? as jlong))
}

extern "system" fn open_process_wide<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    names: Strings<'local>,
    values: Strings<'local>,
) -> jlong {
    enter(env, |jvm| Ok(process_wide(resolve(jvm, &names, &values)?)? as jlong))
}

extern "system" fn would_be_cpu<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    names: Strings<'local>,
    values: Strings<'local>,
) -> jboolean {
    enter(env, |jvm| Ok(resolve(jvm, &names, &values)?.backend == Backend::Cpu))
}

extern "system" fn open_shared<'local>(env: EnvUnowned<'local>, _: JClass<'local>) -> jlong {
    enter(env, |jvm| Ok(shared_handle(jvm)? as jlong))
}

extern "system" fn close<'local>(env: EnvUnowned<'local>, _: JClass<'local>, handle: jlong) {
    enter(env, |_| {
        if PROCESS_WIDE.lock().iter().all(|(_, kept)| *kept != handle as u64) {
            remove(handle as u64);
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

/// In the order that `dev.firesteel.internal.Counters` reads them.
extern "system" fn stats<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> jobject {
    enter(env, |jvm| {
        let stats = get(handle)?.stats();
        let bytes = [
            stats.host_bytes,
            stats.page_locked_bytes,
            stats.device_bytes,
            stats.resident_host_bytes,
            stats.resident_device_bytes,
        ]
        .map(|bytes| bytes as u64);
        let activities = stats.activities.map(|it| [it.count, it.bytes, it.nanos]);
        jvm.new_long_array(
            &[&[stats.cpu_calls][..], &bytes, activities.as_flattened(), &stats.device_calls]
                .concat(),
        )
    })
}

extern "system" fn release_pools<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) {
    enter(env, |_| get(handle).map(|context| context.release_pools()));
}

extern "system" fn traces_leaks<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> jboolean {
    enter(env, |_| Ok(get(handle)?.settings().traces_leaks))
}

extern "system" fn has_mxbean<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handle: jlong,
) -> jboolean {
    enter(env, |_| Ok(get(handle)?.settings().has_mxbean))
}
