//! Compiles the kernels with each NVRTC, for each GPU that Firesteel accepts.
//!
//! A file has a variant for each set of macros that its launcher asks for. All of them for all
//! targets would take hours, so a file's variants and the targets are taken in turns, until both
//! have run out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs, thread};

use firesteel_core::Precision;
use firesteel_core::device::{RowTask, Work};
use firesteel_core::pass::{Clustering, Loss, Shape};
use firesteel_core::rows::Kind;

use super::{File, Program};
use crate::driver::{Capability, OLDEST_GPU};
use crate::nvrtc::{Nvrtc, Unit, is_machine_code};
use crate::rows::plan;

/// A GPU that no compiler knows, so that each gives PTX for it.
const FUTURE_GPU: Capability = (99, 0);
/// A macro with more values is a size, and the usual run takes only its extremes.
const MOST_VALUES: usize = 12;

/// Every program that a pass over rows can ask for.
fn row_programs() -> Vec<Program> {
    let mut works = Vec::new();
    for loss in [Loss::Logistic, Loss::Squared] {
        works.extend((1..=8200).map(|width| Work::Gradient(Shape { width, sets: 1 }, loss)));
    }
    for size in 1..=130 {
        let (width, count, is_cosine) = (size, size, false);
        let clusters = |anchored| {
            Work::Clusters(Clustering {
                width,
                count,
                summed: size,
                is_cosine,
                leading: 1,
                anchored,
            })
        };
        works.push(Work::Gradient(Shape { width: 5, sets: size }, Loss::Logistic));
        works.extend([Work::Scatter(size), clusters(None), clusters(Some(1))]);
    }
    let mut programs = Vec::new();
    for work in works {
        for kind in Kind::ALL {
            for variant in 0..8 {
                let precision = [Precision::Single, Precision::Double][variant % 2];
                let (is_weighted, centred) = (variant & 2 > 0, variant / 4);
                let plan = plan(
                    &RowTask { work, kind, precision, is_weighted, centred, budget: 0, slots: 1 },
                    1,
                );
                programs.extend([1, 12, 24, 48, 96].into_iter().flat_map(|it| plan.programs(it)));
            }
        }
    }
    programs
}

/// Each file's variants, by its name.
fn variants() -> BTreeMap<&'static str, Vec<Program>> {
    let plain = [File::Fill, File::RowDots, File::Totals].map(Program::from);
    let (mut seen, mut files) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    for program in plain.into_iter().chain(row_programs()).chain(crate::matrix::programs()) {
        if seen.insert(program.clone()) {
            files.entry(program.source().0).or_default().push(program);
        }
    }
    files
}

/// Few of a file's variants, in which each macro has each of its values in each precision.
fn cover(variants: &[Program]) -> Vec<&Program> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    let key = |program: &Program, name| (format!("{:?}", program.file), name);
    let macros = |program: &Program| [&program.macros[..], &[("", 0)]].concat();
    for program in variants {
        for (name, value) in macros(program) {
            values.entry(key(program, name)).or_default().insert(value);
        }
    }
    for all in values.values_mut().filter(|all| all.len() > MOST_VALUES) {
        *all = all.first().into_iter().chain(all.last()).copied().collect();
    }
    let mut chosen = Vec::new();
    while values.values().any(|left| !left.is_empty()) {
        let gain = |program: &&Program| {
            let is_new = |(name, value): &(_, _)| values[&key(program, *name)].contains(value);
            macros(program).into_iter().filter(is_new).count()
        };
        let best = variants.iter().max_by_key(gain).unwrap();
        for (name, value) in macros(best) {
            values.get_mut(&key(best, name)).unwrap().remove(&value);
        }
        chosen.push(best);
    }
    chosen
}

/// The words of a variable that narrows the run. With none, everything is wanted.
fn is_wanted(variable: &str, matches: impl Fn(&str) -> bool) -> bool {
    let words = env::var(variable).unwrap_or_default();
    words.trim().is_empty() || words.split_whitespace().any(matches)
}

/// Neighbours differ in their compiler, because the oldest compiles only one program at a time.
fn targets() -> Vec<(&'static Nvrtc, Capability)> {
    let mut targets = Vec::new();
    for nvrtc in Nvrtc::for_tests() {
        let gpus = nvrtc.architectures.iter().copied().chain([FUTURE_GPU]).filter(|gpu| {
            let name = format!("sm_{}{}", gpu.0, gpu.1);
            *gpu >= OLDEST_GPU && is_wanted("KERNEL_GPUS", |word| word == name)
        });
        targets.extend(gpus.map(|gpu| (nvrtc, gpu)));
    }
    targets.sort_by_key(|target| target.1);
    targets
}

fn check(program: &Program, (nvrtc, gpu): (&Nvrtc, Capability)) -> Result<(), String> {
    let (name, source) = program.source();
    let flaw = match nvrtc.compile(&Unit::plain(name, &source), gpu) {
        Ok((code, _)) if gpu == FUTURE_GPU => {
            let ptx = CStr::from_bytes_with_nul(&code).unwrap_or_default().to_string_lossy();
            (!ptx.contains(".entry")).then(|| "it gave no PTX".into())
        }
        Ok((code, _)) => (!is_machine_code(&code)).then(|| "it gave no machine code".into()),
        Err(error) => Some(error.to_string()),
    };
    let blame = |flaw| format!("{program:?} for {gpu:?} with {}: {flaw}", nvrtc.describe());
    flaw.map(blame).map_or(Ok(()), Err)
}

#[test]
#[ignore = "needs NVRTC: make kernels"]
fn every_kernel_compiles() {
    let (files, targets) = (variants(), targets());
    let takes_all = env::var("KERNEL_VARIANTS").is_ok_and(|it| it == "all");
    let mut jobs = Vec::new();
    for (name, all) in &files {
        if is_wanted("KERNEL_FILES", |start| name.starts_with(start)) && !targets.is_empty() {
            let chosen = if takes_all { all.iter().collect() } else { cover(all) };
            println!("{name}: {} of {} variants", chosen.len(), all.len());
            let count = chosen.len().max(targets.len());
            jobs.extend(chosen.into_iter().cycle().zip(targets.iter().cycle()).take(count));
        }
    }
    assert!(!jobs.is_empty(), "KERNEL_FILES or KERNEL_GPUS matches nothing");
    println!("{} compilations for {} targets", jobs.len(), targets.len());

    let next = AtomicUsize::new(0);
    let work = || {
        let mine = std::iter::from_fn(|| jobs.get(next.fetch_add(1, Relaxed)));
        mine.filter_map(|&(program, &target)| check(program, target).err()).take(3).collect()
    };
    let failures: Vec<String> = thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|it| -> Vec<_> { it.join().unwrap() }).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_file_of_kernels_has_variants() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels")).unwrap();
    let names = files.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let kernels: BTreeSet<_> = names.filter(|name| name.ends_with(".cu")).collect();
    assert_eq!(kernels, variants().into_keys().map(String::from).collect());
}
