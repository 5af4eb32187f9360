//! Points in a program's streams.

use std::sync::Arc;

use firesteel_core::{Result, require};

use crate::device::Shared;
use crate::driver::cu;
use crate::resources::Event;

/// A point in a stream. It is recorded once, so its meaning never changes.
#[derive(Clone)]
pub struct UserEvent {
    pub(super) event: Arc<Event>,
    pub(super) device: Arc<Shared>,
}

impl UserEvent {
    /// Whether the work before it has run.
    pub fn is_reached(&self) -> Result<bool> {
        self.event.is_reached(&self.device.context.enter()?)
    }

    /// Waits until the stream has reached the event.
    pub fn wait(&self) -> Result<()> {
        self.event.wait(&self.device.context.enter()?)
    }

    /// Waits for both events, and gives the device's time between them.
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        require!(Arc::ptr_eq(&self.device, &start.device), "start is an event of another GPU");
        start.wait()?;
        self.wait()?;
        let (_entered, mut elapsed) = (self.device.context.enter()?, 0.0);
        // SAFETY: both events are alive, and the pointer is to a live local.
        unsafe { cu!(cuEventElapsedTime(&raw mut elapsed, start.event.raw(), self.event.raw())) }?;
        Ok(elapsed)
    }
}
