//! `dev.firesteel.internal.NativeSolvers`

use firesteel_core::pass::Generator;
use firesteel_core::{Error, Result, require};
use firesteel_ml::kmeans::{self, Start};
use firesteel_ml::{Regression, Summary, linear, logistic, pca};
use firesteel_runtime::Factorizer;
use jni::EnvUnowned;
use jni::objects::{JClass, JDoubleArray, JLongArray, JObject};
use jni::sys::{jarray, jboolean, jdouble, jint, jlong};

use crate::arrays::Arrays;
use crate::entry::enter;
use crate::jvm::Jvm;
use crate::native_context;
use crate::native_library::Method;
use crate::passes::JavaPasses;

pub(crate) fn methods() -> [Method; 8] {
    let with_passes = |first: &str| format!("({first}Ldev/firesteel/internal/Passes;)[[D");
    [
        ("classes", "([D)I".into(), classes as _),
        ("fitLogistic", with_passes("J[D[DIZ[D"), fit_logistic as _),
        ("fitLinear", with_passes("J[D[DZ"), fit_linear as _),
        ("linearErrors", with_passes("[D[DZ"), linear_errors as _),
        ("fitPca", with_passes("J[DI"), fit_pca as _),
        ("fitKMeans", with_passes("J[DIIDZ[D[D[JI"), fit_kmeans as _),
        ("clusterSizes", with_passes("[D[DZ"), over_centres::<false> as _),
        ("assign", with_passes("[D[DZ"), over_centres::<true> as _),
    ]
}

/// Runs a solver, and returns its arrays.
fn solve<'local, const N: usize>(
    env: EnvUnowned<'local>,
    summary: &JDoubleArray<'local>,
    passes: &JObject<'local>,
    solver: impl FnOnce(&Arrays<'_>, Summary, &mut JavaPasses<'_>) -> Result<[Vec<f64>; N]>,
) -> jarray {
    enter(env, |jvm| {
        let (summary, mut passes) = (read_summary(jvm, summary)?, JavaPasses::new(jvm, passes)?);
        jvm.new_double_arrays(&solver(&Arrays::new(jvm), summary, &mut passes)?)
    })
}

fn read_summary(jvm: Jvm<'_>, summary: &JDoubleArray<'_>) -> Result<Summary> {
    Summary::decode(&Arrays::new(jvm).get("summary", summary)?.to_vec()?)
}

fn read_regression(arrays: &Arrays<'_>, settings: &JDoubleArray<'_>) -> Result<Regression> {
    let [reg_param, elastic_net_param, max_iter, tol, fit_intercept, standardization] =
        arrays.get("settings", settings)?.to_vec()?[..]
    else {
        return Err(Error::Internal("a regression has six settings".into()));
    };
    let [fit_intercept, standardization] = [fit_intercept, standardization].map(|it| it == 1.0);
    let max_iter = max_iter as usize;
    Ok(Regression { reg_param, elastic_net_param, max_iter, tol, fit_intercept, standardization })
}

fn algebra(context: jlong) -> Result<Factorizer> {
    native_context::get(context).map(Factorizer)
}

extern "system" fn classes<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    summary: JDoubleArray<'local>,
) -> jint {
    enter(env, |jvm| Ok(read_summary(jvm, &summary)?.classes()? as jint))
}

extern "system" fn fit_logistic<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    summary: JDoubleArray<'local>,
    settings: JDoubleArray<'local>,
    classes: jint,
    is_multinomial: jboolean,
    initial: JDoubleArray<'local>,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |arrays, summary, passes| {
        let initial = arrays.optional(&initial).map(|initial| initial.to_vec()).transpose()?;
        let (classes, regression) = (classes.max(0) as usize, read_regression(arrays, &settings)?);
        let settings = logistic::Settings { classes, is_multinomial, regression };
        let fit =
            logistic::fit(&summary, settings, initial.as_deref(), &algebra(context)?, passes)?;
        Ok([fit.model, fit.history])
    })
}

extern "system" fn fit_linear<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    summary: JDoubleArray<'local>,
    settings: JDoubleArray<'local>,
    is_normal: jboolean,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |arrays, summary, passes| {
        let settings = read_regression(arrays, &settings)?;
        let fit = linear::fit(&summary, settings, is_normal, &algebra(context)?, passes)?;
        Ok([fit.model, fit.history, fit.inverse_diagonal])
    })
}

extern "system" fn linear_errors<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    summary: JDoubleArray<'local>,
    model: JDoubleArray<'local>,
    has_intercept: jboolean,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |arrays, summary, passes| {
        let model = arrays.get("model", &model)?.to_vec()?;
        let errors = linear::errors(&summary, &model, has_intercept, passes)?;
        Ok([vec![errors.mean_squared, errors.mean_absolute, errors.explained_variance, errors.r2]])
    })
}

extern "system" fn fit_pca<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    summary: JDoubleArray<'local>,
    k: jint,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |_, summary, passes| {
        let fit = pca::fit(&summary, k.max(0) as usize, &algebra(context)?, passes)?;
        Ok([fit.components, fit.explained_variance, summary.moments.means])
    })
}

extern "system" fn fit_kmeans<'local>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    context: jlong,
    summary: JDoubleArray<'local>,
    k: jint,
    max_iter: jint,
    tol: jdouble,
    is_cosine: jboolean,
    centres: JDoubleArray<'local>,
    rows: JDoubleArray<'local>,
    states: JLongArray<'local>,
    partitions: jint,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |arrays, summary, passes| {
        summary.check_weight()?;
        let centres = arrays.optional(&centres).map(|centres| centres.to_vec()).transpose()?;
        let (rows, states) =
            (arrays.get("rows", &rows)?.to_vec()?, arrays.get("states", &states)?.to_vec()?);
        let generators = |step: &[i64]| step.iter().map(|&state| Generator(state as u64)).collect();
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
        Ok([fit.centres, vec![fit.cost, fit.iterations as f64]])
    })
}

extern "system" fn over_centres<'local, const ASSIGNS: bool>(
    env: EnvUnowned<'local>,
    _: JClass<'local>,
    summary: JDoubleArray<'local>,
    centres: JDoubleArray<'local>,
    is_cosine: jboolean,
    passes: JObject<'local>,
) -> jarray {
    solve(env, &summary, &passes, |arrays, summary, passes| {
        let work = if ASSIGNS { kmeans::assign } else { kmeans::sizes };
        Ok([work(&summary, &arrays.get("centres", &centres)?.to_vec()?, is_cosine, passes)?])
    })
}
