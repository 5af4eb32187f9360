//! Logistic regression with MLlib's objective, starting point and conventions.

use std::ops::RangeInclusive;

use firesteel_core::arithmetic::add_scaled;
use firesteel_core::passes::{GradientSums, GramSums, Shape};
use firesteel_core::{Loss, Result, require};
use serde::{Deserialize, Serialize};

use crate::linear::frame::Frame;
use crate::linear::penalty::Feature;
use crate::linear::whitening::Whitening;
use crate::optim::line_search::ROUNDING;
use crate::optim::quasi_newton::{Function, Outcome, Problem, numbers_for};
use crate::traits::reserve;
use crate::vector::subtract_mean;
use crate::{Algebra, Passes, Regression, Summary};

/// The loss's greatest second derivative in a margin.
const LOSS_CURVATURE: f64 = 0.25;
/// Classes that can be separated have no optimum, and their loss falls for ever. This counts as 0.
const LEAST_LOSS: f64 = 1e-8;

/// A fit of logistic regression.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Logistic {
    classes: usize,
    is_multinomial: bool,
    regression: Regression,
    /// The coefficients to start from, set by set, and then the intercepts.
    initial_model: Option<Vec<f64>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Solution {
    /// The coefficients, set by set.
    coefficients: Vec<f64>,
    intercepts: Vec<f64>,
    history: Vec<f64>,
    converged: bool,
    is_multinomial: bool,
}

impl crate::solve::Problem for Logistic {
    type Solution = Solution;

