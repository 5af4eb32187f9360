//! Element-wise functions, and the softmax of rows.
//!
//! All work is in `f64`. For `f32` arithmetic and square roots, rounding that gives the same bits.

use firesteel_core::logistic::sigmoid;
use firesteel_core::operation::{Function, Map, Term, View, is_crosswise};
use firesteel_core::{Access, ranges};

use super::buffer::Buffer;
use super::reduce::greatest;
use super::tiles::{Elements, Grid, Patch, TASK, TILE, threads_for};
use crate::WorkerPool;

/// A wider row of a softmax is read three times, rather than copied whole.
const WIDEST_ROW: usize = 256 << 10;

pub(super) fn map(workers: &WorkerPool, map: Map, buffers: &[Buffer<'_>]) {
    let map = map.by_lines();
    let precision = map.precision();
    let terms = map.terms.map(|term| match term {
        Term::View(view) => Ok(Elements::new(view, Access::Read, buffers)),
        Term::Scalar(value) => Err(precision.round(value)),
    });
    let (out, alpha) = (Elements::new(map.out, Access::Write, buffers), precision.round(map.alpha));
    let compute = |patch: &Patch, [x, y]: [&mut [f64]; 2]| {
        let (x, y) = (&mut x[..patch.len()], &mut y[..patch.len()]);
        for (term, values) in terms.iter().zip([&mut *x, y]) {
            match *term {
                // SAFETY: the only input that is written is the output, each patch by one thread.
                Ok(elements) => unsafe { elements.load(patch, values) },
                Err(scalar) => values.fill(scalar),
            }
        }
        apply(map.function, alpha, x, y);
        // SAFETY: patches are disjoint.
        unsafe { out.store(patch, x) }
    };
    let is_square = map.inputs().any(|view| is_crosswise(view.at));
    Grid::new(map.out.at, TILE, is_square).share(workers, |patch, [x, y]| {
        let Some(triangle) = map.triangle else { return compute(patch, [x, y]) };
        for row in patch.rows.clone() {
            let mut inside = patch.cols.clone().filter(|&col| triangle.holds(row, col));
            if let Some(first) = inside.next() {
                let cols = first..inside.next_back().unwrap_or(first) + 1;
                compute(&Patch { rows: row..row + 1, cols }, [x, y]);
            }
        }
    });
}

fn apply(function: Function, alpha: f64, x: &mut [f64], y: &[f64]) {
    #[inline(always)]
    fn each(x: &mut [f64], y: &[f64], function: impl Fn(f64, f64) -> f64) {
        x.iter_mut().zip(y).for_each(|(x, y)| *x = function(*x, *y));
    }
    match function {
        Function::Copy => {}
        Function::Add => each(x, y, |x, y| x + y),
        Function::Subtract => each(x, y, |x, y| x - y),
        Function::Multiply => each(x, y, |x, y| x * y),
        Function::Divide => each(x, y, |x, y| x / y),
        Function::Axpy => each(x, y, |x, y| alpha * x + y),
        Function::Exp => each(x, y, |x, _| x.exp()),
        Function::Log => each(x, y, |x, _| x.ln()),
        Function::Sqrt => each(x, y, |x, _| x.sqrt()),
        Function::Sigmoid => each(x, y, |x, _| sigmoid(x)),
        Function::Tanh => each(x, y, |x, _| x.tanh()),
        Function::Relu => each(x, y, |x, _| if x < 0.0 { 0.0 } else { x }),
    }
}

pub(super) fn softmax(workers: &WorkerPool, x: View, out: View, buffers: &[Buffer<'_>]) {
    let (width, threads) = (x.at.cols, threads_for(x.at.len()));
    let bands = Grid::new(x.at, TASK.max(width), false);
    let (x, out) =
        (Elements::new(x, Access::Read, buffers), Elements::new(out, Access::Write, buffers));
    workers.team(threads).run(bands.len(), &|band| {
        let patch = bands.patch(band);
        let mut values = vec![0.0; patch.len().min(WIDEST_ROW)];
        // SAFETY: the only input that is written is the output, and each band by one thread.
        unsafe {
            if width > WIDEST_ROW {
                return softmax_in_pieces(x, out, &patch, &mut values);
            }
            x.load(&patch, &mut values);
            for row in values.chunks_mut(width) {
                let total = exponentiate(row, greatest(row));
                row.iter_mut().for_each(|value| *value /= total);
            }
            out.store(&patch, &mut values);
        }
    });
}

/// # Safety
/// As for [`Elements::load`] and [`Elements::store`].
unsafe fn softmax_in_pieces(x: Elements, out: Elements, row: &Patch, values: &mut [f64]) {
    let mut each_piece = |visit: &mut dyn FnMut(&Patch, &mut [f64])| {
        for cols in ranges(row.cols.clone(), values.len()) {
            let (values, piece) = (&mut values[..cols.len()], Patch { cols, ..row.clone() });
            // SAFETY: the caller's promise.
            unsafe { x.load(&piece, values) };
            visit(&piece, values);
        }
    };
    let (mut shift, mut total) = (f64::NEG_INFINITY, 0.0);
    each_piece(&mut |_, values| shift = shift.max(greatest(values)));
    each_piece(&mut |_, values| total += exponentiate(values, shift));
    each_piece(&mut |piece, values| {
        values.iter_mut().for_each(|value| *value = (*value - shift).exp() / total);
        // SAFETY: the caller's promise.
        unsafe { out.store(piece, values) };
    });
}

/// Replaces each value with exp(value - shift), and sums those.
fn exponentiate(values: &mut [f64], shift: f64) -> f64 {
    values.iter_mut().for_each(|value| *value = (*value - shift).exp());
    // The sum has two levels, which keeps the rounding of a long row small.
    values.chunks(256).map(|part| part.iter().sum::<f64>()).sum()
}
