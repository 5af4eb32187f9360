//! Decides between the CPU and the GPUs. Every rule for that choice is in this module.
//!
//! The back ends `cpu` and `gpu` leave nothing to decide. Under `auto`, each kind of work has its
//! rule:
//!
//! | Work | It goes to a GPU |
//! |---|---|
//! | A product on host arrays | If the [cost model](cost_model) expects the GPU to be faster |
//! | The product behind a Spark transform | If its matrix is large, under `gpu` too |
//! | Level 1 on host arrays, or one point | Never |
//! | An operation on resident matrices | Unless it is small and its operands are on the host |
//! | A solver's factorization | If its order is large |
//! | A partition of training rows | If it is large |
//! | The nearest centres of an array's rows | If the array is large |
//! | A step of ALS | If it is large |
//! | A search for neighbours | If its items are there, or it is large and has many queries |
//! | The margins of sparse rows in arrays | Never, nor under `gpu` |
//!
//! Many GPUs run doubles at a 32nd or a 64th of their rate for floats. Whatever that arithmetic bounds
//! stays on the CPU if the CPU is the quicker: products, factorizations, transforms and ALS.
//!
//! Work that a GPU then fails to take [falls back](fallback) to the CPU.

mod cost_model;
mod fallback;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use firesteel_core::device::Platform;
use firesteel_core::preload::{Preloading, Upcoming};
use firesteel_core::{Error, Extent, Precision, Result};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use self::cost_model::{Choice, CostModel, Side};
use crate::matrix::threads_home;
use crate::memory::Storage;
use crate::{Backend, Context, DeviceChoice, Location, Settings};

/// The widest point that one thread scores sooner than a call can be shared out.
const WIDEST_DIRECT_POINT: usize = 32 << 10;
/// The CPU gets through this many resident elements before a GPU's answer could arrive. A program
/// that has no larger operation never starts CUDA.
const MOST_ELEMENTS_ON_CPU: usize = 16 << 10;
/// The CPU factors a matrix up to this order in less time than cuSOLVER takes to load.
const LARGEST_ORDER_ON_CPU: usize = 512;
/// The CPU sums a partition of this many bytes about as soon as a GPU's answer would arrive, and need
/// not start CUDA. The size alone decides, so every run agrees.
const LARGEST_PARTITION_ON_CPU: usize = 4 << 20;
/// A GPU takes a transform's rows if each value that it is sent or returns has this many terms. The
/// cores that Spark reads the rows with finish a smaller product sooner than they could copy it.
const FEWEST_TERMS_ON_GPU: usize = 128;

/// The CPU finishes this much arithmetic in a few milliseconds, which is worth no GPU.
const MOST_FLOPS_ON_CPU: f64 = 2e8;
/// For fewer queries, the CPU searches items sooner than it could copy them.
const FEWEST_QUERIES_ON_GPU: usize = 16;

/// What a context has learnt about its machine.
pub(crate) struct Placement {
    cost_model: CostModel,
    /// This is also set under `auto`, once the GPU has proved absent or broken.
    is_cpu_only: AtomicBool,
    /// Under `auto`, whether a GPU can take resident matrices. The first large operation finds out.
    takes_matrices: OnceCell<bool>,
    first_fallback: Mutex<Option<Error>>,
}

impl Placement {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            cost_model: CostModel::new(settings.threads),
            is_cpu_only: AtomicBool::new(settings.backend == Backend::Cpu),
            takes_matrices: OnceCell::new(),
            first_fallback: Mutex::new(None),
        }
    }
}

/// The side that is to compute one product on host arrays.
pub(crate) struct ProductPlacement<'a> {
    pub(crate) is_on_gpu: bool,
    timing: Option<(&'a CostModel, Choice, Instant)>,
}

impl ProductPlacement<'_> {
    /// Gives the product's time to the cost model. Call this only if the chosen side succeeded.
    pub(crate) fn record_success(self) {
        if let Some((model, choice, start)) = self.timing {
            model.record(&choice, start.elapsed());
        }
    }
}

