use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use firesteel_core::device::Platform;
use firesteel_core::preload::{Preloading, Upcoming};
use firesteel_core::{Element, Error, Product, Result};
use firesteel_cpu::finish_zero_sums;
use firesteel_cpu::matrix::Multiplier;
use firesteel_cuda::Cuda;
use firesteel_cuda::user::UserStreams;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::chooser::{Chooser, Side};
use crate::cpu::Cpu;
use crate::gpu::{Failure, Gpus, MOST_STAGING};
use crate::memory::Manager;
use crate::stats::{Activity, Meters};
use crate::{Backend, DeviceChoice, Settings, Stats};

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

/// What a context asks of the program that it lives in, on the calling thread and with nothing
/// pinned.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// Receives log messages.
    pub log: fn(Severity, &str),
    /// Collects garbage, and returns once what was never closed has been dropped.
    pub collect: fn(),
    /// Whether this thread may go on waiting for memory that a fit holds.
    pub may_wait: fn() -> bool,
}

/// Runs work on the CPU or on GPUs, and owns what that takes. Any thread may use it.
pub struct Context<P: Platform = Cuda> {
    /// Declared first, so that their work is over before anything else is dropped.
    pub(crate) streams: UserStreams,
    pub(crate) settings: Settings,
    pub(crate) cpu: Cpu,
    pub(crate) gpus: Gpus<P>,
    pub(crate) chooser: Chooser,
    /// Set under `auto` once the GPU has proved absent or broken.
    pub(crate) cpu_only: AtomicBool,
    cpu_calls: AtomicU64,
    is_closed: AtomicBool,
    pub(crate) memory: Manager<P>,
    /// Under `auto`, whether a GPU can take resident matrices, once one has been worth it.
    pub(crate) takes_matrices: OnceCell<bool>,
    pub(crate) meters: Meters,
    first_fallback: Mutex<Option<Error>>,
    pub(crate) hooks: Hooks,
}

impl Context {
    /// A context on this machine's NVIDIA GPUs, if it has any.
    pub fn new(settings: Settings, hooks: Hooks) -> Result<Self> {
        Self::on(
            Cuda::new(&settings.cuda_library_path, settings.kernel_cache.clone()),
            settings,
            hooks,
        )
    }
}

