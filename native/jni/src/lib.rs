//! The native side of Firesteel's Java classes: one module for each class, and what they share.

mod arrays;
mod collector;
mod entry;
mod jvm;
mod logistic_regression_native;
mod native_blas;
mod native_context;
mod native_library;
mod native_logistic;
mod native_rows;
mod pins;
