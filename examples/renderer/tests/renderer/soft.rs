//! The soft rasteriser and its gradient.

use tripod_examples_testing::data;
use tripod_renderer::{Camera, Cameras, Fit, Settings, Size, Views, shapes, soft_silhouettes};
use tripod_tensor::{Device, Rng, Tensor};

use crate::{assert_close, cpu, numbers, on_every_device, reference_json, reference_mesh};

/// The coverage, and the gradient of its mean with weights that rise from 0 to 1, times its length.
fn with_gradient(screen: &Tensor, faces: &[[u32; 3]], size: Size, sigma: f32) -> [Vec<f32>; 2] {
    let (device, screen) = (screen.device(), screen.requires_grad().unwrap());
    let faces = Tensor::from_slice(device, faces.as_flattened(), [faces.len(), 3]).unwrap();
    let coverage = soft_silhouettes(&screen, &faces, size, sigma).unwrap();
    let weights = Tensor::linspace(device, 0.0, 1.0, coverage.numel()).unwrap();
    let gradients = coverage.backward_with(&weights.reshape(coverage.shape()).unwrap());
    [&coverage, gradients.unwrap().of(&screen).unwrap()].map(|it| it.to_vec().unwrap())
}

fn floats(device: &Device, numbers: &[f64], shape: [usize; 3]) -> Tensor {
    let numbers = Vec::from_iter(numbers.iter().map(|&it| it as f32));
    Tensor::from_slice(device, &numbers, shape).unwrap()
}

/// The definition, for every pixel and triangle of one view.
fn brute_force(screen: &[f64], faces: &[[u32; 3]], [width, height]: Size, sigma: f64) -> Vec<f64> {
    let coverage = |pixel: usize| {
        let x = ((2 * (pixel % width) + 1) as f64 - width as f64) / height as f64;
        let y = 1.0 - (2 * (pixel / width) + 1) as f64 / height as f64;
        let clear = faces.iter().map(|face| {
            let corners =
                face.map(|it| [screen[2 * it as usize] - x, screen[2 * it as usize + 1] - y]);
            let edges = [0, 1, 2].map(|i| {
                let ([ax, ay], [bx, by]) = (corners[i], corners[(i + 1) % 3]);
                let (dx, dy) = (bx - ax, by - ay);
                let t = (-(ax * dx + ay * dy) / (dx * dx + dy * dy + 1e-300)).clamp(0.0, 1.0);
                (
                    (ax + t * dx).powi(2) + (ay + t * dy).powi(2),
                    ax * by - ay * bx,
                )
            });
            let squared = edges.iter().fold(f64::MAX, |least, it| least.min(it.0));
            let is_inside = edges.iter().all(|it| it.1 > 0.0) || edges.iter().all(|it| it.1 < 0.0);
            let logit = if is_inside { squared } else { -squared } / sigma;
            if logit > -9999f64.ln() {
                1.0 / (1.0 + logit.exp())
            } else {
                1.0
            }
        });
        1.0 - clear.product::<f64>()
    };
    (0..width * height).map(coverage).collect()
}

#[test]
fn coverage_and_gradient_match_the_definition_on_every_device() {
    let (size, sigma) = ([19, 10], 0.004);
    let faces = [
        [0, 1, 2],
        [2, 1, 3],
        [4, 5, 6],
        [0, 6, 7],
        [7, 7, 3],
        [5, 5, 5],
    ];
    let mut rng = Rng::new(1);
    // Two views of nine vertices, of which some are off the screen and one is in no face.
    let screen = Vec::from_iter((0..36).map(|_| f64::from(rng.uniform() * 3.0 - 1.5)));
    let coverage = |screen: &[f64]| {
        Vec::from_iter(
            screen
                .chunks(18)
                .flat_map(|view| brute_force(view, &faces, size, sigma)),
        )
    };
    let loss = |nudged: usize, by: f64| -> f64 {
        let mut screen = screen.clone();
        screen[nudged] += by;
        (coverage(&screen).iter().zip(0..))
            .map(|(it, i)| it * f64::from(i) / 379.0)
            .sum()
    };
    let slopes = Vec::from_iter((0..36).map(|i| (loss(i, 1e-7) - loss(i, -1e-7)) / 2e-7));
    on_every_device(|device| {
        let input = floats(device, &screen, [2, 9, 2]);
        let [found, gradient] = with_gradient(&input, &faces, size, sigma as f32);
        assert_close(&found, &coverage(&screen), 1e-5);
        assert_close(&gradient, &slopes, 1e-4);
    });
}

