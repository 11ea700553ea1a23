//! `run` on good input, in the forms that people have it in.

use tripod::bytemuck::cast_slice;

use crate::harness::{Folder, SAXPY, dictionary, npy, npy_of_version};

const IN_AND_OUT: &str = "--in data=in.npy --out data=out.npy";

#[test]
fn files_typed_values_zeros_and_overrides_meet_in_one_run() {
    let folder = Folder::with(SAXPY);
    folder.write("x.bin", cast_slice(&[1f32, 2.0, 3.0]));
    for set in ["scale=-1.5", "7=-1.5", "@7=-1.5f"] {
        let inputs = "--in x=x.bin --in n=2 --zeros result=3";
        let ran = folder.run(&format!(
            "{inputs} --set {set} --out result=y.npy --out result=y.bin"
        ));
        assert_eq!(ran.succeeds().stderr, "");
        folder.assert_npy("y.npy", "'<f4'", "(3,)", &[-1.5f32, -3.0, 0.0]);
        assert_eq!(
            folder.read("y.bin"),
            cast_slice::<f32, u8>(&[-1.5, -3.0, 0.0])
        );
    }
    assert_eq!(folder.names(), ["kernel.wgsl", "x.bin", "y.bin", "y.npy"]);
}

#[test]
fn halves_and_immediates_are_read_and_written() {
    let folder = Folder::with(
        "enable f16;
        var<immediate> scale: f16;
        @group(0) @binding(0) var<storage, read_write> data: array<f16>;
        @compute @workgroup_size(1) fn main() { data[1] *= scale; }",
    );
    folder
        .run("--in data=1,0.75h --in scale=-2 --out data=y.npy")
        .succeeds();
    let wanted = [1.0, -1.5].map(tripod::half::f16::from_f32);
    folder.assert_npy("y.npy", "'<f2'", "(2,)", &wanted);
}

#[test]
fn numbers_of_16_and_64_bits_stay_exact() {
    let folder = Folder::with(
        "enable wgpu_f64, wgpu_int16;
        struct Step { up: u64, down: i16 }
        override SCALE: f64;
        @group(0) @binding(0) var<uniform> step: Step;
        @group(0) @binding(1) var<storage, read_write> longs: array<u64>;
        @group(0) @binding(2) var<storage, read_write> doubles: vec3<f64>;
        @group(0) @binding(3) var<storage, read_write> shorts: array<i16, 3>;
        @compute @workgroup_size(1) fn main() {
            longs[1] += step.up;
            doubles.z *= SCALE;
            shorts[2] += step.down;
        }",
    );
    folder.write("longs.npy", npy("'<u8'", "(2,)", &[u64::MAX, 1 << 63]));
    let inputs = "--in step=up=9007199254740993,down=-32768 --in longs=longs.npy \
        --in doubles=0.1,1e300,3 --in shorts=1,-2,7 --set SCALE=1e-200";
    let outputs = "--out longs=a.npy --out doubles=b.npy --out shorts=c.npy";
    let ran = folder.run(&format!("{inputs} {outputs}"));
    assert_eq!(ran.succeeds().stderr, "");
    folder.assert_npy(
        "a.npy",
        "'<u8'",
        "(2,)",
        &[u64::MAX, (1 << 63) + (1 << 53) + 1],
    );
    folder.assert_npy("b.npy", "'<f8'", "(3,)", &[0.1f64, 1e300, 3.0 * 1e-200]);
    folder.assert_npy("c.npy", "'<i2'", "(3,)", &[1i16, -2, -32_761]);
}

#[test]
fn wgsl_may_be_saved_as_windows_saves_it() {
    let text = format!("\u{feff}// café\n{SAXPY}").replace('\n', "\r\n");
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for wgsl in [text.into_bytes(), utf16] {
        let folder = Folder::with(wgsl);
        folder
            .run("--in x=4 --in n=1 --in result=1 --out result=y.npy")
            .succeeds();
        folder.assert_npy("y.npy", "'<f4'", "(1,)", &[9f32]);
    }
}

