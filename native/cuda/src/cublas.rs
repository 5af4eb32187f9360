//! Matrix products through cuBLAS.

use std::ffi::{c_int, c_longlong, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::{
    self, cublasHandle_t, cublasOperation_t, cublasStatus_t, cudaStream_t, libraryPropertyType,
};
use firesteel_core::device::DeviceProduct;
use firesteel_core::{Error, Precision, Result, Strided};
use once_cell::sync::OnceCell;

use crate::driver::Driver;
use crate::library::{Search, file_of, function_table};
use crate::resources::{Context, DeviceMemory, Entered, Stream};

function_table!(Functions: sys -> cublasStatus_t {
    cublasGetProperty(libraryPropertyType, *mut c_int);
    cublasCreate_v2(*mut cublasHandle_t);
    cublasDestroy_v2(cublasHandle_t);
    cublasSetStream_v2(cublasHandle_t, cudaStream_t);
    cublasSgemmStridedBatched(
        cublasHandle_t, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int,
        *const f32, *const f32, c_int, c_longlong, *const f32, c_int, c_longlong,
        *const f32, *mut f32, c_int, c_longlong, c_int,
    );
    cublasDgemmStridedBatched(
        cublasHandle_t, cublasOperation_t, cublasOperation_t, c_int, c_int, c_int,
        *const f64, *const f64, c_int, c_longlong, *const f64, c_int, c_longlong,
        *const f64, *mut f64, c_int, c_longlong, c_int,
    );
});

fn check(call: &'static str, status: cublasStatus_t) -> Result<()> {
    let error = || Error::Cuda { call, code: status as i32, detail: format!("{status:?}") };
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => Err(Error::OutOfMemory(error().to_string())),
        _ => Err(error()),
    }
}

/// The loaded library.
pub(crate) struct Cublas(Functions);

impl Cublas {
    pub(crate) fn get(search: &Search, driver: &Driver) -> Result<&'static Self> {
        static CUBLAS: OnceCell<Cublas> = OnceCell::new();
        CUBLAS.get_or_try_init(|| {
            let library = search.open_versioned("libcublas", driver.usable_majors(), "libcublasLt");
            library.and_then(Functions::resolve).map(Self).map_err(|cause| {
                Error::Unavailable(format!(
                    "cuBLAS is missing: {cause}. Install the CUDA toolkit, or conda's libcublas or pip's \
                     nvidia-cublas, and name its folder in firesteel.cudaLibraryPath"
                ))
            })
        })
    }

    pub(crate) fn describe(&self) -> String {
        use libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL};
        let [major, minor, patch] = [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|property| {
            let mut value = 0;
            // SAFETY: the pointer is to a live local. The call fails only for an unknown property.
            let _ = unsafe { (self.0.cublasGetProperty)(property, &raw mut value) };
            value
        });
        format!("{major}.{minor}.{patch}, {}", file_of(self.0.cublasGetProperty as *const c_void))
    }
}

/// A cuBLAS handle that works on one stream. Its default math mode is full precision: no TF32.
pub(crate) struct Handle {
    raw: cublasHandle_t,
    functions: &'static Functions,
    context: Arc<Context>,
}

// SAFETY: a handle may move between threads; `&mut self` keeps it to one at a time.
unsafe impl Send for Handle {}

impl Handle {
    pub(crate) fn new(
        cublas: &'static Cublas,
        context: &Arc<Context>,
        stream: &Stream,
    ) -> Result<Self> {
        let _entered = context.enter()?;
        let (functions, mut raw) = (&cublas.0, ptr::null_mut());
        // SAFETY: the pointer is to a live local.
        check("cublasCreate", unsafe { (functions.cublasCreate_v2)(&raw mut raw) })?;
        let handle = Self { raw, functions, context: Arc::clone(context) };
        // SAFETY: both are alive, and a lane drops its handle before its streams.
        check("cublasSetStream", unsafe {
            (functions.cublasSetStream_v2)(raw, stream.raw().cast())
        })?;
        Ok(handle)
    }

    /// Queues the product. The caller keeps `workspace` alive until it is done.
    pub(crate) fn multiply(
        &mut self,
        product: &DeviceProduct,
        workspace: &DeviceMemory,
        _: &Entered,
    ) -> Result<()> {
        let DeviceProduct { precision, alpha, accumulate, mut a, mut b, mut c } = *product;
        // cuBLAS writes columns. A row-major C is the column-major Cᵀ = Bᵀ Aᵀ.
        if !is_column_major(c) {
            (a, b, c) = (b.transposed(), a.transposed(), c.transposed());
        }
        assert_eq!((a.batch, a.rows, a.cols), (c.batch, c.rows, b.rows));
        assert_eq!((b.batch, b.cols), (c.batch, c.cols));
        let [m, n, k, batch] = [c.rows, c.cols, a.cols, c.batch].map(to_int);
        let [a, b, c] = [a, b, c].map(|view| Argument::new(view, precision, workspace));
        let beta = f64::from(u8::from(accumulate));

        macro_rules! call {
            ($function:ident, $element:ty) => {{
                let (alpha, beta) = (alpha as $element, beta as $element);
                // SAFETY: the shapes agree, and `Argument::new` found each view inside the
                // workspace. The scalars are read before the call returns.
                let status = unsafe {
                    (self.functions.$function)(
                        self.raw,
                        a.operation,
                        b.operation,
                        m,
                        n,
                        k,
                        &raw const alpha,
                        a.address as _,
                        a.leading,
                        a.stride,
                        b.address as _,
                        b.leading,
                        b.stride,
                        &raw const beta,
                        c.address as _,
                        c.leading,
                        c.stride,
                        batch,
                    )
                };
                check(stringify!($function), status)
            }};
        }
        match precision {
            Precision::Single => call!(cublasSgemmStridedBatched, f32),
            Precision::Double => call!(cublasDgemmStridedBatched, f64),
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is alive, and is destroyed once.
        self.context.destroy(|| unsafe { (self.functions.cublasDestroy_v2)(self.raw) });
    }
}

/// A view in cuBLAS's terms.
struct Argument {
    operation: cublasOperation_t,
    address: u64,
    leading: c_int,
    stride: c_longlong,
}

impl Argument {
    fn new(view: Strided, precision: Precision, workspace: &DeviceMemory) -> Self {
        let (operation, stored) = if is_column_major(view) {
            (cublasOperation_t::CUBLAS_OP_N, view)
        } else {
            (cublasOperation_t::CUBLAS_OP_T, view.transposed())
        };
        assert!(is_column_major(stored) && view.batch_stride >= 0, "cuBLAS cannot read {view:?}");
        let length = view.span().end as usize - view.offset;
        Self {
            operation,
            address: workspace.address(view.offset * precision.bytes(), length * precision.bytes()),
            leading: to_int(stored.rows.max(stored.col_stride as usize)),
            stride: view.batch_stride as c_longlong,
        }
    }
}

fn is_column_major(view: Strided) -> bool {
    view.row_stride == 1 && view.col_stride >= if view.cols == 1 { 1 } else { view.rows as isize }
}

fn to_int(value: usize) -> c_int {
    value.try_into().expect("a tile's side fits 32 bits")
}