impl<P: Platform> Context<P> {
    pub(crate) fn on(platform: P, settings: Settings, hooks: Hooks) -> Result<Self> {
        // Fixed shares, so that idle staging memory can never keep a CPU product waiting.
        let limit = settings.host_memory_limit;
        let staging_limit = match settings.backend {
            Backend::Cpu => 0,
            _ => (limit / 16).clamp(MOST_STAGING, 8 * MOST_STAGING).min(limit / 2),
        };
        let meters = Meters::default();
        let gpus = Gpus::new(platform, &settings, staging_limit, meters.clone());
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
            streams: UserStreams::default(),
            cpu: Cpu::new(settings.threads, (limit - staging_limit) & !7, meters.clone()),
            gpus,
            chooser: Chooser::new(settings.threads),
            cpu_only: AtomicBool::new(settings.backend == Backend::Cpu),
            cpu_calls: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            memory: Manager::new(),
            takes_matrices: OnceCell::new(),
            meters,
            first_fallback: Mutex::new(None),
            settings,
            hooks,
        })
    }

    /// Gives staging's share of the host limit to the CPU, if there is no GPU to stage for. Finding
    /// that out may load the driver, so it waits until memory is short.
    pub(crate) fn reclaim_staging(&self) {
        let whole = self.settings.host_memory_limit & !7;
        if self.cpu.limit() < whole && matches!(self.gpus.find(), Err(Error::Unavailable(_))) {
            self.cpu.scratch.raise_limit(whole);
        }
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Notes that its owner has closed it. Calls that are running go on.
    pub fn mark_closed(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Whether that has happened.
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// Computes a product.
    pub fn run<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        let extent = product.extent();
        if product.c().view().is_empty() {
            return Ok(());
        }
        // As in reference BLAS, A and B are then not read, so their NaNs do not spread.
        if extent.k == 0 || product.alpha == T::ZERO {
            return finish_zero_sums(&self.cpu.workers, product.finish, product.c());
        }
        if self.settings.backend == Backend::Gpu {
            return self.run_on_gpus(product).map_err(|failure| failure.error);
        }

        let may_choose = !self.cpu_only.load(Relaxed);
        let Some(choice) = may_choose.then(|| self.chooser.choose(extent, T::PRECISION)).flatten()
        else {
            return self.run_on_cpu(product);
        };
        let start = Instant::now();
        if choice.side == Side::Cpu {
            self.run_on_cpu(product)?;
        } else if let Err(failure) = self.run_on_gpus(product) {
            // The CPU's time would count against the GPU.
            return self.fall_back(failure, product);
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

    fn run_on_gpus<T: Element>(
        &self,
        product: &Product<'_, T>,
    ) -> std::result::Result<(), Failure> {
        self.with_workspaces(
            || self.gpus.multiply(&self.cpu.workers, product),
            |failure| {
                matches!(failure, Failure { error: Error::OutOfMemory(_), output_touched: false })
            },
        )
    }

    fn run_on_cpu<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        self.count_cpu_call();
        self.cpu.multiply(product)
    }

    pub(crate) fn count_cpu_call(&self) {
        self.cpu_calls.fetch_add(1, Relaxed);
    }

    /// The entry of the device list that is to keep some data, or `None` for the CPU.
    pub(crate) fn device_to_keep(
        &self,
        choice: DeviceChoice,
        upcoming: Upcoming<'_>,
    ) -> Result<Option<(usize, Preloading)>> {
        if self.cpu_only.load(Relaxed) {
            return Ok(None);
        }
        match self.gpus.prepare(choice, upcoming) {
            Ok(prepared) => Ok(Some(prepared)),
            Err(error @ Error::InvalidArgument(_)) => Err(error),
            Err(error) if self.settings.backend == Backend::Gpu => Err(error),
            Err(error) => self.fall_back_to(&error, 0, || Ok(None)),
        }
    }

    /// Has the CPU do what a GPU could not, on operands of this many bytes.
    pub(crate) fn fall_back_to<R>(
        &self,
        cause: &Error,
        bytes: usize,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.cpu_only.fetch_or(matches!(cause, Error::Poisoned(_)), Relaxed);
        self.report_first_fallback(cause);
        if self.gpus.were_found() {
            self.meters[Activity::Fallback].time(bytes, work)
        } else {
            work()
        }
    }

    fn report_first_fallback(&self, error: &Error) {
        let is_first = {
            let mut first = self.first_fallback.lock();
            first.is_none().then(|| *first = Some(error.clone())).is_some()
        };
        if is_first {
            let severity = if self.gpus.were_found() { Severity::Warning } else { Severity::Debug };
            (self.hooks.log)(severity, &format!("Firesteel is using the CPU: {error}"));
        }
    }

    fn fall_back<T: Element>(&self, failure: Failure, product: &Product<'_, T>) -> Result<()> {
        let Failure { error, output_touched } = failure;
        // Memory and a busy GPU may come free again; anything else would fail on every call.
        if !error.may_pass() {
            self.cpu_only.store(true, Relaxed);
        }
        if output_touched {
            self.report_first_fallback(&error);
            return Err(error);
        }
        let bytes = product.extent().elements() as usize * size_of::<T>();
        self.fall_back_to(&error, bytes, || self.run_on_cpu(product))
    }

    /// The counters as they are now.
    pub fn stats(&self) -> Stats {
        self.streams.reap();
        let gpu = self.gpus.stats();
        Stats {
            cpu_calls: self.cpu_calls.load(Relaxed),
            activities: self.meters.read(),
            host_bytes: gpu.page_locked_bytes + self.cpu.held_bytes(),
            page_locked_bytes: gpu.page_locked_bytes + self.cpu.locked_bytes(),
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
