//! Finds which stores fill staging buffers sooner on this host.
//!
//! Where a large cache holds the buffers and many threads compete for memory, ordinary stores win
//! by a third. Elsewhere they lose. So both are timed on real windows, now and then.

use std::time::Duration;

use crate::stream::Stores;

/// The windows from one trial to the next.
const PERIOD: usize = 2048;
/// A cache keeps the buffers only after several rounds of them, so a trial starts with these.
const SETTLING: usize = 48;
/// Then this many windows are timed with cached stores, and as many with streaming ones.
const SAMPLES: usize = 15;

#[derive(Default)]
pub(crate) struct StoreTrials {
    winner: Stores,
    windows: usize,
    /// Seconds for each byte, by the kind of stores.
    samples: [[f64; SAMPLES]; 2],
}

impl StoreTrials {
    /// The kind of stores to use for the next window.
    pub(crate) fn stores(&self) -> Stores {
        match self.windows.saturating_sub(SETTLING) / SAMPLES {
            0 => Stores::Cached,
            1 => Stores::Streaming,
            _ => self.winner,
        }
    }

    /// Hears of a window. One that another caller's has overtaken may be of the wrong kind.
    pub(crate) fn record(&mut self, stores: Stores, bytes: usize, took: Duration) {
        if stores != self.stores() {
            return;
        }
        self.samples[stores as usize][self.windows % SAMPLES] = took.as_secs_f64() / bytes as f64;
        self.windows = (self.windows + 1) % PERIOD;
        if self.windows == SETTLING + 2 * SAMPLES {
            let median = |stores: Stores| {
                let mut samples = self.samples[stores as usize];
                *samples.select_nth_unstable_by(SAMPLES / 2, f64::total_cmp).1
            };
            let cached_wins = median(Stores::Cached) < median(Stores::Streaming);
            self.winner = if cached_wins { Stores::Cached } else { Stores::Streaming };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quicker_stores_take_every_window_after_a_trial_whichever_they_become() {
        let (mut trials, mut random) = (StoreTrials::default(), fastrand::Rng::with_seed(1));
        let mut cached_in_a_row = 0;
        for quicker in [Stores::Cached, Stores::Streaming, Stores::Streaming, Stores::Cached] {
            for window in 0..PERIOD {
                let stores = trials.stores();
                assert!(stores == quicker || window < SETTLING + 2 * SAMPLES, "{quicker:?}");
                cached_in_a_row = if stores == Stores::Cached { cached_in_a_row + 1 } else { 0 };
                let is_settling = (1..40).contains(&cached_in_a_row);
                let usual = if stores == quicker && !is_settling { 100 } else { 130 };
                let micros = if random.u8(0..20) == 0 { 5000 } else { usual + random.u64(0..10) };
                trials.record(stores, 8 << 20, Duration::from_micros(micros));
            }
        }
    }
}
