//! Iteratively reweighted least squares.
//!
//! The fit takes MLlib's steps, so that its model and its count of iterations agree with MLlib's.
//! Those steps can diverge. The fit then starts again from the null model, and shortens each step
//! until it gains.

use firesteel_core::arithmetic::{add_scaled, dot};
use firesteel_core::glm::{Family, Link};
use firesteel_core::{Error, Result, require};

use super::equations::{Step, step};
use super::null::Null;
use super::rows::{Deviance, Rows, WorkingMoments};
use super::{LEAST_SQUARES, Model};
use crate::linear::space::StandIn;
use crate::{Algebra, Regression};

/// A converged step moves the margins by less than this many tolerances of their size.
const TOLERANCES: f64 = 1e3;
/// A step that moves the margins by this many tolerances of the residuals is not worth another.
const NEGLIGIBLE: f64 = 1e-4;
/// Deviances that differ by this share may differ only in their rounding.
const ROUNDING: f64 = 1e-9;
/// A fit that is still worse than the null model after this many iterations has diverged.
const PATIENCE: usize = 10;
/// Margins that have grown by this factor without converging are on their way to infinity.
const RUNAWAY: f64 = 1e3;
const MOST_HALVINGS: i32 = 40;
/// The most steps that win back the digits which ill-conditioned least squares has lost.
const MOST_REFINEMENTS: usize = 8;
/// Residuals that such a step has raised by this share have not grown by rounding alone.
const OVERSHOOT: f64 = 1e-4;

/// A fitted model.
pub(super) struct Fit {
    pub(super) model: Model,
    pub(super) iterations: usize,
    pub(super) converged: bool,
    pub(super) inverse_diagonal: Vec<f64>,
    pub(super) deviance: Deviance,
}

pub(super) struct Irls<'a, 'rows> {
    pub(super) rows: &'a mut Rows<'rows>,
    pub(super) settings: Regression,
    pub(super) algebra: &'a dyn Algebra,
    pub(super) reports_progress: bool,
}

/// The first step's outcome.
struct Start {
    model: Model,
    step: Step,
    penalties: Vec<f64>,
}

/// The state of a fit whose every step must gain.
struct Descent {
    /// The current model's deviance.
    deviance: f64,
    /// No step may take the deviance above this, however much it lowers the penalty.
    ceiling: f64,
}

impl Irls<'_, '_> {
    /// Returns the fit and the null deviance, which is NaN if it was not found.
    pub(super) fn fit(&mut self) -> Result<(Fit, f64)> {
        let moments = self.rows.first_moments()?;
        let guess = moments.as_ref().map(|it| it.label_mean);
        let start = moments.map(|it| self.start(it)).transpose()?;
        let null = Null::of(self.rows, self.settings.fit_intercept, guess)?;
        let null_deviance = if null.is_best { null.deviance } else { f64::NAN };
        let fit = if self.rows.glm == LEAST_SQUARES {
            start.map(|it| self.least_squares(it)).transpose()?.flatten()
        } else if self.settings.max_iter == 0 {
            start.map(|it| self.finish(it.model, it.step, 0, false)).transpose()?.flatten()
        } else {
            self.reweighted(start, null)?
        };
        let fit = fit.ok_or_else(|| {
            Error::InvalidArgument(
                "the fit diverged: its means overflow, or lie where the link cannot reach. Rescale \
                 the labels and offsets, or try another link or an intercept"
                    .into(),
            )
        })?;
        Ok((fit, null_deviance))
    }

    /// Fits the first step. As in MLlib, this step alone standardizes its penalty.
    fn start(&mut self, moments: WorkingMoments) -> Result<Start> {
        let Regression { reg_param, fit_intercept, .. } = self.settings;
        let (width, deviation) = (self.rows.summary.width, moments.label_variance.sqrt());
        require!(
            deviation > 0.0 || fit_intercept || reg_param == 0.0 || moments.label_mean == 0.0,
            "the labels are constant, so a model with no intercept cannot be regularized"
        );
        let strength = if deviation > 0.0 { reg_param / deviation } else { 0.0 };
        let penalties: Vec<_> = self.rows.deviations.iter().map(|it| strength * it * it).collect();
        let zero = Model { coefficients: vec![0.0; width], at_origin: 0.0 };
        let step = step(self.rows, moments, (&zero, &penalties), self.settings, self.algebra)?;
        self.rows.near_copies.extend(step.near_copy);
        Ok(Start { model: self.moved(&zero, &step, 1.0), step, penalties })
    }

