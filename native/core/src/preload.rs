//! Loads code on other threads while a device starts, or while rows are read.

use std::thread::{Builder, JoinHandle};

use crate::passes::Request;
use crate::rows::ChunkLayout;

/// What a device is about to be asked for.
#[derive(Clone, Copy)]
pub enum Upcoming<'a> {
    /// Dense products.
    Products,
    /// To show that it can run Firesteel's own kernels.
    Kernels,
    /// To run those kernels, to keep chunks like this one, and probably to make these passes over
    /// them. The requests have only their sizes and kinds, and none of their numbers.
    Rows(ChunkLayout, &'a [Request]),
}

/// Threads that are waited for on drop, so none outlives the work that it was started for.
#[derive(Default)]
pub struct Preloading(Vec<JoinHandle<()>>);

impl Preloading {
    /// Starts `load` if there is a thread for it. Whoever needs its result must do the same work,
    /// and so learns of any failure.
    pub fn spawn(&mut self, load: impl FnOnce() + Send + 'static) {
        self.0.extend(Builder::new().name("firesteel-preload".into()).spawn(load));
    }
}

impl Drop for Preloading {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|thread| _ = thread.join());
    }
}
