//! The order in which nodes are split, and the features that each draws.
//!
//! All of Spark's nodes draw from one generator. So a seed gives Spark's forest only if they draw in
//! Spark's order, which follows from its stack, its `maxMemoryInMB` and the order of Scala's maps.

use std::collections::VecDeque;

use firesteel_core::random::{Generator, java_longs};

use super::features::Features;
use super::totals::Impurity;
use super::{Spark, Trees};
use crate::Passes;

/// The subsets that are drawn at a time have no more features than this, unless one has.
const DRAWN_AT_ONCE: usize = 1 << 20;
/// A task of drawing looks at about this many features.
const TASK_FEATURES: usize = 1 << 13;
/// Without Spark, a group is as large as with its default `maxMemoryInMB`.
const USUAL_MEMORY: usize = 256 << 20;

/// The binned features that a node tries, in the order of trying, or `None` for all.
pub(super) type Subset = Option<Vec<u32>>;

pub(super) struct Schedule<'a> {
    features: &'a Features,
    /// How many features a node draws.
    count: usize,
    /// The bytes that Spark reckons for a bin.
    bin_bytes: usize,
    spark: Spark,
    seeds: Box<dyn Iterator<Item = i64>>,
    /// The subsets of the next seeds, each with the bytes that Spark reckons for it.
    drawn: VecDeque<(Vec<u32>, usize)>,
}

impl<'a> Schedule<'a> {
    pub(super) fn new(problem: &Trees, features: &'a Features) -> Self {
        let has_classes = problem.impurity != Impurity::Variance && problem.classes > 1;
        Self {
            features,
            count: problem.features_per_node,
            bin_bytes: 8 * if has_classes { problem.classes } else { 3 },
            spark: problem
                .spark
                .unwrap_or(Spark { max_memory_bytes: USUAL_MEMORY, is_scala212: false }),
            seeds: Box::new(java_longs(0)),
            drawn: VecDeque::new(),
        }
    }

    pub(super) fn reseed(&mut self, seed: i64) {
        self.seeds = Box::new(java_longs(seed));
        self.drawn.clear();
    }

    /// Takes the next group off the end of a stack. It comes in the order in which its children are to
    /// be stacked, which keeps each tree's nodes together.
    pub(super) fn next_group(
        &mut self,
        stack: &mut Vec<usize>,
        tree_of: impl Fn(usize) -> usize,
        passes: &dyn Passes,
    ) -> Vec<(usize, Subset)> {
        let mut group = Vec::new();
        if self.count == self.features.binning.width {
            group.extend(stack.drain(..).map(|node| (node, None)));
            return group;
        }
        let mut used = 0;
        while let Some(&node) = stack.last() {
            let (subset, bytes) = self.draw(stack.len(), passes);
            // The node that does not fit has used up its draw.
            if used > 0 && used + bytes > self.spark.max_memory_bytes {
                break;
            }
            used += bytes;
            stack.pop();
            group.push((node, Some(subset)));
        }
        let mut trees: Vec<_> = (0..).zip(&group).map(|(at, it)| (tree_of(it.0), at)).collect();
        trees.sort_unstable();
        trees.dedup_by_key(|it| it.0);
        let mut ranks: Vec<_> =
            in_map_order(&trees, self.spark.is_scala212).into_iter().zip(0..).collect();
        ranks.sort_unstable();
        group
            .sort_by_cached_key(|it| ranks[ranks.partition_point(|rank| rank.0 < tree_of(it.0))].1);
        group
    }

    /// The next subset. Drawing looks at every feature, so threads draw some more for later.
    fn draw(&mut self, wanted: usize, passes: &dyn Passes) -> (Vec<u32>, usize) {
        if self.drawn.is_empty() {
            let Self { features, count, bin_bytes, .. } = *self;
            let seeds: Vec<_> =
                self.seeds.by_ref().take(wanted.min(DRAWN_AT_ONCE.div_ceil(count))).collect();
            let tasks: Vec<_> =
                seeds.chunks(TASK_FEATURES.div_ceil(features.binning.width)).collect();
            let of_seed = |&seed: &i64| {
                let (mut binned, mut bins) = (Vec::with_capacity(count), 0);
                for column in reservoir(features.binning.width, count, seed) {
                    let place = features.binning.find(column);
                    bins += features.counted_bins(column as usize, place);
                    binned.extend(place.map(|it| it as u32));
                }
                (binned, bins * bin_bytes)
            };
            let drawn =
                passes.map(tasks.len(), |at| tasks[at].iter().map(of_seed).collect::<Vec<_>>());
            self.drawn.extend(drawn.into_iter().flatten());
        }
        self.drawn.pop_front().expect("a node wants a subset")
    }
}

/// Some of the numbers below `width`, by reservoir sampling.
fn reservoir(width: usize, count: usize, seed: i64) -> Vec<u32> {
    let (mut chosen, mut generator): (Vec<_>, _) =
        ((0..count as u32).collect(), Generator::seeded(seed));
    for column in count as u32..width as u32 {
        if let Some(place) =
            chosen.get_mut((generator.uniform() * f64::from(column + 1)) as u32 as usize)
        {
            *place = column;
        }
    }
    chosen
}

/// The order in which one of Scala's maps gives its keys, each of which comes with the time at which
/// it was put into the hash table that the map is made from.
fn in_map_order(keys: &[(usize, usize)], is_scala212: bool) -> Vec<usize> {
    // Up to four keys keep the order of that table, which has 16 buckets.
    if keys.len() <= 4 {
        let mut keys = keys.to_vec();
        keys.sort_by_key(|&(key, time)| {
            let key = key as u32;
            if is_scala212 {
                let hash = key.wrapping_mul(0x9e37_75cd).swap_bytes().wrapping_mul(0x9e37_75cd);
                (!(hash.rotate_right(4) >> 28), !time)
            } else {
                ((key ^ key >> 16) % 16, (key ^ key >> 16) as usize)
            }
        });
        return keys.into_iter().map(|it| it.0).collect();
    }
    let hashed = keys.iter().map(|&(key, _)| {
        let hash = (key as u32).wrapping_add(!((key as u32) << 9));
        let hash = (hash ^ hash >> 14).wrapping_mul(17);
        (hash ^ hash >> 10, key)
    });
    let mut order = Vec::with_capacity(keys.len());
    walk_trie(&mut hashed.collect::<Vec<_>>(), 0, is_scala212, &mut order);
    order
}

/// A trie branches on five bits of the hash at a time. Since Scala 2.13 a branch's lone keys come first.
fn walk_trie(hashed: &mut [(u32, usize)], shift: u32, is_scala212: bool, order: &mut Vec<usize>) {
    if let [(_, key)] = hashed {
        return order.push(*key);
    }
    let digit = |it: &(u32, usize)| it.0 >> shift & 31;
    hashed.sort_unstable_by_key(digit);
    let mut branches: Vec<_> =
        hashed.chunk_by_mut(|left, right| digit(left) == digit(right)).collect();
    branches.sort_by_key(|branch| !is_scala212 && branch.len() > 1);
    branches.into_iter().for_each(|branch| walk_trie(branch, shift + 5, is_scala212, order));
}
