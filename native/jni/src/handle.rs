//! `dev.firesteel.internal.jni.Handle`

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use firesteel_core::{Error, Result};
use firesteel_runtime::HandleTable;
use jni::sys::{_jfieldID, _jmethodID, jobject};

use crate::jvm::{Jvm, call};

static ID_FIELD: AtomicPtr<_jfieldID> = AtomicPtr::new(ptr::null_mut());
static EXPLAIN: AtomicPtr<_jmethodID> = AtomicPtr::new(ptr::null_mut());

/// Call this before any native that takes a handle is bound.
pub(crate) fn learn_class(jvm: Jvm<'_>) -> Result<()> {
    let class = jvm.class(c"dev/firesteel/internal/jni/Handle")?;
    // SAFETY: the class is live, and the strings are terminated.
    let field = unsafe { call!(jvm, GetFieldID(class, c"id".as_ptr(), c"J".as_ptr())) }?;
    ID_FIELD.store(field, Release);
    // SAFETY: as above.
    let method = unsafe { call!(jvm, GetMethodID(class, c"explain".as_ptr(), c"()V".as_ptr())) }?;
    EXPLAIN.store(method, Release);
    Ok(())
}

/// An argument of that class, which may be null. Being one keeps it from the cleaner for the call.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Handle(jobject);

impl Handle {
    pub(crate) fn optional<T>(
        self,
        jvm: Jvm<'_>,
        table: &HandleTable<T>,
    ) -> Result<Option<Arc<T>>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the object is a live `Handle`, and the field is that class's `long`.
        let id = unsafe { call!(jvm, GetLongField(self.0, ID_FIELD.load(Acquire))) }?;
        table.get(id as u64).map(Some).or_else(|closed| {
            // SAFETY: the method is that class's, and takes nothing. It throws if it knows more.
            unsafe { call!(jvm, CallVoidMethodA(self.0, EXPLAIN.load(Acquire), ptr::null())) }?;
            Err(closed)
        })
    }

    pub(crate) fn get<T>(self, jvm: Jvm<'_>, table: &HandleTable<T>) -> Result<Arc<T>> {
        self.optional(jvm, table)?.ok_or(Error::Null("a handle"))
    }
}

/// An argument that is an array of handles.
#[repr(transparent)]
pub(crate) struct Handles(jobject);

impl Handles {
    pub(crate) fn get<T>(&self, jvm: Jvm<'_>, table: &HandleTable<T>) -> Result<Vec<Arc<T>>> {
        // SAFETY: our Java code passes a live array of handles. Each reference is freed once used.
        unsafe {
            let element = |index| {
                let handle = Handle(call!(jvm, GetObjectArrayElement(self.0, index))?);
                let object = handle.get(jvm, table)?;
                call!(jvm, DeleteLocalRef(handle.0)).map(|()| object)
            };
            (0..call!(jvm, GetArrayLength(self.0))?).map(element).collect()
        }
    }
}
