//! Least squares with MLlib's objective and conventions.
//!
//! The solvers work on the label divided by its deviation, as MLlib's do, so the objective that they
//! report is divided by the label's variance.

mod normal;
mod residuals;

use firesteel_core::pass::dot;
use firesteel_core::{Error, Result, require};

use self::normal::Equations;
pub use self::residuals::{Errors, errors};
use crate::covariance::Covariance;
use crate::penalty::Feature;
use crate::quasi_newton::{Function, Problem, numbers_for};
use crate::surroundings::reserve;
use crate::{Algebra, Passes, Regression, Summary};

/// Up to this width one pass for the covariance costs less than a pass for each iteration.
const WIDEST_QUADRATIC: usize = 512;

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// The coefficients, then the intercept.
    pub model: Vec<f64>,
    /// The objective at the start and after each iteration, or a lone 0 if there were none.
    pub history: Vec<f64>,
    /// The diagonal of the inverse of the normal equations, with the intercept's last if there is
    /// one. It is empty under an L1 penalty, for L-BFGS, and for a constant label.
    pub inverse_diagonal: Vec<f64>,
}

/// Fits a model, as MLlib's normal solver or its L-BFGS would. They differ in their variances.
pub fn fit(
    summary: &Summary,
    settings: Regression,
    is_normal: bool,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    summary.check_weight()?;
    let (width, means, label_mean) =
        (summary.width, &summary.moments.means, summary.labels.means[0]);
    let divisor = if is_normal { summary.moments.weight } else { summary.unbiased_weight()? };
    let Some(label_scale) = label_scale(summary, divisor, settings)? else {
        passes.report(0, 0.0)?;
        let model = std::iter::repeat_n(0.0, width).chain([label_mean]).collect();
        return Ok(Fit { model, history: vec![0.0], inverse_diagonal: Vec::new() });
    };
    let scaled = Regression { reg_param: settings.reg_param / label_scale, ..settings };
    let features = scaled.features(means, &summary.deviations(divisor)?, 1.0);
    let space = Space { summary, settings, features, label_scale };

    let is_quadratic = is_normal || width <= WIDEST_QUADRATIC;
    let room = match is_quadratic.then(|| Covariance::reserve(width, algebra, passes)) {
        Some(Err(Error::OutOfMemory(_))) if !is_normal => None,
        room => room.transpose()?,
    };
    let (position, history, inverse_diagonal);
    if room.is_some() {
        let mut equations = Equations::new(&space, Covariance::of(summary, passes)?);
        let is_direct = is_normal && space.features.iter().all(|feature| feature.l1 == 0.0);
        let direct;
        (direct, inverse_diagonal) =
            if is_direct { equations.solve(&space, algebra)? } else { Default::default() };
        (position, history) = match direct {
            Some(position) => passes.report(0, 0.0).map(|()| (position, vec![0.0]))?,
            None => {
                space.minimise(passes, |passes, at| passes.poll().map(|()| equations.loss(at)))?
            }
        };
    } else {
        let what = format!("{width} features");
        let _room = reserve(algebra, passes, numbers_for(width), 3 * width, &what)?;
        let loss = |passes: &mut dyn Passes, at: &[f64]| residuals::loss(&space, passes, at);
        ((position, history), inverse_diagonal) = (space.minimise(passes, loss)?, Vec::new());
    }

    let mut model = space.coefficients_at(&position);
    model.push(if settings.fit_intercept { label_mean - dot(&model, means) } else { 0.0 });
    require!(model.iter().all(|x| x.is_finite()), "a coefficient overflows: rescale the rows");
    Ok(Fit { model, history, inverse_diagonal })
}

/// What the labels are divided by, or `None` if an intercept alone fits them.
fn label_scale(summary: &Summary, divisor: f64, settings: Regression) -> Result<Option<f64>> {
    let (mean, squares) = (summary.labels.means[0], summary.labels.squares[0]);
    require!(squares.is_finite(), "the labels are too large: their variance overflows");
    if squares > 0.0 && divisor > 0.0 {
        return Ok(Some((squares / divisor).sqrt()));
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

    /// Minimises a loss, given with its gradient, plus the penalties.
    fn minimise(
        &self,
        passes: &mut dyn Passes,
        mut loss: impl FnMut(&mut dyn Passes, &[f64]) -> Result<(f64, Vec<f64>)>,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let each = |value: fn(&Feature) -> f64| self.features.iter().map(value).collect::<Vec<_>>();
        let mut problem = Problem {
            function: &mut Objective { features: &self.features, passes, loss: &mut loss },
            l1: &each(|feature| feature.l1),
            units: &each(|feature| feature.unit),
            stiff: &each(|feature| feature.off_centre),
            sets: 1,
            max_iterations: self.settings.max_iter,
            tolerance: self.settings.tol,
        };
        problem.minimise(vec![0.0; self.features.len()])
    }
}

struct Objective<'a, L> {
    features: &'a [Feature],
    passes: &'a mut dyn Passes,
    loss: L,
}

impl<L: FnMut(&mut dyn Passes, &[f64]) -> Result<(f64, Vec<f64>)>> Function for Objective<'_, L> {
    fn evaluate(&mut self, position: &[f64]) -> Result<(f64, Vec<f64>)> {
        let (mut value, mut gradient) = (self.loss)(self.passes, position)?;
        for ((slope, variable), feature) in gradient.iter_mut().zip(position).zip(self.features) {
            *slope += feature.l2 * variable;
            value += feature.l2 * variable * variable / 2.0;
        }
        Ok((value, gradient))
    }

    fn report(&mut self, iteration: usize, objective: f64) -> Result<()> {
        self.passes.report(iteration, objective)
    }
}
