//! Has the CPU take over work that a GPU failed to do, while the outputs are untouched.
//!
//! Each fallback is counted, and the reason for the first is logged.

use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::device::Platform;
use firesteel_core::{Error, Result};

use crate::gpu::Failure;
use crate::memory::{Storage, Urgency};
use crate::stats::Activity;
use crate::{Backend, Context, Location, Severity};

impl<P: Platform> Context<P> {
    /// Whether the CPU may take over from a GPU.
    pub(crate) fn may_fall_back(&self) -> bool {
        self.settings.backend == Backend::Auto
    }

    /// Has the CPU do what a GPU could not, on operands of this many bytes.
    pub(crate) fn fall_back_to<R>(
        &self,
        cause: &Error,
        bytes: usize,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.placement.is_cpu_only.fetch_or(matches!(cause, Error::Poisoned(_)), Relaxed);
        self.report_first_fallback(cause);
        if self.gpus.were_found() {
            self.meters[Activity::Fallback].time(bytes, work)
        } else {
            work()
        }
    }

    /// Runs `on_cpu` for a product on host arrays that failed on the GPUs, if that is allowed.
    pub(crate) fn recover_product(
        &self,
        Failure { error, output_touched }: Failure,
        bytes: usize,
        on_cpu: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if !self.may_fall_back() {
            return Err(error);
        }
        // Memory and a busy GPU may come free again; anything else would fail on every call.
        if !error.may_pass() {
            self.placement.is_cpu_only.store(true, Relaxed);
        }
        if output_touched {
            self.report_first_fallback(&error);
            return Err(error);
        }
        self.fall_back_to(&error, bytes, on_cpu)
    }

    /// Performs an operation on resident matrices at a location, or on the host if that location
    /// cannot take it and no lease binds the output. The operands have `bytes` bytes.
    pub(crate) fn perform_or_fall_back(
        &self,
        location: Location,
        output: &Storage<P>,
        bytes: impl FnOnce() -> usize,
        perform: impl Fn(Location, Urgency) -> Result<()>,
    ) -> Result<()> {
        if !self.may_fall_back() || location == Location::Host || output.leased_location().is_some()
        {
            return perform(location, Urgency::OnlyHere);
        }
        let cause = match perform(location, Urgency::Preferred) {
            Err(cause @ (Error::OutOfMemory(_) | Error::Unavailable(_) | Error::Poisoned(_))) => {
                cause
            }
            outcome => return outcome,
        };
        match self.fall_back_to(&cause, bytes(), || perform(Location::Host, Urgency::OnlyHere)) {
            Err(Error::OutOfMemory(why)) => {
                Err(Error::OutOfMemory(format!("{cause}. The CPU could not take over: {why}")))
            }
            outcome => outcome,
        }
    }

    /// Why the CPU first took over, if it ever has.
    pub(crate) fn first_fallback(&self) -> Option<Error> {
        self.placement.first_fallback.lock().clone()
    }

    fn report_first_fallback(&self, error: &Error) {
        let is_first = {
            let mut first = self.placement.first_fallback.lock();
            first.is_none().then(|| *first = Some(error.clone())).is_some()
        };
        if is_first {
            let severity = if self.gpus.were_found() { Severity::Warning } else { Severity::Debug };
            (self.hooks.log)(severity, &format!("Firesteel is using the CPU: {error}"));
        }
    }
}
