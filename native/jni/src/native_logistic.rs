//! `dev.firesteel.internal.NativeLogistic`

use std::sync::Arc;

use firesteel_core::logistic_pass::Point;
use firesteel_core::{Error, Result, require};
use firesteel_ml::Summary;
use firesteel_ml::logistic::{self, Passes, Settings};
use firesteel_runtime::Grouping;
use jni::EnvUnowned;
use jni::objects::{JClass, JDoubleArray, JLongArray, JObject};
use jni::sys::{jarray, jboolean, jdouble, jint, jlong, jmethodID, jobject, jvalue};

use crate::arrays::Arrays;
use crate::entry::enter;
use crate::jvm::{Jvm, call};
use crate::native_library::Method;
use crate::{native_context, native_rows};

pub(crate) fn methods() -> [Method; 4] {
    [
        ("classes", "([D)I".into(), classes as _),
        ("sum", "([J[DI)[D".into(), sum::<false> as _),
        ("sumApart", "([J[DI)[D".into(), sum::<true> as _),
        ("fit", "(J[DIZDDIDZZ[DLdev/firesteel/internal/Passes;)[D".into(), fit as _),
    ]
}

extern "system" fn classes<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    summary: JDoubleArray<'local>,
) -> jint {
    enter(env, |jvm| {
        let summary = Arrays::new(jvm).get("summary", &summary)?.to_vec()?;
        Ok(Summary::decode(&summary)?.classes()? as jint)
    })
}

extern "system" fn sum<'local, const APART: bool>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    handles: JLongArray<'local>,
    point: JDoubleArray<'local>,
    threads: jint,
) -> jarray {
    enter(env, |jvm| {
        let arrays = Arrays::new(jvm);
        let handles = arrays.get("rows", &handles)?.to_vec()?;
        let rows = handles.into_iter().map(native_rows::get).collect::<Result<Vec<_>>>()?;
        require!(
            !rows.is_empty() && rows.iter().all(|(context, _)| Arc::ptr_eq(context, &rows[0].0)),
            "a pass needs rows, all of one context"
        );
        let partitions: Vec<_> = rows.iter().map(|(_, partition)| &**partition).collect();
        let point = arrays.get("point", &point)?.to_vec()?;
        let grouping = if APART { Grouping::Apart } else { Grouping::Together };
        let sums = rows[0].0.sum_logistic(
            &partitions,
            &Point::decode(&point)?,
            threads as usize,
            grouping,
        )?;
        jvm.new_double_array(&sums)
    })
}

extern "system" fn fit<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    summary: JDoubleArray<'local>,
    classes: jint,
    is_multinomial: jboolean,
    reg_param: jdouble,
    elastic_net_param: jdouble,
    max_iter: jint,
    tol: jdouble,
    fit_intercept: jboolean,
    standardization: jboolean,
    initial: JDoubleArray<'local>,
    passes: JObject<'local>,
) -> jarray {
    enter(env, |jvm| {
        let memory_limit = native_context::get(context)?.settings().host_memory_limit;
        let arrays = Arrays::new(jvm);
        let summary = Summary::decode(&arrays.get("summary", &summary)?.to_vec()?)?;
        let initial = arrays.optional(&initial).map(|initial| initial.to_vec()).transpose()?;
        let settings = Settings {
            classes: classes.max(0) as usize,
            is_multinomial,
            reg_param,
            elastic_net_param,
            max_iter: max_iter.max(0) as usize,
            tol,
            fit_intercept,
            standardization,
        };
        let mut passes = JavaPasses::new(jvm, &passes)?;
        let fit = logistic::fit(&summary, settings, initial.as_deref(), memory_limit, &mut passes)?;
        jvm.new_double_array(&[fit.model, fit.history].concat())
    })
}

/// A `dev.firesteel.internal.Passes`. What it throws stays pending, and ends the fit.
struct JavaPasses<'call> {
    jvm: Jvm<'call>,
    object: jobject,
    sum: jmethodID,
    report: jmethodID,
}

impl<'call> JavaPasses<'call> {
    fn new(jvm: Jvm<'call>, passes: &JObject<'call>) -> Result<Self> {
        let object = passes.as_raw();
        if object.is_null() {
            return Err(Error::Null("passes"));
        }
        // SAFETY: the object is live, and the names are terminated.
        unsafe {
            let class = call!(jvm, GetObjectClass(object))?;
            let sum = call!(jvm, GetMethodID(class, c"sum".as_ptr(), c"([D)[D".as_ptr()))?;
            let report = call!(jvm, GetMethodID(class, c"report".as_ptr(), c"(ID)V".as_ptr()))?;
            Ok(Self { jvm, object, sum, report })
        }
    }
}

impl Passes for JavaPasses<'_> {
    fn sum(&mut self, point: &Point<'_>) -> Result<Vec<f64>> {
        let jvm = self.jvm;
        jvm.with_frame(|| {
            let point = jvalue { l: jvm.new_double_array(&point.encode())? };
            // SAFETY: the method takes and returns a `double[]`.
            unsafe {
                let sums = call!(jvm, CallObjectMethodA(self.object, self.sum, &raw const point))?;
                Arrays::new(jvm).wrap::<f64>(sums).ok_or(Error::Null("sums"))?.to_vec()
            }
        })
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        let arguments = [jvalue { i: iteration as jint }, jvalue { d: objective }];
        // SAFETY: the arguments are the method's.
        unsafe { call!(self.jvm, CallVoidMethodA(self.object, self.report, arguments.as_ptr())) }
    }
}
