//! A convolution as im2col, products and col2im, which any back end can run.

use std::ops::Range;

use crate::images::{Convolution, Convolve, Direction, Side, Unfolding, Windows};
use crate::operation::{Multiply, Operation, Reduce, Reduction, View};
use crate::{Result, Strided, ranges};

/// Keeps the partial sums, which follow the columns, as well aligned as those.
const ALIGNED_ELEMENTS: usize = 64;

/// A convolution cut into parts that fit its budget: several images, or else bands of one.
pub struct Lowering {
    convolve: Convolve,
    /// The images in a part.
    images: usize,
    /// The rows of positions in a part.
    rows: usize,
}

impl Lowering {
    /// Chooses the parts.
    pub fn new(convolve: &Convolve) -> Self {
        let (batch, height) = (convolve.checked_batch(), convolve.layer.windows.down.positions());
        let one = Self { convolve: *convolve, images: 1, rows: height };
        let budget = convolve.budget / convolve.images.precision.bytes();
        let how_many_fit = |each: usize| budget.checked_div(each).unwrap_or(usize::MAX).max(1);
        let evenly = |count: usize, most: usize| count.div_ceil(count.div_ceil(most));
        let Windows { channels, down, across } = convolve.layer.windows;
        let is_one_row = (down.size, down.window, down.padding) == (1, 1, 0);
        if one.column_elements() > budget && is_one_row && across.positions() > 1 {
            // An image of one row lies in memory as a column would, and a column can be cut into
            // bands.
            let windows = Windows { channels, down: across, across: down };
            let layer = Convolution { windows, ..convolve.layer };
            return Self::new(&Convolve { layer, ..*convolve });
        }
        if one.column_elements() > budget {
            return Self {
                rows: evenly(height, how_many_fit(one.column_elements() / height)),
                ..one
            };
        }
        let is_summed = convolve.direction == Direction::BackwardFilter;
        let partial = if is_summed { convolve.filter.at.len() } else { 0 };
        Self { images: evenly(batch, how_many_fit(one.column_elements() + partial)), ..one }
    }

    /// Whether the images are their own columns.
    fn is_pointwise(&self) -> bool {
        let windows = self.convolve.layer.windows;
        let is_plain = |side: Side| (side.window, side.stride, side.padding) == (1, 1, 0);
        is_plain(windows.down) && is_plain(windows.across)
    }

    fn column_elements(&self) -> usize {
        let windows = self.convolve.layer.windows;
        let one_row = windows.channels * windows.taps() * windows.across.positions();
        if self.is_pointwise() { 0 } else { self.images * self.rows * one_row }
    }

    /// Each image of a part adds to a filter gradient of its own, so that they form one batch.
    fn partials(&self, scratch: usize) -> Option<View> {
        let Convolve { direction, filter, .. } = self.convolve;
        let (start, size) =
            (self.column_elements().next_multiple_of(ALIGNED_ELEMENTS), filter.at.len());
        let at = Strided::row_major(start, self.images, size, size);
        (direction == Direction::BackwardFilter && self.images > 1).then_some(View {
            buffer: scratch,
            at,
            ..filter
        })
    }

    /// The scratch memory that the steps use.
    pub fn scratch_bytes(&self) -> usize {
        let end = self.partials(0).map_or(self.column_elements(), |it| it.at.offset + it.at.len());
        end.saturating_mul(self.convolve.images.precision.bytes())
    }

    /// Hands over the steps in order. `scratch` is the buffer that they find that memory in.
    pub fn run(&self, scratch: usize, mut step: impl FnMut(Operation) -> Result<()>) -> Result<()> {
        let Convolve { layer, direction, images, filter, .. } = self.convolve;
        let windows = layer.windows;
        for batch in ranges(0..images.at.rows, self.images) {
            let at = images.at.slice(&(0..1), &batch, &(0..images.at.cols));
            let images = View { at, ..images };
            for band in ranges(0..windows.down.positions(), self.rows) {
                let rows = batch.len() * windows.channels * windows.taps();
                let cols = band.len() * windows.across.positions();
                let at = Strided::row_major(0, rows, cols, cols);
                let columns = if self.is_pointwise() {
                    images
                } else {
                    View { buffer: scratch, at, ..images }
                };
                let unfolding = Unfolding { windows, band: band.clone(), images, columns };
                if !self.is_pointwise() && direction != Direction::BackwardData {
                    step(Operation::Unfold(unfolding.clone()))?;
                }
                self.products(&batch, &band, columns, scratch)
                    .try_for_each(|product| step(Operation::Multiply(product)))?;
                if !self.is_pointwise() && direction == Direction::BackwardData {
                    step(Operation::Fold(unfolding))?;
                }
            }
        }
        let Some(partials) = self.partials(scratch) else { return Ok(()) };
        step(Operation::Reduce(Reduce {
            reduction: Reduction::Sum,
            inputs: [partials.transposed(); 2],
            scale: 1.0,
            is_whole: false,
            out: View { at: filter.at.coalesced(), ..filter },
        }))
    }

    /// A part has a product for each image and group. Whichever are more form the batches.
    fn products(
        &self,
        batch: &Range<usize>,
        band: &Range<usize>,
        columns: View,
        scratch: usize,
    ) -> impl Iterator<Item = Multiply> {
        let Convolve { layer, direction, filter, outputs, .. } = self.convolve;
        let (groups, count, depth) = (layer.groups, batch.len(), layer.depth());
        let (filters, across) = (layer.filters / groups, layer.windows.across.positions());
        let (cols, positions) = (band.len() * across, layer.windows.positions());
        let start = batch.start * outputs.at.cols + band.start * across;
        let weights = self.partials(scratch);
        let beta = if batch.start + band.start == 0 { 0.0 } else { 1.0 };

        (0..groups.min(count)).map(move |turn| {
            let blocks = |view: View, first: Strided, image_step: usize| {
                let group_step = first.rows * first.row_stride as usize;
                let (batch, inner, outer) = if groups <= count {
                    (count, image_step, group_step)
                } else {
                    (groups, group_step, image_step)
                };
                let offset = view.at.offset + first.offset + turn * outer;
                View {
                    at: Strided { offset, batch, batch_stride: inner as isize, ..first },
                    ..view
                }
            };
            let weights = blocks(
                weights.unwrap_or(filter),
                Strided::row_major(0, filters, depth, depth),
                weights.map_or(0, |partials| partials.at.cols),
            );
            let columns =
                blocks(columns, Strided::row_major(0, depth, cols, cols), groups * depth * cols);
            let outputs = blocks(
                outputs,
                Strided::row_major(start, filters, cols, positions),
                outputs.at.cols,
            );
            let (a, b, beta, c) = match direction {
                Direction::Forward => (weights, columns, 0.0, outputs),
                Direction::BackwardData => (weights.transposed(), outputs, 0.0, columns),
                Direction::BackwardFilter => (outputs, columns.transposed(), beta, weights),
            };
            Multiply { alpha: 1.0, a, b, beta, c }
        })
    }
}