impl<P: Platform> Context<P> {
    /// Whether work must run on a GPU, however small it is.
    #[inline]
    pub(crate) fn requires_gpu(&self) -> bool {
        self.settings.backend == Backend::Gpu
    }

    fn is_cpu_only(&self) -> bool {
        self.placement.is_cpu_only.load(Relaxed)
    }

    /// Where there is no GPU, the attempt to use one is left to find that out and report it.
    fn gpu_flops_per_nano(&self, precision: Precision) -> f64 {
        self.gpus.flops_per_nano(precision).unwrap_or(f64::INFINITY)
    }

    /// Whether the CPU would finish arithmetic in doubles sooner, though these bytes had to cross.
    fn is_cpu_quicker(&self, flops: f64, bytes: usize) -> bool {
        let model = &self.placement.cost_model;
        self.may_fall_back()
            && !self.is_cpu_only()
            && model.cpu_nanos(flops) + model.copying_nanos(bytes as f64)
                < flops / self.gpu_flops_per_nano(Precision::Double)
    }

    /// Whether an operation on resident matrices of these bytes is worth taking from a slow GPU.
    pub(crate) fn leaves_doubles_to_cpu(
        &self,
        output: &Storage<P>,
        flops: f64,
        bytes: usize,
    ) -> bool {
        flops > MOST_FLOPS_ON_CPU
            && output.leased_location().is_none()
            && self.is_cpu_quicker(flops, bytes)
    }

    /// The home for a job of this much arithmetic in doubles, whose data is on the host.
    pub(crate) fn home_for_doubles(&self, flops: f64) -> usize {
        self.home_if(flops > MOST_FLOPS_ON_CPU && !self.is_cpu_quicker(flops, 0))
    }

    /// The home for a search whose items are on the host. It does little in doubles.
    pub(crate) fn home_for_search(&self, flops: f64, queries: usize) -> usize {
        self.home_if(flops > MOST_FLOPS_ON_CPU && queries >= FEWEST_QUERIES_ON_GPU)
    }

    fn home_if(&self, is_worth_a_gpu: bool) -> usize {
        if is_worth_a_gpu || self.requires_gpu() { threads_home() } else { Storage::<P>::NO_DEVICE }
    }

