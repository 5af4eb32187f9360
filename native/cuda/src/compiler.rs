//! Code for kernels: from memory, from the disk, or else from NVRTC.

use std::collections::HashMap;
use std::sync::Arc;

use firesteel_core::Result;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::driver::{Capability, Driver};
use crate::kernel_cache::KernelCache;
use crate::kernels::Program;
use crate::library::Search;
use crate::nvrtc::{Nvrtc, Unit};

type Code = Arc<OnceCell<Arc<[u8]>>>;

/// The compiler needs no started device, so it can work while a device starts.
pub(crate) struct Compiler {
    search: Arc<Search>,
    cache: KernelCache,
    /// Firesteel's own programs, of which there are only so many.
    own: Mutex<HashMap<(Program, Capability), Code>>,
}

impl Compiler {
    pub(crate) fn new(search: Arc<Search>, cache: KernelCache) -> Self {
        Self { search, cache, own: Mutex::default() }
    }

    pub(crate) fn nvrtc(&self, driver: &Driver) -> Result<&'static Nvrtc> {
        Nvrtc::get(&self.search, driver.usable_majors())
    }

    /// What `compile` gives, from the disk if it is there. `input` is all that it compiles.
    pub(crate) fn cached(
        &self,
        driver: &Driver,
        capability: Capability,
        input: &str,
        compile: impl FnOnce(&Nvrtc) -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let nvrtc = self.nvrtc(driver)?;
        let (firesteel, compiler) = (env!("CARGO_PKG_VERSION"), nvrtc.describe());
        self.cache
            .get(&format!("{firesteel}\n{compiler}\n{capability:?}\n{input}"), || compile(nvrtc))
    }

    /// Whether this is the first that the compiler hears of a program.
    pub(crate) fn announce(&self, capability: Capability, program: &Program) -> bool {
        let mut is_new = false;
        self.own.lock().entry((program.clone(), capability)).or_insert_with(|| {
            is_new = true;
            Code::default()
        });
        is_new
    }

    /// The code of one of Firesteel's programs. If another thread is compiling the program, this
    /// waits.
    pub(crate) fn code(
        &self,
        driver: &Driver,
        capability: Capability,
        program: &Program,
    ) -> Result<Arc<[u8]>> {
        let code = Arc::clone(self.own.lock().entry((program.clone(), capability)).or_default());
        let compile = || {
            let (file, source) = program.source();
            let compile =
                |nvrtc: &Nvrtc| Ok(nvrtc.compile(&Unit::plain(file, &source), capability)?.0);
            self.cached(driver, capability, &source, compile).map(Arc::from)
        };
        code.get_or_try_init(compile).cloned()
    }
}
