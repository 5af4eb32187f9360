//! Dense products and triangular solves through cuBLAS, with its 64-bit sizes.

use std::ffi::{c_int, c_void};

use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasDiagType_t as Diagonal, cublasFillMode_t as Fill,
    cublasGemmAlgo_t, cublasHandle_t, cublasOperation_t as Op, cublasSideMode_t as Side,
    cublasStatus_t, cudaDataType, cudaStream_t, libraryPropertyType,
};
use firesteel_core::operation::Triangle;
use firesteel_core::{Precision, Result, Strided};
use once_cell::sync::OnceCell;

use crate::device::Shared;
use crate::driver::Driver;
use crate::library::{Search, file_of, missing};
use crate::matrix::views::Located;
use crate::resources::{Entered, Owned, Stream};
use crate::table::{self, Status, call, function_table};

function_table!(Functions: sys -> cublasStatus_t, named by cublasGetStatusName {
    cublasGetProperty(libraryPropertyType, *mut c_int);
    cublasCreate_v2(*mut cublasHandle_t);
    cublasDestroy_v2(cublasHandle_t);
    cublasSetStream_v2(cublasHandle_t, cudaStream_t);
    cublasGemmStridedBatchedEx_64(
        cublasHandle_t, Op, Op, i64, i64, i64, *const c_void,
        *const c_void, cudaDataType, i64, i64, *const c_void, cudaDataType, i64, i64,
        *const c_void, *mut c_void, cudaDataType, i64, i64, i64, Compute, cublasGemmAlgo_t,
    );
    cublasSgemmStridedBatched_64(
        cublasHandle_t, Op, Op, i64, i64, i64, *const f32, *const f32, i64, i64,
        *const f32, i64, i64, *const f32, *mut f32, i64, i64, i64,
    );
    cublasSgemmBatched_64(
        cublasHandle_t, Op, Op, i64, i64, i64, *const f32, *const *const f32, i64,
        *const *const f32, i64, *const f32, *const *mut f32, i64, i64,
    );
    cublasSgemv_v2_64(
        cublasHandle_t, Op, i64, i64, *const f32, *const f32, i64, *const f32, i64,
        *const f32, *mut f32, i64,
    );
    cublasSsyrk_v2_64(
        cublasHandle_t, Fill, Op, i64, i64, *const f32, *const f32, i64, *const f32, *mut f32, i64,
    );
    cublasStrsm_v2_64(
        cublasHandle_t, Side, Fill, Op, Diagonal, i64, i64,
        *const f32, *const f32, i64, *mut f32, i64,
    );
    cublasDgemmStridedBatched_64(
        cublasHandle_t, Op, Op, i64, i64, i64, *const f64, *const f64, i64, i64,
        *const f64, i64, i64, *const f64, *mut f64, i64, i64, i64,
    );
    cublasDgemmBatched_64(
        cublasHandle_t, Op, Op, i64, i64, i64, *const f64, *const *const f64, i64,
        *const *const f64, i64, *const f64, *const *mut f64, i64, i64,
    );
    cublasDgemv_v2_64(
        cublasHandle_t, Op, i64, i64, *const f64, *const f64, i64, *const f64, i64,
        *const f64, *mut f64, i64,
    );
    cublasDsyrk_v2_64(
        cublasHandle_t, Fill, Op, i64, i64, *const f64, *const f64, i64, *const f64, *mut f64, i64,
    );
    cublasDtrsm_v2_64(
        cublasHandle_t, Side, Fill, Op, Diagonal, i64, i64,
        *const f64, *const f64, i64, *mut f64, i64,
    );
});

impl Functions {
    fn fail(&self, call: &'static str, status: Status) -> Result<()> {
        let shortages = [cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED as Status];
        table::fail(call, status, table::name_of(status, self.cublasGetStatusName), &shortages)
    }
}

/// The loaded library.
pub(crate) struct Cublas(Functions);

