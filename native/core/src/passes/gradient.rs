//! The loss and gradient of a linear model.

use serde::{Deserialize, Serialize};

use super::{Margins, Pass, Shape, Sizes, check_length};
use crate::arithmetic::add;
use crate::message::packed;
use crate::{Loss, Result, require};

/// Sums a loss and its gradient at one model. The gradient is that of the rows less the origin.
#[derive(Default, Serialize, Deserialize)]
pub struct Gradient {
    /// The model at which to sum.
    pub model: Margins,
    /// What a row's margins cost.
    pub loss: Loss,
    /// For each feature, a bound on the magnitudes of its gradient's terms, summed over all rows.
    /// A GPU scales its integer sums over sparse rows by these.
    #[serde(with = "packed")]
    pub bounds: Vec<f64>,
}

/// Weighted sums over the rows. A back end lays them out in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GradientSums {
    /// The loss's slope in each coefficient, feature by feature.
    #[serde(with = "packed")]
    pub coefficients: Vec<f64>,
    /// The loss's slope in each intercept.
    #[serde(with = "packed")]
    pub intercepts: Vec<f64>,
    /// The loss.
    pub loss: f64,
    /// The [loss](Loss)'s extra term, or 0 if it has none.
    pub extra: f64,
}

impl GradientSums {
    /// The length of the sums for a model.
    pub fn length(shape: Shape) -> usize {
        shape.coefficients() + shape.sets + 2
    }
}

impl Pass for Gradient {
    type Output = GradientSums;

    fn check(&self) -> Result<()> {
        let Shape { width, sets } = self.model.shape;
        require!(sets == 1 || self.loss == Loss::Logistic, "{:?} has {sets} sets", self.loss);
        check_length("bounds", &self.bounds, &[width])?;
        self.model.check()
    }

    fn sizes(&self) -> Sizes {
        let sums = GradientSums::length(self.model.shape);
        Sizes { sums, row_values: 0, ..self.model.sizes() }
    }

    fn origin(&self) -> &[f64] {
        &self.model.origin
    }

    fn finish(&self, output: &mut GradientSums, mut sums: Vec<f64>) {
        let rest = sums.split_off(self.model.shape.coefficients());
        let (intercepts, &[loss, extra]) = rest.split_last_chunk().expect("the sums end in two");
        *output = GradientSums { coefficients: sums, intercepts: intercepts.into(), loss, extra };
    }

    fn merge(total: &mut GradientSums, later: GradientSums) {
        add(&later.coefficients, &mut total.coefficients);
        add(&later.intercepts, &mut total.intercepts);
        total.loss += later.loss;
        total.extra += later.extra;
    }
}
