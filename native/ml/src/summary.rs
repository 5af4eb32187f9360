//! What a solver knows of the rows before its first pass.

use firesteel_core::{Error, Moments, Result, require};

/// Labels from this one on are taken for a mistake, or for a regression's targets.
const MOST_CLASSES: usize = 1 << 20;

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
    /// The least weight of a kept sparse row.
    pub lightest_sparse: f64,
    squared_weights: f64,
    /// The weight of each class, up to the last that has any.
    pub(crate) class_weights: Vec<f64>,
    /// The first label that names no class.
    odd_label: Option<f64>,
}

impl Summary {
    /// That of no rows.
    pub fn new(width: usize) -> Self {
        Self { width, lightest_sparse: f64::INFINITY, ..Self::default() }
    }

    /// Counts rows. What they hold is added to the public fields separately.
    pub fn count(&mut self, weights: &[f64]) {
        self.rows += weights.len();
        self.kept_rows += weights.iter().filter(|&&weight| weight > 0.0).count();
        weights.iter().for_each(|weight| self.squared_weights += weight * weight);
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
        self.rows += later.rows;
        self.kept_rows += later.kept_rows;
        self.zero_rows += later.zero_rows;
        self.lightest_sparse = self.lightest_sparse.min(later.lightest_sparse);
        self.squared_weights += later.squared_weights;
        self.odd_label = self.odd_label.or(later.odd_label);
        for (class, &weight) in later.class_weights.iter().enumerate() {
            self.add_to_class(class, weight);
        }
        self.moments.merge(later.moments);
        self.labels.merge(later.labels);
        Ok(())
    }

    /// The largest label plus 1, if the rows can train a classifier.
    pub fn classes(&self) -> Result<usize> {
        if let Some(label) = self.odd_label {
            return Err(Error::InvalidArgument(format!(
                "a label is {label:?}, but labels must be whole numbers from 0 to {}",
                MOST_CLASSES - 1
            )));
        }
        self.check_weight().map(|()| self.class_weights.len())
    }

    /// Fails if there is nothing to fit.
    pub fn check_weight(&self) -> Result<()> {
        require!(self.rows > 0, "there are no rows to train on");
        require!(self.moments.weight > 0.0, "all {} rows have weight 0", self.rows);
        require!(self.moments.weight.is_finite(), "the weights are too large: their sum overflows");
        Ok(())
    }

    /// What a sum of squares is divided by for an unbiased variance.
    pub(crate) fn unbiased_weight(&self) -> Result<f64> {
        require!(
            self.squared_weights.is_finite(),
            "the weights are too large: their squares overflow"
        );
        Ok(self.moments.weight - self.squared_weights / self.moments.weight)
    }

    /// Each feature's weighted standard deviation.
    pub(crate) fn deviations(&self, divisor: f64) -> Result<Vec<f64>> {
        let deviation = |(feature, &squares): (usize, &f64)| {
            require!(squares.is_finite(), "feature {feature} is too large: its variance overflows");
            Ok(if divisor > 0.0 { (squares / divisor).sqrt() } else { 0.0 })
        };
        self.moments.squares.iter().enumerate().map(deviation).collect()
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

    /// Whether every sparse row stores a feature, so that centring it fills none. One zero among
    /// the values would have spread them further than this allows, and every offset that is large
    /// enough to matter passes.
    pub(crate) fn can_centre(&self, feature: usize) -> bool {
        let (mean, squares) = (self.moments.means[feature], self.moments.squares[feature]);
        self.lightest_sparse == f64::INFINITY || squares < self.lightest_sparse * mean * mean / 2.0
    }

    /// The form that [`decode`](Self::decode) reads. It starts with the width and the two counts.
    pub fn encode(&self) -> Vec<f64> {
        let Self { moments, labels, .. } = self;
        let counts = [self.width, self.rows, self.kept_rows, self.zero_rows].map(|it| it as f64);
        let odd_label = self.odd_label.unwrap_or(f64::NAN);
        let rest = [moments.weight, self.squared_weights, self.lightest_sparse, odd_label];
        let vectors = [&moments.means, &moments.squares, &labels.means, &labels.squares];
        let vectors = vectors.into_iter().chain([&self.class_weights]).flatten().copied();
        counts.into_iter().chain(rest).chain(vectors).collect()
    }

    /// Reads a summary.
    pub fn decode(message: &[f64]) -> Result<Self> {
        let read = || {
            let (counts, rest) = message.split_first_chunk()?;
            let [width, rows, kept_rows, zero_rows] = counts.map(|count| count as usize);
            let (&[weight, squared_weights, lightest_sparse, label], mut rest) =
                rest.split_first_chunk()?;
            let mut moments = |width: usize| {
                let stored = ..if weight > 0.0 { width } else { 0 };
                let means = rest.split_off(stored)?.into();
                Some(Moments { weight, means, squares: rest.split_off(stored)?.into() })
            };
            Some(Self {
                moments: moments(width)?,
                labels: moments(1)?,
                class_weights: rest.into(),
                odd_label: Some(label).filter(|label| !label.is_nan()),
                width,
                rows,
                kept_rows,
                zero_rows,
                lightest_sparse,
                squared_weights,
            })
        };
        read().ok_or_else(|| Error::InvalidArgument("these numbers are no summary of rows".into()))
    }
}
