//! Moves bytes between a host array of any element type and native memory.

use firesteel_core::{Access, HostArray, Result, ranges};

use crate::matrix::Buffer;
use crate::raw::Base;
use crate::stream::Stores;
use crate::transfer::{BYTES_PER_THREAD, MOST_THREADS, PIN_BYTES, STREAMING_BYTES, TASK_BYTES};
use crate::{WorkerPool, stream};

/// Copies all of `native` from the array, or with [`Access::Write`] to it, from byte `start` on.
pub fn copy_array(
    workers: &WorkerPool,
    (array, start): (&dyn HostArray<u8>, usize),
    access: Access,
    native: Buffer<'_>,
) -> Result<()> {
    let native =
        native.cells::<u8>(if access == Access::Read { Access::Write } else { Access::Read });
    let is_long = native.len() >= STREAMING_BYTES;
    ranges(0..native.len(), PIN_BYTES).try_for_each(|window| {
        let (native, bytes) = (&native[window.clone()], window.len());
        let team = workers.team((bytes / BYTES_PER_THREAD).min(MOST_THREADS));
        array.pin(access, &mut |all| {
            let ends = [&all[start + window.start..][..bytes], native].map(Base::new);
            let [from, to] = if access == Access::Read { ends } else { [ends[1], ends[0]] };
            team.run(bytes.div_ceil(TASK_BYTES), &|task| {
                let (at, count) = (task * TASK_BYTES, TASK_BYTES.min(bytes - task * TASK_BYTES));
                // SAFETY: both ends have these bytes, which no other task shares, and a managed
                // array is no part of native memory.
                unsafe {
                    if is_long {
                        stream::copy(
                            from.at(at),
                            to.at(at),
                            count,
                            from.at(at + count),
                            Stores::Streaming,
                        );
                        stream::fence();
                    } else {
                        from.at(at).copy_to_nonoverlapping(to.at(at), count);
                    }
                }
            });
        })
    })
}
