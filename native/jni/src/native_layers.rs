//! `dev.firesteel.internal.jni.NativeLayers`

use firesteel_core::images::{Convolution, Pooling, Side, Windows};
use firesteel_core::{Error, Result};
use jni::sys::{jboolean, jintArray, jlong, jobject};

use crate::arrays::Arrays;
use crate::handle::Handle;
use crate::jvm::Jvm;
use crate::native_library::natives;
use crate::native_matrix::{MATRICES, keep};
use crate::native_operations::dense;

/// A layer's numbers, each of which Java has checked by itself. Pooling has one group and filter.
#[repr(transparent)]
struct Shape(jintArray);

impl Shape {
    fn layer(&self, jvm: Jvm<'_>) -> Result<Convolution> {
        let arrays = Arrays::new(jvm);
        // SAFETY: our Java code passes an `int[]`.
        let numbers =
            unsafe { arrays.wrap::<i32>(self.0) }.ok_or(Error::Null("shape"))?.to_vec()?;
        let at = |index: usize| numbers[index] as usize;
        let side = |first| Side {
            size: at(first),
            window: at(first + 2),
            stride: at(first + 4),
            padding: at(first + 6),
        };
        Convolution::new(Windows::new(at(0), side(1), side(2))?, at(9), at(10))
    }
}

natives! {
    "outputSize" "([IZ)[J"
    fn output_size(jvm, shape: Shape, pools: jboolean) -> jobject {
        let windows = shape.layer(jvm)?.windows;
        let Windows { down, across, .. } = if pools { windows.for_pooling()? } else { windows };
        jvm.new_long_array(&[down, across].map(|side| side.positions() as u64))
    }

    "checkPartner" "(Ljava/lang/String;HH)V"
    fn check_partner(jvm, name: jobject, matrix: Handle, other: Handle) -> () {
        // SAFETY: our Java code passes a string.
        let name = unsafe { jvm.read_string(name) }?.unwrap_or_default();
        dense(jvm, other)?.check_partner(&name, &*dense(jvm, matrix)?)
    }

    "convolve" "([IHHH)J"
    fn convolve(jvm, shape: Shape, images: Handle, filter: Handle, bias: Handle) -> jlong {
        let (filter, bias) = (dense(jvm, filter)?, bias.optional(jvm, &MATRICES)?);
        keep(dense(jvm, images)?.convolve(shape.layer(jvm)?, &filter, bias.as_deref()))
    }

    "imageGradient" "([IHH)J"
    fn image_gradient(jvm, shape: Shape, gradient: Handle, filter: Handle) -> jlong {
        keep(dense(jvm, gradient)?.image_gradient(shape.layer(jvm)?, &*dense(jvm, filter)?))
    }

    "filterGradient" "([IHH)J"
    fn filter_gradient(jvm, shape: Shape, images: Handle, gradient: Handle) -> jlong {
        keep(dense(jvm, images)?.filter_gradient(shape.layer(jvm)?, &*dense(jvm, gradient)?))
    }

    "biasGradient" "([IH)J"
    fn bias_gradient(jvm, shape: Shape, gradient: Handle) -> jlong {
        keep(dense(jvm, gradient)?.bias_gradient(shape.layer(jvm)?))
    }

    "unfold" "([IH)J"
    fn unfold(jvm, shape: Shape, images: Handle) -> jlong {
        keep(dense(jvm, images)?.unfolded(shape.layer(jvm)?.windows))
    }

    "fold" "([IH)J"
    fn fold(jvm, shape: Shape, columns: Handle) -> jlong {
        keep(dense(jvm, columns)?.folded(shape.layer(jvm)?.windows))
    }

    "pool" "([IZHH)J"
    fn pool(jvm, shape: Shape, is_max: jboolean, images: Handle, gradient: Handle) -> jlong {
        let pooling = if is_max { Pooling::Max } else { Pooling::Average };
        let windows = shape.layer(jvm)?.windows.for_pooling()?;
        let gradient = gradient.optional(jvm, &MATRICES)?;
        keep(dense(jvm, images)?.pooled(pooling, windows, gradient.as_deref()))
    }
}
