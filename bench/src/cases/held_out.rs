//! Kernels that the CPU backend is not tuned on, each with its input and its reference.
//!
//! They show whether its speed carries over to a user's kernels. One that prompts a change to the
//! compiler is no longer held out, and a new one takes its place.

use std::array::from_fn;
use std::collections::VecDeque;

use approx::relative_eq;
use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, random_words, uniform};

tripod::kernels! {
    mod voxel_trace = "voxel_trace.wgsl";
    mod lattice_boltzmann = "lattice_boltzmann.wgsl";
    mod moe_route = "moe_route.wgsl";
    mod bfs = "bfs.wgsl";
    mod cloth = "cloth.wgsl";
}

type Vector = [f64; 3];

fn minus(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

const SIDE: usize = 128;

pub(crate) fn voxel_trace(bench: &Bench) -> Timing {
    const N: usize = 512;
    // Hills between random heights 16 voxels apart, with a post here and there.
    let knots: Vec<u32> = random_words(81, 38).map(|word| 8 + word % 48).collect();
    let mut voxels = vec![0u32; SIDE.pow(3) / 4];
    for (column, word) in random_words(SIDE * SIDE, 39).enumerate() {
        let (x, z) = (column % SIDE, column / SIDE);
        let share = |at: usize, knot: usize| 16usize.saturating_sub(at.abs_diff(16 * knot));
        let part = |knot: usize| share(x, knot % 9) * share(z, knot / 9) * knots[knot] as usize;
        let post = if word % 128 == 0 { 8 } else { 0 };
        for y in 0..(0..81).map(part).sum::<usize>() / 256 + post {
            voxels[((z * SIDE + y) * SIDE + x) / 4] |= (1 + y as u32 / 4) << (8 * (x % 4));
        }
    }
    let palette = uniform(4 * 256, 40, 0.0..1.0);
    let palette: &[[f32; 4]] = cast_slice(&palette);

    let pixel = |at: usize| {
        const SUN: Vector = [-0.36, 0.8, -0.48];
        const SKY: [f32; 4] = [0.6, 0.75, 0.95, 1.0];
        let [x, y] = [at % N, at / N].map(|it| (it as f64 + 0.5) / N as f64 - 0.5);
        let ray = [
            0.48 + 0.8 * x - 0.36 * y,
            -0.6 - 0.8 * y,
            0.64 - 0.6 * x - 0.48 * y,
        ];
        let Some((material, axis, t)) = first_solid(cast_slice(&voxels), ray) else {
            return SKY;
        };
        let light = 0.2 + (-ray[axis].signum() * SUN[axis]).max(0.0) as f32;
        let clear = (-0.004 * t * dot(ray, ray).sqrt()).exp() as f32;
        let fogged = |it: usize| clear * light * palette[material][it] + (1.0 - clear) * SKY[it];
        [fogged(0), fogged(1), fogged(2), 1.0]
    };
    let expected: Vec<[f32; 4]> = (0..N * N).map(pixel).collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&voxels)?, stream.upload(palette)?),
        &vec![[f32::NAN; 4]; N * N],
        [N / 8; 2],
        |(voxels, palette), image| voxel_trace::voxel_trace(voxels, palette, image, N as u32),
        // A distance is a sum of up to 128 rounded steps, which also decide which voxel or face a
        // ray meets where it grazes an edge.
        |kernel, got| {
            let agree = |a: &[f32; 4], b: &[f32; 4]| (0..4).all(|it| (a[it] - b[it]).abs() < 1e-4);
            check(kernel, got, &expected, agree, N * N / 1000)
        },
    )
}

