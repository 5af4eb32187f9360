//! Compiles the kernels that ship with Firesteel, keeps them loaded, and launches them.

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys;
use firesteel_core::{Precision, Result};
use parking_lot::Mutex;

use crate::driver::cu;
use crate::resources::{Context, Entered, Module, Stream};

/// A file in `kernels/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum File {
    Fill,
    RowDots,
    Totals,
    GradientFused(Precision),
    GradientDense(Precision),
    GradientSparse(Precision),
    Scatter(Precision),
    ClustersDense(Precision),
    ClustersSparse(Precision),
    ClustersGather(Precision),
    Map(Precision),
    Reduce(Precision),
    Softmax(Precision),
    WideSoftmax(Precision),
    Random(Precision),
    Sparse(Precision),
    Windows(Precision),
}

/// A file, and the macros that specialise it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(crate) file: File,
    pub(crate) macros: Vec<(&'static str, usize)>,
}

impl From<File> for Program {
    fn from(file: File) -> Self {
        Self { file, macros: Vec::new() }
    }
}

impl Program {
    /// The file's name, and the whole text to compile.
    pub(crate) fn source(&self) -> (&'static str, String) {
        macro_rules! embedded {
            ($name:literal) => {
                ($name, include_str!(concat!("../kernels/", $name)))
            };
        }
        let (mma, losses, nearest) =
            (embedded!("mma.cuh").1, embedded!("losses.cuh").1, embedded!("nearest.cuh").1);
        let chunks = |values, more: &[&str]| {
            Some((values, embedded!("chunks.cuh").1.to_owned() + &more.concat()))
        };
        let views = |values| Some((values, embedded!("views.cuh").1.to_owned()));
        let ((name, text), header) = match self.file {
            File::Fill => (embedded!("fill.cu"), None),
            File::RowDots => (embedded!("row_dots.cu"), None),
            File::Totals => (embedded!("totals.cu"), chunks(Precision::Double, &[])),
            File::GradientFused(values) => {
                (embedded!("gradient_fused.cu"), chunks(values, &[losses]))
            }
            File::GradientDense(values) => {
                (embedded!("gradient_dense.cu"), chunks(values, &[losses, mma]))
            }
            File::GradientSparse(values) => {
                (embedded!("gradient_sparse.cu"), chunks(values, &[losses]))
            }
            File::Scatter(values) => (embedded!("scatter.cu"), chunks(values, &[mma])),
            File::ClustersDense(values) => {
                (embedded!("clusters_dense.cu"), chunks(values, &[mma, nearest]))
            }
            File::ClustersSparse(values) => {
                (embedded!("clusters_sparse.cu"), chunks(values, &[nearest]))
            }
            File::ClustersGather(values) => {
                (embedded!("clusters_gather.cu"), chunks(values, &[nearest]))
            }
            File::Map(values) => (embedded!("map.cu"), views(values)),
            File::Reduce(values) => (embedded!("reduce.cu"), views(values)),
            File::Softmax(values) => (embedded!("softmax.cu"), views(values)),
            File::WideSoftmax(values) => (embedded!("softmax_wide.cu"), views(values)),
            File::Random(values) => (embedded!("random.cu"), views(values)),
            File::Sparse(values) => (embedded!("sparse.cu"), views(values)),
            File::Windows(values) => (embedded!("windows.cu"), views(values)),
        };
        let mut source: String =
            self.macros.iter().map(|(name, value)| format!("#define {name} {value}\n")).collect();
        if let Some((values, header)) = header {
            let element = if values == Precision::Single { "float" } else { "double" };
            source += &format!("using VALUE = {element};\n{header}");
        }
        (name, source + "#line 1\n" + text)
    }
}

/// The programs that are loaded on one device.
#[derive(Default)]
pub(crate) struct Modules(Mutex<HashMap<Program, Arc<Module>>>);

impl Modules {
    /// A kernel, whose program is compiled and loaded if this is its first use.
    pub(crate) fn kernel(
        &self,
        context: &Arc<Context>,
        program: &Program,
        name: &CStr,
        compile: impl FnOnce() -> Result<Arc<[u8]>>,
    ) -> Result<Kernel> {
        let loaded = self.0.lock().get(program).cloned();
        let module = match loaded {
            Some(module) => module,
            None => {
                // Outside the lock, or every other thread's launches would wait for the compilers.
                let module = Arc::new(Module::new(context, &compile()?)?);
                let mut all = self.0.lock();
                Arc::clone(all.entry(program.clone()).or_insert_with(|| Arc::clone(&module)))
            }
        };
        Ok(Kernel { function: module.function(name, &context.enter()?)?, _module: module })
    }
}

/// A loaded kernel.
pub(crate) struct Kernel {
    function: sys::CUfunction,
    _module: Arc<Module>,
}

// SAFETY: a loaded function may be launched from any thread.
unsafe impl Send for Kernel {}
// SAFETY: as above; a launch does not change it.
unsafe impl Sync for Kernel {}

/// Lists a launch's arguments, each of which must be a variable.
macro_rules! arguments {
    ($($value:ident),*) => {
        &mut [$((&raw const $value).cast_mut().cast::<std::ffi::c_void>()),*]
    };
}
pub(crate) use arguments;

impl Kernel {
    /// # Safety
    /// The arguments are the kernel's, in order, and the memory that it will touch stays alive
    /// until it has run.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        (blocks, threads): (usize, usize),
        arguments: &mut [*mut c_void],
        _: &Entered,
    ) -> Result<()> {
        let (blocks, threads, stream) = (narrow(blocks), narrow(threads), stream.raw());
        let (arguments, extra) = (arguments.as_mut_ptr(), ptr::null_mut());
        // SAFETY: the caller's promise.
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
                stream,
                arguments,
                extra
            ))
        }
    }
}

/// A count as kernels take it.
pub(crate) fn narrow(count: usize) -> u32 {
    count.try_into().expect("a kernel's counts fit 32 bits")
}

#[cfg(test)]
mod tests;