#[test]
fn only_the_entry_points_bindings_are_needed() {
    let other = "@compute @workgroup_size(1) fn count(@builtin(num_workgroups) groups: vec3u) {
        result[0] = dot(vec3f(groups), vec3f(100, 10, 1));
    }";
    let folder = Folder::with(format!("{SAXPY}{other}"));
    let run = "run kernel.wgsl --device cpu --groups 2,3,4 --zeros result=1 --out result=y.npy";
    folder
        .tripod(run)
        .ends(1, &["several entry points", "`saxpy`, `count`"]);
    folder
        .tripod(&format!("{run} --entry count --in n=1"))
        .ends(0, &["does not use binding `n`"]);
    folder.assert_npy("y.npy", "'<f4'", "(1,)", &[234f32]);
}

#[test]
fn any_order_byte_order_and_header_version_reads_the_same() {
    let folder = Folder::with_data("", "array<i32>", "data[1] = -data[1];");
    let rows: Vec<i32> = (0..12).collect();
    let columns = vec![0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11];
    let mut expected = rows.clone();
    expected[1] = -1;
    for (version, descr, fortran_order, data) in [
        (1, "'<i4'", "True", &columns),
        (1, "'>i4'", "False", &rows),
        (2, "'>i4'", "True", &columns),
        (3, "'<i4'", "False", &rows),
    ] {
        let swap = |it: &i32| {
            if descr.contains('>') {
                it.swap_bytes()
            } else {
                *it
            }
        };
        let data: Vec<i32> = data.iter().map(swap).collect();
        let header = dictionary(descr, fortran_order, "(2, 3, 2)");
        folder.write("in.npy", npy_of_version(version, &header, &data));
        assert_eq!(folder.run(IN_AND_OUT).succeeds().stderr, "");
        folder.assert_npy("out.npy", "'<i4'", "(2, 3, 2)", &expected);
    }
}

#[test]
fn other_widths_are_converted_with_a_note() {
    let floats = Folder::with_data("", "array<f32>", "");
    for (from, file, expected) in [
        (
            "float64",
            npy("'<f8'", "(2,)", &[0.1, f64::INFINITY]),
            [0.1, f32::INFINITY],
        ),
        (
            "float16",
            npy("'<f2'", "(2,)", &[0x3e00u16, 0xc000]),
            [1.5, -2.0],
        ),
        (
            "int64",
            npy("'<i8'", "(2,)", &[-3i64, 1 << 40]),
            [-3.0, 2f32.powi(40)],
        ),
        ("uint8", npy("'|u1'", "(2,)", &[0u8, 255]), [0.0, 255.0]),
    ] {
        floats.write("in.npy", file);
        let note = format!("note: converted in.npy from {from} to float32 for binding `data`\n");
        assert_eq!(floats.run(IN_AND_OUT).succeeds().stderr, note);
        floats.assert_npy("out.npy", "'<f4'", "(2,)", &expected);
    }
    let integers = Folder::with_data("", "array<i32>", "");
    for (from, file, expected) in [
        (
            "int64",
            npy("'<i8'", "(2,)", &[-1i64 << 31, 7]),
            [i32::MIN, 7],
        ),
        (
            "int16",
            npy("'>i2'", "(2,)", &[0xffu8, 0xfe, 1, 0]),
            [-2, 256],
        ),
        ("bool", npy("'|b1'", "(2,)", &[1u8, 0]), [1, 0]),
    ] {
        integers.write("in.npy", file);
        integers
            .run(IN_AND_OUT)
            .ends(0, &[&format!("from {from} to int32")]);
        integers.assert_npy("out.npy", "'<i4'", "(2,)", &expected);
    }
}

#[test]
fn zeros_count_elements_and_come_out_in_the_shape_of_their_type() {
    let structs = "struct Wrapped { items: array<vec2f> }  struct Body { at: vec3f, mass: f32 }";
    for (ty, count, shape, numbers) in [
        ("array<vec4f>", 5, "(5, 4)", 20),
        ("array<vec3f>", 5, "(5, 3)", 15),
        ("array<mat2x3f, 4>", 4, "(4, 2, 3)", 24),
        ("array<Body>", 3, "(3, 4)", 12),
        ("Wrapped", 3, "(3, 2)", 6),
        ("vec2f", 1, "(2,)", 2),
        ("f32", 1, "()", 1),
    ] {
        let folder = Folder::with_data(structs, ty, "");
        folder
            .run(&format!("--zeros data={count} --out data=out.npy"))
            .succeeds();
        folder.assert_npy("out.npy", "'<f4'", shape, &vec![0f32; numbers]);
    }
}