/// The material that a ray from the eye meets, the axis of that face, and how many rays away it is.
fn first_solid(voxels: &[u8], ray: Vector) -> Option<(usize, usize, f64)> {
    const EYE: Vector = [14.31, 80.57, 9.73];
    let exit = |cell: [usize; 3], axis: usize| {
        ((cell[axis] + usize::from(ray[axis] > 0.0)) as f64 - EYE[axis]) / ray[axis]
    };
    let mut cell = EYE.map(|it| it as usize);
    loop {
        let [x, y, z] = [exit(cell, 0), exit(cell, 1), exit(cell, 2)];
        let t = x.min(y).min(z);
        let axis = if t == x { 0 } else { 1 + usize::from(t == z) };
        let next = cell[axis].checked_add_signed(ray[axis].signum() as isize);
        cell[axis] = next.filter(|&it| it < SIDE)?;
        match voxels[(cell[2] * SIDE + cell[1]) * SIDE + cell[0]] {
            0 => {}
            material => return Some((material.into(), axis, t)),
        }
    }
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

pub(crate) fn moe_route(bench: &Bench) -> Timing {
    use moe_route::Route;
    const TOKENS: usize = 16_384;
    const EXPERTS: usize = moe_route::EXPERTS as usize;
    const TOP: usize = moe_route::TOP as usize;
    let logits = uniform(TOKENS * EXPERTS, 42, -4.0..4.0);
    let route = |logits: &[f32]| {
        // The sort is stable, so a tie goes to the lower expert.
        let mut experts: [usize; EXPERTS] = from_fn(|it| it);
        experts.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        let best: [usize; TOP] = from_fn(|rank| experts[rank]);
        let total: f32 = best.iter().map(|&it| logits[it].exp()).sum();
        best.map(|it| Route::new(it as u32, logits[it].exp() / total))
    };
    let expected: Vec<Route> = logits.chunks(EXPERTS).flat_map(route).collect();
    // Two ways to a softmax round differently, but the choice of experts is exact.
    let agree = |a: &Route, b: &Route| {
        a.expert == b.expert && relative_eq!(a.weight, b.weight, max_relative = 1e-4)
    };
    bench.measure(
        [&logits],
        &vec![Route::new(u32::MAX, f32::NAN); TOKENS * TOP],
        [TOKENS, 1],
        |logits, routes| moe_route::moe_route(&logits[0], routes, TOKENS as u32),
        |kernel, got| check(kernel, got, &expected, agree, 0),
    )
}

pub(crate) fn bfs(bench: &Bench) -> Timing {
    const VERTICES: usize = MEBI;
    const LEVEL: u8 = 5;
    // A directed graph in which most vertices have few edges.
    let mut starts = vec![0];
    for (vertex, word) in random_words(VERTICES, 43).enumerate() {
        let [a, b, c, _] = word.to_le_bytes().map(u32::from);
        starts.push(starts[vertex] + 4 + ((a * b * c) >> 18));
    }
    let neighbours = random_words(starts[VERTICES] as usize, 44);
    let neighbours: Vec<u32> = neighbours.map(|word| word % VERTICES as u32).collect();

    // A search from the first vertex, with a queue, to one level past the frontier.
    let (mut levels, mut queue) = (vec![u8::MAX; VERTICES], VecDeque::from([0]));
    levels[0] = 0;
    while let Some(vertex) = queue.pop_front().filter(|&it: &usize| levels[it] <= LEVEL) {
        for &next in &neighbours[starts[vertex] as usize..starts[vertex + 1] as usize] {
            if levels[next as usize] == u8::MAX {
                levels[next as usize] = levels[vertex] + 1;
                queue.push_back(next as usize);
            }
        }
    }
    let bits = |is_set: fn(u8) -> bool| -> Vec<u32> {
        let word = |levels: &[u8]| (0..32).map(|at| u32::from(is_set(levels[at])) << at).sum();
        levels.chunks(32).map(word).collect()
    };
    let (visited, expected) = (bits(|it| it <= LEVEL), bits(|it| it == LEVEL + 1));
    let frontier = (0..VERTICES as u32).filter(|&it| levels[it as usize] == LEVEL);
    let frontier: Vec<u32> = frontier.collect();
    bench.measure(
        [&starts, &neighbours, &frontier, &visited],
        &vec![0; VERTICES / 32],
        [frontier.len().div_ceil(256), 1],
        |it, reached| {
            bfs::bfs(
                &it[0],
                &it[1],
                &it[2],
                &it[3],
                reached,
                frontier.len() as u32,
            )
        },
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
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
