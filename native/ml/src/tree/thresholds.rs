//! Finds the thresholds of continuous features, at about equal steps of a sample's weight.

use firesteel_core::passes::{Sample, SampledValue};
use firesteel_core::random::Generator;
use firesteel_core::tree::MOST_BINS;
use firesteel_core::{Result, ranges, require};

use super::Trees;
use crate::traits::reserve;
use crate::{Algebra, Passes, Summary};

/// One pass brings no more values than this, unless one feature has more.
const MOST_VALUES: usize = 4 << 20;
/// Nor do they take more than one part in this many of the smallest limit.
const VALUES_SHARE: usize = 32;
const VALUE_NUMBERS: usize = size_of::<SampledValue>() / size_of::<f64>();
/// The values are sorted by column in this many ranges, each on one thread.
const BUCKETS: usize = 256;
/// Two rounded sums of weights tie within this share of the sample's weight.
const TIE: f64 = 1e-12;
const DEALT_AT_ONCE: usize = 1 << 16;

/// Each continuous column that has thresholds, in order, with those.
pub(super) fn find(
    problem: &Trees,
    summary: &Summary,
    (bins, fraction): (usize, f64),
    is_continuous: &(dyn Fn(usize) -> bool + Sync),
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Vec<(usize, Vec<f64>)>> {
    let width = summary.width;
    // A sample this much larger than its mean is as good as impossible.
    let rows = summary.rows.min((1.25 * fraction * summary.rows as f64) as usize);
    let longest = if summary.has_dense_rows || summary.kept_rows < summary.rows {
        width
    } else {
        summary.longest_sparse
    };
    let affordable =
        MOST_VALUES.min(algebra.smallest_limit() / VALUES_SHARE / size_of::<SampledValue>());
    let most = affordable.min(rows.saturating_mul(longest)).max(rows);
    let _room = reserve(
        algebra,
        passes,
        3 * VALUE_NUMBERS * most,
        VALUE_NUMBERS * most,
        "a sample of the rows",
    )?;

    let (seed, validating) = (Generator::seeded(problem.seed).integer().into(), problem.validating);
    let step = if summary.has_sparse_rows() { width } else { most / rows };
    let (mut open, mut found): (Vec<_>, _) = (ranges(0..width, step).collect(), Vec::new());
    while let Some(columns) = open.pop() {
        let sampled = passes.run(Sample {
            width,
            columns: columns.clone(),
            fraction,
            seed,
            validating,
            most,
        })?;
        if sampled.found > most {
            require!(columns.len() > 1, "a sample has {} rows", sampled.found);
            let parts = 2 * sampled.found.div_ceil(most);
            open.extend(ranges(columns.clone(), columns.len().div_ceil(parts)));
            continue;
        }
        let shift = columns.len().div_ceil(BUCKETS).next_power_of_two().ilog2();
        let bucket_of = |value: &SampledValue| (value.column as usize - columns.start) >> shift;
        // Each thread deals out its own part of the values.
        let parts: Vec<_> = sampled.values.chunks(DEALT_AT_ONCE).collect();
        let dealt = passes.map(parts.len(), |part| {
            let mut buckets = vec![Vec::new(); BUCKETS];
            (0u16..=u16::MAX)
                .zip(parts[part])
                .for_each(|(at, value)| buckets[bucket_of(value)].push(at));
            buckets
        });
        let of_bucket = |index: usize| {
            let own = parts
                .iter()
                .zip(&dealt)
                .flat_map(|(part, it)| it[index].iter().map(|&at| part[usize::from(at)]));
            let mut values: Vec<_> = own.filter(|it| is_continuous(it.column as usize)).collect();
            // The weights are in the order too, so their sums do not depend on who answered first.
            values.sort_unstable_by_key(|it| {
                (u128::from(it.column) << 64 | u128::from(in_order(it.value)), it.weight.to_bits())
            });
            let of_column = |own: &[SampledValue]| {
                (own[0].column as usize, choose(own, fraction * summary.moments.weight, bins))
            };
            values
                .chunk_by(|left, right| left.column == right.column)
                .map(of_column)
                .collect::<Vec<_>>()
        };
        found.extend(
            passes.map(BUCKETS, of_bucket).into_iter().flatten().filter(|it| !it.1.is_empty()),
        );
    }
    found.sort_unstable_by_key(|it| it.0);
    Ok(found)
}

/// An integer that sorts as a number does.
fn in_order(value: f64) -> u64 {
    let bits = value.to_bits() as i64;
    (bits ^ (bits >> 63 | i64::MIN)) as u64
}

/// One feature's thresholds, from its sorted values that are not 0.
///
/// Like Spark, it gives the value 0 whatever those lack of the sample's expected weight, even where
/// they lack it by chance.
fn choose(values: &[SampledValue], expected: f64, bins: usize) -> Vec<f64> {
    let weigh = |equal: &[SampledValue]| (equal[0].value, equal.iter().map(|it| it.weight).sum());
    let mut distinct: Vec<(f64, f64)> =
        values.chunk_by(|left, right| left.value == right.value).map(weigh).collect();
    let found: f64 = distinct.iter().map(|it| it.1).sum();
    let (lacking, rounding) =
        (expected - found, f64::EPSILON * expected.max(values.len() as f64) * 100.0);
    if lacking > rounding {
        distinct.insert(distinct.partition_point(|it| it.0 < 0.0), (0.0, lacking));
    }
    // The last bits of all rows' weight depend on how they were cut into chunks, and must not decide a tie.
    // Weights that are as short as floats sum exactly, and a sample that has all the weight gives its own sum.
    let is_whole = lacking.abs() <= rounding;
    let is_exact = is_whole || values.iter().all(|it| f64::from(it.weight as f32) == it.weight);
    let (expected, slack) =
        (if is_whole { found } else { expected }, if is_exact { 0.0 } else { TIE * expected });
    let (stride, takes_all) = (expected / bins as f64, distinct.len() <= bins);
    let (mut thresholds, mut below, mut target) = (Vec::new(), distinct[0].1, stride);
    for pair in distinct.windows(2) {
        let with_next = below + pair[1].1;
        if takes_all || (below - target).abs() + slack < (with_next - target).abs() {
            // Neighbouring doubles have no middle, and the lower one then divides them.
            let middle = pair[0].0.midpoint(pair[1].0);
            thresholds.push(if middle < pair[1].0 { middle } else { pair[0].0 });
            target += stride;
        }
        below = with_next;
    }
    // A sample that is heavier than expected may have a threshold or two more, as in Spark.
    thresholds.truncate(MOST_BINS - 1);
    thresholds
}
