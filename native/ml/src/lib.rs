//! Solvers and models. They reach the rows only through passes, so one solver serves the CPU, a GPU
//! and a cluster.
#![forbid(unsafe_code)]

mod cholesky;
mod correlation;
mod covariance;
mod kmeans;
mod linear;
mod narrowing;
mod optim;
mod pca;
mod predict;
mod products;
mod solve;
mod spread;
mod summary;
mod traits;
mod tree;
mod vector;

use linear::penalty::Regression;
pub use predict::Model;
pub use solve::solve;
pub use summary::{Summary, SummaryFacts, is_short};
pub use traits::{Algebra, Passes, Reservation};
