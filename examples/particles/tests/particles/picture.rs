//! The renderer, and the program `particles-draw`.

use std::f32::consts::PI;
use std::process::Command;

use anyhow::Result;
use image::RgbImage;
use tripod_examples_testing::{Ran, has_device};
use tripod_particles::{Particle, Renderer, Simulation, scene};

const WHITE: [u8; 3] = [255; 3];
const PIXELS_PER_METRE: f32 = 1.9 * 320.0;

/// The colour where the camera of `renderer.wgsl` sees a point.
fn colour_at(picture: &RgbImage, [x, y, z]: [f32; 3]) -> [u8; 3] {
    let down = 0.28 * z - 0.96 * (y - 0.42);
    let [x, y] = [x, down].map(|it| (320.0 + PIXELS_PER_METRE * it) as u32);
    picture[(x, y)].0
}

/// How many spheres of this diameter would cover as much of the picture.
fn spheres(picture: &RgbImage, diameter: f32) -> f32 {
    let covered = picture.pixels().filter(|it| it.0 != WHITE).count();
    covered as f32 / (PI * (PIXELS_PER_METRE * diameter / 2.0).powi(2))
}

#[test]
fn the_living_are_drawn_where_they_are() -> Result<()> {
    if !has_device("wgpu") {
        return Ok(());
    }
    let renderer = Renderer::new()?;
    let (device, params) = (renderer.share()?, scene::material(0.1));
    // The first is blue, and hides the last, which is orange. The second dies in the step.
    let places = [
        [-0.2, 0.784, 0.288],
        [0.3, 0.001, 0.0],
        [0.25, 0.75, -0.1],
        [-0.2, 0.7, 0.0],
    ];
    let mut velocities = [[0.0; 3]; 4];
    // The third moves by more than its radius.
    (velocities[1][1], velocities[2][1]) = (-1.0, 40.0);
    let particles = [0, 1, 2, 3].map(|id| Particle::new(places[id], id as u32, velocities[id]));
    let mut simulation = Simulation::new(&device, params, &particles)?;
    simulation.step()?;
    let picture = renderer.draw(&simulation)?;

    let [red, _, blue] = colour_at(&picture, places[3]);
    assert!(blue > red.saturating_add(50), "{red} {blue}");
    assert_eq!(colour_at(&picture, places[1]), WHITE);
    assert_eq!(colour_at(&picture, places[2]), WHITE);
    assert_ne!(colour_at(&picture, [0.25, 0.85, -0.1]), WHITE);
    // The pixels on an edge count whole, and add about a twentieth.
    let spheres = spheres(&picture, params.diameter);
    assert!((2.0..2.15).contains(&spheres), "{spheres}");

    // The buffer still holds the one that died, beyond the count.
    for particles in [&particles[1..2], &[]] {
        let mut simulation = Simulation::new(&device, params, particles)?;
        simulation.step()?;
        assert!(renderer.draw(&simulation)?.pixels().all(|it| it.0 == WHITE));
    }
    Ok(())
}

#[test]
fn the_program_saves_a_picture() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let run = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_particles-draw"));
        Ran::of(command.current_dir(&folder).args(arguments.split(' ')))
    };
    run("particles.txt").ends(1, &["its name must end in .png"]);
    run("missing/particles.png").ends(1, &["its folder does not exist"]);
    if has_device("wgpu") {
        let ran = run("--particles 1 --seconds 0.002").ends(0, &["wrote particles.png"]);
        assert_eq!(ran.stdout, "1 of 1 are left\n");
        let picture = tripod_examples::picture::read_rgb(&folder.path().join("particles.png"))?;
        let (params, particles) = scene::cube(1);
        assert_ne!(colour_at(&picture, particles[0].position), WHITE);
        assert_eq!(spheres(&picture, params.diameter).round(), 1.0);
    }
    Ok(())
}
