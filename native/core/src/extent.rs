use std::ops::Range;

/// The sizes of a batch of (m x k)(k x n) products.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// The number of products.
    pub batch: usize,
    /// Rows of A and C.
    pub m: usize,
    /// Columns of B and C.
    pub n: usize,
    /// Columns of A and rows of B.
    pub k: usize,
}

/// A part of an [`Extent`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// Which products of the batch.
    pub batch: Range<usize>,
    /// Which of the m rows.
    pub rows: Range<usize>,
    /// Which of the n columns.
    pub cols: Range<usize>,
    /// Which of the k terms of each sum.
    pub depth: Range<usize>,
}

/// Cuts a range into consecutive ranges of at most `step`.
pub fn ranges(whole: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = whole.end;
    whole.step_by(step).map(move |start| start..end.min(start + step))
}

impl Extent {
    /// Multiplications and additions.
    pub fn flops(&self) -> f64 {
        2.0 * self.batch as f64 * self.m as f64 * self.n as f64 * self.k as f64
    }

    /// Elements in A, B and C together.
    pub fn elements(&self) -> f64 {
        let (m, n, k) = (self.m as f64, self.n as f64, self.k as f64);
        self.batch as f64 * (m * k + k * n + m * n)
    }

    /// The tile that covers everything.
    pub fn whole(&self) -> Tile {
        Tile { batch: 0..self.batch, rows: 0..self.m, cols: 0..self.n, depth: 0..self.k }
    }

    /// Halves the batch, or else the longest side, until `fits` holds or one term is left.
    #[must_use]
    pub fn halved_until(mut self, fits: impl Fn(&Self) -> bool) -> Self {
        while !fits(&self) {
            let side = if self.batch > 1 {
                &mut self.batch
            } else if self.m >= self.n.max(self.k) {
                &mut self.m
            } else if self.n >= self.k {
                &mut self.n
            } else {
                &mut self.k
            };
            if *side == 1 {
                break;
            }
            *side = side.div_ceil(2);
        }
        self
    }

    /// How many tiles of size `step` cover this extent.
    pub fn tile_count(&self, step: &Self) -> usize {
        self.batch.div_ceil(step.batch)
            * self.m.div_ceil(step.m)
            * self.n.div_ceil(step.n)
            * self.k.div_ceil(step.k)
    }

    /// One of those tiles. The tiles that sum into one part of C are consecutive.
    pub fn tile(&self, step: &Self, mut index: usize) -> Tile {
        let mut next = |count: usize, step: usize| {
            let steps = count.div_ceil(step);
            let start = index % steps * step;
            index /= steps;
            start..count.min(start + step)
        };
        let depth = next(self.k, step.k);
        let cols = next(self.n, step.n);
        let rows = next(self.m, step.m);
        Tile { batch: next(self.batch, step.batch), rows, cols, depth }
    }

    /// All of those tiles, in order.
    pub fn tiles(self, step: Self) -> impl Iterator<Item = Tile> {
        (0..self.tile_count(&step)).map(move |index| self.tile(&step, index))
    }
}
