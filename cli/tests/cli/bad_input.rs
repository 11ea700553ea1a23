//! `run` on bad input: a message that names the cause, no panic, and no output file.

use crate::harness::{Folder, SAXPY, npy};

const GOOD: &str = "--in x=1,2 --in n=2 --zeros result=2";

/// Runs with one more output, for `binding`, whose earlier contents must survive.
#[track_caller]
fn refused(folder: &Folder, binding: &str, arguments: &str, phrases: &[&str]) {
    folder.write("old.npy", "old");
    let before = folder.names();
    let outputs = format!("--out {binding}=old.npy --out {binding}=new.npy");
    let ran = folder
        .run(&format!("{outputs} {arguments}"))
        .ends(1, phrases);
    assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
    assert_eq!(
        (folder.names(), folder.read("old.npy")),
        (before, b"old".into())
    );
}

#[track_caller]
fn file_refused(ty: &str, name: &str, file: &[u8], phrases: &[&str]) {
    let folder = Folder::with_data("struct Pair { id: u32, weight: f32 }", ty, "");
    folder.write(name, file);
    let place = format!("{name}, for binding `data`");
    refused(
        &folder,
        "data",
        &format!("--in data={name}"),
        &[phrases, &[&place]].concat(),
    );
}

#[test]
fn a_syntax_error() {
    let folder = Folder::with(SAXPY.replace("n: u32;", "n u32;"));
    refused(
        &folder,
        "result",
        GOOD,
        &["kernel.wgsl:3:", "var<uniform> n u32;", "^"],
    );
}

#[test]
fn a_texture_or_a_vertex_shader() {
    let picture = "@group(1) @binding(0) var picture: texture_2d<f32>;";
    let folder = Folder::with_data(picture, "vec2u", "data = textureDimensions(picture);");
    refused(
        &folder,
        "data",
        "--zeros data=1",
        &["texture", "not supported"],
    );
    let folder =
        Folder::with("@vertex fn corner() -> @builtin(position) vec4f { return vec4f(); }");
    refused(&folder, "data", "", &["`corner` is a vertex shader"]);
}

#[test]
fn a_missing_misspelt_or_repeated_binding() {
    let folder = Folder::with(SAXPY);
    let missing = [
        "`x` (array<f32>): add `--in x=FILE`",
        "`n` (u32): add `--in n=VALUE`",
    ];
    refused(&folder, "result", "--zeros result=2", &missing);
    refused(
        &folder,
        "result",
        "--in x=1 --in n=1 --zeros reslut=2",
        &["did you mean `result`?"],
    );
    refused(&folder, "reslut", GOOD, &["no binding `reslut`"]);
    refused(&folder, "n", GOOD, &["cannot save `n`"]);
    refused(
        &folder,
        "result",
        &format!("{GOOD} --zeros x=2"),
        &["`x` is given twice"],
    );
    refused(
        &folder,
        "result",
        &format!("{GOOD} --set scael=1"),
        &["did you mean `scale`?"],
    );
    refused(
        &folder,
        "result",
        "--in x=no.npy --in n=1 --zeros result=1",
        &["no.npy", "cannot read"],
    );
}

#[test]
fn a_binding_of_the_wrong_length_or_shape() {
    let floats = |shape, count| npy("'<f4'", shape, &vec![0f32; count]);
    let too_short = "too short: array<f32, 8> takes 8 numbers, not 4";
    file_refused("array<f32, 8>", "a.npy", &floats("(4,)", 4), &[too_short]);
    file_refused("vec2f", "a.npy", &floats("(4,)", 4), &["too long"]);
    file_refused(
        "array<vec4f>",
        "a.npy",
        &floats("(6,)", 6),
        &["4 numbers for each element"],
    );
    file_refused(
        "array<vec4f>",
        "a.npy",
        &floats("(4, 3)", 12),
        &["(4, 3)", "give (N, 4)"],
    );
    file_refused(
        "array<vec3f>",
        "a.npy",
        &floats("(3, 4)", 12),
        &["(3, 4)", "give (N, 3)"],
    );
    file_refused(
        "array<vec3f>",
        "a.bin",
        &[0; 24],
        &["16 bytes for each element"],
    );
    file_refused(
        "array<f32, 8>",
        "a.bin",
        &[0; 4],
        &["too short", "32 bytes, not 4"],
    );

    let folder = Folder::with_data("", "array<f32, 8>", "");
    refused(
        &folder,
        "data",
        "--zeros data=7",
        &["too short", "8 elements, not 7"],
    );
    let folder = Folder::with_data("", "array<f32>", "");
    refused(&folder, "data", "--zeros data=0", &["`data`", "is empty"]);
}

