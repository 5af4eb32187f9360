use std::cell::Cell;

/// The dot product of two equally long slices, for calls so short that any set-up would show.
#[inline]
pub fn dot(x: &[Cell<f64>], y: &[Cell<f64>]) -> f64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        // SAFETY: the processor has FMA, and with it AVX.
        return unsafe { dot_fma(x, y) };
    }
    dot_scalar(x, y)
}

/// Four independent sums, so that each addition need not wait for the last.
fn dot_scalar(x: &[Cell<f64>], y: &[Cell<f64>]) -> f64 {
    let ((x_fours, x_rest), (y_fours, y_rest)) = (x.as_chunks::<4>(), y.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (x, y) in x_fours.iter().zip(y_fours) {
        sums = std::array::from_fn(|i| sums[i] + x[i].get() * y[i].get());
    }
    let total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    x_rest.iter().zip(y_rest).fold(total, |total, (x, y)| total + x.get() * y.get())
}

/// Spelt out, because the compiler leaves this loop scalar.
///
/// # Safety
/// The processor has FMA.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "fma")]
fn dot_fma(x: &[Cell<f64>], y: &[Cell<f64>]) -> f64 {
    use std::arch::x86_64::{_mm256_add_pd, _mm256_fmadd_pd, _mm256_loadu_pd, _mm256_setzero_pd};

    let ((x_chunks, x_rest), (y_chunks, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
    // SAFETY: the slice has four elements.
    let load = |chunk: &[Cell<f64>; 16], i: usize| unsafe {
        _mm256_loadu_pd(chunk[4 * i..][..4].as_ptr().cast())
    };
    let mut sums = [_mm256_setzero_pd(); 4];
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        for (i, sum) in sums.iter_mut().enumerate() {
            *sum = _mm256_fmadd_pd(load(x, i), load(y, i), *sum);
        }
    }
    let lanes: [f64; 4] = bytemuck::cast(_mm256_add_pd(
        _mm256_add_pd(sums[0], sums[1]),
        _mm256_add_pd(sums[2], sums[3]),
    ));
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + dot_scalar(x_rest, y_rest)
}
