//! Moves each centre to the mean of its rows.
//!
//! Plain sums round a mean to a share of its size. For a cluster that is tight beside its size, as
//! one of timestamps or of markers is, that could exceed its distance from the next. The rows of
//! such a cluster are summed less anchors: its large coordinates, as an earlier pass found them.

use firesteel_core::pass::{Centres, Clustering, Sums, dot, squared_distance};
use firesteel_core::{Result, require};

use super::{Rows, normalise};

/// A cluster is tight if its squared radius is under this share of a squared length.
const TIGHT: f64 = 1e-10;
/// A coordinate needs an anchor if its square is this many times the squared radius. Nearly all
/// the cluster's sparse rows then store it.
const LARGE: f64 = 16.0;
/// The relative error that a long sum may have.
const SUM_ROUNDING: f64 = 1e-12;
/// A device sums sparse rows in integers, each of whose units is this share of a feature's bound.
const INTEGER_ROUNDING: f64 = 1e-18;
/// The share of its radius by which that may move a mean.
const ACCURACY: f64 = 1e-10;
/// Each repeat of a pass brings the anchors many digits nearer, and one is usually enough.
const MOST_REPEATS: usize = 4;

/// Moves each centre that has rows. Returns the cost before that, and the longest move.
/// `anchors` carries over from one update to the next, and starts empty.
pub(super) fn update(
    rows: &mut Rows<'_>,
    centres: &mut [f64],
    anchors: &mut Vec<f64>,
) -> Result<(f64, f64)> {
    let mut clusters = Clusters::of(rows, centres, anchors)?;
    let cost: f64 = clusters.tallies.iter().map(|[.., cost]| cost).sum();
    require!(cost.is_finite(), "the rows or their weights are too large: the cost overflows");
    for _ in 0..MOST_REPEATS {
        if !clusters.choose_anchors(rows, centres, anchors) {
            break;
        }
        clusters = Clusters::of(rows, centres, anchors)?;
    }

    let mut longest = 0.0f64;
    let means = clusters.means.chunks_exact_mut(rows.width());
    for ((centre, mean), &[weight, ..]) in
        centres.chunks_exact_mut(rows.width()).zip(means).zip(&clusters.tallies)
    {
        if weight > 0.0 && (!rows.is_cosine || normalise(mean)) {
            let squares = squared_distance(centre, mean);
            // The first is 1 less the cosine, with no cancellation.
            longest = longest.max(if rows.is_cosine { squares / 2.0 } else { squares.sqrt() });
            centre.copy_from_slice(mean);
        }
    }
    Ok((cost, longest))
}

/// What a pass finds.
struct Clusters {
    width: usize,
    means: Vec<f64>,
    tallies: Vec<[f64; Clustering::TALLIES]>,
    /// The squared length of each mean less its anchors, to which its rounding is proportional.
    summed_squares: Vec<f64>,
    /// What a sum over sparse rows may be rounded to, if the pass has no anchors.
    unit: f64,
}

impl Clusters {
    fn of(rows: &mut Rows<'_>, centres: &[f64], anchors: &[f64]) -> Result<Self> {
        let (is_sparse, mut unit) = (rows.summary.has_sparse_rows(), 0.0);
        let mut means = rows.with(centres, |passes, centres| {
            if is_sparse {
                unit = INTEGER_ROUNDING * centres.bounds.iter().copied().fold(0.0, f64::max);
            }
            passes.sum(Sums::Clusters(Centres { is_summed: true, anchors, ..centres }))
        })?;
        let tallies =
            means.split_off(centres.len()).as_chunks::<{ Clustering::TALLIES }>().0.to_vec();
        let (width, mut summed_squares) = (rows.width(), Vec::new());
        for (mean, &[weight, ..]) in means.chunks_exact_mut(width).zip(&tallies) {
            if weight > 0.0 && !rows.is_cosine {
                mean.iter_mut().for_each(|sum| *sum /= weight);
            }
            summed_squares.push(dot(mean, mean));
        }
        means.iter_mut().zip(anchors).for_each(|(mean, anchor)| *mean += anchor);
        Ok(Self { width, means, tallies, summed_squares, unit })
    }

    /// Sets the anchors for the next pass. Returns whether this pass must be made again with them.
    fn choose_anchors(&self, rows: &Rows<'_>, centres: &[f64], anchors: &mut Vec<f64>) -> bool {
        let own = |cluster: usize| cluster * self.width..(cluster + 1) * self.width;
        // For a cosine the rows have length 1, and the means are wanted to a share of that.
        let radius =
            |at| if rows.is_cosine { 1.0 } else { self.squared_radius(at, &centres[own(at)]) };
        let radii: Vec<_> = (0..self.tallies.len()).map(radius).collect();
        let crowds =
            radii.iter().zip(&self.tallies).filter(|(it, tally)| tally[1] > 1.0 && **it > 0.0);
        let least = crowds.map(|(&radius, _)| radius).reduce(f64::min).unwrap_or(0.0);

        let (had_anchors, mut is_inexact) = (!anchors.is_empty(), false);
        anchors.clear();
        for (cluster, &[weight, count, _]) in self.tallies.iter().enumerate() {
            // A lone row has no radius, but needs no more precision than the other clusters do.
            let radius = if count == 1.0 { least } else { radii[cluster] };
            let (mean, squares) = (&self.means[own(cluster)], self.summed_squares[cluster]);
            if weight == 0.0 {
                continue;
            }
            if self.unit * count.sqrt() / weight > ACCURACY * radius.sqrt() {
                anchors.resize(self.means.len(), 0.0);
                is_inexact |= !had_anchors;
            }
            let is_copied = count == 1.0 && weight == 1.0 && !had_anchors && anchors.is_empty();
            if rows.is_cosine || is_copied {
                continue;
            }
            is_inexact |= radius < TIGHT * squares;
            if radius < TIGHT * if had_anchors { dot(mean, mean) } else { squares } {
                anchors.resize(self.means.len(), 0.0);
                for (anchor, &part) in anchors[own(cluster)].iter_mut().zip(mean) {
                    *anchor = if part * part > LARGE * radius { part } else { 0.0 };
                }
            }
        }
        is_inexact
    }

    /// About the mean squared distance of a cluster's rows from their mean.
    fn squared_radius(&self, cluster: usize, centre: &[f64]) -> f64 {
        let [weight, _, cost] = self.tallies[cluster];
        let mean = &self.means[cluster * self.width..][..self.width];
        let rounding = SUM_ROUNDING * self.summed_squares[cluster].sqrt();
        let moved = (squared_distance(centre, mean).sqrt() - rounding).max(0.0);
        let (radius, doubt) = (cost / weight - moved * moved, SUM_ROUNDING * cost / weight);
        // After a long move the subtraction tells nothing, so the cluster is taken to be tight.
        if radius > doubt { radius } else { doubt.min(TIGHT / LARGE * dot(mean, mean)) }
    }
}
