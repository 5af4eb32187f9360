//! The weighted least squares of one step, solved for the change in the model.

use firesteel_core::Result;
use firesteel_core::arithmetic::{add, add_scaled, dot};

use super::Model;
use super::rows::{Rows, WorkingMoments};
use crate::cholesky::{Cholesky, InverseFactor, symmetric_product};
use crate::covariance::Covariance;
use crate::linear::gain_by_chance;
use crate::linear::penalty::Feature;
use crate::vector::{difference, length};
use crate::{Algebra, Passes, Regression, is_short};

/// Up to this width the calling thread factors the equations sooner than `Algebra` would.
const WIDEST_ON_THREAD: usize = 512;
/// A feature with no more than this share of its variance to itself is a sum of earlier ones.
const LEAST_OWN_SHARE: f64 = 1e-12;
/// The covariance's rounding can hide a share of this size, so no near copy's pivot is smaller.
const LEAST_PIVOT: f64 = 4e-15;
/// A feature with less than this share to itself costs the solution more than four digits.
const SAFE_OWN_SHARE: f64 = 1e-4;
/// Added to each variance of 1, this shares a coefficient out among dependent features.
const DAMPING: f64 = 1e-6;
/// A pivot this large leaves its feature out of the solution.
const LEFT_OUT: f64 = 1e60;
/// Rounding alone leaves less than this share of the residuals in a dependent feature's equation.
const ROUNDING: f64 = 1e-10;

/// The change that one step asks of a model.
pub(super) struct Step {
    pub(super) change: Model,
    /// The root mean square of the change in the margins, under the working weights.
    pub(super) size: f64,
    /// The root mean square of the working residuals.
    pub(super) residual: f64,
    /// How many features the equations cannot tell from sums of others.
    pub(super) dependent: usize,
    /// Whether one of those features is only nearly such a sum, and so was not fitted in full.
    pub(super) is_partial: bool,
    /// The feature of that kind that would gain most from being fitted, if more than noise would.
    pub(super) near_copy: Option<usize>,
    pub(super) is_well_conditioned: bool,
    /// See [`Solution`](super::Solution).
    pub(super) inverse_diagonal: Vec<f64>,
}

