//! Parts of the host's limit for memory that is in plain vectors: builders, solvers and passes.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::{Error, Result};
use firesteel_cpu::address_space::Promise;
use firesteel_cpu::trim_heap;

use super::{Location, Tenure, Turns};
use crate::Context;
use crate::pool::Reservation;

/// Bytes that count against `hostMemoryLimit` until this is dropped.
pub(crate) struct Claim {
    reservation: Reservation,
    tenure: Tenure,
    turn: Option<u64>,
    turns: Arc<Turns>,
    /// From this size on, a job's freed memory must leave the process before another takes its turn.
    large: usize,
}

impl Claim {
    /// A claim to nothing yet.
    pub(crate) fn new<P: Platform>(context: &Context<P>, tenure: Tenure) -> Self {
        let (reservation, turns) = (context.cpu.scratch.nothing(), Arc::clone(&context.cpu.turns));
        let large = (context.settings.host_memory_limit / 16).max(16 << 20);
        Self { reservation, tenure, turn: None, turns, large }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.reservation.size()
    }

    /// Grows to at least `bytes`, for allocations that can fail by themselves.
    pub(crate) fn cover<P: Platform>(
        &mut self,
        context: &Context<P>,
        bytes: usize,
        who: impl Display,
    ) -> Result<()> {
        let need = format_args!("{who} needs {bytes} bytes");
        self.grow(context, bytes..=bytes, need, &mut || Ok(()))
    }

    /// Proves the address space, for allocations that cannot fail. Hold it while they are made.
    pub(crate) fn promise(&self) -> Result<Promise> {
        Promise::new(self.bytes() + self.tenure.for_steps())
    }

    /// Grows as far into a range of sizes as it can, and waits its turn for the least. `need` begins
    /// the message of a refusal. An error from `poll` ends a wait.
    pub(crate) fn grow<P: Platform>(
        &mut self,
        context: &Context<P>,
        sizes: RangeInclusive<usize>,
        need: impl Display,
        poll: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let (tenure, held) = (self.tenure, self.bytes());
        let [least, most] = [sizes.start(), sizes.end()].map(|size| size.saturating_sub(held));
        let for_steps = tenure.for_steps();
        let mut attempt = || {
            let parts = (&mut self.reservation, &mut self.turn);
            Ok(self.turns.extend(&context.cpu.scratch, parts, tenure, least..=most).then_some(()))
        };
        let could_fit =
            sizes.start().saturating_add(for_steps) <= context.settings.host_memory_limit;
        if most > 0
            && !(could_fit && context.find_on_host((tenure, least), poll, &mut attempt)?.is_some())
        {
            let passes = format!(", and {for_steps} for its passes");
            let passes = if for_steps > 0 { &passes } else { "" };
            return Err(Error::OutOfMemory(format!(
                "{need}{passes}, but {}",
                context.host_usage()
            )));
        }
        Ok(())
    }

    /// Gives back what is beyond `bytes`.
    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        match self.turn {
            Some(turn) => self.turns.shrink(&mut self.reservation, turn, bytes),
            None => self.reservation.shrink_to(bytes),
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if matches!(self.tenure, Tenure::Job { .. }) && self.bytes() >= self.large {
            trim_heap();
        }
        self.shrink_to(0);
    }
}

impl<P: Platform> Context<P> {
    /// Does all that can be done for an attempt to take some bytes on the host. An error from `poll`
    /// ends a wait.
    pub(crate) fn find_on_host<R>(
        &self,
        need: (Tenure, usize),
        poll: &mut dyn FnMut() -> Result<()>,
        attempt: &mut dyn FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let must_queue = matches!(need.0, Tenure::Job { .. }) && self.cpu.turns.has_queue();
        for has_collected in [false, true] {
            if has_collected {
                // A wait that an interrupt ended is no shortage.
                poll()?;
                self.collect();
            }
            if (has_collected || !must_queue)
                && let Some(found) = self.displace(Location::Host, &mut *attempt)?
            {
                return Ok(Some(found));
            }
            if let Some(found) = self.in_turn(need, poll, attempt)? {
                return Ok(Some(found));
            }
        }
        poll().map(|()| None)
    }

    /// Repeats an attempt to keep some bytes on the host, which has failed for want of memory: in
    /// its turn, and after a collection.
    pub(crate) fn retry<R>(&self, bytes: usize, attempt: impl Fn() -> Result<R>) -> Result<R> {
        let mut if_room = || match attempt() {
            Err(Error::OutOfMemory(_)) => Ok(None),
            outcome => outcome.map(Some),
        };
        let mut in_turn = || self.in_turn((Tenure::Open, bytes), &mut || Ok(()), &mut if_room);
        if let Some(found) = in_turn()? {
            return Ok(found);
        }
        self.collect();
        in_turn()?.map_or_else(&attempt, Ok)
    }

    /// Repeats an attempt while only other work is in its way. The caller must not hold the gate.
    pub(super) fn in_turn<R>(
        &self,
        need: (Tenure, usize),
        poll: &mut dyn FnMut() -> Result<()>,
        attempt: &mut dyn FnMut() -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let mut may_wait = || poll().map(|()| (self.hooks.may_wait)());
        self.cpu.turns.wait(&self.cpu.scratch, need, &mut may_wait, attempt)
    }

    /// Whether this thread is inside a fit, or reading a partition, so that others may wait for it.
    pub fn is_in_turn(&self) -> bool {
        self.cpu.turns.are_held_here()
    }

    /// What holds the host's limit, for a message.
    pub(crate) fn host_usage(&self) -> String {
        self.reclaim_staging();
        let limit = self.settings.host_memory_limit;
        format!(
            "hostMemoryLimit is {limit} bytes, of which {} are set aside for staging, running work \
             holds {}, and open matrices, buffers, builders and training rows hold {}",
            (limit & !7) - self.cpu.limit(),
            self.cpu.turns.held(),
            self.cpu.resident_bytes()
        )
    }
}
