//! A context's CPU side.

use firesteel_core::logistic::sigmoid;
use firesteel_core::{Element, Product, Result};
use firesteel_cpu::{Blocking, Crew, Scratch, dot, multiply_in_place};
use std::cell::Cell;

use crate::pool::Pool;

/// Scratch memory kept for later calls: two of the largest blocks.
const MOST_IDLE_SCRATCH: usize = 256 << 20;

/// The threads and the scratch memory that a context's calls share.
pub(crate) struct Cpu {
    pub(crate) crew: Crew,
    scratch: Pool<Scratch>,
}

impl Cpu {
    pub(crate) fn new(threads: usize, scratch_limit: usize) -> Self {
        Self { crew: Crew::new(threads), scratch: Pool::new(scratch_limit, MOST_IDLE_SCRATCH) }
    }

    pub(crate) fn scratch_bytes(&self) -> usize {
        self.scratch.held()
    }

    pub(crate) fn multiply<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        match Blocking::choose(product, self.scratch.limit()) {
            Some(blocking) => {
                let mut scratch = self.scratch.take(blocking.scratch_bytes(), Scratch::new)?;
                blocking.multiply(&self.crew, product, scratch.elements())
            }
            None => multiply_in_place(&self.crew, product),
        }
    }
}

/// The probability of one point, for callers that [may skip the context](crate::Context::scores_point_directly).
#[inline]
pub fn score_point(data: &[Cell<f64>], weights: &[Cell<f64>], intercept: f64) -> f64 {
    sigmoid(dot(data, weights) + intercept)
}
