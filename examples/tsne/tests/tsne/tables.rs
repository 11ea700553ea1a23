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
fn an_old_code_page_is_guessed_and_named() {
    let text = "x;y;z;Größe\n1,5;-2;1\u{a0}234,5;été\n0,25;4;7;élan\n3;0,001;8,125;élan\n";
    let file = Vec::from_iter(text.chars().map(|it| it as u8));
    for flags in ["", "--label-column Größe"] {
        assert_reads(&file, flags, &["été", "élan", "élan"]);
    }
    let notes = read(&file, "").unwrap().notes.concat();
    let error = read(&file, "--label-column none").unwrap_err();
    for said in [notes, error] {
        let phrases = ["read as windows-1252", "line 1 has `Größe`", "--encoding"];
        assert!(phrases.iter().all(|it| said.contains(it)), "{said}");
    }
    // Here the only byte above ASCII is the space between thousands.
    assert_reads(b"1,5;-2;1\xa0234,5\n0,25;4;7\n3;0,001;8,125", "", &[]);

    let text = "1.5,-2,1234.5,корова\n0.25,4,7,лошадь\n3,0.001,8.125,корова";
    let file = encoding_rs::WINDOWS_1251.encode(text).0;
    assert_reads(&file, "", &["корова", "лошадь", "корова"]);
    let misnamed = read(&file, "--encoding utf-8 --label-column 4").unwrap();
    assert!(misnamed.notes.concat().contains("so letters are lost"));
}

/// Twelve rows of three fractions that are never in order. `frame` adds to each, given its index.
fn table(header: &str, frame: impl Fn(usize, &str) -> String) -> String {
    let values = |at: usize| format!("{}.5,{}.25,{}.75", (at + 4) % 12, 30 + at, at * 7 % 12);
    let rows = (0..12).map(|at| frame(at, &values(at)) + "\n");
    format!("{header}\n{}", String::from_iter(rows))
}

fn plain(header: &str) -> String {
    table(header, |_, row| row.to_owned())
}

/// The file has a warning with `phrase`, and with `flags` it is the clean table and has none.
#[track_caller]
fn assert_warns(file: &str, phrase: &str, flags: &str) {
    let warnings = |input: &Input| {
        String::from_iter(
            input
                .notes
                .iter()
                .filter(|it| it.starts_with("warning"))
                .cloned(),
        )
    };
    let said = warnings(&read(file, "").unwrap());
    assert!(
        said.contains(phrase) && said.contains(flags),
        "{file}{said}"
    );
    let (input, clean) = (read(file, flags).unwrap(), read(plain(""), "").unwrap());
    assert_eq!(input.points.values(), clean.points.values(), "{file}");
    assert_eq!(warnings(&input) + &warnings(&clean), "");
}

#[test]
fn a_first_row_that_may_be_a_header_gets_a_warning() {
    let named = table("Land,2019,2020,2021", |at, row| {
        format!("L{},{row}", at % 2)
    });
    let headers = [
        "0,1,2",
        "400,450,500",
        "3,35,1",
        "1.5,2.5,3.5",
        "70.5,90.5,80.5",
    ];
    for file in headers.map(plain).into_iter().chain([named]) {
        assert_warns(&file, "row 1 is read as a point", "--header yes");
        let input = read(&file, "--header no").unwrap();
        assert_eq!(input.points.count(), 13);
        assert!(!input.notes.concat().contains("--header"));
    }
    // These rows are all whole, so only the order shows it.
    let counts = read("2019,2020\n9000,5\n7,8000\n", "").unwrap();
    assert!(counts.notes.concat().contains("--header"));
}

#[test]
fn row_numbers_are_left_out_or_get_a_warning() {
    for (header, step) in [("MemberID,x,y,z", 1), ("userid,x,y,z", 5), ("No.,x,y,z", 1)] {
        let file = table(header, |at, row| format!("{},{row}", 100 + at * step % 12));
        assert_warns(&file, "may hold row numbers", "--ignore-column 1");
    }
    let header = ",Unnamed: 0.1,Unnamed: 0,x,y,z";
    let resaved = table(header, |at, row| format!("{at},{at},{},{row}", at % 6));
    let [resaved, clean] = [resaved, plain("")].map(|it| read(it, "").unwrap().points);
    assert_eq!(resaved.values(), clean.values());
}

