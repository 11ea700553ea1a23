//! Pictures of a mesh in its own colours, and the UVs that a fit gives a mesh.

use image::{Rgb, RgbImage, Rgba};
use tripod_renderer::{
    Appearance, Camera, Lighting, Material, Mesh, PaintedScene, Scene, Views, on_white, shapes,
    unwrap_uvs,
};
use tripod_tensor::Device;

use crate::rays::{cast, hits, lookup};
use crate::{cpu, on_every_device};

const PLAIN: Rgb<u8> = Rgb([10, 200, 90]);
const SQUARE_UVS: [[[f32; 2]; 3]; 2] = [
    [[0., 0.], [1., 0.], [1., 1.]],
    [[0., 0.], [1., 1.], [0., 1.]],
];

fn square() -> Mesh {
    Mesh {
        vertices: vec![
            [-0.5, -0.5, 0.],
            [0.5, -0.5, 0.],
            [0.5, 0.5, 0.],
            [-0.5, 0.5, 0.],
        ],
        faces: vec![[0, 1, 2], [0, 2, 3]],
    }
}

/// The square, so that it just fills the picture.
fn face_on(appearance: &Appearance, side: usize) -> RgbImage {
    let camera = Camera::new(Camera::new(0.0, 0.0, 0.0).zoom() / 2.0, 0.0, 0.0);
    let scene = PaintedScene::new(&cpu(), &square(), appearance, PLAIN).unwrap();
    on_white(&scene.draw(&camera, [side; 2], Lighting::Unlit).unwrap())
}

#[test]
fn each_source_of_colour_matches_ray_casting_in_perspective_on_every_device() {
    // Four triangles side by side: a texture, vertex colours, a material's colour, and none.
    let mut mesh = Mesh::default();
    for [x, y] in [[-0.25, -0.25], [0.25, -0.25], [-0.25, 0.25], [0.25, 0.25]] {
        let mut part = square().moved(|[a, b, _]| [x + 0.48 * a, y + 0.48 * b, 0.0]);
        part.faces.truncate(1);
        mesh.append(&part);
    }
    let texture = RgbImage::from_fn(3, 2, |x, y| {
        Rgb([x * 60, 200 - y * 90, x * y * 50].map(|it| it as u8))
    });
    let corners = [[250, 0, 30], [60, 200, 0], [0, 90, 220]].map(Rgb);
    let mut appearance = Appearance::textured(&SQUARE_UVS[..1], texture.clone());
    let mut brown = Material::default();
    brown.colour = Some(Rgb([120, 70, 20]));
    appearance.materials.push(brown);
    appearance.face_materials.extend([Some(1); 2]);
    appearance.vertex_colours = (0..7).map(|i| corners.get(i % 4).copied()).collect();

    let colour = |(face, weights): (usize, [f64; 3]), channel: usize| match face {
        0 => lookup([3, 2], [1.0 - weights[0], weights[2]], |x, y| {
            texture[(x as u32, y as u32)][channel].into()
        }),
        1 => (0..3)
            .map(|i| weights[i] * f64::from(corners[i][channel]))
            .sum(),
        2 => [120.0, 70.0, 20.0][channel],
        _ => PLAIN[channel].into(),
    };
    let camera = Camera {
        field_of_view: 70.0,
        ..Camera::new(0.95, 15.0, 30.0)
    };
    let rays = hits(&mesh, &camera.parameters(), [8 * 36; 2]);
    let pixel = |x: u32, y: u32| {
        Vec::from_iter(
            (0..64).filter_map(|i| rays[((8 * y + i / 8) * 8 * 36 + 8 * x + i % 8) as usize]),
        )
    };
    on_every_device(|device| {
        let scene = PaintedScene::new(device, &mesh, &appearance, PLAIN).unwrap();
        let picture = scene.draw(&camera, [36; 2], Lighting::Unlit).unwrap();
        let mut counts = [0; 4];
        for (x, y, found) in picture.enumerate_pixels() {
            let hits = pixel(x, y);
            if hits.is_empty() {
                assert_eq!(found[3], 0);
            } else if hits.len() == 64 && hits.iter().all(|it| it.0 == hits[0].0) {
                counts[hits[0].0] += 1;
                let mean = |channel| hits.iter().map(|&it| colour(it, channel)).sum::<f64>() / 64.0;
                let is_close = (0..3).all(|i| (f64::from(found[i]) - mean(i)).abs() < 1.5);
                assert!(is_close && found[3] == 255, "{found:?} at {x}, {y}");
            }
        }
        assert!(counts.iter().all(|&it| it > 20), "{counts:?}");
    });
}

