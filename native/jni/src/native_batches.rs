//! `dev.firesteel.internal.jni.NativeBatches`

use firesteel_core::blas::{self, Sizes};
use firesteel_core::{HostArray, Result, ranges, require, zeroed};
use firesteel_cpu::{rank_rows, square_rows};
use jni::objects::{JObject, JPrimitiveArray as Array};
use jni::sys::{jint, jlong};

use crate::arrays::Arrays;
use crate::native_blas::matrix;
use crate::native_context;
use crate::native_library::natives;
use crate::results::Results;

/// This many values stay in the first level of the cache between their copy and their use.
const PIECE_VALUES: usize = 2 << 10;

/// What `reduce` appends for the first rows of an array, which it is shown a few at a time.
fn reduced(
    array: &dyn HostArray<f64>,
    [rows, width]: [usize; 2],
    reduce: impl Fn(&[f64], &mut Vec<f64>),
) -> Result<Vec<f64>> {
    require!(width > 0 && rows <= array.length() / width, "{rows} rows of {width} are too many");
    let mut piece = zeroed(PIECE_VALUES.div_ceil(width) * width)?;
    let mut results = Vec::new();
    for values in ranges(0..rows * width, piece.len()) {
        array.read(values.start, &mut piece[..values.len()])?;
        reduce(&piece[..values.len()], &mut results);
    }
    Ok(results)
}

natives! {
    "multiply" "(JIII[D[D[D)V"
    fn multiply(
        jvm, context: jlong, m: jint, n: jint, k: jint,
        rows: Array<'local, f64>, model: Array<'local, f64>, products: Array<'local, f64>,
    ) -> () {
        let (context, arrays) = (native_context::get(context)?, Arrays::new(jvm));
        require!(m.min(n).min(k) > 0, "a product of rows is empty");
        let [a, b, c] = arrays.operands([("rows", &rows), ("model", &model), ("products", &products)])?;
        let [a, b, c] = [(&a, k), (&b, n), (&c, n)]
            .map(|(array, cols)| matrix(array, [true, false], [0, cols, 0]));
        context.run_transform(&blas::gemm(Sizes { batch: 1, m, n, k }, 1.0, a, b, 0.0, c)?)
    }

    "square" "(II[D[D)V"
    fn square(jvm, m: jint, k: jint, rows: Array<'local, f64>, squares: JObject<'local>) -> () {
        let (arrays, shape @ [_, width]) = (Arrays::new(jvm), [m as usize, k as usize]);
        let all = reduced(&arrays.get("rows", &rows)?, shape, |it, to| square_rows(it, width, to))?;
        Results::new(jvm, &squares)?.write(0, &all)
    }

    "rank" "(I[D[D[D)V"
    fn rank(
        jvm, m: jint, products: Array<'local, f64>, constants: Array<'local, f64>,
        ranks: JObject<'local>,
    ) -> () {
        let arrays = Arrays::new(jvm);
        let products = arrays.get("products", &products)?;
        let constants = arrays.get("constants", &constants)?.to_vec()?;
        let shape = [m as usize, constants.len()];
        let all = reduced(&products, shape, |it, to| rank_rows(it, &constants, to))?;
        Results::new(jvm, &ranks)?.write(0, &all)
    }
}
