//! The passes of a generalized linear model's fit.

use firesteel_core::glm::{Family, Glm, LEAST_MEAN, Working};
use firesteel_core::passes::{
    Gradient, GradientSums, Gram, GramSums, Margins, Reweighting, Shape, WorkingTotals, triangle,
};
use firesteel_core::{Loss, Result};

use super::Model;
use crate::covariance::Covariance;
use crate::{Passes, Summary};

/// A norm is expected to grow by less than this factor from one step to the next.
const HEADROOM: f64 = 8.0;
/// Integer sums keep the digits of doubles while each norm is within this factor of the truth.
const LOOSEST: f64 = (1 << 14) as f64;
/// Within this factor they keep the last digits too, which are all that tells near copies apart.
const LOOSEST_FOR_NEAR_COPIES: f64 = 4.0;
/// A norm that integer sums have measured is off by less than this share of their bound.
const RESOLUTION: f64 = 1.0 / (1 << 26) as f64;
/// Labels whose squared mean is this many times their variance are summed again about the mean.
const MOST_OFF_CENTRE: f64 = 1e4;
/// A row whose working weight is this many times a typical row's decides a step alone.
const OVERWHELMING: f64 = 1e8;
/// Each repeat of a pass gains many digits, so this many are enough for any rows.
const MOST_REPEATS: usize = 6;

/// The rows, as one family and link see them.
pub(super) struct Rows<'a> {
    pub(super) glm: Glm,
    pub(super) summary: &'a Summary,
    pub(super) passes: &'a mut dyn Passes,
    /// What every pass subtracts from the features.
    pub(super) origin: Vec<f64>,
    /// Each feature's standard deviation under the rows' own weights.
    pub(super) deviations: Vec<f64>,
    /// Each feature's norm about the origin, under the rows' own weights.
    norms: Vec<f64>,
    /// The totals that the next step with a model is expected to have: the last one's, if any.
    expected: WorkingTotals,
    /// Features that others nearly explain, but whose own part explains the labels.
    pub(super) near_copies: Vec<usize>,
}

/// The moments of the rows under one step's working labels and weights.
pub(super) struct WorkingMoments {
    pub(super) covariance: Covariance,
    pub(super) weight: f64,
    pub(super) label_mean: f64,
    pub(super) label_variance: f64,
}

/// How well a model fits.
#[derive(Clone, Copy)]
pub(super) struct Deviance {
    pub(super) value: f64,
    /// The slope of the value in the intercept.
    pub(super) slope: f64,
    /// The weighted sum of the squared Pearson residuals.
    pub(super) pearson: f64,
}

impl<'a> Rows<'a> {
    pub(super) fn new(glm: Glm, summary: &'a Summary, passes: &'a mut dyn Passes) -> Result<Self> {
        let (origin, expected) = (summary.origin(), WorkingTotals::default());
        let norms = summary.norms_about(&origin)?;
        let deviations = summary.deviations(summary.moments.weight)?;
        Ok(Self {
            glm,
            summary,
            passes,
            origin,
            deviations,
            norms,
            expected,
            near_copies: Vec::new(),
        })
    }

    /// The linear predictor of the labels' mean. It is NaN if the link cannot give that mean.
    pub(super) fn mean_predictor(&self) -> f64 {
        let mean = self.summary.labels.features[0].mean;
        self.glm.link.predictor(self.glm.family.within_range(mean))
    }

    /// The factor on the weight of a row that is predicted to have the labels' mean.
    pub(super) fn mean_factor(&self) -> f64 {
        let Working { factor, .. } = self.glm.working(Some(self.mean_predictor()), 0.0, 1.0, 0.0);
        factor
    }

    /// Whether the last step met a mean that had to be raised into the family's range, under a link
    /// that gives such a row an overwhelming weight. The row then holds the model where it is.
    pub(super) fn has_pinned_rows(&self) -> bool {
        let edge = self.glm.link.predictor(LEAST_MEAN);
        let Working { factor, .. } = self.glm.working(Some(edge), 0.0, 1.0, 0.0);
        self.glm.family != Family::Gaussian
            && factor > OVERWHELMING * self.mean_factor()
            && self.expected.factor_squares.sqrt() > factor / 2.0
    }

    pub(super) fn loss(&mut self, model: &Model, loss: Loss) -> Result<GradientSums> {
        let width = self.summary.width;
        let model = Margins {
            shape: Shape { width, sets: 1 },
            coefficients: model.coefficients.clone(),
            intercepts: vec![model.at_origin],
            origin: self.origin[..].into(),
            adds_offsets: self.summary.has_offsets,
        };
        self.passes.run(Gradient {
            model,
            loss,
            exponents: vec![0; width + 1].into(),
            slope_norm: 0.0,
        })
    }

    pub(super) fn deviance(&mut self, model: &Model) -> Result<Deviance> {
        let GradientSums { loss, intercepts, extra, .. } =
            self.loss(model, Loss::Deviance(self.glm))?;
        Ok(Deviance { value: 2.0 * loss, slope: 2.0 * intercepts[0], pearson: extra })
    }

