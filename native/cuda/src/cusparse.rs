//! Sparse products through cuSPARSE.

use std::ffi::{c_int, c_void};
use std::ptr;

use cudarc::cusparse::sys::{
    self, cudaDataType, cudaStream_t, cusparseConstDnMatDescr_t, cusparseConstDnVecDescr_t,
    cusparseConstSpMatDescr_t, cusparseDnMatDescr_t, cusparseDnVecDescr_t, cusparseHandle_t,
    cusparseIndexBase_t, cusparseIndexType_t, cusparseOperation_t, cusparseOrder_t,
    cusparseSpMMAlg_t, cusparseSpMVAlg_t, cusparseSpMatDescr_t, cusparseStatus_t,
    libraryPropertyType,
};
use firesteel_core::device::Span;
use firesteel_core::operation::Outcome;
use firesteel_core::{Precision, Result, Strided};
use once_cell::sync::OnceCell;

use crate::cublas::Cublas;
use crate::device::Shared;
use crate::driver::Driver;
use crate::library::{Search, missing};
use crate::matrix::views::Located;
use crate::resources::{DeviceMemory, Entered, Owned, Stream};
use crate::table::{self, Status, call, function_table};

function_table!(Functions: sys -> cusparseStatus_t, named by cusparseGetErrorName {
    cusparseGetProperty(libraryPropertyType, *mut c_int);
    cusparseCreate(*mut cusparseHandle_t);
    cusparseDestroy(cusparseHandle_t);
    cusparseSetStream(cusparseHandle_t, cudaStream_t);
    cusparseCreateCsr(
        *mut cusparseSpMatDescr_t, i64, i64, i64, *mut c_void, *mut c_void, *mut c_void,
        cusparseIndexType_t, cusparseIndexType_t, cusparseIndexBase_t, cudaDataType,
    );
    cusparseCreateDnMat(
        *mut cusparseDnMatDescr_t, i64, i64, i64, *mut c_void, cudaDataType, cusparseOrder_t,
    );
    cusparseCreateDnVec(*mut cusparseDnVecDescr_t, i64, *mut c_void, cudaDataType);
    cusparseDestroySpMat(cusparseConstSpMatDescr_t);
    cusparseDestroyDnMat(cusparseConstDnMatDescr_t);
    cusparseDestroyDnVec(cusparseConstDnVecDescr_t);
    cusparseSpMM_bufferSize(
        cusparseHandle_t, cusparseOperation_t, cusparseOperation_t, *const c_void,
        cusparseConstSpMatDescr_t, cusparseConstDnMatDescr_t, *const c_void, cusparseDnMatDescr_t,
        cudaDataType, cusparseSpMMAlg_t, *mut usize,
    );
    cusparseSpMM(
        cusparseHandle_t, cusparseOperation_t, cusparseOperation_t, *const c_void,
        cusparseConstSpMatDescr_t, cusparseConstDnMatDescr_t, *const c_void, cusparseDnMatDescr_t,
        cudaDataType, cusparseSpMMAlg_t, *mut c_void,
    );
    cusparseSpMV_bufferSize(
        cusparseHandle_t, cusparseOperation_t, *const c_void, cusparseConstSpMatDescr_t,
        cusparseConstDnVecDescr_t, *const c_void, cusparseDnVecDescr_t, cudaDataType,
        cusparseSpMVAlg_t, *mut usize,
    );
    cusparseSpMV(
        cusparseHandle_t, cusparseOperation_t, *const c_void, cusparseConstSpMatDescr_t,
        cusparseConstDnVecDescr_t, *const c_void, cusparseDnVecDescr_t, cudaDataType,
        cusparseSpMVAlg_t, *mut c_void,
    );
});

/// Earlier ones, which came with CUDA 12.0 to 12.5.0, can fault or give wrong products without a
/// word when an operand does not start on a multiple of 16 bytes.
const FIRST_FOR_ANY_ALIGNMENT: [c_int; 2] = [12, 5];

impl Functions {
    fn version(&self) -> [c_int; 2] {
        [libraryPropertyType::MAJOR_VERSION, libraryPropertyType::MINOR_VERSION].map(|property| {
            let mut value = 0;
            // SAFETY: the pointer is to a live local. The call fails only for an unknown property.
            unsafe { (self.cusparseGetProperty)(property, &raw mut value) };
            value
        })
    }

    fn fail(&self, call: &'static str, status: Status) -> Result<()> {
        let shortages = [cusparseStatus_t::CUSPARSE_STATUS_ALLOC_FAILED as Status];
        table::fail(call, status, table::name_of(status, self.cusparseGetErrorName), &shortages)
    }
}

/// The loaded library.
pub(crate) struct Cusparse(Functions);

