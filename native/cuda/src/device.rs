use std::sync::Arc;

use firesteel_core::Result;
use firesteel_core::device::Device;
use once_cell::sync::OnceCell;

use crate::CudaLane;
use crate::cublas::Cublas;
use crate::driver::{DeviceInfo, Driver, cu};
use crate::kernels::LogisticKernels;
use crate::library::Search;
use crate::nvrtc::Nvrtc;
use crate::resources::{Context, DeviceMemory};

/// A started GPU.
pub struct CudaDevice(Arc<Shared>);

/// What a device's lanes have in common.
pub(crate) struct Shared {
    pub(crate) context: Arc<Context>,
    search: Arc<Search>,
    driver: &'static Driver,
    info: &'static DeviceInfo,
    logistic: OnceCell<LogisticKernels>,
}

impl CudaDevice {
    pub(crate) fn open(
        search: Arc<Search>,
        driver: &'static Driver,
        ordinal: usize,
    ) -> Result<Self> {
        let info = &driver.devices[ordinal];
        let context = Context::retain(info.handle)?;
        Ok(Self(Arc::new(Shared { context, search, driver, info, logistic: OnceCell::new() })))
    }
}

impl Shared {
    pub(crate) fn cublas(&self) -> Result<&'static Cublas> {
        Cublas::get(&self.search, self.driver)
    }

    pub(crate) fn logistic_kernels(&self) -> Result<&LogisticKernels> {
        self.logistic.get_or_try_init(|| {
            let nvrtc = Nvrtc::get(&self.search, self.driver.usable_majors())?;
            LogisticKernels::load(nvrtc, &self.context, self.info.capability)
        })
    }
}

impl Device for CudaDevice {
    type Memory = DeviceMemory;
    type Lane = CudaLane;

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
}
