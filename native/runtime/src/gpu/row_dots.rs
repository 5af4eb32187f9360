//! Scores a few rows in one launch, with no copies to or from device memory.

use firesteel_core::device::{Device, DotsRows, Lane};
use firesteel_core::{Element, Error, Extent, Finish, Precision, Product, Result};
use firesteel_cpu::{Packing, WorkerPool, gather, scatter};

use super::managed::BorrowedLane;

/// Beyond this size, the copy engines beat a kernel that reads across the bus.
const MOST_BYTES: usize = 256 << 10;

/// Whether [`multiply`] should take the product. Only scoring does, so that BLAS needs no NVRTC.
pub(super) fn suits<T: Element>(product: &Product<'_, T>, slot_bytes: usize) -> bool {
    let extent = product.extent();
    matches!(product.finish, Finish::Logistic { .. })
        && (T::PRECISION, product.alpha, extent.batch, extent.n)
            == (Precision::Double, T::ONE, 1, 1)
        && extent.elements() * 8.0 <= MOST_BYTES.min(slot_bytes) as f64
}

pub(super) fn multiply<T: Element, D: Device>(
    borrowed: &mut BorrowedLane<'_, D>,
    workers: &WorkerPool,
    product: &Product<'_, T>,
) -> Result<()> {
    let Extent { m: rows, k: features, .. } = product.extent();
    let whole = Packing::Padded(0);

    let (weights, data) = first_slot(&mut *borrowed.lane)?.split_at_mut(features);
    gather(workers, product.b(), &whole, weights)?;
    gather(workers, product.a(), &whole, data)?;
    borrowed.lane.row_dots(0, rows, features)?;
    borrowed.needs_finish = false;
    let sums = &first_slot(&mut *borrowed.lane)?[features * (rows + 1)..];
    scatter(workers, sums, &whole, product.finish, product.c())
}

fn first_slot<T: Element>(lane: &mut impl Lane) -> Result<&mut [T]> {
    let slot = lane.slot(0)?.ok_or_else(|| Error::Internal("an idle lane's slot is in use".into()));
    slot.map(bytemuck::cast_slice_mut)
}
