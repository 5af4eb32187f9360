use std::ffi::CStr;
use std::sync::Arc;

use firesteel_core::device::Device;
use firesteel_core::{Meter, Result};
use once_cell::sync::OnceCell;

use crate::driver::{DeviceInfo, Driver, cu};
use crate::kernel_cache::KernelCache;
use crate::kernels::{File, Kernel, Modules, Program};
use crate::library::Search;
use crate::nvrtc::Nvrtc;
use crate::resources::{Context, DeviceMemory};
use crate::{CudaFeeder, CudaLane, CudaSequence};

/// A started GPU.
pub struct CudaDevice(Arc<Shared>);

/// What a device's lanes have in common.
pub(crate) struct Shared {
    pub(crate) context: Arc<Context>,
    pub(crate) search: Arc<Search>,
    cache: Arc<KernelCache>,
    pub(crate) driver: &'static Driver,
    info: &'static DeviceInfo,
    modules: Modules,
    pub(crate) startup: Arc<Meter>,
    /// Kept at hand, because its calls are too short for a look-up.
    row_dots: OnceCell<Kernel>,
}

impl CudaDevice {
    pub(crate) fn open(
        search: Arc<Search>,
        cache: Arc<KernelCache>,
        driver: &'static Driver,
        ordinal: usize,
        startup: Arc<Meter>,
    ) -> Result<Self> {
        let info = &driver.devices[ordinal];
        let context = Context::retain(info.handle)?;
        let (modules, row_dots) = Default::default();
        Ok(Self(Arc::new(Shared {
            context,
            search,
            cache,
            driver,
            info,
            modules,
            startup,
            row_dots,
        })))
    }
}

impl Shared {
    pub(crate) fn multiprocessors(&self) -> usize {
        self.info.multiprocessors
    }

    /// A library's handle, which is made on first use.
    pub(crate) fn handle<'a, H>(
        &self,
        kept: &'a mut Option<H>,
        create: impl FnOnce() -> Result<H>,
    ) -> Result<&'a mut H> {
        match kept {
            Some(handle) => Ok(handle),
            None => Ok(kept.insert(self.startup.time(0, create)?)),
        }
    }

    pub(crate) fn kernel(&self, program: &Program, name: &CStr) -> Result<Kernel> {
        let compile = || {
            let nvrtc = Nvrtc::get(&self.search, self.driver.usable_majors())?;
            let ((file, source), capability) = (program.source(), self.info.capability);
            let (firesteel, compiler) = (env!("CARGO_PKG_VERSION"), nvrtc.describe());
            let key = format!("{firesteel}\n{compiler}\n{capability:?}\n{source}");
            self.cache.get(&key, || nvrtc.compile(file, &source, capability))
        };
        self.modules.kernel(&self.context, program, name, || self.startup.time(0, compile))
    }

    pub(crate) fn row_dots_kernel(&self) -> Result<&Kernel> {
        self.row_dots.get_or_try_init(|| self.kernel(&File::RowDots.into(), c"row_dots"))
    }
}

impl Device for CudaDevice {
    type Memory = DeviceMemory;
    type Lane = CudaLane;
    type Feeder = CudaFeeder;
    type Sequence = CudaSequence;

    fn free_memory(&self) -> Result<usize> {
        let _entered = self.0.context.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the pointers are to live locals.
        unsafe { cu!(cuMemGetInfo_v2(&raw mut free, &raw mut total)) }.map(|()| free)
    }

    fn allocate(&self, bytes: usize) -> Result<DeviceMemory> {
        DeviceMemory::new(&self.0.context, bytes)
    }

    fn open_lane(&self, slot_bytes: usize) -> Result<CudaLane> {
        CudaLane::new(Arc::clone(&self.0), slot_bytes)
    }

    fn open_feeder(&self, bytes: usize) -> Result<CudaFeeder> {
        CudaFeeder::new(&self.0.context, bytes)
    }

    fn open_sequence(&self) -> Result<CudaSequence> {
        CudaSequence::new(Arc::clone(&self.0))
    }

    fn check_kernels(&self) -> Result<()> {
        self.0.kernel(&File::Totals.into(), c"sum_columns").map(drop)
    }
}
