//! The shapes of layers that slide a window over images, and their operations.
//!
//! A batch is a packed matrix with one image in each row: channel by channel, then row by row.

use std::ops::Range;

use crate::operation::View;
use crate::{Result, require};

/// Kernels and cuDNN count within one image in 32 bits.
const MOST_ELEMENTS: u128 = i32::MAX as u128;

/// How a window moves down an image, or across it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    /// The image's pixels.
    pub size: usize,
    /// The window's.
    pub window: usize,
    /// The step between two positions.
    pub stride: usize,
    /// What is added before the image, and again after it.
    pub padding: usize,
}

impl Side {
    /// How many positions the window takes.
    pub fn positions(&self) -> usize {
        (self.padded() - self.window) / self.stride + 1
    }

    fn padded(&self) -> usize {
        self.size + 2 * self.padding
    }

    /// The pixels under the window at any of these positions, and those between them.
    pub fn pixels(&self, positions: Range<usize>) -> Range<usize> {
        let pixel = |padded: usize| padded.saturating_sub(self.padding).min(self.size);
        pixel(positions.start * self.stride)..pixel((positions.end - 1) * self.stride + self.window)
    }

    /// The positions at which one tap of the window is on a pixel, and not on padding.
    pub fn positions_inside(&self, tap: usize) -> Range<usize> {
        let first_from =
            |padded: usize| padded.saturating_sub(tap).div_ceil(self.stride).min(self.positions());
        first_from(self.padding)..first_from(self.padding + self.size)
    }
}

/// An image's shape, and a window that fits in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Windows {
    /// The planes in an image.
    pub channels: usize,
    /// The vertical side.
    pub down: Side,
    /// The horizontal side.
    pub across: Side,
}

fn check_count(what: &str, sizes: [usize; 3]) -> Result<()> {
    let [channels, height, width] = sizes;
    require!(
        sizes.iter().map(|&size| size as u128).product::<u128>() <= MOST_ELEMENTS,
        "{what} would be {channels} x {height} x {width}, but can have at most {MOST_ELEMENTS} \
         elements"
    );
    Ok(())
}

impl Windows {
    /// Checks that sizes below 2^31 go together. Only the paddings may be 0.
    pub fn new(channels: usize, down: Side, across: Side) -> Result<Self> {
        require!(
            down.window <= down.padded() && across.window <= across.padded(),
            "the window is {} x {}, but an image of {} x {} is only {} x {} with its padding",
            down.window,
            across.window,
            down.size,
            across.size,
            down.padded(),
            across.padded()
        );
        check_count("a padded image", [channels, down.padded(), across.padded()])?;
        Ok(Self { channels, down, across })
    }

    /// Checks that each window has a pixel to pool.
    pub fn for_pooling(self) -> Result<Self> {
        let Self { down, across, .. } = self;
        require!(
            down.padding < down.window && across.padding < across.window,
            "the padding is {} x {}, but for pooling must be less than the window, {} x {}",
            down.padding,
            across.padding,
            down.window,
            across.window
        );
        Ok(self)
    }

    /// The pixels in one channel.
    pub(crate) fn pixels(&self) -> usize {
        self.down.size * self.across.size
    }

    /// The window's positions in one channel.
    pub fn positions(&self) -> usize {
        self.down.positions() * self.across.positions()
    }

    /// The window's elements in one channel.
    pub fn taps(&self) -> usize {
        self.down.window * self.across.window
    }

    /// An image's channels, height and width.
    pub fn input(&self) -> [usize; 3] {
        [self.channels, self.down.size, self.across.size]
    }

    /// The shape of an output, which has a pixel for each position.
    pub fn output(&self, channels: usize) -> [usize; 3] {
        [channels, self.down.positions(), self.across.positions()]
    }
}

/// A convolution's shape. Each group of filters sees only its own group of channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// The input, and the filters' window.
    pub windows: Windows,
    /// The output's channels.
    pub filters: usize,
    /// The number of groups, which divides both numbers of channels.
    pub groups: usize,
}

