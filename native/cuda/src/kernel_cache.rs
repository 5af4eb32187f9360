//! Compiled kernels on disk.
//!
//! A file is named by the SHA-256 of all that decides the code. It holds the code's own SHA-256 and
//! then the code, because the driver trusts what it is given. Whatever goes wrong here costs only a
//! compilation.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::SystemTime;

use firesteel_core::Result;
use sha2::{Digest, Sha256};

/// A folder of compiled kernels, or none.
pub(crate) struct KernelCache(pub(crate) Option<PathBuf>);

impl KernelCache {
    /// The code for `key`, from the folder or else from `compile`.
    pub(crate) fn get(
        &self,
        key: &str,
        compile: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.0 else { return compile() };
        let file = folder.join(format!("{:x}.kernel", Sha256::digest(key)));
        if let Some(code) = read(&file) {
            return Ok(code);
        }
        let code = compile()?;
        let _ = write(folder, &file, &code);
        Ok(code)
    }
}

fn read(file: &Path) -> Option<Vec<u8>> {
    let bytes = fs::read(file).ok()?;
    let (digest, code) = bytes.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(code)[..] == *digest).then(|| code.to_vec())
}

/// The file appears whole or not at all, however many processes write it at once.
fn write(folder: &Path, file: &Path, code: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = file.with_extension(format!("{}-{now}", process::id()));
    let written = fs::write(&draft, [&Sha256::digest(code)[..], code].concat());
    written.and_then(|()| fs::rename(&draft, file)).inspect_err(|_| _ = fs::remove_file(&draft))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compiles_once_for_each_key_and_again_after_damage() {
        let folder = std::env::temp_dir().join(format!("firesteel-cache-{}", process::id()));
        let cache = KernelCache(Some(folder.join("kernels")));
        let get = |key, code: u8| cache.get(key, || Ok(vec![code; 50])).unwrap()[0];
        assert_eq!([get("a", 1), get("a", 2), get("b", 3)], [1, 1, 3]);

        for (length, code) in [(60, 4), (5, 5)] {
            for entry in fs::read_dir(folder.join("kernels")).unwrap() {
                let file = fs::File::options().write(true).open(entry.unwrap().path()).unwrap();
                file.set_len(length).unwrap();
            }
            assert_eq!([get("a", code), get("a", 9)], [code, code]);
        }
        fs::remove_dir_all(folder).unwrap();
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_no_error() {
        let cache = KernelCache(Some("/dev/null/kernels".into()));
        assert_eq!(cache.get("a", || Ok(vec![1])), Ok(vec![1]));
    }
}
