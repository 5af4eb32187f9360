//! What a solver knows of the rows before its first pass.

use std::collections::BTreeSet;

use firesteel_core::message::packed;
use firesteel_core::rows::{Kind, Rows};
use firesteel_core::{Error, Moment, Moments, Result, require};
use serde::{Deserialize, Serialize};

use crate::narrowing::Declared;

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
#[inline]
pub fn is_short(value: f64) -> bool {
    value.abs() < LEAST_VALUE
}

/// Counts, moments and class weights. Rows of weight 0 are in no moment and no class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The features in a row.
    pub width: usize,
    /// How many rows there are.
    pub rows: usize,
    /// How many of the rows have weight. Only those are kept for a fit.
    pub kept_rows: usize,
    /// Each feature's weighted mean and spread. Partitions may keep theirs until a fit sums them.
    pub moments: Moments,
    /// The labels' weighted mean and spread, as one feature.
    pub labels: Moments,
    /// The least and the greatest label, even of rows that have no weight.
    pub label_range: [f64; 2],
    /// Whether any row has an offset that is not 0.
    pub has_offsets: bool,
    /// The least and the greatest offset of a kept row.
    pub(crate) offset_range: [f64; 2],
    /// The kept rows that are all zeros.
    pub zero_rows: usize,
    /// The other kept rows whose values are all [short](is_short) as they are stored.
    pub short_rows: usize,
    /// Whether any kept row is dense.
    pub has_dense_rows: bool,
    /// The least weight of a kept sparse row.
    pub lightest_sparse: f64,
    /// The most values that a kept sparse row stores.
    pub longest_sparse: usize,
    /// The features that were rounded to floats in a chunk where they are
    /// [beyond those](Self::is_beyond_floats).
    pub blurred: BTreeSet<usize>,
    /// The least weight of a kept row.
    pub(crate) lightest: f64,
    /// The kept rows' weight. The moments have it too, once the sparse rows' are among them.
    weight: f64,
    /// What a sum of squares is divided by for an unbiased variance: the weight, less the sum of
    /// the squared weights over it. That subtraction would cancel beside a very heavy row.
    pub(crate) unbiased_weight: f64,
    /// The weight of each class, up to the last that has any.
    #[serde(with = "packed")]
    pub(crate) class_weights: Vec<f64>,
    /// The label that a classifier takes for class 1, if it takes all the others for class 0.
    pub(crate) singled_out: Option<usize>,
    /// The first label that names no class.
    odd_label: Option<f64>,
    weightless: Weightless,
    /// The user's numbering, if this summary is of renumbered rows.
    #[serde(skip)]
    pub(crate) declared: Option<Declared>,
}

/// What a search for the nearest centres must know of the rows of weight 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Weightless {
    /// The rows that are all zeros.
    zero_rows: usize,
    /// The other rows whose values are all [short](is_short).
    short_rows: usize,
    /// The most values that a sparse row stores, or `None` if no row is sparse.
    longest_sparse: Option<usize>,
    /// The largest magnitude of a value.
    largest: f64,
}

impl Weightless {
    fn of(values: &[f64], kind: Kind) -> Self {
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        Self {
            zero_rows: usize::from(largest == 0.0),
            short_rows: usize::from(largest > 0.0 && is_short(largest)),
            longest_sparse: (kind == Kind::Sparse).then_some(values.len()),
            largest,
        }
    }

    fn add(&mut self, later: Self) {
        self.zero_rows += later.zero_rows;
        self.short_rows += later.short_rows;
        self.longest_sparse = self.longest_sparse.max(later.longest_sparse);
        self.largest = self.largest.max(later.largest);
    }
}

#[cold]
fn widen(range: &mut [f64; 2], [least, greatest]: [f64; 2]) {
    *range = [range[0].min(least), range[1].max(greatest)];
}

/// What Java knows of a summary. `RowSummary.Facts` has the same fields.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SummaryFacts {
    width: usize,
    rows: usize,
    kept_rows: usize,
    has_offsets: bool,
    classes: usize,
    largest_label: f64,
    weight: f64,
    /// Why the rows cannot train a classifier, if they cannot.
    classes_refusal: Option<String>,
}

impl Summary {
    /// The summary of no rows.
    pub fn new(width: usize) -> Self {
        let (lightest, empty) = (f64::INFINITY, [f64::INFINITY, f64::NEG_INFINITY]);
        let ranges = Self { label_range: empty, offset_range: empty, ..Self::default() };
        Self { width, lightest, lightest_sparse: lightest, ..ranges }
    }

    /// The summary of rows with these positive weights. What they hold is put in the public fields
    /// separately, and they are counted separately.
    pub fn of_weights(width: usize, weights: &[f64]) -> Self {
        let weight: f64 = weights.iter().sum();
        let (mut earlier, mut pairs, inverse) = (0.0, 0.0, weight.max(f64::MIN_POSITIVE).recip());
        for own in weights {
            pairs += own * (earlier * inverse);
            earlier += own;
        }
        let lightest = weights.iter().copied().fold(f64::INFINITY, f64::min);
        let mut summary =
            Self { weight, lightest, unbiased_weight: 2.0 * pairs, ..Self::new(width) };
        if !weights.is_empty() {
            summary.offset_range = [0.0; 2];
        }
        summary
    }

