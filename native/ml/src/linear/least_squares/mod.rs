//! Least squares with MLlib's objective and conventions.
//!
//! The solvers work on the label divided by its deviation, as MLlib's do, so the objective that they
//! report is divided by the label's variance.

mod normal;
mod refinement;
mod residuals;

use firesteel_core::arithmetic::dot;
use firesteel_core::{Error, Moment, Result, require};
use serde::{Deserialize, Serialize};

use self::normal::Equations;
use self::residuals::Residuals;
use self::residuals::{Errors, errors};
use crate::cholesky::Cholesky;
use crate::covariance::Covariance;
use crate::linear::penalty::Feature;
use crate::optim::line_search::ROUNDING;
use crate::optim::quasi_newton::{Function, Outcome, Problem, numbers_for};
use crate::traits::reserve;
use crate::{Algebra, Passes, Regression, Summary};

/// Up to this width one pass for the covariance costs less than a pass for each iteration.
const WIDEST_QUADRATIC: usize = 512;
/// The covariance gives a loss by subtraction, so one under this share of the first is inexact.
const LEAST_QUADRATIC_LOSS: f64 = 1e-4;

/// A fit of least squares.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct LeastSquares {
    regression: Regression,
    is_normal: bool,
    /// Whether to measure the model on its rows, which takes two more passes.
    measures_errors: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Solution {
    coefficients: Vec<f64>,
    intercept: f64,
    history: Vec<f64>,
    converged: bool,
    inverse_diagonal: Vec<f64>,
    errors: Option<Errors>,
}

impl crate::solve::Problem for LeastSquares {
    type Solution = Solution;

    fn solve(
        self,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Solution> {
        let Fit { mut model, history, converged, inverse_diagonal } =
            fit(summary, self.regression, self.is_normal, algebra, passes)?;
        let measure = || errors(summary, &model, self.regression.fit_intercept, passes);
        let errors = self.measures_errors.then(measure).transpose()?;
        let intercept = model.pop().expect("the intercept is last");
        Ok(Solution {
            coefficients: model,
            intercept,
            history,
            converged,
            inverse_diagonal,
            errors,
        })
    }
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
struct Fit {
    /// The coefficients, then the intercept.
    model: Vec<f64>,
    /// The objective at the start and after each iteration, or a lone 0 if there were none.
    history: Vec<f64>,
    /// Whether the model is within the tolerance of the optimum.
    converged: bool,
    /// The diagonal of the inverse of the normal equations, with the intercept's last if there is
    /// one. It is empty under an L1 penalty, for L-BFGS, and for a constant label.
    inverse_diagonal: Vec<f64>,
}

/// Fits a model, as MLlib's normal solver or its L-BFGS would. They differ in their variances.
fn fit(
    summary: &Summary,
    settings: Regression,
    is_normal: bool,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    summary.check()?;
    let width = summary.width;
    if let Some((feature, value)) = settings.intercept_in_disguise(summary) {
        let settings = Regression { fit_intercept: true, ..settings };
        let Fit { mut model, history, converged, .. } =
            fit(summary, settings, is_normal, algebra, passes)?;
        model[feature] = std::mem::take(&mut model[width]) / value;
        check_finite(&model)?;
        return Ok(Fit { model, history, converged, inverse_diagonal: Vec::new() });
    }
    let label_mean = summary.labels.features[0].mean;
    let divisor = if is_normal { summary.moments.weight } else { summary.unbiased_weight };
    let Some(label_scale) = label_scale(summary, divisor, settings)? else {
        passes.report(0, 0.0)?;
        let model = std::iter::repeat_n(0.0, width).chain([label_mean]).collect();
        return Ok(Fit {
            model,
            history: vec![0.0],
            converged: true,
            inverse_diagonal: Vec::new(),
        });
    };
    let is_quadratic = is_normal || width <= WIDEST_QUADRATIC;
    let room = match is_quadratic.then(|| Covariance::reserve(width, algebra, passes)) {
        Some(Err(Error::OutOfMemory(_))) if !is_normal => None,
        room => room.transpose()?,
    };
    let (has_covariance, what) = (room.is_some(), format!("{width} features"));
    let _memory =
        room.map_or_else(|| reserve(algebra, passes, numbers_for(width), 3 * width, &what), Ok)?;

    let (means, scaled) = (
        summary.moments.means(),
        Regression { reg_param: settings.reg_param / label_scale, ..settings },
    );
    let features = scaled.features(&means, &summary.deviations(divisor)?, 1.0);
    let space = Space { summary, settings, features, label_scale };
    let (Outcome { position, history, converged }, inverse_diagonal) = if has_covariance {
        space.fit_to_covariance(is_normal.then_some(algebra), passes)?
    } else {
        let mut rows = Residuals::new(&space)?;
        (space.minimise(passes, ROUNDING, |passes, at| rows.loss(passes, at))?, Vec::new())
    };

    let mut model = space.coefficients_at(&position);
    model.push(if settings.fit_intercept { label_mean - dot(&model, &means) } else { 0.0 });
    check_finite(&model)?;
    Ok(Fit { model, history, converged, inverse_diagonal })
}

fn check_finite(model: &[f64]) -> Result<()> {
    require!(model.iter().all(|x| x.is_finite()), "a coefficient overflows: rescale the rows");
    Ok(())
}

/// What the labels are divided by, or `None` if an intercept alone fits them.
fn label_scale(summary: &Summary, divisor: f64, settings: Regression) -> Result<Option<f64>> {
    let labels @ Moment { mean, squares, .. } = summary.labels.features[0];
    require!(squares.is_finite(), "the labels are too large: their variance overflows");
    require!(!summary.is_faint(labels), "the labels vary too little: their variance underflows");
    if squares > 0.0 && divisor > 0.0 {
        return Ok(Some(squares.sqrt() / divisor.sqrt()));
    }
    if settings.fit_intercept || mean == 0.0 {
        return Ok(None);
    }
    require!(
        settings.reg_param == 0.0,
        "every label is {mean:?}, so a model with no intercept cannot be regularized"
    );
    Ok(Some(mean.abs()))
}

/// The solvers' variables: scaled coefficients. The intercept follows from them.
struct Space<'a> {
    summary: &'a Summary,
    settings: Regression,
    features: Vec<Feature>,
    label_scale: f64,
}

impl Space<'_> {
    fn coefficients_at(&self, position: &[f64]) -> Vec<f64> {
        let scaled = position.iter().zip(&self.features);
        scaled.map(|(variable, feature)| variable * feature.scale * self.label_scale).collect()
    }

