//! The program, run as a user runs it.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::codecs::gif::GifDecoder;
use image::{AnimationDecoder as _, GrayImage, Luma, LumaA, Rgb, RgbImage};
use tempfile::TempDir;
use tripod_examples_testing::{Ran, data};
use tripod_renderer::{Mesh, obj, shapes, unwrap_uvs};

struct Folder(TempDir);

impl Folder {
    /// With `egg.obj`, which is 6 by 4 by 3 round `centre`.
    fn with_egg(centre: [f64; 3]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let stretched = |point: [f64; 3]| [0, 1, 2].map(|i| point[i] * [6., 4., 3.][i] + centre[i]);
        obj::write(&folder.path("egg.obj"), &shapes::sphere(2).moved(stretched)).unwrap();
        folder
    }

    /// With the egg, and `egg.mtl` and `egg.png`, which paint it in coloured checks.
    fn with_painted_egg() -> Self {
        let folder = Self::with_egg([0.0; 3]);
        let egg = obj::read(&folder.path("egg.obj")).unwrap();
        obj::write_textured(
            &folder.path("egg.obj"),
            &egg,
            &unwrap_uvs(&egg, 64),
            &checks(),
        )
        .unwrap();
        folder
    }

    /// With copies of reference meshes and pictures.
    fn with_data(names: &[&str]) -> Option<Self> {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in names {
            fs::copy(data(&format!("meshes/{name}"))?, folder.path(name)).unwrap();
        }
        Some(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run(&self, arguments: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_renderer"));
        Ran::of(command.current_dir(&self.0).args(arguments.split(' ')))
    }

    /// The figures that it prints: IoUs, and then each PSNR with its flat colour's.
    fn fit(&self, arguments: &str) -> Vec<f32> {
        let ran = self
            .run(&format!("fit --out out --frames 0 {arguments}"))
            .succeeds();
        eprint!("{}", ran.stdout);
        assert!(!ran.stderr.contains("tripod: backward"), "{}", ran.stderr);
        let words = ran.stdout.split_whitespace();
        words.filter_map(|it| it.parse().ok()).collect()
    }

    fn fitted(&self) -> Mesh {
        obj::read(&self.path("out/fitted.obj")).unwrap()
    }

    fn render(&self, arguments: &str) -> RgbImage {
        let ran = self.run(&format!("render {arguments}")).succeeds();
        assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
        image::open(self.path("render.png")).unwrap().into_rgb8()
    }

    fn grey(&self, name: &str) -> GrayImage {
        image::open(self.path(name)).unwrap().into_luma8()
    }
}

fn checks() -> RgbImage {
    let colours = [[220, 40, 30], [250, 240, 200], [30, 70, 180]].map(Rgb);
    RgbImage::from_fn(64, 64, |x, y| colours[(x / 8 + y / 8) as usize % 3])
}

fn squared_error(a: &RgbImage, b: &RgbImage) -> f64 {
    let errors = a
        .iter()
        .zip(b.iter())
        .map(|(a, b)| f64::from(a.abs_diff(*b)));
    errors.map(|it| it * it).sum()
}

fn frames(path: &Path) -> Vec<image::Frame> {
    let decoder = GifDecoder::new(BufReader::new(File::open(path).unwrap())).unwrap();
    decoder.into_frames().collect_frames().unwrap()
}

#[track_caller]
fn assert_is_egg(mesh: &Mesh, centre: [f64; 3]) {
    let found = mesh.placement();
    let is_centred = (0..3).all(|i| (found.centre[i] - centre[i]).abs() < 0.3);
    assert!(is_centred && (found.size - 6.0).abs() < 0.5, "{found:?}");
}

#[test]
fn the_teapots_silhouette_is_blenders() {
    let Some(folder) = Folder::with_data(&["teapot.obj", "nmr_teapot_blender.png"]) else {
        return;
    };
    // 2.732 where the longest side is 2.
    let camera = "--distance 2.802304 --fov 60 --azimuth 0 --elevation 0";
    folder
        .run(&format!(
            "render teapot.obj --silhouette --size 256 {camera}"
        ))
        .succeeds();
    let blender = image::open(folder.path("nmr_teapot_blender.png"))
        .unwrap()
        .into_rgb8();
    let blender = Vec::from_iter(blender.pixels().map(|it| it.0 != [255; 3]));
    let ours = folder.grey("render.png");
    let wrong = ours
        .iter()
        .zip(&blender)
        .filter(|&(&a, &b)| (a == 255) != b)
        .count();
    let covered = blender.iter().filter(|&&it| it).count();
    eprintln!("{wrong} of {covered} pixels differ");
    assert!(wrong * 200 <= covered);
}

#[test]
fn a_sphere_becomes_spot() {
    let Some(folder) = Folder::with_data(&["spot_triangulated.obj", "sphere_642.obj"]) else {
        return;
    };
    let scores =
        folder.fit("--target spot_triangulated.obj --start sphere_642.obj --size 64 --steps 300");
    assert!(scores[0] >= 0.93 && scores[1] >= 0.90);
}

#[test]
#[ignore = "the default size and length of fit take several seconds each"]
fn the_defaults_fit_spot_and_the_teapot() {
    let names = ["spot_triangulated.obj", "teapot.obj"];
    let Some(folder) = Folder::with_data(&names) else {
        return;
    };
    for name in names {
        let scores = folder.fit(&format!("--target {name}"));
        assert!(scores[0] >= 0.93 && scores[1] >= 0.90);
    }
}

#[test]
fn a_fit_lands_in_the_targets_coordinates_and_repeats_exactly() {
    let centre = [4e6, -50.0, 7.0];
    let folder = Folder::with_egg(centre);
    let fit = || {
        assert!(folder.fit("--target egg.obj --size 32 --steps 100")[1] > 0.9);
        folder.fitted()
    };
    let fitted = fit();
    assert_is_egg(&fitted, centre);
    assert_eq!(fitted, fit());
}

#[test]
fn a_start_with_open_loose_and_flat_faces_keeps_its_numbering_and_does_not_tear() {
    let folder = Folder::with_egg([0.0; 3]);
    let ball = shapes::sphere(1);
    let corners = ball.faces[1..].as_flattened().iter().chain(&[0, 0, 1]);
    let soup = Mesh {
        vertices: corners
            .clone()
            .map(|&it| ball.vertices[it as usize])
            .collect(),
        faces: (0..80).map(|i| [3 * i, 3 * i + 1, 3 * i + 2]).collect(),
    };
    obj::write(&folder.path("soup.obj"), &soup).unwrap();
    assert!(folder.fit("--target egg.obj --start soup.obj --size 32 --steps 100")[0] > 0.85);
    let fitted = folder.fitted();
    assert_eq!(fitted.faces, soup.faces);
    let mut places = ball.vertices.iter().map(|_| None).collect::<Vec<_>>();
    for (&corner, point) in corners.zip(fitted.vertices) {
        assert_eq!(*places[corner as usize].get_or_insert(point), point);
    }
}

#[test]
fn a_mesh_is_drawn_in_its_colours_and_a_missing_texture_is_named() {
    let folder = Folder::with_painted_egg();
    let has = |picture: &RgbImage, colour| picture.pixels().any(|it| it.0 == colour);
    let unlit = folder.render("egg.obj --size 64 --unlit");
    assert!(has(&unlit, [220, 40, 30]) && has(&unlit, [30, 70, 180]));
    let is_blue = |it: &Rgb<u8>| it[2] / 2 > it[0];
    let lit = folder.render("egg.obj --size 64");
    assert!(lit != unlit && lit.pixels().any(is_blue));
    assert!(
        !folder
            .render("egg.obj --size 64 --colour f2b134")
            .pixels()
            .any(is_blue)
    );

    fs::remove_file(folder.path("egg.png")).unwrap();
    let warning = "warning: cannot find the texture egg.png, which egg.mtl names";
    folder.run("render egg.obj --size 64").ends(0, &[warning]);
    folder.render("egg.obj --size 64 --silhouette");
}

#[test]
fn a_colour_fit_beats_the_best_flat_colour_by_6_db_on_unseen_views() {
    let folder = Folder::with_painted_egg();
    let figures = folder.fit("--target egg.obj --colour --size 48 --steps 150");
    assert!(figures[1] > 0.95 && figures[4] >= figures[5] + 6.0);

    // The same, from the files that it wrote. The flat colour is the mean of the opaque pixels.
    let camera = "--unlit --size 48 --look-at 0,0,0 --distance 16 --azimuth 200 --elevation 10";
    let fitted = folder.render(&format!("out/fitted.obj {camera}"));
    let target = folder.render(&format!("egg.obj {camera}"));
    let inside = Vec::from_iter(target.pixels().filter(|it| it.0 != [255; 3]));
    let mean = |i: usize| inside.iter().map(|it| usize::from(it[i])).sum::<usize>() / inside.len();
    let colour = format!("{:02x}{:02x}{:02x}", mean(0), mean(1), mean(2));
    let flat = folder.render(&format!("egg.obj {camera} --colour {colour}"));
    assert!(4.0 * squared_error(&fitted, &target) < squared_error(&flat, &target));
}

#[test]
fn colours_find_a_hollow_that_no_outline_shows() {
    let folder = Folder::with_egg([0.0; 3]);
    let dent = |[x, y, z]: [f64; 3]| [x, y, z - 0.3 * (4.0 * z - 1.0).max(0.0).powi(2)];
    let ball = shapes::sphere(3);
    let (path, uvs) = (folder.path("apple.obj"), unwrap_uvs(&ball, 64));
    obj::write_textured(&path, &ball.moved(dent), &uvs, &checks()).unwrap();
    // The hollow's bottom is at 0.2, and its rim at 0.3.
    let bottom = |more: &str| {
        folder.fit(&format!("--target apple.obj --size 48 --steps 150{more}"));
        let near_axis = |it: &[f64; 3]| it[2] > 0.0 && it[0].hypot(it[1]) < 0.1;
        let vertices = folder.fitted().vertices.into_iter().filter(near_axis);
        vertices.map(|it| it[2]).fold(0.0, f64::max)
    };
    let (by_outline, by_colour) = (bottom(""), bottom(" --colour"));
    assert!(by_colour < by_outline - 0.05, "{by_colour} {by_outline}");
}

#[test]
#[ignore = "a colour fit with the defaults takes many seconds"]
fn the_defaults_fit_a_painted_spot() {
    let Some(folder) = Folder::with_data(&["spot_triangulated.obj"]) else {
        return;
    };
    let mtl = "newmtl material_1\nmap_Kd checks.png";
    fs::write(folder.path("spot_triangulated.mtl"), mtl).unwrap();
    checks().save(folder.path("checks.png")).unwrap();
    let figures = folder.fit("--target spot_triangulated.obj --colour");
    assert!(figures[1] >= 0.95 && figures[4] >= figures[5] + 6.0);
}

#[test]
fn colour_pictures_paint_a_start_in_its_own_uvs_and_the_fit_repeats_exactly() {
    let folder = Folder::with_painted_egg();
    let mut table = String::from("file,distance,elevation,azimuth\n");
    for azimuth in [0, 90, 180, 270] {
        let camera = format!("--look-at 0,0,0 --distance 14 --elevation 10 --azimuth {azimuth}");
        let picture = format!("--unlit --transparent --size 96x72 --out {azimuth}.png");
        folder
            .run(&format!("render egg.obj {camera} {picture}"))
            .succeeds();
        table += &format!("{azimuth}.png,14,10,{azimuth}\n");
    }
    fs::write(folder.path("views.csv"), table).unwrap();
    let fit = || {
        let options = "--colour --texture-size 40 --size 48 --steps 40 --frames 2";
        let ran = folder.run(&format!(
            "fit --views views.csv --start egg.obj --out out {options}"
        ));
        let words = ran.succeeds().stdout;
        let figures = Vec::from_iter(
            words
                .split_whitespace()
                .filter_map(|it| it.parse::<f32>().ok()),
        );
        assert!(figures[1] >= figures[2] + 6.0, "{words}");
        obj::read_model(&folder.path("out/fitted.obj")).unwrap()
    };
    let (first, second) = (fit(), fit());
    let egg = obj::read_model(&folder.path("egg.obj")).unwrap();
    assert_eq!(first.appearance.uvs, egg.appearance.uvs);
    assert_eq!(folder.grey("out/fitted.png").dimensions(), (40, 40));
    assert_eq!(frames(&folder.path("out/fit.gif")).len(), 2);
    assert!(first.mesh == second.mesh && first.appearance == second.appearance);
}

#[test]
fn an_inputs_texture_is_never_replaced() {
    let folder = Folder::with_painted_egg();
    fs::rename(folder.path("egg.png"), folder.path("fitted.png")).unwrap();
    fs::write(folder.path("egg.mtl"), "newmtl surface\nmap_Kd fitted.png").unwrap();
    folder
        .run("fit --target egg.obj --colour --out .")
        .ends(1, &["fitted.png, which is part of the target"]);
    fs::write(
        folder.path("red.obj"),
        "v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3",
    )
    .unwrap();
    for (command, whose) in [
        (
            "fit --target red.obj --start egg.obj --colour --out .",
            "starting mesh",
        ),
        ("render egg.obj --out fitted.png", "mesh"),
        ("render egg.obj --out fitted.png --silhouette", "mesh"),
    ] {
        folder
            .run(command)
            .ends(1, &[&format!("fitted.png, which is part of the {whose}")]);
    }
}

#[test]
fn the_target_is_never_replaced() {
    let folder = Folder::with_egg([0.0; 3]);
    fs::rename(folder.path("egg.obj"), folder.path("fitted.obj")).unwrap();
    folder
        .run("fit --target fitted.obj --out .")
        .ends(1, &["would replace the target"]);
}

#[test]
fn pictures_fit_the_same_however_they_and_their_table_were_saved() {
    let centre = [0.8, -0.5, 0.0];
    let folder = Folder::with_egg(centre);
    let mut rows = String::new();
    for (name, elevation, azimuth) in [("a", 0, 0), ("b", 0, 90), ("c", 80, -45)] {
        let camera =
            format!("--distance 12.5 --elevation {elevation} --azimuth {azimuth} --fov 40");
        let picture = format!("--silhouette --size 96x72 --out {name}.png");
        folder
            .run(&format!(
                "render egg.obj --look-at 0,0,0 {camera} {picture}"
            ))
            .succeeds();
        rows += &format!("{name}.png,12.5,{elevation},{azimuth},40\n");
    }
    let fit = |table: String| {
        fs::write(folder.path("views.csv"), table).unwrap();
        assert!(folder.fit("--views views.csv --size 48 --steps 100")[0] > 0.9);
        folder.fitted()
    };
    let fitted = fit(format!("file,distance,elevation,azimuth,fov\n{rows}"));
    assert_is_egg(&fitted, centre);

    let (a, b) = (folder.grey("a.png"), folder.grey("b.png"));
    let on_paper = GrayImage::from_fn(96, 72, |x, y| Luma([230 - a[(x, y)][0] / 2]));
    on_paper.save(folder.path("a.png")).unwrap();
    let cut_out = image::ImageBuffer::from_fn(96, 72, |x, y| LumaA([0, b[(x, y)][0]]));
    cut_out.save(folder.path("b.png")).unwrap();
    let rows = rows.replace(',', ";").replace("12.5", "12,5");
    let table =
        format!("\u{feff}My egg\n\nFile; Distance;Elevation;Azimuth;FOV;Notes\n{rows};;;;\n");
    assert_eq!(fit(table.replace('\n', "\r\n")), fitted);
}

#[test]
fn a_turntable_turns_and_z_up_stands_up() {
    let folder = Folder::with_egg([0.0; 3]);
    let options = "--silhouette --size 64 --azimuth 0 --elevation 0 --frames 4 --out turn.gif";
    let areas = |more: &str| {
        folder
            .run(&format!("render egg.obj {options}{more}"))
            .succeeds();
        let area = |it: &image::Frame| it.buffer().pixels().filter(|it| it[0] > 127).count() as f64;
        Vec::from_iter(frames(&folder.path("turn.gif")).iter().map(area))
    };
    let (y_up, z_up) = (areas(""), areas(" --z-up"));
    assert_eq!(y_up.len(), 4);
    assert!((y_up[1] / y_up[0] - 3.0 / 6.0).abs() < 0.03, "{y_up:?}");
    assert!((z_up[0] / y_up[0] - 3.0 / 4.0).abs() < 0.03, "{z_up:?}");
}

#[test]
fn the_demo_needs_no_input() {
    let folder = Folder::with_egg([0.0; 3]);
    folder
        .run("demo --out out --steps 20 --size 32 --frames 3")
        .succeeds();
    assert_eq!(frames(&folder.path("out/fit.gif")).len(), 3);
    assert!(folder.grey("out/duck.png")[(256, 256)][0] < 255);
    assert_eq!(folder.fitted().vertices.len(), 642);
}

#[test]
fn a_failure_names_its_cause_and_leaves_no_file() {
    let folder = Folder::with_egg([100.0; 3]);
    let table = |rows: &str| format!("file,distance,elevation,azimuth\n{rows}");
    for (name, text) in [
        ("bad.obj", "v 0 0 0\nf 1 1 2".to_owned()),
        ("dot.obj", "v 0 0 0\nf 1 1 1".to_owned()),
        ("number.csv", table("dot.png,3,0,0\n\ndot.png,-3,0,0")),
        ("missing.csv", table("absent.png,3,0,0")),
        (
            "column.csv",
            "file,distance_mm,elevation,azimuth".to_owned(),
        ),
        ("good.csv", table("dot.png,3,0,0")),
    ] {
        fs::write(folder.path(name), text).unwrap();
    }
    let dot = GrayImage::from_fn(9, 9, |x, y| Luma([u8::from((x, y) == (4, 4))]));
    dot.save(folder.path("dot.png")).unwrap();
    for (arguments, status, message) in [
        ("render bad.obj", 1, "bad.obj as an OBJ file: line 2:"),
        ("render absent.obj", 1, "cannot read absent.obj"),
        ("render egg.obj --out a.doc", 1, "must end in .png"),
        ("render egg.obj --frames 9", 1, "must end in .gif"),
        ("render egg.obj --device tpu", 1, "tpu"),
        ("render egg.obj --size 5000", 2, "from 1 to 4096"),
        ("render egg.obj --azimuth nan", 2, "expected a number"),
        ("render egg.obj --transparent -o a.jpg", 1, "end in .png"),
        ("fit --out out --target egg.obj --colour", 1, "no texture"),
        ("fit --out out", 2, "--target"),
        ("fit --out out --target dot.obj", 1, "covers no pixel"),
        (
            "fit --out out --views number.csv",
            1,
            "line 4: the distance is `-3`",
        ),
        ("fit --out out --views missing.csv", 1, "absent.png"),
        (
            "fit --out out --views column.csv",
            1,
            "no column named just `distance`",
        ),
        (
            "fit --out out --views good.csv --start egg.obj",
            1,
            "overlaps no silhouette",
        ),
    ] {
        folder.run(arguments).ends(status, &[message]);
        assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 8, "{arguments}");
    }
}