    /// Notes rows' labels, whatever their weight. Any offsets must be those of exactly the
    /// summarised rows, which all have weight or all have none.
    pub fn count_labels(&mut self, labels: &[f64], offsets: &[f64]) {
        for &label in labels {
            // A branch that is seldom taken is quicker than a chain of minimums.
            if label < self.label_range[0] || label > self.label_range[1] {
                widen(&mut self.label_range, [label; 2]);
            }
        }
        self.has_offsets |= offsets.iter().any(|&offset| offset != 0.0);
        if self.weight > 0.0
            && let Some(&first) = offsets.first()
        {
            self.offset_range = [first; 2];
            for &offset in offsets {
                if offset < self.offset_range[0] || offset > self.offset_range[1] {
                    widen(&mut self.offset_range, [offset; 2]);
                }
            }
        }
    }

    /// The summary of rows of weight 0, which are counted separately.
    pub fn of_weightless(rows: Rows<'_>) -> Self {
        let mut summary = Self::new(rows.width);
        for row in 0..rows.count() {
            summary.weightless.add(Weightless::of(&rows.values[rows.span(row)], rows.kind()));
        }
        summary
    }

    /// Whether a label has been counted that names no class. The classes then matter no more.
    pub fn has_odd_label(&self) -> bool {
        self.odd_label.is_some()
    }

    /// Weighs the classes of rows whose labels may name some. With no weights, all are 0.
    pub fn count_classes(&mut self, labels: &[f64], weights: &[f64]) {
        for (&label, &weight) in labels.iter().zip(weights.iter().chain(std::iter::repeat(&0.0))) {
            // Converting to 32 bits is much the quicker, and serves all the classes that are known.
            if let Some(known) = self.class_weights.get_mut(label as i32 as usize)
                && f64::from(label as i32) == label
            {
                *known += weight;
                continue;
            }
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
        self.weightless.add(later.weightless);
        widen(&mut self.label_range, later.label_range);
        widen(&mut self.offset_range, later.offset_range);
        self.has_offsets |= later.has_offsets;
        self.has_dense_rows |= later.has_dense_rows;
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

    /// The summary from which to search for the nearest centres of all rows, whatever their weight.
    /// It serves no fit.
    pub(crate) fn with_weightless(mut self) -> Result<Self> {
        let Weightless { zero_rows, short_rows, longest_sparse, largest } = self.weightless;
        require!(
            (largest * largest * self.width as f64).is_finite(),
            "a row of weight 0 is too large: its square overflows"
        );
        self.zero_rows += zero_rows;
        self.short_rows += short_rows;
        if let Some(longest) = longest_sparse {
            // Such a row may lack any feature, however little the other rows' values spread.
            (self.longest_sparse, self.lightest_sparse) = (self.longest_sparse.max(longest), 0.0);
        }
        if self.kept_rows == 0 {
            let features = vec![Moment::default(); self.width];
            self.moments = Moments { weight: 1.0, features, columns: None };
        }
        Ok(self)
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

    /// The summary for a classifier of one class against all the others.
    pub fn against_rest(mut self, class: usize) -> Result<Self> {
        self.classes()?;
        let own = self.class_weights.get_mut(class).map_or(0.0, std::mem::take);
        self.class_weights = vec![self.class_weights.iter().sum()];
        self.class_weights.extend(Some(own).filter(|&weight| weight > 0.0));
        Ok(Self { singled_out: Some(class), ..self })
    }

    /// The label that a binary classifier takes for class 1.
    pub(crate) fn positive_label(&self) -> f64 {
        self.singled_out.unwrap_or(1) as f64
    }

    /// Fails if there is nothing to fit, or if storing the rows has spoilt them.
    pub fn check(&self) -> Result<()> {
        require!(self.rows > 0, "there are no rows to train on");
        require!(self.moments.weight > 0.0, "all {} rows have weight 0", self.rows);
        require!(self.moments.weight.is_finite(), "the weights are too large: their sum overflows");
        // Until the summary is complete, nothing is known of any feature.
        let mut blurred = self.blurred.range(..self.moments.features.len());
        match blurred.find(|&&feature| self.is_beyond_floats(feature)) {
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

    /// The facts that Java needs to pose a problem.
    pub fn facts(&self) -> SummaryFacts {
        let Self { width, rows, kept_rows, has_offsets, .. } = *self;
        let classes_refusal = self.classes().err().map(|error| error.to_string());
        let classes = self.class_weights.len();
        let (largest_label, weight) = (self.label_range[1], self.moments.weight);
        SummaryFacts {
            width,
            rows,
            kept_rows,
            has_offsets,
            classes,
            largest_label,
            weight,
            classes_refusal,
        }
    }
}
