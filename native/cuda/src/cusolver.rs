//! Factorizations through cuSOLVER.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use cudarc::cusolver::sys::{
    self, cublasFillMode_t, cudaDataType, cudaStream_t, cusolverDnHandle_t, cusolverDnParams_t,
    cusolverEigMode_t, cusolverStatus_t,
};
use firesteel_core::device::Span;
use firesteel_core::operation::Outcome;
use firesteel_core::{Error, Precision, Result, zeroed};
use once_cell::sync::OnceCell;

use crate::cublas::Cublas;
use crate::cusparse::Cusparse;
use crate::device::Shared;
use crate::driver::Driver;
use crate::library::{Search, call, function_table, status_check};
use crate::matrix::views::Located;
use crate::resources::{Context, DeviceMemory, Entered, Stream};

function_table!(Functions: sys -> cusolverStatus_t {
    cusolverDnCreate(*mut cusolverDnHandle_t);
    cusolverDnDestroy(cusolverDnHandle_t);
    cusolverDnSetStream(cusolverDnHandle_t, cudaStream_t);
    cusolverDnCreateParams(*mut cusolverDnParams_t);
    cusolverDnDestroyParams(cusolverDnParams_t);
    cusolverDnXpotrf_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, cublasFillMode_t, i64,
        cudaDataType, *const c_void, i64, cudaDataType, *mut usize, *mut usize,
    );
    cusolverDnXpotrf(
        cusolverDnHandle_t, cusolverDnParams_t, cublasFillMode_t, i64,
        cudaDataType, *mut c_void, i64, cudaDataType,
        *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
    cusolverDnXsyevd_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t, i64,
        cudaDataType, *const c_void, i64, cudaDataType, *const c_void, cudaDataType,
        *mut usize, *mut usize,
    );
    cusolverDnXsyevd(
        cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t, i64,
        cudaDataType, *mut c_void, i64, cudaDataType, *mut c_void, cudaDataType,
        *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
});

/// cuSOLVER reads columns, so our lower triangle is its upper one.
const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_UPPER;

status_check!(cusolverStatus_t: CUSOLVER_STATUS_SUCCESS, CUSOLVER_STATUS_ALLOC_FAILED);

/// The loaded library.
pub(crate) struct Cusolver(Functions);

impl Cusolver {
    pub(crate) fn get(search: &Search, driver: &Driver) -> Result<&'static Self> {
        static CUSOLVER: OnceCell<Cusolver> = OnceCell::new();
        CUSOLVER.get_or_try_init(|| {
            // It links against both, and its own major version is one less than CUDA's.
            let cublas = Cublas::get(search, driver)?;
            let _ = Cusparse::get(search, driver);
            let file = format!("libcusolver.so.{}", cublas.major() - 1);
            let library = search.beside(&cublas.file()).open(&[file], None);
            library.and_then(Functions::resolve).map(Self).map_err(|cause| {
                Error::Unavailable(format!(
                    "cuSOLVER is missing: {cause}. Install the CUDA toolkit, or conda's libcusolver or \
                     pip's nvidia-cusolver, and name its folder in firesteel.cudaLibraryPath"
                ))
            })
        })
    }
}

/// A cuSOLVER handle that works on one stream.
pub(crate) struct Handle {
    raw: cusolverDnHandle_t,
    params: cusolverDnParams_t,
    functions: &'static Functions,
    context: Arc<Context>,
}

// SAFETY: a handle may move between threads; `&mut self` keeps it to one at a time.
unsafe impl Send for Handle {}

impl Handle {
    pub(crate) fn new(device: &Shared, stream: &Stream) -> Result<Self> {
        let functions = &Cusolver::get(&device.search, device.driver)?.0;
        let (_entered, mut raw) = (device.context.enter()?, ptr::null_mut());
        // SAFETY: the pointers are to live values, and the handle is dropped before its stream.
        unsafe {
            call!(functions, cusolverDnCreate(&raw mut raw))?;
            let context = Arc::clone(&device.context);
            let mut handle = Self { raw, params: ptr::null_mut(), functions, context };
            call!(functions, cusolverDnCreateParams(&raw mut handle.params))?;
            call!(functions, cusolverDnSetStream(raw, stream.raw().cast())).map(|()| handle)
        }
    }

