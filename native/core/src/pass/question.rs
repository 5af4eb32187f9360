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
    /// For each of these rows of this width: its place among them, and all its values.
    Rows(usize, &'a [RowId]),
}

impl<'a> Question<'a> {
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

    /// What the pass subtracts from each row. It may be empty if it is all zeros.
    pub fn origin(&self) -> &'a [f64] {
        match self {
            Self::Sums(Sums::Gradient(point)) => point.origin,
            Self::Sums(Sums::Scatter(scatter)) => scatter.origin,
            Self::Sums(Sums::Clusters(centres))
            | Self::List(List::Nearest(centres) | List::Draws(centres, _)) => centres.origin,
            Self::List(List::Rows(..)) => &[],
        }
    }
}

/// The features whose origin is not 0, in order.
pub fn centred_features(origin: &[f64]) -> impl Iterator<Item = u32> {
    (0..).zip(origin).filter(|(_, origin)| **origin != 0.0).map(|(feature, _)| feature)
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