/// Solves a step from a model. `penalties` has the L2 penalty's curvature in each coefficient.
/// The rows' near copies are fitted, however little of their variance they have to themselves.
///
/// The equations are those of the features about their working means, scaled to variance 1. With
/// no intercept they gain the outer product of the means, which would swamp all else if those were
/// large. So only the part of length 1 is factored, and Sherman and Morrison's formula adds the rest.
pub(super) fn step(
    rows: &mut Rows<'_>,
    moments: WorkingMoments,
    (model, penalties): (&Model, &[f64]),
    settings: Regression,
    algebra: &dyn Algebra,
) -> Result<Step> {
    let WorkingMoments { mut covariance, weight, label_mean, label_variance } = moments;
    let (width, has_intercept) = (penalties.len(), settings.fit_intercept);
    let mut means = rows.origin.clone();
    add(&covariance.means, &mut means);
    let diagonal = covariance.matrix.iter_mut().step_by(width + 1);
    diagonal.zip(penalties).for_each(|(element, penalty)| *element += penalty);
    let (scales, vanished) = scales(rows, &covariance, &means, settings);
    let scaled = |x: &[f64]| x.iter().zip(&scales).map(|(x, by)| x * by).collect::<Vec<_>>();

    let pulls: Vec<_> = penalties.iter().zip(&model.coefficients).map(|(it, x)| it * x).collect();
    let slopes = scaled(&difference(&covariance.with_label, &pulls));
    let (about_origin, means) = (covariance.means.clone(), scaled(&means));
    let reach = length(&means).max(1.0);
    let unit: Vec<_> =
        means.iter().map(|it| if has_intercept { 0.0 } else { it / reach }).collect();
    let feature = |(&scale, &off_centre)| Feature { scale, off_centre, ..Feature::default() };
    let mut matrix = covariance.scaled(&scales.iter().zip(&unit).map(feature).collect::<Vec<_>>());
    let diagonal = matrix.iter_mut().step_by(width + 1).zip(&scales);
    diagonal.filter(|(_, scale)| **scale == 0.0).for_each(|(element, _)| *element = 1.0);
    let system = System::new(matrix, width, &rows.near_copies, algebra, rows.passes)?;

    let (mut change, stiffness) = (system.solve(&slopes), reach * reach - 1.0);
    let residual = label_mean.hypot(label_variance.sqrt());
    let mut wanted = slopes;
    let mut at_mean = label_mean;
    if !has_intercept {
        let response = system.solve(&unit);
        let (along, give) = (dot(&unit, &change), dot(&unit, &response));
        let pull = (reach * label_mean - stiffness * along) / (1.0 + stiffness * give);
        at_mean = reach * (along + reach * label_mean * give) / (1.0 + stiffness * give);
        add_scaled(pull, &response, &mut change);
        add_scaled(pull, &unit, &mut wanted);
        // A large mean magnifies the rounding in its coefficient, so that one is set from the margin.
        if let Some(largest) = largest_above_one(&means) {
            change[largest] = 0.0;
            change[largest] = (at_mean - dot(&change, &means)) / means[largest];
        }
    }
    let product = symmetric_product(&system.matrix, &change);
    let unmet = difference(&wanted, &product);
    let size = at_mean.hypot(dot(&change, &product).max(0.0).sqrt());
    let is_unmet =
        !system.dependent.is_empty() && length(&unmet) > ROUNDING * (residual + length(&change));
    let by_chance = gain_by_chance(1, rows.summary) * (residual * residual - size * size);
    let noise = ROUNDING * residual + LEAST_PIVOT * length(&change);
    let sloping = system.dependent.iter().filter(|(at, _)| unmet[*at].abs() > noise);
    let gains = sloping.map(|&(at, own)| (at, unmet[at].powi(2) / own));
    let best = gains.max_by(|a, b| a.1.total_cmp(&b.1));

    let coefficients = scaled(&change);
    let at_origin = at_mean - dot(&coefficients, &about_origin);
    let dependent = system.dependent.len() + vanished;
    let mut inverse_diagonal = Vec::new();
    if dependent == 0 {
        let own = if has_intercept {
            system.factor.diagonal()
        } else {
            stiffened_diagonal(&system.factor, &unit, stiffness)
        };
        let unscaled = |(own, &scale): (f64, &f64)| match scale {
            0.0 => f64::INFINITY,
            _ => own * scale * scale / weight,
        };
        inverse_diagonal.extend(own.into_iter().zip(&scales).map(unscaled));
        let of_intercept = || (1.0 + dot(&means, &system.factor.apply(&means))) / weight;
        inverse_diagonal.extend(has_intercept.then(of_intercept));
    }
    Ok(Step {
        size,
        is_partial: is_unmet || system.least_share < 1.01 * LEAST_PIVOT,
        near_copy: best.filter(|&(_, gain)| gain > by_chance).map(|(at, _)| at),
        is_well_conditioned: system.least_share >= SAFE_OWN_SHARE,
        change: Model { coefficients, at_origin },
        residual,
        dependent,
        inverse_diagonal,
    })
}

fn largest_above_one(values: &[f64]) -> Option<usize> {
    let large = (0..values.len()).filter(|&at| values[at].abs() > 1.0);
    large.max_by(|&a, &b| values[a].abs().total_cmp(&values[b].abs()))
}

/// What each feature is multiplied by, which is 0 for one that can have no coefficient. Also counts
/// the features that vary, but not among the rows that the working weights favour.
fn scales(
    rows: &Rows<'_>,
    covariance: &Covariance,
    means: &[f64],
    settings: Regression,
) -> (Vec<f64>, usize) {
    let width = means.len();
    let variance = |feature: usize| covariance.matrix[feature * (width + 1)];
    let (mut scales, mut vanished) = (vec![0.0; width], 0);
    for feature in (0..width).filter(|&it| rows.deviations[it] > 0.0) {
        let rounding = LEAST_OWN_SHARE * covariance.means[feature].powi(2);
        if variance(feature) > rounding.max(f64::MIN_POSITIVE) {
            scales[feature] = variance(feature).sqrt().recip();
        } else {
            vanished += 1;
        }
    }
    if settings.fits_constants && !settings.fit_intercept {
        // A constant feature stands in for the intercept, so it must be a match for all the means.
        let reach = means.iter().zip(&scales).fold(1.0, |sum, (it, by)| f64::hypot(sum, it * by));
        for feature in (0..width).filter(|&it| rows.deviations[it] == 0.0 && !is_short(means[it])) {
            scales[feature] = (means[feature] / reach).hypot(variance(feature).sqrt()).recip();
        }
    }
    (scales, vanished)
}

