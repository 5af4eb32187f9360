//! Picks the faster side for each call under `auto`.
//!
//! A rough model settles the clear cases. Machines differ too much for it to settle the close
//! ones, so there both sides are timed on real calls, and the model is corrected for that shape.

use std::collections::HashMap;
use std::time::Duration;

use firesteel_core::{Extent, Precision};
use firesteel_cpu::single_thread_nanos;
use parking_lot::Mutex;

/// A round trip to a GPU takes at least this long.
const GPU_LATENCY_NANOS: f64 = 30e3;
const GPU_FLOPS_PER_NANO: f64 = 30e3;
/// Staging speed: for each thread, and the link's ceiling.
const STAGING_BYTES_PER_NANO: (f64, f64) = (5.0, 35.0);
/// Starting CUDA takes about a second, which a program of a few small products should not pay.
const SAVINGS_TO_START_NANOS: f64 = 10e6;
/// A side is timed only while it is expected to be within this factor of the other.
const CLOSE: f64 = 4.0;
/// Calls in a row on one side, of which the fastest counts: the first finds everything cold.
const TRIAL_CALLS: u32 = 4;
/// Calls between trials of the losing side, in case the load has changed.
const RETRIAL_PERIOD: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Cpu,
    Gpu,
}

/// A precision, and the sizes rounded down to powers of two.
type Shape = (Precision, [u32; 4]);

pub(crate) struct Chooser {
    threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What the GPU would have saved so far, counted until it is worth starting.
    forgone_nanos: f64,
    records: HashMap<Shape, Record>,
}

#[derive(Default)]
struct Record {
    calls: u32,
    sides: [Timing; 2],
}

#[derive(Clone, Copy, Default)]
struct Timing {
    samples: u32,
    /// Measured time over the model's.
    ratio: f64,
}

/// A decision, to be [reported on](Chooser::record) once the call has succeeded.
pub(crate) struct Choice {
    pub(crate) side: Side,
    shape: Shape,
    modelled_nanos: f64,
}

impl Chooser {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, state: Mutex::default() }
    }

    /// `None` is the CPU, with no need to time it.
    pub(crate) fn choose(&self, extent: Extent, precision: Precision) -> Option<Choice> {
        let alone = single_thread_nanos(&extent, precision);
        if alone < 2.0 * GPU_LATENCY_NANOS {
            return None;
        }
        let threads = self.threads as f64;
        let staging_speed = (STAGING_BYTES_PER_NANO.0 * threads).min(STAGING_BYTES_PER_NANO.1);
        let gpu = GPU_LATENCY_NANOS
            + extent.elements() * precision.bytes() as f64 / staging_speed
            + extent.flops() / GPU_FLOPS_PER_NANO;
        let cpu = alone / threads;

        let mut state = self.state.lock();
        if state.forgone_nanos < SAVINGS_TO_START_NANOS {
            state.forgone_nanos += (cpu - gpu).max(0.0);
            if state.forgone_nanos < SAVINGS_TO_START_NANOS {
                return None;
            }
        }
        let shape = (precision, [extent.batch, extent.m, extent.n, extent.k].map(usize::ilog2));
        let side = state.records.entry(shape).or_default().pick([cpu, gpu]);
        Some(Choice { side, shape, modelled_nanos: [cpu, gpu][side as usize] })
    }

    pub(crate) fn record(&self, choice: &Choice, took: Duration) {
        let mut state = self.state.lock();
        let timing =
            &mut state.records.entry(choice.shape).or_default().sides[choice.side as usize];
        let ratio = took.as_nanos() as f64 / choice.modelled_nanos;
        if timing.samples == 0 || ratio < timing.ratio {
            timing.ratio = ratio;
        } else if timing.samples >= TRIAL_CALLS {
            // Noise only ever slows a call, so bad news is believed slowly.
            timing.ratio += (ratio.min(2.0 * timing.ratio) - timing.ratio) / 8.0;
        }
        timing.samples = timing.samples.saturating_add(1);
    }
}

impl Record {
    fn pick(&mut self, modelled: [f64; 2]) -> Side {
        self.calls = self.calls.wrapping_add(1);
        let is_known = |side: Side| self.sides[side as usize].samples >= TRIAL_CALLS;
        let expected = |side: Side| {
            modelled[side as usize]
                * if is_known(side) { self.sides[side as usize].ratio } else { 1.0 }
        };
        let (best, other) = if expected(Side::Cpu) <= expected(Side::Gpu) {
            (Side::Cpu, Side::Gpu)
        } else {
            (Side::Gpu, Side::Cpu)
        };
        let is_due =
            !is_known(other) || self.calls % RETRIAL_PERIOD >= RETRIAL_PERIOD - TRIAL_CALLS;
        let is_close = expected(other) < CLOSE * expected(best);
        if is_known(best) && is_due && is_close { other } else { best }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cube(n: usize) -> Extent {
        Extent { batch: 1, m: n, n, k: n }
    }

    /// Makes 200 calls on a machine with these speeds, and counts those that ran on the GPU.
    fn gpu_calls(chooser: &Chooser, n: usize, cpu_micros: u64, gpu_micros: u64) -> usize {
        let choices = (0..200).filter_map(|_| chooser.choose(cube(n), Precision::Double));
        let on_gpu = choices.filter(|choice| {
            let micros = if choice.side == Side::Cpu { cpu_micros } else { gpu_micros };
            chooser.record(choice, Duration::from_micros(micros));
            choice.side == Side::Gpu
        });
        on_gpu.count()
    }

    #[test]
    fn small_products_do_not_start_the_gpu() {
        let chooser = Chooser::new(16);
        assert!(chooser.choose(cube(512), Precision::Double).is_none());
        assert_eq!(gpu_calls(&chooser, 4096, 300_000, 12_000), 200);
        assert!(chooser.choose(cube(32), Precision::Double).is_none());
    }

    #[test]
    fn measurements_overrule_the_model_both_ways() {
        let chooser = Chooser::new(16);
        assert!(gpu_calls(&chooser, 4096, 200_000, 900_000) <= 4, "a GPU that is weak at f64");
        assert!(gpu_calls(&chooser, 200, 400, 60) >= 196, "a CPU that is slower than modelled");
    }
}