impl Cusparse {
    pub(crate) fn get(search: &Search, driver: &Driver) -> Result<&'static Self> {
        static CUSPARSE: OnceCell<Cusparse> = OnceCell::new();
        CUSPARSE.get_or_try_init(|| {
            // CUDA 12 and 13 give the file one name, so the one beside cuBLAS is the best guess.
            let cublas = Cublas::get(search, driver)?;
            let search = search.beside(&cublas.file());
            // cuSPARSE links against nvJitLink, which must stay loaded. If nvJitLink is missing,
            // opening cuSPARSE says so.
            std::mem::forget(search.open(&[format!("libnvJitLink.so.{}", cublas.major())], None));
            let library = search.open(&["libcusparse.so.12".into()], None);
            let functions = library.and_then(Functions::resolve);
            functions.map(Self).map_err(|cause| {
                missing("cuSPARSE", ["libcusparse", "nvidia-cusparse"], &[cublas.major()], &cause)
            })
        })
    }
}

/// C = alpha op(A) B + beta C.
pub(crate) struct Product {
    pub(crate) alpha: f64,
    /// The pointers, columns and values of a checked block.
    pub(crate) a: [Located; 3],
    pub(crate) is_transposed: bool,
    pub(crate) b: Located,
    pub(crate) beta: f64,
    pub(crate) c: Located,
}

/// One of cuSPARSE's descriptions of a matrix, with the function that frees it. It lasts one call,
/// inside the context, so it is lighter than an [`Owned`].
struct Descriptor<T>(*mut T, unsafe extern "C" fn(*const T) -> Status);

impl<T> Descriptor<T> {
    /// # Safety
    /// As for [`Owned::create`].
    unsafe fn new(
        free: unsafe extern "C" fn(*const T) -> Status,
        create: impl FnOnce(*mut *mut T) -> Result<()>,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        create(&raw mut raw).map(|()| Self(raw, free))
    }
}

impl<T> Drop for Descriptor<T> {
    fn drop(&mut self) {
        // SAFETY: this is its destructor, and queued work does not need it.
        unsafe { self.1(self.0) };
    }
}

/// A cuSPARSE handle that works on one stream, and must be dropped before it.
pub(crate) struct Handle {
    handle: Owned<cusparseHandle_t>,
    functions: &'static Functions,
    needs_alignment: bool,
}

impl Handle {
    pub(crate) fn new(device: &Shared, stream: &Stream) -> Result<Self> {
        let functions = &Cusparse::get(&device.search, device.driver)?.0;
        let _entered = device.context.enter()?;
        // SAFETY: these are its constructor and its destructor, and the stream is alive.
        unsafe {
            let create = |raw| call!(functions, cusparseCreate(raw));
            let handle = Owned::create(&device.context, create, functions.cusparseDestroy)?;
            call!(functions, cusparseSetStream(handle.raw(), stream.raw().cast()))?;
            let needs_alignment = functions.version() < FIRST_FOR_ANY_ALIGNMENT;
            Ok(Self { handle, functions, needs_alignment })
        }
    }

    /// Whether an operand must be replaced by a packed and aligned copy.
    pub(crate) fn would_misread(&self, x: Located) -> bool {
        let Strided { rows, cols, row_stride, col_stride, .. } = x.at;
        // SpMM can take a single line for a packed one, and SpMV takes only those, aligned.
        if cols == 1 {
            return row_stride != 1 || !x.is_aligned();
        }
        (rows == 1 && col_stride != 1) || (self.needs_alignment && !x.is_aligned())
    }

