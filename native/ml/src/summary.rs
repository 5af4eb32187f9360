//! What a solver knows of the rows before its first pass.

use std::collections::BTreeSet;

use firesteel_core::{Error, Moment, Moments, Result, require};

/// Labels from this one on are taken for a mistake, or for a regression's targets.
const MOST_CLASSES: usize = 1 << 20;
/// The square of a smaller value is too near to underflow to be summed and divided.
const LEAST_VALUE: f64 = 1e-151;
/// A feature whose mean is within this many deviations of 0 loses about a digit in products. A
/// pass that subtracts nothing is faster, and keeps a sparse row short.
const LEAST_OFFSET: f64 = 4.0;
/// Floats round a feature by nearly 1% of its deviation, if its mean is this many times that.
const FLOAT_OFFSET: f64 = 65_536.0;

/// Whether a value is 0, or so small that its square is unusable.
pub fn is_short(value: f64) -> bool {
    value.abs() < LEAST_VALUE
}

/// Counts, moments and class weights. Rows of weight 0 are counted and nothing more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The features in a row.
    pub width: usize,
    /// How many rows there are.
    pub rows: usize,
    /// Those that have weight.
    pub kept_rows: usize,
    /// Those of the features.
    pub moments: Moments,
    /// Those of the labels, as one feature.
    pub labels: Moments,
    /// The kept rows that are all zeros.
    pub zero_rows: usize,
    /// The other kept rows whose values are all [short](is_short) as they are stored.
    pub short_rows: usize,
    /// The least weight of a kept sparse row.
    pub lightest_sparse: f64,
    /// The most values that a kept sparse row stores.
    pub longest_sparse: usize,
    /// The features that were rounded to floats in a chunk where they are
    /// [beyond those](Self::is_beyond_floats).
    pub blurred: BTreeSet<usize>,
    /// The least weight of a kept row.
    lightest: f64,
    /// The kept rows' weight. The moments have it too, once the sparse rows' are among them.
    weight: f64,
    /// What a sum of squares is divided by for an unbiased variance: the weight, less the sum of
    /// the squared weights over it. That subtraction would cancel beside a very heavy row.
    pub(crate) unbiased_weight: f64,
    /// The weight of each class, up to the last that has any.
    pub(crate) class_weights: Vec<f64>,
    /// The first label that names no class.
    odd_label: Option<f64>,
}

impl Summary {
    /// That of no rows.
    pub fn new(width: usize) -> Self {
        Self { width, lightest: f64::INFINITY, lightest_sparse: f64::INFINITY, ..Self::default() }
    }

    /// That of rows with these positive weights. What they hold is put in the public fields
    /// separately, and they are [counted](Self::count) separately.
    pub fn of_weights(width: usize, weights: &[f64]) -> Self {
        let weight: f64 = weights.iter().sum();
        let (mut earlier, mut pairs, inverse) = (0.0, 0.0, weight.max(f64::MIN_POSITIVE).recip());
        for own in weights {
            pairs += own * (earlier * inverse);
            earlier += own;
        }
        let lightest = weights.iter().copied().fold(f64::INFINITY, f64::min);
        Self { weight, lightest, unbiased_weight: 2.0 * pairs, ..Self::new(width) }
    }

    /// Counts rows.
    pub fn count(&mut self, weights: &[f64]) {
        self.rows += weights.len();
        self.kept_rows += weights.iter().filter(|&&weight| weight > 0.0).count();
    }

    /// Weighs the classes of rows whose labels may name some.
    pub fn count_classes(&mut self, labels: &[f64], weights: &[f64]) {
        for (&label, &weight) in labels.iter().zip(weights) {
            let class = label as usize;
            if class as f64 != label || (class >= MOST_CLASSES && weight > 0.0) {
                self.odd_label.get_or_insert(label);
            } else if weight > 0.0 {
                self.add_to_class(class, weight);
            }
        }
    }

    fn add_to_class(&mut self, class: usize, weight: f64) {
        if class >= self.class_weights.len() {
            self.class_weights.resize(class + 1, 0.0);
        }
        self.class_weights[class] += weight;
    }

