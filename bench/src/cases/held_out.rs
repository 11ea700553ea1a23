//! Kernels that the CPU backend is not tuned on, each with its input and its reference.
//!
//! They show whether its speed carries over to a user's kernels. One that prompts a change to the
//! compiler is no longer held out, and a new one takes its place.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{Timing, check, check_close, random_words, uniform};
use crate::vector::{Vector, along, dot, unit};

tripod::kernels! {
    mod shallow_water = "shallow_water.wgsl";
    mod kyber_ntt = "kyber_ntt.wgsl";
    mod bpe_merge = "bpe_merge.wgsl";
    mod atmosphere = "atmosphere.wgsl";
    mod beamform = "beamform.wgsl";
}

pub(crate) fn shallow_water(bench: &Bench) -> Timing {
    use shallow_water::Cell;
    const N: usize = 768;
    const DT: f64 = 0.02;
    // Rough hills, whose tops stand out of choppy water. A dam has just broken a third of the way
    // across.
    let ridge = |at: usize| ((at % 128) as f32 - 64.0).abs() / 32.0;
    let flows = uniform(2 * N * N, 61, -1.0..1.0);
    let cell = |(at, word): (usize, u32)| {
        let bed = ridge(at % N) + ridge(at / N) + (word >> 24) as f32 / 4096.0;
        let depth = (if at % N < N / 3 { 3.5 } else { 2.25 } - bed).max(0.0);
        Cell::new(from_fn(|it| depth * flows[2 * at + it]), depth, bed)
    };
    let cells: Vec<Cell> = random_words(N * N, 60).enumerate().map(cell).collect();
    let velocity = |cell: &Cell| match cell.depth < 0.001 {
        true => [0.0; 2],
        false => cell.discharge.map(|it| f64::from(it / cell.depth)),
    };

    // A face at a time, where the kernel takes a cell at a time and so each face twice.
    let mut gains = vec![[0.0; 3]; N * N];
    for (axis, [step, across]) in [[1, N], [N, 1]].into_iter().enumerate() {
        for (line, face) in (0..N).flat_map(|line| (0..=N).map(move |face| (line, face))) {
            let at = [face.max(1) - 1, face.min(N - 1)].map(|it| line * across + it * step);
            let wall = [face == 0, face == N];
            let sill = cells[at[0]].bed.max(cells[at[1]].bed);
            let sides = [0, 1].map(|side| {
                let cell = &cells[at[side]];
                let mut flow = velocity(cell);
                flow[axis] *= if wall[side] { -1.0 } else { 1.0 };
                (f64::from(cell.depth + cell.bed - sill).max(0.0), flow)
            });
            let flux = riemann(sides, axis);
            for (side, sign) in [(0, -DT), (1, DT)].into_iter().filter(|it| !wall[it.0]) {
                // The pressure of the cell's whole depth is the same on its opposite face.
                let mut flux = flux;
                flux[axis] -= 0.5 * GRAVITY * sides[side].0.powi(2);
                gains[at[side]] = along(gains[at[side]], sign, flux);
            }
        }
    }
    let advance = |(cell, gain): (&Cell, Vector)| {
        let ([u, v], depth) = (velocity(cell), (f64::from(cell.depth) + gain[2]).max(0.0));
        let drag = 1.0 + DT * 0.05 * u.hypot(v) / depth.max(0.001);
        let [x, y] = from_fn(|it| (f64::from(cell.discharge[it]) + gain[it]) / drag);
        [x as f32, y as f32, depth as f32, cell.bed]
    };
    let expected: Vec<f32> = cells.iter().zip(gains).flat_map(advance).collect();
    bench.measure(
        [&cells],
        &vec![Cell::new([f32::NAN; 2], f32::NAN, f32::NAN); N * N],
        [N / 16; 2],
        |cells, next| shallow_water::shallow_water(&cells[0], next, N as u32),
        // Pressures of up to 60 on opposite faces cancel.
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 1e-5),
    )
}

const GRAVITY: f64 = 9.81;

/// The momentum and the water that cross a face, from the depth and the velocity on each side.
fn riemann(sides: [(f64, [f64; 2]); 2], axis: usize) -> Vector {
    let (mut slow, mut fast, mut flux) = (0.0f64, 0.0f64, [0.0; 3]);
    for (depth, flow) in sides {
        slow = slow.min(flow[axis] - (GRAVITY * depth).sqrt());
        fast = fast.max(flow[axis] + (GRAVITY * depth).sqrt());
    }
    for ((depth, flow), (wave, weight)) in sides.into_iter().zip([(slow, fast), (fast, -slow)]) {
        if depth > 0.0 {
            let share = weight / (fast - slow);
            flux = along(
                flux,
                share * depth * (flow[axis] - wave),
                [flow[0], flow[1], 1.0],
            );
            flux[axis] += share * 0.5 * GRAVITY * depth * depth;
        }
    }
    flux
}

