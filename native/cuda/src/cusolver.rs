//! Factorizations through cuSOLVER.

use std::cell::Cell;
use std::ffi::{c_int, c_schar, c_void};

use cudarc::cusolver::sys::{
    self, cublasFillMode_t, cudaDataType, cudaStream_t, cusolverDnHandle_t, cusolverDnParams_t,
    cusolverEigMode_t, cusolverStatus_t,
};
use firesteel_core::{Error, Precision, Result};
use once_cell::sync::OnceCell;

use crate::cublas::Cublas;
use crate::cusparse::Cusparse;
use crate::device::Shared;
use crate::driver::Driver;
use crate::library::{Search, missing};
use crate::matrix::views::Located;
use crate::resources::{Owned, Stream};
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
    cusolverDnXgetrf_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, i64, i64,
        cudaDataType, *const c_void, i64, cudaDataType, *mut usize, *mut usize,
    );
    cusolverDnXgetrf(
        cusolverDnHandle_t, cusolverDnParams_t, i64, i64,
        cudaDataType, *mut c_void, i64, *mut i64, cudaDataType,
        *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
    cusolverDnXgeqrf_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, i64, i64, cudaDataType, *const c_void, i64,
        cudaDataType, *const c_void, cudaDataType, *mut usize, *mut usize,
    );
    cusolverDnXgeqrf(
        cusolverDnHandle_t, cusolverDnParams_t, i64, i64, cudaDataType, *mut c_void, i64,
        cudaDataType, *mut c_void, cudaDataType,
        *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
    cusolverDnSorgqr_bufferSize(
        cusolverDnHandle_t, c_int, c_int, c_int, *const f32, c_int, *const f32, *mut c_int,
    );
    cusolverDnSorgqr(
        cusolverDnHandle_t, c_int, c_int, c_int, *mut f32, c_int, *const f32,
        *mut f32, c_int, *mut c_int,
    );
    cusolverDnDorgqr_bufferSize(
        cusolverDnHandle_t, c_int, c_int, c_int, *const f64, c_int, *const f64, *mut c_int,
    );
    cusolverDnDorgqr(
        cusolverDnHandle_t, c_int, c_int, c_int, *mut f64, c_int, *const f64,
        *mut f64, c_int, *mut c_int,
    );
    cusolverDnXgesvd_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, c_schar, c_schar, i64, i64,
        cudaDataType, *const c_void, i64, cudaDataType, *const c_void,
        cudaDataType, *const c_void, i64, cudaDataType, *const c_void, i64,
        cudaDataType, *mut usize, *mut usize,
    );
    cusolverDnXgesvd(
        cusolverDnHandle_t, cusolverDnParams_t, c_schar, c_schar, i64, i64,
        cudaDataType, *mut c_void, i64, cudaDataType, *mut c_void,
        cudaDataType, *mut c_void, i64, cudaDataType, *mut c_void, i64,
        cudaDataType, *mut c_void, usize, *mut c_void, usize, *mut c_int,
    );
    cusolverDnXgesvdp_bufferSize(
        cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, c_int, i64, i64,
        cudaDataType, *const c_void, i64, cudaDataType, *const c_void,
        cudaDataType, *const c_void, i64, cudaDataType, *const c_void, i64,
        cudaDataType, *mut usize, *mut usize,
    );
    cusolverDnXgesvdp(
        cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, c_int, i64, i64,
        cudaDataType, *mut c_void, i64, cudaDataType, *mut c_void,
        cudaDataType, *mut c_void, i64, cudaDataType, *mut c_void, i64,
        cudaDataType, *mut c_void, usize, *mut c_void, usize, *mut c_int, *mut f64,
    );
});

/// cuSOLVER reads columns, so our lower triangle is its upper one.
const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_UPPER;

const VECTORS: cusolverEigMode_t = cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;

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

/// One call, whose workspaces have been sized.
pub(crate) struct Job<'a> {
    pub(crate) device_bytes: usize,
    pub(crate) host_bytes: usize,
    call: Box<dyn Fn(*mut c_void, *mut c_void, *mut c_int) -> Result<()> + 'a>,
}

