//! Finds which stores fill staging buffers sooner on this host.
//!
//! Where a large cache holds the buffers and many threads compete for memory, ordinary stores win
//! by a third. Elsewhere they lose. So both are timed on real windows, now and then.

use std::time::Duration;

use crate::stream::Stores;

/// The windows from one trial to the next.
const PERIOD: usize = 512;
/// The first windows after a change still find the cache as the other stores left it.
const SETTLING: usize = 6;
const SAMPLES: usize = 9;
/// A turn of one kind of stores. A period starts with the champion's, then the other's.
const TURN: usize = SETTLING + SAMPLES;
/// The challenger must take no more than this share of the champion's time.
const CLEAR_WIN: f64 = 0.95;

#[derive(Default)]
pub(crate) struct StoreTrials {
    champion: Stores,
    windows: usize,
    /// Seconds for each byte, in the two turns.
    samples: [[f64; SAMPLES]; 2],
}

impl StoreTrials {
    /// Those for the next window.
    pub(crate) fn stores(&self) -> Stores {
        match (self.windows / TURN == 1, self.champion) {
            (false, champion) => champion,
            (true, Stores::Streaming) => Stores::Cached,
            (true, Stores::Cached) => Stores::Streaming,
        }
    }

    /// Hears of a window. One that another caller's has overtaken may be of the wrong kind.
    pub(crate) fn record(&mut self, stores: Stores, bytes: usize, took: Duration) {
        if stores != self.stores() {
            return;
        }
        let (turn, sample) = (self.windows / TURN, (self.windows % TURN).checked_sub(SETTLING));
        if let Some((samples, sample)) = self.samples.get_mut(turn).zip(sample) {
            samples[sample] = took.as_secs_f64() / bytes as f64;
        }
        self.windows = (self.windows + 1) % PERIOD;
        if self.windows == 2 * TURN {
            let [champion, challenger] = self.samples.map(|mut samples| {
                samples.sort_unstable_by(f64::total_cmp);
                samples[SAMPLES / 2]
            });
            if challenger <= CLEAR_WIN * champion {
                self.champion = stores;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quicker_stores_take_nearly_every_window_whichever_they_become() {
        let (mut trials, mut random) = (StoreTrials::default(), fastrand::Rng::with_seed(1));
        for quicker in [Stores::Cached, Stores::Streaming, Stores::Streaming, Stores::Cached] {
            let mut taken = 0;
            for _ in 0..PERIOD {
                let stores = trials.stores();
                let usual = if stores == quicker { 100 } else { 130 };
                let micros = if random.u8(0..20) == 0 { 5000 } else { usual + random.u64(0..10) };
                trials.record(stores, 8 << 20, Duration::from_micros(micros));
                taken += usize::from(stores == quicker);
            }
            assert_eq!(taken, PERIOD - TURN, "{quicker:?}");
        }
    }
}
