//! The nodes of growing trees, and the routers that lead rows to some of them.

use std::collections::HashMap;

use firesteel_core::tree::{Binning, Fork, NOWHERE, Router};

use super::split::{Split, Test};
use super::totals::Totals;

pub(super) struct Node {
    pub(super) tree: usize,
    pub(super) depth: usize,
    /// A root is its own parent.
    pub(super) parent: usize,
    pub(super) totals: Totals,
    /// Its split, and its left child, which the right one follows.
    pub(super) branch: Option<(Split, usize)>,
    /// Whether it was searched, and no split was allowed.
    pub(super) is_stuck: bool,
}

/// Adds the ways to some nodes of one tree to a router, and returns the way from its root. Each
/// destination is a node and its number. None lies under another.
pub(super) fn route(
    router: &mut Router,
    binning: &Binning,
    nodes: &[Node],
    destinations: impl Iterator<Item = (usize, usize)>,
) -> i32 {
    let (mut ways, mut root) = (HashMap::new(), 0);
    for (mut node, number) in destinations {
        ways.insert(node, Some(!(number as i32)));
        while nodes[node].parent != node && ways.insert(nodes[node].parent, None).is_none() {
            node = nodes[node].parent;
        }
        root = if nodes[node].parent == node { node } else { root };
    }
    way_from(root, router, binning, nodes, &ways)
}

/// `ways` has the destinations, and `None` for each node above one.
fn way_from(
    node: usize,
    router: &mut Router,
    binning: &Binning,
    nodes: &[Node],
    ways: &HashMap<usize, Option<i32>>,
) -> i32 {
    let (split, left) = match (ways.get(&node), &nodes[node].branch) {
        (Some(&Some(way)), _) => return way,
        (Some(None), Some((split, left))) => (split, *left),
        _ => return NOWHERE,
    };
    let ways = [left, left + 1].map(|child| way_from(child, router, binning, nodes, ways));
    let test = match &split.test {
        Test::UpTo(bin) => *bin as i32,
        Test::Among(categories) => {
            let start = router.masks.len();
            router
                .masks
                .resize(start + binning.features[split.feature].bins.div_ceil(32) as usize, !0);
            categories
                .iter()
                .for_each(|category| router.masks[start + category / 32] ^= 1 << (category % 32));
            !(start as i32)
        }
    };
    router.forks.push(Fork { feature: split.feature as u32, test, ways });
    router.forks.len() as i32 - 1
}
