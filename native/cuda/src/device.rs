use std::sync::Arc;

use firesteel_core::Result;
use firesteel_core::device::Device;
use once_cell::sync::OnceCell;

use crate::CudaLane;
use crate::cublas::Cublas;
use crate::driver::{DeviceInfo, Driver, cu};
use crate::kernels::RowDotsKernel;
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
    row_dots: OnceCell<RowDotsKernel>,
}

impl CudaDevice {
    pub(crate) fn open(
        search: Arc<Search>,
        driver: &'static Driver,
        ordinal: usize,
    ) -> Result<Self> {
        let info = &driver.devices[ordinal];
        let context = Context::retain(info.handle)?;
        Ok(Self(Arc::new(Shared { context, search, driver, info, row_dots: OnceCell::new() })))
    }
}

impl Shared {
    pub(crate) fn cublas(&self) -> Result<&'static Cublas> {
        Cublas::get(&self.search, self.driver)
    }

    pub(crate) fn row_dots_kernel(&self) -> Result<&RowDotsKernel> {
        self.row_dots.get_or_try_init(|| {
            let nvrtc = Nvrtc::get(&self.search, self.driver.usable_majors())?;
            RowDotsKernel::load(nvrtc, &self.context, self.info.capability)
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