#[test]
fn the_wrong_element_type() {
    let floats = npy("'<f4'", "(2,)", &[1f32, 2.0]);
    file_refused(
        "array<u32>",
        "a.npy",
        &floats,
        &["holds float32, but array<u32> takes uint32"],
    );
    file_refused(
        "array<Pair>",
        "a.npy",
        &floats,
        &["takes {id: uint32, weight: float32}"],
    );
    let swapped = npy("[('weight', '<u4'), ('id', '<u4')]", "(1,)", &[0u32; 2]);
    file_refused(
        "array<Pair>",
        "a.npy",
        &swapped,
        &["holds {weight: uint32, id: uint32}"],
    );
    for (descr, what) in [
        ("'<c8'", "complex"),
        ("'<U2'", "strings"),
        ("'|O'", "Python objects"),
    ] {
        file_refused("array<f32>", "a.npy", &npy(descr, "(1,)", &[0u64]), &[what]);
    }
}

#[test]
fn a_number_that_does_not_fit() {
    for (scalar, value) in [
        ("u32", -1i64),
        ("u32", 1 << 32),
        ("i32", 1 << 31),
        ("f32", (1 << 24) + 1),
    ] {
        let cause = format!("at index 1: the integer {value} does not fit {scalar}");
        let file = npy("'<i8'", "(2,)", &[0, value]);
        file_refused(&format!("array<{scalar}>"), "a.npy", &file, &[&cause]);
    }
    file_refused(
        "f32",
        "a.npy",
        &npy("'<f8'", "()", &[1e300]),
        &["1e300 does not fit f32"],
    );
    let folder = Folder::with(SAXPY);
    refused(
        &folder,
        "result",
        &GOOD.replace("n=2", "n=-1"),
        &["`n`", "-1 does not fit u32"],
    );
    refused(
        &folder,
        "result",
        &GOOD.replace("n=2", "n=2.0"),
        &["`n`", "2.0 is a float"],
    );
}

#[test]
fn a_truncated_or_damaged_file() {
    let damaged = |file: &[u8], cause| file_refused("array<f32>", "a.npy", file, &[cause]);
    let whole = npy("'<f4'", "(4,)", &[0f32; 4]);
    for length in [3, 8, 30, whole.len() - 16, whole.len() - 1] {
        damaged(&whole[..length], "truncated");
    }
    damaged(
        &npy("'<f4'", "(281474976710656,)", &[0f32]),
        "needs 1125899906842624 bytes",
    );
    damaged(
        &npy("'<f4'", "(4294967296, 4294967296)", &[0f32; 0]),
        "cannot exist",
    );
    damaged(
        &npy("[('a', '<f4', (4294967296, 4294967296))]", "(1,)", &[0f32]),
        "cannot exist",
    );
    damaged(b"\x93NUMPY\x02\0\xff\xff\xff\xff{", "truncated");
    damaged(&npy("'<f4'", "(-1,)", &[0f32]), "header is damaged");
    damaged(
        &npy(&"[".repeat(60_000), "(1,)", &[0f32]),
        "header is damaged",
    );
    damaged(&whole.repeat(2), "one array to a file");
    damaged(b"", "empty");
    damaged(b"PK\x03\x04", ".npz");
    damaged(b"1.0, 2.0", "not a .npy file");
    file_refused("array<f32>", "a.bin", &whole, &["must end in .npy"]);
}

#[test]
fn an_allocation_of_a_pebibyte() {
    let folder = Folder::with_data("", "array<f32>", "");
    let cause = "binding `data`: cpu cannot allocate 1125899906842624 bytes";
    refused(
        &folder,
        "data",
        &format!("--zeros data={}", 1u64 << 48),
        &[cause],
    );
    refused(
        &folder,
        "data",
        &format!("--zeros data={}", u64::MAX),
        &["cannot allocate"],
    );
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_the_run() {
    let folder = Folder::with(SAXPY);
    std::fs::create_dir(folder.path("folder.npy")).unwrap();
    // The run itself would fail, with another message.
    let arguments = |path| format!("--in x=1 --in n=1 --zeros result=0 --out result={path}");
    refused(
        &folder,
        "result",
        &arguments("nowhere/y.npy"),
        &["nowhere/y.npy: its folder does not exist"],
    );
    refused(
        &folder,
        "result",
        &arguments("folder.npy"),
        &["it is a folder"],
    );
    refused(
        &folder,
        "result",
        &arguments("./new.npy"),
        &["named for two outputs"],
    );
}
