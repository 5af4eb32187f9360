//! `dev.firesteel.internal.jni.NativeEnums`

use std::sync::OnceLock;

use firesteel_core::operation::{Function, ProductPrecision, Reduction};
use firesteel_core::{Error, Named, Result};
use firesteel_runtime::user::BufferKind;
use firesteel_runtime::{Activity, Axis, Norm};
use jni::sys::{jint, jobject};

use crate::jvm::Jvm;
use crate::native_library::natives;

pub(crate) static FUNCTIONS: JavaEnum<Function> = JavaEnum::new();
pub(crate) static REDUCTIONS: JavaEnum<Reduction> = JavaEnum::new();
pub(crate) static NORMS: JavaEnum<Norm> = JavaEnum::new();
pub(crate) static AXES: JavaEnum<Axis> = JavaEnum::new();
pub(crate) static PRODUCT_PRECISIONS: JavaEnum<ProductPrecision> = JavaEnum::new();
pub(crate) static BUFFER_KINDS: JavaEnum<BufferKind> = JavaEnum::new();
pub(crate) static ACTIVITIES: JavaEnum<Activity> = JavaEnum::new();

/// The variant that each constant of a Java enum names, by the constant's ordinal.
pub(crate) struct JavaEnum<T>(OnceLock<Vec<T>>);

impl<T: Named> JavaEnum<T> {
    const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// # Safety
    /// `constants` is an array of strings.
    unsafe fn bind(&self, jvm: Jvm<'_>, constants: jobject) -> Result<()> {
        let find = |constant: String| {
            T::from_constant(&constant).ok_or_else(|| {
                Error::Internal(format!("Java's {constant} is none of {:?}", T::NAMES))
            })
        };
        // SAFETY: the caller's promise.
        let constants = unsafe { jvm.read_strings(constants) }?;
        let variants = constants.into_iter().flatten().map(find).collect::<Result<_>>()?;
        self.0.get_or_init(|| variants);
        Ok(())
    }

    /// The variants in Java's order.
    pub(crate) fn all(&self) -> &[T] {
        self.0.get().expect("the loader binds the enums")
    }

    pub(crate) fn get(&self, ordinal: jint) -> T {
        self.all()[ordinal as usize]
    }
}

natives! {
    "bind"
    "([Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/String;\
      [Ljava/lang/String;[Ljava/lang/String;[Ljava/lang/String;)V"
    fn bind(
        jvm, functions: jobject, reductions: jobject, norms: jobject, axes: jobject,
        product_precisions: jobject, buffer_kinds: jobject, activities: jobject,
    ) -> () {
        // SAFETY: the signature makes each an array of strings, and our Java code passes no null.
        unsafe {
            FUNCTIONS.bind(jvm, functions)?;
            REDUCTIONS.bind(jvm, reductions)?;
            NORMS.bind(jvm, norms)?;
            AXES.bind(jvm, axes)?;
            PRODUCT_PRECISIONS.bind(jvm, product_precisions)?;
            BUFFER_KINDS.bind(jvm, buffer_kinds)?;
            ACTIVITIES.bind(jvm, activities)
        }
    }
}