    /// The mean of the scaled labels, as seen from the centre.
    fn label_off_centre(&self) -> f64 {
        let mean = self.summary.labels.features[0].mean;
        if self.settings.fit_intercept { 0.0 } else { mean / self.label_scale }
    }

    /// The loss with no coefficients.
    fn first_loss(&self) -> f64 {
        let Self { summary, label_scale, .. } = self;
        let variance = summary.labels.features[0].squares / summary.moments.weight;
        (variance / label_scale / label_scale + self.label_off_centre().powi(2)) / 2.0
    }

    /// Adds the L2 penalty to a loss and its gradient.
    fn penalise(&self, position: &[f64], (mut value, mut gradient): Loss) -> Loss {
        for ((slope, variable), feature) in gradient.iter_mut().zip(position).zip(&self.features) {
            *slope += feature.l2 * variable;
            value += feature.l2 * variable * variable / 2.0;
        }
        (value, gradient)
    }

    /// Also returns the [inverse diagonal](Fit::inverse_diagonal). Only the normal solver has an
    /// `Algebra`.
    fn fit_to_covariance(
        &self,
        algebra: Option<&dyn Algebra>,
        passes: &mut dyn Passes,
    ) -> Result<(Outcome, Vec<f64>)> {
        let mut equations = Equations::new(self, Covariance::of(self.summary, passes)?);
        let iterate = |equations: &Equations, passes: &mut dyn Passes| {
            let loss =
                |passes: &mut dyn Passes, at: &[f64]| passes.poll().map(|()| equations.loss(at));
            self.minimise(passes, LEAST_QUADRATIC_LOSS, loss)
        };
        if self.features.iter().any(|feature| feature.l1 > 0.0) {
            return Ok((iterate(&equations, passes)?, Vec::new()));
        }
        let width = self.features.len();
        let inverse = equations.invert(self, |matrix| match algebra {
            Some(algebra) => algebra.inverse_factor(width, matrix),
            None => Ok(Cholesky::of(matrix.to_vec(), width, Some).map(|it| it.inverse())),
        })?;
        let mut outcome = if algebra.is_some() && inverse.is_exact {
            passes.report(0, 0.0)?;
            Outcome {
                position: equations.solve(self, &inverse),
                history: vec![0.0],
                converged: true,
            }
        } else {
            iterate(&equations, passes)?
        };
        let is_cut_short = algebra.is_none() && outcome.history.len() > self.settings.max_iter;
        if !inverse.is_well_conditioned {
            outcome.converged =
                !is_cut_short && refinement::refine(self, &inverse, passes, &mut outcome)?;
        }
        Ok((outcome, if algebra.is_some() { inverse.diagonal(self) } else { Vec::new() }))
    }

    /// Minimises a loss plus the penalties. A loss under `least_share` of the first is inexact.
    fn minimise(
        &self,
        passes: &mut dyn Passes,
        least_share: f64,
        loss: impl FnMut(&mut dyn Passes, &[f64]) -> Result<Loss>,
    ) -> Result<Outcome> {
        let each = |value: fn(&Feature) -> f64| self.features.iter().map(value).collect::<Vec<_>>();
        let least_loss = least_share * self.first_loss().min(1.0);
        let mut problem = Problem {
            function: &mut Objective { space: self, passes, loss, least_loss },
            l1: &each(|feature| feature.l1),
            units: &each(|feature| feature.unit),
            stiff: &each(|feature| feature.off_centre),
            curvature: 1.0,
            sets: 1,
            max_iterations: self.settings.max_iter,
            tolerance: self.settings.tol,
            is_penalised: self.settings.reg_param > 0.0,
        };
        problem.minimise(vec![0.0; self.features.len()], None)
    }
}

/// A value and its gradient.
type Loss = (f64, Vec<f64>);

struct Objective<'a, L> {
    space: &'a Space<'a>,
    passes: &'a mut dyn Passes,
    loss: L,
    least_loss: f64,
}

impl<L: FnMut(&mut dyn Passes, &[f64]) -> Result<Loss>> Function for Objective<'_, L> {
    fn evaluate(&mut self, position: &[f64]) -> Result<Loss> {
        Ok(self.space.penalise(position, (self.loss)(self.passes, position)?))
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        self.passes.report(iteration, objective)
    }

    fn least_gain(&self, value: f64) -> f64 {
        ROUNDING * value.clamp(self.least_loss, 1.0)
    }

    fn is_quadratic(&self) -> bool {
        true
    }
}
