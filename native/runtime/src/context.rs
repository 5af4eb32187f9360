use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use firesteel_core::device::Platform;
use firesteel_core::{Element, Error, Product, Result};
use firesteel_cpu::finish_zero_sums;
use firesteel_cuda::Cuda;
use parking_lot::Mutex;

use crate::chooser::{Chooser, Side};
use crate::cpu::Cpu;
use crate::gpu::{Failure, Gpus, MOST_STAGING};
use crate::{Backend, DeviceChoice, Settings};

/// The widest point that one thread scores sooner than a call can be shared out.
const DIRECT_FEATURES: usize = 32 << 10;

/// How much a log message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Expected, such as a machine that has no GPU.
    Debug,
    /// Something that should have worked did not.
    Warning,
}

/// Receives log messages, on the calling thread and with nothing pinned.
pub type Log = fn(Severity, &str);

/// A snapshot of a context's counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Calls that the CPU computed.
    pub cpu_calls: u64,
    /// Calls that were tried on a GPU and then computed by the CPU.
    pub fallbacks: u64,
    /// Page-locked staging memory, over all devices.
    pub page_locked_bytes: usize,
    /// All native host memory: staging, scratch and resident data.
    pub host_bytes: usize,
    /// Workspaces and slabs, over all devices.
    pub device_bytes: usize,
    /// The part of the host memory that holds resident data.
    pub resident_host_bytes: usize,
    /// The part of the device memory that holds resident data.
    pub resident_device_bytes: usize,
    /// Calls that each device took part in. Empty until the devices have been looked for.
    pub device_calls: Vec<u64>,
}

/// Runs work on the CPU or on GPUs, and owns what that takes. Any thread may use it.
pub struct Context<P: Platform = Cuda> {
    pub(crate) settings: Settings,
    pub(crate) cpu: Cpu,
    pub(crate) gpus: Gpus<P>,
    chooser: Chooser,
    /// Set under `auto` once the GPU has proved absent or broken.
    cpu_only: AtomicBool,
    cpu_calls: AtomicU64,
    fallbacks: AtomicU64,
    first_fallback: Mutex<Option<Error>>,
    log: Log,
}

impl Context {
    /// A context on this machine's NVIDIA GPUs, if it has any.
    pub fn new(settings: Settings, log: Log) -> Result<Self> {
        Self::on(
            Cuda::new(&settings.cuda_library_path, settings.kernel_cache.clone()),
            settings,
            log,
        )
    }
}

impl<P: Platform> Context<P> {
    pub(crate) fn on(platform: P, settings: Settings, log: Log) -> Result<Self> {
        // Fixed shares, so that idle staging memory can never keep a CPU product waiting.
        let limit = settings.host_memory_limit;
        let staging_limit = match settings.backend {
            Backend::Cpu => 0,
            _ => (limit / 16).clamp(MOST_STAGING, 8 * MOST_STAGING).min(limit / 2),
        };
        let gpus = Gpus::new(platform, &settings, staging_limit);
        // Otherwise the driver stays unloaded until a call is worth it.
        match settings.backend {
            Backend::Gpu => gpus.find().map_err(|error| match error {
                Error::Unavailable(why) => Error::Unavailable(format!(
                    "the back end is gpu, but there is no GPU to use: {why}"
                )),
                other => other,
            })?,
            Backend::Auto if settings.devices.is_some() => match gpus.find() {
                Ok(()) | Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            },
            Backend::Auto | Backend::Cpu => {}
        }
        Ok(Self {
            cpu: Cpu::new(settings.threads, (limit - staging_limit) & !7),
            gpus,
            chooser: Chooser::new(settings.threads),
            cpu_only: AtomicBool::new(settings.backend == Backend::Cpu),
            cpu_calls: AtomicU64::new(0),
            fallbacks: AtomicU64::new(0),
            first_fallback: Mutex::new(None),
            settings,
            log,
        })
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Computes a product.
    pub fn run<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        let extent = product.extent();
        if product.c().view().is_empty() {
            return Ok(());
        }
        // As in reference BLAS, A and B are then not read, so their NaNs do not spread.
        if extent.k == 0 || product.alpha == T::ZERO {
            return finish_zero_sums(&self.cpu.crew, product.finish, product.c());
        }
        if self.settings.backend == Backend::Gpu {
            return self.gpus.multiply(&self.cpu.crew, product).map_err(|failure| failure.error);
        }

        let may_choose = !self.cpu_only.load(Relaxed);
        let Some(choice) = may_choose.then(|| self.chooser.choose(extent, T::PRECISION)).flatten()
        else {
            return self.run_on_cpu(product);
        };
        let start = Instant::now();
        if choice.side == Side::Cpu {
            self.run_on_cpu(product)?;
        } else if let Err(failure) = self.gpus.multiply(&self.cpu.crew, product) {
            self.fall_back(failure, product)?;
        }
        self.chooser.record(&choice, start.elapsed());
        Ok(())
    }

