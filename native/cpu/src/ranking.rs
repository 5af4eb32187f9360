//! Small reductions of the rows in a Spark transform's batch, which the JVM does not vectorise.

use crate::simd::vectorized;

const LANES: usize = 8;

/// Appends the squared length of each row.
pub fn square_rows(rows: &[f64], width: usize, squares: &mut Vec<f64>) {
    vectorized!(for row in rows.chunks_exact(width) {
        let (packs, rest) = row.as_chunks::<{ 2 * LANES }>();
        let mut sums = [0.0; 2 * LANES];
        for pack in packs {
            sums = std::array::from_fn(|lane| sums[lane] + pack[lane] * pack[lane]);
        }
        squares.push(rest.iter().fold(sums.iter().sum(), |sum, value| sum + value * value));
    });
}

/// Appends each row's least score, its second least, and the column of the least. A score is a
/// product plus its column's constant. Both scores are NaN unless all of the row's are finite.
pub fn rank_rows(products: &[f64], constants: &[f64], ranks: &mut Vec<f64>) {
    vectorized!(for row in products.chunks_exact(constants.len()) {
        ranks.extend(rank(row, constants));
    });
}

#[inline(always)]
fn rank(products: &[f64], constants: &[f64]) -> [f64; 3] {
    let lesser = |x: f64, y: f64| if x < y { x } else { y };
    let greater = |x: f64, y: f64| if x > y { x } else { y };
    let ([mut least, mut second], mut sums) = ([[f64::INFINITY; LANES]; 2], [0.0; LANES]);
    let mut take = |lane: usize, score: f64| {
        second[lane] = lesser(second[lane], greater(least[lane], score));
        least[lane] = lesser(least[lane], score);
        sums[lane] += score;
    };
    let [(packs, rest), (shifts, last_shifts)] =
        [products, constants].map(<[_]>::as_chunks::<LANES>);
    for (pack, shift) in packs.iter().zip(shifts) {
        (0..LANES).for_each(|lane| take(lane, pack[lane] + shift[lane]));
    }
    let (mut lowest, mut next, mut sum) = (f64::INFINITY, f64::INFINITY, sums.iter().sum::<f64>());
    let last_scores = rest.iter().zip(last_shifts).map(|(product, shift)| product + shift);
    for score in last_scores.inspect(|score| sum += score).chain(least).chain(second) {
        (lowest, next) = (lesser(lowest, score), lesser(next, greater(lowest, score)));
    }
    match products.iter().zip(constants).position(|(product, shift)| product + shift == lowest) {
        Some(column) if sum.is_finite() => [lowest, next, column as f64],
        _ => [f64::NAN, f64::NAN, 0.0],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_and_squares_are_those_of_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for width in 1..70 {
            let mut draw =
                || -> Vec<f64> { (0..width).map(|_| random.i32(-20..20).into()).collect() };
            let (mut row, constants, mut found) = (draw(), draw(), Vec::new());
            let mut scores: Vec<_> = (0..width).map(|at| (row[at] + constants[at], at)).collect();
            scores.sort_by(|left, right| left.0.total_cmp(&right.0));
            let second = scores.get(1).map_or(f64::INFINITY, |it| it.0);
            rank_rows(&row, &constants, &mut found);
            square_rows(&row, width, &mut found);
            let squares = row.iter().map(|value| value * value).sum();
            assert_eq!(found, [scores[0].0, second, scores[0].1 as f64, squares]);

            row[random.usize(..width)] = [f64::NAN, f64::INFINITY, -f64::INFINITY][width % 3];
            rank_rows(&row, &constants, &mut found);
            assert!(found[4].is_nan() && found[5].is_nan());
        }
    }
}
