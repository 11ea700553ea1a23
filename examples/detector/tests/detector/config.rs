//! The TOML file, and flags over it.

use crate::harness::Folder;

#[test]
fn flags_override_the_file_whose_paths_start_at_its_folder() {
    let folder = Folder::with_data();
    let config = "\u{feff}device = \"cpu\"\r\ntrain = '../data/boxes.json'\r\nout = 'run'\r\n\
        backbone = 'untrained'\r\nshort_side = 48\r\nanchor_sizes = [16, 24]\r\nhead_width = 8\r\n\
        flip = false\r\nlearning_rate = 1e-3\r\niterations = 500\r\n";
    folder.write("configs/tiny.toml", config);
    folder
        .run("train configs/tiny.toml --iterations 1 --seed=5")
        .succeeds();
    let used = folder.text("configs/run/resolved-config.toml");
    for line in [
        "iterations = 1",
        "seed = 5",
        "anchor_sizes = [16, 24]",
        "flip = false",
        "learning_rate = 0.001",
        "batch_size = 2",
    ] {
        assert!(used.lines().any(|it| it == line), "no `{line}` in:\n{used}");
    }
}

#[test]
fn names_every_bad_line_and_suggests_keys() {
    let folder = Folder::new();
    let config = "devise = 'cpu'\nBASE_LR = 0.02\nbatch-size = 2\niterations = 0\n\
        learning_rate = nan\nshort_side = [1, 2]\nzzz = 1\noptimizer = 'lion'\n[solver]\nwarmup = 3\n";
    folder.write("bad.toml", config);
    folder.run("train bad.toml").ends(
        1,
        &[
            "bad.toml, line 1: unknown key `devise`. Did you mean `device`?",
            "line 2: unknown key `BASE_LR`. Did you mean `learning_rate`?",
            "line 3: unknown key `batch-size`. Did you mean `batch_size`?",
            "line 4: `iterations` cannot be 0",
            "line 5: `learning_rate` cannot be nan",
            "line 6: `short_side` takes one value",
            "line 7: unknown key `zzz`. The keys are",
            "line 8: `optimizer` cannot be \"lion\": it is one of sgd, adamw",
            "line 9: there are no sections such as [solver]",
        ],
    );
    folder.write("bad.toml", "seed = 1\ndevice = cpu\n");
    folder
        .run("train bad.toml")
        .ends(1, &["bad.toml", "line 2"]);
    folder
        .run("train --iterations 0")
        .ends(2, &["--iterations"]);
    folder.run("train").ends(2, &["--train"]);
}