#[test]
fn projection_coverage_and_gradient_match_the_reference() {
    let Some(reference) = reference_json("reference_soft_raster.json") else {
        return;
    };
    let (device, mesh) = (cpu(), reference_mesh("spot_control_mesh.obj").unwrap());
    let cameras = Cameras::new(&device, &[Camera::new(2.732, 30.0, 45.0)]).unwrap();
    let screen = cameras.project(&mesh.upload(&device).unwrap().0).unwrap();
    assert_close(
        &screen.to_vec().unwrap(),
        &numbers(&reference["projected_xy"]),
        2e-6,
    );

    // The reference makes a fan of every polygon, even of one that then folds over.
    let text = std::fs::read_to_string(data("meshes/spot_control_mesh.obj").unwrap()).unwrap();
    let mut faces = Vec::new();
    for line in text.lines().filter_map(|line| line.strip_prefix("f ")) {
        let index = |word: &str| word.split('/').next().unwrap().parse::<u32>().unwrap() - 1;
        let polygon = Vec::from_iter(line.split_whitespace().map(index));
        faces.extend(polygon[1..].windows(2).map(|it| [polygon[0], it[0], it[1]]));
    }
    let [coverage, gradient] = with_gradient(&screen, &faces, [32; 2], 1e-3);
    // At this sigma coverage changes 20 times as fast as a position, which is good to 1e-6.
    assert_close(&coverage, &numbers(&reference["alpha"]), 5e-5);
    assert_close(&gradient, &numbers(&reference["grad_projected_xy"]), 1e-4);
}

#[test]
fn the_order_of_the_triangles_changes_no_bit() {
    let (device, mut ring) = (cpu(), shapes::torus(60, 30));
    let cameras = Cameras::new(&device, &[Camera::new(2.2, 40.0, 0.0)]).unwrap();
    let screen = cameras.project(&ring.upload(&device).unwrap().0).unwrap();
    let [first, _] = with_gradient(&screen, &ring.faces, [48; 2], 1e-4);
    Rng::new(0).shuffle(&mut ring.faces);
    let [second, _] = with_gradient(&screen, &ring.faces, [48; 2], 1e-4);
    assert!(first.iter().any(|it| (0.1..0.9).contains(it)));
    assert_eq!(first, second);
}

#[test]
fn a_short_fit_goes_the_same_way_on_every_device() {
    let start = shapes::sphere(0).moved(|[x, y, z]| [x + 0.03 * y, y + 0.02, z + 0.05 * x]);
    let target = start.moved(|[x, y, z]| [1.3 * x, 0.6 * y, z]);
    let cameras = [Camera::new(2.7, 10.0, 20.0), Camera::new(2.7, -20.0, 100.0)];
    let settings = Settings {
        steps: 3,
        learning_rate: 0.1,
        smoothness: 1.0,
        seed: 0,
    };
    let scores = |device: &Device| {
        let views = Views::of(device, &cameras, [16; 2], &target).unwrap();
        let mut fit = Fit::new(&start, &views, settings).unwrap();
        [0; 3].map(|_| fit.step().unwrap())
    };
    let expected = scores(&cpu()).map(f64::from);
    assert!(expected[2] > expected[0] + 0.03, "{expected:?}");
    on_every_device(|device| assert_close(&scores(device), &expected, 1e-3));
}
