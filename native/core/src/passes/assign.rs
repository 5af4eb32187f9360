//! Each row's nearest centre.

use serde::{Deserialize, Serialize};

use super::{Pass, Sizes};
use crate::Result;
use crate::kmeans::Centres;

/// Computes the number of each row's nearest centre. It is a prediction, so the values go straight
/// to the caller, and there is no other result.
#[derive(Serialize, Deserialize)]
pub struct Assign(pub Centres);

impl Pass for Assign {
    type Output = ();

    fn check(&self) -> Result<()> {
        self.0.check()
    }

    fn sizes(&self) -> Sizes {
        self.0.sizes()
    }

    fn origin(&self) -> &[f64] {
        &self.0.origin
    }

    fn merge((): &mut (), (): ()) {}
}
