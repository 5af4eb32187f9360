//! CUDA devices behind the traits of [`firesteel_core::device`].
//!
//! Nothing here links against CUDA. Each library is found and loaded when it is first needed.

mod cublas;
mod cusolver;
mod cusparse;
mod device;
mod driver;
mod feeder;
mod kernel_cache;
mod kernels;
mod lane;
mod library;
mod logistic;
mod matrix;
mod nvrtc;
mod platform;
mod resources;

pub use device::CudaDevice;
pub use feeder::CudaFeeder;
pub use lane::CudaLane;
pub use matrix::CudaSequence;
pub use platform::Cuda;
pub use resources::DeviceMemory;

pub(crate) fn tune(name: &'static str, usual: usize) -> usize {
    static ALL: once_cell::sync::Lazy<Vec<(String, usize)>> = once_cell::sync::Lazy::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("TUNE_")?.into(), v.parse().ok()?)))
            .collect()
    });
    ALL.iter().find(|it| it.0 == name).map_or(usual, |it| it.1)
}
