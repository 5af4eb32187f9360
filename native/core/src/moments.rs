/// The weighted mean and spread of each feature over some rows.
///
/// A constant feature's mean is exact and its `squares` exactly 0, whatever was merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moments {
    /// The sum of the weights. While it is 0 the vectors may be empty.
    pub weight: f64,
    /// One for each feature.
    pub means: Vec<f64>,
    /// The weighted sums of squared distances from the means.
    pub squares: Vec<f64>,
}

impl Moments {
    /// The root of one feature's weighted sum of squared distances from a value.
    pub fn norm_about(&self, feature: usize, origin: f64) -> f64 {
        self.squares[feature].sqrt().hypot((self.means[feature] - origin) * self.weight.sqrt())
    }

    /// Takes in further rows' moments.
    pub fn merge(&mut self, other: Self) {
        if self.weight == 0.0 {
            *self = other;
            return;
        }
        let share = other.weight / (self.weight + other.weight);
        let own = self.means.iter_mut().zip(&mut self.squares);
        for ((mean, squares), (other_mean, other_squares)) in
            own.zip(other.means.iter().zip(&other.squares))
        {
            let distance = other_mean - *mean;
            *mean += distance * share;
            *squares += other_squares + distance * distance * self.weight * share;
        }
        self.weight += other.weight;
    }
}
