//! The same simulation in safe Rust: the same layout, cells and arithmetic, on a pool of threads.
//!
//! It uses what a CPU is good at. One counting sort drops the dead, sorts the rest and gives the
//! cells' starts.

use std::array::from_fn;

use tripod_particles::{Params, Particle};

// As in `simulation.wgsl`.
const GRAVITY: Vector = [0.0, -9.81, 0.0];
const WALL: f32 = 0.5;
const LIP: [f32; 2] = [0.1, 0.3];
const SLOPE: [f32; 2] = [0.8, 0.6];

const DEAD: u32 = u32::MAX;
/// Hard spheres have at most 12, and these are not much softer.
const MAX_CONTACTS: usize = 64;

type Vector = [f32; 3];

pub struct Plain {
    params: Params,
    pub particles: Vec<Particle>,
    cell_starts: Vec<u32>,
    moved: Vec<Particle>,
    cells: Vec<u32>,
    order: Vec<u32>,
}

impl Plain {
    pub fn new(params: Params, particles: &[Particle]) -> Self {
        let cells = particles.iter().map(|it| cell_of(&params, it.position));
        let mut plain = Self {
            params,
            particles: particles.to_vec(),
            cell_starts: vec![0; (params.side as usize).pow(3) + 2],
            moved: particles.to_vec(),
            cells: cells.collect(),
            order: vec![0; particles.len()],
        };
        plain.arrange();
        plain
    }

    /// Runs on the current pool.
    pub fn step(&mut self) {
        let (params, particles, starts) = (self.params, &self.particles[..], &self.cell_starts[..]);
        let task = |first: usize, moved: &mut [Particle], cells: &mut [u32]| {
            let mut touching = [0; MAX_CONTACTS];
            for ((it, moved), cell) in particles[first..].iter().zip(moved).zip(cells) {
                *moved = advance(&params, *it, particles, starts, &mut touching);
                *cell = match moved.position[1] >= 0.0 {
                    true => cell_of(&params, moved.position),
                    false => DEAD,
                };
            }
        };
        in_parallel(0, &mut self.moved, &mut self.cells, &task);
        self.arrange();
    }

    fn arrange(&mut self) {
        // Sizes go two places on. The sum and then the scatter leave each start in its own place.
        let starts = &mut self.cell_starts[..];
        starts.fill(0);
        for &cell in self.cells.iter().filter(|&&cell| cell != DEAD) {
            starts[cell as usize + 2] += 1;
        }
        let mut count = 0;
        for start in starts.iter_mut() {
            count += *start;
            *start = count;
        }
        for (&cell, index) in self.cells.iter().zip(0..) {
            if cell != DEAD {
                let place = &mut starts[cell as usize + 1];
                self.order[*place as usize] = index;
                *place += 1;
            }
        }
        let (count, moved) = (count as usize, &self.moved[..]);
        self.particles.truncate(count);
        self.order.truncate(count);
        let task = |_, particles: &mut [Particle], order: &mut [u32]| {
            for (particle, index) in particles.iter_mut().zip(order) {
                *particle = moved[*index as usize];
            }
        };
        in_parallel(0, &mut self.particles, &mut self.order, &task);
        self.moved.truncate(count);
        self.cells.truncate(count);
    }
}

/// Halves two slices of one length until they are short, as rayon's iterators do.
fn in_parallel<A: Send, B: Send>(
    first: usize,
    a: &mut [A],
    b: &mut [B],
    task: &(impl Fn(usize, &mut [A], &mut [B]) + Sync),
) {
    if a.len() <= 256 {
        return task(first, a, b);
    }
    let half = a.len() / 2;
    let (a, b) = (a.split_at_mut(half), b.split_at_mut(half));
    rayon_core::join(
        || in_parallel(first, a.0, b.0, task),
        || in_parallel(first + half, a.1, b.1, task),
    );
}

fn advance(
    params: &Params,
    mut it: Particle,
    particles: &[Particle],
    starts: &[u32],
    touching: &mut [u32],
) -> Particle {
    let mut force = add(GRAVITY, hopper(params, &it));
    let (side, reach) = (params.side as usize, params.diameter * params.diameter);
    let corner = cell_of(params, it.position) as usize - (side + 1) * side - 1;
    // Listing the contacts first takes no branch that could be mispredicted.
    let mut contacts = 0;
    for row in 0..9 {
        let cell = corner + (row / 3 * side + row % 3) * side;
        let range = starts[cell] as usize..starts[cell + 3] as usize;
        for (other, j) in particles[range].iter().zip(starts[cell]..) {
            touching[contacts] = j;
            contacts += usize::from(square(sub(it.position, other.position)) < reach);
        }
    }
    for other in touching[..contacts].iter().map(|&j| &particles[j as usize]) {
        let offset = sub(it.position, other.position);
        force = add(
            force,
            contact(params, offset, sub(it.velocity, other.velocity)),
        );
    }
    it.velocity = add(it.velocity, force.map(|it| params.dt * it));
    it.position = add(it.position, it.velocity.map(|it| params.dt * it));
    it
}

fn cell_of(params: &Params, position: Vector) -> u32 {
    let at = add(position, [WALL, 0.0, WALL]).map(|it| (it / params.diameter) as u32);
    let [x, y, z] = at.map(|it| it.max(1).min(params.side - 2));
    (y * params.side + z) * params.side + x
}

fn contact(params: &Params, offset: Vector, velocity: Vector) -> Vector {
    let square = square(offset);
    if square >= params.diameter * params.diameter || square == 0.0 {
        return [0.0; 3];
    }
    let distance = square.sqrt();
    let (overlap, spring) = (params.diameter - distance, params.stiffness / distance);
    from_fn(|axis| overlap * (spring * offset[axis] - params.damping * velocity[axis]))
}

fn hopper(params: &Params, it: &Particle) -> Vector {
    let [x, y, z] = it.position;
    let radius = (x * x + z * z).sqrt();
    let [x, z] = match radius > 0.0 {
        true => [x / radius, z / radius],
        false => [1.0, 0.0],
    };
    let (out, up) = (radius - LIP[0], y - LIP[1]);
    let along = (out * SLOPE[0] + up * SLOPE[1]).max(0.0);
    let (out, up) = (out - along * SLOPE[0], up - along * SLOPE[1]);
    let push = |offset| contact(params, offset, it.velocity);
    let to_wall = radius - WALL;
    add(
        push([out * x, up, out * z]),
        push([to_wall * x, 0.0, to_wall * z]),
    )
}

fn add(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[axis] + b[axis])
}

fn sub(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[axis] - b[axis])
}

fn square([x, y, z]: Vector) -> f32 {
    x * x + y * y + z * z
}
