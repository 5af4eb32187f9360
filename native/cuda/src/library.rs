//! Finds and opens CUDA's shared libraries.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::{env, fs};

use firesteel_core::Error;
use libloading::Library;

use crate::exit::{self, Visit};
use crate::pip;

/// Where to look for libraries, in order.
pub(crate) struct Search {
    places: Vec<Place>,
}

#[derive(Clone)]
enum Place {
    /// Wherever `dlopen` looks: `LD_LIBRARY_PATH`, then the system's cache.
    LoaderPath,
    Folder(PathBuf),
    /// The `lib` folder of one of pip's packages, which nobody named.
    Package(PathBuf),
}

impl Search {
    /// The folders that the user named, then the loader's path, then the usual installations.
    pub(crate) fn new(named: &[PathBuf]) -> Self {
        let variables = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter();
        let mut roots: Vec<PathBuf> = variables
            .filter_map(env::var_os)
            .filter(|root| !root.is_empty())
            .map(Into::into)
            .collect();
        if !roots.iter().any(|root| root == Path::new("/usr/local/cuda")) {
            roots.push("/usr/local/cuda".into());
        }
        let target = if cfg!(target_arch = "aarch64") { "sbsa" } else { env::consts::ARCH };
        let inside = ["lib64".into(), "lib".into(), format!("targets/{target}-linux/lib")];
        let installed = roots.iter().flat_map(|root| inside.iter().map(|folder| root.join(folder)));

        let mut places: Vec<_> = named.iter().cloned().map(Place::Folder).collect();
        let near_named = pip::packages_near(named);
        places.extend(near_named.iter().cloned().map(Place::Package));
        places.push(Place::LoaderPath);
        places.extend(installed.filter(|folder| folder.is_dir()).map(Place::Folder));
        let others = pip::packages_in_environment().into_iter();
        places.extend(others.filter(|folder| !near_named.contains(folder)).map(Place::Package));
        Self { places }
    }

    /// The places for the libraries that go with a loaded cuBLAS. Its folder comes right after
    /// those that the user named, and pip's packages for another CUDA are left out.
    pub(crate) fn beside(&self, cublas: &str) -> Self {
        let folder = Path::new(cublas).parent().map(|folder| Place::Folder(folder.into()));
        let major = cublas.rsplit('.').next().unwrap_or_default();
        let mut places = self.places.clone();
        places.retain(|place| !matches!(place, Place::Package(it) if !pip::is_for(it, major)));
        let named = places.iter().take_while(|place| matches!(place, Place::Folder(_))).count();
        places.splice(named..named, folder);
        Self { places }
    }

    /// Opens the first of `files` in the first place that has one, or says what was tried.
    ///
    /// A library finds its own `companion` (a file name's start) only on the loader's path, so
    /// that is opened first where it lies beside the library.
    pub(crate) fn open(
        &self,
        files: &[String],
        companion: Option<&str>,
    ) -> Result<Library, String> {
        let mut broken = String::new();
        for (place, file) in self.places.iter().flat_map(|p| files.iter().map(move |f| (p, f))) {
            let path = match place {
                Place::LoaderPath => PathBuf::from(file),
                Place::Folder(folder) | Place::Package(folder) if folder.join(file).exists() => {
                    companion.inspect(|companion| open_companion(folder, companion, file));
                    folder.join(file)
                }
                Place::Folder(_) | Place::Package(_) => continue,
            };
            match open(&path) {
                Ok(library) => return Ok(library),
                Err(cause) if cause.starts_with(&format!("{file}: cannot open")) => {}
                Err(cause) => broken += &format!("; {} did not load: {cause}", path.display()),
            }
        }
        let places = self.places.iter().map(|place| match place {
            Place::LoaderPath => "the loader's path".to_owned(),
            Place::Folder(folder) | Place::Package(folder) => folder.display().to_string(),
        });
        let places = places.collect::<Vec<_>>().join(", ");
        Err(format!("no usable {} in {places}{broken}", files.join(" or ")))
    }

    /// Opens `stem.so.N` for the first of the CUDA `majors` that is there.
    pub(crate) fn open_versioned(
        &self,
        stem: &str,
        majors: &[u32],
        companion: &str,
    ) -> Result<Library, String> {
        let file = |major| format!("{stem}.so.{major}");
        let files: Vec<_> = majors.iter().copied().map(file).collect();
        self.open(&files, Some(companion)).map_err(|mut tried| {
            let unusable = [(13, "too new for this driver or GPU"), (11, "too old")];
            for (major, flaw) in unusable.into_iter().filter(|(major, _)| !majors.contains(major)) {
                if self.open(&[file(major)], Some(companion)).is_ok() {
                    tried += &format!("; {} is there, but {flaw}", file(major));
                }
            }
            tried
        })
    }
}

fn open(path: &Path) -> Result<Library, String> {
    let _visit = Visit::begin().map_err(|exiting| exiting.to_string())?;
    // SAFETY: this runs the initialisers of one of NVIDIA's libraries, which ask nothing of us.
    firesteel_stack::with_enough_stack(|| unsafe { Library::new(path) })
        .inspect(|_| exit::precede_destructors())
        .map_err(|error| std::error::Error::source(&error).unwrap_or(&error).to_string())
}

/// Opens the file of this name that lies in the folder of a loaded library.
pub(crate) fn open_beside(loaded: &str, name: &str) -> Result<Library, String> {
    open(&Path::new(loaded).with_file_name(name))
}

fn open_companion(folder: &Path, companion: &str, file: &str) {
    let prefix = format!("{companion}.so.{}", file.rsplit('.').next().unwrap_or_default());
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut matches =
        entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    // The dependency must stay loaded. If it is missing or broken, the library that needs it says
    // so.
    std::mem::forget(matches.find_map(|entry| open(&entry.path()).ok()));
}

/// The file that a loaded function came from.
pub(crate) fn file_of(function: *const c_void) -> String {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` takes any address, and leaves the name null or a C string.
    unsafe {
        libc::dladdr(function, info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        if name.is_null() {
            "an unknown file".into()
        } else {
            CStr::from_ptr(name).to_string_lossy().into()
        }
    }
}

/// Says how to get a library that was not found, for the first of the CUDA `majors` that can run.
pub(crate) fn missing(name: &str, [conda, pip]: [&str; 2], majors: &[u32], cause: &str) -> Error {
    let (major, pip) = (majors[0], pip::package(pip, majors[0]));
    Error::Unavailable(format!(
        "{name} is missing: {cause}. Install the CUDA {major} toolkit, or conda's {conda} with \
         cuda-version={major}, or pip's {pip}, and name its folder in firesteel.cudaLibraryPath"
    ))
}
