use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Adds up how often something happened, its bytes and its time.
#[derive(Default)]
pub struct Meter([AtomicU64; 3]);

/// What a [`Meter`] has added up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// How often it happened.
    pub count: u64,
    /// The activity's bytes, in all.
    pub bytes: u64,
    /// The activity's time, in all.
    pub nanos: u64,
}

impl Meter {
    /// Counts one event.
    pub fn add(&self, bytes: usize, took: Duration) {
        for (total, part) in self.0.iter().zip([1, bytes as u64, took.as_nanos() as u64]) {
            total.fetch_add(part, Relaxed);
        }
    }

    /// Runs `work`, and counts it if it succeeds.
    pub fn time<R, E>(&self, bytes: usize, work: impl FnOnce() -> Result<R, E>) -> Result<R, E> {
        let start = Instant::now();
        work().inspect(|_| self.add(bytes, start.elapsed()))
    }

    /// The totals so far.
    pub fn read(&self) -> Reading {
        let [count, bytes, nanos] = self.0.each_ref().map(|total| total.load(Relaxed));
        Reading { count, bytes, nanos }
    }
}
