//! Minimisers of convex functions. They know nothing of rows or models.

mod curvature;
pub(crate) mod line_search;
pub(crate) mod quasi_newton;
