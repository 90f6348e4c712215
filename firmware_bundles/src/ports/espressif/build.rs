//! Links the C core and the C library, which `python -m tools.firmware` names.

fn main() {
    println!("cargo:rerun-if-env-changed=CIPHERWATT_ARCHIVES");
    println!("cargo:rustc-link-arg=-Tlinkall.x");
    if let Some(archives) = std::env::var_os("CIPHERWATT_ARCHIVES") {
        for archive in std::env::split_paths(&archives) {
            println!("cargo:rustc-link-arg={}", archive.display());
        }
    }
}
