//! Keeps a copy of a matrix at a location.

use std::sync::Arc;

use firesteel_core::device::Platform;
use firesteel_core::{Access, Error, Result};
use firesteel_cuda::Cuda;

use super::{Location, Mode, Storage, Urgency};

/// Until this is dropped, some storages keep a current copy each at their locations. A lease for
/// reading also keeps their values as they are.
pub struct Lease<P: Platform = Cuda>(Vec<(Arc<Storage<P>>, Location, Access)>);

impl<P: Platform> Lease<P> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn add(
        &mut self,
        storage: &Arc<Storage<P>>,
        location: Location,
        access: Access,
    ) -> Result<()> {
        if storage.bytes == 0 {
            return Ok(());
        }
        let mode = if access == Access::Read { Mode::Read } else { Mode::Update };
        let mut operands =
            storage.context.lock_operands(location, &[(storage, mode)], 0, Urgency::OnlyHere)?;
        let mut leases = storage.leases.lock();
        if let Some((other, _)) = leases.iter().find(|lease| lease.1 != access) {
            return Err(Error::Leased(format!(
                "the matrix cannot be leased for reading while it is leased for writing on {other}"
            )));
        }
        operands.commit();
        if leases.iter().all(|lease| lease.0 != location) {
            *storage.context.memory.leased_bytes.lock().entry(location).or_default() +=
                storage.bytes;
        }
        leases.push((location, access));
        self.0.push((Arc::clone(storage), location, access));
        Ok(())
    }
}

impl<P: Platform> Drop for Lease<P> {
    fn drop(&mut self) {
        for (storage, location, access) in &self.0 {
            let mut leases = storage.leases.lock();
            let index = leases.iter().position(|lease| *lease == (*location, *access));
            leases.swap_remove(index.expect("the lease is listed"));
            if leases.iter().all(|lease| lease.0 != *location) {
                *storage.context.memory.leased_bytes.lock().entry(*location).or_default() -=
                    storage.bytes;
            }
        }
    }
}

impl<P: Platform> Storage<P> {
    /// Where leases say that writes must happen.
    pub(crate) fn leased_location(&self) -> Option<Location> {
        self.leases.lock().first().map(|lease| lease.0)
    }

    pub(super) fn is_leased_at(&self, location: Location) -> bool {
        self.leases.lock().iter().any(|lease| lease.0 == location)
    }

    pub(super) fn check_writable_at(&self, location: Location) -> Result<()> {
        match self.leases.lock().iter().find(|&&lease| lease != (location, Access::Write)) {
            None => Ok(()),
            Some((other, Access::Read)) => Err(Error::Leased(format!(
                "the matrix cannot be written while it is leased for reading on {other}"
            ))),
            Some((other, Access::Write)) => Err(Error::Leased(format!(
                "the matrix cannot be written on {location} while it is leased on {other}"
            ))),
        }
    }

    /// Makes a device the home, and frees the copies on others.
    pub(crate) fn move_to(self: &Arc<Self>, device: usize) -> Result<()> {
        let location = Location::Device(device);
        let is_elsewhere = |other| other != location && other != Location::Host;
        if let Some((other, _)) = self.leases.lock().iter().find(|lease| is_elsewhere(lease.0)) {
            return Err(Error::Leased(format!(
                "the matrix cannot move while it is leased on {other}"
            )));
        }
        if self.bytes > 0 {
            drop(self.context.lock_operands(
                location,
                &[(self, Mode::Read)],
                0,
                Urgency::OnlyHere,
            )?);
        }
        self.home.store(device, std::sync::atomic::Ordering::Relaxed);
        let (_gate, mut copies) = (self.context.memory.gate.read(), self.copies.write());
        if copies.iter().any(|copy| copy.location == location) {
            self.free_copies(&mut copies, |other| is_elsewhere(other) && !self.is_leased_at(other));
        }
        Ok(())
    }
}
