//! `dev.firesteel.internal.jni.NativeSolvers`

use firesteel_core::pass::Generator;
use firesteel_core::{Error, Result, require};
use firesteel_ml::kmeans::{self, Start};
use firesteel_ml::linear::{least_squares as linear, logistic};
use firesteel_ml::{Regression, Summary, pca};
use firesteel_runtime::Factorizer;
use jni::objects::{JDoubleArray, JLongArray, JObject};
use jni::sys::{jarray, jboolean, jdouble, jint, jlong};

use crate::arrays::Arrays;
use crate::jvm::Jvm;
use crate::native_context;
use crate::native_library::natives;
use crate::passes::JavaPasses;

/// Runs a solver, and returns its arrays.
fn solve<'local, const N: usize>(
    jvm: Jvm<'local>,
    summary: &JDoubleArray<'local>,
    passes: &JObject<'local>,
    solver: impl FnOnce(&Arrays<'_>, Summary, &mut JavaPasses<'_>) -> Result<[Vec<f64>; N]>,
) -> Result<jarray> {
    let (summary, mut passes) = (read_summary(jvm, summary)?, JavaPasses::new(jvm, passes)?);
    jvm.new_double_arrays(&solver(&Arrays::new(jvm), summary, &mut passes)?)
}

fn read_summary(jvm: Jvm<'_>, summary: &JDoubleArray<'_>) -> Result<Summary> {
    Summary::decode(&Arrays::new(jvm).get("summary", summary)?.to_vec()?)
}

fn read_regression(arrays: &Arrays<'_>, settings: &JDoubleArray<'_>) -> Result<Regression> {
    let [
        reg_param,
        elastic_net_param,
        max_iter,
        tol,
        fit_intercept,
        standardization,
        fits_constants,
    ] = arrays.get("settings", settings)?.to_vec()?[..]
    else {
        return Err(Error::Internal("a regression has seven settings".into()));
    };
    let [fit_intercept, standardization, fits_constants] =
        [fit_intercept, standardization, fits_constants].map(|it| it == 1.0);
    let max_iter = max_iter as usize;
    Ok(Regression {
        reg_param,
        elastic_net_param,
        max_iter,
        tol,
        fit_intercept,
        standardization,
        fits_constants,
    })
}

fn algebra(context: jlong) -> Result<Factorizer> {
    native_context::get(context).map(Factorizer)
}

natives! {
    "classes" "([D)I"
    fn classes(jvm, summary: JDoubleArray<'local>) -> jint {
        Ok(read_summary(jvm, &summary)?.classes()? as jint)
    }

    "fitLogistic" "(J[D[DIZ[DLdev/firesteel/internal/ml/Passes;)[[D"
    fn fit_logistic(
        jvm, context: jlong, summary: JDoubleArray<'local>, settings: JDoubleArray<'local>,
        classes: jint, is_multinomial: jboolean, initial: JDoubleArray<'local>,
        passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            let initial = arrays.optional(&initial).map(|initial| initial.to_vec()).transpose()?;
            let regression = read_regression(arrays, &settings)?;
            let classes = classes.max(0) as usize;
            let settings = logistic::Settings { classes, is_multinomial, regression };
            let fit =
                logistic::fit(&summary, settings, initial.as_deref(), &algebra(context)?, passes)?;
            Ok([fit.model, fit.history, vec![fit.converged.into()]])
        })
    }

    "fitLinear" "(J[D[DZLdev/firesteel/internal/ml/Passes;)[[D"
    fn fit_linear(
        jvm, context: jlong, summary: JDoubleArray<'local>, settings: JDoubleArray<'local>,
        is_normal: jboolean, passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            let settings = read_regression(arrays, &settings)?;
            let fit = linear::fit(&summary, settings, is_normal, &algebra(context)?, passes)?;
            Ok([fit.model, fit.history, vec![fit.converged.into()], fit.inverse_diagonal])
        })
    }

    "linearErrors" "([D[DZLdev/firesteel/internal/ml/Passes;)[[D"
    fn linear_errors(
        jvm, summary: JDoubleArray<'local>, model: JDoubleArray<'local>, has_intercept: jboolean,
        passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            let model = arrays.get("model", &model)?.to_vec()?;
            let linear::Errors { mean_squared, mean_absolute, explained_variance, r2 } =
                linear::errors(&summary, &model, has_intercept, passes)?;
            Ok([vec![mean_squared, mean_absolute, explained_variance, r2]])
        })
    }

    "fitPca" "(J[DILdev/firesteel/internal/ml/Passes;)[[D"
    fn fit_pca(
        jvm, context: jlong, summary: JDoubleArray<'local>, k: jint, passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |_, summary, passes| {
            let fit = pca::fit(&summary, k.max(0) as usize, &algebra(context)?, passes)?;
            Ok([fit.components, fit.explained_variance, summary.moments.means()])
        })
    }

    "fitKMeans" "(J[DIIDZ[D[D[JILdev/firesteel/internal/ml/Passes;)[[D"
    fn fit_kmeans(
        jvm, context: jlong, summary: JDoubleArray<'local>, k: jint, max_iter: jint, tol: jdouble,
        is_cosine: jboolean, centres: JDoubleArray<'local>, rows: JDoubleArray<'local>,
        states: JLongArray<'local>, partitions: jint, passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            summary.check()?;
            let centres = arrays.optional(&centres).map(|centres| centres.to_vec()).transpose()?;
            let (rows, states) =
                (arrays.get("rows", &rows)?.to_vec()?, arrays.get("states", &states)?.to_vec()?);
            let generators =
                |step: &[i64]| step.iter().map(|&state| Generator(state as u64)).collect();
            let steps: Vec<_> = states.chunks(partitions.max(1) as usize).map(generators).collect();
            let ids = rows.as_chunks().0;
            require!(centres.is_some() || !ids.is_empty(), "there is no row to start from");
            let start = match &centres {
                Some(centres) => Start::Centres(centres),
                None if steps.is_empty() => Start::Rows(ids),
                None => Start::Parallel(ids[0], &steps),
            };
            let (k, max_iter) = (k.max(1) as usize, max_iter.max(0) as usize);
            let settings = kmeans::Settings { k, max_iter, tol, is_cosine };
            let fit = kmeans::fit(&summary, settings, start, &algebra(context)?, passes)?;
            Ok([fit.centres, vec![fit.cost, fit.iterations as f64, fit.converged.into()]])
        })
    }

    "clusterSizes" "([D[DZLdev/firesteel/internal/ml/Passes;)[[D"
    fn cluster_sizes(
        jvm, summary: JDoubleArray<'local>, centres: JDoubleArray<'local>, is_cosine: jboolean,
        passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            let centres = arrays.get("centres", &centres)?.to_vec()?;
            Ok([kmeans::sizes(&summary, &centres, is_cosine, passes)?])
        })
    }

    "assign" "([D[DZLdev/firesteel/internal/ml/Passes;)[[D"
    fn assign(
        jvm, summary: JDoubleArray<'local>, centres: JDoubleArray<'local>, is_cosine: jboolean,
        passes: JObject<'local>,
    ) -> jarray {
        solve(jvm, &summary, &passes, |arrays, summary, passes| {
            let centres = arrays.get("centres", &centres)?.to_vec()?;
            Ok([kmeans::assign(&summary, &centres, is_cosine, passes)?])
        })
    }
}
