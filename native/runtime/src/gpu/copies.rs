//! Copies between native host memory and a lane's workspace.

use std::thread;

use firesteel_core::Result;
use firesteel_core::device::{Device, Lane, Lines, Queue, SLOTS};
use firesteel_cpu::{Crew, copy_bytes};

use super::managed::BorrowedLane;

/// The largest download. Several at once overlap with the copies out of their slots.
const DOWNLOAD_BYTES: usize = 2 << 20;

/// A lane whose slots are used in turn.
pub(super) struct Copier<'a, D: Device> {
    pub(super) borrowed: BorrowedLane<'a, D>,
    crew: &'a Crew,
    turn: usize,
}

impl<'a, D: Device> Copier<'a, D> {
    pub(super) fn new(borrowed: BorrowedLane<'a, D>, crew: &'a Crew) -> Self {
        Self { borrowed, crew, turn: 0 }
    }

    /// Holds the later work of one queue back until what is now in another has run.
    pub(super) fn order(&mut self, first: Queue, then: Queue) -> Result<()> {
        self.borrowed.lane.mark(first, first as usize)?;
        self.borrowed.lane.follow(then, first as usize)
    }

    fn when_idle(&mut self, slot: usize, visit: impl FnOnce(&mut [u8])) -> Result<()> {
        loop {
            if let Some(buffer) = self.borrowed.lane.slot(slot)? {
                visit(buffer);
                return Ok(());
            }
            thread::yield_now();
        }
    }

    /// Queues a copy to the workspace.
    pub(super) fn upload(&mut self, bytes: &[u8], offset: usize) -> Result<()> {
        let (crew, step) = (self.crew, self.borrowed.slot_bytes);
        for (piece, offset) in bytes.chunks(step).zip((offset..).step_by(step)) {
            self.turn = (self.turn + 1) % SLOTS;
            self.when_idle(self.turn, |buffer| copy_bytes(crew, piece, buffer))?;
            let lines = Lines { offset, width: piece.len(), count: 1, pitch: piece.len() };
            self.borrowed.lane.upload(self.turn, lines)?;
        }
        Ok(())
    }

    /// Copies from the workspace, and waits for that.
    pub(super) fn download(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (crew, step) = (self.crew, self.borrowed.slot_bytes.min(DOWNLOAD_BYTES));
        let rounds = bytes.chunks_mut(SLOTS * step).zip((offset..).step_by(SLOTS * step));
        for (round, offset) in rounds {
            for (slot, piece) in round.chunks(step).enumerate() {
                self.when_idle(slot, |_| {})?;
                let start = offset + slot * step;
                self.borrowed.lane.download(start..start + piece.len(), slot)?;
            }
            for (slot, piece) in round.chunks_mut(step).enumerate() {
                self.when_idle(slot, |buffer| copy_bytes(crew, &buffer[..piece.len()], piece))?;
            }
        }
        Ok(())
    }
}
