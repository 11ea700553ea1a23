//! Colour pictures and their gradients, against finite differences of ray casting.

use image::{Rgb, RgbImage};
use tripod_renderer::{
    Appearance, Camera, Cameras, Fit, Fragments, Lighting, Mesh, PaintedScene, Settings, Size,
    Views, sample_texture, shapes, unwrap_uvs,
};
use tripod_tensor::{Device, Result, Rng, Tensor};

use crate::rays::{hits, lookup};
use crate::{assert_close, cpu, on_every_device};

fn leaf(device: &Device, numbers: &[f64], shape: &[usize]) -> Result<Tensor> {
    let numbers = Vec::from_iter(numbers.iter().map(|&it| it as f32));
    Tensor::from_slice(device, &numbers, shape)?.requires_grad()
}

fn mesh(vertices: &[f64], faces: &[[u32; 3]]) -> Mesh {
    Mesh {
        vertices: vertices.as_chunks().0.to_vec(),
        faces: faces.to_vec(),
    }
}

/// The central differences of `loss` for each number of one of its inputs.
fn slopes<const N: usize>(
    inputs: &[Vec<f64>; N],
    input: usize,
    step: impl Fn(usize) -> f64,
    loss: impl Fn(&[Vec<f64>; N]) -> f64,
) -> Vec<f64> {
    let nudged = |i: usize, by: f64| {
        let mut inputs = inputs.clone();
        inputs[input][i] += by;
        loss(&inputs)
    };
    let slope = |i| (nudged(i, step(i)) - nudged(i, -step(i))) / (2.0 * step(i));
    (0..inputs[input].len()).map(slope).collect()
}

#[test]
fn colour_and_its_gradients_match_finite_differences_on_every_device() {
    const SIZE: Size = [19, 13];
    // A bent square, a triangle that cuts through it, and one with no area.
    const FACES: [[u32; 3]; 4] = [[0, 1, 2], [0, 3, 2], [4, 5, 6], [1, 1, 4]];
    let vertices = [
        [-0.5, -0.4, 0.1],
        [0.5, -0.45, -0.2],
        [0.45, 0.4, 0.15],
        [-0.55, 0.5, -0.3],
        [-0.3, -0.2, -0.4],
        [0.7, 0.1, 0.5],
        [0.0, 0.6, 0.4],
    ];
    let cameras = [
        [0.05, -0.1, 0.02, 1.9, 15.0, 20.0, 40.0],
        [-0.1, 0.1, 0.0, 1.2, -25.0, 160.0, 70.0],
    ];
    let mut rng = Rng::new(5);
    let mut random = |count: usize, low: f32, high: f32| {
        Vec::from_iter((0..count).map(|_| f64::from(low + rng.uniform() * (high - low))))
    };
    let names = ["vertices", "cameras", "texture", "UVs", "vertex colours"];
    let shapes: [&[usize]; 5] = [&[7, 3], &[2, 7], &[4, 5, 3], &[4, 3, 2], &[7, 3]];
    let inputs = [
        vertices.concat(),
        cameras.concat(),
        random(60, 0.0, 1.0),
        random(24, -0.5, 1.5),
        random(21, 0.2, 1.0),
    ];
    let weights = random(2 * SIZE[0] * SIZE[1] * 3, -1.0, 1.0);

    // The texture times the vertices' colours.
    let picture = |[vertices, cameras, texture, uvs, colours]: &[Vec<f64>; 5]| {
        let mesh = mesh(vertices, &FACES);
        let colour = |(face, weights): (usize, [f64; 3])| {
            let mean = |at: &dyn Fn(usize) -> f64| (0..3).map(|i| weights[i] * at(i)).sum::<f64>();
            let uv = [0, 1].map(|axis| mean(&|i| uvs[6 * face + 2 * i + axis]));
            [0, 1, 2].map(|channel| {
                lookup([5, 4], uv, |x, y| texture[15 * y + 3 * x + channel])
                    * mean(&|i| colours[3 * FACES[face][i] as usize + channel])
            })
        };
        let hits = cameras.chunks(7).flat_map(|it| hits(&mesh, it, SIZE));
        Vec::from_iter(hits.flat_map(|it| it.map_or([0.0; 3], colour)))
    };
    let loss = |inputs: &_| -> f64 {
        picture(inputs)
            .iter()
            .zip(&weights)
            .map(|(a, b)| a * b)
            .sum()
    };
    let expected = [0, 1, 2, 3, 4].map(|input| slopes(&inputs, input, |_| 1e-7, loss));

    let check = |device: &Device| -> Result<()> {
        let leaves = [0, 1, 2, 3, 4].map(|i| leaf(device, &inputs[i], shapes[i]).unwrap());
        let [vertices, cameras, texture, uvs, colours] = &leaves;
        let faces = Tensor::from_slice(device, FACES.as_flattened(), [4, 3])?;
        let fragments =
            Fragments::new(vertices, &faces, &Cameras::from_parameters(cameras)?, SIZE)?;
        let tint = fragments.interpolate(&colours.index_select(0, &faces)?)?;
        let seen = sample_texture(texture, &fragments.interpolate(uvs)?)?.mul(&tint)?;
        assert_close(&seen.to_vec()?, &picture(&inputs), 1e-4);

        let gradients = seen.backward_with(&leaf(device, &weights, seen.shape())?.detach())?;
        for ((name, leaf), expected) in names.iter().zip(&leaves).zip(&expected) {
            eprint!("{name}: ");
            assert_close(&gradients.of(leaf)?.to_vec()?, expected, 1e-4);
        }
        // A degree does far less than a unit of length, so the angles are also compared by themselves.
        let angles = gradients.of(cameras)?.narrow(1, 4, 3)?.to_vec()?;
        assert_close(
            &angles,
            &[&expected[1][4..7], &expected[1][11..]].concat(),
            1e-4,
        );
        Ok(())
    };
    on_every_device(|device| check(device).unwrap());
}

