//! Rows' nearest centres, and what k-means makes of them.

use super::{Leading, centred_features, fixed_scale};
use crate::ranges;
use crate::rows::Kind;

/// The size of a pass over centres.
#[derive(Clone, Copy, Debug)]
pub struct Clustering {
    /// Features.
    pub width: usize,
    /// Centres.
    pub count: usize,
    /// The features that are summed: all or none.
    pub summed: usize,
    /// Whether the distance is 1 less the cosine, or else the squared Euclidean one.
    pub is_cosine: bool,
    /// The length of each centre's list of [`Leading`] features.
    pub leading: usize,
    /// The most [anchors](Centres::anchors) of one cluster that are not 0, if there are any.
    pub anchored: Option<usize>,
}

/// Where the parts of [`Centres::model_for`] start. The norms come first.
#[derive(Clone, Copy, Debug)]
pub struct ModelParts {
    /// For sparse rows, a scale for each feature's bound.
    pub scales: usize,
    /// For sparse rows, the values by feature. For dense rows, each centre's values in each
    /// [block](Clustering::BLOCK) of features, of which the last is filled up with zeros.
    pub values: usize,
    /// For sparse rows, each centre's [`Leading`] features.
    pub leading: usize,
    /// The anchors, if there are any.
    pub anchors: usize,
    /// For sparse rows with anchors, `anchored + 1` numbers for each cluster: how many of its
    /// anchors are not 0, and their features.
    pub anchored: usize,
    /// The model's length.
    pub end: usize,
}

impl Clustering {
    /// A cluster's weight, its number of rows, and its weighted distances.
    pub const TALLIES: usize = 3;

    /// The features that a device multiplies in one step.
    pub(crate) const BLOCK: usize = 16;

    /// The layout of [`Centres::model_for`].
    pub fn model_parts(self, kind: Kind) -> ModelParts {
        let Self { width, count, .. } = self;
        let (sparse, anchored) =
            (usize::from(kind == Kind::Sparse), usize::from(self.anchored.is_some()));
        let block = if kind == Kind::Dense { Self::BLOCK } else { 1 };
        let mut end = count.next_multiple_of(block);
        let mut next = |length: usize| {
            end += length;
            end - length
        };
        ModelParts {
            scales: next(sparse * width),
            values: next(count * width.next_multiple_of(block)),
            leading: next(sparse * count * self.leading * Leading::NUMBERS),
            anchors: next(anchored * count * width),
            anchored: next(sparse * anchored * count * (self.anchored.unwrap_or(0) + 1)),
            end: next(0),
        }
    }

    /// The length of the sums: each cluster's weighted rows less its anchors, then each one's
    /// [tallies](Self::TALLIES). For a cosine, the rows are first scaled to length 1.
    pub fn sums(self) -> usize {
        self.count * (self.summed + Self::TALLIES)
    }
}

/// Centres, from which rows are seen less the origin. A tie goes to the first centre.
#[derive(Clone, Copy)]
pub struct Centres<'a> {
    /// If so, the origin and the norms are all 0, and each centre has length 1.
    pub is_cosine: bool,
    /// Whether to sum each cluster's rows.
    pub is_summed: bool,
    /// The most values that a sparse row stores.
    pub longest_row: usize,
    /// It is 0 for any feature that a sparse row leaves out.
    pub origin: &'a [f64],
    /// For each feature, a bound on the weighted magnitudes of all rows' values.
    pub bounds: &'a [f64],
    /// The squared length of each centre.
    pub norms: &'a [f64],
    /// Centre by centre, less the origin.
    pub values: &'a [f64],
    /// Cluster by cluster, what to subtract from the rows that are summed; or none.
    /// A sparse row costs as if it stored every feature whose anchor is not 0. With anchors, even
    /// zeros, a device also fits its integer sums to each cluster, and not only to the bounds.
    pub anchors: &'a [f64],
}

impl Centres<'_> {
    /// The pass's size.
    pub fn clustering(&self) -> Clustering {
        let (width, count) = (self.origin.len(), self.norms.len());
        let summed = if self.is_summed { width } else { 0 };
        let anchored = self.anchors.chunks_exact(width).map(|it| centred_features(it).count());
        Clustering {
            width,
            count,
            summed,
            is_cosine: self.is_cosine,
            leading: self.longest_row.min(width) + 1,
            anchored: anchored.max(),
        }
    }

    /// The centres from one on, for a search.
    #[must_use]
    pub fn from(&self, first: usize) -> Self {
        let (norms, values) = (&self.norms[first..], &self.values[first * self.origin.len()..]);
        Self { norms, values, anchors: &[], ..*self }
    }

    /// The values, feature by feature, as a sparse row needs them.
    pub fn by_feature(&self) -> Vec<f64> {
        let (width, count) = (self.origin.len(), self.norms.len());
        let mut values = Vec::with_capacity(width * count);
        for feature in 0..width {
            values.extend(self.values[feature..].iter().step_by(width));
        }
        values
    }

    /// The numbers that a device's kernels read. See [`ModelParts`].
    pub fn model_for(&self, kind: Kind) -> Vec<f64> {
        let size = self.clustering();
        let (parts, centres) = (size.model_parts(kind), self.values.chunks_exact(size.width));
        let mut model = Vec::with_capacity(parts.end);
        model.extend(self.norms);
        if kind == Kind::Dense {
            for block in ranges(0..size.width, Clustering::BLOCK) {
                for centre in centres.clone() {
                    model.resize(model.len().next_multiple_of(Clustering::BLOCK), 0.0);
                    model.extend(&centre[block.clone()]);
                }
            }
            model.resize(parts.anchors, 0.0);
            model.extend(self.anchors);
            return model;
        }
        model.extend(self.bounds.iter().copied().map(fixed_scale));
        model.append(&mut self.by_feature());
        for centre in centres {
            model.extend(Leading::list(centre, size.leading).iter().flat_map(Leading::numbers));
        }
        model.extend(self.anchors);
        for anchors in self.anchors.chunks_exact(size.width) {
            let end = model.len() + size.anchored.unwrap_or(0) + 1;
            model.push(centred_features(anchors).count() as f64);
            model.extend(centred_features(anchors).map(f64::from));
            model.resize(end, 0.0);
        }
        model
    }
}

/// What was found for one row.
#[derive(Clone, Copy, Debug)]
pub struct Nearest {
    /// The centre's number.
    pub centre: usize,
    /// How far it is.
    pub distance: f64,
}

/// How much of a search by |z|² - 2 z·c + |c|² to do again from the differences, because a row is
/// so much closer to a centre than to the origin. `nearest.cuh` has the same rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Nothing.
    None,
    /// The distance to the best centre.
    Distance,
    /// Those to all centres.
    Centre,
}

impl Doubt {
    /// From |z|², the best distance, and how much further the second best is. For a cosine, |z|
    /// is 1.
    #[inline]
    pub fn of(squares: f64, distance: f64, lead: f64) -> Self {
        match (distance < 1e-4 * squares, lead < 1e-12 * squares) {
            (false, _) => Self::None,
            (true, false) => Self::Distance,
            (true, true) => Self::Centre,
        }
    }
}
