//! Links the libmg.a in `$MG_LIB_DIR`, or else the installed libmg.so.

fn main() {
    println!("cargo:rerun-if-env-changed=MG_LIB_DIR");
    if let Ok(directory) = std::env::var("MG_LIB_DIR") {
        println!("cargo:rerun-if-changed={directory}/libmg.a");
        println!("cargo:rustc-link-search=native={directory}");
        println!("cargo:rustc-link-lib=static=mg");
        println!("cargo:rustc-link-lib=jansson");
        println!("cargo:rustc-link-lib=sodium");
    } else {
        println!("cargo:rustc-link-lib=mg");
    }
}
