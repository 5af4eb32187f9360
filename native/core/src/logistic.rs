//! Scoring rows with a logistic model.

use crate::{Finish, HostArray, Operand, Product, Result, Strided, require};

/// 1 / (1 + exp(-margin)), in a form whose exponential cannot overflow.
#[inline]
pub fn sigmoid(margin: f64) -> f64 {
    let decay = (-margin.abs()).exp();
    (if margin >= 0.0 { 1.0 } else { decay }) / (1.0 + decay)
}

/// Checks that `data` is one point.
#[inline]
pub fn check_point(data: usize, weights: usize) -> Result<()> {
    require!(data == weights, "data has length {data}, but weights has length {weights}");
    Ok(())
}

/// Checks that `data` is whole rows, and counts them.
pub fn count_rows(data: usize, weights: usize) -> Result<usize> {
    require!(weights > 0, "weights has length 0, so rowMajorRows cannot be cut into rows");
    require!(
        data.is_multiple_of(weights),
        "rowMajorRows has length {data}, which is no multiple of the {weights} weights"
    );
    Ok(data / weights)
}

/// The product that writes one probability for each row-major row.
pub fn scores<'a>(
    rows: &'a dyn HostArray<f64>,
    weights: &'a dyn HostArray<f64>,
    intercept: f64,
    probabilities: &'a dyn HostArray<f64>,
) -> Result<Product<'a, f64>> {
    let (count, features) = (probabilities.length(), weights.length());
    Product::new(
        1.0,
        Operand::new("rows", rows, Strided::row_major(0, count, features, features))?,
        Operand::new("weights", weights, Strided::row_major(0, features, 1, 1))?,
        Finish::Logistic { intercept },
        Operand::new("probabilities", probabilities, Strided::row_major(0, count, 1, 1))?,
    )
}