    /// The first step is the whole fit, but for its rounding.
    fn least_squares(&mut self, start: Start) -> Result<Option<Fit>> {
        let Start { mut model, step: mut last, penalties } = start;
        let is_done = last.is_well_conditioned && last.near_copy.is_none();
        let (mut converged, mut last_size) = (!last.is_partial, f64::INFINITY);
        let mut earlier: Option<Model> = None;
        let mut left = if is_done { 0 } else { MOST_REFINEMENTS };
        while left > 0 {
            let Some((step, _)) = self.step(&model, &penalties)? else { return Ok(None) };
            let has_near_copies = !self.rows.near_copies.is_empty();
            // Rounding can make a near copy's pivot so small that its step overshoots.
            if let Some(earlier) = earlier.take()
                && has_near_copies
                && step.residual > (1.0 + OVERSHOOT) * last.residual
            {
                (model, converged) = (earlier, false);
                break;
            }
            let next = self.moved(&model, &step, 1.0);
            earlier = Some(std::mem::replace(&mut model, next));
            let is_negligible = self.is_negligible(&model, &step);
            converged = !step.is_partial && (is_negligible || !has_near_copies);
            let has_stalled = step.size > last_size / 4.0 && !has_near_copies;
            left = match step.near_copy {
                Some(_) => MOST_REFINEMENTS,
                None if is_negligible || has_stalled => 0,
                None => left - 1,
            };
            (last_size, last) = (step.size, step);
        }
        self.report(1, &model)?;
        self.finish(model, last, 1, converged)
    }

    fn reweighted(&mut self, start: Option<Start>, mut null: Null) -> Result<Option<Fit>> {
        let dependent = start.as_ref().map(|it| it.step.dependent);
        let limit = start.as_ref().map_or(f64::INFINITY, |it| self.margin_limit(&it.model));
        let plain = start.map(|it| self.iterate(it.model, dependent, None)).transpose()?.flatten();
        let plain = plain.filter(|fit| !self.has_run_away(fit, limit));
        // The null model fits constant labels exactly, so no fit can be held to its deviance.
        let summary = self.rows.summary;
        let is_exact = summary.labels.features[0].squares == 0.0
            && !summary.has_offsets
            && self.settings.fit_intercept;
        let ceiling = null.deviance + ROUNDING * null.deviance.abs();
        let is_worse = |fit: &Fit| fit.deviance.value > ceiling && !is_exact;
        let is_sound = |fit: &Fit| match fit.converged {
            true => !is_worse(fit),
            false if fit.iterations < self.settings.max_iter => false,
            false => fit.iterations < PATIENCE || !is_worse(fit),
        };
        if plain.as_ref().is_some_and(is_sound) {
            return Ok(plain);
        }
        // Some links have no mean at a margin of 0, which a constant feature can avoid.
        let stand_in = StandIn::take(summary, &mut { self.settings });
        if stand_in.exists() {
            null = Null::of(self.rows, true, None)?;
            stand_in.finish(&mut null.model.coefficients, &mut [null.model.at_origin])?;
        }
        let careful = match null.deviance.is_finite() {
            true => {
                let ceiling =
                    if ceiling.is_nan() { f64::INFINITY } else { ceiling.max(null.deviance) };
                let descent = Descent { deviance: null.deviance, ceiling };
                self.iterate(null.model, dependent, Some(descent))?
            }
            false => None,
        };
        let careful = careful.filter(|fit| !self.has_run_away(fit, limit));
        let fits = careful.into_iter().chain(plain.filter(|fit| !is_worse(fit)));
        Ok(fits.min_by(|a, b| a.deviance.value.total_cmp(&b.deviance.value)))
    }

    /// The size that margins may grow to from the first step's. Under an inverse link, endless
    /// margins give means of 0, at a Gaussian deviance that only a null model with an intercept is
    /// sure to beat.
    fn margin_limit(&self, first: &Model) -> f64 {
        match self.rows.glm.family == Family::Gaussian && !self.settings.fit_intercept {
            true => RUNAWAY * self.margin_size(first).max(self.rows.mean_predictor().abs()),
            false => f64::INFINITY,
        }
    }

    fn has_run_away(&self, fit: &Fit, limit: f64) -> bool {
        !fit.converged && self.margin_size(&fit.model) > limit
    }

    /// Steps from a model until it converges. `dependent` counts the features that depend on others
    /// under the rows' own weights. A descent halves each step until it gains, even the last:
    /// near the end of a mean's range, a tiny step can lose much. `None` if the fit breaks down.
    fn iterate(
        &mut self,
        mut model: Model,
        mut dependent: Option<usize>,
        mut descent: Option<Descent>,
    ) -> Result<Option<Fit>> {
        let penalties = vec![self.settings.reg_param; model.coefficients.len()];
        self.report(0, &model)?;
        for iteration in 1.. {
            let Some((step, weight)) = self.step(&model, &penalties)? else { break };
            let mut next = self.moved(&model, &step, 1.0);
            let is_settled = step.near_copy.is_none() && self.is_within_tolerance(&next, &step);
            let mut is_stuck = false;
            if let Some(descent) = &mut descent {
                let shortened = self.shorten(&model, &step, weight, descent)?;
                is_stuck = shortened.is_none();
                next = shortened.unwrap_or(model);
            }
            model = next;
            self.report(iteration, &model)?;
            // Extreme working weights can hide features, which then stand still short of the optimum.
            let is_blind = step.is_partial
                || self.rows.has_pinned_rows()
                || step.dependent > *dependent.get_or_insert(step.dependent);
            if is_settled || is_stuck || iteration >= self.settings.max_iter {
                return self.finish(model, step, iteration, is_settled && !is_blind);
            }
        }
        Ok(None)
    }

