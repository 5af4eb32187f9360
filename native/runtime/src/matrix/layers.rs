//! Convolution and pooling of matrices that hold one image in each row.

use std::borrow::Cow;

use firesteel_core::device::Platform;
use firesteel_core::images::{Convolution, Convolve, Direction, Pool, Pooling, Unfolding, Windows};
use firesteel_core::operation::{Function, Operation, Reduction};
use firesteel_core::{Error, Precision, Result, require};

use super::{Axis, Call, Input, Matrix};
use crate::{Location, Severity};

/// cuDNN's kernels may load this many bytes at once.
const OPERAND_ALIGNMENT: usize = 16;
/// A convolution that ran out of memory tries once more, with this part of its scratch budget.
const FRUGAL_SHARE: usize = 256;

fn elements(sizes: [usize; 3]) -> usize {
    sizes.iter().product()
}

impl<P: Platform> Matrix<P> {
    /// This matrix if it is aligned and its rows follow each other, and otherwise a copy.
    fn packed(&self) -> Result<Cow<'_, Self>> {
        let start = self.lines().offset * self.precision.bytes();
        let is_packed = !self.is_transposed && self.window[1].len() == self.pitch;
        if is_packed && start.is_multiple_of(OPERAND_ALIGNMENT) {
            return Ok(Cow::Borrowed(self));
        }
        self.copy(self.precision).map(Cow::Owned)
    }

    /// The elements of a packed matrix in rows of another length, which must divide its start.
    pub(super) fn reshaped(&self, cols: usize) -> Self {
        let first = self.lines().offset / cols;
        Self { pitch: cols, window: [first..first + self.len() / cols, 0..cols], ..self.clone() }
    }

    /// Checks a batch of images of these sizes, and counts them.
    fn batch(&self, name: &str, sizes: [usize; 3]) -> Result<usize> {
        let ([rows, cols], [channels, height, width]) = (self.shape(), sizes);
        require!(
            cols == elements(sizes),
            "{name} is {}, but a row must be one image of {channels} x {height} x {width}, which \
             has {} elements",
            self.size(),
            elements(sizes)
        );
        Ok(rows)
    }

    /// Checks the gradient of the outputs for this batch of images.
    fn check_gradient(&self, gradient: &Self, sizes: [usize; 3]) -> Result<()> {
        self.check_partner("outputGradient", gradient)?;
        let (theirs, ours) = (gradient.batch("outputGradient", sizes)?, self.shape()[0]);
        require!(theirs == ours, "outputGradient has {theirs} rows, but images has {ours}");
        Ok(())
    }

    fn check_filter(&self, filter: &Self, layer: Convolution) -> Result<()> {
        self.check_partner("filter", filter)?;
        let Convolution { windows: Windows { channels, down, across }, filters, groups } = layer;
        require!(
            filter.shape() == [filters, layer.depth()],
            "filter is {}, but must be {filters} x {}: a row of {} x {} x {} weights for each filter",
            filter.size(),
            layer.depth(),
            channels / groups,
            down.window,
            across.window
        );
        Ok(())
    }

    /// Computes this matrix from the other two of a convolution's operands, in their usual order.
    fn convolved(
        self,
        layer: Convolution,
        direction: Direction,
        inputs: [&Self; 2],
    ) -> Result<Self> {
        if inputs[0].is_empty() || inputs[1].is_empty() {
            return self.zeroed();
        }
        let (first, second, mut call) = (inputs[0].packed()?, inputs[1].packed()?, Call::new());
        let (out, first, second) = (call.write(&self), call.read(&first), call.read(&second));
        let [images, filter, outputs] = match direction {
            Direction::Forward => [first, second, out],
            Direction::BackwardData => [out, first, second],
            Direction::BackwardFilter => [first, out, second],
        };
        let (budget, method) = (call.scratch_budget()?, self.context().settings.convolution);
        let convolve = Convolve { layer, direction, images, filter, outputs, budget, method };
        let run = |budget| call.run(&Operation::Convolve(Convolve { budget, ..convolve }));
        match run(budget) {
            // Another process may have taken what the limit promised.
            Err(Error::OutOfMemory(_)) => run(budget / FRUGAL_SHARE),
            outcome => outcome,
        }?;
        self.log_cudnn_failure();
        Ok(self)
    }

    /// Says why the device that wrote this did without cuDNN. No lock is held, as a logger may call
    /// Firesteel.
    fn log_cudnn_failure(&self) {
        let (context, locations) = (self.context(), self.locations());
        let [location @ Location::Device(_)] = locations[..] else { return };
        match context.gpus.at(location).map(|started| started.take_cudnn_failure()) {
            // cuDNN is optional, so its absence is no warning.
            Ok(Some(Error::Unavailable(why))) => (context.hooks.log)(Severity::Debug, &why),
            Ok(Some(why)) => {
                let message = format!("cuDNN failed, so convolutions fall back on im2col: {why}");
                (context.hooks.log)(Severity::Warning, &message);
            }
            _ => {}
        }
    }

    /// The convolution of these images, plus a bias for each filter if there is one.
    pub fn convolve(&self, layer: Convolution, filter: &Self, bias: Option<&Self>) -> Result<Self> {
        let (windows, filters) = (layer.windows, layer.filters);
        let shape = [self.batch("images", windows.input())?, elements(windows.output(filters))];
        self.check_filter(filter, layer)?;
        let spread = |bias: &Self| {
            self.check_partner("bias", bias)?;
            require!(
                bias.len() == filters && bias.shape().contains(&1),
                "bias is {}, but must be a vector with one element for each of {filters} filters",
                bias.size()
            );
            let column = if bias.shape()[1] == 1 { bias.clone() } else { bias.transposed() };
            let image = self.result([filters, windows.positions()], self.precision)?;
            image.assign(Function::Copy, [Input::Matrix(&column)])?;
            Ok(image.reshaped(shape[1]))
        };
        let bias = bias.map(spread).transpose()?;
        let out = self.result(shape, self.precision)?;
        let out = out.convolved(layer, Direction::Forward, [self, filter])?;
        if let Some(bias) = &bias {
            out.assign(Function::Add, [Input::Matrix(&out), Input::Matrix(bias)])?;
        }
        Ok(out)
    }

    /// The gradient of a convolution's images, given this gradient of its outputs.
    pub fn image_gradient(&self, layer: Convolution, filter: &Self) -> Result<Self> {
        let batch = self.batch("outputGradient", layer.windows.output(layer.filters))?;
        self.check_filter(filter, layer)?;
        let out = self.result([batch, elements(layer.windows.input())], self.precision)?;
        out.convolved(layer, Direction::BackwardData, [filter, self])
    }

    /// The gradient of a convolution's filter, given these images and the gradient of its outputs.
    pub fn filter_gradient(&self, layer: Convolution, gradient: &Self) -> Result<Self> {
        self.batch("images", layer.windows.input())?;
        self.check_gradient(gradient, layer.windows.output(layer.filters))?;
        let out = self.result([layer.filters, layer.depth()], self.precision)?;
        out.convolved(layer, Direction::BackwardFilter, [self, gradient])
    }

    /// The gradient of a convolution's bias, as a row, given this gradient of its outputs.
    pub fn bias_gradient(&self, layer: Convolution) -> Result<Self> {
        self.batch("outputGradient", layer.windows.output(layer.filters))?;
        let sum = |matrix: Self, axis, precision| {
            matrix.reduce_with(&matrix, Reduction::Sum, 1.0, axis, precision)
        };
        let planes = self.packed()?.reshaped(layer.windows.positions());
        let sums = sum(planes, Axis::EachRow, Precision::Double)?;
        sum(sums.reshaped(layer.filters), Axis::EachColumn, self.precision)
    }

    /// The pixels under each tap of a window: a row for each image, channel and tap.
    pub fn unfolded(&self, windows: Windows) -> Result<Self> {
        let rows = self.batch("images", windows.input())? * windows.channels;
        let shape = [rows.saturating_mul(windows.taps()), windows.positions()];
        let out = self.result(shape, self.precision)?;
        if !out.is_empty() {
            let (images, mut call) = (self.packed()?, Call::new());
            let (columns, images) = (call.write(&out), call.read(&images));
            let band = 0..windows.down.positions();
            call.run(&Operation::Unfold(Unfolding { windows, band, images, columns }))?;
        }
        Ok(out)
    }

    /// The adjoint of [`unfolded`](Self::unfolded): each pixel is the sum of its places.
    pub fn folded(&self, windows: Windows) -> Result<Self> {
        let ([rows, cols], each) = (self.shape(), windows.channels * windows.taps());
        require!(
            rows.is_multiple_of(each) && cols == windows.positions(),
            "columns is {}, but must have {each} rows for each image, and {} columns",
            self.size(),
            windows.positions()
        );
        let out = self.result([rows / each, elements(windows.input())], self.precision)?;
        if !out.is_empty() {
            let (columns, mut call) = (self.packed()?, Call::new());
            let (images, columns) = (call.write(&out), call.read(&columns));
            let band = 0..windows.down.positions();
            call.run(&Operation::Fold(Unfolding { windows, band, images, columns }))?;
        }
        Ok(out)
    }

    /// Pools these images. Given the gradient of that, it returns the images' gradient instead.
    pub fn pooled(
        &self,
        pooling: Pooling,
        windows: Windows,
        gradient: Option<&Self>,
    ) -> Result<Self> {
        let (batch, pooled) =
            (self.batch("images", windows.input())?, windows.output(windows.channels));
        gradient.map(|gradient| self.check_gradient(gradient, pooled)).transpose()?;
        let sizes = if gradient.is_some() { windows.input() } else { pooled };
        let out = self.result([batch, elements(sizes)], self.precision)?;
        if !out.is_empty() {
            let (images, gradient) = (self.packed()?, gradient.map(Self::packed).transpose()?);
            let mut call = Call::new();
            let (written, images) = (call.write(&out), call.read(&images));
            let (outputs, image_gradient) =
                gradient.as_ref().map_or((written, None), |it| (call.read(it), Some(written)));
            call.run(&Operation::Pool(Pool { pooling, windows, images, outputs, image_gradient }))?;
        }
        Ok(out)
    }
}
