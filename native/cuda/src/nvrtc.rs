//! Compiles CUDA C at run time, through NVRTC.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{ptr, thread};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use firesteel_core::{Error, Result};
use once_cell::sync::OnceCell;

use crate::library::{Search, file_of, function_table};

function_table!(Functions: sys -> nvrtcResult {
    nvrtcVersion(*mut c_int, *mut c_int);
    nvrtcCreateProgram(
        *mut nvrtcProgram, *const c_char, *const c_char,
        c_int, *const *const c_char, *const *const c_char,
    );
    nvrtcDestroyProgram(*mut nvrtcProgram);
    nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char);
    nvrtcGetProgramLogSize(nvrtcProgram, *mut usize);
    nvrtcGetProgramLog(nvrtcProgram, *mut c_char);
    nvrtcGetCUBINSize(nvrtcProgram, *mut usize);
    nvrtcGetCUBIN(nvrtcProgram, *mut c_char);
});

/// The compiler recurses deeply, and the calling Java thread's stack may be small.
const COMPILER_STACK: usize = 16 << 20;

fn check(call: &'static str, status: nvrtcResult, log: &str) -> Result<()> {
    if status == nvrtcResult::NVRTC_SUCCESS {
        return Ok(());
    }
    let detail = format!("{status:?}\n{log}").trim_end().to_owned();
    Err(Error::Cuda { call, code: status as i32, detail })
}

/// The loaded library.
pub(crate) struct Nvrtc(Functions);

impl Nvrtc {
    pub(crate) fn get(search: &Search, majors: &[u32]) -> Result<&'static Self> {
        static NVRTC: OnceCell<Nvrtc> = OnceCell::new();
        NVRTC.get_or_try_init(|| {
            let library = search.open_versioned("libnvrtc", majors, "libnvrtc-builtins");
            library.and_then(Functions::resolve).map(Self).map_err(|cause| {
                Error::Unavailable(format!(
                    "NVRTC is missing: {cause}. Install the CUDA toolkit, or conda's cuda-nvrtc or pip's \
                     nvidia-cuda-nvrtc, and name its folder in firesteel.cudaLibraryPath"
                ))
            })
        })
    }

    pub(crate) fn describe(&self) -> String {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers are to live locals. The call fails only for null ones.
        let _ = unsafe { (self.0.nvrtcVersion)(&raw mut major, &raw mut minor) };
        format!("{major}.{minor}, {}", file_of(self.0.nvrtcVersion as *const c_void))
    }

    /// Compiles to machine code, because a driver older than the compiler would refuse its PTX.
    pub(crate) fn compile(
        &self,
        name: &str,
        source: &str,
        capability: (u32, u32),
    ) -> Result<Vec<u8>> {
        let text = |text: &str| CString::new(text).map_err(|nul| Error::Internal(nul.to_string()));
        let (name, source) = (text(name)?, text(source)?);
        let target = text(&format!("--gpu-architecture=sm_{}{}", capability.0, capability.1))?;
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("firesteel-nvrtc".into());
            let compile = || Program::new(&self.0, &name, &source)?.compile(&target);
            let compiler = builder.stack_size(COMPILER_STACK).spawn_scoped(scope, compile);
            let compiler = compiler.map_err(|cause| {
                Error::OutOfMemory(format!("no thread to compile {name:?} on: {cause}"))
            })?;
            compiler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

struct Program<'a> {
    functions: &'a Functions,
    raw: nvrtcProgram,
}

impl<'a> Program<'a> {
    fn new(functions: &'a Functions, name: &CStr, source: &CStr) -> Result<Self> {
        let (mut raw, none) = (ptr::null_mut(), ptr::null());
        // SAFETY: the strings are terminated, and there are no headers.
        let status = unsafe {
            (functions.nvrtcCreateProgram)(
                &raw mut raw,
                source.as_ptr(),
                name.as_ptr(),
                0,
                none,
                none,
            )
        };
        check("nvrtcCreateProgram", status, "").map(|()| Self { functions, raw })
    }

    fn compile(&self, target: &CStr) -> Result<Vec<u8>> {
        let functions = self.functions;
        // By default NVRTC raises the whole process's stack limit.
        let options = [target, c"--std=c++17", c"--modify-stack-limit=false"].map(CStr::as_ptr);
        // SAFETY: the program is alive, and the options are as many terminated strings as stated.
        let status = unsafe {
            (functions.nvrtcCompileProgram)(self.raw, options.len() as c_int, options.as_ptr())
        };
        let log = self.read(
            "nvrtcGetProgramLog",
            functions.nvrtcGetProgramLogSize,
            functions.nvrtcGetProgramLog,
        )?;
        check("nvrtcCompileProgram", status, String::from_utf8_lossy(&log).trim_end_matches('\0'))?;
        self.read("nvrtcGetCUBIN", functions.nvrtcGetCUBINSize, functions.nvrtcGetCUBIN)
    }

    fn read(
        &self,
        call: &'static str,
        get_size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        get: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and the buffer has the size that NVRTC asks for.
        unsafe {
            check(call, get_size(self.raw, &raw mut size), "")?;
            let mut bytes = vec![0u8; size];
            check(call, get(self.raw, bytes.as_mut_ptr().cast()), "").map(|()| bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is destroyed once.
        let _ = unsafe { (self.functions.nvrtcDestroyProgram)(&raw mut self.raw) };
    }
}
