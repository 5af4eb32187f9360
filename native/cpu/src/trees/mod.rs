//! The work of trees on binned rows, on the CPU.

mod advance;
mod bags;
mod binner;
mod histograms;
mod routing;

pub use advance::advance;
pub use bags::Bags;
pub use binner::Binner;
pub use histograms::{Adder, SharedSums};
