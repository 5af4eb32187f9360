//! The random draws of k-means||.

/// Draws each row with the probability `expected` times its share of all rows' distances.
///
/// No partition knows that total, so the answer is triples of a [`RowId`](super::RowId) and a key.
/// A row is drawn if its key is under `expected` over the total. A row number of -1 marks a part
/// of the total instead.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// Names a series of draws, each with the centres of the one before and more. A partition may
    /// keep its rows' distances from one to the next, and so measure only the new centres.
    pub series: usize,
    /// How many of the series' first centres the question leaves out. A partition that has not kept
    /// its distances to those answers with a total of NaN.
    pub omitted: usize,
    /// Whether a later draw of the series could use those distances.
    pub is_followed: bool,
    /// About how many rows to draw.
    pub expected: f64,
    /// The [`Generator`] of each partition, which gives its rows a number each, in turn.
    pub states: &'a [[f64; 2]],
}

/// Marsaglia's 64-bit xorshift, read as Spark reads it, so that one seed gives both the same draws.
#[derive(Clone, Copy, Debug)]
pub struct Generator(pub u64);

impl Generator {
    /// The state as numbers that survive any copy.
    pub fn halves(self) -> [f64; 2] {
        [(self.0 >> 32) as f64, (self.0 as u32).into()]
    }

    /// The inverse of [`halves`](Self::halves).
    pub fn from_halves([high, low]: [f64; 2]) -> Self {
        Self((high as u64) << 32 | low as u64)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 ^= self.0 << 21;
        self.0 ^= self.0 >> 35;
        self.0 ^= self.0 << 4;
        self.0 & ((1 << count) - 1)
    }

    /// From 0 up to 1.
    pub fn uniform(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }
}
