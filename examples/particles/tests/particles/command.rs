//! The program `particles`.

use std::process::Command;

use tripod_examples_testing::Ran;

fn run(arguments: &str) -> Ran {
    Ran::of(Command::new(env!("CARGO_BIN_EXE_particles")).args(arguments.split_whitespace()))
}

#[test]
fn it_reports_a_falling_count_until_the_hopper_is_empty() {
    let ran = run("--particles 100 --seconds 60").ends(0, &["running on cpu"]);
    let lines = Vec::from_iter(ran.stdout.lines());
    let (last, reports) = lines.split_last().unwrap();
    assert_eq!(*last, "0 of 100 are left");
    assert_eq!(reports[0], " 0.1 s: at most 100");
    let count = |line: &&str| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap();
    let mut counts = Vec::from_iter(reports.iter().rev().map(count));
    assert!(counts.is_sorted() && counts.len() < 100, "{counts:?}");
    counts.dedup();
    assert!(counts.len() > 2, "{counts:?}");
}

#[test]
fn bad_flags_are_refused() {
    for (arguments, status, message) in [
        ("--particles 0", 2, "0 is not in 1..=10000000"),
        ("--particles 10000001", 2, "is not in 1..=10000000"),
        ("--seconds=-1", 2, "it must be from 0 to 60"),
        ("--seconds nan", 2, "it must be from 0 to 60"),
        ("--seconds soon", 2, "invalid value 'soon'"),
        ("--device abacus", 1, "abacus"),
    ] {
        assert_eq!(run(arguments).ends(status, &[message]).stdout, "");
    }
}
