//! The votes of fitted trees for the rows of one chunk.

use firesteel_core::Element;
use firesteel_core::arithmetic::add;
use firesteel_core::passes::Votes;
use firesteel_core::rows::{Chunk, Kind};

use super::{CpuPass, Marks};

/// The rows that go down a tree side by side, so that their loads overlap.
const ABREAST: usize = 16;

impl CpuPass for Votes {
    type Tables = ();

    fn tables(&self) {}

    fn compute<T: Element>(&self, (): &(), chunk: Chunk<'_>, sums: &mut [f64], _: &mut Marks) {
        let (values, columns) = (chunk.values::<T>(), chunk.columns());
        if chunk.layout.kind == Kind::Dense {
            return vote(self, sums, |row, feature| values[row * self.width + feature].to_f64());
        }
        let spans: Vec<_> = chunk.spans().collect();
        vote(self, sums, |row, feature| {
            let found = columns[spans[row].clone()].binary_search(&(feature as u32));
            found.map_or(0.0, |at| values[spans[row].start + at].to_f64())
        });
    }
}

fn vote(trees: &Votes, sums: &mut [f64], value: impl Fn(usize, usize) -> f64) {
    sums.fill(0.0);
    for (first, sums) in (0..).step_by(ABREAST).zip(sums.chunks_mut(ABREAST * trees.outputs)) {
        for &root in &trees.roots {
            let nodes = &mut [root; ABREAST][..sums.len() / trees.outputs];
            while nodes.iter().any(|&node| trees.lefts[node] > 0) {
                for (row, node) in (first..).zip(&mut *nodes).filter(|it| trees.lefts[*it.1] > 0) {
                    let is_right = goes_right(trees, *node, value(row, trees.features[*node]));
                    *node = trees.lefts[*node] + usize::from(is_right);
                }
            }
            for (leaf, sums) in nodes.iter().zip(sums.chunks_exact_mut(trees.outputs)) {
                add(&trees.votes[leaf * trees.outputs..][..trees.outputs], sums);
            }
        }
    }
}

#[inline(always)]
fn goes_right(trees: &Votes, node: usize, value: f64) -> bool {
    let listed = &trees.categories[trees.category_starts[node]..trees.category_starts[node + 1]];
    if listed.is_empty() {
        return value > trees.thresholds[node];
    }
    let is_listed = listed.get(listed.partition_point(|&it| it < value)) == Some(&value);
    is_listed == (trees.thresholds[node] != 0.0)
}
