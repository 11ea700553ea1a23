//! Each subcommand of `tripod`.

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use tripod_examples_testing::Ran;

use crate::{Folder, json};

const DEFECT: &str = "this compiler gives `refract` the wrong sign; use `toy`";

#[track_caller]
fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no `{name}` in {list:#}"))
}

fn counts(device: &Value) -> [u64; 3] {
    ["passed", "skipped", "failed"].map(|it| device[it].as_u64().unwrap())
}

fn defects() -> Value {
    json!([{ "name": "refract_is_negated", "message": DEFECT }])
}

#[test]
fn devices_lists_it_with_its_defect() {
    let folder = Folder::new();
    let devices = &json(&folder.run("devices --json").succeeds())["devices"];
    assert_eq!(named(devices, "toy")["defects"], json!([]));
    assert_eq!(named(devices, "toy:flawed")["defects"], defects());
    assert!(folder.run("devices").succeeds().stdout.contains(DEFECT));
}

#[test]
fn the_doctor_examines_it_in_child_processes() {
    let folder = Folder::new();
    let report = json(&folder.run("doctor --json").succeeds());
    let toy = named(&report["backends"], "toy");
    assert_eq!(toy["status"], "ok");
    assert_eq!(named(&toy["devices"], "toy:flawed")["defects"], defects());
    folder.assert_launched(&["toy sum_of_squares", "toy:flawed sum_of_squares"]);

    let text = folder.run("doctor").succeeds().stdout;
    assert!(text.contains(&format!("warning  {DEFECT}")), "{text}");
}

#[test]
fn the_doctor_gives_the_backend_s_own_reasons() {
    let folder = Folder::new();
    let with_log = |log| Ran::of(folder.command("doctor").env("TOY_LOG", log));
    let text = with_log("absent/log").succeeds().stdout;
    let cause = "toy: unavailable\n  cause    cannot open the file that TOY_LOG names";
    assert!(text.contains(cause), "{text}");

    if cfg!(target_os = "linux") {
        let ran = with_log("/dev/full").ends(1, &["something is wrong with toy"]);
        let cause = "FAILED: toy failed: cannot write its log";
        assert!(ran.stdout.contains(cause), "{ran:?}");
    }
}

#[test]
fn it_passes_the_whole_suite() {
    let folder = Folder::new();
    let ran = folder.run("conformance --device toy --quick --json");
    let report = &json(&ran.succeeds())["devices"][0];
    assert_eq!(report["skips"], json!([]));
    assert!(counts(named(&report["groups"], "tensor"))[0] > 0);
    folder.assert_launched(&["toy stir", "toy arange"]);
}

#[test]
fn the_suite_finds_it_and_skips_what_its_defect_breaks() {
    let folder = Folder::new();
    let warning = format!("tripod: toy:flawed: {DEFECT}");
    for flags in ["", "--isolate --device toy --device toy:flawed"] {
        let ran = folder.run(&format!("conformance --filter /refract. --json {flags}"));
        let devices = &json(&ran.ends(0, &[&warning]))["devices"];
        assert_eq!(counts(named(devices, "toy")), [2, 0, 0]);
        let flawed = named(devices, "toy:flawed");
        assert_eq!(counts(flawed), [0, 2, 0]);
        assert_eq!(flawed["skips"][0]["reason"], DEFECT);
        folder.assert_launched(&["toy uniform_operands", "toy:flawed uniform_operands"]);
    }
}

#[test]
fn random_kernels_run_on_it() {
    let folder = Folder::new();
    for flags in ["", "--isolate --device cpu:interpreter --device toy"] {
        folder
            .run(&format!("conformance --random 1 {flags}"))
            .succeeds();
        folder.assert_launched(&["toy "]);
    }
}

#[test]
fn a_file_is_run_and_emitted() {
    let folder = Folder::new();
    folder.write(
        "double.wgsl",
        "@group(0) @binding(0) var<storage, read_write> x: u32;
         @compute @workgroup_size(1) fn twice() { x *= 2; }",
    );
    let ran = folder.run("run double.wgsl --device toy --groups 1 --in x=21 --out x=x.bin");
    ran.succeeds();
    assert_eq!(folder.read("x.bin"), 42u32.to_le_bytes());
    folder.assert_launched(&["toy twice"]);

    let ptx = folder
        .run("emit double.wgsl --target ptx")
        .succeeds()
        .stdout;
    assert!(ptx.contains(".entry"), "{ptx}");
}

#[test]
fn kernels_and_tensors_are_timed_on_it() {
    let folder = Folder::new();
    let ran = folder.run("bench --device toy --kernel histogram --json");
    assert_eq!(json(&ran.succeeds())["device"], "toy");
    folder.assert_launched(&["toy histogram"]);

    // The rows after the first take too long.
    let mut command = folder.command("bench --device toy --tensors 1");
    let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut bench = command.spawn().unwrap();
    let mut rows = BufReader::new(bench.stdout.take().unwrap()).lines();
    let has_row = rows.any(|it| it.unwrap().starts_with("matmul"));
    bench.kill().unwrap();
    bench.wait().unwrap();
    assert!(has_row);
    folder.assert_launched(&["toy matmul"]);
}

#[test]
#[cfg(unix)]
fn completions_are_for_its_executable_and_offer_its_device() {
    use std::os::unix::process::CommandExt as _;
    use std::process::Command;

    const PRESS_TAB: &str = r#"
        eval "$1"
        COMP_WORDS=("$0" bench --device t) COMP_CWORD=3
        $(complete -p "$0" | sed 's/.*-F \([^ ]*\).*/\1/') "$0" t --device
        echo "${COMPREPLY[@]}""#;
    let folder = Folder::new();
    for (started_as, completed) in [
        ("bin/toy", "toy"),
        ("tripod-toy", "tripod-toy"),
        ("two words", "tripod"),
        ("a__subcmd__b", "tripod"),
    ] {
        let ran = Ran::of(folder.command("completions bash").arg0(started_as));
        let arguments = ["-c", PRESS_TAB, completed, &ran.succeeds().stdout];
        let offered = Ran::of(Command::new("bash").args(arguments)).succeeds();
        assert_eq!(offered.stdout, "toy\n", "{started_as}");
    }
}