impl Job<'_> {
    /// # Safety
    /// The device's context is entered, the workspaces are as large as was asked, and the status is
    /// an `i32` on the device. The host's workspace lives until the stream has run the job.
    pub(crate) unsafe fn queue(
        &self,
        on_device: u64,
        on_host: *mut c_void,
        status: u64,
    ) -> Result<()> {
        (self.call)(on_device as _, on_host, status as _)
    }
}

/// Sizes a job of the 64-bit interface. The job's own call has the arguments in braces too.
macro_rules! job {
    ($handle:ident, $matrix:ident, $sizer:ident, $worker:ident,
        ($($first:expr),* $(,)?) { $($own:expr)? } ($($last:expr),*) { $($extra:expr)? }) => {{
        let (raw, params, functions) = ($handle.handle.raw(), $handle.params.raw(), $handle.functions);
        let [mut device_bytes, mut host_bytes] = [0; 2];
        // SAFETY: the views were located and are packed, and `queue` is promised the rest.
        unsafe {
            call!(functions, $sizer(
                raw, params, $($first,)* $($last,)* &raw mut device_bytes, &raw mut host_bytes
            )).map_err(|error| too_large($matrix, error))?;
            let call = Box::new(move |on_device, on_host, status| call!(functions, $worker(
                raw, params, $($first,)* $($own,)? $($last,)*
                on_device, device_bytes, on_host, host_bytes, status $(, $extra)?
            )));
            Ok(Job { device_bytes, host_bytes, call })
        }
    }};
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

    /// The matrix is row-major.
    pub(crate) fn cholesky(&self, matrix: Located) -> Result<Job<'_>> {
        let (n, kind, a) = square(matrix.transposed());
        job! { self, matrix, cusolverDnXpotrf_bufferSize, cusolverDnXpotrf,
            (LOWER, n, kind, a, n) {} (kind) {}
        }
    }

    /// The matrix is row-major.
    pub(crate) fn eigen(&self, matrix: Located, values: Located) -> Result<Job<'_>> {
        let (n, kind, a) = square(matrix.transposed());
        let values = vector(values, n, matrix.precision);
        job! { self, matrix, cusolverDnXsyevd_bufferSize, cusolverDnXsyevd,
            (VECTORS, LOWER, n, kind, a, n, kind, values) {} (kind) {}
        }
    }

    pub(crate) fn lu(&self, matrix: Located, exchanges: Located) -> Result<Job<'_>> {
        let (n, kind, a) = square(matrix);
        let exchanges = vector(exchanges, n, Precision::Double).cast();
        job! { self, matrix, cusolverDnXgetrf_bufferSize, cusolverDnXgetrf,
            (n, n, kind, a, n) { exchanges } (kind) {}
        }
    }

    /// Leaves R in the upper triangle, and below it the reflections that have these factors.
    pub(crate) fn reflect(&self, matrix: Located, factors: Located) -> Result<Job<'_>> {
        let ([m, n], kind, a) = columns(matrix);
        let factors = vector(factors, m.min(n), matrix.precision);
        job! { self, matrix, cusolverDnXgeqrf_bufferSize, cusolverDnXgeqrf,
            (m, n, kind, a, m, kind, factors) {} (kind) {}
        }
    }

    /// Replaces reflections with their product, the thin Q. This has only a 32-bit interface.
    pub(crate) fn multiply_reflections(
        &self,
        matrix: Located,
        factors: Located,
    ) -> Result<Job<'_>> {
        let ([m, n], _, a) = columns(matrix);
        let factors = vector(factors, n, matrix.precision);
        if m * n > c_int::MAX.into() {
            return Err(beyond_cusolver(matrix, "it has 2^31 elements or more"));
        }
        let (raw, functions, m, n) = (self.handle.raw(), self.functions, m as c_int, n as c_int);
        macro_rules! job_of {
            ($sizer:ident, $worker:ident) => {{
                let mut count = 0;
                // SAFETY: as for the other jobs.
                unsafe {
                    call!(
                        functions,
                        $sizer(raw, m, n, n, a.cast(), m, factors.cast(), &raw mut count)
                    )
                    .map_err(|error| too_large(matrix, error))?;
                    let call = Box::new(move |work: *mut c_void, _, status| {
                        let (a, factors) = (a.cast(), factors.cast());
                        call!(
                            functions,
                            $worker(raw, m, n, n, a, m, factors, work.cast(), count, status)
                        )
                    });
                    let count = usize::try_from(count)
                        .map_err(|_| beyond_cusolver(matrix, "its workspace overflows"))?;
                    Ok(Job { device_bytes: count * matrix.precision.bytes(), host_bytes: 0, call })
                }
            }};
        }
        match matrix.precision {
            Precision::Single => job_of!(cusolverDnSorgqr_bufferSize, cusolverDnSorgqr),
            Precision::Double => job_of!(cusolverDnDorgqr_bufferSize, cusolverDnDorgqr),
        }
    }

    /// Spoils the matrix, and writes U, the values and V transposed, by the QR iteration.
    pub(crate) fn svd(&self, matrix: Located, results: [Located; 3]) -> Result<Job<'_>> {
        let ((n, kind, a), thin) = (square(matrix), b'S' as c_schar);
        let [u, values, v] = singular_parts(matrix, results);
        job! { self, matrix, cusolverDnXgesvd_bufferSize, cusolverDnXgesvd,
            (thin, thin, n, n, kind, a, n, kind, values, kind, u, n, kind, v, n) {} (kind) {}
        }
    }

    /// Spoils the matrix, and writes U, the values and V, by the polar decomposition. That is nearly
    /// all products, but shifts the values of a singular matrix, and says by how much.
    pub(crate) fn polar_svd<'a>(
        &'a self,
        matrix: Located,
        results: [Located; 3],
        shift: &'a Cell<f64>,
    ) -> Result<Job<'a>> {
        let (n, kind, a) = square(matrix);
        let [u, values, v] = singular_parts(matrix, results);
        job! { self, matrix, cusolverDnXgesvdp_bufferSize, cusolverDnXgesvdp,
            (VECTORS, 1, n, n, kind, a, n, kind, values, kind, u, n, kind, v, n) {} (kind)
            { shift.as_ptr() }
        }
    }
}