impl Cublas {
    pub(crate) fn get(search: &Search, driver: &Driver) -> Result<&'static Self> {
        static CUBLAS: OnceCell<Cublas> = OnceCell::new();
        CUBLAS.get_or_try_init(|| {
            let majors = driver.usable_majors();
            let library = search.open_versioned("libcublas", majors, "libcublasLt");
            let functions = library.and_then(Functions::resolve);
            functions
                .map(Self)
                .map_err(|cause| missing("cuBLAS", ["libcublas", "nvidia-cublas"], majors, &cause))
        })
    }

    fn property(&self, property: libraryPropertyType) -> c_int {
        let mut value = 0;
        // SAFETY: the pointer is to a live local. The call fails only for an unknown property.
        unsafe { (self.0.cublasGetProperty)(property, &raw mut value) };
        value
    }

    /// The major version of the CUDA that this cuBLAS came with.
    pub(crate) fn major(&self) -> u32 {
        self.property(libraryPropertyType::MAJOR_VERSION) as u32
    }

    pub(crate) fn file(&self) -> String {
        file_of(self.0.cublasGetProperty as *const c_void)
    }

    pub(crate) fn describe(&self) -> String {
        use libraryPropertyType::{MINOR_VERSION, PATCH_LEVEL};
        let [minor, patch] = [MINOR_VERSION, PATCH_LEVEL].map(|property| self.property(property));
        format!("{}.{minor}.{patch}, {}", self.major(), self.file())
    }
}

/// C = alpha A B + beta C, with shapes that agree and a column-major C.
pub(crate) struct Gemm {
    scalars: [f64; 2],
    views: [Located; 3],
}

impl Gemm {
    pub(crate) fn new(alpha: f64, a: Located, b: Located, beta: f64, c: Located) -> Self {
        assert_eq!((a.at.batch, a.at.rows, a.at.cols), (c.at.batch, c.at.rows, b.at.rows));
        assert_eq!((b.at.batch, b.at.cols), (c.at.batch, c.at.cols));
        assert_eq!([a.precision, b.precision], [c.precision; 2]);
        // cuBLAS writes columns. A row-major C is the column-major Cᵀ = Bᵀ Aᵀ.
        let views =
            if is_column_major(c.at) { [a, b, c] } else { [b, a, c].map(Located::transposed) };
        Self { scalars: [alpha, beta], views }
    }

    pub(crate) fn alpha(&self) -> f64 {
        self.scalars[0]
    }

    pub(crate) fn views(&self) -> [Located; 3] {
        self.views
    }

    fn sizes(&self) -> [i64; 3] {
        let [a, _, c] = self.views;
        [c.at.rows, c.at.cols, a.at.cols].map(|size| size as i64)
    }
}

/// What a product on the tensor cores reads.
pub(crate) enum Factors {
    /// Its own factors, which cuBLAS may round to TF32.
    Floats,
    /// Copies of them, whose strides count bfloat16s.
    Bfloats([Located; 2]),
}

/// Calls the single or the double function. The named scalars become pointers to that type.
macro_rules! by_precision {
    ($handle:expr, $precision:expr, $single:ident | $double:ident, [$($scalar:ident),*], $arguments:tt) => {
        match $precision {
            Precision::Single => by_precision!(@as f32, $handle, $single, [$($scalar),*], $arguments),
            Precision::Double => by_precision!(@as f64, $handle, $double, [$($scalar),*], $arguments),
        }
    };
    (@as $element:ty, $handle:expr, $function:ident, [$($scalar:ident),*], ($($argument:expr),* $(,)?)) => {{
        $(let $scalar = &($scalar as $element);)*
        call!($handle.functions, $function($handle.handle.raw(), $($argument),*))
    }};
}

/// A cuBLAS handle that works on one stream, and must be dropped before it. Its default math mode
/// is full precision: no TF32.
pub(crate) struct Handle {
    handle: Owned<cublasHandle_t>,
    functions: &'static Functions,
}

impl Handle {
    pub(crate) fn new(device: &Shared, stream: &Stream) -> Result<Self> {
        let (functions, context) =
            (&Cublas::get(&device.search, device.driver)?.0, &device.context);
        let _entered = context.enter()?;
        // SAFETY: these are its constructor and its destructor, and the stream is alive.
        unsafe {
            let create = |raw| call!(functions, cublasCreate_v2(raw));
            let handle = Owned::create(context, create, functions.cublasDestroy_v2)?;
            call!(functions, cublasSetStream_v2(handle.raw(), stream.raw().cast()))?;
            Ok(Self { handle, functions })
        }
    }

