//! Chooses a node's split from its histogram.

use firesteel_core::tree::{Column, Feature, Frame, Statistic};

use super::features::Features;
use super::totals::{Impurity, Reader, Totals};

/// What a split must satisfy, and how it is scored.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub(super) impurity: Impurity,
    pub(super) statistic: Statistic,
    pub(super) least_rows: i64,
    pub(super) least_weight: f64,
    pub(super) least_gain: f64,
}

#[derive(Clone)]
pub(super) struct Split {
    /// The binned feature.
    pub(super) feature: usize,
    pub(super) test: Test,
    pub(super) gain: f64,
}

/// Which rows go left.
#[derive(Clone)]
pub(super) enum Test {
    UpTo(usize),
    /// The categories rise.
    Among(Vec<usize>),
}

/// A search for the first split that has the greatest gain.
struct Search<'a> {
    rules: &'a Rules,
    reader: Reader,
    total: &'a [i64],
    rows: i64,
    impurity: f64,
    /// The cell of the rows that go left.
    left: Vec<i64>,
    /// Room for the statistics of one side.
    side: Vec<f64>,
    best_gain: f64,
    best_left: Vec<i64>,
}

impl Rules {
    /// The best split that the rules allow, with the totals of its two sides. `columns` has the
    /// node's features in the order in which they are tried.
    pub(super) fn choose<'a>(
        &self,
        features: &Features,
        frame: Frame,
        cells: &[i64],
        columns: impl Iterator<Item = &'a Column>,
    ) -> Option<(Split, [Totals; 2])> {
        let (words, reader) = (self.statistic.words(), Reader::new(self.statistic, &frame));
        let total = &cells[..words];
        let Totals { rows, statistics, .. } = Totals::new(self.statistic, frame, total);
        let [_, impurity] = self.impurity.of(&statistics);
        let (left, best_left, side) = (vec![0; words], vec![0; words], statistics.into_vec());
        let mut search = Search {
            rules: self,
            reader,
            total,
            rows,
            impurity,
            left,
            side,
            best_gain: f64::NEG_INFINITY,
            best_left,
        };
        let (mut best, mut bins) = (None, Vec::new());
        for column in columns {
            let feature = &features.binning.features[column.feature as usize];
            cells[column.first_cell as usize * words..][..feature.bins as usize * words]
                .clone_into(&mut bins);
            complete(total, feature, &mut bins);
            let test = if !feature.is_categorical() {
                search.along(bins.chunks_exact(words)).map(Test::UpTo)
            } else if features.is_unordered(feature) {
                search.among_subsets(&bins)
            } else {
                search.among_ordered(&bins)
            };
            best = test.map(|test| (column.feature as usize, test)).or(best);
        }
        let ((feature, test), Search { best_gain: gain, best_left: left, .. }) = (best?, search);
        let right: Vec<_> =
            total.iter().zip(&left).map(|(all, left)| all.wrapping_sub(*left)).collect();
        Some((
            Split { feature, test, gain },
            [left, right].map(|it| Totals::new(self.statistic, frame, &it)),
        ))
    }
}

/// Gives the bin of the value 0 the rows that sparse pages left out.
fn complete(total: &[i64], feature: &Feature, bins: &mut [i64]) {
    for (word, &all) in total.iter().enumerate() {
        let lacking =
            bins[word..].iter().step_by(total.len()).fold(all, |rest, &it| rest.wrapping_sub(it));
        let zero = &mut bins[feature.zero_bin as usize * total.len() + word];
        *zero = zero.wrapping_add(lacking);
    }
}

impl Search<'_> {
    #[inline(always)]
    fn add(&mut self, cell: &[i64]) {
        self.left.iter_mut().zip(cell).for_each(|(sum, &it)| *sum = sum.wrapping_add(it));
    }

    /// Tries sending these rows left. Returns whether that is the best so far.
    #[inline(always)]
    fn improves(&mut self, left_rows: i64) -> bool {
        let Self { rules, reader, total, ref left, ref mut side, .. } = *self;
        if left_rows.min(self.rows.wrapping_sub(left_rows)) < rules.least_rows {
            return false;
        }
        reader.read(|at| left[at], side);
        let [left_weight, left_impurity] = rules.impurity.of(side);
        reader.read(|at| total[at].wrapping_sub(left[at]), side);
        let [right_weight, right_impurity] = rules.impurity.of(side);
        let weight = left_weight + right_weight;
        let gain = self.impurity
            - left_weight / weight * left_impurity
            - right_weight / weight * right_impurity;
        let is_best = gain > self.best_gain
            && gain >= rules.least_gain
            && left_weight.min(right_weight) >= rules.least_weight;
        if is_best {
            self.best_gain = gain;
            self.best_left.copy_from_slice(left);
        }
        is_best
    }

    /// Tries each cut of a row of cells. Returns the last cell that goes left, if one is the best.
    fn along<'c>(&mut self, cells: impl Iterator<Item = &'c [i64]>) -> Option<usize> {
        let (mut best, mut left_rows) = (None, 0i64);
        self.left.fill(0);
        for (at, cell) in cells.enumerate() {
            // A cut after an empty cell only repeats the one before.
            let rows = self.reader.rows(cell);
            if rows > 0 {
                self.add(cell);
                left_rows = left_rows.wrapping_add(rows);
                best = if self.improves(left_rows) { Some(at) } else { best };
            }
        }
        best
    }

    /// Tries each subset that lacks the last category.
    fn among_subsets(&mut self, bins: &[i64]) -> Option<Test> {
        let (words, mut best) = (self.total.len(), None);
        let members =
            |subset: usize| (0..bins.len() / words).filter(move |at| subset >> at & 1 == 1);
        for subset in 1..1 << (bins.len() / words - 1) {
            self.left.fill(0);
            members(subset).for_each(|at| self.add(&bins[at * words..]));
            best = if self.improves(self.reader.rows(&self.left)) { Some(subset) } else { best };
        }
        best.map(|subset| Test::Among(members(subset).collect()))
    }

    /// Orders the categories by their mean, by their weight in class 1, or with more classes by their
    /// impurity, and tries each cut. Categories that have no weight come last.
    fn among_ordered(&mut self, bins: &[i64]) -> Option<Test> {
        let (words, impurity) = (self.total.len(), self.rules.impurity);
        let keyed = bins.chunks_exact(words).enumerate().map(|(category, cell)| {
            self.reader.read(|at| cell[at], &mut self.side);
            let key = match (impurity.of(&self.side), &self.side[..]) {
                ([0.0, _], _) => f64::MAX,
                (_, &[weight, sum, _]) if impurity == Impurity::Variance => sum / weight,
                (_, &[_, positive]) => positive,
                ([_, own], _) => own,
            };
            (key, category)
        });
        let mut order: Vec<_> = keyed.collect();
        order.sort_by(|left, right| left.0.total_cmp(&right.0));
        let last = self.along(order.iter().map(|it| &bins[it.1 * words..][..words]))?;
        let mut left: Vec<_> = order[..=last].iter().map(|it| it.1).collect();
        left.sort_unstable();
        Some(Test::Among(left))
    }
}
