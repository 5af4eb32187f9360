//! Linker settings for the shared library.

fn main() {
    // A JVM unloads a library along with its class loader, while our threads may still run in it.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