/// The shape, type and address of a packed column-major matrix.
fn columns(a: Located) -> ([i64; 2], cudaDataType, *mut c_void) {
    assert_eq!((a.at.row_stride, a.at.col_stride), (1, a.at.rows as isize));
    let kind = match a.precision {
        Precision::Single => cudaDataType::CUDA_R_32F,
        Precision::Double => cudaDataType::CUDA_R_64F,
    };
    ([a.at.rows as i64, a.at.cols as i64], kind, a.address as _)
}

fn square(a: Located) -> (i64, cudaDataType, *mut c_void) {
    let ([rows, cols], kind, address) = columns(a);
    assert_eq!(rows, cols);
    (rows, kind, address)
}

fn vector(x: Located, length: i64, precision: Precision) -> *mut c_void {
    assert_eq!((x.at.len() as i64, x.precision), (length, precision));
    x.address as _
}

fn singular_parts(matrix: Located, [u, values, v]: [Located; 3]) -> [*mut c_void; 3] {
    let ((n, kind, _), [u, v]) = (square(matrix), [u, v].map(square));
    assert_eq!([(u.0, u.1), (v.0, v.1)], [(n, kind); 2]);
    [u.2, vector(values, n, matrix.precision), v.2]
}

/// Despite its 64-bit sizes, cuSOLVER refuses a matrix whose workspace passes 2^31 elements: for the
/// eigenvalues, from order 23,000 or so. No other argument can be wrong.
fn too_large(matrix: Located, error: Error) -> Error {
    const INVALID: i32 = cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE as i32;
    match error {
        Error::Cuda { code: INVALID, .. } => beyond_cusolver(matrix, &error.to_string()),
        other => other,
    }
}

fn beyond_cusolver(Located { at, .. }: Located, cause: &str) -> Error {
    Error::Unavailable(format!(
        "a {} x {} matrix is too large for this factorization in cuSOLVER ({cause}). \
         The back ends auto and cpu compute it on the CPU",
        at.rows, at.cols
    ))
}
