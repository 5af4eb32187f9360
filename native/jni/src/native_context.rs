//! `dev.firesteel.internal.jni.NativeContext`

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use firesteel_core::Result;
use firesteel_runtime::{Backend, Context, HandleTable, Hooks, Settings};
use jni::objects::{JObjectArray, JString};
use jni::sys::{jboolean, jlong, jobject};
use parking_lot::Mutex;

use crate::jvm::{self, Jvm, call};
use crate::native_enums::ACTIVITIES;
use crate::native_library::natives;
use crate::{collector, native_als, native_cuda, native_matrix, native_rows, native_sparse};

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

/// The one context with these settings, which `close` leaves alone.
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
        Hooks { log: jvm::log, collect: collector::collect, may_wait, assigned_gpus },
    )?)))
}

/// Asks `dev.firesteel.internal.ml.Turns`. A program that lacks our classes has no fits to wait for.
fn may_wait() -> bool {
    let mut answer = false;
    Jvm::on_the_side(|jvm| {
        let class = jvm.class(c"dev/firesteel/internal/ml/Turns")?;
        // SAFETY: the method takes nothing, and returns a boolean.
        unsafe {
            let method =
                call!(jvm, GetStaticMethodID(class, c"mayWait".as_ptr(), c"()Z".as_ptr()))?;
            answer = call!(jvm, CallStaticBooleanMethodA(class, method, ptr::null()))?;
        }
        Ok(())
    });
    answer
}

/// Asks Spark, through `GpuAssignment`. A program that lacks either is not asked again.
fn assigned_gpus() -> u64 {
    static HAS_SPARK: AtomicBool = AtomicBool::new(true);
    let mut ordinals = 0;
    if HAS_SPARK.load(Acquire) {
        Jvm::on_the_side(|jvm| {
            let ours = || jvm.optional_class(c"dev/firesteel/internal/spark/dataset/GpuAssignment");
            let spark = jvm.optional_class(c"org/apache/spark/TaskContext")?;
            let Some(class) = spark.map_or(Ok(None), |_| ours())? else {
                HAS_SPARK.store(false, Release);
                return Ok(());
            };
            // SAFETY: the method takes nothing, and returns a long.
            unsafe {
                let method =
                    call!(jvm, GetStaticMethodID(class, c"ofThisTask".as_ptr(), c"()J".as_ptr()))?;
                ordinals = call!(jvm, CallStaticLongMethodA(class, method, ptr::null()))? as u64;
            }
            Ok(())
        });
    }
    ordinals
}

fn remove(handle: u64) {
    if let Some(context) = CONTEXTS.remove(handle) {
        context.mark_closed();
        native_cuda::close_all_of(&context);
        native_als::close_all_of(&context);
        native_rows::close_all_of(&context);
        native_matrix::close_all_of(&context);
        native_sparse::close_all_of(&context);
    }
}

type Strings<'local> = JObjectArray<'local, JString<'local>>;

fn resolve(jvm: Jvm<'_>, names: &Strings<'_>, values: &Strings<'_>) -> Result<Settings> {
    // SAFETY: our Java code passes two arrays of strings.
    let read = |array| unsafe { jvm.read_strings(array) };
    let pairs = read(names.as_raw())?.into_iter().zip(read(values.as_raw())?);
    let chosen: Vec<_> = pairs.filter_map(|(name, value)| name.zip(value)).collect();
    Settings::resolve(&chosen, &jvm)
}

natives! {
    "open" "([Ljava/lang/String;[Ljava/lang/String;)J"
    fn open(jvm, names: Strings<'local>, values: Strings<'local>) -> jlong {
        Ok(build(resolve(jvm, &names, &values)?)? as jlong)
    }

    "openProcessWide" "([Ljava/lang/String;[Ljava/lang/String;)J"
    fn open_process_wide(jvm, names: Strings<'local>, values: Strings<'local>) -> jlong {
        Ok(process_wide(resolve(jvm, &names, &values)?)? as jlong)
    }

    "closeProcessWide" "(J)Z"
    fn close_process_wide(_, handle: jlong) -> jboolean {
        let shared = SHARED_HANDLE.lock();
        if *shared == Some(handle as u64) {
            return Ok(false);
        }
        PROCESS_WIDE.lock().retain(|(_, kept)| *kept != handle as u64);
        drop(shared);
        remove(handle as u64);
        Ok(true)
    }

    "wouldBeCpu" "([Ljava/lang/String;[Ljava/lang/String;)Z"
    fn would_be_cpu(jvm, names: Strings<'local>, values: Strings<'local>) -> jboolean {
        Ok(resolve(jvm, &names, &values)?.backend == Backend::Cpu)
    }

    "openShared" "()J"
    fn open_shared(jvm) -> jlong {
        Ok(shared_handle(jvm)? as jlong)
    }

    "close" "(J)V"
    fn close(_, handle: jlong) -> () {
        if PROCESS_WIDE.lock().iter().all(|(_, kept)| *kept != handle as u64) {
            remove(handle as u64);
        }
        Ok(())
    }

    "describe" "(J)Ljava/lang/String;"
    fn describe(jvm, handle: jlong) -> jobject {
        jvm.new_string(&get(handle)?.describe())
    }

    // The counters are in the order in which `dev.firesteel.internal.Counters` reads them.
    "stats" "(J)[J"
    fn stats(jvm, handle: jlong) -> jobject {
        let stats = get(handle)?.stats();
        let bytes = [
            stats.host_bytes,
            stats.page_locked_bytes,
            stats.device_bytes,
            stats.resident_host_bytes,
            stats.resident_device_bytes,
        ]
        .map(|bytes| bytes as u64);
        let readings = ACTIVITIES.all().iter().map(|&activity| &stats[activity]);
        let activities: Vec<_> = readings.map(|it| [it.count, it.bytes, it.nanos]).collect();
        jvm.new_long_array(
            &[&[stats.cpu_calls][..], &bytes, activities.as_flattened(), &stats.device_calls]
                .concat(),
        )
    }

    "startGpu" "(J)V"
    fn start_gpu(_, handle: jlong) -> () {
        get(handle).map(|context| context.start_gpu())
    }

    "releasePools" "(J)V"
    fn release_pools(_, handle: jlong) -> () {
        get(handle).map(|context| context.release_pools())
    }

    "isInTurn" "(J)Z"
    fn is_in_turn(_, handle: jlong) -> jboolean {
        Ok(get(handle)?.is_in_turn())
    }

    "tracesLeaks" "(J)Z"
    fn traces_leaks(_, handle: jlong) -> jboolean {
        Ok(get(handle)?.settings().traces_leaks)
    }

    "hasMxBean" "(J)Z"
    fn has_mxbean(_, handle: jlong) -> jboolean {
        Ok(get(handle)?.settings().has_mxbean)
    }
}
