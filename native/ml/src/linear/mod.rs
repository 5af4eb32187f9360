//! Linear models.

pub(crate) mod frame;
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
use firesteel_core::formula::Vectors;
use firesteel_core::passes::{GradientSums, GramSums, Shape};

use crate::optim::curvature::memory_for;
use crate::traits::{check_model, reserve};
use crate::{Algebra, Passes, Reservation};

/// The vectors that a minimiser holds besides the two for each step that it remembers.
const WORKING_VECTORS: usize = 18;
/// A device's room cannot grow, so it has space for this many more.
const SPARE_VECTORS: usize = 8;
/// The tables that formulas read, with a number for each feature.
const TABLES: usize = 7;
/// What the host holds for each feature in any case: its moments, and how the solver sees it.
const NUMBERS_PER_FEATURE: usize = 8;
/// What the host holds for each variable while the vectors are on a device: copies of the model.
const COPIES_OF_MODEL: usize = 4;

/// What an iterative fit holds.
#[derive(Clone, Copy, Default)]
struct Needs {
    shape: Shape,
    /// The variables that follow the coefficients.
    trailing: usize,
    /// The further numbers that the host holds for each variable.
    more: usize,
    /// The matrices that have a row and a column for each feature.
    squares: usize,
    /// Whether the host works on whole vectors in every iteration, so that they had best stay there.
    is_on_host: bool,
}

impl Needs {
    /// Reserves the host's memory, and finds the vectors a home: beside the rows, if there is room.
    fn reserve(
        self,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<(Reservation, Vectors)> {
        let Self { shape: shape @ Shape { width, sets }, more, squares, .. } = self;
        let what = format!("{width} features and {sets} sets of coefficients");
        let (variables, side) = (GradientSums::length(shape), if squares > 0 { width } else { 0 });
        let vectors = 2 * memory_for(shape.coefficients()) + WORKING_VECTORS;
        let numbers = |vectors: usize| vectors * variables + TABLES * width;
        let device = match self.is_on_host {
            true => None,
            false => passes.device_vectors(shape, numbers(vectors + SPARE_VECTORS))?,
        };
        let on_host = numbers(if device.is_some() { COPIES_OF_MODEL } else { vectors } + more)
            + NUMBERS_PER_FEATURE * width
            + squares * side * side;
        let message = (variables + 2 * width).max(GramSums::length(side));
        let room = reserve(algebra, passes, on_host, message, &what)?;
        check_model(variables, &what)?;
        let backend = device.unwrap_or_else(|| passes.host_vectors());
        Ok((room, Vectors::new(backend, shape, self.trailing)))
    }
}

/// The share of a squared loss that fitting only noise along some directions seldom gains. Each
/// direction gains about one row's share.
fn gain_by_chance(directions: usize, summary: &crate::Summary) -> f64 {
    ((16.0 + 3.0 * directions as f64) / summary.kept_rows as f64).min(0.05)
}
