//! OBJ as tools write it.

use tripod_examples_testing::data;
use tripod_renderer::{Mesh, obj, shapes};

use crate::{numbers, reference_json};

const SQUARE: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";

#[test]
fn every_spelling_of_a_square_reads_the_same() {
    let square = Mesh {
        vertices: vec![[0., 0., 0.], [1., 0., 0.], [1., 1., 0.], [0., 1., 0.]],
        faces: vec![[0, 1, 2], [0, 2, 3]],
    };
    let plain = format!("{SQUARE}f 1 2 3 4\n");
    for text in [
        format!("{SQUARE}f 1 2 3\nf 1 3 4"),
        format!("{SQUARE}vt 0 0\nf 1/1 2/1 3/1 4/1"),
        format!("{SQUARE}vn 0 0 1\nf 1//1 2//1 3//1 4//1"),
        format!("{SQUARE}vt 0 0\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1 4/1/1"),
        format!("{SQUARE}f -4/-1 -3/-1 -2/-1 -1/-1"),
        format!("f 1 2 3 4\n{SQUARE}"),
        format!("{SQUARE}f 1 2 \\\n  3 4 \\"),
        format!(
            "# C:\\\nmtllib absent\\\n{SQUARE}o a\nusemtl b\ns off\n\n\tf  1\t2 3 4 # face\nl 1 2\nf 1 2"
        ),
        plain.replace("v 1 0 0", "\u{feff}v +1.e0 0 -0 0.5 0.5 0.5"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
    ] {
        assert_eq!(obj::parse(&text).unwrap(), square, "{text}");
    }
}

#[test]
fn a_fault_names_its_line() {
    for (line, message) in [
        ("f 1 2 5", "line 5: vertex index 5 is past the file's 4"),
        ("f 1 \\\n2 3\nf 0 1 2", "line 7: vertex index 0 does not"),
        ("f 1 2 -5", "line 5: vertex index -5 goes back"),
        ("f 1 2 99999999999", "line 5: `99999999999` is not a vertex"),
        ("f 1 2 /3", "line 5: `/3` is not a vertex"),
        ("v 1 2", "line 5: a vertex needs x, y and z"),
        ("v 0,5 0 0", "line 5: `0,5` is not a number; write it with"),
        ("v nan 0 0", "line 5: the coordinate `nan` is not finite"),
        ("", "it has no faces"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let error = obj::parse(&format!("{SQUARE}{line}").replace('\n', end)).unwrap_err();
            assert!(format!("{error:#}").starts_with(message), "{error:#}");
        }
    }
}

#[test]
fn a_concave_polygon_keeps_its_area_from_any_first_corner() {
    let mut corners = [
        [0, 0],
        [3, 0],
        [3, 3],
        [2, 3],
        [2, 1],
        [1, 1],
        [1, 3],
        [0, 3],
    ];
    for _ in 0..corners.len() {
        corners.rotate_left(1);
        let vertices = corners.map(|[x, y]| format!("v {x} {y} {x}\n")).concat();
        let mesh = obj::parse(&(vertices + "f 1 2 3 4 5 6 7 8")).unwrap();
        let area = |face: &[u32; 3]| {
            let [a, b, c] = face.map(|it| mesh.vertices[it as usize]);
            ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])).abs() / 2.0
        };
        assert_eq!(mesh.faces.iter().map(area).sum::<f64>(), 7.0);
    }
}

#[test]
fn a_small_mesh_far_away_is_written_without_loss() {
    let mesh = shapes::sphere(1).moved(|point| point.map(|it| it / 1000.0 + 5e5));
    let file = tempfile::NamedTempFile::new().unwrap();
    obj::write(file.path(), &mesh).unwrap();
    let read = obj::read(file.path()).unwrap();
    assert_eq!(read.faces, mesh.faces);
    let mut pairs = read
        .vertices
        .as_flattened()
        .iter()
        .zip(mesh.vertices.as_flattened());
    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-9));
}

#[test]
fn real_files_have_their_counts_and_sizes() {
    let Some(all) = reference_json("reference_obj_stats.json") else {
        return;
    };
    for (name, stats) in all.as_object().unwrap() {
        let mesh = obj::read(&data(&format!("meshes/{name}")).unwrap()).unwrap();
        assert_eq!(stats["vertices"], mesh.vertices.len());
        assert_eq!(stats["triangles"], mesh.faces.len());
        let (low, high) = (numbers(&stats["min"]), numbers(&stats["max"]));
        let centre = [0, 1, 2].map(|i| (low[i] + high[i]) / 2.0);
        assert!((0..3).all(|i| (mesh.placement().centre[i] - centre[i]).abs() < 1e-6));
    }
}
