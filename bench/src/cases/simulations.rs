//! Kernels that take a simulation one step on, each with its input and its reference.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, check_close, random_words, uniform};
use crate::vector::{Vector, along, dot};

tripod::kernels! {
    mod lattice_boltzmann = "lattice_boltzmann.wgsl";
    mod cloth = "cloth.wgsl";
    mod lennard_jones = "lennard_jones.wgsl";
}

pub(crate) fn lattice_boltzmann(bench: &Bench) -> Timing {
    const N: usize = 1024;
    const CELLS: usize = N * N;
    const X: [isize; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
    const Y: [isize; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
    let weights: [f32; 9] =
        from_fn(|i| 1.0 / [2.25, 9.0, 36.0][(X[i].abs() + Y[i].abs()) as usize]);
    // Rows of cylinders, and a fluid that is nearly at rest.
    let square = |at: usize| (at % 128).abs_diff(64).pow(2);
    let is_solid = |cell: usize| u32::from(square(cell % N) + square(cell / N) < 20 * 20);
    let solid: Vec<u32> = (0..CELLS).map(is_solid).collect();
    let mut before = uniform(9 * CELLS, 41, 0.75..1.25);
    for (plane, weight) in before.chunks_mut(CELLS).zip(weights) {
        plane.iter_mut().for_each(|it| *it *= weight);
    }

    // Each cell pushes to its neighbours, where the kernel pulls from them.
    let fluid = || (0..CELLS).filter(|&cell| solid[cell] == 0);
    let mut expected = vec![0.0; 9 * CELLS];
    for i in 0..9 {
        let back = (0..9).position(|it| (X[it], Y[it]) == (-X[i], -Y[i]));
        let back = back.expect("every direction has an opposite");
        let moved = |at: usize, by: isize| at.wrapping_add_signed(by) % N;
        for cell in fluid() {
            let to = moved(cell / N, Y[i]) * N + moved(cell % N, X[i]);
            let (direction, to) = if solid[to] == 0 {
                (i, to)
            } else {
                (back, cell)
            };
            expected[direction * CELLS + to] = before[i * CELLS + cell];
        }
    }
    for cell in fluid() {
        let (mut density, mut x, mut y) = (0.0, 0.0, 0.0);
        for i in 0..9 {
            let f = expected[i * CELLS + cell];
            (density, x, y) = (density + f, x + f * X[i] as f32, y + f * Y[i] as f32);
        }
        for i in 0..9 {
            let along = x * X[i] as f32 + y * Y[i] as f32;
            let second = (9.0 * along * along - 3.0 * (x * x + y * y)) / (2.0 * density);
            let f = &mut expected[i * CELLS + cell];
            *f = 1.7 * weights[i] * (density + 3.0 * along + second) - 0.7 * *f;
        }
    }
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&solid)?, stream.upload(&before)?),
        // Solid cells are not written, and no other is zero.
        &vec![0.0; 9 * CELLS],
        [N / 32, N / 8],
        |(solid, before), after| {
            lattice_boltzmann::lattice_boltzmann(solid, before, after, N as u32)
        },
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

pub(crate) fn cloth(bench: &Bench) -> Timing {
    use cloth::Particle;
    const N: usize = 768;
    // A level cloth, crumpled and shaking, of 1 g masses. Its first row is pinned.
    let crumples = uniform(3 * N * N, 45, -1.0 / 1024.0..1.0 / 1024.0);
    let speeds = uniform(3 * N * N, 46, -1.0..1.0);
    let particle = |at: usize| {
        let [[x, y, z], [u, v, w]] = [&crumples, &speeds].map(|it| from_fn(|i| it[3 * at + i]));
        let [x, z] = [x + (at % N) as f32 / 128.0, z + (at / N) as f32 / 128.0];
        match at < N {
            true => Particle::new([x, y, z, 0.0], [0.0; 4]),
            false => Particle::new([x, y, z, 1000.0], [u, v, w, 0.0]),
        }
    };
    let before: Vec<Particle> = (0..N * N).map(particle).collect();

    // Each spring is taken once and pulls both its ends, where the kernel takes it from each end.
    let xyz = |[x, y, z, _]: [f32; 4]| [f64::from(x), f64::from(y), f64::from(z)];
    let mut forces = vec![[0.0; 3]; N * N];
    for (across, down) in [(1, 0), (0, 1), (1, 1), (-1, 1), (2, 0), (0, 2)] {
        let rest = (across as f64).hypot(down as f64) / 128.0;
        for a in 0..(N - down) * N {
            let Some(x) = (a % N).checked_add_signed(across).filter(|&it| it < N) else {
                continue;
            };
            let b = (a / N + down) * N + x;
            let apart = minus(xyz(before[b].position), xyz(before[a].position));
            let parting = dot(
                minus(xyz(before[b].velocity), xyz(before[a].velocity)),
                apart,
            );
            let square = dot(apart, apart);
            let pull = 50.0 * (1.0 - rest / square.sqrt()) + 0.02 * parting / square;
            for (axis, apart) in apart.into_iter().enumerate() {
                forces[a][axis] += pull * apart;
                forces[b][axis] -= pull * apart;
            }
        }
    }
    let mut expected = before.clone();
    for (it, force) in expected.iter_mut().zip(forces).skip(N) {
        let outward = minus(xyz(it.position), [3.0, -1.98, 3.0]);
        let push = 50.0 * (2.0 / dot(outward, outward).sqrt() - 1.0).max(0.0);
        for (axis, gravity) in [0.0, -9.8, 0.0].into_iter().enumerate() {
            let acceleration = gravity + 1000.0 * (force[axis] + push * outward[axis]);
            it.velocity[axis] += 0.001 * acceleration as f32;
            it.position[axis] += 0.001 * it.velocity[axis];
        }
    }
    bench.measure(
        [&before],
        &vec![Particle::new([f32::NAN; 4], [f32::NAN; 4]); N * N],
        [N / 16; 2],
        |before, after| cloth::cloth(&before[0], after, N as u32),
        // Rounding the distance to the ball moves a velocity by about 0.00001, and velocities pass
        // through zero.
        |kernel, got| check_close(kernel, cast_slice(got), cast_slice(&expected), 5e-5),
    )
}

pub(crate) fn lennard_jones(bench: &Bench) -> Timing {
    const SIDE: usize = 40;
    const N: usize = SIDE.pow(3);
    const SPACING: f64 = 1.0625;
    // A shaken cubic lattice. Positions have few enough bits that their differences are exact.
    let shakes = random_words(3 * N, 52).map(|word| f64::from(word >> 18) / 65_536.0);
    let shakes: Vec<f64> = shakes.collect();
    let shakes: &[Vector] = cast_slice(&shakes);
    let site = |at: usize, side: usize| [at % side, at / side % side, at / side / side];
    let position = |atom: usize| {
        let sites = site(atom, SIDE).map(|it| it as f64);
        let [x, y, z] = along(shakes[atom], SPACING, sites);
        [x as f32, y as f32, z as f32, 0.0]
    };
    let positions: Vec<[f32; 4]> = (0..N).map(position).collect();

    // The lists reach to 2.75, which is under three sites. The forces come from the lattice, with no
    // list and no box.
    let (mut counts, mut lists, mut sums) = (vec![0u32; N], Vec::new(), vec![([0.0; 3], 0.0); N]);
    for [x, y, z] in (0..125).map(|it| site(it, 5)).filter(|&it| it != [2; 3]) {
        let offset = [x, y, z].map(|it| 2.0 - it as f64);
        for (atom, (force, energy)) in sums.iter_mut().enumerate() {
            let [u, v, w] = site(atom, SIDE);
            let wrap = |at: usize| (at + SIDE - 2) % SIDE;
            let other = (wrap(w + z) * SIDE + wrap(v + y)) * SIDE + wrap(u + x);
            let apart = along(along(shakes[atom], -1.0, shakes[other]), SPACING, offset);
            let square = dot(apart, apart);
            if square < 2.75 * 2.75 {
                let slot = counts[atom] as usize;
                lists.resize(lists.len().max((slot + 1) * N), 0);
                lists[slot * N + atom] = other as u32;
                counts[atom] += 1;
            }
            if square < 2.5 * 2.5 {
                *force = along(
                    *force,
                    48.0 * square.powi(-7) - 24.0 * square.powi(-4),
                    apart,
                );
                *energy += 2.0 * (square.powi(-6) - square.powi(-3));
            }
        }
    }
    let narrow = |([x, y, z], energy): (Vector, f64)| [x, y, z, energy].map(|it| it as f32);
    let expected: Vec<[f32; 4]> = sums.into_iter().map(narrow).collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(
            stream.upload(&positions)?,
            stream.upload(&counts)?,
            stream.upload(&lists)?,
        ),
        &vec![[f32::NAN; 4]; N],
        [N / 128, 1],
        |(positions, counts, lists), forces| {
            lennard_jones::lennard_jones(positions, counts, lists, forces, N as u32)
        },
        // Forces of some hundreds can cancel to nothing, and rounding decides a pair that is right at
        // the cutoff.
        |kernel, got| {
            let agree = |a: &[f32; 4], b: &[f32; 4]| (0..4).all(|it| (a[it] - b[it]).abs() < 2e-3);
            check(kernel, got, &expected, agree, N / 10_000)
        },
    )
}
