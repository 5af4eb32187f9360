//! All of one context's user streams, which outlive their closing for as long as they have work.

use std::sync::Arc;

use firesteel_core::Result;
use parking_lot::Mutex;

use super::{Backing, UserStream};
use crate::CudaDevice;

/// Dropping this waits for all their work.
#[derive(Default)]
pub struct UserStreams(Mutex<Vec<Arc<UserStream>>>);

impl UserStreams {
    /// Makes a stream.
    pub fn open(&self, device: &CudaDevice, priority: i32) -> Result<Arc<UserStream>> {
        let stream = Arc::new(UserStream::new(device, priority)?);
        self.0.lock().push(Arc::clone(&stream));
        Ok(stream)
    }

    fn all(&self) -> Vec<Arc<UserStream>> {
        self.0.lock().clone()
    }

    /// Frees what only finished work was keeping, closed streams included.
    pub fn reap(&self) {
        for stream in self.all() {
            // The list's reference and ours. With no other, it can get no new work.
            let is_closed = Arc::strong_count(&stream) == 2;
            if stream.reap() && is_closed {
                self.0.lock().retain(|other| !Arc::ptr_eq(other, &stream));
            }
        }
    }

    /// Waits for the work that is queued on some memory.
    pub fn wait_for(&self, memory: &Arc<dyn Backing>) -> Result<()> {
        self.all().iter().try_for_each(|stream| stream.wait_for(Some(memory)))
    }

    /// Waits for the work that is keeping closed buffers, and frees them.
    pub fn settle(&self) {
        // Whatever made a wait fail will fail the next call too.
        self.all().iter().for_each(|stream| _ = stream.wait_for(None));
        self.reap();
    }
}
