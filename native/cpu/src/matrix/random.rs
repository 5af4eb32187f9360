//! Random fills, with the same bits as `kernels/random.cu`.
//!
//! Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) turns the number of each pair of elements
//! into 128 bits. The logarithm and the sine are series in plain IEEE arithmetic, because the
//! libraries of CPUs and GPUs round differently. Users may have stored a seed: change no value.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use firesteel_core::Access;
use firesteel_core::operation::{Distribution, View};

use super::buffer::Buffer;
use super::tiles::{Elements, Grid, TILE};
use crate::WorkerPool;

pub(super) fn fill(
    workers: &WorkerPool,
    seed: u64,
    distribution: Distribution,
    out: View,
    buffers: &[Buffer<'_>],
) {
    let elements = Elements::new(out, Access::Write, buffers);
    // These patches are whole rows or part of one, so their elements are consecutive.
    Grid::new(out.at, TILE, false).share(
        workers,
        || [0.0; TILE],
        |patch, tile| {
            let values = &mut tile[..patch.len()];
            let first = patch.rows.start * out.at.cols + patch.cols.start;
            let pairs = (first as u64 / 2..).flat_map(|number| pair(seed, number, distribution));
            values.iter_mut().zip(pairs.skip(first % 2)).for_each(|(to, value)| *to = value);
            // SAFETY: patches are disjoint.
            unsafe { elements.store(patch, values) }
        },
    );
}

fn philox(mut key: [u32; 2], mut words: [u32; 4]) -> [u32; 4] {
    for _ in 0..10 {
        let (first, second) = (0xD251_1F53 * words[0] as u64, 0xCD9E_8D57 * words[2] as u64);
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

fn pair(seed: u64, number: u64, distribution: Distribution) -> [f64; 2] {
    // A stream for each distribution, so that one seed gives unrelated uniform and normal values.
    let stream = u32::from(matches!(distribution, Distribution::Normal { .. }));
    let key = [seed as u32, (seed >> 32) as u32];
    let words = philox(key, [number as u32, (number >> 32) as u32, stream, 0]);
    let unit = |low: u32, high: u32| {
        ((u64::from(high) << 32 | u64::from(low)) >> 11) as f64 / (1u64 << 53) as f64
    };
    let units = [unit(words[0], words[1]), unit(words[2], words[3])];
    match distribution {
        Distribution::Uniform { low, width, highest } => {
            units.map(|unit| (low + width * unit).min(highest))
        }
        Distribution::Normal { mean, deviation } => {
            let radius = (-2.0 * logarithm(1.0 - units[0])).sqrt();
            on_circle(units[1]).map(|side| mean + deviation * (radius * side))
        }
    }
}

/// The natural logarithm of a positive, normal x.
fn logarithm(x: f64) -> f64 {
    let mut exponent = (x.to_bits() >> 52) as i32 - 1023;
    let mut mantissa = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1023 << 52);
    if mantissa > SQRT_2 {
        (mantissa, exponent) = (mantissa * 0.5, exponent + 1);
    }
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = (0..11).rev().fold(0.0, |sum, k| sum * (s * s) + 2.0 / f64::from(2 * k + 1));
    f64::from(exponent) * LN_2 + s * series
}

/// The cosine and sine of `turns` whole turns, less an eighth of one.
fn on_circle(turns: f64) -> [f64; 2] {
    let quarter = (turns * 4.0) as u32;
    let x = (turns * 4.0 - f64::from(quarter) - 0.5) * FRAC_PI_2;
    let series = |odd: i32| {
        let step = |k: i32| 1.0 / f64::from((2 * k + odd - 1) * (2 * k + odd));
        (1..=8).rev().fold(1.0, |sum, k| 1.0 - (x * x) * step(k) * sum)
    };
    let (cos, sin) = (series(0), x * series(1));
    [[cos, sin], [-sin, cos], [-cos, -sin], [sin, -cos]][quarter as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values that Philox's authors publish for these keys and counters.
    #[test]
    fn philox_gives_its_known_answers() {
        assert_eq!(philox([0; 2], [0; 4]), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
        assert_eq!(philox([!0; 2], [!0; 4]), [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    }

    #[test]
    fn the_series_agree_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let x = (1.0 - random.f64()) / (1u64 << random.u32(0..53)) as f64;
            assert!((logarithm(x) - x.ln()).abs() <= 1e-15 * x.ln().abs(), "{x}");
            let turns = random.f64();
            let (sin, cos) = (std::f64::consts::TAU * (turns - 0.125)).sin_cos();
            let point = on_circle(turns);
            assert!((point[0] - cos).abs().max((point[1] - sin).abs()) < 2e-15, "{turns}");
        }
    }
}
