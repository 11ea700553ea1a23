//! Kernels that search a grid or a tree in space, each with its input and its reference.

use std::array::from_fn;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, check_close, poison, random_words, uniform};

tripod::kernels! {
    mod sph_density = "sph_density.wgsl";
    mod bvh_trace = "bvh_trace.wgsl";
    mod voxel_trace = "voxel_trace.wgsl";
}

type Point = [f32; 3];

fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Point, b: Point) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Point, b: Point) -> Point {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

pub(crate) fn sph_density(bench: &Bench) -> Timing {
    use sph_density::Particle;
    const N: usize = 65_536;
    const GRID: usize = 20;
    const H: f32 = 1.0 / GRID as f32;

    let mut particles: Vec<Particle> = cast_slice(&uniform(8 * N, 19, 0.0..1.0)).to_vec();
    let cell = |particle: &Particle| particle.position.map(|it| (it * GRID as f32) as usize);
    let index = |[x, y, z]: [usize; 3]| (z * GRID + y) * GRID + x;
    particles.sort_by_cached_key(|it| index(cell(it)));
    let starts: Vec<u32> = (0..=GRID.pow(3))
        .map(|at| particles.partition_point(|it| index(cell(it)) < at) as u32)
        .collect();

    let density = |here: &Particle| {
        let [xs, ys, zs] = cell(here).map(|at| at.saturating_sub(1)..(at + 2).min(GRID));
        let mut sum = 0.0;
        for (y, z) in zs.flat_map(|z| ys.clone().map(move |y| (y, z))) {
            let [first, end] = [xs.start, xs.end].map(|x| starts[index([x, y, z])] as usize);
            for other in &particles[first..end] {
                let apart = minus(other.position, here.position);
                sum += other.mass * (1.0 - dot(apart, apart) / (H * H)).max(0.0).powi(3);
            }
        }
        sum * 315.0 / (64.0 * std::f32::consts::PI * H.powi(3))
    };
    let expected: Vec<f32> = particles.iter().map(density).collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&particles)?, stream.upload(&starts)?),
        &poison(N),
        [N / 128, 1],
        |(particles, starts), out| sph_density::sph_density(particles, starts, out, N as u32),
        |kernel, got| check_close(kernel, got, &expected, 0.0),
    )
}

pub(crate) fn bvh_trace(bench: &Bench) -> Timing {
    const N: usize = 256;
    const TRIANGLES: usize = 16_384;

    let centres = uniform(3 * TRIANGLES, 20, 0.0..1.0);
    let offsets = uniform(9 * TRIANGLES, 21, -0.025..0.025);
    let corner = |at: usize| from_fn(|axis| centres[at / 3 * 3 + axis] + offsets[3 * at + axis]);
    let mut triangles: Vec<[Point; 3]> = (0..TRIANGLES)
        .map(|triangle| from_fn(|it| corner(3 * triangle + it)))
        .collect();
    let nodes = build_bvh(&mut triangles);
    let expected = rasterise(&triangles, N);
    let triangles: Vec<_> = triangles
        .iter()
        .map(|&[a, b, c]| bvh_trace::Triangle::new(a, b, c))
        .collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&nodes)?, stream.upload(&triangles)?),
        &poison(N * N),
        [N / 8; 2],
        |(nodes, triangles), depths| bvh_trace::bvh_trace(nodes, triangles, depths, N as u32),
        // Rounding decides whether a ray that grazes an edge hits it.
        |kernel, got| {
            let agree = |a: &f32, b: &f32| (a - b).abs() < 1e-3;
            check(kernel, got, &expected, agree, N * N / 1000)
        },
    )
}

/// Splits a power of two of triangles at the median of each axis in turn, down to leaves of four.
fn build_bvh(triangles: &mut [[Point; 3]]) -> Vec<bvh_trace::Node> {
    const LEAF: usize = 4;
    let mut nodes = Vec::new();
    for depth in 0..=(triangles.len() / LEAF).ilog2() as usize {
        let size = triangles.len() >> depth;
        let centre = |[a, b, c]: &[Point; 3]| a[depth % 3] + b[depth % 3] + c[depth % 3];
        for (at, part) in triangles.chunks_mut(size).enumerate() {
            part.sort_by(|a, b| centre(a).total_cmp(&centre(b)));
            let along = |axis: usize| part.as_flattened().iter().map(move |it| it[axis]);
            let low = from_fn(|axis| along(axis).fold(f32::MAX, f32::min));
            let high = from_fn(|axis| along(axis).fold(f32::MIN, f32::max));
            let (first, count) = match size {
                LEAF => (at * LEAF, LEAF),
                _ => (2 * nodes.len() + 1, 0),
            };
            nodes.push(bvh_trace::Node::new(low, first as u32, high, count as u32));
        }
    }
    nodes
}

/// The camera's depth image, from a z-buffer that needs no tree.
fn rasterise(triangles: &[[Point; 3]], side: usize) -> Vec<f32> {
    const EYE: Point = [0.5, 0.5, -1.5];
    const FOCAL_LENGTH: f32 = 1.5;
    let mut depths = vec![100.0f32; side * side];
    for triangle in triangles {
        let corners @ [a, b, c] = triangle.map(|it| minus(it, EYE));
        let pixels = |axis: usize| {
            let [a, b, c] = corners.map(|it| (FOCAL_LENGTH * it[axis] / it[2] + 0.5) * side as f32);
            a.min(b).min(c) as usize..(a.max(b).max(c) as usize + 1).min(side)
        };
        let normal = cross(minus(b, a), minus(c, a));
        let edges = [(a, b), (b, c), (c, a)].map(|(from, to)| cross(from, minus(to, from)));
        for (x, y) in pixels(1).flat_map(|y| pixels(0).map(move |x| (x, y))) {
            let screen = |at: usize| (at as f32 + 0.5) / side as f32 - 0.5;
            let ray = [screen(x), screen(y), FOCAL_LENGTH];
            let sides = edges.map(|edge| dot(edge, ray) > 0.0);
            if sides == [sides[0]; 3] {
                let depth = dot(normal, a) / dot(normal, ray) * dot(ray, ray).sqrt();
                depths[y * side + x] = depths[y * side + x].min(depth);
            }
        }
    }
    depths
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
        const SUN: [f64; 3] = [-0.36, 0.8, -0.48];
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
        let length = ray.iter().map(|it| it * it).sum::<f64>().sqrt();
        let clear = (-0.004 * t * length).exp() as f32;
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
fn first_solid(voxels: &[u8], ray: [f64; 3]) -> Option<(usize, usize, f64)> {
    const EYE: [f64; 3] = [14.31, 80.57, 9.73];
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
