//! The list of all passes, and the types through which the runtime handles any of them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ChunkView, DerivedColumn, Pass, Sizes};
use crate::{Error, Result};

/// Gives the names of all passes to a macro. Each back end must implement those before the
/// semicolon, or it does not compile. Those after it only read stored rows.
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
            ;
            Fetch,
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
            /// See [`Pass::check`].
            pub fn check(&self) -> Result<()> {
                match self { $(Self::$pass(pass) => pass.check(),)* }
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

            /// The result before any row has been seen.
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

            /// See [`Pass::finish`].
            pub fn finish(&self, mut output: Output, sums: Vec<f64>) -> Output {
                match (self, &mut output) {
                    $((Self::$pass(pass), Output::$pass(output)) => pass.finish(output, sums),)*
                    _ => {}
                }
                output
            }
        }

        impl Output {
            /// See [`Pass::merge`].
            pub fn merge(mut self, later: Self) -> Result<Self> {
                match (&mut self, later) {
                    (Self::ColumnLost, _) | (_, Self::ColumnLost) => return Ok(Self::ColumnLost),
                    $((Self::$pass(total), Self::$pass(later)) => super::$pass::merge(total, later),)*
                    _ => return Err(Error::Internal("two passes' results cannot merge".into())),
                }
                Ok(self)
            }
        }
    };
}
with_passes!(define);

impl Output {
    /// Merges results in order as they come, so that only two are held at a time.
    pub fn merge_all(mut results: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let first = results.next().ok_or_else(|| Error::Internal("a pass has no rows".into()))?;
        results.try_fold(first?, |total, later| total.merge(later?))
    }
}
