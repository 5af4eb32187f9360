//! Linear models.

mod frame;
pub mod least_squares;
pub mod logistic;
pub(crate) mod penalty;
pub(crate) mod whitening;
