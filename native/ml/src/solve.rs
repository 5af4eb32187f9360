//! The one way into the solvers: a problem's message goes in, and its solution's comes out.

use firesteel_core::{Result, message};
use serde::{Deserialize, Serialize};

use crate::linear::{glm, huber, least_squares, logistic, svc};
use crate::traits::check_model;
use crate::{Algebra, Passes, Summary, correlation, kmeans, pca, products, tree};

/// All that a fit needs besides its rows. A subclass of Java's `Problem` has the same fields.
pub(crate) trait Problem {
    /// The fitted model. A Java class has the same fields.
    type Solution: Serialize;

    /// Whether the solver needs the features' moments, and wide sparse rows renumbered.
    const NEEDS_MOMENTS: bool = true;

    fn solve(
        self,
        summary: &Summary,
        algebra: &dyn Algebra,
        passes: &mut dyn Passes,
    ) -> Result<Self::Solution>;
}

/// Fits nothing, and so only settles the numbering of all the rows.
#[derive(Deserialize)]
struct Survey {}

impl Problem for Survey {
    type Solution = bool;

    fn solve(self, summary: &Summary, _: &dyn Algebra, _: &mut dyn Passes) -> Result<bool> {
        Ok(summary.declared.is_some())
    }
}

macro_rules! problems {
    ($($name:ident($problem:ty),)*) => {
        #[derive(Deserialize)]
        enum AnyProblem {
            $($name($problem),)*
        }

        /// Solves the problem that follows its numbering in a message. It returns a pair too: the
        /// user's numbering if the solution is in that of renumbered rows, and the solution.
        pub fn solve(
            problem: &[u8],
            summary: Summary,
            algebra: &dyn Algebra,
            passes: &mut dyn Passes,
        ) -> Result<Vec<u8>> {
            let (numbering, problem): (_, AnyProblem) = message::decode(problem)?;
            let needs_moments = match problem { $(AnyProblem::$name(_) => <$problem>::NEEDS_MOMENTS,)* };
            // The moments also tell whether floats have spoilt a feature.
            let summary = &match (needs_moments, summary.blurred.is_empty()) {
                (true, _) => summary.complete(passes)?.numbered(numbering)?,
                (false, false) => summary.complete(passes)?.filled_out()?,
                (false, true) => summary,
            };
            let (declared, width) = (&summary.declared, summary.declared_width());
            check_model(width, &format!("{width} features"))?;
            declared.iter().try_for_each(|it| passes.renumber(&it.columns))?;
            let solve = || match problem {
                $(AnyProblem::$name(it) => message::encode(&(declared, it.solve(summary, algebra, passes)?)),)*
            };
            solve().map_err(|error| summary.in_users_terms(error))
        }
    };
}

problems! {
    Correlation(correlation::Correlation),
    Glm(glm::GlmProblem),
    GramTimes(products::GramTimes),
    Huber(huber::Huber),
    KMeans(kmeans::KMeans),
    LeastSquares(least_squares::LeastSquares),
    Logistic(logistic::Logistic),
    Pca(pca::Pca),
    Products(products::Products),
    Survey(Survey),
    Svc(svc::Svc),
    Trees(tree::Trees),
}
