use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use fastrand::Rng;
use firesteel_core::{Error, Extent, Finish};

use super::simulated::Machine;
use super::{Case, ONE_PAGE_SLOTS, context, settings};
use crate::{Activity, Backend, Settings};

const PLENTY: usize = 1 << 30;

fn extent(m: usize, n: usize, k: usize) -> Extent {
    Extent { batch: 1, m, n, k }
}

/// From 1 to `most`, with small sizes as likely as large ones.
fn size(random: &mut Rng, most: usize) -> usize {
    (most as f64).powf(random.f64()).round() as usize
}

fn random_extent(random: &mut Rng, most: usize) -> Extent {
    let batch = if random.u8(0..3) == 0 { size(random, 9) } else { 1 };
    Extent { batch, ..extent(size(random, most), size(random, most), size(random, most)) }
}

fn limited(limit: usize) -> Settings {
    Settings {
        device_memory_limit: Some(limit),
        host_memory_limit: ONE_PAGE_SLOTS,
        ..settings(Backend::Gpu)
    }
}

#[test]
fn random_products_are_right_under_random_limits() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..150 {
        let (machine, limit) = (Machine::new(1, PLENTY), 2304 * size(random, 200));
        let context = context(&machine, limited(limit));
        for _ in 0..3 {
            let extent = random_extent(random, 120);
            Case::<f32>::new(random, extent).verify(&context);
            Case::<f64>::new(random, extent).verify(&context);
        }
        assert!(machine.most_allocated.load(SeqCst) <= limit);
    }
}

#[test]
fn a_kept_b_is_right_in_blocks_and_batches() {
    let random = &mut Rng::with_seed(2);
    let context = context(
        &Machine::new(1, PLENTY),
        Settings { device_memory_limit: Some(9 << 20), ..settings(Backend::Gpu) },
    );
    for extent in [
        extent(700, 600, 1400),
        Extent { batch: 2, ..extent(1100, 20, 1000) },
        extent(9000, 3, 200),
    ] {
        Case::<f64>::new(random, extent).verify(&context);
    }
}

#[test]
fn a_large_product_uploads_each_operand_once() {
    let random = &mut Rng::with_seed(3);
    let (m, k) = (1040, 2100);
    // Only the wider ones defer columns.
    for (n, transposes_b) in [(1000, true), (1030, false), (1030, true)] {
        let machine = Machine::new(1, PLENTY);
        let cases = std::iter::repeat_with(|| Case::<f64>::new(random, extent(m, n, k)));
        let case = { cases }.find(|case| case.views[1].runs_along_rows() != transposes_b).unwrap();
        case.verify(&context(
            &machine,
            Settings { host_memory_limit: ONE_PAGE_SLOTS * 3, ..settings(Backend::Gpu) },
        ));
        assert_eq!(machine.uploaded_bytes.load(SeqCst), 8 * (m * k + k * n));
    }
}

#[test]
fn one_large_product_is_spread_over_all_devices() {
    let random = &mut Rng::with_seed(4);
    let listed = Settings {
        devices: Some(vec![1, 0, 1]),
        device_memory_limit: Some(2 << 20),
        ..settings(Backend::Gpu)
    };
    let context = context(&Machine::new(2, PLENTY), listed);
    Case::<f32>::new(random, extent(1000, 1100, 1000)).verify(&context);
    Case::<f32>::new(random, Extent { batch: 70, ..extent(250, 250, 250) }).verify(&context);
    assert_eq!(context.stats().device_calls, [2, 2, 2]);
}

#[test]
fn threads_take_devices_in_exact_turns_and_share_a_tiny_limit() {
    let machine = Machine::new(3, PLENTY);
    let context = &context(
        &machine,
        Settings { device_memory_limit: Some(40_000), ..settings(Backend::Gpu) },
    );
    thread::scope(|scope| {
        for seed in 0..16 {
            scope.spawn(move || {
                let random = &mut Rng::with_seed(seed);
                for _ in 0..60 {
                    let extent = random_extent(random, 60);
                    Case::<f64>::new(random, extent).verify(context);
                }
            });
        }
    });
    assert_eq!(context.stats().device_calls, [320; 3]);
    assert!(machine.most_allocated.load(SeqCst) <= 3 * 40_000);
    assert!(context.stats().host_bytes <= settings(Backend::Gpu).host_memory_limit);
}

#[test]
fn warm_calls_create_nothing_and_closing_frees_everything() {
    let (random, machine) = (&mut Rng::with_seed(5), Machine::new(1, PLENTY));
    let context = context(&machine, settings(Backend::Gpu));
    Case::<f64>::new(random, Extent { batch: 9, ..extent(40, 40, 40) }).verify(&context);
    for _ in 0..10_000 {
        let extent = random_extent(random, 20);
        Case::<f64>::new(random, extent).verify(&context);
    }
    assert_eq!(machine.creations.load(SeqCst), 2, "one lane and one workspace");
    drop(context);
    assert_eq!(machine.allocated.load(SeqCst), 0);
}

#[test]
fn scoring_is_right_in_one_launch_and_in_tiles() {
    let random = &mut Rng::with_seed(6);
    for (rows, features, uploads) in
        [(1, 30, false), (7, 9, false), (900, 30, true), (1, 3000, true)]
    {
        let machine = Machine::new(1, PLENTY);
        let case = Case {
            finish: Finish::Logistic { intercept: 0.5 },
            ..Case::new(random, extent(rows, 1, features))
        };
        case.verify(&context(&machine, limited(50_000)));
        assert_eq!(machine.uploaded_bytes.load(SeqCst) > 0, uploads);
    }
}

#[test]
fn tiles_shrink_when_the_device_has_less_than_the_limit() {
    let case = Case::<f64>::new(&mut Rng::with_seed(7), extent(200, 200, 200));
    case.verify(&context(&Machine::new(1, 100_000), limited(PLENTY)));
    let (outcome, c) = case.run(&context(&Machine::new(1, 100), limited(PLENTY)));
    let shortage = "no workspace under deviceMemoryLimit: the device is full";
    assert_eq!(outcome, Err(Error::OutOfMemory(shortage.into())));
    assert!(c == case.arrays[2]);
}

#[test]
fn auto_falls_back_only_while_the_output_is_untouched() {
    let blend = Finish::Blend { beta: 2.0 };
    let case =
        Case::<f64> { finish: blend, ..Case::new(&mut Rng::with_seed(9), extent(600, 600, 600)) };
    let expected = case.expected();
    let (mut fallbacks, mut errors) = (0, 0);
    for failure_at in (0..400).step_by(37) {
        let machine = Machine::new(1, PLENTY);
        machine.failure_at.store(failure_at, SeqCst);
        let context =
            context(&machine, Settings { backend: Backend::Auto, threads: 1, ..limited(1 << 20) });
        let (outcome, c) = case.run(&context);
        assert_eq!(context.stats()[Activity::Fallback].count, outcome.is_ok().into());
        assert!(if outcome.is_ok() { c == expected } else { c != case.arrays[2] });
        *(if outcome.is_ok() { &mut fallbacks } else { &mut errors }) += 1;

        let operations = machine.operations.load(SeqCst);
        assert!(case.run(&context) == (Ok(()), expected.clone()));
        assert_eq!(machine.operations.load(SeqCst), operations, "a broken GPU is left alone");
    }
    assert!(fallbacks > 0 && errors > 0, "{fallbacks} fallbacks, {errors} errors");
}
