//! Resident rows and passes over them, against a naive loop.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::passes::{Assign, Gradient, Margins, Output, Request};
use firesteel_core::rows::{Columns, Kind};
use firesteel_core::{Error, message};

use super::rows::{Data, OPTIONS, Row, WIDTH, assert_close, finished, limited, numbers};
use super::simulated::Machine;
use super::{context, settings};
use crate::{Backend, DeviceChoice, Partition, RowOptions, Settings};

#[test]
fn every_back_end_sums_as_a_naive_loop_does_and_frees_the_rows() {
    for (seed, rows, sets) in [(1, 1, 1), (2, 5000, 1), (3, 5000, 2), (4, 3000, 7)] {
        for backend in [Backend::Cpu, Backend::Gpu, Backend::Auto] {
            let (data, context) = (
                Data::new(seed, rows, sets),
                context(&Machine::new(1, 1 << 22), settings(backend)),
            );
            data.assert_right(&data.sums(&context).unwrap());
            let stats = context.stats();
            assert_eq!((stats.resident_host_bytes, stats.resident_device_bytes), (0, 0));
            if rows > 1 {
                assert_eq!(stats.cpu_calls, u64::from(backend == Backend::Cpu));
            }
        }
    }
}

#[test]
fn dense_rows_of_weight_0_have_no_part_in_a_pass_over_sparse_ones() {
    let mut data = Data::new(5, 1400, 1);
    data.rows[..700].iter_mut().for_each(|row| row.weight = 0.0);
    let Request::Draw(mut draw) = data.draw(0..5, false) else { unreachable!() };
    let centres = &mut Arc::get_mut(&mut draw).unwrap().centres;
    centres.features = Some(Columns((0..WIDTH as u32).collect()));
    let request = Request::Draw(draw);
    let [on_cpu, on_gpu] = [Backend::Cpu, Backend::Gpu].map(|backend| {
        let context = context(&Machine::new(1, 1 << 22), settings(backend));
        let partition = data.keep(&context, OPTIONS).unwrap();
        numbers(finished(&context, &[&partition], &request).unwrap())
    });
    assert_eq!(on_gpu, on_cpu);
}

#[test]
fn rows_that_fit_are_uploaded_once() {
    let (machine, data) = (Machine::new(1, 1 << 22), Data::new(5, 5000, 1));
    let context = context(&machine, settings(Backend::Gpu));
    let partition = data.keep(&context, OPTIONS).unwrap();
    let bytes = partition.footprint().device_bytes;
    for _ in 0..10 {
        data.sum(&context, &[&partition]).unwrap();
    }
    assert!((bytes..bytes + 10_000).contains(&machine.uploaded_bytes.load(SeqCst)));
}

#[test]
fn rows_beyond_the_device_stream_through_and_give_the_same_bits() {
    let (machine, data) = (Machine::new(1, 1 << 30), Data::new(6, 3000, 3));
    let context = context(&machine, limited(Backend::Gpu, 400_000));
    let partitions = [(); 3].map(|()| data.keep(&context, OPTIONS).unwrap());
    let [first, second, third] = partitions.each_ref().map(Partition::footprint);
    assert!(first.host_bytes == 0 && second.host_bytes > 0 && second.device_bytes > 0);
    assert!(third.device_bytes < third.host_bytes / 10);

    let sums = partitions.each_ref().map(|rows| data.sum(&context, &[rows]).unwrap());
    data.assert_right(&sums[0]);
    assert!(sums[0] == sums[1] && sums[0] == sums[2]);
    assert!(machine.most_allocated.load(SeqCst) <= 400_000);
}

#[test]
fn rows_beyond_the_host_limit_are_refused() {
    let (machine, data) = (Machine::new(0, 0), Data::new(7, 3000, 1));
    let context =
        context(&machine, Settings { host_memory_limit: 400_000, ..settings(Backend::Cpu) });
    let _kept = data.keep(&context, OPTIONS).unwrap();
    let Err(Error::OutOfMemory(message)) = data.keep(&context, OPTIONS) else { panic!("they fit") };
    assert!(message.contains("hostMemoryLimit, which is 400000 bytes"), "{message}");
}