pub(crate) fn kyber_ntt(bench: &Bench) -> Timing {
    const Q: i32 = 3329;
    const N: usize = 2048;
    const DEGREE: usize = kyber_ntt::DEGREE as usize;
    let zeta = |at: u8| (0..at.reverse_bits() >> 1).fold((1 << 16) % Q, |it, _| it * 17 % Q);
    let zetas: Vec<i32> = (0..128).map(zeta).collect();
    let [left, right]: [Vec<i32>; 2] = [62, 63].map(|seed| {
        let words = random_words(N * DEGREE, seed);
        words.map(|word| (word % Q as u32) as i32).collect()
    });

    // Long multiplication, in which x^256 is -1.
    let product = |(a, b): (&[i32], &[i32])| -> [i32; DEGREE] {
        let mut sums = [0i64; 2 * DEGREE];
        for (at, &a) in a.iter().enumerate() {
            for (sum, &b) in sums[at..].iter_mut().zip(b) {
                *sum += i64::from(a * b);
            }
        }
        from_fn(|at| (sums[at] - sums[at + DEGREE]).rem_euclid(Q.into()) as i32)
    };
    let pairs = left.chunks(DEGREE).zip(right.chunks(DEGREE));
    let expected: Vec<i32> = pairs.flat_map(product).collect();
    bench.measure(
        [&zetas, &left, &right],
        &vec![-1; N * DEGREE],
        [N, 1],
        |it, products| kyber_ntt::kyber_ntt(&it[0], &it[1], &it[2], products, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn bpe_merge(bench: &Bench) -> Timing {
    use bpe_merge::{LOG_SLOTS, Merge, NONE};
    const N: usize = 131_072;
    const SLOTS: usize = 1 << LOG_SLOTS;
    // Each merge joins two earlier tokens. The earliest are the most common.
    let mut vocabulary: Vec<(u32, Vec<u8>)> =
        (b'a'..=b'z').map(|it| (it.into(), vec![it])).collect();
    let pick =
        |word: u32, count: usize| ((u64::from(word >> 20).pow(4) * count as u64) >> 48) as usize;
    let (mut table, mut merges) = (vec![Merge::new(NONE, NONE); SLOTS], BTreeMap::new());
    let words: Vec<u32> = random_words(2 * 32_768, 64).collect();
    for words in words.chunks(2) {
        let [(left, head), (right, tail)] =
            from_fn(|it| &vocabulary[pick(words[it], vocabulary.len())]);
        let (pair, token) = ((left << 16) | right, 256 + merges.len() as u32);
        if merges.len() < SLOTS / 2 && head.len() + tail.len() <= 8 && !merges.contains_key(&pair) {
            let mut slot = (pair.wrapping_mul(2_654_435_769) >> (32 - LOG_SLOTS)) as usize;
            while table[slot].pair != NONE {
                slot = (slot + 1) % SLOTS;
            }
            table[slot] = Merge::new(pair, token);
            merges.insert(pair, token);
            vocabulary.push((token, [&head[..], tail].concat()));
        }
    }

    // A word is two tokens' letters. Every pair is looked up afresh after each merge.
    let (mut text, mut starts, mut expected) = (Vec::new(), vec![0], Vec::new());
    let words: Vec<u32> = random_words(2 * N, 65).collect();
    for words in words.chunks(2) {
        for &word in words {
            text.extend_from_slice(&vocabulary[pick(word, vocabulary.len())].1);
        }
        let mut parts: Vec<u32> = text[expected.len()..].iter().map(|&it| it.into()).collect();
        let merge =
            |(at, pair): (usize, &[u32])| Some((merges.get(&((pair[0] << 16) | pair[1]))?, at));
        while let Some((&token, at)) = parts.windows(2).enumerate().filter_map(merge).min() {
            parts.remove(at);
            parts[at] = token;
        }
        expected.extend(parts);
        expected.resize(text.len(), NONE);
        starts.push(text.len() as u32);
    }
    text.resize(text.len().next_multiple_of(4), 0);
    let packed: Vec<u32> = cast_slice(&text)
        .iter()
        .map(|&it| u32::from_le_bytes(it))
        .collect();
    let stream = &bench.stream;
    bench.measure_on(
        &(
            stream.upload(&table)?,
            stream.upload(&packed)?,
            stream.upload(&starts)?,
        ),
        &vec![0; expected.len()],
        [N / 128, 1],
        |(table, text, starts), tokens| bpe_merge::bpe_merge(table, text, starts, tokens, N as u32),
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}

pub(crate) fn atmosphere(bench: &Bench) -> Timing {
    use atmosphere::{SUN_STEPS, VIEW_STEPS};
    const N: usize = 192;
    const GROUND: f64 = 6360.0;
    const RAYLEIGH: Vector = [0.0058, 0.0135, 0.0331];
    const MIE: f64 = 0.021;
    const G: f64 = 0.76;
    let sun = unit([0.0, 100.0, 2499.0]);
    // A ray is only a radius and the cosine of its angle from the zenith, since the air is in shells.
    let half_chord = |r: f64, mu: f64, shell: f64| (shell * shell - r * r * (1.0 - mu * mu)).sqrt();
    let lands = |r: f64, mu: f64| mu < 0.0 && !half_chord(r, mu, GROUND).is_nan();
    let march = |r: f64, mu: f64, steps: u32| {
        let stride = match lands(r, mu) {
            true => -r * mu - half_chord(r, mu, GROUND),
            false => -r * mu + half_chord(r, mu, 6420.0),
        } / f64::from(steps);
        (0..steps).map(move |step| {
            let t = (f64::from(step) + 0.5) * stride;
            let radius = (r * r + 2.0 * r * mu * t + t * t).sqrt();
            let [air, haze] = [8.0, 1.2].map(|it| stride * ((GROUND - radius) / it).exp());
            (t, radius, air, haze)
        })
    };
    let extinction = |air: f64, haze: f64| along([1.1 * MIE * haze; 3], air, RAYLEIGH);
    let pixel = |at: usize| {
        let [u, v] = [at % N, at / N].map(|it| (it as f64 + 0.5) / N as f64);
        let ((x, z), (flat, y)) = ((TAU * (u - 0.5)).sin_cos(), (0.625 * PI * v).sin_cos());
        let mu = dot([flat * x, y, flat * z], sun);
        let air_phase = 3.0 * (1.0 + mu * mu) / (16.0 * PI);
        let haze_phase = 3.0 * (1.0 - G * G) * (1.0 + mu * mu)
            / (8.0 * PI * (2.0 + G * G) * (1.0 + G * G - 2.0 * G * mu).powf(1.5));
        let (mut behind, mut colour) = ([0.0; 3], [0.0, 0.0, 0.0, 1.0]);
        for (t, radius, air, haze) in march(GROUND + 1.0, y, VIEW_STEPS) {
            let sun_cosine = ((GROUND + 1.0) * sun[1] + t * mu) / radius;
            if !lands(radius, sun_cosine) {
                let depth = march(radius, sun_cosine, SUN_STEPS).fold(
                    along(behind, 0.5, extinction(air, haze)),
                    |sum, (.., air, haze)| along(sum, 1.0, extinction(air, haze)),
                );
                let scattered = along([haze_phase * MIE * haze; 3], air_phase * air, RAYLEIGH);
                (0..3).for_each(|it| colour[it] += 20.0 * scattered[it] * (-depth[it]).exp());
            }
            behind = along(behind, 1.0, extinction(air, haze));
        }
        colour.map(|it| it as f32)
    };
    let expected: Vec<f32> = (0..N * N).flat_map(pixel).collect();
    bench.measure_on(
        &(),
        &vec![[f32::NAN; 4]; N * N],
        [N / 8; 2],
        |(), image| atmosphere::atmosphere(image, N as u32),
        // A height is a difference of radii, good to half a metre. Haze thins by 0.04% in that, and a
        // ray to the ground a kilometre below changes length as much. Long paths multiply the error.
        |kernel, got| {
            let agree = |a: &f32, b: &f32| (a - b).abs() < 1e-5 + 3e-3 * b;
            check(kernel, cast_slice(got), &expected, agree, 0)
        },
    )
}

pub(crate) fn beamform(bench: &Bench) -> Timing {
    const N: usize = 192;
    const SAMPLES: usize = beamform::SAMPLES as usize;
    let echoes = uniform(2 * beamform::ELEMENTS as usize * SAMPLES, 66, -1.0..1.0);
    let echoes: &[[f32; 2]] = cast_slice(&echoes);

    // An element at a time, each spreading its echoes back over the cone that it hears.
    let mut expected = vec![0.0; 2 * N * N];
    for (element, trace) in echoes.chunks(SAMPLES).enumerate() {
        for (at, pixel) in expected.chunks_mut(2).enumerate() {
            let [x, z] = [at % N, at / N].map(|it| (it as f64 + 0.5) * 128.0 / N as f64);
            let (x, z) = (x - element as f64 - 0.5, z + 16.0);
            if 3.0 * x.abs() < z {
                let cycles = z + x.hypot(z);
                let (time, weight) = (2.0 * cycles, (1.5 * PI * x / z).cos().powi(2));
                let (sin, cos) = (TAU * cycles).sin_cos();
                for sample in [time as usize, time as usize + 1] {
                    let share = weight * (1.0 - (time - sample as f64).abs());
                    let [re, im] = trace[sample].map(|it| share * f64::from(it));
                    pixel[0] += (re * cos - im * sin) as f32;
                    pixel[1] += (re * sin + im * cos) as f32;
                }
            }
        }
    }
    bench.measure(
        [echoes],
        &vec![[f32::NAN; 2]; N * N],
        [N / 16; 2],
        |echoes, image| beamform::beamform(&echoes[0], image, N as u32),
        // A delay of 300 cycles is good to 0.0004 radians, in each of up to 96 terms that can cancel.
        |kernel, got| check_close(kernel, cast_slice(got), &expected, 1e-2),
    )
}