#[test]
fn a_cell_may_have_several_lines_but_a_stray_quote_is_refused() {
    let note = "\"one, 2\nthree\nfour\"";
    let file = format!("1.5,-2,1234.5,u,{note}\n0.25,4,7,v,a\n3,0.001,8.125,u,{note}");
    assert_reads(file, "--label-column 4", &["u", "v", "u"]);
    let file = "1.5,-2,1234.5,u,\"Main St, 4,\n12, 3, Bonn\"\n0.25,4,7,v,a\n3,0.001,8.125,u,b";
    assert_reads(file, "--label-column 4 --ignore-column 5", &["u", "v", "u"]);
    let incomplete = "1,2,3,a\n4,5,6,\"b\n7,,,\"c\"\n8,9,1,d\n2,3,4,e";
    assert!(
        read(incomplete, "--drop-incomplete")
            .unwrap_err()
            .contains("row 2 opens a quote")
    );
    for (closed, is_first) in [(4, false), (8, false), (99, false), (8, true)] {
        let file = table("", |at, row| {
            let label = match at {
                3 => "\"u",
                _ if at == closed => "\"u\"",
                _ => "u",
            };
            if is_first { [label, row] } else { [row, label] }.join(",")
        });
        let error = read(&file, "--drop-incomplete").err().unwrap_or_default();
        assert!(error.contains("row 5 opens a quote"), "{file}{error}");
    }
}

#[test]
fn a_no_break_space_groups_thousands_in_old_code_pages_too() {
    for space in [0xa0, 0xca, 0xff] {
        let file = [
            b"1,5;-2;1",
            &[space][..],
            b"234,5;u\n0,25;4;7;v\n3;0,001;8,125;u",
        ]
        .concat();
        assert_reads(file, "", &["u", "v", "u"]);
    }
}

#[test]
fn incomplete_rows_are_dropped_on_request_and_so_are_their_labels() {
    let file = "x,y,z,label\n1,,3,a\n1.5,-2,1234.5,u\n\n4,NA,6,b\n0.25,4,7,v\n7,8,9,\n\
                3,0.001,8.125,u\n1,2";
    assert!(read(file, "").unwrap_err().contains("--drop-incomplete"));
    assert_reads(file, "--drop-incomplete", &["u", "v", "u"]);

    let folder = Folder::new();
    let options = Flags::parse_from(["tsne", "--drop-incomplete"]).options;
    let labels = [folder.write("labels.txt", "1\n2\n3\n4\n5\n6\n7\n")];
    let input = input::read(&[folder.write("t.csv", file)], &labels, &options).unwrap();
    assert_eq!(input.labels.unwrap().names, ["2", "4", "6"]);
    let is_told = |it: &String| it.contains("incomplete rows") && it.ends_with("t.csv: 2, 5, 7, 9");
    assert!(input.notes.iter().any(is_told), "{:?}", input.notes);
}

#[test]
fn a_blank_line_shifts_no_label() {
    let folder = Folder::new();
    let points = [folder.write("points.csv", plain("x,y,z"))];
    let with_labels = |text: String| {
        let labels = [folder.write("labels.txt", text)];
        let input = input::read(&points, &labels, &TableOptions::default()).unwrap();
        let labels = input.labels.unwrap();
        let names = labels.classes.iter().map(|&it| &*labels.names[it]);
        (String::from_iter(names), input.notes.concat())
    };
    let rest = "u\r\nv\r\n".repeat(5);
    for (start, wanted, phrase) in [
        ("kind\nu\n\n", "u(none)", "line 3 of --labels"),
        ("u\n\n", "u(none)", "line 2 of --labels"),
        ("u\n\nv\n", "uv", ""),
        ("\nkind\n\nu\nv\n", "uv", ""),
    ] {
        let (names, said) = with_labels(format!("{start}{rest}\n"));
        assert_eq!(names, format!("{wanted}uvuvuvuvuv"));
        assert!(
            said.contains(phrase) && said.is_empty() == phrase.is_empty(),
            "{said}"
        );
    }
    // At the end, it cannot be told from the end of the file.
    let (_, said) = with_labels(format!("kind\n{rest}u\n\n"));
    assert!(said.contains("`kind`, which may be a header"), "{said}");
}

#[test]
fn notes_tell_what_was_left_out_and_what_looks_misspelt() {
    let rows = (0..12).map(|at| format!("{at},n{at},{at}.5,{}\n", ["cat", "Cat"][at / 11]));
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
