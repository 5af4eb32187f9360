//! The null model, which has no coefficients.
//!
//! Offsets leave its intercept no closed form. The ranges of the labels and the offsets bracket the
//! intercept, and the secant method finds where the deviance's slope is 0, with passes that are far
//! cheaper than a step's. Only the slope's sign narrows the bracket. The deviance itself would
//! mislead, as it is flat wherever the means have been moved into the family's range.

use firesteel_core::Result;
use firesteel_core::glm::{Family, Glm, LEAST_MEAN, Link};

use super::Model;
use super::rows::{Deviance, Rows};

/// The search ends once a step would gain less than this share of the deviance.
const LEAST_GAIN: f64 = 1e-14;
/// A curvature holds only over this share of the link's [unit](Search::unit).
const NEAR: f64 = 0.1;
/// Bisection alone needs under 70 passes.
const MOST_PASSES: usize = 200;
/// A scan for further minima splits the bracket into this many cells.
const CELLS: u32 = 32;
/// Labels whose root mean square residual is this many means may come from unlike groups.
const SCATTERED: f64 = 2.0;

/// The best model that predicts from the offsets and perhaps an intercept.
pub(super) struct Null {
    pub(super) model: Model,
    pub(super) deviance: f64,
    /// Whether the best intercept was found. If not, the deviance is only an upper bound.
    pub(super) is_best: bool,
}

impl Null {
    /// The guess at the intercept is the mean of the first step's labels, if there is one.
    pub(super) fn of(rows: &mut Rows<'_>, has_intercept: bool, guess: Option<f64>) -> Result<Self> {
        let (point, is_best) = if has_intercept && rows.summary.has_offsets {
            Search::new(rows).best(guess)?
        } else {
            let intercept = if has_intercept { rows.mean_predictor() } else { 0.0 };
            (Point::at(rows, intercept)?, true)
        };
        Ok(Self { model: model(rows, point.intercept), deviance: point.deviance.value, is_best })
    }
}

fn model(rows: &Rows<'_>, intercept: f64) -> Model {
    Model { coefficients: vec![0.0; rows.summary.width], at_origin: intercept }
}

/// An intercept that has been measured.
#[derive(Clone, Copy)]
struct Point {
    intercept: f64,
    deviance: Deviance,
}

impl Point {
    fn at(rows: &mut Rows<'_>, intercept: f64) -> Result<Self> {
        Ok(Self { intercept, deviance: rows.deviance(&model(rows, intercept))? })
    }

    fn beats(self, other: Self) -> bool {
        self.deviance.value < other.deviance.value || other.deviance.value.is_nan()
    }
}

/// A point, and whether the search that ended there has converged.
type Found = (Point, bool);

struct Search<'a, 'rows> {
    rows: &'a mut Rows<'rows>,
    /// The power of the mean in the variance and in the link, where 0 is the logarithm. A binomial
    /// model counts as a Poisson model with the log link, whose deviance has the same shape.
    variance_power: f64,
    link_power: f64,
    /// The sign of every mean. Only the inverse link of a Gaussian model can make it negative.
    sign: f64,
}

impl<'a, 'rows> Search<'a, 'rows> {
    fn new(rows: &'a mut Rows<'rows>) -> Self {
        let variance_power = match rows.glm.family {
            Family::Gaussian => 0.0,
            Family::Binomial | Family::Poisson => 1.0,
            Family::Gamma => 2.0,
            Family::Tweedie(power) => power,
        };
        let link_power = match rows.glm.link {
            Link::Log | Link::Logit | Link::Probit | Link::CLogLog => 0.0,
            Link::Identity => 1.0,
            Link::Inverse => -1.0,
            Link::Sqrt => 0.5,
            Link::Power(power) => power,
        };
        Self { rows, variance_power, link_power, sign: 1.0 }
    }

