//! Factorizations through cuSOLVER.

use std::ffi::{c_int, c_void};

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
use crate::library::{Search, missing};
use crate::matrix::partly_written;
use crate::matrix::views::Located;
use crate::resources::{DeviceMemory, Entered, Owned, Stream};
use crate::table::{self, Status, call, function_table};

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

/// cuSOLVER has no function that names these.
const STATUSES: [cusolverStatus_t; 7] = [
    cusolverStatus_t::CUSOLVER_STATUS_NOT_INITIALIZED,
    cusolverStatus_t::CUSOLVER_STATUS_ALLOC_FAILED,
    cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE,
    cusolverStatus_t::CUSOLVER_STATUS_ARCH_MISMATCH,
    cusolverStatus_t::CUSOLVER_STATUS_EXECUTION_FAILED,
    cusolverStatus_t::CUSOLVER_STATUS_INTERNAL_ERROR,
    cusolverStatus_t::CUSOLVER_STATUS_NOT_SUPPORTED,
];

impl Functions {
    fn fail(&self, call: &'static str, status: Status) -> Result<()> {
        let known = STATUSES.into_iter().find(|&it| it as Status == status);
        let shortages = [cusolverStatus_t::CUSOLVER_STATUS_ALLOC_FAILED as Status];
        table::fail(call, status, known.map(|it| format!("{it:?}")), &shortages)
    }
}

/// The loaded library.
pub(crate) struct Cusolver(Functions);

impl Cusolver {
    pub(crate) fn get(search: &Search, driver: &Driver) -> Result<&'static Self> {
        static CUSOLVER: OnceCell<Cusolver> = OnceCell::new();
        CUSOLVER.get_or_try_init(|| {
            // cuSOLVER links against cuBLAS and cuSPARSE, and its major version is one less than
            // CUDA's.
            let cublas = Cublas::get(search, driver)?;
            let _ = Cusparse::get(search, driver);
            let file = format!("libcusolver.so.{}", cublas.major() - 1);
            let library = search.beside(&cublas.file()).open(&[file], None);
            let functions = library.and_then(Functions::resolve);
            functions.map(Self).map_err(|cause| {
                missing("cuSOLVER", ["libcusolver", "nvidia-cusolver"], &[cublas.major()], &cause)
            })
        })
    }
}

/// A cuSOLVER handle that works on one stream, and must be dropped before it.
pub(crate) struct Handle {
    params: Owned<cusolverDnParams_t>,
    handle: Owned<cusolverDnHandle_t>,
    functions: &'static Functions,
}

impl Handle {
    pub(crate) fn new(device: &Shared, stream: &Stream) -> Result<Self> {
        let functions = &Cusolver::get(&device.search, device.driver)?.0;
        let _entered = device.context.enter()?;
        // SAFETY: these are their constructors and their destructors, and the stream is alive.
        unsafe {
            let create = |raw| call!(functions, cusolverDnCreate(raw));
            let handle = Owned::create(&device.context, create, functions.cusolverDnDestroy)?;
            let create = |raw| call!(functions, cusolverDnCreateParams(raw));
            let params = Owned::create(&device.context, create, functions.cusolverDnDestroyParams)?;
            call!(functions, cusolverDnSetStream(handle.raw(), stream.raw().cast()))?;
            Ok(Self { params, handle, functions })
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
        let (raw, params, functions) = (self.handle.raw(), self.params.raw(), self.functions);
        let (n, kind, a) = square(a);
        let [mut device, mut host] = [0; 2];
        // SAFETY: A is a packed square, and the workspaces are as large as was asked.
        unsafe {
            call!(
                functions,
                cusolverDnXpotrf_bufferSize(
                    raw,
                    params,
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
                        raw,
                        params,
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
        let (raw, params, functions) = (self.handle.raw(), self.params.raw(), self.functions);
        let (n, kind, a) = square(a);
        let (job, values) = (cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR, values.address as *mut _);
        let [mut device, mut host] = [0; 2];
        // SAFETY: as in `cholesky`, and there is room for n values.
        unsafe {
            call!(
                functions,
                cusolverDnXsyevd_bufferSize(
                    raw,
                    params,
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
            )
            .map_err(|error| too_large(n, error))?;
            with_workspaces([device, host], scratch, stream, entered, |on_device, on_host| {
                call!(
                    functions,
                    cusolverDnXsyevd(
                        raw,
                        params,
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

/// Despite its 64-bit sizes, cuSOLVER refuses an order whose workspace passes 2^31 elements, from
/// about 23,000 on. No other argument can be wrong.
fn too_large(order: i64, error: Error) -> Error {
    const INVALID: i32 = cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE as i32;
    match error {
        Error::Cuda { code: INVALID, .. } => Error::Unavailable(format!(
            "a matrix of order {order} is too large for cuSOLVER's eigendecomposition ({error}). \
             The back ends auto and cpu compute it on the CPU"
        )),
        other => other,
    }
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
    let outcome = queued.and(stream.synchronize(entered));
    outcome.map(|()| Outcome::Taken).map_err(|error| partly_written("a factorization", error))
}
