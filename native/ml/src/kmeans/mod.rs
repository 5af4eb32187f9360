//! Lloyd's iteration, with MLlib's starts and conventions.

mod candidates;
mod reduction;
mod seeding;
mod space;
mod update;
mod wide;

use firesteel_core::kmeans::Centres;
use firesteel_core::message::packed;
use firesteel_core::passes::{Clusters, RowId, Tally};
use firesteel_core::random::Generator;
use firesteel_core::{Result, require};
use serde::{Deserialize, Serialize};

pub(crate) use self::space::assignment;
use self::space::{Space, normalise};
use self::wide::WideCentres;
use crate::solve::Problem;
use crate::traits::{check_model, reserve};
use crate::{Algebra, Passes, Reservation, Summary};

/// The centres, their sums, and the copies of both that cross to the rows and back.
const COPIES_AT_ONCE: usize = 8;

/// A fit of k-means. The settings have MLlib's meanings, and the caller has checked their ranges.
/// The caller also supplies all that is random.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct KMeans {
    clusters: usize,
    max_iter: usize,
    tol: f64,
    is_cosine: bool,
    /// The centres to start from, one after another.
    #[serde(with = "packed::optional")]
    centres: Option<Vec<f64>>,
    /// Without centres, the fit starts from the distinct ones among these rows.
    first_rows: Vec<RowId>,
    /// For each step of k-means||, a generator for every partition. It grows the first row alone.
    generators: Vec<Vec<Generator>>,
    /// Whether to count the last centres' rows, which takes one more pass.
    counts_rows: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Solution {
    /// The centres, one after another. There are fewer than k if the start had fewer distinct rows.
    #[serde(with = "packed")]
    centres: Vec<f64>,
    /// The centres, in the user's numbering, whose spare feature is not 0. They were given so, and
    /// never had a row.
    #[serde(with = "packed")]
    unmoved: Vec<f64>,
    /// The cost of the centres before their last update, or 0 if there was none.
    cost: f64,
    /// How many updates there were.
    iterations: usize,
    /// Whether the last update moved no centre further than the tolerance.
    converged: bool,
    /// How many rows that have weight are nearest to each centre, if they were counted.
    sizes: Option<Vec<f64>>,
}

impl Problem for KMeans {
    type Solution = Solution;

    fn solve(
        self,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Solution> {
        let (space, width, k) =
            (Space::new(summary, self.is_cosine)?, summary.width, self.clusters);
        let declared = summary.declared_width();
        require!(
            self.centres.is_some() || !self.first_rows.is_empty(),
            "there is no row to start from"
        );
        if !self.is_cosine {
            summary.check_any_spread()?;
        }
        let most = match (&self.centres, self.generators.len()) {
            (Some(centres), _) => centres.len() / declared,
            (None, 0) => self.first_rows.len(),
            (None, steps) => (2 * k).saturating_mul(steps).min(summary.kept_rows),
        };
        let centres = self.centres.as_ref().map_or(most.min(k), |_| most);
        // What sparse candidates take is known only once they are drawn.
        let mut room = Room { algebra, numbers: 0, reservation: None };
        room.allow(if summary.has_dense_rows { most } else { centres }, width, passes)?;
        check_model(
            centres * (declared + 1),
            &format!("{centres} centres of {declared} features"),
        )?;

        let mut given = Vec::new();
        let mut centres = match self.centres {
            Some(centres) if summary.declared.is_some() => {
                given = centres;
                space.narrow(&mut given)
            }
            Some(centres) => centres,
            None if self.generators.is_empty() => {
                seeding::distinct(space, self.first_rows, passes)?
            }
            None => seeding::parallel(
                space,
                self.first_rows[0],
                self.generators,
                (k, &mut room),
                passes,
            )?,
        };
        if self.is_cosine {
            centres.chunks_exact_mut(width).for_each(|centre| _ = normalise(centre));
        }
        let (mut cost, mut iterations, mut converged, mut anchors) = (0.0, 0, false, Vec::new());
        let mut wide = WideCentres::of(space, &centres, passes)?;
        while iterations < self.max_iter && !converged {
            let moved = wide.as_mut().map(|wide| wide.update(passes)).transpose()?.flatten();
            if let Some(wide) = wide.take_if(|_| moved.is_none()) {
                centres = wide.into_list()?;
            }
            let movement;
            (cost, movement) = match moved {
                Some(moved) => moved,
                None => update::update(space, &mut centres, &mut anchors, passes)?,
            };
            passes.report(iterations, cost)?;
            (iterations, converged) = (iterations + 1, movement <= self.tol);
        }
        let centres = wide.map_or(Ok(centres), WideCentres::into_list)?;
        let sizes =
            self.counts_rows.then(|| sizes(space, space.centres(&centres)?, passes)).transpose()?;
        let both = given.chunks_exact(declared).zip(centres.chunks_exact(width));
        let unmoved =
            both.filter(|(_, it)| it[width - 1] != 0.0).flat_map(|it| it.0).copied().collect();
        Ok(Solution { centres, unmoved, cost, iterations, converged, sizes })
    }
}

/// The memory for a fit's centres, or for the candidates of its start if they take more.
struct Room<'a> {
    algebra: &'a dyn Algebra,
    numbers: usize,
    reservation: Option<Reservation>,
}

impl Room<'_> {
    fn allow(&mut self, count: usize, width: usize, passes: &mut dyn Passes) -> Result<()> {
        let numbers = count.saturating_mul(width + Tally::LENGTH);
        if numbers > self.numbers {
            // Two fits that each held some memory and wanted more could not take turns.
            self.reservation = None;
            let what = format!("{count} centres, or candidates for them, of {width} features");
            let (held, message) =
                (numbers.saturating_mul(COPIES_AT_ONCE), numbers.saturating_mul(2));
            self.reservation = Some(reserve(self.algebra, passes, held, message, &what)?);
            self.numbers = numbers;
        }
        Ok(())
    }
}

/// How many rows that have weight are nearest to each centre.
fn sizes(space: Space<'_>, centres: Centres, passes: &mut dyn Passes) -> Result<Vec<f64>> {
    let bounds = space.bounds();
    let sums = passes.run(Clusters { centres, is_summed: false, bounds, anchors: Vec::new() })?;
    Ok(sums.tallies.iter().map(|tally| tally.count).collect())
}
