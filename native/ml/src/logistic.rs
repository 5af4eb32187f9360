//! Logistic regression with MLlib's objective, starting point and conventions.

use firesteel_core::logistic_pass::{Point, Shape};
use firesteel_core::{Error, Result, require};

use crate::Summary;
use crate::quasi_newton::{Function, Problem, memory_for};
use crate::vector::subtract_mean;

/// The loss's greatest second derivative in a margin.
const LOSS_CURVATURE: f64 = 0.25;
/// The most deviations that a scaled mean may count as: beyond it, undoing the stiffness would
/// lose every digit.
const STIFFEST: f64 = 1e4;

/// What to fit. The fields have MLlib's meanings, and the caller has checked their ranges.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// At least the summary's, and at most 2 unless `is_multinomial`.
    pub classes: usize,
    pub is_multinomial: bool,
    pub reg_param: f64,
    pub elastic_net_param: f64,
    pub max_iter: usize,
    pub tol: f64,
    pub fit_intercept: bool,
    pub standardization: bool,
}

/// The rows, wherever they are. An error from either method ends the fit.
pub trait Passes {
    /// The [sums](Shape::sums) over all rows, about the point's centre.
    fn sum(&mut self, point: &Point<'_>) -> Result<Vec<f64>>;

    /// Hears the objective at the start, as iteration 0, and after each iteration.
    fn report(&mut self, iteration: usize, objective: f64) -> Result<()>;
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The coefficients, set by set, then the intercepts.
    pub model: Vec<f64>,
    /// The objective at the start and after each iteration.
    pub history: Vec<f64>,
}

/// Fits a model. `initial` is laid out as [`Fit::model`]. The solver's vectors must fit in
/// `memory_limit` bytes.
pub fn fit(
    summary: &Summary,
    settings: Settings,
    initial: Option<&[f64]>,
    memory_limit: usize,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    let Settings { classes, is_multinomial, .. } = settings;
    let seen = summary.classes()?;
    require!(
        seen <= classes && (is_multinomial || classes <= 2),
        "{settings:?} has {seen} classes"
    );
    let shape = Shape { width: summary.width, sets: if is_multinomial { classes } else { 1 } };
    check_size(shape, memory_limit)?;
    if let Some(model) = without_training(summary, settings, shape) {
        passes.report(0, 0.0)?;
        return Ok(Fit { model, history: vec![0.0] });
    }

    let mut objective = Objective::new(summary, settings, shape, passes)?;
    let start = match initial {
        Some(model) => objective.position_of(model)?,
        None => objective.usual_start(summary),
    };
    let l1 = objective.per_variable(0.0, |feature| feature.l1);
    let units = objective.per_variable(1.0, |feature| feature.unit);
    // With no intercept the features cannot be centred, and their means make one stiff direction.
    let stiff = if settings.fit_intercept {
        Vec::new()
    } else {
        objective.per_variable(0.0, |feature| feature.off_centre)
    };
    let (max_iterations, tolerance) = (settings.max_iter, settings.tol);
    let mut problem = Problem {
        function: &mut objective,
        l1: &l1,
        units: &units,
        stiff: &stiff,
        sets: shape.sets,
        max_iterations,
        tolerance,
    };
    let (position, history) = problem.minimise(start)?;
    Ok(Fit { model: objective.model_at(&position), history })
}

fn check_size(shape @ Shape { width, sets }: Shape, memory_limit: usize) -> Result<()> {
    // A point crosses to Java in one array.
    require!(
        shape.sums() + 2 * width < i32::MAX as usize - 16,
        "a model of {width} features and {sets} sets of coefficients does not fit in an array"
    );
    let bytes = (2 * memory_for(shape.sums()) + 20) * shape.sums() * size_of::<f64>();
    if bytes > memory_limit {
        return Err(Error::OutOfMemory(format!(
            "the solver needs {bytes} bytes for {width} features and {sets} sets of coefficients, \
             but hostMemoryLimit is {memory_limit} bytes"
        )));
    }
    Ok(())
}

/// The model for rows of one class, where an infinite intercept or a lone class is always right.
fn without_training(summary: &Summary, settings: Settings, shape: Shape) -> Option<Vec<f64>> {
    let last = summary.class_weights.len() - 1;
    let is_one_class = summary.class_weights[..last].iter().all(|&weight| weight == 0.0);
    let is_lone = settings.is_multinomial && shape.sets == 1;
    (is_one_class && (settings.fit_intercept || is_lone)).then(|| {
        let mut model = vec![0.0; shape.coefficients() + shape.sets];
        let intercepts = &mut model[shape.coefficients()..];
        match (settings.fit_intercept, settings.is_multinomial) {
            (false, _) => {}
            (true, true) => intercepts[last] = f64::INFINITY,
            (true, false) => intercepts[0] = f64::INFINITY.copysign(last as f64 - 0.5),
        }
        model
    })
}

/// How the solver sees one feature. A constant one is all zeros, and never moves.
#[derive(Clone, Copy, Default)]
struct Feature {
    /// A coefficient is its variable times this.
    scale: f64,
    /// The penalties on the variable.
    l1: f64,
    l2: f64,
    /// Turns the variable's gradient into that of a standardized coefficient.
    unit: f64,
    /// The scaled distance of its mean from the centre.
    off_centre: f64,
}

impl Feature {
    /// MLlib scales by the deviation alone, which leaves an unstandardized penalty badly
    /// conditioned. This scale gives each variable the same curvature, the penalty's included.
    fn new(deviation: f64, off_centre: f64, settings: Settings) -> Self {
        if deviation == 0.0 {
            return Self::default();
        }
        let l1 = settings.reg_param * settings.elastic_net_param;
        let l2 = settings.reg_param * (1.0 - settings.elastic_net_param);
        let size = if settings.standardization { deviation } else { 1.0 };
        let spread = deviation.max(off_centre.abs() / STIFFEST);
        let scale = spread.hypot(size * (l2 / LOSS_CURVATURE).sqrt()).recip();
        let size = size * scale;
        Self {
            scale,
            l1: l1 * size,
            l2: l2 * size * size,
            unit: (scale * deviation).recip(),
            off_centre: off_centre * scale,
        }
    }
}

/// The mean loss plus the L2 penalty. Its variables are the scaled coefficients, feature by
/// feature, then the intercepts about the centre.
struct Objective<'a> {
    settings: Settings,
    shape: Shape,
    weight: f64,
    features: Vec<Feature>,
    centre: Vec<f64>,
    bounds: Vec<f64>,
    passes: &'a mut dyn Passes,
}

