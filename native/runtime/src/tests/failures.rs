//! Fails each step of some work in turn. That must end in an error or in the CPU's answer, with the
//! inputs whole, the next run right, and nothing left over.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use firesteel_core::{Error, Extent, NativeArray, Precision, Result};

use super::simulated::Machine;
use super::{context, settings};
use crate::{Backend, Context, Matrix, Settings};

pub(super) type Shared = Arc<Context<Machine>>;

/// One run of some work: its matrices, and its results so far.
pub(super) struct Trial {
    pub(super) context: Shared,
    pub(super) results: Vec<Vec<f64>>,
    random: fastrand::Rng,
    /// Each with the values that it must keep, if it is an input.
    matrices: Vec<(Matrix<Machine>, Option<Vec<f64>>)>,
}

fn values(matrix: &Matrix<Machine>) -> Result<Vec<f64>> {
    let mut values = vec![0.0; matrix.len()];
    matrix.read_slice(&mut values).map(|()| values)
}

impl Trial {
    fn new(context: &Shared) -> Self {
        let (context, random) = (Arc::clone(context), fastrand::Rng::with_seed(1));
        Self { context, results: Vec::new(), random, matrices: Vec::new() }
    }

    /// Small whole numbers, half of them zeros.
    pub(super) fn numbers(&mut self, length: usize) -> Vec<f64> {
        (0..length).map(|_| f64::from(self.random.i8(-3..4) * self.random.i8(0..2))).collect()
    }

    fn matrix(&mut self, [rows, cols]: [usize; 2], is_input: bool) -> Result<Matrix<Machine>> {
        let (mut values, shape) = (self.numbers(rows * cols), [rows as i64, cols as i64]);
        let (array, all) = (NativeArray::new(&mut values), [0, rows * cols]);
        let matrix = Matrix::from_values(&self.context, shape, Precision::Double, &array, all)?;
        self.matrices.push((matrix.clone(), is_input.then_some(values)));
        Ok(matrix)
    }

    /// A matrix that must never change.
    pub(super) fn input(&mut self, shape: [usize; 2]) -> Result<Matrix<Machine>> {
        self.matrix(shape, true)
    }

    /// A matrix that a failure may leave partly written.
    pub(super) fn output(&mut self, shape: [usize; 2]) -> Result<Matrix<Machine>> {
        self.matrix(shape, false)
    }

    pub(super) fn report(&mut self, matrix: &Matrix<Machine>) -> Result<()> {
        values(matrix).map(|values| self.results.push(values))
    }

    fn check(self, expected: &[Vec<f64>], case: &str) {
        for (index, (ours, theirs)) in self.results.iter().zip(expected).enumerate() {
            let is_close = |(x, y): (&f64, &f64)| (x - y).abs() <= 1e-8 * y.abs().max(1.0);
            let is_right = ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_close);
            assert!(is_right, "result {index} is wrong after {case}");
        }
        for (index, (matrix, kept)) in self.matrices.iter().enumerate() {
            // Reading prefers a copy on the host, and an operation takes the device's.
            let read = values(matrix).unwrap();
            let computed = values(&matrix.copy(Precision::Double).unwrap()).unwrap();
            assert!(read == computed, "the copies of matrix {index} differ after {case}");
            assert!(kept.as_ref().is_none_or(|it| *it == read), "{case} changed matrix {index}");
        }
    }
}

/// Some work, and where it runs.
pub(super) struct Sweep<W> {
    pub(super) devices: usize,
    pub(super) device_limit: usize,
    /// The back ends under which the work reaches a device.
    pub(super) backends: &'static [Backend],
    pub(super) work: W,
}

impl<W: Fn(&mut Trial) -> Result<()>> Sweep<W> {
    fn open(&self, backend: Backend) -> (Machine, Shared) {
        let (machine, limit) = (Machine::new(self.devices, 1 << 30), Some(self.device_limit));
        let settings = Settings { threads: 1, device_memory_limit: limit, ..settings(backend) };
        let context = Arc::new(context(&machine, settings));
        // Under `auto`, this convinces the cost model that a GPU is worth starting.
        context.place_product(Extent { batch: 1, m: 4096, n: 4096, k: 4096 }, Precision::Double);
        (machine, context)
    }

    pub(super) fn run(&self) {
        let mut on_cpu = Trial::new(&self.open(Backend::Cpu).1);
        (self.work)(&mut on_cpu).unwrap();
        for &backend in self.backends {
            for is_shortage in [false, true] {
                self.fail_each_call(backend, is_shortage, &on_cpu.results);
            }
        }
        for &backend in [Backend::Cpu].iter().chain(self.backends) {
            self.starve_the_host(backend, &on_cpu.results);
        }
    }

    fn fail_each_call(&self, backend: Backend, is_shortage: bool, expected: &[Vec<f64>]) {
        let mut errors = 0;
        for call in 0.. {
            let (machine, context) = self.open(backend);
            let mut trial = Trial::new(&context);
            machine.is_shortage.store(is_shortage, SeqCst);
            machine.failure_at.store(call, SeqCst);
            let outcome = (self.work)(&mut trial);
            let has_failed = machine.operations.load(SeqCst) > call;
            machine.failure_at.store(usize::MAX, SeqCst);

            let case = format!("{outcome:?} from call {call} under {backend:?}");
            match outcome {
                Ok(()) => {}
                Err(Error::OutOfMemory(_)) if has_failed && is_shortage => errors += 1,
                Err(Error::Cuda { code: 999, .. }) if has_failed => errors += 1,
                Err(_) => panic!("{case}"),
            }
            self.check_aftermath(trial, context, &machine, expected, &case);
            if !has_failed {
                println!("{backend:?}, shortage {is_shortage}: {call} calls, {errors} errors");
                return assert!(call > 10, "the work hardly reached a device under {backend:?}");
            }
        }
    }

    /// Leaves the work more and more of the host's memory, until that is enough.
    fn starve_the_host(&self, backend: Backend, expected: &[Vec<f64>]) {
        for (step, room) in (0..).step_by(8 << 10).enumerate() {
            let (machine, context) = self.open(backend);
            let ballast = context.cpu.lock(context.cpu.limit() - room).expect("nothing is held");
            let mut trial = Trial::new(&context);
            let outcome = (self.work)(&mut trial);
            drop(ballast);

            let case = format!("{outcome:?} with {room} bytes on the host under {backend:?}");
            assert!(matches!(outcome, Ok(()) | Err(Error::OutOfMemory(_))), "{case}");
            self.check_aftermath(trial, context, &machine, expected, &case);
            if outcome.is_ok() {
                return println!("{backend:?}: {step} refusals by the host");
            }
        }
    }

    fn check_aftermath(
        &self,
        trial: Trial,
        context: Shared,
        machine: &Machine,
        expected: &[Vec<f64>],
        case: &str,
    ) {
        trial.check(expected, case);
        context.release_pools();
        let stats = context.stats();
        assert_eq!((stats.resident_host_bytes, stats.device_bytes), (0, 0), "held after {case}");

        let mut next = Trial::new(&context);
        assert_eq!((self.work)(&mut next), Ok(()), "the run after {case}");
        next.matrices.clear();
        next.check(expected, case);
        drop(context);
        assert_eq!(machine.live_objects(), 0, "alive after {case}");
    }
}
