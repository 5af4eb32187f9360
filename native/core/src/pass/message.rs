//! A question as numbers: its tag, the length of its sums or 0 for a list, the width, and then its
//! own fields.

use super::{Centres, Draw, List, Loss, Point, Question, Scatter, Shape, Sums};
use crate::{Error, Result};

const GRADIENT: usize = 0;
const SCATTER: usize = 1;
const CLUSTERS: usize = 2;
const NEAREST: usize = 3;
const DRAWS: usize = 4;
const ROWS: usize = 5;

impl<'a> Question<'a> {
    /// The form that [`decode`](Self::decode) reads.
    pub fn encode(&self) -> Vec<f64> {
        let (tag, fields) = match *self {
            Self::Sums(Sums::Gradient(point)) => {
                let Point { coefficients, intercepts, label_origin, origin, bounds, .. } = point;
                let (sets, loss) = (point.shape.sets as f64, point.loss as u8 as f64);
                let head = [sets, loss, label_origin];
                let parts = [&head, coefficients, intercepts, &has_any(origin), origin, bounds];
                (GRADIENT, parts.concat())
            }
            Self::Sums(Sums::Scatter(Scatter { origin, label_origin, norms })) => {
                (SCATTER, [origin, &[label_origin], norms].concat())
            }
            Self::Sums(Sums::Clusters(centres)) => (CLUSTERS, fields_of(centres)),
            Self::List(List::Nearest(centres)) => (NEAREST, fields_of(centres)),
            Self::List(List::Draws(
                centres,
                Draw { series, omitted, is_followed, expected, states },
            )) => {
                let head = [series as f64, omitted as f64, is_followed.into(), expected];
                (DRAWS, [&fields_of(centres), &head[..], states.as_flattened()].concat())
            }
            Self::List(List::Rows(_, ids)) => (ROWS, ids.as_flattened().to_vec()),
        };
        let length = if let Self::Sums(sums) = self { sums.work().sums() } else { 0 };
        [&[tag as f64, length as f64, self.width() as f64], &fields[..]].concat()
    }

    /// Reads a question.
    pub fn decode(message: &'a [f64]) -> Result<Self> {
        let mut reader = Reader(message);
        reader.question().filter(|_| reader.0.is_empty()).ok_or_else(|| {
            Error::InvalidArgument(format!("{} numbers are no question about rows", message.len()))
        })
    }
}

fn fields_of(centres: Centres) -> Vec<f64> {
    let Centres { is_cosine, is_summed, origin, bounds, norms, values, anchors, .. } = centres;
    let head = [norms.len() as f64, is_cosine.into(), is_summed.into(), centres.longest_row as f64];
    [&head, origin, bounds, norms, values, &has_any(anchors), anchors].concat()
}

/// What goes before a field that may be empty.
fn has_any(field: &[f64]) -> [f64; 1] {
    [(!field.is_empty()).into()]
}

struct Reader<'a>(&'a [f64]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [f64]> {
        self.0.split_off(..count)
    }

    fn optional(&mut self, count: usize) -> Option<&'a [f64]> {
        let is_there = self.whole()? == 1;
        self.take(if is_there { count } else { 0 })
    }

    fn number(&mut self) -> Option<f64> {
        self.take(1).map(|one| one[0])
    }

    fn whole(&mut self) -> Option<usize> {
        self.number().map(|number| number as u32 as usize)
    }

    fn size(&mut self) -> Option<usize> {
        self.whole().filter(|&size| size > 0)
    }

    fn pairs(&mut self) -> Option<&'a [[f64; 2]]> {
        self.take(self.0.len() / 2 * 2).map(|rest| rest.as_chunks().0)
    }

    fn question(&mut self) -> Option<Question<'a>> {
        let (tag, _, width) = (self.whole()?, self.number()?, self.size()?);
        Some(match tag {
            GRADIENT => Question::Sums(Sums::Gradient(self.point(width)?)),
            SCATTER => Question::Sums(Sums::Scatter(Scatter {
                origin: self.take(width)?,
                label_origin: self.number()?,
                norms: self.take(width + 2)?,
            })),
            CLUSTERS => Question::Sums(Sums::Clusters(self.centres(width)?)),
            NEAREST => Question::List(List::Nearest(self.centres(width)?)),
            DRAWS => Question::List(List::Draws(
                self.centres(width)?,
                Draw {
                    series: self.whole()?,
                    omitted: self.whole()?,
                    is_followed: self.whole()? == 1,
                    expected: self.number()?,
                    states: self.pairs()?,
                },
            )),
            ROWS => Question::List(List::Rows(width, self.pairs()?)),
            _ => return None,
        })
    }

    fn point(&mut self, width: usize) -> Option<Point<'a>> {
        let shape = Shape { width, sets: self.size()? };
        let loss = *[Loss::Logistic, Loss::Squared, Loss::Absolute].get(self.whole()?)?;
        Some(Point {
            shape,
            loss: (loss == Loss::Logistic || shape.sets == 1).then_some(loss)?,
            label_origin: self.number()?,
            coefficients: self.take(shape.coefficients())?,
            intercepts: self.take(shape.sets)?,
            origin: self.optional(width)?,
            bounds: self.take(width)?,
        })
    }

    fn centres(&mut self, width: usize) -> Option<Centres<'a>> {
        let count = self.size()?;
        Some(Centres {
            is_cosine: self.whole()? == 1,
            is_summed: self.whole()? == 1,
            longest_row: self.whole()?,
            origin: self.take(width)?,
            bounds: self.take(width)?,
            norms: self.take(count)?,
            values: self.take(count * width)?,
            anchors: self.optional(count * width)?,
        })
    }
}
