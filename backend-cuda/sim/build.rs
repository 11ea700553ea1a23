//! Gives the library the real driver's soname.

fn main() {
    // Once a library with this soname is open, `dlopen("libcuda.so")` returns it. The file keeps
    // its own name, because cargo puts `target/` on the library path and it would shadow a driver.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcuda.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
