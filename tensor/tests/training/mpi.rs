//! Two ranks under Open MPI's `mpirun`, on this machine.

use std::process::Command;

use signal_hook::consts::{SIGINT, SIGKILL};
use tempfile::tempdir;

use crate::job::{Ended, Fault, Job, serve, this_binary};

fn on_two_ranks(job: &Job) -> Ended {
    let options = "-n 2 --timeout 300 --allow-run-as-root --oversubscribe --bind-to none \
        --mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader \
        --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1";
    let mut command = Command::new("mpirun");
    command.args(options.split_whitespace()).arg(this_binary());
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
    let ended = on_two_ranks(&together).is(true, &[]);
    alone.run().unwrap();
    together.assert_close_to(&alone);
    // Rank 1 was given a folder inside this one.
    assert_eq!(together.files(), alone.files());
    assert_eq!(ended.said.matches("step 20/20").count(), 1);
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
