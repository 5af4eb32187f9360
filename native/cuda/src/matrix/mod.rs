//! Operations on resident matrices: our own kernels and NVIDIA's libraries, on one stream.

mod convolve;
mod launcher;
mod map;
mod products;
mod reduce;
mod rows;
mod sequence;
mod softmax;
pub(crate) mod views;
mod windows;

use firesteel_core::Error;
pub use sequence::CudaSequence;

/// The error of an operation that may have written some of its output. A shortage of memory would
/// promise that it had not, and the CPU would then start again from those values.
pub(crate) fn partly_written(call: &'static str, error: Error) -> Error {
    const OUT_OF_MEMORY: i32 = cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32;
    match error {
        Error::OutOfMemory(detail) => Error::Cuda { call, code: OUT_OF_MEMORY, detail },
        other => other,
    }
}

/// Programs that together reach every branch of this module's kernels.
#[cfg(test)]
pub(crate) fn sample_programs() -> Vec<crate::kernels::Program> {
    use firesteel_core::Precision::{Double, Single};
    use firesteel_core::operation::{Function, Reduction};

    use self::map::Kind::{Elements, OneForEachRow, Scalar};
    use self::map::Walk;
    use crate::kernels::File;

    let mut all = Vec::new();
    for (precision, vector, is_one_line) in [(Single, 4, true), (Double, 1, false)] {
        for walk in [
            Walk::Lines { vector, loads: 2, is_one_line },
            Walk::Tiles { height: 50, width: 32, skew: 8 },
        ] {
            all.push(map::program(Function::Axpy, [precision; 2], [Elements, OneForEachRow], walk));
            all.push(map::program(Function::Tanh, [precision, Single], [Elements, Scalar], walk));
        }
        let reductions = [Reduction::Dot, Reduction::Min, Reduction::ArgMax];
        all.extend(reductions.map(|it| reduce::program(it, precision, vector, is_one_line)));
        all.extend([1, 4096].map(|packs| softmax::program(precision, vector, packs).0));
        all.push(softmax::wide_program(precision, vector));
        all.extend([File::Random(precision).into(), File::Sparse(precision).into()]);
        all.push(windows::program(precision, is_one_line.then_some((3, 2))));
    }
    all
}
