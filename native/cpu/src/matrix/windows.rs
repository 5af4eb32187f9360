//! Windows over images: im2col, col2im and pooling, one plane at a time.

use std::ops::Range;
use std::slice;

use firesteel_core::images::{Pool, Pooling, Unfolding, Windows};
use firesteel_core::operation::View;
use firesteel_core::{Access, Element};

use super::buffer::{Buffer, raw};
use super::tiles::{TASK, threads_for};
use crate::WorkerPool;

/// Visits the same plane of each input and of the output, which are packed and do not overlap.
fn each_plane<T: Element, const N: usize>(
    workers: &WorkerPool,
    planes: usize,
    (inputs, out): ([View; N], View),
    buffers: &[Buffer<'_>],
    visit: impl Fn([&[T]; N], &mut [T]) + Sync,
) {
    let elements = inputs.iter().map(|view| view.at.len()).fold(out.at.len(), usize::max);
    let inputs = inputs.map(|view| raw::<T>(view, Access::Read, buffers));
    let (out, step) = (raw::<T>(out, Access::Write, buffers), TASK.div_ceil(elements / planes));
    workers.team(threads_for(elements)).run(planes.div_ceil(step), &|task| {
        for plane in task * step..planes.min((task + 1) * step) {
            let part = |whole: crate::raw::Raw<T>| {
                let length = whole.view.len() / planes;
                (whole.base.at(whole.view.offset + plane * length), length)
            };
            // SAFETY: the views fit their memory, and each plane of the output is one task's.
            unsafe {
                let read = inputs.map(part).map(|it| slice::from_raw_parts(it.0, it.1));
                visit(read, slice::from_raw_parts_mut(part(out).0, part(out).1));
            }
        }
    });
}

/// For each tap and row of positions: where its line starts among a plane's columns, the part of the
/// line that is on pixels, and the first of those pixels.
fn each_line(unfolding: &Unfolding, mut visit: impl FnMut(usize, Range<usize>, usize)) {
    let (Windows { down, across, .. }, band) = (unfolding.windows, &unfolding.band);
    let (width, mut start) = (across.positions(), 0);
    for tap_row in 0..down.window {
        let rows = down.positions_inside(tap_row);
        for tap_col in 0..across.window {
            let cols = across.positions_inside(tap_col);
            for row in band.clone() {
                if rows.contains(&row) && !cols.is_empty() {
                    let y = row * down.stride + tap_row - down.padding;
                    let x = cols.start * across.stride + tap_col - across.padding;
                    visit(start, cols.clone(), y * across.size + x);
                } else {
                    visit(start, 0..0, 0);
                }
                start += width;
            }
        }
    }
}

pub(super) fn unfold<T: Element>(
    workers: &WorkerPool,
    unfolding: &Unfolding,
    buffers: &[Buffer<'_>],
) {
    let (across, views) = (unfolding.windows.across, ([unfolding.images], unfolding.columns));
    let width = across.positions();
    each_plane(
        workers,
        unfolding.checked_planes(),
        views,
        buffers,
        |[image]: [&[T]; 1], columns| {
            each_line(unfolding, |start, inside, pixel| {
                let line = &mut columns[start..][..width];
                line[..inside.start].fill(T::ZERO);
                line[inside.end..].fill(T::ZERO);
                if across.stride == 1 {
                    line[inside.clone()].copy_from_slice(&image[pixel..][..inside.len()]);
                } else {
                    let pixels = image[pixel..].iter().step_by(across.stride);
                    line[inside].iter_mut().zip(pixels).for_each(|(to, from)| *to = *from);
                }
            });
        },
    );
}

pub(super) fn fold<T: Element>(
    workers: &WorkerPool,
    unfolding: &Unfolding,
    buffers: &[Buffer<'_>],
) {
    let (stride, views) =
        (unfolding.windows.across.stride, ([unfolding.columns], unfolding.images));
    each_plane(
        workers,
        unfolding.checked_planes(),
        views,
        buffers,
        |[columns]: [&[T]; 1], image| {
            if unfolding.band.start == 0 {
                image.fill(T::ZERO);
            }
            each_line(unfolding, |start, inside, pixel| {
                let (line, pixels) = (&columns[start..][inside], image[pixel..].iter_mut());
                let add = |(to, from): (&mut T, &T)| *to = *to + *from;
                // Only a loop with no step is vectorised.
                if stride == 1 {
                    pixels.zip(line).for_each(add);
                } else {
                    pixels.step_by(stride).zip(line).for_each(add);
                }
            });
        },
    );
}

/// The pixels under the window at each position in turn, as indices into a plane.
fn each_window(windows: Windows) -> impl Iterator<Item = impl Iterator<Item = usize>> {
    let Windows { down, across, .. } = windows;
    (0..down.positions()).flat_map(move |row| {
        (0..across.positions()).map(move |col| {
            let cols = across.pixels(col..col + 1);
            let line = move |y| y * across.size + cols.start..y * across.size + cols.end;
            down.pixels(row..row + 1).flat_map(line)
        })
    })
}

fn greatest<T: Element>(image: &[T], pixels: impl Iterator<Item = usize>) -> usize {
    let beats = |new: f64, old: f64| new > old || (new.is_nan() && !old.is_nan());
    let choose = |old: usize, new: usize| {
        if beats(image[new].to_f64(), image[old].to_f64()) { new } else { old }
    };
    pixels.reduce(choose).expect("the padding is less than the window")
}

pub(super) fn pool<T: Element>(workers: &WorkerPool, pool: &Pool, buffers: &[Buffer<'_>]) {
    let &Pool { pooling, windows, images, outputs, image_gradient } = pool;
    let (planes, taps) = (pool.checked_planes(), windows.taps() as f64);
    let Some(image_gradient) = image_gradient else {
        return each_plane(
            workers,
            planes,
            ([images], outputs),
            buffers,
            |[image]: [&[T]; 1], out| {
                for (out, pixels) in out.iter_mut().zip(each_window(windows)) {
                    *out = match pooling {
                        Pooling::Max => image[greatest(image, pixels)],
                        Pooling::Average => T::from_f64(
                            pixels.map(|pixel| image[pixel].to_f64()).sum::<f64>() / taps,
                        ),
                    };
                }
            },
        );
    };
    let views = ([images, outputs], image_gradient);
    each_plane(workers, planes, views, buffers, |[image, gradient]: [&[T]; 2], out| {
        out.fill(T::ZERO);
        for (&gradient, pixels) in gradient.iter().zip(each_window(windows)) {
            let mut add = |pixel: usize, value: T| out[pixel] = out[pixel] + value;
            match pooling {
                Pooling::Max => add(greatest(image, pixels), gradient),
                Pooling::Average => {
                    let share = T::from_f64(gradient.to_f64() / taps);
                    pixels.for_each(|pixel| add(pixel, share));
                }
            }
        }
    });
}
