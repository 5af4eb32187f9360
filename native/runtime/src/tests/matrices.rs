//! The memory manager, and the order of queued work, against plain vectors.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::images::{Convolution, Side, Windows};
use firesteel_core::operation::{Function, Reduction};
use firesteel_core::{Access, Error, Extent, NativeArray, Precision, Result};
use parking_lot::Mutex;

use super::simulated::Machine;
use super::{Case, GARBAGE, settings};
use crate::Location::{Device, Host};
use crate::{Activity, Backend, Context, Hooks, Input, Matrix, Settings, Severity, SparseMatrix};

/// Too large to be written inline.
const SIDE: usize = 96;
const BYTES: usize = SIDE * SIDE * 8;

type Shared = Arc<Context<Machine>>;

/// Each device has room for `matrices`, and the host for `evicted` of them.
fn limited(machine: &Machine, backend: Backend, matrices: usize, evicted: usize) -> Shared {
    let (device_memory_limit, host_memory_limit) = (Some(matrices * BYTES), 2 * evicted * BYTES);
    Arc::new(super::context(
        machine,
        Settings { device_memory_limit, host_memory_limit, ..settings(backend) },
    ))
}

fn matrix(context: &Shared, values: &mut [f64]) -> Result<Matrix<Machine>> {
    let (shape, part) = ([(values.len() / SIDE) as i64, SIDE as i64], [0, values.len()]);
    Matrix::from_values(context, shape, Precision::Double, &NativeArray::new(values), part)
}

fn filled(context: &Shared, value: usize) -> Result<Matrix<Machine>> {
    matrix(context, &mut vec![value as f64; SIDE * SIDE])
}

fn values(matrix: &Matrix<Machine>) -> Result<Vec<f64>> {
    let mut values = vec![0.0; matrix.len()];
    matrix.read_slice(&mut values).map(|()| values)
}

fn add(to: &Matrix<Machine>, other: &Matrix<Machine>) -> Result<()> {
    to.assign(Function::Add, [to, other].map(Input::Matrix))
}

fn assert_filled(matrix: &Matrix<Machine>, value: usize) {
    assert!(values(matrix).unwrap().iter().all(|&found| found == value as f64), "not all {value}");
}

#[test]
fn a_default_device_limit_follows_what_others_free_and_a_set_one_does_not() {
    for (device_memory_limit, kept) in [(None, 12), (Some(3 * BYTES), 3)] {
        let machine = Machine::new(1, 20 * BYTES);
        let settings = Settings { device_memory_limit, ..settings(Backend::Gpu) };
        let context = Arc::new(super::context(&machine, settings));
        machine.allocated.fetch_add(16 * BYTES, SeqCst);
        drop(filled(&context, 0).unwrap());
        machine.allocated.fetch_sub(16 * BYTES, SeqCst);
        let all: Vec<_> = (0..12).map(|value| filled(&context, value).unwrap()).collect();
        assert_eq!(all.iter().filter(|it| it.locations() == [Device(0)]).count(), kept);
        drop((0..12).map(|value| filled(&context, value).unwrap()).collect::<Vec<_>>());
        assert!(context.stats().device_bytes <= 18 * BYTES);
    }
}

#[test]
fn the_least_recently_used_goes_and_only_changed_ones_are_copied_back() {
    let context = limited(&Machine::new(1, 1 << 30), Backend::Gpu, 3, 9);
    let [a, b, c] = [1, 2, 3].map(|value| filled(&context, value).unwrap());
    add(&a, &a).unwrap();
    let d = filled(&context, 4).unwrap();
    assert_eq!([&a, &b, &c].map(Matrix::locations), [[Device(0)], [Host], [Device(0)]]);
    add(&d, &b).unwrap();
    assert_eq!((b.locations(), c.locations()), (vec![Host, Device(0)], vec![Host]));
    add(&a, &a).unwrap();
    add(&d, &c).unwrap();
    assert_eq!(b.locations(), [Host]);

    let stats = context.stats();
    assert_eq!((stats[Activity::Eviction].count, stats[Activity::Download].count), (3, 2));
    assert_eq!((stats[Activity::Upload].count, stats[Activity::DriverAllocation].count), (6, 3));
    [(a, 4), (b, 2), (c, 3), (d, 9)]
        .iter()
        .for_each(|(matrix, value)| assert_filled(matrix, *value));
}