impl<'a> Objective<'a> {
    fn new(
        summary: &Summary,
        settings: Settings,
        shape: Shape,
        passes: &'a mut dyn Passes,
    ) -> Result<Self> {
        let (weight, means) = (summary.moments.weight, &summary.moments.means);
        let deviations = summary.deviations()?;
        let centre = if settings.fit_intercept { means.clone() } else { vec![0.0; shape.width] };
        let feature = |j: usize| Feature::new(deviations[j], means[j] - centre[j], settings);
        let features = (0..shape.width).map(feature).collect();
        // By Cauchy and Schwarz, the mean magnitude is at most the root mean square.
        let bound = |(mean, deviation): (&f64, &f64)| weight * mean.hypot(*deviation);
        let bounds = means.iter().zip(&deviations).map(bound).collect();
        Ok(Self { settings, shape, weight, features, centre, bounds, passes })
    }

    fn per_variable(&self, for_intercepts: f64, value: fn(&Feature) -> f64) -> Vec<f64> {
        let values = self.features.iter().map(value).chain([for_intercepts]);
        values.flat_map(|value| std::iter::repeat_n(value, self.shape.sets)).collect()
    }

    /// No coefficients, and the intercepts that give each class its share of the weight.
    fn usual_start(&self, summary: &Summary) -> Vec<f64> {
        let mut position = vec![0.0; self.shape.coefficients() + self.shape.sets];
        let (intercepts, weights) =
            (&mut position[self.shape.coefficients()..], &summary.class_weights);
        if self.settings.fit_intercept && self.settings.is_multinomial {
            let seen = &mut intercepts[..weights.len()];
            seen.iter_mut()
                .zip(weights)
                .for_each(|(intercept, weight)| *intercept = weight.ln_1p());
            subtract_mean(seen);
        } else if self.settings.fit_intercept {
            intercepts[0] = weights[1].ln() - weights[0].ln();
        }
        position
    }

    fn position_of(&self, model: &[f64]) -> Result<Vec<f64>> {
        let Shape { width, sets } = self.shape;
        require!(model.len() == (width + 1) * sets, "the initial model is not {sets} x {width}");
        require!(model.iter().all(|x| x.is_finite()), "the initial model has a NaN or an infinity");
        let mut position = vec![0.0; model.len()];
        for set in 0..sets {
            let mut intercept = model[width * sets + set];
            for (index, feature) in self.features.iter().enumerate() {
                let coefficient = model[set * width + index];
                intercept += coefficient * self.centre[index];
                if feature.scale > 0.0 {
                    position[index * sets + set] = coefficient / feature.scale;
                }
            }
            position[width * sets + set] =
                if self.settings.fit_intercept { intercept } else { 0.0 };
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
        let Self { settings, shape, centre, bounds, .. } = self;
        let mut coefficients = self.coefficients_at(position);
        // Adding the same to every class changes no probability, so pick the centred answer.
        if settings.is_multinomial && settings.reg_param == 0.0 {
            coefficients.chunks_exact_mut(shape.sets).for_each(subtract_mean);
        }
        let intercepts = &position[shape.coefficients()..];
        let point =
            Point { shape: *shape, coefficients: &coefficients, intercepts, centre, bounds };
        let mut intercepts = point.intercepts_for(&[]);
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
        let mut gradient = self.passes.sum(&Point {
            shape,
            coefficients: &self.coefficients_at(position),
            intercepts: &position[count..],
            centre: &self.centre,
            bounds: &self.bounds,
        })?;
        require!(gradient.len() == shape.sums(), "a pass gave {} sums", gradient.len());
        gradient.iter_mut().for_each(|sum| *sum /= self.weight);
        let loss = gradient.pop().expect("the loss is last");

        let mut penalty = 0.0;
        let by_feature =
            gradient.chunks_exact_mut(shape.sets).zip(position.chunks_exact(shape.sets));
        for ((slopes, variables), feature) in by_feature.zip(&self.features) {
            for (slope, variable) in slopes.iter_mut().zip(variables) {
                *slope = *slope * feature.scale + feature.l2 * variable;
                penalty += feature.l2 * variable * variable / 2.0;
            }
        }
        if !self.settings.fit_intercept {
            gradient[count..].fill(0.0);
        }
        Ok((loss + penalty, gradient))
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        self.passes.report(iteration, objective)
    }
}
