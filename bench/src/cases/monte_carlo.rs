//! Kernels that follow random paths, each with its input and its reference.

use std::array::from_fn;
use std::f64::consts::TAU;

use crate::Bench;
use crate::data::{Timing, check, random_words, uniform};
use crate::vector::{Vector, along, dot, unit};

tripod::kernels! {
    mod path_trace = "path_trace.wgsl";
    mod node2vec = "node2vec.wgsl";
}

/// The generator that the paths and the walks draw from.
struct Random(u32);

impl Random {
    fn of_invocation(index: usize) -> Self {
        Self((index as u32).wrapping_mul(2_654_435_769))
    }

    fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = ((self.0 >> ((self.0 >> 28) + 4)) ^ self.0).wrapping_mul(277_803_737);
        (word >> 22) ^ word
    }

    fn fraction(&mut self) -> f64 {
        f64::from(self.word() >> 8) / f64::from(1 << 24)
    }

    fn direction(&mut self) -> Vector {
        let z = 2.0 * self.fraction() - 1.0;
        let (sin, cos) = (TAU * (self.fraction() - 0.5)).sin_cos();
        along([0.0, 0.0, z], (1.0 - z * z).sqrt(), [cos, sin, 0.0])
    }
}

pub(crate) fn path_trace(bench: &Bench) -> Timing {
    use path_trace::{GLASS, MATT, SAMPLES, Sphere};
    const N: usize = 256;
    // Six rows of six balls, on a large matt one.
    let mut spheres = vec![Sphere::new([0.0, -32.0, 0.0], 32.0, [0.5; 3], MATT)];
    let random = uniform(6 * 36, 49, 0.0..1.0);
    for (at, (random, word)) in random.chunks(6).zip(random_words(36, 50)).enumerate() {
        let x = (at % 6) as f32 - 2.625 + random[0] / 4.0;
        let z = (at / 6) as f32 - 2.625 + random[1] / 4.0;
        let (radius, material) = (0.25 + random[2] / 8.0, (word % 4).saturating_sub(1));
        let albedo = match material {
            GLASS => [1.0; 3],
            _ => from_fn(|it| 0.25 + random[3 + it] * 0.75),
        };
        let centre = [x, radius - (x * x + z * z) / 64.0, z];
        spheres.push(Sphere::new(centre, radius, albedo, material));
    }

    let pixel = |at: usize| {
        let (mut random, mut sum) = (Random::of_invocation(at), [0.0; 3]);
        for _ in 0..SAMPLES {
            let [x, y] =
                [at % N, at / N].map(|it| (it as f64 + random.fraction()) / N as f64 - 0.5);
            let ray = unit([x, -0.6 - 0.8 * y, 0.8 - 0.6 * y]);
            let light = light(&spheres, [0.0, 3.0, -5.0], ray, 0, &mut random);
            sum = along(sum, f64::from(SAMPLES).recip(), light);
        }
        [sum[0] as f32, sum[1] as f32, sum[2] as f32, 1.0]
    };
    let expected: Vec<[f32; 4]> = (0..N * N).map(pixel).collect();
    bench.measure(
        [&spheres],
        &vec![[f32::NAN; 4]; N * N],
        [N / 8; 2],
        |spheres, image| path_trace::path_trace(&spheres[0], image, N as u32),
        // Each bounce off a ball magnifies rounding, until a path goes another way.
        |kernel, got| {
            let agree = |a: &[f32; 4], b: &[f32; 4]| (0..4).all(|it| (a[it] - b[it]).abs() < 1e-3);
            check(kernel, got, &expected, agree, N * N / 100)
        },
    )
}