#[test]
fn a_texture_is_scaled_and_moved_and_then_repeats_or_is_clamped() {
    let ramp = RgbImage::from_fn(64, 1, |x, _| Rgb([4 * x as u8 + 2, 0, 0]));
    for (is_clamped, expected) in [(false, [160, 32, 160, 32]), (true, [2, 32, 160, 254])] {
        let mut appearance = Appearance::textured(&SQUARE_UVS, ramp.clone());
        let texture = appearance.materials[0].texture.as_mut().unwrap();
        (texture.scale, texture.offset) = ([2.0, 1.0], [-0.5 - 1.0 / 64.0, 0.0]);
        texture.is_clamped = is_clamped;
        let picture = face_on(&appearance, 64);
        assert_eq!([4, 20, 36, 52].map(|x| picture[(x, 9)][0]), expected);
    }
}

#[test]
fn a_fine_texture_seen_from_afar_does_not_alias() {
    // Without mipmaps, all the samples of a pixel would meet lines, or all would miss them.
    let lines = RgbImage::from_fn(256, 256, |x, _| Rgb([if x % 4 == 0 { 240 } else { 0 }; 3]));
    let picture = face_on(&Appearance::textured(&SQUARE_UVS, lines), 8);
    assert!(picture.iter().all(|it| it.abs_diff(60) <= 1), "{picture:?}");
}

#[test]
fn one_colour_is_lit_as_a_plain_mesh_is() {
    let (ring, camera, size) = (shapes::torus(8, 4), Camera::new(2.2, 40.0, 10.0), [19, 17]);
    let plain = Scene::new(&cpu(), &ring)
        .unwrap()
        .shaded(&camera, size, PLAIN)
        .unwrap();
    let check = |device: &Device| {
        let scene = PaintedScene::new(device, &ring, &Appearance::default(), PLAIN).unwrap();
        let painted = on_white(&scene.draw(&camera, size, Lighting::Lit).unwrap());
        assert!(
            painted
                .iter()
                .zip(plain.iter())
                .all(|(a, b)| a.abs_diff(*b) <= 1)
        );
    };
    on_every_device(check);
}

#[test]
fn psnr_and_its_flat_baseline_follow_their_definitions() {
    let camera = Camera::new(1.0, 0.0, 0.0);
    let halves = image::RgbaImage::from_fn(4, 4, |x, _| match x < 2 {
        true => Rgba([51, 51, 51, 255]),
        false => Rgba([153, 153, 153, 255]),
    });
    let views = Views::of(&cpu(), &[camera], [4; 2], &square()).unwrap();
    let views = views.with_colours(vec![halves]).unwrap();
    // The best grey is 0.4, which is 0.2 from both halves.
    assert!((views.flat_psnr().unwrap() + 10.0 * 0.04f64.log10()).abs() < 1e-9);
    let black = Appearance::textured(&SQUARE_UVS, RgbImage::new(1, 1));
    assert!((views.psnr(&square(), &black).unwrap() + 10.0 * 0.2f64.log10()).abs() < 1e-9);
}

#[test]
fn unwrapped_faces_fill_much_of_the_texture_and_do_not_overlap() {
    for mesh in [shapes::sphere(2), shapes::torus(16, 8)] {
        let uvs = unwrap_uvs(&mesh, 256);
        assert_eq!(
            Appearance::textured(&uvs, RgbImage::new(1, 1))
                .atlas(&mesh)
                .as_ref(),
            Some(&uvs)
        );
        let flat = Vec::from_iter(uvs.iter().map(|corners| Mesh {
            vertices: corners.map(|[u, v]| [u.into(), v.into(), 0.0]).to_vec(),
            faces: vec![[0, 1, 2]],
        }));
        let (mut rng, mut covered) = (tripod_tensor::Rng::new(0), 0);
        for _ in 0..500 {
            let eye = [rng.uniform().into(), rng.uniform().into(), 1.0];
            let layers = flat
                .iter()
                .filter_map(|it| cast(it, eye, [0.0, 0.0, -1.0]))
                .count();
            assert!(layers <= 1);
            covered += layers;
        }
        assert!(covered > 150, "{covered}");
    }
}
