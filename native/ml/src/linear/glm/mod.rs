//! Generalized linear models, by iteratively reweighted least squares, with MLlib's conventions.

mod equations;
mod irls;
mod null;
mod rows;

use firesteel_core::arithmetic::dot;
use firesteel_core::glm::{Family, Glm, LEAST_MEAN, Link};
use firesteel_core::{Loss, Result, require};
use serde::{Deserialize, Serialize};

use self::irls::{Fit, Irls};
use self::rows::Rows;
use crate::covariance::Covariance;
use crate::{Algebra, Passes, Regression, Summary};

/// If all labels are under this, their fitted means would be raised to the least that is allowed.
const LEAST_LABEL: f64 = 1e4 * LEAST_MEAN;
/// This model is least squares, which one step solves.
const LEAST_SQUARES: Glm = Glm { family: Family::Gaussian, link: Link::Identity };

/// A fit of a generalized linear model.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GlmProblem {
    glm: Glm,
    /// The penalty is always L2, and is standardized as MLlib does it, whatever these settings say.
    regression: Regression,
    /// Whether to report the deviance of each iteration, which takes one more pass each time.
    reports_progress: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Solution {
    coefficients: Vec<f64>,
    intercept: f64,
    iterations: usize,
    converged: bool,
    /// The diagonal of the inverse of the last step's equations, with the intercept's last if there
    /// is one. A constant feature's is infinite. It is empty if features depend on each other.
    inverse_diagonal: Vec<f64>,
    /// The number of coefficients, and 1 more for an intercept.
    rank: usize,
    /// The number of rows that have weight, less the rank.
    degrees_of_freedom: i64,
    deviance: f64,
    /// The deviance with no coefficients, or NaN if the best intercept was not found.
    null_deviance: f64,
    /// The weighted sum of the squared Pearson residuals.
    pearson: f64,
    /// The log likelihood behind the AIC, or NaN for a Tweedie family.
    log_likelihood: f64,
    weight: f64,
    /// The weighted mean of the labels.
    label_mean: f64,
    has_constant_label: bool,
}

/// A model, as the passes take it.
#[derive(Clone)]
struct Model {
    coefficients: Vec<f64>,
    /// The margin of a row that lies at the features' origin.
    at_origin: f64,
}

impl crate::solve::Problem for GlmProblem {
    type Solution = Solution;

    fn solve(
        self,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Solution> {
        let Self { glm, regression: settings, reports_progress } = self;
        summary.check()?;
        check_labels(glm.family, summary)?;
        let _memory = Covariance::reserve(summary.width, algebra, passes)?;
        let mut rows = Rows::new(glm, summary, passes)?;
        let (Fit { model, iterations, converged, inverse_diagonal, deviance }, null_deviance) =
            Irls { rows: &mut rows, settings, algebra, reports_progress }.fit()?;

        let shift = dot(&model.coefficients, &rows.origin);
        let intercept = if settings.fit_intercept { model.at_origin - shift } else { 0.0 };
        require!(intercept.is_finite(), "a coefficient overflows: rescale the rows");
        let labels = summary.labels.features[0];
        let rank = summary.declared_width() + usize::from(settings.fit_intercept);
        Ok(Solution {
            log_likelihood: log_likelihood(&mut rows, &model, deviance.value)?,
            coefficients: model.coefficients,
            intercept,
            iterations,
            converged,
            inverse_diagonal,
            rank,
            degrees_of_freedom: summary.kept_rows as i64 - rank as i64,
            deviance: deviance.value,
            null_deviance,
            pearson: deviance.pearson,
            weight: summary.moments.weight,
            label_mean: labels.mean,
            has_constant_label: labels.squares == 0.0,
        })
    }
}

/// Refuses labels that the family cannot have, even in rows of weight 0.
fn check_labels(family: Family, summary: &Summary) -> Result<()> {
    let is_faint = summary.is_faint(summary.labels.features[0]);
    require!(
        !is_faint || family != Family::Gaussian,
        "the labels vary too little: their variance underflows"
    );
    let [least, greatest] = summary.label_range;
    let (is_valid, name, range) = match family {
        Family::Gaussian => return Ok(()),
        Family::Binomial => (least >= 0.0, "binomial", "from 0 to 1"),
        Family::Poisson => (least >= 0.0, "Poisson", "0 or more"),
        Family::Gamma => (least > 0.0, "gamma", "positive"),
        Family::Tweedie(power) if power < 2.0 => (least >= 0.0, "Tweedie", "0 or more"),
        Family::Tweedie(_) => (least > 0.0, "Tweedie", "positive at this variance power"),
    };
    require!(
        is_valid && (family != Family::Binomial || greatest <= 1.0),
        "a label is {:?}, but the labels of the {name} family must be {range}",
        if is_valid { greatest } else { least }
    );
    require!(
        greatest == 0.0 || greatest >= LEAST_LABEL,
        "the greatest label is {greatest:?}, which is too small for the {name} family: rescale them"
    );
    Ok(())
}

/// The log likelihood, at the dispersion that the deviance suggests.
fn log_likelihood(rows: &mut Rows<'_>, model: &Model, deviance: f64) -> Result<f64> {
    let (glm, summary) = (rows.glm, rows.summary);
    let dispersion = match glm.family {
        Family::Tweedie(_) => return Ok(f64::NAN),
        Family::Binomial | Family::Poisson => 1.0,
        Family::Gaussian => deviance / summary.kept_rows as f64,
        Family::Gamma => deviance / summary.moments.weight,
    };
    if dispersion <= 0.0 {
        return Ok(f64::INFINITY);
    }
    Ok(-rows.loss(model, Loss::Likelihood { glm, dispersion })?.loss)
}