    /// Calls `prepare` just before the product is queued, unless there is too little scratch.
    pub(crate) fn multiply(
        &mut self,
        product: &Product,
        scratch: &Span<'_, DeviceMemory>,
        prepare: impl FnOnce() -> Result<()>,
        _: &Entered,
    ) -> Result<Outcome> {
        let &Product { a: [pointers, columns, values], is_transposed, b, c, .. } = product;
        let (tall, wide) = if is_transposed { (b, c) } else { (c, b) };
        assert_eq!((pointers.at.len(), b.at.cols), (tall.at.rows + 1, c.at.cols));
        assert_eq!(columns.at.len(), values.at.len());
        assert!(![pointers, columns, values, b, c].into_iter().any(|x| self.would_misread(x)));
        let (handle, functions, kind) = (self.handle.raw(), self.functions, data_type(c.precision));
        let doubles = [product.alpha, product.beta];
        let floats = doubles.map(|value| value as f32);
        let [alpha, beta] = [0, 1].map(|which| match c.precision {
            Precision::Single => ptr::from_ref(&floats[which]).cast(),
            Precision::Double => ptr::from_ref(&doubles[which]).cast(),
        });
        let (index, base) = (
            cusparseIndexType_t::CUSPARSE_INDEX_32I,
            cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO,
        );
        let (op_a, mut needed) = (operation(is_transposed), 0);
        let buffer = scratch.memory.address(scratch.offset, scratch.bytes) as *mut c_void;

        // SAFETY: the views were located, their shapes agree, and the block's indices were checked
        // when it was made. The scalars are read before each call returns.
        unsafe {
            let a = Descriptor::new(functions.cusparseDestroySpMat, |raw| {
                call!(
                    functions,
                    cusparseCreateCsr(
                        raw,
                        tall.at.rows as i64,
                        wide.at.rows as i64,
                        values.at.len() as i64,
                        pointers.address as _,
                        columns.address as _,
                        values.address as _,
                        index,
                        index,
                        base,
                        kind,
                    )
                )
            })?;
            if c.at.cols == 1 {
                let (x, y) = (self.vector(b)?, self.vector(c)?);
                let method = cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT;
                call!(
                    functions,
                    cusparseSpMV_bufferSize(
                        handle,
                        op_a,
                        alpha,
                        a.0,
                        x.0,
                        beta,
                        y.0,
                        kind,
                        method,
                        &raw mut needed,
                    )
                )?;
                if needed <= scratch.bytes {
                    prepare()?;
                    call!(
                        functions,
                        cusparseSpMV(
                            handle, op_a, alpha, a.0, x.0, beta, y.0, kind, method, buffer,
                        )
                    )?;
                }
            } else {
                // B is described in C's order, as its transpose if need be.
                let (by_rows, turns) = (is_row_major(c), is_row_major(b) != is_row_major(c));
                let b = self.matrix(if turns { b.transposed() } else { b }, by_rows)?;
                let (c, op_b) = (self.matrix(c, by_rows)?, operation(turns));
                let method = if by_rows && !turns {
                    cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2
                } else {
                    cusparseSpMMAlg_t::CUSPARSE_SPMM_ALG_DEFAULT
                };
                call!(
                    functions,
                    cusparseSpMM_bufferSize(
                        handle,
                        op_a,
                        op_b,
                        alpha,
                        a.0,
                        b.0,
                        beta,
                        c.0,
                        kind,
                        method,
                        &raw mut needed,
                    )
                )?;
                if needed <= scratch.bytes {
                    prepare()?;
                    call!(
                        functions,
                        cusparseSpMM(
                            handle, op_a, op_b, alpha, a.0, b.0, beta, c.0, kind, method, buffer,
                        )
                    )?;
                }
            }
        }
        Ok(if needed <= scratch.bytes { Outcome::Taken } else { Outcome::NeedsScratch(needed) })
    }

    fn vector(&self, x: Located) -> Result<Descriptor<sys::cusparseDnVecDescr>> {
        let (length, kind) = (x.at.rows as i64, data_type(x.precision));
        // SAFETY: these are its constructor, which only notes the numbers, and its destructor.
        unsafe {
            Descriptor::new(self.functions.cusparseDestroyDnVec, |raw| {
                call!(self.functions, cusparseCreateDnVec(raw, length, x.address as _, kind))
            })
        }
    }

    fn matrix(&self, x: Located, by_rows: bool) -> Result<Descriptor<sys::cusparseDnMatDescr>> {
        let (lines, order) = if by_rows {
            (x.at, cusparseOrder_t::CUSPARSE_ORDER_ROW)
        } else {
            (x.at.transposed(), cusparseOrder_t::CUSPARSE_ORDER_COL)
        };
        assert!(lines.col_stride == 1, "cuSPARSE cannot read {lines:?}");
        let leading = lines.row_stride.max(lines.cols as isize) as i64;
        let (rows, cols, kind) = (x.at.rows as i64, x.at.cols as i64, data_type(x.precision));
        // SAFETY: these are its constructor, which only notes the numbers, and its destructor.
        unsafe {
            Descriptor::new(self.functions.cusparseDestroyDnMat, |raw| {
                call!(
                    self.functions,
                    cusparseCreateDnMat(raw, rows, cols, leading, x.address as _, kind, order)
                )
            })
        }
    }
}

fn is_row_major(x: Located) -> bool {
    x.at.col_stride == 1 && (x.at.rows == 1 || x.at.row_stride >= x.at.cols as isize)
}

fn operation(transposes: bool) -> cusparseOperation_t {
    if transposes {
        cusparseOperation_t::CUSPARSE_OPERATION_TRANSPOSE
    } else {
        cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE
    }
}

fn data_type(precision: Precision) -> cudaDataType {
    match precision {
        Precision::Single => cudaDataType::CUDA_R_32F,
        Precision::Double => cudaDataType::CUDA_R_64F,
    }
}
