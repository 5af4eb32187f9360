//! One operation on its way to a back end: its operands, and where it runs.

use std::sync::atomic::Ordering::Relaxed;

use firesteel_core::device::Platform;
use firesteel_core::operation::{Operation, Outcome, View};
use firesteel_core::preload::Upcoming;
use firesteel_core::{Error, Result};

use super::Matrix;
use crate::memory::{Mode, OperandGuard, Storage, Urgency, Use};
use crate::{Backend, Context, DeviceChoice, Location};

/// Under `auto`, the CPU gets through this many elements before a GPU's answer could arrive. A
/// program that has no larger call never starts CUDA.
const MOST_ON_CPU: usize = 16 << 10;

/// Collects operands. It runs on the home of the first that is written.
pub(crate) struct Call<'a, P: Platform> {
    uses: Vec<Use<'a, P>>,
    elements: usize,
}

impl<'a, P: Platform> Call<'a, P> {
    pub(crate) fn new() -> Self {
        Self { uses: Vec::with_capacity(4), elements: 0 }
    }

    fn add(&mut self, matrix: &'a Matrix<P>, mode: Mode) -> View {
        assert!(!matrix.is_empty(), "an operand is empty");
        self.uses.push((&matrix.storage, mode));
        self.elements += matrix.len();
        View { buffer: self.uses.len() - 1, precision: matrix.precision, at: matrix.at() }
    }

    pub(crate) fn read(&mut self, matrix: &'a Matrix<P>) -> View {
        self.add(matrix, Mode::Read)
    }

    /// For an output of which the old values matter.
    pub(crate) fn update(&mut self, matrix: &'a Matrix<P>) -> View {
        self.add(matrix, Mode::Update)
    }

    /// For an output of which every element is replaced.
    pub(crate) fn write(&mut self, matrix: &'a Matrix<P>) -> View {
        let is_whole = matrix.len() * matrix.precision.bytes() == matrix.storage.bytes;
        self.add(matrix, if is_whole { Mode::Overwrite } else { Mode::Update })
    }

    /// For the C of a product.
    pub(crate) fn blend(&mut self, matrix: &'a Matrix<P>, beta: f64) -> View {
        if beta == 0.0 { self.write(matrix) } else { self.update(matrix) }
    }

    fn output(&self) -> &'a Storage<P> {
        self.uses.iter().find(|it| it.1 != Mode::Read).expect("a call writes something").0
    }

    fn location(&self) -> Result<Location> {
        let (output, context) = (self.output(), &self.output().context);
        let is_auto = context.settings.backend == Backend::Auto;
        match output.leased_location() {
            Some(location) if is_auto || location != Location::Host => return Ok(location),
            _ => {}
        }
        let is_on_host = |(storage, _): &Use<'_, P>| {
            let locations = storage.locations();
            locations.is_empty() || locations.contains(&Location::Host)
        };
        if is_auto && self.elements <= MOST_ON_CPU && self.uses.iter().all(is_on_host) {
            return Ok(Location::Host);
        }
        context.location_of(output.home.load(Relaxed))
    }

    /// The scratch memory that an operation may take if it can do with less.
    pub(super) fn scratch_budget(&self) -> Result<usize> {
        let operands = self.uses.iter().map(|it| it.0.bytes).fold(0, usize::saturating_add);
        Ok(self.output().context.scratch_budget(self.location()?, operands))
    }

    pub(crate) fn run(&self, operation: &Operation) -> Result<()> {
        self.perform(self.location()?, |hold| hold.run(operation))
    }

    /// Writes host data into the one operand. A matrix that is only on the host is not fetched for
    /// a change to part of it.
    pub(super) fn receive(
        self,
        copy: impl Fn(Location, &mut OperandGuard<'_, P>) -> Result<()>,
    ) -> Result<()> {
        let (storage, mode) = self.uses[0];
        let stays = storage.leased_location() == Some(Location::Host)
            || (mode == Mode::Update && storage.locations() == [Location::Host]);
        let location = if stays { Location::Host } else { self.location()? };
        self.perform(location, |hold| copy(hold.location(), hold).map(|()| Outcome::Taken))
    }

    fn perform(
        &self,
        location: Location,
        work: impl Fn(&mut OperandGuard<'_, P>) -> Result<Outcome>,
    ) -> Result<()> {
        let context = &*self.output().context;
        let may_fall_back = context.settings.backend == Backend::Auto
            && location != Location::Host
            && self.output().leased_location().is_none();
        let perform_at = |location, urgency| {
            let mut scratch = 0;
            loop {
                let mut hold = context.hold(location, &self.uses, scratch, urgency)?;
                match work(&mut hold).inspect_err(|_| hold.abandon())? {
                    Outcome::NeedsScratch(bytes) => scratch = bytes,
                    Outcome::Taken => {
                        hold.commit();
                        return Ok(());
                    }
                }
            }
        };
        match perform_at(
            location,
            if may_fall_back { Urgency::Preferred } else { Urgency::OnlyHere },
        ) {
            Err(cause @ (Error::OutOfMemory(_) | Error::Unavailable(_) | Error::Poisoned(_)))
                if may_fall_back =>
            {
                let bytes = self.uses.iter().map(|it| it.0.bytes).fold(0, usize::saturating_add);
                context
                    .fall_back_to(&cause, bytes, || perform_at(Location::Host, Urgency::OnlyHere))
                    .map_err(|error| match error {
                        Error::OutOfMemory(why) => Error::OutOfMemory(format!(
                            "{cause}. The CPU could not take over: {why}"
                        )),
                        other => other,
                    })
            }
            outcome => outcome,
        }
    }
}

impl<P: Platform> Context<P> {
    /// Where the matrices with this home are computed. Under `auto`, this starts CUDA to find out.
    pub(crate) fn location_of(&self, home: usize) -> Result<Location> {
        let takes = self.takes_matrices.get().copied();
        if home == Storage::<P>::NO_DEVICE || self.cpu_only.load(Relaxed) || takes == Some(false) {
            return Ok(Location::Host);
        }
        if takes == Some(true) || self.settings.backend == Backend::Gpu {
            return self.gpus.in_turn(home).map(Location::Device);
        }
        match self.gpus.prepare(DeviceChoice::Turn(home), Upcoming::Kernels) {
            Ok((index, _)) => {
                _ = self.takes_matrices.set(true);
                Ok(Location::Device(index))
            }
            Err(error @ Error::InvalidArgument(_)) => Err(error),
            Err(cause) => {
                if !cause.may_pass() {
                    _ = self.takes_matrices.set(false);
                }
                self.fall_back_to(&cause, 0, || Ok(Location::Host))
            }
        }
    }
}
