//! Resident rows and passes over them, against a naive loop.

use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::pass::{Centres, Draw, List, Loss, Point, Question, Scatter, Shape, Sums};
use firesteel_core::{Error, NativeArray, Precision, Result};

use super::simulated::Machine;
use super::{context, settings};
use crate::Grouping::{Apart, Together};
use crate::{
    Backend, Batch, Context, DeviceChoice, Labels, Partition, RowOptions, RowWriter, Settings,
    SparseIndex,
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
    /// Partitions' numbers, each with a row's.
    wanted: [[f64; 2]; 4],
}

impl Data {
    pub(super) fn new(seed: u64, rows: usize, sets: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let row = |_| Row {
            values: [(); WIDTH].map(|()| if random.bool() { random.f64() * 3.0 } else { 0.0 }),
            label: random.usize(..sets.max(2)),
            weight: random.u8(0..4).into(),
        };
        let far = |percent: usize| [0.0, (rows * percent / 100) as f64];
        let wanted = [far(70), far(0), [1.0, 5.0], far(37)];
        let rows = (0..rows).map(row).collect();
        let numbers = (0..(WIDTH + 1) * sets + 2 * WIDTH).map(|_| random.f64() - 0.5);
        let (numbers, centres) = (numbers.collect(), [(); 5 * WIDTH].map(|()| random.f64() * 2.0));
        let norms = centres.chunks(WIDTH).map(|it| it.iter().map(|x| x * x).sum()).collect();
        Self { rows, sets, numbers, centres, norms, wanted }
    }

