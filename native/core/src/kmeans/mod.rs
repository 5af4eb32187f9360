//! What the passes that search for nearest centres share, on every back end.

mod centres;
mod leading;

pub use centres::{Centres, Doubt, Nearest};
pub use leading::Leading;
