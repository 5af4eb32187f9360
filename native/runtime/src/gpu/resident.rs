//! Puts chunks of rows on a device to stay.

use firesteel_core::Result;
use firesteel_core::device::{Device, Feeder};

use super::allocator::{Region, Slab};
use super::managed::Started;
use crate::pool::Reservation;

impl<D: Device> Started<D> {
    /// The memory that resident data leaves for workspaces. It decides how passes are cut up, and
    /// so the order of their sums; as a power of two it does not follow each change in free memory.
    pub(super) fn headroom(&self) -> usize {
        1 << (self.workspaces.limit() / 8).clamp(1, 1 << 30).ilog2()
    }

    /// Stores the bytes that `write` produces, or returns `None` if there is no room.
    pub(crate) fn store(
        &self,
        bytes: usize,
        write: &dyn Fn(&mut [u8]),
    ) -> Result<Option<Region<D::Memory>>> {
        let Some(region) = self.allocator.allocate(bytes, |least, most| self.grow(least, most))?
        else {
            return Ok(None);
        };
        let mut feeder = self.feeders.take(1, |_| self.device.open_feeder(self.feeder_bytes))?;
        let mut feed = || {
            if let Some(buffer) = feeder.buffer().get_mut(..bytes) {
                write(buffer);
                return feeder.send(&region.memory, region.offset..region.offset + bytes);
            }
            let mut words = vec![0u64; bytes / 8];
            write(bytemuck::cast_slice_mut(&mut words));
            let pieces = bytemuck::cast_slice(&words).chunks(self.feeder_bytes);
            for (piece, start) in pieces.zip((region.offset..).step_by(self.feeder_bytes)) {
                feeder.buffer()[..piece.len()].copy_from_slice(piece);
                feeder.send(&region.memory, start..start + piece.len())?;
            }
            Ok(())
        };
        feed().inspect_err(|_| feeder.discard()).map(|()| Some(region))
    }

    fn grow(&self, least: usize, preferred: usize) -> Result<Option<Slab<D::Memory>>> {
        // Another process may have taken what the limit promised, and needs a workspace as well.
        let spare = self.device.free_memory()?.saturating_sub(2 * self.headroom());
        let reservation = self.workspaces.reserve(least..=preferred.min(spare), self.headroom());
        let allocate = |bytes: Reservation| {
            self.device.allocate(bytes.size()).map(|memory| Slab::new(memory, bytes))
        };
        reservation.map(allocate).transpose()
    }
}
