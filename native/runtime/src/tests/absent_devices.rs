//! Devices that do not start, because they are broken or another process has them.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use fastrand::Rng;
use firesteel_core::preload::Upcoming;
use firesteel_core::{Error, Extent, Precision};

use super::simulated::Machine;
use super::{Case, context, settings};
use crate::{Activity, Backend, Context, DeviceChoice, Location, Matrix};

const BUSY: i32 = 46;
const BROKEN: i32 = 999;
const FOR_GOOD: Duration = Duration::from_secs(1 << 20);

fn open(
    devices: usize,
    refusals: &[(usize, i32)],
    backend: Backend,
) -> (Machine, Context<Machine>) {
    let machine = Machine::new(devices, 1 << 30);
    *machine.refusals.lock() = refusals.to_vec();
    let context = context(&machine, settings(backend));
    // Under `auto`, this convinces the cost model that a GPU is worth starting.
    context.place_product(Extent { batch: 1, m: 4096, n: 4096, k: 4096 }, Precision::Double);
    (machine, context)
}

/// One that `auto` gives to a GPU.
fn product() -> Case<f64> {
    Case::new(&mut Rng::with_seed(1), Extent { batch: 1, m: 300, n: 300, k: 300 })
}

fn keeper(context: &Context<Machine>, choice: DeviceChoice) -> Option<usize> {
    context.device_to_keep(choice, Upcoming::Kernels).unwrap().map(|(index, _)| index)
}

#[test]
fn the_others_share_the_work_of_an_absent_device_until_it_is_back() {
    for (backend, status) in [(Backend::Auto, BUSY), (Backend::Gpu, BUSY), (Backend::Auto, BROKEN)]
    {
        let (machine, context) = open(3, &[(0, status)], backend);
        product().verify(&context);
        assert_eq!((context.stats().device_calls, context.stats().cpu_calls), (vec![0, 1, 0], 0));
        assert!(context.describe().contains("GPU 0 did not start: cuDevicePrimaryCtxRetain"));

        machine.refusals.lock().clear();
        context.gpus.set_pauses(FOR_GOOD);
        let keepers = || [0, 1, 2, 3].map(|it| keeper(&context, DeviceChoice::Turn(it)).unwrap());
        assert_eq!(keepers(), [1, 1, 2, 2]);
        assert_eq!(context.location_of(0), Ok(Location::Device(1)));

        context.gpus.set_pauses(Duration::ZERO);
        assert_eq!(keepers(), [0, 1, 2, 0]);
        assert_eq!(context.location_of(0), Ok(Location::Device(0)));
        assert!(!context.describe().contains("did not start"));
    }
}

#[test]
fn an_early_start_opens_one_device_and_leaves_failures_to_the_rows() {
    let started = |refusals: &[(usize, i32)], backend| {
        let machine = Machine::new(2, 1 << 30);
        *machine.refusals.lock() = refusals.to_vec();
        let context = context(&machine, settings(backend));
        context.start_gpu();
        assert_eq!(context.stats()[Activity::Fallback].count, 0);
        context.gpus.all_started().map(|(index, _)| index).collect::<Vec<_>>()
    };
    assert_eq!(started(&[], Backend::Auto), [0]);
    assert_eq!(started(&[(0, BUSY)], Backend::Gpu), [1]);
    assert_eq!(started(&[(0, BUSY), (1, BROKEN)], Backend::Auto), [0; 0]);
    assert_eq!(started(&[], Backend::Cpu), [0; 0]);
}

#[test]
fn a_large_product_is_spread_over_those_that_start() {
    let (_, context) = open(3, &[(1, BUSY)], Backend::Gpu);
    let extent = Extent { batch: 1, m: 1024, n: 1024, k: 1024 };
    Case::<f32>::new(&mut Rng::with_seed(2), extent).verify(&context);
    assert_eq!(context.stats().device_calls, [1, 0, 1]);
}

#[test]
fn auto_comes_back_to_a_device_that_was_busy() {
    let (machine, context) = open(2, &[(0, BROKEN), (1, BUSY)], Backend::Auto);
    let (context, product) = (Arc::new(context), product());
    let locations = || {
        product.verify(&context);
        let matrix = Matrix::zeros(&context, 200, 200, Precision::Double).unwrap();
        (
            matrix.locations(),
            keeper(&context, DeviceChoice::All),
            context.stats().device_calls[1] > 0,
        )
    };
    assert_eq!(locations(), (vec![Location::Host], None, false));

    context.gpus.set_pauses(FOR_GOOD);
    let attempts = machine.operations.load(SeqCst);
    // There are so many calls that the cost model would give up on the GPU, if it were told their
    // times.
    (0..8).for_each(|_| _ = locations());
    assert_eq!(machine.operations.load(SeqCst), attempts, "a pause must cost no attempts");

    machine.refusals.lock().pop();
    context.gpus.set_pauses(Duration::ZERO);
    let on_cpu = context.stats().cpu_calls;
    assert_eq!(locations(), (vec![Location::Device(1)], Some(1), true));
    assert_eq!(context.stats().cpu_calls, on_cpu);
}

#[test]
fn gpu_throws_while_all_are_busy_and_then_does_not_pause() {
    let (machine, context) = open(2, &[(0, BUSY), (1, BUSY)], Backend::Gpu);
    assert!(matches!(product().run(&context).0, Err(Error::Cuda { code: BUSY, .. })));
    context.gpus.set_pauses(FOR_GOOD);
    machine.refusals.lock().clear();
    product().verify(&context);
}

#[test]
fn no_other_device_stands_in_for_an_assigned_one() {
    let (_, context) = open(2, &[(0, BUSY)], Backend::Auto);
    let keepers = [0, 1].map(|ordinal| keeper(&context, DeviceChoice::Ordinal(ordinal)));
    assert_eq!(keepers, [None, Some(1)]);
}
