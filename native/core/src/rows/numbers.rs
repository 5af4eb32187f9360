//! The numbers of a chunk's rows, in at most about two bytes each.

/// The numbers of a chunk's rows within their partition. They rise.
///
/// A row that has weight is numbered among those that have weight, so rows of weight 0 change no
/// fit. A row of weight 0 is numbered among all rows. Every row's position follows from the two.
#[derive(Clone, Debug)]
pub enum Numbers {
    /// One after another, from this number on.
    From(usize),
    /// With gaps, where rows of other chunks came between.
    Listed {
        /// The first row of each page, and that row's number.
        pages: Box<[(usize, usize)]>,
        /// How far each row's number is from the first of its page.
        distances: Box<[u16]>,
    },
}

impl Numbers {
    /// Packs one or more numbers.
    pub fn of(numbers: &[usize]) -> Self {
        if numbers.windows(2).all(|pair| pair[0].wrapping_add(1) == pair[1]) {
            return Self::From(numbers[0]);
        }
        let mut pages = vec![(0, numbers[0])];
        let distance = |(row, &number): (usize, &usize)| {
            u16::try_from(number.wrapping_sub(pages[pages.len() - 1].1)).unwrap_or_else(|_| {
                pages.push((row, number));
                0
            })
        };
        let distances = numbers.iter().enumerate().map(distance).collect();
        Self::Listed { pages: pages.into(), distances }
    }

    /// The memory that the list takes.
    pub fn bytes(&self) -> usize {
        match self {
            Self::From(_) => 0,
            Self::Listed { pages, distances } => size_of_val(&**pages) + size_of_val(&**distances),
        }
    }

    /// The number of one row.
    #[inline]
    pub fn get(&self, row: usize) -> usize {
        match self {
            Self::From(first) => first + row,
            Self::Listed { pages, distances } => {
                let page = pages.partition_point(|&(first, _)| first <= row) - 1;
                pages[page].1 + usize::from(distances[row])
            }
        }
    }

    /// Which of the chunk's `rows` rows has a number.
    pub fn find(&self, number: usize, rows: usize) -> Option<usize> {
        match self {
            Self::From(first) => number.checked_sub(*first).filter(|&row| row < rows),
            Self::Listed { pages, distances } => {
                let next = pages.partition_point(|&(_, first)| first <= number);
                let (start, first) = pages[next.checked_sub(1)?];
                let page = &distances[start..pages.get(next).map_or(rows, |page| page.0)];
                Some(start + page.binary_search(&u16::try_from(number - first).ok()?).ok()?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Numbers;

    #[test]
    fn packed_numbers_are_those_of_the_plain_list() {
        let listed = [3, 4, 9, 65_538, 65_539, 65_541, 200_000, 200_001];
        for plain in [&listed[..], &listed[..2], &listed[2..3]] {
            let packed = Numbers::of(plain);
            assert!((0..plain.len()).all(|row| packed.get(row) == plain[row]));
            for number in 0..300_000 {
                assert_eq!(packed.find(number, plain.len()), plain.binary_search(&number).ok());
            }
        }
        assert_eq!(Numbers::of(&[7, 8, 9]).bytes(), 0);
    }
}
