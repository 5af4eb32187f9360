//! Resident rows and passes over them, against a naive loop.

use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::glm::{Family, Glm, Link};
use firesteel_core::kmeans::Centres;
use firesteel_core::passes::{
    Assign, Clusters, DerivedColumn, Draw, Fetch, Gradient, Gram, Margins, Output, Request,
    Reweighting, RowId, Shape,
};
use firesteel_core::random::Generator;
use firesteel_core::rows::Kind;
use firesteel_core::{Error, Loss, NativeArray, Precision, Result, message};

use super::simulated::Machine;
use super::{context, settings};
use crate::{
    Backend, Batch, Context, DeviceChoice, Labels, Partition, RowOptions, RowWriter, Settings,
    SparseIndex, SpillOptions,
};

const WIDTH: usize = 13;

#[derive(Clone)]
struct Row {
    values: [f64; WIDTH],
    label: usize,
    weight: f64,
}

/// Rows that alternate, a batch at a time, between dense and sparse, and a model to sum them at.
pub(super) struct Data {
    rows: Vec<Row>,
    sets: usize,
    numbers: Vec<f64>,
    centres: [f64; 5 * WIDTH],
    norms: Vec<f64>,
    wanted: [RowId; 4],
}

impl Data {
    pub(super) fn new(seed: u64, rows: usize, sets: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let row = |_| Row {
            values: [(); WIDTH].map(|()| if random.bool() { random.f64() * 3.0 } else { 0.0 }),
            label: random.usize(..sets.max(2)),
            weight: random.u8(0..4).into(),
        };
        let far = |percent: usize| RowId { partition: 0, row: rows * percent / 100 };
        let wanted = [far(70), far(0), RowId { partition: 1, row: 5 }, far(37)];
        let rows = (0..rows).map(row).collect();
        let numbers = (0..(WIDTH + 1) * sets + 2 * WIDTH).map(|_| random.f64() - 0.5);
        let (numbers, centres) = (numbers.collect(), [(); 5 * WIDTH].map(|()| random.f64() * 2.0));
        let norms = centres.chunks(WIDTH).map(|it| it.iter().map(|x| x * x).sum()).collect();
        Self { rows, sets, numbers, centres, norms, wanted }
    }

    /// Gives weight 0 to all but the first rows.
    pub(super) fn weighing(mut self, first: usize) -> Self {
        self.rows.iter_mut().skip(first).for_each(|row| row.weight = 0.0);
        self
    }

    pub(super) fn model(&self) -> Margins {
        let (coefficients, rest) = self.numbers.split_at(WIDTH * self.sets);
        Margins {
            shape: Shape { width: WIDTH, sets: self.sets },
            coefficients: coefficients.into(),
            intercepts: rest[..self.sets].into(),
            origin: rest[self.sets..][..WIDTH].into(),
            adds_offsets: false,
        }
    }

    fn gradient(&self) -> Request {
        let exponents = [9; WIDTH + 1].into();
        Gradient { model: self.model(), loss: Loss::default(), exponents, slope_norm: 200.0 }.into()
    }

    fn centres(&self, which: std::ops::Range<usize>) -> Centres {
        Centres {
            is_cosine: false,
            is_by_feature: false,
            features: None,
            longest_row: WIDTH,
            origin: vec![0.0; WIDTH],
            values: self.centres[which.start * WIDTH..which.end * WIDTH].into(),
            norms: self.norms[which].into(),
        }
    }

    /// A draw that builds on the distances from the centres before these.
    fn draw(&self, which: std::ops::Range<usize>, is_kept: bool) -> Request {
        let distances = DerivedColumn { id: 1, needs: which.start, makes: which.end, is_kept };
        let generators = (2..5).map(|seed| Generator(1 << 32 | seed)).collect();
        Draw { centres: self.centres(which), distances, expected: 20.0, generators }.into()
    }

    /// A request for each pass that has a result.
    pub(super) fn requests(&self) -> [Request; 6] {
        let (bounds, anchors) = (vec![1e5; WIDTH], self.centres.into());
        let glm = Glm { family: Family::Poisson, link: Link::Log };
        let step = Reweighting { glm, coefficients: vec![0.01; WIDTH], intercept: 0.2 };
        [
            self.gradient(),
            gram(None),
            Clusters { centres: self.centres(0..5), is_summed: true, bounds, anchors }.into(),
            gram(Some(step)),
            self.draw(0..5, false),
            Fetch { width: WIDTH, longest_row: WIDTH, rows: self.wanted.into() }.into(),
        ]
    }

    pub(super) fn sum(
        &self,
        context: &Context<Machine>,
        rows: &[&Partition<Machine>],
    ) -> Result<Vec<f64>> {
        finished(context, rows, &self.gradient()).map(numbers)
    }

