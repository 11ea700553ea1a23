//! CSV as people save it.

use clap::Parser;
use tripod_tsne::Points;
use tripod_tsne::input::{self, Input, TableOptions};

use crate::harness::Folder;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: TableOptions,
}

fn read(file: impl AsRef<[u8]>, flags: &str) -> Result<Input, String> {
    let options = Flags::parse_from(["tsne"].into_iter().chain(flags.split_whitespace())).options;
    let folder = Folder::new();
    input::read(&[folder.write("table.csv", file)], &[], &options).map_err(|it| format!("{it:#}"))
}

const VALUES: [f64; 9] = [1.5, -2.0, 1234.5, 0.25, 4.0, 7.0, 3.0, 0.001, 8.125];

#[track_caller]
fn assert_reads(file: impl AsRef<[u8]>, flags: &str, labels: &[&str]) {
    let shown = String::from_utf8_lossy(file.as_ref()).into_owned();
    let Input {
        points,
        labels: found,
        ..
    } = read(file, flags).unwrap_or_else(|error| panic!("{shown}\n{error}"));
    let wanted = Points::from_rows(&VALUES, 3).unwrap();
    assert_eq!(
        (points.values(), points.count()),
        (wanted.values(), 3),
        "{shown}"
    );
    let found = found.unwrap_or_default();
    let found = Vec::from_iter(found.classes.iter().map(|&class| &found.names[class]));
    assert_eq!(found, labels, "{shown}");
}

#[test]
fn every_dialect_gives_the_clean_files_points() {
    for file in [
        "1.5,-2,1234.5\n0.25,4,7\n3,0.001,8.125\n",
        "\u{feff}1.5,-2,1234.5\r\n0.25,4,7\r\n3,0.001,8.125",
        "1.5, -2, 1234.5\r0.25, 4, 7\r3, 1e-3, 8.125\r",
        "1,5;-2;1234,5\n0,25;4;7\n3;0,001;8,125\n",
        "sep=;\nx;y;z\n1,5;−2;1.234,5\n,25;+4;7\n3;1,0E-03;8,125\n",
        "1,5\t-2\t1 234,5\n0,25\t4\t7\n3\t0,001\t8,125\n",
        "\"1.5\",\"-2\",\"1,234.5\"\n0.25,4,7\n3,0.001,8.125\n",
        "\"1,5\",-2,\"1234,5\"\n\"0,25\",4,7\n3,\"0,001\",\"8,125\"\n",
        "# x y z\n  1.5  -2  1234.5\n 0.25   4  7\n    3 0.001 8.125\n",
        "My data,,\n,,\nx,y,z\nmm,s,kg\n1.5,-2,1234.5\n\n0.25,4,7\n , ,\n3,0.001,8.125\n,,\n",
        "Run 7\n1.5|-2|1234.5|\n0.25|4|7|\n3|0.001|8.125|\n",
        ",0,1,2\n0,1.5,-2,1234.5\n1,0.25,4,7\n2,3,0.001,8.125\n",
        "\"x\" \"y\" \"z\"\n\"1\" 1.5 -2 1234.5\n\"2\" 0.25 4 7\n\"3\" 3 0.001 8.125\n",
        "x,y,z\n1.5,-2,1234.5\nx,y,z\n0.25,4,7\n3,0.001,8.125\n",
        ",x,y,z\n,1.5,-2,1234.5\n,0.25,4,7\n,3,0.001,8.125\n",
        ",x,sample_id,y,z\n0,1.5,7,-2,1234.5\n1,0.25,9,4,7\n2,3,8,0.001,8.125\n",
        "Run 3, plate A, 2024\nid,x,y,z\n1,1.5,-2,1234.5\n2,0.25,4,7\n3,3,0.001,8.125\n",
    ] {
        assert_reads(file, "", &[]);
    }
}

