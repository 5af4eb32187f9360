//! How a solver reaches the rows: through Java.

use firesteel_core::pass::Question;
use firesteel_core::{Error, Result};
use firesteel_ml::Passes;
use jni::objects::JObject;
use jni::sys::{jint, jmethodID, jobject, jvalue};

use crate::arrays::Arrays;
use crate::jvm::{Jvm, call};

/// A `dev.firesteel.internal.ml.Passes`. What it throws stays pending, and ends the fit.
pub(crate) struct JavaPasses<'call> {
    jvm: Jvm<'call>,
    object: jobject,
    ask: jmethodID,
    report: jmethodID,
    poll: jmethodID,
}

impl<'call> JavaPasses<'call> {
    pub(crate) fn new(jvm: Jvm<'call>, passes: &JObject<'call>) -> Result<Self> {
        let object = passes.as_raw();
        if object.is_null() {
            return Err(Error::Null("passes"));
        }
        // SAFETY: the object is live, and the names are terminated.
        unsafe {
            let class = call!(jvm, GetObjectClass(object))?;
            let ask = call!(jvm, GetMethodID(class, c"ask".as_ptr(), c"([D)[D".as_ptr()))?;
            let report = call!(jvm, GetMethodID(class, c"report".as_ptr(), c"(ID)V".as_ptr()))?;
            let poll = call!(jvm, GetMethodID(class, c"poll".as_ptr(), c"()V".as_ptr()))?;
            Ok(Self { jvm, object, ask, report, poll })
        }
    }
}

impl Passes for JavaPasses<'_> {
    fn ask(&mut self, question: &Question<'_>) -> Result<Vec<f64>> {
        let jvm = self.jvm;
        jvm.with_frame(|| {
            let question = jvalue { l: jvm.new_double_array(&question.encode())? };
            // SAFETY: the method takes and returns a `double[]`.
            unsafe {
                let answer =
                    call!(jvm, CallObjectMethodA(self.object, self.ask, &raw const question))?;
                Arrays::new(jvm).wrap::<f64>(answer).ok_or(Error::Null("answer"))?.to_vec()
            }
        })
    }

    fn poll(&mut self) -> Result<()> {
        // SAFETY: the method has no arguments.
        unsafe { call!(self.jvm, CallVoidMethodA(self.object, self.poll, std::ptr::null())) }
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        let arguments = [jvalue { i: iteration as jint }, jvalue { d: objective }];
        // SAFETY: the arguments are the method's.
        unsafe { call!(self.jvm, CallVoidMethodA(self.object, self.report, arguments.as_ptr())) }
    }
}
