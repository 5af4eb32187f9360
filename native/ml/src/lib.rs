//! Solvers and models. They reach the rows only through passes, so one solver serves the CPU, a GPU
//! and a cluster.
#![forbid(unsafe_code)]

mod cholesky;
mod covariance;
pub mod kmeans;
pub mod linear;
mod optim;
pub mod pca;
mod summary;
mod traits;
mod vector;

pub use linear::penalty::Regression;
pub use summary::{Summary, is_short};
pub use traits::{Algebra, Passes, Room};
