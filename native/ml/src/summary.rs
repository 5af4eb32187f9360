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
    /// Those of the features.
    pub moments: Moments,
    squared_weights: f64,
    /// The weight of each class, up to the last that has any.
    pub(crate) class_weights: Vec<f64>,
    /// The first label that names no class.
    odd_label: Option<f64>,
}

impl Summary {
    /// That of no rows.
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Counts rows. Their features go into [`moments`](Self::moments) separately.
    pub fn count(&mut self, labels: &[f64], weights: &[f64]) {
        self.rows += labels.len();
        for (&label, &weight) in labels.iter().zip(weights) {
            self.squared_weights += weight * weight;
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
        self.squared_weights += later.squared_weights;
        self.odd_label = self.odd_label.or(later.odd_label);
        for (class, &weight) in later.class_weights.iter().enumerate() {
            self.add_to_class(class, weight);
        }
        self.moments.merge(later.moments);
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
        require!(self.rows > 0, "there are no rows to train on");
        require!(self.moments.weight > 0.0, "all {} rows have weight 0", self.rows);
        Ok(self.class_weights.len())
    }

    /// Each feature's weighted, unbiased standard deviation.
    pub(crate) fn deviations(&self) -> Result<Vec<f64>> {
        let weight = self.moments.weight;
        require!(
            self.squared_weights.is_finite(),
            "the weights are too large: their squares overflow"
        );
        let divisor = weight - self.squared_weights / weight;
        let deviation = |(feature, &squares): (usize, &f64)| {
            require!(squares.is_finite(), "feature {feature} is too large: its variance overflows");
            Ok(if divisor > 0.0 { (squares / divisor).sqrt() } else { 0.0 })
        };
        self.moments.squares.iter().enumerate().map(deviation).collect()
    }

    /// The form that [`decode`](Self::decode) reads. It starts with the width and the row count.
    pub fn encode(&self) -> Vec<f64> {
        let Moments { weight, means, squares } = &self.moments;
        let (width, rows, odd_label) =
            (self.width as f64, self.rows as f64, self.odd_label.unwrap_or(f64::NAN));
        let head = [width, rows, *weight, self.squared_weights, odd_label];
        [&head[..], means, squares, &self.class_weights].concat()
    }

    /// Reads a summary.
    pub fn decode(message: &[f64]) -> Result<Self> {
        let read = || {
            let (&[width, rows, weight, squared_weights, label], rest) =
                message.split_first_chunk()?;
            let stored = if weight > 0.0 { width as usize } else { 0 };
            let (means, rest) = rest.split_at_checked(stored)?;
            let (squares, class_weights) = rest.split_at_checked(stored)?;
            Some(Self {
                width: width as usize,
                rows: rows as usize,
                moments: Moments { weight, means: means.into(), squares: squares.into() },
                squared_weights,
                class_weights: class_weights.into(),
                odd_label: Some(label).filter(|label| !label.is_nan()),
            })
        };
        read().ok_or_else(|| Error::InvalidArgument("these numbers are no summary of rows".into()))
    }
}