    fn best(mut self, guess: Option<f64>) -> Result<Found> {
        let summary = self.rows.summary;
        let ([least, greatest], mean) = (summary.offset_range, summary.labels.features[0].mean);
        let has_two_signs = self.variance_power == 0.0 && self.link_power == -1.0;
        self.sign = if has_two_signs && mean < 0.0 { -1.0 } else { 1.0 };
        let mut found = self.descend(guess)?;

        // A power link can give a deviance several minima, but only if the rows are very unlike.
        let Point { intercept, deviance } = found.0;
        let usual = summary.moments.weight * mean.abs().powf(2.0 - self.variance_power);
        let are_alike = greatest - least <= self.unit(intercept)
            && deviance.pearson <= SCATTERED * SCATTERED * usual;
        if self.edge().is_none() || self.is_convex() || are_alike {
            return Ok(found);
        }
        self.scan(&mut found)?;
        if has_two_signs && summary.label_range[0] < 0.0 && summary.label_range[1] > 0.0 {
            self.sign = -self.sign;
            self.scan(&mut found)?;
            // Means of both signs may do better still, but there every row's pole parts two minima.
            if let Some(guess) = guess.filter(|it| (-greatest..-least).contains(it)) {
                let point = Point::at(self.rows, guess)?;
                found = if point.beats(found.0) { (point, false) } else { found };
            }
        }
        Ok(found)
    }

    fn is_least_squares(&self) -> bool {
        self.variance_power == 0.0 && self.link_power == 1.0
    }

    fn is_convex(&self) -> bool {
        (1.0 - self.variance_power..=2.0 - self.variance_power).contains(&self.link_power)
    }

    /// The intercept at which the first linear predictor reaches 0, if the link ends there.
    fn edge(&self) -> Option<f64> {
        let nearest = self.rows.summary.offset_range[usize::from(self.sign < 0.0)];
        (self.link_power != 0.0 && !self.is_least_squares()).then_some(-nearest)
    }

    /// How far the intercept must move to change the deviance's curvature much.
    fn unit(&self, intercept: f64) -> f64 {
        let free = if self.is_least_squares() { f64::INFINITY } else { 1.0 };
        self.edge().map_or(free, |edge| (intercept - edge).abs())
    }

    /// Below these intercepts every row pulls one way, and above them the other way.
    fn bracket(&self) -> [f64; 2] {
        let (Glm { family, link }, summary) = (self.rows.glm, self.rows.summary);
        let is_canonical = self.link_power == 1.0 - self.variance_power
            && !matches!(link, Link::Probit | Link::CLogLog);
        let [least, greatest] = summary.label_range;
        let least_mean = (LEAST_MEAN * greatest.max(-least)).max(f64::MIN_POSITIVE);
        let reachable = |label: f64| match family {
            Family::Gaussian => self.sign * (self.sign * label).max(least_mean),
            _ => family.within_range(label),
        };
        // Under a canonical link, the best means average to the labels' mean.
        let [low, high] = match is_canonical {
            true => [self.rows.mean_predictor(); 2],
            false => sorted([least, greatest].map(|it| link.predictor(reachable(it)))),
        };
        let ends = [low - summary.offset_range[1], high - summary.offset_range[0]];
        let Some(edge) = self.edge() else { return ends };
        let gap = f64::EPSILON * edge.abs().max(low.abs().min(high.abs()));
        ends.map(|end| edge + self.sign * (self.sign * (end - edge)).min(f64::MAX).max(gap))
    }

    /// The intercept at a share of the way through a bracket, in the link's units.
    fn between(&self, [low, high]: [f64; 2], share: f64) -> f64 {
        let Some(edge) = self.edge() else { return low + share * (high - low) };
        edge + self.sign * self.unit(low).powf(1.0 - share) * self.unit(high).powf(share)
    }

    /// Whether the deviance falls towards lower intercepts. A NaN comes of means that overflow.
    fn is_too_high(&self, point: Point) -> bool {
        let slope = point.deviance.slope;
        if slope.is_nan() { self.sign * self.link_power >= 0.0 } else { slope > 0.0 }
    }

