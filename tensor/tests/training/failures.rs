//! Runs that are killed, interrupted, out of disk or diverging.

use std::fs;
use std::io::{BufRead as _, BufReader};
use std::os::unix::process::ExitStatusExt as _;
use std::process::{Command, Stdio};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGKILL, SIGTERM, SIGXFSZ};
use tempfile::tempdir;
use tripod_tensor::Rng;

use crate::assert_fails;
use crate::job::{AFTER_THE_RUN, Fault, Job, serve, this_binary};

#[test]
fn a_run_killed_at_many_moments_ends_bit_for_bit_as_an_unbroken_one() {
    serve();
    let (folder, mut rng) = (tempdir().unwrap(), Rng::new(0));
    let job = Job::new(&folder).with(|job| job.steps = 200);
    for _ in 0..30 {
        // It hangs some steps on, so that it cannot finish however late the signal is.
        let from = if job.checkpoint().exists() {
            job.saved_step()
        } else {
            0
        };
        let doomed = job.with_fault(from + 7, Fault::Hang);
        let mut command = Command::new(this_binary());
        let command = doomed.pass_to(&mut command).stderr(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut steps = lines
            .by_ref()
            .filter(|it| it.as_ref().unwrap().contains("took step"));
        steps.by_ref().take(rng.below(6)).for_each(drop);
        std::thread::sleep(Duration::from_micros(rng.below(1500) as u64));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL));
    }
    assert!(job.saved_step() > 0);
    job.with(|job| job.threads = 3).run().unwrap();
    job.assert_as_if_unbroken();
}

/// A shell that lets no file grow past `blocks` times 512 bytes, and then runs this binary.
fn with_room_for(blocks: u64, preparation: &str) -> Command {
    let mut command = Command::new("sh");
    let script = format!("{preparation}; ulimit -c 0; ulimit -f {blocks}; exec \"$@\"");
    command.args(["-c", &script, "sh"]).arg(this_binary());
    command
}

/// A run at step 3, and a limit that its metrics stay under until step 6, but its checkpoint does not.
fn cramped(job: &Job) -> u64 {
    job.with_fault(4, Fault::Error).run().unwrap_err();
    (fs::metadata(job.checkpoint()).unwrap().len() - 1) / 512
}

#[test]
fn a_run_killed_halfway_through_a_checkpoint_leaves_no_trace() {
    serve();
    let folder = tempdir().unwrap();
    let job = Job::new(&folder);
    let ended = job.run_by(&mut with_room_for(cramped(&job), "true"));
    assert_eq!(ended.status.signal(), Some(SIGXFSZ), "{}", ended.said);
    assert!(job.files()[0].ends_with(".partial"), "{:?}", job.files());
    job.run().unwrap();
    job.assert_as_if_unbroken();
}

#[test]
fn a_full_disk_is_an_error_and_the_last_checkpoint_survives() {
    serve();
    let folder = tempdir().unwrap();
    let job = Job::new(&folder);
    let blocks = cramped(&job);
    let before = fs::read(job.checkpoint()).unwrap();
    for (blocks, file) in [(blocks, "checkpoint.safetensors"), (2, "metrics.jsonl")] {
        job.run_by(&mut with_room_for(blocks, "trap '' XFSZ")).is(
            false,
            &["error: cannot write", &format!("{file}: File too large")],
        );
        assert_eq!(fs::read(job.checkpoint()).unwrap(), before);
        assert_eq!(job.files().len(), 2);
    }
    let metrics = fs::read(job.folder.join("metrics.jsonl")).unwrap();
    assert!(
        !metrics.ends_with(b"\n"),
        "the last line is meant to be torn"
    );
    job.run().unwrap();
    job.assert_as_if_unbroken();
}

#[test]
fn ctrl_c_and_sigterm_save_the_step_in_hand() {
    serve();
    let folder = tempdir().unwrap();
    let job = Job::new(&folder);
    for (step, signals) in [(5, vec![SIGINT]), (7, vec![SIGTERM, SIGTERM])] {
        let said = [
            format!("Interrupted at step {step}"),
            format!("holds step {step}"),
        ];
        job.with_fault(step, Fault::Signals(signals))
            .run_by(&mut Command::new(this_binary()))
            .is(true, &[&said[0], &said[1]]);
        assert_eq!(job.saved_step(), step);
    }
    job.run_by(&mut Command::new(this_binary())).is(
        true,
        &[
            "resuming from step 7",
            "step 20/20  loss ",
            "00:00:00 left  mean ",
        ],
    );
    job.assert_as_if_unbroken();
}

#[test]
fn a_second_ctrl_c_or_one_after_the_run_ends_the_process() {
    serve();
    for (step, signals) in [
        (2, vec![SIGINT; 2]),
        (AFTER_THE_RUN, vec![SIGINT]),
        (AFTER_THE_RUN, vec![SIGTERM]),
    ] {
        let (folder, signal) = (tempdir().unwrap(), signals[0]);
        let job = Job::new(&folder).with_fault(step, Fault::Signals(signals));
        let ended = job.run_by(&mut Command::new(this_binary()));
        assert_eq!(ended.status.signal(), Some(signal), "{}", ended.said);
    }
}

#[test]
fn a_nan_stops_the_run_and_never_reaches_the_checkpoint() {
    for (step, fault, problem) in [
        (6, Fault::NanLoss, "step 6: the loss `size` is NaN"),
        (5, Fault::NanGradient, "step 6: the loss `class` is NaN"),
        // The loss is still finite, and a checkpoint is due.
        (6, Fault::NanGradient, "step 6: `conv.weight` holds NaN"),
    ] {
        let folder = tempdir().unwrap();
        let job = Job::new(&folder);
        let outcome = job.with_fault(step, fault).run();
        assert_fails(
            outcome,
            &[problem, "checkpoint.safetensors still holds step 3"],
        );
        assert_eq!(job.saved_step(), 3);
        job.run().unwrap();
    }
}

#[test]
fn a_truncated_checkpoint_is_an_error_and_nothing_is_overwritten() {
    let folder = tempdir().unwrap();
    let job = Job::new(&folder);
    job.with_fault(8, Fault::Error).run().unwrap_err();
    let (whole, records) = (fs::read(job.checkpoint()).unwrap(), job.records());
    fs::write(job.checkpoint(), &whole[..whole.len() - 100]).unwrap();
    assert_fails(job.run(), &["checkpoint.safetensors: it is cut short"]);
    assert_eq!(job.records(), records);
    assert_eq!(fs::read(job.checkpoint()).unwrap().len(), whole.len() - 100);
}
