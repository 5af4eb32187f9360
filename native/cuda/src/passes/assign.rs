//! Each row's nearest centre.

use firesteel_core::Result;
use firesteel_core::passes::Assign;
use firesteel_core::rows::Kind;

use super::search::{self, Search};
use super::{BLOCK, CudaPass, Launcher, Placed, Plan, Target};
use crate::kernels::{Program, arguments, narrow, source};

impl CudaPass for Assign {
    fn inputs(&self, kind: Kind) -> Vec<f64> {
        search::inputs(&self.0, [&[], &[]], kind)
    }

    fn slot_bytes(&self) -> usize {
        search::SLOT_BYTES
    }

    fn plan(&self, target: Target) -> Box<dyn Plan> {
        Box::new(AssignPlan(Search::new(target, &self.0, &[])))
    }

    #[cfg(test)]
    fn samples() -> Vec<Self> {
        vec![Self(search::sample(1))]
    }
}

/// A search, whose centres then take the place of its distances.
struct AssignPlan(Search);

fn program() -> Program {
    Program::new(source!("assign.cu"))
}

impl Plan for AssignPlan {
    fn arrays(&self) -> Vec<usize> {
        self.0.arrays()
    }

    fn add(&self, on: &Launcher<'_>, chunks: &[Placed<'_>], is_first: bool) -> Result<()> {
        self.0.add(on, chunks, is_first)?;
        let ([values, centres, _], slots) = (search::found(on), self.0.target.task.slots);
        let (grid, slots) = ((slots.div_ceil(BLOCK), BLOCK), narrow(slots));
        // SAFETY: the arguments are the kernel's, and the sizes those of `arrays`.
        unsafe { on.launch((&program(), c"widen"), grid, arguments![centres, slots, values]) }
    }

    fn programs(&self, _: usize) -> Vec<Program> {
        vec![self.0.program(), program()]
    }
}