    /// Measures an intercept, and narrows a bracket to the side of it that has a minimum.
    fn narrow(&mut self, bracket: &mut [f64; 2], intercept: f64) -> Result<Point> {
        let point = Point::at(self.rows, intercept)?;
        if (bracket[0]..=bracket[1]).contains(&intercept) {
            bracket[usize::from(self.is_too_high(point))] = intercept;
        }
        Ok(point)
    }

    /// Finds a minimum from the better of the guess and the predictor of the labels' mean.
    fn descend(&mut self, guess: Option<f64>) -> Result<Found> {
        let (mut bracket, [least, greatest]) = (self.bracket(), self.rows.summary.offset_range);
        let whole = bracket[0]..=bracket[1];
        let plain = Some(self.rows.mean_predictor() - least.max(0.0).min(greatest));
        let mut starts = [plain, guess].into_iter().flatten().filter(|it| whole.contains(it));
        let first = starts.next().unwrap_or_else(|| self.between(bracket, 0.5));
        let mut start = self.narrow(&mut bracket, first)?;
        if let Some(second) = starts.next() {
            let other = self.narrow(&mut bracket, second)?;
            start = if other.beats(start) { other } else { start };
        }
        let curvature = 2.0 * self.rows.summary.moments.weight * self.rows.mean_factor();
        self.refine(bracket, start, curvature, greatest - least)
    }

    /// Tries each minimum that a grid over the whole bracket shows.
    fn scan(&mut self, found: &mut Found) -> Result<()> {
        let (whole, known, mut last) = (self.bracket(), found.0.intercept, None::<Point>);
        for cell in 0..=CELLS {
            let intercept = self.between(whole, f64::from(cell) / f64::from(CELLS));
            let point = Point::at(self.rows, intercept)?;
            let falling = last.replace(point).filter(|&it| !self.is_too_high(it));
            let other = match falling.map(|it| it.intercept..=intercept) {
                Some(cell) if self.is_too_high(point) && !cell.contains(&known) => {
                    self.refine([*cell.start(), intercept], point, f64::NAN, f64::INFINITY)?
                }
                _ => (point, true),
            };
            if other.0.beats(found.0) {
                *found = other;
            }
        }
        Ok(())
    }

    /// Takes secant steps, and bisects when a step leaves the bracket or the steps do not shrink.
    /// The curvature is an average over `span`.
    fn refine(
        &mut self,
        mut bracket: [f64; 2],
        mut point: Point,
        mut curvature: f64,
        mut span: f64,
    ) -> Result<Found> {
        let mut spans = [f64::INFINITY; 3];
        for pass in 0..MOST_PASSES {
            let (Point { intercept, deviance }, [low, high]) = (point, bracket);
            let (step, near) = (-deviance.slope / curvature, NEAR * self.unit(intercept));
            let is_futile = |step: f64| {
                (step * deviance.slope).abs() <= LEAST_GAIN * deviance.value.abs()
                    || intercept + step == intercept
            };
            let reach = high.max(intercept) - low.min(intercept);
            let is_settled = span <= near && curvature > 0.0 && is_futile(step)
                || (reach <= near || self.is_convex()) && is_futile(reach);
            let is_inside = |intercept: f64| low < intercept && intercept < high;
            let next = match is_inside(intercept + step) && step.abs() < spans[pass % 3] / 2.0 {
                true => intercept + step,
                false => self.between(bracket, 0.5),
            };
            if is_settled && deviance.value.is_finite() || !is_inside(next) {
                return Ok((point, deviance.value.is_finite()));
            }
            point = self.narrow(&mut bracket, next)?;
            curvature = (point.deviance.slope - deviance.slope) / (next - intercept);
            span = (next - intercept).abs();
            spans[pass % 3] = span;
        }
        Ok((point, false))
    }
}

fn sorted([a, b]: [f64; 2]) -> [f64; 2] {
    [a.min(b), a.max(b)]
}
