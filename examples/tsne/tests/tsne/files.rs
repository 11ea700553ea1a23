//! Arrays, labels, outputs and flags.

use std::io::Write as _;

use flate2::write::GzEncoder;
use tripod_tsne::Points;
use tripod_tsne::input::{self, Input};

use crate::harness::{Folder, clusters, npy, npy_file};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const VALUES: [u8; 12] = [1, 2, 3, 4, 50, 60, 70, 80, 9, 0, 255, 7];

#[test]
fn every_format_gives_the_same_points() {
    let idx = [
        &[0, 0, 8, 3, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 2],
        &VALUES[..],
    ]
    .concat();
    let by_column = (0..12).flat_map(|at| i16::from(VALUES[at % 3 * 4 + at / 3]).to_be_bytes());
    let (first, rest) = (
        b"1,2,3,4\n",
        npy_file("|u1", "False", "(2, 4)", &VALUES[4..]),
    );
    let (folder, wanted) = (Folder::new(), Points::from_rows(&VALUES, 4).unwrap());
    for files in [
        vec![npy_file("|u1", "False", "(3, 2, 2)", &VALUES)],
        vec![npy_file(
            ">i2",
            "True",
            "(3, 4)",
            &Vec::from_iter(by_column),
        )],
        vec![gzip(&idx)],
        vec![idx],
        vec![gzip(first), rest],
    ] {
        let paths = (files.iter().enumerate()).map(|(at, it)| folder.write(&at.to_string(), it));
        let Input { points, labels, .. } =
            input::read(&Vec::from_iter(paths), &[], &Default::default()).unwrap();
        assert_eq!((points.values(), points.count()), (wanted.values(), 3));
        assert!(labels.is_none());
    }
}

#[test]
fn labels_come_from_any_format_and_numbers_sort_by_value() {
    let folder = Folder::new();
    let points = [folder.write("points", npy(&clusters(3, 2, 1)))];
    for file in [
        npy_file("|u1", "False", "(3,)", &[10, 9, 10]),
        gzip(&[0, 0, 8, 1, 0, 0, 0, 3, 10, 9, 10]),
        b"10\n9\n1.0e+01\n\n".to_vec(),
        b"\xef\xbb\xbfdigit\r\n\"10\"\r\n9\r\n10".to_vec(),
    ] {
        let labels = [folder.write("labels", file)];
        let labels = input::read(&points, &labels, &Default::default())
            .unwrap()
            .labels
            .unwrap();
        assert_eq!(labels.names, ["9", "10"]);
        assert_eq!(labels.classes, [1, 0, 1]);
    }
}

#[test]
fn points_and_labels_come_from_one_archive() {
    let folder = Folder::new();
    folder.write(
        "data.npz",
        include_bytes!("../../../../cli/npy/samples/two.npz"),
    );
    let [points, labels] = ["data.npz:x", "data.npz:метки"].map(|it| [folder.path(it)]);
    let Input { points, labels, .. } = input::read(&points, &labels, &Default::default()).unwrap();
    assert_eq!(
        points.values(),
        Points::from_rows(&VALUES, 4).unwrap().values()
    );
    assert_eq!(labels.unwrap().classes, [1, 0, 1]);

    let ran = folder.run("embed data.npz --out map.npy");
    ran.ends(
        1,
        &[
            "cannot read data.npz",
            "2 arrays (`x`, `метки`)",
            "FILE.npz:x",
        ],
    );
}

#[test]
fn a_profile_and_a_trace_cover_the_run() {
    let folder = Folder::new();
    let run = "demo --points 20 --perplexity 3 --iterations 2 --plot map.svg";
    let ran = folder.run(&format!("{run} --profile --trace trace.json"));
    ran.ends(0, &["all_pairs"]);
    let trace = std::fs::read_to_string(folder.path("trace.json")).unwrap();
    assert!(trace.contains("all_pairs"));
    assert!(!folder.run(run).succeeds().stderr.contains("all_pairs"));
}

#[test]
fn the_legend_has_the_labels_as_text() {
    let folder = Folder::new();
    folder.write("labels.txt", "<b>cats & dogs</b>\nbirds\n".repeat(20));
    folder.embed(&clusters(40, 4, 2), "--labels labels.txt --perplexity 5");
    let plot = std::fs::read_to_string(folder.path("map.svg")).unwrap();
    assert!(plot.contains("&lt;b&gt;cats &amp; dogs") && plot.contains(">birds<"));
}

#[test]
fn a_letter_that_the_font_lacks_gets_a_warning() {
    let folder = Folder::new();
    folder.write("points.npy", npy(&clusters(20, 2, 2)));
    let run = "embed points.npy --labels labels.txt --perplexity 3 --iterations 2 --out map.npy";
    for (label, plot, warns) in [
        ("кот", "png", false),
        ("猫", "png", true),
        ("猫", "svg", false),
    ] {
        folder.write("labels.txt", format!("{label}\ndog\n").repeat(10));
        let ran = folder.run(&format!("{run} --plot map.{plot}")).succeeds();
        assert_eq!(ran.stderr.contains("the font lacks"), warns, "{ran:?}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let (folder, good) = (Folder::new(), npy(&clusters(100, 3, 2)));
    folder.write("good.npy", &good);
    for (arguments, file, problem) in [
        ("bad", &b""[..], "it is empty"),
        ("bad", &good[..200], "truncated"),
        ("bad", &gzip(&good)[..200], "cannot read"),
        ("bad", &[0, 0, 8, 2, 0, 0, 0, 9, 0, 0, 0, 9, 1], "cut short"),
        ("bad", b"PK\x03\x04", "save it as .npy or CSV"),
        (
            "bad",
            b"\x89PNG\r\n\x1a\n\0\0",
            "not a .npy, IDX or text file",
        ),
        (
            "bad",
            &npy_file("<f4", "False", "(9999999999, 0)", &[]),
            "no values",
        ),
        (
            "bad",
            &npy_file("<f4", "False", "()", &[0; 4]),
            "one number",
        ),
        ("bad", &npy_file("<U1", "False", "(1,)", &[0; 4]), "strings"),
        ("bad --label-column 1", &good, "use --labels"),
        (
            "good.npy bad",
            b"1,2\n",
            "have 2 coordinates, but those of good.npy have 3",
        ),
        (
            "good.npy --labels bad",
            b"a\nb\n",
            "100 points, but 2 labels",
        ),
        (
            "good.npy --labels bad",
            "a\n".repeat(101).as_bytes(),
            "but 101 labels",
        ),
        ("good.npy --labels bad", &good, "its shape is (100, 3)"),
    ] {
        folder.write("bad", file);
        let ran = folder.run(&format!("embed {arguments} --out map.npy"));
        ran.ends(1, &["bad", problem]);
    }
}

#[test]
fn bad_flags_stop_it_before_any_work() {
    let folder = Folder::new();
    folder.write("points.npy", npy(&clusters(100, 3, 2)));
    for (arguments, status, problem) in [
        ("--out ./points.npy", 1, "would replace the input"),
        ("--out map.csv", 1, "must end in .npy"),
        ("--out absent/map.npy", 1, "folder does not exist"),
        ("--out map.npy --plot map.pdf", 1, "must end in .svg"),
        ("--out map.npy --device abacus", 1, "abacus"),
        ("--out map.npy --perplexity nan", 2, "from 1 to"),
        ("--out map.npy --perplexity 0.5", 2, "from 1 to"),
        ("", 2, "--out"),
    ] {
        folder
            .run(&format!("embed points.npy {arguments}"))
            .ends(status, &[problem]);
        assert!(!folder.path("map.npy").exists());
    }
}
