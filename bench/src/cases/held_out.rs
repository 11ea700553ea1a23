//! Kernels that the CPU backend is not tuned on, each with its input and its reference.
//!
//! They show whether its speed carries over to a user's kernels. One that prompts a change to the
//! compiler is no longer held out, and a new one takes its place.

use std::array::from_fn;
use std::f64::consts::TAU;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, check_close, poison, random_floats, random_words, uniform};

tripod::kernels! {
    mod modexp = "modexp.wgsl";
    mod path_trace = "path_trace.wgsl";
    mod node2vec = "node2vec.wgsl";
    mod lennard_jones = "lennard_jones.wgsl";
    mod selective_scan = "selective_scan.wgsl";
}

const WORDS: usize = modexp::WORDS as usize;

/// The lowest word comes first.
type Number = [u32; WORDS];

pub(crate) fn modexp(bench: &Bench) -> Timing {
    const N: usize = 1024;
    // An odd modulus of 768 bits, and numbers below that.
    let words: Vec<u32> = random_words(WORDS, 47).collect();
    let mut modulus: Number = from_fn(|at| words[at]);
    modulus[0] |= 1;
    modulus[WORDS - 1] |= 1 << 31;
    let mut bases: Vec<u32> = random_words(N * WORDS, 48).collect();
    bases.chunks_mut(WORDS).for_each(|it| it[WORDS - 1] >>= 1);

    let limbs = |number: Number| from_fn(|at| (number[at / 2] >> (16 * (at % 2))) & 0xffff);
    let r_squared = remainder(from_fn(|at| u32::from(at == 2 * WORDS)), &modulus);
    let inverse = (0..1 << 16).find(|&it| modulus[0].wrapping_mul(it) as u16 == u16::MAX);
    let inverse = inverse.expect("an odd number has an inverse");
    let key = modexp::Key::new(limbs(modulus), limbs(r_squared), inverse, 65_537);

    // Long multiplication and division, where the kernel uses Montgomery's form.
    let times = |a: &Number, b: &Number| {
        let mut product = [0; 2 * WORDS + 1];
        for (at, &a) in a.iter().enumerate() {
            let mut carry = 0;
            for (word, &b) in product[at..].iter_mut().zip(b) {
                let sum = u64::from(a) * u64::from(b) + u64::from(*word) + carry;
                (*word, carry) = (sum as u32, sum >> 32);
            }
            product[at + WORDS] = carry as u32;
        }
        remainder(product, &modulus)
    };
    let power = |base: &Number| times(base, &(0..16).fold(*base, |it, _| times(&it, &it)));
    let expected: Vec<u32> = cast_slice(&bases).iter().flat_map(power).collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&[key])?, stream.upload(&bases)?),
        &vec![0; N * WORDS],
        [N / 64, 1],
        |(key, bases), powers| modexp::modexp(key, bases, powers, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

fn remainder(mut number: [u32; 2 * WORDS + 1], modulus: &Number) -> Number {
    for at in (0..=WORDS).rev() {
        let part = &mut number[at..=at + WORDS];
        while part[WORDS] != 0 || part[..WORDS].iter().rev().ge(modulus.iter().rev()) {
            // This guess at the quotient is never too high.
            let top = (u64::from(part[WORDS]) << 32) | u64::from(part[WORDS - 1]);
            let quotient = (top / (u64::from(modulus[WORDS - 1]) + 1)).max(1);
            let mut owed = 0;
            for (word, &it) in part.iter_mut().zip(modulus) {
                owed += quotient * u64::from(it);
                let (rest, borrow) = word.overflowing_sub(owed as u32);
                (*word, owed) = (rest, (owed >> 32) + u64::from(borrow));
            }
            part[WORDS] -= owed as u32;
        }
    }
    from_fn(|at| number[at])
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

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn along(from: Vector, t: f64, by: Vector) -> Vector {
    [
        from[0] + t * by[0],
        from[1] + t * by[1],
        from[2] + t * by[2],
    ]
}

fn unit(a: Vector) -> Vector {
    along([0.0; 3], dot(a, a).sqrt().recip(), a)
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

pub(crate) fn selective_scan(bench: &Bench) -> Timing {
    use selective_scan::{Channel, Token};
    const SEQUENCES: usize = 2;
    const N: usize = 192;
    const CHANNELS: usize = selective_scan::CHANNELS as usize;
    const STATES: usize = selective_scan::STATES as usize;
    const VALUES: usize = SEQUENCES * N * CHANNELS;
    let a = uniform(STATES * CHANNELS, 53, -16.0..-0.5);
    let (skips, biases) = (
        random_floats(CHANNELS, 54),
        uniform(CHANNELS, 55, -4.0..-2.0),
    );
    let channel = |at: usize| Channel::new(cast_slice(&a)[at], skips[at], biases[at]);
    let channels: Vec<Channel> = (0..CHANNELS).map(channel).collect();
    let tokens = uniform(2 * STATES * SEQUENCES * N, 56, -1.0..1.0);
    let tokens: &[Token] = cast_slice(&tokens);
    let [x, deltas, gates] = [57, 58, 59].map(|seed| uniform(VALUES, seed, -2.0..2.0));

    // A token at a time through all the channels, as in decoding.
    let (mut states, mut expected) = (vec![[0.0; STATES]; CHANNELS], Vec::new());
    for (t, token) in tokens.iter().enumerate() {
        if t % N == 0 {
            states.fill([0.0; STATES]);
        }
        for (channel, state) in channels.iter().zip(&mut states) {
            let at = expected.len();
            let delta = f64::from(deltas[at] + channel.bias).exp().ln_1p();
            let mut sum = f64::from(channel.skip * x[at]);
            for (i, state) in state.iter_mut().enumerate() {
                *state *= (delta * f64::from(channel.a[i])).exp();
                *state += delta * f64::from(token.b[i] * x[at]);
                sum += *state * f64::from(token.c[i]);
            }
            expected.push(sum as f32 * gates[at] * (0.5 + 0.5 * (0.5 * gates[at]).tanh()));
        }
    }
    let stream = &bench.stream;
    let values = [
        stream.upload(&x)?,
        stream.upload(&deltas)?,
        stream.upload(&gates)?,
    ];
    bench.measure_on(
        &(stream.upload(&channels)?, stream.upload(tokens)?, values),
        &poison(VALUES),
        [CHANNELS / 64, SEQUENCES],
        |(channels, tokens, [x, deltas, gates]), y| {
            selective_scan::selective_scan(channels, tokens, x, deltas, gates, y, N as u32)
        },
        // An output is a sum of terms near 1, of either sign.
        |kernel, got| check_close(kernel, got, &expected, 2e-5),
    )
}
