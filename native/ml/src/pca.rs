//! Principal components, from the covariance's eigenvectors.

use firesteel_core::{Result, require};

use crate::covariance::Covariance;
use crate::{Algebra, Passes, Summary};

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
pub struct Fit {
    /// A row for each, by falling variance. The largest part of each is positive.
    pub components: Vec<f64>,
    /// Each one's share of the total variance, or 0 if there is none.
    pub explained_variance: Vec<f64>,
}

/// Finds `count` components.
pub fn fit(
    summary: &Summary,
    count: usize,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Fit> {
    let width = summary.width;
    summary.check()?;
    summary.check_any_spread()?;
    require!((1..=width).contains(&count), "k is {count}, but there are {width} features");
    require!(summary.kept_rows > 1, "there is 1 row to fit, but a covariance needs 2");
    let _room = Covariance::reserve(width, algebra, passes)?;

    let mut matrix = Covariance::of(summary, passes)?.matrix;
    let total: f64 = matrix.iter().step_by(width + 1).sum();
    require!(total.is_finite(), "the features are too large: their total variance overflows");
    // The eigensolvers square the elements, which must neither overflow nor underflow.
    let scale = if total > 0.0 { (-total.log2().round()).exp2() } else { 1.0 };
    matrix.iter_mut().for_each(|element| *element *= scale);
    let total = total * scale;
    let [values, vectors] = algebra.leading_eigen(width, &mut matrix, count)?;
    let share = |value: &f64| if total > 0.0 { (value / total).clamp(0.0, 1.0) } else { 0.0 };
    Ok(Fit {
        components: vectors.chunks_exact(width).rev().flat_map(signed).collect(),
        explained_variance: values.iter().rev().map(share).collect(),
    })
}

/// An eigenvector's sign is arbitrary. Fixing it lets back ends agree.
fn signed(vector: &[f64]) -> impl Iterator<Item = f64> {
    let largest = vector.iter().fold(0.0, |largest, part| part.abs().max(largest));
    // The first of the parts that are as large but for rounding.
    let leader = vector.iter().find(|part| part.abs() >= largest * (1.0 - 1e-9));
    let sign = leader.map_or(1.0, |part| part.signum());
    vector.iter().map(move |part| part * sign + 0.0)
}
