/// The numbers of a chunk's rows within their partition. They rise.
#[derive(Clone, Debug)]
pub enum Numbers {
    /// One after another.
    From(usize),
    /// With gaps, where rows of the other kind came between.
    Listed(Vec<usize>),
}

impl Numbers {
    /// Those that a caller gave as labels.
    pub fn of(labels: &[f64]) -> Self {
        if labels.windows(2).all(|pair| pair[0] + 1.0 == pair[1]) {
            Self::From(labels[0] as usize)
        } else {
            Self::Listed(labels.iter().map(|&label| label as usize).collect())
        }
    }

    /// That of one row.
    #[inline]
    pub fn get(&self, row: usize) -> usize {
        match self {
            Self::From(first) => first + row,
            Self::Listed(numbers) => numbers[row],
        }
    }

    /// Which of the chunk's `rows` rows has a number.
    pub fn find(&self, number: usize, rows: usize) -> Option<usize> {
        match self {
            Self::From(first) => number.checked_sub(*first).filter(|&row| row < rows),
            Self::Listed(numbers) => numbers.binary_search(&number).ok(),
        }
    }
}
