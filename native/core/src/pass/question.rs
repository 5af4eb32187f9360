use super::{Centres, Draw, Point, Scatter};
use crate::device::Work;
use crate::rows::Kind;

/// A partition's number, and that of a row among the partition's rows that have weight.
pub type RowId = [f64; 2];

/// What a pass is asked.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    /// Partitions' answers are added.
    Sums(Sums<'a>),
    /// Partitions' answers follow each other.
    List(List<'a>),
}

/// Weighted sums over the rows.
#[derive(Clone, Copy)]
pub enum Sums<'a> {
    /// See [`Shape::sums`](super::Shape::sums).
    Gradient(Point<'a>),
    /// See [`Scatter::sums`].
    Scatter(Scatter<'a>),
    /// See [`Clustering::sums`](super::Clustering::sums).
    Clusters(Centres<'a>),
}

/// Facts about single rows.
#[derive(Clone, Copy)]
pub enum List<'a> {
    /// The nearest centre of each dense row, then of each sparse one.
    Nearest(Centres<'a>),
    /// See [`Draw`].
    Draws(Centres<'a>, Draw<'a>),
    /// For each of these rows of this width: its place among them, a bound on how far storing it
    /// has moved it, and all its values.
    Rows(usize, &'a [RowId]),
}

impl Question<'_> {
    /// The features in a row.
    pub fn width(&self) -> usize {
        match self {
            Self::Sums(Sums::Gradient(point)) => point.shape.width,
            Self::Sums(Sums::Scatter(scatter)) => scatter.origin.len(),
            Self::Sums(Sums::Clusters(centres))
            | Self::List(List::Nearest(centres) | List::Draws(centres, _)) => centres.origin.len(),
            Self::List(List::Rows(width, _)) => *width,
        }
    }

    /// What a back end needs to know of rows that are stored less `shift`: a gradient's
    /// intercepts, or else what to add to each stored value. An empty shift is all zeros.
    pub fn input_for(&self, shift: &[f64]) -> Vec<f64> {
        let origin = match self {
            Self::Sums(Sums::Gradient(point)) => return point.intercepts_for(shift),
            Self::Sums(Sums::Scatter(scatter)) => scatter.origin,
            Self::Sums(Sums::Clusters(centres))
            | Self::List(List::Nearest(centres) | List::Draws(centres, _)) => centres.origin,
            Self::List(List::Rows(..)) => &[],
        };
        let part = |values: &[f64], feature: usize| values.get(feature).copied().unwrap_or(0.0);
        (0..self.width()).map(|feature| part(shift, feature) - part(origin, feature)).collect()
    }
}

impl Sums<'_> {
    /// What a device does to answer.
    pub fn work(&self) -> Work {
        match self {
            Self::Gradient(point) => Work::Gradient(point.shape, point.loss),
            Self::Scatter(scatter) => Work::Scatter(scatter.origin.len()),
            Self::Clusters(centres) => Work::Clusters(centres.clustering()),
        }
    }

    /// The numbers that a device's kernels read for one kind of row.
    pub fn model_for(&self, kind: Kind) -> Vec<f64> {
        match self {
            Self::Gradient(point) => point.model_for(kind),
            Self::Scatter(scatter) => scatter.model(),
            Self::Clusters(centres) => centres.model_for(kind),
        }
    }
}
