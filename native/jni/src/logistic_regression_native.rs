//! `org.apache.spark.mllib.classification.LogisticRegressionNative`
//!
//! These are found by name rather than registered, because programs may declare the class
//! themselves.

use firesteel_core::logistic::{check_point, count_rows, scores};
use firesteel_core::{Access, HostArray, NativeArray};
use firesteel_runtime::score_point;
use jni::EnvUnowned;
use jni::objects::{JDoubleArray, JObject};
use jni::sys::{JNIEnv, jarray, jdouble};

use crate::arrays::{self, Arrays};
use crate::brief_pins;
use crate::entry::enter;
use crate::native_context;
use crate::pins::{self, Pin};

#[unsafe(no_mangle)]
extern "system" fn Java_org_apache_spark_mllib_classification_LogisticRegressionNative_predictPoint<
    'local,
>(
    env: EnvUnowned<'local>,
    _: JObject<'local>,
    data: JDoubleArray<'local>,
    weights: JDoubleArray<'local>,
    intercept: jdouble,
) -> jdouble {
    let (raw_env, raw_data, raw_weights) = (env.as_raw(), data.as_raw(), weights.as_raw());
    // SAFETY: these are this call's own arguments.
    let directly = || unsafe { score_directly(raw_env, raw_data, raw_weights, intercept) };
    directly().unwrap_or_else(|| {
        enter(env, |jvm| {
            // A pin that failed may have left an `OutOfMemoryError` pending.
            jvm.check("GetPrimitiveArrayCritical")?;
            let arrays = Arrays::new(jvm);
            let (data, weights) = (arrays.get("data", &data)?, arrays.get("weights", &weights)?);
            check_point(data.length(), weights.length())?;
            let context = native_context::shared(jvm)?;
            // The first call rounds as the later ones will.
            if let Some(probability) = directly() {
                return Ok(probability);
            }
            jvm.check("GetPrimitiveArrayCritical")?;
            let mut result = [0.0];
            context.run(&scores(&data, &weights, intercept, &NativeArray::new(&mut result))?)?;
            Ok(result[0])
        })
    })
}

/// The usual case in six JNI calls and nothing that can panic, since the whole call must not take
/// longer than a Java loop. `None` leaves anything else, errors too, to the general path.
///
/// # Safety
/// `env` is this thread's, and each array is null or a live `double[]`.
#[inline]
unsafe fn score_directly(
    env: *mut JNIEnv,
    data: jarray,
    weights: jarray,
    intercept: f64,
) -> Option<f64> {
    let context = native_context::shared_if_built()?;
    if data.is_null() || weights.is_null() {
        return None;
    }
    // SAFETY: the caller's promise. The lengths are read before the first pin, and the pins are
    // dropped in reverse order.
    unsafe {
        let features = arrays::length(env, data);
        if !context.scores_point_directly(features) || arrays::length(env, weights) != features {
            return None;
        }
        let score = || {
            let data = Pin::new(env, data, Access::Read).ok()?;
            let weights = Pin::new(env, weights, Access::Read).ok()?;
            Some(score_point(data.cells(features), weights.cells(features), intercept))
        };
        brief_pins::out_of_turn(features, score)
            .unwrap_or_else(|| score_in_turn(env, [data, weights], features, intercept))
    }
}

/// # Safety
/// `env` is this thread's, and both arrays are live and hold `features` doubles.
#[cold]
unsafe fn score_in_turn(
    env: *mut JNIEnv,
    [data, weights]: [jarray; 2],
    features: usize,
    intercept: f64,
) -> Option<f64> {
    // SAFETY: the caller's promise. The inner pin is dropped first.
    unsafe {
        let score = |data: &Pin| {
            let weights = Pin::new(env, weights, Access::Read).ok()?;
            Some(score_point(data.cells(features), weights.cells(features), intercept))
        };
        pins::with_outermost(|| Pin::new(env, data, Access::Read), score).ok()?
    }
}

#[unsafe(no_mangle)]
extern "system" fn Java_org_apache_spark_mllib_classification_LogisticRegressionNative_predictPoints<
    'local,
>(
    env: EnvUnowned<'local>,
    _: JObject<'local>,
    rows: JDoubleArray<'local>,
    weights: JDoubleArray<'local>,
    intercept: jdouble,
) -> jarray {
    enter(env, |jvm| {
        let arrays = Arrays::new(jvm);
        let (rows, weights) =
            (arrays.get("rowMajorRows", &rows)?, arrays.get("weights", &weights)?);
        let count = count_rows(rows.length(), weights.length())?;
        let context = native_context::shared(jvm)?;
        let result = arrays.create(count)?;
        context.run(&scores(&rows, &weights, intercept, &result)?)?;
        Ok(result.raw)
    })
}