#[test]
fn with_no_room_to_spare_a_write_to_reused_memory_waits_for_the_operations_queued_on_it() {
    let context = limited(&Machine::new(1, 1 << 30), Backend::Gpu, 2, 9);
    let sum = filled(&context, 0).unwrap();
    for value in 1..=30 {
        add(&sum, &filled(&context, value).unwrap()).unwrap();
    }
    assert_eq!(context.stats()[Activity::Download].count, 0);
    assert_filled(&sum, 465);
}

#[test]
fn with_enough_stack_to_spare_a_write_does_not_wait_for_the_last_operation_on_its_target() {
    let machine = Machine::new(1, 1 << 30);
    let context = limited(&machine, Backend::Gpu, 12, 9);
    let [sum, batch] = [0, 0].map(|value| filled(&context, value).unwrap());
    for value in 1..=30 {
        batch.write_slice(&mut vec![f64::from(value); SIDE * SIDE]).unwrap();
        // The last sum, and the delivery of this batch.
        assert!(value == 1 || machine.waiting_steps.load(SeqCst) >= 2);
        add(&sum, &batch).unwrap();
    }
    assert_filled(&sum, 465);
    assert_eq!(context.stats()[Activity::DriverAllocation].count, 2 + 2);

    // The two bounce buffers give way before any matrix does.
    let _rest: Vec<_> = (0..10).map(|value| filled(&context, value).unwrap()).collect();
    assert_eq!(context.stats()[Activity::Eviction].count, 0);
}

#[test]
fn at_the_limits_a_collection_comes_first_and_then_an_error_that_loses_nothing() {
    let context = limited(&Machine::new(1, 1 << 30), Backend::Gpu, 2, 3);
    (0..100).for_each(|value| {
        let forgotten = filled(&context, value).unwrap();
        GARBAGE.with_borrow_mut(|garbage| garbage.push(forgotten));
    });
    assert_eq!(context.stats()[Activity::Collection].count, 19);

    let kept: Vec<_> = (0..5).map(|value| filled(&context, value).unwrap()).collect();
    let lease = kept[4].lease(false, Access::Read).unwrap();
    let Err(Error::OutOfMemory(message)) = filled(&context, 5) else { panic!("it fits") };
    let parts =
        ["no room for 73728 bytes on device 0", "deviceMemoryLimit is 147456", "73728 by leases"];
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    assert_eq!(context.stats()[Activity::Collection].count, 21);
    kept.iter().enumerate().for_each(|(value, matrix)| assert_filled(matrix, value));
    drop((kept, lease));
    assert_filled(&filled(&context, 6).unwrap(), 6);
}

#[test]
fn a_call_that_leases_shut_out_evicts_nothing_and_collects_only_before_an_error() {
    for backend in [Backend::Gpu, Backend::Auto] {
        let context = limited(&Machine::new(1, 1 << 30), backend, 32, 80);
        let tall = |size| matrix(&context, &mut vec![1.0; size * SIDE * SIDE]);
        let (leased, bystander) = (tall(28).unwrap(), tall(2).unwrap());
        let _lease = leased.lease(false, Access::Read).unwrap();
        assert_eq!(tall(5).is_ok(), backend == Backend::Auto);
        let extent = Extent { batch: 1, m: 20, n: 20, k: 20 };
        Case::<f64>::new(&mut fastrand::Rng::with_seed(1), extent).verify(&context);
        assert_eq!(bystander.locations(), [Device(0)]);
        assert_eq!(context.stats()[Activity::Collection].count, (backend == Backend::Gpu).into());
    }
}

#[test]
fn a_spare_host_copy_gives_way_to_one_that_is_needed() {
    let context = limited(&Machine::new(1, 1 << 30), Backend::Gpu, 2, 2);
    let all = [0, 1, 2].map(|value| filled(&context, value).unwrap());
    let _lease = all[0].lease(false, Access::Read).unwrap();
    assert_eq!(all[0].locations(), [Host, Device(0)]);
    assert_filled(&filled(&context, 3).unwrap(), 3);
    assert_eq!(all.each_ref().map(Matrix::locations), [[Device(0)], [Host], [Host]]);
}

