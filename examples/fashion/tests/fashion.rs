//! The program, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tempfile::{TempDir, tempdir};
use tripod_examples_testing::{Ran, skip};

const CHECKPOINT: &str = "fashion-run/checkpoint.safetensors";

fn command(folder: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fashion"));
    command
        .current_dir(folder)
        .args(arguments.split_whitespace());
    command
}

fn fashion(folder: &TempDir, arguments: &str) -> Ran {
    Ran::of(&mut command(folder, arguments))
}

fn accuracy(ran: &Ran) -> f64 {
    let percentage = ran.stdout.strip_prefix("test accuracy ").unwrap();
    percentage.strip_suffix("%\n").unwrap().parse().unwrap()
}

/// Pictures whose class is the place of a bright bar.
fn bars(labels: &[u8]) -> TempDir {
    let folder = tempdir().unwrap();
    let count = labels.len() as u32;
    let picture =
        |&label: &u8| (0..28 * 28).map(move |at| 255 * u8::from(at / 56 == u32::from(label)));
    let pixels = Vec::from_iter(labels.iter().flat_map(picture));
    for name in ["train", "t10k"] {
        for (file, header, data) in [
            ("images-idx3", &[0x803, count, 28, 28][..], &pixels[..]),
            ("labels-idx1", &[0x801, count], labels),
        ] {
            let header = header.iter().flat_map(|word| word.to_be_bytes());
            let bytes = Vec::from_iter(header.chain(data.iter().copied()));
            fs::write(folder.path().join(format!("{name}-{file}-ubyte")), bytes).unwrap();
        }
    }
    folder
}

#[test]
fn it_learns_and_resumes() {
    let folder = bars(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert!(accuracy(&fashion(&folder, "--data . --steps 1").succeeds()) < 50.0);
    fashion(&folder, "--data . --steps 40").ends(1, &["holds an earlier run"]);
    let resumed = fashion(&folder, "--data . --steps 40 --resume");
    assert_eq!(
        accuracy(&resumed.ends(0, &["resuming from step 1 "])),
        100.0
    );
}

#[test]
fn it_learns_in_mixed_precision() {
    let folder = bars(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    let ran = fashion(&folder, "--data . --steps 40 --precision f16").succeeds();
    assert_eq!(accuracy(&ran), 100.0);
    let metrics = fs::read_to_string(folder.path().join("fashion-run/metrics.jsonl")).unwrap();
    assert!(metrics.contains("loss_scale"));
    fashion(&folder, "--precision fp8").ends(2, &["f32, f16 or bf16"]);
}

#[test]
fn bad_input_is_named() {
    let folder = bars(&[0, 10]);
    fashion(&folder, "--data .").ends(1, &["label in . is 10"]);
    fashion(&bars(&[]), "--data .").ends(1, &["shapes [0, 28, 28] and [0]"]);
    fashion(&folder, "--data elsewhere").ends(1, &["dataset-fashion-mnist", "--data"]);
    fashion(&bars(&[0]), "--data . --device gpu").ends(1, &["no device `gpu`"]);
    fashion(&folder, "--steps many").ends(2, &["--steps"]);
}

#[cfg(feature = "mpi")]
#[test]
fn under_mpi_a_devices_name_can_hold_the_local_rank() {
    let (folder, mut command) = (bars(&[0]), Command::new("mpirun"));
    let options = "-n 1 --timeout 300 --allow-run-as-root --mca plm isolated \
        --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self";
    command
        .current_dir(&folder)
        .args(options.split_whitespace());
    command.arg(env!("CARGO_BIN_EXE_fashion"));
    command.args(["--mpi", "--data", ".", "--device", "gpu{local_rank}"]);
    Ran::of(&mut command).ends(1, &["no device `gpu0`"]);
}

#[test]
#[ignore = "trains on all of Fashion-MNIST"]
fn it_reaches_90_percent_on_fashion_mnist_in_every_precision() {
    if !Path::new("/usr/share/datasets/fashion-mnist").is_dir() {
        return skip("install Debian's dataset-fashion-mnist");
    }
    let exact = accuracy(&fashion(&tempdir().unwrap(), "").succeeds());
    println!("f32: {exact}%");
    assert!(exact >= 90.0);
    for precision in ["f16", "bf16"] {
        let (folder, arguments) = (tempdir().unwrap(), format!("--precision {precision}"));
        let mixed = accuracy(&fashion(&folder, &arguments).succeeds());
        println!("{precision}: {mixed}%");
        assert!((mixed - exact).abs() <= 0.5);

        let broken = tempdir().unwrap();
        kill_after_a_checkpoint(&broken, &arguments);
        fashion(&broken, &format!("{arguments} --resume")).ends(0, &["resuming from step 500 "]);
        let checkpoint = |folder: &TempDir| fs::read(folder.path().join(CHECKPOINT)).unwrap();
        assert!(checkpoint(&broken) == checkpoint(&folder));
    }
}

fn kill_after_a_checkpoint(folder: &TempDir, arguments: &str) {
    let mut child = command(folder, arguments).spawn().unwrap();
    while !folder.path().join(CHECKPOINT).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    child.wait().unwrap();
}