#[test]
fn an_assigned_device_beats_the_turns_and_partitions_add_in_order() {
    let (machine, data) = (Machine::new(3, 1 << 30), Data::new(8, 1500, 1));
    let context =
        context(&machine, Settings { devices: Some(vec![2, 0]), ..limited(Backend::Gpu, 1 << 21) });
    let keep = |device| data.keep(&context, RowOptions { device, ..OPTIONS });
    let assigned = [(); 2].map(|()| keep(DeviceChoice::Ordinal(0)).unwrap());
    let one = context.run_pass(&[&assigned[0]], &data.gradient(), 2, false);
    data.sum(&context, &[&assigned[1]]).unwrap();
    assert_eq!(context.stats().device_calls, [0, 2]);
    assert!(matches!(keep(DeviceChoice::Ordinal(1)), Err(Error::InvalidArgument(_))));

    let in_turn = [0, 1, 2].map(|turn| keep(DeviceChoice::Turn(turn)).unwrap());
    let three = data.sum(&context, &in_turn.each_ref()).unwrap();
    assert_eq!(context.stats().device_calls, [1, 3]);
    let merged = Output::merge_all(std::iter::repeat_n(one.clone(), 3)).unwrap();
    assert_eq!(three, numbers(data.gradient().finish(merged).unwrap()));
    let apart =
        in_turn.each_ref().map(|rows| context.run_pass(&[rows], &data.gradient(), 2, false));
    assert_eq!(apart.to_vec(), vec![one; 3]);
}

#[test]
fn every_pass_has_one_result_wherever_the_rows_are() {
    let data = Data::new(10, 4000, 5);
    // One limit, and so one size of chunk. The second set of rows lies mostly beyond it.
    let [on_cpu, on_gpu] = [Backend::Cpu, Backend::Gpu].map(|backend| {
        let settings = Settings { host_memory_limit: 2 << 20, ..limited(backend, 400_000) };
        let context = context(&Machine::new(1, 1 << 30), settings);
        let partitions = [(); 2].map(|()| data.keep(&context, OPTIONS).unwrap());
        assert!(partitions[1].footprint().host_bytes > 0);
        data.requests().map(|request| {
            let bytes = message::encode(&request).unwrap();
            let request: Request = message::decode(&bytes).unwrap();
            assert!(message::decode::<Request>(&bytes[..bytes.len() - 1]).is_err());
            let apart = partitions
                .each_ref()
                .map(|rows| context.run_pass(&[rows], &request, 2, false).unwrap());
            assert!(apart[0] != request.start() && apart[0] == apart[1]);
            assert_eq!(message::decode(&message::encode(&apart[0]).unwrap()), Ok(apart[0].clone()));
            numbers(request.finish(apart[0].clone()).unwrap())
        })
    });
    on_cpu.iter().zip(&on_gpu).for_each(|(cpu, gpu)| assert_close(cpu, gpu));
}

#[test]
fn predictions_are_those_of_a_naive_loop() {
    let data = Data::new(15, 3000, 3);
    let Margins { coefficients, intercepts, origin, .. } = data.model();
    let (mut margins, mut nearest) = (Vec::new(), Vec::new());
    for Row { values, .. } in &data.rows {
        let term = |j: usize, set: usize| (values[j] - origin[j]) * coefficients[j * 3 + set];
        margins.extend(
            (0..3).map(|set| (0..WIDTH).map(|j| term(j, set)).sum::<f64>() + intercepts[set]),
        );
        let distance = |at: &usize| -> f64 {
            (0..WIDTH).map(|j| (values[j] - data.centres[at * WIDTH + j]).powi(2)).sum()
        };
        nearest.push((0..5).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap() as f64);
    }
    let recomputable = RowOptions { can_recompute: true, ..OPTIONS };
    for (backend, devices, options) in [
        (Backend::Cpu, 1, OPTIONS),
        (Backend::Gpu, 1, OPTIONS),
        (Backend::Gpu, 3, OPTIONS),
        (Backend::Gpu, 1, recomputable),
    ] {
        let settings = Settings { host_memory_limit: 64 << 20, ..limited(backend, 100_000) };
        let context = context(&Machine::new(devices, 1 << 30), settings);
        let rows = data.keep(&context, options).unwrap();
        let predict = |request: Request| {
            let each = request.sizes().row_values;
            let mut all = vec![f64::NAN; data.rows.len() * each];
            let take = |first: usize, values: &[f64]| {
                all[first..][..values.len()].copy_from_slice(values);
                Ok(())
            };
            context.predict(&rows, |_| Ok(request.clone()), take).map(|()| all).unwrap()
        };
        assert_close(&predict(data.model().into()), &margins);
        assert_close(
            &predict(Assign { centres: data.centres(0..5), is_unchecked: false }.into()),
            &nearest,
        );
    }
}

#[test]
fn rows_are_read_back_as_they_were_given() {
    let mut data = Data::new(16, 3000, 2);
    data.rows.iter_mut().for_each(|row| row.weight += 1.0);
    for (backend, devices) in [(Backend::Cpu, 1), (Backend::Gpu, 1), (Backend::Gpu, 3)] {
        let settings = Settings { host_memory_limit: 64 << 20, ..limited(backend, 100_000) };
        let context = context(&Machine::new(devices, 1 << 30), settings);
        let partition = data.keep(&context, OPTIONS).unwrap();
        let mut found = vec![[0.0; WIDTH]; data.rows.len()];
        for kind in Kind::ALL {
            let mut latest = None;
            for (index, [_, count]) in partition.chunk_sizes(kind).into_iter().enumerate() {
                let mut values = vec![f64::NAN; count];
                let array = firesteel_core::NativeArray::new(&mut values);
                let rows = context.read_rows(&partition, kind, index, &array).unwrap();
                for (row, &position) in rows.positions.iter().enumerate() {
                    assert!(latest.replace(position) < Some(position));
                    let own = &mut found[position as usize];
                    if kind == Kind::Dense {
                        own.copy_from_slice(&values[row * WIDTH..][..WIDTH]);
                        continue;
                    }
                    for at in rows.pointers[row] as usize..rows.pointers[row + 1] as usize {
                        own[rows.columns[at] as usize] = values[at];
                    }
                }
            }
        }
        assert!(found.iter().zip(&data.rows).all(|(own, given)| *own == given.values));
    }
}

