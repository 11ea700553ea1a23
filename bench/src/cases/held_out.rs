//! Kernels that the CPU backend is not tuned on, each with its input and its reference.
//!
//! They show whether its speed carries over to a user's kernels. One that prompts a change to the
//! compiler is no longer held out, and a new one takes its place.

use std::array::from_fn;
use std::collections::HashSet;

use tripod::bytemuck::{cast, cast_slice};

use crate::Bench;
use crate::data::{MEBI, Timing, check, check_close, poison, random_words, uniform};

tripod::kernels! {
    mod triangle_count = "triangle_count.wgsl";
    mod volume_render = "volume_render.wgsl";
    mod aes_ctr = "aes_ctr.wgsl";
    mod q4_matvec = "q4_matvec.wgsl";
    mod biquads = "biquads.wgsl";
}

pub(crate) fn triangle_count(bench: &Bench) -> Timing {
    const VERTICES: u32 = 65_536;
    const EDGES: usize = MEBI / 2;
    // Communities of 256 in which a few vertices are popular. An eighth of the edges go to another.
    let edge = |&[choice, first, second]: &[u32; 3]| {
        let [home, away] = [choice, choice >> 16].map(|it| (it % VERTICES) & !255);
        let member = |word: u32| (word & 255) * ((word >> 8) & 255) / 256;
        let u = home + member(first);
        let v = member(second) + if first >> 29 == 0 { away } else { home };
        [u.min(v), u.max(v)]
    };
    let words: Vec<u32> = random_words(3 * 2 * EDGES, 27).collect();
    let mut seen = HashSet::with_capacity(EDGES);
    let edges = cast_slice(&words).iter().map(edge);
    let edges = edges.filter(|&[u, v]| u != v && seen.insert(u * VERTICES + v));
    let mut edges: Vec<[u32; 2]> = edges.take(EDGES).collect();
    edges.sort_unstable_by_key(|&[u, v]| u * VERTICES + v);

    // Sorted edges give sorted lists.
    let mut lists = vec![Vec::new(); VERTICES as usize];
    for &[u, v] in &edges {
        lists[u as usize].push(v);
        lists[v as usize].push(u);
    }
    let mut starts = vec![0];
    for (vertex, list) in lists.iter().enumerate() {
        starts.push(starts[vertex] + list.len() as u32);
    }
    let (mut marks, mut expected) = (vec![u32::MAX; lists.len()], Vec::new());
    for (u, list) in (0..).zip(&lists) {
        list.iter().for_each(|&w| marks[w as usize] = u);
        for &v in list.iter().filter(|&&v| v > u) {
            let marked = |&w: &u32| u32::from(marks[w as usize] == u);
            expected.push(lists[v as usize].iter().map(marked).sum::<u32>());
        }
    }
    let stream = &bench.stream;
    let graph = [stream.upload(&starts)?, stream.upload(&lists.concat())?];
    bench.measure_on(
        &(graph, stream.upload(&edges)?),
        &vec![u32::MAX; EDGES],
        [EDGES / 256, 1],
        |([starts, neighbours], edges), counts| {
            triangle_count::triangle_count(starts, neighbours, edges, counts, EDGES as u32)
        },
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

const SIDE: usize = volume_render::SIDE as usize;

pub(crate) fn volume_render(bench: &Bench) -> Timing {
    const N: usize = 256;
    // A noisy ball that fades to nothing at the faces of the cube.
    let mut volume = uniform(SIDE.pow(3), 28, 0.5..1.0);
    let square = |at: usize| ((at % SIDE) as f32 / (SIDE - 1) as f32 - 0.5).powi(2);
    for (at, density) in volume.iter_mut().enumerate() {
        let distance = square(at) + square(at / SIDE) + square(at / SIDE / SIDE);
        *density *= (1.0 - 4.0 * distance).max(0.0);
    }
    let pixel = |at: usize| {
        let [x, y] = [at % N, at / N].map(|it| (it as f32 + 0.5) / N as f32 - 0.5);
        let length = (x * x + y * y + 1.7 * 1.7).sqrt();
        let direction = [1.7 * 0.6 + 0.8 * x, -y, 1.7 * 0.8 - 0.6 * x];
        composite(&volume, direction.map(|it| it / length))
    };
    let expected: Vec<f32> = (0..N * N).flat_map(pixel).collect();
    bench.measure(
        [&volume],
        &vec![[f32::NAN; 4]; N * N],
        [N / 8; 2],
        |volume, image| volume_render::volume_render(&volume[0], image, N as u32),
        // Rounding decides whether a nearly opaque ray takes one more step, which adds up to 0.001.
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 1.1e-3),
    )
}

fn composite(volume: &[f32], direction: [f32; 3]) -> [f32; 4] {
    const EYE: [f32; 3] = [-0.7, 0.5, -1.1];
    let (mut t, mut leave) = (0.0f32, f32::MAX);
    for (eye, direction) in EYE.into_iter().zip(direction) {
        let (a, b) = (-eye / direction, (1.0 - eye) / direction);
        (t, leave) = (t.max(a.min(b)), leave.min(a.max(b)));
    }
    let (mut transmittance, mut warmth) = (1.0, 0.0);
    while t < leave && transmittance >= 0.01 {
        let locate = |axis: usize| {
            let at = (EYE[axis] + t * direction[axis]) * (SIDE - 1) as f32;
            let low = (at as u32).min(SIDE as u32 - 2);
            (low as usize, at - low as f32)
        };
        let ((x, u), (y, v), (z, w)) = (locate(0), locate(1), locate(2));
        let line = |at: usize| (1.0 - u) * volume[at] + u * volume[at + 1];
        let face = |at: usize| (1.0 - v) * line(at) + v * line(at + SIDE);
        let corner = (z * SIDE + y) * SIDE + x;
        let density = (1.0 - w) * face(corner) + w * face(corner + SIDE * SIDE);
        let ramp = ((density - 0.1) / 0.8).clamp(0.0, 1.0);
        let absorbed = transmittance * 0.1 * ramp * ramp * (3.0 - 2.0 * ramp);
        (transmittance, warmth) = (transmittance - absorbed, warmth + absorbed * density);
        t += 1.0 / SIDE as f32;
    }
    [(0.1, 1.0), (0.3, 0.6), (0.9, 0.2), (1.0, 1.0)]
        .map(|(cold, warm)| cold * (1.0 - transmittance - warmth) + warm * warmth)
}

pub(crate) fn aes_ctr(bench: &Bench) -> Timing {
    const N: usize = MEBI / 4;
    let key: Vec<u32> = random_words(4, 29).collect();
    let aes = Aes::new(cast_slice(&key));
    let plaintext: Vec<u32> = random_words(4 * N, 30).collect();
    let plaintext: &[[u32; 4]] = cast_slice(&plaintext);
    let encrypt = |(counter, block): (u128, &[u32; 4])| {
        let nonce: u128 = 0x0001_0203_0405_0607_0809_0a0b << 32;
        let mask: u128 = cast(aes.encrypt((nonce + counter).to_be_bytes()));
        cast(mask ^ cast::<_, u128>(*block))
    };
    let expected: Vec<[u32; 4]> = (0..).zip(plaintext).map(encrypt).collect();
    let (stream, round_keys) = (&bench.stream, aes.round_keys.map(cast::<_, [u32; 4]>));
    let sbox = stream.upload(&aes.sbox.map(u32::from))?;
    bench.measure_on(
        &(sbox, stream.upload(&round_keys)?, stream.upload(plaintext)?),
        &vec![[0; 4]; N],
        [N / 256, 1],
        |(sbox, keys, plaintext), out| aes_ctr::aes_ctr(sbox, keys, plaintext, out, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

/// AES-128 a byte at a time, as its standard defines it.
struct Aes {
    sbox: [u8; 256],
    round_keys: [[u8; 16]; 11],
}

/// Twice `x`, in AES's finite field.
fn double(x: u8) -> u8 {
    (x << 1) ^ ((x >> 7) * 0x1b)
}

impl Aes {
    fn new(key: &[u8]) -> Self {
        // The powers of 3 are all of the field but zero, so they give the inverses.
        let powers = std::iter::successors(Some(1), |&it| Some(it ^ double(it)));
        let powers: Vec<u8> = powers.take(256).collect();
        let mut sbox = [0x63; 256];
        for (&x, inverse) in powers.iter().zip(powers.iter().rev()) {
            sbox[x as usize] = (0..5).fold(0x63, |sum, by| sum ^ inverse.rotate_left(by));
        }
        let (mut bytes, mut constant) = (key.to_vec(), 1);
        for at in 16..176 {
            let mut byte = match at % 16 {
                0..4 => sbox[bytes[at / 4 * 4 - 4 + (at + 1) % 4] as usize],
                _ => bytes[at - 4],
            };
            if at % 16 == 0 {
                (byte, constant) = (byte ^ constant, double(constant));
            }
            bytes.push(byte ^ bytes[at - 16]);
        }
        let round_keys = from_fn(|round| from_fn(|at| bytes[16 * round + at]));
        Self { sbox, round_keys }
    }

    fn encrypt(&self, block: [u8; 16]) -> [u8; 16] {
        let mut state: [u8; 16] = from_fn(|at| block[at] ^ self.round_keys[0][at]);
        for round in 1..=10 {
            let before = state;
            for at in [0, 4, 8, 12] {
                let shifted = |row: usize| self.sbox[before[(at + 5 * row) % 16] as usize];
                let column = [shifted(0), shifted(1), shifted(2), shifted(3)];
                let all = column[0] ^ column[1] ^ column[2] ^ column[3];
                for row in 0..4 {
                    let mixed = all ^ double(column[row] ^ column[(row + 1) % 4]);
                    let mixed = if round < 10 { mixed } else { 0 };
                    state[at + row] = column[row] ^ mixed ^ self.round_keys[round][at + row];
                }
            }
        }
        state
    }
}

pub(crate) fn q4_matvec(bench: &Bench) -> Timing {
    // A feed-forward layer of a model with 7 billion weights.
    const ROWS: usize = 11_008;
    const N: usize = 4096 / 32;
    let quants: Vec<u32> = random_words(4 * ROWS * N, 32).collect();
    let blocks = uniform(ROWS * N, 31, 0.01..0.02).into_iter();
    let weights: Vec<_> = blocks
        .zip(cast_slice(&quants))
        .map(|(scale, &quants)| q4_matvec::Block::new(scale, quants))
        .collect();
    let x = uniform(32 * N, 33, -1.0..1.0);
    let product = |(block, x): (&q4_matvec::Block, &[f32])| {
        let mut sum = 0.0;
        for (at, byte) in cast_slice::<_, u8>(&block.quants).iter().enumerate() {
            sum += (f32::from(byte % 16) - 8.0) * x[at] + (f32::from(byte / 16) - 8.0) * x[at + 16];
        }
        block.scale * sum
    };
    let expected: Vec<f32> = weights
        .chunks(N)
        .map(|row| row.iter().zip(x.chunks(32)).map(product).sum())
        .collect();
    let stream = &bench.stream;
    let x = stream.upload::<[f32; 4]>(cast_slice::<f32, _>(&x))?;
    bench.measure_on(
        &(stream.upload(&weights)?, x),
        &poison(ROWS),
        [ROWS, 1],
        |(weights, x), y| q4_matvec::q4_matvec(weights, x, y, N as u32),
        // Terms whose sizes add up to about 120 can cancel to nothing.
        |kernel, got| check_close(kernel, got, &expected, 1e-4),
    )
}

pub(crate) fn biquads(bench: &Bench) -> Timing {
    const CHANNELS: usize = 4000;
    const SECTIONS: usize = biquads::SECTIONS as usize;
    const SAMPLES: usize = biquads::FRAMES as usize * CHANNELS;
    // Peaks and dips: a pair of zeros and a pair of poles at one frequency.
    let cosines = uniform(SECTIONS * CHANNELS, 34, -0.9..0.9);
    let [zeros, poles] = [35, 36].map(|seed| uniform(cosines.len(), seed, 0.7..0.9));
    let section = |at: usize| {
        let [[b1, b2], [a1, a2]] = [zeros[at], poles[at]].map(|r| [-2.0 * r * cosines[at], r * r]);
        biquads::Biquad::new(1.0, b1, b2, a1, a2)
    };
    let filters: Vec<_> = (0..cosines.len()).map(section).collect();
    let input = uniform(SAMPLES, 37, -1.0..1.0);

    // Direct form I, which keeps the last two inputs and outputs.
    let (mut expected, mut histories) = (input.clone(), vec![[0.0; 4]; filters.len()]);
    for frame in expected.chunks_mut(CHANNELS) {
        for (at, (it, history)) in filters.iter().zip(&mut histories).enumerate() {
            let (x, [x1, x2, y1, y2]) = (frame[at / SECTIONS], *history);
            let y = it.b0 * x + it.b1 * x1 + it.b2 * x2 - it.a1 * y1 - it.a2 * y2;
            (frame[at / SECTIONS], *history) = (y, [x, x1, y, y1]);
        }
    }
    let stream = &bench.stream;
    bench.measure_on(
        &(stream.upload(&filters)?, stream.upload(&input)?),
        &poison(SAMPLES),
        [CHANNELS.div_ceil(64), 1],
        |(filters, input), output| biquads::biquads(filters, input, output, CHANNELS as u32),
        // A signal of about 1 passes through zero, and its rounding errors are fed back.
        |kernel, got| check_close(kernel, got, &expected, 1e-4),
    )
}
