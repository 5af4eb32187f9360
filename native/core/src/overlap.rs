//! Exact tests for shared elements. Comparing spans is not enough: blocked algorithms pass
//! interleaved but disjoint parts of one array.

use std::ops::Range;

use crate::{Result, Strided, ranges, zeroed};

/// The indices that are marked at once, so that the marks do not grow with the array.
const WINDOW: usize = if cfg!(test) { 70 } else { 8 << 20 };

/// An index that `view` holds twice.
pub(crate) fn repeated_index(view: Strided) -> Result<Option<usize>> {
    if view.is_empty() || is_nested(view) {
        return Ok(None);
    }
    search(span(view), |marks| {
        find_in_runs(view, &marks.covered.clone(), &mut |run| {
            let repeated = marks.first_in(run);
            marks.set(run);
            repeated
        })
    })
}

/// An index that both views hold.
pub(crate) fn shared_index(first: Strided, second: Strided) -> Result<Option<usize>> {
    search(intersection(&span(first), &span(second)), |marks| {
        let window = marks.covered.clone();
        find_in_runs(first, &window, &mut |run| {
            marks.set(run);
            None
        });
        find_in_runs(second.distinct(), &window, &mut |run| marks.first_in(run))
    })
}

/// Gives `find` blank marks for each window of a span, until it finds something.
fn search(span: Range<usize>, find: impl Fn(&mut Marks) -> Option<usize>) -> Result<Option<usize>> {
    let windows = ranges(span, WINDOW);
    windows
        .filter_map(|window| Marks::new(window).map(|mut it| find(&mut it)).transpose())
        .next()
        .transpose()
}

/// Each axis's step and length, the smallest step first.
fn axes(view: Strided) -> [(usize, usize); 3] {
    let mut axes = [
        (view.col_stride, view.cols),
        (view.row_stride, view.rows),
        (view.batch_stride, view.batch),
    ]
    .map(|(stride, count)| (stride.unsigned_abs(), count));
    axes.sort_unstable_by_key(|&(stride, count)| (count == 1, stride));
    axes
}

/// Whether each stride steps over all that the smaller ones reach, as nearly every layout's does.
fn is_nested(view: Strided) -> bool {
    let mut reach = 0;
    axes(view).into_iter().all(|(stride, count)| {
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

type Visit<'a> = &'a mut dyn FnMut(&Range<usize>) -> Option<usize>;

/// Visits the ranges of consecutive indices that a view has in or across a window.
fn find_in_runs(view: Strided, window: &Range<usize>, visit: Visit<'_>) -> Option<usize> {
    fn walk(
        start: usize,
        axes: &[(usize, usize)],
        window: &Range<usize>,
        visit: Visit<'_>,
    ) -> Option<usize> {
        let (inner, stride, count) = match *axes {
            [] => return visit(&(start..start + 1)),
            [(1, count)] => return visit(&(start..start + count)),
            [ref inner @ .., (stride, count)] => (inner, stride, count),
        };
        let reach: usize = inner.iter().map(|(stride, count)| stride * (count - 1)).sum();
        let mut steps = 0..count;
        if stride > 0 {
            steps.start = window.start.saturating_sub(start + reach).div_ceil(stride);
            steps.end = count.min(window.end.saturating_sub(start).div_ceil(stride));
        }
        steps.find_map(|step| walk(start + step * stride, inner, window, visit))
    }
    walk(span(view).start, &axes(view), window, visit)
}

/// One bit for each index in a range.
struct Marks {
    covered: Range<usize>,
    words: Vec<u64>,
}

impl Marks {
    fn new(covered: Range<usize>) -> Result<Self> {
        Ok(Self { words: zeroed(covered.len().div_ceil(64))?, covered })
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
