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
    /// The allocation that a copy in flight writes to.
    target: Option<Arc<DeviceMemory>>,
    context: Arc<Context>,
}

impl CudaUploadBuffer {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (stream, buffer) = (Stream::new(context)?, PageLocked::new(context, bytes)?);
        Ok(Self { stream, buffer, bytes, target: None, context: Arc::clone(context) })
    }
}

impl UploadBuffer for CudaUploadBuffer {
    type Memory = DeviceMemory;

    fn buffer(&mut self) -> &mut [u8] {
        assert!(self.target.is_none(), "a copy is in flight");
        // SAFETY: the buffer is initialised, and the device is not using it.
        unsafe { slice::from_raw_parts_mut(self.buffer.raw().cast(), self.bytes) }
    }

    fn send(&mut self, memory: Arc<DeviceMemory>, to: Range<usize>) -> Result<()> {
        assert!(self.target.is_none(), "a copy is in flight");
        assert!(to.len() <= self.bytes, "{to:?} overruns a buffer of {} bytes", self.bytes);
        let (_entered, target) = (self.context.enter()?, memory.address(to.start, to.len()));
        self.target = Some(memory);
        // SAFETY: both ranges were checked just above, and stay alive until the copy is waited for.
        unsafe { cu!(cuMemcpyHtoDAsync_v2(target, self.buffer.raw(), to.len(), self.stream.raw())) }
    }

    fn wait(&mut self) -> Result<()> {
        if self.target.is_some() {
            self.stream.synchronize(&self.context.enter()?)?;
            self.target = None;
        }
        Ok(())
    }
}

impl Drop for CudaUploadBuffer {
    fn drop(&mut self) {
        // A copy in flight uses memory that is about to be freed. After a failure, none still runs.
        let _ = self.wait();
    }
}
