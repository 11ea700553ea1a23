//! What is simulated: the spheres' material, and where they start.

use crate::{Params, Particle};

/// The parameters for spheres of this size. Smaller ones take shorter steps.
pub fn material(diameter: f32) -> Params {
    // At 4 m/s, the speed after a fall down the whole hopper, a step is a tenth of a diameter.
    let dt = diameter / 40.0;
    Params {
        diameter,
        dt,
        stiffness: 0.1 / (dt * dt),
        damping: 0.6 / (dt * diameter),
        side: (1.0 / diameter) as u32 + 2,
    }
}

/// A cube of spheres, half a metre wide, that spins above the funnel.
pub fn cube(count: u32) -> (Params, Vec<Particle>) {
    // Larger spheres would jam in the funnel.
    let edge = (f64::from(count).cbrt().ceil() as u32).max(16);
    let particle = |id: u32| {
        let place = [id / edge / edge, id / edge % edge, id % edge];
        let [x, y, z] = place.map(|at| 0.5 * (at as f32 + 0.5) / edge as f32 - 0.25);
        Particle::new([x, y + 0.8, z], id, [-3.0 * z, 0.0, 3.0 * x])
    };
    let particles = (0..count).map(particle).collect();
    (material(0.48 / edge as f32), particles)
}