/// The light that comes back along a ray of unit length.
fn light(
    spheres: &[path_trace::Sphere],
    from: Vector,
    ray: Vector,
    bounces: u32,
    random: &mut Random,
) -> Vector {
    if bounces == path_trace::BOUNCES {
        return [0.0; 3];
    }
    let wide = |[x, y, z]: [f32; 3]| [f64::from(x), f64::from(y), f64::from(z)];
    let (mut distance, mut hit) = (f64::MAX, None);
    for sphere in spheres {
        let offset = along(wide(sphere.centre), -1.0, from);
        let closest = dot(offset, ray);
        let miss = along(offset, -closest, ray);
        // This is NaN where the ray misses.
        let half_chord = (f64::from(sphere.radius).powi(2) - dot(miss, miss)).sqrt();
        for t in [closest - half_chord, closest + half_chord] {
            if t > 0.001 && t < distance {
                (distance, hit) = (t, Some(sphere));
            }
        }
    }
    let Some(sphere) = hit else {
        return along([0.75, 0.85, 1.0], ray[1], [-0.25, -0.15, 0.0]);
    };
    let point = along(from, distance, ray);
    let outward = unit(along(point, -1.0, wide(sphere.centre)));
    let cosine = dot(ray, outward);
    let mirrored = along(ray, -2.0 * cosine, outward);
    let next = match sphere.material {
        path_trace::MATT => along(random.direction(), -cosine.signum(), outward),
        path_trace::METAL => along(mirrored, 0.1, random.direction()),
        _ => {
            // Snell's law scales the part of the ray that lies in the surface.
            let ratio = if cosine < 0.0 { 1.0 / 1.5 } else { 1.5 };
            let flat = along([0.0; 3], ratio, along(ray, -cosine, outward));
            let reflectance = 0.04 + 0.96 * (1.0 - cosine.abs()).powi(5);
            match random.fraction() < reflectance || dot(flat, flat) > 1.0 {
                true => mirrored,
                false => along(
                    flat,
                    (1.0 - dot(flat, flat)).sqrt().copysign(cosine),
                    outward,
                ),
            }
        }
    };
    let light = light(spheres, point, unit(next), bounces + 1, random);
    from_fn(|it| f64::from(sphere.albedo[it]) * light[it])
}

pub(crate) fn node2vec(bench: &Bench) -> Timing {
    const N: usize = 32_768;
    const LENGTH: usize = node2vec::LENGTH as usize;
    // A ring on which each vertex picks six that are close and two from anywhere, of which a few are
    // popular.
    let mut lists = vec![Vec::new(); N];
    for (at, word) in random_words(8 * N, 51).enumerate() {
        let u = at / 8;
        let v = match at % 8 {
            0..6 => (u + 1 + (word >> 28) as usize) % N,
            _ => ((u64::from((word & 0xffff) * (word >> 16)) * N as u64) >> 32) as usize,
        };
        if u != v && !lists[u].contains(&(v as u32)) {
            lists[u].push(v as u32);
            lists[v].push(u as u32);
        }
    }
    let mut starts = vec![0];
    for (vertex, list) in lists.iter_mut().enumerate() {
        list.sort_unstable();
        starts.push(starts[vertex] + list.len() as u32);
    }

    let mut expected = vec![0; LENGTH * N];
    for start in 0..N {
        let (mut random, mut walk) = (Random::of_invocation(start), vec![start as u32]);
        while walk.len() < LENGTH {
            let list = &lists[walk[walk.len() - 1] as usize];
            let next = list[random.word() as usize % list.len()];
            let chance = |before: u32| match lists[next as usize].contains(&before) {
                _ if next == before => 0.25,
                true => 0.5,
                false => 1.0,
            };
            if walk.len() == 1 || random.fraction() < chance(walk[walk.len() - 2]) {
                walk.push(next);
            }
        }
        for (step, vertex) in walk.into_iter().enumerate() {
            expected[step * N + start] = vertex;
        }
    }
    bench.measure(
        [&starts, &lists.concat()],
        &vec![u32::MAX; LENGTH * N],
        [N / 128, 1],
        |graph, walks| node2vec::node2vec(&graph[0], &graph[1], walks, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}
