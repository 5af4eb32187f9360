//! The kernels that ship with Firesteel: their sources and their launches.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;
use firesteel_core::Result;

use crate::driver::cu;
use crate::nvrtc::Nvrtc;
use crate::resources::{Context, Entered, Module, Stream};

/// The kernel of `row_dots.cu`, loaded on one device.
pub(crate) struct RowDotsKernel {
    function: sys::CUfunction,
    _module: Module,
}

// SAFETY: a loaded function may be launched from any thread.
unsafe impl Send for RowDotsKernel {}
// SAFETY: as above; a launch does not change it.
unsafe impl Sync for RowDotsKernel {}

impl RowDotsKernel {
    pub(crate) fn load(
        nvrtc: &Nvrtc,
        context: &Arc<Context>,
        capability: (u32, u32),
    ) -> Result<Self> {
        let cubin =
            nvrtc.compile("row_dots.cu", include_str!("../kernels/row_dots.cu"), capability)?;
        let module = Module::new(context, &cubin)?;
        Ok(Self { function: module.function(c"row_dots", &context.enter()?)?, _module: module })
    }

    /// # Safety
    /// Until every sum is written, `vector` must start mapped memory that holds the vector, the
    /// rows and room for the sums.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        vector: *mut f64,
        rows: usize,
        width: usize,
        _: &Entered,
    ) -> Result<()> {
        let (data, sums) = (vector.wrapping_add(width), vector.wrapping_add(width * (rows + 1)));
        let [blocks, width] =
            [rows, width].map(|size| u32::try_from(size).expect("a slot is small"));
        let threads = width.next_multiple_of(32).clamp(32, 1024);
        let mut arguments = [argument(&vector), argument(&data), argument(&sums), argument(&width)];
        // SAFETY: the arguments are the kernel's, in order; the memory is the caller's promise.
        unsafe {
            cu!(cuLaunchKernel(
                self.function,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                0,
                stream.raw(),
                arguments.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }
}

fn argument<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use super::*;
    use crate::library::Search;

    fn nvrtc() -> &'static Nvrtc {
        let named = env::var_os("FIRESTEEL_CUDA_LIBRARY_PATH").unwrap_or_default();
        Nvrtc::get(&Search::new(&env::split_paths(&named).collect::<Vec<_>>()), &[13, 12]).unwrap()
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn every_kernel_compiles() {
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels")).unwrap();
        let paths: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
        assert!(!paths.is_empty());
        for path in paths {
            let source = fs::read_to_string(&path).unwrap();
            for capability in [(7, 5), (9, 0), (12, 0)] {
                let cubin = nvrtc().compile(&path.to_string_lossy(), &source, capability).unwrap();
                assert!(cubin.starts_with(b"\x7fELF"), "{path:?} for {capability:?}");
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn a_compile_error_carries_the_log() {
        let error = nvrtc().compile("bad.cu", "__global__ void k() { nothing(); }", (9, 0));
        assert!(error.unwrap_err().to_string().contains("\"nothing\" is undefined"));
    }
}