    pub(crate) fn cholesky(
        &mut self,
        a: Located,
        status: Located,
        scratch: &Span<'_, DeviceMemory>,
        stream: &Stream,
        entered: &Entered,
    ) -> Result<Outcome> {
        let (Self { raw, params, functions, .. }, (n, kind, a)) = (&*self, square(a));
        let [mut device, mut host] = [0; 2];
        // SAFETY: A is a packed square, and the workspaces are as large as was asked.
        unsafe {
            call!(
                functions,
                cusolverDnXpotrf_bufferSize(
                    *raw,
                    *params,
                    LOWER,
                    n,
                    kind,
                    a,
                    n,
                    kind,
                    &raw mut device,
                    &raw mut host,
                )
            )?;
            with_workspaces([device, host], scratch, stream, entered, |on_device, on_host| {
                call!(
                    functions,
                    cusolverDnXpotrf(
                        *raw,
                        *params,
                        LOWER,
                        n,
                        kind,
                        a,
                        n,
                        kind,
                        on_device,
                        device,
                        on_host,
                        host,
                        status.address as _,
                    )
                )
            })
        }
    }

    pub(crate) fn eigen(
        &mut self,
        [a, values, status]: [Located; 3],
        scratch: &Span<'_, DeviceMemory>,
        stream: &Stream,
        entered: &Entered,
    ) -> Result<Outcome> {
        assert_eq!((values.at.len(), values.precision), (a.at.rows, a.precision));
        let (Self { raw, params, functions, .. }, (n, kind, a)) = (&*self, square(a));
        let (job, values) = (cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR, values.address as *mut _);
        let [mut device, mut host] = [0; 2];
        // SAFETY: as in `cholesky`, and there is room for n values.
        unsafe {
            call!(
                functions,
                cusolverDnXsyevd_bufferSize(
                    *raw,
                    *params,
                    job,
                    LOWER,
                    n,
                    kind,
                    a,
                    n,
                    kind,
                    values,
                    kind,
                    &raw mut device,
                    &raw mut host,
                )
            )?;
            with_workspaces([device, host], scratch, stream, entered, |on_device, on_host| {
                call!(
                    functions,
                    cusolverDnXsyevd(
                        *raw,
                        *params,
                        job,
                        LOWER,
                        n,
                        kind,
                        a,
                        n,
                        kind,
                        values,
                        kind,
                        on_device,
                        device,
                        on_host,
                        host,
                        status.address as _,
                    )
                )
            })
        }
    }
}

fn square(a: Located) -> (i64, cudaDataType, *mut c_void) {
    assert_eq!((a.at.cols, a.at.row_stride, a.at.col_stride), (a.at.rows, a.at.rows as isize, 1));
    let kind = match a.precision {
        Precision::Single => cudaDataType::CUDA_R_32F,
        Precision::Double => cudaDataType::CUDA_R_64F,
    };
    (a.at.rows as i64, kind, a.address as _)
}

/// Runs `work` to its end, since it uses host memory until then.
fn with_workspaces(
    [device, host]: [usize; 2],
    scratch: &Span<'_, DeviceMemory>,
    stream: &Stream,
    entered: &Entered,
    work: impl FnOnce(*mut c_void, *mut c_void) -> Result<()>,
) -> Result<Outcome> {
    if device > scratch.bytes {
        return Ok(Outcome::NeedsScratch(device));
    }
    let mut on_host = zeroed::<u128>(host / 16 + 1)?;
    let queued =
        work(scratch.memory.address(scratch.offset, device) as _, on_host.as_mut_ptr().cast());
    queued.and(stream.synchronize(entered)).map(|()| Outcome::Taken)
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: each is alive, and is destroyed once.
        self.context.destroy(|| unsafe {
            if !self.params.is_null() {
                let _ = (self.functions.cusolverDnDestroyParams)(self.params);
            }
            (self.functions.cusolverDnDestroy)(self.raw)
        });
    }
}
