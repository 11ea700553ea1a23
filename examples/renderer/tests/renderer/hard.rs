//! The depth-tested rasteriser, against rays cast in `f64` and against other renderers.

use image::Rgb;
use tripod_examples_testing::data;
use tripod_renderer::{Camera, Cameras, Mesh, Scene, Size, shapes};
use tripod_tensor::{Device, Rng};

use crate::rays::cast;
use crate::{cpu, numbers, on_every_device, reference_json, reference_mesh};

fn visible(device: &Device, mesh: &Mesh, cameras: &[Camera], size: Size) -> Vec<i32> {
    let (scene, cameras) = (Scene::new(device, mesh), Cameras::new(device, cameras));
    let faces = scene.unwrap().visible_faces(&cameras.unwrap(), size);
    faces.unwrap().to_vec().unwrap()
}

#[test]
fn triangles_that_cross_each_other_and_the_near_plane_match_ray_casting() {
    let mut rng = Rng::new(3);
    let mut corner = |_| [0; 3].map(|_| f64::from(rng.uniform()) * 2.0 - 1.0);
    let mut mesh = Mesh {
        vertices: (0..60).map(&mut corner).collect(),
        faces: (0..20).map(|i| [3 * i, 3 * i + 1, 3 * i + 2]).collect(),
    };
    // Two with no area, and a copy that must lose every tie.
    mesh.faces.extend([[0, 0, 1], [5, 5, 5], [3, 4, 5]]);
    let cameras = [2.5, 0.3, 0.01].map(|distance| Camera {
        field_of_view: 90.0,
        ..Camera::new(distance, 0.0, 0.0)
    });
    let mut expected = Vec::new();
    for camera in cameras {
        for (row, column) in (0..21).flat_map(|row| (0..35).map(move |column| (row, column))) {
            let ray = [
                f64::from(2 * column - 34) / 21.0,
                f64::from(20 - 2 * row) / 21.0,
                -1.0,
            ];
            let hit = cast(&mesh, [0.0, 0.0, camera.distance], ray);
            expected.push(hit.map_or(-1, |(face, _)| face as i32));
        }
    }
    let is_cut = |face: i32| {
        let corners = mesh.faces[face as usize].map(|it| mesh.vertices[it as usize]);
        corners.iter().any(|corner| corner[2] > 0.01)
    };
    assert!(
        expected[2 * 21 * 35..]
            .iter()
            .any(|&face| face >= 0 && is_cut(face))
    );
    on_every_device(|device| assert_eq!(visible(device, &mesh, &cameras, [35, 21]), expected));
}

#[test]
fn no_ray_escapes_from_inside_a_sphere() {
    // An odd size puts pixels' centres exactly on edges.
    let cameras = [(0.0, 0.0), (90.0, 0.0), (0.0, 90.0), (33.0, 7.0)].map(|(up, round)| Camera {
        field_of_view: 150.0,
        ..Camera::new(0.2, up, round)
    });
    assert!(!visible(&cpu(), &shapes::sphere(5), &cameras, [401; 2]).contains(&-1));
}

#[test]
fn the_camera_is_right_handed() {
    let ball = shapes::sphere(1).moved(|[x, y, z]| [x / 5.0 + 0.3, y / 5.0 + 0.3, z / 5.0 + 0.3]);
    // Top right from +z, top left from +x, and bottom right from above.
    for (elevation, azimuth, quarter) in
        [(0.0, 0.0, (0, 1)), (0.0, 90.0, (0, 0)), (90.0, 0.0, (1, 1))]
    {
        let faces = visible(
            &cpu(),
            &ball,
            &[Camera::new(3.0, elevation, azimuth)],
            [32; 2],
        );
        let mut quarters = Vec::from_iter(
            (0..1024)
                .filter(|&i| faces[i] >= 0)
                .map(|i| (i / 512, i % 32 / 16)),
        );
        quarters.dedup();
        assert_eq!(quarters, [quarter]);
    }
}

#[test]
fn shading_is_the_same_on_every_device_and_from_either_side() {
    let (ring, camera) = (shapes::torus(8, 4), Camera::new(2.2, 40.0, 10.0));
    let mut inside_out = ring.clone();
    inside_out.faces.iter_mut().for_each(|face| face.reverse());
    let shaded = |device: &Device, mesh: &Mesh| {
        let scene = Scene::new(device, mesh).unwrap();
        scene.shaded(&camera, [19, 17], Rgb([240, 0, 0])).unwrap()
    };
    let expected = shaded(&cpu(), &ring);
    assert_eq!(expected[(0, 0)], Rgb([255; 3]));
    let reds = expected.pixels().filter(|it| it[1] < 20).map(|it| it[0]);
    assert!(reds.clone().max().unwrap() > reds.min().unwrap() + 40);
    on_every_device(|device| {
        let picture = shaded(device, &inside_out);
        assert!(
            picture
                .iter()
                .zip(expected.iter())
                .all(|(a, b)| a.abs_diff(*b) <= 1)
        );
    });
}

#[test]
fn the_references_32_views_of_spot_and_the_teapot_match() {
    let Some(fit) = reference_json("reference_fit.json") else {
        return;
    };
    let cameras = ["train_cameras_dist_elev_azim", "unseen_cameras"].map(|it| numbers(&fit[it]));
    let cameras = Vec::from_iter(
        cameras
            .concat()
            .chunks(3)
            .map(|it| Camera::new(it[0], it[1], it[2])),
    );
    for name in ["spot_triangulated", "teapot"] {
        let mesh = reference_mesh(&format!("{name}.obj")).unwrap();
        let sheet = image::open(data(&format!("meshes/{name}_silhouettes.png")).unwrap());
        let sheet = sheet.unwrap().into_luma8();
        let faces = visible(&cpu(), &mesh, &cameras, [64; 2]);
        let differs = |&(face, i): &(&i32, u32)| {
            let (view, row, column) = (i / 4096, i / 64 % 64, i % 64);
            (*face >= 0) != (sheet[(view % 8 * 64 + column, view / 8 * 64 + row)][0] > 127)
        };
        // Rounding may move an edge past a few of the 131,072 centres.
        let wrong = faces.iter().zip(0..).filter(differs).count();
        assert!(wrong <= 4, "{name}: {wrong} pixels differ");
    }
}
