//! Linear models.

mod frame;
pub(crate) mod glm;
pub(crate) mod least_squares;
pub(crate) mod logistic;
pub(crate) mod penalty;
pub(crate) mod whitening;