    fn solve(
        self,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Solution> {
        let Self { classes, is_multinomial, regression, initial_model } = self;
        let settings = Settings { classes, is_multinomial, regression };
        let Fit { model: mut coefficients, history, converged } =
            fit(summary, settings, initial_model.as_deref(), algebra, passes)?;
        let sets = if is_multinomial { classes } else { 1 };
        let intercepts = coefficients.split_off(sets * summary.width);
        Ok(Solution { coefficients, intercepts, history, converged, is_multinomial })
    }
}

/// What to fit.
#[derive(Clone, Copy, Debug)]
struct Settings {
    /// At least the summary's, and at most 2 unless `is_multinomial`.
    classes: usize,
    /// Whether each class has a set of coefficients.
    is_multinomial: bool,
    /// The rest.
    regression: Regression,
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
struct Fit {
    /// The coefficients, set by set, then the intercepts.
    model: Vec<f64>,
    /// The objective at the start and after each iteration.
    history: Vec<f64>,
    /// Whether the model is within the tolerance of the optimum.
    converged: bool,
}

/// Fits a model. `initial` is laid out as [`Fit::model`].
fn fit(
    summary: &Summary,
    settings: Settings,
    initial: Option<&[f64]>,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    let Settings { classes, is_multinomial, .. } = settings;
    let seen = summary.classes()?;
    require!(
        seen <= classes && (is_multinomial || classes <= 2),
        "{settings:?} has {seen} classes"
    );
    let shape = Shape { width: summary.width, sets: if is_multinomial { classes } else { 1 } };
    let what = format!("{} features and {} sets of coefficients", shape.width, shape.sets);
    // An L1 penalty keeps changing which variables are free, and the factor would have to follow.
    let Regression { reg_param, elastic_net_param, max_iter, .. } = settings.regression;
    let whitening_due =
        Whitening::due(summary, max_iter, algebra).filter(|_| reg_param * elastic_net_param == 0.0);
    // The covariance and its factor are each a square of this side.
    let side =
        if whitening_due.as_ref().is_some_and(|due| !due.is_empty()) { shape.width } else { 0 };
    let numbers = numbers_for(GradientSums::length(shape)) + 2 * side * side;
    let message = (GradientSums::length(shape) + 2 * shape.width).max(GramSums::length(side));
    let _memory = reserve(algebra, passes, numbers, message, &what)?;
    if let Some(model) = without_training(summary, settings, shape) {
        passes.report(0, 0.0)?;
        return Ok(Fit { model, history: vec![0.0], converged: true });
    }
    let disguised =
        settings.regression.intercept_in_disguise(summary).filter(|_| !is_one_class(summary));
    let mut settings = settings;
    settings.regression.fit_intercept |= disguised.is_some();

    let mut objective = Objective::new(summary, settings, shape, passes)?;
    let has_intercepts = settings.regression.fit_intercept && disguised.is_none();
    let initial = initial.map(|model| objective.position_of(model, has_intercepts)).transpose()?;
    let (usual, curvature) = (objective.usual_start(), objective.curvature);
    let l1 = objective.per_variable(0.0, |feature| feature.l1);
    objective.whitening_due = whitening_due;
    let units = objective.per_variable(1.0, |feature| feature.unit);
    // With no intercept the features cannot be centred, and their means make one stiff direction.
    let stiff = if settings.regression.fit_intercept {
        Vec::new()
    } else {
        objective.per_variable(0.0, |feature| feature.off_centre)
    };
    let (max_iterations, tolerance) = (settings.regression.max_iter, settings.regression.tol);
    let mut problem = Problem {
        function: &mut objective,
        l1: &l1,
        units: &units,
        stiff: &stiff,
        curvature,
        sets: shape.sets,
        max_iterations,
        tolerance,
        is_penalised: settings.regression.reg_param > 0.0,
    };
    let Outcome { position, history, converged } = problem.minimise(usual, initial)?;
    let mut model = objective.model_at(&position);
    if let Some((feature, value)) = disguised {
        let (coefficients, intercepts) = model.split_at_mut(shape.coefficients());
        for (set, intercept) in coefficients.chunks_exact_mut(shape.width).zip(intercepts) {
            set[feature] = std::mem::take(intercept) / value;
        }
    }
    require!(model.iter().all(|x| x.is_finite()), "a coefficient overflows: rescale the rows");
    Ok(Fit { model, history, converged })
}

fn is_one_class(summary: &Summary) -> bool {
    summary.class_weights.iter().rev().skip(1).all(|&weight| weight == 0.0)
}

/// The model for rows of one class, where an infinite intercept or a lone class is always right.
fn without_training(summary: &Summary, settings: Settings, shape: Shape) -> Option<Vec<f64>> {
    let last = summary.class_weights.len() - 1;
    let is_lone = settings.is_multinomial && shape.sets == 1;
    (is_one_class(summary) && (settings.regression.fit_intercept || is_lone)).then(|| {
        let mut model = vec![0.0; shape.coefficients() + shape.sets];
        let intercepts = &mut model[shape.coefficients()..];
        match (settings.regression.fit_intercept, settings.is_multinomial) {
            (false, _) => {}
            (true, true) => intercepts[last] = f64::INFINITY,
            (true, false) => intercepts[0] = f64::INFINITY.copysign(last as f64 - 0.5),
        }
        model
    })
}

/// The mean loss plus the L2 penalty. Its variables are the scaled coefficients, feature by
/// feature, then the intercepts about the centre.
struct Objective<'a> {
    summary: &'a Summary,
    settings: Settings,
    shape: Shape,
    features: Vec<Feature>,
    frame: Frame,
    /// The loss's second derivative at the usual start. It is small if one class has most weight.
    curvature: f64,
    whitening_due: Option<RangeInclusive<usize>>,
    passes: &'a mut dyn Passes,
}

impl<'a> Objective<'a> {
    fn new(
        summary: &'a Summary,
        settings: Settings,
        shape: Shape,
        passes: &'a mut dyn Passes,
    ) -> Result<Self> {
        let Regression { fit_intercept, .. } = settings.regression;
        let deviations = summary.deviations(summary.unbiased_weight)?;
        let means = summary.moments.means();
        let weights = || summary.class_weights.iter().copied();
        let heaviest = weights().fold(0.0, f64::max);
        let is_skewed = fit_intercept && heaviest > summary.moments.weight / 2.0;
        let rest = weights().filter(|&it| it < heaviest).sum::<f64>() / summary.moments.weight;
        Ok(Self {
            features: settings.regression.features(&means, &deviations, LOSS_CURVATURE),
            frame: Frame::new(summary, fit_intercept)?,
            curvature: if is_skewed && rest > 0.0 { rest * (1.0 - rest) } else { LOSS_CURVATURE },
            whitening_due: None,
            summary,
            settings,
            shape,
            passes,
        })
    }

    fn per_variable(&self, for_intercepts: f64, value: fn(&Feature) -> f64) -> Vec<f64> {
        let values = self.features.iter().map(value).chain([for_intercepts]);
        values.flat_map(|value| std::iter::repeat_n(value, self.shape.sets)).collect()
    }

