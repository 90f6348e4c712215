//! Links the C core, which `python -m tools.firmware` builds and names.

fn main() {
    println!("cargo:rerun-if-env-changed=CIPHERWATT_ARCHIVE");
    println!("cargo:rustc-link-arg=-Tlinkall.x");
    if let Ok(archive) = std::env::var("CIPHERWATT_ARCHIVE") {
        println!("cargo:rustc-link-arg={archive}");
    }
}
