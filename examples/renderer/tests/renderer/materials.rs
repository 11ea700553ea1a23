//! Colours in OBJ and MTL files, as exporters write them.

use std::fs;

use image::{Rgb, RgbImage};
use tripod_examples::text;
use tripod_renderer::obj::{self, Model};
use tripod_renderer::{Appearance, Texture, shapes, unwrap_uvs};

const VERTICES: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nvt 0 0\nvt 0.5 0\nvt 0.5 1\n";
const FACE: &str = "f 1/1 2/2 3/3\n";
const UVS: [[f32; 2]; 3] = [[0.0, 0.0], [0.5, 0.0], [0.5, 1.0]];
const MTL: &str = "newmtl skin\nKd 1 0.2 0\nmap_Kd wood.png\n";

fn picture() -> RgbImage {
    RgbImage::from_fn(3, 2, |x, y| Rgb([x as u8, y as u8, 7]))
}

/// Reads `model.obj` from a folder with these texts, and with [`picture`] under each of `pictures`.
fn read(texts: &[(&str, &str)], pictures: &[&str]) -> Model {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    for (name, text) in texts {
        fs::write(path(name), text).unwrap();
    }
    for name in pictures {
        picture().save(path(name)).unwrap();
    }
    obj::read_model(&path("model.obj")).unwrap()
}

fn triangle(header: &str) -> String {
    format!("{header}\n{VERTICES}{FACE}")
}

fn with_library(mtl: &str, pictures: &[&str]) -> Model {
    let obj = triangle("mtllib a.mtl\nusemtl skin");
    read(&[("model.obj", &obj), ("a.mtl", mtl)], pictures)
}

#[track_caller]
fn assert_is_textured(model: &Model) {
    let mut expected = Appearance::textured(&[UVS], picture());
    expected.materials[0].colour = Some(Rgb([255, 51, 0]));
    assert_eq!(model.appearance, expected, "{:?}", model.warnings);
}

#[track_caller]
fn assert_warns(model: &Model, phrases: &[&str]) {
    let warnings = &model.warnings;
    let has_each = warnings
        .iter()
        .zip(phrases)
        .all(|(it, phrase)| it.contains(phrase));
    assert!(has_each && warnings.len() == phrases.len(), "{warnings:#?}");
}

#[test]
fn every_spelling_of_a_material_reads_the_same() {
    for mtl in [
        MTL.replace('\n', "\r\n"),
        MTL.replace('\n', "\r"),
        format!("\u{feff}{}", MTL.replace(' ', " \t").replace('\n', " \n\t")),
        MTL.replace("Kd", "kd").replace("newmtl", "NEWMTL"),
        MTL.replace('\n', " # a remark\n"),
        MTL.replace('\n', "\t# a remark\n"),
        MTL.replace("1 0.2 0", "255 51 0"),
        MTL.replace("1 0.2 0", "2.5 0.2 0"),
        MTL.replace("1 0.2 0", "1.2 2e-1 0.0 1.0"),
        MTL.replace(
            "wood",
            "-bm 1 -blendu on -mm 0 1 -s 1 1 1 -o 0 -clamp off wood",
        ),
        format!(
            "newmtl unused\nKd 9 9 9\nmap_Kd absent.png\n{MTL}Ks 1 1 1\nmap_Bump absent.png\nmap_Kd"
        ),
    ] {
        let model = with_library(&mtl, &["wood.png"]);
        assert_is_textured(&model);
        assert_warns(&model, &[]);
    }
}

#[test]
fn a_texture_is_found_by_a_name_from_another_machine() {
    for (written, saved) in [
        ("old oak #2.png", "old oak #2.png"),
        ("\"old oak.png\"", "old oak.png"),
        ("-s 1 1 1 2 b.png", "2 b.png"),
        (r".\maps\\wood.png", "maps/wood.png"),
        (r"C:\Users\me\Maps\WOOD.PNG", "maps/wood.png"),
        ("/home/nobody/wood.png", "wood.png"),
        ("wood.TGA", "wood.tga"),
        ("bois é.png", "bois é.png"),
    ] {
        let model = with_library(&MTL.replace("wood.png", written), &[saved]);
        assert_is_textured(&model);
        assert_warns(&model, &[]);
    }
}