/// What holds a device's edge gradient to finite differences, in a picture of `side` pixels a side.
fn edge_check(side: usize, tolerance: f64) -> impl Fn(&Device) -> Result<()> {
    // A bright triangle hides a part of a dim one. Both are flat, so only their edges have a gradient.
    const FACES: [[u32; 3]; 2] = [[0, 1, 2], [3, 4, 5]];
    const SHADES: [f64; 2] = [1.0, 0.4];
    let vertices = [
        [-0.41, -0.33, 0.3],
        [0.32, -0.12, 0.2],
        [-0.13, 0.43, 0.25],
        [0.02, -0.55, -0.3],
        [0.58, 0.31, -0.2],
        [-0.52, 0.22, -0.3],
    ];
    let inputs = [vertices.concat(), vec![0.0, 0.0, 0.0, 2.6, 8.0, 12.0, 30.0]];
    let weight = |pixel: usize, side: usize| {
        let [x, y] = [pixel % side, pixel / side].map(|it| (it as f64 + 0.5) / side as f64);
        (2.0 * x - y * y) / (side * side) as f64
    };
    // With 16 rays for each pixel, and steps that move an edge by about a pixel.
    let step = 1.5 / side as f64;
    let loss = |[vertices, camera]: &[Vec<f64>; 2]| -> f64 {
        let hits = hits(&mesh(vertices, &FACES), camera, [4 * side; 2])
            .into_iter()
            .enumerate();
        hits.filter_map(|(i, hit)| Some(SHADES[hit?.0] * weight(i, 4 * side)))
            .sum()
    };
    let of_vertices = slopes(&inputs, 0, |_| step, loss);
    let of_camera = slopes(&inputs, 1, |i| if i < 4 { step } else { 30.0 * step }, loss);

    move |device| {
        let (vertices, camera) = (
            leaf(device, &inputs[0], &[6, 3])?,
            leaf(device, &inputs[1], &[1, 7])?,
        );
        let faces = Tensor::from_slice(device, FACES.as_flattened(), [2, 3])?;
        let cameras = Cameras::from_parameters(&camera)?;
        let fragments = Fragments::new(&vertices, &faces, &cameras, [side; 2])?;
        let shades = leaf(device, &SHADES.map(|it| [it; 3]).concat(), &[2, 3, 1])?;
        let seen = fragments.with_edge_gradient(&fragments.interpolate(&shades)?)?;
        let weights = Vec::from_iter((0..side * side).map(|it| weight(it, side)));
        let gradients = seen.backward_with(&leaf(device, &weights, seen.shape())?.detach())?;
        assert_close(&gradients.of(&vertices)?.to_vec()?, &of_vertices, tolerance);
        assert_close(&gradients.of(&camera)?.to_vec()?, &of_camera, tolerance);
        Ok(())
    }
}

