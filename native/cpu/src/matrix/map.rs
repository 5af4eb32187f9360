//! Element-wise functions.
//!
//! All work is in `f64`. For `f32` arithmetic and square roots, rounding that gives the same bits,
//! and the compiler uses the narrower instructions.

use std::slice;

use firesteel_core::operation::{Function, Map, Term, is_crosswise};
use firesteel_core::{Access, Element, Precision};

use super::buffer::{Buffer, raw};
use super::tiles::{Elements, Grid, Patch, TILE};
use super::typed;
use crate::WorkerPool;
use crate::elementary::{clip, exp, log, power, sigmoid, tanh};
use crate::simd::vectorized;

pub(super) fn map(workers: &WorkerPool, map: Map, buffers: &[Buffer<'_>]) {
    let map = map.by_lines();
    match map.terms[0] {
        Term::View(x) if x.precision != map.out.precision => {
            let from = Elements::new(x, Access::Read, buffers);
            let to = Elements::new(map.out, Access::Write, buffers);
            // SAFETY: views of two precisions share nothing, and patches are disjoint.
            each_patch(
                workers,
                &map,
                || [0.0; TILE],
                |patch, tile| unsafe {
                    from.load(patch, tile);
                    to.store(patch, tile);
                },
            );
        }
        _ => typed!(map.out.precision, map_alike(workers, map, buffers)),
    }
}

/// Shares out the patches that are to be written.
fn each_patch<M>(
    workers: &WorkerPool,
    map: &Map,
    start: impl Fn() -> M + Sync,
    compute: impl Fn(&Patch, &mut M) + Sync,
) {
    let is_square = map.inputs().any(|view| is_crosswise(view.at));
    Grid::new(map.out.at, TILE, is_square).share(workers, start, |patch, memory| {
        let Some(triangle) = map.triangle else { return compute(patch, memory) };
        let (rows, cols) = (&patch.rows, &patch.cols);
        if triangle.holds(rows.start, cols.end - 1) && triangle.holds(rows.end - 1, cols.start) {
            return compute(patch, memory);
        }
        for row in rows.clone() {
            let inside = triangle.columns(row, cols.clone());
            if !inside.is_empty() {
                compute(&Patch { rows: row..row + 1, cols: inside }, memory);
            }
        }
    });
}

/// A map whose inputs have the precision of its output.
fn map_alike<T: Element>(workers: &WorkerPool, map: Map, buffers: &[Buffer<'_>]) {
    let out = raw::<T>(map.out, Access::Write, buffers);
    let inputs = map.terms.map(|term| match term {
        Term::View(view) => Some(raw::<T>(view, Access::Read, buffers)),
        Term::Scalar(_) => None,
    });
    let tile_of =
        |term| [if let Term::Scalar(it) = term { T::from_f64(it) } else { T::ZERO }; TILE];
    let start = || (map.terms.map(tile_of), [T::ZERO; TILE]);
    each_patch(workers, &map, start, |patch, (tiles, results)| {
        let (count, mut terms) = (patch.len(), [&[][..]; 3]);
        for ((term, input), tile) in terms.iter_mut().zip(inputs).zip(tiles) {
            *term = match input {
                // SAFETY: the only input that is written is the output, each patch by one thread,
                // and not until the results are complete.
                Some(input) => unsafe { input.read(patch, tile) },
                None => &tile[..count],
            };
        }
        let is_apart = |&start: &*mut T| {
            terms.iter().all(|it| it.as_ptr().addr().abs_diff(start.addr()) >= size_of_val(*it))
        };
        // SAFETY: patches are disjoint, and the slice shares nothing with the terms.
        unsafe {
            if let Some(start) = out.packed(patch).filter(is_apart) {
                return apply(map.function, terms, slice::from_raw_parts_mut(start, count));
            }
            apply(map.function, terms, &mut results[..count]);
            out.write(patch, results);
        }
    });
}

#[inline(never)]
fn apply<T: Element>(function: Function, [x, y, z]: [&[T]; 3], out: &mut [T]) {
    macro_rules! each {
        (|$x:tt, $y:tt, $z:tt| $value:expr) => {
            vectorized!(for (((out, x), y), z) in out.iter_mut().zip(x).zip(y).zip(z) {
                let ($x, $y, $z) = (x.to_f64(), y.to_f64(), z.to_f64());
                *out = T::from_f64($value);
            })
        };
    }
    let flag = |holds: bool| if holds { 1.0 } else { 0.0 };
    match function {
        Function::Copy => out.copy_from_slice(x),
        Function::Add => each!(|x, y, _| x + y),
        Function::Subtract => each!(|x, y, _| x - y),
        Function::Multiply => each!(|x, y, _| x * y),
        Function::Divide => each!(|x, y, _| x / y),
        Function::Axpy => each!(|x, y, z| z * x + y),
        Function::Power => each!(|x, y, _| power::<T>(x, y)),
        Function::Minimum => each!(|x, y, _| if (x < y) | x.is_nan() { x } else { y }),
        Function::Maximum => each!(|x, y, _| if (x > y) | x.is_nan() { x } else { y }),
        Function::Clip => each!(|x, y, z| clip(x, y, z)),
        Function::Less => each!(|x, y, _| flag(x < y)),
        Function::LessOrEqual => each!(|x, y, _| flag(x <= y)),
        Function::Equal => each!(|x, y, _| flag(x == y)),
        Function::NotEqual => each!(|x, y, _| flag(x != y)),
        Function::Where => each!(|x, y, z| if x == 0.0 { z } else { y }),
        Function::Abs => each!(|x, _, _| x.abs()),
        Function::ShiftedExp => each!(|x, y, _| exp::<T>(x - y)),
        Function::Exp => each!(|x, _, _| exp::<T>(x)),
        Function::Log => each!(|x, _, _| log::<T>(x)),
        Function::Sqrt => each!(|x, _, _| x.sqrt()),
        Function::Sigmoid => each!(|x, _, _| sigmoid::<T>(x)),
        Function::Tanh => each!(|x, _, _| tanh::<T>(x)),
        Function::Relu => each!(|x, _, _| if x < 0.0 { 0.0 } else { x }),
    }
}