    /// Whether a point of this width belongs with [`score_point`](crate::score_point). That skips
    /// the scheduler and the counters, which would cost more than the arithmetic.
    #[inline]
    pub fn scores_point_directly(&self, features: usize) -> bool {
        self.settings.backend != Backend::Gpu && features <= DIRECT_FEATURES
    }

    fn run_on_cpu<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        self.count_cpu_call();
        self.cpu.multiply(product)
    }

    pub(crate) fn count_cpu_call(&self) {
        self.cpu_calls.fetch_add(1, Relaxed);
    }

    /// The entry of the device list that is to keep some rows, or `None` for the CPU.
    pub(crate) fn device_for_rows(&self, choice: DeviceChoice) -> Result<Option<usize>> {
        if self.cpu_only.load(Relaxed) {
            return Ok(None);
        }
        match self.gpus.prepare(choice) {
            Ok(index) => Ok(Some(index)),
            Err(error @ Error::InvalidArgument(_)) => Err(error),
            Err(error) if self.settings.backend == Backend::Gpu => Err(error),
            Err(error) => {
                self.report_first_fallback(&error);
                self.fallbacks.fetch_add(self.gpus.were_found().into(), Relaxed);
                Ok(None)
            }
        }
    }

    fn report_first_fallback(&self, error: &Error) {
        let is_first = {
            let mut first = self.first_fallback.lock();
            first.is_none().then(|| *first = Some(error.clone())).is_some()
        };
        if is_first {
            let severity = if self.gpus.were_found() { Severity::Warning } else { Severity::Debug };
            (self.log)(severity, &format!("Firesteel is using the CPU: {error}"));
        }
    }

    fn fall_back<T: Element>(&self, failure: Failure, product: &Product<'_, T>) -> Result<()> {
        let Failure { error, output_touched } = failure;
        // Memory may come free again; anything else would fail on every call.
        if !matches!(error, Error::OutOfMemory(_)) {
            self.cpu_only.store(true, Relaxed);
        }
        self.report_first_fallback(&error);
        if output_touched {
            return Err(error);
        }
        self.fallbacks.fetch_add(self.gpus.were_found().into(), Relaxed);
        self.run_on_cpu(product)
    }

    /// The counters as they are now.
    pub fn stats(&self) -> Stats {
        let gpu = self.gpus.stats();
        Stats {
            cpu_calls: self.cpu_calls.load(Relaxed),
            fallbacks: self.fallbacks.load(Relaxed),
            host_bytes: gpu.page_locked_bytes + self.cpu.held_bytes(),
            resident_host_bytes: self.cpu.resident_bytes(),
            ..gpu
        }
    }

    /// The settings in force, and what was found on this machine or why nothing was.
    pub fn describe(&self) -> String {
        let Settings { backend, threads, host_memory_limit, device_memory_limit, .. } =
            self.settings;
        let mut report = format!(
            "Firesteel {}\nBack end: {}\nCPU: {}, threads: {threads}\nHost memory limit: {}\n",
            env!("CARGO_PKG_VERSION"),
            format!("{backend:?}").to_lowercase(),
            std::env::consts::ARCH,
            size(host_memory_limit)
        );
        if backend == Backend::Cpu {
            return report + "GPU: not looked for, because the back end is cpu\n";
        }
        report += &self.gpus.describe();
        if self.gpus.were_found() {
            let limit = device_memory_limit.map_or("90% of what is free".into(), size);
            report += &format!("Device memory limit: {limit}\n");
            if let Some(reason) = &*self.first_fallback.lock() {
                report += &format!("Fell back to the CPU: {reason}\n");
            }
        }
        report
    }
}

fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}