    pub(crate) fn multiply(&mut self, product: &Gemm, _: &Entered) -> Result<()> {
        let ([alpha, beta], [left, right, out]) = (product.scalars, product.views);
        let ([m, n, k], batch) = (product.sizes(), out.at.batch as i64);
        if batch == 1 && n == 1 {
            return self.gemv(product.scalars, [left, right, out]);
        } else if batch == 1 && m == 1 {
            return self.gemv(product.scalars, [right, left, out].map(Located::transposed));
        }
        let [a, b, c] = product.views.map(Argument::new);
        // SAFETY: the views were located, and their shapes agree. The scalars are read at once.
        unsafe {
            by_precision!(
                self,
                out.precision,
                cublasSgemmStridedBatched_64 | cublasDgemmStridedBatched_64,
                [alpha, beta],
                (
                    a.op,
                    b.op,
                    m,
                    n,
                    k,
                    alpha,
                    a.address as _,
                    a.leading,
                    a.stride,
                    b.address as _,
                    b.leading,
                    b.stride,
                    beta,
                    c.address as _,
                    c.leading,
                    c.stride,
                    batch,
                )
            )
        }
    }

    pub(crate) fn multiply_rounded(
        &mut self,
        product: &Gemm,
        factors: Factors,
        _: &Entered,
    ) -> Result<()> {
        use cudaDataType::{CUDA_R_16BF, CUDA_R_32F};
        let ([left, right, out], [m, n, k]) = (product.views, product.sizes());
        assert_eq!(out.precision, Precision::Single);
        let ([left, right], kind, compute) = match factors {
            Factors::Floats => ([left, right], CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F_FAST_TF32),
            Factors::Bfloats(copies) => (copies, CUDA_R_16BF, Compute::CUBLAS_COMPUTE_32F),
        };
        let ([a, b, c], [alpha, beta]) =
            ([left, right, out].map(Argument::new), product.scalars.map(|it| it as f32));
        // SAFETY: as in `multiply`.
        unsafe {
            call! { self.functions, cublasGemmStridedBatchedEx_64(
                self.handle.raw(), a.op, b.op, m, n, k, (&raw const alpha).cast(),
                a.address as _, kind, a.leading, a.stride, b.address as _, kind, b.leading, b.stride,
                (&raw const beta).cast(), c.address as _, CUDA_R_32F, c.leading, c.stride,
                out.at.batch as i64, compute, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            ) }
        }
    }

    /// x and y are columns.
    fn gemv(&mut self, [alpha, beta]: [f64; 2], [matrix, x, y]: [Located; 3]) -> Result<()> {
        let (a, [x_step, y_step]) =
            (Argument::new(matrix), [x, y].map(|it| it.at.row_stride.max(1)));
        let stored = if a.op == Op::CUBLAS_OP_N { matrix.at } else { matrix.at.transposed() };
        // SAFETY: as in `multiply`.
        unsafe {
            by_precision!(
                self,
                y.precision,
                cublasSgemv_v2_64 | cublasDgemv_v2_64,
                [alpha, beta],
                (
                    a.op,
                    stored.rows as i64,
                    stored.cols as i64,
                    alpha,
                    a.address as _,
                    a.leading,
                    x.address as _,
                    x_step as i64,
                    beta,
                    y.address as _,
                    y_step as i64,
                )
            )
        }
    }

    /// # Safety
    /// At `lists` on the device are the addresses of `count` As, then Bs, then Cs, of located
    /// products that differ from `form` in nothing else.
    pub(crate) unsafe fn multiply_listed(
        &mut self,
        form: &Gemm,
        lists: u64,
        count: usize,
        _: &Entered,
    ) -> Result<()> {
        let ([alpha, beta], [m, n, k]) = (form.scalars, form.sizes());
        let ([a, b, c], list) =
            (form.views.map(Argument::new), |i: u64| lists + 8 * i * count as u64);
        // SAFETY: the caller's promise.
        unsafe {
            by_precision!(
                self,
                form.views[2].precision,
                cublasSgemmBatched_64 | cublasDgemmBatched_64,
                [alpha, beta],
                (
                    a.op,
                    b.op,
                    m,
                    n,
                    k,
                    alpha,
                    list(0) as _,
                    a.leading,
                    list(1) as _,
                    b.leading,
                    beta,
                    list(2) as _,
                    c.leading,
                    count as i64,
                )
            )
        }
    }

