//! Operations on resident matrices: our own kernels and NVIDIA's libraries, on one stream.

mod compute_stream;
mod convolve;
mod launcher;
mod map;
mod products;
mod reduce;
mod rows;
mod softmax;
mod sparse_product;
pub(crate) mod views;
mod windows;

pub use compute_stream::CudaComputeStream;
use firesteel_core::Error;

/// The error of an operation that may have written some of its output. A shortage of memory would
/// promise that it had not, and the CPU would then start again from those values.
pub(crate) fn partly_written(call: &'static str, error: Error) -> Error {
    const OUT_OF_MEMORY: i32 = cudarc::driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY as i32;
    match error {
        Error::OutOfMemory(detail) => Error::Cuda { call, code: OUT_OF_MEMORY, detail },
        other => other,
    }
}

/// Every program that this module's launchers can ask for.
#[cfg(test)]
pub(crate) fn programs() -> Vec<crate::kernels::Program> {
    use firesteel_core::Named;
    use firesteel_core::Precision::{Double, Single};
    use firesteel_core::operation::Reduction;

    use crate::kernels::{Program, source};

    let mut all = Vec::new();
    for precision in [Single, Double] {
        for vector in [1, 16 / precision.bytes()] {
            for (it, is_one_line) in Reduction::ALL.iter().flat_map(|&it| [(it, false), (it, true)])
            {
                all.push(reduce::program(it, precision, vector, is_one_line));
            }
            let packs = 1..=softmax::WIDEST_IN_REGISTERS / vector;
            all.extend(packs.map(|packs| softmax::program(precision, vector, packs).0));
            all.push(softmax::wide_program(precision, vector));
        }
        all.extend(map::programs(precision));
        all.extend([
            Program::on_views(source!("random.cu"), precision),
            Program::on_views(source!("sparse.cu"), precision),
        ]);
        let windows = windows::USUAL.map(Some).into_iter().chain([None]);
        all.extend(windows.map(|usual| windows::program(precision, usual)));
    }
    all
}