impl Convolution {
    /// Checks that positive sizes below 2^31 go together.
    pub fn new(windows: Windows, filters: usize, groups: usize) -> Result<Self> {
        let channels = windows.channels;
        require!(
            channels.is_multiple_of(groups) && filters.is_multiple_of(groups),
            "groups is {groups}, but must divide both the {channels} channels and the {filters} \
             filters"
        );
        check_count("an output image", windows.output(filters))?;
        Ok(Self { windows, filters, groups })
    }

    /// The weights in one filter.
    pub fn depth(&self) -> usize {
        self.windows.channels / self.groups * self.windows.taps()
    }
}

/// im2col or col2im, for some rows of positions.
#[derive(Clone, Debug)]
pub struct Unfolding {
    /// The shape.
    pub windows: Windows,
    /// The rows of positions.
    pub band: Range<usize>,
    /// A batch.
    pub images: View,
    /// Packed: a row for each image, channel and tap, and a column for each position in the band.
    pub columns: View,
}

impl Unfolding {
    /// How many planes there are in all, once the views are known to have their sizes.
    pub fn checked_planes(&self) -> usize {
        let Self { windows, band, images, columns } = self;
        let planes = images.at.rows * windows.channels;
        assert!(!band.is_empty() && band.end <= windows.down.positions());
        assert_packed(images, planes * windows.pixels());
        assert_packed(columns, planes * windows.taps() * band.len() * windows.across.positions());
        planes
    }
}

/// What a window's pixels become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The greatest pixel. A NaN is the greatest, and the first wins.
    Max,
    /// The sum over the window's size, so that padding counts as zeros.
    Average,
}

/// Pooling, or its backward pass.
#[derive(Clone, Copy, Debug)]
pub struct Pool {
    /// What to compute.
    pub pooling: Pooling,
    /// The shape.
    pub windows: Windows,
    /// The forward pass's input.
    pub images: View,
    /// The pooling's output, which the backward pass reads as a gradient.
    pub outputs: View,
    /// What the backward pass writes, and the forward pass lacks.
    pub image_gradient: Option<View>,
}

impl Pool {
    /// How many planes there are in all, once the views are known to have their sizes.
    pub fn checked_planes(&self) -> usize {
        let planes = self.images.at.rows * self.windows.channels;
        for images in self.image_gradient.iter().chain([&self.images]) {
            assert_packed(images, planes * self.windows.pixels());
        }
        assert_packed(&self.outputs, planes * self.windows.positions());
        planes
    }
}

/// Which of a convolution's three operands is computed from the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The outputs.
    Forward,
    /// The images' gradient.
    BackwardData,
    /// The filter's gradient.
    BackwardFilter,
}

/// How a GPU convolves. docs/configuration.md describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs)]
pub enum Method {
    Fastest,
    Cudnn,
    Im2col,
}

/// A convolution, or one of its backward passes. Each view starts on a multiple of 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Convolve {
    /// The shape.
    pub layer: Convolution,
    /// What to compute.
    pub direction: Direction,
    /// A batch of inputs.
    pub images: View,
    /// Packed, with a row for each filter.
    pub filter: View,
    /// A batch of outputs.
    pub outputs: View,
    /// The scratch memory to stay under, if one row of positions allows.
    pub budget: usize,
    /// How to compute it.
    pub method: Method,
}

impl Convolve {
    /// How many images there are, once the views are known to have their sizes.
    pub fn checked_batch(&self) -> usize {
        let (Convolution { windows, filters, .. }, batch) = (self.layer, self.images.at.rows);
        assert_packed(&self.images, batch * windows.channels * windows.pixels());
        assert_packed(&self.filter, filters * self.layer.depth());
        assert_packed(&self.outputs, batch * filters * windows.positions());
        batch
    }
}

/// Back ends index these views by a shape, so nothing else keeps them inside their memory.
fn assert_packed(view: &View, elements: usize) {
    let at = view.at;
    let is_packed = (at.batch, at.row_stride, at.col_stride) == (1, at.cols as isize, 1);
    assert!(is_packed && at.len() == elements, "{at:?} is not {elements} packed elements");
}