    /// Returns the step from a model, and the sum of its working weights. `None` if it overflows.
    fn step(&mut self, model: &Model, penalties: &[f64]) -> Result<Option<(Step, f64)>> {
        let Some(moments) = self.rows.moments(model)? else { return Ok(None) };
        let weight = moments.weight;
        let mut step = step(self.rows, moments, (model, penalties), self.settings, self.algebra)?;
        let near_copies = &mut self.rows.near_copies;
        // If the first step found none, only extreme working weights make a feature look like one.
        step.near_copy = step.near_copy.filter(|_| !near_copies.is_empty());
        near_copies.extend(step.near_copy);
        Ok(step.size.is_finite().then_some((step, weight)))
    }

    /// Halves a step until the penalised deviance does not rise, and updates the deviance. The
    /// penalty grows with `weight`, the sum of the working weights, as it does in the step.
    fn shorten(
        &mut self,
        model: &Model,
        step: &Step,
        weight: f64,
        Descent { deviance, ceiling }: &mut Descent,
    ) -> Result<Option<Model>> {
        let strength = self.settings.reg_param * weight;
        let penalty = |it: &Model| it.coefficients.iter().map(|x| strength * x * x).sum::<f64>();
        let here = *deviance + ROUNDING * deviance.abs() + penalty(model);
        for halvings in 0..MOST_HALVINGS {
            let next = self.moved(model, step, 0.5f64.powi(halvings));
            let there = self.rows.deviance(&next)?.value;
            if there + penalty(&next) <= here && there <= *ceiling {
                *deviance = there;
                return Ok(Some(next));
            }
        }
        Ok(None)
    }

    fn moved(&self, model: &Model, step: &Step, share: f64) -> Model {
        let mut coefficients = model.coefficients.clone();
        add_scaled(share, &step.change.coefficients, &mut coefficients);
        let at_origin = match self.settings.fit_intercept {
            true => model.at_origin + share * step.change.at_origin,
            false => dot(&coefficients, &self.rows.origin),
        };
        Model { coefficients, at_origin }
    }

    /// MLlib's test is that no coefficient has moved by `tol`. It would stop too soon on tiny
    /// coefficients and never on huge ones, so the margins have a say too.
    fn is_within_tolerance(&self, model: &Model, step: &Step) -> bool {
        let (Model { coefficients, at_origin }, tol) = (&step.change, self.settings.tol);
        let intercept = at_origin - dot(coefficients, &self.rows.origin);
        let is_still = coefficients.iter().all(|it| it.abs() < tol)
            && (intercept.abs() < tol || !self.settings.fit_intercept);
        is_still && step.size <= TOLERANCES * tol * (step.residual + self.margin_size(model))
            || tol > 0.0 && self.is_negligible(model, step)
    }

    fn is_negligible(&self, model: &Model, step: &Step) -> bool {
        let mut size = self.margin_size(model);
        if !self.settings.fit_intercept {
            let terms = model.coefficients.iter().zip(&self.rows.origin);
            size += terms.map(|(x, origin)| (x * origin).abs()).sum::<f64>();
        }
        step.size <= 4.0 * f64::EPSILON * size + NEGLIGIBLE * self.settings.tol * step.residual
    }

    /// The size of the terms in a margin. Some links give the margins a natural unit of 1.
    fn margin_size(&self, model: &Model) -> f64 {
        let unit = match self.rows.glm.link {
            Link::Log | Link::Logit | Link::Probit | Link::CLogLog => 1.0,
            Link::Identity | Link::Inverse | Link::Sqrt | Link::Power(_) => 0.0,
        };
        let terms = model.coefficients.iter().zip(&self.rows.deviations);
        unit + model.at_origin.abs() + terms.map(|(x, it)| x.abs() * it).sum::<f64>()
    }

    fn report(&mut self, iteration: usize, model: &Model) -> Result<()> {
        if !self.reports_progress {
            return self.rows.passes.poll();
        }
        let deviance = self.rows.deviance(model)?.value;
        self.rows.passes.report(iteration, deviance)
    }

    /// Measures the last model. `None` if its deviance is not finite.
    fn finish(
        &mut self,
        model: Model,
        Step { inverse_diagonal, .. }: Step,
        iterations: usize,
        converged: bool,
    ) -> Result<Option<Fit>> {
        let deviance = self.rows.deviance(&model)?;
        let fit = Fit { model, iterations, converged, inverse_diagonal, deviance };
        Ok(deviance.value.is_finite().then_some(fit))
    }
}
