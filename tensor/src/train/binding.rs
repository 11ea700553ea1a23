//! Tells the cores that Open MPI binds a rank to by default from those that the user chose.
//!
//! The default is one core for each of up to two ranks, and one socket for more. That suits a rank
//! with one thread.

use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tripod::__private::cores;

/// Open MPI's parameters that choose a binding. `mpirun` sets them for its options.
const BINDING_PARAMETERS: &[&str] = &[
    "hwloc_base_binding_policy",
    "hwloc_base_bind_to_core",
    "hwloc_base_bind_to_socket",
    "hwloc_base_cpu_list",
    "hwloc_base_cpu_set",
    "hwloc_base_slot_list",
    "orte_rankfile",
    "rmaps_base_cpus_per_proc",
    "rmaps_base_cpus_per_rank",
    "rmaps_rank_file_path",
];

/// If this rank has only the default binding, lets it run wherever its launcher may. That is within
/// any cpuset, and any affinity that `mpirun` was started with.
pub(super) fn undo_default() {
    if env::var_os("OMPI_MCA_orte_bound_at_launch").is_some()
        && !is_chosen()
        && !is_wrapped()
        && let Some(allowed) = cores::affinity(parent_id())
    {
        cores::set_affinity(&allowed);
    }
}

/// Whether `mpirun` started another program, such as `numactl`, which may have chosen a binding.
fn is_wrapped() -> bool {
    let own = env::args_os().next().map(PathBuf::from);
    env::var_os("OMPI_COMMAND").as_deref() != own.as_deref().and_then(Path::file_name)
}

fn is_chosen() -> bool {
    let chooses = |name: &str, value: &str| match name {
        // As in `--map-by slot:PE=4`.
        "rmaps_base_mapping_policy" => value.to_lowercase().contains("pe="),
        _ => BINDING_PARAMETERS.contains(&name),
    };
    let is_in_environment = env::vars_os().any(|(name, value)| {
        let name = name.to_str().and_then(|it| it.strip_prefix("OMPI_MCA_"));
        name.is_some_and(|name| chooses(name, &value.to_string_lossy()))
    });
    let is_in = |file: PathBuf| {
        let text = fs::read_to_string(file).unwrap_or_default();
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        settings.any(|(name, value)| chooses(name.trim(), value))
    };
    let own_file = env::home_dir().map(|it| it.join(".openmpi/mca-params.conf"));
    is_in_environment || own_file.is_some_and(is_in)
}
