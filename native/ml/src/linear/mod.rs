//! Linear models.

mod frame;
pub(crate) mod glm;
pub(crate) mod huber;
pub(crate) mod least_squares;
pub(crate) mod logistic;
mod objective;
pub(crate) mod penalty;
mod space;
pub(crate) mod svc;
mod whitening;

use firesteel_core::Result;
use firesteel_core::passes::{GradientSums, GramSums, Shape};

use crate::optim::quasi_newton::numbers_for;
use crate::traits::{check_model, reserve};
use crate::{Algebra, Passes, Reservation};

/// Reserves the memory of an iterative fit: the minimiser's, `more` numbers for each variable, and
/// `squares` matrices with a row and a column for each feature.
fn reserve_for(
    shape: Shape,
    more: usize,
    squares: usize,
    algebra: &dyn Algebra,
    passes: &mut dyn Passes,
) -> Result<Reservation> {
    let what = format!("{} features and {} sets of coefficients", shape.width, shape.sets);
    let (variables, side) =
        (GradientSums::length(shape), if squares > 0 { shape.width } else { 0 });
    let numbers = numbers_for(variables) + more * variables + squares * side * side;
    let message = (variables + 2 * shape.width).max(GramSums::length(side));
    let room = reserve(algebra, passes, numbers, message, &what)?;
    check_model(variables, &what).map(|()| room)
}
