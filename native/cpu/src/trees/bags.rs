//! Draws how often each row counts in each tree, as Spark does.

use firesteel_core::random::Generator;
use firesteel_core::rows::Numbers;
use firesteel_core::tree::Bagging;

/// The uniform numbers that are drawn at a time.
const BATCH: usize = 512;

/// The counts of one partition's rows, which are drawn row by row and within a row tree by tree.
pub struct Bags {
    bagging: Bagging,
    /// The seed of the partition's first stretch of rows.
    seed: i64,
    /// The generator, the stretch that it draws for, and the position of its next row.
    stream: Option<(Stream, usize, usize)>,
}

impl Bags {
    /// The counts of a partition in a round of boosting, or else in round 0.
    pub fn new(bagging: Bagging, partition: usize, round: usize) -> Self {
        let seed = bagging.seed.wrapping_add((partition + round + 1) as i64);
        Self { bagging, seed, stream: None }
    }

    /// Draws for the rows at some positions, which come after those of the last call.
    pub fn draw(&mut self, positions: &Numbers, counts: &mut [u8]) {
        let Bagging { bags, rows_per_seed, .. } = self.bagging;
        let (length, rows, mut row) = (rows_per_seed.unwrap_or(usize::MAX), counts.len() / bags, 0);
        while row < rows {
            let position = positions.get(row);
            let (stretch, left) = (position / length, length - position % length);
            let follows = |&later: &usize| positions.get(row + later) == position + later;
            let taken = (0..left.min(rows - row)).take_while(follows).count();
            // A stretch's number lies far above a round's, so no two share a seed.
            let seed = self.seed.wrapping_add((stretch as i64) << 32);
            self.stream.take_if(|it| it.1 != stretch);
            let start = || (Stream::new(&self.bagging, seed), stretch, stretch * length);
            let (stream, _, next) = self.stream.get_or_insert_with(start);
            stream.take((position - *next) * bags, |_| ());
            let mut to = &mut counts[row * bags..];
            stream.take(taken * bags, |drawn| {
                to.split_off_mut(..drawn.len()).expect("the rows have room").copy_from_slice(drawn);
            });
            (*next, row) = (position + taken, row + taken);
        }
    }
}

/// An endless run of counts.
struct Stream {
    source: Source,
    counts: [u8; BATCH],
    unread: std::ops::Range<usize>,
}

enum Source {
    Bernoulli(Generator, f64),
    Poisson(Box<Poisson>),
}

impl Stream {
    fn new(bagging: &Bagging, seed: i64) -> Self {
        let source = if bagging.has_replacement {
            Source::Poisson(Box::new(Poisson::new(bagging.rate, seed)))
        } else {
            Source::Bernoulli(Generator::seeded(seed), bagging.rate)
        };
        Self { source, counts: [0; BATCH], unread: 0..0 }
    }

    fn take(&mut self, mut wanted: usize, mut take: impl FnMut(&[u8])) {
        while wanted > 0 {
            if self.unread.is_empty() {
                self.unread = 0..match &mut self.source {
                    Source::Poisson(poisson) => poisson.draw(&mut self.counts),
                    Source::Bernoulli(generator, rate) => {
                        self.counts.fill_with(|| u8::from(generator.uniform() < *rate));
                        BATCH
                    }
                };
            }
            let taken = wanted.min(self.unread.len());
            take(&self.counts[self.unread.start..][..taken]);
            (self.unread.start, wanted) = (self.unread.start + taken, wanted - taken);
        }
    }
}

/// The words in the state of WELL19937c, the generator of Panneton, L'Ecuyer and Matsumoto.
const STATE: usize = 624;

/// Knuth's method: a count is how many uniform numbers can be multiplied before the product is under
/// a limit. It takes them from WELL19937c, seeded and read as Commons Math does for Spark.
struct Poisson {
    /// The state is at the end. It moves down during a batch, so that no index wraps round.
    words: [u32; 2 * BATCH + STATE],
    limit: f64,
    /// A count ends here in any case, which matters only if the mean is tiny.
    most: u8,
    product: f64,
    count: u8,
}

impl Poisson {
    fn new(mean: f64, seed: i64) -> Self {
        let mut words = [0; 2 * BATCH + STATE];
        let state = &mut words[2 * BATCH..];
        [state[0], state[1]] = [(seed >> 32) as u32, seed as u32];
        for at in 2..STATE {
            let earlier = state[at - 2] as i32;
            state[at] = (earlier ^ earlier >> 30)
                .wrapping_mul(1_812_433_253)
                .wrapping_add(at as i32) as u32;
        }
        Self {
            words,
            limit: (-mean).exp(),
            most: (1000.0 * mean).ceil() as u8,
            product: 1.0,
            count: 0,
        }
    }

    /// Uses a batch of uniform numbers, and returns how many counts that has finished.
    fn draw(&mut self, counts: &mut [u8; BATCH]) -> usize {
        let Self { ref mut words, limit, most, mut product, mut count } = *self;
        let (mut newest, mut finished) = (words[2 * BATCH], 0usize);
        for pair in (0..BATCH).rev() {
            let [high, low] = [2, 1].map(|half| {
                newest = step(&mut words[2 * pair + half..][..STATE], newest);
                let word = newest ^ newest << 7 & 0xe46e_1700;
                i64::from((word ^ word << 15 & 0x9b86_8000) >> 6)
            });
            product *= (high << 26 | low) as f64 / (1u64 << 52) as f64;
            // Whether a count ends cannot be foreseen, so nothing here may branch on it.
            count = count.wrapping_add(u8::from(product >= limit));
            let goes_on = u64::from((product >= limit) & (count < most)).wrapping_neg();
            counts[finished % BATCH] = count;
            finished = finished.wrapping_add(!goes_on as usize & 1);
            count &= goes_on as u8;
            product = f64::from_bits(product.to_bits() & goes_on | 1f64.to_bits() & !goes_on);
        }
        words[0] = newest;
        words.copy_within(..STATE, 2 * BATCH);
        (self.product, self.count) = (product, count);
        finished
    }
}

/// One step on a state whose first word is `newest`. Returns the word that goes before it.
#[inline(always)]
fn step(state: &mut [u32], newest: u32) -> u32 {
    let oldest = state[STATE - 1] & 1 << 31 | state[STATE - 2] & !(1 << 31);
    let near = newest ^ newest << 25 ^ (state[70] ^ state[70] >> 27);
    let far = state[179] >> 9 ^ state[449] ^ state[449] >> 1;
    state[0] = near ^ far;
    (oldest ^ far << 21) ^ near << 9 ^ state[0] >> 21
}
