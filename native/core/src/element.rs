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

    /// The step from 1 to the next value.
    pub fn epsilon(self) -> f64 {
        if self == Self::Single { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The normal power of two at or just below a finite magnitude, or 1 for 0. Dividing by it
    /// changes no digit.
    pub fn power_below(self, magnitude: f64) -> f64 {
        let least = if self == Self::Single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        if magnitude == 0.0 {
            1.0
        } else {
            f64::from_bits(magnitude.to_bits() >> 52 << 52).max(least)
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