/// The diagonal of the inverse, once the matrix has gained `stiffness` times the outer product of
/// `unit`. It is a sum of squares, because a difference would cancel.
fn stiffened_diagonal(factor: &InverseFactor, unit: &[f64], stiffness: f64) -> Vec<f64> {
    let whitened: Vec<_> = factor.rows().map(|row| dot(row, &unit[..row.len()])).collect();
    let give = dot(&whitened, &whitened);
    if stiffness == 0.0 {
        return factor.diagonal();
    }
    let shares: Vec<_> = factor.apply(unit).iter().map(|it| it / give).collect();
    let mut diagonal: Vec<_> =
        shares.iter().map(|share| share * share * give / (1.0 + stiffness * give)).collect();
    for (row, along) in factor.rows().zip(whitened) {
        let elements = row.iter().chain(std::iter::repeat(&0.0));
        for ((sum, element), share) in diagonal.iter_mut().zip(elements).zip(&shares) {
            *sum += (element - along * share).powi(2);
        }
    }
    diagonal
}

/// The features that depend on earlier ones, each with the pivot that it would have.
type Dependent = Vec<(usize, f64)>;

/// A scaled symmetric matrix, which may be singular.
struct System {
    /// Only the lower triangle is filled.
    matrix: Vec<f64>,
    /// The inverse for the features that do not depend on earlier ones.
    factor: InverseFactor,
    /// The inverse of the damped matrix, if some features do.
    damped: Option<InverseFactor>,
    dependent: Dependent,
    /// The least variance that an independent feature has to itself.
    least_share: f64,
}

impl System {
    fn new(
        mut matrix: Vec<f64>,
        order: usize,
        near_copies: &[usize],
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Self> {
        let (factor, dependent) = invert(&mut matrix, order, near_copies, algebra, passes)?;
        let mut damped = None;
        if !dependent.is_empty() {
            let mut copy = matrix.clone();
            copy.iter_mut().step_by(order + 1).for_each(|element| *element += DAMPING);
            damped = Some(invert(&mut copy, order, &[], algebra, passes)?.0);
        }
        Ok(Self { least_share: least_share(&factor), matrix, factor, damped, dependent })
    }

    /// Of all solutions, this is nearly the shortest, so duplicate features get equal coefficients.
    fn solve(&self, wanted: &[f64]) -> Vec<f64> {
        let Some(damped) = &self.damped else { return self.factor.apply(wanted) };
        let mut solution = damped.apply(wanted);
        let unmet = difference(wanted, &symmetric_product(&self.matrix, &solution));
        add(&self.factor.apply(&unmet), &mut solution);
        solution
    }
}

fn least_share(factor: &InverseFactor) -> f64 {
    factor.rows().map(|row| row[row.len() - 1].powi(-2)).fold(1.0, f64::min)
}

/// Inverts a matrix without the features that depend on earlier ones, and lists those features.
fn invert(
    matrix: &mut [f64],
    order: usize,
    near_copies: &[usize],
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<(InverseFactor, Dependent)> {
    if order > WIDEST_ON_THREAD {
        let factor = algebra.inverse_factor(order, matrix)?.map(|it| InverseFactor::new(it, order));
        if let Some(factor) = factor.filter(|it| least_share(it) > LEAST_OWN_SHARE) {
            return Ok((factor, Vec::new()));
        }
    }
    let (mut dependent, mut polled, mut feature) = (Vec::new(), Ok(()), 0);
    let factor = Cholesky::of(matrix.to_vec(), order, |own| {
        if order > WIDEST_ON_THREAD {
            polled = passes.poll();
        }
        let mut pivot = own.max(LEAST_PIVOT);
        if pivot <= LEAST_OWN_SHARE && !near_copies.contains(&feature) {
            dependent.push((feature, std::mem::replace(&mut pivot, LEFT_OUT)));
        }
        feature += 1;
        polled.is_ok().then_some(pivot)
    });
    polled?;
    let factor = factor.expect("every pivot is positive");
    Ok((InverseFactor::new(factor.inverse(), order), dependent))
}