    /// The moments of the first step, whose labels are the linear predictors of means near the
    /// rows' labels. `None` if the link cannot give those means.
    pub(super) fn first_moments(&mut self) -> Result<Option<WorkingMoments>> {
        let Summary { kept_rows, labels, .. } = self.summary;
        let (weight, rows, factor) = (labels.weight, *kept_rows as f64, self.mean_factor());
        let mut origin = Some(self.mean_predictor()).filter(|it| it.is_finite()).unwrap_or(0.0);
        let slope = self.glm.link.slope(labels.features[0].mean);
        let label_squares = labels.features[0].squares * slope * slope;
        let mut expected = WorkingTotals { weight, label: 0.0, label_squares, factor_squares: 1.0 };
        self.expected = WorkingTotals {
            weight: weight * factor,
            label_squares: label_squares * factor,
            factor_squares: rows * factor * factor,
            ..expected
        };
        let mut repeats = 0..MOST_REPEATS;
        loop {
            let Some(sums) = self.gram(None, origin, expected)? else { return Ok(None) };
            expected.label_squares = sums.totals.label_squares;
            let mut moments = WorkingMoments::of(sums)?;
            let is_centred = moments.label_mean.powi(2) <= MOST_OFF_CENTRE * moments.label_variance;
            moments.label_mean += origin;
            if is_centred || moments.label_mean == origin || repeats.next().is_none() {
                return Ok(Some(moments));
            }
            origin = moments.label_mean;
        }
    }

    /// The moments of a step from a model, whose labels are its working residuals. `None` if they
    /// overflow, or if the model gives some row no mean.
    pub(super) fn moments(&mut self, model: &Model) -> Result<Option<WorkingMoments>> {
        let Some(sums) = self.gram(Some(model), 0.0, self.expected)? else { return Ok(None) };
        self.expected = sums.totals;
        WorkingMoments::of(sums).map(Some)
    }

    /// A GPU's sums over sparse rows need norms that only the pass itself can tell. So they are
    /// guessed, and the pass is repeated if they did not hold, or were so loose as to lose digits.
    fn gram(
        &mut self,
        model: Option<&Model>,
        label_origin: f64,
        expected: WorkingTotals,
    ) -> Result<Option<GramSums>> {
        let (width, is_sparse) = (self.summary.width, self.summary.has_sparse_rows());
        let usable = |norm: f64| if norm.is_finite() { HEADROOM * norm } else { 0.0 };
        let mut norms: Vec<_> = self.bounds(expected, model).into_iter().map(usable).collect();
        let loosest = if self.near_copies.is_empty() { LOOSEST } else { LOOSEST_FOR_NEAR_COPIES };
        for repeat in 0..=MOST_REPEATS {
            let reweighting = Some(Reweighting {
                glm: self.glm,
                coefficients: model.map_or_else(Vec::new, |it| it.coefficients.clone()),
                intercept: model.map_or(0.0, |it| it.at_origin),
            });
            let origin = self.origin.clone();
            let request = Gram { width, origin, label_origin, norms: norms.clone(), reweighting };
            let sums = self.passes.run(request)?;
            let WorkingTotals { weight, label_squares, factor_squares, .. } = sums.totals;
            if !weight.is_normal()
                || !label_squares.is_finite()
                || is_sparse && !factor_squares.is_normal()
            {
                return Ok(None);
            }
            let bounds = self.bounds(sums.totals, model);
            let squares = (1..=width).map(|rows| sums.products[triangle(rows) - 1]);
            let measured: Vec<_> = squares.chain([weight, label_squares]).map(f64::sqrt).collect();
            let is_loose = |(norm, measured): (&f64, &f64)| *norm > loosest * measured;
            if is_sparse && repeat == 0 && norms.iter().zip(&bounds).any(|(it, bound)| it < bound) {
                norms = bounds;
            } else if is_sparse
                && repeat < MOST_REPEATS
                && norms.iter().zip(&measured).any(is_loose)
            {
                for ((norm, measured), bound) in norms.iter_mut().zip(measured).zip(bounds) {
                    *norm = bound.min(2.0 * measured + RESOLUTION * *norm);
                }
            } else {
                return Ok(measured.iter().all(|norm| norm.is_finite()).then_some(sums));
            }
        }
        unreachable!("the last repeat returns")
    }

    /// The [norms](Gram::norms) that surely hold for a pass with these totals.
    fn bounds(&self, totals: WorkingTotals, model: Option<&Model>) -> Vec<f64> {
        let root_factor = if model.is_some() { totals.factor_squares.sqrt().sqrt() } else { 1.0 };
        let features = self.norms.iter().map(|norm| norm * root_factor);
        features.chain([totals.weight.sqrt(), totals.label_squares.sqrt()]).collect()
    }
}

impl WorkingMoments {
    fn of(sums: GramSums) -> Result<Self> {
        let WorkingTotals { weight, label, label_squares, .. } = sums.totals;
        let label_mean = label / weight;
        let label_variance = (label_squares / weight - label_mean * label_mean).max(0.0);
        let covariance = Covariance::from_sums(sums, weight, label_mean)?;
        Ok(Self { covariance, weight, label_mean, label_variance })
    }
}