    /// One triangle of C = alpha A Aᵀ + beta C.
    pub(crate) fn syrk(
        &mut self,
        alpha: f64,
        left: Located,
        beta: f64,
        out: Located,
        triangle: Triangle,
        _: &Entered,
    ) -> Result<()> {
        assert_eq!(
            (out.at.rows, out.at.cols, out.precision),
            (left.at.rows, left.at.rows, left.precision)
        );
        let [a, c] = [left, out].map(Argument::new);
        // SAFETY: as in `multiply`.
        unsafe {
            by_precision!(
                self,
                out.precision,
                cublasSsyrk_v2_64 | cublasDsyrk_v2_64,
                [alpha, beta],
                (
                    c.fill(triangle),
                    a.op,
                    left.at.rows as i64,
                    left.at.cols as i64,
                    alpha,
                    a.address as _,
                    a.leading,
                    beta,
                    c.address as _,
                    c.leading,
                )
            )
        }
    }

    /// Replaces B with the X for which A X = B.
    pub(crate) fn solve_triangular(
        &mut self,
        matrix: Located,
        (triangle, has_unit_diagonal): (Triangle, bool),
        sides: Located,
        _: &Entered,
    ) -> Result<()> {
        let (order, precision) = (sides.at.rows, sides.precision);
        assert_eq!((matrix.at.rows, matrix.at.cols, matrix.precision), (order, order, precision));
        // A row-major X is the column-major Xᵀ for which Xᵀ Aᵀ = Bᵀ.
        let (side, matrix, triangle, sides) = if is_column_major(sides.at) {
            (Side::CUBLAS_SIDE_LEFT, matrix, triangle, sides)
        } else {
            (
                Side::CUBLAS_SIDE_RIGHT,
                matrix.transposed(),
                triangle.transposed(),
                sides.transposed(),
            )
        };
        let ([a, b], one) = ([matrix, sides].map(Argument::new), 1.0f64);
        let diagonal = if has_unit_diagonal {
            Diagonal::CUBLAS_DIAG_UNIT
        } else {
            Diagonal::CUBLAS_DIAG_NON_UNIT
        };
        // SAFETY: as in `multiply`.
        unsafe {
            by_precision!(
                self,
                precision,
                cublasStrsm_v2_64 | cublasDtrsm_v2_64,
                [one],
                (
                    side,
                    a.fill(triangle),
                    a.op,
                    diagonal,
                    sides.at.rows as i64,
                    sides.at.cols as i64,
                    one,
                    a.address as _,
                    a.leading,
                    b.address as _,
                    b.leading,
                )
            )
        }
    }
}

/// A view in cuBLAS's terms.
struct Argument {
    op: Op,
    address: u64,
    leading: i64,
    stride: i64,
}

impl Argument {
    fn new(Located { address, at, .. }: Located) -> Self {
        let (op, stored) = if is_column_major(at) {
            (Op::CUBLAS_OP_N, at)
        } else {
            (Op::CUBLAS_OP_T, at.transposed())
        };
        assert!(is_column_major(stored), "cuBLAS cannot read {at:?}");
        let leading = stored.rows.max(stored.col_stride as usize) as i64;
        Self { op, address, leading, stride: at.batch_stride as i64 }
    }

    /// Where a triangle of the view lies in what is stored.
    fn fill(&self, triangle: Triangle) -> Fill {
        if (triangle == Triangle::Lower) == (self.op == Op::CUBLAS_OP_N) {
            Fill::CUBLAS_FILL_MODE_LOWER
        } else {
            Fill::CUBLAS_FILL_MODE_UPPER
        }
    }
}

fn is_column_major(view: Strided) -> bool {
    view.row_stride == 1 && view.col_stride >= if view.cols == 1 { 1 } else { view.rows as isize }
}
