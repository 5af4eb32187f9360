//! Products that take more than one cuBLAS call.

use firesteel_core::device::{LONGEST_INLINE_WRITE, Span};
use firesteel_core::operation::{Map, Multiply, Outcome, Triangle, View};
use firesteel_core::{Result, Strided};

use super::launcher::Launcher;
use super::partly_written;
use super::views::Located;
use crate::DeviceMemory;
use crate::cublas::{Gemm, Handle};
use crate::resources::{Entered, Stream};

/// Three addresses each, in one write.
const MOST_AT_ONCE: usize = LONGEST_INLINE_WRITE / 24;

/// cuBLAS's syrk does not split long sums, so a small one leaves most of the device idle.
pub(super) const LARGEST_WHOLE_SYRK: usize = 1024;

/// Computes the whole square in scratch memory, and then takes one triangle of it.
pub(super) fn syrk_by_gemm<'a>(
    launcher: Launcher<'a>,
    blas: &mut Handle,
    product: Multiply,
    triangle: Triangle,
    scratch: Span<'a, DeviceMemory>,
) -> Result<Outcome> {
    let Multiply { beta, c, .. } = product;
    let (side, bytes) = (c.at.rows, c.at.len() * c.precision.bytes());
    if bytes > scratch.bytes {
        return Ok(Outcome::NeedsScratch(bytes));
    }
    let at = Strided::row_major(0, side, side, side);
    let square = View { buffer: launcher.buffers.len(), at, ..c };
    let buffers = &[launcher.buffers, &[scratch]].concat();
    blas.multiply(
        &locate(Multiply { beta: 0.0, c: square, ..product }, buffers),
        launcher.entered,
    )?;
    Launcher { buffers, ..launcher }.map(Map::blend(square, beta, c, Some(triangle)))?;
    Ok(Outcome::Taken)
}

pub(super) fn locate(product: Multiply, buffers: &[Span<'_, DeviceMemory>]) -> Gemm {
    let [a, b, c] = [product.a, product.b, product.c].map(|view| Located::of(view, buffers));
    Gemm::new(product.alpha, a, b, product.beta, c)
}

type Shape = (usize, usize, isize, isize);

/// Products can go together if this is equal. cuBLAS cannot see the alignment of listed addresses.
fn form(product: &Gemm) -> Option<(u64, [Shape; 3])> {
    let shape =
        |Strided { rows, cols, row_stride, col_stride, .. }| (rows, cols, row_stride, col_stride);
    let views = product.views();
    views
        .iter()
        .all(Located::is_aligned)
        .then(|| (product.alpha().to_bits(), views.map(|view| shape(view.at))))
}

pub(super) fn multiply_each(
    blas: &mut Handle,
    mut products: Vec<Gemm>,
    stream: &Stream,
    scratch: &DeviceMemory,
    entered: &Entered,
) -> Result<()> {
    products.sort_by_cached_key(form);
    let groups =
        products.chunk_by(|left, right| form(left).is_some_and(|it| Some(it) == form(right)));
    let mut multiply = |group: &[Gemm]| {
        if let [single] = group {
            return blas.multiply(single, entered);
        }
        let list = |which: usize| group.iter().map(move |product| product.views()[which].address);
        let bytes: Vec<_> = (0..3).flat_map(list).flat_map(u64::to_ne_bytes).collect();
        stream.write(&bytes, scratch, 0, entered)?;
        // SAFETY: that is where the group's addresses are, and its products have one form.
        unsafe {
            blas.multiply_listed(&group[0], scratch.address(0, bytes.len()), group.len(), entered)
        }
    };
    let mut calls = groups.flat_map(|group| group.chunks(MOST_AT_ONCE));
    calls.next().map_or(Ok(()), &mut multiply)?;
    calls.try_for_each(multiply).map_err(|error| partly_written("gemmBatched", error))
}