    fn point(&self) -> Point<'_> {
        let (coefficients, rest) = self.numbers.split_at(WIDTH * self.sets);
        let (intercepts, rest) = rest.split_at(self.sets);
        let (shape, (origin, bounds)) =
            (Shape { width: WIDTH, sets: self.sets }, rest.split_at(WIDTH));
        Point {
            shape,
            loss: Loss::Logistic,
            coefficients,
            intercepts,
            label_origin: 0.0,
            origin,
            bounds,
        }
    }

    fn question(&self) -> Question<'_> {
        Question::Sums(Sums::Gradient(self.point()))
    }

    /// One of each kind.
    pub(super) fn questions(&self) -> [Question<'_>; 6] {
        let (origin, bounds, norms, values) =
            (&[0.0; WIDTH], &[1e5; WIDTH], &self.norms, &self.centres);
        let centres = Centres {
            is_cosine: false,
            is_summed: true,
            longest_row: WIDTH,
            origin,
            bounds,
            norms,
            values,
            anchors: values,
        };
        [
            self.question(),
            Question::Sums(Sums::Scatter(Scatter {
                origin,
                label_origin: 1.0,
                norms: &[1e3; WIDTH + 2],
            })),
            Question::Sums(Sums::Clusters(centres)),
            Question::List(List::Nearest(centres)),
            Question::List(List::Draws(
                centres,
                Draw {
                    series: 1,
                    omitted: 0,
                    is_followed: false,
                    expected: 20.0,
                    states: &[[1.0, 2.0]],
                },
            )),
            Question::List(List::Rows(WIDTH, &self.wanted)),
        ]
    }

    fn sum(&self, context: &Context<Machine>, rows: &[&Partition<Machine>]) -> Result<Vec<f64>> {
        context.answer(rows, &self.question(), 2, Together).map(|all| all.concat())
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
                labels: &NativeArray::new(&mut labels),
                weights: Some(&NativeArray::new(&mut weights)),
                rows: rows.len(),
            };
            writer.add(context, &batch, 0)?;
        }
        Ok(())
    }

    pub(super) fn keep(
        &self,
        context: &Context<Machine>,
        options: RowOptions,
    ) -> Result<Option<Partition<Machine>>> {
        let mut writer = RowWriter::keeping(context, options)?;
        self.write(context, &mut writer)?;
        Ok(writer.finish(context)?.1)
    }

    fn sums(&self, context: &Context<Machine>) -> Result<Vec<f64>> {
        let partition = self.keep(context, OPTIONS)?.unwrap();
        self.sum(context, &[&partition])
    }

    fn assert_right(&self, sums: &[f64]) {
        let Point { shape: Shape { sets, .. }, coefficients, intercepts, origin, .. } =
            self.point();
        let mut expected = vec![0.0; sums.len()];
        for Row { values, label, weight } in &self.rows {
            let x: Vec<_> = values.iter().zip(origin).map(|(x, c)| x - c).chain([1.0]).collect();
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

pub(super) const OPTIONS: RowOptions = RowOptions {
    width: WIDTH,
    storage: Precision::Double,
    threads: 2,
    device: DeviceChoice::Next,
    can_recompute: false,
    number: 0,
    labels: Labels::Classes,
};

fn limited(backend: Backend, device_memory_limit: usize) -> Settings {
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
    let partition = data.keep(&context, OPTIONS).unwrap().unwrap();
    let bytes = partition.residence().device_bytes;
    for _ in 0..10 {
        data.sum(&context, &[&partition]).unwrap();
    }
    assert!((bytes..bytes + 10_000).contains(&machine.uploaded_bytes.load(SeqCst)));
}

#[test]
fn rows_beyond_the_device_stream_through_and_give_the_same_bits() {
    let (machine, data) = (Machine::new(1, 1 << 30), Data::new(6, 3000, 3));
    let context = context(&machine, limited(Backend::Gpu, 400_000));
    let partitions = [(); 3].map(|()| data.keep(&context, OPTIONS).unwrap().unwrap());
    let [first, second, third] = partitions.each_ref().map(Partition::residence);
    assert!(first.host_bytes == 0 && second.host_bytes > 0 && second.device_bytes > 0);
    assert!(third.device_bytes < third.host_bytes / 10);

    let sums = partitions.each_ref().map(|rows| data.sum(&context, &[rows]).unwrap());
    data.assert_right(&sums[0]);
    assert!(sums[0] == sums[1] && sums[0] == sums[2]);
    assert!(machine.most_allocated.load(SeqCst) <= 400_000);
}

#[test]
fn rows_beyond_the_host_limit_are_refused_or_summed_as_they_pass() {
    let (machine, data) = (Machine::new(0, 0), Data::new(7, 3000, 1));
    let context =
        context(&machine, Settings { host_memory_limit: 400_000, ..settings(Backend::Cpu) });
    let kept = data.keep(&context, OPTIONS).unwrap().unwrap();
    let Err(Error::OutOfMemory(message)) = data.keep(&context, OPTIONS) else { panic!("they fit") };
    assert!(message.contains("hostMemoryLimit, which is 400000 bytes"), "{message}");
    assert!(data.keep(&context, RowOptions { can_recompute: true, ..OPTIONS }).unwrap().is_none());

    let mut writer = RowWriter::answering(&context, OPTIONS, data.question().encode()).unwrap();
    data.write(&context, &mut writer).unwrap();
    assert_eq!(writer.finish_answer(&context), data.sum(&context, &[&kept]));
}

#[test]
fn an_assigned_device_beats_the_turns_and_partitions_add_in_order() {
    let (machine, data) = (Machine::new(3, 1 << 30), Data::new(8, 1500, 1));
    let context =
        context(&machine, Settings { devices: Some(vec![2, 0]), ..limited(Backend::Gpu, 1 << 21) });
    let keep = |device| data.keep(&context, RowOptions { device, ..OPTIONS }).map(Option::unwrap);
    let assigned = [(); 2].map(|()| keep(DeviceChoice::Ordinal(0)).unwrap());
    let one = data.sum(&context, &[&assigned[0]]).unwrap();
    data.sum(&context, &[&assigned[1]]).unwrap();
    assert_eq!(context.stats().device_calls, [0, 2]);
    assert!(matches!(keep(DeviceChoice::Ordinal(1)), Err(Error::InvalidArgument(_))));

    let in_turn = [0, 1, 2].map(|turn| keep(DeviceChoice::Turn(turn)).unwrap());
    let three = data.sum(&context, &in_turn.each_ref()).unwrap();
    assert_eq!(context.stats().device_calls, [1, 3]);
    assert_eq!(three, one.iter().map(|sum| sum + sum + sum).collect::<Vec<_>>());
    assert_eq!(context.answer(&in_turn.each_ref(), &data.question(), 2, Apart), Ok(vec![one; 3]));
}

#[test]
fn every_question_has_one_answer_wherever_the_rows_are() {
    let data = Data::new(10, 4000, 5);
    let questions = data.questions();
    // One limit, and so one size of chunk. The second set of rows lies mostly beyond it.
    let [on_cpu, on_gpu] = [Backend::Cpu, Backend::Gpu].map(|backend| {
        let settings = Settings { host_memory_limit: 1 << 20, ..limited(backend, 400_000) };
        let context = context(&Machine::new(1, 1 << 30), settings);
        let partitions = [(); 2].map(|()| data.keep(&context, OPTIONS).unwrap().unwrap());
        assert!(partitions[1].residence().host_bytes > 0);
        questions.map(|question| {
            let message = question.encode();
            let question = Question::decode(&message).unwrap();
            assert!(Question::decode(&message[..message.len() - 1]).is_err());
            let apart = context.answer(&partitions.each_ref(), &question, 2, Apart).unwrap();
            assert!(!apart[0].is_empty() && apart[0] == apart[1]);
            let mut writer = RowWriter::answering(&context, OPTIONS, message).unwrap();
            data.write(&context, &mut writer).unwrap();
            let passing = writer.finish_answer(&context).unwrap();
            assert!(backend == Backend::Gpu || passing == apart[0]);
            apart[0].clone()
        })
    });
    for (cpu, gpu) in on_cpu.iter().zip(&on_gpu) {
        assert_eq!(cpu.len(), gpu.len());
        assert!(cpu.iter().zip(gpu).all(|(cpu, gpu)| (cpu - gpu).abs() < 1e-8));
    }
}

#[test]
fn a_total_made_on_the_device_has_the_bits_of_one_made_on_the_host() {
    let context = context(&Machine::new(1, 1 << 22), settings(Backend::Gpu));
    // Each is one dense batch.
    let partitions =
        [11, 12, 13].map(|seed| Data::new(seed, 600, 1).keep(&context, OPTIONS).unwrap().unwrap());
    let scatter = Scatter { origin: &[0.7; WIDTH], label_origin: 0.3, norms: &[1e3; WIDTH + 2] };
    let ask = |grouping| {
        context.answer(&partitions.each_ref(), &Question::Sums(Sums::Scatter(scatter)), 1, grouping)
    };
    let apart = ask(Apart).unwrap();
    let total = (0..apart[0].len()).map(|at| apart[0][at] + apart[1][at] + apart[2][at]);
    assert_eq!(ask(Together), Ok(vec![total.collect()]));
}

#[test]
fn a_series_of_draws_measures_only_new_centres_and_then_frees_its_distances() {
    let data = Data::new(14, 3000, 1);
    let Question::List(List::Draws(all, alone)) = data.questions()[4] else { panic!("not a draw") };
    for backend in [Backend::Cpu, Backend::Gpu] {
        let context = context(&Machine::new(1, 1 << 22), settings(backend));
        let partition = data.keep(&context, OPTIONS).unwrap().unwrap();
        let held = context.stats().resident_host_bytes;
        let ask = |centres: Centres, draw| {
            let question = Question::List(List::Draws(centres, draw));
            context.answer(&[&partition], &question, 2, Together).unwrap().concat()
        };
        let first =
            Centres { norms: &all.norms[..2], values: &all.values[..2 * WIDTH], ..all.from(0) };
        let (series, later) =
            (Draw { series: 2, ..alone }, Draw { series: 2, omitted: 2, ..alone });
        assert!(ask(all.from(2), later)[2].is_nan());
        assert_eq!(ask(first, Draw { is_followed: true, ..series }), ask(first, alone));
        let [kept, fresh] = [ask(all.from(2), later), ask(all, alone)];
        assert_eq!(kept.len(), fresh.len());
        assert!(kept.iter().zip(fresh).all(|(kept, fresh)| (kept - fresh).abs() < 1e-8));
        assert_eq!(context.stats().resident_host_bytes, held);
    }
}