    /// Takes in the summary of later rows.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        require!(
            self.width == later.width,
            "rows differ in width: one has {} features and another {}",
            self.width,
            later.width
        );
        self.add(later);
        Ok(())
    }

    /// Does as [`merge`](Self::merge) does, for rows that are known to be as wide.
    pub fn add(&mut self, mut later: Self) {
        self.rows += later.rows;
        self.lightest = self.lightest.min(later.lightest);
        self.short_rows += later.short_rows;
        self.longest_sparse = self.longest_sparse.max(later.longest_sparse);
        self.blurred.append(&mut later.blurred);
        self.kept_rows += later.kept_rows;
        self.zero_rows += later.zero_rows;
        self.lightest_sparse = self.lightest_sparse.min(later.lightest_sparse);
        if later.weight > 0.0 {
            let weight = self.weight + later.weight;
            let [own, theirs] = [self.weight / weight, later.weight / weight];
            self.unbiased_weight = own * self.unbiased_weight
                + theirs * later.unbiased_weight
                + 2.0 * self.weight * theirs;
            self.weight = weight;
        }
        self.odd_label = self.odd_label.or(later.odd_label);
        for (class, &weight) in later.class_weights.iter().enumerate() {
            self.add_to_class(class, weight);
        }
        self.moments.merge(later.moments);
        self.labels.merge(later.labels);
    }

    /// The largest label plus 1, if the rows can train a classifier.
    pub fn classes(&self) -> Result<usize> {
        if let Some(label) = self.odd_label {
            return Err(Error::InvalidArgument(format!(
                "a label is {label:?}, but labels must be whole numbers from 0 to {}",
                MOST_CLASSES - 1
            )));
        }
        self.check().map(|()| self.class_weights.len())
    }

    /// Fails if there is nothing to fit, or if storing the rows has spoilt them.
    pub fn check(&self) -> Result<()> {
        require!(self.rows > 0, "there are no rows to train on");
        require!(self.moments.weight > 0.0, "all {} rows have weight 0", self.rows);
        require!(self.moments.weight.is_finite(), "the weights are too large: their sum overflows");
        match self.blurred.iter().find(|&&feature| self.is_beyond_floats(feature)) {
            Some(feature) => Err(Error::InvalidArgument(format!(
                "feature {feature} does not survive rounding to floats: it varies too little for \
                 its size. Store the rows as doubles, or centre and rescale the feature"
            ))),
            None => Ok(()),
        }
    }

    /// Whether floats are too coarse for a feature's spread.
    pub fn is_beyond_floats(&self, feature: usize) -> bool {
        let Moment { mean, squares, .. } = self.moments.features[feature];
        let size = mean.abs().max(f32::MIN_POSITIVE.into());
        (squares / self.moments.weight).sqrt() * FLOAT_OFFSET < size
    }

    /// Whether values vary, but so little that their squares underflow.
    pub(crate) fn is_faint(&self, Moment { squares, .. }: Moment) -> bool {
        squares > 0.0 && is_short((squares / self.moments.weight.max(self.kept_rows as f64)).sqrt())
    }

    /// Refuses a feature whose variance doubles cannot hold.
    fn check_spread(&self, feature: usize, moment: Moment) -> Result<()> {
        require!(
            moment.squares.is_finite(),
            "feature {feature} is too large: its variance overflows"
        );
        require!(
            !self.is_faint(moment),
            "feature {feature} varies too little: its weighted variance underflows. Rescale it or \
             the weights"
        );
        Ok(())
    }

    /// Refuses rows in which only faint features vary. Beside any other, those count for nothing
    /// in a distance or in a total variance.
    pub(crate) fn check_any_spread(&self) -> Result<()> {
        let varying = || self.moments.features.iter().enumerate().filter(|it| it.1.squares != 0.0);
        match varying().next() {
            Some((feature, &moment)) if varying().all(|it| self.is_faint(*it.1)) => {
                self.check_spread(feature, moment)
            }
            _ => Ok(()),
        }
    }

    /// Each feature's weighted standard deviation.
    pub(crate) fn deviations(&self, divisor: f64) -> Result<Vec<f64>> {
        let deviation = |(feature, &moment): (usize, &Moment)| {
            // Such a feature varies only in rows whose weights have decayed to nothing.
            if self.is_faint(moment) && is_short(self.lightest / self.moments.weight) {
                return Ok(0.0);
            }
            self.check_spread(feature, moment)?;
            Ok(if divisor > 0.0 { moment.squares.sqrt() / divisor.sqrt() } else { 0.0 })
        };
        self.moments.features.iter().enumerate().map(deviation).collect()
    }

    /// What a pass subtracts from each feature so that its products do not cancel: the mean, if
    /// that is large. Rows of nearly all the weight store such a feature.
    pub(crate) fn origin(&self) -> Vec<f64> {
        let origin = |&Moment { mean, squares, .. }: &Moment| {
            let deviation = (squares / self.moments.weight).sqrt();
            if mean.abs() > LEAST_OFFSET * deviation { mean } else { 0.0 }
        };
        self.moments.features.iter().map(origin).collect()
    }

    pub(crate) fn has_sparse_rows(&self) -> bool {
        self.lightest_sparse.is_finite()
    }

    /// See [`Moments::norm_about`].
    pub(crate) fn norms_about(&self, origin: &[f64]) -> Result<Vec<f64>> {
        let norm = |(feature, &origin): (usize, &f64)| {
            let norm = self.moments.norm_about(feature, origin);
            require!(norm.is_finite(), "feature {feature} is too large: its variance overflows");
            Ok(norm)
        };
        origin.iter().enumerate().map(norm).collect()
    }

    /// Whether every sparse row is sure to store a feature: one zero among the values would have
    /// spread them further than this allows.
    pub(crate) fn is_always_stored(&self, feature: usize) -> bool {
        let Moment { mean, squares, .. } = self.moments.features[feature];
        !self.has_sparse_rows() || squares < self.lightest_sparse * mean * mean / 2.0
    }

    /// The form that [`decode`](Self::decode) reads. It starts with the width and the two counts.
    pub fn encode(&self) -> Vec<f64> {
        let Self { width, rows, kept_rows, zero_rows, short_rows, longest_sparse, .. } = *self;
        let counts =
            [width, rows, kept_rows, zero_rows, short_rows, longest_sparse, self.blurred.len()];
        let odd_label = self.odd_label.unwrap_or(f64::NAN);
        let weights = [
            self.moments.weight,
            self.unbiased_weight,
            self.lightest,
            self.lightest_sparse,
            odd_label,
        ];
        let mut message = Vec::with_capacity(3 * self.moments.features.len() + 32);
        message.extend(counts.map(|count| count as f64).into_iter().chain(weights));
        for moment in self.moments.features.iter().chain(&self.labels.features) {
            message.extend([moment.mean, moment.remainder, moment.squares]);
        }
        message.extend(self.blurred.iter().map(|&feature| feature as f64));
        message.extend(&self.class_weights);
        message
    }

    /// Reads a summary.
    pub fn decode(message: &[f64]) -> Result<Self> {
        let read = || {
            let (counts, rest) = message.split_first_chunk()?;
            let [width, rows, kept_rows, zero_rows, short_rows, longest_sparse, blurred] =
                counts.map(|count| count as usize);
            let (&[weight, unbiased_weight, lightest, lightest_sparse, label], mut rest) =
                rest.split_first_chunk()?;
            let mut moments = |width: usize| {
                let numbers = rest.split_off(..if weight > 0.0 { 3 * width } else { 0 })?;
                let moment =
                    |&[mean, remainder, squares]: &[f64; 3]| Moment { mean, remainder, squares };
                Some(Moments {
                    weight,
                    features: numbers.as_chunks().0.iter().map(moment).collect(),
                })
            };
            Some(Self {
                moments: moments(width)?,
                labels: moments(1)?,
                blurred: rest.split_off(..blurred)?.iter().map(|&it| it as usize).collect(),
                class_weights: rest.into(),
                odd_label: Some(label).filter(|label| !label.is_nan()),
                width,
                rows,
                kept_rows,
                zero_rows,
                short_rows,
                lightest,
                lightest_sparse,
                longest_sparse,
                weight,
                unbiased_weight,
            })
        };
        read().ok_or_else(|| Error::InvalidArgument("these numbers are no summary of rows".into()))
    }
}