#[test]
fn a_library_is_found_however_it_is_named() {
    for (header, library, name, warnings) in [
        (
            "mtllib my model.mtl\nusemtl Material #25",
            "my model.mtl",
            "Material #25",
            &[][..],
        ),
        (
            "usemtl skin\nmtllib empty.mtl ./A.MTL #both",
            "a.mtl",
            "skin",
            &[],
        ),
        (
            "mtllib parts\\a.mtl\nusemtl skin",
            "parts/a.mtl",
            "skin",
            &[],
        ),
        ("mtllib a.mtl", "a.mtl", "skin", &[]),
        (
            "usemtl skin",
            "model.mtl",
            "skin",
            &["model.mtl, but takes its materials"],
        ),
        (
            "mtllib old.mtl\nusemtl skin",
            "model.mtl",
            "skin",
            &["cannot find old.mtl", "model.mtl"],
        ),
    ] {
        let (obj, mtl) = (triangle(header), MTL.replace("skin", name));
        let beside = std::path::Path::new(library).with_file_name("wood.png");
        let texts = [("model.obj", &*obj), (library, &mtl), ("empty.mtl", "")];
        let model = read(&texts, &[beside.to_str().unwrap()]);
        assert_is_textured(&model);
        assert_warns(&model, warnings);
    }
}

#[test]
fn a_library_is_read_in_the_encoding_of_its_mesh() {
    let (folder, cyrillic) = (
        tempfile::tempdir().unwrap(),
        text::encoding("windows-1251").unwrap(),
    );
    let obj = triangle("g Объект_корпус\nmtllib a.mtl\nusemtl Стол");
    for (name, text) in [("model.obj", obj), ("a.mtl", MTL.replace("skin", "Стол"))] {
        fs::write(folder.path().join(name), cyrillic.encode(&text).0).unwrap();
    }
    picture().save(folder.path().join("wood.png")).unwrap();
    assert_is_textured(&obj::read_model(&folder.path().join("model.obj")).unwrap());
}

#[test]
fn a_maps_options_place_its_texture() {
    let model = with_library(
        "newmtl skin\nmap_Kd -o 0.5 -0.25 -clamp on -s 2 3 4 wood.png",
        &["wood.png"],
    );
    let mut expected = Texture::new(picture());
    (expected.scale, expected.offset, expected.is_clamped) = ([2.0, 3.0], [0.5, -0.25], true);
    assert_eq!(model.appearance.materials[0].texture, Some(expected));
}

#[test]
fn each_triangle_of_a_concave_polygon_keeps_its_corners_uvs_and_its_material() {
    let corners = [[3, 0], [3, 3], [2, 1], [0, 3], [0, 0]];
    let records = corners
        .map(|[x, y]| format!("v {x} {y} 0\nvt {x} {y} 0\n"))
        .concat();
    let obj = format!(
        "mtllib a.mtl\n{records}f 1 2 3\nusemtl b\nf 2/-4 3/-3 4/-2 5/-1 1/-5\nusemtl a\nf 1//1 2//1 3//1"
    );
    let model = read(
        &[
            ("model.obj", &obj),
            ("a.mtl", "newmtl a\nKd 1\nnewmtl b\nKd 0 0 1"),
        ],
        &[],
    );
    let (mesh, appearance) = (&model.mesh, &model.appearance);
    for face in 1..4 {
        let expected = mesh.faces[face].map(|it| corners[it as usize].map(|it| it as f32));
        assert_eq!(appearance.uvs[face], Some(expected));
    }
    let colour = |it: &Option<u32>| appearance.materials[(*it)? as usize].colour;
    let (blue, white) = (Some(Rgb([0, 0, 255])), Some(Rgb([255; 3])));
    let colours = Vec::from_iter(appearance.face_materials.iter().map(colour));
    assert_eq!(colours, [None, blue, blue, blue, white]);
    assert_eq!((appearance.uvs[0], appearance.uvs[4]), (None, None));
}