    /// No coefficients, and the intercepts that give each class its share of the weight.
    fn usual_start(&self) -> Vec<f64> {
        let mut position = vec![0.0; self.shape.coefficients() + self.shape.sets];
        let (intercepts, weights) =
            (&mut position[self.shape.coefficients()..], &self.summary.class_weights);
        if self.settings.regression.fit_intercept && self.settings.is_multinomial {
            let seen = &mut intercepts[..weights.len()];
            seen.iter_mut()
                .zip(weights)
                .for_each(|(intercept, weight)| *intercept = weight.ln_1p());
            subtract_mean(seen);
        } else if self.settings.regression.fit_intercept {
            intercepts[0] = weights[1].ln() - weights[0].ln();
        }
        position
    }

    fn position_of(&self, model: &[f64], has_intercepts: bool) -> Result<Vec<f64>> {
        let Shape { width, sets } = self.shape;
        require!(model.len() == (width + 1) * sets, "the initial model is not {sets} x {width}");
        require!(model.iter().all(|x| x.is_finite()), "the initial model has a NaN or an infinity");
        let mut position = vec![0.0; model.len()];
        for set in 0..sets {
            let mut intercept = if has_intercepts { model[width * sets + set] } else { 0.0 };
            for (index, feature) in self.features.iter().enumerate() {
                let coefficient = model[set * width + index];
                intercept += coefficient * self.summary.moments.features[index].mean;
                if feature.scale > 0.0 {
                    position[index * sets + set] = coefficient / feature.scale;
                }
            }
            position[width * sets + set] =
                if self.settings.regression.fit_intercept { intercept } else { 0.0 };
        }
        Ok(position)
    }

    fn coefficients_at(&self, position: &[f64]) -> Vec<f64> {
        let mut coefficients = position[..self.shape.coefficients()].to_vec();
        for (sets, feature) in coefficients.chunks_exact_mut(self.shape.sets).zip(&self.features) {
            sets.iter_mut().for_each(|coefficient| *coefficient *= feature.scale);
        }
        coefficients
    }

    fn model_at(&self, position: &[f64]) -> Vec<f64> {
        let Self { settings, shape, summary, .. } = self;
        let mut coefficients = self.coefficients_at(position);
        // Adding the same to every class changes no probability, so pick the centred answer.
        if settings.is_multinomial && settings.regression.reg_param == 0.0 {
            coefficients.chunks_exact_mut(shape.sets).for_each(subtract_mean);
        }
        let mut intercepts = position[shape.coefficients()..].to_vec();
        if settings.regression.fit_intercept {
            for (sets, it) in coefficients.chunks_exact(shape.sets).zip(&summary.moments.features) {
                add_scaled(-it.mean, sets, &mut intercepts);
            }
        }
        if settings.is_multinomial {
            subtract_mean(&mut intercepts);
        }
        let by_set = (0..shape.sets).flat_map(|set| coefficients[set..].iter().step_by(shape.sets));
        by_set.chain(&intercepts).copied().collect()
    }
}

impl Function for Objective<'_> {
    fn evaluate(&mut self, position: &[f64]) -> Result<(f64, Vec<f64>)> {
        let (shape, count) = (self.shape, self.shape.coefficients());
        let model = [&self.coefficients_at(position), &position[count..]];
        // No residual is larger than 1.
        let residual_norm = self.summary.moments.weight.sqrt();
        let GradientSums { coefficients: mut gradient, intercepts, loss, .. } =
            self.frame.means(self.passes, Loss::Logistic, model, residual_norm)?;
        gradient.extend(intercepts);

        let mut penalty = 0.0;
        let by_feature =
            gradient.chunks_exact_mut(shape.sets).zip(position.chunks_exact(shape.sets));
        for ((slopes, variables), feature) in by_feature.zip(&self.features) {
            for (slope, variable) in slopes.iter_mut().zip(variables) {
                *slope = *slope * feature.scale + feature.l2 * variable;
                penalty += feature.l2 * variable * variable / 2.0;
            }
        }
        if !self.settings.regression.fit_intercept {
            gradient[count..].fill(0.0);
        }
        Ok((loss + penalty, gradient))
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        self.passes.report(iteration, objective)
    }

    fn least_gain(&self, value: f64) -> f64 {
        let is_separated = value <= LEAST_LOSS * self.curvature / LOSS_CURVATURE;
        if is_separated { f64::INFINITY } else { ROUNDING * value }
    }

    fn is_quadratic(&self) -> bool {
        false
    }

    fn whitening(&mut self, iterations: usize) -> Result<Option<Whitening>> {
        match self.whitening_due.take_if(|due| due.contains(&iterations)) {
            Some(_) => Whitening::of(self.summary, &self.features, LOSS_CURVATURE, self.passes),
            None => Ok(None),
        }
    }
}
