//! Exact tests for shared elements. Comparing spans is not enough: blocked algorithms pass
//! interleaved but disjoint parts of one array.

use std::ops::Range;

use crate::{Error, Result, Strided};

/// An index that `view` holds twice.
pub(crate) fn repeated_index(view: Strided) -> Result<Option<usize>> {
    if view.is_empty() || is_nested(view) {
        return Ok(None);
    }
    let mut marks = Marks::new(span(view))?;
    Ok(runs(view).find_map(|run| {
        let repeated = marks.first_in(&run);
        marks.set(&run);
        repeated
    }))
}

/// An index that both views hold.
pub(crate) fn shared_index(first: Strided, second: Strided) -> Result<Option<usize>> {
    let common = intersection(&span(first), &span(second));
    if common.is_empty() {
        return Ok(None);
    }
    let mut marks = Marks::new(common)?;
    runs(first).for_each(|run| marks.set(&run));
    Ok(runs(second.distinct()).find_map(|run| marks.first_in(&run)))
}

/// Whether each stride steps over all that the smaller ones reach, as nearly every layout's does.
fn is_nested(view: Strided) -> bool {
    let mut axes = [
        (view.col_stride, view.cols),
        (view.row_stride, view.rows),
        (view.batch_stride, view.batch),
    ]
    .map(|(stride, count)| (stride.unsigned_abs(), count));
    axes.sort_unstable();
    let mut reach = 0;
    axes.into_iter().all(|(stride, count)| {
        let clears = count == 1 || stride > reach;
        reach += stride * (count - 1);
        clears
    })
}

fn span(view: Strided) -> Range<usize> {
    let span = view.span();
    span.start as usize..span.end as usize
}

fn intersection(first: &Range<usize>, second: &Range<usize>) -> Range<usize> {
    first.start.max(second.start)..first.end.min(second.end)
}

/// The view's elements, as ranges of consecutive indices.
fn runs(view: Strided) -> impl Iterator<Item = Range<usize>> {
    let view = view.by_lines();
    let length = if view.col_stride == 1 { view.cols } else { 1 };
    (0..view.batch * view.rows).flat_map(move |line| {
        (0..view.cols).step_by(length).map(move |col| {
            let start = view.index(line / view.rows, line % view.rows, col);
            start..start + length
        })
    })
}

/// One bit for each index in a range.
struct Marks {
    covered: Range<usize>,
    words: Vec<u64>,
}

impl Marks {
    fn new(covered: Range<usize>) -> Result<Self> {
        let count = covered.len().div_ceil(64);
        let mut words = Vec::new();
        words.try_reserve_exact(count).map_err(|_| {
            Error::OutOfMemory(format!("no {} bytes to check the operands for overlap", count * 8))
        })?;
        words.resize(count, 0);
        Ok(Self { covered, words })
    }

    /// The words that `run` touches, each with a mask of its bits there.
    fn masks(&self, run: &Range<usize>) -> impl Iterator<Item = (usize, u64)> + use<> {
        let run = intersection(run, &self.covered);
        let start = run.start - self.covered.start;
        let end = start + run.len();
        let words = if run.is_empty() { 0..0 } else { start / 64..end.div_ceil(64) };
        words.map(move |word| {
            let bits = intersection(&(start..end), &(word * 64..word * 64 + 64));
            (word, (u64::MAX >> (64 - bits.len())) << (bits.start % 64))
        })
    }

    fn set(&mut self, run: &Range<usize>) {
        self.masks(run).for_each(|(word, mask)| self.words[word] |= mask);
    }

    fn first_in(&self, run: &Range<usize>) -> Option<usize> {
        self.masks(run).find_map(|(word, mask)| {
            let hits = self.words[word] & mask;
            (hits != 0).then(|| self.covered.start + word * 64 + hits.trailing_zeros() as usize)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::strided::tests::{indices, random_view};

    #[test]
    fn agrees_with_listing_every_index() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let (first, second) = (random_view(&mut random), random_view(&mut random));
            let (these, those) = (indices(first), indices(second));
            let shared = |index: &usize| these.contains(index) && those.contains(index);
            match shared_index(first, second).unwrap() {
                Some(index) => assert!(shared(&index)),
                None => assert!(!these.iter().any(shared)),
            }
            let repeated = |index: &usize| these.iter().filter(|&i| i == index).count() > 1;
            match repeated_index(first).unwrap() {
                Some(index) => assert!(repeated(&index)),
                None => assert!(!these.iter().any(repeated)),
            }
        }
    }

    #[test]
    fn long_runs_meet_at_their_last_element() {
        let left = Strided::row_major(0, 3, 200, 400);
        assert_eq!(shared_index(left, Strided::row_major(200, 3, 200, 400)), Ok(None));
        assert_eq!(shared_index(left, Strided::row_major(199, 3, 200, 400)), Ok(Some(199)));
    }
}
