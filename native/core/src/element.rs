use std::fmt::{self, Debug};
use std::ops::{Add, Mul};

/// The width of a floating-point element, for code that is not generic over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// `f32`
    Single,
    /// `f64`
    Double,
}

impl Precision {
    /// The size of one element.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Single => 4,
            Self::Double => 8,
        }
    }

    /// The nearest value that an element can have.
    pub fn round(self, value: f64) -> f64 {
        if self == Self::Single { (value as f32).into() } else { value }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "f{}", 8 * self.bytes())
    }
}

/// `f32` or `f64`.
pub trait Element:
    bytemuck::Pod + Debug + Default + PartialEq + Send + Sync + Add<Output = Self> + Mul<Output = Self>
{
    /// Which of the two this is.
    const PRECISION: Precision;
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;

    /// Widens without loss.
    fn to_f64(self) -> f64;
    /// Rounds to the nearest value.
    fn from_f64(value: f64) -> Self;
}

impl Element for f32 {
    const PRECISION: Precision = Precision::Single;
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline]
    fn to_f64(self) -> f64 {
        self.into()
    }

    #[inline]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Element for f64 {
    const PRECISION: Precision = Precision::Double;
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline]
    fn to_f64(self) -> f64 {
        self
    }

    #[inline]
    fn from_f64(value: f64) -> Self {
        value
    }
}