#[test]
fn labels_are_found_in_any_column_and_encoding() {
    let text = "kind\tx\ty\tz\né, 1\t1.5\t-2\t1234.5\nè\t0.25\t4\t7\nè\t3\t0.001\t8.125\n";
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    for file in [
        text.as_bytes().to_vec(),
        utf16.flat_map(u16::to_le_bytes).collect(),
        "1.5,-2,1234.5,\"é, 1\"\n0.25,4,7,è\n3,0.001,8.125,è".into(),
    ] {
        assert_reads(file, "", &["é, 1", "è", "è"]);
    }
    let latin = Vec::from_iter(text.chars().map(|it| it as u8));
    assert_reads(latin, "--encoding windows-1252", &["é, 1", "è", "è"]);
    let cyrillic = b"1.5,-2,1234.5,\xe4\xe0\n0.25,4,7,\xff\n3,0.001,8.125,\xff";
    assert_reads(cyrillic, "--encoding cp1251", &["да", "я", "я"]);
    let rows = "1.5,7,-2,1234.5\n0.25,8,4,7\n3,7,0.001,8.125\n";
    for (header, flags) in [
        ("x,Label,y,z\n", ""),
        ("0,target,1,2\n", ""),
        ("x,kind,y,z\n", "--label-column KIND"),
        ("", "--label-column 2"),
        ("400,0,500,600\n", "--label-column 2 --header yes"),
    ] {
        assert_reads(format!("{header}{rows}"), flags, &["7", "8", "7"]);
    }
    let spectra = "400,410,420,label\n1.5,-2,1234.5,u\n0.25,4,7,v\n3,0.001,8.125,u";
    assert_reads(spectra, "", &["u", "v", "u"]);
    let named = "id,name,x,y,z,kind\n9,a,1.5,-2,1234.5,u\n8,b,0.25,4,7,\n7,c,3,0.001,8.125,u";
    assert_reads(named, "--ignore-column name", &["u", "(none)", "u"]);
}

#[test]
fn an_old_code_page_that_is_not_named_keeps_its_numbers_and_gets_a_warning() {
    let text = "x;y;z;Größe\n1,5;-2;1\u{a0}234,5;été\n0,25;4;7;élan\n3;0,001;8,125;élan\n";
    let file = Vec::from_iter(text.chars().map(|it| it as u8));
    for flags in ["", "--label-column Größe"] {
        let labels = ["\u{fffd}t\u{fffd}", "\u{fffd}lan", "\u{fffd}lan"];
        assert_reads(&file, flags, &labels);
    }
    let notes = read(&file, "").unwrap().notes.concat();
    let error = read(&file, "--label-column none").unwrap_err();
    for said in [notes, error] {
        let phrases = ["warning: line 1 of", "is not UTF-8", "--encoding"];
        assert!(phrases.iter().all(|it| said.contains(it)), "{said}");
    }
}

#[test]
fn notes_tell_what_was_left_out_and_what_looks_misspelt() {
    let rows = (0..12).map(|at| format!("{at},n{at},{at},{}\n", ["cat", "Cat"][at / 11]));
    let input = read(
        format!("Pets\nid,name,x,kind\n{}", String::from_iter(rows)),
        "",
    )
    .unwrap();
    assert_eq!(input.points.dimensions(), 1);
    assert_eq!(
        input.notes,
        [
            "skipped row 1, which starts `Pets`",
            "left out column 1 (`id`), an index",
            "left out column 2 (`name`), which holds text",
            "the labels are column 4 (`kind`)",
            "warning: only one point has the label `Cat`, which may be misspelt",
        ]
    );
}

#[test]
fn a_flag_settles_what_is_unclear() {
    for (file, flags, wanted) in [
        ("1,500;2\n0;0", "--decimal comma", [1.5, 2.0, 0.0, 0.0]),
        ("1,500;2\n0;0", "--decimal point", [1500.0, 2.0, 0.0, 0.0]),
        ("1.500,2\n0,0", "", [1.5, 2.0, 0.0, 0.0]),
        ("TRUE,false\n0,2", "", [1.0, 0.0, 0.0, 2.0]),
    ] {
        let wanted = Points::from_rows(&wanted, 2).unwrap();
        assert_eq!(read(file, flags).unwrap().points.values(), wanted.values());
    }
    assert_eq!(
        read("0,1,2\n5,5,5", "--header no").unwrap().points.count(),
        2
    );
}

