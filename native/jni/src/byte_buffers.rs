//! Borrows the memory of a direct `ByteBuffer` beyond one call.

use std::ptr;

use firesteel_core::{Error, Result};
use firesteel_cuda::user::ForeignMemory;
use jni::sys::{JNI_OK, JNI_VERSION_1_8, JNIEnv, JavaVM, jobject};

use crate::jvm::{Jvm, call};

/// Keeps an object from the collector.
struct GlobalReference(*mut JavaVM, jobject);

// SAFETY: both are valid on every thread.
unsafe impl Send for GlobalReference {}
// SAFETY: as above, and only the drop uses them.
unsafe impl Sync for GlobalReference {}

impl Drop for GlobalReference {
    fn drop(&mut self) {
        let mut env: *mut JNIEnv = ptr::null_mut();
        // SAFETY: the environment is this thread's, and this call is allowed with an exception
        // pending. A thread that is not attached gets none, and leaves the reference.
        unsafe {
            if ((**self.0).v1_2.GetEnv)(self.0, (&raw mut env).cast(), JNI_VERSION_1_8) == JNI_OK {
                ((**env).v1_2.DeleteGlobalRef)(env, self.1);
            }
        }
    }
}

/// # Safety
/// `buffer` is a live, direct `ByteBuffer` that can be written.
pub(crate) unsafe fn borrow(jvm: Jvm<'_>, buffer: jobject) -> Result<ForeignMemory> {
    let mut vm = ptr::null_mut();
    // SAFETY: the caller's promise. The buffer's memory stays for as long as it is referred to.
    unsafe {
        let start = call!(jvm, GetDirectBufferAddress(buffer))?;
        let bytes = call!(jvm, GetDirectBufferCapacity(buffer))?;
        call!(jvm, GetJavaVM(&raw mut vm))?;
        let owner = GlobalReference(vm, call!(jvm, NewGlobalRef(buffer))?);
        if start.is_null() || owner.1.is_null() {
            return Err(Error::Null("the buffer's address"));
        }
        Ok(ForeignMemory::new(start, bytes as usize, Box::new(owner)))
    }
}
