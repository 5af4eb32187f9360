//! Elementary functions with no branch and no table, so that a loop over them is vectorised. The C
//! library's take five to ten times as long.
//!
//! They work in `f64`. For a result that will be an `f32`, the series end sooner.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use firesteel_core::{Element, Precision};

/// ln 2 in two parts. The first is so short that its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds to a whole number, which then lies in the sum's low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
/// Beyond this magnitude, an exponential is 0 or infinite.
const WIDEST_EXPONENT: f64 = 746.0;

/// 1/2!, 1/3! and so on.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut factorial, mut term) = ([0.0; 12], 1.0, 0);
    while term < series.len() {
        factorial *= (term + 2) as f64;
        series[term] = 1.0 / factorial;
        term += 1;
    }
    series
};

/// 2/3, 2/5 and so on.
const LOG_SERIES: [f64; 11] = {
    let (mut series, mut term) = ([0.0; 11], 0);
    while term < series.len() {
        series[term] = 2.0 / (2 * term + 3) as f64;
        term += 1;
    }
    series
};

#[inline(always)]
fn polynomial<T: Element>(series: &[f64], single_terms: usize, x: f64) -> f64 {
    let mut term = if T::PRECISION == Precision::Single { single_terms } else { series.len() } - 1;
    let mut sum = series[term];
    while term > 0 {
        term -= 1;
        sum = sum.mul_add(x, series[term]);
    }
    sum
}