#[test]
fn an_error_names_the_row_and_the_cause() {
    for (file, flags, message) in [
        (
            "x,y\n1,2\n\n\n3,4o\n5,6\n7,8\n",
            "",
            "row 5, column 2 (`y`): `4o` is not a number",
        ),
        (
            "1,2o\r\n3,4\r\n5,6\r\n",
            "",
            "row 1, column 2: `2o` is not a number",
        ),
        (
            "1,2,3\r\n\r\n4,,6\r\n",
            "",
            "row 3, column 2: the cell is empty",
        ),
        (
            "NaN,NaN\n1,2\n3,4\n",
            "",
            "row 1, column 1: `NaN` is a missing value",
        ),
        (
            "x,y\n1,NA\n3,NA\n",
            "",
            "row 2, column 2 (`y`): `NA` is a missing value",
        ),
        ("1,2\n3,1e999\n", "", "row 2, column 2: `1e999` is infinite"),
        (
            "1,2,3\n4,5,6\n7,8,9\n1,2",
            "",
            "row 4, which starts `1`, has 2 columns, not 3",
        ),
        (
            "1,2\n3,4,5\n6,7\n8,9\n",
            "",
            "row 2, which starts `3`, has 3 columns, not 2",
        ),
        (
            "1,5;2\n3.25;4\n",
            "",
            "row 2, column 1: `3.25` has another decimal mark",
        ),
        (
            "1;2\n1,500;4\n",
            "",
            "row 2, column 1: `1,500` may have thousands or a fraction",
        ),
        ("1;2\n1.500;4\n", "", "--decimal point or --decimal comma"),
        ("0,1,2\n5,6,7\n", "", "row 1 counts 0, 1, 2 and on"),
        (
            "kind,400,410,420\nu,1,2,3\nu,4,5,6\nu,7,8,9\nu,1,1,1\n",
            "",
            "row 1 has `kind`, which no other row has",
        ),
        (
            "x,y\n1,5%\n2,6%\n",
            "",
            "row 2, column 2 (`y`): `5%` is not a number",
        ),
        (
            "a,1,2\nb,3,4\nTotal,4,6\n",
            "",
            "row 3, `Total`, sums up the others",
        ),
        ("1,2,a\n3,4,\"b\n5,6,c\n7,8,d\n", "", "row 2 opens a quote"),
        ("x,y\n1,2\n", "--label-column kind", "no column `kind`"),
        ("x,y\n", "", "no column holds numbers"),
        (" \n\n", "", "it has no rows"),
    ] {
        let error = read(file, flags).err().unwrap_or_default();
        assert!(
            error.contains("table.csv") && error.contains(message),
            "{file}: {error}"
        );
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces = [
        "1", "2.5", "0", ",", ",", ";", "\n", "\n", " ", "\"", "é", "label", "# ", "-",
    ];
    let mut random = tripod_tensor::Rng::new(1);
    for _ in 0..2000 {
        let flags = ["", "--header yes", "--label-column 2"][random.below(3)];
        let text = (0..random.below(24)).map(|_| pieces[random.below(pieces.len())]);
        if let Ok(Input { points, labels, .. }) = read(String::from_iter(text), flags) {
            assert!(labels.is_none_or(|it| it.classes.len() == points.count()));
        }
    }
}

#[test]
fn files_that_go_together_must_fit_together() {
    let (folder, options) = (Folder::new(), TableOptions::default());
    let points = [("a.csv", "x,y\n1,2\n3,4\n5,7\n"), ("b.csv", "y,x\n2,1\n")];
    let points = points.map(|(name, text)| folder.write(name, text));
    let error = input::read(&points, &[], &options).unwrap_err().to_string();
    assert!(error.contains("has the column `y` where"), "{error}");

    let with_labels =
        |text| input::read(&points[..1], &[folder.write("labels.csv", text)], &options);
    let labels = with_labels(",label\n0,u\n1,v\n2,u\n")
        .unwrap()
        .labels
        .unwrap();
    assert_eq!(labels.names, ["u", "v"]);
    let error = format!("{:#}", with_labels("0,u,1\n1,v,2\n2,u,3\n").unwrap_err());
    assert!(error.contains("it has several columns"), "{error}");
}
