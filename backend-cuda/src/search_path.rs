//! Where the driver's library may be: its names, and the folders that the system searches.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The names that cudarc tries, in its order, without those that no driver has had. The folders of
/// WSL and NixOS are not always on the path; once a file is open, cudarc finds it by its soname.
pub(crate) const NAMES: &[&str] = if cfg!(windows) {
    &["cuda.dll", "nvcuda.dll"]
} else {
    &[
        "libcuda.so",
        "libcuda.so.1",
        "/usr/lib/wsl/lib/libcuda.so.1",
        "/run/opengl-driver/lib/libcuda.so.1",
    ]
};

/// The folders that the system searches after those in LD_LIBRARY_PATH, on common distributions.
const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/lib/wsl/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu/tegra",
    "/usr/lib64",
    "/usr/lib",
    "/run/opengl-driver/lib",
];

/// Where the system looks for a library, in order.
pub(crate) fn folders() -> Vec<PathBuf> {
    let listed =
        |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    if cfg!(windows) {
        let program = env::current_exe().ok().map(|it| it.with_file_name(""));
        let system = env::var_os("SystemRoot").map(|it| Path::new(&it).join("System32"));
        program
            .into_iter()
            .chain(system)
            .chain(listed("PATH"))
            .collect()
    } else {
        let system = SYSTEM_FOLDERS.iter().map(PathBuf::from);
        listed("LD_LIBRARY_PATH")
            .into_iter()
            .chain(system)
            .collect()
    }
}

/// The different files with one of the driver's names, in the order that they are tried.
pub(crate) fn libraries() -> Vec<PathBuf> {
    let (folders, mut found) = (folders(), Vec::new());
    for name in NAMES {
        let files = folders
            .iter()
            .filter_map(|it| fs::canonicalize(it.join(name)).ok());
        for file in files {
            if !found.contains(&file) {
                found.push(file);
            }
        }
    }
    found
}