#[test]
fn operands_that_fit_the_limit_only_just_are_packed_together() {
    let context = limited(&Machine::new(1, 1 << 30), Backend::Gpu, 4, 9);
    // The row starts a shared slab, which leaves too little for the other operand.
    let row = matrix(&context, &mut [1.0; SIDE]).unwrap();
    let large = matrix(&context, &mut vec![2.0; (4 * SIDE - 1) * SIDE]).unwrap();
    add(&large, &row).unwrap();
    assert_filled(&large, 3);
}

#[test]
fn memory_that_another_process_took_is_made_up_for_by_eviction() {
    let machine = Machine::new(1, 5 * BYTES);
    let context = limited(&machine, Backend::Gpu, 12, 20);
    let all: Vec<_> = (0..12).map(|value| filled(&context, value).unwrap()).collect();
    all[1..].iter().for_each(|other| add(&all[0], other).unwrap());
    assert_filled(&all[0], 66);
}

#[test]
fn a_convolution_makes_do_with_the_scratch_that_another_process_left() {
    // Of these 33 MiB, 32 stay free for libraries. The whole image's columns would take 1.6.
    let machine = Machine::new(1, 33 << 20);
    let context = limited(&machine, Backend::Gpu, (260 << 20) / BYTES, 200);
    let ones = |len: usize| {
        let values = &mut vec![1.0; len];
        let (shape, array) = ([1, len as i64], NativeArray::new(values));
        Matrix::from_values(&context, shape, Precision::Double, &array, [0, len]).unwrap()
    };
    let side = Side { size: SIDE, window: 5, stride: 1, padding: 0 };
    let layer = Convolution::new(Windows::new(1, side, side).unwrap(), 1, 1).unwrap();
    assert_filled(&ones(SIDE * SIDE).convolve(layer, &ones(25), None).unwrap(), 25);
}

#[test]
fn a_library_that_did_not_start_is_logged_once() {
    static LOGGED: Mutex<Vec<(Severity, String)>> = Mutex::new(Vec::new());
    let log = |severity, message: &str| LOGGED.lock().push((severity, message.into()));
    let (machine, hooks) = (
        Machine::new(1, 1 << 30),
        Hooks { log, collect: || {}, may_wait: || true, assigned_gpus: || 0 },
    );
    let context = Arc::new(Context::on(machine.clone(), settings(Backend::Gpu), hooks).unwrap());
    let side = |size| Side { size, window: size, stride: 1, padding: 0 };
    let layer = Convolution::new(Windows::new(1, side(1), side(SIDE)).unwrap(), 1, 1).unwrap();
    let row = matrix(&context, &mut [1.0; SIDE]).unwrap();
    let failed = Error::Cuda { call: "cudnnCreate", code: 1001, detail: "why".into() };
    for cudnn_failure in [Some(failed), None, Some(Error::Unavailable("it is missing".into()))] {
        *machine.cudnn_failure.lock() = cudnn_failure;
        assert_filled(&row.convolve(layer, &row, None).unwrap(), SIDE);
    }
    let warning =
        "cuDNN failed, so convolutions fall back on im2col: cudnnCreate failed with code 1001: why";
    let expected = [(Severity::Warning, warning.into()), (Severity::Debug, "it is missing".into())];
    assert_eq!(*LOGGED.lock(), expected);
}

#[test]
fn auto_keeps_small_work_on_the_cpu_and_falls_back_for_what_cannot_fit() {
    let machine = Machine::new(1, 1 << 30);
    let context = limited(&machine, Backend::Auto, 3, 20);
    let row = matrix(&context, &mut [1.0; SIDE]).unwrap();
    add(&row, &row).unwrap();
    assert_eq!(machine.operations.load(SeqCst), 0);
    let [fits, too_large] =
        [2, 4].map(|size| matrix(&context, &mut vec![1.0; size * SIDE * SIDE]).unwrap());
    for (matrix, location) in [(fits, Device(0)), (too_large, Host)] {
        add(&matrix, &row).unwrap();
        assert_eq!(matrix.locations(), [location]);
        assert_filled(&matrix, 3);
    }
    assert_eq!(context.stats()[Activity::Fallback].count, 2);
}

