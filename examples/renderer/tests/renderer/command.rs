//! The program, run as a user runs it.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::Command;

use image::codecs::gif::GifDecoder;
use image::{AnimationDecoder as _, GrayImage, Luma, LumaA};
use tempfile::TempDir;
use tripod_examples_testing::{Ran, data};
use tripod_renderer::{Mesh, obj, shapes};

struct Folder(TempDir);

impl Folder {
    /// With `egg.obj`, which is 6 by 4 by 3 round `centre`.
    fn with_egg(centre: [f64; 3]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let stretched = |point: [f64; 3]| [0, 1, 2].map(|i| point[i] * [6., 4., 3.][i] + centre[i]);
        obj::write(&folder.path("egg.obj"), &shapes::sphere(2).moved(stretched)).unwrap();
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

    /// The IoUs that it prints.
    fn fit(&self, arguments: &str) -> Vec<f32> {
        let ran = self
            .run(&format!("fit --out out --frames 0 {arguments}"))
            .succeeds();
        eprint!("{}", ran.stdout);
        let words = ran.stdout.split_whitespace();
        words.filter_map(|it| it.parse().ok()).collect()
    }

    fn fitted(&self) -> Mesh {
        obj::read(&self.path("out/fitted.obj")).unwrap()
    }

    fn grey(&self, name: &str) -> GrayImage {
        image::open(self.path(name)).unwrap().into_luma8()
    }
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
