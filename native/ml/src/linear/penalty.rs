//! The settings, the scaling and the penalties that linear models share.

use serde::Deserialize;

use crate::is_short;

/// The most deviations that a scaled mean may count as: beyond it, undoing the stiffness would
/// lose every digit.
const STIFFEST: f64 = 1e4;

/// The fields have MLlib's meanings, and the caller has checked their ranges.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Regression {
    pub(crate) reg_param: f64,
    pub(crate) elastic_net_param: f64,
    pub(crate) max_iter: usize,
    pub(crate) tol: f64,
    pub(crate) fit_intercept: bool,
    pub(crate) standardization: bool,
    /// Whether a constant feature may have a coefficient in a model with no intercept. In MLlib it
    /// may not.
    pub(crate) fits_constants: bool,
}

/// How the solver sees one feature. One that can have no coefficient is all zeros.
#[derive(Clone, Copy, Default)]
pub(crate) struct Feature {
    /// A coefficient is its variable times this.
    pub(crate) scale: f64,
    /// The penalties on the variable.
    pub(crate) l1: f64,
    pub(crate) l2: f64,
    /// Turns the variable's gradient into that of a standardized coefficient.
    pub(crate) unit: f64,
    /// The scaled distance of the feature's mean from the centre.
    pub(crate) off_centre: f64,
}

impl Regression {
    /// MLlib scales by the deviation alone, which leaves an unstandardized penalty badly
    /// conditioned. These scales give each variable the same curvature, the penalty's included.
    /// `curvature` is the loss's greatest second derivative in a margin.
    pub(crate) fn features(
        &self,
        means: &[f64],
        deviations: &[f64],
        curvature: f64,
    ) -> Vec<Feature> {
        let l1 = self.reg_param * self.elastic_net_param;
        let l2 = self.reg_param * (1.0 - self.elastic_net_param);
        let feature = |(&mean, &deviation): (&f64, &f64)| {
            let off_centre = if self.fit_intercept { 0.0 } else { mean };
            let size = if self.standardization { deviation } else { 1.0 };
            let is_sized_by_mean = deviation == 0.0 && self.fits_constants && !is_short(mean);
            let deviation = if is_sized_by_mean { off_centre.abs() } else { deviation };
            if deviation == 0.0 {
                return Feature::default();
            }
            let spread = deviation.max(off_centre.abs() / STIFFEST);
            let scale = spread.hypot(size * (l2 / curvature).sqrt()).recip();
            let size = size * scale;
            Feature {
                scale,
                l1: l1 * size,
                l2: l2 * size * size,
                unit: (scale * deviation).recip(),
                off_centre: off_centre * scale,
            }
        };
        means.iter().zip(deviations).map(feature).collect()
    }
}
