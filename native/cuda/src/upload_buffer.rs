use std::ops::Range;
use std::slice;
use std::sync::Arc;

use firesteel_core::Result;
use firesteel_core::device::UploadBuffer;

use crate::driver::cu;
use crate::resources::{Context, DeviceMemory, PageLocked, Stream};

/// A stream and a page-locked buffer.
pub struct CudaUploadBuffer {
    stream: Stream,
    buffer: PageLocked,
    bytes: usize,
    context: Arc<Context>,
}

impl CudaUploadBuffer {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (stream, buffer) = (Stream::new(context)?, PageLocked::new(context, bytes)?);
        Ok(Self { stream, buffer, bytes, context: Arc::clone(context) })
    }
}

impl UploadBuffer for CudaUploadBuffer {
    type Memory = DeviceMemory;

    fn buffer(&mut self) -> &mut [u8] {
        // SAFETY: the buffer is initialised, and the device uses it only during `send`.
        unsafe { slice::from_raw_parts_mut(self.buffer.raw().cast(), self.bytes) }
    }

    fn send(&mut self, memory: &DeviceMemory, to: Range<usize>) -> Result<()> {
        assert!(to.len() <= self.bytes, "{to:?} overruns a buffer of {} bytes", self.bytes);
        let (entered, target) = (self.context.enter()?, memory.address(to.start, to.len()));
        // SAFETY: both ranges were checked just above, and the copy is waited for.
        unsafe {
            cu!(cuMemcpyHtoDAsync_v2(target, self.buffer.raw(), to.len(), self.stream.raw()))
        }?;
        self.stream.synchronize(&entered)
    }
}
