//! Java's primitive arrays as [`HostArray`]s.

use std::cell::Cell;
use std::marker::PhantomData;

use firesteel_core::{Access, Element, Error, HostArray, Precision, Result};
use jni::objects::{JPrimitiveArray, TypeArray};
use jni::sys::{JNIEnv, jarray};

use crate::jvm::{Jvm, call};
use crate::pins::{self, Pin};

/// `float` or `double`.
pub(crate) trait JavaElement: Element + TypeArray {
    /// The type's letter in a method's signature.
    const LETTER: &str;
}

impl JavaElement for f32 {
    const LETTER: &str = "F";
}

impl JavaElement for f64 {
    const LETTER: &str = "D";
}

/// The arrays of one native call.
pub(crate) struct Arrays<'env> {
    jvm: Jvm<'env>,
    is_pinning: Cell<bool>,
}

/// A non-null array argument.
pub(crate) struct JavaArray<'a, T> {
    arrays: &'a Arrays<'a>,
    pub(crate) raw: jarray,
    length: usize,
    identity: usize,
    _elements: PhantomData<T>,
}

impl<'env> Arrays<'env> {
    pub(crate) fn new(jvm: Jvm<'env>) -> Self {
        Self { jvm, is_pinning: Cell::new(false) }
    }

    /// Allocates a result, or leaves the JVM's `OutOfMemoryError` pending.
    pub(crate) fn create<T: JavaElement>(&self, length: usize) -> Result<JavaArray<'_, T>> {
        let size = i32::try_from(length).expect("the length was checked");
        // SAFETY: the size is not negative.
        let raw = unsafe {
            match T::PRECISION {
                Precision::Single => call!(self.jvm, NewFloatArray(size))?,
                Precision::Double => call!(self.jvm, NewDoubleArray(size))?,
            }
        };
        Ok(JavaArray { arrays: self, raw, length, identity: raw.addr(), _elements: PhantomData })
    }

    /// Wraps an argument. Do this for all of them before pinning any.
    pub(crate) fn get<'a, T: JavaElement>(
        &'a self,
        name: &'static str,
        array: &'a JPrimitiveArray<'_, T>,
    ) -> Result<JavaArray<'a, T>> {
        let raw = array.as_raw();
        if raw.is_null() {
            return Err(Error::Null(name));
        }
        // SAFETY: the environment is this thread's, and the array is live.
        let length = unsafe { length(self.jvm.env(), raw) };
        Ok(JavaArray { arrays: self, raw, length, identity: raw.addr(), _elements: PhantomData })
    }

    /// Wraps two inputs and an output, noting where an input is the output's array.
    pub(crate) fn operands<'a, T: JavaElement>(
        &'a self,
        [first, second, output]: [(&'static str, &'a JPrimitiveArray<'_, T>); 3],
    ) -> Result<[JavaArray<'a, T>; 3]> {
        let mut all = [
            self.get(first.0, first.1)?,
            self.get(second.0, second.1)?,
            self.get(output.0, output.1)?,
        ];
        let ([inputs @ .., output], env) = (&mut all, self.jvm.env());
        for input in inputs {
            // SAFETY: the environment is this thread's, and both arrays are live.
            if unsafe { ((**env).v1_1.IsSameObject)(env, input.raw, output.raw) } {
                input.identity = output.identity;
            }
        }
        Ok(all)
    }
}

/// # Safety
/// `env` is this thread's, `array` is a live array, and nothing is pinned.
#[inline]
pub(crate) unsafe fn length(env: *mut JNIEnv, array: jarray) -> usize {
    // SAFETY: the caller's promise.
    unsafe { ((**env).v1_1.GetArrayLength)(env, array) as usize }
}

impl<T> HostArray<T> for JavaArray<'_, T> {
    fn length(&self) -> usize {
        self.length
    }

    fn identity(&self) -> usize {
        self.identity
    }

    fn pin(&self, access: Access, visit: &mut dyn FnMut(&[Cell<T>])) -> Result<()> {
        // SAFETY: the environment is this thread's, and the array is live. `visit` comes from
        // crates that cannot reach JNI, and its own pins end before it returns.
        let pin = || unsafe { Pin::new(self.arrays.jvm.env(), self.raw, access) };
        // SAFETY: `Arrays::get` took the type and the length from this array.
        let mut visit = |pin: &Pin| visit(unsafe { pin.cells(self.length) });
        if self.arrays.is_pinning.replace(true) {
            return pin().map(|pin| visit(&pin));
        }
        let outcome = pins::with_outermost(pin, visit);
        self.arrays.is_pinning.set(false);
        outcome
    }
}