    /// Chooses the side for a product on host arrays, and starts to time it.
    pub(crate) fn place_product(
        &self,
        extent: Extent,
        precision: Precision,
    ) -> ProductPlacement<'_> {
        let model = &self.placement.cost_model;
        let has_choice = self.may_fall_back() && !self.is_cpu_only() && extent.flops() > 0.0;
        match has_choice
            .then(|| model.choose(extent, precision, || self.gpu_flops_per_nano(precision)))
            .flatten()
        {
            Some(choice) => ProductPlacement {
                is_on_gpu: choice.side == Side::Gpu,
                timing: Some((model, choice, Instant::now())),
            },
            None => ProductPlacement { is_on_gpu: self.requires_gpu(), timing: None },
        }
    }

    /// Chooses the side for rows times a model's matrix. Its shape and the machine decide, so that the rows
    /// that a transform hands to a fit have the same bits whenever they are read.
    pub(crate) fn place_transform(
        &self,
        Extent { n, k, .. }: Extent,
    ) -> Result<ProductPlacement<'_>> {
        let is_large = n * k >= FEWEST_TERMS_ON_GPU * (n + k);
        let is_on_gpu = is_large
            && !self.is_cpu_quicker(MOST_FLOPS_ON_CPU, 0)
            && self.location_of(threads_home())? != Location::Host;
        Ok(ProductPlacement { is_on_gpu, timing: None })
    }

    /// Level 1 does less with an element than copying it costs, so only `gpu` sends it to a device.
    pub(crate) fn runs_level_one_on_gpu(&self) -> bool {
        self.requires_gpu()
    }

    /// Whether a point of this width belongs with [`score_point`](crate::score_point). That skips
    /// the scheduler and the counters, which would cost more than the arithmetic.
    #[inline]
    pub fn scores_point_directly(&self, features: usize) -> bool {
        !self.requires_gpu() && features <= WIDEST_DIRECT_POINT
    }

    /// Where an operation runs that writes `output`, and whose operands have this many elements.
    pub(crate) fn place_operation<'a>(
        &self,
        output: &Storage<P>,
        mut operands: impl Iterator<Item = &'a Storage<P>>,
        elements: usize,
    ) -> Result<Location>
    where
        P: 'a,
    {
        let is_auto = self.may_fall_back();
        match output.leased_location() {
            Some(location) if is_auto || location != Location::Host => return Ok(location),
            _ => {}
        }
        let is_on_host = |storage: &Storage<P>| {
            let locations = storage.locations();
            locations.is_empty() || locations.contains(&Location::Host)
        };
        if is_auto && elements <= MOST_ELEMENTS_ON_CPU && operands.all(is_on_host) {
            return Ok(Location::Host);
        }
        self.location_of(output.home.load(Relaxed))
    }

    /// Where the matrices with this home are computed. Under `auto`, this starts CUDA to find out.
    pub(crate) fn location_of(&self, home: usize) -> Result<Location> {
        let takes_matrices = &self.placement.takes_matrices;
        let takes = takes_matrices.get().copied();
        if home == Storage::<P>::NO_DEVICE || self.is_cpu_only() || takes == Some(false) {
            return Ok(Location::Host);
        }
        if takes == Some(true) || self.requires_gpu() {
            return self.gpus.in_turn(home).map(Location::Device);
        }
        match self.gpus.prepare(DeviceChoice::Turn(home), Upcoming::Kernels) {
            Ok((index, _)) => {
                _ = takes_matrices.set(true);
                Ok(Location::Device(index))
            }
            Err(error @ Error::InvalidArgument(_)) => Err(error),
            Err(cause) => {
                if !cause.may_pass() {
                    _ = takes_matrices.set(false);
                }
                self.fall_back_to(&cause, 0, || Ok(Location::Host))
            }
        }
    }

    /// Whether a solver's matrix of this order is factored on a GPU.
    pub(crate) fn factors_on_gpu(&self, order: usize) -> Result<bool> {
        let is_worth_a_gpu = self.requires_gpu()
            || (order > LARGEST_ORDER_ON_CPU && !self.is_cpu_quicker((order as f64).powi(3), 0));
        Ok(is_worth_a_gpu && self.location_of(threads_home())? != Location::Host)
    }

    /// Whether a partition of training rows has grown to a size that belongs on a GPU.
    pub(crate) fn is_partition_worth_a_gpu(&self, bytes: usize) -> bool {
        let largest_on_cpu = LARGEST_PARTITION_ON_CPU.min(self.settings.host_memory_limit / 64);
        self.requires_gpu() || bytes > largest_on_cpu
    }

    /// Starts the GPU that would keep a first partition. A failure is for that partition to report.
    pub fn start_gpu(&self) {
        if !self.is_cpu_only() {
            _ = self.gpus.prepare(DeviceChoice::Turn(0), Upcoming::Kernels);
        }
    }

    /// The entry of the device list that is to keep a partition, or `None` for the CPU.
    pub(crate) fn device_to_keep(
        &self,
        choice: DeviceChoice,
        upcoming: Upcoming<'_>,
    ) -> Result<Option<(usize, Preloading)>> {
        if self.is_cpu_only() {
            return Ok(None);
        }
        match self.gpus.prepare(choice, upcoming) {
            Ok(prepared) => Ok(Some(prepared)),
            Err(error @ Error::InvalidArgument(_)) => Err(error),
            Err(error) if !self.may_fall_back() => Err(error),
            Err(error) => self.fall_back_to(&error, 0, || Ok(None)),
        }
    }
}