/// x, within bounds. A NaN stays.
#[inline(always)]
pub(crate) fn clip(x: f64, low: f64, high: f64) -> f64 {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

/// An exponent as k ln 2 + high + low, where the last two come to at most ln 2 / 2.
struct Reduced {
    high: f64,
    low: f64,
    /// Two factors of 2^k, which alone may lie outside the range of doubles.
    scales: [f64; 2],
}

#[inline(always)]
fn reduce(x: f64) -> Reduced {
    let x = clip(x, -WIDEST_EXPONENT, WIDEST_EXPONENT);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let (k, biased) = (rounded - ROUNDER, rounded.to_bits().wrapping_add(2 * 1023) & 0xfff);
    let half = biased >> 1;
    let scales = [f64::from_bits(half << 52), f64::from_bits(biased.wrapping_sub(half) << 52)];
    Reduced { high: k.mul_add(-LN_2_HIGH, x), low: k * -LN_2_LOW, scales }
}

/// exp(r) - 1, for a reduced exponent.
#[inline(always)]
fn growth<T: Element>(r: f64) -> f64 {
    (r * r).mul_add(polynomial::<T>(&EXP_SERIES, 6, r), r)
}

#[inline(always)]
pub(crate) fn exp<T: Element>(x: f64) -> f64 {
    let Reduced { high, low, scales } = reduce(x);
    growth::<T>(high + low).mul_add(scales[0], scales[0]) * scales[1]
}

#[inline(always)]
pub(crate) fn sigmoid<T: Element>(x: f64) -> f64 {
    let decay = exp::<T>(-x.abs());
    (if x >= 0.0 { 1.0 } else { decay }) / (1.0 + decay)
}

#[inline(always)]
pub(crate) fn tanh<T: Element>(x: f64) -> f64 {
    // From 20 on the result is 1.
    let Reduced { high, low, scales } = reduce(2.0 * clip(x.abs(), 0.0, 20.0));
    let scale = scales[0] * scales[1];
    let rise = growth::<T>(high + low).mul_add(scale, scale - 1.0);
    (rise / (rise + 2.0)).copysign(x)
}

/// The k and f for which a positive x is 2^k (1 + f), with 1 + f between the roots of 1/2 and 2.
#[inline(always)]
fn split<T: Element>(x: f64) -> (f64, f64) {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let is_subnormal = T::PRECISION == Precision::Double && x < f64::MIN_POSITIVE;
    let (normal, bias) = if is_subnormal { (x * WHOLE, 1075.0) } else { (x, 1023.0) };
    let bits = normal.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let fraction = (bits & ((1 << 52) - 1)).wrapping_add(FRAC_1_SQRT_2.to_bits());
    (f64::from_bits(bits >> 52 | WHOLE.to_bits()) - (WHOLE + bias), f64::from_bits(fraction) - 1.0)
}

/// The logarithm of any x, given what it is if x is positive and finite.
#[inline(always)]
fn log_or(x: f64, usual: f64) -> f64 {
    let below = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let above = if x < f64::INFINITY { usual } else { x };
    if x > 0.0 { above } else { below }
}

#[inline(always)]
pub(crate) fn log<T: Element>(x: f64) -> f64 {
    // log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    let (k, f) = split::<T>(x);
    let s = f / (2.0 + f);
    let rest = (s * s).mul_add(polynomial::<T>(&LOG_SERIES, 4, s * s), -f);
    log_or(x, k.mul_add(LN_2_HIGH, s.mul_add(rest, k * LN_2_LOW) + f))
}

/// |x| to the power y. The logarithm is kept in two doubles, since y multiplies its error.
#[inline(always)]
fn long_power(x: f64, y: f64) -> f64 {
    let (k, f) = split::<f64>(x);
    let s = f / (2.0 + f);
    let twice_lost = s.mul_add(-f, f - 2.0 * s) * (1.0 - s);
    let tail = (s * s) * s.mul_add(polynomial::<f64>(&LOG_SERIES, 0, s * s), twice_lost);
    let first = k.mul_add(LN_2_HIGH, 2.0 * s);
    let second = (k.mul_add(LN_2_HIGH, -first) + 2.0 * s) + k.mul_add(LN_2_LOW, twice_lost) + tail;
    let (log, log_rest) = (log_or(x, first + second), second - ((first + second) - first));

    let product = y * log;
    let product_rest = y.mul_add(log_rest, y.mul_add(log, -product));
    let Reduced { high, low, scales } = reduce(product);
    let low = if product.abs() < WIDEST_EXPONENT { low + product_rest } else { low };
    let r = high + low;
    let rest = (r * r).mul_add(polynomial::<f64>(&EXP_SERIES, 0, r), low - (r - high));
    ((1.0 + r) + ((1.0 - (1.0 + r)) + r + rest)) * scales[0] * scales[1]
}

#[inline(always)]
pub(crate) fn power<T: Element>(x: f64, y: f64) -> f64 {
    let size = match T::PRECISION {
        Precision::Single => exp::<T>(y * log::<f64>(x.abs())),
        Precision::Double => long_power(x.abs(), y),
    };
    let is_whole = y.trunc() == y;
    let size = if (y == 0.0) | (x == 1.0) | ((x == -1.0) & is_whole) { 1.0 } else { size };
    let signed = if is_whole & ((0.5 * y).trunc() != 0.5 * y) { size.copysign(x) } else { size };
    if !is_whole & (x < 0.0) & (x > f64::NEG_INFINITY) { f64::NAN } else { signed }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EDGES: [f64; 16] = [
        0.0,
        5e-324,
        1e-310,
        1e-30,
        0.5,
        1.0,
        2.0,
        3.0,
        20.5,
        709.7,
        709.9,
        745.0,
        1e17,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];

    /// Asserts that two results are within some units in the last place of their precision.
    fn assert_near<T: Element>(found: f64, expected: f64, units: u64, case: [f64; 2]) {
        let rank = |value: f64| match T::PRECISION {
            Precision::Single => (value as f32).to_bits().into(),
            Precision::Double => value.to_bits(),
        };
        let is_near = rank(found).abs_diff(rank(expected)) <= units;
        assert!(is_near || found.is_nan() && expected.is_nan(), "{case:?}: {found}, {expected}");
    }

    fn compare<T: Element>(x: f64, y: f64) {
        let case @ [x, y] = [x, y].map(|value| T::PRECISION.round(value));
        assert_near::<T>(exp::<T>(x), x.exp(), 1, case);
        assert_near::<T>(log::<T>(x), x.ln(), 1, case);
        assert_near::<T>(tanh::<T>(x), x.tanh(), 4, case);
        assert_near::<T>(sigmoid::<T>(x), firesteel_core::logistic::sigmoid(x), 4, case);
        assert_near::<T>(power::<T>(x, y), x.powf(y), if y.abs() < 30.0 { 1 } else { 32 }, case);
    }

    #[test]
    fn each_function_is_within_rounding_of_the_c_librarys() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |octaves: f64| (2.0 * random.f64() - 1.0) * (octaves * random.f64()).exp2();
        let edges = || EDGES.into_iter().flat_map(|edge| [edge, -edge]);
        let mut cases: Vec<_> = edges().flat_map(|x| edges().map(move |y| (x, y))).collect();
        for octaves in [-1070.0, -30.0, 1.0, 10.0, 1023.0] {
            cases.extend((0..40_000).map(|_| (draw(octaves), draw(11.0))));
        }
        for (x, y) in cases {
            compare::<f32>(x, y);
            compare::<f64>(x, y);
        }
    }

    #[test]
    fn whole_powers_are_exact() {
        for base in -40i64..=40 {
            for exponent in 0..10 {
                let exact = base.pow(exponent) as f64;
                assert_eq!(power::<f64>(base as f64, exponent.into()), exact);
            }
        }
    }
}
