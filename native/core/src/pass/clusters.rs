//! Rows' nearest centres, and what k-means makes of them.

use super::fixed_scale;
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
}

impl Clustering {
    /// A cluster's weight, its number of rows, and its weighted distances.
    pub const TALLIES: usize = 3;

    /// The features that a device multiplies in one step.
    pub(crate) const BLOCK: usize = 16;

    /// That of [`Centres::model_for`].
    pub fn model_length(self, kind: Kind) -> usize {
        let [width, count] = [self.width, self.count].map(|it| it.next_multiple_of(Self::BLOCK));
        match kind {
            Kind::Dense => count + self.count * width,
            Kind::Sparse => self.count + self.width + self.count * self.width,
        }
    }

    /// The length of the sums: each cluster's weighted rows, then each one's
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
    /// It is 0 for any feature that a sparse row leaves out.
    pub origin: &'a [f64],
    /// For each feature, a bound on the magnitudes that are summed.
    pub bounds: &'a [f64],
    /// The squared length of each centre.
    pub norms: &'a [f64],
    /// Centre by centre, less the origin.
    pub values: &'a [f64],
}

impl Centres<'_> {
    /// The pass's size.
    pub fn clustering(&self) -> Clustering {
        let (width, count) = (self.origin.len(), self.norms.len());
        let summed = if self.is_summed { width } else { 0 };
        Clustering { width, count, summed, is_cosine: self.is_cosine }
    }

    /// The values, feature by feature, as a sparse row needs them.
    pub fn by_feature(&self) -> Vec<f64> {
        let Clustering { width, count, .. } = self.clustering();
        let mut values = Vec::with_capacity(width * count);
        for feature in 0..width {
            values.extend(self.values[feature..].iter().step_by(width));
        }
        values
    }

    /// For sparse rows: the norms, a scale for each bound, and the values by feature.
    ///
    /// For dense rows: the norms, and then for each [block](Clustering::BLOCK) of features, each
    /// centre's values. The norms and the last block are filled up with zeros.
    pub fn model_for(&self, kind: Kind) -> Vec<f64> {
        let (size, mut model) = (self.clustering(), self.norms.to_vec());
        if kind == Kind::Sparse {
            model.extend(self.bounds.iter().copied().map(fixed_scale));
            model.append(&mut self.by_feature());
            return model;
        }
        for block in ranges(0..size.width, Clustering::BLOCK) {
            for centre in self.values.chunks_exact(size.width) {
                model.resize(model.len().next_multiple_of(Clustering::BLOCK), 0.0);
                model.extend(&centre[block.clone()]);
            }
        }
        model.resize(size.model_length(kind), 0.0);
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
/// so much closer to a centre than to the origin. `clusters_dense.cu` has the same rule.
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
    /// From |z|², the best distance, and how much further the second best is.
    #[inline]
    pub fn of(squares: f64, distance: f64, lead: f64) -> Self {
        match (distance < 1e-4 * squares, lead < 1e-12 * squares) {
            (false, _) => Self::None,
            (true, false) => Self::Distance,
            (true, true) => Self::Centre,
        }
    }
}

/// Draws each row with the probability `expected` times its share of all rows' distances.
///
/// No partition knows that total, so the answer is triples of a [`RowId`](super::RowId) and a key.
/// A row is drawn if its key is under `expected` over the total. A row number of -1 marks a part
/// of the total instead.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// About how many rows to draw.
    pub expected: f64,
    /// The [`Generator`] of each partition, which gives its rows a number each, in turn.
    pub states: &'a [[f64; 2]],
}

/// Marsaglia's 64-bit xorshift, read as Spark reads it, so that one seed gives both the same draws.
#[derive(Clone, Copy, Debug)]
pub struct Generator(pub u64);

impl Generator {
    /// The state as numbers that survive any copy.
    pub fn halves(self) -> [f64; 2] {
        [(self.0 >> 32) as f64, (self.0 as u32).into()]
    }

    /// The inverse of [`halves`](Self::halves).
    pub fn from_halves([high, low]: [f64; 2]) -> Self {
        Self((high as u64) << 32 | low as u64)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 ^= self.0 << 21;
        self.0 ^= self.0 >> 35;
        self.0 ^= self.0 << 4;
        self.0 & ((1 << count) - 1)
    }

    /// From 0 up to 1.
    pub fn uniform(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }
}
