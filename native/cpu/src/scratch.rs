use firesteel_core::{Element, Error, Result};
use memmap2::MmapMut;

/// Native memory for a blocked product. It goes straight back to the system when dropped.
pub struct Scratch(MmapMut);

impl Scratch {
    /// Maps `bytes` bytes, a multiple of 8.
    pub fn new(bytes: usize) -> Result<Self> {
        let mut map = MmapMut::map_anon(bytes).map_err(|cause| {
            Error::OutOfMemory(format!(
                "mmap of {bytes} bytes of scratch memory failed: {cause}; \
                 with a lower hostMemoryLimit the product needs less"
            ))
        })?;
        // Only advice: without huge pages a product is a little slower.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        // Fault the pages in now, rather than later under a pin.
        map.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
        Ok(Self(map))
    }

    /// The memory, as elements.
    pub fn elements<T: Element>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
