//! A context's CPU side.

use firesteel_core::logistic::sigmoid;
use firesteel_core::{Element, Product, Result};
use firesteel_cpu::{Blocking, Crew, Scratch, dot, multiply_in_place};
use std::cell::Cell;

use crate::pool::{Pool, Reservation};

/// Scratch memory kept for later calls: two of the largest blocks.
const MOST_IDLE_SCRATCH: usize = 256 << 20;

/// The threads and the host memory that a context's calls share.
pub(crate) struct Cpu {
    pub(crate) crew: Crew,
    scratch: Pool<Scratch>,
}

impl Cpu {
    pub(crate) fn new(threads: usize, scratch_limit: usize) -> Self {
        Self { crew: Crew::new(threads), scratch: Pool::new(scratch_limit, MOST_IDLE_SCRATCH) }
    }

    /// Scratch memory and resident data.
    pub(crate) fn held_bytes(&self) -> usize {
        self.scratch.held()
    }

    pub(crate) fn resident_bytes(&self) -> usize {
        self.scratch.reserved()
    }

    /// Makes room for resident data. It needs no headroom, as a product can do without scratch.
    pub(crate) fn reserve(&self, bytes: usize) -> Option<Reservation> {
        self.scratch.reserve(bytes..=bytes, 0)
    }

    pub(crate) fn multiply<T: Element>(&self, product: &Product<'_, T>) -> Result<()> {
        loop {
            let lendable = self.scratch.lendable();
            let Some(blocking) = Blocking::choose(product, lendable & !7) else {
                return multiply_in_place(&self.crew, product);
            };
            match self.scratch.take(blocking.scratch_bytes(), Scratch::new) {
                Ok(mut scratch) => {
                    return blocking.multiply(&self.crew, product, scratch.elements());
                }
                // Resident data took the room meanwhile.
                Err(_) if self.scratch.lendable() < lendable => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// The probability of one point, for callers that [may skip the context](crate::Context::scores_point_directly).
#[inline]
pub fn score_point(data: &[Cell<f64>], weights: &[Cell<f64>], intercept: f64) -> f64 {
    sigmoid(dot(data, weights) + intercept)
}
