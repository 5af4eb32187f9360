//! Enums whose variants Java and CUDA know by name, so that no language repeats another's numbers.

/// An enum that [`named_enum`](crate::named_enum) declared.
pub trait Named: Copy + 'static {
    /// Every variant.
    const ALL: &'static [Self];
    /// The name of each variant in [`ALL`](Self::ALL).
    const NAMES: &'static [&'static str];

    /// The variant's name, as Rust and the kernels spell it: `ArgMax`.
    fn name(self) -> &'static str;

    /// The variant that a constant of Java stands for: `ARG_MAX`.
    fn from_constant(constant: &str) -> Option<Self> {
        let letters = constant.replace('_', "");
        Self::ALL.iter().copied().find(|variant| variant.name().eq_ignore_ascii_case(&letters))
    }
}

/// Declares an enum of plain variants, and implements [`Named`] for it.
#[macro_export]
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $type:ident { $($(#[$variant_attribute:meta])* $variant:ident,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $visibility enum $type { $($(#[$variant_attribute])* $variant,)* }

        impl $crate::Named for $type {
            const ALL: &'static [Self] = &[$(Self::$variant),*];
            const NAMES: &'static [&'static str] = &[$(stringify!($variant)),*];

            fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

#[cfg(test)]
mod tests {
    use super::Named;
    use crate::operation::Reduction;

    #[test]
    fn a_constant_of_java_names_exactly_its_variant() {
        assert_eq!(Reduction::from_constant("ARG_MAX"), Some(Reduction::ArgMax));
        assert_eq!(Reduction::from_constant("MAX"), Some(Reduction::Max));
        assert_eq!(Reduction::from_constant("ARG"), None);
    }
}
