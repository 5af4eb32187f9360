//! Turns a tiling into stages: what to upload, multiply and download, and where it lies.

use firesteel_core::device::DeviceProduct;
use firesteel_core::{Element, Operand, Output, Product, Strided};

use super::tiling::Tiling;

/// One tile's work.
///
/// A stage may overwrite the memory of the one [`Tiling::in_flight`] before it.
pub(super) struct Stage<'a, T> {
    /// Whether it also overwrites memory that all earlier stages use.
    pub(super) starts_afresh: bool,
    /// What is left to upload, the next one last.
    pub(super) uploads: Vec<Upload<'a, T>>,
    pub(super) product: DeviceProduct,
    pub(super) download: Option<Download<'a, T>>,
}

/// Rows of `from` that go to the device `pitch` apart.
pub(super) struct Upload<'a, T> {
    pub(super) from: Operand<'a, T>,
    pub(super) offset: usize,
    pub(super) pitch: usize,
    /// How many elements have gone.
    pub(super) sent: usize,
}

/// Rows of `to` that lie packed on the device.
#[derive(Clone, Copy)]
pub(super) struct Download<'a, T> {
    pub(super) offset: usize,
    pub(super) to: Output<'a, T>,
}

impl<'a, T: Element> Upload<'a, T> {
    fn new(from: Operand<'a, T>, to: Strided) -> Self {
        let (from, to) =
            if to.col_stride == 1 { (from, to) } else { (from.transposed(), to.transposed()) };
        Self { from: from.distinct(), offset: to.offset, pitch: to.row_stride as usize, sent: 0 }
    }
}

/// The stages, in order. They are made on demand, since a tiny limit can mean millions.
pub(super) fn stages<'a, T: Element>(
    product: Product<'a, T>,
    tiling: Tiling,
) -> impl Iterator<Item = Stage<'a, T>> {
    let (layout, k) = (tiling.layout(), tiling.extent.k);
    let mut finished_panels = 0;
    tiling.tiles().enumerate().map(move |(index, tile)| {
        let part = product.part(&tile);
        let is_first_panel = tile.rows.start == 0;
        let deferred_from = tiling.deferred_from.filter(|_| is_first_panel);
        let is_deferred = deferred_from.is_some_and(|first_col| tile.cols.start >= first_col);

        let a = if deferred_from.is_some() {
            let head = product.a().view().slice(&tile.batch, &tile.rows, &(0..k));
            head.packed_at(layout.head_of_a.offset(0)).slice(&(0..1), &tile.rows, &tile.depth)
        } else {
            part.a().view().packed_at(layout.a.offset(index))
        };
        let b = if tiling.keeps_b {
            let first = tile.cols.start - tile.cols.start % tiling.step.n;
            let cols = first..tiling.extent.n.min(first + tiling.step.n);
            let block = product.b().view().slice(&tile.batch, &(0..k), &cols);
            let within = tile.cols.start - first..tile.cols.end - first;
            block.packed_at(layout.b.offset(0)).slice(&(0..1), &tile.depth, &within)
        } else {
            part.b().view().packed_at(layout.b.offset(index))
        };
        let is_first_block = is_first_panel && !is_deferred;
        let c_ring = if is_first_block && tiling.head_rows > 0 { layout.head } else { layout.c };
        let c = part.c().view().packed_at(c_ring.offset(finished_panels));

        let mut uploads = Vec::from_iter((!is_deferred).then(|| Upload::new(part.a(), a)));
        if is_first_panel || !tiling.keeps_b {
            uploads.push(Upload::new(part.b(), b));
        }
        let ends_panel = tile.depth.end == k;
        finished_panels += usize::from(ends_panel);
        let accumulate = tile.depth.start > 0;
        Stage {
            starts_afresh: tiling.keeps_b && is_first_block && !accumulate,
            uploads,
            product: DeviceProduct {
                precision: T::PRECISION,
                alpha: product.alpha.to_f64(),
                accumulate,
                a,
                b,
                c,
            },
            download: ends_panel.then(|| Download { offset: c.offset, to: part.c().by_lines() }),
        }
    })
}
