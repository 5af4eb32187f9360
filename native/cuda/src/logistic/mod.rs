//! Logistic regression's sums over resident rows.

mod launch;
mod plan;

pub(crate) use launch::Launcher;
pub(crate) use plan::Plan;
