//! Solvers and models. They reach the rows only through sums, so one solver serves the CPU, a GPU
//! and a cluster.
#![forbid(unsafe_code)]

mod line_search;
pub mod logistic;
mod quasi_newton;
mod summary;
mod vector;

pub use summary::Summary;
