//! The library, on each device.

use tripod::Device;
use tripod_examples_testing::has_device;
use tripod_particles::{Params, Particle, Simulation, scene};

use crate::reference::{self, Sphere, distance};

/// Large spheres, so that there are few cells. Some touch each other, the funnel or the wall, some
/// are above the grid, and some are about to die.
fn crowd() -> (Params, Vec<Particle>) {
    let mut state = 1u32;
    let mut random = |low: f32, high: f32| {
        state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        low + (high - low) * (state >> 8) as f32 / (1 << 24) as f32
    };
    let particle = |id| {
        let top = [0.04, 1.4][usize::from(id % 8 > 0)];
        let position = [random(-0.4, 0.4), random(0.0, top), random(-0.4, 0.4)];
        let velocity = [random(-1.0, 1.0), random(-4.0, 0.0), random(-1.0, 1.0)];
        Particle::new(position, id, velocity)
    };
    (scene::material(0.1), (0..150).map(particle).collect())
}

fn agrees_with_the_reference(device: &Device) -> tripod::Result<()> {
    let (params, particles) = crowd();
    let mut simulation = Simulation::new(device, params, &particles)?;
    let mut expected = Vec::from_iter(particles.iter().map(Sphere::from));
    for step in 0..6 {
        let (before, contacts) = (expected.len(), reference::step(&params, &mut expected));
        assert!(step > 0 || contacts.iter().all(|&it| it > 2) && expected.len() < before);
        simulation.step()?;
        // So the steps' bounds are sometimes exact, and sometimes old.
        if step % 2 == 1 {
            simulation.stream.synchronize()?;
            assert!(simulation.poll_count()? >= expected.len());
        }
    }
    let mut found = simulation.download()?;
    found.sort_by_key(|it| it.id);
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().map(Sphere::from).zip(expected) {
        assert_eq!(found.id, expected.id);
        // One missed contact with an overlap of 1% would change a velocity by 0.04.
        assert!(distance(found.position, expected.position) < 1e-5);
        assert!(distance(found.velocity, expected.velocity) < 1e-3);
    }
    Ok(())
}

/// Also steps on once nothing is left, both before and after the host knows it.
fn counts_down_to_zero(device: &Device) -> tripod::Result<()> {
    let params = scene::material(0.1);
    // They fall 0.01 in a step, so one dies in each.
    let falling = |id| {
        let position = [0.2 * id as f32 - 0.2, 0.005 + 0.01 * id as f32, 0.0];
        Particle::new(position, id, [0.0, -4.0, 0.0])
    };
    let mut simulation = Simulation::new(device, params, &[0, 1, 2].map(falling))?;
    let (mut left, mut polled) = (Vec::new(), Vec::new());
    for _ in 0..6 {
        simulation.step()?;
        left.push(Vec::from_iter(
            simulation.download()?.iter().map(|it| it.id),
        ));
        polled.push(simulation.poll_count()?);
    }
    assert_eq!(left, [&[1, 2][..], &[2], &[], &[], &[], &[]]);
    // Each poll gets the download that the one before it started.
    assert_eq!(polled, [3, 2, 1, 0, 0, 0]);
    Ok(())
}

fn works_on(name: &str) {
    let device = tripod::open(name).unwrap();
    agrees_with_the_reference(&device).unwrap();
    counts_down_to_zero(&device).unwrap();
}

#[test]
fn it_works_on_the_cpu() {
    works_on("cpu");
}

#[test]
fn the_kernels_are_clean_under_the_checker() {
    works_on("cpu:check:finite");
}

#[test]
fn it_works_on_wgpu() {
    if has_device("wgpu") {
        works_on("wgpu");
    }
}

#[test]
fn a_run_does_not_depend_on_the_threads_or_on_when_counts_arrive() -> tripod::Result<()> {
    let (params, particles) = crowd();
    let run = |threads, polls: bool| -> tripod::Result<Vec<u32>> {
        let device = tripod::Options::new().threads(threads).open("cpu")?;
        let mut simulation = Simulation::new(&device, params, &particles)?;
        for _ in 0..100 {
            simulation.step()?;
            assert!(!polls || simulation.poll_count()? > 0);
        }
        Ok(tripod::bytemuck::cast_slice(&simulation.download()?).to_vec())
    };
    assert!(run(1, false)? == run(3, true)?);
    Ok(())
}

#[test]
fn no_particles_are_fine() -> tripod::Result<()> {
    let mut simulation = Simulation::new(&tripod::open("cpu")?, scene::material(0.1), &[])?;
    simulation.step()?;
    assert_eq!(simulation.download()?.len(), 0);
    Ok(())
}

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod simulated_cuda {
    use tripod_cuda_sim::testing::{Log, simulate};

    use super::*;

    #[test]
    fn it_works() {
        simulate(&[("TRIPOD_SIM_GPUS", "k80")], || works_on("cuda"));
    }

    /// The simulator runs nothing until the host waits for it, so any wait shows in its log.
    #[test]
    fn steps_do_not_wait() {
        simulate(&[], || {
            let (device, (params, particles)) = (tripod::open("cuda").unwrap(), crowd());
            let mut simulation = Simulation::new(&device, params, &particles).unwrap();
            simulation.step().unwrap();
            simulation.stream.synchronize().unwrap();
            Log::take();

            (0..3).for_each(|_| simulation.step().unwrap());
            let log = Log::take();
            let launches = log.count("cuLaunchKernel");
            let waits = |it: &String| it.starts_with("ran ") || it.contains("Synchronize");
            assert!(launches >= 3 * 6 && !log.0.iter().any(waits), "{log:?}");

            // The first gets a count, and starts a download behind the steps. The second asks after
            // that one, and the simulator runs one item for a query.
            (0..2).for_each(|_| _ = simulation.poll_count().unwrap());
            let log = Log::take();
            assert!(log.count("ran launch") <= 1, "{log:?}");

            simulation.download().unwrap();
            let waited = Log::take().count("ran launch");
            assert_eq!(log.count("ran launch") + waited, launches);
        });
    }
}
