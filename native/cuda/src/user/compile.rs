//! Compiles a program's CUDA C, and learns one kernel's name and parameters.

use std::ffi::CString;

use firesteel_core::{Error, Result, require};

use super::signature::Parameter;
use crate::device::Shared;
use crate::nvrtc::{Nvrtc, Unit};

const SIGNATURE: &str = include_str!("../../kernels/signature.cuh");
/// What NVRTC calls the file in which it looks names up.
const NAME_MAP: &str = "__nv_name_map";

/// One kernel's code.
pub(super) struct Compiled {
    pub(super) symbol: CString,
    pub(super) parameters: Vec<Parameter>,
    pub(super) cubin: Vec<u8>,
}

/// What a user asks to have compiled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request<'a> {
    pub(super) source: &'a str,
    pub(super) name: &'a str,
    pub(super) options: &'a [String],
}

impl Request<'_> {
    pub(super) fn compile(self, device: &Shared) -> Result<Compiled> {
        let Self { source, name, options } = self;
        let texts = || options.iter().map(String::as_str).chain([source, name]);
        require!(texts().all(|text| !text.contains('\0')), "CUDA C cannot hold a NUL character");
        require!(!name.contains(['\n', '\r']), "name is {name:?}, but must be one line");
        let compile = |nvrtc: &Nvrtc| self.entry(nvrtc, device.capability());
        // Nothing here can tell when an included file has changed.
        let entry = if texts().any(|text| text.contains("include")) {
            compile(device.nvrtc()?)
        } else {
            device.cached(&format!("{SIGNATURE}{self:?}"), compile)
        };
        Compiled::read(&entry?).ok_or_else(|| Error::Internal(format!("{name} has no signature")))
    }

    /// What the cache keeps: the two mangled names, each on a line, and then the code.
    fn entry(self, nvrtc: &Nvrtc, capability: (u32, u32)) -> Result<Vec<u8>> {
        let Self { source, name, options } = self;
        let describe = format!("decltype(firesteel_signature::firesteel_describe(&{name}))");
        let names = &[name.into(), format!("&firesteel_signature::firesteel_report<{describe}>")];
        let source = &format!("{SIGNATURE}#line 1\n{source}\n");
        let unit = Unit { file: "source.cu", source, options, names };
        let (cubin, mangled) = nvrtc.compile(&unit, capability).map_err(|it| self.explain(it))?;
        require!(!cubin.is_empty(), "the options {options:?} give no machine code");
        Ok([format!("{}\n", mangled.join("\n")).into_bytes(), cubin].concat())
    }

    /// Takes the complaints about our own look-ups out of a log.
    fn explain(self, error: Error) -> Error {
        let Error::Cuda { call, code, detail } = &error else { return error };
        // The source lines that a log quotes are indented.
        let is_error = |line: &str| {
            !line.starts_with(' ') && (line.contains(" error:") || line.contains(" error #"))
        };
        match detail.split_once(NAME_MAP) {
            Some((theirs, _)) if theirs.lines().any(is_error) => {
                Error::Cuda { call, code: *code, detail: theirs.trim_end().into() }
            }
            Some(_) => Error::InvalidArgument(format!(
                "name is \"{}\", but the source has no __global__ function of that name, or the \
                 name is overloaded, perhaps by one of CUDA's own functions",
                self.name
            )),
            None => error,
        }
    }
}

impl Compiled {
    fn read(entry: &[u8]) -> Option<Self> {
        let mut parts = entry.splitn(3, |&byte| byte == b'\n');
        let symbol = CString::new(parts.next()?).ok()?;
        let parameters = Parameter::list(str::from_utf8(parts.next()?).ok()?)?;
        Some(Self { symbol, parameters, cubin: parts.next()?.to_vec() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(source: &str, name: &str) -> Result<String> {
        let entry = Request { source, name, options: &["--std=c++11".into()] }
            .entry(Nvrtc::for_tests(), (9, 0))?;
        let compiled = Compiled::read(&entry).unwrap();
        assert!(compiled.cubin.starts_with(b"\x7fELF"));
        Ok(compiled.parameters.iter().map(|it| format!("{it}; ")).collect())
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn the_compiler_reports_each_parameter() {
        let source = "struct Opaque; struct Five { int at[5]; }; namespace n { template <class T> \
                      __global__ void k(const T* __restrict__, Opaque*, Five, size_t, bool) {} }";
        let expected = "a buffer of float; a buffer; a value of 20 bytes; long; byte; ";
        assert_eq!(compile(source, "n::k<float>").unwrap(), expected);
        assert_eq!(compile("extern \"C\" __global__ void k() {} // end", "k").unwrap(), "");
        let references = "struct P { int at[3]; }; __global__ void k(float&, const P&) {}";
        assert_eq!(compile(references, "k").unwrap(), "a buffer of float; a buffer; ");
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn an_error_carries_the_log_of_the_users_own_lines() {
        let log = compile("\n__global__ void k(Nothing) {}", "k").unwrap_err().to_string();
        assert!(log.contains("source.cu(2): error: identifier \"Nothing\" is undefined"), "{log}");
        assert!(!log.contains("firesteel"), "{log}");
        let log = compile("__device__ void k() { float error; }", "k").unwrap_err().to_string();
        assert!(log.contains("no __global__ function of that name"), "{log}");
    }
}