    fn write(&self, context: &Context<Machine>, writer: &mut RowWriter<Machine>) -> Result<()> {
        for (number, rows) in self.rows.chunks(700).enumerate() {
            let is_sparse = number % 2 == 1;
            let (mut values, mut columns, mut pointers) = (Vec::new(), Vec::new(), vec![0]);
            for row in rows {
                let stored = (0..).zip(row.values).filter(|entry| !is_sparse || entry.1 != 0.0);
                stored.for_each(|(column, value)| _ = (columns.push(column), values.push(value)));
                pointers.push(values.len() as i32);
            }
            let (mut labels, mut weights): (Vec<_>, Vec<_>) =
                rows.iter().map(|row| (row.label as f64, row.weight)).unzip();
            let (pointers, columns) =
                (NativeArray::new(&mut pointers), NativeArray::new(&mut columns));
            let batch = Batch {
                values: &NativeArray::new(&mut values),
                index: is_sparse.then_some(SparseIndex { pointers: &pointers, columns: &columns }),
                labels: Some(&NativeArray::new(&mut labels)),
                weights: Some(&NativeArray::new(&mut weights)),
                offsets: None,
                numbers: None,
                rows: 0..rows.len(),
            };
            writer.add(context, &batch, 0)?;
        }
        Ok(())
    }

    pub(super) fn keep(
        &self,
        context: &Context<Machine>,
        options: RowOptions,
    ) -> Result<Partition<Machine>> {
        self.keep_or_spill(context, options, None)
    }

    pub(super) fn keep_or_spill(
        &self,
        context: &Context<Machine>,
        options: RowOptions,
        spill: Option<SpillOptions>,
    ) -> Result<Partition<Machine>> {
        let mut writer = RowWriter::new(context, options, spill)?;
        self.write(context, &mut writer)?;
        Ok(writer.finish(context)?.1)
    }

    fn sums(&self, context: &Context<Machine>) -> Result<Vec<f64>> {
        let partition = self.keep(context, OPTIONS)?;
        self.sum(context, &[&partition])
    }

    pub(super) fn assert_right(&self, sums: &[f64]) {
        let (_extra, sums) = sums.split_last().unwrap();
        let Margins { shape: Shape { sets, .. }, coefficients, intercepts, origin, .. } =
            &self.model();
        let sets = *sets;
        let mut expected = vec![0.0; sums.len()];
        for Row { values, label, weight } in &self.rows {
            let x: Vec<_> = values.iter().zip(&**origin).map(|(x, c)| x - c).chain([1.0]).collect();
            let model =
                |j: usize, set: usize| coefficients.get(j * sets + set).unwrap_or(&intercepts[set]);
            let odds = |set: usize| (0..=WIDTH).map(|j| x[j] * model(j, set)).sum::<f64>().exp();
            // A binomial model's one set belongs to class 1, and class 0 has a margin of 0.
            let pivot = usize::from(sets == 1);
            let odds: Vec<_> = std::iter::repeat_n(1.0, pivot).chain((0..sets).map(odds)).collect();
            let total: f64 = odds.iter().sum();
            expected[sums.len() - 1] -= weight * (odds[*label] / total).ln();
            for (index, sum) in expected[..sums.len() - 1].iter_mut().enumerate() {
                let class = index % sets + pivot;
                *sum +=
                    weight * (odds[class] / total - f64::from(class == *label)) * x[index / sets];
            }
        }
        for (actual, expected) in sums.iter().zip(expected) {
            assert!((actual - expected).abs() < 1e-8, "{actual} is not {expected}");
        }
    }
}

fn gram(reweighting: Option<Reweighting>) -> Request {
    let (origin, norms) = (vec![0.7; WIDTH], vec![1e3; WIDTH + 2]);
    Gram { width: WIDTH, origin, label_origin: 0.3, norms, reweighting }.into()
}

pub(super) fn finished(
    context: &Context<Machine>,
    rows: &[&Partition<Machine>],
    request: &Request,
) -> Result<Output> {
    request.finish(context.run_pass(rows, request, 2, true)?)
}

/// Every number in a finished result.
pub(super) fn numbers(output: Output) -> Vec<f64> {
    match output {
        Output::Gradient(it) => [it.coefficients, it.intercepts, vec![it.loss, it.extra]].concat(),
        Output::Gram(it) => {
            let totals = vec![it.totals.weight, it.totals.label, it.totals.label_squares];
            [it.products, it.features, it.with_label, totals].concat()
        }
        Output::Clusters(it) => [&it.rows, bytemuck::cast_slice(&it.tallies)].concat(),
        Output::Draw(it) => {
            let candidates = it.candidates.iter().flat_map(|(id, key)| [id.row as f64, *key]);
            candidates.chain([it.total]).collect()
        }
        Output::Fetch(rows) => {
            let mut all = vec![0.0; rows.len() * WIDTH];
            for (row, whole) in rows.iter().zip(all.chunks_mut(WIDTH)) {
                row.entries().for_each(|(feature, value)| whole[feature as usize] = value);
            }
            all
        }
        other => panic!("{other:?} has no numbers"),
    }
}

fn assert_close(left: &[f64], right: &[f64]) {
    assert_eq!(left.len(), right.len());
    assert!(left.iter().zip(right).all(|(left, right)| (left - right).abs() < 1e-8));
}

pub(super) const OPTIONS: RowOptions = RowOptions {
    width: WIDTH,
    storage: Precision::Double,
    threads: 2,
    device: DeviceChoice::All,
    can_recompute: false,
    number: 0,
    partitions: 1,
    labels: Labels::Classes,
};

pub(super) fn limited(backend: Backend, device_memory_limit: usize) -> Settings {
    Settings { device_memory_limit: Some(device_memory_limit), ..settings(backend) }
}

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
