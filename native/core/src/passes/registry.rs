//! The list of all passes, and the types through which the runtime handles any of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ChunkView, DerivedColumn, Pass, Sizes, Total, check_length};
use crate::{Error, Result};

/// Gives the names of all passes to a macro. Each back end must implement those before the
/// semicolon, or it does not compile. The runtime has a way of its own to run each of the others.
#[macro_export]
macro_rules! with_passes {
    ($apply:ident) => {
        $apply! {
            Assign,
            Clusters,
            Draw,
            Gradient,
            Gram,
            Margins,
            Votes,
            ;
            Fetch,
            Histograms,
            Sample,
            Spread,
        }
    };
}

/// A pass that is in the list.
pub trait Registered: Pass + Into<Request> {
    /// The result in its own type, or `None` if it is not this pass's.
    fn output_of(output: Output) -> Option<Self::Output>;
}

macro_rules! define {
    ($($computed:ident,)* ; $($stored:ident,)*) => { define!($($computed)* $($stored)*); };
    ($($pass:ident)*) => {
        /// Any pass. A clone shares the request's numbers.
        #[allow(missing_docs)]
        #[derive(Clone, Serialize, Deserialize)]
        pub enum Request {
            $($pass(Arc<super::$pass>),)*
        }

        /// The result of any pass.
        #[allow(missing_docs)]
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Output {
            /// A partition lacks the version of a [`DerivedColumn`] that the pass needs.
            ColumnLost,
            /// The result of a pass that has sums, until it is [finished](Request::finish).
            Sums(Total),
            $($pass(<super::$pass as Pass>::Output),)*
        }

        $(
            impl From<super::$pass> for Request {
                fn from(pass: super::$pass) -> Self {
                    Self::$pass(Arc::new(pass))
                }
            }

            impl Registered for super::$pass {
                fn output_of(output: Output) -> Option<Self::Output> {
                    if let Output::$pass(output) = output { Some(output) } else { None }
                }
            }
        )*

        impl Request {
            /// Refuses a request whose lengths disagree, those of its vector included.
            pub fn check(&self) -> Result<()> {
                self.check_without_vector()?;
                check_length("numbers in its vector", self.vector(), &[self.sizes().vector])
            }

            /// See [`Pass::check`].
            pub fn check_without_vector(&self) -> Result<()> {
                match self { $(Self::$pass(pass) => pass.check(),)* }
            }

            /// See [`Pass::vector`].
            pub fn vector(&self) -> &[f64] {
                match self { $(Self::$pass(pass) => pass.vector(),)* }
            }

            /// See [`Pass::set_vector`]. The request has no clone yet.
            pub fn set_vector(&mut self, numbers: Vec<f64>) {
                let unshared = "a request is complete before it is shared";
                match self {
                    $(Self::$pass(pass) => Arc::get_mut(pass).expect(unshared).set_vector(numbers),)*
                }
            }

            /// See [`Pass::sizes`].
            pub fn sizes(&self) -> Sizes {
                match self { $(Self::$pass(pass) => pass.sizes(),)* }
            }

            /// See [`Pass::origin`].
            pub fn origin(&self) -> &[f64] {
                match self { $(Self::$pass(pass) => pass.origin(),)* }
            }

            /// See [`Pass::column`].
            pub fn column(&self) -> Option<DerivedColumn> {
                match self { $(Self::$pass(pass) => pass.column(),)* }
            }

            /// The result of a pass without sums, before any row has been seen.
            pub fn start(&self) -> Output {
                match self { $(Self::$pass(_) => Output::$pass(Default::default()),)* }
            }

            /// See [`Pass::take_chunk`].
            pub fn take_chunk(&self, output: &mut Output, chunk: ChunkView<'_>) -> Result<()> {
                match (self, output) {
                    $((Self::$pass(pass), Output::$pass(output)) => pass.take_chunk(output, chunk),)*
                    _ => Ok(()),
                }
            }

            /// See [`Pass::end_partition`].
            pub fn end_partition(&self, output: &mut Output) {
                match (self, output) {
                    $((Self::$pass(pass), Output::$pass(output)) => pass.end_partition(output),)*
                    _ => {}
                }
            }

            /// Rounds any sums, and completes the result of all partitions. See [`Pass::finish`].
            pub fn finish(&self, output: Output) -> Result<Output> {
                let (mut output, sums) = match output {
                    Output::ColumnLost => return Ok(output),
                    Output::Sums(total) => (self.start(), total.high),
                    other => (other, Vec::new()),
                };
                match (self, &mut output) {
                    $((Self::$pass(pass), Output::$pass(output)) if sums.len() == pass.sizes().sums => {
                        pass.finish(output, sums)
                    })*
                    _ => return Err(Error::Internal("a result is not its pass's".into())),
                }
                Ok(output)
            }
        }

        impl Output {
            /// Merges the unfinished results of different rows, in any order.
            pub fn merge(mut self, other: Self) -> Result<Self> {
                match (&mut self, other) {
                    (Self::ColumnLost, _) | (_, Self::ColumnLost) => return Ok(Self::ColumnLost),
                    (Self::Sums(total), Self::Sums(other)) => total.merge(other)?,
                    $((Self::$pass(total), Self::$pass(other)) => super::$pass::merge(total, other),)*
                    _ => return Err(Error::Internal("two passes' results cannot merge".into())),
                }
                Ok(self)
            }
        }
    };
}
with_passes!(define);

impl Output {
    /// Merges results as they come, so that only two are held at a time.
    pub fn merge_all(mut results: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let first = results.next().ok_or_else(|| Error::Internal("a pass has no rows".into()))?;
        results.try_fold(first?, |total, other| total.merge(other?))
    }
}
