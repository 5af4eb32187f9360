//! Launches `kernels/windows.cu`, whose structs the `repr(C)` types mirror.

use std::ffi::CStr;
use std::ops::Range;

use firesteel_core::device::Span;
use firesteel_core::images::{Pool, Pooling, Side, Unfolding, Windows};
use firesteel_core::operation::{Outcome, View};
use firesteel_core::{Precision, Result};

use super::launcher::{BLOCK, Launcher};
use super::views::Width;
use crate::DeviceMemory;
use crate::kernels::{Program, narrow, source};

/// Beyond several waves, starting a block costs more than another round of a running one.
const BLOCKS_FOR_EACH_MULTIPROCESSOR: usize = 64;

/// The windows and strides that get kernels of their own.
pub(super) const USUAL: [(usize, usize); 3] = [(2, 2), (3, 1), (3, 2)];

pub(super) fn program(precision: Precision, usual: Option<(usize, usize)>) -> Program {
    let macros = usual.map(|(window, stride)| vec![("WINDOW", window), ("STRIDE", stride)]);
    Program::on_views(source!("windows.cu"), precision).with(macros.unwrap_or_default())
}

#[repr(C)]
struct Divisor([u32; 2]);

impl Divisor {
    fn new(value: usize) -> Self {
        Self([narrow(value), u32::MAX / narrow(value)])
    }
}

#[repr(C)]
struct SideArgument {
    sizes: [u32; 3],
    stride: Divisor,
    band: [u32; 2],
}

impl SideArgument {
    fn new(Side { size, window, stride, padding }: Side, band: &Range<usize>) -> Self {
        let (sizes, band) =
            ([size, window, padding].map(narrow), [band.start, band.end].map(narrow));
        Self { sizes, stride: Divisor::new(stride), band }
    }

    fn window_and_stride(&self) -> (usize, usize) {
        (self.sizes[1] as usize, self.stride.0[0] as usize)
    }
}

#[repr(C)]
struct Sweep {
    threads: usize,
    plane: Width,
    width: Divisor,
    first_row: u32,
    sides: [SideArgument; 2],
}

impl Sweep {
    fn new(
        Windows { down, across, .. }: Windows,
        band: &Range<usize>,
        planes: usize,
        (rows, width): (Range<usize>, usize),
    ) -> Self {
        Self {
            threads: planes * rows.len() * width,
            plane: Width::new(rows.len() * width),
            width: Divisor::new(width),
            first_row: narrow(rows.start),
            sides: [
                SideArgument::new(down, band),
                SideArgument::new(across, &(0..across.positions())),
            ],
        }
    }

    fn of_positions(windows: Windows, band: &Range<usize>, planes: usize) -> Self {
        Self::new(windows, band, planes, (band.clone(), windows.across.positions()))
    }

    fn of_pixels(windows: Windows, band: &Range<usize>, planes: usize, rows: Range<usize>) -> Self {
        Self::new(windows, band, planes, (rows, windows.across.size))
    }
}

impl Launcher<'_> {
    fn address(&self, view: View) -> u64 {
        self.locate(view).address
    }

    /// # Safety
    /// The addresses are the kernel's, and hold what the sweep's shape says.
    unsafe fn sweep(
        &mut self,
        (name, precision): (&'static CStr, Precision),
        sweep: Sweep,
        addresses: &[u64],
    ) -> Result<()> {
        let most = self.device.multiprocessors() * BLOCKS_FOR_EACH_MULTIPROCESSOR;
        let grid = (sweep.threads.div_ceil(BLOCK).min(most), BLOCK);
        let mut all = vec![(&raw const sweep).cast_mut().cast()];
        all.extend(addresses.iter().map(|address| std::ptr::from_ref(address).cast_mut().cast()));
        let [down, across] = sweep.sides.each_ref().map(SideArgument::window_and_stride);
        let usual = (down == across && USUAL.contains(&down)).then_some(down);
        // SAFETY: the caller's promise.
        unsafe { self.launch(program(precision, usual), name, grid, &mut all) }
    }

    pub(super) fn unfold(&mut self, unfolding: &Unfolding) -> Result<()> {
        let &Unfolding { windows, ref band, images, columns } = unfolding;
        let sweep = Sweep::of_positions(windows, band, unfolding.checked_planes());
        let addresses = [images, columns].map(|view| self.address(view));
        // SAFETY: the views were checked against the shape.
        unsafe { self.sweep((c"unfold", images.precision), sweep, &addresses) }
    }

    pub(super) fn fold(&mut self, unfolding: &Unfolding) -> Result<()> {
        let &Unfolding { windows, ref band, images, columns } = unfolding;
        let down = windows.down;
        let rows = if band.start == 0 { 0..down.size } else { down.pixels(band.clone()) };
        if rows.is_empty() {
            return Ok(());
        }
        let sweep = Sweep::of_pixels(windows, band, unfolding.checked_planes(), rows);
        let addresses = [images, columns].map(|view| self.address(view));
        // SAFETY: the views were checked against the shape.
        unsafe { self.sweep((c"fold", images.precision), sweep, &addresses) }
    }

    pub(super) fn pool(
        &mut self,
        pool: &Pool,
        scratch: &Span<'_, DeviceMemory>,
    ) -> Result<Outcome> {
        let &Pool { pooling, windows, images, outputs, image_gradient } = pool;
        let (planes, band) = (pool.checked_planes(), &(0..windows.down.positions()));
        let positions = Sweep::of_positions(windows, band, planes);
        let (precision, bytes) = (images.precision, positions.threads * size_of::<i32>());
        let [images, outputs] = [images, outputs].map(|view| self.address(view));
        // SAFETY: the views were checked against the shape, and the scratch has room for a winner
        // at each position.
        unsafe {
            let Some(out) = image_gradient.map(|view| self.address(view)) else {
                let name = match pooling {
                    Pooling::Max => c"pool_max",
                    Pooling::Average => c"pool_average",
                };
                self.sweep((name, precision), positions, &[images, outputs])?;
                return Ok(Outcome::Taken);
            };
            let mut winners = 0;
            let has_winners = match pooling {
                Pooling::Max => true,
                Pooling::Average => false,
            };
            if has_winners {
                if bytes > scratch.bytes {
                    return Ok(Outcome::NeedsScratch(bytes));
                }
                winners = scratch.memory.address(scratch.offset, bytes);
                self.sweep((c"find_winners", precision), positions, &[images, winners])?;
            }
            let pixels = Sweep::of_pixels(windows, band, planes, 0..windows.down.size);
            self.sweep((c"unpool", precision), pixels, &[outputs, winners, out])?;
        }
        Ok(Outcome::Taken)
    }
}
