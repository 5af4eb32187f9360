//! How a solver reaches the rows: directly if they are in this JVM, and else through Java.

use std::ffi::CStr;
use std::sync::Arc;

use firesteel_core::formula::{Vector, VectorBackend};
use firesteel_core::passes::{Output, Request, Shape};
use firesteel_core::rows::Columns;
use firesteel_core::{Error, Result};
use firesteel_ml::Passes;
use firesteel_runtime::{Context, DeviceVectors};
use jni::objects::JObject;
use jni::sys::{jint, jmethodID, jobject, jvalue};

use crate::arrays::Arrays;
use crate::jvm::{Jvm, call};
use crate::native_passes::{Partitions, merge_results_in};

/// A `dev.firesteel.internal.ml.Passes`. What it throws stays pending, and ends the fit.
pub(crate) struct JavaPasses<'call> {
    jvm: Jvm<'call>,
    object: jobject,
    /// The solver's context.
    context: Arc<Context>,
    threads: usize,
    is_local: bool,
    partitions: jmethodID,
    before_pass: jmethodID,
    run: jmethodID,
    renumber: jmethodID,
    report: jmethodID,
    poll: jmethodID,
    /// The local rows, once a fit of trees has derived columns for them, and that fit.
    tree_fit: Option<(Partitions, u64)>,
}

impl<'call> JavaPasses<'call> {
    pub(crate) fn new(
        jvm: Jvm<'call>,
        passes: &JObject<'call>,
        context: Arc<Context>,
    ) -> Result<Self> {
        let object = passes.as_raw();
        if object.is_null() {
            return Err(Error::Null("passes"));
        }
        // SAFETY: the object is live, and the calls match the methods' signatures.
        unsafe {
            let class = call!(jvm, GetObjectClass(object))?;
            let method = |name: &CStr, signature: &CStr| {
                call!(jvm, GetMethodID(class, name.as_ptr(), signature.as_ptr()))
            };
            let (threads, is_local) = (method(c"threads", c"()I")?, method(c"isLocal", c"()Z")?);
            Ok(Self {
                jvm,
                object,
                context,
                threads: call!(jvm, CallIntMethodA(object, threads, std::ptr::null()))? as usize,
                is_local: call!(jvm, CallBooleanMethodA(object, is_local, std::ptr::null()))?,
                partitions: method(c"localPartitions", c"()[J")?,
                before_pass: method(c"beforePass", c"()V")?,
                run: method(c"run", c"([B)[[B")?,
                renumber: method(c"renumber", c"([B)V")?,
                report: method(c"report", c"(ID)V")?,
                poll: method(c"poll", c"()V")?,
                tree_fit: None,
            })
        }
    }
}

impl JavaPasses<'_> {
    /// The context of the rows, if they are in this JVM.
    pub(crate) fn rows_context(&self) -> Result<Option<Arc<Context>>> {
        self.is_local.then(|| Ok(self.local_partitions()?.context)).transpose()
    }

    /// A driver runs no pass itself, so only its context limits its threads.
    fn solver_threads(&self) -> usize {
        if self.is_local { self.threads } else { usize::MAX }
    }

    /// The rows for a pass that is about to run, unless the fit has been cancelled.
    fn partitions_for_pass(&self) -> Result<Partitions> {
        let Self { jvm, object, before_pass, .. } = *self;
        // SAFETY: the method has no arguments.
        unsafe { call!(jvm, CallVoidMethodA(object, before_pass, std::ptr::null())) }?;
        self.local_partitions()
    }

    /// The rows, which are all in this JVM.
    fn local_partitions(&self) -> Result<Partitions> {
        let Self { jvm, object, partitions, .. } = *self;
        // SAFETY: the method has no arguments, and returns an array of longs.
        jvm.with_frame(|| unsafe {
            let handles = call!(jvm, CallObjectMethodA(object, partitions, std::ptr::null()))?;
            Partitions::of(Arrays::new(jvm).wrap(handles).ok_or(Error::Null("rows"))?.to_vec()?)
        })
    }
}

impl Drop for JavaPasses<'_> {
    fn drop(&mut self) {
        if let Some((rows, fit)) = &self.tree_fit {
            rows.each().iter().for_each(|partition| partition.end_tree_fit(*fit));
        }
    }
}

impl Passes for JavaPasses<'_> {
    fn run_any(&mut self, request: Request) -> Result<Output> {
        if self.is_local {
            let rows = self.partitions_for_pass()?;
            let output = rows.run(&request, self.threads, true);
            if let Request::Histograms(pass) = &request {
                self.tree_fit = Some((rows, pass.fit));
            }
            return output;
        }
        let Self { jvm, object, .. } = *self;
        // SAFETY: the argument and the result are of the types in the method's signature.
        jvm.with_frame(|| unsafe {
            let message = jvalue { l: jvm.new_message(&request)? };
            drop(request);
            let results = call!(jvm, CallObjectMethodA(object, self.run, &raw const message))?;
            merge_results_in(jvm, results)
        })
    }

    fn renumber(&mut self, columns: &Columns) -> Result<()> {
        if self.is_local {
            let rows = self.local_partitions()?;
            return rows.context.renumber(&rows.each(), columns, self.threads);
        }
        let Self { jvm, object, renumber, .. } = *self;
        // SAFETY: the argument is the method's.
        jvm.with_frame(|| unsafe {
            let message = jvalue { l: jvm.new_message(columns)? };
            call!(jvm, CallVoidMethodA(object, renumber, &raw const message))
        })
    }

    fn host_vectors(&self) -> Box<dyn VectorBackend> {
        self.context.host_vectors(self.solver_threads())
    }

    fn share(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.context.share(self.solver_threads(), count, task);
    }

    fn device_vectors(
        &mut self,
        shape: Shape,
        numbers: usize,
    ) -> Result<Option<Box<dyn VectorBackend>>> {
        if !self.is_local {
            return Ok(None);
        }
        let rows = self.local_partitions()?;
        let vectors = DeviceVectors::beside(rows.context.clone(), &rows.each(), shape, numbers)?;
        Ok(vectors.map(|vectors| Box::new(vectors) as _))
    }

    fn run_with(&mut self, request: Request, vector: Vector) -> Result<(Vector, Vec<f64>)> {
        if self.is_local {
            let rows = self.partitions_for_pass()?;
            let (context, all) = (&rows.context, rows.each());
            if context.is_beside_all(&vector.buffer()?, &all) {
                return vector
                    .map_buffer(|from, to| context.run_in_place(&all, &request, [from, to]));
            }
        }
        <dyn Passes>::run_through_host(self, request, vector)
    }

    fn is_local(&self) -> bool {
        self.is_local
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
