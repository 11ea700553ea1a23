//! Two ranks under Open MPI's `mpirun`, on this machine.

#[cfg(target_os = "linux")]
use std::fs;
use std::process::Command;

use signal_hook::consts::{SIGINT, SIGKILL};
use tempfile::tempdir;

use crate::job::{Ended, Fault, Job, serve, this_binary};

/// What any run here needs. They leave the binding alone.
const OPTIONS: &str = "--timeout 300 --allow-run-as-root \
    --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1";

fn on_two_ranks(job: &Job) -> Ended {
    let options = "-n 2 --oversubscribe --bind-to none";
    run_by(Command::new("mpirun"), options, job)
}

fn run_by(mut command: Command, options: &str, job: &Job) -> Ended {
    let options = OPTIONS.split_whitespace().chain(options.split_whitespace());
    command.args(options).arg(this_binary());
    let ended = job.with(|job| job.uses_mpi = true).run_by(&mut command);
    assert!(
        !ended.said.contains("time limit"),
        "a rank hung:\n{}",
        ended.said
    );
    ended
}

#[test]
fn two_ranks_match_one_process_with_twice_the_batch() {
    serve();
    let folder = tempdir().unwrap();
    let job = |name| Job::new(folder.path().join(name)).with(|job| job.has_state = false);
    let (together, alone) = (
        job("together"),
        job("alone").with(|job| job.batch_size *= 2),
    );
    let ended = on_two_ranks(&together).is(true, &["rank 0 is 0 of 2", "rank 1 is 1 of 2"]);
    alone.run().unwrap();
    together.assert_close_to(&alone);
    // Rank 1 was given a folder inside this one.
    assert_eq!(together.files(), alone.files());
    assert_eq!(ended.said.matches("step 20/20").count(), 1);
}

#[test]
fn two_ranks_accumulate_and_average_the_weights_as_one_process_does() {
    serve();
    let folder = tempdir().unwrap();
    let job = |name| {
        Job::new(folder.path().join(name)).with(|job| (job.has_state, job.has_ema) = (false, true))
    };
    let together = job("together").with(|job| job.accumulate = 3);
    let alone = job("alone").with(|job| job.batch_size *= 6);
    on_two_ranks(&together.with(|job| job.steps = 8)).is(true, &[]);
    on_two_ranks(&together).is(true, &["resuming from step 8"]);
    alone.run().unwrap();
    together.assert_close_to(&alone);
}

#[test]
fn ctrl_c_on_one_rank_stops_both_and_they_resume_bit_for_bit() {
    serve();
    let folder = tempdir().unwrap();
    let [broken, unbroken] = ["broken", "unbroken"].map(|it| Job::new(folder.path().join(it)));
    let ended = on_two_ranks(&broken.with_fault(7, Fault::Signals(vec![SIGINT]))).is(true, &[]);
    assert_eq!(ended.said.matches("Interrupted at step 7").count(), 2);
    on_two_ranks(&broken).is(true, &["resuming from step 7"]);
    on_two_ranks(&unbroken).is(true, &[]);
    broken.assert_same_bits(&unbroken);
}

#[test]
fn a_failure_on_one_rank_ends_the_other() {
    serve();
    for (step, fault, on_rank_0, said) in [
        (
            0,
            Fault::Error,
            false,
            &["the data is missing", "rank 1 has stopped"][..],
        ),
        (
            5,
            Fault::Error,
            true,
            &["an image is corrupt", "rank 0 has stopped"],
        ),
        (
            5,
            Fault::Panic,
            false,
            &["a bug in the model", "rank 1 has stopped"],
        ),
        (
            5,
            Fault::NanLoss,
            false,
            &["`size` is NaN", "still holds step 3"],
        ),
        (5, Fault::Signals(vec![SIGKILL]), false, &["signal 9"]),
        (1, Fault::NoClipping, false, &["are out of step"]),
    ] {
        let folder = tempdir().unwrap();
        let job = Job::new(&folder).with_fault(step, fault);
        on_two_ranks(&job.with(|job| job.fault_on_rank_0 = on_rank_0)).is(false, said);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_ranks_share_out_the_cores_unless_the_user_has_chosen() {
    use tripod::__private::cores;

    serve();
    let all = cores::affinity(0).unwrap();
    if all.len() < 2 || cores::available() < all.len() {
        return tripod_cuda_sim::testing::skip("sharing out cores needs two, and no quota");
    }
    // Two of them, so that the expectations hold on any machine.
    let (two, last) = (&all[all.len() - 2..], &all[all.len() - 1..]);
    let home = tempdir().unwrap();
    let run = |allowed: &[usize], options: &str| {
        let (folder, mut command) = (tempdir().unwrap(), Command::new("taskset"));
        let list = Vec::from_iter(allowed.iter().map(usize::to_string)).join(",");
        command.args(["-c", &list, "mpirun"]);
        command
            .env("HOME", home.path())
            .env_remove("TRIPOD_THREADS");
        let job = Job::new(&folder).with(|job| job.steps = 1);
        let said = run_by(command, options, &job).is(true, &[]).said;
        let starts = said
            .match_indices(" here, with ")
            .map(|it| it.0 + it.1.len());
        Vec::from_iter(starts.map(|at| said[at..].lines().next().unwrap().to_owned()))
    };
    let has = |threads, cores| format!("{threads} threads on {cores:?}");
    assert_eq!(run(two, "-n 1"), [has(2, two)]);
    assert_eq!(run(two, "-n 2"), [has(1, two), has(1, two)]);
    assert_eq!(run(two, "-n 2 --bind-to none"), [has(1, two), has(1, two)]);
    assert_eq!(run(last, "-n 1"), [has(1, last)]);
    assert_eq!(run(two, "-n 1 -x TRIPOD_THREADS=3"), [has(3, two)]);

    let assert_bound = |options| {
        let said = run(two, options).concat();
        assert!(
            said.starts_with("1 threads") && !said.contains(','),
            "{said}"
        );
    };
    assert_bound("-n 1 --bind-to hwthread");
    assert_bound("-n 1 --use-hwthread-cpus --map-by slot:PE=1");
    let wrapper = format!("-n 1 taskset -c {}", last[0]);
    assert_eq!(run(two, &wrapper), [has(1, last)]);
    fs::create_dir(home.path().join(".openmpi")).unwrap();
    let setting = "hwloc_base_binding_policy = hwthread\n";
    fs::write(home.path().join(".openmpi/mca-params.conf"), setting).unwrap();
    assert_bound("-n 1");
}

#[cfg(target_os = "linux")]
#[test]
fn a_library_that_grants_no_threads_is_refused() {
    serve();
    // MPI's profiling interface lets a library stand in front of any function. Rank 1 gets less.
    let source = "#include <mpi.h>
        int MPI_Init_thread(int *count, char ***arguments, int wanted, int *granted) {
            int rank, code = PMPI_Init_thread(count, arguments, wanted, granted);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (rank == 1) *granted = MPI_THREAD_SINGLE;
            return code;
        }";
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("single.c"), source).unwrap();
    let mut compiler = Command::new("mpicc");
    compiler.args(["-shared", "-fPIC", "single.c", "-o", "single.so"]);
    assert!(compiler.current_dir(&folder).status().unwrap().success());
    let library = folder.path().join("single.so");
    let options = format!("-n 2 --oversubscribe -x LD_PRELOAD={}", library.display());
    run_by(Command::new("mpirun"), &options, &Job::new(&folder)).is(
        false,
        &["granted only MPI_THREAD_SINGLE", "rank 1 has stopped"],
    );
}
