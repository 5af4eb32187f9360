//! Solvers and models. They reach the rows only through passes, so one solver serves the CPU, a GPU
//! and a cluster.
#![forbid(unsafe_code)]

mod cholesky;
mod covariance;
mod curvature;
mod gradient;
pub mod kmeans;
mod line_search;
pub mod linear;
pub mod logistic;
pub mod pca;
mod penalty;
mod quasi_newton;
mod summary;
mod surroundings;
mod vector;
mod whitening;

pub use penalty::Regression;
pub use summary::{Summary, is_short};
pub use surroundings::{Algebra, Passes, Room};
