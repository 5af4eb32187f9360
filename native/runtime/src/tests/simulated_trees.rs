//! The work of trees on a simulated device, which the CPU does on copies of its memory.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use firesteel_core::rows::{Chunk, ChunkLayout};
use firesteel_core::tree::{Page, Placed, PlacedPage, TreeWork};
use firesteel_cpu::trees::{Adder, Binner, SharedSums, advance};

use super::simulated::Memory;

fn read(placed: &Placed<'_, Memory>, bytes: usize) -> Vec<u64> {
    placed.memory.words.lock()[placed.offset / 8..][..bytes / 8].to_vec()
}

fn with_chunk<R>(
    layout: ChunkLayout,
    placed: &Placed<'_, Memory>,
    look: impl FnOnce(Chunk<'_>) -> R,
) -> R {
    look(Chunk { layout, bytes: cast_slice(&read(placed, layout.bytes())) })
}

/// Returns the page's derived columns as `change` leaves them.
fn with_page(page: &PlacedPage<'_, Memory>, change: impl FnOnce(Page<'_>, &mut [u8])) -> Vec<u64> {
    let bins = read(&page.page, page.layout.bytes());
    let mut state =
        page.state.as_ref().map_or(Vec::new(), |it| read(it, page.state_layout.bytes()));
    change(Page { layout: page.layout, bytes: cast_slice(&bins) }, cast_slice_mut(&mut state));
    state
}

/// Computes the work. Only the function that it returns changes the device's memory, and that gives
/// the result.
pub(super) fn prepare(work: &TreeWork<'_, Memory>) -> Box<dyn Fn() -> Vec<u8>> {
    let (mut results, mut writes) = (Vec::<u64>::new(), Vec::new());
    let mut write =
        |to: &Placed<'_, Memory>, words| writes.push((Arc::clone(to.memory), to.offset / 8, words));
    match *work {
        TreeWork::Gather(width, ref columns, rows) => {
            for (layout, placed, row) in rows {
                with_chunk(*layout, placed, |chunk| {
                    results.extend(&chunk.values::<u64>()[row * width..][columns.clone()]);
                    results.push(chunk.targets().nth(*row).unwrap().weight.to_bits());
                });
            }
        }
        TreeWork::Bin(binning, pages) => {
            for page in pages {
                let mut binner = Binner::new(binning, page.layout);
                let mut each = page.chunks.iter();
                let is_sound = each.all(|(layout, it)| {
                    with_chunk(*layout, it, |it| binner.add(it, None, true)).is_ok()
                });
                results.push((!is_sound).into());
                if is_sound {
                    write(&page.page, binner.finish().unwrap().1);
                }
            }
        }
        TreeWork::Advance(setup, stage, pages) => {
            for page in pages {
                let state = with_page(page, |bins, state| {
                    results.extend(cast_slice(&advance(setup, stage, bins, state)));
                });
                write(page.state.as_ref().unwrap(), state);
            }
        }
        TreeWork::Sum(job, pages) => {
            results.resize(job.words, 0);
            let sums = SharedSums::new(job, cast_slice_mut(&mut results));
            for page in pages {
                with_page(page, |bins, state| {
                    Adder::new(job, bins, page.state_layout, state).add(
                        &job.request.trees,
                        0..bins.layout.rows,
                        &sums,
                    );
                });
            }
        }
    }
    Box::new(move || {
        for (memory, start, words) in &writes {
            let words: &Vec<u64> = words;
            memory.words.lock()[*start..][..words.len()].copy_from_slice(words);
        }
        cast_slice(&results).to_vec()
    })
}