#[test]
fn an_array_of_vec3_is_padded_on_the_device_and_not_in_npy() {
    let folder = Folder::with_data(
        "",
        "array<vec3u>",
        "data[1] = data[1].zyx * arrayLength(&data);",
    );
    folder.write("in.npy", npy("'<u4'", "(2, 3)", &[1u32, 2, 3, 4, 5, 6]));
    folder
        .run(&format!("{IN_AND_OUT} --out data=out.bin"))
        .succeeds();
    folder.assert_npy("out.npy", "'<u4'", "(2, 3)", &[1u32, 2, 3, 12, 10, 8]);
    assert_eq!(
        folder.read("out.bin"),
        cast_slice::<u32, u8>(&[1, 2, 3, 0, 12, 10, 8, 0])
    );
}

#[test]
fn mixed_structs_are_numpys_records() {
    let structs = "struct Particle { id: u32, at: vec2f }";
    let folder = Folder::with_data(structs, "array<Particle>", "data[1].at *= f32(data[0].id);");
    let bits = f32::to_bits;
    let saved = "[('id', '<u4'), ('at', '<f4', (2,))]";
    let padded = "[('id', '<i8'), ('', '|V4'), ('at', '<f4', (2,))]";
    let records = [
        3,
        0,
        99,
        bits(1.0),
        bits(2.0),
        4,
        0,
        99,
        bits(5.0),
        bits(6.0),
    ];
    folder.write("in.npy", npy(padded, "(2,)", &records));
    folder.run(IN_AND_OUT).ends(0, &["converted"]);
    folder.assert_npy(
        "out.npy",
        saved,
        "(2,)",
        &[3, bits(1.0), bits(2.0), 4, bits(15.0), bits(18.0)],
    );

    let structs = "struct List { count: atomic<u32>, items: array<f32> }";
    let body = "atomicAdd(&data.count, arrayLength(&data.items)); data.items[1] += 1;";
    let folder = Folder::with_data(structs, "List", body);
    let saved = "[('count', '<u4'), ('items', '<f4', (2,))]";
    folder.run("--zeros data=2 --out data=in.npy").succeeds();
    folder.run(IN_AND_OUT).succeeds();
    folder.assert_npy("out.npy", saved, "()", &[4, 0, bits(2.0)]);
}

#[test]
fn a_mixed_uniform_is_typed_in_order_or_by_name() {
    let folder = Folder::with(
        "struct Params { n: u32, shift: vec3i, scale: f32 }
        @group(0) @binding(0) var<uniform> p: Params;
        @group(0) @binding(1) var<storage, read_write> out: vec4f;
        @compute @workgroup_size(1) fn main() { out = vec4(f32(p.n), vec3f(p.shift)) * p.scale; }",
    );
    let run = |value: &str| folder.run(&format!("--in p={value} --zeros out=1 --out out=out.npy"));
    for value in [
        "16,-2,4,6,0.5",
        "(0x10u,[-2,4,6],.5f)",
        "scale=5e-1,n=16,shift=-2,4,6",
        "{n:16,shift:[-2,4,6],scale:0.5}",
    ] {
        run(value).succeeds();
        folder.assert_npy("out.npy", "'<f4'", "(4,)", &[8f32, -1.0, 2.0, 3.0]);
    }
    run("16,0.5").ends(1, &["too short: Params takes 5 numbers, not 2"]);
    run("n=1,shift=1,2,scale=1,2").ends(1, &["member `shift`", "takes 3 numbers, not 2"]);
    run("n=1,shift=1,2,3").ends(1, &["member `scale` is missing"]);
    run("n=1,shift=1,2,3,scael=1").ends(1, &["did you mean `scale`?"]);
    run("n=0.5,shift=1,2,3,scale=1").ends(1, &["member `n`", "0.5 is a float"]);
}

#[cfg(unix)]
#[test]
fn an_output_replaces_what_a_link_leads_to_and_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt as _, symlink};
    let folder = Folder::with_data("", "u32", "data++;");
    folder.write("in.npy", npy("'<u4'", "()", &[1u32]));
    std::fs::set_permissions(
        folder.path("in.npy"),
        std::fs::Permissions::from_mode(0o640),
    )
    .unwrap();
    symlink("in.npy", folder.path("out.npy")).unwrap();
    folder.run(IN_AND_OUT).succeeds();
    folder.assert_npy("in.npy", "'<u4'", "()", &[2u32]);
    assert_eq!(
        folder
            .path("in.npy")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o640
    );
}