#[test]
fn every_spelling_of_vertex_colours_reads_the_same() {
    for vertices in [
        "v 1 0 0 1 0.2 0\nv 0 1 0 0 0 1",
        "v 1 0 0 1 0.2 0 1\nv 0 1 0 0 0 1 0.5",
        "v 1 0 0 2.1 0.2 0\nv 0 1 0 0 0 1",
        "v 1 0 0 255 51 0\nv 0 1 0 0 0 255",
        "v 1 0 0 65535 13107 0\nv 0 1 0 0 0 65535",
        "v 1 0 0\nv 0 1 0\n#MRGB ffff3300\n#MRGB ff0000ff",
    ] {
        let obj = format!("v 0 0 0 1\n{vertices}\nv 1 1 1\nf 1 2 3");
        let model = read(&[("model.obj", &obj)], &[]);
        let expected = [None, Some(Rgb([255, 51, 0])), Some(Rgb([0, 0, 255]))];
        assert_eq!(model.appearance.vertex_colours, expected, "{vertices}");
        assert_warns(&model, &[]);
    }
}

#[test]
fn what_cannot_be_drawn_is_a_warning_that_names_it() {
    let missing = with_library(MTL, &[]);
    assert_warns(&missing, &["cannot find the texture wood.png, which"]);
    assert_eq!(
        missing.appearance.materials[0].colour,
        Some(Rgb([255, 51, 0]))
    );

    let good = triangle("mtllib a.mtl\nusemtl skin");
    for (from, to, phrases) in [
        ("a.mtl", "b.mtl", &["cannot find b.mtl, which"][..]),
        (
            "usemtl skin",
            "usemtl b\u{1b}[2J",
            &["the material `b [2J`, which none"],
        ),
        (
            "usemtl skin",
            "usemtl (null)",
            &["its textures are left out"],
        ),
        ("wood.png", "a.mtl", &["a.mtl as a"]),
        ("wood.png", "..", &["cannot find the texture .."]),
        (
            "wood.png",
            "-s wood.png",
            &["a.mtl, line 3: `map_Kd -s wood.png`"],
        ),
        (
            "0.2",
            "0,2",
            &["a.mtl, line 2: `Kd 1 0,2 0` is not `Kd RED GREEN BLUE` with decimal points"],
        ),
        (
            FACE,
            "f 1 2 3",
            &["no UVs for 1 of the 1 triangles of `skin`"],
        ),
        (
            "3/3",
            "3/4",
            &["line 9: a face names a `vt` record", "no UVs"],
        ),
        (
            "vt 0 0",
            "vt nan 0",
            &["line 6: a `vt` record is not", "no UVs"],
        ),
        ("v 1 0 0", "v 1 0 0 red 0 0", &["line 4: a vertex's colour"]),
    ] {
        let (obj, mtl) = (good.replace(from, to), MTL.replace(from, to));
        let model = read(&[("model.obj", &obj), ("a.mtl", &mtl)], &["wood.png"]);
        assert_warns(&model, phrases);
        assert_eq!(model.mesh.faces.len(), 1);
    }
}

#[test]
fn a_textured_mesh_is_read_back_as_it_was_written() {
    let (folder, mesh) = (tempfile::tempdir().unwrap(), shapes::sphere(1));
    let (path, uvs) = (folder.path().join("my ball.v2.obj"), unwrap_uvs(&mesh, 64));
    obj::write_textured(&path, &mesh, &uvs, &picture()).unwrap();
    let mut expected = Appearance::textured(&uvs, picture());
    expected.materials[0].colour = Some(Rgb([255; 3]));
    let model = obj::read_model(&path).unwrap();
    assert_warns(&model, &[]);
    assert_eq!((model.mesh.faces, model.appearance), (mesh.faces, expected));
}