#[test]
fn a_set_spreads_over_the_devices_and_its_bits_repeat() {
    let run_all = |devices: usize, rows: usize, options: RowOptions| {
        let data = Data::new(17, rows, 1);
        let context = context(&Machine::new(devices, 1 << 30), limited(Backend::Gpu, 400_000));
        let run = || {
            let rows = data.keep(&context, options).unwrap();
            let run = |request| finished(&context, &[&rows], &request).unwrap();
            data.requests().map(|request| numbers(run(request)))
        };
        let results = run();
        let used = context.stats().device_calls.iter().filter(|&&calls| calls > 0).count();
        // The second set starts on another device.
        assert_eq!(results, run());
        data.assert_right(&results[0]);
        (results, used)
    };
    let ((alone, _), (spread, used)) = (run_all(1, 5000, OPTIONS), run_all(3, 5000, OPTIONS));
    assert_eq!(used, 3);
    // The results include the rows that k-means draws and fetches.
    alone.iter().zip(&spread).for_each(|(alone, spread)| assert_close(alone, spread));
    assert_eq!(run_all(3, 400, OPTIONS).1, 1);
    assert_eq!(run_all(3, 5000, RowOptions { device: DeviceChoice::Turn(1), ..OPTIONS }).1, 1);
}

#[test]
fn a_request_whose_lengths_disagree_is_refused() {
    let (data, context) =
        (Data::new(16, 10, 1), context(&Machine::new(0, 0), settings(Backend::Cpu)));
    let rows = data.keep(&context, OPTIONS).unwrap();
    let short =
        Gradient { model: data.model(), exponents: [1].into(), ..Gradient::default() }.into();
    let refusal = Error::InvalidArgument("a pass has 1 bounds".into());
    assert_eq!(context.run_pass(&[&rows], &short, 1, false), Err(refusal));
}

#[test]
fn a_total_made_on_the_device_has_the_bits_of_results_merged_on_the_host() {
    let context = context(&Machine::new(1, 1 << 22), settings(Backend::Gpu));
    // Each is one dense batch.
    let partitions = [11, 12, 13].map(|seed| {
        Data::new(seed, 600, 1)
            .keep(&context, RowOptions { number: seed as usize - 11, ..OPTIONS })
            .unwrap()
    });
    for request in Data::new(11, 600, 1).requests() {
        let apart =
            partitions.iter().rev().map(|rows| context.run_pass(&[rows], &request, 1, false));
        let merged = request.finish(Output::merge_all(apart).unwrap());
        assert_eq!(merged, finished(&context, &partitions.each_ref(), &request));
    }
}

#[test]
fn a_series_of_draws_measures_only_new_centres_and_then_frees_its_distances() {
    let data = Data::new(14, 3000, 1);
    for backend in [Backend::Cpu, Backend::Gpu] {
        let context = context(&Machine::new(1, 1 << 22), settings(backend));
        let partition = data.keep(&context, OPTIONS).unwrap();
        let held = context.stats().resident_host_bytes;
        let draw = |centres, is_kept| {
            let request = data.draw(centres, is_kept);
            finished(&context, &[&partition], &request).unwrap()
        };
        assert_eq!(draw(2..5, false), Output::ColumnLost);
        assert_eq!(draw(0..2, false), draw(0..2, true));
        assert_close(&numbers(draw(2..5, false)), &numbers(draw(0..5, false)));
        assert_eq!(context.stats().resident_host_bytes, held);
    }
}

#[test]
fn a_task_keeps_to_the_gpus_that_it_was_assigned() {
    let (data, machine) = (Data::new(18, 5000, 1), Machine::new(3, 1 << 30));
    let context = std::sync::Arc::new(context(&machine, limited(Backend::Gpu, 400_000)));
    super::ASSIGNED_GPUS.set(0b010);
    for _ in 0..3 {
        data.assert_right(&data.sums(&context).unwrap());
        assert_eq!(context.location_of(fastrand::usize(..9)), Ok(crate::Location::Device(1)));
    }
    let calls = context.stats().device_calls;
    assert!(matches!(calls[..], [0, (1..), 0]), "{calls:?}");
}
