//! Turns a fitted model into the pass that predicts with it on some rows.

use firesteel_core::arithmetic::transposed;
use firesteel_core::message::packed;
use firesteel_core::passes::{Assign, Margins, Request, Shape, Votes};
use firesteel_core::rows::Columns;
use firesteel_core::{Error, Result, require, zeroed};
use serde::Deserialize;

use crate::{Summary, kmeans};

/// A fitted model, as `NativePredictions` writes it.
#[derive(Deserialize)]
#[serde(rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Model {
    /// It predicts a margin for each intercept.
    Linear {
        /// A row of coefficients for each intercept.
        #[serde(with = "packed")]
        coefficients: Vec<f64>,
        /// The margins of a row of zeros.
        #[serde(with = "packed")]
        intercepts: Vec<f64>,
        /// Whether each row's offset is added to its margin.
        adds_offsets: bool,
    },
    /// It predicts as `Linear` does, from a solver's own numbers, on rows that have no moments.
    Solved {
        /// The user's number of each feature but the spare one, if the solver's rows were renumbered.
        columns: Option<Columns>,
        /// A row of coefficients for each intercept, in the solver's numbering.
        #[serde(with = "packed")]
        coefficients: Vec<f64>,
        /// The margins of a row of zeros.
        #[serde(with = "packed")]
        intercepts: Vec<f64>,
        /// Whether each row's offset is added to its margin.
        adds_offsets: bool,
    },
    /// It predicts the number of the nearest centre.
    Centres {
        /// The centres, one after another.
        #[serde(with = "packed")]
        centres: Vec<f64>,
        /// Whether the distance is by cosine, or else Euclidean.
        is_cosine: bool,
    },
    /// It predicts the sum of its trees' votes.
    Trees(Votes),
}

impl Model {
    /// The request that assigns dense rows which nothing has checked or summarised. The model must
    /// have centres.
    pub fn unchecked_request(self, width: usize) -> Result<Request> {
        let Self::Centres { centres, is_cosine } = self else {
            return Err(Error::InvalidArgument("only centres predict on unchecked rows".into()));
        };
        let mut blank = Summary::new(width);
        blank.rows = 1;
        let assign = kmeans::assignment(&blank.with_weightless()?, &centres, is_cosine)?;
        Ok(Assign { is_unchecked: true, ..assign }.into())
    }

    /// How many values a prediction has for each row.
    pub fn values_per_row(&self) -> usize {
        match self {
            Self::Linear { intercepts, .. } | Self::Solved { intercepts, .. } => intercepts.len(),
            Self::Centres { .. } => 1,
            Self::Trees(trees) => trees.outputs,
        }
    }

    /// The request that predicts on the rows of a summary, even on those of weight 0, as they were
    /// given or else as they are renumbered.
    pub fn request(&self, summary: Summary, is_renumbered: bool) -> Result<Request> {
        let width = summary.width;
        let seen = || if is_renumbered { summary.narrowed() } else { summary.filled_out() };
        match self {
            &Self::Linear { ref coefficients, ref intercepts, adds_offsets } => {
                Ok(Margins { adds_offsets, ..margins(&seen()?, coefficients, intercepts)? }.into())
            }
            &Self::Solved { ref columns, ref coefficients, ref intercepts, adds_offsets } => {
                let sets = intercepts.len();
                require!(sets > 0 && coefficients.len() >= sets, "a model has no coefficients");
                let mut coefficients = transposed(coefficients, coefficients.len() / sets);
                if let Some(columns) = columns.as_ref().filter(|_| !is_renumbered) {
                    coefficients = widened(&coefficients, columns, Shape { width, sets })?;
                }
                let shape = Shape { width: coefficients.len() / sets, sets };
                let intercepts = intercepts.clone();
                Ok(Margins { shape, coefficients, intercepts, adds_offsets, ..Margins::default() }
                    .into())
            }
            Self::Centres { centres, is_cosine } => {
                Ok(kmeans::assignment(&seen()?.with_weightless()?, centres, *is_cosine)?.into())
            }
            Self::Trees(trees) if is_renumbered => {
                let seen = seen()?;
                let listed = seen.declared.as_ref().map_or(&[][..], |it| &it.columns.0);
                // The spare feature is 0 in every row, as any column is that never occurs.
                let place = |&column: &usize| {
                    listed.binary_search(&(column as u32)).unwrap_or(listed.len())
                };
                let features = trees.features.iter().map(place).collect();
                Ok(Votes { width: seen.width, features, ..trees.clone() }.into())
            }
            Self::Trees(trees) => Ok(trees.clone().into()),
        }
    }
}

/// Puts each listed column's coefficients, which lie feature by feature, in the user's place.
fn widened(narrow: &[f64], columns: &Columns, shape: Shape) -> Result<Vec<f64>> {
    let mut wide = zeroed(shape.coefficients())?;
    for (&column, own) in columns.0.iter().zip(narrow.chunks_exact(shape.sets)) {
        wide[column as usize * shape.sets..][..shape.sets].copy_from_slice(own);
    }
    Ok(wide)
}

/// The rows are seen from the summary's origin, so features with large means keep their digits.
fn margins(summary: &Summary, coefficients: &[f64], intercepts: &[f64]) -> Result<Margins> {
    let shape = Shape { width: summary.declared_width(), sets: intercepts.len() };
    require!(
        coefficients.len() == shape.coefficients(),
        "{} coefficients are not {} rows of {}",
        coefficients.len(),
        shape.sets,
        shape.width
    );
    let narrow = summary.declared.as_ref().map(|it| it.narrow_coefficients(coefficients));
    let coefficients = narrow.as_deref().unwrap_or(coefficients);
    let (shape, mut origin) = (Shape { width: summary.width, ..shape }, summary.origin());
    let at_origin = |(set, &intercept)| margin_at(&origin, set, intercept);
    let moved: Vec<_> = coefficients.chunks(shape.width).zip(intercepts).map(at_origin).collect();
    // An intercept may be infinite, and the margin at the origin may overflow.
    let is_usable = moved.iter().all(|margin| margin.is_finite());
    if !is_usable {
        origin.clear();
    }
    Ok(Margins {
        shape,
        coefficients: transposed(coefficients, shape.width),
        intercepts: if is_usable { moved } else { intercepts.into() },
        origin: origin.into(),
        adds_offsets: false,
    })
}

/// One margin, with the rounding error of each product and sum carried along, because its terms
/// often cancel.
fn margin_at(row: &[f64], coefficients: &[f64], intercept: f64) -> f64 {
    let (mut sum, mut error) = (intercept, 0.0);
    for (&value, &coefficient) in row.iter().zip(coefficients).filter(|(value, _)| **value != 0.0) {
        let term = value * coefficient;
        let total = sum + term;
        let added = total - sum;
        error += (sum - (total - added)) + (term - added) + value.mul_add(coefficient, -term);
        sum = total;
    }
    sum + error
}
