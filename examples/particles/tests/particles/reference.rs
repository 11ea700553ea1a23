//! The same physics in `f64`, with every pair of particles tested and no cells.

use std::array::from_fn;

use tripod_particles::{Params, Particle};

type Vector = [f64; 3];

#[derive(Clone, Copy)]
pub struct Sphere {
    pub id: u32,
    pub position: Vector,
    pub velocity: Vector,
}

impl From<&Particle> for Sphere {
    fn from(it: &Particle) -> Self {
        Self {
            id: it.id,
            position: it.position.map(f64::from),
            velocity: it.velocity.map(f64::from),
        }
    }
}

pub fn distance(a: Vector, b: Vector) -> f64 {
    (0..3).map(|at| (a[at] - b[at]).powi(2)).sum::<f64>().sqrt()
}

/// The nearest points of the funnel and of the wall.
fn hopper([x, y, z]: Vector) -> [Vector; 2] {
    let (radius, angle) = (x.hypot(z), z.atan2(x));
    let along = (0.8 * (radius - 0.1) + 0.6 * (y - 0.3)).max(0.0);
    [(0.1 + 0.8 * along, 0.3 + 0.6 * along), (0.5, y)]
        .map(|(radius, y)| [radius * angle.cos(), y, radius * angle.sin()])
}

/// Takes a step. Returns the contacts with the funnel, with the wall, and between spheres.
pub fn step(params: &Params, spheres: &mut Vec<Sphere>) -> [usize; 3] {
    let [diameter, dt, stiffness, damping] =
        [params.diameter, params.dt, params.stiffness, params.damping].map(f64::from);
    let (before, mut contacts) = (spheres.clone(), [0; 3]);
    for it in spheres.iter_mut() {
        let others = before.iter().filter(|other| other.id != it.id);
        let others = others.map(|other| (other.position, other.velocity));
        let obstacles = hopper(it.position).map(|point| (point, [0.0; 3]));
        let mut force = [0.0, -9.81, 0.0];
        for (kind, (position, velocity)) in obstacles.into_iter().chain(others).enumerate() {
            let apart = distance(it.position, position);
            if apart < diameter {
                contacts[kind.min(2)] += 1;
                force = from_fn(|at| {
                    let spring = stiffness * (it.position[at] - position[at]) / apart;
                    let damper = damping * (it.velocity[at] - velocity[at]);
                    force[at] + (diameter - apart) * (spring - damper)
                });
            }
        }
        it.velocity = from_fn(|at| it.velocity[at] + dt * force[at]);
        it.position = from_fn(|at| it.position[at] + dt * it.velocity[at]);
    }
    spheres.retain(|it| it.position[1] >= 0.0);
    contacts
}