/// One random step on `out`, and on the vector that it should equal.
fn step(
    random: &mut fastrand::Rng,
    (out, expected): &mut (Matrix<Machine>, Vec<f64>),
    (other, theirs): &(Matrix<Machine>, Vec<f64>),
) -> Result<()> {
    let (context, line) = (Arc::clone(out.context()), random.usize(..SIDE));
    match random.u8(0..9) {
        0 => {
            out.assign(Function::Subtract, [&other.transposed(), &*out].map(Input::Matrix))?;
            (0..SIDE * SIDE)
                .for_each(|i| expected[i] = theirs[i % SIDE * SIDE + i / SIDE] - expected[i]);
        }
        1 => {
            *out = SparseMatrix::from_dense(other)?.to_dense()?;
            expected.clone_from(theirs);
        }
        2 => {
            let fresh: Vec<_> = (0..SIDE * SIDE).map(|_| f64::from(random.i8(-9..10))).collect();
            (*out, *expected) = (matrix(&context, &mut fresh.clone())?, fresh);
        }
        3 => {
            out.cols(line..line + 1).write_slice(&mut [7f32; SIDE])?;
            expected[line..].iter_mut().step_by(SIDE).for_each(|value| *value = 7.0);
        }
        4 => {
            let _lease =
                out.lease(random.bool(), [Access::Read, Access::Write][random.usize(0..2)])?;
            assert_eq!(out.get(line as i64, 0)?, expected[line * SIDE]);
        }
        5 => out.move_to(random.i32(0..2))?,
        6 => assert!(
            (out.softmax(false, false)?.total(Reduction::Sum, 1.0)? - SIDE as f64).abs() < 1e-9
        ),
        7 => {
            let case = Case::<f64>::new(random, Extent { batch: 1, m: 40, n: 30, k: 20 });
            let (outcome, product) = case.run(&context);
            outcome.map(|()| assert!(product == case.expected()))?;
        }
        _ => assert!(values(out)? == *expected),
    }
    Ok(())
}

#[test]
fn many_threads_on_two_tiny_devices_match_plain_vectors() {
    let machine = Machine::new(2, 1 << 30);
    let context = limited(&machine, Backend::Gpu, 10, 100);
    let all: Vec<_> = (0..32)
        .map(|_| Mutex::new((filled(&context, 1).unwrap(), vec![1.0; SIDE * SIDE])))
        .collect();
    std::thread::scope(|scope| {
        for mut random in (0..8).map(fastrand::Rng::with_seed) {
            let all = &all;
            scope.spawn(move || {
                for _ in 0..400 {
                    let first = random.usize(..all.len() - 1);
                    let (mut a, mut b) =
                        (all[first].lock(), all[random.usize(first + 1..all.len())].lock());
                    let (out, other) = if random.bool() { (&mut a, &b) } else { (&mut b, &a) };
                    step(&mut random, out, other).unwrap();
                }
            });
        }
    });
    all.into_iter()
        .map(Mutex::into_inner)
        .for_each(|(matrix, expected)| assert!(values(&matrix).unwrap() == expected));
    let stats = context.stats();
    assert!(
        stats[Activity::Eviction].count > 300 && machine.most_allocated.load(SeqCst) <= 20 * BYTES
    );
    assert_eq!((stats.resident_host_bytes, stats.resident_device_bytes), (0, 0));
    assert_eq!(stats[Activity::Allocation].bytes, stats[Activity::Free].bytes);
}

#[test]
fn an_operation_or_a_move_that_fails_changes_no_value() {
    for failure_at in 0.. {
        let machine = Machine::new(2, 1 << 30);
        let context = limited(&machine, Backend::Gpu, 2, 30);
        let all = [1, 2, 3].map(|value| filled(&context, value).unwrap());
        let start = machine.operations.load(SeqCst);
        machine.failure_at.store(start + failure_at, SeqCst);
        let (home, moved) = (all[1].home() as i32 % 2, &all[1]);
        let outcomes =
            [add(&all[0], moved), moved.move_to(1 - home), moved.move_to(home), all[2].fill(7.0)];
        let has_failed = machine.operations.load(SeqCst) > start + failure_at;
        machine.failure_at.store(usize::MAX, SeqCst);

        assert!(
            outcomes.iter().all(|it| matches!(it, Ok(()) | Err(Error::Cuda { code: 999, .. })))
        );
        assert_filled(&all[0], if outcomes[0].is_ok() { 3 } else { 1 });
        assert_filled(&all[1], 2);
        assert_filled(&all[2], if outcomes[3].is_ok() { 7 } else { 3 });
        drop((all, context));
        assert_eq!(machine.allocated.load(SeqCst), 0);
        if !has_failed {
            assert!(failure_at > 30);
            break;
        }
    }
}