#[test]
fn the_edge_gradient_is_near_to_finite_differences_on_every_device() {
    // An edge is about 30 pixels long, and the estimate places each of its ends only to a pixel.
    let check = edge_check(48, 0.08);
    on_every_device(|device| check(device).unwrap());
}

#[test]
#[ignore = "its reference casts 30 million rays"]
fn the_edge_gradient_comes_nearer_with_more_pixels() {
    edge_check(192, 0.025)(&cpu()).unwrap();
}

#[test]
fn a_short_colour_fit_goes_the_same_way_on_every_device() {
    let ball = shapes::sphere(0).moved(|[x, y, z]| [x + 0.03 * y, y + 0.02, z + 0.05 * x]);
    let (uvs, size) = (unwrap_uvs(&ball, 20), [16; 2]);
    let stripes = RgbImage::from_fn(4, 4, |x, y| {
        Rgb([x % 2 * 200, y * 80, 90].map(|it| it as u8))
    });
    let appearance = Appearance::textured(&uvs, stripes);
    let scene = PaintedScene::new(&cpu(), &ball, &appearance, Rgb([0; 3])).unwrap();
    let cameras = [Camera::new(2.2, 10.0, 20.0), Camera::new(2.2, -20.0, 100.0)];
    let pictures = cameras.map(|it| scene.draw(&it, size, Lighting::Unlit).unwrap());
    let settings = Settings {
        steps: 3,
        learning_rate: 0.005,
        smoothness: 1.0,
        seed: 0,
    };
    let views =
        |device: &Device| Views::of(device, &cameras, size, &ball)?.with_colours(pictures.to_vec());
    let judge = views(&cpu()).unwrap();
    let gain = |device: &Device| -> Result<f64> {
        let views = views(device)?;
        let mut fit = Fit::new(&ball, &views, settings)?.with_texture(&uvs, 20)?;
        (0..3).try_for_each(|_| fit.step().map(drop))?;
        let appearance = Appearance::textured(&uvs, fit.texture()?.unwrap());
        Ok(judge.psnr(&fit.mesh()?, &appearance)? - judge.flat_psnr()?)
    };
    let expected = gain(&cpu()).unwrap();
    assert!(expected > 1.0, "{expected}");
    on_every_device(|device| assert_close(&[gain(device).unwrap() as f32], &[expected], 0.02));
}

#[test]
fn a_wrong_shape_is_an_error() {
    let device = cpu();
    let zeros = |shape: &[usize]| Tensor::zeros(&device, shape).unwrap();
    let (vertices, faces) = shapes::sphere(0).upload(&device).unwrap();
    let cameras = Cameras::new(&device, &[Camera::new(2.0, 0.0, 0.0)]).unwrap();
    let fragments = Fragments::new(&vertices, &faces, &cameras, [8, 6]).unwrap();
    for (error, message) in [
        (Cameras::from_parameters(&zeros(&[7])).err(), "[views, 7]"),
        (
            Fragments::new(&zeros(&[12, 2]), &faces, &cameras, [8, 6]).err(),
            "not a triangle mesh",
        ),
        (fragments.interpolate(&vertices).err(), "[20, 3, channels]"),
        (
            fragments.with_edge_gradient(&zeros(&[1, 8, 6, 3])).err(),
            "[1, 6, 8, channels]",
        ),
        (
            sample_texture(&zeros(&[0, 4, 3]), &zeros(&[5, 2])).err(),
            "[0, 4, 3] and [5, 2]",
        ),
    ] {
        let error = error.unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
