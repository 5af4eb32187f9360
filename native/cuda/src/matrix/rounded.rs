//! Products of floats on the tensor cores, whose factors are rounded to TF32 or bfloat16.

use firesteel_core::device::Span;
use firesteel_core::operation::{Outcome, ProductPrecision};
use firesteel_core::{Precision, Result, Strided};

use super::launcher::{BLOCK, Launcher};
use super::views::{Located, Width, vector};
use crate::DeviceMemory;
use crate::cublas::{Factors, Gemm, Handle};
use crate::kernels::{Program, arguments, source};

/// Earlier GPUs have tensor cores for neither type.
const FIRST_CAPABILITY: (u32, u32) = (8, 0);
/// The quickest kernels need lines that start on multiples of 16 bytes.
const LINE_ALIGNMENT: usize = 8;
const BFLOAT_BYTES: usize = 2;

pub(super) fn program(vector: usize) -> Program {
    Program::on_views(source!("bfloat.cu"), Precision::Single).with([("VECTOR", vector)])
}

pub(super) fn multiply(
    mut launcher: Launcher<'_>,
    blas: &mut Handle,
    product: &Gemm,
    precision: ProductPrecision,
    scratch: &Span<'_, DeviceMemory>,
) -> Result<Outcome> {
    let [a, b, c] = product.views();
    let is_worth_it =
        launcher.device.capability() >= FIRST_CAPABILITY && c.at.rows.min(c.at.cols) > 1;
    match if is_worth_it { precision } else { ProductPrecision::Full } {
        ProductPrecision::Full => blas.multiply(product, launcher.entered)?,
        ProductPrecision::Tf32 => {
            blas.multiply_rounded(product, Factors::Floats, launcher.entered)?;
        }
        // cuBLAS can round floats to bfloat16 by itself, but is then no quicker than with TF32.
        ProductPrecision::Bf16 => {
            let copies = [a.at, b.at].map(copy_of);
            let [first, second] = copies.map(|(_, bytes)| bytes.next_multiple_of(256));
            if first + second > scratch.bytes {
                return Ok(Outcome::NeedsScratch(first + second));
            }
            let start = scratch.memory.address(scratch.offset, first + second);
            let a_copy = Located { address: start, at: copies[0].0, ..a };
            let b_copy = Located { address: start + first as u64, at: copies[1].0, ..b };
            launcher.round(a, a_copy)?;
            launcher.round(b, b_copy)?;
            blas.multiply_rounded(product, Factors::Bfloats([a_copy, b_copy]), launcher.entered)?;
        }
    }
    Ok(Outcome::Taken)
}

/// Where a rounded copy lies that runs the same way, and its bytes. A shared matrix is copied once.
fn copy_of(view: Strided) -> (Strided, usize) {
    let lines = view.by_lines();
    let pitch = lines.cols.next_multiple_of(LINE_ALIGNMENT);
    let (one, is_shared) = (lines.rows * pitch, view.batch_stride == 0);
    let copy = Strided {
        batch: view.batch,
        batch_stride: if is_shared { 0 } else { one as isize },
        ..Strided::row_major(0, lines.rows, lines.cols, pitch)
    };
    let bytes = BFLOAT_BYTES * one * if is_shared { 1 } else { view.batch };
    (if view.runs_along_rows() { copy } else { copy.transposed() }, bytes)
}

impl Launcher<'_> {
    fn round(&mut self, from: Located, to: Located) -> Result<()> {
        let [from, to] =
            [from, to].map(|it| if from.at.runs_along_rows() { it } else { it.transposed() });
        let Strided { batch, rows, cols, batch_stride: step, .. } = from.at;
        let full = vector([from], Precision::Single);
        let vector = if (step as usize).is_multiple_of(full) { full } else { 1 };
        let packs = if step == 0 { 1 } else { batch } * rows * cols / vector;
        let (height, width) = (Width::new(rows), Width::new(cols / vector));
        let (x, out, pitch) = (from.argument(), to.address, to.at.row_stride);
        let arguments = arguments![x, step, height, width, packs, out, pitch];
        // SAFETY: these are the kernel's arguments, and the scratch memory has room for the copy.
        unsafe {
            self.launch(program(vector), c"to_bfloat", (packs.div_ceil(BLOCK), BLOCK), arguments)
        }
    }
}
