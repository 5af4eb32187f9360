//! Compiles a program's CUDA C, and learns one kernel's name and parameters.

use std::ffi::CString;

use firesteel_core::{Error, Result, require};

use super::signature::Parameter;
use crate::device::Shared;
use crate::driver::Capability;
use crate::nvrtc::{Nvrtc, Unit};

const SIGNATURE: &str = include_str!("../../kernels/signature.cuh");
/// What NVRTC calls the file in which it looks names up.
const NAME_MAP: &str = "__nv_name_map";

/// One kernel's code.
pub(super) struct Compiled {
    pub(super) symbol: CString,
    pub(super) parameters: Vec<Parameter>,
    pub(super) code: Vec<u8>,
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
    fn entry(self, nvrtc: &Nvrtc, capability: Capability) -> Result<Vec<u8>> {
        let Self { source, name, options } = self;
        let describe = format!("decltype(firesteel_signature::firesteel_describe(&{name}))");
        let names = &[name.into(), format!("&firesteel_signature::firesteel_report<{describe}>")];
        let source = &format!("{SIGNATURE}#line 1\n{source}\n");
        let unit = Unit { file: "source.cu", source, options, names };
        let (code, mangled) = nvrtc.compile(&unit, capability).map_err(|it| self.explain(it))?;
        // Where there is no PTX either, NVRTC may give an empty C string.
        require!(code.len() > 1, "the options {options:?} give neither machine code nor PTX");
        Ok([format!("{}\n", mangled.join("\n")).into_bytes(), code].concat())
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
        Some(Self { symbol, parameters, code: parts.next()?.to_vec() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each compiler gives, for a GPU that it knows and for one that it does not.
    fn compile(source: &str, name: &str) -> Vec<Result<String>> {
        let compile = |nvrtc, (gpu, is_known)| {
            let request = Request { source, name, options: &["--std=c++11".into()] };
            let Compiled { symbol, parameters, code } =
                Compiled::read(&request.entry(nvrtc, gpu)?).unwrap();
            assert_eq!(crate::nvrtc::is_machine_code(&code), is_known);
            if !is_known {
                let ptx = CString::from_vec_with_nul(code).unwrap().into_string().unwrap();
                assert!(ptx.contains(&format!(".entry {}(", symbol.to_str().unwrap())), "{ptx}");
            }
            Ok(parameters.iter().map(|it| format!("{it}; ")).collect())
        };
        let both = |nvrtc| [((9, 0), true), ((99, 0), false)].map(|gpu| compile(nvrtc, gpu));
        Nvrtc::for_tests().iter().flat_map(both).collect()
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn the_compiler_reports_each_parameter() {
        let source = "struct Opaque; struct Five { int at[5]; }; namespace n { template <class T> \
                      __global__ void k(const T* __restrict__, Opaque*, Five, size_t, bool) {} }";
        let references = "struct P { int at[3]; }; __global__ void k(float&, const P&) {}";
        for (source, name, expected) in [
            (
                source,
                "n::k<float>",
                "a buffer of float; a buffer; a value of 20 bytes; long; byte; ",
            ),
            ("extern \"C\" __global__ void k() {} // end", "k", ""),
            (references, "k", "a buffer of float; a buffer; "),
        ] {
            compile(source, name).into_iter().for_each(|it| assert_eq!(it.unwrap(), expected));
        }
    }

    #[test]
    #[ignore = "needs NVRTC: make kernels"]
    fn an_error_carries_the_log_of_the_users_own_lines() {
        let logs = |source| compile(source, "k").into_iter().map(|it| it.unwrap_err().to_string());
        for log in logs("\n__global__ void k(Nothing) {}") {
            let expected = "source.cu(2): error: identifier \"Nothing\" is undefined";
            assert!(log.contains(expected) && !log.contains("firesteel"), "{log}");
        }
        for log in logs("__device__ void k() { float error; }") {
            assert!(log.contains("no __global__ function of that name"), "{log}");
        }
    }
}
