//! Lloyd's iteration, with MLlib's starts and conventions.

mod reduction;
mod seeding;
mod update;

use firesteel_core::pass::{Centres, Clustering, Generator, List, Question, RowId, Sums, dot};
use firesteel_core::{Error, Result, require};

use crate::traits::reserve;
use crate::{Algebra, Passes, Summary, is_short};

/// The centres, their sums, and the copies of both that cross to the rows and back.
const COPIES_AT_ONCE: usize = 8;

/// What to fit. The fields have MLlib's meanings, and the caller has checked their ranges.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub k: usize,
    pub max_iter: usize,
    pub tol: f64,
    pub is_cosine: bool,
}

/// Where the first centres come from. The caller supplies all that is random.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// These, row by row.
    Centres(&'a [f64]),
    /// The distinct ones among these rows.
    Rows(&'a [RowId]),
    /// k-means||, from this row on. Each step has a generator for every partition.
    Parallel(RowId, &'a [Vec<Generator>]),
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// Row by row. There are fewer than k if the start had fewer distinct rows.
    pub centres: Vec<f64>,
    /// That of the centres before their last update, or 0 if there was none.
    pub cost: f64,
    /// How many updates there were.
    pub iterations: usize,
    /// Whether the last update moved no centre further than the tolerance.
    pub converged: bool,
}

/// Fits a model.
pub fn fit(
    summary: &Summary,
    settings: Settings,
    start: Start<'_>,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    let (mut rows, width) = (Rows::new(summary, settings.is_cosine, passes)?, summary.width);
    if !settings.is_cosine {
        summary.check_any_spread()?;
    }
    let most = match start {
        Start::Centres(centres) => centres.len() / width,
        Start::Rows(ids) => ids.len(),
        Start::Parallel(_, steps) => {
            (2 * settings.k).saturating_mul(steps.len()).min(summary.kept_rows)
        }
    };
    let numbers = most.saturating_mul(width + Clustering::TALLIES);
    let what = format!("{most} centres of {width} features");
    let (held, message) = (numbers.saturating_mul(COPIES_AT_ONCE), numbers.saturating_mul(2));
    let _room = reserve(algebra, rows.passes, held, message, &what)?;

    let mut centres = match start {
        Start::Centres(centres) => centres.to_vec(),
        Start::Rows(ids) => seeding::distinct(&mut rows, ids)?,
        Start::Parallel(first, steps) => seeding::parallel(&mut rows, first, steps, settings.k)?,
    };
    if settings.is_cosine {
        centres.chunks_exact_mut(width).for_each(|centre| _ = normalise(centre));
    }
    let mut fit = Fit { centres, cost: 0.0, iterations: 0, converged: false };
    let mut anchors = Vec::new();
    while fit.iterations < settings.max_iter && !fit.converged {
        let (cost, movement) = update::update(&mut rows, &mut fit.centres, &mut anchors)?;
        rows.passes.report(fit.iterations, cost)?;
        (fit.cost, fit.iterations) = (cost, fit.iterations + 1);
        fit.converged = movement <= settings.tol;
    }
    Ok(fit)
}

/// How many rows that have weight are nearest to each centre.
pub fn sizes(
    summary: &Summary,
    centres: &[f64],
    is_cosine: bool,
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    Rows::new(summary, is_cosine, passes)?.sizes(centres)
}

/// The nearest centre of each dense row, then of each sparse one.
pub fn assign(
    summary: &Summary,
    centres: &[f64],
    is_cosine: bool,
    passes: &mut dyn Passes,
) -> Result<Vec<f64>> {
    if !is_cosine {
        check_apart(centres, summary.width)?;
    }
    Rows::new(summary, is_cosine, passes)?
        .with(centres, |passes, centres| passes.ask(&Question::List(List::Nearest(centres))))
}

/// Scales a vector to length 1, unless it is all zeros.
fn normalise(vector: &mut [f64]) -> bool {
    let largest = vector.iter().fold(0.0, |largest, part| part.abs().max(largest));
    if largest > 0.0 {
        vector.iter_mut().for_each(|part| *part /= largest);
        let length = dot(vector, vector).sqrt();
        vector.iter_mut().for_each(|part| *part /= length);
    }
    largest > 0.0
}

/// A value to subtract from one feature's centres, if that costs none of them a bit: they lie
/// within a factor of 2. It has few bits itself, so whole numbers stay exact, and ties stay ties.
fn origin_among(parts: impl Iterator<Item = f64>) -> f64 {
    let (least, most) =
        parts.fold((f64::MAX, f64::MIN), |(least, most), it| (it.min(least), it.max(most)));
    let (spread, nearest) = (most - least, least.abs().min(most.abs()));
    let step = spread.log2().floor().exp2();
    match (spread == 0.0, spread < nearest) {
        (true, _) => least,
        (_, true) => (least / step).ceil() * step,
        _ => 0.0,
    }
}

/// Refuses centres that differ, but only by values whose squares underflow.
fn check_apart(centres: &[f64], width: usize) -> Result<()> {
    let mut gaps =
        centres.iter().enumerate().map(|(at, part)| (at % width, part - centres[at % width]));
    match gaps.clone().all(|(_, gap)| is_short(gap)).then(|| gaps.find(|(_, gap)| *gap != 0.0)) {
        Some(Some((feature, _))) => Err(Error::InvalidArgument(format!(
            "feature {feature} is too small: the distances between the centres underflow"
        ))),
        _ => Ok(()),
    }
}

/// The rows, and how passes see them.
struct Rows<'a> {
    passes: &'a mut dyn Passes,
    summary: &'a Summary,
    is_cosine: bool,
    /// That of the last pass. It follows from the centres, so no row changes another's cluster.
    origin: Vec<f64>,
}

impl<'a> Rows<'a> {
    fn new(summary: &'a Summary, is_cosine: bool, passes: &'a mut dyn Passes) -> Result<Self> {
        summary.check()?;
        require!(
            !is_cosine || summary.zero_rows == 0,
            "the cosine distance is not defined for a row of zeros, and there are {}",
            summary.zero_rows
        );
        require!(
            !is_cosine || summary.short_rows == 0,
            "{} rows are too short for a cosine: the squares of their features underflow",
            summary.short_rows
        );
        Ok(Self { passes, summary, is_cosine, origin: vec![0.0; summary.width] })
    }

    fn width(&self) -> usize {
        self.origin.len()
    }

    /// Sets the origin, and returns the [bounds](Centres::bounds).
    fn centre_on(&mut self, centres: &[f64]) -> Result<Vec<f64>> {
        let (summary, weight) = (self.summary, self.summary.moments.weight);
        for (feature, origin) in self.origin.iter_mut().enumerate() {
            if !self.is_cosine && summary.is_always_stored(feature) {
                *origin = origin_among(centres[feature..].iter().step_by(summary.width).copied());
            }
        }
        let norms = summary.norms_about(&self.origin)?;
        require!(
            dot(&norms, &norms).is_finite(),
            "the rows or the centres are too large: their squares overflow"
        );
        let bound = |feature| match self.is_cosine {
            true => weight,
            false => summary.moments.norm_about(feature, 0.0) * weight.sqrt(),
        };
        Ok((0..summary.width).map(bound).collect())
    }

    /// Puts centres in the form that passes take.
    fn with<R>(
        &mut self,
        centres: &[f64],
        ask: impl FnOnce(&mut dyn Passes, Centres<'_>) -> Result<R>,
    ) -> Result<R> {
        let (width, mut values, mut norms) = (self.width(), centres.to_vec(), Vec::new());
        require!(
            !centres.is_empty() && centres.len().is_multiple_of(width),
            "{} numbers are no centres of {width} features",
            centres.len()
        );
        let bounds = &self.centre_on(centres)?;
        let Self { is_cosine, ref origin, .. } = *self;
        for (index, centre) in values.chunks_exact_mut(width).enumerate() {
            centre.iter_mut().zip(origin).for_each(|(part, origin)| *part -= origin);
            require!(
                !is_cosine || normalise(centre),
                "centre {index} is all zeros, so it has no cosine"
            );
            norms.push(if is_cosine { 0.0 } else { dot(centre, centre) });
            require!(norms[index].is_finite(), "centre {index} is too large: its square overflows");
        }
        ask(
            self.passes,
            Centres {
                is_cosine,
                is_summed: false,
                longest_row: self.summary.longest_sparse,
                origin,
                bounds,
                norms: &norms,
                values: &values,
                anchors: &[],
            },
        )
    }

    fn sizes(&mut self, centres: &[f64]) -> Result<Vec<f64>> {
        let tallies = self.with(centres, |passes, centres| passes.sum(Sums::Clusters(centres)))?;
        Ok(tallies.into_iter().skip(1).step_by(Clustering::TALLIES).collect())
    }
}
