use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use firesteel_core::device::Platform;
use firesteel_core::{Element, Error, Product, Result};
use firesteel_cpu::finish_zero_sums;
use firesteel_cpu::matrix::Multiplier;
use firesteel_cuda::Cuda;
use firesteel_cuda::user::UserStreams;

use crate::cpu::Cpu;
use crate::gpu::{FULL_STAGING, Failure, Gpus, MOST_STAGING};
use crate::memory::Manager;
use crate::placement::{Placement, ProductPlacement};
use crate::spill::SpillAreas;
use crate::stats::Meters;
use crate::{Backend, Settings, Stats};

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
    /// A bit for the ordinal of each GPU that this thread's task was assigned, or 0 if it has none.
    pub assigned_gpus: fn() -> u64,
}

/// Runs work on the CPU or on GPUs, and owns what that takes. Any thread may use it.
pub struct Context<P: Platform = Cuda> {
    /// The streams are declared first, so that their work is over before anything else is dropped.
    pub(crate) streams: UserStreams,
    pub(crate) settings: Settings,
    pub(crate) cpu: Cpu,
    pub(crate) gpus: Gpus<P>,
    pub(crate) placement: Placement,
    cpu_calls: AtomicU64,
    is_closed: AtomicBool,
    pub(crate) memory: Manager<P>,
    pub(crate) spill_areas: SpillAreas,
    pub(crate) meters: Meters,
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
        settings.warning.iter().for_each(|warning| (hooks.log)(Severity::Warning, warning));
        // Staging and the CPU have fixed shares, so that idle staging memory can never keep a CPU
        // product waiting.
        let limit = settings.host_memory_limit;
        let staging_limit = match settings.backend {
            Backend::Cpu => 0,
            _ => (limit / 16).clamp(FULL_STAGING, 8 * MOST_STAGING).min(limit / 2),
        };
        let meters = Meters::default();
        let gpus =
            Gpus::new(platform, &settings, staging_limit, meters.clone(), hooks.assigned_gpus);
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
            placement: Placement::new(&settings),
            cpu_calls: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            memory: Manager::new(),
            spill_areas: SpillAreas::default(),
            meters,
            settings,
            hooks,
        })
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Notes that the owner has closed the context. Calls that are running go on.
    pub fn mark_closed(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// Whether its owner has closed the context.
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
        self.run_placed(product, self.place_product(extent, T::PRECISION))
    }

    /// Multiplies a batch of a transform's rows by its matrix. Neither is empty.
    pub fn run_transform(&self, product: &Product<'_, f64>) -> Result<()> {
        let placement = self.place_transform(product.extent())?;
        if placement.is_on_gpu {
            return self.run_placed(product, placement);
        }
        // Spark runs a task on each core, so a worker could only take time from one of those.
        self.count_cpu_call();
        self.cpu.multiply_on(&self.cpu.alone, product)
    }

    fn run_placed<T: Element>(
        &self,
        product: &Product<'_, T>,
        placement: ProductPlacement<'_>,
    ) -> Result<()> {
        if !placement.is_on_gpu {
            self.run_on_cpu(product)?;
        } else if let Err(failure) = self.run_on_gpus(product) {
            // The time is not recorded, because the CPU's part would count against the GPU.
            let bytes = product.extent().elements() as usize * size_of::<T>();
            return self.recover_product(failure, bytes, || self.run_on_cpu(product));
        }
        placement.record_success();
        Ok(())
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
            if let Some(reason) = self.first_fallback() {
                report += &format!("Fell back to the CPU: {reason}\n");
            }
        }
        report
    }
}

fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}
